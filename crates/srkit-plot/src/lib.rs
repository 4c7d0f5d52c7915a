//! Publication figures. Each is drawn once as SVG, and rendered from that to PNG or PDF.
//!
//! Lengths are in points, at the size at which the figure would be printed.

mod axis_scale;
mod canvas;
mod cell_marker;
mod chart;
mod color;
mod facets;
mod figure;
mod font;
mod heatmap;
mod interval;
mod layout;
mod network;
mod ticks;

pub use canvas::escape_xml;
pub use cell_marker::CellMarker;
pub use chart::{Chart, Series, Shape, draw_charts};
pub use color::UNKNOWN;
pub use facets::{Facets, Panel};
pub use figure::{Figure, FigureFormat};
pub use heatmap::{Axis, BinnedAxis, draw_heatmap, draw_maze, draw_plane, draw_proportions};
pub use interval::{IntervalShape, Intervals};
pub use network::{draw_network, is_drawable};
