//! The serialised form of a table. Its row locations are omitted, and a missing value is null.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Categorical, Column, Label, MISSING, Table};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum StoredColumn {
    Labels {
        name: String,
        levels: Arc<[Label]>,
        codes: Vec<Option<u32>>,
    },
    Numbers {
        name: String,
        #[serde(rename = "cells")]
        values: Vec<Option<StoredNumber>>,
    },
}

/// A number. JSON has no infinity, so an infinity is stored as text.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredNumber {
    Finite(f64),
    Infinite(Box<str>),
}

impl Serialize for Table {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let encode_number = |&number: &f64| {
            if number.is_nan() {
                None
            } else if number.is_infinite() {
                Some(StoredNumber::Infinite(number.to_string().into()))
            } else {
                Some(StoredNumber::Finite(number))
            }
        };
        serializer.collect_seq(self.columns.iter().map(|(name, column)| {
            match column {
                Column::Labels(categorical) => StoredColumn::Labels {
                    name: name.clone(),
                    levels: categorical.levels().clone(),
                    codes: categorical
                        .codes()
                        .iter()
                        .map(|&code| (code != MISSING).then_some(code))
                        .collect(),
                },
                Column::Numbers(numbers) => StoredColumn::Numbers {
                    name: name.clone(),
                    values: numbers.iter().map(encode_number).collect(),
                },
            }
        }))
    }
}

impl<'de> Deserialize<'de> for Table {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let decode_number = |number: Option<StoredNumber>| match number? {
            StoredNumber::Finite(number) => Some(number),
            StoredNumber::Infinite(text) => text.parse().ok(),
        };
        let mut table = Self::default();
        for stored_column in Vec::deserialize(deserializer)? {
            let (name, column) = match stored_column {
                StoredColumn::Labels { name, levels, codes } => {
                    let codes = codes.into_iter().map(|code| code.unwrap_or(MISSING)).collect();
                    (
                        name,
                        Column::Labels(Categorical::new(
                            levels.iter().cloned().map(Some).collect(),
                            codes,
                        )),
                    )
                }
                StoredColumn::Numbers { name, values } => {
                    (name, Column::from_numbers(values.into_iter().map(decode_number)))
                }
            };
            table.push(name, column).map_err(de::Error::custom)?;
        }
        Ok(table)
    }
}
