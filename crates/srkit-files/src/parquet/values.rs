//! Parquet's physical values as labels, by their logical type.

use jiff::SignedDuration;
use jiff::civil::Time;
use jiff::tz::TimeZone;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::schema::types::ColumnDescriptor;
use srkit_core::table::{Label, temporal};

use super::arrow_schema::ArrowType;

const NANOSECONDS_PER_DAY: i128 = 86_400_000_000_000;

/// The logical type of a column.
pub enum ValueType {
    Plain,
    Unsigned,
    /// A decimal, with its number of fractional digits.
    Decimal(i32),
    Float16,
    /// A timestamp, with the nanoseconds in a tick.
    Timestamp(i128, TimeZone),
    /// A time of day, with the nanoseconds in a tick.
    Time(i128),
    /// A duration, with the ticks in a second.
    Duration(f64),
}

impl ValueType {
    pub fn new(column: &ColumnDescriptor, arrow_type: Option<&ArrowType>) -> Self {
        let time_zone = if let Some(ArrowType::ZonedTimestamp(zone)) = arrow_type {
            zone.clone()
        } else {
            TimeZone::UTC
        };
        let to_nanoseconds = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 1_000_000,
            TimeUnit::MICROS => 1000,
            TimeUnit::NANOS => 1,
        };
        match (arrow_type, column.logical_type_ref(), column.converted_type()) {
            (Some(ArrowType::Duration(ticks_per_second)), ..) => Self::Duration(*ticks_per_second),
            (_, Some(LogicalType::Timestamp(timestamp)), _) => {
                Self::Timestamp(to_nanoseconds(&timestamp.unit), time_zone)
            }
            (_, Some(LogicalType::Time(time)), _) => Self::Time(to_nanoseconds(&time.unit)),
            (_, Some(LogicalType::Float16), _) => Self::Float16,
            (.., ConvertedType::TIMESTAMP_MILLIS) => Self::Timestamp(1_000_000, time_zone),
            (.., ConvertedType::TIMESTAMP_MICROS) => Self::Timestamp(1000, time_zone),
            (.., ConvertedType::DATE) => Self::Timestamp(NANOSECONDS_PER_DAY, TimeZone::UTC),
            (.., ConvertedType::DECIMAL) => Self::Decimal(column.type_scale()),
            (.., ConvertedType::UINT_32 | ConvertedType::UINT_64) => Self::Unsigned,
            _ if column.physical_type() == parquet::basic::Type::INT96 => {
                Self::Timestamp(1, time_zone)
            }
            _ => Self::Plain,
        }
    }

    /// Converts an integer, which is `signed_value` or `unsigned_value` by the column's type.
    pub fn convert_integer(&self, signed_value: i64, unsigned_value: u64) -> Option<Label> {
        let formatted_value = match self {
            Self::Plain | Self::Float16 => None,
            Self::Unsigned => return Some(Label::from_u64(unsigned_value)),
            Self::Decimal(scale) => return convert_decimal(signed_value.into(), *scale),
            Self::Duration(ticks_per_second) => {
                return Label::from_f64(signed_value as f64 / ticks_per_second);
            }
            Self::Timestamp(tick, time_zone) => {
                temporal::format_timestamp(i128::from(signed_value) * tick, time_zone)
            }
            Self::Time(tick) => {
                let since_midnight =
                    SignedDuration::from_nanos(signed_value.saturating_mul(*tick as i64));
                Time::midnight().checked_add(since_midnight).ok().map(temporal::format_time)
            }
        };
        Some(formatted_value.map_or(Label::Int(signed_value), Label::from))
    }

    /// Converts a byte array. Bytes that are not UTF-8, such as a UUID, become hexadecimal text.
    pub fn convert_bytes(&self, bytes: &[u8]) -> Option<Label> {
        match (self, bytes) {
            (Self::Float16, &[low, high]) => {
                Label::from_f64(npyz::half::f16::from_le_bytes([low, high]).to_f64())
            }
            (Self::Decimal(scale), [first, rest @ ..]) => {
                let unscaled_value =
                    rest.iter().fold(i128::from(first.cast_signed()), |value, &byte| {
                        value << 8 | i128::from(byte)
                    });
                convert_decimal(unscaled_value, *scale)
            }
            _ => Some(match str::from_utf8(bytes) {
                Ok(text) => text.into(),
                Err(_) => bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into(),
            }),
        }
    }
}

/// Parsing rounds once, so the number equals that in a CSV file. An integer too large for a label
/// is text.
fn convert_decimal(unscaled_value: i128, scale: i32) -> Option<Label> {
    let text = if scale == 0 {
        unscaled_value.to_string()
    } else {
        format!("{unscaled_value}e{}", -i64::from(scale))
    };
    Some(Label::parse_number(&text).unwrap_or_else(|| text.into()))
}
