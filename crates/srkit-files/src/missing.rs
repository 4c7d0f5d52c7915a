//! The cell values that mean "missing".

use srkit_core::table::{Column, ColumnRequest, ColumnType, Label, Source, Table};
use srkit_core::{Result, Runner};

/// The list of `pandas.read_csv`, with `NaT` and JavaScript's `undefined`. `na` is a syllable in
/// many experiments.
const DEFAULT_VALUES: [&str; 21] = [
    "NA",
    "NaN",
    "nan",
    "NAN",
    "-NaN",
    "-nan",
    "null",
    "NULL",
    "n/a",
    "N/A",
    "#N/A",
    "#N/A N/A",
    "#NA",
    "<NA>",
    "1.#IND",
    "-1.#IND",
    "1.#QNAN",
    "-1.#QNAN",
    "NaT",
    "None",
    "undefined",
];

/// Default values that could also be labels, so that reading them as missing is reported.
pub const REPORTED_VALUES: [&str; 2] = ["None", "undefined"];

/// Whether `cell` is missing under the default list.
pub fn is_missing_by_default(cell: &str) -> bool {
    cell.is_empty() || DEFAULT_VALUES.contains(&cell)
}

/// The values that are missing, besides an empty cell.
#[derive(Clone, Debug, Default)]
pub struct MissingValues {
    /// Replaces the default list.
    custom_values: Option<Vec<String>>,
    /// The numbers among `custom_values`, which match in any spelling.
    numbers: Vec<f64>,
}

impl MissingValues {
    pub fn new(custom_values: Option<Vec<String>>) -> Self {
        let numbers =
            custom_values.iter().flatten().filter_map(|value| value.parse().ok()).collect();
        Self { custom_values, numbers }
    }

    pub fn is_default(&self) -> bool {
        self.custom_values.is_none()
    }

    /// Whether the trimmed `cell` is missing.
    pub fn contains(&self, cell: &str) -> bool {
        match &self.custom_values {
            _ if cell.is_empty() => true,
            None => is_missing_by_default(cell),
            Some(values) => {
                values.iter().any(|value| value == cell)
                    || cell.parse().is_ok_and(|number| self.contains_number(number))
            }
        }
    }

    #[inline]
    pub fn contains_number(&self, number: f64) -> bool {
        self.numbers.contains(&number)
    }

    /// Applies a custom list to a typed `source`. The default list does not apply, since such a
    /// source has nulls.
    pub fn apply_to(self, source: Box<dyn Source>) -> Box<dyn Source> {
        if self.is_default() {
            source
        } else {
            Box::new(MaskedSource { source, missing_values: self })
        }
    }

    fn mask_column(&self, column: Column) -> Column {
        match column {
            Column::Numbers(numbers) => Column::from_numbers(
                numbers.into_iter().map(|number| (!self.contains_number(number)).then_some(number)),
            ),
            Column::Labels(categorical) => {
                Column::Labels(categorical.map_levels(|level: &Label| {
                    (!self.contains(&level.to_string())).then(|| level.clone())
                }))
            }
        }
    }
}

/// A typed source in which some values are missing.
struct MaskedSource {
    source: Box<dyn Source>,
    missing_values: MissingValues,
}

impl Source for MaskedSource {
    fn name(&self) -> String {
        self.source.name()
    }

    fn read_header(&mut self, expected: &[&str], runner: &Runner) -> Result<Vec<String>> {
        self.source.read_header(expected, runner)
    }

    fn has_header(&self) -> bool {
        self.source.has_header()
    }

    fn read(mut self: Box<Self>, requests: &[ColumnRequest], runner: &Runner) -> Result<Table> {
        let names = self.source.read_header(&[], runner)?;
        let to_untyped = |&ColumnRequest { index, column_type }| ColumnRequest {
            index,
            column_type: if column_type == ColumnType::Unused {
                column_type
            } else {
                ColumnType::Any
            },
        };
        let untyped_requests: Vec<_> = requests.iter().map(to_untyped).collect();
        let (columns, locations) = self.source.read(&untyped_requests, runner)?.into_parts();
        let (mut table, mut requests) = (Table::default(), requests.iter());
        for (name, column) in columns {
            // The source may have omitted unused columns.
            match requests
                .find(|request| names[request.index] == name)
                .map_or(ColumnType::Unused, |request| request.column_type)
            {
                ColumnType::Unused => table.push(name, column)?,
                column_type => table.push(
                    &name,
                    self.missing_values.mask_column(column).into_kind(
                        column_type,
                        &name,
                        &locations,
                    )?,
                )?,
            }
        }
        table.row_locations = locations;
        Ok(table)
    }
}
