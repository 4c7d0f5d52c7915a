//! The reward of each state.

use std::path::{Path, PathBuf};

use srkit_core::markov::States;
use srkit_core::message::{format_count, quote_text};
use srkit_core::table::{ColumnType, Label, Source};
use srkit_core::{Error, Result, Runner};
use srkit_files::ReadOptions;

use super::header::Header;

/// Rewards for states. A state that is not named has a reward of 0.
pub enum Rewards {
    /// A file with the columns `state` and `reward`, or with just two columns in that order.
    File(PathBuf),
    /// A table with those columns, in memory.
    Table(Box<dyn Source>),
    /// Pairs of a state and its reward.
    Named(Vec<(Label, f64)>),
    /// A reward for every state, in the order of the states.
    Vector(Vec<f64>),
    /// Rewards under the index 0, 1, 2 and so on, as in a pandas Series. If every index is a state,
    /// it names that state. Otherwise they are a [`Rewards::Vector`].
    Indexed(Vec<f64>),
}

impl Rewards {
    pub(crate) fn path(&self) -> Option<&Path> {
        if let Self::File(path) = self { Some(path) } else { None }
    }

    /// Opens a file with `options`. Any other source is returned unchanged.
    pub(crate) fn open(self, options: &ReadOptions) -> Result<Self> {
        Ok(if let Self::File(path) = self {
            Self::Table(options.open(&path)?.into_source())
        } else {
            self
        })
    }

    pub(crate) fn into_vector(self, states: &States, runner: &Runner) -> Result<Vec<f64>> {
        match self {
            Self::File(path) => {
                read_reward_table(srkit_files::open(&path)?.into_source(), states, runner)
            }
            Self::Table(source) => read_reward_table(source, states, runner),
            Self::Named(pairs) => {
                let mut rewards = vec![None; states.len()];
                for (state, reward) in &pairs {
                    assign_reward(&mut rewards, states, state, *reward)?;
                }
                Ok(rewards.into_iter().map(Option::unwrap_or_default).collect())
            }
            Self::Indexed(rewards) => {
                let pairs: Vec<_> = (0..).map(Label::Int).zip(rewards.iter().copied()).collect();
                let are_indices_states =
                    pairs.iter().all(|(index, _)| states.find(index).is_some());
                if are_indices_states { Self::Named(pairs) } else { Self::Vector(rewards) }
                    .into_vector(states, runner)
            }
            Self::Vector(rewards) if rewards.len() != states.len() => Err(Error::data(format!(
                "{} given for {}",
                format_count(rewards.len(), "reward"),
                format_count(states.len(), "state")
            ))),
            Self::Vector(rewards) => match rewards.iter().position(|reward| !reward.is_finite()) {
                Some(index) => Err(create_non_finite_error(&states.labels()[index])),
                None => Ok(rewards),
            },
        }
    }
}

fn read_reward_table(
    source: Box<dyn Source>,
    states: &States,
    runner: &Runner,
) -> Result<Vec<f64>> {
    let mut header = Header::read(source, &["state", "reward"], runner)?;
    let names = match &header.list_unrequested_names()[..] {
        [first, second]
            if (second.parse::<f64>().is_err() || second == "0" || !header.is_present())
                && !first.eq_ignore_ascii_case("reward")
                && !second.eq_ignore_ascii_case("state") =>
        {
            [first.clone(), second.clone()]
        }
        _ => ["state".into(), "reward".into()],
    };
    header.request_column(&names[0], ColumnType::Labels)?;
    header.request_column(&names[1], ColumnType::Numbers)?;
    let mut columns = header.into_columns(runner)?;
    let (labels, values) = (columns.take_labels(), columns.take_numbers()?);
    let mut rewards = vec![None; states.len()];
    for (row, &reward) in values.values.iter().enumerate() {
        let state = labels.values.get(row).ok_or_else(|| Error::data("the state is missing"));
        state
            .and_then(|state| assign_reward(&mut rewards, states, state, reward))
            .map_err(|error| error.with_location(columns.row_locations.format_row_location(row)))?;
    }
    Ok(rewards.into_iter().map(Option::unwrap_or_default).collect())
}

fn assign_reward(
    rewards: &mut [Option<f64>],
    states: &States,
    state: &Label,
    reward: f64,
) -> Result<()> {
    match rewards[states.position(state)?].replace(reward) {
        _ if !reward.is_finite() => Err(create_non_finite_error(state)),
        Some(previous) if previous != reward => Err(Error::data(format!(
            "the state {} has two rewards, {previous} and {reward}",
            quote_text(state)
        ))),
        _ => Ok(()),
    }
}

fn create_non_finite_error(state: &Label) -> Error {
    Error::data(format!("the reward of the state {} is missing or infinite", quote_text(state)))
}
