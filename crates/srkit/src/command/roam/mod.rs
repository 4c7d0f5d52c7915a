//! `roam`: simulates the trajectory of a foraging animal.

mod options;

use std::path::PathBuf;

use srkit_core::features::{self, Arena, Extent, Motion};
use srkit_core::message::{format_count, format_float};
use srkit_core::options::Options;
use srkit_core::random::resolve_seed;
use srkit_core::table::Column;
use srkit_core::{Error, Result, Runner};
use srkit_plot::{Chart, Figure, Series, Shape};

use crate::format::features::StoredTrajectory;
use crate::format::json;
use crate::input::open_arena;
use crate::output::{Kinds, LazyTable, Matrix, Output, Report, ResultTable};
pub use options::RoamOptions;

/// The maximum number of positions that a figure draws.
const MAX_PLOTTED_POINTS: usize = 20_000;

/// The parameters that determine a trajectory.
#[derive(Clone)]
struct TrajectorySpec {
    arena: Arena,
    sample_count: usize,
    dt: f64,
    speed: f64,
    seed: u64,
    input_paths: Vec<PathBuf>,
}

/// Positions over time. Its table is `t,x,y`.
#[derive(Clone)]
pub struct Trajectory {
    spec: TrajectorySpec,
    positions: Matrix,
}

/// Simulates foraging: the speed and the angular velocity vary at random, and walls deflect the
/// trajectory.
///
/// # Errors
///
/// Fails if the arena cannot be read, or if an option is out of range.
pub fn roam(options: RoamOptions, runner: &Runner) -> Result<Trajectory> {
    options.check_ranges()?;
    let extent =
        if options.extent.is_empty() { None } else { Some(Extent::try_from(options.extent)?) };
    let (arena, input_paths) = match (options.arena, extent) {
        (Some(maze), extent) => open_arena(maze, extent, runner)?,
        (None, Some(extent)) => (Arena::without_walls(extent), Vec::new()),
        (None, None) => (Arena::without_walls(vec![[0.0, 1.0]; 2].try_into()?), Vec::new()),
    };
    let max_side_length =
        (0..arena.shape.len()).map(|axis| arena.extent.axis_length(axis)).fold(0.0, f64::max);
    let duration = options.duration.unwrap_or(RoamOptions::DURATION);
    let dt = options.dt.unwrap_or(RoamOptions::DT);
    let speed = options.speed.unwrap_or(max_side_length / 10.0);
    for (option, value, max_value) in [
        ("duration", duration, 1e9),
        ("dt", dt, duration),
        ("speed", speed, 100.0 * max_side_length),
    ] {
        if !(value > 0.0 && value <= max_value) {
            return Err(Error::usage(format!(
                "`--{option}` must be above 0 and at most {max_value}, not {value}"
            )));
        }
    }
    let sample_count = ((duration / dt).round() as usize).saturating_add(1);
    Trajectory::new(
        TrajectorySpec {
            arena,
            sample_count,
            dt,
            speed,
            seed: resolve_seed(options.seed)?,
            input_paths,
        },
        runner,
    )
}

impl Trajectory {
    fn new(spec: TrajectorySpec, runner: &Runner) -> Result<Self> {
        let TrajectorySpec { sample_count, dt, speed, seed, .. } = spec;
        let positions = runner.run("Roaming", 1e4 * dt * sample_count as f64, |context| {
            features::simulate_trajectory(
                &spec.arena,
                Motion { sample_count, dt, speed },
                seed,
                context,
            )
        })?;
        Ok(Self { spec, positions: positions.into() })
    }

    /// The seed, whether provided or generated.
    pub fn seed(&self) -> u64 {
        self.spec.seed
    }

    /// Each sample's x and y.
    pub fn positions(&self) -> &Matrix {
        &self.positions
    }

    /// Returns a report of the table and the figure.
    pub fn report(&self) -> Report {
        Report::new(self.clone())
    }

