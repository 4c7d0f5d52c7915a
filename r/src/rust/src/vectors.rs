//! Converts table columns to R vectors.

use extendr_api::prelude::*;
use extendr_api::{AsTypedSlice, rtype_to_sxp};
use srkit::table::{Categorical, Column, Label, Table};
use srkit::{Result, Runner};

use crate::call::to_r_string;

/// The number of elements that one job converts.
const CHUNK_LENGTH: usize = 1 << 16;
/// A double represents every integer of a smaller magnitude exactly.
const EXACT_INTEGER_LIMIT: f64 = 9e15;

/// Returns a named list of the columns of `table`. Each is a vector, or a pair of strings and
/// indices into them.
pub fn table_to_list(table: Table, runner: &Runner) -> Result<Robj> {
    let mut named_vectors = Vec::new();
    for (name, column) in table.into_parts().0 {
        let vector = match column {
            Column::Numbers(numbers) => numbers_to_vector(&numbers, runner)?,
            Column::Labels(labels) => labels_to_vector(&labels, runner)?,
        };
        named_vectors.push((to_r_string(&name), vector));
    }
    Ok(List::from_pairs(named_vectors).into())
}

/// Returns `numbers` as a double vector, with `NA` for NaN.
pub fn numbers_to_vector(numbers: &[f64], runner: &Runner) -> Result<Robj> {
    let missing_value = f64::na();
    let convert_number = |number: f64| if number.is_nan() { missing_value } else { number };
    build_vector(Rtype::Doubles, numbers, convert_number, runner)
}

/// Returns `labels` as the first of an integer, a double and a logical vector that can hold them,
/// or else as strings and indices.
fn labels_to_vector(labels: &Categorical, runner: &Runner) -> Result<Robj> {
    let levels = labels.levels();
    let codes = labels.codes();
    if let Some(levels) = levels.iter().map(to_integer).collect::<Option<Vec<_>>>() {
        gather_levels(Rtype::Integers, &levels, codes, runner)
    } else if let Some(levels) = levels.iter().map(to_double).collect::<Option<Vec<_>>>() {
        gather_levels(Rtype::Doubles, &levels, codes, runner)
    } else if let Some(levels) = levels.iter().map(to_logical).collect::<Option<Vec<_>>>() {
        gather_levels(Rtype::Logicals, &levels, codes, runner)
    } else {
        // R indexes the distinct strings much faster than it would intern every element.
        let level_indices = Vec::from_iter(1..=levels.len() as i32);
        let indices = gather_levels(Rtype::Integers, &level_indices, codes, runner)?;
        let strings = levels.iter().map(|level| to_r_string(&level.to_string()));
        Ok(list!(Strings::from_values(strings), indices).into())
    }
}

/// Returns `label` as a double, if it is a number that a double represents exactly.
fn to_double(label: &Label) -> Option<f64> {
    match label {
        Label::Float(_) => label.to_f64(),
        Label::Int(_) => label.to_f64().filter(|number| number.abs() < EXACT_INTEGER_LIMIT),
        _ => None,
    }
}

/// Returns `label` as an integer, if it is an integral number in R's range.
fn to_integer(label: &Label) -> Option<i32> {
    let number = to_double(label).filter(|number| number.fract() == 0.0)?;
    i32::try_from(number as i64).ok().filter(|integer| !integer.is_na())
}

fn to_logical(label: &Label) -> Option<Rbool> {
    match label {
        Label::Bool(boolean) => Some(Rbool::from(*boolean)),
        _ => None,
    }
}

/// Returns the vector of `levels[code]` for each of `codes`, with `NA` for a code out of range.
fn gather_levels<T: CanBeNA + Copy + Send + Sync + 'static>(
    vector_type: Rtype,
    levels: &[T],
    codes: &[u32],
    runner: &Runner,
) -> Result<Robj>
where
    Robj: for<'a> AsTypedSlice<'a, T>,
{
    let missing_value = T::na();
    let get_level = |code| levels.get(code as usize).copied().unwrap_or(missing_value);
    build_vector(vector_type, codes, get_level, runner)
}

/// Allocates a vector of `vector_type`, and fills it by applying `convert_element` to `inputs`.
/// Page faults take most of the time, so chunks are filled in parallel.
fn build_vector<Input: Copy + Sync, T: Send + 'static>(
    vector_type: Rtype,
    inputs: &[Input],
    convert_element: impl Fn(Input) -> T + Sync,
    runner: &Runner,
) -> Result<Robj>
where
    Robj: for<'a> AsTypedSlice<'a, T>,
{
    let mut vector = Robj::alloc_vector(rtype_to_sxp(vector_type), inputs.len());
    let outputs = vector.as_typed_slice_mut().unwrap_or_default();
    let chunks = outputs.chunks_mut(CHUNK_LENGTH).zip(inputs.chunks(CHUNK_LENGTH));
    runner.run("Converting", inputs.len() as f64, |context| {
        context.map(chunks, |(output_chunk, input_chunk)| {
            for (output, &input) in output_chunk.iter_mut().zip(input_chunk) {
                *output = convert_element(input);
            }
        });
        Ok(())
    })?;
    Ok(vector)
}
