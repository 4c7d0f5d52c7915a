//! Runs an analysis, and holds its result.

use std::io::Cursor;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;
use srkit_core::markov::States;
use srkit_core::table::Label;
use srkit_core::{Error, Result, Runner};
use srkit_files::npz::{self, METADATA_MEMBER};
use srkit_plot::Figure;

use super::kind::Question;
use super::options::{AnalyzeOptions, ResolvedAnalyzeOptions};
use super::result::{AnalysisResult, MatrixIndices};
use super::source::MapSource;
use super::{default, matrices, similarity, spectrum, subgoals};
use crate::format::header::Format;
use crate::input::Rewards;
use crate::output::{Archive, Kinds, Output, Report, ResultTable};
use crate::successor::Sweep;

const FORMAT: Format = Format { kind: "analysis", noun: "analysis", version: 1 };

/// The result of an analysis, for each SR of a sweep. Cloning is cheap.
#[derive(Clone)]
pub struct Analysis {
    sweep: Sweep,
    options: Arc<ResolvedAnalyzeOptions>,
    result: Arc<dyn AnalysisResult>,
}

/// Analyses each SR of `source`. A solved SR's full matrix is formed only on request.
///
/// # Errors
///
/// Fails if an option does not apply to `question`, or if the SR is over actions or lacks some
/// columns.
///
/// # Examples
///
/// ```
/// use srkit::{AnalyzeOptions, Question, Runner};
///
/// let runner = Runner::default();
/// let options = AnalyzeOptions::default();
/// let subgoals = srkit::analyze(Question::Subgoals, "four-rooms".into(), options, &runner)?;
/// assert_eq!(subgoals.report().of_kind(Some("doors"))?.table(&runner)?.row_count(), 4);
/// # Ok::<(), srkit::Error>(())
/// ```
pub fn analyze(
    question: Question,
    source: MapSource,
    mut options: AnalyzeOptions,
    runner: &Runner,
) -> Result<Analysis> {
    options.check(question)?;
    let mut sweep = source.open(std::mem::take(&mut options.solve), runner)?.with_full_matrices();
    if sweep[0].actions().is_some() || sweep[0].columns().len() < sweep[0].states().len() {
        return Err(Error::usage("an analysis needs an SR from every state to every state")
            .with_hint("learn it without `--action` and `--columns`"));
    }
    sweep.add_input_path(options.reward.as_ref().and_then(Rewards::path));
    let resolved_options = options.resolve(question, sweep[0].states(), runner)?;
    Analysis::new(sweep, resolved_options, runner)
}

impl Analysis {
    fn new(sweep: Sweep, options: ResolvedAnalyzeOptions, runner: &Runner) -> Result<Self> {
        let result: Arc<dyn AnalysisResult> = match options.question {
            Question::Fields => Arc::new(matrices::compute_place_fields(&sweep, &options, runner)?),
            Question::FirstOccupancy => {
                Arc::new(matrices::compute_first_occupancy(&sweep, &options, runner)?)
            }
            Question::Predecessors => {
                Arc::new(matrices::compute_predecessors(&sweep, &options, runner)?)
            }
            Question::Spectrum => Arc::new(spectrum::Spectra::new(&sweep, &options, runner)?),
            Question::Subgoals => Arc::new(subgoals::Subgoals::new(&sweep, &options, runner)?),
            Question::Similarity => {
                Arc::new(similarity::Similarities::new(&sweep, &options, runner)?)
            }
            Question::Default => {
                Arc::new(default::LinearMdpSolutions::new(&sweep, &options, None, runner)?)
            }
        };
        Ok(Self { sweep, options: Arc::new(options), result })
    }

    /// Returns a report of the tables, figures and arrays.
    pub fn report(&self) -> Report {
        Report::new(self.clone())
    }

    /// Plans again with a default representation, reusing its factorisations. A `reward` or
    /// `barriers` of `None` keeps its previous value.
    ///
    /// # Errors
    ///
    /// Fails if the analysis is not [`Question::Default`], or if `reward` or `barriers` is invalid.
    pub fn replan(
        &self,
        reward: Option<Rewards>,
        barriers: Option<&[[Label; 2]]>,
        runner: &Runner,
    ) -> Result<Self> {
        let states = self.sweep[0].states();
        let mut options = ResolvedAnalyzeOptions::clone(&self.options);
        if let Some(reward) = reward {
            options.rewards = reward.into_vector(states, runner)?;
        }
        if let Some(barriers) = barriers {
            options.barriers = super::options::resolve_barriers(barriers, states)?;
        }
        Ok(Self {
            result: self.result.replan(&self.sweep, &options, runner)?,
            options: Arc::new(options),
            sweep: self.sweep.clone(),
        })
    }

    /// Serialises the SRs and the options for another process.
    ///
    /// # Errors
    ///
    /// Fails if the SRs cannot be serialised.
    pub fn to_bytes(&self, runner: &Runner) -> Result<Vec<u8>> {
        let mut bytes = Cursor::new(Vec::new());
        let mut archive = npz::Writer::new(&mut bytes);
        archive.write_file(METADATA_MEMBER, json!(self.options).to_string().as_bytes())?;
        archive.write_file("sr.npz", &self.sweep.to_bytes(runner)?)?;
        archive.finish()?;
        Ok(bytes.into_inner())
    }

    /// Deserialises the output of [`Analysis::to_bytes`], and repeats the analysis.
    ///
    /// # Errors
    ///
    /// Fails if `bytes` are corrupt, or if the analysis fails.
    pub fn from_bytes(bytes: &[u8], runner: &Runner) -> Result<Self> {
        let mut archive = npz::Reader::new(Cursor::new(bytes))?;
        let options = serde_json::from_slice(&archive.read_file(METADATA_MEMBER)?)
            .map_err(|error| FORMAT.create_corrupt_file_error(error))?;
        Self::new(Sweep::from_bytes(&archive.read_file("sr.npz")?)?, options, runner)
    }
}

impl Output for Analysis {
    fn list_kinds(&self) -> Kinds<'_> {
        let kinds = self.options.question.kinds().iter().copied();
        Kinds::from_names(kinds.filter(|kind| self.result.has_kind(kind)))
    }

    fn input_paths(&self) -> &[PathBuf] {
        self.sweep.input_paths()
    }

    fn summary(&self) -> String {
        format!("{}; {}", self.sweep.summary(), self.result.format_summary())
    }

    fn build_table(&self, kind: &str, runner: &Runner) -> Result<ResultTable<'_>> {
        self.result.build_table(kind, &self.sweep, runner).map(Into::into)
    }

    fn draw_figure(&self, kind: &str, runner: &Runner) -> Result<Figure> {
        self.result.draw_figure(kind, &self.sweep, runner)
    }

    fn build_archive(&self, kind: &str, runner: &Runner) -> Result<Archive> {
        let states = self.sweep[0].states();
        let mut description = json!(FORMAT.create_header());
        description["summary"] = json!(self.summary());
        description["analysis"] = json!(self.options);
        description["members"] = self.sweep.encode_members();
        let mut labels = vec![("states", states.clone())];
        if let Some(MatrixIndices { rows, columns }) = self.result.get_matrix_indices() {
            labels.push(("rows", States::new(states.select(rows))?));
            labels.push(("columns", States::new(states.select(columns))?));
        }
        let arrays = self.result.build_arrays(kind, &self.sweep, runner)?;
        Ok(Archive { description, labels, arrays })
    }

    fn encode(&self, runner: &Runner) -> Result<Vec<u8>> {
        self.to_bytes(runner)
    }
}
