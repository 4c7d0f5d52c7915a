//! The options of `analyze`.

use serde::{Deserialize, Serialize};
use srkit_core::analysis::Metric;
use srkit_core::markov::States;
use srkit_core::message::join_with_and;
use srkit_core::options::Options;
use srkit_core::table::Label;
use srkit_core::{Error, Result, Runner, declare_options};

use super::kind::Question;
use crate::command::solve::SolveOptions;
use crate::input::Rewards;

declare_options! {
    /// The options of [`analyze`](crate::analyze). Each but `solve` applies to only some analyses.
    #[derive(Default)]
    pub struct AnalyzeOptions {
        /// How a graph is solved.
        #[option(flatten, exclude = ["rows", "columns", "reward", "step_reward", "values"])]
        pub solve: SolveOptions,
        /// Report only these states' rows, or for "similarity" compare only these states.
        #[option(value_type = LabelSubset, heading = "Analysis")]
        pub rows: Vec<Label>,
        /// Report only these states' columns, or for "similarity" compare rows only by them.
        #[option(value_type = LabelSubset, default_help = "all, or a dozen fields")]
        pub columns: Vec<Label>,
        /// For "spectrum", the number of eigenvectors.
        #[option(default_help = Self::COMPONENTS)]
        pub components: Option<usize>,
        /// For "subgoals", the number of communities.
        #[option(default_help = "chosen by the largest eigengap")]
        pub groups: Option<usize>,
        /// For "similarity", the distance metric between rows.
        #[option(default_help = Metric::default())]
        pub metric: Option<Metric>,
        /// For the default representation, the rewards of terminal states, and those of other
        /// states in addition to `step_reward`: a table of state and reward.
        #[option(heading = "Default representation")]
        pub reward: Option<Rewards>,
        /// For the default representation, the cost of deviating from the default policy.
        #[option(default = Self::LAMBDA)]
        pub lambda: Option<f64>,
        /// For the default representation, the reward for each step.
        ///
        /// At its default, the default representation is γM.
        #[option(default_help = "lambda * ln(gamma)")]
        pub step_reward: Option<f64>,
        /// For the default representation, pairs of states between which transitions are blocked.
        pub barriers: Vec<[Label; 2]>,
    }
}

/// The validated options, with states as indices.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct ResolvedAnalyzeOptions {
    pub question: Question,
    pub rows: Vec<usize>,
    pub columns: Vec<usize>,
    pub components: Option<usize>,
    pub groups: Option<usize>,
    pub metric: Metric,
    pub rewards: Vec<f64>,
    pub lambda: f64,
    pub step_reward: Option<f64>,
    pub barriers: Vec<[usize; 2]>,
}

impl AnalyzeOptions {
    /// The default number of eigenvectors, if the SR has that many.
    pub const COMPONENTS: usize = 12;
    /// The default cost of control.
    pub const LAMBDA: f64 = 1.0;

    pub(super) fn check(&self, question: Question) -> Result<()> {
        use Question::{
            Default, Fields, FirstOccupancy, Predecessors, Similarity, Spectrum, Subgoals,
        };
        let applicability: [(&str, bool, &[Question]); _] = [
            ("rows", !self.rows.is_empty(), &[Similarity, FirstOccupancy, Predecessors]),
            (
                "columns",
                !self.columns.is_empty(),
                &[Fields, Similarity, FirstOccupancy, Predecessors],
            ),
            ("components", self.components.is_some(), &[Spectrum]),
            ("groups", self.groups.is_some(), &[Subgoals]),
            ("metric", self.metric.is_some(), &[Similarity]),
            ("reward", self.reward.is_some(), &[Default]),
            ("lambda", self.lambda.is_some(), &[Default]),
            ("step-reward", self.step_reward.is_some(), &[Default]),
            ("barriers", !self.barriers.is_empty(), &[Default]),
        ];
        for (option, is_set, analyses) in applicability {
            if is_set && !analyses.contains(&question) {
                let names: Vec<_> = analyses.iter().map(Question::to_string).collect();
                return Err(Error::usage(format!(
                    "`--{option}` is for {}, not {question}",
                    join_with_and(&names)
                )));
            }
        }
        self.check_ranges()?;
        match self.lambda.filter(|lambda| !(1e-100..1e100).contains(lambda)) {
            Some(lambda) => {
                Err(Error::usage(format!("`--lambda` must be above 0 and finite, not {lambda}")))
            }
            None => Ok(()),
        }
    }

    pub(super) fn resolve(
        self,
        question: Question,
        states: &States,
        runner: &Runner,
    ) -> Result<ResolvedAnalyzeOptions> {
        let find_indices = |labels: &[Label], option: &str| -> Result<Vec<usize>> {
            let indices = states.positions(labels).map_err(|error| error.with_location(option))?;
            // `States::new` rejects duplicates.
            States::new(states.select(&indices)).map_err(|error| error.with_location(option))?;
            Ok(indices)
        };
        Ok(ResolvedAnalyzeOptions {
            question,
            rows: find_indices(&self.rows, "`--rows`")?,
            columns: find_indices(&self.columns, "`--columns`")?,
            components: self.components,
            groups: self.groups,
            metric: self.metric.unwrap_or_default(),
            lambda: self.lambda(),
            step_reward: self.step_reward,
            rewards: match self.reward {
                Some(rewards) => rewards.into_vector(states, runner)?,
                None => Vec::new(),
            },
            barriers: resolve_barriers(&self.barriers, states)?,
        })
    }
}

impl ResolvedAnalyzeOptions {
    /// Returns the indices of the selected rows and columns. No selection means all `state_count`.
    pub fn list_row_and_column_indices(&self, state_count: usize) -> [Vec<usize>; 2] {
        [&self.rows, &self.columns].map(|indices| {
            if indices.is_empty() { (0..state_count).collect() } else { indices.clone() }
        })
    }
}

/// Converts the states of each barrier to indices.
pub(super) fn resolve_barriers(pairs: &[[Label; 2]], states: &States) -> Result<Vec<[usize; 2]>> {
    let indices = states
        .positions(pairs.as_flattened())
        .map_err(|error| error.with_location("`--barriers`"))?;
    Ok(indices.as_chunks().0.to_vec())
}
