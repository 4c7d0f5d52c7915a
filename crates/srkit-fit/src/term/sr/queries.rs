//! The entries of an SR that `sr(a, b)` reads.

use srkit_core::Result;
use srkit_core::dual::Dual;
use srkit_core::markov::States;

use super::config::{Readout, SuccessorConfig};
use crate::data::{SubjectTrials, Variable};
use crate::formula::Token;
use crate::term::call::TermCall;
use crate::term::definition::DescriptionContext;
use crate::term::sequence::Query;

/// The two columns of states, and how the entry between them is read.
#[derive(Debug)]
pub(super) struct PairQueries {
    pub config: SuccessorConfig,
    from_states: Variable<u32>,
    to_states: Variable<u32>,
    /// Whether M is averaged with its transpose.
    pub is_symmetric: bool,
}

impl PairQueries {
    /// Reads the arguments `tokens` and the settings of `call`. The error for an unknown label says
    /// that `states` come from `source_name`.
    pub fn read(
        call: &TermCall,
        tokens: [&Token; 2],
        states: &States,
        source_name: &str,
    ) -> Result<Self> {
        let [from_states, to_states] =
            tokens.map(|token| call.scope.read_state_indices(token, states, source_name));
        let readouts =
            [Readout::Probability, Readout::Counts, Readout::Surprisal, Readout::Entropy];
        Ok(Self {
            from_states: from_states?,
            to_states: to_states?,
            config: SuccessorConfig::read(call, states.len(), &readouts)?,
            is_symmetric: call.read_choice("symmetric", &[false, true])?,
        })
    }

    /// Whether a readout can depend on other columns of M than that of its second state.
    pub fn reads_all_columns(&self) -> bool {
        self.is_symmetric || self.config.reads_full_row()
    }

    /// Counts the columns of M that all subjects together read.
    pub fn count_columns(&self) -> usize {
        if self.reads_all_columns() {
            self.config.rule.state_count()
        } else {
            self.to_states.count_distinct_codes()
        }
    }

    pub fn varies_by_option(&self) -> bool {
        self.from_states.varies_by_option()
            || (self.to_states.varies_by_option() && self.config.readout != Readout::Entropy)
    }

    /// Returns the query of each slot of `trials`.
    pub fn list_queries(&self, trials: &SubjectTrials) -> Vec<Query> {
        let build_query = |(row, option)| Query {
            from_state: self.from_states.get(row, option),
            to_state: self.to_states.get(row, option),
        };
        trials.iterate_slots().map(build_query).collect()
    }

    /// Does what [`SuccessorConfig::compute_readout`] does, with the subject's `config`.
    #[inline(always)]
    pub fn compute_readout<const PARTS: usize>(
        &self,
        config: &SuccessorConfig,
        Query { from_state, to_state }: Query,
        gamma: Dual<PARTS>,
        get_entry: impl Fn(usize, usize) -> Dual<PARTS>,
    ) -> (Dual<PARTS>, bool) {
        config.compute_readout(from_state as usize, to_state as usize, gamma, |row, column| {
            let entry = get_entry(row, column);
            if self.is_symmetric { (entry + get_entry(column, row)) * 0.5 } else { entry }
        })
    }

    /// Returns the term's sentence in a methods section. `origin` says where the matrix came from.
    pub fn describe_term(&self, context: &DescriptionContext, mut origin: String) -> String {
        if self.is_symmetric {
            origin += ", and averaged with its transpose";
        }
        self.config.describe_term(context, &origin)
    }
}
