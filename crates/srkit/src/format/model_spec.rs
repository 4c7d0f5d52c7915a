//! The stored form of a model's inputs, which `fit.json` holds and a recovery's fingerprint hashes.

use serde::{Deserialize, Serialize};
use srkit_core::message::quote_text;
use srkit_core::table::{Categorical, Column, Label, MISSING, Table};
use srkit_core::{Error, Result};
use srkit_fit::{Family, ModelSpec, Revision, TransitionSource, TrialOptions};

/// Declares a stored enum of unit variants with their keys, and the conversions from and to the
/// live enum.
macro_rules! stored_enum {
    ($stored:ident, $live:ident, { $($variant:ident = $key:literal),+ $(,)? }) => {
        #[derive(Clone, Copy, Serialize, Deserialize)]
        pub(super) enum $stored {
            $(#[serde(rename = $key)] $variant),+
        }

        impl From<$live> for $stored {
            fn from(live: $live) -> Self {
                match live {
                    $($live::$variant => Self::$variant),+
                }
            }
        }

        impl From<$stored> for $live {
            fn from(stored: $stored) -> Self {
                match stored {
                    $($stored::$variant => Self::$variant),+
                }
            }
        }
    };
}
pub(super) use stored_enum;

stored_enum!(StoredRevision, Revision, { V1 = "1", V2 = "2" });

/// A family, stored under its name in the registry. A test there guards the names in saved files.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
struct StoredFamily(Family);

impl From<StoredFamily> for String {
    fn from(StoredFamily(family): StoredFamily) -> Self {
        family.to_string()
    }
}

impl TryFrom<String> for StoredFamily {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse().map(Self).map_err(|_| format!("unknown family {}", quote_text(name)))
    }
}

/// Converts each element of a live list to its stored type.
pub(super) fn store_all<'a, Live, Stored: From<&'a Live>>(items: &'a [Live]) -> Vec<Stored> {
    items.iter().map(Stored::from).collect()
}

/// Converts each element of a stored list to its live type.
pub(super) fn restore_all<Stored, Live: From<Stored>>(items: Vec<Stored>) -> Vec<Live> {
    items.into_iter().map(Live::from).collect()
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum StoredLabel {
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Box<str>),
    Tuple(Vec<StoredLabel>),
}

impl From<&Label> for StoredLabel {
    fn from(label: &Label) -> Self {
        match label {
            Label::Bool(value) => Self::Bool(*value),
            Label::Int(value) => Self::Int(*value),
            Label::Float(value) => Self::Float(*value),
            Label::Text(text) => Self::Text(text.clone()),
            Label::Tuple(elements) => Self::Tuple(store_all(elements)),
        }
    }
}

impl From<StoredLabel> for Label {
    fn from(label: StoredLabel) -> Self {
        match label {
            StoredLabel::Bool(value) => Self::Bool(value),
            StoredLabel::Int(value) => Self::Int(value),
            StoredLabel::Float(value) => Self::Float(value),
            StoredLabel::Text(text) => Self::Text(text),
            StoredLabel::Tuple(elements) => Self::Tuple(restore_all(elements).into()),
        }
    }
}

/// A table without its row locations. A missing value is null.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredTable(Vec<StoredColumn>);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum StoredColumn {
    Labels {
        name: String,
        levels: Vec<StoredLabel>,
        codes: Vec<Option<u32>>,
    },
    Numbers {
        name: String,
        #[serde(rename = "cells")]
        values: Vec<Option<StoredNumber>>,
    },
}

/// JSON has no infinity, so an infinite value is stored as text.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredNumber {
    Finite(f64),
    Infinite(Box<str>),
}

impl From<&Table> for StoredTable {
    fn from(table: &Table) -> Self {
        let store_number = |&number: &f64| match number {
            _ if number.is_nan() => None,
            _ if number.is_infinite() => Some(StoredNumber::Infinite(number.to_string().into())),
            _ => Some(StoredNumber::Finite(number)),
        };
        let store_column = |(name, column): &(String, Column)| match column {
            Column::Labels(categorical) => StoredColumn::Labels {
                name: name.clone(),
                levels: store_all(categorical.levels()),
                codes: categorical
                    .codes()
                    .iter()
                    .map(|&code| (code != MISSING).then_some(code))
                    .collect(),
            },
            Column::Numbers(numbers) => StoredColumn::Numbers {
                name: name.clone(),
                values: numbers.iter().map(store_number).collect(),
            },
        };
        Self(table.columns().iter().map(store_column).collect())
    }
}

impl TryFrom<StoredTable> for Table {
    type Error = Error;

