//! The training loop, which runs the iterations that an algorithm's schedule plans.
//!
//! Each iteration has its own random streams, so a run can be checkpointed after any iteration and
//! resumes exactly.

mod initialization;
mod metrics;
mod rollout;

use srkit_core::Result;
use srkit_core::memory::check_available_memory;
use srkit_core::message::format_count;
use srkit_core::random::{SeededRng, create_rng};

use crate::algorithm::{Progress, Schedule, Stage, TrainerState, UpdateContext, Updates};
use crate::data::{EnvironmentSpec, RecordedTransitions, ReplayBuffer};
use crate::environment::ArrayEnvironment;
use crate::model::Model;
use crate::nn::DeviceKind;
use crate::settings::Settings;
use initialization::{initialize_model, map_task_indices};
pub use metrics::{MetricsAccumulator, RunningMean};
use rollout::RolloutCollector;

/// The maximum number of exploration steps that are repeated to verify a checkpoint.
const MAX_REPEATED_STEPS: usize = 5000;

/// A training run: a model, its replay buffer and its progress.
#[derive(Clone)]
pub struct Trainer {
    pub(crate) model: Model,
    pub(crate) replay: ReplayBuffer,
    pub(crate) progress: Progress,
    /// The model's task index for each of the environment's tasks.
    pub(crate) task_indices: Vec<u32>,
    pub(crate) accumulator: MetricsAccumulator,
    /// Whether the run began in checkpoint format 1. It then resumes without action masks, and with
    /// the loss functions of that format.
    pub(crate) is_format_1: bool,
}

impl Trainer {
    /// Starts a run in `environment`, from random networks or from those of `initial_model`.
    ///
    /// # Errors
    /// Fails if a setting is out of range, if the run would not fit in memory, or if
    /// `initial_model` has another method, size, observation space or set of actions.
    pub fn new(
        settings: Settings,
        environment: &dyn ArrayEnvironment,
        initial_model: Option<&Model>,
        device_kind: DeviceKind,
    ) -> Result<Self> {
        let spec = environment.spec();
        let trainer = Self::from_spec(settings, spec, initial_model, device_kind)?;
        let step_count = settings.explore + settings.steps;
        let observation_count = step_count.min(environment.count_distinct_observations());
        let observation_bytes = 4 * (spec.observation_spec.count_words() + settings.features) + 32;
        let buffer_bytes =
            observation_count as f64 * observation_bytes as f64 + 32.0 * step_count as f64;
        // Writing a checkpoint makes two temporary copies.
        check_available_memory(3.0 * buffer_bytes, || {
            format!("a replay buffer of {}", format_count(step_count, "step"))
        })
        .map_err(|error| error.with_hint("take fewer `--steps`, or smaller observations"))?;
        Ok(trainer)
    }

    /// Starts an offline run on `transitions`, from random networks or from those of
    /// `initial_model`.
    ///
    /// # Errors
    /// Fails if a transition is invalid, for the reasons that [`Trainer::new`] does, or with the
    /// error of `poll_cancellation`.
    pub fn from_transitions(
        settings: Settings,
        transitions: &RecordedTransitions,
        initial_model: Option<&Model>,
        device_kind: DeviceKind,
        poll_cancellation: &dyn Fn() -> Result<()>,
    ) -> Result<Self> {
        let mut spec = transitions.infer_spec()?;
        // A small data set need not contain the last of the initial model's actions.
        if let Some(model) = initial_model
            && model.environment_spec().actions.len() > spec.actions.len()
        {
            spec.actions = model.environment_spec().actions.clone();
        }
        let mut trainer = Self::from_spec(settings, &spec, initial_model, device_kind)?;
        let task_index = trainer.task_indices[0];
        transitions.fill_buffer(
            &mut trainer.replay,
            &spec.observation_spec,
            task_index,
            poll_cancellation,
        )?;
        Ok(trainer)
    }

    fn from_spec(
        settings: Settings,
        spec: &EnvironmentSpec,
        initial_model: Option<&Model>,
        device_kind: DeviceKind,
    ) -> Result<Self> {
        let model = initialize_model(settings, spec, initial_model, device_kind)?;
        Ok(Self {
            task_indices: map_task_indices(&model, &spec.tasks)?,
            replay: ReplayBuffer::new(model.empty_store.clone(), spec.actions.len()),
            progress: Progress {
                is_normalizer_fitted: initial_model.is_some(),
                ..Progress::default()
            },
            accumulator: MetricsAccumulator::default(),
            is_format_1: false,
            model,
        })
    }

    /// Returns the model in its current state.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Returns a mutable reference to the caller's data that is saved with the model.
    pub fn user_metadata_mut(&mut self) -> &mut serde_json::Value {
        self.model.user_metadata_mut()
    }

    /// Returns the number of transitions in the replay buffer.
    pub fn step_count(&self) -> usize {
        self.replay.transitions().len()
    }

    /// Returns the number of gradient steps that have been taken.
    pub fn update_count(&self) -> usize {
        self.progress.count_updates()
    }

    /// Returns the number of gradient steps in the complete run.
    pub fn count_total_updates(&self) -> usize {
        self.create_schedule().count_updates()
    }

    /// Returns the number of target updates in the complete run, which is the number of steps by
    /// which it can propagate a reward.
    pub fn count_target_updates(&self) -> usize {
        self.create_schedule().count_target_updates()
    }

    fn create_schedule(&self) -> Box<dyn Schedule> {
        self.model.algorithm.create_schedule(self.model.settings())
    }

