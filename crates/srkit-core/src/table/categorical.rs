//! A column of labels as integer codes.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;

use super::Label;
use super::states::States;
use super::temporal::TemporalLevels;
use crate::simd::SimdLevel;

/// The code of a missing cell.
pub const MISSING: u32 = u32::MAX;

/// A column of labels: the distinct levels, and for each row the index of its level.
#[derive(Clone, Debug, Default)]
pub struct Categorical {
    levels: Arc<[Label]>,
    codes: Vec<u32>,
    /// The ordered levels that a categorical type declares, including unused ones.
    categories: Option<Arc<[Label]>>,
}

impl Categorical {
    /// Creates a column whose levels are distinct, all used, and in natural order.
    ///
    /// `codes` index `levels`. A level of `None`, or an out-of-range code, is a missing value.
    pub fn new(levels: Vec<Option<Label>>, mut codes: Vec<u32>) -> Self {
        let mut new_codes = vec![MISSING; levels.len()];
        let is_used = find_used_levels(&codes, levels.len());
        let mut retained_levels: Vec<_> = levels
            .into_iter()
            .enumerate()
            .filter_map(|(old_code, level)| Some((level.filter(|_| is_used[old_code])?, old_code)))
            .collect();
        retained_levels.sort();
        let mut sorted_levels: Vec<Label> = Vec::with_capacity(retained_levels.len());
        for (level, old_code) in retained_levels {
            if sorted_levels.last() != Some(&level) {
                sorted_levels.push(level);
            }
            new_codes[old_code] = sorted_levels.len() as u32 - 1;
        }
        recode(&mut codes, &new_codes);
        Self::from_levels(sorted_levels.into(), codes)
    }

    /// Creates a column with `levels` unchanged, in any order and used or not, as result tables
    /// need.
    pub fn from_levels(levels: Arc<[Label]>, codes: Vec<u32>) -> Self {
        Self { levels, codes, categories: None }
    }

    /// Declares the column to be categorical, with these ordered `categories`. Repeated ones count
    /// once.
    #[must_use]
    pub fn with_categories(self, categories: impl IntoIterator<Item = Label>) -> Self {
        let mut encoder = Encoder::<Label>::default();
        for category in categories {
            encoder.encode(&category);
        }
        Self { categories: Some(encoder.into_keys().into()), ..self }
    }

    /// Returns the categories, if the column's type declares them.
    pub fn get_categories(&self) -> Option<&Arc<[Label]>> {
        self.categories.as_ref()
    }

