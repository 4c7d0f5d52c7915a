//! The syntax of `--prior`, as in `sr.gamma=normal(0.5,0.3),sd(sr)=half-normal(0.2)`.

use srkit_core::check::find_duplicate;
use srkit_core::message::{alternatives, format_count, quote_text};
use srkit_core::{Error, Result};
use statrs::distribution::{Beta, Gamma, StudentsT, Uniform};

use super::density::Density;
use super::layout::ParameterLayout;
use super::spec::Parameter;
use super::transform::Scale;

/// A prior is outside a range if its mode is, and it has less than this probability inside.
const MIN_MASS_IN_RANGE: f64 = 0.05;

/// The limit on a shape or the degrees of freedom, beyond which distribution functions are inexact.
const MAX_SHAPE: f64 = 1e4;

/// Each density's name, and the names of its arguments.
const SIGNATURES: [(&str, &[&str]); 8] = [
    ("normal", &["mean", "sd"]),
    ("half-normal", &["sd"]),
    ("student-t", &["df", "location", "scale"]),
    ("cauchy", &["location", "scale"]),
    ("beta", &["a", "b"]),
    ("gamma", &["shape", "rate"]),
    ("exponential", &["rate"]),
    ("uniform", &["lower", "upper"]),
];

/// One entry of `--prior`.
#[derive(Clone, Debug)]
pub(crate) struct Prior {
    /// The text before the equals sign.
    pub target: String,
    pub density: Density,
    /// The whole entry, as it was written.
    pub text: String,
}

/// The quantity that a [`Prior`] is of: a parameter, or its slope or its SD between subjects.
pub(crate) struct PriorTarget<'a> {
    pub parameter_index: usize,
    pub covariate: Option<&'a str>,
    pub is_sd: bool,
}

impl Prior {
    /// Parses a list of priors, separated by commas.
    ///
    /// # Errors
    ///
    /// An entry is malformed, a density's arguments are invalid, or a target occurs twice.
    pub fn parse_list(text: &str) -> Result<Vec<Self>> {
        let priors: Vec<Self> = split_entries(text).map(Self::parse).collect::<Result<_>>()?;
        if let Some(target) = find_duplicate(priors.iter().map(|prior| &prior.target)) {
            return Err(Error::usage(format!("`--prior` names {} twice", quote_text(target))));
        }
        Ok(priors)
    }

    fn parse(entry: &str) -> Result<Self> {
        let parts = entry.strip_suffix(')').and_then(|text| {
            let (head, arguments) = text.rsplit_once('(')?;
            let (target, name) = head.rsplit_once('=')?;
            Some((target.trim(), name.trim(), arguments))
        });
        let Some((target, name, arguments)) = parts else {
            let error = Error::usage("a prior has the form parameter=density(numbers)")
                .with_hint("write, for example, sr.gamma=normal(0.5,0.3)");
            return Err(locate_error(entry, error));
        };
        let density = parse_density(name, arguments).map_err(|error| locate_error(entry, error))?;
        Ok(Self { target: target.into(), density, text: entry.into() })
    }

    /// Resolves the target, which is `parameter`, `parameter~covariate` or `sd(parameter)`.
    ///
    /// # Errors
    ///
    /// `layout` has no such parameter.
    pub fn find_target(&self, layout: &ParameterLayout) -> Result<PriorTarget<'_>> {
        let sd_name = self.target.strip_prefix("sd(").and_then(|text| text.strip_suffix(')'));
        let (name, covariate, is_sd) = match (sd_name, self.target.split_once('~')) {
            _ if layout.find_index(&self.target).is_ok() => (&*self.target, None, false),
            (Some(name), _) => (name, None, true),
            (None, Some((name, covariate))) => (name, Some(covariate.trim()), false),
            (None, None) => (&*self.target, None, false),
        };
        let parameter_index =
            layout.find_index(name.trim()).map_err(|error| self.locate_error(error))?;
        Ok(PriorTarget { parameter_index, covariate, is_sd })
    }

    /// Adds the text of this prior to `error`.
    pub fn locate_error(&self, error: Error) -> Error {
        locate_error(&self.text, error)
    }

    /// Checks that the density concerns values between `limits`, which `range_text` describes.
    ///
    /// # Errors
    ///
    /// Nearly all of its probability is outside the limits, or it is uniform beyond them.
    pub fn check_range(&self, limits @ [lower, upper]: [f64; 2], range_text: &str) -> Result<()> {
        let is_inside = |value: f64| (lower..=upper).contains(&value);
        let is_valid = match self.density {
            Density::Uniform(_) => self.density.get_support().into_iter().all(is_inside),
            _ => {
                let mass = self.density.compute_mass(limits);
                mass >= MIN_MASS_IN_RANGE
                    || (mass > 0.0 && self.density.find_mode().is_some_and(is_inside))
            }
        };
        if is_valid {
            return Ok(());
        }
        let message = format!("the prior lies outside the parameter's range, {range_text}");
        Err(self.locate_error(Error::usage(message)))
    }
}

