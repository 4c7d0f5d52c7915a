//! Reading Parquet.

use foldhash::HashMap;
use parquet::basic::Type as PhysicalType;
use parquet::column::page::Page;
use parquet::column::reader::get_typed_column_reader;
use parquet::data_type::{
    AsBytes, BoolType, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType,
    Int32Type, Int64Type, Int96Type,
};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescPtr;
use srkit_core::memory::check_available_memory;
use srkit_core::message::format_count;
use srkit_core::table::{
    Categorical, Column, ColumnRequest, Encoder, Label, MISSING, RowLocations, Source, Table,
};
use srkit_core::{Result, Runner};

use super::arrow_schema::{ArrowType, parse_arrow_types};
use super::error::convert_error;
use super::values::ValueType;
use crate::infer;

const BATCH_ROWS: usize = 1 << 14;

/// A Parquet file in memory. Each field of a struct is a column, and a list is text such as `[1,
/// 2]`.
pub struct ParquetFile {
    name: String,
    reader: SerializedFileReader<bytes::Bytes>,
    /// The name and the leaf index of each column, with a pandas index first.
    columns: Vec<(String, usize)>,
    arrow_types: HashMap<String, ArrowType>,
}

impl ParquetFile {
    pub fn new(name: &str, bytes: Vec<u8>) -> Result<Self> {
        let reader = SerializedFileReader::new(bytes::Bytes::from(bytes)).map_err(convert_error)?;
        let metadata = reader.metadata().file_metadata();
        let get_entry = |key: &str| {
            metadata.key_value_metadata()?.iter().find(|entry| entry.key == key)?.value.as_deref()
        };
        let arrow_types = get_entry("ARROW:schema").and_then(parse_arrow_types).unwrap_or_default();
        let pandas_metadata: serde_json::Value = get_entry("pandas")
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default();
        let is_index = |name: &str| {
            pandas_metadata["index_columns"]
                .as_array()
                .is_some_and(|names| names.iter().any(|other| other == name))
        };

        let mut columns = Vec::new();
        for (leaf_index, column) in metadata.schema_descr().columns().iter().enumerate() {
            let parts = column.path().parts().iter().map(String::as_str);
            let is_list_node = |part: &str| {
                column.max_rep_level() > 0 && ["list", "element", "item"].contains(&part)
            };
            let parts: Vec<_> = parts
                .enumerate()
                .filter(|&(depth, part)| depth == 0 || !is_list_node(part))
                .map(|pair| pair.1)
                .collect();
            columns.push((parts.join("."), leaf_index));
        }
        columns.sort_by_key(|(name, _)| !is_index(name));
        Ok(Self { name: name.into(), reader, columns, arrow_types })
    }

    fn get_descriptor(&self, leaf_index: usize) -> ColumnDescPtr {
        self.reader.metadata().file_metadata().schema_descr().column(leaf_index)
    }

    fn read_column(&self, name: &str, leaf_index: usize) -> Result<Column> {
        let (descriptor, arrow_type) =
            (self.get_descriptor(leaf_index), self.arrow_types.get(name));
        let value_type = ValueType::new(&descriptor, arrow_type);
        let is_scalar = descriptor.max_rep_level() == 0 && arrow_type.is_none();
        let categorical = match descriptor.physical_type() {
            PhysicalType::DOUBLE if is_scalar => {
                return Ok(Column::Numbers(
                    self.read_values::<DoubleType, _>(leaf_index, f64::NAN, |&value| value)?.0,
                ));
            }
            PhysicalType::FLOAT if is_scalar => {
                return Ok(Column::Numbers(
                    self.read_values::<FloatType, _>(leaf_index, f64::NAN, |&value| value.into())?
                        .0,
                ));
            }
            PhysicalType::DOUBLE => {
                self.read_labels::<DoubleType>(leaf_index, |&value| Label::from_f64(value))
            }
            PhysicalType::FLOAT => {
                self.read_labels::<FloatType>(leaf_index, |&value| Label::from_f64(value.into()))
            }
            PhysicalType::BOOLEAN => {
                self.read_labels::<BoolType>(leaf_index, |&value| Some(Label::Bool(value)))
            }
            PhysicalType::INT32 => self.read_labels::<Int32Type>(leaf_index, |&value| {
                value_type.convert_integer(value.into(), value.cast_unsigned().into())
            }),
            PhysicalType::INT64 => self.read_labels::<Int64Type>(leaf_index, |&value| {
                value_type.convert_integer(value, value.cast_unsigned())
            }),
            PhysicalType::INT96 => self.read_labels::<Int96Type>(leaf_index, |value| {
                value_type.convert_integer(value.to_nanos(), 0)
            }),
            PhysicalType::BYTE_ARRAY => self.read_labels::<ByteArrayType>(leaf_index, |value| {
                value_type.convert_bytes(value.data())
            }),
            PhysicalType::FIXED_LEN_BYTE_ARRAY => self
                .read_labels::<FixedLenByteArrayType>(leaf_index, |value| {
                    value_type.convert_bytes(value.data())
                }),
        }?;
        let categories = match arrow_type {
            Some(ArrowType::Enum(categories)) => {
                categories.iter().map(|name| name.as_str().into()).collect()
            }
            Some(ArrowType::Dictionary) => {
                [self.read_text_dictionary(leaf_index)?, categorical.levels().to_vec()].concat()
            }
            _ => return Ok(Column::Labels(categorical)),
        };
        Ok(Column::Labels(categorical.with_categories(categories)))
    }

