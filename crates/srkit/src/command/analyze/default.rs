//! Planning with the default representation.

use std::sync::Arc;

use srkit_core::analysis::{DefaultRepresentation, SuccessorRef, compute_optimal_policy};
use srkit_core::markov::GridLayout;
use srkit_core::message::format_count;
use srkit_core::table::Column;
use srkit_core::{Error, Result, Runner, TaskContext};
use srkit_plot::{CellMarker, Figure, Panel};

use super::options::ResolvedAnalyzeOptions;
use super::result::{AnalysisResult, MatrixIndices};
use crate::output::{Array, LazyTable, Matrix};
use crate::successor::{AxisLabels, SelectedValues, Successor, Sweep};

/// An arrow is drawn if the best move's probability exceeds the third best's by this margin.
const ARROW_MARGIN: f64 = 1e-6;

/// The plan for each SR of a sweep.
pub struct LinearMdpSolutions {
    lambda: f64,
    /// The indices of the states that are not terminal.
    non_terminal_states: Vec<usize>,
    is_terminal: Vec<bool>,
    members: Vec<LinearMdpSolution>,
}

/// The solution of one linearly solvable Markov decision process.
struct LinearMdpSolution {
    /// `None` for a learned SR, which replaces the default representation.
    representation: Option<DefaultRepresentation>,
    /// −∞ where no terminal state can be reached, which a figure shows as [`srkit_plot::UNKNOWN`].
    values: Vec<f64>,
}

/// A transition under the optimal policy of one member of a sweep.
struct PolicyTransition {
    member_index: usize,
    from: usize,
    to: usize,
    probability: f64,
}

impl LinearMdpSolutions {
    /// Plans with each SR, reusing the factorisations of `previous` if its step rewards are equal.
    pub(super) fn new(
        sweep: &Sweep,
        options: &ResolvedAnalyzeOptions,
        previous: Option<&Self>,
        runner: &Runner,
    ) -> Result<Self> {
        let states = sweep[0].states();
        let is_terminal: Vec<bool> = match sweep[0].as_successor_ref() {
            SuccessorRef::Solved(solver) => {
                (0..states.len()).map(|state| solver.chain().is_terminal(state)).collect()
            }
            SuccessorRef::Learned(..) => states.create_mask(&sweep[0].metadata().terminal)?,
        };
        if !is_terminal.contains(&true) || options.rewards.is_empty() {
            return Err(Error::usage("a plan needs `--terminal` states, and their `--reward`"));
        }
        if options.rewards.iter().any(|reward| (reward / options.lambda).abs() > 1e100) {
            return Err(Error::data(
                "the rewards are too large relative to `--lambda`; rescale them",
            ));
        }
        let estimated_nanos = 1e3 * (sweep.len() * states.len()) as f64;
        let members: Vec<_> = runner.run("Planning", estimated_nanos, |context| {
            let plan_member = |(index, member): (usize, _)| {
                let cached_representation =
                    previous.and_then(|plans| plans.members[index].representation.as_ref());
                LinearMdpSolution::new(
                    member,
                    options,
                    &is_terminal,
                    cached_representation,
                    context,
                )
            };
            sweep.iter().enumerate().map(plan_member).collect()
        })?;
        let non_terminal_states =
            (0..states.len()).filter(|&state| !is_terminal[state]).collect::<Vec<_>>();
        if non_terminal_states.is_empty() {
            return Err(Error::data("every state is terminal, so there is nothing to plan"));
        }
        Ok(Self { lambda: options.lambda, non_terminal_states, is_terminal, members })
    }

    /// Returns each member's state values, with NaN where no terminal state is reachable.
    fn collect_values(&self) -> Result<Vec<Matrix>> {
        let replace_infinite = |value: f64| if value.is_finite() { value } else { f64::NAN };
        self.members
            .iter()
            .map(|plan| Matrix::from_slice(&plan.values)?.map_values(replace_infinite))
            .collect()
    }

    /// Returns each next state of `state` under the optimal policy, with its probability.
    fn list_transitions(&self, member_index: usize, state: usize) -> Vec<(usize, f64)> {
        let LinearMdpSolution { representation, values } = &self.members[member_index];
        match representation {
            Some(representation) if values[state].is_finite() && !self.is_terminal[state] => {
                compute_optimal_policy(representation.chain(), state, values, self.lambda)
            }
            _ => Vec::new(),
        }
    }

