//! The features of a world's states.

use std::collections::BTreeSet;

use srkit_core::markov::States;
use srkit_core::memory::Buffer;
use srkit_core::message::format_count;
use srkit_core::table::Label;
use srkit_core::{Error, Result, Runner};

use crate::input::{FeatureTable, TableSource, World};

/// The feature vector φ of each state.
pub struct WorldFeatures {
    pub names: States,
    /// One row per state.
    pub values: Buffer,
    /// For each feature, its weight if that is equal in every sampled task.
    pub fixed_weights: Vec<Option<f64>>,
}

impl WorldFeatures {
    /// Reads the features from `table`, in which an omitted state has zeros. Without one, they are
    /// one-hot over a maze's letters and digits, or else over the terminal states.
    pub fn new(world: &World, table: Option<TableSource>, runner: &Runner) -> Result<Self> {
        let mdp = world.task();
        let states = mdp.space().states();
        let features = if let Some(source) = table {
            let table = FeatureTable::read(source, None, runner)?;
            let row_indices = states
                .positions(table.states.labels())
                .map_err(|error| error.with_location("`--features`"))?;
            let feature_count = table.names.len();
            let mut features = Self::zeros(table.names, states)?;
            for (row_index, row) in row_indices.iter().zip(table.values.chunks(feature_count)) {
                features.values[row_index * feature_count..][..feature_count].copy_from_slice(row);
            }
            features
        } else if let Some(cell_symbols) = world.builder.get_state_markers(mdp) {
            let feature_symbols: BTreeSet<char> = cell_symbols
                .iter()
                .copied()
                .filter(|&symbol| symbol.is_alphanumeric() && symbol != 'S')
                .collect();
            let names = feature_symbols
                .iter()
                .map(|feature_symbol| Label::from(feature_symbol.to_string()))
                .collect();
            let mut features = Self::one_hot(names, states, |state| {
                feature_symbols
                    .iter()
                    .position(|&feature_symbol| feature_symbol == cell_symbols[state])
            })?;
            if feature_symbols.iter().any(|feature_symbol| feature_symbol.is_alphabetic()) {
                features.fixed_weights = feature_symbols
                    .iter()
                    .map(|feature_symbol| feature_symbol.to_digit(10).map(f64::from))
                    .collect();
            }
            features
        } else {
            let outcomes = mdp.list_non_terminal_pairs().flat_map(|pair| mdp.get_outcomes(pair));
            let mut terminal_states: BTreeSet<usize> =
                (0..states.len()).filter(|&state| mdp.is_terminal(state)).collect();
            terminal_states
                .extend(outcomes.filter(|outcome| outcome.terminates).map(|outcome| outcome.next));
            let terminal_states = Vec::from_iter(terminal_states);
            Self::one_hot(states.select(&terminal_states), states, |state| {
                terminal_states.binary_search(&state).ok()
            })?
        };
        match features
            .values
            .iter()
            .fold(0.0, |max_magnitude, value| value.abs().max(max_magnitude))
        {
            0.0 => Err(Error::data("no state has a feature")
                .with_hint("mark a maze with letters, or give a table of `--features`")),
            1e-100..1e100 => Ok(features),
            _ => Err(Error::data("the largest of the `--features` must be from 1e-100 to 1e100")),
        }
    }

    fn zeros(names: States, states: &States) -> Result<Self> {
        let describe_allocation = || {
            format!(
                "{} of {}",
                format_count(names.len(), "feature"),
                format_count(states.len(), "state")
            )
        };
        Ok(Self {
            values: Buffer::zeros(&[states.len(), names.len()], describe_allocation)?,
            fixed_weights: vec![None; names.len()],
            names,
        })
    }

    fn one_hot(
        names: Vec<Label>,
        states: &States,
        get_feature_index: impl Fn(usize) -> Option<usize>,
    ) -> Result<Self> {
        let feature_count = names.len();
        let mut features = Self::zeros(States::new(names)?, states)?;
        for state in 0..states.len() {
            if let Some(feature_index) = get_feature_index(state) {
                features.values[state * feature_count + feature_index] = 1.0;
            }
        }
        Ok(features)
    }

    /// Returns a bit mask for each state. If `has_collectible_objects`, each non-terminal state
    /// with a nonzero feature has its own bit. Every other mask is 0.
    pub fn assign_object_bits(
        &self,
        world: &World,
        has_collectible_objects: bool,
    ) -> Result<Vec<u64>> {
        let mut unused_bits = (0..u64::BITS).map(|shift| 1 << shift);
        let assign_bit = |(state, row): (usize, &[f64])| {
            let is_object = has_collectible_objects
                && !world.task().is_terminal(state)
                && row.iter().any(|&value| value != 0.0);
            if is_object { unused_bits.next() } else { Some(0) }
        };
        let assign_object_bits: Option<_> =
            self.values.chunks(self.names.len()).enumerate().map(assign_bit).collect();
        assign_object_bits.ok_or_else(|| {
            Error::data(
                "`--collect` takes at most 64 objects, and more states than that have features",
            )
        })
    }
}
