//! Estimates the matrix M by the selected method.

use srkit_core::features::{self, FeatureTdConfig, RidgeFit, RidgeOptions, Samples, Step};
use srkit_core::memory::Buffer;
use srkit_core::{Result, TaskContext};

use super::options::FeatureMethod;

/// The summary reports the truncated fraction of the discounted sums if it exceeds this.
const MAX_UNREPORTED_TRUNCATION: f64 = 0.2;

/// An estimate of Mᵀ, and its estimator's diagnostics.
pub struct MatrixEstimate {
    pub matrix: Buffer,
    /// The rank of the features if the method computes it, and otherwise their number.
    pub rank: usize,
    pub lambda: f64,
    pub penalty: Option<f64>,
    pub validation_summary: String,
}

impl MatrixEstimate {
    /// Estimates Mᵀ. Ridge regression cross-validates lambda unless there is a `fixed_lambda`.
    pub fn compute(
        method: FeatureMethod,
        samples: Samples,
        steps: &[Step],
        td_config: &FeatureTdConfig,
        fixed_lambda: Option<f64>,
        context: &TaskContext,
    ) -> Result<Self> {
        let (matrix, rank) = match method {
            FeatureMethod::Td => {
                (features::fit_td(samples, steps, td_config, context)?, samples.feature_count())
            }
            FeatureMethod::Lstd => features::fit_lstd(samples, steps, td_config, context)?,
            FeatureMethod::Ridge => {
                let FeatureTdConfig { count, starts_as_identity, .. } = *td_config;
                let options = RidgeOptions { count, lambda: fixed_lambda, starts_as_identity };
                let fit = features::fit_ridge_lstd(samples, steps, options, context)?;
                let validation_summary = format_validation(&fit);
                let RidgeFit { matrix, lambda, penalty, .. } = fit;
                return Ok(Self {
                    matrix,
                    rank: samples.feature_count(),
                    lambda,
                    penalty: Some(penalty),
                    validation_summary,
                });
            }
        };
        Ok(Self {
            matrix,
            rank,
            lambda: td_config.lambda,
            penalty: None,
            validation_summary: String::new(),
        })
    }
}

fn format_validation(fit: &RidgeFit) -> String {
    let Some(r_squared) = fit.held_out_r_squared else { return String::new() };
    let mut summary = format!("; held-out R² = {r_squared:.2}");
    if fit.truncated_fraction > MAX_UNREPORTED_TRUNCATION {
        let percent = 100.0 * fit.truncated_fraction;
        summary += &format!(
            " ({percent:.0}% of the discounted sums lies past the end of a sequence, and is \
             bootstrapped)"
        );
    }
    summary
}
