//! R's values as keyword arguments.
//!
//! The package's `convert.R` has already distinguished frames, matrices and graphs. It passes each
//! input as a tagged list: a tag, and then the parts of the input.

use std::path::PathBuf;

use extendr_api::prelude::*;
use srkit::options::{Argument, Keywords};
use srkit::table::{Categorical, Column, Label};
use srkit::{
    AttributedGraph, Data, Error, FeatureData, Fit, Graph, GraphSource, Init, Parameters, Result,
    Rewards, Runner, Sparse, Start, States, TableSource, Values,
};

use crate::call::call_with_progress;
use crate::columns::{Frame, extract_column};
use crate::handle::extract_result;

pub type RKeywords = Keywords<RArgument>;

/// Calls `operation` with the keyword arguments in `options`, on the number of threads that they
/// set.
pub fn call_with_keywords(
    options: List,
    callback: Function,
    operation: impl FnOnce(RKeywords, &Runner) -> Result<Robj>,
) -> List {
    let keywords = RKeywords::new(options);
    let thread_count = keywords.as_ref().ok().and_then(RKeywords::threads);
    call_with_progress(callback, thread_count, |runner| operation(keywords?, runner))
}

/// An R object as the value of an argument.
pub struct RArgument(pub Robj);

impl From<List> for RArgument {
    fn from(list: List) -> Self {
        Self(list.into())
    }
}

impl RArgument {
    /// Converts a tagged list by calling `convert_parts` with its tag and its parts. If that
    /// returns `None`, the error says that the value is not `expected_type`.
    fn convert_tagged<T>(
        &self,
        expected_type: &str,
        convert_parts: impl FnOnce(&str, &[Robj]) -> Option<Result<T>>,
    ) -> Result<T> {
        let items: Vec<_> =
            self.0.as_list().map(|list| list.values().collect()).unwrap_or_default();
        let result =
            items.split_first().and_then(|(tag, parts)| convert_parts(tag.as_str()?, parts));
        result
            .unwrap_or_else(|| Err(Error::usage(format!("this cannot be read as {expected_type}"))))
    }

    /// Converts features or positions. A matrix, which has a column for each sample, is borrowed.
    pub fn to_feature_data(&self) -> Result<FeatureData<'_>> {
        self.convert_tagged("features or positions", |tag, parts| match (tag, parts) {
            ("matrix", [matrix, lengths]) => Some(Ok(FeatureData::Episodes(
                extendr_api::AsTypedSlice::as_typed_slice(matrix)?,
                matrix.nrows(),
                extract_lengths(lengths)?,
            ))),
            _ => Some(self.to_data().map(FeatureData::Data)),
        })
    }

    /// Returns the value if it has length 1, and is neither `NA` nor a factor.
    fn as_scalar(&self) -> Option<&Robj> {
        let value = &self.0;
        (value.len() == 1 && !value.is_na() && !value.is_factor()).then_some(value)
    }
}

fn extract_lengths(lengths: &Robj) -> Option<Vec<usize>> {
    Some(lengths.as_integer_slice()?.iter().map(|&length| length as usize).collect())
}

fn extract_categorical(vector: &Robj) -> Option<Categorical> {
    extract_column(vector).map(Column::into_labels)
}

fn extract_named_numbers(names: &Robj, numbers: &Robj) -> Option<Vec<(String, f64)>> {
    Some(names.as_string_vector()?.into_iter().zip(numbers.as_real_vector()?).collect())
}

/// Pairs the one-based indices in `from` and `to`, and makes them zero-based.
fn extract_edges(from: &Robj, to: &Robj) -> Option<Vec<(u32, u32)>> {
    if from.is_empty() {
        return Some(Vec::new());
    }
    let pairs = from.as_integer_slice()?.iter().zip(to.as_integer_slice()?);
    Some(pairs.map(|(&from, &to)| (from as u32 - 1, to as u32 - 1)).collect())
}

fn build_graph(labels: &Robj, weights: Result<Sparse>, is_directed: &Robj) -> Result<GraphSource> {
    let graph = Graph::new(States::new(RArgument(labels.clone()).to_labels()?)?, weights?)?;
    Ok(GraphSource::Graph(graph.directed(is_directed.as_bool() == Some(true))))
}

impl Argument for RArgument {
    type Error = Error;
    type Text = String;

    const BOOLEAN_LITERALS: &'static str = "TRUE or FALSE";
    const MAPPING_NAME: &'static str = "a named list";

    fn convert_error(error: Error) -> Error {
        error
    }

    fn format_source(&self) -> String {
        // Wrapping a symbol or a call in a list prevents its evaluation.
        let source_code =
            call!("base::vapply", list!(&self.0), lang!("::", sym!(base), sym!(deparse1)), "").ok();
        source_code.and_then(|source_code| source_code.as_str().map(Into::into)).unwrap_or_default()
    }

    fn is_null(&self) -> bool {
        self.0.is_null()
    }

    fn as_f64(&self) -> Option<f64> {
        self.as_scalar()
            .and_then(|value| value.as_real().or_else(|| value.as_integer().map(f64::from)))
    }

    fn as_u64(&self) -> Option<u64> {
        let number = self.as_f64().or_else(|| self.as_bool().map(f64::from))?;
        // R code usually passes integers as doubles, and 100 * 1.1 is not exactly 110.
        let is_integral = (number - number.round()).abs() < 1e-7;
        (is_integral && (0.0..u64::MAX as f64).contains(&number)).then_some(number.round() as u64)
    }

    fn as_bool(&self) -> Option<bool> {
        self.as_scalar()?.as_bool()
    }

    fn as_text(&self) -> Option<String> {
        Some(String::from_utf8_lossy(self.as_scalar()?.as_str()?.as_bytes()).into())
    }

