//! The summary line of the observations that were read.

use std::fmt;
use std::path::PathBuf;

use srkit_core::markov::ObservationCounts;
use srkit_core::message::{format_count, quote_text};

/// The inputs that were read and how they were interpreted, for the summary line.
#[derive(Clone, Debug, Default)]
pub(crate) struct InputSummary {
    pub files: Vec<PathBuf>,
    pub source: String,
    pub state_columns: Vec<String>,
    pub blank_row_count: usize,
    pub filtered_row_count: usize,
    pub counts: ObservationCounts,
}

impl InputSummary {
    /// Describes the rows that were excluded from learning because a value is missing.
    pub fn describe_missing_values(&self) -> Vec<String> {
        let counts = [
            (self.counts.missing_state_count, "break", "at missing states"),
            (self.counts.missing_action_count, "transition", "left out for lack of an action"),
            (self.counts.missing_reward_count, "missing reward", "not learned from"),
        ];
        let nonzero_counts = counts.into_iter().filter(|(count, ..)| *count > 0);
        nonzero_counts
            .map(|(count, noun, suffix)| format!("{} {suffix}", format_count(count, noun)))
            .collect()
    }
}

impl fmt::Display for InputSummary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ObservationCounts { transition_count, sequence_count, .. } = self.counts;
        write!(
            formatter,
            "Read {} in {}",
            format_count(transition_count, "transition"),
            format_count(sequence_count, "sequence")
        )?;
        match &self.state_columns[..] {
            [state] => write!(
                formatter,
                " from {} (a visit a row, in column {})",
                self.source,
                quote_text(state)
            )?,
            [from, to] => write!(
                formatter,
                " from {} (a transition a row, {} to {})",
                self.source,
                quote_text(from),
                quote_text(to)
            )?,
            _ => {}
        }
        for note in self.describe_missing_values() {
            write!(formatter, "; {note}")?;
        }
        if self.filtered_row_count > 0 {
            write!(formatter, "; {} filtered out", format_count(self.filtered_row_count, "row"))?;
        }
        if self.blank_row_count > 0 {
            write!(formatter, "; {} skipped", format_count(self.blank_row_count, "blank row"))?;
        }
        Ok(())
    }
}
