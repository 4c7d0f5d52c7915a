//! The saved form of successor features: an npz archive of arrays, described by `srkit.json`.

use std::fs::File;
use std::io::{BufReader, Cursor, Read, Seek};
use std::path::Path;
use std::sync::Arc;

use srkit_core::features::{Arena, Basis};
use srkit_core::markov::States;
use srkit_core::{Result, Runner, TaskContext};
use srkit_files::npz::{self, METADATA_MEMBER};

use super::model::{FeatureDomain, FeatureModel, Features, Hyperparameters};
use super::options::FeatureMethod;
use crate::format::features::{FORMAT, StoredFeatures, StoredMethod, StoredSettings, StoredSpace};
use crate::input::WeightTable;
use crate::output::{Archive, Array, Matrix};

impl From<Hyperparameters> for StoredSettings {
    fn from(hyperparameters: Hyperparameters) -> Self {
        let Hyperparameters {
            method,
            count,
            alpha,
            reward_alpha,
            gamma,
            tau,
            lambda,
            penalty,
            trace,
            starts_as_identity,
        } = hyperparameters;
        let method = match method {
            FeatureMethod::Ridge => StoredMethod::Ridge,
            FeatureMethod::Td => StoredMethod::Td,
            FeatureMethod::Lstd => StoredMethod::Lstd,
        };
        let (count, trace) = (count.into(), trace.into());
        Self {
            method,
            count,
            alpha,
            reward_alpha,
            gamma,
            tau,
            lambda,
            penalty,
            trace,
            starts_as_identity,
        }
    }
}

impl From<StoredSettings> for Hyperparameters {
    fn from(stored_settings: StoredSettings) -> Self {
        let StoredSettings {
            method,
            count,
            alpha,
            reward_alpha,
            gamma,
            tau,
            lambda,
            penalty,
            trace,
            starts_as_identity,
        } = stored_settings;
        let method = match method {
            StoredMethod::Ridge => FeatureMethod::Ridge,
            StoredMethod::Td => FeatureMethod::Td,
            StoredMethod::Lstd => FeatureMethod::Lstd,
        };
        let (count, trace) = (count.into(), trace.into());
        Self {
            method,
            count,
            alpha,
            reward_alpha,
            gamma,
            tau,
            lambda,
            penalty,
            trace,
            starts_as_identity,
        }
    }
}

/// Opens features that were saved as npz.
///
/// # Errors
///
/// Fails if the file cannot be read, is corrupt, or is in a later format.
pub fn load_features(path: &Path) -> Result<Features> {
    File::open(path)
        .map_err(Into::into)
        .and_then(|file| read_archive(BufReader::new(file)))
        .map_err(|error| error.with_location(path.display()))
}

impl Features {
    /// Returns whether the file at `path` holds saved features.
    pub(crate) fn is_saved(path: &Path) -> bool {
        let read_description =
            || npz::Reader::new(BufReader::new(File::open(path)?))?.read_file(METADATA_MEMBER);
        srkit_files::get_extension(path) == "npz"
            && read_description().is_ok_and(|json| FORMAT.is_kind_of(&json))
    }

    /// Serialises the features as an npz archive.
    ///
    /// # Errors
    ///
    /// Fails if the arrays do not fit in memory.
    pub fn to_bytes(&self, runner: &Runner) -> Result<Vec<u8>> {
        let mut bytes = Cursor::new(Vec::new());
        self.to_archive("matrix", runner)?
            .write(&mut bytes, &TaskContext::single_threaded(runner.level))?;
        Ok(bytes.into_inner())
    }

