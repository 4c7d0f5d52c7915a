//! `predict`: evaluates a network on the states of a world, or on observations.

use std::path::PathBuf;
use std::sync::Arc;

use srkit_agents::TabularMdp;
use srkit_core::markov::States;
use srkit_core::{Error, Result, Runner};
use srkit_deep::{ArrayEnvironment, Observations};

use super::arrays::read_observations;
use super::network::Network;
use super::options::{PredictOptions, TrainOptions};
use super::prediction::{self, Prediction};
use super::source::render_world;
use crate::input::{Rewards, TableSource, WeightTable, World, WorldOptions, WorldSource};
use crate::output::Report;

/// The input of [`predict`].
pub enum PredictSource {
    /// Every state of a world, rendered as in training. A name may also be an npy or npz file of
    /// observations.
    World(WorldSource),
    /// Observations in memory.
    Observations(Observations<'static>),
}

impl Network {
    /// The kinds of the result of [`predict`]. A method without successor features has the first
    /// two.
    pub const PREDICTIONS: [&str; 4] = prediction::KINDS;

    /// Returns the observation of each state of `world`, rendered as in training, and the MDP over
    /// those states.
    ///
    /// # Errors
    /// Fails if the observations or the actions do not match the network, or do not fit in memory.
    pub fn observe(&self, world: &World) -> Result<(Observations<'static>, Arc<TabularMdp>)> {
        let metadata = self.metadata();
        let image_size = if metadata.pixels > 0 { metadata.pixels } else { TrainOptions::PIXELS };
        // The terminal states of training apply in any world that has those states.
        let options =
            WorldOptions { terminal: metadata.terminal.clone(), ..WorldOptions::default() };
        let source = WorldSource::World(Box::new(world.clone()));
        let edited_world = World::read_without_start_check(source, options, &Runner::default());
        let environment =
            render_world(edited_world.as_ref().unwrap_or(world), metadata.view, image_size)?;
        self.model().environment_spec().check_compatible(environment.spec())?;
        Ok((environment.render_states()?, environment.mdp().clone()))
    }
}

/// Evaluates `network` on `source`. The report's kinds are [`Network::PREDICTIONS`].
///
/// # Errors
/// Fails if an input cannot be read, if the observations do not match the network, or if an option
/// is invalid or does not apply to the network's method.
pub fn predict(
    network: &Network,
    source: PredictSource,
    options: PredictOptions,
    runner: &Runner,
) -> Result<Report> {
    let table_paths = [
        options.weights.as_ref().and_then(TableSource::path),
        options.reward.as_ref().and_then(Rewards::path),
    ];
    let mut input_paths: Vec<PathBuf> = table_paths.into_iter().flatten().map(Into::into).collect();
    let (observations, mdp) = match source {
        PredictSource::Observations(observations) => (observations, None),
        PredictSource::World(WorldSource::Name(path))
            if ["npy", "npz"].contains(&&*srkit_files::get_extension(&path)) =>
        {
            input_paths.push(path.clone());
            (read_observations(&path)?, None)
        }
        PredictSource::World(source) => {
            let world = World::read_without_start_check(source, WorldOptions::default(), runner)?;
            input_paths.extend_from_slice(world.inputs());
            let (observations, mdp) = network.observe(&world)?;
            (observations, Some(mdp))
        }
    };
    observations.check_spec(&network.model().environment_spec().observation_spec)?;
    let row_labels = match &mdp {
        Some(mdp) => mdp.space().states().clone(),
        None => States::numbered(1, observations.row_count()),
    };
    let network = network.with_edited_model(|model| {
        if let Some(task) = &options.task {
            model.select_task(task)?;
        }
        match (options.weights, options.reward) {
            (Some(_), Some(_)) => Err(Error::usage("give `--weights` or `--reward`, not both")),
            (Some(table), None) => {
                let features = States::numbered(0, model.settings().features);
                let weights = WeightTable::read(table, "context", &features, runner)?.values;
                model.set_weights(&to_f32_vector(&weights))
            }
            (None, Some(rewards)) => {
                let rewards = to_f32_vector(&rewards.into_vector(&row_labels, runner)?);
                runner.run("Fitting", 1e5 * row_labels.len() as f64, |context| {
                    model.refit_weights(&observations, &rewards, context)
                })
            }
            (None, None) => Ok(()),
        }
    })?;
    Ok(Report::new(Prediction { network, observations, row_labels, mdp, input_paths }))
}

fn to_f32_vector(values: &[f64]) -> Vec<f32> {
    values.iter().map(|&value| value as f32).collect()
}
