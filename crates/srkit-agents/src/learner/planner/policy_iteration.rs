//! Incremental policy iteration, which maintains M = (I − γP)⁻¹ of the greedy policy by rank-one
//! updates.
//!
//! Adding δ·M\[:, s\] to the values removes a Bellman residual δ at the state s and changes no
//! other state's. The residuals are always computed from the model, so rounding errors in M do not
//! accumulate in the values.

use srkit_core::dual::Dual;
use srkit_core::simd::SimdLevel;
use srkit_core::td::LinearSuccessorModel;
use srkit_core::{Error, Result};

use super::model::Model;

/// Bellman residuals and improvements below this fraction of the largest value or reward are
/// rounding errors.
const RELATIVE_TOLERANCE: f64 = 1e-14;
const MAX_SWEEPS: usize = 10_000;

#[derive(Debug)]
pub struct PolicyIteration<const PARTS: usize> {
    /// For each pair, Σ p·w.
    expected_rewards: Vec<Dual<PARTS>>,
    /// For each pair, the next states and probabilities of its continuing transitions, without
    /// derivatives.
    transitions: Vec<Vec<(usize, f64)>>,
    /// M.
    successor: LinearSuccessorModel,
    /// The pair that each state takes, if it has any.
    policy: Vec<Option<usize>>,
    /// The rows of P, as next states and probabilities.
    transition_rows: Vec<Vec<(usize, f64)>>,
    state_values: Vec<f64>,
    /// The derivatives of each state's backup with the values held constant. M times these is the
    /// values' derivatives.
    backup_derivatives: Vec<Dual<PARTS>>,
    /// An upper bound on the magnitudes of the values and the rewards.
    scale: f64,
    row_changes: Vec<(usize, f64)>,
    next_values: Vec<(usize, Dual<PARTS>)>,
}

impl<const PARTS: usize> PolicyIteration<PARTS> {
    /// Starts from the empty policy, whose values are 0. The discount factor must be below 1.
    pub fn new(model: &Model<PARTS>, simd_level: SimdLevel) -> Result<Self> {
        let state_count = model.space.states().len();
        let rates = [0.0, model.gamma.value()].map(Dual::from);
        let mut solver = Self {
            expected_rewards: vec![Dual::ZERO; model.space.pair_count()],
            transitions: vec![Vec::new(); model.space.pair_count()],
            successor: LinearSuccessorModel::new([state_count; 2], rates, simd_level)?
                .with_identity(),
            policy: vec![None; state_count],
            transition_rows: vec![Vec::new(); state_count],
            state_values: vec![0.0; state_count],
            backup_derivatives: vec![Dual::ZERO; state_count],
            scale: 0.0,
            row_changes: Vec::new(),
            next_values: Vec::new(),
        };
        for state in 0..state_count {
            solver.copy_model(model, state);
        }
        Ok(solver)
    }

    /// Restores an optimal policy and its values, after the model has changed in `changed_states`.
    pub fn solve(
        &mut self,
        model: &Model<PARTS>,
        changed_states: impl Iterator<Item = usize>,
    ) -> Result<()> {
        let magnitudes = model
            .rewards
            .iter()
            .map(|reward| reward.value())
            .chain(self.state_values.iter().copied());
        self.scale = magnitudes.fold(0.0, |scale, number| number.abs().max(scale));
        for state in changed_states {
            self.copy_model(model, state);
            self.improve_state(model, state, true);
        }
        let state_count = self.policy.len();
        let mut unchanged_count = 0;
        for state in (0..state_count).cycle().take(MAX_SWEEPS * state_count) {
            unchanged_count =
                if self.improve_state(model, state, false) { 0 } else { unchanged_count + 1 };
            if unchanged_count == state_count {
                self.update_derivatives(model);
                return Ok(());
            }
        }
        Err(Error::data(format!("policy iteration did not converge in {MAX_SWEEPS} sweeps")))
    }

