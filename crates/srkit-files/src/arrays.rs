//! Reading npy and npz files as tables. A vector is a column, and a matrix `pos` is the columns
//! `pos_0`, `pos_1` and so on.

use std::io::{self, Cursor, Read};

use jiff::tz::TimeZone;
use npyz::{DType, Deserialize, NpyFile, Order, TimeUnits, TypeChar};
use srkit_core::memory::check_available_memory;
use srkit_core::message::quote_text;
use srkit_core::table::{
    Categorical, Column, ColumnRequest, ColumnType, Label, Source, Table, temporal,
};
use srkit_core::{Error, Result, Runner};
use zip::ZipArchive;

use crate::npz::{METADATA_MEMBER, convert_zip_error};

/// A column, or the reason why its array cannot be one.
type ArrayColumn = (String, Result<Column, String>);

/// The columns of the arrays in one file, which may differ in length.
pub struct NumpyFile {
    name: String,
    columns: Vec<ArrayColumn>,
    /// Whether the file is one matrix, whose columns have no names.
    is_single_matrix: bool,
}

impl NumpyFile {
    /// Reads an npy file, whose array is named `x`.
    pub fn from_npy(name: &str, bytes: &[u8]) -> Result<Self> {
        Self::new(name, read_columns("x", bytes)?, 1)
    }

    /// Reads an npz file.
    pub fn from_npz(name: &str, bytes: &[u8]) -> Result<Self> {
        if has_sparse_matrix(bytes) {
            return Err(Error::data("the file is a sparse matrix, which is read only as a graph"));
        }
        let (mut columns, mut array_count) = (Vec::new(), 0);
        visit_members(bytes, |array_name, bytes| {
            array_count += 1;
            columns.extend(read_columns(array_name, bytes)?);
            Ok(())
        })?;
        Self::new(name, columns, array_count)
    }

    fn new(name: &str, columns: Vec<ArrayColumn>, array_count: usize) -> Result<Self> {
        if columns.is_empty() {
            return Err(Error::data(
                "there is no array of numbers or of text, in one or two dimensions",
            ));
        }
        Ok(Self {
            name: name.into(),
            is_single_matrix: array_count == 1 && columns.len() > 1,
            columns,
        })
    }
}

/// Whether `bytes` are an archive from `scipy.sparse.save_npz`.
pub(crate) fn has_sparse_matrix(bytes: &[u8]) -> bool {
    ZipArchive::new(Cursor::new(bytes)).is_ok_and(|archive| {
        ["format.npy", "shape.npy", "data.npy"]
            .iter()
            .all(|name| archive.index_for_name(name).is_some())
    })
}

/// Calls `visit_member` with the name and the bytes of each array in an npz file.
pub(crate) fn visit_members(
    bytes: &[u8],
    mut visit_member: impl FnMut(&str, &[u8]) -> Result<()>,
) -> Result<()> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(convert_zip_error)?;
    if archive.index_for_name(METADATA_MEMBER).is_some() {
        return Err(Error::data("this is a saved result, not a table"));
    }
    for index in 0..archive.len() {
        let (mut member, mut bytes) =
            (archive.by_index(index).map_err(convert_zip_error)?, Vec::new());
        let size = member.size();
        check_available_memory(size as f64, || "the expanded archive".into())?;
        member.by_ref().take(size.saturating_add(1)).read_to_end(&mut bytes)?;
        if let Some(array_name) = member.name().map_err(convert_zip_error)?.strip_suffix(".npy") {
            visit_member(array_name, &bytes)?;
        }
    }
    Ok(())
}

