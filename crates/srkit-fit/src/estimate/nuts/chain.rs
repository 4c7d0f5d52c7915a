//! One Markov chain: its start, its warm-up and its draws.

use nuts_rs::{
    Chain, CpuMath, FlowNutsSettings, KineticEnergyKind, Progress, Settings, StepSizeAdaptMethod,
};
use srkit_core::random::{SeededRng, sample_normal};
use srkit_core::{Error, Result};

use super::adapter::SharedDensity;
use crate::posterior::{Draw, GroupValues};

/// The SD of a start's group coordinates. Those of the members are standard normal.
const GROUP_START_SD: f64 = 0.5;
/// The number of random starts, each closer to the origin, at which a finite density is sought.
const MAX_START_ATTEMPTS: i32 = 10;
/// The Gibbs sweeps that move a start into the tails that the normal approximation lacks.
const START_SWEEP_COUNT: usize = 20;
/// One in this many of the warm-up's transitions is in the pilot run.
const PILOT_DIVISOR: usize = 4;
/// One in this many of them measures the tuned chain.
const MEASUREMENT_DIVISOR: usize = 10;
/// The limits on the doublings of a trajectory, in the pilot run and afterwards.
const MAX_PILOT_DEPTH: u64 = 4;
const MAX_DEPTH: u64 = 8;
/// With this many coordinates for each of the group's, the members decide when a trajectory turns,
/// which is at the time π. One that has lasted [`MIN_INTEGRATION_TIME`] is then not doubled.
const MIN_DIMENSION_RATIO: usize = 5;
const MIN_INTEGRATION_TIME: f64 = 2.0;
/// The number of transitions between updates of the metric, after the first 100.
const METRIC_UPDATE_INTERVAL: u64 = 25;
/// The final fraction of an adaptation, in which only the step size changes.
const STEP_SIZE_FRACTION: f64 = 0.25;
/// A transition has one Gibbs sweep for this many leapfrog steps, so a posterior that is nearly
/// normal, with at most 7, has none.
const STEPS_PER_SWEEP: f64 = 7.5;
/// nuts-rs keeps every position of a chain, so it is replaced after this many.
const MAX_CHAIN_LENGTH: u64 = 50;

type InnerChain<'a, 'b> = <FlowNutsSettings as Settings>::Chain<CpuMath<&'a SharedDensity<'b>>>;

/// A tuned chain. A transition is one of the No-U-Turn Sampler, and then any Gibbs sweeps.
pub(super) struct NutsChain<'a, 'b> {
    shared_density: &'a SharedDensity<'b>,
    /// They have a fixed step size.
    settings: FlowNutsSettings,
    sweep_count: usize,
    position: Box<[f64]>,
    /// The nuts-rs chain that is at `position`, if there is one.
    inner_chain: Option<InnerChain<'a, 'b>>,
}

impl<'a, 'b> NutsChain<'a, 'b> {
    /// Runs the part of a warm-up of `warmup_count` transitions that follows [`run_pilot`], and calls
    /// `report_transition` for each.
    ///
    /// # Errors
    ///
    /// The density is not finite at any start, or it or `report_transition` fails.
    pub fn warm_up(
        shared_density: &'a SharedDensity<'b>,
        warmup_count: usize,
        rng: &mut SeededRng,
        mut report_transition: impl FnMut() -> Result<()>,
    ) -> Result<Self> {
        let (pilot_count, measurement_count) =
            (warmup_count / PILOT_DIVISOR, warmup_count / MEASUREMENT_DIVISOR);
        let mut advance_chain = |chain: &mut InnerChain| {
            report_transition()?;
            advance_inner_chain(shared_density, chain)
        };
        let adaptation_count = warmup_count - pilot_count - measurement_count;
        let mut chain =
            start_inner_chain(shared_density, &build_settings(adaptation_count, MAX_DEPTH), rng)?;
        for _ in 0..adaptation_count {
            advance_chain(&mut chain)?;
        }
        // nuts-rs reports only the jittered step size, so that is averaged.
        let (mut position, mut step_size, mut step_count) = (Box::default(), 0.0, 0.0);
        for _ in 0..measurement_count {
            let progress;
            (position, progress) = advance_chain(&mut chain)?;
            step_size += progress.step_size / measurement_count as f64;
            step_count += progress.num_steps as f64 / measurement_count as f64;
        }
        let density = shared_density.density.borrow();
        let mut max_depth = MAX_DEPTH;
        if density.dimension() >= MIN_DIMENSION_RATIO * density.group_dimension() {
            max_depth =
                max_depth.min((MIN_INTEGRATION_TIME / step_size + 1.0).log2().ceil() as u64);
            step_count = step_count.min(((1 << max_depth) - 1) as f64);
        }
        let mut settings = build_settings(0, max_depth);
        settings.adapt_options.step_size_settings.adapt_options.method =
            StepSizeAdaptMethod::Fixed(step_size);
        let sweep_count =
            if density.can_run_sweeps() { (step_count / STEPS_PER_SWEEP) as usize } else { 0 };
        Ok(Self { shared_density, settings, sweep_count, position, inner_chain: None })
    }

