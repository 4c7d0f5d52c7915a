//! A row of the group table, with its p-value and its interval.

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::parameter::{Parameter, Scale};

/// The probabilities below the limits of a central 95% interval.
pub(super) const INTERVAL_QUANTILES: [f64; 2] = [0.025, 0.975];

/// One row of the group table: a parameter's mean, its slope on a covariate, or its SD.
#[derive(Clone, Debug, Default)]
pub struct Coefficient {
    /// The parameter's name.
    pub parameter: String,
    /// `mean`, the covariate's name, or `sd`.
    pub term: String,
    /// The estimate, on the unconstrained scale.
    pub estimate: Option<f64>,
    /// The standard error of `estimate`.
    pub se: Option<f64>,
    /// The two-sided p-value against 0, for a weight or a slope.
    pub p: Option<f64>,
    /// For a mean, `estimate` on the constrained (natural) scale.
    pub natural: Option<f64>,
    /// The parameter's residual variance between subjects, on the unconstrained scale.
    pub variance: Option<f64>,
    /// The 95% confidence or credible interval of `estimate`.
    pub interval: Option<[f64; 2]>,
    /// For a mean, `interval` on the constrained (natural) scale.
    pub natural_interval: Option<[f64; 2]>,
    /// For a posterior, the rank-normalised split R-hat.
    pub rhat: Option<f64>,
    /// For a posterior, the bulk effective sample size.
    pub ess: Option<f64>,
}

impl Coefficient {
    /// Returns the slope of `parameter` on `covariate`, or its mean if `covariate` is `None`.
    /// Infinite `degrees_of_freedom` turn the t-test into a z-test.
    pub(super) fn new(
        parameter: &Parameter,
        covariate: Option<&str>,
        estimate: Option<f64>,
        standard_error: Option<f64>,
        degrees_of_freedom: f64,
    ) -> Self {
        let mut coefficient = Self {
            parameter: parameter.name.clone(),
            term: covariate.unwrap_or("mean").into(),
            estimate,
            se: standard_error.filter(|error| error.is_normal()),
            ..Self::default()
        };
        if covariate.is_none() {
            coefficient.natural = estimate.map(|mean| parameter.scale.constrain(mean));
        }
        // For any other mean, the null hypothesis would be a rate of 0.5 or a dispersion of 1, and
        // its p-value would be misread as the test of an effect.
        if covariate.is_some() || parameter.scale == Scale::Weight {
            coefficient.p = coefficient.compute_p_value(degrees_of_freedom);
        }
        let interval = coefficient.compute_confidence_interval(degrees_of_freedom);
        coefficient.set_interval(interval, covariate.is_none().then_some(parameter.scale));
        coefficient
    }

    /// Sets the `interval`, and for a mean its image under the parameter's `scale`.
    pub(super) fn set_interval(&mut self, interval: Option<[f64; 2]>, scale: Option<Scale>) {
        self.interval = interval;
        let natural_interval =
            interval.zip(scale).map(|(limits, scale)| limits.map(|limit| scale.constrain(limit)));
        self.natural_interval = natural_interval.filter(|[_, upper]| upper.is_finite());
    }

    fn compute_confidence_interval(&self, degrees_of_freedom: f64) -> Option<[f64; 2]> {
        let [_, upper_probability] = INTERVAL_QUANTILES;
        let quantile = if degrees_of_freedom.is_infinite() {
            Scale::Fraction.unconstrain(upper_probability)
        } else {
            build_t_distribution(degrees_of_freedom)?.inverse_cdf(upper_probability)
        };
        let (estimate, half_width) = (self.estimate?, quantile * self.se?);
        let limits = [estimate - half_width, estimate + half_width];
        limits.iter().all(|limit| limit.is_finite()).then_some(limits)
    }

    fn compute_p_value(&self, degrees_of_freedom: f64) -> Option<f64> {
        let statistic = -(self.estimate? / self.se?).abs();
        if degrees_of_freedom.is_infinite() {
            Some(2.0 * Scale::Fraction.constrain(statistic))
        } else if statistic.is_finite() {
            Some(2.0 * build_t_distribution(degrees_of_freedom)?.cdf(statistic))
        } else {
            None
        }
    }
}

fn build_t_distribution(degrees_of_freedom: f64) -> Option<StudentsT> {
    StudentsT::new(0.0, 1.0, degrees_of_freedom).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_degree_of_freedom_gives_the_cauchy_p_value_and_interval() {
        let weight = Parameter::new("x", Scale::Weight);
        let coefficient = Coefficient::new(&weight, None, Some(2.0), Some(2.0), 1.0);
        // The quartiles of the standard Cauchy distribution are −1 and 1.
        assert!((coefficient.p.unwrap() - 0.5).abs() < 1e-10);
        let [lower_limit, upper_limit] = coefficient.interval.unwrap();
        let half_width = 2.0 * (0.475 * std::f64::consts::PI).tan();
        assert!((lower_limit + half_width - 2.0).abs() < 1e-8);
        assert!((upper_limit - half_width - 2.0).abs() < 1e-8);
    }
}
