//! Tests of the commands, through the public API, against closed forms.

use std::f64::consts::TAU;

use srkit::agents::{AgentKind, AgentOptions, Step, TransferMethod};
use srkit::table::{Categorical, Column, Table};
use srkit::{
    Agent, AnalyzeOptions, Data, FeatureData, FeatureLearning, FeatureMethod, FeatureOptions,
    FeatureSelection, Features, Init, LearnOptions, Learner, Question, Result, RoamOptions,
    RunOptions, RunTable, Runner, Runs, SolveOptions, Tasks, TransferOptions, WalkOptions, World,
};

const GAMMA: f64 = 0.8;
const RING: &str = "ring:7";
const RING_SIZE: usize = 7;

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64]) {
    assert_eq!(actual.len(), expected.len());
    let is_close = actual.iter().zip(expected).all(|(left, right)| (left - right).abs() < 1e-9);
    assert!(is_close, "{actual:?} differs from {expected:?}");
}

fn get_numbers<'a>(table: &'a Table, name: &str) -> &'a [f64] {
    match table.column(name) {
        Some(Column::Numbers(values)) => values,
        _ => panic!("the table has no numeric column {name}"),
    }
}

fn get_integers(table: &Table, name: &str) -> Vec<usize> {
    let column = table.column(name).unwrap();
    (0..table.row_count())
        .map(|row| column.get(row).unwrap().to_string().parse().unwrap())
        .collect()
}

fn create_solve_options() -> SolveOptions {
    SolveOptions { gamma: vec![GAMMA], ..Default::default() }
}

/// Returns the eigenvalue of the ring's SR at a Fourier `frequency`.
fn compute_ring_eigenvalue(frequency: usize) -> f64 {
    1.0 / (1.0 - GAMMA * (TAU * frequency as f64 / RING_SIZE as f64).cos())
}

/// Returns the ring's SR. It is circulant, so a row is the inverse DFT of the eigenvalues.
fn compute_ring_sr() -> Vec<f64> {
    let compute_entry = |index: usize| {
        let distance = (index / RING_SIZE).abs_diff(index % RING_SIZE);
        let terms = (0..RING_SIZE).map(|frequency| {
            let angle = TAU * (frequency * distance) as f64 / RING_SIZE as f64;
            compute_ring_eigenvalue(frequency) * angle.cos()
        });
        terms.sum::<f64>() / RING_SIZE as f64
    };
    (0..RING_SIZE * RING_SIZE).map(compute_entry).collect()
}

fn analyze_ring(question: Question, kind: &str) -> Result<Table> {
    let runner = Runner::default();
    let options = AnalyzeOptions { solve: create_solve_options(), ..Default::default() };
    let analysis = srkit::analyze(question, RING.into(), options, &runner)?;
    analysis.report().of_kind(Some(kind))?.table(&runner)
}

#[test]
fn solve_matches_the_fourier_series_of_a_ring() -> Result<()> {
    let runner = Runner::default();
    let sweep = srkit::solve(RING.into(), create_solve_options(), &runner)?;
    assert_close(&sweep[0].matrix(&runner)?, &compute_ring_sr());
    Ok(())
}

#[test]
fn spectrum_of_a_ring_has_cosine_eigenvalues() -> Result<()> {
    let table = analyze_ring(Question::Spectrum, "eigenvalues")?;
    let expected = [0, 1, 1, 2, 2, 3, 3].map(compute_ring_eigenvalue);
    assert_close(get_numbers(&table, "eigenvalue"), &expected);
    Ok(())
}

#[test]
fn first_occupancy_is_the_sr_divided_by_its_diagonal() -> Result<()> {
    let table = analyze_ring(Question::FirstOccupancy, "matrix")?;
    let sr = compute_ring_sr();
    let expected: Vec<f64> = sr.iter().map(|value| value / sr[0]).collect();
    assert_close(get_numbers(&table, "first_occupancy"), &expected);
    Ok(())
}

