//! Russek, Momennejad, Botvinick, Gershman and Daw (2017), PLoS Computational Biology 13, e1005768:
//! which agents solve latent learning, a detour, and policy revaluation.

use std::sync::Arc;

use srkit_agents::{
    AgentKind, AgentRunner, Environment, MazeDynamics, MdpBuilder, MdpEdit, RewardRule, Settings,
    Simulation, TabularMdp, TransitionTable,
};
use srkit_core::exact::Solver;
use srkit_core::table::Label;
use srkit_core::td::Count;
use srkit_core::{Error, Result, TaskContext};
use srkit_plot::{Facets, Panel};

use super::paper::Paper;
use super::reproduction::Reproduction;
use super::statistics::build_table;
use crate::command::run::list_maze_markers;

pub const PAPER: Paper = Paper {
    name: "russek2017",
    description: "Which agents solve latent learning, a detour and policy revaluation",
    default_run_count: 500,
    run_experiment: |result, runner| {
        runner.run("Running", f64::INFINITY, |context| run_experiment(result, context))
    },
};

const TASKS: [&str; 3] = ["latent", "detour", "policy"];

/// Each agent's name, its kind, its replays after a change, and whether it passes each task in the
/// paper.
const AGENTS: [(&str, AgentKind, usize, [bool; 3]); 8] = [
    ("look-ahead", AgentKind::Td, 0, [false, false, false]),
    ("SR-TD", AgentKind::SrTd, 0, [true, false, false]),
    ("SR-MB", AgentKind::SrMb, 0, [true, true, false]),
    ("SR-Dyna (k = 10,000)", AgentKind::SrDyna, 10_000, [true, true, true]),
    ("SR-Dyna (k = 10)", AgentKind::SrDyna, 10, [true, false, false]),
    ("Dyna-Q (k = 10,000)", AgentKind::DynaQ, 10_000, [true, true, true]),
    ("Dyna-Q (k = 10)", AgentKind::DynaQ, 10, [false, false, false]),
    ("value iteration", AgentKind::ModelBased, 0, [true, true, true]),
];

fn create_settings() -> Settings {
    Settings {
        alpha: 0.3,
        reward_alpha: 0.3,
        gamma: 0.95,
        reward_rule: RewardRule::Td,
        ..Settings::default()
    }
}

/// A maze at one stage of an experiment.
struct Stage {
    maze: Arc<TabularMdp>,
    /// The maze in the paper's form: a rewarded cell has one action, which collects the reward and
    /// ends the episode.
    task: Arc<TabularMdp>,
}

impl Stage {
    fn new(name: &str, rewards: &[(&str, f64)], start: &str, walls: &[&str]) -> Result<Self> {
        let builder = MdpBuilder::from_name(name, MazeDynamics::default())
            .ok_or_else(|| Error::data("no such maze"))??;
        let rewards = rewards.iter().map(|&(marker, reward)| (marker.into(), reward)).collect();
        let edit = MdpEdit {
            rewards,
            start: vec![start.into()],
            walls: walls.iter().map(|&marker| marker.into()).collect(),
            ..MdpEdit::default()
        };
        let maze =
            MdpBuilder::build_phases(&[builder.clone(), builder.with_edit(&edit)?])?.remove(1);
        let (space, cells, mut rows) = (maze.space(), maze.space().states().labels(), Vec::new());
        // The first row's state is the start.
        for state in [maze.starts()[0]]
            .into_iter()
            .chain((0..cells.len()).filter(|&state| state != maze.starts()[0]))
        {
            let (cell, pairs) =
                (&cells[state], space.get_pairs(state).filter(|_| !maze.is_terminal(state)));
            for pair in pairs {
                let (action, next_cell) = (
                    &space.actions().labels()[space.get_action(pair)],
                    &cells[maze.get_outcomes(pair)[0].next],
                );
                rows.push(([cell, action, next_cell].map(Label::clone), 1.0, 0.0));
            }
            if maze.is_terminal(state) {
                let labels = [cell.clone(), "collect".into(), format!("end {cell}").into()];
                rows.push((labels, 1.0, maze.get_entry_reward(state)));
            }
        }
        Ok(Self { task: Arc::new(TransitionTable::from_rows(&rows).into_mdp()?), maze })
    }
}

