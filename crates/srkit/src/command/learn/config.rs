//! The validated options of `learn`, with defaults applied.

use std::path::PathBuf;

use srkit_core::check::check_rate;
use srkit_core::markov::States;
use srkit_core::memory::check_available_memory;
use srkit_core::message::{alternatives, format_count};
use srkit_core::options::Options;
use srkit_core::table::Label;
use srkit_core::td::{Count, Setting, Start, TdConfig, Trace};
use srkit_core::{Error, Result};

use super::options::{Init, LearnOptions};
use crate::input::lists::{resolve_discount_factors, resolve_values};
use crate::successor::{Rates, Successor, Sweep, SweepMetadata, check_probability, load};

/// The options that determine how the matrices are learned.
pub(super) struct LearnConfig {
    /// Every combination of alpha, gamma and lambda.
    pub parameter_grid: Vec<Setting>,
    /// Whether results have a column for lambda.
    reports_lambda: bool,
    pub reward_alpha: Option<f64>,
    pub count: Count,
    trace: Trace,
    is_bidirectional: bool,
    pub probability: bool,
    terminal_labels: Vec<Label>,
    /// Never [`Init::File`]: a file is loaded into [`Init::Saved`].
    pub init: Init,
    pub init_path: Option<PathBuf>,
}

impl LearnConfig {
    /// Moves the learning options out of `options`, and validates them.
    pub fn new(options: &mut LearnOptions) -> Result<Self> {
        options.check_ranges()?;
        let (init, init_file) = match options.init.take() {
            Some(Init::File(path)) => (Some(Init::Saved(load_initial_sweep(&path)?)), Some(path)),
            other => (other, None),
        };
        let saved_sweep: &[Successor] =
            if let Some(Init::Saved(saved_sweep)) = &init { saved_sweep } else { &[] };
        let saved_metadata = saved_sweep.first().map(Successor::metadata);
        let list_saved_values = |get_rate: fn(&Successor) -> Option<f64>| {
            let mut values = Vec::new();
            for value in saved_sweep.iter().filter_map(get_rate) {
                if !values.contains(&value) {
                    values.push(value);
                }
            }
            values
        };
        let reports_lambda = !options.lambda.is_empty()
            || saved_sweep.iter().any(|member| member.lambda().is_some());
        let alphas = resolve_values(
            std::mem::take(&mut options.alpha),
            || list_saved_values(Successor::alpha),
            Setting::default().alpha,
        );
        let gammas =
            resolve_discount_factors(std::mem::take(&mut options.gamma), &options.horizon, || {
                list_saved_values(|member| Some(member.gamma()))
            })?;
        let lambdas = resolve_values(
            std::mem::take(&mut options.lambda),
            || list_saved_values(Successor::lambda),
            Setting::default().lambda,
        );
        let combination_count = alphas.len() as f64 * gammas.len() as f64 * lambdas.len() as f64;
        check_available_memory(500.0 * combination_count, || {
            format_count(combination_count as usize, "setting")
        })?;
        let mut parameter_grid = Vec::with_capacity(combination_count as usize);
        for &alpha in &alphas {
            for &gamma in &gammas {
                parameter_grid.extend(lambdas.iter().map(|&lambda| Setting {
                    alpha,
                    gamma,
                    lambda,
                }));
            }
        }

        let count = options
            .count
            .or(saved_metadata.map(|saved_metadata| saved_metadata.count))
            .unwrap_or_default();
        let terminal_labels = match saved_metadata {
            Some(metadata) if options.terminal.is_empty() => metadata.terminal.clone(),
            _ => std::mem::take(&mut options.terminal),
        };
        let config = Self {
            parameter_grid,
            reports_lambda,
            count,
            reward_alpha: options
                .reward_alpha
                .or(saved_metadata.and_then(|saved_metadata| saved_metadata.reward_alpha)),
            trace: options
                .trace
                .or(saved_metadata.map(|saved_metadata| saved_metadata.trace))
                .unwrap_or_default(),
            is_bidirectional: options.bidirectional
                || saved_metadata.is_some_and(|saved_metadata| saved_metadata.bidirectional),
            probability: options.probability
                || saved_sweep.first().is_some_and(Successor::is_probability),
            terminal_labels,
            init: init.unwrap_or(Init::Start(Start::default_for(count))),
            init_path: init_file,
        };
        config.validate_options(options)?;
        Ok(config)
    }

