//! Learned successor features, and their evaluation.

use std::path::PathBuf;
use std::sync::Arc;

use srkit_core::features::{Arena, Basis, Samples};
use srkit_core::linalg::dot;
use srkit_core::markov::States;
use srkit_core::memory::Buffer;
use srkit_core::message::{format_count, format_float};
use srkit_core::table::Label;
use srkit_core::td::{Count, Trace};
use srkit_core::{Error, Result, Runner};

use super::options::{FeatureColumns, FeatureMethod, FeatureSelection};
use super::time_series::{TimeSeries, compute_squared_norms};
use crate::input::{WeightTable, find_feature};
use crate::output::{Matrix, Report};

/// Learned successor features, ψ = Mφ, with optional reward weights that give values, V = w·ψ.
/// Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Features {
    pub(super) model: Arc<FeatureModel>,
    pub(super) weights: Option<Arc<WeightTable>>,
    /// The inputs at which ψ is evaluated. `None` means every state, or every visited bin.
    pub(super) selected_points: Option<Matrix>,
    /// The indices of the features whose fields are reported. Empty means all.
    pub(super) selected_columns: Vec<usize>,
    pub(super) input_paths: Vec<PathBuf>,
}

/// The part of [`Features`] that no selection changes.
#[derive(Debug)]
pub(super) struct FeatureModel {
    pub summary: String,
    pub hyperparameters: Hyperparameters,
    pub names: States,
    /// Mᵀ, whose rows are "from".
    pub matrix: Matrix,
    pub domain: FeatureDomain,
}

/// The domain of the feature map φ.
#[derive(Debug)]
pub(super) enum FeatureDomain {
    /// Discrete states, each with a row of features.
    States { states: States, state_features: Matrix, is_terminal: Vec<bool> },
    /// Continuous positions, which a basis maps to features.
    Positions { axes: Vec<String>, basis: Arc<Basis>, visited_bins: Arena },
    /// The feature vectors themselves.
    Inputs,
}

/// The hyperparameters that M was learned with.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hyperparameters {
    pub method: FeatureMethod,
    pub count: Count,
    pub alpha: Option<f64>,
    pub reward_alpha: Option<f64>,
    /// With sample times, the discount factor over the median interval.
    pub gamma: f64,
    pub tau: Option<f64>,
    pub lambda: f64,
    /// The ridge penalty, relative to a feature's mean sum of squares.
    pub penalty: Option<f64>,
    pub trace: Trace,
    pub starts_as_identity: bool,
}

impl Hyperparameters {
    /// Formats the rates and the penalty for a summary or a caption.
    pub fn format_rates(&self) -> String {
        let format_rate = |symbol: char, value: f64| {
            let text = value.to_string();
            format!("{symbol} = {}", if text.len() > 8 { format_float(value) } else { text })
        };
        let mut parts = Vec::new();
        if let Some(alpha) = self.alpha {
            parts.push(format_rate('α', alpha));
        }
        parts.push(match self.tau {
            Some(tau) => format_rate('τ', tau),
            None => format_rate('γ', self.gamma),
        });
        if self.lambda > 0.0 || self.penalty.is_some() {
            parts.push(format_rate('λ', self.lambda));
        }
        if let Some(penalty) = self.penalty {
            parts.push(format!("penalty = {penalty:e}"));
        }
        parts.join(", ")
    }
}

impl Features {
    pub(super) fn new(
        model: FeatureModel,
        weights: Option<Arc<WeightTable>>,
        input_paths: Vec<PathBuf>,
    ) -> Self {
        Self {
            model: Arc::new(model),
            weights,
            selected_points: None,
            selected_columns: Vec::new(),
            input_paths,
        }
    }

