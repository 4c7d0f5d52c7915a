//! Splitting rows by the values of some columns.

use std::borrow::Cow;

use crate::markov::NamedColumn;
use crate::table::{Categorical, Encoder, Label, MISSING};

/// Returns the combinations of labels that occur in `columns`, in natural order, and each row's
/// index among them. A row with a missing label is in no group. If `columns` is empty, all rows are
/// in one group.
pub fn split_groups(
    columns: &[NamedColumn<Categorical>],
) -> (Vec<Vec<Label>>, Option<Cow<'_, [u32]>>) {
    let Some((first_column, other_columns)) = columns.split_first() else {
        return (vec![Vec::new()], None);
    };
    let mut groups: Vec<_> =
        first_column.values.levels().iter().map(|level| vec![level.clone()]).collect();
    let mut group_indices = Cow::Borrowed(first_column.values.codes());
    for NamedColumn { values, .. } in other_columns {
        let mut encoder = Encoder::<(u32, u32)>::default();
        let pairs = group_indices.iter().copied().zip(values.codes().iter().copied());
        let codes = pairs.map(|pair| {
            if pair.0 == MISSING || pair.1 == MISSING { MISSING } else { encoder.encode(&pair) }
        });
        let codes: Vec<u32> = codes.collect();
        let mut pairs: Vec<_> = encoder.into_keys().into_iter().zip(0..).collect();
        pairs.sort_unstable();
        let mut ranks = vec![0; pairs.len()];
        for (rank, (_, code)) in (0..).zip(&pairs) {
            ranks[*code] = rank;
        }
        group_indices = codes
            .iter()
            .map(|&code| ranks.get(code as usize).copied().unwrap_or(MISSING))
            .collect();
        let extend_labels = |(group, level): (u32, u32)| {
            [&groups[group as usize][..], &values.levels()[level as usize..][..1]].concat()
        };
        groups = pairs.iter().map(|(pair, _)| extend_labels(*pair)).collect();
    }
    (groups, Some(group_indices))
}
