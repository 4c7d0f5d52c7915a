//! The options of `features`.

use srkit_core::features::BasisName;
use srkit_core::options::{Options, Positive};
use srkit_core::table::Label;
use srkit_core::td::{Count, Setting, Trace};
use srkit_core::{Error, Result, declare_options, impl_from_str};
use strum::{Display, VariantArray};

use crate::input::lists::resolve_discount_factors;
use crate::input::{Data, GraphSource, InputOptions, TableSource};

/// The samples that features are learned from, or evaluated at.
pub enum FeatureData<'a> {
    /// States, or tables with one row per sample. A single npz file may instead hold saved
    /// features.
    Data(Data),
    /// A row-major matrix with one row per sample, its column count, and the number of rows in each
    /// episode. The rows are positions if there is a basis.
    Episodes(&'a [f64], usize, Vec<usize>),
}

/// The estimator of the matrix M.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum FeatureMethod {
    /// The best estimate of the discounted sums: LSTD(λ) with a ridge penalty, both chosen by
    /// cross-validation.
    #[default]
    Ridge,
    /// Online temporal-difference (TD) learning: a model of a learner.
    Td,
    /// The TD fixed point (least-squares TD), without a penalty.
    Lstd,
}

impl_from_str!(FeatureMethod, "method");

/// The initial matrix M.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum FeatureStart {
    /// The identity matrix: each feature predicts only itself.
    Identity,
    /// The zero matrix.
    Zero,
}

impl_from_str!(FeatureStart, "init");

declare_options! {
    /// The role of each column in a table. A name such as `pos` also matches `pos_0`, `pos_1` and
    /// so on.
    #[derive(Clone, Debug, Default, PartialEq)]
    pub struct FeatureColumns {
        /// The one to three coordinate columns of a position. A matrix in an npz file is named
        /// once.
        #[option(
            python_help = "With a `basis`, a matrix holds positions.",
            r_help = "With a `basis`, a matrix holds positions.",
        )]
        pub position: Vec<String>,
        /// The columns that hold the features themselves.
        #[option(default_help = "every column that has no other role")]
        pub inputs: Vec<String>,
        /// The column of sample times.
        #[option(value_type = Column, r_help = "Dates and times are converted to seconds.")]
        pub time: Option<String>,
        /// With `features`, the column of states, where each row is a visit.
        #[option(value_type = Column, default_help = "the only column, or state")]
        pub state: Option<String>,
        /// With `features`, the column of source states, where each row is a transition.
        #[option(value_type = Column, default_help = "from")]
        pub from: Option<String>,
        /// With `features`, the column of target states, where each row is a transition.
        #[option(value_type = Column, default_help = "to")]
        pub to: Option<String>,
        /// The columns that identify an episode. No transition or eligibility trace crosses a
        /// change in them.
        #[option(r_help = "A grouped data frame's grouping columns are added.")]
        pub episode: Vec<String>,
        /// Learn the reward weights from the rewards in this column.
        #[option(value_type = Column)]
        pub reward: Option<String>,
        /// Learn separate reward weights for each value in this column.
        #[option(value_type = Column)]
        pub context: Option<String>,
    }
}

declare_options! {
    /// How successor features are learned.
    #[derive(Clone, Debug, Default, PartialEq)]
    pub struct FeatureLearning {
        /// The estimator: cross-validated least squares, temporal-difference (TD) learning, or the
        /// TD fixed point. `alpha`, `reward_alpha` and `trace` imply "td".
        #[option(default_help = FeatureMethod::default())]
        pub method: Option<FeatureMethod>,
        /// The TD learning rate.
        #[option(default_help = describe_default_alpha(), range = Positive)]
        pub alpha: Option<f64>,
        /// The learning rate of the reward weights.
        #[option(default_help = describe_default_alpha(), range = Positive)]
        pub reward_alpha: Option<f64>,
        /// The discount factor per step, or with `time` per typical step.
        #[option(default_help = Setting::default().gamma, range = 0.0..=1.0)]
        pub gamma: Option<f64>,
        /// Instead of `gamma`, the effective horizon in steps, at least 1: gamma = 1 - 1/horizon.
        pub horizon: Option<f64>,
        /// Instead of `gamma`, the time constant of discounting: a step of duration dt is
        /// discounted by exp(-dt/tau).
        #[option(range = Positive, value_name = "TIME")]
        pub tau: Option<f64>,
        /// The longest interval between samples that does not end an episode.
        #[option(default_help = "ten typical steps", range = Positive, value_name = "TIME")]
        pub gap: Option<f64>,
        /// The decay rate of eligibility traces.
        #[option(default_help = "cross-validated under ridge, and otherwise 0", range = 0.0..=1.0)]
        pub lambda: Option<f64>,
        /// The kind of eligibility trace in TD learning.
        #[option(default_help = Trace::default())]
        pub trace: Option<Trace>,
        /// The step from which features are summed.
        #[option(default_help = Count::default())]
        pub count: Option<Count>,
        /// The initial matrix M.
        #[option(default_help = "identity, or zero when counting from the next step")]
        pub init: Option<FeatureStart>,
        /// The role of each column.
        #[option(flatten, heading = "Table")]
        pub columns: FeatureColumns,
        /// How the table is read, filtered and sorted.
        #[option(flatten)]
        pub input: InputOptions,
        /// The states that end an episode.
        #[option(heading = "Features")]
        pub terminal: Vec<Label>,
        /// The basis functions of a position: `place:N[:WIDTH]`, `tiles:N[:TILINGS]` or
        /// `fourier:ORDER`.
        #[option(default_help = BasisName::default(), value_name = "BASIS")]
        pub basis: Option<BasisName>,
        /// The lower and upper bounds of each axis.
        #[option(default_help = "those of the positions, or for an arena a longer side of 1")]
        pub extent: Vec<[f64; 2]>,
    }
}

