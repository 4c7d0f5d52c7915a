//! Kulkarni and colleagues (2016): deep successor reinforcement learning (DSR) against a DQN of the
//! same size, in a maze observed as pixels.

use std::sync::Arc;

use srkit_agents::{MazeDynamics, MdpBuilder, MdpEdit};
use srkit_core::analysis::{Partition, SuccessorRef};
use srkit_core::exact::Solver;
use srkit_core::table::Label;
use srkit_core::td::Count;
use srkit_core::{Error, Result, Runner, TaskContext};
use srkit_deep::{Method, Model, RenderedMdp, Settings, TargetPolicy, View};
use srkit_plot::{Facets, Panel};

use super::deep::{create_image_environment, format_mean_and_error, train_model};
use super::paper::Paper;
use super::reproduction::Reproduction;
use super::statistics::compute_mean_and_error;

pub const PAPER: Paper = Paper {
    name: "kulkarni2016",
    description: "From pixels, DSR learns a maze, revalues sooner than DQN, learns latently and finds a doorway",
    default_run_count: 5,
    run_experiment,
};

const DOORWAY: &str = "r5c5";
/// The number of steps, each with one update, after the goal's reward is tripled.
const RECOVERY_STEPS: usize = 3000;
/// Values have recovered once their mean error is under this percentage of the mean value.
const MAX_ERROR_PERCENT: f64 = 10.0;

type Curve = Vec<[f64; 2]>;

struct RunResult {
    /// For DSR and DQN, the percentage of starts that are optimal, by updates.
    learning_curves: [Curve; 2],
    /// For DSR and DQN, the percentage error of the values after the reward changes, by steps.
    recovery_curves: [Curve; 2],
    /// The percentage of paths to a new goal that are found from a random policy's ψ, and from a
    /// greedy policy's.
    latent_success_rates: [f64; 2],
    cut: Cut,
}

/// A normalised cut of a random policy's ψ.
struct Cut {
    /// The group of each state.
    groups: Vec<u32>,
    /// Whether every cut edge touches the doorway.
    is_at_doorway: bool,
}

fn run_experiment(result: &mut Reproduction, runner: &Runner) -> Result<()> {
    let pond = MdpBuilder::from_name("pond", MazeDynamics::default())
        .ok_or_else(|| Error::data("there is no pond"))??;
    let runs = result.map_seeds(5, runner, |seed, context| run_seed(&pond, seed, context))?;

    let count_optimal_runs = |agent_index: usize| {
        runs.iter()
            .filter(|run| {
                run.learning_curves[agent_index].last().is_some_and(|[_, percent]| *percent >= 95.0)
            })
            .count()
    };
    let measurement = format!(
        "from 95% of starts in {} of {} runs, and DQN in {}",
        count_optimal_runs(0),
        runs.len(),
        count_optimal_runs(1)
    );
    result.add_claim(
        "DSR plays the maze optimally from pixels",
        "as DQN does",
        measurement,
        5 * count_optimal_runs(0) >= 4 * runs.len(),
    );

    let get_recovery_steps = |agent_index: usize| {
        runs.iter().map(move |run| {
            run.recovery_curves[agent_index]
                .iter()
                .find(|[_, error]| *error < MAX_ERROR_PERCENT)
                .map_or(RECOVERY_STEPS as f64, |[step_count, _]| *step_count)
        })
    };
    let measurement = format!(
        "{} steps against {}",
        format_mean_and_error(get_recovery_steps(0)),
        format_mean_and_error(get_recovery_steps(1))
    );
    result.add_claim(
        "its values follow a distal reward sooner than DQN's",
        "sooner",
        measurement,
        2.0 * get_recovery_steps(0).sum::<f64>() < get_recovery_steps(1).sum(),
    );

    let get_success_rates =
        |policy_index: usize| runs.iter().map(move |run| run.latent_success_rates[policy_index]);
    let measurement = format!(
        "{}% of ways, and {}% from a greedy policy's ψ",
        format_mean_and_error(get_success_rates(0)),
        format_mean_and_error(get_success_rates(1))
    );
    result.add_claim(
        "after unrewarded wandering, w alone finds a goal anywhere",
        "not shown",
        measurement,
        compute_mean_and_error(get_success_rates(0))[0] >= 95.0,
    );

    let doorway_count = runs.iter().filter(|run| run.cut.is_at_doorway).count();
    result.add_claim(
        "a normalised cut on ψ finds the doorway",
        "at doorways",
        format!("in {doorway_count} of {} runs", runs.len()),
        5 * doorway_count >= 4 * runs.len(),
    );

    let collect_curves = |get_curves: fn(&RunResult) -> &[Curve; 2]| {
        [("DSR", 0), ("DQN", 1)].map(|(name, agent_index)| {
            (name, runs.iter().map(|run| &get_curves(run)[agent_index][..]).collect())
        })
    };
    result.add_curves(
        "learning",
        ["Update", "Optimal starts, %"],
        &collect_curves(|run| &run.learning_curves),
    )?;
    result.add_curves(
        "recovery",
        ["Step", "Value error, %"],
        &collect_curves(|run| &run.recovery_curves),
    )?;
    let values = runs[0].cut.groups.iter().map(|&group| f64::from(group + 1)).collect();
    let panels = vec![Panel {
        title: vec!["The cut in the first run".into()],
        values,
        highlighted_states: Vec::new(),
    }];
    let facets = Facets {
        panels,
        panels_per_row: 1,
        color_bar_title: "Group".into(),
        has_groups: true,
        ..Facets::default()
    };
    let environment = create_image_environment(&pond, View::Top)?;
    if let Some(layout) = environment.mdp().maze_layout() {
        result
            .figures
            .push(("subgoals".into(), srkit_plot::draw_maze(&facets, &layout.grid, &[])?));
    }
    Ok(())
}

