//! Opening a file in the format that its content indicates. Only npz, which is a zip archive like
//! xlsx, is identified by its extension.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use srkit_core::memory::check_available_memory;
use srkit_core::table::Source;
use srkit_core::{Error, Result};

use crate::arrays::NumpyFile;
use crate::encoding::find_encoding;
use crate::limits::LimitedGzipReader;
use crate::missing::MissingValues;
use crate::parquet::ParquetFile;
use crate::text::TextFile;
use crate::workbook::Workbook;
use crate::{ReadOptions, format_path};

type Stream = Box<dyn Read + Send>;

/// An opened file.
pub enum Input {
    /// Text: a delimited table, a maze or GraphML.
    Text(Box<TextFile>),
    /// A spreadsheet, a Parquet file or NumPy's arrays.
    Table(Box<dyn Source>),
}

impl Input {
    /// Returns the file as a source of columns.
    pub fn into_source(self) -> Box<dyn Source> {
        match self {
            Self::Text(text) => text,
            Self::Table(table) => table,
        }
    }
}

impl ReadOptions {
    /// Opens a file, which may be compressed with gzip. `-` is standard input.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be read or is in no supported format, or if an option does not
    /// apply to it.
    pub fn open(&self, path: &Path) -> Result<Input> {
        let name = format_path(path);
        self.open_with_name(path, &name).map_err(|error| error.with_location(&name))
    }

    /// Applies the options to a table in memory.
    ///
    /// # Errors
    ///
    /// Fails if `sheet` is set.
    pub fn apply_to(&self, source: Box<dyn Source>) -> Result<Box<dyn Source>> {
        self.check_no_sheet()?;
        Ok(MissingValues::new(self.na_values.clone()).apply_to(source))
    }

    /// Returns the options for a command's other files, to which only `encoding` applies.
    #[must_use]
    pub fn for_secondary_input(&self) -> Self {
        Self { encoding: self.encoding.clone(), ..Self::default() }
    }

    fn check_no_sheet(&self) -> Result<()> {
        self.sheet.is_none().ok_or_else(|| Error::usage("`--sheet` applies only to a workbook"))
    }

    fn open_with_name(&self, path: &Path, name: &str) -> Result<Input> {
        let encoding = self.encoding.as_deref().map(find_encoding).transpose()?;
        let missing_values = MissingValues::new(self.na_values.clone());
        let (stream, size): (Stream, _) = if path == "-" {
            (Box::new(io::stdin()), 0)
        } else {
            let file = File::open(path)?;
            let size = file.metadata()?.len();
            (Box::new(file), size as usize)
        };
        let (mut magic, mut stream) = peek_magic(stream)?;
        if magic.starts_with(b"\x1f\x8b") {
            (magic, stream) = peek_magic(Box::new(LimitedGzipReader::new(stream)))?;
        }
        let mut read_all = || -> Result<_> {
            check_available_memory(size as f64, || "the file".into())?;
            let mut bytes = Vec::with_capacity(size);
            stream.read_to_end(&mut bytes)?;
            Ok(bytes)
        };
        let typed_source: Box<dyn Source> = match &magic[..] {
            b"PAR1" => Box::new(ParquetFile::new(name, read_all()?)?),
            _ if crate::get_extension(path) == "npz" => {
                Box::new(NumpyFile::from_npz(name, &read_all()?)?)
            }
            b"\x93NUM" => Box::new(NumpyFile::from_npy(name, &read_all()?)?),
            b"PK\x03\x04" | b"\xd0\xcf\x11\xe0" => {
                let workbook =
                    Workbook::new(name, &read_all()?, self.sheet.as_deref(), missing_values)?;
                return Ok(Input::Table(Box::new(workbook)));
            }
            _ => {
                self.check_no_sheet()?;
                return Ok(Input::Text(Box::new(TextFile::new(
                    name,
                    stream,
                    size,
                    encoding,
                    missing_values,
                )?)));
            }
        };
        self.apply_to(typed_source).map(Input::Table)
    }
}

/// Opens a file with the default [`ReadOptions`].
///
/// # Errors
///
/// Fails if the file cannot be read or is in no supported format.
pub fn open(path: &Path) -> Result<Input> {
    ReadOptions::default().open(path)
}

/// Returns the first four bytes, and a stream that still starts with them.
fn peek_magic(mut stream: Stream) -> io::Result<(Vec<u8>, Stream)> {
    let mut magic = Vec::new();
    stream.by_ref().take(4).read_to_end(&mut magic)?;
    Ok((magic.clone(), Box::new(Cursor::new(magic).chain(stream))))
}