/// Returns the columns of an array with one or two dimensions. Any other array has none.
fn read_columns(name: &str, bytes: &[u8]) -> Result<Vec<ArrayColumn>> {
    let file = NpyFile::new(bytes)?;
    let (shape, is_vector) = match *file.shape() {
        [row_count] if row_count > 0 => ([row_count as usize, 1], true),
        [row_count, column_count] if row_count > 0 => {
            ([row_count as usize, column_count as usize], false)
        }
        _ => return Ok(Vec::new()),
    };
    let dtype = if file.uses_pickled_array() { "object".into() } else { file.dtype().descr() };
    let columns = if file.uses_pickled_array() {
        Vec::new()
    } else {
        ArrayLayout::new(shape, file.order(), bytes)?.read_columns(file)?
    };
    if columns.is_empty() {
        let hint = "save it with a numeric or string dtype, as by astype(str)";
        return Ok(vec![(
            name.into(),
            Err(format!(
                "the array {} has the dtype {dtype}, which cannot be read; {hint}",
                quote_text(name)
            )),
        )]);
    }
    let names = (0..).map(|index| if is_vector { name.into() } else { format!("{name}_{index}") });
    Ok(names.zip(columns.into_iter().map(Ok)).collect())
}

fn to_nanoseconds(unit: TimeUnits) -> Option<i128> {
    const SECOND: i128 = 1_000_000_000;
    Some(match unit {
        TimeUnits::Day => 86_400 * SECOND,
        TimeUnits::Hour => 3600 * SECOND,
        TimeUnits::Minute => 60 * SECOND,
        TimeUnits::Second => SECOND,
        TimeUnits::Millisecond => 1_000_000,
        TimeUnits::Microsecond => 1000,
        TimeUnits::Nanosecond => 1,
        _ => return None,
    })
}

/// The shape and the memory layout of a two-dimensional array.
pub(crate) struct ArrayLayout {
    row_count: usize,
    column_count: usize,
    row_stride: usize,
    column_stride: usize,
}

impl ArrayLayout {
    /// Creates the layout of the array in `bytes`.
    ///
    /// # Errors
    ///
    /// Fails if it has more elements than `bytes` could hold.
    pub fn new(
        [row_count, column_count]: [usize; 2],
        order: Order,
        bytes: &[u8],
    ) -> io::Result<Self> {
        if row_count.saturating_mul(column_count) > bytes.len() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let (row_stride, column_stride) =
            if order == Order::C { (column_count, 1) } else { (1, row_count) };
        Ok(Self { row_count, column_count, row_stride, column_stride })
    }

    /// Reads the columns of `file`. An unsupported dtype has none.
    pub fn read_columns(&self, file: NpyFile<&[u8]>) -> io::Result<Vec<Column>> {
        let to_integer_column =
            |values: Vec<i64>| Column::Labels(Categorical::from_integers(&values));
        let to_text_label = |value: String| (!value.is_empty()).then(|| Label::from(value));
        let DType::Plain(scalar_type) = file.dtype() else { return Ok(Vec::new()) };
        match (scalar_type.type_char(), scalar_type.size_field()) {
            (TypeChar::Float, 8) => self.split_columns(file, |value: f64| value, Column::Numbers),
            (TypeChar::Float, 4) => {
                self.split_columns(file, |value: f32| value.into(), Column::Numbers)
            }
            (TypeChar::Float, 2) => {
                self.split_columns(file, npyz::half::f16::to_f64, Column::Numbers)
            }
            (TypeChar::Int, 8) => self.split_columns(file, |value: i64| value, to_integer_column),
            (TypeChar::Int, 4) => {
                self.split_columns(file, |value: i32| value.into(), to_integer_column)
            }
            (TypeChar::Int, 2) => {
                self.split_columns(file, |value: i16| value.into(), to_integer_column)
            }
            (TypeChar::Int, 1) => {
                self.split_columns(file, |value: i8| value.into(), to_integer_column)
            }
            (TypeChar::Uint, 8) => self.split_columns(
                file,
                |value: u64| Some(Label::from_u64(value)),
                Column::from_labels,
            ),
            (TypeChar::Uint, 4) => {
                self.split_columns(file, |value: u32| value.into(), to_integer_column)
            }
            (TypeChar::Uint, 2) => {
                self.split_columns(file, |value: u16| value.into(), to_integer_column)
            }
            (TypeChar::Uint, 1) => {
                self.split_columns(file, |value: u8| value.into(), to_integer_column)
            }
            (TypeChar::Bool, _) => {
                self.split_columns(file, |value: bool| Some(value), Column::from_labels)
            }
            (TypeChar::UnicodeStr, _) => {
                self.split_columns(file, to_text_label, Column::from_labels)
            }
            (TypeChar::ByteStr, _) => self.split_columns(
                file,
                |value: Vec<u8>| to_text_label(String::from_utf8_lossy(&value).into()),
                Column::from_labels,
            ),
            (TypeChar::DateTime | TypeChar::TimeDelta, _)
                if let Some(unit) = scalar_type.time_units().and_then(to_nanoseconds) =>
            {
                // NumPy stores NaT as the smallest integer.
                let to_duration =
                    |ticks: i64| (ticks != i64::MIN).then(|| i128::from(ticks) * unit);
                if scalar_type.type_char() == TypeChar::TimeDelta {
                    return self.split_columns(
                        file,
                        |ticks| Some(to_duration(ticks)? as f64 / 1e9),
                        Column::from_numbers,
                    );
                }
                self.split_columns(
                    file,
                    |ticks| temporal::format_timestamp(to_duration(ticks)?, &TimeZone::UTC),
                    Column::from_labels,
                )
            }
            _ => Ok(Vec::new()),
        }
    }

