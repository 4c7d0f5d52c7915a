//! Stachenfeld, Botvinick and Gershman (2017): place cells are the SR's columns, and grid cells its
//! eigenvectors. The paper shows qualitative patterns, so the worlds and the thresholds are
//! srkit's.

use std::f64::consts::PI;

use srkit_core::linalg::dot;
use srkit_core::markov::Sparse;
use srkit_core::random::{create_rng, sample_index};
use srkit_core::table::Label;
use srkit_core::{Error, Result, Runner};
use srkit_plot::{Chart, Series, Shape};

use super::paper::Paper;
use super::reproduction::Reproduction;
use super::statistics::{build_table, compute_mean_and_error};
use crate::{
    AnalyzeOptions, Data, GraphSource, LearnOptions, MapSource, Question, Report, SolveOptions,
    Sweep, WalkOptions, analyze, learn, solve, walk,
};

pub const PAPER: Paper = Paper {
    name: "stachenfeld2017",
    description: "The SR gives skewed place fields, fields that respect barriers, grid fields, communities and subgoals",
    default_run_count: 20,
    run_experiment,
};

const RING_SIZE: usize = 101;
const FORWARD_PROBABILITY: f64 = 0.66;
/// The number of steps that each run learns from.
const STEP_COUNT: usize = 20_000;
/// The rows and columns of the open box.
const BOX_SHAPE: [usize; 2] = [18, 25];

const BARRIER_MAZE: &str = "
    ...............
    ...............
    ...............
    .......#.......
    .......#.......
    .......#.......
    .......#.......
    .......#.......
    .......#.......
    .......#.......
    ...............
    ...............
    ...............";

fn run_experiment(result: &mut Reproduction, runner: &Runner) -> Result<()> {
    test_skew(result, runner)?;
    test_barriers(result, runner)?;
    test_grid_fields(result, runner)?;
    test_communities(result, runner)?;
    test_subgoals(result, runner)
}

/// Under directed travel, a place field skews backward, over the states that predict its state.
fn test_skew(result: &mut Reproduction, runner: &Runner) -> Result<()> {
    let create_ring = |forward_probability: f64| {
        let edges = (0..RING_SIZE as u32).flat_map(|state| {
            [(1, forward_probability), (RING_SIZE as u32 - 1, 1.0 - forward_probability)].map(
                |(increment, probability)| {
                    (state, (state + increment) % RING_SIZE as u32, probability)
                },
            )
        });
        Sparse::from_edges(RING_SIZE, edges.collect()).map(GraphSource::Weights)
    };
    // The mean field, at offsets from −50 to 50.
    let compute_field = |sr: Sweep| {
        let matrix = sr[0].matrix(runner)?;
        let compute_mean = |offset: usize| {
            (0..RING_SIZE)
                .map(|state| {
                    matrix[(state + offset + RING_SIZE / 2 + 1) % RING_SIZE * RING_SIZE + state]
                })
                .sum::<f64>()
                / RING_SIZE as f64
        };
        Ok::<Vec<f64>, Error>((0..RING_SIZE).map(compute_mean).collect())
    };
    let offsets: Vec<f64> =
        (0..RING_SIZE).map(|index| index as f64 - (RING_SIZE / 2) as f64).collect();
    let compute_centre = |field: &Vec<f64>| dot(field, &offsets) / field.iter().sum::<f64>();

    let (undirected_field, directed_field) = (
        compute_field(solve(create_ring(0.5)?, SolveOptions::default(), runner)?)?,
        compute_field(solve(create_ring(FORWARD_PROBABILITY)?, SolveOptions::default(), runner)?)?,
    );
    let measurement = format!(
        "centre at {:.4}, against {:.4} without a direction",
        compute_centre(&directed_field),
        compute_centre(&undirected_field).abs()
    );
    result.add_claim(
        "place fields skew against the direction of travel",
        "backward",
        measurement,
        compute_centre(&directed_field) < -1.0,
    );
    let learned_centres = measure_learned_successors(
        result,
        || create_ring(FORWARD_PROBABILITY),
        |sr| compute_field(sr).map(|field| compute_centre(&field)),
        runner,
    )?;
    let [mean, error] = compute_mean_and_error(learned_centres.into_iter());
    result.add_claim(
        "and so do learned fields",
        "backward",
        format!("centre at {mean:.2} ± {error:.2}"),
        mean < -2.0 * error,
    );

    let rows: Vec<_> = (0..RING_SIZE)
        .map(|index| {
            [offsets[index], undirected_field[index], directed_field[index]].map(Label::Float)
        })
        .collect();
    result.tables.push(("skew".into(), build_table(["offset", "no_direction", "forward"], &rows)?));
    let series = [("no direction", &undirected_field), ("66% forward", &directed_field)].map(
        |(name, field)| {
            let points = offsets
                .iter()
                .zip(field)
                .filter(|(offset, _)| offset.abs() <= 15.0)
                .map(|(&offset, &visits)| [offset, visits, 0.0]);
            Series { name: name.into(), shape: Shape::Line, points: points.collect() }
        },
    );
    let axis_titles = ["Position from the cell's own state".into(), "Discounted visits".into()];
    result.figures.push((
        "skew".into(),
        srkit_plot::draw_charts(&[Chart {
            axis_titles,
            series: series.into(),
            ..Chart::default()
        }])?,
    ));
    Ok(())
}