    /// Takes `transition_count` transitions. Returns the draw after the last, and the number of them
    /// that diverged.
    ///
    /// # Errors
    ///
    /// A term cannot be evaluated, or the task is cancelled.
    pub fn sample_draw(
        &mut self,
        transition_count: usize,
        rng: &mut SeededRng,
    ) -> Result<(Draw, usize)> {
        let (mut step_count, mut divergence_count) = (0, 0);
        for _ in 0..transition_count {
            let progress = self.take_transition(rng)?;
            step_count += progress.num_steps;
            divergence_count += usize::from(progress.diverging);
        }
        let draw = self.shared_density.density.borrow_mut().build_draw(&self.position, rng)?;
        Ok((Draw { step_count, is_divergent: divergence_count > 0, ..draw }, divergence_count))
    }

    fn take_transition(&mut self, rng: &mut SeededRng) -> Result<Progress> {
        let mut chain = match self.inner_chain.take() {
            Some(chain) => chain,
            None => create_inner_chain(self.shared_density, &self.settings, &self.position, rng)?
                .ok_or_else(|| {
                Error::data("the sampler reached a point with no finite gradient")
            })?,
        };
        let progress;
        (self.position, progress) = advance_inner_chain(self.shared_density, &mut chain)?;
        if self.sweep_count > 0 {
            self.shared_density.density.borrow_mut().run_sweeps(
                &mut self.position,
                self.sweep_count,
                rng,
            )?;
        } else if progress.draw < MAX_CHAIN_LENGTH {
            self.inner_chain = Some(chain);
        }
        Ok(progress)
    }
}

/// Runs the pilot part of a warm-up of `warmup_count` transitions, and calls `report_transition`
/// for each. Returns the mean group distribution of its second half.
///
/// # Errors
///
/// The density is not finite at any start, or it or `report_transition` fails.
pub(super) fn run_pilot(
    shared_density: &SharedDensity,
    warmup_count: usize,
    rng: &mut SeededRng,
    mut report_transition: impl FnMut() -> Result<()>,
) -> Result<GroupValues> {
    let transition_count = warmup_count / PILOT_DIVISOR;
    let mut chain =
        start_inner_chain(shared_density, &build_settings(transition_count, MAX_PILOT_DEPTH), rng)?;
    let mut groups = Vec::new();
    for _ in 0..transition_count {
        report_transition()?;
        let (position, _) = advance_inner_chain(shared_density, &mut chain)?;
        groups.push(shared_density.density.borrow_mut().compute_group(&position));
    }
    Ok(GroupValues::compute_mean(&groups[transition_count / 2..]))
}

/// Returns the settings of a chain whose first `adaptation_count` transitions adapt its step size
/// and its metric.
fn build_settings(adaptation_count: usize, max_depth: u64) -> FlowNutsSettings {
    let mut settings = FlowNutsSettings {
        num_tune: adaptation_count as u64,
        maxdepth: max_depth,
        // This integrator is exact for a standard normal density, so its step size is limited only
        // by the posterior's departure from one.
        trajectory_kind: KineticEnergyKind::ExactNormal,
        ..FlowNutsSettings::default()
    };
    settings.adapt_options.transform_update_freq = METRIC_UPDATE_INTERVAL;
    settings.adapt_options.step_size_window = STEP_SIZE_FRACTION;
    settings
}

/// Starts a chain near the origin of the density's coordinates.
fn start_inner_chain<'a, 'b>(
    shared_density: &'a SharedDensity<'b>,
    settings: &FlowNutsSettings,
    rng: &mut SeededRng,
) -> Result<InnerChain<'a, 'b>> {
    let density = &shared_density.density;
    let (dimension, group_dimension) =
        (density.borrow().dimension(), density.borrow().group_dimension());
    for attempt in 0..MAX_START_ATTEMPTS {
        let sample_coordinate = |index| {
            let sd = if index < group_dimension { GROUP_START_SD } else { 1.0 };
            sd * 0.5f64.powi(attempt) * sample_normal(rng)
        };
        let mut position: Vec<f64> = (0..dimension).map(sample_coordinate).collect();
        if density.borrow().can_run_sweeps() {
            density.borrow_mut().run_sweeps(&mut position, START_SWEEP_COUNT, rng)?;
        }
        if let Some(chain) = create_inner_chain(shared_density, settings, &position, rng)? {
            return Ok(chain);
        }
    }
    Err(Error::data("the likelihood is not finite at any starting point")
        .with_hint("the terms may fit the responses exactly, or a learner may diverge"))
}

/// Creates a chain at `position`. Returns `None` if the density is not finite there.
fn create_inner_chain<'a, 'b>(
    shared_density: &'a SharedDensity<'b>,
    settings: &FlowNutsSettings,
    position: &[f64],
    rng: &mut SeededRng,
) -> Result<Option<InnerChain<'a, 'b>>> {
    let mut chain = (settings.new_chain(0, CpuMath::new(shared_density), rng))
        .map_err(|error| shared_density.take_error(error))?;
    let is_finite = chain.set_position(position).is_ok();
    shared_density.error.take().map_or(Ok(is_finite.then_some(chain)), Err)
}

fn advance_inner_chain(
    shared_density: &SharedDensity,
    chain: &mut InnerChain,
) -> Result<(Box<[f64]>, Progress)> {
    chain.draw().map_err(|error| shared_density.take_error(error))
}
