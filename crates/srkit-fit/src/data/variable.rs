//! The values of one name in a formula.

use std::collections::HashSet;
use std::sync::Arc;

use srkit_core::markov::States;
use srkit_core::table::MISSING;

/// The limit on the magnitude of a number in the data, which keeps sums of squares finite.
pub(crate) const MAX_MAGNITUDE: f64 = 1e100;

/// The values of one column, or for `option` those of each column of options.
#[derive(Clone, Debug)]
pub(crate) struct Variable<T>(Arc<[Vec<T>]>);

impl<T> FromIterator<Vec<T>> for Variable<T> {
    fn from_iter<I: IntoIterator<Item = Vec<T>>>(columns: I) -> Self {
        Self(columns.into_iter().collect())
    }
}

impl<T: Copy> Variable<T> {
    /// Creates a variable whose value for each row and option is `compute_value(row, option)`.
    pub fn from_fn(
        row_count: usize,
        option_count: usize,
        mut compute_value: impl FnMut(usize, usize) -> T,
    ) -> Self {
        (0..option_count)
            .map(|option| (0..row_count).map(|row| compute_value(row, option)).collect())
            .collect()
    }

    /// Returns the value in `row` of the table. A single column ignores `option`.
    #[inline]
    pub fn get(&self, row: usize, option: usize) -> T {
        self.0[if self.varies_by_option() { option } else { 0 }][row]
    }

    /// Whether the variable has one column for each option.
    pub fn varies_by_option(&self) -> bool {
        self.0.len() > 1
    }

    pub fn column_count(&self) -> usize {
        self.0.len()
    }

    pub fn map<U>(&self, convert_value: impl Fn(T) -> U) -> Variable<U> {
        self.0.iter().map(|values| values.iter().copied().map(&convert_value).collect()).collect()
    }
}

impl Variable<u32> {
    pub fn count_distinct_codes(&self) -> usize {
        self.0.iter().flatten().collect::<HashSet<_>>().len()
    }
}

/// A categorical variable.
#[derive(Clone, Debug)]
pub(crate) struct CodedVariable {
    pub levels: States,
    /// Indices into `levels`, or [`MISSING`].
    pub codes: Variable<u32>,
}

/// Converts `code` to a number, which is NaN for [`MISSING`].
pub(crate) fn decode_as_number(code: u32) -> f64 {
    if code == MISSING { f64::NAN } else { code.into() }
}
