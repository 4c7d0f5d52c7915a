//! Successor features for a sequence of tasks, and generalised policy improvement over them
//! (Barreto et al. 2017).

use srkit_core::linalg::add_scaled;
use srkit_core::random::SeededRng;

use crate::Policy;
use crate::agent::{find_max, sample_argmax};

/// An action, and the task whose policy selected it.
#[derive(Clone, Copy, Debug)]
pub struct Choice {
    /// The index of the action among those of its state.
    pub action: usize,
    /// The index of the task.
    pub task: usize,
}

#[derive(Clone, Debug)]
struct StateEntry {
    action_count: usize,
    /// ψ by task, action and feature, up to the task in which the state was last visited.
    psi: Vec<f64>,
}

/// A policy library: ψᵢ(s, a) and wᵢ for each task i, of which the last is the current task. States
/// are indexed in the order in which they are added.
#[derive(Clone, Debug)]
pub struct Library {
    feature_count: usize,
    states: Vec<StateEntry>,
    /// w by task and feature.
    weights: Vec<f64>,
    /// Scratch space for action values and TD targets.
    scratch: Vec<f64>,
    byte_count: usize,
}

impl Library {
    /// Creates a library without tasks or states.
    pub fn new(feature_count: usize) -> Self {
        Self {
            feature_count,
            states: Vec::new(),
            weights: Vec::new(),
            scratch: Vec::new(),
            byte_count: 0,
        }
    }

    /// Adds a state with ψ = 0, and returns its index. `action_count` must be positive.
    pub fn add_state(&mut self, action_count: usize) -> usize {
        self.states
            .push(StateEntry { action_count, psi: vec![0.0; action_count * self.feature_count] });
        self.byte_count += 80 + 8 * action_count * self.feature_count;
        self.states.len() - 1
    }

    /// Begins a task with a copy of the previous task's ψ, and with the initial `weights`.
    pub fn add_task(&mut self, weights: &[f64]) {
        self.weights.extend_from_slice(&weights[..self.feature_count]);
    }

    /// Returns the current task's weights.
    pub fn weights_mut(&mut self) -> &mut [f64] {
        let start_offset = self.weights.len() - self.feature_count;
        &mut self.weights[start_offset..]
    }

    pub(crate) fn task_count(&self) -> usize {
        self.weights.len() / self.feature_count
    }

    /// Returns ψ of `task` in `state`, by action and feature.
    pub fn get_successor_features(&self, task: usize, state: usize) -> &[f64] {
        let StateEntry { action_count, psi } = &self.states[state];
        psi.chunks(action_count * self.feature_count).take(task + 1).next_back().unwrap_or_default()
    }

    /// Returns the approximate size of the library in memory.
    pub(crate) fn byte_count(&self) -> usize {
        self.byte_count
    }

    /// Samples an action from `policy`, with the action values of the task argmaxᵢ maxₐ ψᵢ(s, a)·w,
    /// where w is the current task's weights.
    pub fn select_action(&mut self, state: usize, policy: Policy, rng: &mut SeededRng) -> Choice {
        let task = self.find_best_task(state);
        let action_count = self.states[state].action_count;
        Choice {
            action: policy.sample_action(&self.scratch[task * action_count..][..action_count], rng),
            task,
        }
    }

    /// Applies ψ(s, a) += α(φ + γψ(s′, a′) − ψ(s, a)). `next_state` is `None` after termination.
    ///
    /// For the current task, a′ is the best action of any policy. If a previous task selected the
    /// action, that task is updated too, with its greedy action under its weights.
    pub fn learn_step(
        &mut self,
        (state, choice): (usize, Choice),
        (features, next_state): (&[f64], Option<usize>),
        [alpha, gamma]: [f64; 2],
        rng: &mut SeededRng,
    ) {
        let (feature_count, current_task) = (self.feature_count, self.task_count() - 1);
        let update_count = if choice.task < current_task { 2 } else { 1 };
        for &task in &[current_task, choice.task][..update_count] {
            let next_action = next_state.map(|next_state| {
                if task == current_task {
                    self.select_action(next_state, Policy::Greedy(0.0), rng).action
                } else {
                    self.select_greedy_action(next_state, task, rng)
                }
            });
            let get_offset = |entry: &StateEntry, action: usize| {
                (task * entry.action_count + action) * feature_count
            };
            self.scratch.clear();
            self.scratch.extend_from_slice(features);
            if let (Some(next_state), Some(next_action)) = (next_state, next_action) {
                let entry = &self.states[next_state];
                add_scaled(&mut self.scratch, gamma, &entry.psi[get_offset(entry, next_action)..]);
            }
            let entry = &mut self.states[state];
            let offset = get_offset(entry, choice.action);
            for (psi, target) in entry.psi[offset..].iter_mut().zip(&self.scratch) {
                *psi += alpha * (target - *psi);
            }
        }
    }

    /// Returns the task with the highest action value in `state`, or the latest of those that are
    /// tied. It leaves the action values of every task in `scratch`.
    fn find_best_task(&mut self, state: usize) -> usize {
        let (feature_count, task_count) = (self.feature_count, self.task_count());
        let StateEntry { action_count, psi } = &mut self.states[state];
        // A state's ψ is copied to a new task only at its next visit, before which it cannot
        // change.
        let (task_length, old_length) = (*action_count * feature_count, psi.len());
        if old_length < task_count * task_length {
            psi.reserve_exact(task_count * task_length - old_length);
            for _ in old_length / task_length..task_count {
                psi.extend_from_within(old_length - task_length..old_length);
            }
            self.byte_count += 8 * (psi.len() - old_length);
        }
        compute_values(psi, &self.weights[(task_count - 1) * feature_count..], &mut self.scratch);
        let max_value = find_max(&self.scratch);
        self.scratch.iter().rposition(|&value| value >= max_value).unwrap_or(0) / *action_count
    }

    /// Returns the greedy action in `state` under ψ and w of `task`.
    fn select_greedy_action(&mut self, state: usize, task: usize, rng: &mut SeededRng) -> usize {
        let (feature_count, entry) = (self.feature_count, &self.states[state]);
        let task_length = entry.action_count * feature_count;
        let weights = &self.weights[task * feature_count..][..feature_count];
        compute_values(&entry.psi[task * task_length..][..task_length], weights, &mut self.scratch);
        sample_argmax(&self.scratch, rng)
    }
}

/// Replaces `values` by the dot product of each row of `psi` with `weights`.
fn compute_values(psi: &[f64], weights: &[f64], values: &mut Vec<f64>) {
    #[inline(always)]
    fn append_products(psi: &[f64], weights: &[f64], values: &mut Vec<f64>) {
        let multiply_row =
            |row: &[f64]| row.iter().zip(weights).map(|(psi, weight)| psi * weight).sum::<f64>();
        values.extend(psi.chunks_exact(weights.len()).map(multiply_row));
    }
    values.clear();
    // A constant length lets the compiler vectorise across rows.
    match weights.len() {
        1 => append_products(psi, &weights[..1], values),
        2 => append_products(psi, &weights[..2], values),
        3 => append_products(psi, &weights[..3], values),
        4 => append_products(psi, &weights[..4], values),
        _ => append_products(psi, weights, values),
    }
}
