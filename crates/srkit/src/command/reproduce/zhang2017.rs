//! Zhang and colleagues (2017): training in a new maze starts from the previous maze's networks,
//! and the previous maze is retained through a linear map between their features. Observations are
//! first-person views.

use srkit_agents::{MazeDynamics, MdpBuilder};
use srkit_core::table::Label;
use srkit_core::{Result, Runner, TaskContext};
use srkit_deep::{Method, Model, RenderedMdp, Settings, Stage, View};

use super::deep::{create_image_environment, format_mean_and_error, train_model};
use super::paper::Paper;
use super::reproduction::Reproduction;
use super::statistics::compute_mean_and_error;

pub const PAPER: Paper = Paper {
    name: "zhang2017",
    description: "DSR learns a new maze from an old one's networks, and keeps the old through a linear map",
    default_run_count: 20,
    run_experiment,
};

const FIRST_MAZE: &str = "
    SSS#SS1
    S#S#S#S
    SSSSS#S
    #S#SSSS
    SS#S#S#
    SSSSSSS";

/// One wall has moved.
const WALL_MOVED: &str = "
    SSS#SS1
    S#SSS#S
    SS#SS#S
    #S#SSSS
    SS#S#S#
    SSSSSSS";

/// The wall and the goal have moved.
const GOAL_MOVED: &str = "
    SSS#SSS
    S#SSS#S
    SS#SS#S
    #S#SSSS
    SS#S#S#
    SSSSSS1";

const CHANGE_NAMES: [&str; 2] = ["wall", "goal"];

/// The result in one of the later mazes.
struct TransferResult {
    /// From scratch and from the first maze: the percentage of starts that reach the goal, by
    /// steps.
    curves: [Vec<[f64; 2]>; 2],
    /// The percentage of starts that reach the goal of the first maze afterward, with the linear
    /// map and without it.
    retention: [f64; 2],
}

fn run_experiment(result: &mut Reproduction, runner: &Runner) -> Result<()> {
    let runs = result.map_seeds(5, runner, run_seed)?;
    for (maze_index, name) in CHANGE_NAMES.into_iter().enumerate() {
        let get_results = || runs.iter().map(move |run| &run[maze_index]);
        // A run that never reaches 90% is censored at its last step.
        let find_steps_to_criterion = |curve: &[[f64; 2]]| {
            curve
                .iter()
                .find(|[_, percent]| *percent >= 90.0)
                .or(curve.last())
                .map_or(0.0, |[step_count, _]| *step_count)
        };
        let get_steps = |curve_index: usize| {
            get_results().map(move |transfer_result| {
                find_steps_to_criterion(&transfer_result.curves[curve_index])
            })
        };
        let [saved_steps, error] = compute_mean_and_error(
            get_steps(0)
                .zip(get_steps(1))
                .map(|(baseline_steps, transfer_steps)| baseline_steps - transfer_steps),
        );
        let measurement = format!(
            "90% success in {} steps, against {} from scratch",
            format_mean_and_error(get_steps(1)),
            format_mean_and_error(get_steps(0))
        );
        result.add_claim(
            format!("transfer is faster when the {name} has moved"),
            "faster",
            measurement,
            saved_steps > 2.0 * error,
        );

        let get_retention = |index: usize| {
            get_results().map(move |transfer_result| transfer_result.retention[index])
        };
        let [mapped_success_rate, unmapped_success_rate] =
            [0, 1].map(|index| compute_mean_and_error(get_retention(index))[0]);
        let measurement = format!(
            "{}% success with B, and {}% without",
            format_mean_and_error(get_retention(0)),
            format_mean_and_error(get_retention(1))
        );
        result.add_claim(
            format!("the old maze is kept when the {name} has moved"),
            "kept",
            measurement,
            mapped_success_rate >= 90.0 && mapped_success_rate > unmapped_success_rate,
        );

        let curves =
            [("from scratch", 0), ("from the first maze", 1)].map(|(name, curve_index)| {
                (
                    name,
                    get_results()
                        .map(|transfer_result| &transfer_result.curves[curve_index][..])
                        .collect(),
                )
            });
        result.add_curves(name, ["Step", "Success, %"], &curves)?;
    }
    Ok(())
}

fn run_seed(seed: u64, context: &TaskContext) -> Result<[TransferResult; 2]> {
    // B is exact only with as many features as the first maze has views, which is 128.
    let settings = Settings { features: 160, explore: 2000, ..Settings::new(Method::Dsr, seed) };
    let create_world = |maze| {
        create_image_environment(
            &MdpBuilder::from_maze_text(maze, MazeDynamics::default())?,
            View::FirstPerson,
        )
    };
    let measure_success = |world: &RenderedMdp, model: &Model| {
        world.evaluate_policy(model, context).map(|evaluation| {
            100.0 * evaluation.terminating_count as f64 / evaluation.start_count as f64
        })
    };
    let old_world = create_world(FIRST_MAZE)?;
    let first_model =
        train_model(settings, &mut old_world.clone(), None, context, |_, _| Ok(true))?;

    let run_transfer = |maze| {
        let new_world = create_world(maze)?;
        let train_with_curve = |initial_model| {
            let mut curve = Vec::new();
            let model = train_model(
                settings,
                &mut new_world.clone(),
                initial_model,
                context,
                |trainer, stage| {
                    if stage == Stage::Learn {
                        curve.push([
                            trainer.step_count() as f64,
                            measure_success(&new_world, trainer.model())?,
                        ]);
                    }
                    Ok(true)
                },
            );
            model.map(|model| (model, curve))
        };
        let ((_, baseline_curve), (mut model, transfer_curve)) =
            (train_with_curve(None)?, train_with_curve(Some(&first_model))?);
        model.select_task(&Label::Int(1))?;
        let mapped_success_rate = measure_success(&old_world, &model)?;
        model.reset_feature_maps();
        measure_success(&old_world, &model).map(|unmapped_success_rate| TransferResult {
            curves: [baseline_curve, transfer_curve],
            retention: [mapped_success_rate, unmapped_success_rate],
        })
    };
    Ok([run_transfer(WALL_MOVED)?, run_transfer(GOAL_MOVED)?])
}