fn run_seed(pond: &MdpBuilder, seed: u64, context: &TaskContext) -> Result<RunResult> {
    let create_reward_edit = |rewards: &[(&str, f64)]| MdpEdit {
        rewards: rewards.iter().map(|&(cell, reward)| (cell.into(), reward)).collect(),
        ..MdpEdit::default()
    };
    let (world, tripled_reward_world) = (
        create_image_environment(pond, View::Top)?,
        create_image_environment(
            &pond.clone().with_edit(&create_reward_edit(&[("1", 3.0)]))?,
            View::Top,
        )?,
    );
    let [dsr, dqn] = [Method::Dsr, Method::Dqn]
        .map(|method| train_with_learning_curve(Settings::new(method, seed), &world, context));
    let ((dsr, dsr_learning), (dqn, dqn_learning)) = (dsr?, dqn?);

    let unrewarded_maze = pond.clone().with_edit(&MdpEdit {
        terminal: Some(Vec::new()),
        ..create_reward_edit(&[("1", 0.0), ("w", 0.0)])
    })?;
    let exploration_settings =
        Settings { policy: TargetPolicy::Uniform, ..Settings::new(Method::Dsr, seed) };
    let exploration_model = train_model(
        exploration_settings,
        &mut create_image_environment(&unrewarded_maze, View::Top)?,
        None,
        context,
        |_, _| Ok(true),
    )?;
    let ((random_success, visits), (greedy_success, _)) = (
        revalue_goals(&exploration_model, &unrewarded_maze, context)?,
        revalue_goals(&dsr, &unrewarded_maze, context)?,
    );
    Ok(RunResult {
        learning_curves: [dsr_learning, dqn_learning],
        recovery_curves: [
            measure_recovery(&dsr, &tripled_reward_world, context)?,
            measure_recovery(&dqn, &tripled_reward_world, context)?,
        ],
        latent_success_rates: [random_success, greedy_success],
        cut: compute_normalized_cut(
            &visits,
            exploration_settings.gamma,
            &create_image_environment(&unrewarded_maze, View::Top)?,
            context,
        )?,
    })
}

fn train_with_learning_curve(
    settings: Settings,
    world: &RenderedMdp,
    context: &TaskContext,
) -> Result<(Model, Curve)> {
    let mut curve = Vec::new();
    let model = train_model(settings, &mut world.clone(), None, context, |trainer, _| {
        let update_count = trainer.update_count();
        if update_count > 0 && update_count % 100 == 0 {
            let evaluation = world.evaluate_policy(trainer.model(), context)?;
            curve.push([
                update_count as f64,
                100.0 * evaluation.optimal_count as f64 / evaluation.start_count as f64,
            ]);
        }
        Ok(true)
    })?;
    Ok((model, curve))
}

