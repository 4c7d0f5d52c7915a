//! Reading and writing npz archives of named arrays and raw files.

use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

/// A type that the elements of an array can be read as.
pub use npyz::Deserialize as Element;
use npyz::{AutoSerialize, DType, NpyFile, Serialize, WriteOptions, WriterBuilder};
use srkit_core::memory::Buffer;
use srkit_core::table::Label;
use srkit_core::{Error, Result, TaskContext};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

/// The archive member that holds the metadata of a saved result.
pub const METADATA_MEMBER: &str = "srkit.json";

pub(crate) fn convert_zip_error(error: zip::result::ZipError) -> Error {
    match error {
        zip::result::ZipError::Io(error) => error.into(),
        other => Error::data(format!(
            "the file is corrupt, or is not an npz archive of the expected kind ({other})"
        )),
    }
}

/// An archive that is being written.
pub struct Writer<Sink: Write + Seek>(ZipWriter<Sink>);

impl<Sink: Write + Seek> Writer<Sink> {
    /// Starts an archive in `sink`.
    pub fn new(sink: Sink) -> Self {
        Self(ZipWriter::new(sink))
    }

    /// Adds `bytes` as the member `name`.
    ///
    /// # Errors
    ///
    /// Fails if writing does.
    pub fn write_file(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        Ok(self.start_member(name)?.write_all(bytes)?)
    }

    /// Adds an array of `shape` whose values are the concatenation of `parts`.
    ///
    /// # Errors
    ///
    /// Fails if writing does, if `shape` does not match the number of values, or on cancellation.
    pub fn write_array<'a, T: AutoSerialize + 'a>(
        &mut self,
        name: &str,
        shape: &[usize],
        parts: impl IntoIterator<Item = &'a [T]>,
        context: &TaskContext,
    ) -> Result<()> {
        let chunks = parts.into_iter().flat_map(|part| part.chunks(1 << 16));
        let mut progress_result = Ok(());
        let values = chunks.take_while(|chunk| {
            progress_result = context.add_progress(chunk.len());
            progress_result.is_ok()
        });
        let write_result =
            self.write_typed_array(name, T::default_dtype(), shape, values.flatten());
        progress_result.and(write_result)
    }

    /// Adds `labels` as an array of numbers if all are numeric, and otherwise of text.
    ///
    /// # Errors
    ///
    /// Fails if writing does.
    pub fn write_labels(&mut self, name: &str, labels: &[Label]) -> Result<()> {
        let shape = [labels.len()];
        let integers: Option<Vec<i64>> = labels
            .iter()
            .map(|label| if let Label::Int(integer) = label { Some(*integer) } else { None })
            .collect();
        let numbers: Option<Vec<f64>> =
            labels.iter().map(|label| label.to_f64().filter(|_| !label.is_text())).collect();
        if let Some(integers) = integers {
            return self.write_typed_array(name, i64::default_dtype(), &shape, &integers);
        }
        if let Some(numbers) = numbers {
            return self.write_typed_array(name, f64::default_dtype(), &shape, &numbers);
        }
        let texts: Vec<_> = labels.iter().map(Label::to_string).collect();
        let max_length = texts.iter().map(|text| text.chars().count()).max().unwrap_or(0).max(1);
        let unicode_type = format!("<U{max_length}").parse().map_err(io::Error::other)?;
        self.write_typed_array(
            name,
            DType::Plain(unicode_type),
            &shape,
            texts.iter().map(String::as_str),
        )
    }

    /// Writes the central directory, which completes the archive.
    ///
    /// # Errors
    ///
    /// Fails if writing does.
    pub fn finish(self) -> Result<()> {
        self.0.finish().map(drop).map_err(convert_zip_error)
    }

    fn write_typed_array<'a, T: Serialize + ?Sized + 'a>(
        &mut self,
        name: &str,
        dtype: DType,
        shape: &[usize],
        values: impl IntoIterator<Item = &'a T>,
    ) -> Result<()> {
        let shape: Vec<u64> = shape.iter().map(|&axis_length| axis_length as u64).collect();
        let sink = BufWriter::with_capacity(1 << 16, self.start_member(&format!("{name}.npy"))?);
        let mut array =
            WriteOptions::<T>::new().dtype(dtype).shape(&shape).writer(sink).begin_nd()?;
        for value in values {
            array.push(value)?;
        }
        Ok(array.finish()?)
    }

    fn start_member(&mut self, name: &str) -> Result<&mut ZipWriter<Sink>> {
        let options = SimpleFileOptions::DEFAULT
            .compression_method(CompressionMethod::Stored)
            .large_file(true);
        self.0.start_file(name, options).map_err(convert_zip_error)?;
        Ok(&mut self.0)
    }
}

/// An archive that is being read. Every member's checksum is verified.
pub struct Reader<Stream>(ZipArchive<Stream>);

impl<Stream: Read + Seek> Reader<Stream> {
    /// Opens the archive in `stream`.
    ///
    /// # Errors
    ///
    /// Fails if it is not a valid zip archive.
    pub fn new(stream: Stream) -> Result<Self> {
        ZipArchive::new(stream).map(Self).map_err(convert_zip_error)
    }

    /// Whether the archive has an array called `name`.
    pub fn has_array(&self, name: &str) -> bool {
        self.0.index_for_name(&format!("{name}.npy")).is_some()
    }

    /// Reads the bytes of the member `name`.
    ///
    /// # Errors
    ///
    /// Fails if the member is absent or corrupt.
    pub fn read_file(&mut self, name: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.0.by_name(name).map_err(convert_zip_error)?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Reads the values of the array `name`, whatever its shape.
    ///
    /// # Errors
    ///
    /// Fails if the array is absent or corrupt, or its dtype does not match `T`.
    pub fn read_array<T: Element>(&mut self, name: &str) -> Result<Vec<T>> {
        let mut values = Vec::new();
        self.visit_values(name, |value| values.push(value))?;
        Ok(values)
    }

    /// Reads the array `name` into an aligned buffer.
    ///
    /// # Errors
    ///
    /// Fails unless it has as many finite numbers as the product of `shape`, or if they do not fit
    /// in memory.
    pub fn read_buffer(&mut self, name: &str, shape: &[usize]) -> Result<Buffer> {
        let mut numbers = Buffer::zeros(shape, || format!("the saved {name}"))?;
        let (mut slots, mut is_valid) = (numbers.iter_mut(), true);
        self.visit_values(name, |value: f64| match slots.next() {
            Some(slot) if value.is_finite() => *slot = value,
            _ => is_valid = false,
        })?;
        if !is_valid || slots.next().is_some() {
            return Err(Error::data(format!(
                "the file is corrupt: its {name} does not match its states"
            )));
        }
        Ok(numbers)
    }

    /// Calls `on_value` with each value of the array `name`, without holding the array in memory.
    ///
    /// # Errors
    ///
    /// Fails if the array is absent or corrupt, or its dtype does not match `T`.
    pub fn visit_values<T: Element>(
        &mut self,
        name: &str,
        mut on_value: impl FnMut(T),
    ) -> Result<()> {
        let mut member = BufReader::with_capacity(
            1 << 16,
            self.0.by_name(&format!("{name}.npy")).map_err(convert_zip_error)?,
        );
        let values = NpyFile::new(&mut member)?
            .data()
            .map_err(|error| Error::data(format!("the file is corrupt ({error})")))?;
        for value in values {
            on_value(value?);
        }
        // The checksum is compared only at the member's end.
        io::copy(&mut member, &mut io::sink())?;
        Ok(())
    }
}
