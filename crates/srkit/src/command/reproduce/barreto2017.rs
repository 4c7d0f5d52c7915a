//! Barreto and colleagues (2017): successor features transfer to a new task, and generalised policy
//! improvement over all previous tasks transfers more. The world is a grid version of theirs.

use srkit_agents::TransferMethod;
use srkit_core::{Result, Runner};

use super::paper::Paper;
use super::reproduction::Reproduction;
use super::statistics::compute_mean_and_error;
use crate::{TransferOptions, World, WorldOptions, transfer};

pub const PAPER: Paper = Paper {
    name: "barreto2017",
    description: "Successor features transfer between tasks, the more with generalised policy improvement",
    default_run_count: 20,
    run_experiment,
};

fn run_experiment(result: &mut Reproduction, runner: &Runner) -> Result<()> {
    let world = World::new("object-rooms".into(), WorldOptions::default(), runner)?;
    // The defaults of `transfer` are this experiment's settings.
    let options = TransferOptions {
        collect: true,
        runs: Some(result.runs),
        seed: Some(result.seed),
        ..TransferOptions::default()
    };
    let transfer = transfer(&world, options, runner)?;

    let compute_run_means = |agent| {
        transfer
            .rewards(agent)
            .into_iter()
            .map(|run| compute_mean_and_error(run.into_iter())[0])
            .collect::<Vec<_>>()
    };
    let [gpi_means, sf_means, q_means] = TransferMethod::ALL.map(compute_run_means);
    for (claim, better_run_means, worse_run_means) in [
        ("successor features earn more a task than Q-learning", &sf_means, &q_means),
        ("and more still with generalised policy improvement", &gpi_means, &sf_means),
    ] {
        // The comparison is paired: within a run, all agents get the same tasks.
        let [difference, error] = compute_mean_and_error(
            better_run_means.iter().zip(worse_run_means).map(|(a, b)| a - b),
        );
        let [[better_mean, better_error], [worse_mean, worse_error]] =
            [better_run_means, worse_run_means]
                .map(|runs| compute_mean_and_error(runs.iter().copied()));
        let measurement = format!(
            "{better_mean:.0} ± {better_error:.0} against {worse_mean:.0} ± {worse_error:.0}: {difference:+.0} ± {error:.0}"
        );
        result.add_claim(claim, "more", measurement, difference > 2.0 * error);
    }
    for kind in ["tasks", "curves"] {
        let report = transfer.report().of_kind(Some(kind))?;
        result.tables.push((kind.into(), report.table(runner)?));
        result.figures.push((kind.into(), report.figure(runner)?));
    }
    Ok(())
}
