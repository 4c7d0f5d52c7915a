//! Reads a sweep from an npz archive.

use std::fs::File;
use std::io::{BufReader, Cursor, Read, Seek};
use std::path::Path;
use std::sync::Arc;

use srkit_core::exact::Solver;
use srkit_core::markov::{Chain, Graph, GridLayout, Sparse, States};
use srkit_core::td::Setting;
use srkit_core::{Error, Result};
use srkit_files::TableFormat;
use srkit_files::npz::{self, METADATA_MEMBER};

use crate::format::successor::{self, Description, FORMAT, SuccessorMetadata};
use crate::output::Matrix;
use crate::successor::metadata::{SummarySource, SweepMetadata};
use crate::successor::rates::{Rates, check_probability};
use crate::successor::representation::Successor;
use crate::successor::sweep::Sweep;
use crate::successor::view::ResolvedSelection;

/// Opens the SRs in the npz file at `path`.
///
/// # Errors
///
/// Fails if the file cannot be read, is corrupt, or has a later format version.
pub fn load(path: &Path) -> Result<Sweep> {
    read_file(path).map_err(|error| error.with_location(path.display()))
}

fn read_file(path: &Path) -> Result<Sweep> {
    if TableFormat::from_extension(&srkit_files::get_extension(path)).is_some() {
        let message = "a table does not record how its SR was counted, so it cannot be loaded";
        return Err(Error::usage(message).with_hint("save the SR as .npz"));
    }
    read_sweep(BufReader::new(File::open(path)?))
}

impl Sweep {
    /// Reads the content of an npz file.
    ///
    /// # Errors
    ///
    /// Fails if `bytes` are corrupt, or have a later format version.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        read_sweep(Cursor::new(bytes))
    }
}

fn read_sweep(reader: impl Read + Seek) -> Result<Sweep> {
    let mut archive = npz::Reader::new(reader)?;
    let description = successor::decode(&archive.read_file(METADATA_MEMBER)?)?;
    if !is_consistent(&description, archive.has_array("rewards")) {
        return Err(FORMAT.create_corrupt_file_error("its parts disagree"));
    }
    let states = States::new(description.states)?;
    let graph = read_graph(&mut archive, &states, description.cells)?;
    let metadata = Arc::new(SweepMetadata {
        states,
        actions: description.actions.map(States::new).transpose()?,
        columns: description.columns.map(States::new).transpose()?,
        group_columns: description.by,
        count: description.count,
        trace: description.trace,
        bidirectional: description.bidirectional,
        reward_alpha: description.reward_alpha,
        terminal: description.terminal,
        graph,
        summary: SummarySource::Text(description.summary),
        input_paths: Vec::new(),
    });
    let members =
        read_members(&mut archive, &metadata, description.members, description.probability)?;
    Ok(Sweep { members, view: description.view })
}

/// Reads the matrix and the rewards of each of `stored_members`, or else creates its solver.
fn read_members(
    archive: &mut npz::Reader<impl Read + Seek>,
    metadata: &Arc<SweepMetadata>,
    stored_members: Vec<SuccessorMetadata>,
    is_probability: bool,
) -> Result<Vec<Successor>> {
    let member_count = stored_members.len();
    let state_count = metadata.states.len();
    let matrix_shape =
        [member_count, state_count, metadata.rows_per_state(), metadata.column_states().len()];
    let matrices = read_matrices(archive, "matrix", &matrix_shape)?;
    let rewards = read_matrices(archive, "rewards", &[member_count, state_count])?;
    let chain = match &metadata.graph {
        Some(graph) if stored_members[0].rates.alpha.is_none() => {
            let terminal_mask = metadata.states.create_mask(&metadata.terminal)?;
            Some(Arc::new(Chain::new(graph.clone(), &terminal_mask)?))
        }
        _ => None,
    };

    let mut members = Vec::with_capacity(member_count);
    for (index, SuccessorMetadata { group, rates }) in stored_members.into_iter().enumerate() {
        let mut member = match (&chain, matrices.get(index)) {
            (Some(chain), _) => {
                let solver = Solver::new(chain.clone(), rates.gamma, metadata.count)?;
                Successor::from_solver(metadata.clone(), rates, solver, is_probability)
            }
            (None, Some(matrix)) => {
                let counts = if is_probability {
                    matrix.map_values(|value| value / rates.compute_scale_factor(true))?
                } else {
                    matrix.clone()
                };
                Successor::from_counts(metadata.clone(), group, rates, counts, None, is_probability)
            }
            (None, None) => return Err(FORMAT.create_corrupt_file_error("it has no matrix")),
        };
        member.rewards = rewards.get(index).map(|rewards| rewards[..].into());
        if let Some(matrix) = matrices.get(index) {
            member.matrix_cache = Some(Arc::new(matrix.clone().into()));
        }
        members.push(member);
    }
    Ok(members)
}