    /// Returns features that share this M, with the evaluation points, weights or columns of
    /// `selection`.
    ///
    /// # Errors
    ///
    /// Fails if the weights or the points cannot be read or do not match the features, or if a
    /// column is not a feature.
    pub fn select(&self, selection: FeatureSelection, runner: &Runner) -> Result<Self> {
        let mut selected_features = self.clone();
        let feature_names = self.names();
        if let Some(source) = selection.weights {
            selected_features.input_paths.extend(source.path().map(Into::into));
            selected_features.weights =
                Some(Arc::new(WeightTable::read(source, "context", feature_names, runner)?));
        }
        if !selection.columns.is_empty() {
            let find_index = |name| {
                find_feature(feature_names, name)
                    .map_err(|error| error.with_location("`--columns`"))
            };
            selected_features.selected_columns =
                selection.columns.iter().map(find_index).collect::<Result<_>>()?;
        }
        if let Some(points) = selection.at {
            let column_names = match &self.model.domain {
                FeatureDomain::States { .. } => {
                    return Err(Error::usage(
                        "ψ is evaluated at every state, so `--at` does not apply",
                    ));
                }
                FeatureDomain::Positions { axes, .. } => axes.clone(),
                FeatureDomain::Inputs => feature_names
                    .labels()
                    .iter()
                    .filter(|name| name.is_text())
                    .map(Label::to_string)
                    .collect(),
            };
            let mut series = TimeSeries::read(
                points,
                &column_names,
                &FeatureColumns::default(),
                &Default::default(),
                runner,
            )?;
            if column_names.is_empty() {
                series.reorder_columns(
                    &feature_names.labels().iter().map(Label::to_string).collect::<Vec<_>>(),
                );
            }
            if series.column_count != self.input_count() {
                return Err(Error::data(format!(
                    "`--at` must have {}, not {}",
                    format_count(self.input_count(), "column"),
                    series.column_count
                )));
            }
            compute_squared_norms(
                Samples { values: &series.values, input_count: series.column_count, basis: None },
                &series.row_locations,
                runner,
            )?;
            selected_features.selected_points = Some(Matrix::from_slice(&series.values)?);
            selected_features.input_paths.extend(series.input_paths);
        }
        Ok(selected_features)
    }

    /// Returns a report of the tables, figures and arrays.
    pub fn report(&self) -> Report {
        Report::new(self.clone())
    }

    /// The names of the features.
    pub fn names(&self) -> &States {
        &self.model.names
    }

    /// The number of inputs to φ: a position's coordinates, or else the features themselves.
    pub fn input_count(&self) -> usize {
        if let FeatureDomain::Positions { axes, .. } = &self.model.domain {
            axes.len()
        } else {
            self.names().len()
        }
    }

    /// Returns M in row-major order, such that ψ = Mφ.
    ///
    /// # Errors
    ///
    /// Fails if the matrix does not fit in memory.
    pub fn matrix(&self) -> Result<Matrix> {
        self.model.matrix.transpose(self.names().len())
    }

    /// Returns φ, with one row per state, selected point or visited bin.
    ///
    /// # Errors
    ///
    /// Fails if there are no evaluation points, or if the result does not fit in memory.
    pub fn phi(&self, runner: &Runner) -> Result<Matrix> {
        self.multiply_features(None, runner).map(Matrix::from)
    }

    /// Returns ψ, with one row per evaluation point and one column per selected feature.
    ///
    /// # Errors
    ///
    /// Fails if there are no evaluation points, or if the result does not fit in memory.
    pub fn psi(&self, runner: &Runner) -> Result<Matrix> {
        self.compute_fields(&self.list_selected_features(), runner)
    }

    /// Returns w·ψ, with one row per evaluation point and one column per context.
    ///
    /// # Errors
    ///
    /// Fails if there are no weights or no evaluation points, or if a value overflows.
    pub fn values(&self, runner: &Runner) -> Result<Matrix> {
        let weights = self.weights.as_ref().ok_or_else(|| {
            Error::usage("values need `--weights`, or a column of `--reward` to learn them from")
        })?;
        let values = self.apply_readout(
            |features| {
                weights
                    .values
                    .chunks(features.len())
                    .map(|weights| dot(weights, features))
                    .collect()
            },
            runner,
        )?;
        if values.iter().any(|value| value.is_infinite()) {
            return Err(Error::data("the values overflow; rescale the weights"));
        }
        Ok(values)
    }

