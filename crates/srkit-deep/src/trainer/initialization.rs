//! The model that a training run starts from, and the assignment of its tasks.

use srkit_core::markov::States;
use srkit_core::{Error, Result};

use crate::algorithm::Method;
use crate::data::EnvironmentSpec;
use crate::metadata::ModelMetadata;
use crate::model::Model;
use crate::nn::DeviceKind;
use crate::settings::Settings;

/// Returns an untrained model for `spec`, or a copy of `initial_model` that is prepared for it.
pub fn initialize_model(
    settings: Settings,
    spec: &EnvironmentSpec,
    initial_model: Option<&Model>,
    device_kind: DeviceKind,
) -> Result<Model> {
    settings.method.check_settings(&settings)?;
    let settings =
        Settings { target_interval: Some(settings.resolve_target_interval()), ..settings };
    if let Some(initial_model) = initial_model {
        // Serialising copies the networks to the requested device.
        let mut model = Model::from_bytes(&initial_model.to_bytes()?, device_kind)?;
        prepare_retraining(&mut model, settings, spec)?;
        return Ok(model);
    }
    if settings.weights_only {
        return Err(Error::usage("`--weights-only` needs a trained model as `--init`"));
    }
    let metadata = ModelMetadata {
        settings,
        spec: spec.clone(),
        task_index: 0,
        metrics: Vec::new(),
        user_metadata: serde_json::Value::Null,
    };
    Model::new(metadata, device_kind)
}

/// Checks that `model` can be trained with `settings` on `spec`, and adds the new tasks to it.
fn prepare_retraining(model: &mut Model, settings: Settings, spec: &EnvironmentSpec) -> Result<()> {
    model.environment_spec().check_compatible(spec)?;
    let Settings { method, features, hidden, .. } = *model.settings();
    if (method, features, hidden) != (settings.method, settings.features, settings.hidden) {
        return Err(Error::usage(format!(
            "the method, `--features` and `--hidden` must stay those of `--init`: {method}, \
             {features} and {hidden}"
        )));
    }
    let existing_tasks = &model.environment_spec().tasks;
    let (tasks, task_index) = if model.capabilities().is_multi_task {
        let new_names =
            spec.tasks.labels().iter().filter(|name| existing_tasks.find(name).is_none());
        let names: Vec<_> = existing_tasks.labels().iter().chain(new_names).cloned().collect();
        let tasks = States::new(names)?;
        let task_index = tasks.find(&spec.tasks.labels()[0]).unwrap_or(tasks.len() - 1);
        (tasks, task_index)
    } else {
        let task_count =
            existing_tasks.len() + usize::from(model.algorithm.retains_previous_task(&settings));
        (States::numbered(1, task_count), task_count - 1)
    };
    model.algorithm.prepare_retraining(tasks.len(), &model.normalizer, &model.empty_store);
    let metadata = &mut model.metadata;
    metadata.settings = settings;
    metadata.spec.tasks = tasks;
    metadata.task_index = task_index;
    metadata.metrics.clear();
    Ok(())
}

/// Returns the task index in `model` for each of `environment_tasks`.
///
/// # Errors
/// Fails if there are several tasks, and the model's method learns one at a time.
pub fn map_task_indices(model: &Model, environment_tasks: &States) -> Result<Vec<u32>> {
    let current_index = model.metadata.task_index;
    if model.capabilities().is_multi_task {
        let find_index =
            |name| model.environment_spec().tasks.find(name).unwrap_or(current_index) as u32;
        return Ok(environment_tasks.labels().iter().map(find_index).collect());
    }
    if environment_tasks.len() > 1 {
        return Err(Error::usage(format!(
            "{} learns one task at a time; {} learns several",
            model.settings().method,
            Method::list_names(|capabilities| capabilities.is_multi_task)
        )));
    }
    Ok(vec![current_index as u32])
}