    fn validate_options(&self, options: &LearnOptions) -> Result<()> {
        for parameters in &self.parameter_grid {
            parameters.check(self.is_bidirectional)?;
            check_probability(self.probability, parameters.gamma)?;
        }
        // This rate may come from a saved SR, which `check_ranges` does not see.
        if let Some(rate) = self.reward_alpha {
            check_rate("reward-alpha", rate)?;
        }
        match self.find_conflict(options) {
            Some(message) => Err(Error::usage(message)),
            None => Ok(()),
        }
    }

    /// Returns the error message for the first combination of options that is invalid.
    fn find_conflict(&self, options: &LearnOptions) -> Option<&'static str> {
        let saved_metadata = self.get_saved_sweep().map(|saved_sweep| saved_sweep[0].metadata());
        Some(if self.is_bidirectional && options.table.action.is_some() {
            "`--bidirectional` cannot be used with `--action`, because a step's reverse has no \
             action"
        } else if !options.rows.is_empty() && !options.columns.is_empty() {
            "give only one of `--rows` and `--columns`"
        } else if options.directed && options.graph.is_none() {
            "`--directed` applies only to a `--graph`"
        } else if !options.columns.is_empty() && options.table.reward.is_some() {
            "values need the full SR, so `--reward` cannot be used with `--columns`"
        } else if saved_metadata.is_some_and(|metadata| metadata.count != self.count) {
            "the SR given as `--init` was learned with the other `--count`"
        } else if saved_metadata.is_some_and(|metadata| metadata.columns.is_some()) {
            "the SR given as `--init` holds only some columns, so learning cannot resume from it"
        } else {
            return None;
        })
    }

    /// Returns the sweep that learning resumes from, if there is one.
    pub fn get_saved_sweep(&self) -> Option<&Sweep> {
        if let Init::Saved(saved) = &self.init { Some(saved) } else { None }
    }

    /// Returns the kernel's configuration, and the states of `columns` unless that is empty.
    pub fn build_td_config(
        &self,
        states: &States,
        actions: Option<&States>,
        columns: &[Label],
    ) -> Result<(TdConfig, Option<States>)> {
        let column_indices =
            states.positions(columns).map_err(|error| error.with_location("`--columns`"))?;
        let only_columns = (!column_indices.is_empty()).then_some(column_indices);
        let column_states =
            only_columns.as_ref().map(|indices| States::new(states.select(indices)));
        let terminal_mask = states
            .create_mask(&self.terminal_labels)
            .map_err(|error| error.with_location("`--terminal`"))?;
        let Self { count, trace, is_bidirectional: bidirectional, .. } = *self;
        Ok((
            TdConfig {
                count,
                trace,
                bidirectional,
                terminal: terminal_mask,
                rows_per_state: actions.map_or(1, States::len),
                selected_columns: only_columns,
            },
            column_states.transpose()?,
        ))
    }

    pub fn get_rates(&self, index: usize) -> Rates {
        let Setting { alpha, gamma, lambda } = self.parameter_grid[index];
        Rates { alpha: Some(alpha), gamma, lambda: self.reports_lambda.then_some(lambda) }
    }

    pub fn create_metadata(&self, states: States) -> SweepMetadata {
        let Self { count, trace, is_bidirectional: bidirectional, reward_alpha, .. } = *self;
        SweepMetadata {
            count,
            trace,
            bidirectional,
            reward_alpha,
            terminal: self.terminal_labels.clone(),
            ..SweepMetadata::new(states)
        }
    }
}

fn load_initial_sweep(path: &std::path::Path) -> Result<Sweep> {
    if path.extension().is_none() && !path.exists() {
        let text = path.to_string_lossy();
        return Err(Error::usage(format!(
            "`--init` {text} is not an initialization, a number or a saved SR"
        ))
        .with_hint(alternatives(
            &text,
            "initializations",
            &["identity", "zero", "uniform"],
        )));
    }
    load(path)
}
