//! A model: an algorithm's networks, their input normalisation and their metadata.

use srkit_core::memory::check_available_memory;
use srkit_core::message::{alternatives, format_count, quote_text};
use srkit_core::random::create_rng;
use srkit_core::table::Label;
use srkit_core::{Error, Result, TaskContext};

use crate::algorithm::{Algorithm, Capabilities, Method};
use crate::archive::{ArchiveKind, ArchiveReader, ArchiveWriter, Header};
use crate::data::{EnvironmentSpec, ObservationStore, Observations};
use crate::format::StoredModel;
use crate::linalg::solve_ridge;
use crate::metadata::{Metrics, ModelMetadata};
use crate::nn::{DeviceKind, InputNormalizer, Matrix, compute_encoder_shapes};
use crate::settings::Settings;

/// The number of observations in one parallel job of a prediction.
const OBSERVATIONS_PER_JOB: usize = 128;

/// What a model predicts for an observation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// The features φ: one vector, or one per action with [`Capabilities::has_action_features`].
    Phi,
    /// The successor features ψ of each action.
    Psi,
    /// The value of each action.
    Q,
}

/// An n-dimensional array.
#[derive(Clone, Debug)]
pub struct Array {
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The elements, in row-major order.
    pub values: Vec<f32>,
}

/// Networks that predict φ, ψ and Q from observations.
#[derive(Clone)]
pub struct Model {
    pub(crate) metadata: ModelMetadata,
    pub(crate) normalizer: InputNormalizer,
    pub(crate) algorithm: Box<dyn Algorithm>,
    /// A template for stores of this model's observations.
    pub(crate) empty_store: ObservationStore,
}

impl Model {
    /// Creates an untrained model.
    pub(crate) fn new(metadata: ModelMetadata, device_kind: DeviceKind) -> Result<Self> {
        let ModelMetadata { settings, spec, task_index, .. } = &metadata;
        settings.method.check_settings(settings)?;
        spec.check_ranges(*task_index)?;
        check_available_memory(estimate_training_bytes(settings, spec), || {
            "training networks of this size".into()
        })?;
        let device = device_kind.open_device()?;
        let mut rng = create_rng(settings.seed, 0);
        Ok(Self {
            algorithm: settings.method.create_algorithm(settings, spec, &mut rng, &device),
            normalizer: InputNormalizer::new(&spec.observation_spec, device),
            empty_store: ObservationStore::new(&spec.observation_spec),
            metadata,
        })
    }

    /// Returns the settings of the last training run.
    pub fn settings(&self) -> &Settings {
        &self.metadata.settings
    }

    /// Returns what the model's method can do.
    pub fn capabilities(&self) -> Capabilities {
        self.settings().method.capabilities()
    }

    /// Returns the model's observation space, actions and tasks.
    pub fn environment_spec(&self) -> &EnvironmentSpec {
        &self.metadata.spec
    }

    /// Returns the metrics of the last training run.
    pub fn metrics(&self) -> &[Metrics] {
        &self.metadata.metrics
    }

    /// Returns the caller's data that is saved with the model.
    pub fn user_metadata(&self) -> &serde_json::Value {
        &self.metadata.user_metadata
    }

    /// Returns a mutable reference to the caller's data that is saved with the model.
    pub fn user_metadata_mut(&mut self) -> &mut serde_json::Value {
        &mut self.metadata.user_metadata
    }

    /// Returns the task that predictions are for, which is initially that of the last training run.
    pub fn task(&self) -> &Label {
        &self.environment_spec().tasks.labels()[self.metadata.task_index]
    }

    /// Makes later predictions use the task `name`.
    ///
    /// # Errors
    /// Fails if the model has no such task.
    pub fn select_task(&mut self, name: &Label) -> Result<()> {
        let tasks = &self.metadata.spec.tasks;
        let Some(task_index) = tasks.find(name) else {
            let error = Error::usage(format!("the model has no task {}", quote_text(name)));
            return Err(error.with_hint(alternatives(&name.to_string(), "tasks", tasks.labels())));
        };
        self.metadata.task_index = task_index;
        Ok(())
    }