    /// Returns the categories of `columns` in order of first appearance, if every column declares
    /// some.
    pub fn merge_categories<'a>(
        columns: impl IntoIterator<Item = &'a Self>,
    ) -> Option<Arc<[Label]>> {
        let lists: Vec<_> = columns.into_iter().map(Self::get_categories).collect::<Option<_>>()?;
        Self::default()
            .with_categories(lists.into_iter().flat_map(|list| list.iter().cloned()))
            .categories
    }

    /// Replaces each level and category by the result of `convert_level`, where `None` is missing.
    #[must_use]
    pub fn map_levels(self, convert_level: impl Fn(&Label) -> Option<Label>) -> Self {
        let mapped_column = Self::new(self.levels.iter().map(&convert_level).collect(), self.codes);
        match self.categories {
            Some(categories) => {
                mapped_column.with_categories(categories.iter().filter_map(convert_level))
            }
            None => mapped_column,
        }
    }

    /// Returns the rows at `row_indices`, without unused levels. An out-of-range index yields a
    /// missing cell.
    #[must_use]
    pub fn select_rows(&self, row_indices: &[usize]) -> Self {
        let codes = row_indices
            .iter()
            .map(|&row| self.codes.get(row).copied().unwrap_or(MISSING))
            .collect();
        let selected_column = Self::new(self.levels.iter().cloned().map(Some).collect(), codes);
        Self { categories: self.categories.clone(), ..selected_column }
    }

    /// Whether every level is a date, or every level is a time of day or a duration.
    pub fn is_temporal(&self) -> bool {
        TemporalLevels::parse(&self.levels).is_some()
    }

    /// Returns for each row the element of `level_values` at its code, or NaN for a missing cell.
    pub(super) fn expand_values(&self, level_values: &[f64]) -> Vec<f64> {
        self.codes
            .iter()
            .map(|&code| level_values.get(code as usize).copied().unwrap_or(f64::NAN))
            .collect()
    }

    /// Encodes `labels`, in which `None` is a missing value.
    pub fn from_labels(labels: impl IntoIterator<Item = Option<Label>>) -> Self {
        let mut encoder = Encoder::<Label>::default();
        let codes = labels
            .into_iter()
            .map(|label| label.map_or(MISSING, |label| encoder.encode(&label)))
            .collect();
        Self::new(encoder.into_keys().into_iter().map(Some).collect(), codes)
    }

    /// Encodes `numbers` as labels, in which NaN is a missing value.
    pub(crate) fn from_floats(numbers: &[f64]) -> Self {
        let mut encoder = Encoder::<u64>::default();
        let codes = numbers.iter().map(|number| encoder.encode(&number.to_bits())).collect();
        Self::new(
            encoder.into_keys().into_iter().map(f64::from_bits).map(Label::from_f64).collect(),
            codes,
        )
    }

    /// Encodes `integers`. If their range is narrow, it uses offsets instead of hashing.
    pub fn from_integers<T: Copy + Into<i64>>(integers: &[T]) -> Self {
        let iter_values = || integers.iter().map(|&integer| integer.into());
        let simd_level = SimdLevel::default();
        let (min_value, max_value) = simd_level.vectorize(
            #[inline(always)]
            || {
                iter_values().fold((i64::MAX, i64::MIN), |(min_value, max_value), value| {
                    (min_value.min(value), max_value.max(value))
                })
            },
        );
        let max_dense_range = (integers.len() as u64).clamp(1 << 10, 1 << 30);
        if integers.is_empty() || max_value.abs_diff(min_value) > max_dense_range {
            let mut encoder = Encoder::<i64>::default();
            let codes = iter_values().map(|integer| encoder.encode(&integer)).collect();
            return Self::new(
                encoder.into_keys().into_iter().map(|key| Some(Label::Int(key))).collect(),
                codes,
            );
        }
        let mut codes = vec![0; integers.len()];
        simd_level.vectorize(
            #[inline(always)]
            || {
                codes
                    .iter_mut()
                    .zip(iter_values())
                    .for_each(|(code, value)| *code = value.wrapping_sub(min_value) as u32);
            },
        );
        let is_used = find_used_levels(&codes, max_value.abs_diff(min_value) as usize + 1);
        let mut levels = Vec::with_capacity(is_used.len().min(1 << 10));
        let mut new_codes = vec![MISSING; is_used.len()];
        for offset in (0..is_used.len()).filter(|&offset| is_used[offset]) {
            new_codes[offset] = levels.len() as u32;
            levels.push(Label::Int(min_value + offset as i64));
        }
        if levels.len() < is_used.len() {
            recode(&mut codes, &new_codes);
        }
        Self::from_levels(levels.into(), codes)
    }

    /// Concatenates the rows of `parts`.
    pub fn concatenate(mut parts: Vec<Self>) -> Self {
        if parts.len() == 1 {
            return parts.remove(0);
        }
        let states = States::union(parts.iter().map(Self::levels));
        let categories = Self::merge_categories(&parts);
        let mut codes = Vec::with_capacity(parts.iter().map(|part| part.codes.len()).sum());
        for part in parts {
            codes.extend(part.into_positions(&states));
        }
        Self { levels: states.labels().clone(), codes, categories }
    }

    /// Returns the labels that the codes index.
    pub fn levels(&self) -> &Arc<[Label]> {
        &self.levels
    }

    /// Returns for each row the index of its level, or [`MISSING`].
    pub fn codes(&self) -> &[u32] {
        &self.codes
    }

    /// Returns the label in `row`, unless it is missing.
    pub fn get(&self, row: usize) -> Option<&Label> {
        self.levels.get(self.codes[row] as usize)
    }

    /// Returns the first row with a missing value.
    pub fn find_missing_row(&self) -> Option<usize> {
        self.codes.iter().position(|&code| code == MISSING)
    }

    /// Returns the first row whose label fails `is_valid`, and that label.
    pub fn find_invalid_row(&self, is_valid: impl Fn(&Label) -> bool) -> Option<(usize, &Label)> {
        let is_rejected: Vec<bool> = self.levels.iter().map(|level| !is_valid(level)).collect();
        if !is_rejected.contains(&true) {
            return None;
        }
        let row =
            self.codes.iter().position(|&code| is_rejected.get(code as usize) == Some(&true))?;
        Some((row, self.get(row)?))
    }

    /// Returns for each row the index of its label in `states`, or [`MISSING`].
    pub fn into_positions(mut self, states: &States) -> Vec<u32> {
        if !Arc::ptr_eq(&self.levels, states.labels()) && self.levels != *states.labels() {
            let state_indices: Vec<_> = self
                .levels
                .iter()
                .map(|level| states.find(level).map_or(MISSING, |index| index as u32))
                .collect();
            recode(&mut self.codes, &state_indices);
        }
        self.codes
    }
}

