//! Converts the inputs of commands.
//!
//! `srkit._convert` has already distinguished frames, arrays and graphs. It passes each input as a
//! tagged value: a pair of a tag and a payload.

use pyo3::prelude::*;
use srkit::{
    AttributedGraph, Data, GraphSource, Parameters, Rewards, Sparse, TableSource, Values,
    WorldSource,
};

use crate::call::to_exception;
use crate::convert::{
    Frame, copy_array, extract_column, extract_label, extract_states, with_slice,
};
use crate::world::World;

/// Returns the tag and the payload of `tagged_value`.
pub fn split_tagged<'py>(
    tagged_value: &Bound<'py, PyAny>,
) -> PyResult<(String, Bound<'py, PyAny>)> {
    tagged_value.extract()
}

/// Converts observations or trials.
pub fn extract_data(tagged_value: &Bound<PyAny>) -> PyResult<Data> {
    let (tag, payload) = split_tagged(tagged_value)?;
    Ok(match tag.as_str() {
        "files" => Data::Files(payload.extract()?),
        "table" => Data::Table(Frame::new(payload)?),
        "episodes" => {
            let states = extract_column(&payload.get_item(0)?)?.into_labels();
            Data::Episodes(states, payload.get_item(1)?.extract()?)
        }
        _ => Data::Sequence(extract_column(&payload)?.into_labels()),
    })
}

/// Converts a table, or the path of one.
pub fn extract_table(tagged_value: &Bound<PyAny>) -> PyResult<TableSource> {
    let (tag, payload) = split_tagged(tagged_value)?;
    Ok(match tag.as_str() {
        "file" => TableSource::File(payload.extract()?),
        _ => TableSource::Table(Frame::new(payload)?),
    })
}

/// Converts a graph or a world.
pub fn extract_graph(tagged_value: &Bound<PyAny>) -> PyResult<GraphSource> {
    let (tag, payload) = split_tagged(tagged_value)?;
    Ok(match tag.as_str() {
        "text" => payload.extract::<String>()?.as_str().into(),
        "file" => GraphSource::Name(payload.extract()?),
        "table" => GraphSource::Table(Frame::new(payload)?),
        "world" => GraphSource::World(Box::new(payload.cast::<World>()?.get().0.clone())),
        "dense" => {
            let state_count = payload.len()?;
            let matrix = with_slice(&payload, |weights| Sparse::from_dense(state_count, weights))?;
            GraphSource::Weights(matrix.map_err(to_exception)?)
        }
        "sparse" => GraphSource::Weights(extract_sparse_matrix(&payload)?),
        _ => GraphSource::Attributed(AttributedGraph {
            states: extract_states(&payload.get_item(0)?)?,
            edges: payload.get_item(1)?.extract()?,
            is_directed: payload.get_item(2)?.is_truthy()?,
            attributes: Frame::new(payload.get_item(3)?)?,
        }),
    })
}

/// Converts the three `arrays` of a matrix in compressed sparse row form.
fn extract_sparse_matrix(arrays: &Bound<PyAny>) -> PyResult<Sparse> {
    let row_starts = copy_array(&arrays.get_item(0)?)?;
    let targets = copy_array(&arrays.get_item(1)?)?;
    with_slice(&arrays.get_item(2)?, |weights| Sparse::from_rows(row_starts, targets, weights))?
        .map_err(to_exception)
}

/// Converts a world, or a graph that defines one.
pub fn extract_world_source(tagged_value: &Bound<PyAny>) -> PyResult<WorldSource> {
    extract_graph(tagged_value)?.try_into().map_err(to_exception)
}

/// Converts the rewards of states.
pub fn extract_rewards(tagged_value: &Bound<PyAny>) -> PyResult<Rewards> {
    let (tag, payload) = split_tagged(tagged_value)?;
    Ok(match tag.as_str() {
        "file" => Rewards::File(payload.extract()?),
        "table" => Rewards::Table(Frame::new(payload)?),
        "named" => {
            let pairs: Vec<(Bound<PyAny>, f64)> = payload.extract()?;
            let rewards = pairs.iter().map(|(state, reward)| Ok((extract_label(state)?, *reward)));
            Rewards::Named(rewards.collect::<PyResult<_>>()?)
        }
        "indexed" => Rewards::Indexed(copy_array(&payload)?),
        _ => Rewards::Vector(copy_array(&payload)?),
    })
}

/// Converts the parameter values of a model.
pub fn extract_parameters(tagged_value: &Bound<PyAny>) -> PyResult<Parameters> {
    let (tag, payload) = split_tagged(tagged_value)?;
    Ok(match tag.as_str() {
        "named" => Parameters::Values(Values::Named(payload.extract()?)),
        "listed" => Parameters::Values(Values::Listed(copy_array(&payload)?)),
        _ => Parameters::Table(extract_data(tagged_value)?),
    })
}
