//! Parameter values that a user provides, resolved to one vector for each subject.

use srkit_core::markov::States;
use srkit_core::message::{format_count, format_quoted_list, quote_text};
use srkit_core::table::{Label, Table, find_column, find_columns_by_name};
use srkit_core::{Error, Result};

use super::definition::Model;
use super::subject::SubjectData;
use crate::data::{format_subject_name, to_label_column};

/// Parameter values, on the constrained (natural) scale.
#[derive(Clone, Debug)]
pub enum Values {
    /// In the order of [`Model::parameters`]: one vector for all subjects, or each subject's
    /// vector, concatenated.
    Listed(Vec<f64>),
    /// By name, for all subjects.
    Named(Vec<(String, f64)>),
    /// One column for each parameter. It has one row for all subjects, or the `subject` columns
    /// and a row for each subject.
    Table(Table),
}

impl Model {
    /// Returns each subject's parameter vector. Fails if a value is missing or out of range.
    pub(super) fn resolve_values(&self, values: &Values) -> Result<Vec<Vec<f64>>> {
        let vectors = self.expand_values(values)?;
        for (subject, vector) in self.subjects.iter().zip(&vectors) {
            self.check_subject_values(subject, vector, values)?;
        }
        Ok(vectors)
    }

    /// Returns each subject's parameter vector, or `None` if all of its values are missing. A
    /// table may have such rows, as that of a fit does for the subjects that it excluded.
    pub(crate) fn resolve_optional_values(&self, values: &Values) -> Result<Vec<Option<Vec<f64>>>> {
        let mut vectors = Vec::new();
        for (subject, vector) in self.subjects.iter().zip(self.expand_values(values)?) {
            let is_present = vector.is_empty() || vector.iter().any(|value| !value.is_nan());
            if is_present || !matches!(values, Values::Table(_)) {
                self.check_subject_values(subject, &vector, values)?;
            }
            vectors.push(is_present.then_some(vector));
        }
        Ok(vectors)
    }

    /// Returns each subject's parameter vector, without checking its values.
    fn expand_values(&self, values: &Values) -> Result<Vec<Vec<f64>>> {
        let (parameter_count, subject_count) = (self.parameters().len(), self.subjects.len());
        match values {
            Values::Listed(list) if list.len() == parameter_count => {
                Ok(vec![list.clone(); subject_count])
            }
            Values::Listed(list) if list.len() == parameter_count * subject_count => {
                Ok(list.chunks(parameter_count).map(<[f64]>::to_vec).collect())
            }
            Values::Listed(list) => Err(Error::usage(format!(
                "the model has {} and {}, but got {}",
                format_count(parameter_count, "parameter"),
                format_count(subject_count, "subject"),
                format_count(list.len(), "value")
            ))),
            Values::Named(pairs) => Ok(vec![self.order_named_values(pairs)?; subject_count]),
            Values::Table(table) => self.read_value_table(table),
        }
    }

    /// Fails if a parameter that `subject` uses is missing or out of range in `vector`, which was
    /// taken from `source`.
    fn check_subject_values(
        &self,
        subject: &SubjectData,
        vector: &[f64],
        source: &Values,
    ) -> Result<()> {
        let first_weight = self.layout.weight_range().start;
        // A level that the subject does not have needs no weight.
        let is_unused = |index: usize| {
            subject.scored_trials.is_empty()
                || (index >= first_weight && subject.is_always_zero(index - first_weight))
        };
        for (index, (parameter, &value)) in self.parameters().iter().zip(vector).enumerate() {
            if value.is_nan() && is_unused(index) {
                continue;
            }
            parameter.check_value(value).map_err(|error| match source {
                Values::Named(_) => error,
                Values::Listed(_) | Values::Table(_) => self.add_subject_context(subject, error),
            })?;
        }
        Ok(())
    }

    /// Converts `pairs` to a parameter vector. The last value of a repeated name is used.
    fn order_named_values(&self, pairs: &[(String, f64)]) -> Result<Vec<f64>> {
        let mut values = vec![None; self.parameters().len()];
        for (name, value) in pairs {
            values[self.layout.find_index(name)?] = Some(*value);
        }
        let missing_names: Vec<_> = (self.parameters().iter().zip(&values))
            .filter(|(_, value)| value.is_none())
            .map(|(parameter, _)| &parameter.name)
            .collect();
        if !missing_names.is_empty() {
            return Err(Error::usage(format!(
                "the parameters have no value for {}",
                format_quoted_list(&missing_names)
            )));
        }
        Ok(values.into_iter().flatten().collect())
    }

    /// Returns each subject's row of `table`, as a parameter vector.
    fn read_value_table(&self, table: &Table) -> Result<Vec<Vec<f64>>> {
        let (names, key_names) = (table.names(), &self.spec.options.subject);
        let get_column = |name: &str| {
            let index =
                find_column(&names, name).map_err(|error| error.with_location("the parameters"))?;
            Ok::<_, Error>(&table.columns()[index])
        };
        let mut columns = Vec::new();
        for parameter in self.parameters() {
            columns.push(
                get_column(&parameter.name)?
                    .1
                    .clone()
                    .into_numbers(&parameter.name, &table.row_locations)?,
            );
        }
        let get_row = |row: usize| columns.iter().map(|column| column[row]).collect::<Vec<_>>();
        if table.row_count() == 1
            && key_names.iter().all(|key| find_columns_by_name(&names, key).is_empty())
        {
            return Ok(vec![get_row(0); self.subjects.len()]);
        }
        if key_names.is_empty() {
            return Err(Error::usage("without `--subject`, the parameters must have one row"));
        }
        let key_columns = key_names
            .iter()
            .map(|key| get_column(key).map(to_label_column))
            .collect::<Result<Vec<_>>>()?;
        let format_row_key = |row| {
            let labels: Vec<_> =
                key_columns.iter().filter_map(|column| column.values.get(row).cloned()).collect();
            Label::from(format_subject_name(&labels))
        };
        let row_keys = States::new((0..table.row_count()).map(format_row_key).collect::<Vec<_>>())
            .map_err(|_| Error::data("the parameters list a subject twice"))?;
        let find_subject_row = |subject: &SubjectData| {
            let name = format_subject_name(&subject.labels);
            (row_keys.find(&name.as_str().into()).map(get_row)).ok_or_else(|| {
                Error::data(format!(
                    "the parameters have no row for the subject {}",
                    quote_text(name)
                ))
            })
        };
        self.subjects.iter().map(find_subject_row).collect()
    }
}
