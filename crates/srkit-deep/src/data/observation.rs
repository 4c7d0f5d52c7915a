//! Observations, their shape, and the order in which an encoder reads an image.

use std::borrow::Cow;

use srkit_core::{Error, Result};

/// The kernel size and stride of the first convolution.
const PATCH_SIZE: usize = 4;
/// The maximum number of outputs of the second convolution along one axis.
const MAX_BLOCKS_PER_AXIS: usize = 7;
/// An observation is an image if two adjacent axes have at least this length, and otherwise a
/// vector.
const MIN_IMAGE_SIZE: usize = 8;

/// The shape and the element type of one observation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObservationSpec {
    /// The length of each axis. An image's channel axes may precede its rows, follow its columns,
    /// or both.
    pub shape: Vec<usize>,
    /// Whether the elements are integers from 0 to 255.
    pub is_bytes: bool,
}

/// The division of an image into blocks of patches of pixels. The first convolution reads a patch,
/// and the second a block.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tiling {
    /// The product of the axis lengths before the rows.
    leading_channel_count: usize,
    height: usize,
    width: usize,
    /// The product of the axis lengths after the columns.
    trailing_channel_count: usize,
    /// The number of patches along each axis of a block.
    block_size: usize,
}

impl Tiling {
    fn channel_count(self) -> usize {
        self.leading_channel_count * self.trailing_channel_count
    }

    pub fn count_patch_elements(self) -> usize {
        PATCH_SIZE * PATCH_SIZE * self.channel_count()
    }

    pub fn count_block_patches(self) -> usize {
        self.block_size * self.block_size
    }

    pub fn count_blocks(self) -> usize {
        let block_pixels = PATCH_SIZE * self.block_size;
        self.height.div_ceil(block_pixels) * self.width.div_ceil(block_pixels)
    }

    /// Converts the row-major `index` of an image element to its index in tiled order, in which a
    /// convolution is a reshape and one matrix product.
    pub fn to_tiled_index(self, index: usize) -> usize {
        let Self { height, width, trailing_channel_count, block_size, .. } = self;
        let pixel = index / trailing_channel_count;
        let (row, column) = (pixel / width % height, pixel % width);
        let channel =
            pixel / width / height * trailing_channel_count + index % trailing_channel_count;
        let (patch_row, patch_column) = (row / PATCH_SIZE, column / PATCH_SIZE);
        let blocks_per_row = width.div_ceil(PATCH_SIZE * block_size);
        let block = patch_row / block_size * blocks_per_row + patch_column / block_size;
        let patch = patch_row % block_size * block_size + patch_column % block_size;
        let pixel_in_patch = row % PATCH_SIZE * PATCH_SIZE + column % PATCH_SIZE;
        (block * self.count_block_patches() + patch) * self.count_patch_elements()
            + pixel_in_patch * self.channel_count()
            + channel
    }
}

impl ObservationSpec {
    /// Returns the number of elements in one observation.
    pub fn count_elements(&self) -> usize {
        self.shape.iter().fold(1, |count, &length| count.saturating_mul(length))
    }

    /// Returns the tiling of an image, or `None` for a vector.
    pub(crate) fn compute_tiling(&self) -> Option<Tiling> {
        let adjacent_axes = self.shape.array_windows().enumerate();
        let (row_axis, &[height, width]) =
            adjacent_axes.max_by_key(|(_, [height, width])| *height.min(width))?;
        if height.min(width) < MIN_IMAGE_SIZE {
            return None;
        }
        Some(Tiling {
            leading_channel_count: self.shape[..row_axis].iter().product(),
            height,
            width,
            trailing_channel_count: self.shape[row_axis + 2..].iter().product(),
            block_size: height.max(width).div_ceil(PATCH_SIZE * MAX_BLOCKS_PER_AXIS).max(2),
        })
    }

    pub(crate) fn is_image(&self) -> bool {
        self.compute_tiling().is_some()
    }

