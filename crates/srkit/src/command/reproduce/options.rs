//! The options of `reproduce`.

use srkit_core::declare_options;

declare_options! {
    /// The options of [`reproduce`](crate::reproduce).
    #[derive(Clone, Copy, Debug, Default)]
    pub struct ReproduceOptions {
        /// The number of independent runs of each agent.
        #[option(
            default_help = "as the list of papers shows",
            range = 2..=100_000,
            requires = "name",
        )]
        pub runs: Option<usize>,
        /// The random seed.
        #[option(requires = "name")]
        pub seed: Option<u64>,
    }
}
