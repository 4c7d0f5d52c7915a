//! The options of `train` and `predict`.

use srkit_core::options::Options;
use srkit_core::random::resolve_seed;
use srkit_core::table::Label;
use srkit_core::{Error, Result, declare_options};
use srkit_deep::{DeviceKind, Method, Settings, TargetPolicy, View};

use super::Network;
use crate::input::{Rewards, TableSource, WorldOptions};

declare_options! {
    /// The options of [`train`](crate::train). [`Settings`] holds the defaults and ranges of the
    /// hyperparameters.
    #[derive(Default)]
    pub struct TrainOptions {
        /// A trained network to start from. It supplies the defaults of the layer sizes, the
        /// discount factor, the policy and the view.
        pub init: Option<Network>,
        /// Learn only the reward weights of `init`.
        #[option(requires = "init")]
        pub weights_only: bool,
        /// The device that runs the networks. A GPU requires a build with GPU support.
        #[option(default_help = DeviceKind::default())]
        pub device: DeviceKind,
        /// The random seed.
        #[option(default_help = "a checkpoint's, or else drawn and reported")]
        pub seed: Option<u64>,
        /// The number of features.
        #[option(default_help = get_defaults().features, heading = "Learning")]
        pub features: Option<usize>,
        /// The number of units in the hidden layer.
        #[option(default_help = get_defaults().hidden)]
        pub hidden: Option<usize>,
        /// The discount factor.
        #[option(default_help = get_defaults().gamma)]
        pub gamma: Option<f64>,
        /// The target policy, whose successor features are learned.
        #[option(default_help = get_defaults().policy)]
        pub policy: Option<TargetPolicy>,
        /// The number of initial steps, which are random or follow the expert.
        #[option(default_help = get_defaults().explore, value_type = NonNegativeInteger)]
        pub explore: Option<usize>,
        /// The number of steps that the agent then chooses.
        #[option(default_help = get_defaults().steps, value_type = NonNegativeInteger)]
        pub steps: Option<usize>,
        /// The number of steps after which an episode is truncated.
        #[option(default_help = get_defaults().max_steps)]
        pub max_steps: Option<usize>,
        /// The probability of a random action.
        #[option(default_help = get_defaults().epsilon)]
        pub epsilon: Option<f64>,
        /// The number of pretraining updates that begin a round: of the encoder, or by imitation.
        #[option(default_help = get_defaults().pretraining, value_type = NonNegativeInteger)]
        pub pretraining: Option<usize>,
        /// The number of gradient updates, which are spread over the agent's steps.
        #[option(default_help = describe_default_updates(), value_type = NonNegativeInteger)]
        pub updates: Option<usize>,
        /// The number of rounds of pretraining and updates.
        #[option(default_help = get_defaults().rounds)]
        pub rounds: Option<usize>,
        /// The batch size, in transitions.
        #[option(default_help = get_defaults().batch)]
        pub batch: Option<usize>,
        /// The learning rate of Adam.
        #[option(default_help = get_defaults().alpha)]
        pub alpha: Option<f64>,
        /// The viewpoint from which a maze is rendered.
        #[option(default_help = View::default(), heading = "World")]
        pub view: Option<View>,
        /// The side length of a maze's image. The default grows if the maze has more cells.
        #[option(default_help = Self::PIXELS)]
        pub pixels: Option<usize>,
        /// How a maze or a task is read.
        #[option(flatten)]
        pub world: WorldOptions,
    }
}

fn get_defaults() -> Settings {
    Settings::new(Method::Dsr, 0)
}

fn describe_default_updates() -> String {
    format!("{}, or 200/(1 - gamma) if that is more", get_defaults().updates)
}

/// Returns whether `settings` has the schedule that a version 1 checkpoint without `updates` has at
/// any `gamma`. Such a checkpoint resumes with that schedule.
fn has_version_1_default_schedule(settings: &Settings) -> bool {
    (settings.updates, settings.target_interval) == (4000, Some(50))
}

impl TrainOptions {
    /// The default side length of a maze's image.
    pub const PIXELS: usize = 32;

    /// Fills in the defaults, from `init` and from a `checkpoint`'s settings where they apply.
    ///
    /// # Errors
    ///
    /// Fails if an option is out of range, or does not apply to this source or to `weights_only`.
    pub(super) fn resolve_settings(
        &self,
        method: Method,
        checkpoint: Option<&Settings>,
        is_recorded: bool,
    ) -> Result<Settings> {
        self.check_ranges()?;
        let has_rollout_options =
            self.explore.or(self.steps).or(self.max_steps).is_some() || self.epsilon.is_some();
        if is_recorded && has_rollout_options {
            return Err(Error::usage(
                "recorded transitions take no `--explore`, `--steps`, `--max-steps` or `--epsilon`",
            ));
        }
        let mut defaults = Settings::new(
            method,
            resolve_seed(self.seed.or(checkpoint.map(|settings| settings.seed)))?,
        );
        let inherited_settings =
            self.init.as_ref().map_or(defaults, |network| *network.model().settings());
        let gamma = self.gamma.unwrap_or(inherited_settings.gamma);
        if self.weights_only {
            (defaults.steps, defaults.updates) = (0, 0);
        } else if !checkpoint.is_some_and(has_version_1_default_schedule) {
            defaults.updates = Settings::compute_default_updates(gamma);
        }
        let settings = Settings {
            features: self.features.unwrap_or(inherited_settings.features),
            hidden: self.hidden.unwrap_or(inherited_settings.hidden),
            gamma,
            policy: self.policy.unwrap_or(inherited_settings.policy),
            explore: self.explore.unwrap_or(defaults.explore),
            steps: self.steps.unwrap_or(defaults.steps),
            max_steps: self.max_steps.unwrap_or(defaults.max_steps),
            epsilon: self.epsilon.unwrap_or(defaults.epsilon),
            pretraining: self.pretraining.unwrap_or(defaults.pretraining),
            updates: self.updates.unwrap_or(defaults.updates),
            target_interval: checkpoint.and_then(|settings| settings.target_interval),
            rounds: self.rounds.unwrap_or(defaults.rounds),
            batch: self.batch.unwrap_or(defaults.batch),
            alpha: self.alpha.unwrap_or(defaults.alpha),
            weights_only: self.weights_only,
            ..defaults
        };
        let changes_successor_features = (settings.gamma, settings.policy)
            != (inherited_settings.gamma, inherited_settings.policy);
        if self.weights_only && self.init.is_some() && changes_successor_features {
            return Err(Error::usage(
                "`--gamma` and `--policy` belong to ψ, which `--weights-only` leaves unchanged",
            ));
        }
        settings.check_ranges()?;
        Ok(settings)
    }
}
declare_options! {
    /// The options of [`predict`](crate::predict).
    #[derive(Default)]
    pub struct PredictOptions {
        /// One of the network's tasks.
        #[option(default_help = "the latest", value_name = "TASK")]
        pub task: Option<Label>,
        /// Reward weights that replace the network's: a table of feature and weight. Features are
        /// numbered from 0.
        #[option(python_help = "Also accepts a vector, or a mapping from features.")]
        pub weights: Option<TableSource>,
        /// Instead of `weights`, the rewards to refit them to: a table of state and reward.
        /// Observations are numbered from 1.
        pub reward: Option<Rewards>,
    }
}
