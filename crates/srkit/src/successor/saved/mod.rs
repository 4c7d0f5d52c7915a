//! The saved form of a sweep: an npz archive of arrays, described by `srkit.json`.

mod read;
mod write;

pub use read::load;
