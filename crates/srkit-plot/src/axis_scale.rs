//! The range of a chart's axis, and its ticks.

use crate::ticks::generate_ticks;

pub struct AxisScale {
    pub low: f64,
    pub high: f64,
    pub ticks: Vec<(f64, String)>,
    /// If true, `low` and `high` are base-10 logarithms.
    is_logarithmic: bool,
}

impl AxisScale {
    /// Creates a linear scale that covers `values` with a margin.
    pub fn linear(values: impl Iterator<Item = f64>) -> Self {
        let (low, high) = values
            .map(|value| (value, value))
            .reduce(|(low, high), (value, _)| (value.min(low), value.max(high)))
            .unwrap_or((0.0, 1.0));
        // The minimum margin keeps rounding differences from filling the axis.
        let margin = (0.06 * (high - low)).max(0.01 * high.abs().max(low.abs()) - (high - low));
        let margin = if margin > 1e-300 { margin } else { 1.0 };
        let (low, high) = (low - margin, high + margin);
        Self { low, high, ticks: generate_ticks(low, high, 5.0).collect(), is_logarithmic: false }
    }

    /// Creates a logarithmic scale that covers the positive `values`.
    pub fn logarithmic(values: impl Iterator<Item = f64>) -> Self {
        let Self { low, high, .. } =
            Self::linear(values.filter(|&value| value > 0.0).map(f64::log10));
        let mantissas: &[f64] = if high - low > 3.0 { &[1.0] } else { &[1.0, 2.0, 5.0] };
        let round_values = (low.floor() as i32..=high as i32).flat_map(|exponent| {
            mantissas.iter().map(move |mantissa| mantissa * 10f64.powi(exponent))
        });
        let ticks = round_values
            .filter(|tick| (low..=high).contains(&tick.log10()))
            .map(|tick| (tick, (tick as f32).to_string()));
        Self { low, high, ticks: ticks.collect(), is_logarithmic: true }
    }

    /// Creates a scale with `categories` at 0, 1, 2 and so on.
    pub fn categorical(categories: &[String]) -> Self {
        let ticks = (0..).map(f64::from).zip(categories.iter().cloned()).collect();
        Self { low: -0.6, high: categories.len() as f64 - 0.4, ticks, is_logarithmic: false }
    }

    /// Maps `value` to its position on the axis, which is 0 at `low` and 1 at `high`.
    pub fn normalize(&self, value: f64) -> f64 {
        let value = if self.is_logarithmic { value.log10().max(self.low) } else { value };
        (value - self.low) / (self.high - self.low)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_linear_scale_has_a_margin_of_6_percent() {
        let scale = AxisScale::linear([50.0, 0.0, 100.0].into_iter());
        assert_eq!((scale.low, scale.high), (-6.0, 106.0));
        assert_eq!([-6.0, 50.0, 106.0].map(|value| scale.normalize(value)), [0.0, 0.5, 1.0]);
    }

    #[test]
    fn constant_values_are_centered() {
        for value in [0.0, 100.0, -100.0] {
            assert_eq!(AxisScale::linear([value; 3].into_iter()).normalize(value), 0.5);
        }
    }

    #[test]
    fn a_rounding_difference_does_not_fill_the_axis() {
        let scale = AxisScale::linear([0.3, 0.1 + 0.2].into_iter());
        assert!(scale.normalize(0.1 + 0.2) - scale.normalize(0.3) < 1e-12);
    }

    #[test]
    fn a_logarithmic_scale_ignores_and_clamps_non_positive_values() {
        let scale = AxisScale::logarithmic([0.01, -1.0, 0.0, 100.0].into_iter());
        let labels: Vec<_> = scale.ticks.iter().map(|(_, label)| label.as_str()).collect();
        assert_eq!(labels, ["0.01", "0.1", "1", "10", "100"]);
        assert_eq!([1.0, 0.0, -1.0].map(|value| scale.normalize(value)), [0.5, 0.0, 0.0]);
    }

    #[test]
    fn categories_are_at_consecutive_integers() {
        let scale = AxisScale::categorical(&["a", "b", "c"].map(String::from));
        assert_eq!(scale.ticks[2], (2.0, "c".into()));
        assert!((scale.normalize(1.0) - 0.5).abs() < 1e-15);
    }
}
