//! The environments and data that a network is trained on.

use std::path::Path;

use crc32fast::Hasher;
use srkit_agents::TabularMdp;
use srkit_core::message::{format_count, format_integer};
use srkit_core::{Error, ErrorKind, Result, Runner, TaskContext};
use srkit_deep::{
    ArrayEnvironment, DeviceKind, Household, Model, ObservationSpec, RecordedTransitions,
    RenderedMdp, Settings, Trainer, View,
};

use super::arrays::read_transitions;
use super::metadata::RunMetadata;
use super::network::Network;
use super::options::TrainOptions;
use crate::input::{World, WorldOptions, WorldSource};

/// The number of evaluation episodes per task of the household.
const EVALUATION_EPISODE_COUNT: usize = 100;

/// An environment or a data set to train a network on.
pub enum TrainSource<'a> {
    /// A maze or a task. A name may also be `household:TASKS`, or an npz file of recorded
    /// transitions.
    World(WorldSource),
    /// Transitions in memory.
    Recorded(Box<RecordedTransitions<'a>>),
    /// A custom environment.
    Environment(&'a mut (dyn ArrayEnvironment + Send)),
}

impl From<&str> for TrainSource<'_> {
    fn from(text: &str) -> Self {
        Self::World(text.into())
    }
}

/// A [`TrainSource`] whose names are resolved and whose files are read.
pub(super) enum LoadedSource<'a> {
    Rendered(RenderedMdp),
    Household(Household),
    Recorded(Box<RecordedTransitions<'a>>),
    Custom(&'a mut (dyn ArrayEnvironment + Send)),
}

/// The performance of a model's greedy policy.
pub(super) struct Evaluation {
    /// The fraction of the start states or of the episodes in which it succeeds.
    pub score: f64,
    pub summary: String,
}

/// Renders `world` as images, or as one-hot vectors if it is not a maze.
pub(super) fn render_world(world: &World, view: View, image_size: usize) -> Result<RenderedMdp> {
    RenderedMdp::new(
        world.task().clone(),
        world.builder.get_state_markers(world.task()),
        view,
        image_size,
    )
}

impl<'a> TrainSource<'a> {
    /// Loads the source, and returns it with the metadata that identifies it.
    pub(super) fn load(
        self,
        options: &TrainOptions,
        runner: &Runner,
    ) -> Result<(LoadedSource<'a>, RunMetadata)> {
        let mut metadata = RunMetadata::default();
        let (source, name) = match self {
            Self::World(WorldSource::Name(ref path))
                if let Some(tasks) = parse_household_tasks(path) =>
            {
                let name = format!("the household ({})", tasks.join(", "));
                (LoadedSource::Household(Household::new(&tasks)?), name)
            }
            Self::World(WorldSource::Name(path)) if srkit_files::get_extension(&path) == "npz" => {
                let transitions =
                    read_transitions(&path).map_err(|error| error.with_location(path.display()))?;
                (LoadedSource::Recorded(Box::new(transitions)), path.display().to_string())
            }
            Self::World(source) => {
                let world = World::new(source, options.world.clone(), runner)?;
                (metadata.view, metadata.pixels) = resolve_view(world.task(), options);
                metadata.terminal.clone_from(&options.world.terminal);
                metadata.fingerprint = hash_mdp(world.task());
                let environment = render_world(&world, metadata.view, metadata.pixels)?;
                (LoadedSource::Rendered(environment), world.source().into())
            }
            Self::Recorded(transitions) => {
                (LoadedSource::Recorded(transitions), "recorded transitions".into())
            }
            Self::Environment(environment) => {
                metadata.environment = environment.get_identifier();
                (LoadedSource::Custom(environment), "an environment".into())
            }
        };
        source.check_options(options)?;
        let spec = match &source {
            LoadedSource::Rendered(environment) => environment.spec().clone(),
            LoadedSource::Household(environment) => environment.spec().clone(),
            LoadedSource::Custom(environment) => environment.spec().clone(),
            LoadedSource::Recorded(transitions) => {
                metadata.fingerprint = hash_transitions(transitions);
                transitions.infer_spec().map_err(|error| error.with_location(&name))?
            }
        };
        let shape = ObservationSpec::format_shape(&spec.observation_spec.shape);
        let actions = format_count(spec.actions.len(), "action");
        // A checkpoint resumes only if it stored the same text, so the wording is fixed.
        metadata.summary = format!("Read observations of {shape} and {actions} from {name}");
        Ok((source, metadata))
    }
}

impl LoadedSource<'_> {
    fn check_options(&self, options: &TrainOptions) -> Result<()> {
        let is_maze = matches!(self, Self::Rendered(environment) if environment.spec().observation_spec.is_bytes);
        if (options.view.is_some() || options.pixels.is_some()) && !is_maze {
            return Err(Error::usage("`--view` and `--pixels` apply only to a maze"));
        }
        if options.world != WorldOptions::default() && !matches!(self, Self::Rendered(_)) {
            return Err(Error::usage(
                "`--start`, `--terminal`, `--slip` and `--step-reward` apply only to a maze or a \
                 task's table",
            ));
        }
        Ok(())
    }

    pub fn is_recorded(&self) -> bool {
        matches!(self, Self::Recorded(_))
    }

    pub fn as_environment(&mut self) -> Option<&mut dyn ArrayEnvironment> {
        match self {
            Self::Rendered(environment) => Some(environment),
            Self::Household(environment) => Some(environment),
            Self::Custom(environment) => Some(*environment),
            Self::Recorded(_) => None,
        }
    }

    pub fn create_trainer(
        &self,
        settings: Settings,
        initial_model: Option<&Model>,
        device: DeviceKind,
        poll_cancellation: &dyn Fn() -> Result<()>,
    ) -> Result<Trainer> {
        let environment: &dyn ArrayEnvironment = match self {
            Self::Rendered(environment) => environment,
            Self::Household(environment) => environment,
            Self::Custom(environment) => *environment,
            Self::Recorded(transitions) => {
                return Trainer::from_transitions(
                    settings,
                    transitions,
                    initial_model,
                    device,
                    poll_cancellation,
                );
            }
        };
        Trainer::new(settings, environment, initial_model, device)
    }

    /// Evaluates the greedy policy of `model`, if the source has a criterion of success.
    pub fn evaluate_policy(
        &self,
        model: &Model,
        context: &TaskContext,
    ) -> Result<Option<Evaluation>> {
        match self {
            Self::Rendered(environment) => {
                let evaluation = match environment.evaluate_policy(model, context) {
                    // The network is still saved if the maze is too large to evaluate.
                    Err(error) if error.kind() == ErrorKind::Memory => return Ok(None),
                    result => result?,
                };
                let summary = format!(
                    "it acts optimally from {} of {}",
                    format_integer(evaluation.optimal_count),
                    format_count(evaluation.start_count, "state")
                );
                let score = evaluation.optimal_count as f64 / evaluation.start_count.max(1) as f64;
                Ok(Some(Evaluation { score, summary }))
            }
            Self::Household(environment) => {
                let score =
                    environment.measure_success_rate(model, EVALUATION_EPISODE_COUNT, context)?;
                let summary = format!("it succeeds in {:.0}% of fresh episodes", 100.0 * score);
                Ok(Some(Evaluation { score, summary }))
            }
            Self::Recorded(_) | Self::Custom(_) => Ok(None),
        }
    }
}

