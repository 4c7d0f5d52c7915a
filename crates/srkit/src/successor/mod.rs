//! Learned and solved SRs with their labels, and their tables, figures and files.

mod figure;
mod metadata;
mod options;
mod output;
mod preview;
mod rates;
mod representation;
mod saved;
mod selected_values;
mod sweep;
mod table;
#[cfg(test)]
mod tests;
mod view;

pub(crate) use metadata::{SummarySource, SweepMetadata};
pub use options::Selection;
pub(crate) use rates::{Rates, check_probability};
pub use representation::Successor;
pub use saved::load;
pub(crate) use selected_values::{AxisLabels, SelectedValues};
pub use sweep::Sweep;
pub(crate) use view::{ResolvedSelection, sample_spaced_indices};