    fn as_path(&self) -> Option<PathBuf> {
        self.as_text().map(Into::into)
    }

    fn to_items(&self) -> Result<Vec<Self>> {
        let list = if self.0.is_vector_atomic() {
            call!("base::as.list", &self.0).ok().and_then(|list| list.as_list())
        } else {
            self.0.as_list()
        };
        Ok(match list {
            Some(list) => list.values().map(Self).collect(),
            None => vec![Self(self.0.clone())],
        })
    }

    fn as_entries(&self) -> Option<Vec<(Self, Self)>> {
        let names: Vec<_> = if self.0.is_empty() { Vec::new() } else { self.0.names()?.collect() };
        Some(names.into_iter().map(|name| Self(name.into())).zip(self.to_items().ok()?).collect())
    }

    fn to_label(&self) -> Result<Label> {
        let label = extract_categorical(&self.0)
            .filter(|_| self.0.len() == 1)
            .and_then(|column| column.get(0).cloned());
        label.ok_or_else(|| {
            Error::usage(format!(
                "{} cannot name a state; use one number or string",
                self.format_source()
            ))
        })
    }

    fn to_labels(&self) -> Result<Vec<Label>> {
        let Some(column) = extract_categorical(&self.0) else {
            return self.to_items()?.iter().map(Self::to_label).collect();
        };
        let labels: Option<_> = (0..self.0.len()).map(|row| column.get(row).cloned()).collect();
        labels.ok_or_else(|| Error::usage("NA is a missing value, so it cannot name a state"))
    }

    fn to_data(&self) -> Result<Data> {
        self.convert_tagged("data", |tag, parts| {
            Some(Ok(match (tag, parts) {
                ("files", [paths]) => Data::Files(paths.as_str_iter()?.map(Into::into).collect()),
                ("table", [names, callback]) => Data::Table(Frame::new(names, callback)?),
                ("sequence", [states]) => Data::Sequence(extract_categorical(states)?),
                ("episodes", [states, lengths]) => {
                    Data::Episodes(extract_categorical(states)?, extract_lengths(lengths)?)
                }
                _ => return None,
            }))
        })
    }

    fn to_table(&self) -> Result<TableSource> {
        match self.to_data()? {
            Data::Table(table) => Ok(TableSource::Table(table)),
            Data::Files(mut paths) if paths.len() == 1 => Ok(TableSource::File(paths.remove(0))),
            _ => Err(Error::usage("this must be a data frame, or the path of one")),
        }
    }

    fn to_graph(&self) -> Result<GraphSource> {
        self.convert_tagged("a graph", |tag, parts| match (tag, parts) {
            ("text", [text]) => Some(Ok(text.as_str()?.into())),
            ("table", [names, callback]) => {
                Some(Ok(GraphSource::Table(Frame::new(names, callback)?)))
            }
            ("dense", [labels, weights, directed]) => Some(build_graph(
                labels,
                Sparse::from_dense(labels.len(), weights.as_real_slice()?),
                directed,
            )),
            ("edges", [labels, from, to, weights, directed]) => {
                let edges = extract_edges(from, to)?.into_iter().zip(weights.as_real_slice()?);
                let edges = edges.map(|((from, to), &weight)| (from, to, weight));
                Some(build_graph(
                    labels,
                    Sparse::from_edges(labels.len(), edges.collect()),
                    directed,
                ))
            }
            ("attributed", [labels, from, to, directed, names, callback]) => {
                let edges = extract_edges(from, to)?;
                let is_directed = directed.as_bool()?;
                let attributes = Frame::new(names, callback)?;
                let states = RArgument(labels.clone()).to_labels().and_then(States::new);
                Some(states.map(|states| {
                    GraphSource::Attributed(AttributedGraph {
                        states,
                        edges,
                        is_directed,
                        attributes,
                    })
                }))
            }
            _ => None,
        })
    }

    fn to_rewards(&self) -> Result<Rewards> {
        self.convert_tagged("rewards", |tag, parts| match (tag, parts) {
            ("named", [states, rewards]) => Some(Ok(Rewards::Named(
                extract_named_numbers(states, rewards)?
                    .into_iter()
                    .map(|(state, reward)| (state.into(), reward))
                    .collect(),
            ))),
            ("vector", [rewards]) => Some(Ok(Rewards::Vector(rewards.as_real_vector()?))),
            _ => Some(self.to_table().map(|table| match table {
                TableSource::File(path) => Rewards::File(path),
                TableSource::Table(table) => Rewards::Table(table),
            })),
        })
    }

    fn to_parameters(&self) -> Result<Parameters> {
        self.convert_tagged("parameters", |tag, parts| match (tag, parts) {
            ("named", [names, values]) => {
                Some(Ok(Parameters::Values(Values::Named(extract_named_numbers(names, values)?))))
            }
            ("vector", [values]) => {
                Some(Ok(Parameters::Values(Values::Listed(values.as_real_vector()?))))
            }
            _ => Some(self.to_data().map(Parameters::Table)),
        })
    }

    fn to_init(&self) -> Result<Init> {
        let init = match (extract_result(&self.0), self.as_text()) {
            (Some(sweep), _) => Some(Init::Saved(sweep)),
            (_, Some(text)) => Some(text.as_str().into()),
            _ if self.0.is_matrix() => self.0.as_real_vector().map(Init::Matrix),
            _ => self.as_f64().map(|number| Init::Start(Start::Constant(number))),
        };
        init.ok_or_else(|| Error::usage("`--init` must be a name, a number, a matrix or an SR"))
    }

    fn to_named_fit(&self) -> Result<(String, Fit)> {
        self.convert_tagged("a fit", |name, parts| {
            Some(Ok((name.into(), extract_result(parts.first()?)?)))
        })
    }
}