    fn build_policy_table(&self, sweep: &Sweep) -> LazyTable {
        let mut rows = Vec::new();
        for member_index in 0..sweep.len() {
            for &from in &self.non_terminal_states {
                for (to, probability) in self.list_transitions(member_index, from) {
                    rows.push(PolicyTransition { member_index, from, to, probability });
                }
            }
        }
        let probabilities = rows.iter().map(|row| row.probability).collect();
        let table = LazyTable::new(rows.len())
            .with_states("from", 1, sweep[0].states(), rows.iter().map(|row| row.from))
            .with_states("to", 1, sweep[0].states(), rows.iter().map(|row| row.to))
            .with_repeated_column("probability", 1, Column::Numbers(probabilities));
        sweep.add_columns_for_members(table, rows.iter().map(|row| row.member_index).collect(), 1)
    }

    /// Returns a goal marker for each terminal state, and an arrow for each clearly best move.
    fn list_markers(&self, member_index: usize, layout: &GridLayout) -> Vec<(usize, CellMarker)> {
        let get_coordinates = |state: usize| {
            let cell = layout.cell_indices[state] as usize;
            [(cell / layout.width) as isize, (cell % layout.width) as isize]
        };
        let choose_marker = |state: usize| {
            if self.is_terminal[state] {
                return Some(CellMarker::Goal);
            }
            let mut transitions = self.list_transitions(member_index, state);
            transitions.sort_by(|(_, left), (_, right)| right.total_cmp(left));
            let &(next_state, probability) = transitions.first()?;
            let is_clearly_best = transitions.get(2).is_none_or(|(_, third_probability)| {
                probability > third_probability + ARROW_MARGIN
            });
            let [row, column] = get_coordinates(state);
            let [next_row, next_column] = get_coordinates(next_state);
            let offset = [next_row - row, next_column - column];
            let is_adjacent = offset[0].abs() + offset[1].abs() == 1;
            (is_clearly_best && is_adjacent).then_some(CellMarker::Arrow(offset))
        };
        (0..layout.cell_indices.len())
            .filter_map(|state| Some((state, choose_marker(state)?)))
            .collect()
    }

    /// Computes each member's default representation over the non-terminal states.
    fn compute_matrices(&self, sweep: &Sweep, runner: &Runner) -> Result<SelectedValues> {
        let estimated_nanos = 100.0 * (self.non_terminal_states.len() as f64).powi(2);
        let matrices = runner.run("Solving", estimated_nanos, |context| {
            self.members
                .iter()
                .filter_map(|plan| plan.representation.as_ref())
                .map(|representation| representation.compute_matrix(context).map(Matrix::from))
                .collect()
        })?;
        let axis_labels = AxisLabels {
            value_column_name: "default_value",
            quantity: "Default representation",
            ..sweep.get_axis_labels()
        };
        Ok(SelectedValues {
            sweep: sweep.clone(),
            row_indices: self.non_terminal_states.clone(),
            column_indices: self.non_terminal_states.clone(),
            matrices,
            axis_labels,
        })
    }
}

