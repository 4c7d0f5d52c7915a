//! Properties that every method in the registry must have.

use srkit_core::TaskContext;
use srkit_deep::{
    DeviceKind, Household, Method, Model, ObservationValues, Observations, Quantity, Settings,
    Trainer,
};

const FEATURE_COUNT: usize = 6;

/// Trains a small model, and calls `on_iteration` after each iteration.
fn train_model(method: Method, mut on_iteration: impl FnMut(&mut Trainer)) -> Model {
    let mut environment = Household::new(&["medium"]).unwrap();
    let settings = Settings {
        features: FEATURE_COUNT,
        hidden: 4,
        batch: 4,
        max_steps: 20,
        explore: 100,
        steps: 100,
        pretraining: 3,
        updates: 6,
        rounds: 2,
        ..Settings::new(method, 1)
    };
    let mut trainer = Trainer::new(settings, &environment, None, DeviceKind::Cpu).unwrap();
    while trainer.run_iteration(Some(&mut environment), &|| Ok(())).unwrap().is_some() {
        on_iteration(&mut trainer);
    }
    assert_eq!(trainer.update_count(), trainer.count_total_updates(), "{method}");
    trainer.into_model()
}

#[test]
fn resuming_after_every_iteration_gives_the_same_model() {
    for &method in Method::ALL {
        let expected = train_model(method, |_| {});
        let actual = train_model(method, |trainer| {
            *trainer = Trainer::from_bytes(&trainer.to_bytes().unwrap(), DeviceKind::Cpu).unwrap();
        });
        assert!(actual.to_bytes().unwrap() == expected.to_bytes().unwrap(), "{method}");
    }
}

#[test]
fn models_have_exactly_their_declared_capabilities() {
    let context = TaskContext::single_threaded(Default::default());
    let pixels: Vec<u8> = (0..32 * 32 * 4).map(|index| (index % 251) as u8).collect();
    let observations =
        Observations { shape: vec![1, 32, 32, 4], values: ObservationValues::Bytes(pixels.into()) };
    for &method in Method::ALL {
        let (mut model, capabilities) = (train_model(method, |_| {}), method.capabilities());
        let predict_quantity =
            |quantity| model.predict(quantity, &observations, &context).map(|array| array.values);

        let values = predict_quantity(Quantity::Q).unwrap();
        let phi_count = if capabilities.has_action_features { values.len() } else { 1 };
        assert_eq!(
            predict_quantity(Quantity::Phi).unwrap().len(),
            phi_count * FEATURE_COUNT,
            "{method}"
        );

        assert_eq!(
            predict_quantity(Quantity::Psi).is_ok(),
            capabilities.has_successor_features,
            "{method}"
        );
        if capabilities.has_successor_features {
            let (psi, weights) =
                (predict_quantity(Quantity::Psi).unwrap(), model.weights().unwrap());
            assert_eq!(psi.len(), values.len() * FEATURE_COUNT, "{method}");
            for (psi, value) in psi.chunks(FEATURE_COUNT).zip(values) {
                let expected: f32 =
                    psi.iter().zip(&weights).map(|(psi, weight)| psi * weight).sum();
                assert!((value - expected).abs() < 1e-5, "{method}: Q = {value}, ψ·w = {expected}");
            }
        }
        let result = model.refit_weights(&observations, &[1.0], &context);
        assert_eq!(result.is_ok(), capabilities.has_state_rewards, "{method}");
    }
}
