//! Applying `--fix` and `--tie` to a model's terms, family and regressors.

use srkit_core::message::{alternatives, quote_text};
use srkit_core::{Error, Result};

use super::regressor::{Product, Regressor};
use crate::data::TrialOptions;
use crate::family::{FamilyParameterMap, ParameterSource};
use crate::parameter::{Constraint, Constraints, Parameter, ParameterLayout, ParameterRole, Scale};
use crate::term::Term;

/// A parameter that a constraint can name.
struct Candidate {
    parameter: Parameter,
    /// A phrase for its role. Only parameters of one role can be tied.
    role: &'static str,
    /// The value that its term holds it at.
    fixed_value: Option<f64>,
}

/// Checks the constraints of `options` against all of a model's parameters.
///
/// # Errors
///
/// A constraint names no parameter, contradicts the formula, or ties parameters whose ranges or
/// roles differ.
pub(super) fn check_constraints(
    options: &TrialOptions,
    constraints: &Constraints,
    terms: &[Term],
    family_parameters: &[Parameter],
    regressors: &[Regressor],
) -> Result<()> {
    let term_parameters = terms.iter().flat_map(Term::list_parameters);
    let mut candidates: Vec<_> = term_parameters
        .map(|(parameter, fixed_value)| Candidate {
            parameter,
            role: "a learner's parameter",
            fixed_value,
        })
        .collect();
    for parameter in family_parameters.iter().cloned() {
        candidates.push(Candidate {
            parameter,
            role: "a parameter of the family",
            fixed_value: None,
        });
    }
    for regressor in regressors {
        let parameter = Parameter::new(&regressor.name, Scale::Weight);
        candidates.push(Candidate { parameter, role: "a weight", fixed_value: None });
    }
    let find_candidate = |name: &str| {
        candidates.iter().find(|candidate| candidate.parameter.name == name).ok_or_else(|| {
            let names: Vec<_> =
                candidates.iter().map(|candidate| &candidate.parameter.name).collect();
            Error::usage(format!("there is no parameter {}", quote_text(name)))
                .with_hint(alternatives(name, "parameters", &names))
        })
    };
    for (name, _) in &options.fix {
        let result = find_candidate(name).and_then(|candidate| check_value(candidate, constraints));
        result.map_err(|error| error.with_location("`--fix`"))?;
    }
    let check_tie = |name: &str, target_name: &str| {
        let (candidate, target) = (find_candidate(name)?, find_candidate(target_name)?);
        check_tie(candidate, target, constraints)?;
        check_value(candidate, constraints)
    };
    for (name, target_name) in &options.tie {
        check_tie(name, target_name).map_err(|error| error.with_location("`--tie`"))?;
    }
    Ok(())
}

/// Checks that `candidate` can take the value that its constraint gives it.
fn check_value(candidate: &Candidate, constraints: &Constraints) -> Result<()> {
    let Candidate { parameter, fixed_value, .. } = candidate;
    match (constraints.get(&parameter.name), *fixed_value) {
        (Some(&Constraint::Fixed(value)), None) => parameter.check_value(value),
        (Some(&Constraint::Fixed(value)), Some(term_value)) if value == term_value => Ok(()),
        (Some(_), Some(term_value)) => Err(Error::usage(format!(
            "{} is already fixed at {term_value} by its term",
            quote_text(&parameter.name)
        ))),
        _ => Ok(()),
    }
}

fn check_tie(candidate: &Candidate, target: &Candidate, constraints: &Constraints) -> Result<()> {
    let [name, target_name] = [candidate, target].map(|side| quote_text(&side.parameter.name));
    let (scale, target_scale) = (candidate.parameter.scale, target.parameter.scale);
    if scale != target_scale && !(scale.is_bounded() && target_scale.is_bounded()) {
        return Err(Error::usage(format!(
            "{name} and {target_name} have different ranges: one is {}, and the other {}",
            scale.describe_range(),
            target_scale.describe_range()
        )));
    }
    if candidate.role != target.role {
        let message = format!("{name} is {}, and {target_name} is {}", candidate.role, target.role);
        return Err(Error::usage(message));
    }
    match target.fixed_value {
        Some(value) if constraints.get(&target.parameter.name).is_none() => {
            Err(Error::usage(format!("{target_name} is fixed at {value}, so it is not estimated"))
                .with_hint("set it to free in the formula"))
        }
        _ => Ok(()),
    }
}

/// Merges the `regressors` whose weights are tied, and removes those whose weights are fixed.
/// Returns the offset: the products of the latter, each multiplied by its weight.
pub(super) fn constrain_regressors(
    regressors: &mut Vec<Regressor>,
    constraints: &Constraints,
) -> Vec<Product> {
    let mut offset = Vec::new();
    // The regressors with a learned term are first, so a sum that has one takes its index.
    for mut regressor in std::mem::take(regressors) {
        if let Some(&Constraint::Fixed(weight)) = constraints.get(&regressor.name) {
            if weight != 0.0 {
                offset.push(regressor.into_product(weight));
            }
            continue;
        }
        regressor.name = constraints.find_root(&regressor.name).into();
        let is_tied = |other: &&mut Regressor| {
            other.name == regressor.name && constraints.is_root(&regressor.name)
        };
        match regressors.iter_mut().find(is_tied) {
            Some(sum) => sum.tied_products.push(regressor.into_product(1.0)),
            None => regressors.push(regressor),
        }
    }
    offset
}

/// Returns the layout of the estimated parameters, and the map from those of the family to all of
/// the `family_parameters`.
pub(super) fn build_layout(
    terms: &[Term],
    family_parameters: Vec<Parameter>,
    regressors: &[Regressor],
    constraints: &Constraints,
) -> (ParameterLayout, FamilyParameterMap) {
    let mut entries: Vec<(ParameterRole, Parameter)> = Vec::new();
    // Returns the index in `entries` of the root of `parameter`, which its first use appends.
    let mut add_parameter = |role, parameter: Parameter| {
        let name = constraints.find_root(&parameter.name);
        let index =
            entries.iter().position(|(_, other)| other.name == name && constraints.is_root(name));
        let Some(index) = index else {
            entries.push((role, Parameter::new(name, parameter.scale)));
            return entries.len() - 1;
        };
        // A discount that is tied to a fraction keeps its narrower range.
        if parameter.scale == Scale::Discount {
            entries[index].1.scale = parameter.scale;
        }
        index
    };
    let mut term_arguments = Vec::new();
    for (term_index, term) in terms.iter().enumerate() {
        let role = ParameterRole::Learner { term_index };
        term_arguments.push(
            term.list_free_parameters().map(|parameter| add_parameter(role, parameter)).collect(),
        );
    }
    let (mut sources, mut first_index) = (Vec::new(), None);
    for parameter in family_parameters {
        if let Some(&Constraint::Fixed(value)) = constraints.get(&parameter.name) {
            sources.push(ParameterSource::Fixed(value));
            continue;
        }
        let is_bounded = parameter.scale.is_bounded();
        let role =
            if is_bounded { ParameterRole::BoundedFamily } else { ParameterRole::Dispersion };
        let index = add_parameter(role, parameter);
        sources.push(ParameterSource::Estimated(index - *first_index.get_or_insert(index)));
    }
    for regressor in regressors {
        let is_learned = !regressor.term_indices.is_empty();
        let role =
            if is_learned { ParameterRole::LearnedWeight } else { ParameterRole::FixedWeight };
        entries.push((role, Parameter::new(&regressor.name, Scale::Weight)));
    }
    (ParameterLayout::new(entries, term_arguments), FamilyParameterMap(sources))
}
