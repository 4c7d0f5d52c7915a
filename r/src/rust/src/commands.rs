//! The commands, which create results.

use extendr_api::prelude::*;
use srkit::options::{Argument, FitCommandOptions, RecoverCommandOptions, RunCommandOptions};
use srkit::{
    Candidate, Error, FeatureOptions, Features, Fit, MapSource, Model, Question, Report, Result,
    Runner, Saved, World,
};

use crate::argument::{RArgument, RKeywords, call_with_keywords};
use crate::handle::{create_handle, extract_result};
use crate::vectors::{numbers_to_vector, table_to_list};

/// Runs `command` on its `source`.
#[extendr]
fn run_command(command: &str, source: Robj, options: List, callback: Function) -> List {
    let source = RArgument(source);
    call_with_keywords(options, callback, |keywords, runner| {
        let report = match command {
            "learn" => Report::new(srkit::learn(source.to_data()?, keywords.parse()?, runner)?),
            "learn_matrices" => return learn_matrices(&source, keywords, runner),
            "solve" => Report::new(srkit::solve(source.to_graph()?, keywords.parse()?, runner)?),
            "walk" => {
                let walk = srkit::walk(source.to_graph()?, keywords.parse()?, runner)?;
                return table_to_list(walk.table()?, runner);
            }
            "run" => {
                let options: RunCommandOptions = keywords.parse()?;
                let world = World::new(source.to_graph()?.try_into()?, options.world, runner)?;
                Report::new(srkit::run(&world, options.run, runner)?)
            }
            "features" => Report::new(learn_features(&source, keywords, runner)?),
            "analyze" => Report::new(run_analysis(&source, keywords, runner)?),
            "fit" => Report::new(fit_model(&source, keywords, runner)?),
            "compare" => {
                let comparison =
                    srkit::compare(&convert_fits(&source)?, keywords.parse()?, runner)?;
                return table_to_list(comparison.table, runner);
            }
            "recover" => Report::new(run_recovery(&source, keywords, runner)?),
            _ => Saved::open(&source.as_path().unwrap_or_default())?.into(),
        };
        Ok(create_handle(report))
    })
}

/// Returns the learned matrices, concatenated in one numeric vector.
fn learn_matrices(source: &RArgument, keywords: RKeywords, runner: &Runner) -> Result<Robj> {
    let sweep = srkit::learn(source.to_data()?, keywords.parse()?, runner)?;
    let matrices =
        sweep.iter().map(|successor| successor.matrix(runner)).collect::<Result<Vec<_>>>()?;
    numbers_to_vector(
        &matrices.iter().map(|matrix| &matrix[..]).collect::<Vec<_>>().concat(),
        runner,
    )
}

fn learn_features(
    source: &RArgument,
    mut keywords: RKeywords,
    runner: &Runner,
) -> Result<Features> {
    // `at` may be a matrix, which is borrowed from the argument.
    let query_points = keywords.take_argument("at");
    let mut options: FeatureOptions = keywords.parse()?;
    options.selection.at = query_points.as_ref().map(RArgument::to_feature_data).transpose()?;
    srkit::features(source.to_feature_data()?, options, runner)
}

fn run_analysis(
    source: &RArgument,
    mut keywords: RKeywords,
    runner: &Runner,
) -> Result<srkit::Analysis> {
    let analysis: Option<Question> = keywords.take_value("analysis")?;
    let analysis = analysis.ok_or_else(|| Error::usage("`--analysis` must be given"))?;
    let source = match extract_result(&source.0) {
        Some(sweep) => MapSource::Sweep(sweep),
        None => MapSource::Graph(source.to_graph()?),
    };
    srkit::analyze(analysis, source, keywords.parse()?, runner)
}

fn fit_model(source: &RArgument, mut keywords: RKeywords, runner: &Runner) -> Result<Fit> {
    let formula = take_formula(&mut keywords).unwrap_or_default();
    let options: FitCommandOptions = keywords.parse()?;
    Model::new(source.to_data()?, &formula, options.model, runner)?.fit(options.fitting, runner)
}

fn take_formula(keywords: &mut RKeywords) -> Option<String> {
    keywords.take_argument("formula")?.as_text()
}

fn convert_fits(source: &RArgument) -> Result<Vec<(String, Fit)>> {
    source.to_items()?.iter().map(RArgument::to_named_fit).collect()
}

fn run_recovery(
    source: &RArgument,
    mut keywords: RKeywords,
    runner: &Runner,
) -> Result<srkit::Recovery> {
    let formula = take_formula(&mut keywords);
    let output_directory = keywords.take_argument("folder").and_then(|path| path.as_path());
    let options: RecoverCommandOptions = keywords.parse()?;
    let candidates = match formula {
        Some(formula) => {
            let model = Model::new(source.to_data()?, &formula, options.model, runner)?;
            vec![(formula, Candidate::Model(model))]
        }
        None => {
            options.model.check_unused()?;
            convert_fits(source)?
                .into_iter()
                .map(|(name, fit)| (name, Candidate::Fit(fit)))
                .collect()
        }
    };
    srkit::recover(candidates, options.recovery, output_directory.as_deref(), runner)
}

extendr_module! {
    mod commands;
    fn run_command;
}
