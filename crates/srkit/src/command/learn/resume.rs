//! Initial values for learning: a standard matrix, the user's matrix, or a saved SR.

use foldhash::{HashMap, HashSet};
use srkit_core::markov::{EncodedSequence, Experience, Observations, States};
use srkit_core::message::{format_count, format_quoted_list, quote_text};
use srkit_core::table::Label;
use srkit_core::td::{Setting, Start, TdConfig};
use srkit_core::{Error, Result, Runner};

use super::config::LearnConfig;
use super::options::Init;
use crate::successor::Successor;

/// Returns the key that groups are matched by. It is text, because a column may be text in one file
/// and numeric in the next.
fn format_group_key(group: &[Label]) -> Vec<String> {
    group.iter().map(Label::to_string).collect()
}

impl LearnConfig {
    /// Returns the union of `observed_labels` and those that `get_labels` reads from a saved
    /// SR.
    pub fn merge_saved_labels(
        &self,
        observed_labels: States,
        get_labels: impl Fn(&Successor) -> &States,
    ) -> States {
        let Some(saved_labels) =
            self.get_saved_sweep().map(|saved_sweep| get_labels(&saved_sweep[0]))
        else {
            return observed_labels;
        };
        if observed_labels.labels().iter().all(|label| saved_labels.find(label).is_some()) {
            return saved_labels.clone();
        }
        let mut sorted_labels = saved_labels.labels().to_vec();
        sorted_labels.sort();
        States::union([&sorted_labels.into(), observed_labels.labels()])
    }

    /// Returns the actions, if the SR is over states and actions.
    pub fn resolve_actions(&self, observations: &Observations) -> Result<Option<States>> {
        if self.get_saved_sweep().is_some_and(|saved_sweep| {
            saved_sweep[0].actions().is_some() != observations.action.is_some()
        }) {
            return Err(Error::usage(
                "give `--action` if and only if the SR given as `--init` was learned with it",
            ));
        }
        let Some(column) = &observations.action else { return Ok(None) };
        let observed_actions = States::union([column.values.levels()]);
        if observed_actions.is_empty() {
            return Err(Error::data(format!(
                "the column {} holds no action",
                quote_text(&column.name)
            )));
        }
        Ok(Some(self.merge_saved_labels(observed_actions, |saved_sr| {
            saved_sr.actions().unwrap_or(saved_sr.states())
        })))
    }

    /// Adds the saved groups that `experience` lacks, so that resuming loses none.
    pub fn add_saved_groups(
        &self,
        experience: &mut Experience,
        group_columns: &[String],
    ) -> Result<()> {
        let Some(saved_sweep) = self.get_saved_sweep() else { return Ok(()) };
        let is_grouped = has_several_groups(saved_sweep)
            || (!group_columns.is_empty() && !saved_sweep[0].group().is_empty());
        if !is_grouped {
            return Ok(());
        }
        if saved_sweep[0].by().len() != group_columns.len() {
            return Err(Error::usage(format!(
                "the SR given as `--init` was learned by {}, so `--by` must match",
                format_quoted_list(saved_sweep[0].by())
            )));
        }
        let mut group_keys: HashSet<_> =
            experience.groups.iter().map(|group| format_group_key(group)).collect();
        let missing_members =
            saved_sweep.iter().filter(|member| group_keys.insert(format_group_key(member.group())));
        let mut grouped_sequences: Vec<_> =
            experience.groups.drain(..).zip(experience.sequences.drain(..)).collect();
        grouped_sequences.extend(
            missing_members.map(|member| (member.group().to_vec(), EncodedSequence::default())),
        );
        grouped_sequences.sort_by(|(left, _), (right, _)| left.cmp(right));
        (experience.groups, experience.sequences) = grouped_sequences.into_iter().unzip();
        Ok(())
    }

    /// Validates `init` against `states` and `actions`, and returns its initializer.
    pub fn create_initializer<'a>(
        &'a self,
        td_config: &'a TdConfig,
        states: &States,
        actions: Option<&States>,
    ) -> Result<Initializer<'a>> {
        let mut initializer = Initializer {
            config: self,
            td_config,
            saved_members: HashMap::default(),
            state_indices: Vec::new(),
            action_indices: vec![0],
        };
        match &self.init {
            Init::Matrix(values)
                if values.len() != td_config.row_count() * td_config.state_count()
                    || values.iter().any(|value| !(-1e100..1e100).contains(value)) =>
            {
                let shape = format!(
                    "{} and {}",
                    format_count(td_config.row_count(), "row"),
                    format_count(td_config.state_count(), "column")
                );
                return Err(Error::usage(format!(
                    "a matrix given as `--init` must have {shape} of finite numbers"
                )));
            }
            Init::Saved(saved) => {
                initializer.state_indices =
                    states.positions(saved[0].states().labels()).map_err(|error| {
                        error.with_location("the states must include those of `--init`")
                    })?;
                if let (Some(saved_actions), Some(actions)) = (saved[0].actions(), actions) {
                    initializer.action_indices = actions.positions(saved_actions.labels())?;
                }
                for member in saved.iter() {
                    initializer
                        .saved_members
                        .entry(format_group_key(member.group()))
                        .or_default()
                        .push(member);
                }
            }
            _ => {}
        }
        Ok(initializer)
    }
}