/// Splits the array `name` along the first axis of `shape`. An absent array has no matrices.
fn read_matrices(
    archive: &mut npz::Reader<impl Read + Seek>,
    name: &str,
    shape: &[usize],
) -> Result<Vec<Matrix>> {
    if !archive.has_array(name) {
        return Ok(Vec::new());
    }
    Ok(Matrix::split_buffer(archive.read_buffer(name, shape)?, shape[0]).collect())
}

/// Reads the graph over `states`, if the archive has one.
fn read_graph(
    archive: &mut npz::Reader<impl Read + Seek>,
    states: &States,
    maze_layout: Option<GridLayout>,
) -> Result<Option<Arc<Graph>>> {
    if !archive.has_array("graph_starts") {
        return Ok(None);
    }
    let row_starts = archive.read_array("graph_starts")?;
    let targets = archive.read_array("graph_targets")?;
    let weights = if archive.has_array("graph_weights") {
        archive.read_array("graph_weights")?
    } else {
        vec![1.0; targets.len()]
    };
    let mut graph = Graph::new(states.clone(), Sparse::from_rows(row_starts, targets, &weights)?)?;
    if archive.has_array("graph_continuation") {
        graph = graph.with_continuation(archive.read_array("graph_continuation")?)?;
    }
    if let Some(maze_layout) = maze_layout {
        graph = graph.with_cells(maze_layout)?;
    }
    Ok(Some(Arc::new(graph)))
}

/// Whether `description` satisfies the invariants of a [`Sweep`].
fn is_consistent(description: &Description, has_rewards: bool) -> bool {
    let Description { members, states, actions, columns, by: group_columns, .. } = description;
    let Some(first_member) = members.first() else { return false };
    let list_rate_names = |rates: Rates| rates.iter_named().map(|rate| rate.name);
    let is_valid_member = |SuccessorMetadata { group, rates }: &SuccessorMetadata| {
        let setting = Setting {
            alpha: rates.alpha.unwrap_or(1.0),
            gamma: rates.gamma,
            lambda: rates.lambda.unwrap_or(0.0),
        };
        setting.check(description.bidirectional).is_ok()
            && check_probability(description.probability, rates.gamma).is_ok()
            && group.len() == group_columns.len()
            && list_rate_names(*rates).eq(list_rate_names(first_member.rates))
    };
    let are_valid_indices = |indices: &[usize], length: usize| {
        !indices.is_empty() && indices.iter().all(|&index| index < length)
    };
    let is_valid_view = match &description.view {
        ResolvedSelection::Matrix => true,
        ResolvedSelection::Rows(indices) => are_valid_indices(indices, states.len()),
        ResolvedSelection::Columns(indices) => {
            are_valid_indices(indices, columns.as_ref().unwrap_or(states).len())
        }
        ResolvedSelection::Values => has_rewards,
    };
    let is_learned = first_member.rates.alpha.is_some();
    let needs_learning = actions.is_some() || columns.is_some() || !group_columns.is_empty();
    let has_empty_axis = actions.iter().chain(columns).chain([states]).any(|axis| axis.is_empty());
    members.iter().all(is_valid_member)
        && is_valid_view
        && (is_learned || !needs_learning)
        && !has_empty_axis
}
