//! Generated tables, written by a reference serialiser in each dialect, against the cells that are
//! read back.

use std::io::Write;
use std::path::Path;

use flate2::{Compression, write::GzEncoder};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use srkit_core::table::{ColumnRequest, ColumnType, Label, Table};
use srkit_core::{Result, Runner};

const COLUMN_NAMES: [&str; 3] = ["state", "rt", "correct"];
const COLUMN_TYPES: [ColumnType; 3] = [ColumnType::Labels, ColumnType::Numbers, ColumnType::Any];

#[derive(Clone, Debug)]
struct Row {
    state: String,
    rt: Option<f64>,
    correct: bool,
}

#[derive(Clone, Copy, Debug)]
enum Container {
    Utf8,
    Utf8WithBom,
    Utf16,
    Gzip,
}

#[derive(Clone, Debug)]
struct Dialect {
    separator: &'static str,
    line_ending: &'static str,
    has_decimal_comma: bool,
    missing_value: &'static str,
    container: Container,
}

fn generate_rows() -> impl Strategy<Value = Vec<Row>> {
    // Multiples of 1/4 have at most two decimals, so their decimal separator cannot be a thousands
    // separator.
    let rt = proptest::option::weighted(
        0.9,
        (-4000..4000).prop_map(|quarters| f64::from(quarters) / 4.0),
    );
    let row = ("s[a-zé迷,;\" ]{0,6}[a-z]", rt, any::<bool>());
    proptest::collection::vec(
        row.prop_map(|(state, rt, correct)| Row { state, rt, correct }),
        3..40,
    )
}

fn generate_dialect() -> impl Strategy<Value = Dialect> {
    use Container::{Gzip, Utf8, Utf8WithBom, Utf16};
    use proptest::sample::select;
    let separators =
        select(&[(",", false), ("\t", false), ("\t", true), (";", false), (";", true)]);
    (
        separators,
        select(&["\n", "\r\n"]),
        select(&["", "NA", "None"]),
        select(&[Utf8, Utf8WithBom, Utf16, Gzip]),
    )
        .prop_map(|((separator, has_decimal_comma), line_ending, missing_value, container)| {
            Dialect { separator, line_ending, has_decimal_comma, missing_value, container }
        })
}

fn serialize_rows(rows: &[Row], dialect: &Dialect) -> Vec<u8> {
    let decimal_separator = if dialect.has_decimal_comma { "," } else { "." };
    let mut text = COLUMN_NAMES.join(dialect.separator) + dialect.line_ending;
    for row in rows {
        let cells = [
            format!("\"{}\"", row.state.replace('"', "\"\"")),
            row.rt.map_or(dialect.missing_value.into(), |rt| {
                rt.to_string().replace('.', decimal_separator)
            }),
            row.correct.to_string(),
        ];
        text += &(cells.join(dialect.separator) + dialect.line_ending);
    }
    match dialect.container {
        Container::Utf8 => text.into_bytes(),
        Container::Utf8WithBom => format!("\u{feff}{text}").into_bytes(),
        Container::Utf16 => {
            format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
        }
        Container::Gzip => {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(text.as_bytes()).unwrap();
            encoder.finish().unwrap()
        }
    }
}

/// Saves `bytes` as `file_name`, and reads its first columns as `column_types`.
fn read_table(file_name: &str, bytes: &[u8], column_types: &[ColumnType]) -> Result<Table> {
    let (path, runner) =
        (Path::new(env!("CARGO_TARGET_TMPDIR")).join(file_name), Runner::default());
    std::fs::write(&path, bytes)?;
    let mut source = srkit_files::open(&path)?.into_source();
    let column_count = source.read_header(&COLUMN_NAMES, &runner)?.len();
    let requests: Vec<_> = (0..column_count)
        .zip(column_types)
        .map(|(index, &column_type)| ColumnRequest { index, column_type })
        .collect();
    source.read(&requests, &runner)
}

fn get_cells(table: &Table, column_name: &str) -> Vec<Option<Label>> {
    (0..table.row_count()).map(|row| table.column(column_name).unwrap().get(row)).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn every_dialect_yields_the_same_cells(rows in generate_rows(), dialect in generate_dialect()) {
        let bytes = serialize_rows(&rows, &dialect);
        let table = read_table("dialect.csv", &bytes, &COLUMN_TYPES)?;
        let assert_column = |name: &str, get_cell: fn(&Row) -> Option<Label>| {
            assert_eq!(get_cells(&table, name), rows.iter().map(get_cell).collect::<Vec<_>>());
        };
        assert_column("state", |row| Some(row.state.as_str().into()));
        assert_column("rt", |row| row.rt.and_then(Label::from_f64));
        assert_column("correct", |row| Some(Label::Bool(row.correct)));
    }

    #[test]
    fn a_corrupt_file_is_read_or_named_in_the_error(
        rows in generate_rows(),
        dialect in generate_dialect(),
        index in any::<prop::sample::Index>(),
        replacement in proptest::collection::vec(any::<u8>(), 0..4),
    ) {
        let mut bytes = serialize_rows(&rows, &dialect);
        let index = index.index(bytes.len());
        bytes.splice(index..=index, replacement);
        if let Err(error) = read_table("corrupt.csv", &bytes, &COLUMN_TYPES) {
            prop_assert!(error.to_string().contains("corrupt.csv"), "{error}");
        }
    }
}

#[test]
fn labels_keep_a_significant_spelling() {
    let read_states = |text: &str| {
        get_cells(
            &read_table("labels.csv", text.as_bytes(), &[ColumnType::Labels]).unwrap(),
            "state",
        )
    };
    assert_eq!(read_states("state\n1\n1.0\n2\n"), [1.0, 1.0, 2.0].map(Label::from_f64));
    assert_eq!(
        read_states("state\n1.1\n1.10\n1.2\n"),
        ["1.1", "1.10", "1.2"].map(|text| Some(text.into()))
    );
}

#[test]
fn a_repeated_header_is_an_error_that_names_its_row() {
    let error =
        read_table("joined.csv", b"state,rt\na,1\nb,2\nstate,rt\na,3\n", &[ColumnType::Labels])
            .unwrap_err();
    assert!(error.to_string().contains("joined.csv, row 4: the row repeats the header"), "{error}");
}
