//! A GPU takes the same training steps as the CPU.
#![cfg(feature = "gpu")]

use srkit_core::TaskContext;
use srkit_deep::{
    ArrayEnvironment, DeviceKind, Household, Method, Model, ObservationValues, Observations,
    Quantity, Settings, Trainer,
};

#[test]
fn each_method_agrees_with_the_cpu() {
    let mut environment = Household::new(&["hard"]).unwrap();
    let element_count = 8 * environment.spec().observation_spec.count_elements();
    let pixels: Vec<u8> = (0..element_count).map(|index| (index * index % 251) as u8).collect();
    let observations =
        Observations { shape: vec![8, 32, 32, 4], values: ObservationValues::Bytes(pixels.into()) };
    let context = TaskContext::single_threaded(Default::default());
    let predict_values =
        |model: &Model| model.predict(Quantity::Q, &observations, &context).unwrap().values;
    let compute_distance = |left: &Model, right: &Model| -> f32 {
        predict_values(left).iter().zip(predict_values(right)).map(|(a, b)| (a - b).abs()).sum()
    };
    for &method in Method::ALL {
        let mut train_model = |device_kind, updates| {
            let settings = Settings {
                explore: 300,
                steps: 0,
                pretraining: 1,
                updates,
                ..Settings::new(method, 1)
            };
            let mut trainer = Trainer::new(settings, &environment, None, device_kind).unwrap();
            while trainer.run_iteration(Some(&mut environment), &|| Ok(())).unwrap().is_some() {}
            trainer.into_model()
        };
        let pretrained_model = train_model(DeviceKind::Cpu, 0);
        let cpu_model = train_model(DeviceKind::Cpu, 1);
        let gpu_model = train_model(DeviceKind::Gpu, 1);
        let difference = compute_distance(&cpu_model, &gpu_model);
        let step_size = compute_distance(&pretrained_model, &cpu_model);
        println!("{method}: the devices differ by {difference:e} after a step of {step_size:e}");
        assert!(difference < 0.01 * step_size);
    }
}
