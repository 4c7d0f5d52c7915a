//! The convergence of the group parameters, and the detection of chains in different modes.

use srkit_core::{Result, TaskContext};

use crate::posterior::{Convergence, Draw, compute_quantiles};

/// Every R-hat must be below this.
pub(super) const MAX_RHAT: f64 = 1.01;
/// Every bulk effective sample size must be at least this.
pub(super) const MIN_ESS: f64 = 400.0;
/// Chains are in different modes if their intervals between these quantiles are disjoint.
const MODE_QUANTILES: [f64; 2] = [0.025, 0.975];
/// A chain whose own split R-hat exceeds this is drifting, and is not yet in a mode.
const MAX_STATIONARY_RHAT: f64 = 1.2;

/// The draws of one group mean, slope or SD.
pub(super) struct Trace {
    /// The values of each chain in turn.
    pub values: Vec<f64>,
    pub convergence: Convergence,
}

/// A group parameter on which the chains form two disjoint sets.
pub(super) struct SeparatedModes {
    pub trace_index: usize,
    /// For the lower and the upper set, the chains' indices and their median value.
    pub modes: [(Vec<usize>, f64); 2],
}

pub(super) struct Diagnostics {
    chain_count: usize,
    /// For each parameter, its mean, its slopes and its SD.
    pub traces: Vec<Trace>,
}

impl Diagnostics {
    /// Takes the `draws` of `chain_count` chains in turn.
    pub fn new<'a>(
        draws: impl Iterator<Item = &'a Draw>,
        chain_count: usize,
        context: &TaskContext,
    ) -> Result<Self> {
        let mut columns: Vec<Vec<f64>> = Vec::new();
        for draw in draws {
            columns.resize_with(draw.coefficients.len() + draw.sds.len(), Vec::new);
            let values = draw
                .sds
                .iter()
                .enumerate()
                .flat_map(|(index, sd)| draw.get_coefficients(index).iter().chain([sd]));
            for (column, &value) in columns.iter_mut().zip(values) {
                column.push(value);
            }
        }
        let traces = context.try_map(columns, |values| {
            context.check_cancelled()?;
            Ok(Trace { convergence: Convergence::new(&values, chain_count), values })
        })?;
        Ok(Self { chain_count, traces })
    }

    /// Returns the index of the trace with the highest R-hat, and that R-hat.
    pub fn find_max_rhat(&self) -> (usize, f64) {
        let rhats = self.traces.iter().map(|trace| trace.convergence.rhat).enumerate();
        rhats.max_by(|left, right| left.1.total_cmp(&right.1)).unwrap_or_default()
    }

    /// Returns the index of the trace with the lowest effective sample size, and that size.
    pub fn find_min_ess(&self) -> (usize, f64) {
        let sizes = self.traces.iter().map(|trace| trace.convergence.ess).enumerate();
        sizes.min_by(|left, right| left.1.total_cmp(&right.1)).unwrap_or_default()
    }

    pub fn has_converged(&self) -> bool {
        self.find_max_rhat().1 < MAX_RHAT && self.find_min_ess().1 >= MIN_ESS
    }

    /// Returns the first group parameter on which stationary chains do not overlap.
    pub fn find_separated_modes(&self) -> Option<SeparatedModes> {
        self.traces.iter().enumerate().find_map(|(trace_index, trace)| {
            let chains: Vec<&[f64]> =
                trace.values.chunks(trace.values.len() / self.chain_count).collect();
            let intervals: Vec<[f64; 2]> = chains
                .iter()
                .map(|chain| compute_quantiles(&mut chain.to_vec(), MODE_QUANTILES))
                .collect();
            let (lower_indices, upper_indices) = intervals.iter().find_map(|&[_, threshold]| {
                let (lower_indices, upper_indices): (Vec<usize>, Vec<usize>) =
                    (0..chains.len()).partition(|&index| intervals[index][1] <= threshold);
                let is_gap = upper_indices.iter().all(|&index| intervals[index][0] > threshold);
                (is_gap && !upper_indices.is_empty()).then_some((lower_indices, upper_indices))
            })?;
            let is_stationary =
                |&index: &usize| Convergence::new(chains[index], 1).rhat < MAX_STATIONARY_RHAT;
            if !(lower_indices.iter().any(is_stationary) && upper_indices.iter().any(is_stationary))
            {
                return None;
            }
            let modes = [lower_indices, upper_indices].map(|indices| {
                let mut values: Vec<f64> =
                    indices.iter().flat_map(|&index| chains[index]).copied().collect();
                let [median] = compute_quantiles(&mut values, [0.5]);
                (indices, median)
            });
            Some(SeparatedModes { trace_index, modes })
        })
    }
}

#[cfg(test)]
mod tests {
    use srkit_core::random::{create_rng, sample_normal};
    use srkit_core::simd::SimdLevel;

    use super::*;

    /// Diagnoses four chains of standard normal noise about `get_mean(chain, iteration)`.
    fn diagnose_chains(get_mean: impl Fn(usize, usize) -> f64) -> Diagnostics {
        let mut rng = create_rng(1, 0);
        let create_draw = |index: usize| Draw {
            coefficients: vec![get_mean(index / 1000, index % 1000) + sample_normal(&mut rng)],
            sds: vec![sample_normal(&mut rng).abs()],
            ..Draw::default()
        };
        let draws: Vec<Draw> = (0..4000).map(create_draw).collect();
        let context = TaskContext::single_threaded(SimdLevel::default());
        Diagnostics::new(draws.iter(), 4, &context).unwrap()
    }

    #[test]
    fn only_stationary_and_disjoint_chains_are_in_different_modes() {
        let mixed = diagnose_chains(|_, _| 0.0);
        assert!(mixed.has_converged() && mixed.find_separated_modes().is_none());

        let overlapping = diagnose_chains(|chain, _| chain as f64 / 2.0);
        assert!(!overlapping.has_converged() && overlapping.find_separated_modes().is_none());

        let drifting =
            diagnose_chains(|chain, iteration| f64::from(chain == 0) * (20.0 + iteration as f64));
        assert!(!drifting.has_converged() && drifting.find_separated_modes().is_none());

        let bimodal = diagnose_chains(|chain, _| if chain == 1 { -8.0 } else { 0.0 });
        let SeparatedModes { trace_index, modes } = bimodal.find_separated_modes().unwrap();
        let [(lower_chains, lower_median), (upper_chains, _)] = modes;
        assert_eq!((trace_index, lower_chains, upper_chains), (0, vec![1], vec![0, 2, 3]));
        assert!((lower_median + 8.0).abs() < 0.2);
    }
}
