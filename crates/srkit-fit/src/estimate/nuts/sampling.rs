//! Running the chains together until their diagnostics pass.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use srkit_core::memory::check_available_memory;
use srkit_core::message::format_count;
use srkit_core::random::create_rng;
use srkit_core::{Error, Result, TaskContext, WorkerChannel, Workers};

use super::adapter::SharedDensity;
use super::chain::NutsChain;
use super::diagnostics::Diagnostics;
use super::starts::select_starts;
use crate::estimate::estimator::{EstimationMode, EstimationProblem};
use crate::estimate::options::FitOptions;
use crate::estimate::results::SamplerSummary;
use crate::posterior::{Draw, GroupValues, Hierarchy, Hyperpriors, JointDensity, PosteriorDraws};

/// The draws of each chain before the diagnostics are first computed.
const FIRST_BATCH_SIZE: usize = 250;
/// The draws of each chain between later checks.
const BATCH_SIZE: usize = 125;
/// A chain that holds this many draws keeps only every second one, which bounds its memory.
const MAX_STORED_DRAWS: usize = 1000;
/// A gradient faster than this is not worth distributing over threads.
const MIN_PARALLEL_NANOS: f64 = 300_000.0;

/// A request for `draw_count` draws from each chain, `interval` transitions apart.
#[derive(Clone, Copy)]
struct Batch {
    draw_count: usize,
    interval: usize,
}

/// A chain's response to a [`Batch`]: its draws, and its number of divergent transitions.
type BatchResult = (Vec<Draw>, usize);

/// The inputs that all chains share.
pub(super) struct Sampler<'a> {
    pub problem: &'a EstimationProblem<'a>,
    pub hierarchy: &'a Hierarchy<'a>,
    pub hyperpriors: &'a Hyperpriors,
    pub context: &'a TaskContext,
}

impl Sampler<'_> {
    /// Checks that `draw_count` draws of each chain fit in memory.
    pub fn check_memory(&self, draw_count: usize) -> Result<()> {
        let model = self.problem.model;
        let total_count = self.problem.options.chains() * draw_count;
        let values_per_draw =
            model.parameters().len() * (model.subjects.len() + self.hierarchy.term_count() + 2);
        check_available_memory(total_count as f64 * (8 * values_per_draw + 200) as f64, || {
            format!("keeping {}", format_count(total_count, "draw"))
        })
    }

    /// Runs the chains for `--draws` transitions, or until their diagnostics pass.
    pub fn run_chains(&self) -> Result<(PosteriorDraws, SamplerSummary)> {
        let Self { problem, context, .. } = *self;
        let chain_count = problem.options.chains();
        let draw_count = problem.options.draws.unwrap_or(FIRST_BATCH_SIZE);
        self.check_memory(draw_count)?;
        // nuts-rs keeps the position and the gradient of each transition of the warm-up.
        let dimension = problem.subject_indices.len() * problem.model.parameters().len();
        check_available_memory(
            16.0 * (chain_count * problem.options.warmup()) as f64 * dimension as f64,
            || "the warm-up".into(),
        )?;
        context.add_total_work(chain_count * problem.options.warmup());
        // The replicates of a recovery already occupy every thread.
        let is_serial = problem.purpose == EstimationMode::Replicate
            || problem.model.estimate_nanos() < MIN_PARALLEL_NANOS;
        let thread_count =
            context.thread_count().min(if is_serial { chain_count } else { usize::MAX });
        let (starts, has_failed) = (
            select_starts(problem, self.hierarchy, self.hyperpriors, context)?,
            AtomicBool::new(false),
        );
        context.run_workers(
            chain_count,
            thread_count,
            |index, chain_context, channel| {
                let result =
                    self.run_chain(index, &starts[index], &has_failed, chain_context, channel);
                // Only the first failure is reported. The other chains respond with no draws.
                if result.is_err() && has_failed.swap(true, Relaxed) {
                    channel.send(BatchResult::default());
                    return Ok(());
                }
                result
            },
            |workers| self.collect_draws(workers, Batch { draw_count, interval: 1 }),
        )
    }

    /// Warms up one chain, and then responds to each batch. It stops once any chain `has_failed`.
    fn run_chain(
        &self,
        chain_index: usize,
        start: &GroupValues,
        has_failed: &AtomicBool,
        chain_context: &TaskContext,
        channel: &mut WorkerChannel<Batch, BatchResult>,
    ) -> Result<()> {
        let add_progress = |transition_count| {
            if has_failed.load(Relaxed) {
                return Err(Error::data("another chain failed"));
            }
            self.context.add_progress(transition_count)
        };
        let mut request = channel.receive();
        // Stream 0 is that of the start points.
        let mut rng = create_rng(self.problem.seed, 1 + chain_index as u64);
        let density = SharedDensity::new(JointDensity::from_centre(
            self.hierarchy,
            self.hyperpriors,
            start.clone(),
            &mut rng,
            chain_context,
        )?);
        let mut chain =
            NutsChain::warm_up(&density, self.problem.options.warmup(), &mut rng, || {
                channel.yield_thread();
                add_progress(1)
            })?;
        while let Some(Batch { draw_count, interval }) = request {
            let (mut draws, mut total_divergence_count) = (Vec::new(), 0);
            for _ in 0..draw_count {
                let (draw, divergence_count) = chain.sample_draw(interval, &mut rng)?;
                add_progress(interval)?;
                draws.push(draw);
                total_divergence_count += divergence_count;
                channel.yield_thread();
            }
            channel.send((draws, total_divergence_count));
            request = channel.receive();
        }
        Ok(())
    }

    /// Requests `batch` from the chains, and then more until sampling should stop.
    fn collect_draws(
        &self,
        workers: &Workers<Batch, BatchResult>,
        mut batch: Batch,
    ) -> Result<(PosteriorDraws, SamplerSummary)> {
        let options = self.problem.options;
        let mut chains = vec![Vec::new(); options.chains()];
        let mut summary = SamplerSummary::new(options);
        loop {
            self.context.add_total_work(chains.len() * batch.draw_count * batch.interval);
            for (chain, (draws, divergence_count)) in
                chains.iter_mut().zip(workers.broadcast(batch)?)
            {
                chain.extend(draws);
                summary.divergence_count += divergence_count;
            }
            summary.transition_count += batch.draw_count * batch.interval;
            summary.thinning_interval = batch.interval;
            if options.draws.is_some() || summary.transition_count >= FitOptions::MAX_DRAWS {
                break;
            }
            let diagnostics =
                Diagnostics::new(chains.iter().flatten(), chains.len(), self.context)?;
            let has_persistent_modes =
                chains[0].len() >= MAX_STORED_DRAWS && diagnostics.find_separated_modes().is_some();
            if diagnostics.has_converged() || has_persistent_modes {
                break;
            }
            if chains[0].len() >= MAX_STORED_DRAWS {
                chains.iter_mut().for_each(halve_draws);
                batch.interval *= 2;
            }
            batch.draw_count = BATCH_SIZE;
            self.check_memory(BATCH_SIZE)?;
        }
        Ok((
            PosteriorDraws {
                chain_count: chains.len(),
                draws: chains.into_iter().flatten().collect(),
            },
            summary,
        ))
    }
}

/// Keeps the second of each pair of `draws`, with the statistics of both.
fn halve_draws(draws: &mut Vec<Draw>) {
    let mut remaining_draws = std::mem::take(draws).into_iter();
    while let (Some(first), Some(mut second)) = (remaining_draws.next(), remaining_draws.next()) {
        second.step_count += first.step_count;
        second.is_divergent |= first.is_divergent;
        draws.push(second);
    }
}