    fn try_from(StoredTable(columns): StoredTable) -> Result<Self> {
        let restore_number = |number: Option<StoredNumber>| match number? {
            StoredNumber::Finite(number) => Some(number),
            StoredNumber::Infinite(text) => text.parse().ok(),
        };
        let mut table = Self::default();
        for column in columns {
            match column {
                StoredColumn::Labels { name, levels, codes } => {
                    let levels = levels.into_iter().map(|level| Some(level.into())).collect();
                    let codes = codes.into_iter().map(|code| code.unwrap_or(MISSING)).collect();
                    table.push(name, Column::Labels(Categorical::new(levels, codes)))?;
                }
                StoredColumn::Numbers { name, values } => {
                    table
                        .push(name, Column::from_numbers(values.into_iter().map(restore_number)))?;
                }
            }
        }
        Ok(table)
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredTrialOptions {
    family: Option<StoredFamily>,
    subject: Vec<String>,
    score: Option<String>,
    score_first: bool,
    episode: Vec<String>,
    options: Vec<String>,
    lapse: bool,
    group: Vec<String>,
    states: Vec<StoredLabel>,
    categories: Vec<(String, Vec<StoredLabel>)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reset: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    fix: Vec<(String, f64)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tie: Vec<(String, String)>,
}

impl From<&TrialOptions> for StoredTrialOptions {
    fn from(options: &TrialOptions) -> Self {
        Self {
            family: options.family.map(StoredFamily),
            subject: options.subject.clone(),
            score: options.score.clone(),
            score_first: options.score_first,
            episode: options.episode.clone(),
            options: options.options.clone(),
            lapse: options.lapse,
            reset: options.reset.clone(),
            fix: options.fix.clone(),
            tie: options.tie.clone(),
            group: options.group.clone(),
            states: store_all(&options.states),
            categories: options
                .categories
                .iter()
                .map(|(name, levels)| (name.clone(), store_all(levels)))
                .collect(),
        }
    }
}

impl From<StoredTrialOptions> for TrialOptions {
    fn from(options: StoredTrialOptions) -> Self {
        Self {
            family: options.family.map(|StoredFamily(family)| family),
            subject: options.subject,
            score: options.score,
            score_first: options.score_first,
            episode: options.episode,
            options: options.options,
            lapse: options.lapse,
            reset: options.reset,
            fix: options.fix,
            tie: options.tie,
            group: options.group,
            states: restore_all(options.states),
            categories: options
                .categories
                .into_iter()
                .map(|(name, levels)| (name, restore_all(levels)))
                .collect(),
        }
    }
}

/// The source's index, the target's index and the weight.
type StoredEdge = (u32, u32, f64);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredTransitionSource {
    Graph { states: Vec<StoredLabel>, edges: Vec<StoredEdge> },
    SubjectGraphs { states: Vec<StoredLabel>, graphs: Vec<(Vec<StoredLabel>, Vec<StoredEdge>)> },
    Experience { states: Vec<StoredLabel>, sequences: Vec<(Vec<StoredLabel>, Vec<u32>)> },
}

impl From<&TransitionSource> for StoredTransitionSource {
    fn from(source: &TransitionSource) -> Self {
        match source {
            TransitionSource::Graph { states, edges } => {
                Self::Graph { states: store_all(states), edges: edges.clone() }
            }
            TransitionSource::SubjectGraphs { states, graphs } => Self::SubjectGraphs {
                states: store_all(states),
                graphs: graphs
                    .iter()
                    .map(|(labels, edges)| (store_all(labels), edges.clone()))
                    .collect(),
            },
            TransitionSource::Experience { states, sequences } => Self::Experience {
                states: store_all(states),
                sequences: sequences
                    .iter()
                    .map(|(labels, visits)| (store_all(labels), visits.clone()))
                    .collect(),
            },
        }
    }
}

impl From<StoredTransitionSource> for TransitionSource {
    fn from(source: StoredTransitionSource) -> Self {
        match source {
            StoredTransitionSource::Graph { states, edges } => {
                Self::Graph { states: restore_all(states).into(), edges }
            }
            StoredTransitionSource::SubjectGraphs { states, graphs } => Self::SubjectGraphs {
                states: restore_all(states).into(),
                graphs: graphs
                    .into_iter()
                    .map(|(labels, edges)| (restore_all(labels), edges))
                    .collect(),
            },
            StoredTransitionSource::Experience { states, sequences } => Self::Experience {
                states: restore_all(states).into(),
                sequences: sequences
                    .into_iter()
                    .map(|(labels, visits)| (restore_all(labels), visits))
                    .collect(),
            },
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredModelSpec {
    formula: String,
    options: StoredTrialOptions,
    #[serde(rename = "parts")]
    file_start_rows: Vec<usize>,
    #[serde(rename = "knowledge")]
    transition_source: Option<StoredTransitionSource>,
    #[serde(skip_serializing_if = "Option::is_none")]
    world: Option<StoredTable>,
    table: StoredTable,
}

impl From<&ModelSpec> for StoredModelSpec {
    fn from(spec: &ModelSpec) -> Self {
        Self {
            formula: spec.formula.clone(),
            options: (&spec.options).into(),
            file_start_rows: spec.file_start_rows.clone(),
            transition_source: spec.transition_source.as_ref().map(Into::into),
            world: spec.world.as_ref().map(Into::into),
            table: (&spec.table).into(),
        }
    }
}

impl TryFrom<StoredModelSpec> for ModelSpec {
    type Error = Error;

    fn try_from(spec: StoredModelSpec) -> Result<Self> {
        Ok(Self {
            formula: spec.formula,
            options: spec.options.into(),
            file_start_rows: spec.file_start_rows,
            transition_source: spec.transition_source.map(Into::into),
            world: spec.world.map(TryInto::try_into).transpose()?,
            table: spec.table.try_into()?,
        })
    }
}
