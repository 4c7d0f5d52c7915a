//! Reading a model's trials, and its graph, experience or world.

use std::path::PathBuf;

use srkit_core::message::format_count;
use srkit_core::table::{Column, ColumnType, Table};
use srkit_core::{Error, Result, Runner};
use srkit_fit::{ColumnRoles, ModelSpec, TransitionSource, TrialOptions};

use super::options::ModelOptions;
use crate::input::{
    Data, GraphOptions, GraphReadMode, GraphSource, InputOptions, InputRecord, OriginalRows,
    RowSelector, World, WorldOptions, contains_name, describe_graph, warn_of_similar_labels,
};

/// The inputs of a model, as they were read.
pub(super) struct ModelInput {
    pub spec: ModelSpec,
    pub record: InputRecord,
    /// The input files, as the caller named them.
    pub input_paths: Vec<PathBuf>,
}

/// The graph or the pre-training sequences of `sr(a, b)`, as they were read.
#[derive(Default)]
struct TransitionInput {
    transition_source: Option<TransitionSource>,
    /// The columns of `--experience`.
    column_names: Vec<String>,
    /// A clause for the model's summary.
    note: Option<String>,
    paths: Vec<PathBuf>,
}

impl ModelOptions {
    /// Checks that no option is set, because none applies to an existing fit.
    ///
    /// # Errors
    ///
    /// Fails if an option differs from its default.
    pub fn check_unused(&self) -> Result<()> {
        let has_input_options =
            self.trials != TrialOptions::default() || self.input != InputOptions::default();
        if has_input_options
            || self.graph.is_some()
            || self.has_graph_options()
            || self.experience.is_some()
            || self.world.is_some()
        {
            return Err(Error::usage(
                "a fit has its own model, so options such as `--family` apply only with a formula",
            ));
        }
        Ok(())
    }

    fn has_graph_options(&self) -> bool {
        self.directed || self.weight.is_some() || self.repeats.is_some()
    }

    /// Reads the trials in `data`, and any graph or experience.
    pub(super) fn read_model_input(
        mut self,
        data: Data,
        formula: &str,
        runner: &Runner,
    ) -> Result<ModelInput> {
        let roles = ColumnRoles::new(formula, &self.trials)?;
        let episode_columns = [&self.trials.reset[..], &self.trials.episode].concat();
        let mut selector = RowSelector::new(&self.input, &self.trials.subject, &episode_columns)?;
        let world = self.read_world(runner)?;
        let transitions = self.read_transition_input(&selector, runner)?;
        let get_column_type = |name: &str| {
            if contains_name(&roles.label_columns, name) {
                ColumnType::Labels
            } else if contains_name(&roles.numeric_columns, name)
                || contains_name(&selector.list_columns(), name)
            {
                ColumnType::Any
            } else {
                ColumnType::Unused
            }
        };
        let required_columns = srkit_fit::list_required_columns(formula, &self.trials)?;
        let input =
            data.read_all_columns(&required_columns, &get_column_type, &self.input.file, runner)?;

        // An episode, order or filter column may exist only in the experience.
        let column_names = input.table.names();
        let applies_to_trials = |name: &str| {
            contains_name(&column_names, name) || !contains_name(&transitions.column_names, name)
        };
        self.trials.episode.retain(|name| applies_to_trials(name));
        selector = selector.retain_columns(applies_to_trials);
        if !roles.is_sequential {
            selector.allow_any_order();
        }
        let selection = selector.select(&input.table, &input.file_starts, runner)?;

        let mut record = InputRecord { source: input.source, ..InputRecord::default() };
        let is_temporal_quantity = |name: &str, column: &Column| {
            let Column::Labels(labels) = column else { return false };
            contains_name(&roles.numeric_columns, name)
                && !contains_name(&roles.label_columns, name)
                && labels.is_temporal()
                && labels.get_categories().is_none()
        };
        let (mut table, mut file_start_rows) = (input.table, input.file_starts);
        let has_temporal_quantity =
            table.columns().iter().any(|(name, column)| is_temporal_quantity(name, column));
        if selection.is_some() || has_temporal_quantity {
            let row_indices = match selection {
                Some(selection) => {
                    file_start_rows = selection.file_starts;
                    selection.row_indices
                }
                None => (0..table.row_count()).collect(),
            };
            if row_indices.len() < table.row_count() {
                let excluded_rows = format_count(table.row_count() - row_indices.len(), "row");
                record.notes.push(format!("{excluded_rows} filtered out"));
            }
            let selected_table =
                convert_to_numbers(table.select_rows(&row_indices), is_temporal_quantity)?;
            record.original_rows = Some(OriginalRows {
                table: std::mem::replace(&mut table, selected_table),
                row_indices,
            });
        }
        for (name, column) in table.columns() {
            let Column::Labels(labels) = column else { continue };
            if contains_name(&roles.label_columns, name)
                || contains_name(&roles.numeric_columns, name)
            {
                warn_of_similar_labels(labels.levels(), runner);
                if let Some(categories) = labels.get_categories() {
                    self.trials.categories.push((name.clone(), categories.to_vec()));
                }
            }
        }

        let world_paths = world.iter().flat_map(World::inputs).cloned().collect();
        let input_paths = [transitions.paths, world_paths, input.files].concat();
        record.notes.extend(transitions.note);
        record
            .notes
            .extend(world.iter().map(|world| format!("read `--world` from {}", world.source())));
        record.files = input_paths.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let spec = ModelSpec {
            formula: formula.into(),
            options: self.trials,
            file_start_rows,
            transition_source: transitions.transition_source,
            world: world.as_ref().map(World::table).transpose()?,
            table,
        };
        Ok(ModelInput { spec, record, input_paths })
    }

