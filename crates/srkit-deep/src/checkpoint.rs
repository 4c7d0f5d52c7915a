//! Checkpoints: the complete state of a trainer, as safetensors.

use srkit_core::Result;

use crate::algorithm::Progress;
use crate::archive::{ArchiveKind, ArchiveReader, Header};
use crate::data::{ALL_ACTIONS, ReplayBuffer, Transition};
use crate::format::{StoredModel, StoredProgress, StoredTransition};
use crate::model::Model;
use crate::nn::DeviceKind;
use crate::trainer::{MetricsAccumulator, RunningMean, Trainer};

const KIND: ArchiveKind = ArchiveKind::Checkpoint;
const WORDS_PER_TRANSITION: usize = size_of::<StoredTransition>() / size_of::<u32>();

impl Trainer {
    /// Serialises a checkpoint.
    ///
    /// # Errors
    /// Fails if a parameter is not finite.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let Self { model, replay, progress, accumulator, .. } = self;
        let stored_progress = StoredProgress {
            iteration_count: progress.iteration_count,
            step_counts: [progress.exploration_step_count, progress.learning_step_count],
            pretraining_update_count: progress.pretraining_update_count,
            learning_update_count: progress.learning_update_count,
            pretrained_round_count: progress.pretrained_round_count,
            is_normalizer_fitted: progress.is_normalizer_fitted,
            task_indices: self.task_indices.clone(),
            running_means: [accumulator.episode_return, accumulator.loss]
                .map(|mean| [mean.sum, mean.count]),
            action_masks: (!self.is_format_1).then(|| replay.action_masks().into()),
        };
        let next_masks: Vec<u32> = replay.transitions().iter().map(|step| step.next_mask).collect();
        let transitions: Vec<u32> =
            replay.transitions().iter().flat_map(StoredTransition::from).collect();

        let mut writer = model.write_arrays(KIND);
        writer.write_words(
            "frames",
            replay.observations.words(),
            model.environment_spec().observation_spec.count_words(),
        );
        writer.write_words("next_masks", &next_masks, 1);
        writer.write_words("transitions", &transitions, WORDS_PER_TRANSITION);
        writer.into_bytes(&Header::new(KIND, (StoredModel::from(&model.metadata), stored_progress)))
    }

    /// Resumes from a checkpoint.
    ///
    /// # Errors
    /// Fails if `bytes` are truncated or corrupt or have a later format, or if the device is
    /// unavailable.
    pub fn from_bytes(bytes: &[u8], device_kind: DeviceKind) -> Result<Self> {
        let (reader, (stored_model, stored_progress)) =
            ArchiveReader::open::<(StoredModel, StoredProgress)>(KIND, bytes)?;
        let model = Model::from_archive(stored_model.into(), &reader, device_kind)?;
        let [exploration_step_count, learning_step_count] = stored_progress.step_counts;
        let [episode_return, loss] =
            stored_progress.running_means.map(|[sum, count]| RunningMean { sum, count });
        Ok(Self {
            is_format_1: stored_progress.action_masks.is_none(),
            replay: load_replay_buffer(&reader, &model, stored_progress.action_masks)?,
            model,
            progress: Progress {
                iteration_count: stored_progress.iteration_count,
                exploration_step_count,
                learning_step_count,
                pretraining_update_count: stored_progress.pretraining_update_count,
                learning_update_count: stored_progress.learning_update_count,
                pretrained_round_count: stored_progress.pretrained_round_count,
                is_normalizer_fitted: stored_progress.is_normalizer_fitted,
            },
            task_indices: stored_progress.task_indices,
            accumulator: MetricsAccumulator { episode_return, loss },
        })
    }
}

/// Reads the replay buffer of `model`, and checks its indices. `action_masks` is `None` in format
/// 1.
fn load_replay_buffer(
    reader: &ArchiveReader,
    model: &Model,
    action_masks: Option<Vec<Vec<u32>>>,
) -> Result<ReplayBuffer> {
    let spec = model.environment_spec();
    let observation_words = reader.read_words("frames", spec.observation_spec.count_words())?;
    let transition_words = reader.read_words("transitions", WORDS_PER_TRANSITION)?;
    let transitions: &[StoredTransition] = transition_words.as_chunks().0;
    let next_masks = match action_masks {
        Some(_) => reader.read_words("next_masks", 1)?,
        None => vec![ALL_ACTIONS; transitions.len()],
    };
    if next_masks.len() != transitions.len() {
        return Err(KIND.create_corruption_error("next_masks has the wrong size"));
    }

    let store = model.empty_store.with_words(&observation_words);
    let mut replay = ReplayBuffer::new(store, spec.actions.len());
    for allowed_actions in action_masks.unwrap_or_default() {
        if allowed_actions.iter().max().is_none_or(|&action| action as usize >= spec.actions.len())
        {
            return Err(KIND.create_corruption_error("an action mask is empty or out of range"));
        }
        replay.intern_action_mask(allowed_actions);
    }
    for (&stored_transition, next_mask) in transitions.iter().zip(next_masks) {
        let step = Transition { next_mask, ..stored_transition.into() };
        let bounds = [
            (step.observation_id.max(step.next_observation_id), replay.observations.len()),
            (step.action, spec.actions.len()),
            (step.task_index, spec.tasks.len()),
            (next_mask, replay.action_masks().len()),
        ];
        if bounds.iter().any(|&(index, count)| index as usize >= count) {
            return Err(KIND.create_corruption_error("a transition has an index out of range"));
        }
        replay.push(step)?;
    }
    Ok(replay)
}
