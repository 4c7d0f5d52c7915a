//! Dates, times and durations.
//!
//! A table holds a date or a time as ISO 8601 text, so that a typed column equals the same column
//! in a CSV file.

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::Label;

const EPOCH: DateTime = Date::constant(1970, 1, 1).at(0, 0, 0, 0);
const DAY: SignedDuration = SignedDuration::from_hours(24);

/// Formats a date and time with its UTC `offset`, if that is not zero. Midnight without an offset
/// is a date.
pub fn format_datetime(datetime: DateTime, offset: Offset) -> String {
    let date_and_time = format!("{} {}", datetime.date(), format_time(datetime.time()));
    let minutes = offset.seconds().abs() / 60;
    if offset != Offset::UTC {
        format!(
            "{date_and_time}{}{:02}:{:02}",
            if offset.is_negative() { '-' } else { '+' },
            minutes / 60,
            minutes % 60
        )
    } else if datetime.time() == Time::midnight() {
        datetime.date().to_string()
    } else {
        date_and_time
    }
}

/// Formats the instant at `nanoseconds` since 1970-01-01 UTC in `time_zone`. Returns `None` outside
/// the years ±9999.
pub fn format_timestamp(nanoseconds: i128, time_zone: &TimeZone) -> Option<String> {
    let timestamp = Timestamp::from_nanosecond(nanoseconds).ok()?;
    Some(format_datetime(time_zone.to_datetime(timestamp), time_zone.to_offset(timestamp)))
}

/// Formats a time of day. A fraction has six or nine digits.
pub fn format_time(time: Time) -> String {
    match time.subsec_nanosecond() {
        0 => time.to_string(),
        nanoseconds if nanoseconds % 1000 == 0 => format!("{time:.6}"),
        _ => format!("{time:.9}"),
    }
}

/// A parsed cell.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Temporal {
    /// The time since 1970-01-01.
    Instant(SignedDuration),
    /// A duration, or the time since midnight.
    Elapsed(SignedDuration),
}

impl Temporal {
    /// Parses `2026-03-01`, `2026-03-01 09:30:00+01:00`, `09:30:00.25`, or pandas' `0 days
    /// 00:00:01.5`.
    fn parse(text: &str) -> Option<Self> {
        let parse_time_of_day =
            |text: &str| Some(Time::midnight().duration_until(text.parse().ok()?));
        match text.as_bytes() {
            [_, _, _, _, b'-', _, _, b'-', ..] => {
                Some(Self::Instant(match text.parse::<Timestamp>() {
                    Ok(timestamp) => timestamp.as_duration(),
                    Err(_) => EPOCH.duration_until(text.parse().ok()?),
                }))
            }
            [_, _, b':', _, _, b':', ..] => parse_time_of_day(text).map(Self::Elapsed),
            _ => {
                let (days, time) = text.split_once(" days ")?;
                let days = DAY.checked_mul(days.parse().ok()?)?;
                Some(Self::Elapsed(days + parse_time_of_day(time.trim_start_matches('+'))?))
            }
        }
    }
}

/// Whether `text` is an ISO 8601 date or time, or a duration as pandas writes it.
pub fn is_temporal(text: &str) -> bool {
    Temporal::parse(text).is_some()
}

/// The levels of a column of only dates, or of only times and durations.
pub(super) struct TemporalLevels {
    durations: Vec<SignedDuration>,
    /// Whether the durations count from 1970-01-01.
    pub has_dates: bool,
}

impl TemporalLevels {
    /// Returns `None` if `levels` is empty, or if a level is of another type.
    pub fn parse(levels: &[Label]) -> Option<Self> {
        let parse_level = |level: &Label| {
            if let Label::Text(text) = level { Temporal::parse(text) } else { None }
        };
        let has_dates = matches!(parse_level(levels.first()?)?, Temporal::Instant(_));
        let get_duration = |level| match (parse_level(level)?, has_dates) {
            (Temporal::Instant(duration), true) | (Temporal::Elapsed(duration), false) => {
                Some(duration)
            }
            _ => None,
        };
        Some(Self { durations: levels.iter().map(get_duration).collect::<Option<_>>()?, has_dates })
    }

    /// Returns seconds, or days since 1970-01-01 if no level has a time of day.
    pub fn to_numbers(&self) -> Vec<f64> {
        let is_midnight = |duration: &SignedDuration| duration.as_nanos() % DAY.as_nanos() == 0;
        let unit = if self.has_dates && self.durations.iter().all(is_midnight) {
            DAY.as_secs_f64()
        } else {
            1.0
        };
        self.durations.iter().map(|&duration| to_seconds(duration) / unit).collect()
    }

    /// Returns the seconds since the earliest level, which keeps the precision of differences.
    pub fn to_elapsed_seconds(&self) -> Vec<f64> {
        let min_duration = self.durations.iter().copied().min().unwrap_or_default();
        self.durations.iter().map(|&duration| to_seconds(duration - min_duration)).collect()
    }
}

/// Converts `duration` by one division, which yields the same number as parsing the decimal
/// seconds.
fn to_seconds(duration: SignedDuration) -> f64 {
    duration.as_nanos() as f64 / 1e9
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_levels(cells: &[&str]) -> Option<TemporalLevels> {
        TemporalLevels::parse(&cells.iter().map(|&cell| cell.into()).collect::<Vec<_>>())
    }

    #[test]
    fn dates_are_days_and_times_are_seconds() {
        assert_eq!(
            parse_levels(&["1970-01-03", "1971-01-01 00:00:00"]).unwrap().to_numbers(),
            [2.0, 365.0]
        );
        assert_eq!(
            parse_levels(&["1970-01-01T00:01:00", "1970-01-02"]).unwrap().to_numbers(),
            [60.0, 86400.0]
        );
        assert_eq!(
            parse_levels(&["0 days 00:00:01.512000", "01:00:00"]).unwrap().to_numbers(),
            [1.512, 3600.0]
        );
    }

    #[test]
    fn elapsed_seconds_allow_for_a_change_of_offset() {
        let levels =
            parse_levels(&["2026-03-29 01:59:59.9+01:00", "2026-03-29 03:00:00+02:00"]).unwrap();
        assert_eq!(levels.to_elapsed_seconds(), [0.0, 0.1]);
    }

    #[test]
    fn other_text_is_not_temporal() {
        for cells in
            [&["20260301"][..], &["2026-13-01"], &["2026-03-01", "09:30:00"], &["10:15"], &[]]
        {
            assert!(parse_levels(cells).is_none(), "{cells:?}");
        }
    }
}
