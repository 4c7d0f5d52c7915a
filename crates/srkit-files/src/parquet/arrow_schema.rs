//! The column types that Parquet cannot express, which writers store in an embedded Arrow schema.

use base64::Engine;
use foldhash::HashMap;
use jiff::tz::TimeZone;
use polars_arrow_format::ipc::planus::ReadAsRoot;
use polars_arrow_format::ipc::{FieldRef, MessageHeaderRef, MessageRef, TimeUnit, TypeRef};

/// A continuation marker and a length precede an IPC message.
const MESSAGE_PREFIX_BYTES: usize = 8;

/// What the Arrow schema adds to a column's Parquet type.
#[derive(Clone, Debug)]
pub enum ArrowType {
    /// A categorical column, whose categories are its dictionary page.
    Dictionary,
    /// A polars `Enum`, with its categories.
    Enum(Vec<String>),
    /// A duration, with the number of ticks in a second.
    Duration(f64),
    /// A timestamp with a time zone.
    ZonedTimestamp(TimeZone),
}

/// Returns the types of the columns that have one in the base64 `encoded_schema`, or `None` if it
/// is corrupt.
pub fn parse_arrow_types(encoded_schema: &str) -> Option<HashMap<String, ArrowType>> {
    let bytes = base64::engine::general_purpose::STANDARD.decode(encoded_schema).ok()?;
    let message = MessageRef::read_as_root(bytes.get(MESSAGE_PREFIX_BYTES..)?).ok()?;
    let MessageHeaderRef::Schema(schema) = message.header().ok()?? else { return None };
    let fields = schema.fields().ok()??.into_iter().filter_map(Result::ok);
    Some(
        fields
            .filter_map(|field| Some((field.name().ok()??.into(), parse_field(field)?)))
            .collect(),
    )
}

fn parse_field(field: FieldRef) -> Option<ArrowType> {
    for entry in field.custom_metadata().ok()?.into_iter().flatten().filter_map(Result::ok) {
        let key = entry.key().ok()??;
        if key.starts_with("_PL_ENUM_VALUES") {
            return parse_enum_values(entry.value().ok()??).map(ArrowType::Enum);
        }
        // A polars Categorical has no fixed categories.
        if key.starts_with("_PL_CATEGORICAL") {
            return None;
        }
    }
    if field.dictionary().ok()?.is_some() {
        return Some(ArrowType::Dictionary);
    }
    match field.type_().ok()?? {
        TypeRef::Duration(duration) => Some(ArrowType::Duration(match duration.unit().ok()? {
            TimeUnit::Second => 1.0,
            TimeUnit::Millisecond => 1e3,
            TimeUnit::Microsecond => 1e6,
            TimeUnit::Nanosecond => 1e9,
        })),
        TypeRef::Timestamp(timestamp) => {
            let parser = jiff::fmt::temporal::DateTimeParser::new();
            parser.parse_time_zone(timestamp.timezone().ok()??).ok().map(ArrowType::ZonedTimestamp)
        }
        _ => None,
    }
}

/// Parses strings that each follow their length and a semicolon, as in `3;low4;high`.
fn parse_enum_values(mut text: &str) -> Option<Vec<String>> {
    let mut values = Vec::new();
    while let Some((length, rest)) = text.split_once(';') {
        let (value, rest) = rest.split_at_checked(length.parse().ok()?)?;
        values.push(value.into());
        text = rest;
    }
    Some(values)
}