fn find_used_levels(codes: &[u32], level_count: usize) -> Vec<bool> {
    let mut is_used = vec![false; level_count];
    // Most sequences contain every level early, and then the remaining codes need not be read.
    for chunk in codes.chunks((level_count * 4).max(128)) {
        for &code in chunk {
            if let Some(flag) = is_used.get_mut(code as usize) {
                *flag = true;
            }
        }
        if !is_used.contains(&false) {
            break;
        }
    }
    is_used
}

fn recode(codes: &mut [u32], new_codes: &[u32]) {
    for code in codes {
        *code = new_codes.get(*code as usize).copied().unwrap_or(MISSING);
    }
}

/// Assigns consecutive codes to keys in order of first appearance.
#[derive(Debug)]
pub struct Encoder<Key>(HashMap<Key, u32>);

impl<Key> Default for Encoder<Key> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<Key: Hash + Eq> Encoder<Key> {
    /// Returns the code of `key`, which is copied only if it is new.
    #[inline]
    pub fn encode<Borrowed>(&mut self, key: &Borrowed) -> u32
    where
        Borrowed: Hash + Eq + ToOwned<Owned = Key> + ?Sized,
        Key: Borrow<Borrowed>,
    {
        if let Some(&code) = self.0.get(key) {
            return code;
        }
        let code = self.0.len() as u32;
        self.0.insert(key.to_owned(), code);
        code
    }

    /// Returns the number of distinct keys.
    pub fn count_keys(&self) -> usize {
        self.0.len()
    }

    /// Returns the keys, in the order of their codes.
    pub fn into_keys(self) -> Vec<Key> {
        let mut entries: Vec<_> = self.0.into_iter().collect();
        entries.sort_unstable_by_key(|(_, code)| *code);
        entries.into_iter().map(|(key, _)| key).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrow_and_wide_integer_ranges_have_the_same_codes() {
        for integers in [[3, 1, 2, 1], [9, -4, 0, -4], [i64::MAX, i64::MIN, 0, i64::MIN]] {
            let categorical = Categorical::from_integers(&integers);
            assert_eq!(categorical.codes(), [2, 0, 1, 0]);
            assert_eq!(categorical.get(0), Some(&Label::Int(integers[0])));
        }
    }

    #[test]
    fn nan_is_missing_and_both_zeros_are_one_level() {
        assert_eq!(
            Categorical::from_floats(&[0.5, f64::NAN, -0.0, 0.0]).codes(),
            [1, MISSING, 0, 0]
        );
    }

    #[test]
    fn a_column_of_numbers_stacks_onto_one_of_text() {
        let text = Categorical::from_labels(["2", "end"].map(|name| Some(name.into())));
        let concatenated_column =
            Categorical::concatenate(vec![Categorical::from_integers(&[10, 2]), text]);
        assert_eq!(concatenated_column.levels()[..], ["2", "10", "end"].map(Label::from));
        assert_eq!(concatenated_column.codes(), [1, 0, 0, 2]);
    }
}
