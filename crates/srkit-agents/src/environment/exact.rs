//! Exact quantities of an MDP: the Markov chain and the expected rewards of a policy, and the
//! optimal policy.

use std::sync::Arc;

use srkit_core::markov::{Chain, Graph, Sparse};
use srkit_core::{Result, TaskContext};

use super::mdp::TabularMdp;
use crate::Policy;
use crate::learner::{ModelOutcome, Planner};

impl TabularMdp {
    /// Returns the Markov chain of `policy`, which has the probability of each pair. Its SR is the
    /// policy's.
    ///
    /// A transition that terminates in a non-terminal state counts as no visit, so its row sums to
    /// less than 1.
    ///
    /// # Errors
    /// Fails if `policy` has a probability that is negative or not finite.
    pub fn build_chain(&self, policy: &[f64]) -> Result<Chain> {
        let edges = self.list_non_terminal_pairs().flat_map(|pair| {
            let source = self.space.get_state(pair) as u32;
            let outcomes = self
                .get_outcomes(pair)
                .iter()
                .filter(|outcome| !self.terminates_in_non_terminal_state(outcome));
            outcomes.map(move |outcome| {
                (source, outcome.next as u32, policy[pair] * outcome.probability)
            })
        });
        let states = self.space.states();
        let mut graph =
            Graph::new(states.clone(), Sparse::from_edges(states.len(), edges.collect())?)?
                .directed(true);
        if !self.terminates_by_state() {
            let mut continuation_probabilities = vec![1.0; states.len()];
            for pair in self.list_non_terminal_pairs() {
                let terminating_outcomes = self
                    .get_outcomes(pair)
                    .iter()
                    .filter(|outcome| self.terminates_in_non_terminal_state(outcome));
                let probability = &mut continuation_probabilities[self.space.get_state(pair)];
                *probability -= policy[pair]
                    * terminating_outcomes.map(|outcome| outcome.probability).sum::<f64>();
                *probability = f64::max(*probability, 0.0);
            }
            graph = graph.with_continuation(continuation_probabilities)?;
        }
        if let Some(maze) = &self.maze_layout {
            graph = graph.with_cells(maze.grid.clone())?;
        }
        Chain::new(Arc::new(graph), &self.terminal)
    }

    /// Returns each state's expected reward for its next step under `policy`. The policy's SR times
    /// these is its value function.
    pub fn compute_expected_rewards(&self, policy: &[f64]) -> Vec<f64> {
        let mut rewards = vec![0.0; self.terminal.len()];
        for pair in self.list_non_terminal_pairs() {
            rewards[self.space.get_state(pair)] += policy[pair] * self.compute_pair_reward(pair);
        }
        rewards
    }

    /// Returns the probability of each pair under the uniformly random policy.
    pub fn create_uniform_policy(&self) -> Vec<f64> {
        let compute_probability =
            |pair| 1.0 / self.space.get_pairs(self.space.get_state(pair)).len() as f64;
        (0..self.space.pair_count()).map(compute_probability).collect()
    }

    /// Returns the probability of each pair under the optimal policy, by value iteration. Tied
    /// actions have equal probabilities.
    ///
    /// # Errors
    /// Fails if `gamma` is 1 and the values are unbounded, or on cancellation.
    pub fn compute_optimal_policy(&self, gamma: f64, context: &TaskContext) -> Result<Vec<f64>> {
        let mut planner = Planner::<1>::new(self.space.clone(), [0.0, gamma, 0.0].map(Into::into));
        for pair in self.list_non_terminal_pairs() {
            let outcomes = self.get_outcomes(pair).iter().map(|outcome| {
                (
                    ModelOutcome { terminates: outcome.terminates, ..outcome.next.into() },
                    outcome.probability,
                )
            });
            planner.set_prior_transitions(pair, outcomes, self.compute_pair_reward(pair));
        }
        planner.plan(|| context.check_cancelled())?;
        let mut policy: Vec<f64> =
            (0..self.space.pair_count()).map(|pair| planner.get_value(pair).value()).collect();
        for state in 0..self.terminal.len() {
            Policy::Greedy(0.0).convert_to_probabilities(&mut policy[self.space.get_pairs(state)]);
        }
        Ok(policy)
    }

    /// Whether a positive reward or a termination is reachable from a start state.
    pub fn has_reachable_goal(&self) -> bool {
        let (mut is_visited, mut stack) = (vec![false; self.terminal.len()], self.starts.clone());
        while let Some(state) = stack.pop() {
            if self.terminal[state] {
                return true;
            }
            for outcome in self.space.get_pairs(state).flat_map(|pair| self.get_outcomes(pair)) {
                if outcome.reward > 0.0 || outcome.terminates {
                    return true;
                }
                if !std::mem::replace(&mut is_visited[outcome.next], true) {
                    stack.push(outcome.next);
                }
            }
        }
        false
    }

    fn compute_pair_reward(&self, pair: usize) -> f64 {
        self.get_outcomes(pair).iter().map(|outcome| outcome.probability * outcome.reward).sum()
    }

    /// Returns the pairs of the non-terminal states.
    pub fn list_non_terminal_pairs(&self) -> impl Iterator<Item = usize> {
        (0..self.space.pair_count()).filter(|&pair| !self.terminal[self.space.get_state(pair)])
    }
}
