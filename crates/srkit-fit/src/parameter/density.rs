//! The probability densities from which priors are built.

use std::fmt;

use statrs::distribution::{Beta, Continuous, ContinuousCDF, Gamma, Normal, StudentsT, Uniform};
use statrs::statistics::{Max, Min, Mode};

/// The limit on the magnitude of a quantile, whose square must not overflow.
const MAX_QUANTILE: f64 = 1e150;

/// A univariate density with valid parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Density {
    Normal(Normal),
    /// The absolute value of this normal variable, whose mean is 0.
    HalfNormal(Normal),
    StudentT(StudentsT),
    Beta(Beta),
    Gamma(Gamma),
    Uniform(Uniform),
}

/// Evaluates `$body` with the statrs distribution of `$density`.
macro_rules! with_distribution {
    ($density:expr, $name:ident => $body:expr) => {
        match $density {
            Density::Normal($name) | Density::HalfNormal($name) => $body,
            Density::StudentT($name) => $body,
            Density::Beta($name) => $body,
            Density::Gamma($name) => $body,
            Density::Uniform($name) => $body,
        }
    };
}

impl Density {
    /// Returns `None` unless `mean` is finite and `sd` is positive and finite.
    pub fn create_normal(mean: f64, sd: f64) -> Option<Self> {
        Normal::new(mean, sd).ok().filter(|_| (mean + sd).is_finite()).map(Self::Normal)
    }

    /// Returns `None` unless `sd` is positive and finite.
    pub fn create_half_normal(sd: f64) -> Option<Self> {
        Normal::new(0.0, sd).ok().filter(|_| sd.is_finite()).map(Self::HalfNormal)
    }

    /// The lower and the upper limit of the support, which may be infinite.
    pub fn get_support(self) -> [f64; 2] {
        match self {
            Self::HalfNormal(_) => [0.0, f64::INFINITY],
            _ => with_distribution!(self, distribution => [distribution.min(), distribution.max()]),
        }
    }

    /// Whether the support is the whole real line.
    pub fn is_unbounded(self) -> bool {
        self.get_support().iter().all(|limit| limit.is_infinite())
    }

    /// Whether the density is infinite at a limit of its support.
    pub fn has_pole(self) -> bool {
        match self {
            Self::Beta(beta) => beta.shape_a().min(beta.shape_b()) < 1.0,
            Self::Gamma(gamma) => gamma.shape() < 1.0,
            _ => false,
        }
    }

    /// Returns the point of highest density, if there is exactly one.
    pub fn find_mode(self) -> Option<f64> {
        with_distribution!(self, distribution => distribution.mode())
    }

    /// Returns the log density at `x`, which must be in the support, and its derivative.
    pub fn compute_log_density(self, x: f64) -> (f64, f64) {
        // A power of 0 has no derivative, even on the limit at which its base is 0.
        let divide = |power: f64, base: f64| if power == 0.0 { 0.0 } else { power / base };
        let derivative = match self {
            Self::Normal(normal) | Self::HalfNormal(normal) => {
                let (mean, sd) = get_normal_parameters(normal);
                (mean - x) / sd / sd
            }
            Self::StudentT(t) => {
                let z = (x - t.location()) / t.scale();
                -(t.freedom() + 1.0) * z / (t.freedom() + z * z) / t.scale()
            }
            Self::Beta(beta) => {
                divide(beta.shape_a() - 1.0, x) - divide(beta.shape_b() - 1.0, 1.0 - x)
            }
            Self::Gamma(gamma) => divide(gamma.shape() - 1.0, x) - gamma.rate(),
            Self::Uniform(_) => 0.0,
        };
        let log_density = with_distribution!(self, distribution => distribution.ln_pdf(x));
        let is_folded = matches!(self, Self::HalfNormal(_));
        (if is_folded { log_density + std::f64::consts::LN_2 } else { log_density }, derivative)
    }

    /// Returns the probability of the interval between `limits`.
    pub fn compute_mass(self, limits: [f64; 2]) -> f64 {
        let [lower_probability, upper_probability] = self.compute_cdfs(limits);
        let [min_probability, _] = self.compute_cdfs(self.get_support());
        (upper_probability - lower_probability) / (1.0 - min_probability)
    }

    /// Returns the quantile at `probability` of the density truncated to `limits`.
    pub fn compute_quantile(self, probability: f64, limits: [f64; 2]) -> f64 {
        let [lower_probability, upper_probability] = self.compute_cdfs(limits);
        let probability = lower_probability + probability * (upper_probability - lower_probability);
        if let Self::Normal(normal) | Self::HalfNormal(normal) = self {
            return normal.inverse_cdf(probability);
        }
        // statrs's other inverses may not terminate. Bisecting the floats in their order finds a
        // quantile of any magnitude in 64 steps.
        let flip_negative = |bits: i64| if bits < 0 { bits ^ i64::MAX } else { bits };
        let to_float = |rank: i64| f64::from_bits(flip_negative(rank).cast_unsigned());
        let [min, max] = self.get_support();
        let [mut lower, mut upper] = limits.map(|limit| {
            flip_negative(
                limit.clamp(min.max(-MAX_QUANTILE), max.min(MAX_QUANTILE)).to_bits().cast_signed(),
            )
        });
        while lower + 1 < upper {
            let middle = lower.midpoint(upper);
            let is_below = with_distribution!(self, distribution => distribution.cdf(to_float(middle)))
                < probability;
            *(if is_below { &mut lower } else { &mut upper }) = middle;
        }
        to_float(upper)
    }

    /// Evaluates the statrs distribution function at `limits`, clamped to the support.
    fn compute_cdfs(self, limits: [f64; 2]) -> [f64; 2] {
        let [min, max] = self.get_support();
        limits.map(|limit| match limit.clamp(min, max) {
            f64::NEG_INFINITY => 0.0,
            f64::INFINITY => 1.0,
            limit => with_distribution!(self, distribution => distribution.cdf(limit)),
        })
    }
}

fn get_normal_parameters(normal: Normal) -> (f64, f64) {
    use statrs::statistics::Distribution;
    (normal.mean().unwrap_or(f64::NAN), normal.std_dev().unwrap_or(f64::NAN))
}

impl fmt::Display for Density {
    /// Writes the density as `--prior` takes it, to four significant digits.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let round = |value: f64| format!("{value:.3e}").parse().unwrap_or(value);
        let mut write_call = |name: &str, values: &[f64]| {
            let values: Vec<_> = values.iter().map(|&value| round(value).to_string()).collect();
            write!(formatter, "{name}({})", values.join(", "))
        };
        match *self {
            Self::Normal(normal) => {
                write_call("normal", &<[f64; 2]>::from(get_normal_parameters(normal)))
            }
            Self::HalfNormal(normal) => {
                write_call("half-normal", &[get_normal_parameters(normal).1])
            }
            Self::StudentT(t) => write_call("student-t", &[t.freedom(), t.location(), t.scale()]),
            Self::Beta(beta) => write_call("beta", &[beta.shape_a(), beta.shape_b()]),
            Self::Uniform(uniform) => write_call("uniform", &[uniform.min(), uniform.max()]),
            Self::Gamma(gamma) => {
                write!(formatter, "gamma({}, rate={})", round(gamma.shape()), round(gamma.rate()))
            }
        }
    }
}
