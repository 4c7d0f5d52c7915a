//! Selects the part of an SR that tables and figures contain.

use srkit_core::markov::States;
use srkit_core::{Error, Result};

use super::metadata::SweepMetadata;
use super::options::Selection;

/// A [`Selection`] whose labels are resolved to indices.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ResolvedSelection {
    Matrix,
    Rows(Vec<usize>),
    Columns(Vec<usize>),
    Values,
}

impl Selection {
    /// Resolves the labels against `metadata`. Returns `None` if no field is set.
    pub(super) fn resolve_view(
        &self,
        metadata: &SweepMetadata,
    ) -> Result<Option<ResolvedSelection>> {
        let find_indices = |labels, states: &States, option: &str| {
            states.positions(labels).map_err(|error| error.with_location(option))
        };
        Ok(match (&self.rows[..], &self.columns[..], &self.reward) {
            ([], [], None) => None,
            ([], [], Some(_)) => Some(ResolvedSelection::Values),
            (rows, [], None) => {
                Some(ResolvedSelection::Rows(find_indices(rows, &metadata.states, "`--rows`")?))
            }
            ([], columns, None) => Some(ResolvedSelection::Columns(find_indices(
                columns,
                metadata.column_states(),
                "`--columns`",
            )?)),
            _ => return Err(Error::usage("give only one of `--rows`, `--columns` and `--reward`")),
        })
    }
}

/// Returns at most `max_count` indices in `0..length`, one from each of as many equal strata.
///
/// The offsets within the strata follow a golden-ratio sequence, so that the indices do not align
/// on a grid.
pub(crate) fn sample_spaced_indices(max_count: usize, length: usize) -> Vec<usize> {
    let stratum_count = max_count.min(length);
    let sample_stratum = |stratum: usize| {
        let start = stratum * length / stratum_count;
        let end = (stratum + 1) * length / stratum_count;
        let fraction = (0.3 + 0.618 * stratum as f64).fract();
        start + (fraction * (end - start) as f64) as usize
    };
    (0..stratum_count).map(sample_stratum).collect()
}
