//! A finished recovery.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use srkit_core::message::format_count;
use srkit_core::{Error, Result, Runner};
use srkit_fit::{RecoveryResults, ReplicateResult};
use srkit_plot::{Figure, FigureFormat};

use super::figure::{draw_figure, has_figure_data};
use super::journal::{JOURNAL_FILE_NAME, Journal, create_mismatch_error};
use crate::format::recovery::{
    JournalContent, JournalHeader, decode_journal, encode_header, encode_replicate,
};
use crate::output::directory::{FileContent, OutputDirectory, ResultKind};
use crate::output::{Kinds, Output, Report, ResultTable, save_by_path_type};

/// The kinds of table and of figure that an output directory may hold.
const TABLE_KINDS: [&str; 8] =
    ["parameters", "replicates", "subjects", "confusion", "scores", "test", "null", "power"];
const FIGURE_KINDS: [&str; 5] = ["parameters", "replicates", "confusion", "test", "power"];

/// The results of fitting models to simulated data. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Recovery(Arc<RecoveryData>);

#[derive(Debug)]
struct RecoveryData {
    header: JournalHeader,
    results: RecoveryResults,
    /// The number of replicates that a previous run had finished.
    resumed_count: usize,
    input_paths: Vec<PathBuf>,
}

/// Loads the replicates of a recovery, finished or not, from its directory or its journal. Returns
/// `None` if `path` is neither.
///
/// # Errors
///
/// The journal cannot be read, or [`Recovery::from_bytes`] fails.
pub(crate) fn load_recovery(path: &Path) -> Result<Option<Recovery>> {
    let journal_path =
        if path.ends_with(JOURNAL_FILE_NAME) { path.into() } else { path.join(JOURNAL_FILE_NAME) };
    if !journal_path.is_file() {
        return Ok(None);
    }
    let bytes = std::fs::read(&journal_path).map_err(Error::from);
    let recovery = bytes.and_then(|bytes| Recovery::from_bytes(&bytes));
    recovery.map(Some).map_err(|error| error.with_location(journal_path.display()))
}

/// Checks that a recovery of `input_paths` can be written into the directory at `path`.
pub(super) fn open_output_directory(
    path: &Path,
    input_paths: &[PathBuf],
) -> Result<OutputDirectory> {
    let mut file_names = vec![JOURNAL_FILE_NAME.into()];
    file_names.extend(TABLE_KINDS.map(|kind| format!("{kind}.csv")));
    file_names.extend(FIGURE_KINDS.map(|kind| format!("{kind}.png")));
    OutputDirectory::new(path, ResultKind::Recovery, file_names, input_paths)
}

impl Recovery {
    pub(super) fn new(
        header: JournalHeader,
        replicates: Vec<ReplicateResult>,
        resumed_count: usize,
        input_paths: Vec<PathBuf>,
    ) -> Result<Self> {
        let results = RecoveryResults::new(header.metadata.clone(), replicates)?;
        Ok(Self(Arc::new(RecoveryData { header, results, resumed_count, input_paths })))
    }

    /// Returns the tables and figures. The first kind is the main result.
    pub fn report(&self) -> Report {
        Report::new(self.clone())
    }

    /// The seed, whether it was specified or random.
    pub fn seed(&self) -> u64 {
        self.0.results.metadata().seed
    }

    /// Returns the warnings about the generating parameters, the refits and their intervals.
    pub fn warnings(&self) -> Vec<String> {
        self.0.results.collect_warnings()
    }

    /// Writes the replicates, the tables and the figures into `directory`. The tables include any
    /// other replicates of the same recovery that it already holds.
    ///
    /// # Errors
    ///
    /// `directory` cannot be written, or holds another recovery.
    pub fn save(&self, directory: &Path, runner: &Runner) -> Result<()> {
        let RecoveryData { header, results, input_paths, .. } = &*self.0;
        open_output_directory(directory, input_paths)?;
        let (mut journal, saved_replicates) = match Journal::open_existing(directory)? {
            Some((journal, content)) => {
                let is_same_recovery = content.header.srkit_version == header.srkit_version
                    && content.header.fingerprint == header.fingerprint
                    && content.header.metadata.seed == header.metadata.seed;
                if !is_same_recovery {
                    return Err(create_mismatch_error(directory, "of something else"));
                }
                (journal, content.replicates)
            }
            None => (Journal::create(directory, header)?, Vec::new()),
        };
        let saved_jobs: BTreeSet<_> =
            saved_replicates.iter().map(|replicate| replicate.job).collect();
        for replicate in results.replicates() {
            if !saved_jobs.contains(&replicate.job) {
                journal.append_replicate(replicate)?;
            }
        }
        let replicates = [results.replicates(), &saved_replicates].concat();
        Self::new(header.clone(), replicates, 0, input_paths.clone())?
            .write_tables(directory, runner)
    }

