//! Formatting for messages: counts, lists and spelling suggestions.

use std::fmt::Display;

use crate::{Error, Result};

/// Formats `number` with commas as thousands separators.
pub fn format_integer(number: usize) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", format_integer(thousands), number % 1000),
    }
}

/// Formats `count` with the singular or plural of `noun`: "1 state" or "2,500 states".
pub fn format_count(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", format_integer(count), if count == 1 { "" } else { "s" })
}

/// Formats `number` to four significant digits, or to two decimals if it is large.
pub fn format_float(number: f64) -> String {
    match number.abs() {
        0.0 => "0".into(),
        magnitude @ 1e-3..1e9 => {
            format!("{number:.0$}", (3.0 - magnitude.log10().floor()).max(2.0) as usize)
        }
        _ => format!("{number:.2e}"),
    }
}

/// Quotes a user's `text`, truncated and with control characters escaped.
pub fn quote_text(text: impl Display) -> String {
    const MAX_CHARACTERS: usize = 60;
    let text = text.to_string();
    let mut escaped_text = String::new();
    for character in text.chars().take(MAX_CHARACTERS) {
        if character.is_control() {
            escaped_text.extend(character.escape_default());
        } else {
            escaped_text.push(character);
        }
    }
    format!(
        "\"{escaped_text}{}\"",
        if text.chars().nth(MAX_CHARACTERS).is_some() { "…" } else { "" }
    )
}

/// Quotes the first 16 `items`, and counts the rest.
pub fn format_quoted_list<T: Display>(items: &[T]) -> String {
    const MAX_ITEMS: usize = 16;
    let quoted_items = items.iter().take(MAX_ITEMS).map(quote_text).collect::<Vec<_>>().join(", ");
    match items.len().saturating_sub(MAX_ITEMS) {
        0 => quoted_items,
        omitted_count => format!("{quoted_items} and {} more", format_integer(omitted_count)),
    }
}

/// Joins `items` as "a", "a and b" or "a, b and c".
pub fn join_with_and(items: &[String]) -> String {
    match items {
        [leading_items @ .., last_item] if !leading_items.is_empty() => {
            format!("{} and {last_item}", leading_items.join(", "))
        }
        _ => items.concat(),
    }
}

/// Returns the candidate that `name` is probably a misspelling of.
pub(crate) fn find_closest_match<T: Display>(name: &str, candidates: &[T]) -> Option<String> {
    if name.parse::<f64>().is_ok() {
        return None;
    }
    let name = name.to_lowercase();
    let scored_candidates = candidates.iter().map(|candidate| {
        let text = candidate.to_string();
        (strsim::jaro_winkler(&name, &text.to_lowercase()), text)
    });
    scored_candidates
        .filter(|(score, _)| *score >= 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, text)| text)
}

/// Formats the hint for an unknown `name`: its closest match if there is one, and the `candidates`,
/// which are called `plural_noun`.
pub fn alternatives<T: Display>(name: &str, plural_noun: &str, candidates: &[T]) -> String {
    let candidate_description = format!("{plural_noun} are {}", format_quoted_list(candidates));
    match find_closest_match(name, candidates) {
        Some(closest_match) => {
            format!("did you mean {}? The {candidate_description}", quote_text(closest_match))
        }
        None => format!("the {candidate_description}"),
    }
}

/// Returns the one of `choices` that displays as `text`, ignoring letter case. `_` matches `-`.
///
/// # Errors
///
/// Fails, naming `option` and the choices, if none matches.
pub fn choose<T: Copy + Display>(option: &str, text: &str, choices: &[T]) -> Result<T> {
    let matching_choice = choices
        .iter()
        .find(|choice| choice.to_string().eq_ignore_ascii_case(&text.replace('_', "-")));
    matching_choice.copied().ok_or_else(|| {
        Error::usage(format!("`--{option}` cannot be {}", quote_text(text)))
            .with_hint(alternatives(text, "choices", choices))
    })
}

/// Replaces each `` `--some-option` `` in `message` by the result of `format_option`, which
/// receives the bare name: `some-option`.
pub fn respell_options(message: &str, format_option: impl Fn(&str) -> String) -> String {
    let mut segments = message.split("`--");
    let mut output = segments.next().unwrap_or_default().to_owned();
    for segment in segments {
        output += &match segment.split_once('`') {
            Some((option, suffix)) => format_option(option) + suffix,
            None => format!("`--{segment}"),
        };
    }
    output
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_have_plurals_and_thousands_separators() {
        assert_eq!(format_count(1, "state"), "1 state");
        assert_eq!(format_count(1_002_030, "row"), "1,002,030 rows");
    }

    #[test]
    fn only_complete_option_names_are_reformatted() {
        let message = respell_options("`--na-values` or `--by`, not `--x", |name| {
            name.replace('-', "_") + "="
        });
        assert_eq!(message, "na_values= or by=, not `--x");
    }

    #[test]
    fn only_a_close_name_is_suggested() {
        let columns = ["node", "subject_id"];
        assert_eq!(find_closest_match("subjct", &columns).as_deref(), Some("subject_id"));
        assert_eq!(find_closest_match("weight", &columns), None);
        assert_eq!(find_closest_match("100", &["10"]), None);
    }
}
