//! `draws.npz`: the draws of a Bayesian fit, as arrays whose first axes are the chain and the draw.

use std::io::{Read, Seek, Write};

use serde::{Deserialize, Serialize};
use srkit_core::markov::States;
use srkit_core::memory::check_available_memory;
use srkit_core::table::Label;
use srkit_core::{Error, Result, TaskContext};
use srkit_files::npz;
use srkit_fit::{Draw, Estimates, Fit, Model, PosteriorDraws};
use strum::{IntoStaticStr, VariantArray};

use crate::format::header::{Format, FormatHeader};

pub const DRAWS_FORMAT: Format = Format { kind: "draws", noun: "archive of draws", version: 1 };
pub const LOG_LIKELIHOOD_FORMAT: Format =
    Format { kind: "log_likelihood", noun: "archive of log-likelihoods", version: 1 };

/// The content of `srkit.json`.
#[derive(Serialize, Deserialize)]
struct StoredDescription {
    #[serde(skip_deserializing, flatten)]
    header: Option<FormatHeader>,
    /// The result of [`compute_fit_checksum`].
    fit_checksum: u32,
    formula: String,
    family: String,
    seed: u64,
    prior: Option<String>,
    prior_only: bool,
    chains: usize,
    draws: usize,
    warmup: Option<usize>,
    thinning: Option<usize>,
}

/// Returns the content of `srkit.json` for an archive in `format` that derives from `fit`'s draws.
///
/// # Errors
///
/// The fit has no draws.
pub fn describe_draws(format: &Format, fit: &Fit) -> Result<serde_json::Value> {
    let (estimates, draws) = (fit.estimates(), fit.draws()?);
    let description = StoredDescription {
        header: Some(format.create_header()),
        fit_checksum: compute_fit_checksum(estimates),
        formula: fit.model().spec().formula.clone(),
        family: fit.model().family().to_string(),
        seed: estimates.seed,
        prior: estimates.prior.clone(),
        prior_only: estimates.is_prior_only(),
        chains: draws.chain_count,
        draws: draws.draws_per_chain(),
        warmup: estimates.sampler.as_ref().map(|sampler| sampler.warmup_count),
        thinning: estimates.sampler.as_ref().map(|sampler| sampler.thinning_interval),
    };
    Ok(serde_json::to_value(description).map_err(std::io::Error::from)?)
}

/// Returns the CRC-32 of the seed and the posterior means, which `fit.json` stores exactly.
fn compute_fit_checksum(estimates: &Estimates) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&estimates.seed.to_le_bytes());
    let group_values = estimates.group.iter().filter_map(|row| row.estimate);
    let subject_values = estimates.subjects.iter().flat_map(|fit| fit.natural.iter().copied());
    for value in group_values.chain(subject_values).filter(|value| value.is_finite()) {
        hasher.update(&value.to_le_bytes());
    }
    hasher.finalize()
}

/// An array of real numbers in the archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum DrawArray {
    Mean,
    Slope,
    Sd,
    CentredSd,
    Subject,
}

/// The lengths of the axes of one draw.
#[derive(Clone, Copy)]
pub struct DrawShape {
    parameter_count: usize,
    covariate_count: usize,
    subject_count: usize,
}

impl DrawShape {
    pub fn new(model: &Model, estimates: &Estimates) -> Self {
        Self {
            parameter_count: model.parameters().len(),
            covariate_count: list_covariates(estimates).len(),
            subject_count: model.subjects().len(),
        }
    }

    /// Returns the axes of `array` after the chain and the draw.
    fn list_axis_lengths(self, array: DrawArray) -> Vec<usize> {
        match array {
            DrawArray::Mean | DrawArray::Sd | DrawArray::CentredSd => vec![self.parameter_count],
            DrawArray::Slope => vec![self.parameter_count, self.covariate_count],
            DrawArray::Subject => vec![self.subject_count, self.parameter_count],
        }
    }

