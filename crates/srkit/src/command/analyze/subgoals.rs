//! Communities, and the cut edges between them.

use srkit_core::analysis::{CutEdge, Partition};
use srkit_core::message::format_count;
use srkit_core::table::{Column, Label};
use srkit_core::{Result, Runner};
use srkit_plot::{Facets, Figure, Panel};

use super::options::ResolvedAnalyzeOptions;
use super::result::{AnalysisResult, map_members};
use crate::output::{Array, LazyTable, Matrix};
use crate::successor::Sweep;

/// The partition of each SR of a sweep.
pub struct Subgoals(Vec<Partition>);

impl Subgoals {
    pub(super) fn new(
        sweep: &Sweep,
        options: &ResolvedAnalyzeOptions,
        runner: &Runner,
    ) -> Result<Self> {
        let graph = sweep[0].metadata().graph.as_deref();
        map_members(sweep, runner, |successor, context| {
            Partition::new(successor, graph, options.groups, context)
        })
        .map(Self)
    }

    fn build_cut_edge_table(&self, sweep: &Sweep) -> LazyTable {
        let cut_edges: Vec<(usize, &CutEdge)> = self
            .0
            .iter()
            .enumerate()
            .flat_map(|(member_index, partition)| {
                partition.cut_edges.iter().map(move |edge| (member_index, edge))
            })
            .collect();
        let list_endpoints =
            |endpoint: usize| cut_edges.iter().map(move |(_, edge)| edge.states[endpoint]);
        let table = LazyTable::new(cut_edges.len())
            .with_states("from", 1, sweep[0].states(), list_endpoints(0))
            .with_states("to", 1, sweep[0].states(), list_endpoints(1))
            .with_repeated_column(
                "cut",
                1,
                Column::from_counts(cut_edges.iter().map(|(_, edge)| edge.cut_index)),
            )
            .with_repeated_column(
                "normalised_cut",
                1,
                Column::Numbers(cut_edges.iter().map(|(_, edge)| edge.normalized_cut).collect()),
            );
        sweep.add_columns_for_members(
            table,
            cut_edges.iter().map(|(member_index, _)| *member_index).collect(),
            1,
        )
    }
}

/// Returns each state's group number, from 1.
fn list_group_numbers(partition: &Partition) -> Vec<f64> {
    partition.groups.iter().map(|&group| f64::from(group + 1)).collect()
}

/// Returns, for each state, whether it is an endpoint of a cut edge.
fn flag_subgoals(partition: &Partition) -> Vec<bool> {
    let mut is_subgoal = vec![false; partition.groups.len()];
    for state in partition.cut_edges.iter().flat_map(|edge| edge.states) {
        is_subgoal[state] = true;
    }
    is_subgoal
}

impl AnalysisResult for Subgoals {
    fn format_summary(&self) -> String {
        let Partition { groups, cut_edges } = &self.0[0];
        let group_count_text = format_count(
            groups.iter().max().map_or(0, |&max_group| max_group as usize + 1),
            "group",
        );
        format!(
            "found {group_count_text} and {}{}",
            format_count(cut_edges.len(), "door"),
            if self.0.len() > 1 { " in the first SR" } else { "" }
        )
    }

    fn build_table(&self, kind: &str, sweep: &Sweep, _: &Runner) -> Result<LazyTable> {
        if kind == "doors" {
            return Ok(self.build_cut_edge_table(sweep));
        }
        let groups = self
            .0
            .iter()
            .flat_map(|partition| &partition.groups)
            .map(|&group| Some(Label::Int(i64::from(group) + 1)));
        let table = LazyTable::new(sweep.len() * sweep[0].states().len())
            .with_all_states("state", 1, sweep[0].states())
            .with_repeated_column("group", 1, Column::from_labels(groups))
            .with_repeated_column(
                "subgoal",
                1,
                Column::from_labels(self.0.iter().flat_map(flag_subgoals).map(Some)),
            );
        Ok(sweep.add_member_columns(table))
    }

    fn draw_figure(&self, _: &str, sweep: &Sweep, _: &Runner) -> Result<Figure> {
        let mut facets = sweep.build_facets(1, "Group", |member_index, _, _| {
            let subgoals = (0..)
                .zip(flag_subgoals(&self.0[member_index]))
                .filter_map(|(state, is_subgoal)| is_subgoal.then_some(state));
            Panel {
                title: Vec::new(),
                values: list_group_numbers(&self.0[member_index]).into(),
                highlighted_states: subgoals.collect(),
            }
        });
        facets.notes.push("subgoals are outlined".into());
        sweep.draw_maps(&Facets { has_groups: true, ..facets }, &[])
    }

    fn build_arrays(&self, _: &str, sweep: &Sweep, _: &Runner) -> Result<Vec<Array>> {
        let groups = self
            .0
            .iter()
            .map(|partition| Matrix::from_slice(&list_group_numbers(partition)))
            .collect::<Result<_>>()?;
        Ok(vec![Array::from_parts("groups", &[sweep[0].states().len()], groups)])
    }
}
