//! Serialises a random number generator at its exact position, for `#[serde(with)]`.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use srkit_core::random::{SeedableRng, SeededRng};

pub fn serialize<S: Serializer>(rng: &SeededRng, serializer: S) -> Result<S::Ok, S::Error> {
    (rng.get_seed(), rng.get_stream(), rng.get_word_pos()).serialize(serializer)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SeededRng, D::Error> {
    let (seed, stream, word_position) = Deserialize::deserialize(deserializer)?;
    let mut rng = SeededRng::from_seed(seed);
    rng.set_stream(stream);
    rng.set_word_pos(word_position);
    Ok(rng)
}