/// A barrier truncates adjacent place fields, and leaves distant ones unchanged.
fn test_barriers(result: &mut Reproduction, runner: &Runner) -> Result<()> {
    let (cells, open_maze) =
        (["r7c7", "r7c5", "r2c2"].map(Label::from), BARRIER_MAZE.replace('#', "."));
    let (walled_sr, open_sr) = (
        solve(BARRIER_MAZE.into(), create_maze_options(), runner)?,
        solve((*open_maze).into(), create_maze_options(), runner)?,
    );
    let (states, open_indices) =
        (walled_sr[0].states(), open_sr[0].states().positions(walled_sr[0].states().labels())?);

    let field = walled_sr[0].column(&cells[0], runner)?;
    let [opposite_side_visits, same_side_visits] =
        [states.position(&"r7c9".into())?, states.position(&cells[1])?].map(|state| field[state]);
    result.add_claim(
        "a field stops at a barrier",
        "none across",
        format!("{opposite_side_visits:.3} visits across against {same_side_visits:.2} beside"),
        opposite_side_visits < 0.05 * same_side_visits,
    );
    let compute_percent_change = |cell: &Label| {
        let (walled_field, open_field) =
            (walled_sr[0].column(cell, runner)?, open_sr[0].column(cell, runner)?);
        let total_change: f64 = walled_field
            .iter()
            .zip(&open_indices)
            .map(|(visits, &state)| (visits - open_field[state]).abs())
            .sum();
        Ok::<_, Error>(100.0 * total_change / open_field.iter().sum::<f64>())
    };
    let (near_change, far_change) =
        (compute_percent_change(&cells[0])?, compute_percent_change(&cells[2])?);
    result.add_claim(
        "a new barrier changes near fields more than far ones",
        "more",
        format!("by {near_change:.0}% against {far_change:.0}%"),
        near_change > 2.0 * far_change,
    );

    let options = AnalyzeOptions { columns: cells.into(), ..AnalyzeOptions::default() };
    add_report(
        result,
        "barrier",
        &analyze(Question::Fields, MapSource::Sweep(walled_sr), options, runner)?.report(),
        runner,
    )
}

/// In an open box each eigenvector is a product of two cosines.
fn test_grid_fields(result: &mut Reproduction, runner: &Runner) -> Result<()> {
    let ([height, width], component_count) = (BOX_SHAPE, 24);
    let maze = vec![".".repeat(width); height].join("\n");
    let options = AnalyzeOptions {
        solve: create_maze_options(),
        components: Some(component_count),
        ..AnalyzeOptions::default()
    };
    let report = analyze(Question::Spectrum, (*maze).into(), options, runner)?.report();
    let vectors = extract_array(&report, "vectors", runner)?;

    let compute_cosine = |frequency: usize, coordinate: usize, axis_length: usize| {
        (PI * frequency as f64 * (coordinate as f64 + 0.5) / axis_length as f64).cos()
    };
    let create_wave = |[row_frequency, column_frequency]: [usize; 2]| {
        (0..height * width).map(move |cell| {
            compute_cosine(row_frequency, cell / width, height)
                * compute_cosine(column_frequency, cell % width, width)
        })
    };
    let waves: Vec<Vec<f64>> =
        (0..100).map(|index| create_wave([index / 10, index % 10]).collect()).collect();
    let compute_best_similarity = |component: usize| {
        let vector: Vec<f64> =
            vectors[component..].iter().step_by(component_count).copied().collect();
        waves
            .iter()
            .map(|wave| dot(wave, &vector).abs() / dot(wave, wave).sqrt())
            .fold(0.0, f64::max)
    };
    let min_similarity = (0..component_count).map(compute_best_similarity).fold(1.0, f64::min);
    result.add_claim(
        "eigenvectors are periodic grids",
        "periodic",
        format!(
            "each of {component_count} has a cosine of {min_similarity:.4} or more with a wave"
        ),
        min_similarity > 0.99,
    );
    add_report(result, "grid", &report, runner)
}