#[test]
fn learn_converges_to_the_geometric_series_of_a_cycle() -> Result<()> {
    let runner = Runner::default();
    let states: Vec<_> = (0..600).map(|step| step % 3).collect();
    let options = LearnOptions { alpha: vec![1.0], gamma: vec![GAMMA], ..Default::default() };
    let sweep =
        srkit::learn(Data::Sequence(Categorical::from_integers(&states)), options, &runner)?;
    let expected = [0, 1, 2].map(|lag| GAMMA.powi(lag) / (1.0 - GAMMA.powi(3)));
    assert_close(&sweep[0].row(&0.into(), &runner)?, &expected);
    Ok(())
}

#[test]
fn learn_resumes_from_an_online_learner_with_a_new_state() -> Result<()> {
    let runner = Runner::default();
    let options = LearnOptions {
        alpha: vec![0.5],
        gamma: vec![GAMMA],
        states: vec![1.into(), 2.into()],
        ..Default::default()
    };
    let mut learner = Learner::new(options, &runner)?;
    learner.step(&1.into(), &2.into(), None)?;

    // The new state sorts first, so the saved rows and columns all move.
    let options =
        LearnOptions { init: Some(Init::Saved(learner.snapshot()?)), ..Default::default() };
    let sweep =
        srkit::learn(Data::Sequence(Categorical::from_integers(&[0, 1])), options, &runner)?;
    let alpha_gamma = 0.5 * GAMMA;
    assert_close(&sweep[0].row(&1.into(), &runner)?, &[0.0, 1.0, alpha_gamma]);
    assert_close(&sweep[0].row(&0.into(), &runner)?, &[1.0, alpha_gamma, alpha_gamma.powi(2)]);
    Ok(())
}

#[test]
fn walk_on_a_ring_is_a_connected_path_between_neighbours() -> Result<()> {
    let options = WalkOptions { steps: Some(200), seed: Some(1), ..Default::default() };
    let table = srkit::walk(RING.into(), options, &Runner::default())?.table()?;
    let sources = get_integers(&table, "from");
    let targets = get_integers(&table, "to");
    assert_eq!(sources.len(), 200);
    assert_eq!(sources[1..], targets[..199]);
    for (source, target) in sources.into_iter().zip(targets) {
        assert!([1, RING_SIZE - 1].contains(&source.abs_diff(target)));
    }
    Ok(())
}

#[test]
fn features_of_an_exponential_decay_are_a_geometric_series() -> Result<()> {
    const DECAY: f64 = 0.9;
    let runner = Runner::default();
    let samples: Vec<f64> = (0..20).map(|step| DECAY.powi(step)).collect();
    let method = Some(FeatureMethod::Lstd);
    let points = FeatureData::Episodes(&[1.0, -2.0], 1, vec![2]);
    let options = FeatureOptions {
        learning: FeatureLearning { method, gamma: Some(GAMMA), ..Default::default() },
        selection: FeatureSelection { at: Some(points), ..Default::default() },
        ..Default::default()
    };
    let features = srkit::features(FeatureData::Episodes(&samples, 1, vec![20]), options, &runner)?;
    let expected = [1.0, -2.0].map(|feature| feature / (1.0 - GAMMA * DECAY));
    assert_close(&features.psi(&runner)?, &expected);
    assert_close(&Features::from_bytes(&features.to_bytes(&runner)?)?.psi(&runner)?, &expected);
    Ok(())
}

#[test]
fn roam_samples_at_each_interval_within_the_extent() -> Result<()> {
    let options = RoamOptions {
        extent: vec![[2.0, 3.0], [-1.0, 0.0]],
        duration: Some(50.0),
        dt: Some(0.25),
        seed: Some(1),
        ..Default::default()
    };
    let runner = Runner::default();
    let table = srkit::roam(options, &runner)?.report().table(&runner)?;
    let expected_times: Vec<f64> = (0..=200).map(|index| 0.25 * f64::from(index)).collect();
    assert_close(get_numbers(&table, "t"), &expected_times);
    assert!(get_numbers(&table, "x").iter().all(|x| (2.0..=3.0).contains(x)));
    assert!(get_numbers(&table, "y").iter().all(|y| (-1.0..=0.0).contains(y)));
    Ok(())
}

