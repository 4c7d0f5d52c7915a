//! The tables of successor features, and their [`Output`] implementation.

use std::path::PathBuf;

use srkit_core::markov::States;
use srkit_core::table::Column;
use srkit_core::{Result, Runner};
use srkit_plot::Figure;

use super::model::{FeatureDomain, Features};
use crate::output::{Archive, Kinds, LazyTable, Matrix, Output, ResultTable};

impl Features {
    /// The tables and figures that features can have.
    pub const KINDS: [&str; 5] = ["fields", "matrix", "values", "weights", "centres"];

    /// Creates a table with `rows_per_point` rows for each evaluation point, and the columns that
    /// identify the point.
    fn create_point_table(&self, rows_per_point: usize) -> Result<LazyTable> {
        let points = self.list_evaluation_points()?;
        let point_count = points.len() / self.input_count();
        let mut table = LazyTable::new(point_count * rows_per_point);
        Ok(match &self.model.domain {
            FeatureDomain::States { states, .. } => {
                table.with_all_states("state", rows_per_point, states)
            }
            FeatureDomain::Inputs => {
                table.with_all_states("row", rows_per_point, &States::numbered(1, point_count))
            }
            FeatureDomain::Positions { axes, .. } => {
                for (axis, name) in axes.iter().enumerate() {
                    let coordinates = points[axis..].iter().step_by(axes.len()).copied().collect();
                    table = table.with_repeated_column(
                        name,
                        rows_per_point,
                        Column::Numbers(coordinates),
                    );
                }
                table
            }
        })
    }
}

impl Output for Features {
    fn list_kinds(&self) -> Kinds<'_> {
        let has_points =
            self.selected_points.is_some() || !matches!(self.model.domain, FeatureDomain::Inputs);
        let has_weights = self.weights.is_some();
        Kinds::from_names(Self::KINDS.into_iter().filter(|&kind| match kind {
            "fields" => has_points,
            "values" => has_points && has_weights,
            "weights" => has_weights,
            "centres" => self.get_centres().is_some(),
            _ => true,
        }))
    }

    fn get_kind_requirement(&self, kind: &str) -> Option<&'static str> {
        match kind {
            "values" | "weights" if self.weights.is_none() => {
                Some("`--weights`, or a column of `--reward` to learn them from")
            }
            "values" | "fields" => Some("the features `--at` which to evaluate them"),
            "centres" => Some("a `--basis` of place cells"),
            _ => None,
        }
    }

    fn input_paths(&self) -> &[PathBuf] {
        &self.input_paths
    }

    fn summary(&self) -> String {
        self.model.summary.clone()
    }

    fn build_table(&self, kind: &str, runner: &Runner) -> Result<ResultTable<'_>> {
        let feature_names = self.names();
        let contexts = self.get_contexts();
        let feature_indices = self.list_selected_features();
        let add_context_column = |table: LazyTable, run_length| match contexts {
            Some(contexts) => table.with_all_states("context", run_length, contexts),
            None => table,
        };
        let table = match (kind, &self.weights) {
            ("fields", _) => self
                .create_point_table(feature_indices.len())?
                .with_states("feature", 1, feature_names, feature_indices)
                .with_values("successor_value", vec![self.psi(runner)?]),
            ("values", _) => {
                add_context_column(self.create_point_table(contexts.map_or(1, States::len))?, 1)
                    .with_values("value", vec![self.values(runner)?])
            }
            ("weights", Some(weights)) => {
                let table =
                    add_context_column(LazyTable::new(weights.values.len()), feature_names.len())
                        .with_all_states("feature", 1, feature_names);
                table.with_values("weight", vec![Matrix::from_slice(&weights.values)?])
            }
            ("centres", _) if let Some((axes, centres)) = self.get_centres() => {
                let centres = Matrix::from_slice(centres)?;
                let mut table = LazyTable::new(feature_names.len()).with_all_states(
                    "feature",
                    1,
                    feature_names,
                );
                for (axis, name) in axes.iter().enumerate() {
                    table = table.with_matrix_column(name, vec![centres.clone()], axis, axes.len());
                }
                table
            }
            _ => {
                let table = LazyTable::new(self.model.matrix.len())
                    .with_all_states("from", feature_names.len(), feature_names)
                    .with_all_states("to", 1, feature_names);
                table.with_values("successor_value", vec![self.model.matrix.clone()])
            }
        };
        Ok(table.into())
    }

    fn draw_figure(&self, kind: &str, runner: &Runner) -> Result<Figure> {
        self.draw_kind(kind, runner)
    }

    fn build_archive(&self, kind: &str, runner: &Runner) -> Result<Archive> {
        self.to_archive(kind, runner)
    }

    fn encode(&self, runner: &Runner) -> Result<Vec<u8>> {
        self.to_bytes(runner)
    }
}