fn describe_default_alpha() -> String {
    format!("{} divided by the largest squared feature norm", Setting::default().alpha)
}

impl FeatureLearning {
    fn has_td_options(&self) -> bool {
        self.alpha.is_some() || self.reward_alpha.is_some() || self.trace.is_some()
    }

    pub(super) fn resolve_method(&self) -> FeatureMethod {
        self.method.unwrap_or(if self.has_td_options() {
            FeatureMethod::Td
        } else {
            FeatureMethod::default()
        })
    }
}

declare_options! {
    /// The part of learned features that tables and figures show.
    #[derive(Default)]
    pub struct FeatureSelection<'a> {
        /// Reward weights that replace any learned ones: a table of feature, weight and optionally
        /// context.
        #[option(
            python_help = "Also accepts a vector, or a mapping from features or from contexts.",
            r_help = "Also accepts one number per feature, or numbers named by their features.",
        )]
        pub weights: Option<TableSource>,
        /// The positions, or the feature vectors, at which fields and values are evaluated.
        pub at: Option<FeatureData<'a>>,
        /// Report only these features' fields.
        #[option(value_type = LabelSubset, value_name = "FEATURES")]
        pub columns: Vec<Label>,
    }
}

declare_options! {
    /// The options of [`features`](crate::features).
    #[derive(Default)]
    pub struct FeatureOptions<'a> {
        /// How the features are learned.
        #[option(flatten, heading = "Learning")]
        pub learning: FeatureLearning,
        /// The features of each state: a table with one row per state. A text column is one-hot
        /// encoded.
        #[option(
            heading = "Features",
            python_help = "Also accepts a mapping or a matrix.",
            r_help = "Also accepts a matrix.",
        )]
        pub features: Option<TableSource>,
        /// A maze that fills the extent, and whose walls the place cells respect.
        #[option(value_name = "MAZE")]
        pub arena: Option<GraphSource>,
        /// What tables and figures show.
        #[option(flatten, heading = "Output")]
        pub selection: FeatureSelection<'a>,
    }
}

impl FeatureOptions<'_> {
    pub(super) fn has_positions(&self) -> bool {
        self.learning.basis.is_some()
            || self.arena.is_some()
            || !self.learning.columns.position.is_empty()
    }

    /// Validates the options, and returns the discount factor.
    ///
    /// # Errors
    ///
    /// Fails if options conflict, or one is out of range.
    pub(super) fn validate_and_resolve_gamma(&self) -> Result<f64> {
        if let Some(message) = self.find_conflict() {
            return Err(Error::usage(message));
        }
        self.check_ranges()?;
        let FeatureLearning { gamma, horizon, terminal, .. } = &self.learning;
        let gamma =
            resolve_discount_factors(gamma.as_slice().to_vec(), horizon.as_slice(), Vec::new)?[0];
        if gamma == 1.0 && terminal.is_empty() {
            return Err(Error::usage(
                "at `--gamma` 1 the sum never ends, unless there are `--terminal` states",
            ));
        }
        Ok(gamma)
    }

    /// Returns the error message for the first combination of options that is invalid.
    fn find_conflict(&self) -> Option<&'static str> {
        let (learning_options, columns) = (&self.learning, &self.learning.columns);
        let (has_features, has_time) = (self.features.is_some(), columns.time.is_some());
        let has_state_options = columns.state.is_some()
            || columns.from.is_some()
            || columns.to.is_some()
            || !learning_options.terminal.is_empty();
        let has_reward_options =
            columns.context.is_some() || learning_options.reward_alpha.is_some();
        let source_flags = [has_features, self.has_positions(), !columns.inputs.is_empty()];
        Some(if source_flags.iter().filter(|&&is_set| is_set).count() > 1 {
            "give only one of `--features`, `--inputs`, and a `--position` with its `--basis`"
        } else if has_state_options && !has_features {
            "states need a table of their `--features`; `learn` gives the SR of the states themselves"
        } else if has_time && has_features {
            "`--time` is for positions or `--inputs`, not for states"
        } else if !learning_options.extent.is_empty() && !self.has_positions() {
            "`--extent` needs a `--position`"
        } else if learning_options.tau.or(learning_options.gap).is_some() && !has_time {
            "`--tau` and `--gap` need a column of `--time`"
        } else if learning_options.tau.is_some()
            && learning_options.gamma.or(learning_options.horizon).is_some()
        {
            "give only one of `--tau`, `--gamma` and `--horizon`"
        } else if has_reward_options && columns.reward.is_none() {
            "`--context` and `--reward-alpha` need a column of `--reward`"
        } else if learning_options.resolve_method() != FeatureMethod::Td
            && learning_options.has_td_options()
        {
            "`--alpha`, `--reward-alpha` and `--trace` are for `--method` td; ridge or plain LSTD \
             has no learning rate, and its traces accumulate"
        } else {
            return None;
        })
    }
}