/// One run of one agent.
struct Participant {
    agent_runner: AgentRunner,
    world: Simulation,
    replay_count: usize,
}

impl Participant {
    /// Runs one trial, and returns its reward and its number of steps.
    fn run_trial(&mut self, stage: &Stage, max_steps: usize) -> Result<(f64, usize)> {
        self.world.set_mdp(stage.task.clone());
        self.agent_runner.set_mdp(&stage.task);
        self.agent_runner
            .run_episode(&mut self.world, max_steps, |_| Ok(()))
            .map(|episode| (episode.reward, episode.step_count))
    }

    fn explore(&mut self, stage: &Stage, mut step_count: usize) -> Result<()> {
        while step_count > 0 {
            step_count -= self.run_trial(stage, step_count)?.1;
        }
        Ok(())
    }

    /// Runs `trial_count` trials in a changed maze, and then the offline replay updates.
    fn adapt(&mut self, stage: &Stage, trial_count: usize, max_steps: usize) -> Result<()> {
        for _ in 0..trial_count {
            self.run_trial(stage, max_steps)?;
        }
        self.agent_runner.replay_transitions(self.replay_count);
        Ok(())
    }

    /// Returns the value of each cell of the maze.
    fn list_state_values(&self, stage: &Stage) -> Result<Vec<f64>> {
        let states = stage.task.space().states();
        stage
            .maze
            .space()
            .states()
            .labels()
            .iter()
            .map(|cell| self.agent_runner.compute_state_value(states.position(cell)?))
            .collect()
    }
}

