//! An ordered set of labels.

use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};

use super::Label;
use crate::message::{alternatives, quote_text};
use crate::{Error, Result};

/// Distinct labels in a fixed order: the rows and columns of a matrix. Cloning is cheap.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub struct States {
    labels: Arc<[Label]>,
    #[serde(skip)]
    index_by_label: Arc<OnceLock<HashMap<Label, u32>>>,
}

impl States {
    /// Creates states in the order of `labels`.
    ///
    /// # Errors
    ///
    /// Fails if a label is repeated.
    pub fn new(labels: impl Into<Arc<[Label]>>) -> Result<Self> {
        let states = Self::new_unchecked(labels.into());
        let mut seen_labels = HashSet::default();
        match states.labels.iter().find(|label| !seen_labels.insert(*label)) {
            Some(label) => {
                Err(Error::data(format!("the state {} is listed twice", quote_text(label))))
            }
            None => Ok(states),
        }
    }

    /// Creates `state_count` states labelled with consecutive integers from `first_number`.
    pub fn numbered(first_number: i64, state_count: usize) -> Self {
        Self::new_unchecked(
            (0..state_count).map(|offset| Label::Int(first_number + offset as i64)).collect(),
        )
    }

    /// Returns the union of `lists` in natural order. Each list must be distinct and sorted.
    ///
    /// If one list holds numbers and another text, as when only the column `to` contains `end`, a
    /// number is the same state as the text that represents it.
    pub fn union<'a>(lists: impl IntoIterator<Item = &'a Arc<[Label]>>) -> Self {
        let mut lists: Vec<_> = lists.into_iter().collect();
        lists.dedup();
        if let [single_list] = lists[..] {
            return Self::new_unchecked(single_list.clone());
        }
        let (text_lists, numeric_lists): (Vec<_>, Vec<_>) =
            lists.into_iter().partition(|list| list.iter().any(Label::is_text));
        let mut labels: Vec<Label> =
            text_lists.iter().flat_map(|list| list.iter().cloned()).collect();
        let is_all_text = !labels.is_empty() && labels.iter().all(Label::is_text);
        let text_states = Self::new_unchecked(labels.clone().into());
        // The number 1.1 is a different state from the text `1.10`.
        let has_text_match =
            |label: &Label| match text_states.find(label).map(|index| &text_states.labels[index]) {
                Some(Label::Text(text)) if matches!(label, Label::Float(_)) => {
                    !Label::has_significant_spelling(text)
                }
                other => other.is_some(),
            };
        let new_labels = numeric_lists
            .iter()
            .flat_map(|list| list.iter())
            .filter(|label| !has_text_match(label));
        labels.extend(
            new_labels
                .map(|label| if is_all_text { label.to_string().into() } else { label.clone() }),
        );
        labels.sort();
        labels.dedup();
        Self::new_unchecked(labels.into())
    }

    pub(crate) fn new_unchecked(labels: Arc<[Label]>) -> Self {
        Self { labels, index_by_label: Arc::default() }
    }

    /// Returns the labels, in order.
    pub fn labels(&self) -> &Arc<[Label]> {
        &self.labels
    }

    /// Returns the number of states.
    pub fn len(&self) -> usize {
        self.labels.len()
    }

    /// Whether there are no states.
    pub fn is_empty(&self) -> bool {
        self.labels.is_empty()
    }

    /// Returns the index of `label`. Without an exact match, a label matches the text that
    /// represents it.
    pub fn find(&self, label: &Label) -> Option<usize> {
        // Consecutive integers are found by subtraction, so that a million of them need no hash
        // map.
        if let (Label::Int(number), Some(Label::Int(first_number))) = (label, self.labels.first())
            && let Some(index) =
                number.checked_sub(*first_number).and_then(|offset| usize::try_from(offset).ok())
            && self.labels.get(index) == Some(label)
        {
            return Some(index);
        }
        let indices = self.index_by_label.get_or_init(|| {
            let mut indices: HashMap<_, _> = self.labels.iter().cloned().zip(0..).collect();
            let mut aliased_labels: Vec<_> = self
                .labels
                .iter()
                .zip(0..)
                .filter(|(label, _)| !matches!(label, Label::Int(_) | Label::Float(_)))
                .collect();
            // The number 1.1 must match `1.1` in preference to `1.10`.
            aliased_labels.sort_by_key(|(label, _)| match label {
                Label::Text(text) => Label::has_significant_spelling(text),
                _ => false,
            });
            for (label, index) in aliased_labels {
                if let Some(alias) = convert_to_alias(label) {
                    indices.entry(alias).or_insert(index);
                }
            }
            indices
        });
        let find_non_text_alias = || {
            convert_to_alias(label)
                .and_then(|alias| indices.get(&alias))
                .filter(|&&index| !self.labels[index as usize].is_text())
        };
        indices.get(label).or_else(find_non_text_alias).map(|&index| index as usize)
    }

    /// Returns the index of `label`.
    ///
    /// # Errors
    ///
    /// Fails, suggesting the closest match, if `label` is not a state.
    pub fn position(&self, label: &Label) -> Result<usize> {
        self.find(label).ok_or_else(|| self.create_unknown_state_error(label))
    }

    /// Returns the index of each of `labels`.
    ///
    /// # Errors
    ///
    /// Fails if a label is not a state.
    pub fn positions(&self, labels: &[Label]) -> Result<Vec<usize>> {
        labels.iter().map(|label| self.position(label)).collect()
    }

    /// Returns the labels at `indices`.
    pub fn select(&self, indices: &[usize]) -> Vec<Label> {
        indices.iter().map(|&index| self.labels[index].clone()).collect()
    }

    /// Creates the error for a `label` that is not a state.
    pub fn create_unknown_state_error(&self, label: &Label) -> Error {
        Error::data(format!("there is no state {}", quote_text(label))).with_hint(alternatives(
            &label.to_string(),
            "states",
            &self.labels,
        ))
    }

    /// Returns for each state whether it is one of `labels`.
    ///
    /// # Errors
    ///
    /// Fails if a label is not a state.
    pub fn create_mask(&self, labels: &[Label]) -> Result<Vec<bool>> {
        let mut mask = vec![false; self.len()];
        for label in labels {
            mask[self.position(label)?] = true;
        }
        Ok(mask)
    }
}

