//! The intervals of the group table, at any level.

use srkit_core::table::{Column, Table};
use srkit_core::{Error, Result};
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::Fit;
use crate::estimate::Coefficient;
use crate::parameter::compute_normal_quantile;
use crate::posterior::compute_quantiles;

/// Beyond this many degrees of freedom, Student's t is taken to be normal.
const MAX_DEGREES_OF_FREEDOM: u32 = 1 << 17;

impl Fit {
    /// Builds the columns `lower`, `upper`, `natural_lower` and `natural_upper` of [`Fit::group`]
    /// for central intervals with the probability `level`.
    ///
    /// # Errors
    ///
    /// `level` is not between 0 and 1, or a posterior was loaded without its draws.
    pub fn compute_intervals(&self, level: f64) -> Result<Table> {
        if !(level > 0.0 && level < 1.0) {
            return Err(Error::usage(format!("`--level` must be between 0 and 1, not {level}")));
        }
        let probabilities = [(1.0 - level) / 2.0, (1.0 + level) / 2.0];
        let draws = self.estimates.sampler.as_ref().map(|_| self.draws()).transpose()?;
        let (mut intervals, mut natural_intervals) = (Vec::new(), Vec::new());
        for (index, rows) in self.estimates.coefficients_by_parameter().enumerate() {
            for (term, row) in rows.iter().chain(self.estimates.group_sds.get(index)).enumerate() {
                let interval = if let Some(draws) = draws {
                    let mut values: Vec<f64> = (draws.draws.iter())
                        .map(|draw| {
                            *draw.get_coefficients(index).get(term).unwrap_or(&draw.sds[index])
                        })
                        .collect();
                    Some(compute_quantiles(&mut values, probabilities))
                } else {
                    rescale_interval(row, probabilities[1])
                };
                let scale = self.model.parameters()[index].scale;
                let natural_interval = interval
                    .map(|limits| limits.map(|limit| scale.constrain(limit)))
                    .filter(|[_, upper]| term == 0 && upper.is_finite());
                intervals.push(interval);
                natural_intervals.push(natural_interval);
            }
        }
        let mut table = Table::default();
        for (prefix, intervals) in [("", intervals), ("natural_", natural_intervals)] {
            for (limit_index, name) in ["lower", "upper"].into_iter().enumerate() {
                let limits = intervals.iter().map(|&interval| Some(interval?[limit_index]));
                table.push(format!("{prefix}{name}"), Column::from_numbers(limits))?;
            }
        }
        Ok(table)
    }
}

/// Returns the t interval of `row` whose upper limit has `probability` below it. A fit does not
/// store its degrees of freedom, so they are found by bisection from the width of its 95% interval.
fn rescale_interval(row: &Coefficient, probability: f64) -> Option<[f64; 2]> {
    let (estimate, standard_error, [lower, upper]) = (row.estimate?, row.se?, row.interval?);
    let stored_quantile = (upper - lower) / (2.0 * standard_error);
    let (mut min_count, mut max_count) = (1, MAX_DEGREES_OF_FREEDOM);
    while min_count < max_count {
        let count = min_count.midpoint(max_count);
        // Testing halfway between two integers makes the result insensitive to rounding.
        if StudentsT::new(0.0, 1.0, f64::from(count) + 0.5).ok()?.cdf(stored_quantile) > 0.975 {
            max_count = count;
        } else {
            min_count = count + 1;
        }
    }
    let quantile = if min_count == MAX_DEGREES_OF_FREEDOM {
        compute_normal_quantile(probability)
    } else {
        StudentsT::new(0.0, 1.0, f64::from(min_count)).ok()?.inverse_cdf(probability)
    };
    Some([estimate - quantile * standard_error, estimate + quantile * standard_error])
}
