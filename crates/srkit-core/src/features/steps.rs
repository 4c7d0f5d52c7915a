//! The transitions between rows of samples, and their discount factors.

use crate::markov::EncodedSequence;
use crate::memory::check_available_memory;
use crate::message::{format_count, format_float};
use crate::table::{MISSING, RowLocations};
use crate::{Error, Result};

/// By default, an interval longer than this many median intervals ends an episode.
const DEFAULT_MAX_GAP_IN_STEPS: f64 = 10.0;

/// A transition from one row of the samples to another.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// The index of the source row.
    pub from: u32,
    /// The index of the destination row.
    pub to: u32,
    /// The discount factor of this step.
    pub discount: f64,
    /// Whether the step begins a sequence, which resets the traces.
    pub is_first: bool,
    /// Whether the destination row is terminal.
    pub is_terminal: bool,
}

impl Step {
    /// Returns a step from `row` to itself with a discount factor of 0, which is one observation of
    /// a regression.
    pub(super) fn without_successor(row: u32) -> Self {
        Self { from: row, to: row, discount: 0.0, is_first: true, is_terminal: false }
    }
}

/// The timestamps of the samples, and the options for discounting by time.
#[derive(Clone, Copy, Debug)]
pub struct SampleTimes<'a> {
    /// The timestamp of each row.
    pub times: &'a [f64],
    /// The time constant τ of the discount exp(−Δt/τ). By default the median interval has the
    /// discount factor gamma.
    pub tau: Option<f64>,
    /// The longest interval within an episode. The default is 10 median intervals.
    pub max_interval: Option<f64>,
}

/// The steps of a data set, with counts of what was excluded.
#[derive(Clone, Debug, Default)]
pub struct Steps {
    /// The steps, in order.
    pub list: Vec<Step>,
    /// The number of rows with a missing value.
    pub missing_count: usize,
    /// The number of long intervals that ended an episode.
    pub gap_count: usize,
    /// The median interval and τ, if there are timestamps.
    pub time_scale: Option<[f64; 2]>,
}

impl Steps {
    /// Returns the transitions of the state `sequence`, each with the discount factor `gamma`.
    pub fn from_sequence(sequence: &EncodedSequence, gamma: f64, terminal_mask: &[bool]) -> Self {
        let runs = sequence
            .visits
            .split(|&visit| visit == MISSING)
            .flat_map(|run| run.array_windows().enumerate());
        let create_step = |(index, &[from, to]): (usize, &[u32; 2])| Step {
            from,
            to,
            discount: gamma,
            is_first: index == 0,
            is_terminal: terminal_mask[to as usize],
        };
        Self { list: runs.map(create_step).collect(), ..Self::default() }
    }

    /// Returns the steps between consecutive rows, except into a row for which `starts_episode` is
    /// true.
    ///
    /// A row for which `is_missing` is true breaks the sequence, unless `sample_times` gives the
    /// duration of the gap.
    ///
    /// # Errors
    ///
    /// Returns an error if the timestamps decrease or are constant, if τ is under a seventh of the
    /// median interval, or if the steps do not fit in memory.
    pub fn from_rows(
        row_count: usize,
        is_missing: impl Fn(usize) -> bool,
        starts_episode: impl Fn(usize) -> bool,
        (gamma, sample_times): (f64, Option<SampleTimes>),
        locations: &RowLocations,
    ) -> Result<Self> {
        check_available_memory(
            if row_count < u32::MAX as usize { 32.0 * row_count as f64 } else { f64::MAX },
            || format_count(row_count, "step"),
        )?;
        let (mut steps, mut previous_row) =
            (Self { list: Vec::with_capacity(row_count), ..Self::default() }, None);
        for row in 0..row_count {
            if starts_episode(row) {
                previous_row = None;
            }
            if is_missing(row)
                || sample_times.is_some_and(|sample_times| sample_times.times[row].is_nan())
            {
                steps.missing_count += 1;
                if sample_times.is_none() {
                    previous_row = None;
                }
            } else if let Some(from) = previous_row.replace(row as u32) {
                steps.list.push(Step {
                    from,
                    to: row as u32,
                    discount: gamma,
                    is_first: false,
                    is_terminal: false,
                });
            }
        }
        if let Some(sample_times) = sample_times {
            steps.apply_time_discounts(sample_times, gamma, locations)?;
        }
        let mut previous_destination = None;
        for step in steps.list.iter_mut() {
            step.is_first = previous_destination.replace(step.to) != Some(step.from);
        }
        Ok(steps)
    }

    /// Sets the discount factor of each step to exp(−Δt/τ), and removes the steps that exceed the
    /// maximum gap.
    fn apply_time_discounts(
        &mut self,
        SampleTimes { times, tau: requested_tau, max_interval: max_gap }: SampleTimes,
        gamma: f64,
        locations: &RowLocations,
    ) -> Result<()> {
        let get_duration = |step: &Step| times[step.to as usize] - times[step.from as usize];
        if let Some(step) = self.list.iter().find(|step| get_duration(step) < 0.0) {
            let [from_time, to_time] = [step.from, step.to].map(|row| times[row as usize]);
            return Err(Error::data(format!("time runs backward, from {from_time} to {to_time}"))
                .with_hint(
                    "sort the rows by time, or use `--episode` if the time restarts in each episode",
                )
                .with_location(locations.format_row_location(step.to as usize)));
        }
        let mut durations: Vec<f64> =
            self.list.iter().map(get_duration).filter(|&duration| duration > 0.0).collect();
        let (middle_index, original_count) = (durations.len() / 2, self.list.len());
        if durations.is_empty() {
            return if original_count == 0 {
                Ok(())
            } else {
                Err(Error::data("the time never advances"))
            };
        }
        let median_duration = *durations.select_nth_unstable_by(middle_index, f64::total_cmp).1;
        let tau = requested_tau.unwrap_or(median_duration / gamma.recip().ln());
        if requested_tau.is_some() && median_duration > 7.0 * tau {
            return Err(Error::data(format!(
                "`--tau` is {tau}, but the median step takes {}, so the discount is almost 0",
                format_float(median_duration)
            ))
            .with_hint("give it in the units of `--time`"));
        }
        self.list.retain(|step| {
            get_duration(step)
                <= max_gap.unwrap_or(DEFAULT_MAX_GAP_IN_STEPS * median_duration) * (1.0 + 1e-9)
        });
        for step in self.list.iter_mut() {
            step.discount = (-get_duration(step) / tau).exp().min(1.0);
        }
        (self.gap_count, self.time_scale) =
            (original_count - self.list.len(), Some([median_duration, tau]));
        Ok(())
    }

    /// Returns the number of contiguous sequences.
    pub fn count_sequences(&self) -> usize {
        self.list.iter().filter(|step| step.is_first).count()
    }
}