impl LinearMdpSolution {
    fn new(
        member: &Successor,
        options: &ResolvedAnalyzeOptions,
        is_terminal: &[bool],
        cached_representation: Option<&DefaultRepresentation>,
        context: &TaskContext,
    ) -> Result<Self> {
        let rewards = options.rewards.iter().copied().enumerate();
        let lambda = options.lambda;
        if options.step_reward.is_none() && !(member.gamma() > 0.0 && member.gamma() < 1.0) {
            return Err(Error::usage(
                "the step reward is λ·ln γ, so `--gamma` must be between 0 and 1",
            )
            .with_hint("or give a `--step-reward`"));
        }
        let SuccessorRef::Solved(solver) = member.as_successor_ref() else {
            let (terminal_rewards, non_terminal_rewards): (Vec<_>, Vec<_>) =
                rewards.partition(|(state, _)| is_terminal[*state]);
            let needs_graph = options.step_reward.is_some()
                || !options.barriers.is_empty()
                || non_terminal_rewards.iter().any(|&(_, reward)| reward != 0.0);
            if needs_graph {
                return Err(Error::usage("a learned SR has fixed step rewards and transitions")
                    .with_hint(
                        "`--step-reward`, `--barriers` and non-terminal rewards need a graph",
                    ));
            }
            return Ok(Self {
                representation: None,
                values: member.as_successor_ref().compute_linear_values(
                    &terminal_rewards,
                    lambda,
                    context,
                )?,
            });
        };
        let base_reward = options.step_reward.unwrap_or(lambda * member.gamma().ln());
        let step_rewards: Vec<f64> = rewards
            .map(|(state, reward)| if is_terminal[state] { 0.0 } else { base_reward + reward })
            .collect();
        let base_representation = match cached_representation
            .filter(|cached_representation| cached_representation.step_rewards() == step_rewards)
        {
            Some(cached_representation) => cached_representation.clone(),
            None => DefaultRepresentation::new(solver.chain().clone(), step_rewards, lambda)?,
        };
        let representation = base_representation.with_barriers(&options.barriers, context)?;
        Ok(Self {
            values: representation.compute_values(&options.rewards, context)?,
            representation: Some(representation),
        })
    }
}

impl AnalysisResult for LinearMdpSolutions {
    fn has_kind(&self, kind: &str) -> bool {
        kind == "values" || self.members[0].representation.is_some()
    }

    fn format_summary(&self) -> String {
        let mut summary = format!(
            "planned at λ = {} for {}",
            self.lambda,
            format_count(self.is_terminal.len() - self.non_terminal_states.len(), "terminal state")
        );
        let values = &self.members[0].values;
        let disconnected_count = values.iter().filter(|value| !value.is_finite()).count();
        if disconnected_count > 0 {
            let state_count_text = format_count(disconnected_count, "state");
            summary += &format!("; no value for {state_count_text} from which none can be reached");
        }
        summary
    }

    fn build_table(&self, kind: &str, sweep: &Sweep, runner: &Runner) -> Result<LazyTable> {
        let table = LazyTable::new(sweep.len() * self.is_terminal.len()).with_all_states(
            "state",
            1,
            sweep[0].states(),
        );
        Ok(match kind {
            "values" => {
                sweep.add_member_columns(table.with_values("value", self.collect_values()?))
            }
            "policy" => self.build_policy_table(sweep),
            _ => self.compute_matrices(sweep, runner)?.build_table(),
        })
    }

    fn draw_figure(&self, kind: &str, sweep: &Sweep, runner: &Runner) -> Result<Figure> {
        if kind == "matrix" {
            return self.compute_matrices(sweep, runner)?.draw_figure();
        }
        let build_panel = |member_index: usize, _, _| Panel {
            title: Vec::new(),
            values: self.members[member_index].values[..].into(),
            highlighted_states: Vec::new(),
        };
        let markers = match sweep[0].metadata().graph.as_ref().and_then(|graph| graph.grid_layout())
        {
            Some(layout) => {
                (0..sweep.len()).map(|index| self.list_markers(index, layout)).collect()
            }
            None => Vec::new(),
        };
        sweep.draw_maps(&sweep.build_facets(1, "Value", build_panel), &markers)
    }

    fn build_arrays(&self, kind: &str, sweep: &Sweep, runner: &Runner) -> Result<Vec<Array>> {
        let mut arrays =
            vec![Array::from_parts("values", &[self.is_terminal.len()], self.collect_values()?)];
        if kind == "matrix" {
            arrays.push(self.compute_matrices(sweep, runner)?.to_array());
        }
        Ok(arrays)
    }

    fn get_matrix_indices(&self) -> Option<MatrixIndices<'_>> {
        Some(MatrixIndices { rows: &self.non_terminal_states, columns: &self.non_terminal_states })
    }

    fn replan(
        &self,
        sweep: &Sweep,
        options: &ResolvedAnalyzeOptions,
        runner: &Runner,
    ) -> Result<Arc<dyn AnalysisResult>> {
        Ok(Arc::new(Self::new(sweep, options, Some(self), runner)?))
    }
}
