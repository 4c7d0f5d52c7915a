//! `learn`: estimates the SR from observed states by temporal-difference (TD) learning.

mod config;
mod online;
mod options;
mod resume;

use std::sync::Arc;

use config::LearnConfig;
pub use online::Learner;
pub use options::{Init, LearnOptions};
use srkit_core::markov::{Experience, States};
use srkit_core::memory::{Buffer, check_available_memory};
use srkit_core::message::{format_count, quote_text};
use srkit_core::table::Categorical;
use srkit_core::{Error, Result, Runner, td};

use crate::input::{Data, GraphReadMode, LoadedGraph, warn_of_similar_labels};
use crate::output::Matrix;
use crate::successor::{Selection, Successor, SummarySource, Sweep, SweepMetadata};

const FILTER_HINT: &str = "to remove rows such as fixations without a break, use `--filter`";

/// Learns one SR for each group and each combination of alpha, gamma and lambda, in that order.
///
/// # Errors
///
/// Fails if the data cannot be read or holds no transition, if an option is out of range, if the
/// result would not fit in memory, or if learning diverges.
///
/// # Examples
///
/// ```
/// use srkit::{Data, LearnOptions, Runner, table::Categorical};
///
/// let (alpha, gamma, lambda) = (vec![1.0], vec![0.5], vec![1.0]);
/// let options = LearnOptions { alpha, gamma, lambda, ..Default::default() };
/// let data = Data::Sequence(Categorical::from_integers(&[0, 1, 2]));
/// let sr = srkit::learn(data, options, &Runner::default())?;
/// assert_eq!(sr[0].row(&0.into(), &Runner::default())?, [1.0, 0.5, 0.25]);
/// # Ok::<(), srkit::Error>(())
/// ```
pub fn learn(data: Data, mut options: LearnOptions, runner: &Runner) -> Result<Sweep> {
    let config = LearnConfig::new(&mut options)?;
    let graph = match options.graph.take() {
        Some(source) => {
            let graphs =
                source.read_graphs(&options.to_graph_options(), GraphReadMode::Layout, runner)?;
            Some(LoadedGraph::from(graphs))
        }
        None => None,
    };
    let (observations, mut input_summary) =
        data.read_observations(&options.table, &options.table.by, &options.input, runner)?;

    let states = match &graph {
        Some(loaded_graph) => loaded_graph.graph.states().clone(),
        None if !options.states.is_empty() => States::new(std::mem::take(&mut options.states))?,
        None => match Categorical::merge_categories(
            observations.state_columns().iter().map(|column| &column.values),
        ) {
            Some(categories) if config.get_saved_sweep().is_none() => States::new(categories)?,
            _ => config.merge_saved_labels(observations.list_observed_states(), Successor::states),
        },
    };
    warn_of_similar_labels(states.labels(), runner);
    for column in observations.by.iter().chain(&observations.episode).chain(&observations.action) {
        warn_of_similar_labels(column.values.levels(), runner);
    }
    let actions = config.resolve_actions(&observations)?;
    let (td_config, columns) =
        config.build_td_config(&states, actions.as_ref(), &options.columns)?;
    states.positions(&options.rows).map_err(|error| error.with_location("`--rows`"))?;
    let group_columns: Vec<String> =
        observations.by.iter().map(|column| column.name.clone()).collect();
    let add_memory_hint = |group_count: usize, error: Error| {
        let member_count = group_count * config.parameter_grid.len();
        error.with_hint(match &options.table.action {
            Some(name) if td_config.rows_per_state > states.len().max(member_count) => format!(
                "is the column {} continuous? If so, bin the values into actions",
                quote_text(name)
            ),
            _ => format_memory_hint(
                &input_summary.state_columns,
                &group_columns,
                member_count,
                &states,
            ),
        })
    };
    let describe_allocation = |member_count: usize| {
        let mut description = format!(
            "{} of {}",
            format_count(member_count, "SR"),
            format_count(states.len(), "state")
        );
        if let Some(actions) = &actions {
            description += &format!(" and {}", format_count(actions.len(), "action"));
        }
        description
    };
    // Checking one matrix before encoding also keeps the row count within the range of a code.
    check_available_memory(
        8.0 * td_config.row_count() as f64 * td_config.column_count().max(8) as f64,
        || describe_allocation(1),
    )
    .map_err(|error| add_memory_hint(0, error))?;

    let has_rewards = observations.reward.is_some()
        || config.get_saved_sweep().is_some_and(|saved_sweep| saved_sweep[0].rewards().is_some());
    if options.reward_alpha.is_some() && !has_rewards {
        return Err(Error::usage("`--reward-alpha` needs a column of `--reward`"));
    }
    let mut experience = observations.encode(&states, actions.as_ref(), &td_config.terminal)?;
    if experience.counts.transition_count == 0 {
        let mut error = Error::data("there is no transition to learn from")
            .with_hint("a transition needs two consecutive states within one episode and group");
        if experience.counts.missing_state_count > 0 && !input_summary.source.is_empty() {
            error = error
                .with_hint(format!("each row without a state breaks the sequence; {FILTER_HINT}"));
        }
        return Err(if input_summary.source.is_empty() {
            error
        } else {
            error.with_location(&input_summary.source)
        });
    }
    config.add_saved_groups(&mut experience, &group_columns)?;
    let Experience { groups, sequences, counts } = experience;
    if config.parameter_grid.iter().any(|parameters| parameters.gamma == 1.0) {
        for sequence in &sequences {
            td::check_episodic(sequence, &td_config, &states)?;
        }
    }

    let member_count = groups.len() * config.parameter_grid.len();
    let matrix_size = td_config.row_count() * td_config.column_count();
    let mut matrices =
        Buffer::zeros(&[groups.len(), config.parameter_grid.len(), matrix_size], || {
            describe_allocation(member_count)
        })
        .map_err(|error| add_memory_hint(groups.len(), error))?;
    let initializer = config.create_initializer(&td_config, &states, actions.as_ref())?;
    let mut rewards = Vec::new();
    for (index, matrix) in matrices.chunks_mut(matrix_size).enumerate() {
        let group_index = index / config.parameter_grid.len();
        let parameters = config.parameter_grid[index % config.parameter_grid.len()];
        let mut reward_estimates = vec![0.0; if has_rewards { states.len() } else { 0 }];
        initializer.write_initial_values(
            &groups[group_index],
            parameters,
            matrix,
            &mut reward_estimates,
            runner,
        )?;
        td::learn_rewards(
            &mut reward_estimates,
            &sequences[group_index].rewards,
            config.reward_alpha.unwrap_or(parameters.alpha),
        );
        if has_rewards {
            rewards.push(Arc::from(reward_estimates));
        }
    }
    runner.run(
        "Learning",
        td::estimate_nanos(&sequences, &config.parameter_grid, &td_config),
        |context| td::learn(&mut matrices, &sequences, &config.parameter_grid, &td_config, context),
    )?;

    input_summary.counts = counts;
    let missing_values = input_summary.describe_missing_values();
    if !missing_values.is_empty() && !input_summary.source.is_empty() {
        let hint =
            if counts.missing_state_count > 0 { format!("; {FILTER_HINT}") } else { String::new() };
        runner.warn(&format!("{}: {}{hint}", input_summary.source, missing_values.join("; ")));
    }
    let input_paths = input_summary
        .files
        .iter()
        .chain(&config.init_path)
        .chain(graph.iter().flat_map(|loaded_graph| &loaded_graph.file))
        .cloned()
        .collect();
    let summary = SummarySource::Data { input_summary, group_count: groups.len() };
    let metadata = Arc::new(SweepMetadata {
        actions,
        columns,
        group_columns,
        graph: graph.map(|loaded_graph| loaded_graph.graph),
        summary,
        input_paths,
        ..config.create_metadata(states)
    });
    let members =
        Matrix::split_buffer(matrices, member_count).enumerate().map(|(index, matrix)| {
            Successor::from_counts(
                metadata.clone(),
                groups[index / config.parameter_grid.len()].clone(),
                config.get_rates(index % config.parameter_grid.len()),
                matrix,
                rewards.get(index).cloned(),
                config.probability,
            )
        });
    Sweep::new(members.collect())
        .select(Selection { rows: options.rows, columns: options.columns, reward: None }, runner)
}

/// Returns advice on reducing a result of `member_count` SRs that does not fit in memory.
fn format_memory_hint(
    state_columns: &[String],
    group_columns: &[String],
    member_count: usize,
    states: &States,
) -> String {
    if member_count > states.len() {
        return if group_columns.is_empty() {
            "sweep fewer settings at once"
        } else {
            "learn fewer groups or settings at once; is a `--by` column continuous?"
        }
        .into();
    }
    let question = match state_columns.first() {
        Some(name) => format!("is the column {} continuous?", quote_text(name)),
        None => "are the states continuous?".into(),
    };
    format!(
        "{question} If so, bin the values into states; if not, learn only some `--columns` of \
         the SR"
    )
}
