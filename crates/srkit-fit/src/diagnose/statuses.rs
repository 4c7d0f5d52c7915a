//! Warnings about the subjects whose fits are missing or unreliable.

use srkit_core::message::{format_count, format_integer, format_quoted_list};

use crate::data::format_subject_name;
use crate::estimate::{Status, SubjectFit};
use crate::model::Model;

/// A warning counts its subjects instead of naming them if there are more than this.
const MAX_NAMED_SUBJECTS: usize = 5;

/// The warning for a status. The list of subjects goes between `prefix` and `suffix`.
struct StatusWarning {
    status: Status,
    prefix: &'static str,
    suffix: &'static str,
}

const STATUS_WARNINGS: [StatusWarning; 7] = [
    StatusWarning {
        status: Status::NoRows,
        prefix: "There is no fit",
        suffix: ", with no scored rows.",
    },
    StatusWarning {
        status: Status::Constant,
        prefix: "There is no fit",
        suffix: ", with a constant response.",
    },
    StatusWarning {
        status: Status::TooFewRows,
        prefix: "There is no fit",
        suffix: ", with fewer scored rows than parameters.",
    },
    StatusWarning {
        status: Status::Failed,
        prefix: "The fit failed",
        suffix: ": the terms fit the responses exactly, or a learner diverges.",
    },
    StatusWarning {
        status: Status::Separated,
        prefix: "The responses separate perfectly",
        suffix: ", so the maximum-likelihood weights are infinite. There is an nll, but no \
                 estimates.",
    },
    StatusWarning {
        status: Status::NotConverged,
        prefix: "The optimiser did not converge",
        suffix: ".",
    },
    StatusWarning {
        status: Status::Bound,
        prefix: "An estimate lies on a bound",
        suffix: ", where the data do not identify it. A hierarchical fit, or fewer free rates, \
                 may help.",
    },
];

/// Returns a warning for each status other than [`Status::Ok`] among the `fits`, and for
/// unidentified and divergent weights.
pub(super) fn warn_of_subject_fits(model: &Model, fits: &[SubjectFit]) -> Vec<String> {
    let mut warnings = Vec::new();
    for StatusWarning { status, prefix, suffix } in STATUS_WARNINGS {
        if let Some(subjects) = format_subject_clause(model, fits, |fit| fit.status == status) {
            warnings.push(format!("{prefix}{subjects}{suffix}"));
        }
    }
    if let Some(subjects) = format_subject_clause(model, fits, |fit| !fit.unidentified.is_empty()) {
        let names = format_parameter_names(model, fits, |fit| &fit.unidentified);
        warnings.push(format!(
            "Some weights are missing{subjects}, because a category was never observed or terms \
             are collinear: {names}."
        ));
    }
    if let Some(subjects) =
        format_subject_clause(model, fits, |fit| !fit.divergent_weights.is_empty())
    {
        let names = format_parameter_names(model, fits, |fit| &fit.divergent_weights);
        let consequence = if fits.len() == 1 { "" } else { ", and the group table omits them" };
        warnings.push(format!(
            "Some weights grow without limit as a rate approaches its bound{subjects}: {names}. \
             Their magnitudes are arbitrary{consequence}."
        ));
    }
    warnings
}

/// Formats the subjects whose fits satisfy `predicate`, as in " for 2 subjects (…)". The clause is
/// empty if the model has one subject. Returns `None` if no fit satisfies it.
fn format_subject_clause(
    model: &Model,
    fits: &[SubjectFit],
    predicate: impl Fn(&SubjectFit) -> bool,
) -> Option<String> {
    let matching_subjects = model.subjects().zip(fits).filter(|(_, fit)| predicate(fit));
    let names: Vec<String> =
        matching_subjects.map(|(labels, _)| format_subject_name(labels)).collect();
    if names.is_empty() {
        None
    } else if fits.len() == 1 {
        Some(String::new())
    } else if names.len() > MAX_NAMED_SUBJECTS {
        Some(format!(
            " for {} of {}",
            format_integer(names.len()),
            format_count(fits.len(), "subject")
        ))
    } else {
        Some(format!(
            " for {} ({})",
            format_count(names.len(), "subject"),
            format_quoted_list(&names)
        ))
    }
}

/// Formats the names of the parameters that `get_indices` returns for any of the `fits`.
fn format_parameter_names(
    model: &Model,
    fits: &[SubjectFit],
    get_indices: fn(&SubjectFit) -> &[usize],
) -> String {
    let names: Vec<_> = (0..model.parameters().len())
        .filter(|index| fits.iter().any(|fit| get_indices(fit).contains(index)))
        .map(|index| &model.parameters()[index].name)
        .collect();
    format_quoted_list(&names)
}
