//! Tests of tables, kinds and files, on a minimal result type.

use std::path::{Path, PathBuf};

use srkit_core::markov::States;
use srkit_core::table::{Column, Table};
use srkit_core::{Result, Runner};
use srkit_files::Batches;
use srkit_plot::Figure;

use super::directory::{FileContent, OutputDirectory, ResultKind};
use super::text::{align_columns, format_head};
use super::{Array, Destination, Kinds, LazyTable, Matrix, Output, Report, ResultTable};

/// A directory that is removed when it is dropped.
struct TemporaryDirectory(PathBuf);

impl TemporaryDirectory {
    fn new(test_name: &str) -> Self {
        let path = std::env::temp_dir().join(format!("srkit-{test_name}-{}", std::process::id()));
        std::fs::create_dir_all(&path).unwrap();
        Self(path)
    }

    fn join(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }
}

impl Drop for TemporaryDirectory {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}

/// The squares and the cubes of 1 to 3. Only the cubes and `growth` have a figure.
#[derive(Default)]
struct Powers {
    input_paths: Vec<PathBuf>,
}

impl Output for Powers {
    fn summary(&self) -> String {
        "Computed powers".into()
    }

    fn input_paths(&self) -> &[PathBuf] {
        &self.input_paths
    }

    fn list_kinds(&self) -> Kinds<'_> {
        Kinds::new(vec!["squares", "cubes"], vec!["growth", "cubes"])
    }

    fn get_kind_requirement(&self, kind: &str) -> Option<&'static str> {
        (kind == "roots").then_some("`--roots`")
    }

    fn build_table(&self, kind: &str, _runner: &Runner) -> Result<ResultTable<'_>> {
        let exponent = if kind == "cubes" { 3 } else { 2 };
        Ok(build_count_table(kind, [1, 2, 3].map(|base: usize| base.pow(exponent))).into())
    }

    fn draw_figure(&self, kind: &str, _runner: &Runner) -> Result<Figure> {
        Ok(Figure::new(format!("<svg id=\"{kind}\"/>")))
    }
}

fn build_count_table(name: &str, counts: impl IntoIterator<Item = usize>) -> Table {
    let mut table = Table::default();
    table.push(name, Column::from_counts(counts)).unwrap();
    table
}

fn format_csv(result: &impl Output) -> String {
    let mut bytes = Vec::new();
    result.write_csv(&mut bytes, &Runner::default()).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn read_column(table: &Table, name: &str) -> Vec<f64> {
    let column = table.column(name).unwrap();
    (0..table.row_count()).map(|row| column.get(row).unwrap().to_f64().unwrap()).collect()
}

fn read_text(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap()
}

#[test]
fn every_row_range_of_a_lazy_table_matches_index_arithmetic() {
    let values: Vec<f64> = (0..24).map(f64::from).collect();
    let matrices = values.chunks(8).map(|chunk| Matrix::from_slice(chunk).unwrap()).collect();
    let table = LazyTable::new(12)
        .with_all_states("state", 2, &States::numbered(1, 3))
        .with_repeated_column("weight", 5, Column::Numbers(vec![0.5, 1.5]))
        .with_matrix_column("value", matrices, 1, 2);
    for start in 0..=12 {
        for end in start..=12 {
            let rows = table.read_rows(start..end).unwrap();
            let evaluate_formula =
                |formula: fn(usize) -> f64| (start..end).map(formula).collect::<Vec<_>>();
            assert_eq!(
                read_column(&rows, "state"),
                evaluate_formula(|row| (row / 2 % 3 + 1) as f64)
            );
            assert_eq!(
                read_column(&rows, "weight"),
                evaluate_formula(|row| (row / 5 % 2) as f64 + 0.5)
            );
            assert_eq!(read_column(&rows, "value"), evaluate_formula(|row| (2 * row + 1) as f64));
        }
    }
}

#[test]
fn batches_contain_each_row_once() {
    for row_count in [0, 1, 65_536, 65_537] {
        let table =
            ResultTable::from_fn(row_count, |row_range| Ok(build_count_table("row", row_range)));
        let batches = (0..table.batch_count()).map(|index| table.build_batch(index).unwrap());
        let actual: Vec<_> = batches.flat_map(|batch| read_column(&batch, "row")).collect();
        assert!(table.batch_count() > 0, "an empty table needs a batch for its header");
        assert!(actual.into_iter().eq((0..row_count).map(|row| row as f64)));
    }
}

#[test]
fn transpose_swaps_rows_and_columns() {
    let matrix = Matrix::from_slice(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0]).unwrap();
    assert_eq!(*matrix.transpose(3).unwrap(), [1.0, 4.0, 7.0, 2.0, 5.0, 8.0, 3.0, 6.0, 9.0]);
}

