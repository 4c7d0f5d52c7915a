//! The kinds of figure of a fit.

use srkit_core::{Error, Result, Runner, impl_from_str};
use srkit_plot::Figure;
use strum::{Display, IntoStaticStr, VariantArray};

use super::estimates_figure::draw_estimates;
use super::matrix_figure::{MAX_STATES, draw_matrix};
use super::predictions_figure::draw_predictions;
use super::predictive_figure::draw_predictive;
use super::result::Fit;
use super::surface_figure::draw_surface;
use super::trace_figure::draw_trace;

/// A kind of figure of a fit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum FitFigure {
    /// The observed and the predicted mean response, in bins of the prediction and of each learned
    /// term.
    #[default]
    Predictions,
    /// The subjects' rates and learned weights, in ascending order, with any 95% intervals.
    Estimates,
    /// The profile log-likelihood over the first two free rates, or the only one.
    Surface,
    /// The final matrix of the first SR term, averaged over subjects.
    Matrix,
    /// Statistics of the responses, against their posterior or prior predictive intervals.
    Predictive,
    /// Each chain's draws of the group means of the rates and learned weights.
    Trace,
}

impl FitFigure {
    /// Whether the figure needs the draws of a Bayesian fit.
    pub(super) fn needs_draws(self) -> bool {
        matches!(self, Self::Predictive | Self::Trace)
    }
}

impl_from_str!(FitFigure, "kind");

impl Fit {
    /// Draws the figure of this `kind`.
    ///
    /// # Errors
    ///
    /// The fit has no data for that figure, or the call is cancelled.
    pub fn figure(&self, kind: FitFigure, runner: &Runner) -> Result<Figure> {
        if kind.needs_draws() {
            self.draws()?;
        }
        if let Some(figure) = self.draw_optional_figure(kind, runner)? {
            return Ok(figure);
        }
        let requirement = match kind {
            FitFigure::Surface => "a free rate, and a subject with estimates".into(),
            FitFigure::Matrix => {
                format!("an SR term of at most {MAX_STATES} states, and a subject with estimates")
            }
            _ => "a subject with estimates".into(),
        };
        Err(Error::usage(format!("the {kind} figure needs {requirement}")))
    }

    /// Draws the figure of this `kind`, or returns `None` if the fit has no data for it.
    pub(super) fn draw_optional_figure(
        &self,
        kind: FitFigure,
        runner: &Runner,
    ) -> Result<Option<Figure>> {
        if self.estimates().subjects.iter().all(|subject| subject.natural.is_empty()) {
            return Ok(None);
        }
        match kind {
            _ if kind.needs_draws() && self.estimates().draws.is_none() => Ok(None),
            FitFigure::Predictive => draw_predictive(self, runner).map(Some),
            FitFigure::Trace => draw_trace(self).map(Some),
            FitFigure::Predictions => draw_predictions(self, runner).map(Some),
            FitFigure::Estimates => draw_estimates(self).map(Some),
            FitFigure::Surface => draw_surface(self, runner),
            FitFigure::Matrix => draw_matrix(self, runner),
        }
    }
}