    /// Returns the first dictionary page of a text column. Only that of text is in the order of the
    /// categories.
    fn read_text_dictionary(&self, leaf_index: usize) -> Result<Vec<Label>> {
        let mut values = Vec::new();
        if self.get_descriptor(leaf_index).physical_type() != PhysicalType::BYTE_ARRAY
            || self.reader.num_row_groups() == 0
        {
            return Ok(values);
        }
        let pages =
            self.reader.get_row_group(0).and_then(|group| group.get_column_page_reader(leaf_index));
        if let Some(Page::DictionaryPage { buf, .. }) =
            pages.and_then(|mut pages| pages.get_next_page()).map_err(convert_error)?
        {
            let mut bytes = &buf[..];
            while let Some((length, rest)) = bytes.split_first_chunk()
                && let Some((value, rest)) =
                    rest.split_at_checked(u32::from_le_bytes(*length) as usize)
            {
                values.extend(ValueType::Plain.convert_bytes(value));
                bytes = rest;
            }
        }
        Ok(values)
    }

    fn read_labels<T: DataType>(
        &self,
        leaf_index: usize,
        convert_value: impl Fn(&T::T) -> Option<Label>,
    ) -> Result<Categorical> {
        let (mut encoder, mut levels) = (Encoder::<Vec<u8>>::default(), Vec::new());
        let (codes, repetition_levels) =
            self.read_values::<T, _>(leaf_index, MISSING, |value| {
                let code = encoder.encode(value.as_bytes());
                if code as usize == levels.len() {
                    levels.push(convert_value(value));
                }
                code
            })?;
        let categorical = Categorical::new(levels, codes);
        if repetition_levels.is_empty() {
            return Ok(categorical);
        }
        let mut value_indices = 0..;
        let format_list = |levels: &[i16]| {
            let indices = value_indices.by_ref().take(levels.len());
            let items: Vec<_> =
                indices.filter_map(|index| categorical.get(index)).map(Label::to_string).collect();
            Some(format!("[{}]", items.join(", ")).into())
        };
        Ok(Categorical::from_labels(
            repetition_levels.chunk_by(|_, &next_level| next_level > 0).map(format_list),
        ))
    }

    /// Returns a leaf's converted values with `missing_value` for a null, and for a list their
    /// repetition levels.
    fn read_values<T: DataType, Value: Copy>(
        &self,
        leaf_index: usize,
        missing_value: Value,
        mut convert_value: impl FnMut(&T::T) -> Value,
    ) -> Result<(Vec<Value>, Vec<i16>)> {
        let (mut converted_values, mut values) = (Vec::new(), Vec::new());
        let (mut definition_levels, mut repetition_levels) = (Vec::new(), Vec::new());
        let max_definition_level = self.get_descriptor(leaf_index).max_def_level();
        for group_index in 0..self.reader.num_row_groups() {
            let column = self
                .reader
                .get_row_group(group_index)
                .and_then(|group| group.get_column_reader(leaf_index));
            let mut column = get_typed_column_reader::<T>(column.map_err(convert_error)?);
            while let (_, _, level_count @ 1..) = column
                .read_records(
                    BATCH_ROWS,
                    Some(&mut definition_levels),
                    Some(&mut repetition_levels),
                    &mut values,
                )
                .map_err(convert_error)?
            {
                let mut value_iterator = values.iter().map(&mut convert_value);
                for index in 0..level_count {
                    let is_present = definition_levels
                        .get(index)
                        .is_none_or(|&level| level == max_definition_level);
                    converted_values.push(if is_present {
                        value_iterator.next().unwrap_or(missing_value)
                    } else {
                        missing_value
                    });
                }
                values.clear();
                definition_levels.clear();
            }
        }
        Ok((converted_values, repetition_levels))
    }
}

impl Source for ParquetFile {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn read_header(&mut self, _: &[&str], _: &Runner) -> Result<Vec<String>> {
        Ok(self.columns.iter().map(|(name, _)| infer::to_column_name(name)).collect())
    }

    fn read(self: Box<Self>, requests: &[ColumnRequest], runner: &Runner) -> Result<Table> {
        let row_count = self.reader.metadata().file_metadata().num_rows() as usize;
        check_available_memory(16.0 * row_count as f64 * requests.len() as f64, || {
            format!("the {} of {}", format_count(row_count, "row"), self.name)
        })?;
        let read_requested_column = |request: &ColumnRequest| {
            let (name, leaf_index) = &self.columns[request.index];
            self.read_column(name, *leaf_index).map_err(|error| error.with_location(&self.name))
        };
        let columns = runner.run("Reading", 10.0 * row_count as f64, |context| {
            context.try_map(requests, read_requested_column)
        })?;
        let (mut table, mut locations) = (Table::default(), RowLocations::default());
        locations.start_run(0, &self.name.as_str().into(), 1);
        for (request, column) in requests.iter().zip(columns) {
            let name = infer::to_column_name(&self.columns[request.index].0);
            table.push(&name, column.into_kind(request.column_type, &name, &locations)?)?;
        }
        table.row_locations = locations;
        Ok(table)
    }
}
