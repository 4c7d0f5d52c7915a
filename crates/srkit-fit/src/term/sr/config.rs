//! The settings that both SR terms have: how the matrix is learned, and what is read from it.

use srkit_core::dual::Dual;
use srkit_core::td::{Count, Start, TdConfig, Trace};
use srkit_core::{Error, Result};
use strum::Display;

use crate::term::call::TermCall;
use crate::term::definition::DescriptionContext;
use crate::term::parameters::{ALPHA, GAMMA, LAMBDA, TermParameter};

/// The floor of a probability whose logarithm is taken. A learned entry can be 0 or negative.
const MIN_PROBABILITY: f64 = 1e-12;
/// A smaller sum of a row counts as 0. The derivative of its reciprocal would overflow.
const MIN_ROW_SUM: f64 = 1e-100;

/// The quantity that is read for a transition from a to b. Here p is (1 − γ)·M, or M with each row
/// divided by its sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Readout {
    /// p\[a, b\].
    Probability,
    /// M\[a, b\].
    Counts,
    /// −ln p\[a, b\].
    Surprisal,
    /// −Σ p\[a, s\]·ln p\[a, s\].
    Entropy,
    /// The Euclidean norm of the TD error, e + γM\[b\] − M\[a\].
    Error,
}

/// How an SR is learned and read.
#[derive(Clone, Debug)]
pub(super) struct SuccessorConfig {
    pub rule: TdConfig,
    pub initialization: Start,
    pub readout: Readout,
    /// Whether p is M with each row divided by its sum.
    pub normalizes_rows: bool,
}

impl SuccessorConfig {
    /// Reads the settings of `call`. The first of the allowed `readouts` is the default.
    pub fn read(call: &TermCall, state_count: usize, readouts: &[Readout]) -> Result<Self> {
        let rule = TdConfig {
            count: call.read_choice("count", &[Count::Next, Count::Current])?,
            trace: call
                .read_choice("trace", &[Trace::Dutch, Trace::Accumulating, Trace::Replacing])?,
            bidirectional: call.read_choice("bidirectional", &[false, true])?,
            terminal: vec![false; state_count],
            rows_per_state: 1,
            selected_columns: None,
        };
        let initialization = match call.factor.get_setting("init") {
            None => Start::Uniform,
            Some(token) => Start::named(&token.text)
                .filter(|parsed_start| parsed_start.check(0.0).is_ok())
                .ok_or_else(|| {
                    let error = Error::usage("init must be uniform, identity, zero or a number");
                    call.scope.formula.annotate_span(&token.span, error)
                })?,
        };
        let readout = call.read_choice("read", readouts)?;
        let normalizes_rows = call.read_choice("normalise", &["none", "row"])? == "row";
        if normalizes_rows && matches!(readout, Readout::Counts | Readout::Error) {
            return Err(
                call.create_error(format!("normalise=row does not apply to read={readout}"))
            );
        }
        Ok(Self { rule, initialization, readout, normalizes_rows })
    }

    /// Whether a readout depends on every entry of its row.
    pub fn reads_full_row(&self) -> bool {
        self.normalizes_rows || matches!(self.readout, Readout::Entropy | Readout::Error)
    }

    /// Reads α, γ and λ from `call`.
    ///
    /// # Errors
    ///
    /// Fails if they conflict with each other or with the rule.
    pub fn read_parameters(&self, call: &TermCall) -> Result<[TermParameter; 3]> {
        let alpha = call.read_parameter(ALPHA)?;
        let gamma = call.read_parameter(GAMMA)?;
        let lambda = call.read_parameter(LAMBDA)?;
        if self.rule.bidirectional && !lambda.is_fixed_at_zero() {
            return Err(call.create_error(
                "bidirectional needs lambda=0, because a trace runs in only one direction",
            ));
        }
        if gamma.is_fixed_at_zero() && lambda.is_free() {
            return Err(
                call.create_error("with gamma=0 lambda has no effect, so it cannot be free")
            );
        }
        Ok([alpha, gamma, lambda])
    }

    /// Returns these settings for a matrix of `state_count` states.
    pub fn with_state_count(&self, state_count: usize) -> Self {
        let rule =
            TdConfig { terminal: vec![false; state_count], selected_columns: None, ..self.rule };
        Self { rule, ..*self }
    }

