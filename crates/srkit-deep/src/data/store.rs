//! Deduplicated storage of observations.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use srkit_core::{Error, Result};

use super::observation::ObservationSpec;

/// Distinct observations, identified by their order of insertion. Each is packed into 32-bit words,
/// with its elements in the order of an encoder's inputs.
#[derive(Clone, Debug)]
pub struct ObservationStore {
    is_bytes: bool,
    /// The input index of each element of an observation.
    permutation: Arc<[u32]>,
    /// The number of words per observation.
    stride: usize,
    words: Vec<u32>,
    ids_by_hash: HashMap<u64, u32>,
}

impl ObservationStore {
    pub fn new(spec: &ObservationSpec) -> Self {
        let tiling = spec.compute_tiling();
        let permutation = (0..spec.count_elements())
            .map(|index| tiling.map_or(index, |tiling| tiling.to_tiled_index(index)) as u32)
            .collect();
        Self {
            is_bytes: spec.is_bytes,
            permutation,
            stride: spec.count_words(),
            words: Vec::new(),
            ids_by_hash: HashMap::default(),
        }
    }

    /// Returns a store with the same specification that contains only the observations packed in
    /// `words`.
    pub fn with_words(&self, words: &[u32]) -> Self {
        let mut store = Self {
            permutation: self.permutation.clone(),
            words: Vec::new(),
            ids_by_hash: HashMap::default(),
            ..*self
        };
        for packed_words in words.chunks_exact(self.stride) {
            store.intern_packed(packed_words);
        }
        store
    }

    /// Returns up to `max_count` evenly spaced observation IDs.
    pub fn sample_ids(&self, max_count: usize) -> Vec<u32> {
        let count = max_count.min(self.len());
        (0..count).map(|index| (index * self.len() / count) as u32).collect()
    }

    pub fn len(&self) -> usize {
        self.words.len() / self.stride
    }

    pub fn words(&self) -> &[u32] {
        &self.words
    }

    pub fn get_packed(&self, id: u32) -> &[u32] {
        &self.words[id as usize * self.stride..][..self.stride]
    }

    /// Returns the ID of `observation`, and adds it if it is new.
    ///
    /// # Errors
    /// Fails if `observation` has the wrong length, or an element that is out of range.
    pub fn intern_observation(&mut self, observation: &[f32]) -> Result<u32> {
        if observation.len() != self.permutation.len() {
            return Err(Error::data(format!(
                "an observation has {} elements, and should have {}",
                observation.len(),
                self.permutation.len()
            )));
        }
        let mut packed_words = vec![0u32; self.stride];
        let elements = self.permutation.iter().map(|&index| index as usize).zip(observation);
        if self.is_bytes {
            let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut packed_words);
            let mut has_invalid_value = false;
            for (index, &value) in elements {
                bytes[index] = value as u8;
                has_invalid_value |= f32::from(value as u8) != value;
            }
            if has_invalid_value {
                return Err(Error::data(
                    "observations must be integers from 0 to 255, since the model takes bytes",
                ));
            }
        } else if observation.iter().all(|value| value.abs() < 1e15) {
            for (index, value) in elements {
                packed_words[index] = value.to_bits();
            }
        } else {
            return Err(Error::data(
                "an observation contains a value that is missing, infinite or over 1e15",
            ));
        }
        Ok(self.intern_packed(&packed_words))
    }

    fn intern_packed(&mut self, packed_words: &[u32]) -> u32 {
        let new_id = self.len() as u32;
        let hash = FixedState::default().hash_one(packed_words);
        let existing_id = *self.ids_by_hash.entry(hash).or_insert(new_id);
        if existing_id < new_id && self.get_packed(existing_id) == packed_words {
            return existing_id;
        }
        self.words.extend_from_slice(packed_words);
        new_id
    }

    /// Appends (x − mean)·scale to `inputs`, for each element x of the observation `id`.
    pub fn append_normalized(&self, id: u32, means: &[f32], scales: &[f32], inputs: &mut Vec<f32>) {
        let (packed_words, statistics) = (self.get_packed(id), means.iter().zip(scales));
        if self.is_bytes {
            let bytes = bytemuck::cast_slice::<u32, u8>(packed_words).iter().zip(statistics);
            inputs.extend(bytes.map(|(&byte, (mean, scale))| (f32::from(byte) - mean) * scale));
        } else {
            let words = packed_words.iter().zip(statistics);
            inputs
                .extend(words.map(|(&bits, (mean, scale))| (f32::from_bits(bits) - mean) * scale));
        }
    }
}