    fn split_columns<Raw: Deserialize + Clone, Value>(
        &self,
        file: NpyFile<&[u8]>,
        convert_value: impl Fn(Raw) -> Value,
        create_column: impl Fn(Vec<Value>) -> Column,
    ) -> io::Result<Vec<Column>> {
        let byte_count = (self.row_count * self.column_count) as f64
            * (size_of::<Raw>() + size_of::<Value>()) as f64;
        check_available_memory(byte_count, || "the array".into())
            .map_err(|error| io::Error::new(io::ErrorKind::OutOfMemory, error))?;
        let raw_values = file.into_vec::<Raw>()?;
        let collect_values = |column: usize| {
            (0..self.row_count)
                .map(|row| {
                    convert_value(
                        raw_values[row * self.row_stride + column * self.column_stride].clone(),
                    )
                })
                .collect()
        };
        Ok((0..self.column_count).map(collect_values).map(create_column).collect())
    }
}

impl Source for NumpyFile {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn read_header(&mut self, _: &[&str], _: &Runner) -> Result<Vec<String>> {
        Ok(self.columns.iter().map(|(name, _)| name.clone()).collect())
    }

    fn has_header(&self) -> bool {
        !self.is_single_matrix
    }

    fn read(self: Box<Self>, requests: &[ColumnRequest], _: &Runner) -> Result<Table> {
        let mut table = Table::default();
        table.row_locations.start_run(0, &self.name.as_str().into(), 1);
        let mut used_columns = requests
            .iter()
            .filter(|request| request.column_type != ColumnType::Unused)
            .map(|request| &self.columns[request.index].1);
        let row_count = used_columns.find_map(|column| column.as_ref().ok()).map(Column::row_count);
        for request in requests {
            let (name, column) = &self.columns[request.index];
            let is_table_column = column
                .as_ref()
                .is_ok_and(|column| row_count.is_none_or(|count| count == column.row_count()));
            match (column, request.column_type) {
                (_, ColumnType::Unused) if !is_table_column => {
                    table.row_locations.warnings.push(format!(
                        "{}: the array {} was left out",
                        self.name,
                        quote_text(name)
                    ));
                }
                (_, ColumnType::Counter) if !is_table_column => {
                    table.push(name, Column::Numbers(vec![f64::NAN; table.row_count()]))?
                }
                (Ok(column), column_type) => {
                    let column =
                        column.clone().into_kind(column_type, name, &table.row_locations)?;
                    table.push(name, column).map_err(|error| error.with_location(&self.name))?;
                }
                (Err(reason), _) => return Err(Error::data(reason).with_location(&self.name)),
            }
        }
        Ok(table)
    }
}