    /// Returns the readout for the transition between `from_state` and `to_state`, and whether a
    /// probability was clamped to its floor. `get_entry(row, column)` returns an entry of M.
    #[inline(always)]
    pub fn compute_readout<const PARTS: usize>(
        &self,
        from_state: usize,
        to_state: usize,
        gamma: Dual<PARTS>,
        get_entry: impl Fn(usize, usize) -> Dual<PARTS>,
    ) -> (Dual<PARTS>, bool) {
        let normalizer = if self.normalizes_rows {
            let columns = 0..self.rule.state_count();
            let sum = columns.fold(Dual::ZERO, |sum, column| sum + get_entry(from_state, column));
            // A row of zeros has no distribution, and stays 0.
            if sum.value() > MIN_ROW_SUM { sum.recip() } else { Dual::ZERO }
        } else {
            Dual::from(1.0) - gamma
        };
        let (mut value, mut is_floored) = (Dual::ZERO, false);
        match self.readout {
            Readout::Probability => value = normalizer * get_entry(from_state, to_state),
            Readout::Counts => value = get_entry(from_state, to_state),
            Readout::Surprisal => {
                value = value
                    - compute_log(clamp_probability(
                        normalizer * get_entry(from_state, to_state),
                        &mut is_floored,
                    ));
            }
            Readout::Entropy => {
                for state in 0..self.rule.state_count() {
                    let probability = clamp_probability(
                        normalizer * get_entry(from_state, state),
                        &mut is_floored,
                    );
                    value = value - probability * compute_log(probability);
                }
            }
            Readout::Error => {
                let counted_state =
                    if self.rule.count == Count::Next { to_state } else { from_state };
                for state in 0..self.rule.state_count() {
                    let indicator = Dual::from(f64::from(state == counted_state));
                    let error = indicator + gamma * get_entry(to_state, state)
                        - get_entry(from_state, state);
                    value = value + error * error;
                }
                let norm = value.value().sqrt();
                value = value.apply_chain_rule(norm, if norm > 0.0 { 0.5 / norm } else { 0.0 });
            }
        }
        (value, is_floored)
    }

    /// Returns the phrase of a methods section that says how the matrix was learned. `parameters`
    /// are α, γ and λ.
    pub fn describe_learning(&self, parameters: &[TermParameter]) -> String {
        let (alpha, gamma, lambda) = (parameters[0], parameters[1], parameters[2]);
        let initial_matrix = match self.initialization {
            Start::Identity => "the identity".into(),
            Start::Uniform => "uniform".into(),
            Start::Constant(value) => value.to_string(),
        };
        let traces = if lambda.is_fixed_at_zero() {
            String::new()
        } else {
            format!(", {lambda} with {} traces", self.rule.trace)
        };
        let direction = if self.rule.bidirectional { ", in both directions" } else { "" };
        format!(
            "by temporal differences ({alpha}, {gamma}{traces}{direction}, starting at \
             {initial_matrix})"
        )
    }

    /// Returns the term's sentence in a methods section. `origin` says where the matrix came from.
    pub fn describe_term(&self, context: &DescriptionContext, origin: &str) -> String {
        let matrix = if self.normalizes_rows { "the row-normalised M" } else { "(1 − γ)M" };
        let readout = match self.readout {
            Readout::Probability => format!("an entry of {matrix}"),
            Readout::Counts => "an entry of M".into(),
            Readout::Surprisal => format!("the negative natural logarithm of an entry of {matrix}"),
            Readout::Entropy => format!("the entropy of a row of {matrix}, in nats"),
            Readout::Error => "the Euclidean length of the prediction error of M".into(),
        };
        format!(
            "The term {} was {readout}, where M is a successor representation of {} states that \
             counts from the {} state, {origin}.",
            context.name, context.state_count, self.rule.count
        )
    }
}

#[inline(always)]
fn clamp_probability<const PARTS: usize>(
    probability: Dual<PARTS>,
    is_floored: &mut bool,
) -> Dual<PARTS> {
    let is_below_floor = probability.value() < MIN_PROBABILITY;
    *is_floored |= is_below_floor;
    if is_below_floor { MIN_PROBABILITY.into() } else { probability }
}

#[inline(always)]
fn compute_log<const PARTS: usize>(number: Dual<PARTS>) -> Dual<PARTS> {
    number.apply_chain_rule(number.value().ln(), number.value().recip())
}