    /// Deserialises the output of [`Features::to_bytes`].
    ///
    /// # Errors
    ///
    /// Fails if `bytes` are corrupt, or are in a later format.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        read_archive(Cursor::new(bytes))
    }

    /// Returns an archive that can be reopened. It also holds the fields or the values, if `kind`
    /// names them.
    pub(super) fn to_archive(&self, kind: &str, runner: &Runner) -> Result<Archive> {
        let FeatureModel { summary, hyperparameters, names: feature_names, domain, .. } =
            &*self.model;
        let input_count = self.input_count();
        let create_array = |name, matrix: Matrix, column_count: usize| {
            Array::from_parts(name, &[matrix.len() / column_count, column_count], vec![matrix])
        };
        let mut arrays = vec![create_array("matrix", self.matrix()?, feature_names.len())];
        let mut labels = vec![("features", feature_names.clone())];
        if let Some(contexts) = self.get_contexts() {
            labels.push(("contexts", contexts.clone()));
        }
        if let Some(weights) = &self.weights {
            arrays.push(create_array(
                "weights",
                Matrix::from_slice(&weights.values)?,
                feature_names.len(),
            ));
        }
        if let Ok(points) = self.list_evaluation_points() {
            arrays.push(create_array("places", points, input_count));
        }
        match kind {
            "fields" => arrays.push(create_array(
                "fields",
                self.psi(runner)?,
                self.list_selected_features().len(),
            )),
            "values" => arrays.push(create_array(
                "values",
                self.values(runner)?,
                self.get_contexts().map_or(1, States::len),
            )),
            _ => {}
        }
        let domain = match domain {
            FeatureDomain::States { states, is_terminal, .. } => {
                labels.push(("states", states.clone()));
                StoredSpace::States { states: states.clone(), terminal: is_terminal.clone() }
            }
            FeatureDomain::Positions { axes, basis, visited_bins } => {
                if let Some(centres) = basis.centres() {
                    arrays.push(create_array("centres", Matrix::from_slice(centres)?, input_count));
                }
                StoredSpace::Positions {
                    axes: axes.clone(),
                    basis: basis.name().into(),
                    arena: basis.arena().into(),
                    visited: visited_bins.into(),
                }
            }
            FeatureDomain::Inputs => StoredSpace::Inputs,
        };
        let description = StoredFeatures {
            header: FORMAT.create_header(),
            summary: summary.clone(),
            settings: (*hyperparameters).into(),
            features: feature_names.clone(),
            contexts: self.get_contexts().cloned(),
            columns: self.selected_columns.clone(),
            at: self.selected_points.as_ref().map(|points| points.len() / input_count),
            space: domain,
        };
        Ok(Archive { description: serde_json::json!(description), labels, arrays })
    }
}

fn read_archive(reader: impl Read + Seek) -> Result<Features> {
    let mut archive = npz::Reader::new(reader)?;
    let StoredFeatures {
        summary,
        settings: hyperparameters,
        features: feature_names,
        contexts,
        columns,
        at: point_count,
        space: domain,
        ..
    } = FORMAT.parse(&archive.read_file(METADATA_MEMBER)?)?;
    let feature_count = feature_names.len();
    let context_count = contexts.as_ref().map_or(1, States::len);
    let check_consistency = |is_valid: bool| {
        is_valid.ok_or_else(|| {
            FORMAT.create_corrupt_file_error("its arrays and description are inconsistent")
        })
    };
    check_consistency(feature_count > 0 && context_count > 0 && point_count != Some(0))?;
    check_consistency(columns.iter().all(|&column| column < feature_count))?;
    let domain = match domain {
        StoredSpace::States { states, terminal: is_terminal } => {
            check_consistency(
                !states.is_empty() && is_terminal.len() == states.len() && point_count.is_none(),
            )?;
            FeatureDomain::States {
                state_features: archive
                    .read_buffer("places", &[states.len(), feature_count])?
                    .into(),
                states,
                is_terminal,
            }
        }
        StoredSpace::Positions { axes, basis, arena, visited: visited_bins } => {
            let convert_arena = |stored_arena| {
                Arena::try_from(stored_arena)
                    .map_err(|error| FORMAT.create_corrupt_file_error(error))
            };
            let (arena, visited_bins) = (convert_arena(arena)?, convert_arena(visited_bins)?);
            check_consistency(
                [&arena, &visited_bins].iter().all(|arena| arena.shape.len() == axes.len()),
            )?;
            let centres = archive
                .has_array("centres")
                .then(|| archive.read_buffer("centres", &[feature_count, axes.len()]))
                .transpose()?;
            let basis = Runner::default().run("Building the basis", f64::INFINITY, |context| {
                Basis::new(basis.into(), arena, centres.map(|values| values.to_vec()), context)
            })?;
            check_consistency(basis.feature_count() == feature_count)?;
            FeatureDomain::Positions { axes, basis: Arc::new(basis), visited_bins }
        }
        StoredSpace::Inputs => FeatureDomain::Inputs,
    };
    let matrix = Matrix::from(archive.read_buffer("matrix", &[feature_count, feature_count])?)
        .transpose(feature_count)?;
    let weights = archive
        .has_array("weights")
        .then(|| archive.read_buffer("weights", &[context_count, feature_count]))
        .transpose()?;
    let weights = weights.map(|values| Arc::new(WeightTable { contexts, values: values.to_vec() }));
    let features = Features::new(
        FeatureModel {
            summary,
            hyperparameters: hyperparameters.into(),
            names: feature_names,
            matrix,
            domain,
        },
        weights,
        Vec::new(),
    );
    // A selected point may be missing, so NaN is accepted here.
    let points = point_count.map(|_| archive.read_array::<f64>("places")).transpose()?;
    check_consistency(
        points.as_ref().map(Vec::len)
            == point_count.map(|count| count.saturating_mul(features.input_count())),
    )?;
    Ok(Features {
        selected_points: points.as_deref().map(Matrix::from_slice).transpose()?,
        selected_columns: columns,
        ..features
    })
}
