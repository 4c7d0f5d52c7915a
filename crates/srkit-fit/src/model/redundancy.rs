//! Regressors whose weights cannot be estimated, because they are 0 or are linear combinations of
//! others.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use srkit_core::Result;
use srkit_core::message::{format_quoted_list, quote_text};
use srkit_core::simd::SimdLevel;

use super::definition::Model;
use super::regressor::Regressor;
use super::subject::SubjectData;
use crate::basis::Basis;
use crate::revision::Revision;
use crate::term::{Term, TermOutput, TermWorkspace};

/// The values of every free parameter at which a learned term is tested for being identically 0.
const PROBE_VALUES: [f64; 2] = [0.5, 0.95];

/// For each redundant regressor's index, the warning that says why it is omitted.
pub(super) type RedundancyWarnings = BTreeMap<usize, String>;

/// Groups the indices of `regressors` by their learned terms. Within a group, linear dependence
/// does not depend on the parameters. [`Revision::V1`] examines only the group with no learned
/// term.
fn group_by_terms(regressors: &[Regressor], revision: Revision) -> Vec<Vec<usize>> {
    let mut groups: BTreeMap<Vec<usize>, Vec<usize>> = BTreeMap::new();
    for (index, regressor) in regressors.iter().enumerate() {
        if regressor.term_indices.is_empty()
            || (revision != Revision::V1 && regressor.is_single_product())
        {
            groups.entry(regressor.sort_terms()).or_default().push(index);
        }
    }
    groups.into_values().collect()
}

/// Orthogonalises the fixed parts of the regressors in `group`, over one subject's scored rows.
fn build_basis(subject: &SubjectData, group: &[usize]) -> Basis {
    let scored_slots = subject.list_scored_slots();
    let columns: Vec<_> =
        group.iter().map(|&index| subject.get_fixed_part(index, &scored_slots)).collect();
    Basis::from_columns(columns[0].len(), columns.iter().map(|column| &column[..]))
}

fn describe_omission(regressor: &Regressor, collinear_names: &[&String]) -> String {
    let reason = match collinear_names {
        [] => "it is 0 on every scored row".into(),
        names => format!("it is exactly collinear with {}", format_quoted_list(names)),
    };
    format!("{} was left out, because {reason}.", quote_text(&regressor.name))
}

/// Finds each regressor that is a linear combination of previous ones over all subjects' scored
/// rows.
pub(super) fn find_collinear_regressors(
    subjects: &[SubjectData],
    regressors: &[Regressor],
    revision: Revision,
) -> RedundancyWarnings {
    let mut omissions = RedundancyWarnings::new();
    'groups: for group in group_by_terms(regressors, revision) {
        let mut stacked_columns = vec![Vec::new(); group.len()];
        for subject in subjects {
            let basis = build_basis(subject, &group);
            // Full rank for one subject implies full rank for all together.
            if basis.rank() == group.len() {
                continue 'groups;
            }
            for (index, column) in stacked_columns.iter_mut().enumerate() {
                column.extend(basis.get_coordinates(index));
            }
        }
        let row_count = stacked_columns[0].len();
        let columns = stacked_columns.iter().map(Vec::as_slice);
        if Basis::from_columns(row_count, columns.clone()).rank() == group.len() {
            continue;
        }
        let basis = Basis::from_ordered(row_count, columns);
        for column in (0..group.len()).filter(|&column| !basis.is_independent(column)) {
            let dependencies = basis.find_dependencies(column);
            let names: Vec<_> =
                dependencies.into_iter().map(|other| &regressors[group[other]].name).collect();
            omissions.insert(group[column], describe_omission(&regressors[group[column]], &names));
        }
    }
    omissions
}

/// Finds each regressor with a learned term that is 0 on every scored row, such as a value term
/// without any reward.
pub(super) fn find_zero_learned_regressors(
    subjects: &[SubjectData],
    regressors: &[Regressor],
    terms: &[Term],
) -> Result<RedundancyWarnings> {
    let mut candidate_indices: Vec<usize> = (0..regressors.len())
        .filter(|&index| {
            !regressors[index].term_indices.is_empty() && regressors[index].is_single_product()
        })
        .collect();
    let mut workspaces: Vec<_> = terms.iter().map(|_| TermWorkspace::default()).collect();
    for probe_value in PROBE_VALUES {
        for subject in subjects {
            let mut outputs = BTreeMap::new();
            for &term_index in
                candidate_indices.iter().flat_map(|&index| &regressors[index].term_indices)
            {
                if let Entry::Vacant(entry) = outputs.entry(term_index) {
                    let term = &terms[term_index];
                    term.evaluate(
                        &subject.trials,
                        &*subject.term_inputs[term_index],
                        &vec![probe_value; term.list_free_parameters().count()],
                        false,
                        &mut workspaces[term_index],
                        SimdLevel::default(),
                        entry.insert(TermOutput::default()),
                    )?;
                }
            }
            let mut column = vec![0.0; subject.predictor_count()];
            candidate_indices.retain(|&index| {
                let mut slot_values = subject.learned_regressors[index][0]
                    .multipliers
                    .clone()
                    .unwrap_or_else(|| vec![1.0; subject.trials.slot_count()]);
                for term_index in &regressors[index].term_indices {
                    for (product, value) in slot_values.iter_mut().zip(outputs[term_index].values())
                    {
                        *product *= value;
                    }
                }
                subject.write_contrasts(&slot_values, &mut column);
                column.iter().all(|&value| value == 0.0)
            });
        }
    }
    Ok(candidate_indices
        .into_iter()
        .map(|index| (index, describe_omission(&regressors[index], &[])))
        .collect())
}

impl Model {
    /// Counts the weights that add nothing to the model of `subject`, such as those of levels that
    /// only other subjects have.
    pub(crate) fn count_redundant_weights(&self, subject: &SubjectData) -> usize {
        let groups = group_by_terms(&self.regressors, self.revision);
        groups.iter().map(|group| group.len() - build_basis(subject, group).rank()).sum()
    }
}
