//! `reproduce`: reruns published experiments. Each paper is one file.

mod barreto2017;
mod dayan1993;
#[cfg(feature = "deep")]
mod deep;
mod devaluation;
#[cfg(feature = "deep")]
mod kulkarni2016;
mod momennejad2017;
mod options;
mod paper;
mod reproduction;
mod russek2017;
mod stachenfeld2017;
mod statistics;
#[cfg(feature = "deep")]
mod zhang2017;
#[cfg(feature = "deep")]
mod zhu2017;

use srkit_core::message::{alternatives, format_count, quote_text};
use srkit_core::options::Options;
use srkit_core::random::resolve_seed;
use srkit_core::table::Label;
use srkit_core::{Error, Result, Runner};

use crate::output::Listing;
pub use options::ReproduceOptions;
use paper::Paper;
pub use reproduction::Reproduction;
use statistics::build_table;

const PAPERS: &[Paper] = &[
    russek2017::PAPER,
    momennejad2017::PAPER,
    devaluation::PAPER,
    dayan1993::PAPER,
    barreto2017::PAPER,
    stachenfeld2017::PAPER,
    #[cfg(feature = "deep")]
    kulkarni2016::PAPER,
    #[cfg(feature = "deep")]
    zhang2017::PAPER,
    #[cfg(feature = "deep")]
    zhu2017::PAPER,
];

/// Returns a table of `name,runs,result` for each paper that can be reproduced.
///
/// # Errors
///
/// Fails only if the table cannot be built.
pub fn papers() -> Result<Listing> {
    let rows: Vec<_> = PAPERS
        .iter()
        .map(|paper| {
            [
                paper.name.into(),
                Label::Int(paper.default_run_count as i64),
                paper.description.into(),
            ]
        })
        .collect();
    let summary = format!("These {} can be reproduced", format_count(PAPERS.len(), "result"));
    Ok(Listing {
        table: build_table(["name", "runs", "result"], &rows)?,
        summary,
        inputs: Vec::new(),
    })
}

/// Reruns one of the [`papers`]. A claim that does not hold is reported, and is not an error.
///
/// # Errors
///
/// Fails if `name` is unknown, if an option is out of range, or if the call is cancelled.
pub fn reproduce(name: &str, options: ReproduceOptions, runner: &Runner) -> Result<Reproduction> {
    let paper =
        PAPERS.iter().find(|paper| paper.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names: Vec<_> = PAPERS.iter().map(|paper| paper.name).collect();
            Error::usage(format!("there is no paper {}", quote_text(name)))
                .with_hint(alternatives(name, "papers", &names))
        })?;
    let (run_count, seed) =
        (options.runs.unwrap_or(paper.default_run_count), resolve_seed(options.seed)?);
    options.check_ranges()?;
    let mut reproduction = Reproduction::new(paper.name, run_count, seed);
    (paper.run_experiment)(&mut reproduction, runner)?;
    Ok(reproduction)
}
