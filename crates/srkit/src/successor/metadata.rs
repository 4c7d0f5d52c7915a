//! The labels and settings that the SRs of a sweep share.

use std::path::PathBuf;
use std::sync::Arc;

use srkit_core::markov::{Graph, States};
use srkit_core::message::{format_count, format_quoted_list, quote_text};
use srkit_core::table::Label;
use srkit_core::td::{Count, Trace};

use crate::input::{InputSummary, describe_graph};

/// The labels and settings that all the SRs of one call share.
#[derive(Clone, Debug)]
pub(crate) struct SweepMetadata {
    pub states: States,
    pub actions: Option<States>,
    /// The states of the matrix's columns, if only a subset was learned.
    pub columns: Option<States>,
    /// The names of the input columns by which the data was grouped.
    pub group_columns: Vec<String>,
    pub count: Count,
    pub trace: Trace,
    pub bidirectional: bool,
    pub reward_alpha: Option<f64>,
    pub terminal: Vec<Label>,
    /// The graph that was solved, or on which figures are drawn.
    pub graph: Option<Arc<Graph>>,
    pub summary: SummarySource,
    /// The files that no output may replace.
    pub input_paths: Vec<PathBuf>,
}

/// The content of a summary. It is formatted lazily, since that takes as long as a small job.
#[derive(Clone, Debug)]
pub(crate) enum SummarySource {
    Data {
        input_summary: InputSummary,
        group_count: usize,
    },
    /// The name of the graph's source.
    Graph(String),
    Text(String),
}

impl SweepMetadata {
    /// Creates the metadata of an SR over `states`, with default settings and an empty summary.
    pub fn new(states: States) -> Self {
        Self {
            states,
            actions: None,
            columns: None,
            group_columns: Vec::new(),
            count: Count::default(),
            trace: Trace::default(),
            bidirectional: false,
            reward_alpha: None,
            terminal: Vec::new(),
            graph: None,
            summary: SummarySource::Text(String::new()),
            input_paths: Vec::new(),
        }
    }

    /// The number of matrix rows for each state: the number of actions, or 1 without actions.
    pub fn rows_per_state(&self) -> usize {
        self.actions.as_ref().map_or(1, States::len)
    }

    /// The states of the matrix's columns.
    pub fn column_states(&self) -> &States {
        self.columns.as_ref().unwrap_or(&self.states)
    }

    /// Formats one line that says what was read.
    pub fn format_summary(&self) -> String {
        match &self.summary {
            SummarySource::Data { input_summary, group_count } => {
                format!("{input_summary}; {}", self.format_dimensions(*group_count))
            }
            SummarySource::Graph(source) => {
                let graph = self.graph.as_deref().map(describe_graph).unwrap_or_default();
                format!("Read {graph} from {source}")
            }
            SummarySource::Text(text) => text.clone(),
        }
    }

    /// Formats the numbers of states, actions and groups.
    fn format_dimensions(&self, group_count: usize) -> String {
        let labels = self.states.labels();
        let format_label =
            |label: &Label| if label.is_text() { quote_text(label) } else { label.to_string() };
        let mut text = format!(
            "{} ({} to {})",
            format_count(labels.len(), "state"),
            format_label(&labels[0]),
            format_label(&labels[labels.len() - 1])
        );
        if let Some(actions) = &self.actions {
            text += &format!(", {}", format_count(actions.len(), "action"));
        }
        if !self.group_columns.is_empty() {
            let column_names = format_quoted_list(&self.group_columns);
            text += &format!(", {} by {column_names}", format_count(group_count, "group"));
        }
        text
    }
}
