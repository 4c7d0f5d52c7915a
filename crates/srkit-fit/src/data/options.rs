//! The options that describe the trials of a model.

use serde::{Deserialize, Serialize};
use srkit_core::declare_options;
use srkit_core::table::Label;

use crate::family::Family;

declare_options! {
    /// The role of each column in a table of trials. Column names are case-insensitive.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    #[serde(default)]
    pub struct TrialOptions {
        /// The distribution of the response.
        #[option(default_help = "normal, or choice with `options`")]
        pub family: Option<Family>,
        /// The columns that identify a subject. Without any, all rows belong to one subject.
        #[option(r_help = "If not given, a grouped data frame's grouping columns are used.")]
        pub subject: Vec<String>,
        /// Include in the likelihood only the rows where this column is true. All rows update the
        /// learners.
        #[option(value_type = Column)]
        pub score: Option<String>,
        /// Also include the first row of each episode in the likelihood, with sr = 0.
        pub score_first: bool,
        /// The columns that identify an episode. A change in them clears eligibility traces and
        /// breaks the sequence, but the SR persists.
        pub episode: Vec<String>,
        /// The columns in which a change returns every learner to its initial state, and starts an
        /// episode.
        pub reset: Vec<String>,
        /// For choices, the columns that hold the available options. In the formula, `option`
        /// stands for each.
        pub options: Vec<String>,
        /// Fit a lapse rate: the fraction of discrete responses that are random.
        pub lapse: bool,
        /// Parameters that are not estimated, each with its value on the natural scale.
        pub fix: Vec<(String, f64)>,
        /// Parameters that take the value of another, each with the name of that other.
        pub tie: Vec<(String, String)>,
        /// Between-subject covariates, on which the group means depend. `C(x)` makes x categorical.
        pub group: Vec<String>,
        /// All states of the learners.
        #[option(value_type = StateOrder, default_help = "those in each subject's rows")]
        pub states: Vec<Label>,
        /// The columns that a data frame declares categorical, each with its levels. The first
        /// level that occurs is the reference.
        #[option(skip)]
        pub categories: Vec<(String, Vec<Label>)>,
    }
}
