//! Writing Parquet.

use std::io::Write;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, LogicalType, Repetition, Type as PhysicalType};
use parquet::column::writer::{
    ColumnCloseResult, ColumnWriter, ColumnWriterImpl, get_column_writer,
};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, Type};
use srkit_core::table::{Categorical, Column, Label};
use srkit_core::{Result, TaskContext};

use super::error::convert_error;
use crate::Batches;

/// Writes each batch as a row group, encoding several in parallel.
pub fn write_parquet(
    sink: impl Write + Send,
    batches: &dyn Batches,
    context: &TaskContext,
) -> Result<()> {
    let first_batch = batches.build_batch(0)?;
    let fields = first_batch.columns().iter().map(|(name, column)| {
        let physical_type = select_physical_type(column);
        Type::primitive_type_builder(name, physical_type)
            .with_repetition(Repetition::OPTIONAL)
            .with_logical_type(
                (physical_type == PhysicalType::BYTE_ARRAY).then_some(LogicalType::String),
            )
            .build()
            .map(Arc::new)
    });
    let fields = fields.collect::<Result<_, _>>().map_err(convert_error)?;
    let schema =
        Type::group_type_builder("schema").with_fields(fields).build().map_err(convert_error)?;
    let mut file =
        SerializedFileWriter::new(sink, Arc::new(schema), Arc::default()).map_err(convert_error)?;
    let descriptors = file.schema_descr().columns().to_vec();
    let encode_batch = |index: usize| -> Result<Vec<_>> {
        let batch = batches.build_batch(index)?;
        let columns = batch.columns().iter().zip(&descriptors);
        columns
            .map(|((_, column), descriptor)| {
                encode_column(column, descriptor.clone()).map_err(convert_error)
            })
            .collect()
    };
    let concurrent_batch_count = context.thread_count() * 2;
    for first_index in (0..batches.batch_count()).step_by(concurrent_batch_count) {
        for chunks in context.map(
            first_index..batches.batch_count().min(first_index + concurrent_batch_count),
            encode_batch,
        ) {
            let mut group = file.next_row_group().map_err(convert_error)?;
            for (bytes, close_result) in chunks? {
                group.append_column(&bytes, close_result).map_err(convert_error)?;
            }
            group.close().map_err(convert_error)?;
            context.add_progress(1)?;
        }
    }
    file.close().map(drop).map_err(convert_error)
}

/// Returns the narrowest type that can store every level of `column`.
fn select_physical_type(column: &Column) -> PhysicalType {
    let Column::Labels(categorical) = column else { return PhysicalType::DOUBLE };
    let are_all_levels = |predicate: fn(&Label) -> bool| categorical.levels().iter().all(predicate);
    if are_all_levels(|label| matches!(label, Label::Int(_))) {
        PhysicalType::INT64
    } else if are_all_levels(|label| matches!(label, Label::Int(_) | Label::Float(_))) {
        PhysicalType::DOUBLE
    } else if are_all_levels(|label| matches!(label, Label::Bool(_))) {
        PhysicalType::BOOLEAN
    } else {
        PhysicalType::BYTE_ARRAY
    }
}

/// Whether a sample of `column` has few distinct values. If not, dictionary encoding only costs
/// time and space.
fn has_few_distinct_values(column: &Column) -> bool {
    let Column::Numbers(numbers) = column else { return true };
    let iter_sample = || numbers.iter().step_by(61).map(|number| number.to_bits());
    2 * iter_sample().collect::<foldhash::HashSet<_>>().len() <= iter_sample().count()
}

fn encode_column(
    column: &Column,
    descriptor: ColumnDescPtr,
) -> Result<(Bytes, ColumnCloseResult), ParquetError> {
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(has_few_distinct_values(column))
        .set_statistics_enabled(EnabledStatistics::Chunk);
    let mut sink = TrackedWrite::new(Vec::new());
    let writer = get_column_writer(
        descriptor,
        Arc::new(properties.build()),
        Box::new(SerializedPageWriter::new(&mut sink)),
    );
    let close_result = match (writer, column) {
        (ColumnWriter::DoubleColumnWriter(writer), Column::Numbers(numbers)) => {
            write_values(writer, numbers.iter().map(|&number| (!number.is_nan()).then_some(number)))
        }
        (ColumnWriter::DoubleColumnWriter(writer), Column::Labels(categorical)) => {
            write_labels(writer, categorical, |label| label.to_f64().unwrap_or(f64::NAN))
        }
        (ColumnWriter::Int64ColumnWriter(writer), Column::Labels(categorical)) => {
            write_labels(writer, categorical, |label| {
                if let Label::Int(integer) = label { *integer } else { 0 }
            })
        }
        (ColumnWriter::BoolColumnWriter(writer), Column::Labels(categorical)) => {
            write_labels(writer, categorical, |label| *label == Label::Bool(true))
        }
        (ColumnWriter::ByteArrayColumnWriter(writer), Column::Labels(categorical)) => {
            write_labels(writer, categorical, |label| label.to_string().into_bytes().into())
        }
        _ => Err(ParquetError::General("a column changed its type between batches".into())),
    }?;
    Ok((sink.into_inner()?.into(), close_result))
}

fn write_labels<T: DataType>(
    writer: ColumnWriterImpl<T>,
    categorical: &Categorical,
    convert_label: impl Fn(&Label) -> T::T,
) -> Result<ColumnCloseResult, ParquetError> {
    let mut value_cache = foldhash::HashMap::default();
    let convert_code = |&code: &u32| {
        categorical
            .levels()
            .get(code as usize)
            .map(|label| value_cache.entry(code).or_insert_with(|| convert_label(label)).clone())
    };
    write_values(writer, categorical.codes().iter().map(convert_code))
}

fn write_values<T: DataType>(
    mut writer: ColumnWriterImpl<T>,
    values: impl ExactSizeIterator<Item = Option<T::T>>,
) -> Result<ColumnCloseResult, ParquetError> {
    let (mut definition_levels, mut present_values) =
        (Vec::with_capacity(values.len()), Vec::with_capacity(values.len()));
    for value in values {
        definition_levels.push(i16::from(value.is_some()));
        present_values.extend(value);
    }
    writer.write_batch(&present_values, Some(&definition_levels), None)?;
    writer.close()
}
