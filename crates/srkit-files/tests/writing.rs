//! Tables and arrays that are written and read back, and atomic replacement of files.

use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use srkit_core::simd::SimdLevel;
use srkit_core::table::{Column, ColumnRequest, ColumnType, Table};
use srkit_core::{ErrorKind, Result, Runner, TaskContext};
use srkit_files::{Batches, OutputFile, TableFormat, npz};

/// A table that is written in batches of two rows.
struct RowPairs(Table);

impl Batches for RowPairs {
    fn batch_count(&self) -> usize {
        self.0.row_count() / 2
    }

    fn build_batch(&self, index: usize) -> Result<Table> {
        Ok(self.0.slice(2 * index..2 * index + 2))
    }
}

fn get_temporary_path(file_name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(file_name)
}

#[test]
fn every_table_format_round_trips() -> Result<()> {
    let mut expected = Table::default();
    expected
        .push("state", Column::from_labels([Some("a,b"), Some("=1+1"), None, Some("say \"é\"")]))?;
    expected.push("value", Column::Numbers(vec![0.1 + 0.2, f64::NAN, -1e-300, 2.0]))?;
    let (runner, context) = (Runner::default(), TaskContext::single_threaded(SimdLevel::default()));
    for extension in ["csv", "tsv", "parquet"] {
        let path = get_temporary_path(&format!("round_trip.{extension}"));
        let format = TableFormat::from_extension(extension).unwrap();
        format.write(std::fs::File::create(&path)?, &RowPairs(expected.clone()), &context)?;

        let mut source = srkit_files::open(&path)?.into_source();
        assert_eq!(source.read_header(&["state"], &runner)?, ["state", "value"]);
        let requests = [
            ColumnRequest { index: 0, column_type: ColumnType::Labels },
            ColumnRequest { index: 1, column_type: ColumnType::Numbers },
        ];
        let actual = source.read(&requests, &runner)?;
        assert_eq!(actual.row_count(), expected.row_count());
        for (name, column) in expected.columns() {
            for row in 0..expected.row_count() {
                assert_eq!(actual.column(name).unwrap().get(row), column.get(row), "{extension}");
            }
        }
    }
    Ok(())
}

#[test]
fn an_npz_array_is_read_only_with_its_own_size() -> Result<()> {
    let values = [1.0, 2.0, 3.0, 4.0];
    let mut bytes = Cursor::new(Vec::new());
    let mut writer = npz::Writer::new(&mut bytes);
    writer.write_array(
        "matrix",
        &[2, 2],
        values.chunks(2),
        &TaskContext::single_threaded(SimdLevel::default()),
    )?;
    writer.finish()?;

    let mut reader = npz::Reader::new(bytes)?;
    assert_eq!(*reader.read_buffer("matrix", &[2, 2])?, values);
    for length in [3, 5] {
        assert_eq!(reader.read_buffer("matrix", &[length]).unwrap_err().kind(), ErrorKind::Data);
    }
    Ok(())
}

#[test]
fn a_file_is_replaced_only_on_commit_and_never_if_it_is_an_input() -> Result<()> {
    let path = get_temporary_path("replaced.txt");
    std::fs::write(&path, "old")?;
    assert!(OutputFile::create(&path, std::slice::from_ref(&path)).is_err());

    let mut file = OutputFile::create(&path, &[])?;
    file.write(|sink| Ok(sink.write_all(b"new")?))?;
    assert_eq!(std::fs::read_to_string(&path)?, "old");
    file.commit()?;
    assert_eq!(std::fs::read_to_string(&path)?, "new");
    Ok(())
}
