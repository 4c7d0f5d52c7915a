//! `train`: deep successor learning, and `predict` for its networks.

mod arrays;
mod checkpoint;
mod metadata;
mod metrics;
mod network;
mod options;
mod predict;
mod prediction;
mod source;

use std::path::PathBuf;

use srkit_core::message::format_count;
use srkit_core::{Result, Runner, TaskContext};
use srkit_deep::{Method, Trainer};

use checkpoint::CheckpointFile;
pub use network::{Network, load_network};
pub use options::{PredictOptions, TrainOptions};
pub use predict::{PredictSource, predict};
use source::LoadedSource;
pub use source::TrainSource;

/// The summary warns if more than this fraction of a discounted sum lies beyond the number of steps
/// by which the target updates propagate a reward.
const MAX_UNREPORTED_TRUNCATION: f64 = 0.05;

/// Trains a network in an environment, or on recorded transitions.
///
/// With an `output_directory`, it writes checkpoints there, resumes from one that exists, and
/// finally saves the network. A seed gives the same network whether or not the run was interrupted.
///
/// ```
/// use srkit::deep::Method;
/// use srkit::{Runner, TrainOptions};
///
/// let options = TrainOptions {
///     explore: Some(200),
///     steps: Some(0),
///     pretraining: Some(50),
///     updates: Some(50),
///     ..Default::default()
/// };
/// let network = srkit::train(Method::Dsr, "t-maze".into(), None, options, &Runner::default())?;
/// assert_eq!(network.model().weights()?.len(), 64);
/// # Ok::<(), srkit::Error>(())
/// ```
///
/// # Errors
/// Fails if an option or the source is invalid, if an existing checkpoint is of a different run, if
/// training diverges or the features collapse, or if a file cannot be written.
pub fn train(
    method: Method,
    source: TrainSource,
    output_directory: Option<PathBuf>,
    options: TrainOptions,
    runner: &Runner,
) -> Result<Network> {
    let (mut checkpoint, mut resumed_trainer) = (None, None);
    if let Some(directory) = &output_directory {
        Network::open_directory(directory, options.init.as_ref())?;
        resumed_trainer = checkpoint.insert(CheckpointFile::new(directory)).load(options.device)?;
    }
    let (mut source, mut metadata) = source.load(&options, runner)?;
    let resumed_settings = resumed_trainer.as_ref().map(|trainer| trainer.model().settings());
    let settings = options.resolve_settings(method, resumed_settings, source.is_recorded())?;
    let initial_model = options.init.as_ref().map(Network::model);
    if let Some(model) = initial_model {
        metadata.fingerprint ^= crc32fast::hash(&model.to_canonical_bytes()?);
    }

    let resumed_update_count = resumed_trainer.as_ref().map(Trainer::update_count);
    let model = runner.run_on_current_thread("Training", |context, poll_cancellation| {
        let create_trainer = |source: &LoadedSource| {
            source.create_trainer(settings, initial_model, options.device, poll_cancellation)
        };
        let mut trainer = match (resumed_trainer, &checkpoint) {
            (Some(trainer), Some(checkpoint)) => {
                checkpoint.check_same_run(&trainer, &settings, &metadata)?;
                if !source.is_recorded() {
                    let initial_trainer = create_trainer(&source)?;
                    if let Some(environment) = source.as_environment()
                        && trainer.contradicts_environment(
                            &initial_trainer,
                            environment,
                            poll_cancellation,
                        )?
                    {
                        return Err(checkpoint.create_mismatch_error(
                            "had another world: its seed and actions gave other observations or \
                             rewards",
                        ));
                    }
                }
                trainer
            }
            _ => create_trainer(&source)?,
        };
        *trainer.user_metadata_mut() = metadata.to_json();
        run_iterations(&mut trainer, &mut source, checkpoint.as_mut(), context, poll_cancellation)?;

        metadata.summary += &describe_training(&trainer, resumed_update_count);
        let horizon_warning = format_horizon_warning(&trainer).filter(|_| initial_model.is_none());
        let mut model = trainer.into_model();
        if let Some(evaluation) = source.evaluate_policy(&model, context)? {
            metadata.score = Some(evaluation.score);
            metadata.summary += &format!("; {}", evaluation.summary);
        }
        if let Some(warning) = horizon_warning {
            metadata.summary += &format!("; {warning}");
        }
        *model.user_metadata_mut() = metadata.to_json();
        Ok(model)
    })?;
    let network = Network::new(model)?;
    if let Some(directory) = &output_directory {
        network.save(directory, runner)?;
    }
    if let Some(checkpoint) = checkpoint {
        checkpoint.remove()?;
    }
    Ok(network)
}

/// Runs `trainer` to completion, with progress reports and periodic checkpoints.
fn run_iterations(
    trainer: &mut Trainer,
    source: &mut LoadedSource,
    mut checkpoint: Option<&mut CheckpointFile>,
    context: &TaskContext,
    poll_cancellation: &dyn Fn() -> Result<()>,
) -> Result<()> {
    let mut reported_count = trainer.update_count();
    context.add_total_work(trainer.count_total_updates());
    context.add_progress(reported_count)?;
    while trainer.run_iteration(source.as_environment(), poll_cancellation)?.is_some() {
        context.add_progress(trainer.update_count() - reported_count)?;
        reported_count = trainer.update_count();
        if let Some(checkpoint) = &mut checkpoint {
            checkpoint.save_if_due(trainer)?;
        }
        poll_cancellation()?;
    }
    Ok(())
}

/// Returns the summary's clause about a completed run.
fn describe_training(trainer: &Trainer, resumed_update_count: Option<usize>) -> String {
    let settings = trainer.model().settings();
    let resumption = match resumed_update_count {
        Some(count) => format!(", resuming from update {count}"),
        None => String::new(),
    };
    format!(
        "; trained {}{} on {} by {}{resumption}, with seed {}",
        if settings.weights_only { "the weights of " } else { "" },
        settings.method,
        format_count(trainer.step_count(), "step"),
        format_count(trainer.update_count(), "update"),
        settings.seed,
    )
}

/// Returns a warning if `updates` is too small for `gamma`.
fn format_horizon_warning(trainer: &Trainer) -> Option<String> {
    let step_count = trainer.count_target_updates();
    let truncated_fraction = trainer.model().settings().gamma.powf(step_count as f64);
    if truncated_fraction <= MAX_UNREPORTED_TRUNCATION {
        return None;
    }
    Some(format!(
        "so few updates propagate rewards by only {}, and {:.0}% of the discount's weight lies \
         further ahead",
        format_count(step_count, "step"),
        100.0 * truncated_fraction
    ))
}