    /// Writes the values of the pairs of `state`, with their derivatives, into `values`, which is
    /// indexed by pair.
    pub fn write_action_values(
        &mut self,
        model: &Model<PARTS>,
        state: usize,
        values: &mut [Dual<PARTS>],
    ) {
        self.next_values.clear();
        for pair in model.space.get_pairs(state) {
            self.next_values
                .extend(model.outcomes[pair].iter().map(|(outcome, _)| (outcome.next, Dual::ZERO)));
        }
        self.next_values.sort_unstable_by_key(|(next_state, _)| *next_state);
        self.next_values.dedup_by_key(|(next_state, _)| *next_state);
        for (next_state, value) in &mut self.next_values {
            if PARTS > 1 {
                for (derivatives, &visits) in
                    self.backup_derivatives.iter().zip(self.successor.row(*next_state))
                {
                    add_scaled_parts(value, derivatives, visits);
                }
            }
            value.0[0] = self.state_values[*next_state];
        }
        let get_value = |next_state| {
            self.next_values[self.next_values.partition_point(|(state, _)| *state < next_state)].1
        };
        for pair in model.space.get_pairs(state) {
            values[pair] = model.compute_action_value(pair, get_value);
        }
    }

    /// Caches what a sweep reads of the pairs of `state`.
    fn copy_model(&mut self, model: &Model<PARTS>, state: usize) {
        for pair in model.space.get_pairs(state) {
            self.expected_rewards[pair] = model.compute_action_value(pair, |_| Dual::ZERO);
            let continuing_outcomes =
                model.outcomes[pair].iter().filter(|(outcome, _)| !outcome.terminates);
            self.transitions[pair].clear();
            self.transitions[pair].extend(
                continuing_outcomes
                    .map(|(outcome, probability)| (outcome.next, probability.value())),
            );
        }
    }

    /// Makes `state` greedy and removes its Bellman residual. Returns whether anything changed.
    fn improve_state(
        &mut self,
        model: &Model<PARTS>,
        state: usize,
        has_model_changed: bool,
    ) -> bool {
        let tolerance = RELATIVE_TOLERANCE * self.scale;
        let (mut best_pair, mut best_value, mut best_score) = (None, 0.0, f64::NEG_INFINITY);
        for pair in model.list_choices(state) {
            let mut next_value = 0.0;
            for &(next_state, probability) in &self.transitions[pair] {
                next_value += probability * self.state_values[next_state];
            }
            let value = self.expected_rewards[pair].value() + model.gamma.value() * next_value;
            // The current pair wins ties, or rounding errors could make the policy cycle.
            let score = if self.policy[state] == Some(pair) { value + tolerance } else { value };
            if score > best_score {
                (best_pair, best_value, best_score) = (Some(pair), value, score);
            }
        }
        let residual = best_value - self.state_values[state];
        if has_model_changed || best_pair != self.policy[state] {
            self.set_policy(state, best_pair);
        } else if residual.abs() <= tolerance {
            return false;
        }
        if residual != 0.0 {
            for (row, value) in self.state_values.iter_mut().enumerate() {
                *value += residual * self.successor.get(row, state).value();
            }
            self.scale = self.scale.max(self.state_values[state].abs());
        }
        true
    }

    /// Makes `state` take `pair`, and updates P and M.
    fn set_policy(&mut self, state: usize, pair: Option<usize>) {
        self.policy[state] = pair;
        let new_row = pair.map_or(&[][..], |pair| &self.transitions[pair]);
        let row = &mut self.transition_rows[state];
        if new_row == row {
            return;
        }
        self.row_changes.clear();
        self.row_changes
            .extend(row.drain(..).map(|(next_state, probability)| (next_state, -probability)));
        row.extend(new_row);
        self.row_changes.extend(&*row);
        self.successor.apply_rank_one_update(state, &self.row_changes);
    }

    fn update_derivatives(&mut self, model: &Model<PARTS>) {
        if PARTS == 1 {
            return;
        }
        for (derivatives, pair) in self.backup_derivatives.iter_mut().zip(&self.policy) {
            *derivatives = Dual::ZERO;
            let Some(pair) = *pair else { continue };
            let mut next_value = Dual::ZERO;
            for (outcome, probability) in
                model.outcomes[pair].iter().filter(|(outcome, _)| !outcome.terminates)
            {
                add_scaled_parts(&mut next_value, probability, self.state_values[outcome.next]);
            }
            *derivatives = self.expected_rewards[pair] + model.gamma * next_value;
        }
    }
}

/// `sum` += `number`·`factor`, in place, as this is the inner loop.
#[inline(always)]
fn add_scaled_parts<const PARTS: usize>(sum: &mut Dual<PARTS>, number: &Dual<PARTS>, factor: f64) {
    for part_index in 0..PARTS {
        sum.0[part_index] += number.0[part_index] * factor;
    }
}