    /// Returns the full shape of `array`.
    pub fn get_array_shape(self, array: DrawArray, draws: &PosteriorDraws) -> Vec<usize> {
        [vec![draws.chain_count, draws.draws_per_chain()], self.list_axis_lengths(array)].concat()
    }

    /// Iterates over slices of `draws` whose concatenation is `array`, in row-major order.
    pub fn iter_slices(
        self,
        array: DrawArray,
        draws: &PosteriorDraws,
    ) -> impl Iterator<Item = &[f64]> {
        let is_coefficient = matches!(array, DrawArray::Mean | DrawArray::Slope);
        let slice_count = if is_coefficient { self.parameter_count } else { 1 };
        draws.draws.iter().flat_map(move |draw| {
            (0..slice_count).map(move |index| match array {
                DrawArray::Mean => &draw.get_coefficients(index)[..1],
                DrawArray::Slope => &draw.get_coefficients(index)[1..],
                DrawArray::Sd => &draw.sds[..],
                DrawArray::CentredSd => &draw.centred_sds[..],
                DrawArray::Subject => &draw.subject_values[..],
            })
        })
    }

    /// Returns the element of `draw` that is at the row-major `index` in its part of `array`.
    fn get_value_mut(self, array: DrawArray, draw: &mut Draw, index: usize) -> &mut f64 {
        match array {
            DrawArray::Mean => &mut draw.coefficients[index * (self.covariate_count + 1)],
            DrawArray::Slope => &mut draw.coefficients[index + index / self.covariate_count + 1],
            DrawArray::Sd => &mut draw.sds[index],
            DrawArray::CentredSd => &mut draw.centred_sds[index],
            DrawArray::Subject => &mut draw.subject_values[index],
        }
    }

    /// Returns the number of real numbers in one draw.
    pub fn count_values(self) -> usize {
        self.parameter_count * (self.covariate_count + self.subject_count + 3)
    }

    fn create_draw(self) -> Draw {
        Draw {
            coefficients: vec![0.0; self.parameter_count * (self.covariate_count + 1)],
            sds: vec![0.0; self.parameter_count],
            centred_sds: vec![0.0; self.parameter_count],
            subject_values: vec![0.0; self.subject_count * self.parameter_count],
            ..Draw::default()
        }
    }
}

/// Returns the names of the covariates on which the group means have slopes.
pub fn list_covariates(estimates: &Estimates) -> Vec<&str> {
    let mut blocks = estimates.group.chunk_by(|left, right| left.parameter == right.parameter);
    blocks.next().unwrap_or_default().iter().skip(1).map(|row| &*row.term).collect()
}

/// Returns a label for each subject of `model`. The values of several `subject` columns are joined
/// by commas.
pub fn list_subject_labels(model: &Model) -> Vec<Label> {
    let join_labels = |labels: &[Label]| match labels {
        [] => Label::Int(1),
        [label] => label.clone(),
        _ => labels.iter().map(Label::to_string).collect::<Vec<_>>().join(", ").into(),
    };
    model.subjects().map(join_labels).collect()
}

/// Returns an axis with `labels`, or with numbers from 1 if they are not distinct.
pub fn create_axis(labels: impl IntoIterator<Item = impl Into<Label>>) -> States {
    let labels: Vec<Label> = labels.into_iter().map(Into::into).collect();
    let label_count = labels.len();
    States::new(labels).unwrap_or_else(|_| States::numbered(1, label_count))
}

/// Returns the labels of the axes of the archive, by name.
pub fn list_axes(fit: &Fit) -> Vec<(&'static str, States)> {
    let parameter_names = fit.model().parameters().iter().map(|parameter| &*parameter.name);
    vec![
        ("parameters", create_axis(parameter_names)),
        ("covariates", create_axis(list_covariates(fit.estimates()))),
        ("subjects", create_axis(list_subject_labels(fit.model()))),
    ]
}

