//! Times the Rust interface, for `benchmarks/frontends.py`.
//!
//! Each line of standard input is a job in JSON. The reply is the mean seconds per call, over as
//! many calls as fill 20 ms.

use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::Value;
use srkit::options::{
    Argument, FitCommandOptions, Keywords, RunCommandOptions, SimulateOptions,
    TransferCommandOptions,
};
use srkit::table::{ColumnRequest, ColumnType, Table};
use srkit::{
    Candidate, Data, Error, FeatureData, GraphSource, MapSource, Model, Output, Report, Result,
    RoamOptions, RunTable, Runner, Sweep, World,
};

const MIN_DURATION: Duration = Duration::from_millis(20);

fn read_table(path: &Path, runner: &Runner) -> Result<Table> {
    let mut source = srkit_files::open(path)?.into_source();
    let requests: Vec<_> = (0..source.read_header(&[], runner)?.len())
        .map(|index| ColumnRequest { index, column_type: ColumnType::Any })
        .collect();
    source.read(&requests, runner)
}

/// Builds the job's result table, or writes its `output`. `table` holds a `source` that is a CSV.
fn run_job(job: &Value, table: Option<&Table>, runner: &Runner) -> Result<()> {
    let keywords = Keywords::<Value>::new(job["options"].clone())?;
    let source = &job["source"];
    // The formula, the analysis, the algorithm or the world, depending on the command.
    let operand = job["argument"].as_str().unwrap_or_default();
    let get_data = || Data::Table(Box::new(table.cloned().unwrap_or_default()));
    let get_graph = || match table {
        Some(table) => Ok(GraphSource::Table(Box::new(table.clone()))),
        None => source.to_graph(),
    };
    let load_fits =
        || source.to_items()?.iter().map(Value::to_named_fit).collect::<Result<Vec<_>>>();
    let build_table = |report: Report| report.table(runner).map(drop);
    let write_sweep = |sweep: Sweep| match job["output"].as_str().map(Path::new) {
        Some(path) if path.extension() == Some("png".as_ref()) => {
            srkit::save_figure(&sweep.figure(runner)?, path)
        }
        Some(path) => sweep.save(path, runner),
        None => sweep.table(runner).map(drop),
    };
    match job["command"].as_str().unwrap_or_default() {
        "learn" => write_sweep(srkit::learn(get_data(), keywords.parse()?, runner)?),
        "solve" => write_sweep(srkit::solve(get_graph()?, keywords.parse()?, runner)?),
        "walk" => srkit::walk(get_graph()?, keywords.parse()?, runner)?.table().map(drop),
        "fit" => {
            let options: FitCommandOptions = keywords.parse()?;
            let model = Model::new(get_data(), operand, options.model, runner)?;
            model.fit(options.fitting, runner)?.group().map(drop)
        }
        "compare" => srkit::compare(&load_fits()?, keywords.parse()?, runner).map(drop),
        "simulate" => {
            let SimulateOptions { new_subjects, seed, .. } = keywords.parse()?;
            source.to_items()?[0].to_named_fit()?.1.simulate(new_subjects, seed, runner).map(drop)
        }
        "recover" => {
            let candidates =
                load_fits()?.into_iter().map(|(name, fit)| (name, Candidate::Fit(fit))).collect();
            build_table(srkit::recover(candidates, keywords.parse()?, None, runner)?.report())
        }
        "run" => {
            let options: RunCommandOptions = keywords.parse()?;
            let world = World::new(get_graph()?.try_into()?, options.world, runner)?;
            srkit::run(&world, options.run, runner)?.table(RunTable::Episodes).map(drop)
        }
        "transfer" => {
            let options: TransferCommandOptions = keywords.parse()?;
            let world = World::new(get_graph()?.try_into()?, options.world, runner)?;
            build_table(srkit::transfer(&world, options.transfer, runner)?.report())
        }
        "analyze" => {
            let source = MapSource::Graph(get_graph()?);
            build_table(
                srkit::analyze(operand.parse()?, source, keywords.parse()?, runner)?.report(),
            )
        }
        "features" => {
            let data = FeatureData::Data(get_data());
            build_table(srkit::features(data, keywords.parse()?, runner)?.report())
        }
        "roam" => {
            let options = RoamOptions { arena: Some(get_graph()?), ..keywords.parse()? };
            build_table(srkit::roam(options, runner)?.report())
        }
        "reproduce" => {
            let paper = source.as_str().unwrap_or_default();
            srkit::reproduce(paper, keywords.parse()?, runner)?.claims().map(drop)
        }
        #[cfg(feature = "deep")]
        "train" => {
            let world = srkit::TrainSource::World(get_graph()?.try_into()?);
            build_table(
                srkit::train(operand.parse()?, world, None, keywords.parse()?, runner)?.report(),
            )
        }
        #[cfg(feature = "deep")]
        "predict" => {
            let network =
                srkit::load_network(&source.as_path().unwrap_or_default(), Default::default())?;
            let world = srkit::PredictSource::World(operand.into());
            build_table(srkit::predict(&network, world, keywords.parse()?, runner)?)
        }
        command => Err(Error::usage(format!("there is no command {command}"))),
    }
}

fn main() -> Result<()> {
    let runner = Runner::default();
    for line in std::io::stdin().lines() {
        let job: Value = serde_json::from_str(&line?).map_err(std::io::Error::from)?;
        let csv_path = job["source"].as_str().filter(|source| source.ends_with(".csv"));
        let table = csv_path.map(|path| read_table(path.as_ref(), &runner)).transpose()?;
        let (start_time, mut call_count) = (Instant::now(), 0);
        while call_count == 0 || start_time.elapsed() < MIN_DURATION {
            run_job(&job, table.as_ref(), &runner)?;
            call_count += 1;
        }
        println!("{}", start_time.elapsed().as_secs_f64() / f64::from(call_count));
    }
    Ok(())
}
