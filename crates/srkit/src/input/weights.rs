//! Reads tables of reward weights: the reward for one unit of each feature.

use srkit_core::markov::States;
use srkit_core::message::{alternatives, format_count, quote_text};
use srkit_core::table::{ColumnType, Label};
use srkit_core::{Error, Result, Runner};

use super::TableSource;
use super::header::Header;

/// Returns the index of the feature called `name`, or an error that suggests the closest match.
pub(crate) fn find_feature(names: &States, name: &Label) -> Result<usize> {
    names.find(name).ok_or_else(|| {
        Error::data(format!("there is no feature {}", quote_text(name))).with_hint(alternatives(
            &name.to_string(),
            "features",
            names.labels(),
        ))
    })
}

/// The reward weight of each feature, in one or more contexts.
#[derive(Clone, Debug)]
pub(crate) struct WeightTable {
    /// The names of the contexts, or `None` if there is a single unnamed context.
    pub contexts: Option<States>,
    /// The weights, row-major with one row for each context.
    pub values: Vec<f64>,
}

impl WeightTable {
    /// Reads the columns `feature` and `weight`, and if present the column called `context`, whose
    /// values keep their order. An omitted feature has the weight 0. Without a `feature` column,
    /// each context lists every weight in order.
    pub fn read(
        source: TableSource,
        context: &str,
        features: &States,
        runner: &Runner,
    ) -> Result<Self> {
        let mut header = Header::read(source.open()?, &["weight"], runner)?;
        let has_contexts = header.has_column(context);
        // Any other column may be the feature column under a wrong name, which is then reported.
        let has_names =
            header.has_column("feature") || header.names().len() > 1 + usize::from(has_contexts);
        if has_names {
            header.request_column("feature", ColumnType::Labels)?;
        }
        header.request_column("weight", ColumnType::Numbers)?;
        if has_contexts {
            header.request_column(context, ColumnType::Labels)?;
        }
        let mut columns = header.into_columns(runner)?;
        let (names, weights) =
            (has_names.then(|| columns.take_labels().values), columns.take_numbers()?.values);
        let context_labels = has_contexts.then(|| columns.take_labels().values);
        let (mut contexts, mut weight_counts, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let hint = format!("give it one for each value of a column called {context}");
        let mut assign_row = |row: usize| {
            let context = context_labels
                .as_ref()
                .map_or(Some(&Label::Int(1)), |context_labels| context_labels.get(row));
            let name = names.as_ref().map(|names| names.get(row));
            let (Some(context), false) = (context, weights[row].is_nan() || name == Some(None))
            else {
                return Err(Error::data("a cell is missing"));
            };
            if weights[row].abs() > 1e100 {
                return Err(Error::data("a weight must be a finite number under 1e100"));
            }
            let index = contexts
                .iter()
                .rposition(|existing_context| existing_context == context)
                .unwrap_or(contexts.len());
            if index == contexts.len() {
                contexts.push(context.clone());
            }
            weight_counts.resize(contexts.len(), 0);
            values.resize(contexts.len() * features.len(), None);
            let feature_index = name
                .flatten()
                .map_or(Ok(weight_counts[index]), |name| find_feature(features, name))?;
            weight_counts[index] += 1;
            match values[index * features.len()..][..features.len()]
                .get_mut(feature_index)
                .and_then(|value| value.replace(weights[row]))
            {
                Some(_) => Err(Error::data(format!(
                    "the feature {} has two weights",
                    quote_text(&features.labels()[feature_index])
                ))
                .with_hint(&hint)),
                None => Ok(()),
            }
        };
        for row in 0..columns.row_count {
            assign_row(row).map_err(|error| {
                error.with_location(columns.row_locations.format_row_location(row))
            })?;
        }
        match weight_counts
            .into_iter()
            .find(|&weight_count| !has_names && weight_count != features.len())
        {
            Some(weight_count) => {
                let message = format!(
                    "{} given for {}",
                    format_count(weight_count, "weight"),
                    format_count(features.len(), "feature")
                );
                Err(Error::data(message).with_hint("give one for each, or name their features"))
            }
            None if values.is_empty() => Err(Error::data("there are no weights")),
            None => Ok(Self {
                contexts: has_contexts.then(|| States::new(contexts)).transpose()?,
                values: values.into_iter().map(Option::unwrap_or_default).collect(),
            }),
        }
    }
}
