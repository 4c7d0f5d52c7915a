//! Each subject's trials, in order.
//!
//! A trial is one of the subject's rows. A slot is one option of a trial, or the trial itself if
//! the response is not a choice.

use std::ops::Range;

use srkit_core::markov::{NamedColumn, split_groups};
use srkit_core::table::{Categorical, Label, Table};
use srkit_core::{Error, Result};

use super::columns::{find_option_column, to_label_column};
use super::model_spec::ModelSpec;

/// One subject's trials, in the order of the table.
#[derive(Clone, Debug, Default)]
pub(crate) struct SubjectTrials {
    /// The subject's index in the model.
    pub subject_index: usize,
    /// Each trial's row in the table.
    pub rows: Vec<usize>,
    pub starts_episode: Vec<bool>,
    /// The indices of the trials, other than the first, before which the learners are reset. Each
    /// starts an episode.
    pub reset_indices: Vec<usize>,
    /// Each trial's chosen option. It is empty unless the response is a choice.
    pub chosen_options: Vec<Option<usize>>,
    /// The number of slots in a trial: the number of `--options`, or 1.
    pub options_per_trial: usize,
}

/// The position of one trial in a subject's data.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Trial {
    /// The index among the subject's trials.
    pub index: usize,
    /// The slot of option 0. The slots of the other options follow it.
    pub first_slot: usize,
    pub starts_episode: bool,
}

impl SubjectTrials {
    /// Splits the table by subject. Returns the subjects' labels, in natural order, and their
    /// trials. `response` is the name of the response column.
    pub fn split_by_subject(
        model_spec: &ModelSpec,
        response: &str,
    ) -> Result<(Vec<Vec<Label>>, Vec<Self>)> {
        let ModelSpec { table, options, file_start_rows, .. } = model_spec;
        let subject_columns = read_label_columns(table, "subject", &options.subject)?;
        let episode_columns = read_label_columns(table, "episode", &options.episode)?;
        check_complete(table, "subject", &subject_columns, |_| true)?;
        // A row without a response, such as one of instructions, may lie between episodes.
        let has_response =
            |row| table.column(response).is_none_or(|column| column.get(row).is_some());
        check_complete(table, "episode", &episode_columns, has_response)?;
        let reset_columns = read_label_columns(table, "reset", &options.reset)?;
        check_complete(table, "reset", &reset_columns, |_| true)?;

        let (labels, subject_indices) = split_groups(&subject_columns);
        let options_per_trial = options.options.len().max(1);
        let mut subjects: Vec<_> = (0..labels.len())
            .map(|subject| Self { subject_index: subject, options_per_trial, ..Self::default() })
            .collect();
        let find_file = |row: usize| file_start_rows.partition_point(|&start| start <= row);
        for row in 0..table.row_count() {
            let trials =
                &mut subjects[subject_indices.as_ref().map_or(0, |indices| indices[row] as usize)];
            let mut continues_episode = false;
            if let Some(&previous_row) = trials.rows.last() {
                let is_unchanged = |column: &NamedColumn<Categorical>| {
                    column.values.codes()[previous_row] == column.values.codes()[row]
                };
                if reset_columns.iter().all(is_unchanged) {
                    continues_episode = find_file(previous_row) == find_file(row)
                        && episode_columns.iter().all(is_unchanged);
                } else {
                    trials.reset_indices.push(trials.rows.len());
                }
            }
            trials.starts_episode.push(!continues_episode);
            trials.rows.push(row);
        }
        Ok((labels, subjects))
    }

    pub fn slot_count(&self) -> usize {
        self.rows.len() * self.options_per_trial
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Trial> {
        self.iter_range(0..self.rows.len())
    }

    /// Iterates over the ranges of trials between resets of the learners.
    pub fn iter_segments(&self) -> impl Iterator<Item = Range<usize>> {
        let starts = std::iter::once(0).chain(self.reset_indices.iter().copied());
        let ends = self.reset_indices.iter().copied().chain([self.rows.len()]);
        starts.zip(ends).map(|(start, end)| start..end)
    }

    #[inline]
    pub fn iter_range(&self, indices: Range<usize>) -> impl Iterator<Item = Trial> {
        indices.clone().zip(&self.starts_episode[indices]).map(|(index, &starts_episode)| Trial {
            index,
            first_slot: index * self.options_per_trial,
            starts_episode,
        })
    }

    /// Returns the option that was chosen in `trial`, if the response is a choice and not missing.
    #[inline]
    pub fn get_chosen_option(&self, trial: Trial) -> Option<usize> {
        self.chosen_options.get(trial.index).copied().flatten()
    }

    /// Iterates over each slot's row in the table and its option.
    pub fn iterate_slots(&self) -> impl Iterator<Item = (usize, usize)> {
        self.rows
            .iter()
            .flat_map(|&row| (0..self.options_per_trial).map(move |option| (row, option)))
    }

    /// Returns the row in the table and the option of `slot`.
    pub fn locate_slot(&self, slot: usize) -> (usize, usize) {
        (self.rows[slot / self.options_per_trial], slot % self.options_per_trial)
    }
}

/// Reads the columns called `names`, which the command's `option` lists, as labels.
fn read_label_columns(
    table: &Table,
    option: &str,
    names: &[String],
) -> Result<Vec<NamedColumn<Categorical>>> {
    names.iter().map(|name| find_option_column(table, option, name).map(to_label_column)).collect()
}

/// Fails if one of the `columns` of `option` is missing in a row for which `is_required` holds.
fn check_complete(
    table: &Table,
    option: &str,
    columns: &[NamedColumn<Categorical>],
    is_required: impl Fn(usize) -> bool,
) -> Result<()> {
    for column in columns {
        if let Some(row) =
            (0..table.row_count()).find(|&row| column.values.get(row).is_none() && is_required(row))
        {
            let message =
                format!("the cell is missing, and every row needs a value for `--{option}`");
            return Err(Error::data(message)
                .with_location(table.row_locations.format_cell_location(row, &column.name)));
        }
    }
    Ok(())
}