fn run_experiment(result: &mut Reproduction, context: &TaskContext) -> Result<()> {
    let create_latent_stage = |first_goal_reward, second_goal_reward, start| {
        Stage::new(
            "russek-latent",
            &[("1", first_goal_reward), ("2", second_goal_reward)],
            start,
            &[],
        )
    };
    let (unrewarded_stage, first_reward_stage, second_reward_stage) = (
        create_latent_stage(0.0, 0.0, "S")?,
        create_latent_stage(10.0, 0.0, "1")?,
        create_latent_stage(10.0, 20.0, "2")?,
    );
    let training_stages =
        [create_latent_stage(10.0, 0.0, "s")?, create_latent_stage(10.0, 0.0, "S")?];
    let create_detour_stage =
        |reward, start, walls| Stage::new("russek-detour", &[("1", reward)], start, walls);
    let (open_stage, rewarded_stage, blocked_stage) = (
        create_detour_stage(0.0, "S", &[])?,
        create_detour_stage(10.0, "S", &[])?,
        create_detour_stage(10.0, "r5c5", &["B"])?,
    );
    let test_stages = [
        create_latent_stage(10.0, 0.0, "S")?,
        create_detour_stage(10.0, "S", &["B"])?,
        create_latent_stage(10.0, 20.0, "S")?,
    ];

    context.add_total_work(AGENTS.len() * result.runs);
    let (mut rows, mut figure_parts) = (Vec::new(), [(); 3].map(|()| (Vec::new(), Vec::new())));
    for (name, kind, replay_count, is_passed) in AGENTS {
        let runs = result.map_runs(context, |seed, run_index| {
            let create_participant = |stage: &Stage, stream| -> Result<Participant> {
                let mut world = Simulation::new(stage.task.clone());
                world.seed(seed, u64::MAX - stream);
                Ok(Participant {
                    agent_runner: AgentRunner::new(
                        kind,
                        &create_settings(),
                        &stage.task.clone().into(),
                        [seed, stream],
                        context.simd_level(),
                    )?,
                    world,
                    replay_count,
                })
            };
            let mut latent_participant = create_participant(&unrewarded_stage, 2 * run_index)?;
            latent_participant.explore(&unrewarded_stage, 25_000)?;
            latent_participant.adapt(&first_reward_stage, 20, 1)?;
            let latent_values = latent_participant.list_state_values(&test_stages[0])?;
            // A trial that ends at the second reward, which is still 0, is not counted.
            let mut trial_count = 0;
            for stage in training_stages.iter().cycle() {
                let (reward, step_count) = latent_participant.run_trial(stage, 500)?;
                trial_count += usize::from(reward > 0.0 || step_count == 500);
                if trial_count == 20 {
                    break;
                }
            }
            latent_participant.adapt(&second_reward_stage, 20, 1)?;

            let mut detour_participant = create_participant(&open_stage, 2 * run_index + 1)?;
            detour_participant.explore(&open_stage, 10_000)?;
            detour_participant.adapt(&rewarded_stage, 5, 100_000)?;
            detour_participant.adapt(&blocked_stage, 40, 1)?;
            Ok([
                latent_values,
                detour_participant.list_state_values(&test_stages[1])?,
                latent_participant.list_state_values(&test_stages[2])?,
            ])
        })?;
        for (task_index, Stage { maze, .. }) in test_stages.iter().enumerate() {
            let cells = maze.space().states().labels();
            let medians: Vec<f64> = (0..cells.len())
                .map(|cell| compute_median(runs.iter().map(|run| run[task_index][cell]).collect()))
                .collect();
            let [published_result, measured_result] =
                [is_passed[task_index], is_greedy_path_optimal(maze, &medians)]
                    .map(|is_passed| if is_passed { "pass" } else { "fail" });
            result.add_claim(
                format!("{name}: {}", TASKS[task_index]),
                published_result,
                measured_result,
                published_result == measured_result,
            );
            rows.extend(cells.iter().zip(&medians).map(|(cell, &median)| {
                [name.into(), TASKS[task_index].into(), cell.clone(), Label::Float(median)]
            }));
            figure_parts[task_index].0.push(create_value_panel(
                maze,
                &medians,
                vec![name.into(), measured_result.into()],
            ));
            figure_parts[task_index].1.push(list_maze_markers(
                maze,
                |pair| score_greedy_move(maze, &medians, pair),
                0.0,
            ));
        }
    }
    result
        .tables
        .push(("values".into(), build_table(["agent", "task", "state", "median_value"], &rows)?));
    for (((panels, markers), Stage { maze, .. }), name) in
        figure_parts.into_iter().zip(&test_stages).zip(TASKS)
    {
        let facets = Facets {
            panels,
            panels_per_row: 4,
            color_bar_title: "Median value over runs".into(),
            notes: vec!["as a share of the panel's highest".into()],
            ..Facets::default()
        };
        if let Some(layout) = maze.maze_layout() {
            result
                .figures
                .push((name.into(), srkit_plot::draw_maze(&facets, &layout.grid, &markers)?));
        }
    }
    draw_successor(result, &test_stages[0].maze, context)
}

fn compute_median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[values.len() / 2] + values[(values.len() - 1) / 2]) / 2.0
}

/// Returns 1 if `pair` enters the unique neighbouring cell of the highest value, and otherwise 0.
fn score_greedy_move(maze: &TabularMdp, values: &[f64], pair: usize) -> f64 {
    let next_cell = maze.get_outcomes(pair)[0].next;
    f64::from(
        values[next_cell] != 0.0
            && list_greedy_neighbors(maze, values, maze.space().get_state(pair)) == [next_cell],
    )
}

fn list_neighbors(maze: &TabularMdp, cell: usize) -> impl Iterator<Item = usize> {
    maze.space()
        .get_pairs(cell)
        .map(|pair| maze.get_outcomes(pair)[0].next)
        .filter(move |&next_cell| next_cell != cell)
}