#[test]
fn agent_value_of_a_terminal_reward_converges_geometrically() -> Result<()> {
    let runner = Runner::default();
    let world = World::new("S1".into(), Default::default(), &runner)?;
    let options = AgentOptions { alpha: Some(0.25), ..Default::default() };
    let kind: AgentKind = "q-learning".parse()?;
    let mut agent = Agent::new(kind, world.task().clone().into(), &options, Some(1), &runner)?;
    let [state, action, goal] = ["r1c1".into(), "right".into(), "r1c2".into()];
    for update_count in 1..=5 {
        let step = Step { observation: &goal, reward: 1.0, terminated: true, truncated: false };
        agent.learn(&state, &action, step, None)?;
        let values = agent.values(&state)?;
        let (_, value) = values.iter().find(|(label, _)| **label == action).unwrap();
        assert_close(&[*value], &[1.0 - 0.75_f64.powi(update_count)]);
    }
    Ok(())
}

#[test]
fn run_logs_steps_that_sum_to_its_episodes() -> Result<()> {
    let runner = Runner::default();
    let world = World::new("t-maze".into(), Default::default(), &runner)?;
    let options = RunOptions {
        episodes: Some(5),
        runs: Some(3),
        log: true,
        seed: Some(1),
        ..Default::default()
    };
    let runs = Runs::from_bytes(&srkit::run(&world, options, &runner)?.to_bytes()?)?;
    let episodes = runs.table(RunTable::Episodes)?;
    let steps = runs.table(RunTable::Steps)?;

    let mut step_counts = vec![0; 15];
    let mut rewards = vec![0.0; 15];
    let keys = get_integers(&steps, "run").into_iter().zip(get_integers(&steps, "episode"));
    for ((run, episode), reward) in keys.zip(get_numbers(&steps, "reward")) {
        let index = 5 * (run - 1) + episode - 1;
        step_counts[index] += 1;
        rewards[index] += reward;
    }
    assert_eq!(get_integers(&episodes, "steps"), step_counts);
    assert_close(get_numbers(&episodes, "reward"), &rewards);
    Ok(())
}

#[test]
fn transfer_reward_is_the_weight_of_the_only_goal_times_its_visits() -> Result<()> {
    let runner = Runner::default();
    let world = World::new("S1".into(), Default::default(), &runner)?;
    let options = TransferOptions {
        agent: vec![TransferMethod::QLearning],
        tasks: Some(Tasks::Drawn(3)),
        steps: Some(200),
        runs: Some(2),
        seed: Some(1),
        ..Default::default()
    };
    let report = srkit::transfer(&world, options, &runner)?.report();
    let tasks = report.of_kind(Some("tasks"))?.table(&runner)?;
    let weights = report.of_kind(Some("weights"))?.table(&runner)?;
    let visit_counts = get_integers(&tasks, "finished");
    assert!(visit_counts.iter().any(|&count| count > 0));
    let expected: Vec<f64> = get_numbers(&weights, "weight")
        .iter()
        .zip(visit_counts)
        .map(|(weight, count)| weight * count as f64)
        .collect();
    assert_close(get_numbers(&tasks, "reward"), &expected);
    Ok(())
}

#[test]
fn run_and_transfer_reject_options_that_are_out_of_range() -> Result<()> {
    let runner = Runner::default();
    let world = World::new("S1".into(), Default::default(), &runner)?;
    let options = RunOptions { runs: Some(0), ..Default::default() };
    let error = srkit::run(&world, options, &runner).unwrap_err();
    assert!(error.to_string().starts_with("`--runs` must be"), "{error}");
    let options = TransferOptions { epsilon: Some(1.5), ..Default::default() };
    let error = srkit::transfer(&world, options, &runner).unwrap_err();
    assert_eq!(error.to_string(), "`--epsilon` must be from 0 to 1, not 1.5");
    Ok(())
}
