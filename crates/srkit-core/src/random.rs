//! Random numbers, which for one seed are the same on every platform.

use rand::TryRng;
pub use rand::{Rng, SeedableRng};

use crate::Result;

/// Returns `seed`, or if it is `None` a random 32-bit seed, which is short enough to type.
///
/// # Errors
///
/// Fails if the operating system's random source does.
pub fn resolve_seed(seed: Option<u64>) -> Result<u64> {
    match seed {
        Some(seed) => Ok(seed),
        None => Ok(rand::rngs::SysRng.try_next_u32().map_err(std::io::Error::other)?.into()),
    }
}

/// The random number generator.
pub type SeededRng = rand_chacha::ChaCha8Rng;

/// Creates the generator for one of the independent streams of `seed`.
pub fn create_rng(seed: u64, stream: u64) -> SeededRng {
    let mut rng = SeededRng::seed_from_u64(seed);
    rng.set_stream(stream);
    rng
}

/// Samples uniformly from the open interval (0, 1).
#[inline]
pub fn sample_uniform(rng: &mut SeededRng) -> f64 {
    ((rng.next_u64() >> 12) as f64 + 0.5) / (1u64 << 52) as f64
}

/// Samples from the standard normal distribution by the Box–Muller transform.
pub fn sample_normal(rng: &mut SeededRng) -> f64 {
    (-2.0 * sample_uniform(rng).ln()).sqrt() * (std::f64::consts::TAU * sample_uniform(rng)).cos()
}

/// Samples uniformly from `0..bound`. `rand` may change how it samples a range, and a seed must
/// produce the same walk in every version, so its sampler is not used.
#[inline]
pub fn sample_index(bound: usize, rng: &mut SeededRng) -> usize {
    ((u128::from(rng.next_u64()) * bound as u128) >> 64) as usize
}

/// Samples a permutation of `0..count` by the Fisher–Yates shuffle.
pub fn sample_permutation(count: usize, rng: &mut SeededRng) -> Vec<usize> {
    let mut permutation: Vec<_> = (0..count).collect();
    for last_index in (1..count).rev() {
        permutation.swap(last_index, sample_index(last_index + 1, rng));
    }
    permutation
}
