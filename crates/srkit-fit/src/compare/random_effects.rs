//! Random-effects Bayesian model selection: the frequency of each model among subjects.

use statrs::function::gamma::{digamma, gamma_lr, ln_gamma};

use crate::posterior::log_sum_exp;

const MAX_ITERATIONS: usize = 10_000;
/// The iteration stops when no Dirichlet concentration changes by this much.
const TOLERANCE: f64 = 1e-9;
const QUADRATURE_POINTS: usize = 2000;

/// The result of [`estimate_model_frequencies`], with an entry for each model.
pub(super) struct ModelFrequencies {
    /// The posterior mean of the fraction of subjects who follow the model.
    pub frequencies: Vec<f64>,
    pub protected_exceedance_probabilities: Vec<f64>,
}

/// Estimates the models' frequencies from `log_evidences`, which has a list for each subject.
///
/// Frequencies have a flat Dirichlet prior, and are fitted by variational Bayes (Stephan et al.
/// 2009). The protected exceedance probability allows for the null hypothesis that all models are
/// equally frequent (Rigoux et al. 2014).
pub(super) fn estimate_model_frequencies(log_evidences: &[Vec<f64>]) -> ModelFrequencies {
    let model_count = log_evidences.first().map_or(0, Vec::len);
    let (mut concentrations, mut free_energy) = (vec![1.0; model_count], 0.0);
    for _ in 0..MAX_ITERATIONS {
        let total: f64 = concentrations.iter().sum();
        let expected_log_frequencies: Vec<f64> =
            concentrations.iter().map(|&alpha| digamma(alpha) - digamma(total)).collect();
        let divergence: f64 = (concentrations.iter().zip(&expected_log_frequencies))
            .map(|(&alpha, log_frequency)| (alpha - 1.0) * log_frequency - ln_gamma(alpha))
            .sum();
        free_energy = ln_gamma(model_count as f64) - ln_gamma(total) - divergence;
        let mut updated_concentrations = vec![1.0; model_count];
        for subject_log_evidences in log_evidences {
            let log_joints = (subject_log_evidences.iter().zip(&expected_log_frequencies))
                .map(|(log_evidence, log_frequency)| log_evidence + log_frequency);
            let log_normalizer = log_sum_exp(log_joints.clone());
            for (alpha, log_joint) in updated_concentrations.iter_mut().zip(log_joints) {
                *alpha += (log_joint - log_normalizer).exp();
            }
            free_energy += log_normalizer;
        }
        let has_converged = concentrations
            .iter()
            .zip(&updated_concentrations)
            .all(|(old_alpha, new_alpha)| (old_alpha - new_alpha).abs() < TOLERANCE);
        concentrations = updated_concentrations;
        if has_converged {
            break;
        }
    }
    let null_log_evidence: f64 = log_evidences
        .iter()
        .map(|values| log_sum_exp(values.iter().copied()) - (model_count as f64).ln())
        .sum();
    let omnibus_risk = 1.0 / (1.0 + (free_energy - null_log_evidence).exp());
    let protected_exceedance_probabilities = compute_exceedance_probabilities(&concentrations)
        .iter()
        .map(|probability| (1.0 - omnibus_risk) * probability + omnibus_risk / model_count as f64)
        .collect();
    let total = (model_count + log_evidences.len()) as f64;
    let frequencies = concentrations.iter().map(|alpha| alpha / total).collect();
    ModelFrequencies { frequencies, protected_exceedance_probabilities }
}

/// Returns the probability that each component of a Dirichlet variable is the largest. It equals
/// that of independent gamma variables whose shapes are the `concentrations`.
fn compute_exceedance_probabilities(concentrations: &[f64]) -> Vec<f64> {
    let integrate_component = |(index, &alpha): (usize, &f64)| {
        // Over the logarithm of the variable, the density is smooth and decays on both sides.
        let lower_limit = alpha.ln() - 30.0 / alpha.sqrt();
        let upper_limit = alpha.ln() + 10.0 / alpha.sqrt();
        let evaluate_integrand = |log_value: f64| {
            let other_cdfs = (0..concentrations.len())
                .filter(|&other| other != index)
                .map(|other| gamma_lr(concentrations[other], log_value.exp()));
            (alpha * log_value - log_value.exp() - ln_gamma(alpha)).exp()
                * other_cdfs.product::<f64>()
        };
        let nodes = (0..QUADRATURE_POINTS).map(|node| {
            lower_limit + (upper_limit - lower_limit) * node as f64 / QUADRATURE_POINTS as f64
        });
        nodes.map(evaluate_integrand).sum::<f64>() * (upper_limit - lower_limit)
    };
    let integrals: Vec<f64> = concentrations.iter().enumerate().map(integrate_component).collect();
    let total: f64 = integrals.iter().sum();
    integrals.iter().map(|integral| integral / total).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exceedance_probability_of_two_models_matches_the_beta_cdf() {
        // The cumulative distribution function of Beta(a, 1) is xᵃ.
        for alpha in [1.0, 2.5, 7.0] {
            let actual = compute_exceedance_probabilities(&[alpha, 1.0])[1];
            assert!((actual - 0.5f64.powf(alpha)).abs() < 1e-9);
        }
    }

    #[test]
    fn decisive_evidence_gives_the_exact_posterior() {
        let actual = estimate_model_frequencies(&vec![vec![0.0, -200.0]; 6]);
        // The probability that six subjects follow one model is 1/7 under a flat prior, and 1/64
        // if both models are equally frequent.
        let omnibus_risk = (1.0 / 64.0) / (1.0 / 64.0 + 1.0 / 7.0);
        let expected = (1.0 - omnibus_risk) * (1.0 - 0.5f64.powi(7)) + omnibus_risk / 2.0;
        assert!((actual.frequencies[0] - 7.0 / 8.0).abs() < 1e-9);
        assert!((actual.protected_exceedance_probabilities[0] - expected).abs() < 1e-9);
    }
}