    /// Serialises the simulation's parameters for another process.
    ///
    /// # Errors
    ///
    /// Fails if they cannot be encoded as JSON.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let TrajectorySpec { ref arena, sample_count, dt, speed, seed, ref input_paths } =
            self.spec;
        json::to_bytes(&StoredTrajectory {
            arena: arena.into(),
            samples: sample_count,
            dt,
            speed,
            seed,
            inputs: input_paths.clone(),
        })
    }

    /// Deserialises the output of [`Trajectory::to_bytes`], and repeats the simulation.
    ///
    /// # Errors
    ///
    /// Fails if `bytes` are corrupt.
    pub fn from_bytes(bytes: &[u8], runner: &Runner) -> Result<Self> {
        let StoredTrajectory { arena, samples: sample_count, dt, speed, seed, inputs: input_paths } =
            json::from_bytes(bytes)?;
        Self::new(
            TrajectorySpec { arena: arena.try_into()?, sample_count, dt, speed, seed, input_paths },
            runner,
        )
    }
}

impl Output for Trajectory {
    fn list_kinds(&self) -> Kinds<'_> {
        Kinds::from_names(["path"])
    }

    fn input_paths(&self) -> &[PathBuf] {
        &self.spec.input_paths
    }

    fn summary(&self) -> String {
        let TrajectorySpec { sample_count, dt, speed, seed, .. } = self.spec;
        format!(
            "Simulated {}, {dt} s apart, at a mean speed of {}, with seed {seed}",
            format_count(sample_count, "position"),
            format_float(speed)
        )
    }

    fn build_table(&self, _: &str, _: &Runner) -> Result<ResultTable<'_>> {
        // Dividing by the sampling rate gives exactly 0.06 where multiplying by a `dt` of 0.02
        // would not.
        let times = (0..self.spec.sample_count).map(|sample| sample as f64 / self.spec.dt.recip());
        let table = LazyTable::new(self.spec.sample_count).with_repeated_column(
            "t",
            1,
            Column::Numbers(times.collect()),
        );
        Ok(table
            .with_matrix_column("x", vec![self.positions.clone()], 0, 2)
            .with_matrix_column("y", vec![self.positions.clone()], 1, 2)
            .into())
    }

    fn draw_figure(&self, _: &str, _: &Runner) -> Result<Figure> {
        let points =
            self.positions.chunks(2).step_by(self.spec.sample_count.div_ceil(MAX_PLOTTED_POINTS));
        let series = vec![Series {
            name: String::new(),
            shape: Shape::Trail,
            points: points.map(|position| [position[0], position[1], 0.0]).collect(),
        }];
        let axes = ["x".into(), "y".into()];
        let walls = list_wall_rectangles(&self.spec.arena);
        srkit_plot::draw_charts(&[Chart {
            axis_titles: axes,
            series,
            walls,
            is_to_scale: true,
            ..Chart::default()
        }])
    }

    fn get_seed(&self) -> Option<u64> {
        Some(self.seed())
    }

    fn encode(&self, _runner: &Runner) -> Result<Vec<u8>> {
        self.to_bytes()
    }
}

/// Returns rectangles, as opposite corners, for the arena's border and for each run of wall bins
/// within a row.
fn list_wall_rectangles(arena: &Arena) -> Vec<[[f64; 2]; 2]> {
    let &[[left, right], [bottom, top]] = arena.extent.bounds() else { return Vec::new() };
    let width = arena.shape[0];
    let border_width = 0.02 * (right - left).max(top - bottom);
    let min_corner = [left - border_width, bottom - border_width];
    let max_corner = [right + border_width, top + border_width];
    let mut walls = vec![
        [min_corner, [left, max_corner[1]]],
        [min_corner, [max_corner[0], bottom]],
        [[right, min_corner[1]], max_corner],
        [[min_corner[0], top], max_corner],
    ];
    let get_corner = |column: usize, row: usize| {
        [
            left + (right - left) * column as f64 / width as f64,
            bottom + (top - bottom) * row as f64 / arena.shape[1] as f64,
        ]
    };
    for (row, is_floor) in arena.is_floor.chunks(width).enumerate() {
        let mut column = 0;
        for run in is_floor.chunk_by(bool::eq) {
            if !run[0] {
                walls.push([get_corner(column, row), get_corner(column + run.len(), row + 1)]);
            }
            column += run.len();
        }
    }
    walls
}
