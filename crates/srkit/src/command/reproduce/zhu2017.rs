//! Zhu and colleagues (2017): household tasks from images, by imitation and then RL, and a new task
//! by refitting only w.

use srkit_core::table::Label;
use srkit_core::{Result, Runner, TaskContext};
use srkit_deep::{Household, Method, Model, Settings, Stage};
use srkit_plot::{Chart, Series, Shape};

use super::deep::{format_mean_and_error, train_model};
use super::paper::Paper;
use super::reproduction::Reproduction;
use super::statistics::{build_table, compute_mean_and_error};

pub const PAPER: Paper = Paper {
    name: "zhu2017",
    description: "Successor features plan household tasks from pictures, and a new task needs only a new w",
    default_run_count: 5,
    run_experiment,
};

const LEVELS: [&str; 3] = ["easy", "medium", "hard"];
const TRAINING_TASKS: [&str; 8] = [
    "apple-microwave",
    "apple-sink",
    "apple-table",
    "mug-microwave",
    "mug-sink",
    "mug-table",
    "plate-microwave",
    "plate-sink",
];
const HELD_OUT_TASK: &str = "plate-table";
const EPISODE_COUNT: usize = 200;
const AGENTS: [&str; 3] = ["random valid actions", "imitation", "imitation, then RL"];

/// Percentages of success.
struct RunResult {
    /// For each level, the success of each of [`AGENTS`].
    level_success_rates: Vec<[f64; 3]>,
    /// On the held-out task, after all the training tasks and after only the first.
    held_out_success_rates: [f64; 2],
}

fn run_experiment(result: &mut Reproduction, runner: &Runner) -> Result<()> {
    let runs = result.map_seeds(6, runner, run_seed)?;
    let get_success = |level_index: usize, agent_index: usize| {
        runs.iter().map(move |run| run.level_success_rates[level_index][agent_index])
    };
    for (level_index, name) in LEVELS.iter().enumerate() {
        let [random_success, imitation_success, combined_success] = [0, 1, 2]
            .map(|agent_index| format_mean_and_error(get_success(level_index, agent_index)));
        let measurement = format!(
            "{combined_success}% after RL, {imitation_success}% after imitation, {random_success}% at random"
        );
        result.add_claim(
            format!("the {name} task is solved"),
            "above chance",
            measurement,
            compute_mean_and_error(get_success(level_index, 2))[0] >= 90.0,
        );
    }
    let get_held_out_success =
        |index: usize| runs.iter().map(move |run| run.held_out_success_rates[index]);
    let measurement = format!(
        "{}% after eight sibling tasks, and {}% after one",
        format_mean_and_error(get_held_out_success(0)),
        format_mean_and_error(get_held_out_success(1))
    );
    result.add_claim(
        "a new task needs only a new w",
        "only w",
        measurement,
        compute_mean_and_error(get_held_out_success(0))[0] >= 90.0,
    );

    let (mut rows, mut series) = (Vec::new(), Vec::new());
    for (agent_index, name) in AGENTS.into_iter().enumerate() {
        let means = [0, 1, 2]
            .map(|level_index| compute_mean_and_error(get_success(level_index, agent_index)));
        rows.extend(LEVELS.iter().zip(means).map(|(&level, [mean, error])| {
            [name.into(), level.into(), Label::Float(mean), Label::Float(error)]
        }));
        series.push(Series {
            name: name.into(),
            shape: Shape::Bars,
            points: (0..)
                .zip(means)
                .map(|(level_index, [mean, error])| {
                    [f64::from(level_index) + 0.2 * (agent_index as f64 - 1.0), mean, error]
                })
                .collect(),
        });
    }
    result.tables.push(("success".into(), build_table(["agent", "task", "percent", "se"], &rows)?));
    let chart = Chart {
        axis_titles: ["Task".into(), "Mean success, %".into()],
        series,
        categories: LEVELS.map(Into::into).into(),
        ..Chart::default()
    };
    result.figures.push(("success".into(), srkit_plot::draw_charts(&[chart])?));
    Ok(())
}

fn run_seed(seed: u64, context: &TaskContext) -> Result<RunResult> {
    let settings = Settings {
        pretraining: 1000,
        steps: 4000,
        updates: 1000,
        target_interval: Some(50),
        ..Settings::new(Method::Vsp, seed)
    };
    let measure_success = |task: &str, model: &Model| {
        Household::new(&[task])?
            .measure_success_rate(model, EPISODE_COUNT, context)
            .map(|fraction| 100.0 * fraction)
    };
    let (mut level_success_rates, mut last_model) = (Vec::new(), None);
    for level in LEVELS {
        let (mut world, mut imitation_success_rate) = (Household::new(&[level])?, 0.0);
        let model = train_model(settings, &mut world, None, context, |trainer, stage| {
            if stage == Stage::Pretrain && trainer.update_count() == settings.pretraining {
                imitation_success_rate = measure_success(level, trainer.model())?;
            }
            Ok(true)
        })?;
        level_success_rates.push([
            100.0 * world.measure_random_success_rate(EPISODE_COUNT, seed)?,
            imitation_success_rate,
            measure_success(level, &model)?,
        ]);
        last_model = Some(model);
    }

    // The hard task is the first of the training tasks.
    let multitask_model = train_model(
        Settings { explore: 10_000, pretraining: 3000, ..settings },
        &mut Household::new(&TRAINING_TASKS)?,
        None,
        context,
        |_, _| Ok(true),
    )?;
    let refit_settings =
        Settings { weights_only: true, explore: 1000, steps: 0, updates: 0, ..settings };
    let measure_refit_success = |initial_model| {
        measure_success(
            HELD_OUT_TASK,
            &train_model(
                refit_settings,
                &mut Household::new(&[HELD_OUT_TASK])?,
                initial_model,
                context,
                |_, _| Ok(true),
            )?,
        )
    };
    Ok(RunResult {
        level_success_rates,
        held_out_success_rates: [
            measure_refit_success(Some(&multitask_model))?,
            measure_refit_success(last_model.as_ref())?,
        ],
    })
}
