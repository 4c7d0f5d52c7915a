//! Learns the matrix M and the reward weights.

use std::sync::Arc;

use srkit_core::features::{self, Basis, BasisName, FeatureTdConfig, Samples};
use srkit_core::markov::States;
use srkit_core::message::{format_count, format_float};
use srkit_core::table::{Label, RowLocations};
use srkit_core::td::{Setting, Start, Trace};
use srkit_core::{Error, Result, Runner};

use super::estimate::MatrixEstimate;
use super::model::{FeatureDomain, FeatureModel, Features, Hyperparameters};
use super::options::{FeatureData, FeatureLearning, FeatureMethod, FeatureOptions, FeatureStart};
use super::positions::{build_basis, count_out_of_bounds, find_visited_bins};
use super::time_series::{TimeSeries, compute_squared_norms};
use super::training_data::TrainingData;
use crate::input::WeightTable;
use crate::output::Matrix;

/// Learns successor features of states, of positions or of the input columns themselves.
pub fn learn_features(
    data: FeatureData,
    options: FeatureOptions,
    runner: &Runner,
) -> Result<Features> {
    let gamma = options.validate_and_resolve_gamma()?;
    let has_positions = options.has_positions();
    let FeatureOptions { features, arena, learning: options, .. } = options;
    if let Some(source) = features {
        let (training_data, table) =
            TrainingData::from_states(data, source, &options, gamma, runner)?;
        let is_terminal = table.states.create_mask(&options.terminal)?;
        let state_features = Matrix::from(table.values);
        let samples =
            Samples { values: &state_features, input_count: table.names.len(), basis: None };
        let squared_norms = compute_squared_norms(samples, &RowLocations::default(), runner)?;
        let domain = FeatureDomain::States {
            states: table.states,
            state_features: state_features.clone(),
            is_terminal,
        };
        let input =
            FeatureFitInput { samples, squared_norms, training_data, options: &options, gamma };
        return input.fit(table.names, domain, runner);
    }

    let columns = &options.columns;
    if has_positions && columns.position.is_empty() && matches!(data, FeatureData::Data(_)) {
        return Err(Error::usage(
            "a `--basis` or an `--arena` needs the columns of the `--position`",
        ));
    }
    let requested_names = if has_positions { &columns.position } else { &columns.inputs };
    let mut series = TimeSeries::read(data, requested_names, columns, &options.input, runner)?;
    let basis =
        if has_positions { Some(build_basis(&mut series, arena, &options, runner)?) } else { None };
    let samples = Samples {
        values: &series.values,
        input_count: series.column_count,
        basis: basis.as_deref(),
    };
    let squared_norms = compute_squared_norms(samples, &series.row_locations, runner)?;
    let mut training_data =
        TrainingData::from_time_series(&series, &squared_norms, &options, gamma)?;
    let (feature_names, domain) = match &basis {
        Some(basis) => {
            let out_of_bounds_count =
                count_out_of_bounds(&series, basis.arena(), !options.extent.is_empty())?;
            if out_of_bounds_count > 0 {
                let position_count_text = format_count(out_of_bounds_count, "position");
                training_data.summary += &format!("; {position_count_text} out of bounds");
            }
            let axis_names = if series.column_names.is_empty() {
                ["x", "y", "z"][..series.column_count].iter().map(|&name| name.into()).collect()
            } else {
                series.column_names.clone()
            };
            let visited_bins = find_visited_bins(&series, basis.arena());
            (
                States::numbered(1, basis.feature_count()),
                FeatureDomain::Positions { axes: axis_names, visited_bins, basis: basis.clone() },
            )
        }
        None if series.column_names.is_empty() => {
            (States::numbered(0, series.column_count), FeatureDomain::Inputs)
        }
        None => {
            let labels: Vec<_> =
                series.column_names.iter().map(|name| Label::from(&**name)).collect();
            (States::new(labels)?, FeatureDomain::Inputs)
        }
    };
    FeatureFitInput { samples, squared_norms, training_data, options: &options, gamma }.fit(
        feature_names,
        domain,
        runner,
    )
}

/// The data and the options that successor features are fitted to.
struct FeatureFitInput<'a> {
    samples: Samples<'a>,
    squared_norms: Vec<f64>,
    training_data: TrainingData,
    options: &'a FeatureLearning,
    gamma: f64,
}