    /// The contexts that the weights are given for, if there are any.
    pub(super) fn get_contexts(&self) -> Option<&States> {
        self.weights.as_ref()?.contexts.as_ref()
    }

    /// Returns the names of the axes and the centre of each place cell, if the basis has those.
    pub(super) fn get_centres(&self) -> Option<(&[String], &[f64])> {
        let FeatureDomain::Positions { axes, basis, .. } = &self.model.domain else { return None };
        Some((axes, basis.centres()?))
    }

    /// Returns the indices of the features whose fields are reported.
    pub(super) fn list_selected_features(&self) -> Vec<usize> {
        if self.selected_columns.is_empty() {
            (0..self.names().len()).collect()
        } else {
            self.selected_columns.clone()
        }
    }

    /// Returns the `columns` of ψ at each evaluation point.
    pub(super) fn compute_fields(&self, columns: &[usize], runner: &Runner) -> Result<Matrix> {
        self.apply_readout(
            |features| columns.iter().map(|&column| features[column]).collect(),
            runner,
        )
    }

    /// Applies a linear `readout` to ψ at each evaluation point.
    fn apply_readout(
        &self,
        readout: impl Fn(&[f64]) -> Vec<f64>,
        runner: &Runner,
    ) -> Result<Matrix> {
        let FeatureModel { matrix, names: feature_names, domain, hyperparameters, .. } =
            &*self.model;
        let matrix: Vec<f64> = matrix.chunks(feature_names.len()).flat_map(&readout).collect();
        let mut predictions = self.multiply_features(Some(&matrix), runner)?;
        if let FeatureDomain::States { state_features, is_terminal, .. } = domain {
            let rows = predictions
                .chunks_mut(matrix.len() / feature_names.len())
                .zip(state_features.chunks(feature_names.len()))
                .zip(is_terminal);
            for ((row, features), _) in rows.filter(|(_, is_terminal)| **is_terminal) {
                if hyperparameters.count == Count::Current {
                    row.copy_from_slice(&readout(features))
                } else {
                    row.fill(0.0)
                }
            }
        }
        Ok(predictions.into())
    }

    /// Returns φ at each evaluation point, multiplied by `matrix` if there is one.
    fn multiply_features(&self, matrix: Option<&[f64]>, runner: &Runner) -> Result<Buffer> {
        let basis = if let FeatureDomain::Positions { basis, .. } = &self.model.domain {
            Some(&**basis)
        } else {
            None
        };
        let samples = Samples {
            values: &self.list_evaluation_points()?,
            input_count: self.input_count(),
            basis,
        };
        let estimated_nanos = samples.row_count() as f64
            * (5.0 * samples.feature_count() as f64 + matrix.map_or(0, <[f64]>::len) as f64 / 10.0);
        runner.run("Predicting", estimated_nanos, |context| samples.mul_matrix(matrix, context))
    }

    /// Returns the inputs at which ψ is evaluated, in row-major order.
    ///
    /// # Errors
    ///
    /// Fails if none were selected, and the features are not of states or positions.
    pub fn list_evaluation_points(&self) -> Result<Matrix> {
        match (&self.selected_points, &self.model.domain) {
            (Some(points), _) | (_, FeatureDomain::States { state_features: points, .. }) => {
                Ok(points.clone())
            }
            (_, FeatureDomain::Positions { visited_bins, .. }) => Matrix::from_slice(
                &visited_bins
                    .list_floor_bins()
                    .flat_map(|bin| visited_bins.compute_bin_center(bin))
                    .collect::<Vec<_>>(),
            ),
            (_, FeatureDomain::Inputs) => {
                Err(Error::usage("give the features `--at` which to evaluate ψ"))
            }
        }
    }
}