#[test]
fn only_several_parts_add_an_axis() {
    let part = Matrix::from_slice(&[0.0; 6]).unwrap();
    assert_eq!(Array::from_parts("values", &[2, 3], vec![part.clone()]).shape, [2, 3]);
    assert_eq!(Array::from_parts("values", &[2, 3], vec![part; 4]).shape, [4, 2, 3]);
}

#[test]
fn head_is_right_aligned_and_marks_omitted_rows() {
    let table = build_count_table("n", [5, 100, 7]);
    assert_eq!(format_head(&table, 2), "  n\n  5\n100\n  …");
    assert_eq!(format_head(&table, 3), "  n\n  5\n100\n  7");
}

#[test]
fn aligned_text_is_truncated_and_has_no_control_characters() {
    let rows = [vec!["a\u{1b}b".into(), "abcdefg".into()]];
    assert_eq!(align_columns(&rows, 4), "ab  abc…");
}

#[test]
fn report_selects_a_table_and_the_figure_of_the_same_kind() -> Result<()> {
    let runner = Runner::default();
    let report = Report::new(Powers::default());
    assert_eq!(format_csv(&report), "squares\n1\n4\n9\n");
    assert!(report.figure(&runner)?.svg().contains("growth"));

    let cubes = report.of_kind(Some("Cubes"))?.of_kind(None)?;
    assert_eq!(format_csv(&cubes), "cubes\n1\n8\n27\n");
    assert_eq!(cubes.preview(&runner)?, "cubes\n    1\n    8\n   27");
    assert!(cubes.figure(&runner)?.svg().contains("cubes"));
    assert!(cubes.with_figure_kind(Some("growth"))?.figure(&runner)?.svg().contains("growth"));
    assert!(cubes.downcast_ref::<Powers>().is_some());
    Ok(())
}

#[test]
fn unknown_kind_reports_the_choices_or_the_requirement() {
    let report = Report::new(Powers::default());
    let get_message = |selection: Result<Report>| selection.err().unwrap().to_string();
    assert!(get_message(report.of_kind(Some("growth"))).contains("squares"));
    assert!(get_message(report.with_figure_kind(Some("squares"))).contains("growth"));
    assert_eq!(get_message(report.of_kind(Some("roots"))), "`--kind` roots needs `--roots`");
}

#[test]
fn destination_writes_both_files_or_neither() -> Result<()> {
    let directory = TemporaryDirectory::new("destination");
    let runner = Runner::default();
    let figure_path = directory.join("figure.svg");

    let destination = Destination::new(Some(directory.join("a.npz")), Some(figure_path.clone()))?;
    let error = destination.write(&Powers::default(), &runner).unwrap_err();
    assert!(error.to_string().contains("only a table"));
    assert_eq!(std::fs::read_dir(&directory.0)?.count(), 0);

    let destination = Destination::new(Some(directory.join("a.csv")), Some(figure_path.clone()))?;
    destination.write(&Powers::default(), &runner)?;
    assert_eq!(read_text(&directory.join("a.csv")), "squares\n1\n4\n9\n");
    assert!(read_text(&figure_path).contains("growth"));
    Ok(())
}

#[test]
fn save_does_not_replace_an_input() -> Result<()> {
    let directory = TemporaryDirectory::new("input");
    let path = directory.join("input.csv");
    std::fs::write(&path, "original")?;
    let result = Powers { input_paths: vec![path.clone()] };
    assert!(result.save(&path, &Runner::default()).is_err());
    assert_eq!(read_text(&path), "original");
    Ok(())
}

#[test]
fn directory_replaces_only_unmodified_files_of_a_previous_result() -> Result<()> {
    let directory = TemporaryDirectory::new("directory");
    let write_result = |contents: [Option<&str>; 2]| {
        let names = vec!["run.json".into(), "steps.csv".into()];
        let contents = contents.map(|text| text.map(|text| FileContent::Bytes(text.into())));
        OutputDirectory::new(&directory.0, ResultKind::Run, names, &[])?
            .write(contents, &Runner::default())
    };
    write_result([Some("first"), Some("steps")])?;
    write_result([Some("second"), None])?;
    assert_eq!(read_text(&directory.join("run.json")), "second");
    assert!(!directory.join("steps.csv").exists());

    std::fs::write(directory.join("run.json"), "edited")?;
    assert!(write_result([Some("third"), None]).is_err());
    assert_eq!(read_text(&directory.join("run.json")), "edited");
    Ok(())
}
