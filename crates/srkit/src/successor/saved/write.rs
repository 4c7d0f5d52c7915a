//! Writes a sweep as an npz archive.

use std::io::{Cursor, Seek, Write};

use srkit_core::markov::{Graph, States};
use srkit_core::{Result, Runner, TaskContext};
use srkit_files::npz::{self, METADATA_MEMBER};

use crate::format::successor::{self, Description, SuccessorMetadata};
use crate::successor::representation::Successor;
use crate::successor::selected_values::SelectedValues;
use crate::successor::sweep::Sweep;
use crate::successor::view::ResolvedSelection;

impl Sweep {
    /// Returns the content of an npz file. A solved SR is stored as its graph, and is not computed.
    ///
    /// # Errors
    ///
    /// Fails if a scaled matrix would not fit in memory, or if the call is cancelled.
    pub fn to_bytes(&self, runner: &Runner) -> Result<Vec<u8>> {
        let mut bytes = Cursor::new(Vec::new());
        runner.run("Writing", 0.0, |context| self.write_npz(&mut bytes, None, context))?;
        Ok(bytes.into_inner())
    }

    /// Writes the sweep to `sink`, together with `selected_values` if they were computed.
    pub(in crate::successor) fn write_npz(
        &self,
        sink: impl Write + Seek,
        selected_values: Option<&SelectedValues>,
        context: &TaskContext,
    ) -> Result<()> {
        let metadata = self.metadata();
        let mut archive = npz::Writer::new(sink);
        let has_continuation =
            metadata.graph.as_ref().is_some_and(|graph| graph.get_continuation().is_some());
        archive.write_file(
            METADATA_MEMBER,
            &successor::encode(&self.build_description(), has_continuation)?,
        )?;
        archive.write_labels("states", metadata.states.labels())?;
        if let Some(actions) = &metadata.actions {
            archive.write_labels("actions", actions.labels())?;
        }
        for (rate_index, rate) in self[0].rates.iter_named().enumerate() {
            let values: Vec<f64> =
                self.iter().filter_map(|member| member.rates.get_value(rate_index)).collect();
            archive.write_array(rate.name, &[values.len()], [&values[..]], context)?;
        }

        let state_count = metadata.states.len();
        let action_count = metadata.actions.as_ref().map(States::len);
        let is_matrix_selected =
            selected_values.is_some() && self.view == ResolvedSelection::Matrix;
        if self[0].alpha().is_some() || is_matrix_selected {
            let matrices = self.iter().map(|member| member.compute_matrix(context));
            let matrices = matrices.collect::<Result<Vec<_>>>()?;
            context.add_total_work(matrices.len() * matrices[0].len());
            let column_count = Some(metadata.column_states().len());
            let shape = self.build_shape(state_count, action_count, column_count);
            archive.write_array(
                "matrix",
                &shape,
                matrices.iter().map(|matrix| &matrix[..]),
                context,
            )?;
        }
        if let Some(SelectedValues { row_indices, column_indices, matrices, .. }) = selected_values
            && !is_matrix_selected
        {
            let (name, column_count) = match self.view {
                ResolvedSelection::Rows(_) => ("rows", Some(column_indices.len())),
                ResolvedSelection::Columns(_) => ("columns", Some(column_indices.len())),
                _ => ("values", None),
            };
            let shape = self.build_shape(row_indices.len(), action_count, column_count);
            archive.write_array(
                name,
                &shape,
                matrices.iter().map(|matrix| &matrix[..]),
                context,
            )?;
        }
        if self[0].rewards.is_some() {
            let shape = self.build_shape(state_count, None, None);
            archive.write_array(
                "rewards",
                &shape,
                self.iter().filter_map(Successor::rewards),
                context,
            )?;
        }
        if let Some(graph) = &metadata.graph {
            write_graph(&mut archive, graph, context)?;
        }
        archive.finish()
    }

    /// Returns the shape of an array whose axes are members, states, actions and columns. An axis
    /// is omitted if its length is `None`, and that of the members if there is only one.
    fn build_shape(
        &self,
        state_count: usize,
        action_count: Option<usize>,
        column_count: Option<usize>,
    ) -> Vec<usize> {
        let member_count = (self.len() > 1).then_some(self.len());
        [member_count, Some(state_count), action_count, column_count]
            .into_iter()
            .flatten()
            .collect()
    }

    /// Returns the group and the rates of each member, in their stored JSON form.
    pub(crate) fn encode_members(&self) -> serde_json::Value {
        successor::encode_members(&self.describe_members())
    }

    fn describe_members(&self) -> Vec<SuccessorMetadata> {
        self.iter()
            .map(|member| SuccessorMetadata { group: member.group.clone(), rates: member.rates })
            .collect()
    }

    fn build_description(&self) -> Description {
        let metadata = self.metadata();
        let clone_labels = |states: &States| states.labels().clone();
        Description {
            summary: metadata.format_summary(),
            count: metadata.count,
            trace: metadata.trace,
            bidirectional: metadata.bidirectional,
            reward_alpha: metadata.reward_alpha,
            probability: self[0].is_probability,
            terminal: metadata.terminal.clone(),
            by: metadata.group_columns.clone(),
            members: self.describe_members(),
            view: self.view.clone(),
            states: clone_labels(&metadata.states),
            actions: metadata.actions.as_ref().map(clone_labels),
            columns: metadata.columns.as_ref().map(clone_labels),
            cells: metadata.graph.as_ref().and_then(|graph| graph.grid_layout().cloned()),
        }
    }
}

/// Writes the edges of `graph` in compressed sparse row form, and any continuation probabilities.
fn write_graph(
    archive: &mut npz::Writer<impl Write + Seek>,
    graph: &Graph,
    context: &TaskContext,
) -> Result<()> {
    let (row_starts, targets, weights) = graph.edges().parts();
    archive.write_array("graph_starts", &[row_starts.len()], [row_starts], context)?;
    archive.write_array("graph_targets", &[targets.len()], [targets], context)?;
    if let Some(weights) = weights {
        archive.write_array("graph_weights", &[weights.len()], [weights], context)?;
    }
    if let Some(continuation) = graph.get_continuation() {
        archive.write_array(
            "graph_continuation",
            &[continuation.len()],
            [continuation],
            context,
        )?;
    }
    Ok(())
}