impl Parameter {
    /// Checks that `prior` is a density of this parameter's constrained values.
    pub(crate) fn check_prior(&self, prior: &Prior) -> Result<()> {
        let limits @ [lower, upper] = self.scale.get_limits();
        let range_text =
            if upper.is_finite() { format!("{lower} to {upper}") } else { "above 0".into() };
        // A discount factor may be uniform up to 1, although a fit stops short of that.
        let is_uniform = matches!(prior.density, Density::Uniform(_));
        if self.scale == Scale::Discount && is_uniform && prior.density.compute_mass(limits) > 0.0 {
            return prior.check_range([0.0, 1.0], &range_text);
        }
        prior.check_range(limits, &range_text)
    }
}

fn locate_error(entry: &str, error: Error) -> Error {
    error.with_location(format!("`--prior` {}", quote_text(entry)))
}

/// Splits `text` at each comma that follows a density. A parameter's name may contain commas,
/// parentheses and equals signs.
fn split_entries(text: &str) -> impl Iterator<Item = &str> {
    let ends_with_density = |entry: &str| {
        let head = entry.trim_end().strip_suffix(')').and_then(|entry| entry.rsplit_once('('));
        head.and_then(|(head, _)| head.rsplit_once('=')).is_some()
    };
    let (mut entries, mut start) = (Vec::new(), 0);
    for (offset, _) in text.match_indices(',') {
        if ends_with_density(&text[start..offset]) {
            entries.push(&text[start..offset]);
            start = offset + 1;
        }
    }
    entries.push(&text[start..]);
    entries.into_iter().map(str::trim).filter(|entry| !entry.is_empty())
}

fn parse_density(name: &str, arguments: &str) -> Result<Density> {
    let normalized_name = name.to_lowercase().replace('_', "-");
    let Some(&(name, argument_names)) =
        SIGNATURES.iter().find(|(candidate, _)| *candidate == normalized_name)
    else {
        let names = SIGNATURES.map(|(name, _)| name);
        return Err(Error::usage(format!("there is no density {}", quote_text(name)))
            .with_hint(alternatives(name, "densities", &names)));
    };
    let signature = format!("{name}({})", argument_names.join(", "));
    let arguments: Vec<&str> = arguments.split(',').collect();
    if arguments.len() != argument_names.len() {
        let expected_count = format_count(argument_names.len(), "number");
        let message = format!("{signature} takes {expected_count}, not {}", arguments.len());
        return Err(Error::usage(message));
    }
    let values = (arguments.iter().zip(argument_names))
        .map(|(argument, expected_name)| parse_argument(argument, expected_name, &signature))
        .collect::<Result<Vec<f64>>>()?;
    let density = match (name, &values[..]) {
        ("normal", &[mean, sd]) => Density::create_normal(mean, sd),
        ("half-normal", &[sd]) => Density::create_half_normal(sd),
        ("student-t", &[df, location, scale]) => {
            StudentsT::new(location, scale, df).ok().map(Density::StudentT)
        }
        ("cauchy", &[location, scale]) => {
            StudentsT::new(location, scale, 1.0).ok().map(Density::StudentT)
        }
        ("beta", &[a, b]) => Beta::new(a, b).ok().map(Density::Beta),
        ("gamma", &[shape, rate]) => Gamma::new(shape, rate).ok().map(Density::Gamma),
        ("exponential", &[rate]) => Gamma::new(1.0, rate).ok().map(Density::Gamma),
        (_, limits) => {
            let uniform = Uniform::new(limits[0], limits[1]).ok().filter(|_| limits[0] < limits[1]);
            let error = || Error::usage(format!("in {signature}, lower must be below upper"));
            return uniform.map(Density::Uniform).ok_or_else(error);
        }
    };
    density.ok_or_else(|| {
        let is_positive = |name: &&str| !["mean", "location"].contains(name);
        let names: Vec<&str> = argument_names.iter().copied().filter(is_positive).collect();
        Error::usage(format!("in {signature}, {} must be above 0", names.join(" and ")))
    })
}