    fn read_world(&mut self, runner: &Runner) -> Result<Option<World>> {
        let options =
            WorldOptions { file: self.input.file.for_secondary_input(), ..WorldOptions::default() };
        let world = self
            .world
            .take()
            .map(|source| World::read_without_start_check(source, options, runner));
        world.transpose().map_err(|error| error.with_location("`--world`"))
    }

    fn read_transition_input(
        &mut self,
        selector: &RowSelector,
        runner: &Runner,
    ) -> Result<TransitionInput> {
        match (self.graph.take(), self.experience.take()) {
            (Some(_), Some(_)) => Err(Error::usage("give `--graph` or `--experience`, not both")),
            (Some(graph), None) => self.read_graph_input(graph, runner),
            (None, _) if self.has_graph_options() => Err(Error::usage(
                "`--directed`, `--weight` and `--repeats` apply only to a `--graph`",
            )),
            (None, Some(data)) => {
                let read_options = self.input.file.for_secondary_input();
                let input = data
                    .read_experience(&self.trials, selector, &read_options, runner)
                    .map_err(|error| error.with_location("`--experience`"))?;
                Ok(TransitionInput {
                    transition_source: Some(input.transition_source),
                    column_names: input.column_names,
                    note: input.note,
                    paths: input.files,
                })
            }
            (None, None) => Ok(TransitionInput::default()),
        }
    }

    fn read_graph_input(&self, source: GraphSource, runner: &Runner) -> Result<TransitionInput> {
        let options = GraphOptions {
            directed: self.directed,
            weight: self.weight.clone(),
            repeats: self.repeats,
            states: self.trials.states.clone(),
            file: self.input.file.for_secondary_input(),
            ..GraphOptions::default()
        };
        let graph_use = GraphReadMode::SubjectTransitions(&self.trials.subject);
        let input = source.read_graphs(&options, graph_use, runner)?;
        let (transition_source, description) = match &input.graphs[..] {
            [(labels, graph)] if labels.is_empty() => {
                (TransitionSource::from_graph(graph), describe_graph(graph))
            }
            graphs => {
                let (_, first_graph) = &graphs[0];
                let noun =
                    if first_graph.is_directed() { "directed graph" } else { "undirected graph" };
                let description =
                    format!("{}, one for each subject,", format_count(graphs.len(), noun));
                (TransitionSource::from_subject_graphs(graphs), description)
            }
        };
        Ok(TransitionInput {
            transition_source: Some(transition_source),
            note: Some(format!("read {description} from {}", input.source)),
            paths: Vec::from_iter(input.file),
            ..TransitionInput::default()
        })
    }
}

/// Converts to numbers each column of `table` whose name and values satisfy `predicate`.
fn convert_to_numbers(table: Table, predicate: impl Fn(&str, &Column) -> bool) -> Result<Table> {
    let (columns, row_locations) = table.into_parts();
    let mut converted_table = Table::default();
    for (name, mut column) in columns {
        if predicate(&name, &column) {
            column = Column::Numbers(column.into_numbers(&name, &row_locations)?);
        }
        converted_table.push(name, column)?;
    }
    converted_table.row_locations = row_locations;
    Ok(converted_table)
}
