//! `srkit.json` in the npz archive of an SR, which describes the archive's arrays.
//!
//! Format 2 adds the array `graph_continuation`. An archive without it is written in format 1.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use srkit_core::Result;
use srkit_core::markov::GridLayout;
use srkit_core::table::Label;
use srkit_core::td::{Count, Trace};

use super::model_spec::{StoredLabel, restore_all, store_all, stored_enum};
use crate::format::header::{Format, FormatHeader};
use crate::format::json;
use crate::successor::{Rates, ResolvedSelection};

pub const FORMAT: Format = Format { kind: "successor", noun: "SR", version: 2 };

/// The description of an archive, as live types.
pub struct Description {
    pub summary: String,
    pub count: Count,
    pub trace: Trace,
    pub bidirectional: bool,
    pub probability: bool,
    pub reward_alpha: Option<f64>,
    pub terminal: Vec<Label>,
    pub by: Vec<String>,
    pub members: Vec<SuccessorMetadata>,
    pub view: ResolvedSelection,
    pub states: Arc<[Label]>,
    pub actions: Option<Arc<[Label]>>,
    pub columns: Option<Arc<[Label]>>,
    pub cells: Option<GridLayout>,
}

/// The group and the rates of one SR.
pub struct SuccessorMetadata {
    pub group: Vec<Label>,
    pub rates: Rates,
}

pub fn encode(description: &Description, has_continuation: bool) -> Result<Vec<u8>> {
    json::to_bytes(&StoredDescription {
        header: Format { version: if has_continuation { 2 } else { 1 }, ..FORMAT }.create_header(),
        summary: description.summary.clone(),
        count: description.count.into(),
        trace: description.trace.into(),
        bidirectional: description.bidirectional,
        probability: description.probability,
        reward_alpha: description.reward_alpha,
        terminal: store_all(&description.terminal),
        by: description.by.clone(),
        members: store_all(&description.members),
        view: match description.view.clone() {
            ResolvedSelection::Matrix => StoredView::Matrix,
            ResolvedSelection::Rows(indices) => StoredView::Rows(indices),
            ResolvedSelection::Columns(indices) => StoredView::Columns(indices),
            ResolvedSelection::Values => StoredView::Values,
        },
        states: store_all(&description.states),
        actions: description.actions.as_deref().map(store_all),
        columns: description.columns.as_deref().map(store_all),
        cells: description.cells.clone().map(|GridLayout { height, width, cell_indices }| {
            StoredGridLayout { height, width, of_state: cell_indices }
        }),
    })
}

/// Returns the stored form of `members` alone.
pub fn encode_members(members: &[SuccessorMetadata]) -> serde_json::Value {
    serde_json::json!(store_all::<_, StoredSuccessorMetadata>(members))
}

/// Returns the description in `bytes`.
///
/// # Errors
///
/// Fails if `bytes` are corrupt, are of another kind, or have a later format version.
pub fn decode(bytes: &[u8]) -> Result<Description> {
    let stored_description: StoredDescription = FORMAT.parse(bytes)?;
    Ok(Description {
        summary: stored_description.summary,
        count: stored_description.count.into(),
        trace: stored_description.trace.into(),
        bidirectional: stored_description.bidirectional,
        probability: stored_description.probability,
        reward_alpha: stored_description.reward_alpha,
        terminal: restore_all(stored_description.terminal),
        by: stored_description.by,
        members: restore_all(stored_description.members),
        view: match stored_description.view {
            StoredView::Matrix => ResolvedSelection::Matrix,
            StoredView::Rows(indices) => ResolvedSelection::Rows(indices),
            StoredView::Columns(indices) => ResolvedSelection::Columns(indices),
            StoredView::Values => ResolvedSelection::Values,
        },
        states: restore_all(stored_description.states).into(),
        actions: stored_description.actions.map(|labels| restore_all(labels).into()),
        columns: stored_description.columns.map(|labels| restore_all(labels).into()),
        cells: stored_description.cells.map(|StoredGridLayout { height, width, of_state }| {
            GridLayout { height, width, cell_indices: of_state }
        }),
    })
}

#[derive(Serialize, Deserialize)]
struct StoredDescription {
    #[serde(flatten)]
    header: FormatHeader,
    summary: String,
    count: StoredCount,
    trace: StoredTrace,
    bidirectional: bool,
    probability: bool,
    reward_alpha: Option<f64>,
    terminal: Vec<StoredLabel>,
    by: Vec<String>,
    members: Vec<StoredSuccessorMetadata>,
    view: StoredView,
    states: Vec<StoredLabel>,
    actions: Option<Vec<StoredLabel>>,
    columns: Option<Vec<StoredLabel>>,
    cells: Option<StoredGridLayout>,
}

stored_enum!(StoredCount, Count, { Current = "current", Next = "next" });
stored_enum!(StoredTrace, Trace, { Dutch = "dutch", Accumulating = "accumulating", Replacing = "replacing" });

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum StoredView {
    Matrix,
    Rows(Vec<usize>),
    Columns(Vec<usize>),
    Values,
}

#[derive(Serialize, Deserialize)]
struct StoredGridLayout {
    height: usize,
    width: usize,
    of_state: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
struct StoredSuccessorMetadata {
    group: Vec<StoredLabel>,
    alpha: Option<f64>,
    gamma: f64,
    lambda: Option<f64>,
}

impl From<&SuccessorMetadata> for StoredSuccessorMetadata {
    fn from(SuccessorMetadata { group, rates }: &SuccessorMetadata) -> Self {
        Self {
            group: store_all(group),
            alpha: rates.alpha,
            gamma: rates.gamma,
            lambda: rates.lambda,
        }
    }
}

impl From<StoredSuccessorMetadata> for SuccessorMetadata {
    fn from(
        StoredSuccessorMetadata { group, alpha, gamma, lambda }: StoredSuccessorMetadata,
    ) -> Self {
        Self { group: restore_all(group), rates: Rates { alpha, gamma, lambda } }
    }
}
