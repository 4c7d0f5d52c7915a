//! A result as named arrays, for an npz file.

use std::io::{Seek, Write};

use srkit_core::markov::States;
use srkit_core::{Result, Runner, TaskContext};
use srkit_files::{OutputFile, npz};

use super::matrix::Matrix;

/// The estimated time to write one value of an array.
const NANOS_PER_VALUE: f64 = 3.0;

/// A named n-dimensional array.
#[derive(Clone, Debug)]
pub struct Array {
    /// The name of the array in an npz file.
    pub name: &'static str,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The values in row-major order: one part, or one part for each index of the first axis.
    pub parts: Vec<Matrix>,
}

impl Array {
    /// Stacks `parts`, which each have `part_shape`. Several parts add a leading axis.
    pub(crate) fn from_parts(name: &'static str, part_shape: &[usize], parts: Vec<Matrix>) -> Self {
        let mut shape = part_shape.to_vec();
        if parts.len() > 1 {
            shape.insert(0, parts.len());
        }
        Self { name, shape, parts }
    }

    fn count_values(&self) -> usize {
        self.shape.iter().product()
    }
}

/// The content of an npz file.
pub struct Archive {
    /// The content of `srkit.json`: the format version and the settings.
    pub description: serde_json::Value,
    /// The labels of the arrays' axes, by axis name.
    pub labels: Vec<(&'static str, States)>,
    /// The arrays.
    pub arrays: Vec<Array>,
}

impl Archive {
    /// Returns the total number of values in the arrays.
    pub(super) fn count_values(&self) -> usize {
        self.arrays.iter().map(Array::count_values).sum()
    }

    /// Writes the archive to `file` in npz format.
    pub(crate) fn write_file(&self, file: &mut OutputFile, runner: &Runner) -> Result<()> {
        runner.run("Writing", NANOS_PER_VALUE * self.count_values() as f64, |context| {
            file.write(|sink| self.write(sink, context))
        })
    }

    /// Writes the archive to `sink` in npz format.
    pub(crate) fn write(&self, sink: impl Write + Seek, context: &TaskContext) -> Result<()> {
        let mut writer = npz::Writer::new(sink);
        writer.write_file(npz::METADATA_MEMBER, self.description.to_string().as_bytes())?;
        for (name, labels) in &self.labels {
            writer.write_labels(name, labels.labels())?;
        }
        for array in &self.arrays {
            context.add_total_work(array.count_values());
            let parts = array.parts.iter().map(|part| &part[..]);
            writer.write_array(array.name, &array.shape, parts, context)?;
        }
        writer.finish()
    }
}
