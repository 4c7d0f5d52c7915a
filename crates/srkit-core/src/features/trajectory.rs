//! Simulated rodent trajectories: the speed and the angular velocity follow Ornstein–Uhlenbeck
//! processes, and walls reflect the heading.
//!
//! The time constants are those that George and colleagues (2024) fitted to foraging rats.

use std::f64::consts::{PI, TAU};

use super::Arena;
use crate::memory::Buffer;
use crate::message::format_count;
use crate::random::{create_rng, sample_index, sample_normal, sample_uniform};
use crate::{Error, Result, TaskContext};

/// The autocorrelation time of the speed, in seconds.
const SPEED_TIME_CONSTANT: f64 = 0.7;
/// The autocorrelation time of the angular velocity, in seconds.
const TURN_TIME_CONSTANT: f64 = 0.08;
/// The standard deviation of the angular velocity, in radians per second.
const ANGULAR_VELOCITY_SD: f64 = TAU / 3.0;

/// The length, sampling interval and speed of a trajectory.
#[derive(Clone, Copy, Debug)]
pub struct Motion {
    /// The number of positions.
    pub sample_count: usize,
    /// The sampling interval, in seconds.
    pub dt: f64,
    /// The mean speed, in distance units per second.
    pub speed: f64,
}

/// Simulates a trajectory, and returns the x and y of each sample in row-major order.
///
/// # Errors
///
/// Returns an error if `arena` is not two-dimensional, if the trajectory does not fit in memory, or
/// if the task is cancelled.
pub fn simulate_trajectory(
    arena: &Arena,
    Motion { sample_count, dt, speed }: Motion,
    seed: u64,
    context: &TaskContext,
) -> Result<Buffer> {
    if arena.shape.len() != 2 {
        return Err(Error::usage("`--extent` must have two axes"));
    }
    let mut trajectory = Buffer::zeros(&[sample_count, 2], || {
        format!("a path of {}", format_count(sample_count, "position"))
    })?;
    let (rng, floor_bins) = (&mut create_rng(seed, 0), arena.list_floor_bins().collect::<Vec<_>>());
    let start = arena.compute_bin_center(floor_bins[sample_index(floor_bins.len(), rng)]);
    // A substep must be too short to cross a wall.
    let max_distance = [0, 1]
        .map(|axis| 0.5 * arena.extent.axis_length(axis) / arena.shape[axis] as f64)
        .into_iter()
        .fold(f64::MAX, f64::min);
    let substep_count = (dt / (0.25 * TURN_TIME_CONSTANT).min(0.25 * max_distance / speed)).ceil();
    let (substep_duration, mut position, mut heading) =
        (dt / substep_count, [start[0], start[1]], TAU * sample_uniform(rng));
    let mut noise = [(); 3].map(|()| sample_normal(rng));
    let autocorrelations = [SPEED_TIME_CONSTANT, SPEED_TIME_CONSTANT, TURN_TIME_CONSTANT]
        .map(|time_constant| (-substep_duration / time_constant).exp());
    context.add_total_work(sample_count);
    for sample in trajectory.as_chunks_mut().0 {
        *sample = position;
        for _ in 0..substep_count as u64 {
            noise = [0, 1, 2].map(|index| {
                autocorrelations[index] * noise[index]
                    + (1.0 - autocorrelations[index] * autocorrelations[index]).sqrt()
                        * sample_normal(rng)
            });
            heading += ANGULAR_VELOCITY_SD * noise[2] * substep_duration;
            // The norm of two standard normal variables has a Rayleigh distribution, as a rat's
            // speed does.
            let distance = (speed * substep_duration * noise[0].hypot(noise[1])
                / (PI / 2.0).sqrt())
            .min(max_distance);
            let compute_next_position = |heading: f64| {
                [position[0] + distance * heading.cos(), position[1] + distance * heading.sin()]
            };
            let is_unobstructed = |&heading: &f64| {
                let [x, y] = compute_next_position(heading);
                [[x, y], [x, position[1]], [position[0], y]]
                    .iter()
                    .all(|corner| arena.is_accessible(corner))
            };
            match [heading, PI - heading, -heading, PI + heading].into_iter().find(is_unobstructed)
            {
                Some(clear_heading) => {
                    (position, heading) =
                        (compute_next_position(clear_heading), clear_heading % TAU)
                }
                None => heading += 1.0,
            }
            context.check_cancelled()?;
        }
        context.add_progress(1)?;
    }
    Ok(trajectory)
}
