//! Outcome devaluation (Adams and Dickinson 1981): a habit persists after its outcome is devalued,
//! and a goal-directed action stops. A second table gives the computational cost of each kind of
//! agent.

use std::sync::Arc;
use std::time::Instant;

use srkit_agents::{
    AgentKind, AgentRunner, Environment, MazeDynamics, MdpBuilder, MdpEdit, Policy, Settings,
    Simulation, TabularMdp, TransitionTable,
};
use srkit_core::table::Label;
use srkit_core::{Error, Result, TaskContext};
use srkit_plot::{Chart, Series, Shape};

use super::paper::Paper;
use super::reproduction::Reproduction;
use super::statistics::{build_table, compute_mean_and_error};

pub const PAPER: Paper = Paper {
    name: "devaluation",
    description: "Habits outlast a devalued reward, and goal-directed actions do not",
    default_run_count: 200,
    run_experiment: |result, runner| {
        runner.run("Running", f64::INFINITY, |context| run_experiment(result, context))
    },
};

/// Each agent, and whether it is expected to keep pressing.
const AGENTS: [(AgentKind, bool); 3] =
    [(AgentKind::QLearning, true), (AgentKind::SrQ, false), (AgentKind::ModelBased, false)];
const WEIGHT_COUNT: usize = 11;
const HYBRID_BETA: f64 = 5.0;
/// An agent that has not found the optimal route within this many steps is censored at it.
const MAX_STEPS: usize = 100_000;

fn create_agent_and_world(
    kind: AgentKind,
    settings: &Settings,
    mdp: &Arc<TabularMdp>,
    [seed, run]: [u64; 2],
    context: &TaskContext,
) -> Result<(AgentRunner, Simulation)> {
    let mut world = Simulation::new(mdp.clone());
    world.seed(seed, 2 * run + 1);
    let mut agent_runner = AgentRunner::new(
        kind,
        settings,
        &mdp.clone().into(),
        [seed, 2 * run],
        context.simd_level(),
    )?;
    agent_runner.context.policy = Policy::Greedy(1.0);
    Ok((agent_runner, world))
}

fn run_experiment(result: &mut Reproduction, context: &TaskContext) -> Result<()> {
    let rows = [(["lever", "press", "food"], 1.0, 1.0), (["lever", "wait", "rest"], 1.0, 0.2)];
    let baseline = MdpBuilder::from(TransitionTable::from_rows(&rows).into_mdp()?);
    let devaluation = MdpEdit {
        rewards: vec![("food".into(), 0.0)],
        start: vec!["food".into()],
        ..MdpEdit::default()
    };
    let mdps = MdpBuilder::build_phases(&[baseline.clone(), baseline.with_edit(&devaluation)?])?;
    context.add_total_work((2 * AGENTS.len() + WEIGHT_COUNT) * result.runs);
    // The probability of pressing after 300 random trials, and after 50 more that start at the
    // devalued food.
    let measure_pressing = |result: &Reproduction, kind, settings: &Settings, test_policy| {
        let runs = result.map_runs(context, |seed, run| {
            let (mut agent_runner, mut world) =
                create_agent_and_world(kind, settings, &mdps[0], [seed, run], context)?;
            let mut train_and_test = |mdp: &Arc<TabularMdp>, trial_count| -> Result<f64> {
                world.set_mdp(mdp.clone());
                agent_runner.context.policy = Policy::Greedy(1.0);
                for _ in 0..trial_count {
                    agent_runner.run_episode(&mut world, 1, |_| Ok(()))?;
                }
                agent_runner.context.policy = test_policy;
                Ok(agent_runner.compute_action_probabilities(mdps[0].starts()[0])?[0])
            };
            Ok([train_and_test(&mdps[0], 300)?, train_and_test(&mdps[1], 50)?])
        });
        runs.map(|runs| {
            [0, 1].map(|phase| compute_mean_and_error(runs.iter().map(|run| run[phase]))[0])
        })
    };

    let (mut rows, mut bars) = (Vec::new(), [Vec::new(), Vec::new()]);
    for ((kind, is_habit), index) in AGENTS.into_iter().zip(0..) {
        let [baseline_rate, devalued_rate] =
            measure_pressing(result, kind, &Settings::default(), Policy::Greedy(0.0))?;
        let is_reproduced = baseline_rate > 0.95
            && if is_habit { devalued_rate > 0.95 } else { devalued_rate < 0.05 };
        let (published_result, measurement) = (
            if is_habit { "a habit persists" } else { "a goal-directed action stops" },
            format!("{baseline_rate:.2} then {devalued_rate:.2}"),
        );
        result.add_claim(
            format!("{kind} {} pressing", if is_habit { "goes on" } else { "stops" }),
            published_result,
            measurement,
            is_reproduced,
        );
        rows.push([
            kind.to_string().into(),
            Label::Float(baseline_rate),
            Label::Float(devalued_rate),
        ]);
        bars[0].push([f64::from(index) - 0.16, baseline_rate, 0.0]);
        bars[1].push([f64::from(index) + 0.16, devalued_rate, 0.0]);
    }
    let mut hybrid_points = Vec::new();
    for weight in (0..WEIGHT_COUNT).map(|index| index as f64 / (WEIGHT_COUNT - 1) as f64) {
        let settings = Settings {
            mix: [AgentKind::QLearning, AgentKind::ModelBased],
            weight,
            ..Settings::default()
        };
        let [baseline_rate, devalued_rate] =
            measure_pressing(result, AgentKind::Hybrid, &settings, Policy::Softmax(HYBRID_BETA))?;
        rows.push([
            format!("hybrid {weight}").into(),
            Label::Float(baseline_rate),
            Label::Float(devalued_rate),
        ]);
        hybrid_points.push([[weight, baseline_rate, 0.0], [weight, devalued_rate, 0.0]]);
    }
    let ([_, model_based_rate, _], [_, habit_rate, _]) =
        (hybrid_points[0][1], hybrid_points[WEIGHT_COUNT - 1][1]);
    let is_increasing = hybrid_points.is_sorted_by(|a, b| a[1][1] < b[1][1])
        && model_based_rate < 0.5
        && habit_rate > 0.5;
    result.add_claim(
        "a hybrid presses more, the more it weighs its habit",
        "between the two",
        format!("{model_based_rate:.2} to {habit_rate:.2}"),
        is_increasing,
    );
    result.tables.push(("pressing".into(), build_table(["agent", "before", "after"], &rows)?));

    let create_series = |shape, get_points: &dyn Fn(usize) -> Vec<[f64; 3]>| {
        [0, 1]
            .map(|phase| Series {
                name: ["Before devaluation", "After"][phase].into(),
                shape,
                points: get_points(phase),
            })
            .into()
    };
    let create_axis_labels = |x_label: &str| [x_label.into(), "Chance of pressing".into()];
    let categories = AGENTS.map(|(kind, _)| kind.to_string()).into();
    let charts = [
        Chart {
            axis_titles: create_axis_labels("Agent"),
            series: create_series(Shape::Bars, &|phase| bars[phase].clone()),
            categories,
            ..Chart::default()
        },
        Chart {
            axis_titles: create_axis_labels("A hybrid's weight on q-learning"),
            series: create_series(Shape::Line, &|phase| {
                hybrid_points.iter().map(|points| points[phase]).collect()
            }),
            ..Chart::default()
        },
    ];
    result.figures.push(("pressing".into(), srkit_plot::draw_charts(&charts)?));
    measure_costs(result, context)
}

