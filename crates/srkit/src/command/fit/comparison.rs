//! The `compare` command.

use srkit_core::check::find_duplicate;
use srkit_core::message::{format_count, quote_text};
use srkit_core::{Error, Result, Runner};
use srkit_fit::{CompareOptions, Comparison, compare_fits};

use super::result::Fit;
use crate::output::Listing;

/// Compares named `fits` to the same rows. [`srkit_fit::compare_fits`] describes the columns.
///
/// # Errors
///
/// Two fits have the same name, or [`srkit_fit::compare_fits`] fails.
pub fn compare(
    fits: &[(String, Fit)],
    options: CompareOptions,
    runner: &Runner,
) -> Result<Listing> {
    check_distinct_names(fits)?;
    let inner_fits: Vec<_> = fits.iter().map(|(name, fit)| (name.clone(), &fit.inner)).collect();
    let Comparison { table, notes } = compare_fits(&inner_fits, options, runner)?;
    let (_, first_fit) = &fits[0];
    let mut summary = format!(
        "Compared {} of {}",
        format_count(fits.len(), "fit"),
        format_count(first_fit.estimates().count_fitted_subjects(), "subject")
    );
    for (name, _) in fits.iter().filter(|(_, fit)| !fit.estimates().converged) {
        summary += &format!("; {name} did not converge");
    }
    for (name, fit) in fits {
        let sampler = fit.estimates().sampler.as_ref();
        if let Some(sampler) = sampler.filter(|sampler| sampler.divergence_count > 0) {
            let count_text = format_count(sampler.divergence_count, "divergent transition");
            summary += &format!("; {name} has {count_text}");
        }
    }
    for note in notes {
        summary += &format!("; {note}");
    }
    let inputs = fits.iter().flat_map(|(_, fit)| fit.model.input_paths.clone()).collect();
    Ok(Listing { table, summary, inputs })
}

/// Checks that the named `fits` have different names.
///
/// # Errors
///
/// A name occurs twice.
pub(crate) fn check_distinct_names<T>(fits: &[(String, T)]) -> Result<()> {
    match find_duplicate(fits.iter().map(|(name, _)| name)) {
        Some(name) => Err(Error::usage(format!("two fits are called {}", quote_text(name)))),
        None => Ok(()),
    }
}
