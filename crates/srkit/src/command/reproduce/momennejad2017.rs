//! Momennejad, Russek, Cheong, Botvinick, Daw and Gershman (2017), Nature Human Behaviour 1, 680:
//! people adapt to a changed reward more often than to a changed transition or policy, as does a
//! hybrid with an SR.

use std::sync::Arc;

use srkit_agents::{
    AgentKind, AgentRunner, Environment, MdpBuilder, MdpEdit, Policy, Settings, Simulation,
    TabularMdp, TransitionTable,
};
use srkit_core::table::Label;
use srkit_core::{Result, TaskContext};
use srkit_plot::{Chart, Series, Shape};

use super::paper::Paper;
use super::reproduction::Reproduction;
use super::statistics::{build_table, compute_mean_and_error};

pub const PAPER: Paper = Paper {
    name: "momennejad2017",
    description: "Revaluing a reward, a transition or a policy, by people and three kinds of agent",
    default_run_count: 1000,
    run_experiment: |result, runner| {
        runner.run("Running", f64::INFINITY, |context| run_experiment(result, context))
    },
};

const AGENTS: [AgentKind; 3] = [AgentKind::QLearning, AgentKind::SrQ, AgentKind::ModelBased];
const HYBRID_BETA: f64 = 0.1;

struct Condition {
    name: &'static str,
    /// The rewards of the states 4, 5 and 6, before and after the change.
    rewards: [[f64; 3]; 2],
    /// Whether the change swaps the successors of the states 2 and 3.
    swaps_successors: bool,
    /// The fraction of participants who switch.
    human_switch_rate: f64,
    /// Whether each of [`AGENTS`] is expected to switch.
    expected_switches: [bool; 3],
}

const CONDITIONS: [Condition; 4] = [
    Condition {
        name: "reward",
        rewards: [[15.0, 0.0, 30.0], [45.0, 0.0, 30.0]],
        swaps_successors: false,
        human_switch_rate: 0.66,
        expected_switches: [false, true, true],
    },
    Condition {
        name: "transition",
        rewards: [[15.0, 0.0, 30.0]; 2],
        swaps_successors: true,
        human_switch_rate: 0.47,
        expected_switches: [false, false, true],
    },
    Condition {
        name: "policy",
        rewards: [[0.0, 15.0, 30.0], [45.0, 15.0, 30.0]],
        swaps_successors: false,
        human_switch_rate: 0.5,
        expected_switches: [false, false, true],
    },
    Condition {
        name: "control",
        rewards: [[15.0, 0.0, 30.0], [15.0, 0.0, 45.0]],
        swaps_successors: false,
        human_switch_rate: 0.08,
        expected_switches: [false; 3],
    },
];

/// Builds the task: 1 leads to 2 or 3, 2 to 4 or 5, and 3 to 5 or 6. Before the change, 3 is the
/// better choice.
fn build_task(rewards: [f64; 3], is_swapped: bool, starts: &[i64]) -> Result<Arc<TabularMdp>> {
    let (worse_state, better_state) = if is_swapped { (3, 2) } else { (2, 3) };
    let transitions = [
        [1, 1, 2],
        [1, 2, 3],
        [worse_state, 1, 4],
        [worse_state, 2, 5],
        [better_state, 1, 5],
        [better_state, 2, 6],
    ];
    let rows = transitions.map(|row: [i64; 3]| {
        (row, 1.0, if row[2] > 3 { rewards[row[2] as usize - 4] } else { 0.0 })
    });
    let edit =
        MdpEdit { start: starts.iter().map(|&state| state.into()).collect(), ..MdpEdit::default() };
    MdpBuilder::from(TransitionTable::from_rows(&rows).into_mdp()?).with_edit(&edit)?.build()
}

