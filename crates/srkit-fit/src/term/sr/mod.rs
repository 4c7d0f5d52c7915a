//! `sr(s)` and `sr(a, b)`, which read a successor representation.

mod config;
mod matrix;
mod pair;
mod queries;
mod relearned;
mod sequential;

use srkit_core::Result;

use super::call::{TermCall, TermFunction, TermUsage};
use super::instance::Term;

pub(super) const FUNCTION: TermFunction = TermFunction {
    name: "sr",
    usages: &[
        TermUsage {
            signature: "sr(s)",
            summary: "what an SR that learns from the rows so far expected of this row's state",
        },
        TermUsage {
            signature: "sr(a, b)",
            summary: "the SR from a to b, solved on --graph or learned from --experience",
        },
    ],
    numeric_arguments: &[],
    column_settings: &["state"],
    is_sequential: |factor| factor.columns.len() != 2 || factor.get_setting("state").is_some(),
    build_term,
    #[cfg(test)]
    test_calls: &[
        "sr(state)",
        "sr(state, lambda=free, read=surprisal)",
        "sr(state, read=entropy, count=current, bidirectional=true)",
        "sr(state, read=error, gamma=0.5, init=zero)",
        "sr(option)",
        "sr(option, lambda=free, trace=replacing)",
        "sr(state, goal)",
        "sr(state, goal, symmetric=true, read=entropy, count=current)",
        "sr(option, goal, read=surprisal)",
        "sr(state, read=counts)",
        "sr(option, read=surprisal, normalise=row, init=identity)",
        "sr(option, goal, learn=true, state=state, read=counts)",
        "sr(goal, option, learn=true, state=state, count=current, normalise=row, symmetric=true)",
    ],
};

fn build_term(call: &TermCall) -> Result<Term> {
    match &call.factor.columns[..] {
        [states] => sequential::build_term(call, states),
        [from, to] if call.read_choice("learn", &[false, true])? => {
            relearned::build_term(call, [from, to])
        }
        [from, to] => pair::build_term(call, [from, to]),
        _ => Err(call.create_error("sr() takes one column of states, or two")),
    }
}
