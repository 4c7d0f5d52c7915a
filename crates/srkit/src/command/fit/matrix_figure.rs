//! The figure of the learned successor matrix.

use srkit_core::{Result, Runner};
use srkit_fit::Fit;
use srkit_plot::{Axis, Facets, Figure, Panel};

/// A matrix of more states is slow to compute for every subject, and too dense to read.
pub(super) const MAX_STATES: usize = 500;

/// Draws the mean matrix of the first SR term that is finite and has at most [`MAX_STATES`] states.
/// Returns `None` if there is no such term.
pub(super) fn draw_matrix(fit: &Fit, runner: &Runner) -> Result<Option<Figure>> {
    for (term_index, (name, states)) in fit.model().iter_learner_states().enumerate() {
        if states.len() <= MAX_STATES
            && let Some(matrix) = fit.compute_mean_successor_matrix(term_index, runner)?
            && matrix.iter().all(|value| value.is_finite())
        {
            let panel = Panel {
                title: vec![name.into()],
                values: matrix.into(),
                highlighted_states: Vec::new(),
            };
            let facets = Facets {
                panels: vec![panel],
                panels_per_row: 1,
                color_bar_title: "Successor probability".into(),
                ..Facets::default()
            };
            let build_axis = |title| Axis { title, labels: states.labels() };
            return srkit_plot::draw_heatmap(&facets, build_axis("From"), build_axis("To"))
                .map(Some);
        }
    }
    Ok(None)
}