    fn get_state(&self, has_environment: bool) -> TrainerState<'_> {
        TrainerState {
            progress: &self.progress,
            replay: &self.replay,
            spec: self.model.environment_spec(),
            has_environment,
        }
    }

    /// Runs one iteration, and returns its stage, or `None` if training is complete. Without an
    /// `environment` it learns from the replay buffer alone.
    ///
    /// # Errors
    /// Fails if training diverges, if the features collapse, if the data are invalid or
    /// insufficient, or with the error of `environment` or `poll_cancellation`.
    pub fn run_iteration(
        &mut self,
        environment: Option<&mut (dyn ArrayEnvironment + '_)>,
        poll_cancellation: &dyn Fn() -> Result<()>,
    ) -> Result<Option<Stage>> {
        self.progress.iteration_count += 1;
        let schedule = self.create_schedule();
        let Some(iteration) = schedule.plan_iteration(&self.get_state(environment.is_some()))?
        else {
            return Ok(None);
        };
        let (seed, stream) = (self.model.settings().seed, 2 * self.progress.iteration_count);
        let mut rng = create_rng(seed, stream);
        let first_new_transition = self.step_count();

        if let (Some(rollout), Some(environment)) = (iteration.rollout, environment) {
            environment.seed(seed, stream + 1);
            let collector = RolloutCollector {
                model: &self.model,
                replay: &mut self.replay,
                task_indices: &self.task_indices,
                ignores_masks: self.is_format_1,
                rollout,
                rng: &mut rng,
                value_cache: Default::default(),
            };
            for episode_return in collector.collect_episodes(environment, poll_cancellation)? {
                self.accumulator.episode_return.add_sample(episode_return);
            }
            let step_count = self.step_count() - first_new_transition;
            match iteration.stage {
                Stage::Learn => self.progress.learning_step_count += step_count,
                Stage::Explore | Stage::Pretrain => {
                    self.progress.exploration_step_count += step_count
                }
            }
        }
        if let Some(updates) = iteration.updates {
            self.run_updates(iteration.stage, updates, first_new_transition, rng)?;
        }
        if self.are_metrics_due(iteration.updates, schedule.count_updates()) {
            let row = self.accumulator.take_row(
                &self.model,
                &self.replay,
                iteration.stage,
                self.update_count(),
            )?;
            self.model.metadata.metrics.push(row);
        }
        Ok(Some(iteration.stage))
    }

    fn run_updates(
        &mut self,
        stage: Stage,
        updates: Updates,
        first_new_transition: usize,
        rng: SeededRng,
    ) -> Result<()> {
        let Self { model, replay, progress, accumulator, .. } = self;
        let Model { metadata, normalizer, algorithm, .. } = model;
        if !progress.is_normalizer_fitted {
            progress.is_normalizer_fitted = true;
            normalizer.fit(&replay.observations, &metadata.spec.observation_spec)?;
        }
        let context = &mut UpdateContext {
            settings: &metadata.settings,
            replay,
            normalizer,
            rng,
            update_count: updates.count,
            learning_rate: updates.learning_rate,
            new_transitions: first_new_transition..replay.transitions().len(),
            is_format_1: self.is_format_1,
        };
        if stage == Stage::Learn {
            progress.learning_update_count += updates.count;
            accumulator.loss.add_sample(algorithm.update(context)?.into());
            return Ok(());
        }
        progress.pretraining_update_count += updates.count;
        if updates.count > 0 {
            accumulator.loss.add_sample(algorithm.pretrain(context)?.into());
        }
        if updates.ends_stage {
            progress.pretrained_round_count += 1;
            algorithm.finish_pretraining(context)?;
        }
        Ok(())
    }

    /// Whether an iteration that has just run `updates` adds a row of metrics. There is one at the
    /// end of each stage, and one for each tenth of the exploration and hundredth of the updates.
    fn are_metrics_due(&self, updates: Option<Updates>, total_update_count: usize) -> bool {
        let last_row = self.model.metrics().last();
        match updates {
            None => {
                let total_step_count = self.model.settings().explore;
                self.progress.exploration_step_count >= total_step_count
                    || self.step_count()
                        >= last_row.map_or(0, |row| row.steps) + total_step_count / 10
            }
            Some(updates) => {
                updates.ends_stage
                    || self.update_count()
                        >= last_row.map_or(0, |row| row.updates) + total_update_count / 100
            }
        }
    }

    /// Returns whether this run's first transitions contradict `environment`. It repeats the
    /// exploration from `initial_trainer`, a new run with the same settings. An environment whose
    /// seed does not determine its transitions contradicts no run.
    ///
    /// # Errors
    /// Fails with the error of `environment` or `poll_cancellation`.
    pub fn contradicts_environment(
        &self,
        initial_trainer: &Self,
        environment: &mut dyn ArrayEnvironment,
        poll_cancellation: &dyn Fn() -> Result<()>,
    ) -> Result<bool> {
        let mut repeat_exploration = || -> Result<ReplayBuffer> {
            let mut trainer = Self { is_format_1: self.is_format_1, ..initial_trainer.clone() };
            while trainer.step_count() < self.step_count().min(MAX_REPEATED_STEPS)
                && trainer.is_exploring()?
            {
                trainer.run_iteration(Some(environment), poll_cancellation)?;
            }
            Ok(trainer.replay)
        };
        let repetition = repeat_exploration()?;
        Ok(!self.replay.starts_with(&repetition) && repeat_exploration()?.starts_with(&repetition))
    }

    /// Whether the next iteration in an environment is of [`Stage::Explore`].
    fn is_exploring(&self) -> Result<bool> {
        let iteration = self.create_schedule().plan_iteration(&self.get_state(true))?;
        Ok(iteration.is_some_and(|iteration| iteration.stage == Stage::Explore))
    }

    /// Returns the model, without the state that only training needs.
    pub fn into_model(mut self) -> Model {
        self.model.algorithm.finish_training(&self.replay);
        self.model
    }
}
