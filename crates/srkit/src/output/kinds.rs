//! The names of a result's tables and figures, which `--kind` selects.

use srkit_core::message::choose;
use srkit_core::{Error, Result};

/// The kinds of table and of figure that a result has.
///
/// The default value describes a result with a single, unnamed kind.
#[derive(Clone, Debug, Default)]
pub struct Kinds<'a> {
    /// The kinds of table.
    pub tables: Vec<&'a str>,
    /// The kinds of figure.
    pub figures: Vec<&'a str>,
    /// The table that is returned as a data frame if no kind is selected.
    pub default_table: &'a str,
    /// The table that is written to a file or a stream if no kind is selected.
    pub default_file_table: &'a str,
    /// The figure that is drawn if no kind is selected.
    pub default_figure: &'a str,
}

impl<'a> Kinds<'a> {
    /// Lists `tables` and `figures`. The first of each is the default.
    pub fn new(tables: Vec<&'a str>, figures: Vec<&'a str>) -> Self {
        let default_table = tables.first().copied().unwrap_or_default();
        let default_figure = figures.first().copied().unwrap_or_default();
        Self { tables, figures, default_table, default_file_table: default_table, default_figure }
    }

    /// Lists `names` that each have both a table and a figure. The first is the default.
    pub fn from_names(names: impl IntoIterator<Item = &'a str>) -> Self {
        let names: Vec<_> = names.into_iter().collect();
        Self::new(names.clone(), names)
    }
}

/// Returns the element of `kinds` whose name is `name`.
///
/// # Errors
///
/// Fails if there is none. The message states `requirement`, which is what the result would need
/// in order to have that kind, or else lists `kinds`.
pub(crate) fn parse_kind<'a>(
    name: &str,
    kinds: &[&'a str],
    requirement: Option<&str>,
) -> Result<&'a str> {
    if kinds.is_empty() {
        return Err(Error::usage("this result has only one kind, so `--kind` does not apply"));
    }
    if let Some(kind) = kinds.iter().find(|&&kind| kind == name) {
        return Ok(kind);
    }
    choose("kind", name, kinds).map_err(|error| match requirement {
        Some(requirement) => Error::usage(format!("`--kind` {name} needs {requirement}")),
        None => error,
    })
}
