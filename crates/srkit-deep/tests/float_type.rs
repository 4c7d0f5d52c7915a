//! Training works when the program has configured burn's CPU device for another float type. That
//! setting is global, so this file has one test.

use burn::tensor::{Device, FloatDType, IntDType};
use srkit_core::TaskContext;
use srkit_deep::{
    DeviceKind, Method, Model, ObservationValues, Observations, Quantity, RecordedTransitions,
    Settings, Trainer,
};

#[test]
fn a_bandit_is_learned_with_f64_tensors() {
    Device::flex().configure((FloatDType::F64, IntDType::I32)).unwrap();
    let create_observations = |values: &[f32]| Observations {
        shape: vec![values.len(), 1],
        values: ObservationValues::Floats(values.to_vec().into()),
    };
    let transitions = RecordedTransitions {
        observations: create_observations(&[0.0, 0.0]),
        next_observations: create_observations(&[1.0, 1.0]),
        actions: vec![0.0, 1.0],
        rewards: vec![1.0, 2.0],
        terminated: vec![1.0, 1.0],
    };
    let settings = Settings {
        features: 8,
        hidden: 16,
        batch: 2,
        pretraining: 0,
        updates: 600,
        ..Settings::new(Method::Dqn, 1)
    };
    let mut trainer =
        Trainer::from_transitions(settings, &transitions, None, DeviceKind::Cpu, &|| Ok(()))
            .unwrap();
    while trainer.run_iteration(None, &|| Ok(())).unwrap().is_some() {}
    let model =
        Model::from_bytes(&trainer.into_model().to_bytes().unwrap(), DeviceKind::Cpu).unwrap();
    let context = TaskContext::single_threaded(Default::default());
    let values = model.predict(Quantity::Q, &create_observations(&[0.0]), &context).unwrap().values;
    assert!((values[0] - 1.0).abs() < 0.05 && (values[1] - 2.0).abs() < 0.05, "{values:?}");
}
