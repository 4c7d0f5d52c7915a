use srkit::Trace;
use srkit::options::Options;

use super::*;

srkit_core::declare_options! {
    /// The options of a command that does not exist.
    #[derive(Default)]
    pub struct ExampleOptions {
        /// The number of chains.
        #[option(default = 4, range = 1..=64)]
        pub chains: Option<usize>,
        /// The decay rates.
        ///
        /// This paragraph is only for Rust.
        pub lambda: Vec<f64>,
        /// The trace, with `lambda`.
        #[option(python_help = "In Python.", r_help = "In R.")]
        pub trace: Option<Trace>,
    }
}

fn rewrite_example(source: &str, rewrite_definition: Rewriter) -> Result<String, String> {
    let mut lines: Vec<String> = source.lines().map(String::from).collect();
    rewrite_definition(&mut lines, 0, &Interface { specs: ExampleOptions::list_specs() })?;
    Ok(lines.join("\n"))
}

#[test]
fn committed_sources_are_current() {
    let project_directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let stale_files = find_stale_files(&project_directory).unwrap();
    let paths: Vec<_> = stale_files.iter().map(|(path, _)| path).collect();
    assert!(paths.is_empty(), "run scripts/generate to update {paths:?}");
}

#[test]
fn python_gains_new_options_and_loses_removed_ones() {
    let source = r#"from __future__ import annotations
def sample(
    data: Any,
    *,
    chains: str = "edited",
    removed: int | None = None,
    folder: Path | None = None,
    trace: str | None = None,
) -> None:
    """Sample.

    Args:
        data: Written by hand,
            on two lines.
        removed: Stale.

    Returns nothing.
    """"#;
    let expected = r#"from __future__ import annotations
from srkit._types import Numbers
def sample(
    data: Any,
    *,
    chains: int | None = None,
    lambda_: Numbers | None = None,
    folder: Path | None = None,
    trace: str | None = None,
) -> None:
    """Sample.

    Args:
        data: Written by hand,
            on two lines.
        chains: The number of chains. Must be from 1 to 64. Default: 4.
        lambda_: The decay rates. One value or several.
        trace: The trace, with `lambda_`. One of "dutch", "accumulating", "replacing". In Python.

    Returns nothing.
    """"#;
    assert_eq!(rewrite_example(source, python::rewrite_definition).unwrap(), expected);
    assert_eq!(rewrite_example(expected, python::rewrite_definition).unwrap(), expected);
    assert_eq!(ExampleOptions::default().chains(), 4);
}

#[test]
fn r_keeps_positional_order_and_appends_new_options() {
    let source = "#' Sample
#' @param data Written by hand.
#' @param removed Stale.
#' @returns Nothing.
sr_sample <- function(data, trace = NULL, removed = NULL,
                      formula = NULL, chains = NULL) {";
    let expected = r#"#' Sample
#' @param data Written by hand.
#' @param trace The trace, with `lambda`. One of "dutch", "accumulating", "replacing". In R.
#' @param chains The number of chains. Must be from 1 to 64. Default: 4.
#' @param lambda The decay rates. One value or several.
#' @returns Nothing.
sr_sample <- function(data, trace = NULL, formula = NULL, chains = NULL, lambda = NULL) {"#;
    assert_eq!(rewrite_example(source, r::rewrite_definition).unwrap(), expected);
    assert_eq!(rewrite_example(expected, r::rewrite_definition).unwrap(), expected);
}

#[test]
fn wrapped_line_never_starts_a_markdown_list() {
    let sentence = format!("{} to 1. Next", "x".repeat(96));
    let words = text::split_documentation(&[Some(&sentence)], None);
    assert_eq!(text::wrap_words(&words, "", "")[1], "to 1. Next");
}

#[test]
fn malformed_definition_is_an_error() {
    let error = rewrite_source(&format!("{MARKER}lern\n"), r::rewrite_definition).unwrap_err();
    assert_eq!(error, "there is no interface \"lern\"");
    let source = "def sample(\n    data: Any,\n) -> None:";
    let error = rewrite_example(source, python::rewrite_definition).unwrap_err();
    assert_eq!(error, "a line with only `*,` is missing");
}