    /// Returns the number of inputs of an encoder, which includes an image's padding.
    pub(crate) fn count_inputs(&self) -> usize {
        match self.compute_tiling() {
            Some(tiling) => {
                tiling.count_patch_elements() * tiling.count_block_patches() * tiling.count_blocks()
            }
            None => self.count_elements(),
        }
    }

    /// Returns the number of 32-bit words that store one observation.
    pub(crate) fn count_words(&self) -> usize {
        if self.is_bytes { self.count_inputs().div_ceil(4) } else { self.count_inputs() }
    }

    /// Formats `shape` as in 32×32×3.
    pub fn format_shape(shape: &[usize]) -> String {
        if shape.is_empty() {
            return "1".into();
        }
        shape.iter().map(usize::to_string).collect::<Vec<_>>().join("×")
    }
}

/// The elements of a batch of observations, in their original type.
#[derive(Clone, Debug)]
pub enum ObservationValues<'a> {
    /// Integers from 0 to 255.
    Bytes(Cow<'a, [u8]>),
    /// Single-precision floats.
    Floats(Cow<'a, [f32]>),
}

impl ObservationValues<'_> {
    /// Returns the elements' memory.
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Floats(floats) => bytemuck::cast_slice(floats),
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Bytes(bytes) => bytes.len(),
            Self::Floats(floats) => floats.len(),
        }
    }
}

/// A batch of observations.
#[derive(Clone, Debug)]
pub struct Observations<'a> {
    /// The number of observations, followed by the shape of one.
    pub shape: Vec<usize>,
    /// The elements, in row-major order.
    pub values: ObservationValues<'a>,
}

impl Observations<'_> {
    /// Returns the number of observations.
    pub fn row_count(&self) -> usize {
        self.shape.first().copied().unwrap_or(0)
    }

    /// Returns the shape and the element type of one observation.
    pub(crate) fn infer_spec(&self) -> ObservationSpec {
        ObservationSpec {
            shape: self.shape.iter().skip(1).copied().collect(),
            is_bytes: matches!(self.values, ObservationValues::Bytes(_)),
        }
    }

    /// Checks that a model with the `expected` specification accepts these observations.
    ///
    /// # Errors
    /// Fails if the shapes differ, if images are bytes where floats are expected, or if the batch
    /// is empty or has the wrong number of elements.
    pub fn check_spec(&self, expected: &ObservationSpec) -> Result<()> {
        let actual = self.infer_spec();
        if actual.shape != expected.shape {
            return Err(Error::data(format!(
                "the observations are {}, and the model takes any number × {}",
                ObservationSpec::format_shape(&self.shape),
                ObservationSpec::format_shape(&expected.shape)
            )));
        }
        if actual.is_bytes && !expected.is_bytes && expected.is_image() {
            return Err(Error::data(
                "these images are bytes, and the model was trained on floats; scale them as the \
                 training images were scaled",
            ));
        }
        let length = self.values.len();
        if length == 0 || length != self.row_count().saturating_mul(actual.count_elements()) {
            return Err(Error::data(
                "there are no observations, or their number of elements does not match their shape",
            ));
        }
        Ok(())
    }

    /// Copies the elements if they are borrowed.
    pub fn into_owned(self) -> Observations<'static> {
        let values = match self.values {
            ObservationValues::Bytes(bytes) => ObservationValues::Bytes(bytes.into_owned().into()),
            ObservationValues::Floats(floats) => {
                ObservationValues::Floats(floats.into_owned().into())
            }
        };
        Observations { shape: self.shape, values }
    }

    /// Returns the observation at `index` as floats. Each observation has `element_count` elements.
    pub(crate) fn get_row(&self, index: usize, element_count: usize) -> Cow<'_, [f32]> {
        let range = index * element_count..(index + 1) * element_count;
        match &self.values {
            ObservationValues::Bytes(bytes) => {
                bytes[range].iter().map(|&byte| f32::from(byte)).collect()
            }
            ObservationValues::Floats(floats) => floats[range].into(),
        }
    }
}