fn has_several_groups(saved_sweep: &[Successor]) -> bool {
    saved_sweep.iter().any(|member| member.group() != saved_sweep[0].group())
}

/// Writes the initial matrix and rewards of each member of a sweep.
pub(super) struct Initializer<'a> {
    config: &'a LearnConfig,
    td_config: &'a TdConfig,
    /// The members of the saved sweep, by group key.
    saved_members: HashMap<Vec<String>, Vec<&'a Successor>>,
    /// The current index of each saved state.
    state_indices: Vec<usize>,
    /// The current index of each saved action.
    action_indices: Vec<usize>,
}

impl Initializer<'_> {
    /// Initializes `matrix`, which must be zeroed, and `rewards` unless that is empty.
    pub fn write_initial_values(
        &self,
        group: &[Label],
        parameters: Setting,
        matrix: &mut [f64],
        rewards: &mut [f64],
        runner: &Runner,
    ) -> Result<()> {
        let td_config = self.td_config;
        let copy_row = |row: &mut [f64], full_row: &[f64]| {
            let states = (0..td_config.column_count())
                .filter_map(|column| td_config.get_column_state(column));
            for (state, value) in states.zip(row) {
                *value = full_row[state];
            }
        };
        match &self.config.init {
            Init::Start(initialization) => {
                initialization.fill(matrix, td_config, parameters.gamma)?
            }
            Init::Matrix(values) => {
                let full_rows = values.chunks(td_config.state_count());
                for (row, full_row) in matrix.chunks_mut(td_config.column_count()).zip(full_rows) {
                    copy_row(row, full_row);
                }
            }
            Init::Saved(_) | Init::File(_) => {
                Start::default_for(td_config.count).fill(matrix, td_config, parameters.gamma)?
            }
        }
        if let Some(member) = self.find_saved_member(group, parameters)? {
            let counts = member.with_probability(false)?.matrix(runner)?;
            let mut full_row = vec![0.0; td_config.state_count()];
            let row_indices = self.state_indices.iter().flat_map(|state| {
                self.action_indices
                    .iter()
                    .map(move |action| state * td_config.rows_per_state + action)
            });
            for (row_index, saved_row) in row_indices.zip(counts.chunks(self.state_indices.len())) {
                for (&state, &count) in self.state_indices.iter().zip(saved_row) {
                    full_row[state] = count;
                }
                copy_row(
                    &mut matrix[row_index * td_config.column_count()..][..td_config.column_count()],
                    &full_row,
                );
            }
            if !rewards.is_empty() {
                for (&state, &reward) in
                    self.state_indices.iter().zip(member.rewards().unwrap_or_default())
                {
                    rewards[state] = reward;
                }
            }
        }
        td_config.fix_terminal_rows(matrix);
        Ok(())
    }

    /// Returns the saved SR for `group` and `parameters`. A rate that is constant across the saved
    /// SRs matches any value, and an SR without a group matches any group.
    fn find_saved_member(
        &self,
        group: &[Label],
        parameters: Setting,
    ) -> Result<Option<&Successor>> {
        if self.saved_members.is_empty() {
            return Ok(None);
        }
        let ungrouped_members = if group.is_empty() {
            self.saved_members.values().next()
        } else {
            self.saved_members.get(&Vec::new())
        };
        let Some(members) = self.saved_members.get(&format_group_key(group)).or(ungrouped_members)
        else {
            return Ok(None);
        };
        let Setting { alpha, gamma, lambda } = parameters;
        let matches_rate =
            |get_rate: fn(&Successor) -> Option<f64>, expected: f64, member: &Successor| {
                get_rate(member) == Some(expected)
                    || members.iter().all(|other| get_rate(other) == get_rate(member))
            };
        let matching_member = members.iter().find(|member| {
            matches_rate(Successor::alpha, alpha, member)
                && matches_rate(|member| Some(member.gamma()), gamma, member)
                && matches_rate(Successor::lambda, lambda, member)
        });
        match matching_member {
            Some(member) => Ok(Some(member)),
            None => Err(Error::usage(format!(
                "the sweep given as `--init` has no SR at alpha {alpha}, gamma {gamma} and \
                 lambda {lambda}"
            ))),
        }
    }
}
