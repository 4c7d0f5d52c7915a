//! Offline training data.

use srkit_core::markov::States;
use srkit_core::message::format_count;
use srkit_core::table::MISSING;
use srkit_core::{Error, Result};

use super::observation::{ObservationSpec, Observations};
use super::replay::{ALL_ACTIONS, ReplayBuffer, Transition};
use super::spec::EnvironmentSpec;

/// Transitions for offline training. Every field has one row per transition.
#[derive(Clone, Debug)]
pub struct RecordedTransitions<'a> {
    /// The observation before the action.
    pub observations: Observations<'a>,
    /// The observation after the action.
    pub next_observations: Observations<'a>,
    /// The zero-based index of the action.
    pub actions: Vec<f64>,
    /// The reward.
    pub rewards: Vec<f64>,
    /// 1 if the episode terminated, and otherwise 0.
    pub terminated: Vec<f64>,
}

impl RecordedTransitions<'_> {
    /// Returns the specification of the environment that the transitions came from.
    ///
    /// # Errors
    /// Fails if the fields differ in length, an action is not an integer from 0 to 9,999, or a
    /// value of `terminated` is neither 0 nor 1.
    pub fn infer_spec(&self) -> Result<EnvironmentSpec> {
        let row_count = self.observations.row_count();
        for (name, length) in [
            ("next_observations", self.next_observations.row_count()),
            ("actions", self.actions.len()),
            ("rewards", self.rewards.len()),
            ("terminated", self.terminated.len()),
        ] {
            if length != row_count {
                let row_count_text = format_count(row_count, "row");
                return Err(Error::data(format!(
                    "observations has {row_count_text}, but {name} has {length}"
                )));
            }
        }
        let is_invalid = |action: &&f64| action.fract() != 0.0 || !(0.0..1e4).contains(*action);
        if let Some(action) = self.actions.iter().find(is_invalid) {
            return Err(Error::data(format!(
                "actions must be integers from 0 to 9,999, not {action}"
            )));
        }
        if let Some(flag) = self.terminated.iter().find(|flag| ![0.0, 1.0].contains(*flag)) {
            return Err(Error::data(format!("terminated must be true or false, not {flag}")));
        }
        let action_count = self.actions.iter().copied().fold(0.0, f64::max) as usize + 1;
        Ok(EnvironmentSpec::new(self.observations.infer_spec(), States::numbered(0, action_count)))
    }

    /// Appends every transition to `replay`, with the task `task_index`.
    pub(crate) fn fill_buffer(
        &self,
        replay: &mut ReplayBuffer,
        spec: &ObservationSpec,
        task_index: u32,
        poll_cancellation: &dyn Fn() -> Result<()>,
    ) -> Result<()> {
        self.observations.check_spec(spec)?;
        self.next_observations.check_spec(spec)?;
        let element_count = spec.count_elements();
        let mut push_row = |row: usize| {
            let [observation_id, next_observation_id] =
                [&self.observations, &self.next_observations].map(|batch| {
                    replay.observations.intern_observation(&batch.get_row(row, element_count))
                });
            replay.push(Transition {
                observation_id: observation_id?,
                next_observation_id: next_observation_id?,
                action: self.actions[row] as u32,
                reward: self.rewards[row] as f32,
                non_terminal: 1.0 - self.terminated[row] as f32,
                task_index,
                expert_action: MISSING,
                next_mask: ALL_ACTIONS,
            })
        };
        for row in 0..self.actions.len() {
            poll_cancellation()?;
            push_row(row)
                .map_err(|error| error.with_location(format!("transition {}", row + 1)))?;
        }
        Ok(())
    }
}