/// Measures costs in the T-maze. Trials are random until the greedy route leads to the larger
/// reward, and number 300 in all. That reward then becomes 0, and the agent follows its policy
/// until its greedy route leads to the other reward.
fn measure_costs(result: &mut Reproduction, context: &TaskContext) -> Result<()> {
    let maze = MdpBuilder::from_name("t-maze", MazeDynamics::default())
        .ok_or_else(|| Error::data("no such maze"))??;
    let devaluation = MdpEdit { rewards: vec![("2".into(), 0.0)], ..MdpEdit::default() };
    let (mdps, settings) = (
        MdpBuilder::build_phases(&[maze.clone(), maze.with_edit(&devaluation)?])?,
        Settings::default(),
    );
    let mut rows = Vec::new();
    for (kind, _) in AGENTS {
        let runs = result.map_runs(context, |seed, run_index| {
            let (mut agent_runner, mut world) =
                create_agent_and_world(kind, &settings, &mdps[0], [seed, run_index], context)?;
            let (learning_steps, trial_count) =
                run_until_optimal(&mut agent_runner, &mut world, &mdps[0], 2.0)?;
            let (start_time, mut step_count) = (Instant::now(), 0);
            for _ in trial_count.min(299)..300 {
                step_count +=
                    agent_runner.run_episode(&mut world, MAX_STEPS, |_| Ok(()))?.step_count;
            }
            let nanoseconds = start_time.elapsed().as_nanos() as f64 / step_count as f64;
            agent_runner.context.policy = settings.resolve_policy(kind);
            Ok([
                nanoseconds,
                learning_steps,
                run_until_optimal(&mut agent_runner, &mut world, &mdps[1], 1.0)?.0,
            ])
        })?;
        let [time, learning_mean, adaptation_mean] = [0, 1, 2].map(|index| {
            compute_mean_and_error(runs.iter().map(|run| run[index])).map(Label::Float)
        });
        let ([time, _], [learning_mean, learning_error], [adaptation_mean, adaptation_error]) =
            (time, learning_mean, adaptation_mean);
        rows.push([
            kind.to_string().into(),
            time,
            learning_mean,
            learning_error,
            adaptation_mean,
            adaptation_error,
        ]);
    }
    let names = [
        "agent",
        "nanoseconds_a_step",
        "steps_to_learn",
        "steps_to_learn_se",
        "steps_to_adapt",
        "steps_to_adapt_se",
    ];
    result.tables.push(("trade".into(), build_table(names, &rows)?));
    Ok(())
}

/// Runs trials until the greedy route from the start ends at `best_reward`. Returns the numbers of
/// steps and trials.
fn run_until_optimal(
    agent_runner: &mut AgentRunner,
    world: &mut Simulation,
    mdp: &Arc<TabularMdp>,
    best_reward: f64,
) -> Result<(f64, usize)> {
    world.set_mdp(mdp.clone());
    let (mut step_count, mut trial_count) = (0, 0);
    while step_count < MAX_STEPS {
        let mut cell = mdp.starts()[0];
        for _ in 0..mdp.space().states().len() {
            let mut probabilities = agent_runner.compute_action_values(cell)?;
            Policy::Greedy(0.0).convert_to_probabilities(&mut probabilities);
            let greedy_pair = mdp
                .space()
                .get_pairs(cell)
                .zip(probabilities)
                .find(|(_, probability)| *probability == 1.0 && !mdp.is_terminal(cell));
            cell = greedy_pair.map_or(cell, |(pair, _)| mdp.get_outcomes(pair)[0].next);
        }
        if mdp.get_entry_reward(cell) == best_reward {
            break;
        }
        (step_count, trial_count) = (
            step_count
                + agent_runner.run_episode(world, MAX_STEPS - step_count, |_| Ok(()))?.step_count,
            trial_count + 1,
        );
    }
    Ok((step_count as f64, trial_count))
}
