//! Learn, solve and fit the successor representation (SR): the expected discounted future visits
//! from each state to each state.
//!
//! | function | what it does |
//! |---|---|
//! | [`learn`] | Estimates the SR from observed states, by temporal-difference learning |
//! | [`solve`] | Computes the exact SR of a graph |
//! | [`walk`] | Simulates a random walk on a graph |
//! | [`fit`] | Fits a [`Model`] to behaviour |
//! | [`compare`] | Compares fits to the same trials |
//! | [`recover`] | Checks fits by parameter and model recovery |
//! | [`run`] | Simulates agents in a [`World`] |
//! | [`transfer`] | Simulates agents on a sequence of tasks |
//! | [`analyze`] | Finds place fields, eigenvectors and subgoals in an SR |
//! | [`features`] | Learns linear successor features |
//! | [`roam`] | Simulates a trajectory through an arena |
//! | `train` | Learns successor features from pixels, with the cargo feature `deep` |
//! | [`reproduce`] | Reruns a published result |
//!
//! Each takes a [`Runner`], which sets the number of threads and receives progress. Results
//! implement [`Output`], which gives their tables, figures and files.
//!
//! ```
//! use srkit::{Data, LearnOptions, Runner, SolveOptions, WalkOptions};
//!
//! let runner = Runner::default();
//! let options = WalkOptions { steps: Some(200_000), seed: Some(1), ..Default::default() };
//! let walk = srkit::walk("ring:5".into(), options, &runner)?;
//!
//! let options = LearnOptions { alpha: vec![0.001], gamma: vec![0.5], ..Default::default() };
//! let learned = srkit::learn(Data::Table(Box::new(walk.table()?)), options, &runner)?;
//! let options = SolveOptions { gamma: vec![0.5], ..Default::default() };
//! let solved = srkit::solve("ring:5".into(), options, &runner)?;
//!
//! let (learned, solved) = (learned[0].matrix(&runner)?, solved[0].matrix(&runner)?);
//! for (estimate, exact) in learned.iter().zip(solved.iter()) {
//!     assert!((estimate - exact).abs() < 0.05);
//! }
//! # Ok::<(), srkit::Error>(())
//! ```
//!
//! Invalid input returns an [`Error`] that names the cause:
//!
//! ```
//! let options = srkit::SolveOptions { gamma: vec![1.5], ..Default::default() };
//! let error = srkit::solve("karate".into(), options, &srkit::Runner::default()).unwrap_err();
//! assert_eq!(error.to_string(), "`--gamma` must be from 0 to 1, not 1.5");
//! ```

mod command;
mod format;
mod input;
pub mod options;
mod output;
mod successor;

pub use command::agent::Agent;
pub use command::analyze::{Analysis, AnalyzeOptions, MapSource, Question, analyze};
pub use command::features::{
    FeatureColumns, FeatureData, FeatureLearning, FeatureMethod, FeatureOptions, FeatureSelection,
    FeatureStart, Features, features, load_features,
};
pub use command::fit::{Fit, FitFigure, Model, ModelOptions, Parameters, compare, fit, load_fit};
pub use command::learn::{Init, LearnOptions, Learner, learn};
pub use command::open::Saved;
pub use command::recover::{Candidate, Pending, RecoverOptions, Recovery, Worker, recover};
pub use command::reproduce::{ReproduceOptions, Reproduction, papers, reproduce};
pub use command::result_type::ResultType;
pub use command::roam::{RoamOptions, Trajectory, roam};
pub use command::run::{PhaseOptions, Phases, RunFigure, RunOptions, RunTable, Runs, run, run_in};
pub use command::solve::{SolveOptions, solve};
#[cfg(feature = "deep")]
pub use command::train::{
    Network, PredictOptions, PredictSource, TrainOptions, TrainSource, load_network, predict, train,
};
pub use command::transfer::{Tasks, Transfer, TransferOptions, transfer};
pub use command::walk::{Walk, WalkOptions, walk};
pub use input::lists::{parse_extent, parse_name_pairs, parse_numbers, parse_pairs, parse_states};
pub use input::{
    ColumnNames, Data, GraphOptions, GraphSource, InputOptions, PolicySource, Rewards, TableSource,
    World, WorldOptions, WorldSource,
};
pub use output::{
    Archive, Array, Destination, Kinds, LazyTable, Listing, Matrix, Output, Report, ResultTable,
    save_figure,
};
pub use srkit_agents as agents;
pub use srkit_core::analysis::Metric;
pub use srkit_core::features::BasisName;
pub use srkit_core::markov::{AttributedGraph, Graph, Repeats, Sparse, States};
pub use srkit_core::message::{alternatives, choose, respell_options};
pub use srkit_core::table;
pub use srkit_core::td::{Count, Setting, Start, Trace};
pub use srkit_core::{Error, ErrorKind, Progress, Result, Runner};
#[cfg(feature = "deep")]
pub use srkit_deep as deep;
pub use srkit_files::ReadOptions;
pub use srkit_fit::{
    Coefficient, CompareOptions, Draw, Estimates, Family, FitOptions, Method, Parameter,
    PosteriorDraws, PredictionLevel, PredictiveSample, SamplerSummary, Scale, Status, SubjectFit,
    TrialOptions, Values,
};
pub use srkit_plot::{Figure, FigureFormat};
pub use successor::{Selection, Successor, Sweep, load};

/// The version of srkit.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