impl FeatureFitInput<'_> {
    fn fit(
        self,
        feature_names: States,
        domain: FeatureDomain,
        runner: &Runner,
    ) -> Result<Features> {
        let Self { samples, squared_norms, training_data, options, gamma } = self;
        let TrainingData { steps, rewards, input_paths, mut summary } = training_data;
        let max_squared_norm = squared_norms.iter().copied().fold(0.0, f64::max);
        if steps.list.is_empty() {
            return Err(Error::data("there is no step to learn from")
                .with_hint("a step needs two consecutive samples within one episode"));
        }
        if max_squared_norm < 1e-200 {
            return Err(Error::data("every feature is zero, or under 1e-100"));
        }
        let method = options.resolve_method();
        let count = options.count.unwrap_or_default();
        let default_alpha = Setting::default().alpha / max_squared_norm;
        let td_config = FeatureTdConfig {
            count,
            alpha: options.alpha.unwrap_or(default_alpha),
            lambda: options.lambda.unwrap_or_default(),
            trace: options.trace.unwrap_or_default(),
            starts_as_identity: match options.init {
                Some(init) => init == FeatureStart::Identity,
                None => Start::default_for(count) == Start::Identity,
            },
        };
        if td_config.trace == Trace::Replacing && !samples.is_binary() {
            return Err(Error::usage("`--trace` replacing needs features that are all 0 or 1"));
        }
        let reward_alpha = options.reward_alpha.unwrap_or(default_alpha);
        let estimated_nanos =
            steps.list.len() as f64 * (20.0 + (feature_names.len() as f64).powi(2) / 20.0);
        let (estimate, weights) = runner.run("Learning", estimated_nanos, |context| {
            let estimate = MatrixEstimate::compute(
                method,
                samples,
                &steps.list,
                &td_config,
                options.lambda,
                context,
            )?;
            let mut weights = Vec::new();
            if let Some(rewards) = &rewards {
                for context_rewards in &rewards.by_context {
                    weights.extend(match method {
                        FeatureMethod::Ridge => {
                            features::fit_ridge_weights(samples, context_rewards, context)?
                        }
                        FeatureMethod::Td => features::fit_delta_rule_weights(
                            samples,
                            context_rewards,
                            reward_alpha,
                        )?,
                        FeatureMethod::Lstd => {
                            features::fit_least_squares_weights(samples, context_rewards, context)?
                        }
                    });
                }
            }
            Ok((estimate, weights))
        })?;
        let MatrixEstimate { matrix, rank, lambda, penalty, validation_summary } = estimate;

        let is_td = method == FeatureMethod::Td;
        let hyperparameters = Hyperparameters {
            method,
            count,
            alpha: is_td.then_some(td_config.alpha),
            reward_alpha: (is_td && rewards.is_some()).then_some(reward_alpha),
            gamma: steps
                .time_scale
                .map_or(gamma, |[median_interval, tau]| (-median_interval / tau).exp()),
            tau: steps.time_scale.map(|[_, tau]| tau).filter(|tau| tau.is_finite()),
            lambda,
            penalty,
            trace: if is_td { td_config.trace } else { Trace::Accumulating },
            starts_as_identity: td_config.starts_as_identity,
        };
        let feature_description = match samples.basis.map(Basis::name) {
            Some(BasisName::Place(count, Some(width))) => {
                format!("{} of width {}", format_count(count, "place cell"), format_float(width))
            }
            _ => format_count(feature_names.len(), "feature"),
        };
        let rank_description = if rank < feature_names.len() {
            format!(" (spanning {})", format_count(rank, "dimension"))
        } else {
            String::new()
        };
        if let Some(rewards) = &rewards
            && rewards.missing_count > 0
        {
            summary +=
                &format!("; {} left out", format_count(rewards.missing_count, "missing reward"));
        }
        let method_name = match method {
            FeatureMethod::Ridge => "ridge LSTD",
            FeatureMethod::Td => "TD",
            FeatureMethod::Lstd => "LSTD",
        };
        summary += &format!(
            "; learned {feature_description}{rank_description} by {method_name}, \
             with {}{validation_summary}",
            hyperparameters.format_rates()
        );
        let weights = rewards
            .map(|rewards| Arc::new(WeightTable { contexts: rewards.contexts, values: weights }));
        Ok(Features::new(
            FeatureModel {
                summary,
                hyperparameters,
                names: feature_names,
                matrix: matrix.into(),
                domain,
            },
            weights,
            input_paths,
        ))
    }
}