    /// Makes the previous tasks read the current features directly, which ablates the linear maps
    /// of Zhang et al. (2017). It has no effect on a model without such maps.
    pub fn reset_feature_maps(&mut self) {
        self.algorithm.reset_feature_maps();
    }

    /// Returns the reward weights w.
    ///
    /// # Errors
    /// Fails if the method has no successor features.
    pub fn weights(&self) -> Result<Vec<f32>> {
        self.algorithm.get_reward_weights(self.metadata.task_index).ok_or_else(|| {
            let method = self.settings().method.to_acronym();
            Error::usage(format!("a {method} has values, but neither ψ nor w"))
        })
    }

    /// Replaces the reward weights w.
    ///
    /// # Errors
    /// Fails if the method has no successor features, or unless `weights` has one number per
    /// feature, each with a magnitude below 1e15.
    pub fn set_weights(&mut self, weights: &[f32]) -> Result<()> {
        let feature_count = self.weights()?.len();
        if weights.len() != feature_count || !weights.iter().all(|weight| weight.abs() < 1e15) {
            return Err(Error::data(format!(
                "the weights must be {feature_count} finite numbers under 1e15, one for each \
                 feature"
            )));
        }
        self.algorithm.set_reward_weights(self.metadata.task_index, weights);
        Ok(())
    }

    /// Fits w to the `rewards` for entering `observations`, by ridge regression. In the directions
    /// that the observations do not span, w keeps its value.
    ///
    /// # Errors
    /// Fails if the method does not model the reward as a function of the state, if the
    /// observations are invalid, or unless each has a finite reward.
    pub fn refit_weights(
        &mut self,
        observations: &Observations,
        rewards: &[f32],
        context: &TaskContext,
    ) -> Result<()> {
        let Some(prior) = self.algorithm.get_regression_prior(self.metadata.task_index) else {
            let methods = Method::list_names(|capabilities| capabilities.has_state_rewards);
            return Err(Error::usage(format!(
                "only {methods} models the reward as a function of the state, and so can fit w to \
                 observations"
            )));
        };
        let features = self.predict(Quantity::Phi, observations, context)?.values;
        if rewards.len() != observations.row_count()
            || !rewards.iter().all(|reward| reward.is_finite())
        {
            return Err(Error::data(format!(
                "there must be a finite reward for each of {}",
                format_count(observations.row_count(), "observation")
            )));
        }
        self.set_weights(&solve_ridge(&features, rewards, &vec![1.0; rewards.len()], &prior))
    }

    /// Predicts `quantity` for `observations`, which are the first axis of the result.
    ///
    /// # Errors
    /// Fails if the observations do not match the model, if `quantity` is ψ and the method has no
    /// successor features, if the result does not fit in memory, or on cancellation.
    pub fn predict(
        &self,
        quantity: Quantity,
        observations: &Observations,
        context: &TaskContext,
    ) -> Result<Array> {
        let (observation_spec, row_count) =
            (&self.environment_spec().observation_spec, observations.row_count());
        observations.check_spec(observation_spec)?;
        let (action_count, feature_count) =
            (self.environment_spec().actions.len(), self.settings().features);
        let shape = match quantity {
            Quantity::Q => vec![row_count, action_count],
            Quantity::Phi if self.capabilities().has_action_features => {
                vec![row_count, action_count, feature_count]
            }
            Quantity::Phi => vec![row_count, feature_count],
            Quantity::Psi => vec![row_count, action_count, self.weights()?.len()],
        };
        let element_count: f64 = shape.iter().map(|&length| length as f64).product();
        check_available_memory(16.0 * element_count, || {
            format!("the result for {}", format_count(row_count, "observation"))
        })?;
        context.add_total_work(row_count);
        let predict_rows = |first_row: usize| {
            let (mut store, mut ids) = (self.empty_store.clone(), Vec::new());
            for row in first_row..row_count.min(first_row + OBSERVATIONS_PER_JOB) {
                let id = store
                    .intern_observation(
                        &observations.get_row(row, observation_spec.count_elements()),
                    )
                    .map_err(|error| error.with_location(format!("observation {}", row + 1)))?;
                ids.push(id);
            }
            context.add_progress(ids.len())?;
            Ok(self
                .normalizer
                .forward_in_batches(&store, &ids, |inputs| self.forward(quantity, inputs)))
        };
        let chunks: Result<Vec<_>> =
            context.try_map((0..row_count).step_by(OBSERVATIONS_PER_JOB), predict_rows);
        Ok(Array { shape, values: chunks?.concat() })
    }

