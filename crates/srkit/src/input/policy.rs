//! Reads a policy: the probability of each action in each state of a world.

use std::path::{Path, PathBuf};

use srkit_agents::{PROBABILITY_TOLERANCE, TabularMdp};
use srkit_core::message::{alternatives, quote_text};
use srkit_core::table::{ColumnType, Source};
use srkit_core::{Error, ErrorKind, Result, Runner};

use super::header::Header;

/// A policy, or a table from which one is read.
#[derive(Default)]
pub enum PolicySource {
    /// Every available action has the same probability.
    #[default]
    Uniform,
    /// The optimal policy, with ties split evenly.
    Optimal,
    /// A file with the columns `state`, `action` and optionally `probability`.
    File(PathBuf),
    /// A table with those columns, in memory.
    Table(Box<dyn Source>),
}

impl From<&Path> for PolicySource {
    /// Returns the built-in policy `uniform` or `optimal`, or else a file.
    fn from(name: &Path) -> Self {
        match name.to_str() {
            Some("uniform") => Self::Uniform,
            Some("optimal") => Self::Optimal,
            _ => Self::File(name.into()),
        }
    }
}

impl PolicySource {
    /// Returns the probability of each state-action pair, and a description of the policy. Its
    /// file, if any, is appended to `inputs`.
    pub(crate) fn read(
        self,
        mdp: &TabularMdp,
        gammas: &[f64],
        inputs: &mut Vec<PathBuf>,
        runner: &Runner,
    ) -> Result<(Vec<f64>, String)> {
        match (self, gammas) {
            (Self::Uniform, _) => Ok((mdp.create_uniform_policy(), "the uniform policy".into())),
            (Self::Optimal, &[gamma]) => {
                srkit_core::check::check_gamma(gamma)?;
                let estimated_nanos = 1e3 * mdp.space().pair_count() as f64;
                Ok((
                    runner.run("Planning", estimated_nanos, |context| {
                        mdp.compute_optimal_policy(gamma, context)
                    })?,
                    "the optimal policy".into(),
                ))
            }
            (Self::Optimal, _) => {
                Err(Error::usage("the optimal policy depends on gamma, so it takes only one"))
            }
            (Self::Table(source), _) => read_policy_table(source, mdp, runner),
            (Self::File(path), _) => {
                let input = srkit_files::open(&path).map_err(|error| match error.kind() {
                    ErrorKind::Io(std::io::ErrorKind::NotFound) => error.with_hint(alternatives(
                        &path.to_string_lossy(),
                        "built-in policies",
                        &["uniform", "optimal"],
                    )),
                    _ => error,
                })?;
                inputs.push(path);
                read_policy_table(input.into_source(), mdp, runner)
            }
        }
    }
}

fn read_policy_table(
    source: Box<dyn Source>,
    mdp: &TabularMdp,
    runner: &Runner,
) -> Result<(Vec<f64>, String)> {
    let mut header = Header::read(source, &["state", "action"], runner)?;
    let (space, name, has_probability) =
        (mdp.space(), header.source_name(), header.has_column("probability"));
    header.request_column("state", ColumnType::Labels)?;
    header.request_column("action", ColumnType::Labels)?;
    if has_probability {
        header.request_column("probability", ColumnType::Numbers)?;
    }
    let mut columns = header.into_columns(runner)?;
    let (states, actions) = (columns.take_labels().values, columns.take_labels().values);
    let probabilities =
        if has_probability { columns.take_numbers()?.values } else { vec![1.0; columns.row_count] };
    let mut policy = vec![0.0; space.pair_count()];
    for (row, &probability) in probabilities.iter().enumerate() {
        let pair = match (states.get(row), actions.get(row)) {
            _ if !(0.0..=1.0 + PROBABILITY_TOLERANCE).contains(&probability) => {
                Err(Error::data("the probability must be from 0 to 1"))
            }
            (Some(state), Some(action)) => space
                .states()
                .position(state)
                .and_then(|state| space.find_pair_by_label(state, action)),
            _ => Err(Error::data("the state or the action is missing")),
        };
        let pair = pair
            .map_err(|error| error.with_location(columns.row_locations.format_row_location(row)))?;
        policy[pair] += probability;
    }
    for state in (0..space.states().len()).filter(|&state| !mdp.is_terminal(state)) {
        let state_policy = &mut policy[space.get_pairs(state)];
        let sum: f64 = state_policy.iter().sum();
        if (sum - 1.0).abs() > PROBABILITY_TOLERANCE {
            let (state, sum) =
                (quote_text(&space.states().labels()[state]), (sum * 1e6).round() / 1e6);
            return Err(Error::data(format!(
                "the probabilities in the state {state} sum to {sum}, not 1"
            ))
            .with_location(name));
        }
        for probability in state_policy {
            *probability /= sum;
        }
    }
    Ok((policy, format!("the policy in {name}")))
}
