//! Chooses between value iteration and policy iteration by their cost.

use srkit_core::Result;
use srkit_core::simd::SimdLevel;

use super::policy_iteration::PolicyIteration;
use super::{MAX_HORIZON, Planner};

/// Policy iteration holds a dense matrix over the states, which at this size takes 134 MB.
const MAX_DENSE_STATES: usize = 4096;
/// About how many matrix entries a rank-one update changes in the time of one Bellman backup.
const ENTRIES_PER_BACKUP: usize = 400;
/// About how many states policy iteration sweeps, without derivatives, in the time of one Bellman
/// backup.
const STATES_PER_BACKUP: usize = 4;
/// The number of backups per step below which value iteration is always used.
const MIN_STEP_COST: usize = 8;

/// A [`Planner`] whose cost per step is bounded, whatever the discount factor and the cycles of its
/// model.
///
/// Value iteration is fastest while changes stay local. In a stochastic model with cycles every
/// step needs hundreds of sweeps, so the planner switches to policy iteration once value iteration
/// has cost more than that would have.
#[derive(Debug)]
pub struct AdaptivePlanner<const PARTS: usize> {
    /// The learned model. Its values are updated by [`AdaptivePlanner::plan_for_state`].
    pub planner: Planner<PARTS>,
    policy_iteration: Option<PolicyIteration<PARTS>>,
    /// The number of backups that value iteration may still apply.
    backup_budget: usize,
    simd_level: SimdLevel,
}

impl<const PARTS: usize> AdaptivePlanner<PARTS> {
    /// Wraps `planner`.
    pub fn new(planner: Planner<PARTS>, simd_level: SimdLevel) -> Self {
        Self { planner, policy_iteration: None, backup_budget: usize::MAX, simd_level }
    }

    /// Brings [`Planner::get_value`] up to date for the pairs of `state`.
    ///
    /// # Errors
    /// Fails if the values grow without bound, or if memory runs out.
    pub fn plan_for_state(&mut self, state: usize) -> Result<()> {
        if self.policy_iteration.is_none() {
            let state_count = self.planner.state_values.len();
            if self.planner.compute_horizon() > MAX_HORIZON || state_count > MAX_DENSE_STATES {
                return self.planner.plan(|| Ok(()));
            }
            // Policy iteration takes a sweep and a rank-one update per step, and about
            // `state_count` of each to start.
            let step_cost = MIN_STEP_COST
                + state_count / STATES_PER_BACKUP
                + state_count * state_count / ENTRIES_PER_BACKUP;
            self.backup_budget =
                self.backup_budget.saturating_add(step_cost).min(step_cost * (state_count + 8));
            self.backup_budget -= self.planner.back_up_states(self.backup_budget);
            if self.planner.stale.is_empty() {
                return Ok(());
            }
            self.policy_iteration =
                Some(PolicyIteration::new(&self.planner.model, self.simd_level)?);
        }
        let Planner { model, stale, is_stale, values, .. } = &mut self.planner;
        if let Some(policy_iteration) = &mut self.policy_iteration {
            if !stale.is_empty() {
                policy_iteration
                    .solve(model, stale.drain(..).inspect(|&state| is_stale[state] = false))?;
            }
            policy_iteration.write_action_values(model, state, values);
        }
        Ok(())
    }
}
