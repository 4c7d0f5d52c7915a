//! Basis functions, which map a position to a feature vector.

use std::f64::consts::PI;
use std::fmt;
use std::str::FromStr;

use super::Arena;
use super::place_cells::PlaceCells;
use crate::message::{choose, format_integer, quote_text};
use crate::{Error, Result, TaskContext};

/// The feature limit. A square matrix of this dimension takes 3 GB.
const MAX_FEATURES: usize = 20_000;

/// The specification of a basis, as written in `--basis`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BasisName {
    /// `place:N` or `place:N:WIDTH`: N Gaussian place cells with the standard deviation WIDTH,
    /// which defaults to their spacing.
    Place(usize, Option<f64>),
    /// `tiles:N` or `tiles:N:TILINGS`: tile coding with N tiles per axis in each of TILINGS offset
    /// tilings.
    Tiles(usize, usize),
    /// `fourier:ORDER`: cosines with up to ORDER half periods per axis (Konidaris et al. 2011).
    Fourier(usize),
}

impl Default for BasisName {
    fn default() -> Self {
        Self::Place(100, None)
    }
}

impl FromStr for BasisName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts: Vec<_> = text.split(':').map(str::trim).collect();
        let parse_count =
            |part: &str| part.parse().ok().filter(|count| (1..=MAX_FEATURES).contains(count));
        let parse_width =
            |part: &str| part.parse().ok().filter(|width| (1e-100..1e100).contains(width));
        let name = match (choose("basis", parts[0], &["place", "tiles", "fourier"])?, &parts[1..]) {
            ("place", [count]) => parse_count(count).map(|count| Self::Place(count, None)),
            ("place", [count, width_text]) => parse_count(count)
                .zip(parse_width(width_text))
                .map(|(count, width)| Self::Place(count, Some(width))),
            ("tiles", [count]) => parse_count(count).map(|count| Self::Tiles(count, 1)),
            ("tiles", [count, tiling_count]) => parse_count(count)
                .zip(parse_count(tiling_count))
                .map(|(count, tiling_count)| Self::Tiles(count, tiling_count)),
            ("fourier", [order]) => parse_count(order).map(Self::Fourier),
            _ => None,
        };
        name.ok_or_else(|| {
            Error::usage(format!("`--basis` cannot be {}", quote_text(text))).with_hint(format!(
                "give place:N, place:N:WIDTH, tiles:N, tiles:N:TILINGS or fourier:ORDER, with counts from 1 to {}",
                format_integer(MAX_FEATURES)
            ))
        })
    }
}

impl fmt::Display for BasisName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Place(count, None) => write!(formatter, "place:{count}"),
            Self::Place(count, Some(width)) => write!(formatter, "place:{count}:{width}"),
            Self::Tiles(count, tilings) => write!(formatter, "tiles:{count}:{tilings}"),
            Self::Fourier(order) => write!(formatter, "fourier:{order}"),
        }
    }
}

/// A set of basis functions over an arena.
#[derive(Debug)]
pub struct Basis {
    name: BasisName,
    arena: Arena,
    feature_count: usize,
    place_cells: Option<PlaceCells>,
}

impl Basis {
    /// Creates the basis `name`. Place cells are spaced evenly over the floor, unless `centres`
    /// gives their coordinates in row-major order.
    ///
    /// # Errors
    ///
    /// Returns an error if there are more than 20,000 features, if `arena` has walls that the basis
    /// would ignore, or if `centres` has the wrong length.
    pub fn new(
        name: BasisName,
        arena: Arena,
        centres: Option<Vec<f64>>,
        context: &TaskContext,
    ) -> Result<Self> {
        let dimension_count = arena.shape.len() as i32;
        let feature_count = match name {
            BasisName::Place(count, _) => count as f64,
            BasisName::Tiles(count, tilings) => {
                tilings as f64 * (count as f64 + f64::from(tilings > 1)).powi(dimension_count)
            }
            BasisName::Fourier(order) => (order as f64 + 1.0).powi(dimension_count),
        } as usize;
        if !(1..=MAX_FEATURES).contains(&feature_count) || matches!(name, BasisName::Tiles(0, _)) {
            return Err(Error::usage(format!(
                "{name} has {} features, and the maximum is {}",
                format_integer(feature_count),
                format_integer(MAX_FEATURES)
            )));
        }
        let (name, place_cells) = match name {
            BasisName::Place(count, standard_deviation)
                if dimension_count == 2 || !arena.has_walls() =>
            {
                let place_cells =
                    PlaceCells::new(&arena, count, standard_deviation, centres, context)?;
                (BasisName::Place(count, Some(place_cells.standard_deviation)), Some(place_cells))
            }
            _ if arena.has_walls() => {
                return Err(Error::usage("only place cells respect the walls of an `--arena`"));
            }
            _ => (name, None),
        };
        Ok(Self { name, arena, feature_count, place_cells })
    }

    /// Returns the specification, with the width of place cells resolved.
    pub fn name(&self) -> BasisName {
        self.name
    }

    /// Returns the arena.
    pub fn arena(&self) -> &Arena {
        &self.arena
    }

    /// Returns the number of features.
    pub fn feature_count(&self) -> usize {
        self.feature_count
    }

    /// Returns the centre of each place cell in row-major order, or `None` for another basis.
    pub fn centres(&self) -> Option<&[f64]> {
        self.place_cells.as_ref().map(|place_cells| &place_cells.centres[..])
    }

    pub(super) fn is_binary(&self) -> bool {
        matches!(self.name, BasisName::Tiles(..))
    }

    pub(super) fn encode(&self, position: &[f64], features: &mut [f64]) {
        let normalize_position = || {
            position
                .iter()
                .enumerate()
                .map(|(axis, &value)| self.arena.extent.normalize_coordinate(axis, value))
        };
        match self.name {
            BasisName::Place(..) => {
                if let Some(place_cells) = &self.place_cells {
                    place_cells.encode(position, features);
                }
            }
            BasisName::Tiles(count, tilings) => {
                features.fill(0.0);
                let tiles_per_axis = count + usize::from(tilings > 1);
                for (tiling, tiles) in features.chunks_mut(self.feature_count / tilings).enumerate()
                {
                    // Offsets in the ratio 1:3:5 avoid aligning the tilings along a diagonal
                    // (Miller and Glanz 1996).
                    let compute_offset =
                        |axis: usize| (tiling * (2 * axis + 1) % tilings) as f64 / tilings as f64;
                    let axis_indices =
                        normalize_position().enumerate().map(|(axis, coordinate)| {
                            ((coordinate * count as f64 + compute_offset(axis)) as usize)
                                .min(tiles_per_axis - 1)
                        });
                    tiles[axis_indices
                        .rev()
                        .fold(0, |tile, axis_index| tile * tiles_per_axis + axis_index)] = 1.0;
                }
            }
            BasisName::Fourier(order) => {
                let mut filled_count = 1;
                features[0] = 0.0;
                for coordinate in normalize_position() {
                    for index in filled_count..filled_count * (order + 1) {
                        features[index] = features[index % filled_count]
                            + (index / filled_count) as f64 * coordinate;
                    }
                    filled_count *= order + 1;
                }
                for phase in features.iter_mut() {
                    *phase = (PI * *phase).cos();
                }
            }
        }
    }
}