    fn forward(&self, quantity: Quantity, inputs: Matrix) -> Matrix {
        let (algorithm, task_index) = (&self.algorithm, self.metadata.task_index);
        let embeddings = algorithm.encode(inputs);
        match quantity {
            Quantity::Phi => algorithm.compute_features(embeddings, task_index),
            Quantity::Psi => algorithm
                .compute_successor_features(embeddings, task_index)
                .expect("a method with reward weights has successor features"),
            Quantity::Q => algorithm.compute_action_values(embeddings, task_index),
        }
    }

    /// Serialises the model as safetensors.
    ///
    /// # Errors
    /// Fails if a parameter is not finite.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.write_arrays(ArchiveKind::Model).into_bytes(&self.create_header())
    }

    /// Returns an encoding of the model for hashing, which does not depend on the version of srkit
    /// or of the format.
    ///
    /// # Errors
    /// Fails if a parameter is not finite.
    pub fn to_canonical_bytes(&self) -> Result<Vec<u8>> {
        self.write_arrays(ArchiveKind::Model).into_bytes(&self.create_header().into_canonical())
    }

    /// Deserialises the result of [`Model::to_bytes`] onto a device.
    ///
    /// # Errors
    /// Fails if `bytes` are truncated or corrupt or have a later format, or if the device is
    /// unavailable.
    pub fn from_bytes(bytes: &[u8], device_kind: DeviceKind) -> Result<Self> {
        let (reader, stored_model) = ArchiveReader::open::<StoredModel>(ArchiveKind::Model, bytes)?;
        let metadata = ModelMetadata::from(stored_model);
        let settings = &metadata.settings;
        settings
            .method
            .check_settings(settings)
            .map_err(|error| ArchiveKind::Model.create_corruption_error(error))?;
        Self::from_archive(metadata, &reader, device_kind)
    }

    pub(crate) fn from_archive(
        metadata: ModelMetadata,
        reader: &ArchiveReader,
        device_kind: DeviceKind,
    ) -> Result<Self> {
        let mut model = Self::new(metadata, device_kind)?;
        model.normalizer.load(reader)?;
        model.algorithm.load(reader)?;
        Ok(model)
    }

    /// Returns a writer that contains the model's arrays.
    pub(crate) fn write_arrays(&self, kind: ArchiveKind) -> ArchiveWriter {
        let mut writer = ArchiveWriter::new(kind);
        self.normalizer.save(&mut writer);
        self.algorithm.save(&mut writer);
        writer
    }

    fn create_header(&self) -> Header<StoredModel> {
        Header::new(ArchiveKind::Model, StoredModel::from(&self.metadata))
    }
}

/// Estimates the memory of the parameters, the optimiser state and the activations in training.
fn estimate_training_bytes(settings: &Settings, spec: &EnvironmentSpec) -> f64 {
    let encoder_size: f64 = compute_encoder_shapes(&spec.observation_spec, settings.features)
        .iter()
        .map(|shape| shape.input_count as f64 * shape.output_count as f64)
        .sum();
    let head_size = (spec.actions.len() + 1) as f64
        * (spec.tasks.len() * settings.hidden * settings.features) as f64;
    let activation_size = settings.batch.max(128) as f64
        * (spec.observation_spec.count_inputs() + 50 * settings.features) as f64;
    40.0 * (encoder_size + head_size + activation_size)
}
