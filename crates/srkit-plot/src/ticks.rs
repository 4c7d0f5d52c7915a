//! Tick positions and labels at round numbers.

/// Returns the smallest of 1, 2 or 5 times a power of ten that is at least `min_step`.
pub fn round_up_step(min_step: f64) -> f64 {
    let power = 10f64.powf(min_step.log10().floor());
    [1.0, 2.0, 5.0]
        .into_iter()
        .map(|mantissa| mantissa * power)
        .find(|&step| step >= min_step)
        .unwrap_or(10.0 * power)
}

/// Generates round values from `low` to `high`, with their labels. There are at most
/// `max_interval_count` intervals, unless that would leave too few ticks to show the scale.
pub fn generate_ticks(
    low: f64,
    high: f64,
    max_interval_count: f64,
) -> impl Iterator<Item = (f64, String)> {
    let get_multiples =
        |step: f64| (low / step - 1e-9).ceil() as i64..=(high / step + 1e-9).floor() as i64;
    let coarse_step = round_up_step(high / max_interval_count - low / max_interval_count);
    let has_enough_ticks =
        get_multiples(coarse_step).nth(if max_interval_count < 4.0 { 1 } else { 2 }).is_some();
    let step = if has_enough_ticks { coarse_step } else { round_up_step(coarse_step / 3.0) };
    get_multiples(step).map(move |multiple| create_tick(multiple, step))
}

/// Returns the value `multiple * step` and its label.
pub fn create_tick(multiple: i64, step: f64) -> (f64, String) {
    let (value, decimal_count) =
        (multiple as f64 * step, (-step.log10().floor()).max(0.0) as usize);
    let label = match multiple {
        0 => "0".into(),
        _ if (1e-4..1e5).contains(&step) => format!("{value:.decimal_count$}"),
        _ => format!("{value:.0$e}", (multiple.unsigned_abs().ilog10() as usize + 1).min(6)),
    };
    (value, label.replace('-', "−"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn collect_labels(low: f64, high: f64, max_interval_count: f64) -> Vec<String> {
        generate_ticks(low, high, max_interval_count).map(|(_, label)| label).collect()
    }

    #[test]
    fn steps_are_1_2_or_5_times_a_power_of_ten() {
        let steps = [1.0, 1.01, 2.5, 5.1, 30.0, 0.15].map(round_up_step);
        assert_eq!(steps, [1.0, 2.0, 5.0, 10.0, 50.0, 0.2]);
    }

    #[test]
    fn ticks_include_both_ends_and_have_no_rounding_noise() {
        assert_eq!(
            collect_labels(0.1, 0.7, 7.0),
            ["0.1", "0.2", "0.3", "0.4", "0.5", "0.6", "0.7"]
        );
        assert_eq!(collect_labels(-12.0, 11.0, 5.0), ["−10", "−5", "0", "5", "10"]);
    }

    #[test]
    fn the_step_shrinks_if_fewer_than_three_ticks_would_remain() {
        // A step of 5 would leave only 5 and 10.
        assert_eq!(collect_labels(1.0, 12.0, 5.0), ["2", "4", "6", "8", "10", "12"]);
    }

    #[test]
    fn extreme_steps_use_scientific_notation() {
        assert_eq!(create_tick(3, 5e6).1, "1.5e7");
        assert_eq!(create_tick(-2, 1e-6).1, "−2.0e−6");
    }

    #[test]
    fn a_range_whose_width_overflows_has_finite_ticks() {
        let values: Vec<_> =
            generate_ticks(-1.2e308, 1.2e308, 5.0).map(|(value, _)| value).collect();
        assert_eq!(values.len(), 5);
        assert!(values.iter().all(|value| value.is_finite()), "{values:?}");
    }
}
