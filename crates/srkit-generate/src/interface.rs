//! The options of each function and class whose signature is generated.

use srkit::options::{
    AgentConstructorOptions, FitCommandOptions, OptionSpec, Options, RecoverCommandOptions,
    RunCommandOptions, SimulateCommandOptions, ThreadOptions, TransferCommandOptions, ValueType,
};
use srkit::{
    AnalyzeOptions, CompareOptions, FeatureOptions, FitOptions, LearnOptions, ModelOptions,
    PhaseOptions, PredictOptions, ReproduceOptions, RoamOptions, SolveOptions, TrainOptions,
    WalkOptions, WorldOptions,
};

/// The options of `learn` that apply to an online `Learner`.
const LEARNER_OPTIONS: [&str; 12] = [
    "alpha",
    "gamma",
    "horizon",
    "lambda",
    "count",
    "trace",
    "init",
    "bidirectional",
    "probability",
    "reward_alpha",
    "terminal",
    "states",
];

/// The parameters that look like options in a signature, but are written by hand.
const MANUAL_PARAMETERS: [&str; 3] = ["formula", "folder", "executor"];

/// The options of one function or class.
pub struct Interface {
    pub specs: Vec<OptionSpec>,
}

impl Interface {
    /// Returns the interface that a marker comment calls `name`.
    pub fn find(name: &str) -> Option<Self> {
        let specs = match name {
            "analyze" => list_with_threads::<AnalyzeOptions>(),
            "compare" => list_with_threads::<CompareOptions>(),
            "features" => list_with_threads::<FeatureOptions>(),
            "fit" => list_with_threads::<FitCommandOptions>(),
            "learn" => list_with_threads::<LearnOptions>(),
            "predict" => list_with_threads::<PredictOptions>(),
            "recover" => list_with_threads::<RecoverCommandOptions>(),
            "reproduce" => list_with_threads::<ReproduceOptions>(),
            "roam" => list_with_threads::<RoamOptions>(),
            "run" => list_with_threads::<RunCommandOptions>(),
            "simulate" => list_with_threads::<SimulateCommandOptions>(),
            "solve" => list_with_threads::<SolveOptions>(),
            "train" => list_with_threads::<TrainOptions>(),
            "transfer" => list_with_threads::<TransferCommandOptions>(),
            "walk" => list_with_threads::<WalkOptions>(),
            "Agent" => AgentConstructorOptions::list_specs(),
            "Learner" => list_learner_specs(),
            "Model" => list_with_threads::<ModelOptions>(),
            "Model.fit" => FitOptions::list_specs(),
            "World" => WorldOptions::list_specs(),
            _ => return None,
        };
        Some(Self { specs })
    }

    /// Returns the option that the parameter `name` stands for. Python adds `_` to reserved words.
    pub fn find_spec(&self, name: &str) -> Option<&OptionSpec> {
        self.specs.iter().find(|spec| spec.name == name.trim_end_matches('_'))
    }

    /// Returns whether the optional parameter `name` stays in a signature.
    pub fn has_parameter(&self, name: &str) -> bool {
        self.find_spec(name).is_some() || MANUAL_PARAMETERS.contains(&name)
    }
}

/// Returns the sentence that lists the keys of a value that holds mappings of further options.
pub fn describe_keys(value_type: ValueType) -> Option<String> {
    let ValueType::Phases = value_type else { return None };
    let keys: Vec<_> =
        PhaseOptions::list_specs().iter().map(|spec| format!("`{}`", spec.name)).collect();
    Some(format!("A phase's keys are {}.", keys.join(", ")))
}

fn list_with_threads<T: Options>() -> Vec<OptionSpec> {
    [T::list_specs(), ThreadOptions::list_specs()].concat()
}

/// A `Learner` takes one value where `learn` takes a list.
fn list_learner_specs() -> Vec<OptionSpec> {
    let mut specs = LearnOptions::list_specs();
    specs.retain(|spec| LEARNER_OPTIONS.contains(&spec.name));
    for spec in &mut specs {
        if let ValueType::Numbers = spec.value_type {
            spec.value_type = ValueType::Number;
        }
    }
    specs
}
