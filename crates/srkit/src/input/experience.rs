//! Reads the sequences that subjects observed before their trials.

use std::path::PathBuf;

use srkit_core::markov::States;
use srkit_core::message::format_quoted_list;
use srkit_core::table::ColumnType;
use srkit_core::{Error, Result, Runner};
use srkit_files::ReadOptions;
use srkit_fit::{TransitionSource, TrialOptions};

use super::data::{STATE_COLUMNS, assign_part_indices};
use super::header::contains_name;
use super::rows::NO_ORDER;
use super::{ColumnNames, Data, InputOptions, RowSelector};

/// The sequences of `--experience`.
pub(crate) struct Experience {
    pub transition_source: TransitionSource,
    /// The names of its table's columns.
    pub column_names: Vec<String>,
    /// A note that lists the columns that were ignored.
    pub note: Option<String>,
    pub files: Vec<PathBuf>,
}

impl Data {
    /// Reads sequences as `learn` does. The model's subject, episode, order and filter columns
    /// apply if they are present.
    pub(crate) fn read_experience(
        self,
        options: &TrialOptions,
        selector: &RowSelector,
        read_options: &ReadOptions,
        runner: &Runner,
    ) -> Result<Experience> {
        let (mut data, mut names, mut file_starts) = (self, ColumnNames::default(), Vec::new());
        let (mut column_names, mut note, mut files) = (Vec::new(), None, Vec::new());
        let mut input_options = InputOptions::default();
        if matches!(data, Self::Files(_) | Self::Table(_)) {
            let mut input =
                data.read_all_columns(&[], &|_| ColumnType::Labels, read_options, runner)?;
            column_names = input.table.names();
            let selector = selector.retain_columns(|name| contains_name(&column_names, name));
            names = find_columns(&column_names, options, &selector)
                .map_err(|error| error.with_location(&input.source))?;
            let state_names =
                names.state.clone().map_or(vec!["from".into(), "to".into()], |state| vec![state]);
            let used_names = [&state_names[..], &names.by, &names.episode].concat();
            let is_unused =
                |name: &&String| !contains_name(&used_names, name) && !selector.uses_column(name);
            let unused_names: Vec<_> = column_names.iter().filter(is_unused).collect();
            note = (!unused_names.is_empty()).then(|| {
                format!("`--experience` leaves out {}", format_quoted_list(&unused_names))
            });
            if let Some(note) = &note {
                runner.warn(&format!(
                    "{note}; if a column separates sequences, name it in `--episode`"
                ));
            }
            if let Some(selection) = selector.with_episodes(&names.episode).select(
                &input.table,
                &input.file_starts,
                runner,
            )? {
                (input.table, input.file_starts) =
                    (input.table.select_rows(&selection.row_indices), selection.file_starts);
            }
            input_options.order = vec![NO_ORDER.into()];
            (data, files, file_starts) =
                (Self::Table(Box::new(input.table)), input.files, input.file_starts);
        }
        let (mut observations, _) =
            data.read_observations(&names, &names.by, &input_options, runner)?;
        if !file_starts.is_empty() {
            observations.part_indices = assign_part_indices(
                &file_starts,
                observations.state_columns()[0].values.codes().len(),
            );
        }
        let states = if options.states.is_empty() {
            observations.list_observed_states()
        } else {
            States::new(options.states.clone())?
        };
        let experience = observations.encode(&states, None, &vec![false; states.len()])?;
        if experience.counts.transition_count == 0 {
            return Err(Error::data("there is no transition to learn from"));
        }
        let sequences = experience
            .groups
            .into_iter()
            .zip(experience.sequences.into_iter().map(|track| track.visits))
            .collect();
        Ok(Experience {
            transition_source: TransitionSource::Experience {
                states: states.labels().clone(),
                sequences,
            },
            column_names,
            note,
            files,
        })
    }
}

/// Assigns a role to each of `column_names` that has one: subject, episode or state.
fn find_columns(
    column_names: &[String],
    options: &TrialOptions,
    selector: &RowSelector,
) -> Result<ColumnNames> {
    let retain_present = |names: &[String]| -> Vec<_> {
        names.iter().filter(|name| contains_name(column_names, name)).cloned().collect()
    };
    let mut names = ColumnNames {
        by: retain_present(&options.subject),
        episode: retain_present(&[&options.episode[..], &["episode".into()]].concat()),
        ..ColumnNames::default()
    };
    if !names.by.is_empty() && names.by.len() < options.subject.len() {
        return Err(Error::data(format!(
            "only {} of the `--subject` columns is there; give all or none",
            format_quoted_list(&names.by)
        )));
    }
    if !contains_name(column_names, "from") && !contains_name(column_names, "to") {
        let has_role = |name: &String| {
            contains_name(&names.by, name)
                || contains_name(&names.episode, name)
                || selector.uses_column(name)
        };
        let candidates: Vec<_> = column_names.iter().filter(|name| !has_role(name)).collect();
        names.state = match (
            STATE_COLUMNS.iter().find(|name| contains_name(column_names, name)),
            &candidates[..],
        ) {
            (Some(&name), _) => Some(name.into()),
            (None, &[name]) => Some(name.clone()),
            _ => {
                let error = Error::data(format!(
                    "the states could be in any of the columns {}",
                    format_quoted_list(column_names)
                ));
                return Err(error.with_hint("call two of them from and to, or one state"));
            }
        };
    }
    Ok(names)
}