/// States of one community have similar rows, although every state has four neighbours (Schapiro et
/// al. 2016).
fn test_communities(result: &mut Reproduction, runner: &Runner) -> Result<()> {
    let analyze_similarity = |sr| {
        analyze(Question::Similarity, MapSource::Sweep(sr), AnalyzeOptions::default(), runner)
            .map(|analysis| analysis.report())
    };
    let compute_correlations = |report: &Report| {
        let dissimilarities = extract_array(report, "matrix", runner)?;
        let pairs = (0..15).flat_map(|a| (0..a).map(move |b| (a, b)));
        let compute_mean = |is_within| {
            compute_mean_and_error(
                pairs
                    .clone()
                    .filter(|(a, b)| (a / 5 == b / 5) == is_within)
                    .map(|(a, b)| 1.0 - dissimilarities[15 * a + b]),
            )[0]
        };
        Ok::<_, Error>([true, false].map(compute_mean))
    };
    let solved_report: Report =
        analyze_similarity(solve("community".into(), SolveOptions::default(), runner)?)?;
    let [within_correlation, between_correlation] = compute_correlations(&solved_report)?;
    result.add_claim(
        "rows are more alike within a community than between",
        "more",
        format!("r = {within_correlation:.3} against {between_correlation:.3}"),
        within_correlation > between_correlation,
    );
    let learned_correlations = measure_learned_successors(
        result,
        || Ok("community".into()),
        |sr| compute_correlations(&analyze_similarity(sr)?),
        runner,
    )?;
    let [difference, error] =
        compute_mean_and_error(learned_correlations.iter().map(
            |[within_correlation, between_correlation]| within_correlation - between_correlation,
        ));
    result.add_claim(
        "and so are learned rows",
        "more",
        format!("by {difference:.2} ± {error:.2}"),
        difference > 2.0 * error,
    );
    add_report(result, "similarity", &solved_report, runner)?;
    add_report(result, "embedding", &solved_report.of_kind(Some("embedding"))?, runner)
}

/// The leading eigenvectors partition a world at its bottlenecks.
fn test_subgoals(result: &mut Reproduction, runner: &Runner) -> Result<()> {
    for (world, bottlenecks) in
        [("two-rooms", &["r4c7"][..]), ("four-rooms", &["r4c7", "r7c3", "r8c10", "r11c7"])]
    {
        let report =
            analyze(Question::Subgoals, world.into(), AnalyzeOptions::default(), runner)?.report();
        let (columns, _) = report.of_kind(Some("doors"))?.table(runner)?.into_parts();
        let cut_count = columns[0].1.row_count();
        let is_cut = |bottleneck: &str| {
            columns[..2].iter().any(|(_, endpoints)| {
                (0..cut_count).any(|row| endpoints.get(row) == Some(bottleneck.into()))
            })
        };
        let (detected_count, bottleneck_count) =
            (bottlenecks.iter().filter(|bottleneck| is_cut(bottleneck)).count(), bottlenecks.len());
        result.add_claim(
            format!("subgoals lie at the doors of {world}"),
            "at doors",
            format!(
                "{detected_count} of {bottleneck_count} doors, and {} elsewhere",
                cut_count - detected_count
            ),
            [detected_count, cut_count] == [bottleneck_count; 2],
        );
        add_report(result, world, &report, runner)?;
    }
    Ok(())
}

/// Returns the options of a random walk that stays in its cell at a wall.
fn create_maze_options() -> SolveOptions {
    SolveOptions {
        gamma: vec![0.95],
        policy: Some(std::path::Path::new("uniform").into()),
        ..SolveOptions::default()
    }
}

/// Applies `measure` to the SR that each run learns from a random walk.
fn measure_learned_successors<T>(
    result: &Reproduction,
    create_graph: impl Fn() -> Result<GraphSource>,
    measure: impl Fn(Sweep) -> Result<T>,
    runner: &Runner,
) -> Result<Vec<T>> {
    let mut rng = create_rng(result.seed, 0);
    let measure_run = |_| {
        let options = WalkOptions {
            steps: Some(STEP_COUNT),
            seed: Some(sample_index(1 << 30, &mut rng) as u64),
            ..WalkOptions::default()
        };
        let steps = walk(create_graph()?, options, runner)?.table()?;
        measure(learn(Data::Table(Box::new(steps)), LearnOptions::default(), runner)?)
    };
    (0..result.runs).map(measure_run).collect()
}

fn extract_array(report: &Report, name: &str, runner: &Runner) -> Result<Vec<f64>> {
    let matching_arrays = report.arrays(runner)?.into_iter().filter(|array| array.name == name);
    Ok(matching_arrays.flat_map(|array| array.parts).flat_map(|part| part.to_vec()).collect())
}

fn add_report(
    result: &mut Reproduction,
    name: &str,
    report: &Report,
    runner: &Runner,
) -> Result<()> {
    result.tables.push((name.into(), report.table(runner)?));
    result.figures.push((name.into(), report.figure(runner)?));
    Ok(())
}