/// Converts text to the number or Boolean that it represents, and any other label to text.
fn convert_to_alias(label: &Label) -> Option<Label> {
    match label {
        Label::Text(text) => Label::parse_number(text).or_else(|| Label::parse_bool(text)),
        other => Some(other.to_string().into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_and_numbers_match_each_other() {
        assert_eq!(States::numbered(1, 5).find(&"3.0".into()), Some(2));
        let text = States::new(["end", "7", "007"].map(Label::from)).unwrap();
        assert_eq!(text.find(&Label::Int(7)), Some(1));
        assert_eq!(text.find(&"007".into()), Some(2));
        assert_eq!(text.find(&"07".into()), None);
    }

    #[test]
    fn a_number_does_not_merge_with_text_that_has_a_trailing_zero() {
        let (text, numbers) = (
            ["1.10", "1.2"].map(Label::from).into(),
            [Label::Float(1.1), Label::Float(1.2)].into(),
        );
        let states = States::union([&text, &numbers]);
        assert_eq!(states.labels()[..], ["1.1", "1.2", "1.10"].map(Label::from));
        let reversed_states = States::new(["1.10", "1.1"].map(Label::from)).unwrap();
        assert_eq!(reversed_states.find(&Label::Float(1.1)), Some(1));
    }

    #[test]
    fn a_repeated_state_is_rejected() {
        assert!(States::new([Label::Int(1), Label::Int(2), Label::Float(1.0)]).is_err());
        assert!(States::new([Label::Int(2), Label::Int(3), Label::Int(2)]).is_err());
    }
}