    /// Returns the content of `recovery.jsonl`.
    ///
    /// # Errors
    ///
    /// The JSON serialiser fails.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = encode_header(&self.0.header)?;
        for replicate in self.0.results.replicates() {
            bytes.extend(encode_replicate(replicate)?);
        }
        Ok(bytes)
    }

    /// Deserialises the content of `recovery.jsonl`.
    ///
    /// # Errors
    ///
    /// `bytes` are corrupt, have a later format version, or hold no replicate with a successful
    /// fit.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let JournalContent { header, replicates } = decode_journal(bytes)?;
        Self::new(header, replicates, 0, Vec::new())
    }

    /// Writes the tables and the figures into `directory`, which already holds the journal.
    pub(super) fn write_tables(&self, directory: &Path, runner: &Runner) -> Result<()> {
        let output_directory = open_output_directory(directory, &self.0.input_paths)?;
        let results = &self.0.results;
        let available_kinds = results.list_table_kinds();
        let mut contents = vec![Some(FileContent::Journal)];
        for kind in TABLE_KINDS {
            let mut content = None;
            if available_kinds.contains(&kind) {
                content = Some(FileContent::Table(results.build_table(kind)?));
            }
            contents.push(content);
        }
        for kind in FIGURE_KINDS {
            let mut content = None;
            if available_kinds.contains(&kind) && has_figure_data(results, kind) {
                let png = draw_figure(results, kind)?.render(FigureFormat::Png)?;
                content = Some(FileContent::Bytes(png));
            }
            contents.push(content);
        }
        output_directory.write(contents, runner)
    }
}

impl Output for Recovery {
    fn list_kinds(&self) -> Kinds<'_> {
        Kinds::from_names(self.0.results.list_table_kinds())
    }

    fn get_kind_requirement(&self, kind: &str) -> Option<&'static str> {
        get_kind_requirement(kind)
    }

    fn input_paths(&self) -> &[PathBuf] {
        &self.0.input_paths
    }

    fn summary(&self) -> String {
        let mut summary = self.0.results.format_summary();
        if self.0.resumed_count > 0 {
            let data_sets = format_count(self.0.resumed_count, "data set");
            summary += &format!("; kept {data_sets} from an earlier run");
        }
        summary
    }

    fn build_table(&self, kind: &str, _runner: &Runner) -> Result<ResultTable<'_>> {
        self.0.results.build_table(kind).map(Into::into)
    }

    fn draw_figure(&self, kind: &str, _runner: &Runner) -> Result<Figure> {
        draw_figure(&self.0.results, kind)
    }

    fn list_warnings(&self) -> Vec<String> {
        self.warnings()
    }

    fn get_seed(&self) -> Option<u64> {
        Some(self.seed())
    }

    fn save_directory(&self, directory: &Path, runner: &Runner) -> Result<()> {
        Recovery::save(self, directory, runner)
    }

    /// Saves every table and figure if `path` denotes a directory, and otherwise one table.
    fn save(&self, path: &Path, runner: &Runner) -> Result<()> {
        save_by_path_type(self, path, runner)
    }

    fn encode(&self, _runner: &Runner) -> Result<Vec<u8>> {
        self.to_bytes()
    }
}

/// Returns what a recovery needs in order to have a table of this `kind`, for an error message.
pub(super) fn get_kind_requirement(kind: &str) -> Option<&'static str> {
    match kind {
        "confusion" | "scores" => Some("several fits"),
        "test" | "null" => Some("a fit, and `--test` or `--null`"),
        "power" => Some("one model, and `--sizes`"),
        "parameters" | "replicates" | "subjects" => {
            Some("`--sizes` in a test, which otherwise simulates only its null")
        }
        _ => None,
    }
}
