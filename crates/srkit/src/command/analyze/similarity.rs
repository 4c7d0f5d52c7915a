//! Representational dissimilarity matrices, and their two-dimensional embeddings.

use srkit_core::analysis::{Metric, Similarity};
use srkit_core::memory::Buffer;
use srkit_core::message::format_count;
use srkit_core::table::Label;
use srkit_core::{Result, Runner};
use srkit_plot::{Chart, Figure, Series, Shape};

use super::options::ResolvedAnalyzeOptions;
use super::result::{AnalysisResult, MatrixIndices};
use crate::output::{Array, LazyTable, Matrix};
use crate::successor::{AxisLabels, ResolvedSelection, SelectedValues, Sweep};

/// Above this number of points, labels would hide them and are omitted.
const MAX_LABELLED_POINTS: usize = 60;

/// The dissimilarity matrix and the embedding of each SR of a sweep.
pub struct Similarities {
    metric: Metric,
    dissimilarities: SelectedValues,
    embeddings: Vec<Matrix>,
}

impl Similarities {
    pub(super) fn new(
        sweep: &Sweep,
        options: &ResolvedAnalyzeOptions,
        runner: &Runner,
    ) -> Result<Self> {
        let (states, metric) = (sweep[0].states(), options.metric);
        let [row_indices, column_indices] = options.list_row_and_column_indices(states.len());
        let view = match (&options.rows[..], &options.columns[..]) {
            ([], []) => ResolvedSelection::Matrix,
            ([], _) => ResolvedSelection::Columns(column_indices.clone()),
            _ => ResolvedSelection::Rows(row_indices.clone()),
        };
        let labels = states.select(&row_indices);
        let selected_values = sweep.with_view(view).evaluate_view(runner)?;
        // The indices, among the columns of `selected_values`, of those that rows are compared by.
        let pattern_columns = if options.rows.is_empty() {
            (0..column_indices.len()).collect()
        } else {
            column_indices
        };
        let pattern_length = pattern_columns.len();
        let estimated_nanos = (sweep.len() * row_indices.len()) as f64
            * row_indices.len() as f64
            * (10.0 + pattern_length as f64 / 20.0);
        let (matrices, embeddings) = runner.run("Comparing", estimated_nanos, |context| {
            let compare_rows = |matrix: &Matrix| {
                let mut patterns = Buffer::workspace(&[row_indices.len(), pattern_length])?;
                let matrix_rows = matrix.chunks(selected_values.column_indices.len());
                for (pattern, row) in patterns.chunks_mut(pattern_length).zip(matrix_rows) {
                    for (value, &column) in pattern.iter_mut().zip(&pattern_columns) {
                        *value = row[column];
                    }
                }
                let Similarity { dissimilarities, embedding } =
                    Similarity::new(patterns, &labels, metric, context)?;
                Ok((Matrix::from(dissimilarities), Matrix::from_slice(embedding.as_flattened())?))
            };
            selected_values
                .matrices
                .iter()
                .zip(sweep)
                .map(|(matrix, member)| {
                    compare_rows(matrix).map_err(|error| member.add_group_context(error))
                })
                .collect()
        })?;
        let quantity = match metric {
            Metric::Correlation => "1 − correlation",
            Metric::Cosine => "1 − cosine",
            Metric::Euclidean => "Euclidean distance",
        };
        let axis_labels = AxisLabels {
            value_column_name: "dissimilarity",
            quantity,
            axis_titles: ["State"; 2],
            ..sweep.get_axis_labels()
        };
        Ok(Self {
            metric,
            dissimilarities: SelectedValues {
                sweep: sweep.clone(),
                row_indices: row_indices.clone(),
                column_indices: row_indices,
                matrices,
                axis_labels,
            },
            embeddings,
        })
    }

    fn build_embedding_chart(&self, member_index: usize, sweep: &Sweep) -> Chart {
        let points = self.embeddings[member_index]
            .chunks(2)
            .map(|point| [point[0], point[1], 0.0])
            .collect();
        let names = sweep[0]
            .states()
            .select(&self.dissimilarities.row_indices)
            .iter()
            .map(Label::to_string)
            .collect();
        Chart {
            axis_titles: ["Dimension 1".into(), "Dimension 2".into()],
            series: vec![Series { name: String::new(), shape: Shape::Points, points }],
            point_labels: if self.dissimilarities.row_indices.len() <= MAX_LABELLED_POINTS {
                names
            } else {
                Vec::new()
            },
            periods: vec![(sweep[member_index].format_caption(), 0.0)],
            is_to_scale: true,
            ..Chart::default()
        }
    }
}

impl AnalysisResult for Similarities {
    fn format_summary(&self) -> String {
        format!(
            "compared {} by the {} metric",
            format_count(self.dissimilarities.row_indices.len(), "row"),
            self.metric
        )
    }

    fn build_table(&self, kind: &str, sweep: &Sweep, _: &Runner) -> Result<LazyTable> {
        let states = sweep[0].states();
        let SelectedValues { row_indices, matrices, .. } = &self.dissimilarities;
        let build_wide_table = |column_names: Vec<Label>, matrices: &[Matrix]| {
            let mut table = LazyTable::new(sweep.len() * row_indices.len()).with_states(
                "state",
                1,
                states,
                row_indices.iter().copied(),
            );
            for (index, name) in column_names.iter().enumerate() {
                table = table.with_matrix_column(
                    name.to_string(),
                    matrices.into(),
                    index,
                    column_names.len(),
                );
            }
            table
        };
        Ok(match kind {
            "pairs" => self.dissimilarities.build_table(),
            // A single matrix has no parameter columns, as other tools expect.
            "square" if sweep.len() == 1 => build_wide_table(states.select(row_indices), matrices),
            "square" => {
                sweep.add_member_columns(build_wide_table(states.select(row_indices), matrices))
            }
            _ => sweep.add_member_columns(build_wide_table(
                vec!["x".into(), "y".into()],
                &self.embeddings,
            )),
        })
    }

    fn draw_figure(&self, kind: &str, sweep: &Sweep, _: &Runner) -> Result<Figure> {
        match kind {
            "embedding" => srkit_plot::draw_charts(
                &(0..sweep.len())
                    .map(|member_index| self.build_embedding_chart(member_index, sweep))
                    .collect::<Vec<_>>(),
            ),
            _ => self.dissimilarities.draw_figure(),
        }
    }

    fn build_arrays(&self, _: &str, _: &Sweep, _: &Runner) -> Result<Vec<Array>> {
        Ok(vec![
            self.dissimilarities.to_array(),
            Array::from_parts(
                "embedding",
                &[self.dissimilarities.row_indices.len(), 2],
                self.embeddings.clone(),
            ),
        ])
    }

    fn get_matrix_indices(&self) -> Option<MatrixIndices<'_>> {
        Some(MatrixIndices::from(&self.dissimilarities))
    }
}