/// Returns the tasks in a name such as `household:easy,hard`, or `None` for any other name.
fn parse_household_tasks(name: &Path) -> Option<Vec<&str>> {
    match name.to_str()?.strip_prefix("household")? {
        "" => Some(vec!["hard"]),
        tasks => Some(tasks.strip_prefix(':')?.split(',').collect()),
    }
}

/// Returns the view and the image size: those of `options`, of the initial network, or the
/// defaults.
fn resolve_view(mdp: &TabularMdp, options: &TrainOptions) -> (View, usize) {
    let (default_view, default_size) = match options.init.as_ref().map(Network::metadata) {
        Some(metadata) if metadata.pixels > 0 => (metadata.view, metadata.pixels),
        _ => {
            let maze_size =
                mdp.maze_layout().map_or(0, |maze| maze.grid.height.max(maze.grid.width));
            (View::default(), TrainOptions::PIXELS.max(maze_size))
        }
    };
    (options.view.unwrap_or(default_view), options.pixels.unwrap_or(default_size))
}

/// Returns the fingerprint of `mdp`. Checkpoints store it, so the encoding is fixed.
fn hash_mdp(mdp: &TabularMdp) -> u32 {
    let mut hasher = Hasher::new();
    let mut add_number = |number: f64| hasher.update(&number.to_le_bytes());
    for outcome in (0..mdp.space().pair_count()).flat_map(|pair| mdp.get_outcomes(pair)) {
        add_number(outcome.next as f64);
        add_number(outcome.probability);
        add_number(outcome.reward);
    }
    for &start in mdp.starts() {
        add_number(start as f64);
    }
    for state in 0..mdp.space().states().len() {
        add_number(mdp.is_terminal(state).into());
    }
    hasher.finalize()
}

/// Returns the fingerprint of `transitions`. Checkpoints store it, so the encoding is fixed.
fn hash_transitions(transitions: &RecordedTransitions) -> u32 {
    let mut hasher = Hasher::new();
    for number in
        transitions.actions.iter().chain(&transitions.rewards).chain(&transitions.terminated)
    {
        hasher.update(&number.to_le_bytes());
    }
    hasher.update(transitions.observations.values.as_bytes());
    hasher.update(transitions.next_observations.values.as_bytes());
    hasher.finalize()
}
