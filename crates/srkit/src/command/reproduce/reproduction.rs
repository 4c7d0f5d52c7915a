//! The result of `reproduce`.

use super::statistics::build_table;
use crate::format::json;
use crate::output::directory::{FileContent, OutputDirectory, ResultKind};
use crate::output::text::format_head;
use crate::output::{Kinds, Output, ResultTable};
use serde::{Deserialize, Serialize};
use srkit_core::message::format_count;
use srkit_core::table::Table;
use srkit_core::{Error, Result, Runner, TaskContext};
use srkit_plot::{Figure, FigureFormat};
use std::path::{Path, PathBuf};

const CLAIMS_FILE_NAME: &str = "claims.csv";

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Claim {
    claim: String,
    published: String,
    measured: String,
    holds: bool,
}

/// A paper's claims and the corresponding measurements, with tables and figures.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reproduction {
    name: String,
    pub(super) runs: usize,
    /// The seed, whether it was provided or generated.
    pub seed: u64,
    claims: Vec<Claim>,
    /// The other tables, by name.
    pub tables: Vec<(String, Table)>,
    /// The figures, by name.
    pub figures: Vec<(String, Figure)>,
}

impl Reproduction {
    pub(super) fn new(name: &str, run_count: usize, seed: u64) -> Self {
        Self {
            name: name.into(),
            runs: run_count,
            seed,
            claims: Vec::new(),
            tables: Vec::new(),
            figures: Vec::new(),
        }
    }

    /// Returns a table of `claim,published,measured,holds`.
    ///
    /// # Errors
    ///
    /// Fails only if the table cannot be built.
    pub fn claims(&self) -> Result<Table> {
        let build_row = |Claim { claim, published, measured, holds }: Claim| {
            [claim.into(), published.into(), measured.into(), holds.into()]
        };
        build_table(
            ["claim", "published", "measured", "holds"],
            &self.claims.iter().cloned().map(build_row).collect::<Vec<_>>(),
        )
    }

    /// Checks that a reproduction can be saved in the directory `path`.
    ///
    /// # Errors
    ///
    /// Fails if the directory cannot be written, or holds a `claims.csv` that srkit did not write.
    pub fn check_output_directory(path: &Path) -> Result<()> {
        OutputDirectory::new(path, ResultKind::Reproduction, vec![CLAIMS_FILE_NAME.into()], &[])
            .map(drop)
    }

    /// Writes `claims.csv`, each other table as CSV, and each figure as PNG and PDF.
    ///
    /// # Errors
    ///
    /// Fails if the directory cannot be written, or if that would replace a file that srkit did not
    /// write.
    pub fn save_folder(&self, path: &Path, runner: &Runner) -> Result<()> {
        let mut files = vec![(CLAIMS_FILE_NAME.into(), FileContent::Table(self.claims()?))];
        files.extend(
            self.tables
                .iter()
                .map(|(name, table)| (format!("{name}.csv"), FileContent::Table(table.clone()))),
        );
        for (name, figure) in &self.figures {
            files.push((
                format!("{name}.png"),
                FileContent::Bytes(figure.render(FigureFormat::Png)?),
            ));
            files.push((
                format!("{name}.pdf"),
                FileContent::Bytes(figure.render(FigureFormat::Pdf)?),
            ));
        }
        let (names, contents): (_, Vec<_>) =
            files.into_iter().map(|(name, content)| (name, Some(content))).unzip();
        OutputDirectory::new(path, ResultKind::Reproduction, names, &[])?.write(contents, runner)
    }

    /// Serialises the result, to send it to another process.
    ///
    /// # Errors
    ///
    /// Fails if the result cannot be encoded as JSON.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        json::to_bytes(self)
    }

    /// Deserialises the output of [`Reproduction::to_bytes`].
    ///
    /// # Errors
    ///
    /// Fails if `bytes` are corrupt.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        json::from_bytes(bytes)
    }

    pub(super) fn add_claim(
        &mut self,
        claim: impl Into<String>,
        published: impl Into<String>,
        measured: impl Into<String>,
        holds: bool,
    ) {
        self.claims.push(Claim {
            claim: claim.into(),
            published: published.into(),
            measured: measured.into(),
            holds,
        });
    }

    /// Calls `run_experiment` in parallel with the seed and the index of each run.
    pub(super) fn map_runs<T: Send>(
        &self,
        context: &TaskContext,
        run_experiment: impl Fn(u64, u64) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        context.try_map(0..self.runs as u64, |run_index| {
            context.check_cancelled()?;
            let result = run_experiment(self.seed, run_index)?;
            context.add_progress(1)?;
            Ok(result)
        })
    }
}

/// The default table is the claims.
impl Output for Reproduction {
    fn summary(&self) -> String {
        let (holding_count, claim_count_text) = (
            self.claims.iter().filter(|claim| claim.holds).count(),
            format_count(self.claims.len(), "claim"),
        );
        format!(
            "Reran {} {} with seed {}; {holding_count} of {claim_count_text} hold",
            self.name,
            format_count(self.runs, "time"),
            self.seed
        )
    }

    fn input_paths(&self) -> &[PathBuf] {
        &[]
    }

    fn list_kinds(&self) -> Kinds<'_> {
        let mut table_kinds = vec!["claims"];
        table_kinds.extend(self.tables.iter().map(|(name, _)| name.as_str()));
        Kinds::new(table_kinds, self.figures.iter().map(|(name, _)| name.as_str()).collect())
    }

    fn build_table(&self, kind: &str, _runner: &Runner) -> Result<ResultTable<'_>> {
        match self.tables.iter().find(|(name, _)| name == kind) {
            Some((_, table)) => Ok(table.into()),
            None => self.claims().map(Into::into),
        }
    }

    fn draw_figure(&self, kind: &str, _runner: &Runner) -> Result<Figure> {
        match self.figures.iter().find(|(name, _)| name == kind) {
            Some((_, figure)) => Ok(figure.clone()),
            None => Err(Error::usage("this result has no figure")),
        }
    }

    /// Formats every row of the table of `kind`.
    fn format_preview(&self, kind: &str, runner: &Runner) -> Result<String> {
        Ok(format_head(&self.build_table(kind, runner)?.collect()?, usize::MAX))
    }

    fn save_directory(&self, directory: &Path, runner: &Runner) -> Result<()> {
        self.save_folder(directory, runner)
    }

    fn get_seed(&self) -> Option<u64> {
        Some(self.seed)
    }

    fn encode(&self, _runner: &Runner) -> Result<Vec<u8>> {
        self.to_bytes()
    }
}
