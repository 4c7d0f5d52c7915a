//! Diagnostics of the regressors at the estimates.

use srkit_core::linalg::DenseMatrix;
use srkit_core::message::{format_count, quote_text};
use srkit_core::{Result, TaskContext};

use super::collinearity::{compute_centred_products, warn_of_collinearity};
use super::influence::{RegressorInfluence, compute_influences};
use crate::estimate::Estimates;
use crate::model::{Centring, Likelihood, Model, SubjectData};

/// The statistics of one subject's regressors.
struct SubjectDiagnostics {
    /// The cross products of the regressors, about their means if there is an intercept.
    cross_products: DenseMatrix,
    /// One entry for each regressor.
    influences: Vec<RegressorInfluence>,
    /// For each learned term, the number of scored rows on which a probability was floored.
    floored_row_counts: Vec<usize>,
}

/// Warns of collinear regressors, of influential rows, and of floored probabilities.
pub(super) fn warn_of_regressors(
    model: &Model,
    estimates: &Estimates,
    context: &TaskContext,
) -> Result<Vec<String>> {
    // Without centring, a column's origin could make a product collinear with its factors.
    let centring = Centring::new(model);
    let centred_model = centring.build_model(model);
    let model = centred_model.as_ref().unwrap_or(model);
    let diagnostics = context.map(estimates.iter_estimated_subjects(model), |(subject, fit)| {
        diagnose_subject(model, subject, &centring.transform.to_centred(&fit.natural), context)
    });
    let diagnostics = diagnostics.into_iter().collect::<Result<Vec<_>>>()?;

    let mut cross_products = DenseMatrix::zeros(model.regressors.len(), model.regressors.len());
    for subject in &diagnostics {
        cross_products.add_scaled(1.0, &subject.cross_products);
    }
    let mut warnings = Vec::from_iter(warn_of_collinearity(&model.regressors, &cross_products));
    for (index, regressor) in model.regressors.iter().enumerate() {
        let mut influence = RegressorInfluence::default();
        for subject in &diagnostics {
            influence += subject.influences[index];
        }
        warnings.extend(influence.warn_of_influential_rows(regressor));
    }
    for (index, (name, _)) in model.iter_learner_states().enumerate() {
        let row_count: usize =
            diagnostics.iter().map(|subject| subject.floored_row_counts[index]).sum();
        if row_count > 0 {
            warnings.push(format!(
                "{} had a probability under 1e-12 on {}, and took its logarithm at that floor. \
                 Those rows may dominate its weight.",
                quote_text(name),
                format_count(row_count, "scored row")
            ));
        }
    }
    Ok(warnings)
}

fn diagnose_subject(
    model: &Model,
    subject: &SubjectData,
    parameters: &[f64],
    context: &TaskContext,
) -> Result<SubjectDiagnostics> {
    context.check_cancelled()?;
    let mut likelihood = Likelihood::new(model, subject, context.simd_level());
    let nll = likelihood.evaluate(parameters, None)?;
    let term_indices = 0..model.iter_learner_states().count();
    Ok(SubjectDiagnostics {
        floored_row_counts: term_indices
            .map(|index| likelihood.count_floored_rows(index))
            .collect(),
        influences: compute_influences(&mut likelihood, parameters, nll),
        cross_products: compute_centred_products(likelihood.design, subject, &model.regressors),
    })
}
