//! The options of `roam`.

use srkit_core::declare_options;

use crate::input::GraphSource;

declare_options! {
    /// The options of [`roam`](crate::roam).
    #[derive(Default)]
    pub struct RoamOptions {
        /// A maze, by built-in name or as a path.
        #[option(
            positional,
            python_help = "Also accepts a maze drawn in text.",
            value_name = "ARENA",
            default_help = "an open box",
        )]
        pub arena: Option<GraphSource>,
        /// The arena's lower and upper bounds along x and y.
        #[option(default_help = "its longer side is 1")]
        pub extent: Vec<[f64; 2]>,
        /// The duration of the trajectory, in seconds.
        #[option(default = Self::DURATION, value_name = "SECONDS")]
        pub duration: Option<f64>,
        /// The sampling interval, in seconds.
        #[option(default = Self::DT, value_name = "SECONDS")]
        pub dt: Option<f64>,
        /// The mean speed, in distance per second.
        #[option(default_help = "a tenth of the longer side")]
        pub speed: Option<f64>,
        /// The random seed.
        pub seed: Option<u64>,
    }
}

impl RoamOptions {
    /// The default duration.
    pub const DURATION: f64 = 600.0;
    /// The default time between samples.
    pub const DT: f64 = 0.02;
}
