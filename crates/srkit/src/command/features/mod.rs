//! `features`: linear successor features.

mod estimate;
mod figure;
mod learn;
mod model;
mod options;
mod positions;
mod report;
mod saved;
mod time_series;
mod training_data;

pub use model::Features;
pub use options::{
    FeatureColumns, FeatureData, FeatureLearning, FeatureMethod, FeatureOptions, FeatureSelection,
    FeatureStart,
};
pub use saved::load_features;
use srkit_core::{Error, Result, Runner};

use crate::input::Data;

/// Learns successor features from states and a table of their features, from positions and a basis,
/// or from the features themselves. Saved features are opened, and not learned again.
///
/// # Errors
///
/// Fails if options conflict, if sample times decrease, if TD diverges, or if the discounted sums
/// are unbounded.
///
/// # Examples
///
/// ```
/// use srkit::{FeatureData, FeatureLearning, FeatureMethod, FeatureOptions, Runner};
///
/// let method = Some(FeatureMethod::Lstd);
/// let learning = FeatureLearning { method, gamma: Some(0.5), ..Default::default() };
/// let options = FeatureOptions { learning, ..Default::default() };
/// let constant_feature = FeatureData::Episodes(&[3.0; 10], 1, vec![10]);
/// let features = srkit::features(constant_feature, options, &Runner::default())?;
/// assert!((features.matrix()?[0] - 2.0).abs() < 1e-12);
/// # Ok::<(), srkit::Error>(())
/// ```
pub fn features(
    data: FeatureData,
    mut options: FeatureOptions,
    runner: &Runner,
) -> Result<Features> {
    let selection = std::mem::take(&mut options.selection);
    let features = if let FeatureData::Data(Data::Files(paths)) = &data
        && let [path] = &paths[..]
        && Features::is_saved(path)
    {
        let has_learning_options = options.learning != FeatureLearning::default()
            || options.features.is_some()
            || options.arena.is_some();
        if has_learning_options {
            return Err(Error::usage(
                "saved features are not learned again, so only `--at`, `--weights` and `--columns` \
                 apply",
            ));
        }
        Features { input_paths: paths.clone(), ..load_features(path)? }
    } else {
        learn::learn_features(data, options, runner)?
    };
    features.select(selection, runner)
}
