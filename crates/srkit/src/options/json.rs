//! JSON values as keyword arguments, for tests and benchmarks. An input is given by its path.

use std::path::PathBuf;

use serde_json::Value;
use srkit_core::table::Label;
use srkit_core::{Error, Result};

use super::argument::Argument;
use crate::{Data, Fit, GraphSource, Init, Parameters, Rewards, TableSource, load_fit};

fn require_text(value: &Value) -> Result<&str> {
    value.as_str().ok_or_else(|| Error::usage(format!("{value} is not a string")))
}

impl Argument for Value {
    type Error = Error;
    type Text = String;

    const BOOLEAN_LITERALS: &str = "true or false";
    const MAPPING_NAME: &str = "an object";

    fn convert_error(error: Error) -> Error {
        error
    }

    fn format_source(&self) -> String {
        self.to_string()
    }

    fn is_null(&self) -> bool {
        Value::is_null(self)
    }

    fn as_f64(&self) -> Option<f64> {
        Value::as_f64(self)
    }

    fn as_u64(&self) -> Option<u64> {
        Value::as_u64(self)
    }

    fn as_bool(&self) -> Option<bool> {
        Value::as_bool(self)
    }

    fn as_text(&self) -> Option<String> {
        self.as_str().map(Into::into)
    }

    fn as_path(&self) -> Option<PathBuf> {
        self.as_str().map(Into::into)
    }

    fn as_entries(&self) -> Option<Vec<(Self, Self)>> {
        Some(
            self.as_object()?
                .iter()
                .map(|(key, value)| (key.as_str().into(), value.clone()))
                .collect(),
        )
    }

    fn to_items(&self) -> Result<Vec<Self>> {
        Ok(self.as_array().cloned().unwrap_or_else(|| vec![self.clone()]))
    }

    fn to_label(&self) -> Result<Label> {
        Ok(self.as_text().unwrap_or_else(|| self.to_string()).into())
    }

    fn to_data(&self) -> Result<Data> {
        Ok(Data::Files(vec![require_text(self)?.into()]))
    }

    fn to_table(&self) -> Result<TableSource> {
        Ok(TableSource::File(require_text(self)?.into()))
    }

    fn to_graph(&self) -> Result<GraphSource> {
        Ok(require_text(self)?.into())
    }

    fn to_rewards(&self) -> Result<Rewards> {
        Ok(Rewards::File(require_text(self)?.into()))
    }

    fn to_parameters(&self) -> Result<Parameters> {
        require_text(self)?.parse()
    }

    fn to_init(&self) -> Result<Init> {
        Ok(require_text(self)?.into())
    }

    fn to_named_fit(&self) -> Result<(String, Fit)> {
        let directory = require_text(self)?;
        Ok((directory.into(), load_fit(directory.as_ref())?))
    }
}
