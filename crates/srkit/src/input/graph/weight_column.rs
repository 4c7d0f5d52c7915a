//! Finds the column of an edge list that holds the weights.

use srkit_core::markov::NamedColumn;
use srkit_core::message::{format_quoted_list, quote_text};
use srkit_core::table::{Column, ColumnType, Label, find_column};
use srkit_core::{Error, Result};

use super::reader::{GraphReadMode, GraphReader};
use crate::input::columns::SelectedColumns;
use crate::input::header::Header;

/// The value of `weight` that gives every edge the weight 1.
pub const NO_WEIGHT: &str = "none";
const WEIGHT_NAMES: [&str; 2] = ["weight", "weights"];
const PROBABILITY_NAMES: [&str; 3] = ["probability", "probabilities", "prob"];
const COUNT_NAMES: [&str; 2] = ["count", "counts"];
/// successr's name for a column of 0 and 1.
const INDICATOR_NAME: &str = "edge";

/// The weights of the edges, and the columns that were ignored.
#[derive(Default)]
pub struct EdgeWeights {
    pub column: Option<NamedColumn<Vec<f64>>>,
    /// The names of the columns that were not used.
    pub unused_names: Vec<String>,
}

impl EdgeWeights {
    /// Whether the weights are transition probabilities, which makes the edges directed.
    pub fn are_probabilities(&self) -> bool {
        self.column.as_ref().is_some_and(|column| is_named(&column.name, &PROBABILITY_NAMES))
    }

    pub fn describe(&self) -> String {
        let weighting = self.column.as_ref().map_or("unweighted".into(), |column| {
            format!("weighted by {}", quote_text(&column.name))
        });
        if self.unused_names.is_empty() {
            weighting
        } else {
            format!("{weighting}, leaving out {}", format_quoted_list(&self.unused_names))
        }
    }
}

/// The columns other than the endpoints of the edges.
pub struct WeightCandidates {
    /// Whether the first requested column is known to hold the weights.
    has_weight: bool,
    /// The names of the other columns. They are requested only if one might hold the weights.
    other_names: Vec<String>,
    are_others_requested: bool,
}

fn is_named(name: &str, names: &[&str]) -> bool {
    names.iter().any(|other| name.eq_ignore_ascii_case(other))
}

impl GraphReader<'_> {
    /// Requests the columns of `header` that may hold the weights.
    pub(super) fn request_weight_candidates(
        &self,
        header: &mut Header,
    ) -> Result<WeightCandidates> {
        let unrequested_names = header.list_unrequested_names();
        let find_names = |names: &[&str]| -> Vec<_> {
            unrequested_names.iter().filter(|name| is_named(name, names)).collect()
        };
        let is_unweighted =
            self.options.weight.as_deref() == Some(NO_WEIGHT) && !header.has_column(NO_WEIGHT);
        let weight_name = match &self.options.weight {
            Some(name) => (!is_unweighted).then_some(name),
            None if !header.is_present() => None,
            None => match (
                find_names(&WEIGHT_NAMES).first(),
                &find_names(&[&PROBABILITY_NAMES[..], &COUNT_NAMES].concat())[..],
            ) {
                (Some(&name), _) | (None, &[name]) => Some(name),
                _ => None,
            },
        };
        if let Some(name) = weight_name {
            header.request_column(name, ColumnType::Numbers)?;
        }
        let (other_names, are_others_requested) =
            (header.list_unrequested_names(), weight_name.is_none() && !is_unweighted);
        if are_others_requested {
            for name in &other_names {
                header.request_column_by_index(
                    find_column(header.names(), name)?,
                    ColumnType::Unused,
                );
            }
        }
        Ok(WeightCandidates {
            has_weight: weight_name.is_some(),
            other_names,
            are_others_requested,
        })
    }

    /// Takes the remaining `columns`, and returns the weights among them. `source` names the table.
    ///
    /// # Errors
    ///
    /// Fails if a numeric column with another name might hold the weights.
    pub(super) fn take_weights(
        &self,
        candidates: WeightCandidates,
        columns: &mut SelectedColumns,
        source: &str,
    ) -> Result<EdgeWeights> {
        let mut weights = EdgeWeights { column: None, unused_names: candidates.other_names };
        if candidates.has_weight {
            weights.column = Some(columns.take_numbers()?);
        } else if candidates.are_others_requested {
            let mut numeric_columns = Vec::new();
            while columns.count_remaining() > 0 {
                let (name, column) = columns.take_column();
                if is_mostly_numeric(&column) {
                    numeric_columns.push((name, column));
                }
            }
            // A third column without a header holds weights by convention. An `edge` of distinct
            // integers may be an identifier.
            let is_identifier = |column: &Column| {
                let categorical = column.clone().into_labels();
                let is_integer =
                    |level: &Label| level.to_f64().is_some_and(|number| number.fract() == 0.0);
                column.row_count() > 2
                    && categorical.levels().len() == column.row_count()
                    && categorical.levels().iter().all(is_integer)
            };
            let is_weight = |(name, column): &(String, Column)| {
                name == "2" || (name.eq_ignore_ascii_case(INDICATOR_NAME) && !is_identifier(column))
            };
            let is_constant = |column: &Column| {
                (1..column.row_count()).all(|row| column.get(row) == column.get(0))
            };
            if let Some(index) = numeric_columns.iter().position(is_weight) {
                let (name, column) = numeric_columns.swap_remove(index);
                weights.unused_names.retain(|other| *other != name);
                weights.column = Some(NamedColumn {
                    values: column.into_numbers(&name, &columns.row_locations)?,
                    name,
                });
            } else if !matches!(self.graph_use, GraphReadMode::Layout) {
                let names: Vec<_> = numeric_columns
                    .iter()
                    .filter(|(_, column)| !is_constant(column))
                    .map(|(name, _)| name)
                    .collect();
                if !names.is_empty() {
                    let error = Error::data(format!(
                        "the weights of the edges could be in {}",
                        format_quoted_list(&names)
                    ));
                    return Err(error
                        .with_hint("name the column with `--weight`, or give `--weight` none")
                        .with_location(source));
                }
            }
        }
        if !weights.unused_names.is_empty()
            && self.options.weight.is_none()
            && !matches!(self.graph_use, GraphReadMode::Layout)
        {
            self.runner.warn(&format!("{source} was read as {}", weights.describe()));
        }
        Ok(weights)
    }
}

/// Whether most distinct values are numbers, perhaps with a thousands separator or in networkx's
/// `{'weight': 2}`.
fn is_mostly_numeric(column: &Column) -> bool {
    let Column::Labels(categorical) = column else { return true };
    let is_numeric = |level: &&Label| {
        let text = level.to_string();
        level.to_f64().is_some()
            || text.replace([',', '.'], "").parse::<i64>().is_ok()
            || text.starts_with("{'weight'")
    };
    2 * categorical.levels().iter().filter(is_numeric).count() > categorical.levels().len()
}