fn list_greedy_neighbors(maze: &TabularMdp, values: &[f64], cell: usize) -> Vec<usize> {
    let max_value =
        list_neighbors(maze, cell).map(|next_cell| values[next_cell]).fold(f64::MIN, f64::max);
    list_neighbors(maze, cell).filter(|&next_cell| values[next_cell] == max_value).collect()
}

/// Whether moving to the neighbour of the highest value is a shortest path to the largest reward,
/// however ties are broken.
fn is_greedy_path_optimal(maze: &TabularMdp, values: &[f64]) -> bool {
    let goal = (0..values.len())
        .max_by(|&a, &b| maze.get_entry_reward(a).total_cmp(&maze.get_entry_reward(b)))
        .unwrap_or(0);
    let (mut greedy_cells, mut reachable_cells) = (maze.starts().to_vec(), maze.starts().to_vec());
    let expand_frontier = |cells: &[usize], list_successors: &dyn Fn(usize) -> Vec<usize>| {
        let mut next_cells: Vec<_> = cells
            .iter()
            .flat_map(
                |&cell| if maze.is_terminal(cell) { vec![cell] } else { list_successors(cell) },
            )
            .collect();
        next_cells.sort_unstable();
        next_cells.dedup();
        next_cells
    };
    while !reachable_cells.contains(&goal) {
        greedy_cells =
            expand_frontier(&greedy_cells, &|cell| list_greedy_neighbors(maze, values, cell));
        reachable_cells =
            expand_frontier(&reachable_cells, &|cell| list_neighbors(maze, cell).collect());
    }
    greedy_cells == [goal]
}

fn create_value_panel(maze: &TabularMdp, values: &[f64], title: Vec<String>) -> Panel<'static> {
    let max_value = values.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let is_wall = |cell: usize| maze.maze_layout().is_some_and(|layout| layout.is_wall[cell]);
    let values = (0..values.len())
        .map(|cell| if is_wall(cell) { f64::NAN } else { values[cell] / max_value })
        .collect();
    Panel { title, values, highlighted_states: vec![maze.starts()[0]] }
}

/// Draws the exact SR of the start state, which is local under a random policy, and follows the
/// route under a goal-directed one.
fn draw_successor(
    result: &mut Reproduction,
    maze: &TabularMdp,
    context: &TaskContext,
) -> Result<()> {
    let (Settings { gamma, epsilon, .. }, start, uniform_policy) =
        (create_settings(), maze.starts()[0], maze.create_uniform_policy());
    let optimal_policy = maze.compute_optimal_policy(gamma, context)?;
    let directed_policy = optimal_policy
        .iter()
        .zip(&uniform_policy)
        .map(|(greedy_probability, uniform_probability)| {
            (1.0 - epsilon) * greedy_probability + epsilon * uniform_probability
        })
        .collect();
    let create_panel = |(title, policy): (&str, Vec<f64>)| {
        let visits = Solver::new(Arc::new(maze.build_chain(&policy)?), gamma, Count::Current)?
            .solve_row(start, context)?;
        Ok(Panel {
            title: vec![title.into()],
            values: visits.into(),
            highlighted_states: vec![start],
        })
    };
    let panels = [("Random policy", uniform_policy), ("Goal-directed policy", directed_policy)]
        .into_iter()
        .map(create_panel)
        .collect::<Result<_>>()?;
    let facets = Facets {
        panels,
        panels_per_row: 2,
        color_bar_title: "Discounted visits".into(),
        notes: vec![format!("γ = {gamma}")],
        ..Facets::default()
    };
    let markers = vec![list_maze_markers(maze, |_| 0.0, 0.0); 2];
    if let Some(layout) = maze.maze_layout() {
        let figure = srkit_plot::draw_maze(&facets, &layout.grid, &markers)?;
        result.figures.push(("successor".into(), figure));
    }
    Ok(())
}
