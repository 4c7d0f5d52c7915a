//! The options of `recover`.

#![expect(clippy::needless_update, reason = "`fitting` sets every field of its option group")]

use srkit_core::declare_options;
use srkit_fit::FitOptions;

use crate::command::fit::{Fit, Parameters};

declare_options! {
    /// The options of [`recover`](crate::recover).
    #[derive(Default)]
    pub struct RecoverOptions {
        /// The number of data sets to simulate, for each model and sample size.
        #[option(default = Self::REPLICATES)]
        pub replicates: Option<usize>,
        /// The numbers of subjects to simulate.
        #[option(default_help = "the number in the data")]
        pub sizes: Vec<usize>,
        /// A learned term, to test by parametric bootstrap against the model without it.
        #[option(value_name = "TERM")]
        pub test: Option<String>,
        /// A simpler fit, to test against by parametric bootstrap.
        ///
        /// The string is its display name.
        pub null: Option<(String, Fit)>,
        /// The true parameters: the group means by name, where "sr.gamma~age" is a slope on the
        /// unconstrained scale, or a table of each subject's values like a fit's subjects.csv.
        #[option(default_help = "the fit's, for each that is not named")]
        pub parameters: Option<Parameters>,
        /// The true between-subject standard deviations, on the unconstrained scale. An intercept's
        /// applies at the covariates' means.
        #[option(default_help = "the fit's, or 0")]
        pub spread: Vec<(String, f64)>,
        /// How each replicate is refitted. Its seed is that of all the replicates.
        #[option(
            flatten,
            heading = "Refitting",
            exclude = ["prior_only"],
            defaults = [
                ("method", "as each model was fitted"),
                ("starts", "as each model was fitted"),
                ("prior", "as each model was fitted"),
                ("chains", "1"),
                ("draws", "300"),
                ("warmup", "200"),
                ("seed", "the output directory's, or else drawn and reported"),
            ],
        )]
        pub fitting: FitOptions,
    }
}

impl RecoverOptions {
    /// The default number of replicates.
    pub const REPLICATES: usize = 100;
}