/// Adds the description, the labels and the arrays of `fit`'s draws to `writer`, without copying
/// the draws.
///
/// # Errors
///
/// The fit has no draws, writing fails, or the call is cancelled.
pub fn write_draws(
    fit: &Fit,
    writer: &mut npz::Writer<impl Write + Seek>,
    context: &TaskContext,
) -> Result<()> {
    let (draws, shape) = (fit.draws()?, DrawShape::new(fit.model(), fit.estimates()));
    context.add_total_work(draws.draws.len() * (shape.count_values() + 2));
    let description = describe_draws(&DRAWS_FORMAT, fit)?.to_string();
    writer.write_file(npz::METADATA_MEMBER, description.as_bytes())?;
    for (name, axis) in list_axes(fit) {
        writer.write_labels(name, axis.labels())?;
    }
    for &array in DrawArray::VARIANTS {
        let slices = shape.iter_slices(array, draws);
        writer.write_array(array.into(), &shape.get_array_shape(array, draws), slices, context)?;
    }
    let chain_shape = [draws.chain_count, draws.draws_per_chain()];
    let step_counts: Vec<i64> =
        draws.draws.iter().map(|draw| draw.step_count.cast_signed()).collect();
    writer.write_array("n_steps", &chain_shape, [&step_counts[..]], context)?;
    let divergences: Vec<bool> = draws.draws.iter().map(|draw| draw.is_divergent).collect();
    writer.write_array("diverging", &chain_shape, [&divergences[..]], context)
}

/// Reads the draws that were saved with `model` and `estimates`.
///
/// # Errors
///
/// The archive is corrupt, belongs to another fit, has a later format version, or does not fit in
/// memory.
pub fn read_draws(
    reader: &mut npz::Reader<impl Read + Seek>,
    model: &Model,
    estimates: &Estimates,
) -> Result<PosteriorDraws> {
    let description: StoredDescription =
        DRAWS_FORMAT.parse(&reader.read_file(npz::METADATA_MEMBER)?)?;
    let has_sampler_shape = estimates.sampler.as_ref().is_some_and(|sampler| {
        sampler.chain_count == description.chains && description.draws <= sampler.transition_count
    });
    if description.fit_checksum != compute_fit_checksum(estimates) || !has_sampler_shape {
        return Err(Error::data("these draws belong to another fit"));
    }
    let shape = DrawShape::new(model, estimates);
    let draw_bytes = size_of::<Draw>() + size_of::<f64>() * shape.count_values();
    let total_bytes = description.chains as f64 * description.draws as f64 * draw_bytes as f64;
    check_available_memory(total_bytes, || "the saved draws".into())?;
    let mut draws = vec![shape.create_draw(); description.chains * description.draws];
    for &array in DrawArray::VARIANTS {
        let row_length = shape.list_axis_lengths(array).iter().product();
        read_rows(reader, array.into(), &mut draws, row_length, |draw, index, value| {
            *shape.get_value_mut(array, draw, index) = value;
        })?;
    }
    read_rows(reader, "n_steps", &mut draws, 1, |draw, _, count: i64| {
        draw.step_count = count.cast_unsigned();
    })?;
    read_rows(reader, "diverging", &mut draws, 1, |draw, _, is_divergent| {
        draw.is_divergent = is_divergent;
    })?;
    Ok(PosteriorDraws { chain_count: description.chains, draws })
}

/// Reads the array `name`, which must have `row_length` values for each of `draws`, and calls
/// `set_value` with each value's draw and its index in that draw.
fn read_rows<T: npz::Element>(
    reader: &mut npz::Reader<impl Read + Seek>,
    name: &str,
    draws: &mut [Draw],
    row_length: usize,
    set_value: impl Fn(&mut Draw, usize, T),
) -> Result<()> {
    let (expected_count, mut value_count) = (draws.len() * row_length, 0);
    reader.visit_values(name, |value| {
        if value_count < expected_count {
            set_value(&mut draws[value_count / row_length], value_count % row_length, value);
        }
        value_count += 1;
    })?;
    if value_count != expected_count {
        let cause = format!("{name} has {value_count} values, not {expected_count}");
        return Err(DRAWS_FORMAT.create_corrupt_file_error(cause));
    }
    Ok(())
}
