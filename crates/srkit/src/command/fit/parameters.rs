//! Parameter values that a user supplies.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use srkit_core::table::ColumnType;
use srkit_core::{Error, Result, Runner};
use srkit_files::ReadOptions;
use srkit_fit::{Model, Values};

use crate::input::lists::parse_pairs;
use crate::input::{Data, contains_name};

/// Values for a model's parameters.
pub enum Parameters {
    /// Values in memory.
    Values(Values),
    /// A table in the form of a fit's table of subjects, or with one row for all subjects.
    Table(Data),
}

impl FromStr for Parameters {
    type Err = Error;

    /// Parses a list such as `sr=-0.5,sigma=0.2`. Any other `text` is a file path.
    fn from_str(text: &str) -> Result<Self> {
        if !text.contains('=') || Path::new(text).is_file() {
            return Ok(Self::Table(Data::Files(vec![text.into()])));
        }
        let pairs = parse_pairs(text).map_err(|error| error.with_location("`--parameters`"))?;
        Ok(Self::Values(Values::Named(pairs)))
    }
}

impl Parameters {
    /// Returns the values for `model`, and the files that they were read from.
    ///
    /// # Errors
    ///
    /// The table cannot be read.
    pub fn read(self, model: &Model, runner: &Runner) -> Result<(Values, Vec<PathBuf>)> {
        let data = match self {
            Self::Values(values) => return Ok((values, Vec::new())),
            Self::Table(data) => data,
        };
        let names: Vec<String> =
            model.parameters().iter().map(|parameter| parameter.name.clone()).collect();
        let subject_columns = &model.spec().options.subject;
        let get_column_type = |name: &str| {
            if contains_name(subject_columns, name) { ColumnType::Labels } else { ColumnType::Any }
        };
        let input =
            data.read_all_columns(&names, &get_column_type, &ReadOptions::default(), runner)?;
        Ok((Values::Table(input.table), input.files))
    }
}
