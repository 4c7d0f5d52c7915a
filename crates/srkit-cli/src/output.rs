//! The arguments that say where a result goes, and the code that writes it there.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use clap::Args;
use srkit::{Destination, Output, Report, Result, Runner};

/// The destination of one or more SRs.
#[derive(Args)]
pub struct SweepOutputArgs {
    /// Write to a .csv, .tsv or .parquet table, or to an .npz that can be loaded again
    /// [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,

    /// Also draw a figure: .png, .svg or .pdf
    #[arg(long, value_name = "FILE")]
    pub plot: Option<PathBuf>,
}

/// The destination of a result that is one table.
#[derive(Args)]
pub struct TableOutputArgs {
    /// Write to a .csv, .tsv or .parquet table [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

/// The kind and the destination of a result with several kinds of table and figure.
#[derive(Args)]
pub struct ReportOutputArgs {
    /// The kind of table and figure: see below [default: the first]
    #[arg(long)]
    kind: Option<String>,

    /// Write to a .csv, .tsv or .parquet table, or to an .npz of arrays [default: CSV on standard
    /// output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Also draw a figure: .png, .svg or .pdf
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
}

impl ReportOutputArgs {
    /// Checks that `--kind` is one of `kinds`, and only then computes the report and writes it.
    pub fn write_report(
        self,
        kinds: &[&str],
        runner: &Runner,
        compute_report: impl FnOnce() -> Result<Report>,
    ) -> Result<()> {
        let kind = self.kind.as_deref();
        if let Some(kind) = kind {
            srkit::choose("kind", kind, kinds)?;
        }
        write_output(self.output, self.plot, runner, || compute_report()?.of_kind(kind))
    }
}

/// Checks the destination, then computes the result and writes it there.
pub fn write_output<T: Output>(
    output: Option<PathBuf>,
    plot: Option<PathBuf>,
    runner: &Runner,
    compute_result: impl FnOnce() -> Result<T>,
) -> Result<()> {
    let output = output.filter(|path| path != "-");
    let is_stdout = output.is_none();
    let destination = Destination::new(output, plot)?;
    let result = compute_result()?;
    write_stderr(result.summary());
    destination.write(&result, runner)?;
    if is_stdout {
        print_result(&result, "\nUse -o FILE, or a pipe, for the whole table.", runner)?;
    }
    Ok(())
}

/// Calls [`write_output`] for a result that has no archive format, so `output` cannot be an npz.
pub fn write_table<T: Output>(
    output: Option<PathBuf>,
    plot: Option<PathBuf>,
    runner: &Runner,
    compute_result: impl FnOnce() -> Result<T>,
) -> Result<()> {
    if let Some(path) = &output {
        Destination::check_not_archive(path)?;
    }
    write_output(output, plot, runner, compute_result)
}

/// Prints a preview and `hint` if standard output is a terminal, and otherwise the table as CSV.
pub fn print_result(result: &impl Output, hint: &str, runner: &Runner) -> Result<()> {
    if io::stdout().is_terminal() {
        Ok(writeln!(io::stdout(), "\n{}\n{hint}", result.preview(runner)?)?)
    } else {
        result.write_csv(&mut io::stdout(), runner)
    }
}

/// Writes the warnings that make `result` unreliable to standard error.
pub fn write_critical_warnings(result: &impl Output) {
    for warning in result.list_warnings().iter().take(result.count_critical_warnings()) {
        write_stderr(format_args!("warning: {warning}"));
    }
}

/// Writes the warnings of `result` that are not critical to standard error.
pub fn write_warnings(result: &impl Output) {
    for warning in result.list_warnings().iter().skip(result.count_critical_warnings()) {
        write_stderr(format_args!("warning: {warning}"));
    }
}

/// Writes a line to standard error. Unlike `eprintln!`, it does not panic if that is closed.
pub fn write_stderr(line: impl Display) {
    let _unreportable = writeln!(io::stderr(), "{line}");
}