/// Parses a number, which may follow `expected_name` and an equals sign. A rate may be given as
/// its reciprocal, `scale`, and must be named unless the two are equal.
fn parse_argument(argument: &str, expected_name: &str, signature: &str) -> Result<f64> {
    let (name, text) = argument.split_once('=').unwrap_or(("", argument));
    let (name, text) = (name.trim(), text.trim());
    let is_moderate = |value: &f64| *value == 0.0 || (1e-100..1e100).contains(&value.abs());
    let Some(value) = text.parse::<f64>().ok().filter(is_moderate) else {
        let message = format!("{} is not a number of magnitude 1e-100 to 1e100", quote_text(text));
        return Err(Error::usage(message));
    };
    if ["df", "a", "b", "shape"].contains(&expected_name) && value > MAX_SHAPE {
        return Err(Error::usage(format!(
            "in {signature}, {expected_name} must be at most 10,000"
        )));
    }
    match (name, expected_name) {
        ("scale", "rate") if value != 0.0 => Ok(value.recip()),
        ("scale", "rate") => Err(Error::usage("the scale must be above 0")),
        ("", "rate") if value != 1.0 => Err(Error::usage(format!(
            "{text} is ambiguous: Stan and R take a rate, and MATLAB and SciPy a scale"
        ))
        .with_hint(format!("write rate={text} or scale={text}"))),
        _ if name.is_empty() || name == expected_name => Ok(value),
        _ => Err(Error::usage(format!(
            "{signature} takes {expected_name} there, not {}",
            quote_text(name)
        ))),
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::{LN_2, PI, TAU};

    use super::*;

    fn parse_density_text(text: &str) -> Density {
        Prior::parse(&format!("x={text}")).unwrap().density
    }

    #[test]
    fn targets_may_contain_commas_parentheses_and_equals_signs() {
        let text =
            "sd(log(trial)) = half_normal(0.2), cue=a,b:x=Normal(0, sd=1),a~age=cauchy(0,1),";
        let priors = Prior::parse_list(text).unwrap();
        let targets: Vec<_> = priors.iter().map(|prior| &prior.target).collect();
        assert_eq!(targets, ["sd(log(trial))", "cue=a,b:x", "a~age"]);
    }

    #[test]
    fn log_densities_match_their_closed_forms_and_central_differences() {
        let cases = [
            ("normal(1,2)", -0.5 * 0.375f64.powi(2) - (2.0 * TAU.sqrt()).ln()),
            ("half-normal(2)", -0.5 * 0.125f64.powi(2) - (2.0 * TAU.sqrt()).ln() + LN_2),
            ("cauchy(1,2)", -(2.0 * PI * (1.0 + 0.375f64.powi(2))).ln()),
            ("student-t(2,0,1)", -1.5 * 2.0625f64.ln()),
            ("beta(2,3)", (12.0f64 * 0.25 * 0.75 * 0.75).ln()),
            ("gamma(2,scale=0.5)", -0.5),
            ("exponential(rate=2)", LN_2 - 0.5),
            ("uniform(0,2)", -LN_2),
        ];
        for (text, expected) in cases {
            let density = parse_density_text(text);
            let (actual, derivative) = density.compute_log_density(0.25);
            let [below, above] =
                [0.25 - 1e-6, 0.25 + 1e-6].map(|x| density.compute_log_density(x).0);
            assert!((actual - expected).abs() < 1e-12, "{text}: {actual}");
            assert!((derivative - (above - below) / 2e-6).abs() < 1e-7, "{text}");
        }
    }

    #[test]
    fn quantiles_are_those_of_the_truncated_density() {
        let positive_limits = [0.0, f64::INFINITY];
        let cases =
            [("cauchy(0,3)", 3.0), ("half-normal(1)", 0.6744897502), ("exponential(1)", LN_2)];
        for (text, expected) in cases {
            let median = parse_density_text(text).compute_quantile(0.5, positive_limits);
            assert!((median - expected).abs() < 1e-8, "{text}: {median}");
        }
    }

    #[test]
    fn errors_name_their_cause() {
        let cases = [
            ("sr.gamma", "has the form"),
            ("sr.gamma=0.5", "has the form"),
            ("x=norml(0,1)", "did you mean"),
            ("x=normal(0)", "takes 2 numbers, not 1"),
            ("x=normal(0,0)", "sd must be above 0"),
            ("x=normal(nan,1)", "not a number"),
            ("x=gamma(4.82,0.88)", "rate=0.88 or scale=0.88"),
            ("x=uniform(1,1)", "below upper"),
            ("x=normal(sd=1,mean=0)", "takes mean there"),
            ("x=beta(1,1),x=beta(2,2)", "twice"),
        ];
        for (text, expected) in cases {
            let message = Prior::parse_list(text).unwrap_err().to_string().to_lowercase();
            assert!(message.contains(expected), "{text}: {message}");
        }
    }
}
