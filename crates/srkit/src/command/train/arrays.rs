//! Reads observations and recorded transitions from npy and npz files.

use std::path::Path;

use srkit_core::message::format_quoted_list;
use srkit_core::{Error, Result};
use srkit_deep::{ObservationValues, Observations, RecordedTransitions};
use srkit_files::{ArrayData, NdArray};

const TRANSITION_ARRAY_NAMES: [&str; 5] =
    ["observations", "actions", "rewards", "next_observations", "terminated"];

pub fn read_transitions(path: &Path) -> Result<RecordedTransitions<'static>> {
    let arrays = &mut srkit_files::read_arrays(path)?;
    Ok(RecordedTransitions {
        observations: to_observations(take_array(arrays, &["observations"])?),
        actions: take_array(arrays, &["actions"])?.into_numbers(),
        rewards: take_array(arrays, &["rewards"])?.into_numbers(),
        next_observations: to_observations(take_array(arrays, &["next_observations"])?),
        terminated: take_array(arrays, &["terminated", "terminals"])?.into_numbers(),
    })
}

/// Reads a file's only array, or the one called `observations`.
pub fn read_observations(path: &Path) -> Result<Observations<'static>> {
    let read_array = || {
        let mut arrays = srkit_files::read_arrays(path)?;
        if arrays.len() == 1 {
            Ok(arrays.remove(0).1)
        } else {
            take_array(&mut arrays, &["observations"])
        }
    };
    read_array().map(to_observations).map_err(|error| error.with_location(path.display()))
}

/// Removes and returns the first of `arrays` that has one of `names`.
fn take_array(arrays: &mut Vec<(String, NdArray)>, names: &[&str]) -> Result<NdArray> {
    let Some(index) = arrays.iter().position(|(name, _)| names.contains(&name.as_str())) else {
        let message = format!("there is no array called {} that holds numbers", names[0]);
        let hint =
            format!("recorded transitions are {}", format_quoted_list(&TRANSITION_ARRAY_NAMES));
        return Err(Error::data(message).with_hint(hint));
    };
    Ok(arrays.swap_remove(index).1)
}

fn to_observations(array: NdArray) -> Observations<'static> {
    let values = match array.data {
        ArrayData::Bytes(bytes) => ObservationValues::Bytes(bytes.into()),
        ArrayData::Numbers(values) => {
            ObservationValues::Floats(values.into_iter().map(|value| value as f32).collect())
        }
    };
    Observations { shape: array.shape, values }
}
