//! The stored form of successor features, which is `srkit.json` in an npz archive, and of a
//! simulated path.
//!
//! Version 2 of the features adds the method `ridge` and its `penalty`. A version 1 file is also
//! valid as version 2.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use srkit_core::Error;
use srkit_core::features::{Arena, BasisName};
use srkit_core::markov::States;
use srkit_core::td::{Count, Trace};

use crate::format::header::{Format, FormatHeader};

pub const FORMAT: Format = Format { kind: "set of features", noun: "set of features", version: 2 };

#[derive(Serialize, Deserialize)]
pub struct StoredFeatures {
    #[serde(flatten)]
    pub header: FormatHeader,
    pub summary: String,
    pub settings: StoredSettings,
    pub features: States,
    pub contexts: Option<States>,
    pub columns: Vec<usize>,
    /// The number of selected rows in the array `places`.
    pub at: Option<usize>,
    pub space: StoredSpace,
}

#[derive(Serialize, Deserialize)]
pub struct StoredSettings {
    pub method: StoredMethod,
    pub count: StoredCount,
    pub alpha: Option<f64>,
    pub reward_alpha: Option<f64>,
    pub gamma: f64,
    pub tau: Option<f64>,
    pub lambda: f64,
    pub penalty: Option<f64>,
    pub trace: StoredTrace,
    pub starts_as_identity: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StoredMethod {
    Ridge,
    Td,
    Lstd,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StoredCount {
    Current,
    Next,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StoredTrace {
    Dutch,
    Accumulating,
    Replacing,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StoredSpace {
    States { states: States, terminal: Vec<bool> },
    Positions { axes: Vec<String>, basis: StoredBasis, arena: StoredArena, visited: StoredArena },
    Inputs,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StoredBasis {
    /// The number of place cells and their width.
    Place(usize, Option<f64>),
    /// The number of tiles per axis and of tilings.
    Tiles(usize, usize),
    /// The order.
    Fourier(usize),
}

#[derive(Serialize, Deserialize)]
pub struct StoredArena {
    pub extent: Vec<[f64; 2]>,
    pub shape: Vec<usize>,
    pub is_floor: Vec<bool>,
}

/// The parameters from which a pickled path is simulated again.
#[derive(Serialize, Deserialize)]
pub struct StoredTrajectory {
    pub arena: StoredArena,
    pub samples: usize,
    pub dt: f64,
    pub speed: f64,
    pub seed: u64,
    pub inputs: Vec<PathBuf>,
}

impl From<Count> for StoredCount {
    fn from(count: Count) -> Self {
        match count {
            Count::Current => Self::Current,
            Count::Next => Self::Next,
        }
    }
}

impl From<StoredCount> for Count {
    fn from(count: StoredCount) -> Self {
        match count {
            StoredCount::Current => Self::Current,
            StoredCount::Next => Self::Next,
        }
    }
}

impl From<Trace> for StoredTrace {
    fn from(trace: Trace) -> Self {
        match trace {
            Trace::Dutch => Self::Dutch,
            Trace::Accumulating => Self::Accumulating,
            Trace::Replacing => Self::Replacing,
        }
    }
}

impl From<StoredTrace> for Trace {
    fn from(trace: StoredTrace) -> Self {
        match trace {
            StoredTrace::Dutch => Self::Dutch,
            StoredTrace::Accumulating => Self::Accumulating,
            StoredTrace::Replacing => Self::Replacing,
        }
    }
}

impl From<BasisName> for StoredBasis {
    fn from(name: BasisName) -> Self {
        match name {
            BasisName::Place(count, width) => Self::Place(count, width),
            BasisName::Tiles(count, tilings) => Self::Tiles(count, tilings),
            BasisName::Fourier(order) => Self::Fourier(order),
        }
    }
}

impl From<StoredBasis> for BasisName {
    fn from(basis: StoredBasis) -> Self {
        match basis {
            StoredBasis::Place(count, width) => Self::Place(count, width),
            StoredBasis::Tiles(count, tilings) => Self::Tiles(count, tilings),
            StoredBasis::Fourier(order) => Self::Fourier(order),
        }
    }
}

impl From<&Arena> for StoredArena {
    fn from(arena: &Arena) -> Self {
        Self {
            extent: arena.extent.bounds().into(),
            shape: arena.shape.clone(),
            is_floor: arena.is_floor.clone(),
        }
    }
}

impl TryFrom<StoredArena> for Arena {
    type Error = Error;

    fn try_from(StoredArena { extent, shape, is_floor }: StoredArena) -> Result<Self, Error> {
        let arena = extent.try_into().map(|extent| Self { extent, shape, is_floor });
        arena
            .ok()
            .filter(Self::is_valid)
            .ok_or_else(|| Error::data("the arena's extent, shape and floor disagree"))
    }
}