/// Returns the value error during retraining. DSR refits only w, and DQN continues at its full
/// learning rate.
fn measure_recovery(model: &Model, world: &RenderedMdp, context: &TaskContext) -> Result<Curve> {
    let (mdp, previous_settings) = (world.mdp(), *model.settings());
    let policy = mdp.compute_optimal_policy(previous_settings.gamma, context)?;
    let exact_values =
        Solver::new(Arc::new(mdp.build_chain(&policy)?), previous_settings.gamma, Count::Current)?
            .solve_values(&mdp.compute_expected_rewards(&policy), context)?;
    let compute_error = |model: &Model| {
        let values = world.evaluate_policy(model, context)?.values;
        let states = values
            .as_chunks::<4>()
            .0
            .iter()
            .zip(&exact_values)
            .enumerate()
            .filter(|(state, _)| !mdp.is_terminal(*state));
        let errors = states.map(|(_, (values, exact_value))| {
            (f64::from(values.iter().copied().fold(f32::MIN, f32::max)) - exact_value).abs()
        });
        Ok::<_, Error>(100.0 * errors.sum::<f64>() / exact_values.iter().sum::<f64>())
    };
    let (weights_only, mut curve) =
        (previous_settings.method == Method::Dsr, vec![[0.0, compute_error(model)?]]);
    let settings = Settings {
        explore: 0,
        pretraining: 0,
        steps: 2 * RECOVERY_STEPS,
        updates: 2 * RECOVERY_STEPS,
        max_steps: 50,
        weights_only,
        ..previous_settings
    };
    train_model(settings, &mut world.clone(), Some(model), context, |trainer, _| {
        if trainer.update_count() > 0 {
            curve.push([trainer.step_count() as f64, compute_error(trainer.model())?]);
        }
        Ok(trainer.update_count() < RECOVERY_STEPS)
    })?;
    Ok(curve)
}

/// Fits w to a goal in each cell in turn. Returns the percentage of starts from which the goal is
/// reached, and the mean action values, which estimate the visits to the goal, by state and goal.
fn revalue_goals(
    model: &Model,
    unrewarded_maze: &MdpBuilder,
    context: &TaskContext,
) -> Result<(f64, Vec<f64>)> {
    let world = create_image_environment(unrewarded_maze, View::Top)?;
    let (images, cells) = (world.render_states()?, world.mdp().space().states().labels());
    let (mut success_count, mut visits) = (0, vec![0.0; cells.len() * cells.len()]);
    for (goal, cell) in cells.iter().enumerate() {
        let mut model = model.clone();
        model.refit_weights(
            &images,
            &(0..cells.len()).map(|state| f32::from(state == goal)).collect::<Vec<_>>(),
            context,
        )?;
        let goal_maze = unrewarded_maze
            .clone()
            .with_edit(&MdpEdit { terminal: Some(vec![cell.clone()]), ..MdpEdit::default() })?;
        let evaluation =
            create_image_environment(&goal_maze, View::Top)?.evaluate_policy(&model, context)?;
        success_count += evaluation.terminating_count;
        let column = visits[goal..].iter_mut().step_by(cells.len());
        for (value, action_values) in column.zip(evaluation.values.chunks(4)) {
            *value = f64::from(action_values.iter().sum::<f32>() / 4.0);
        }
    }
    Ok((100.0 * success_count as f64 / (cells.len() * (cells.len() - 1)) as f64, visits))
}

fn compute_normalized_cut(
    visits: &[f64],
    gamma: f64,
    world: &RenderedMdp,
    context: &TaskContext,
) -> Result<Cut> {
    let chain = world.mdp().build_chain(&world.mdp().create_uniform_policy())?;
    let doorway = chain.graph().states().position(&Label::from(DOORWAY))?;
    let Partition { groups, cut_edges } = Partition::new(
        SuccessorRef::Learned(visits, gamma, Count::Next),
        Some(chain.graph()),
        Some(2),
        context,
    )?;
    let is_at_doorway =
        !cut_edges.is_empty() && cut_edges.iter().all(|edge| edge.states.contains(&doorway));
    Ok(Cut { groups, is_at_doorway })
}