fn run_experiment(result: &mut Reproduction, context: &TaskContext) -> Result<()> {
    let settings = Settings { epsilon: 0.5, ..Settings::default() };
    let (mut rows, mut hybrid_rates) = (Vec::new(), Vec::new());
    context.add_total_work(CONDITIONS.len() * (AGENTS.len() + 1) * result.runs);
    for Condition { name, rewards, swaps_successors, human_switch_rate, expected_switches } in
        CONDITIONS
    {
        let training_task = build_task(rewards[0], false, &[1, 2, 3, 4, 5, 6])?;
        let retraining_task = build_task(
            rewards[1],
            swaps_successors,
            if swaps_successors { &[2, 3] } else { &[4, 5, 6] },
        )?;
        // The probability of choosing 2 in 1 under `test_policy`. State 1 is not visited after the
        // change.
        let measure_switch_rate = |result: &Reproduction, kind, test_policy| {
            let probabilities = result.map_runs(context, |seed, run_index| {
                let mut agent_runner = AgentRunner::new(
                    kind,
                    &settings,
                    &training_task.clone().into(),
                    [seed, 2 * run_index],
                    context.simd_level(),
                )?;
                let mut world = Simulation::new(training_task.clone());
                world.seed(seed, 2 * run_index + 1);
                for (mdp, episode_count) in [(&training_task, 1000), (&retraining_task, 300)] {
                    world.set_mdp(mdp.clone());
                    for _ in 0..episode_count {
                        agent_runner.run_episode(&mut world, 2, |_| Ok(()))?;
                    }
                }
                agent_runner.context.policy = test_policy;
                Ok(agent_runner.compute_action_probabilities(0)?[0])
            });
            probabilities.map(|probabilities| compute_mean_and_error(probabilities.into_iter()))
        };
        rows.push((name, "people".to_string(), [human_switch_rate, 0.0]));
        for (kind, should_switch) in AGENTS.into_iter().zip(expected_switches) {
            let switch_rate = measure_switch_rate(result, kind, Policy::Greedy(0.0))?;
            let is_reproduced =
                if should_switch { switch_rate[0] > 0.95 } else { switch_rate[0] < 0.05 };
            let published_result = if should_switch { "yes" } else { "no" };
            result.add_claim(
                format!("{name}: {kind} switches"),
                published_result,
                format!("{:.3}", switch_rate[0]),
                is_reproduced,
            );
            rows.push((name, kind.to_string(), switch_rate));
        }
        let switch_rate =
            measure_switch_rate(result, AgentKind::Hybrid, Policy::Softmax(HYBRID_BETA))?;
        hybrid_rates.push(switch_rate[0]);
        rows.push((name, "hybrid".into(), switch_rate));
    }
    for (higher_index, lower_index) in [(0, 1), (0, 2), (1, 3), (2, 3)] {
        let claim = format!(
            "hybrid switches more after {} than {}",
            CONDITIONS[higher_index].name, CONDITIONS[lower_index].name
        );
        let published_result = format!(
            "{:.2} > {:.2}",
            CONDITIONS[higher_index].human_switch_rate, CONDITIONS[lower_index].human_switch_rate
        );
        result.add_claim(
            claim,
            published_result,
            format!("{:.2} against {:.2}", hybrid_rates[higher_index], hybrid_rates[lower_index]),
            hybrid_rates[higher_index] > hybrid_rates[lower_index],
        );
    }

    let table_rows: Vec<_> = rows
        .iter()
        .map(|(condition, agent, [switch_rate, _])| {
            [(*condition).into(), agent.as_str().into(), Label::Float(*switch_rate)]
        })
        .collect();
    result
        .tables
        .push(("switching".into(), build_table(["change", "agent", "share"], &table_rows)?));
    let agent_count = rows.len() / CONDITIONS.len();
    let series = (0..agent_count).map(|agent_index| {
        let offset = 0.13 * (agent_index as f64 - (agent_count - 1) as f64 / 2.0);
        let points = rows[agent_index..].iter().step_by(agent_count).zip(0..).map(
            |((.., [switch_rate, _]), condition_index)| {
                [f64::from(condition_index) + offset, *switch_rate, 0.0]
            },
        );
        Series { name: rows[agent_index].1.clone(), shape: Shape::Bars, points: points.collect() }
    });
    let categories = CONDITIONS.map(|condition| condition.name.into()).into();
    let chart = Chart {
        axis_titles: ["Change".into(), "Share who switch".into()],
        series: series.collect(),
        categories,
        ..Chart::default()
    };
    result.figures.push(("switching".into(), srkit_plot::draw_charts(&[chart])?));
    Ok(())
}
