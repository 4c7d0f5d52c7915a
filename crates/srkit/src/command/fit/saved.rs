//! Models and fits as the bytes of `fit.json`, which include the data, and of `draws.npz`.

use std::io::{self, Cursor, Read, Seek, Write};
use std::sync::Arc;

use srkit_core::{Result, Runner};
use srkit_files::npz;
use srkit_fit::Estimates;

use super::model::Model;
use super::result::Fit;
use crate::format::draws::{DRAWS_FORMAT, DrawShape, read_draws, write_draws};
use crate::format::fit::{DecodedFit, FORMAT, decode_fit, encode_fit};

/// The file that holds the model, its data and its estimates.
pub(crate) const FIT_FILE_NAME: &str = "fit.json";
/// The estimated time to write one value of a draw.
const NANOS_PER_VALUE: f64 = 5.0;
/// The space that is reserved for the headers and the labels of an archive.
const ARCHIVE_OVERHEAD_BYTES: usize = 1 << 20;

impl Model {
    /// Serialises the model for another process.
    ///
    /// # Errors
    ///
    /// The JSON serialiser fails.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        encode_fit(self, None, &self.record, &self.record.files)
    }

    /// Deserialises the result of [`Model::to_bytes`] or [`Fit::to_bytes`].
    ///
    /// # Errors
    ///
    /// `bytes` are corrupt, or have a later format version.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (model, _) = match open_archive(bytes)? {
            Some(mut reader) => decode_model(&reader.read_file(FIT_FILE_NAME)?)?,
            None => decode_model(bytes)?,
        };
        Ok(model)
    }
}

impl Fit {
    /// Returns the content of `fit.json`, with the absolute paths of the input files. If the fit
    /// has draws, it returns `draws.npz` with `fit.json` as a further member.
    ///
    /// # Errors
    ///
    /// The JSON serialiser fails, or the draws do not fit in memory twice.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.encode_with_draws(&Runner::default())
    }

    /// Deserialises the result of [`Fit::to_bytes`], or the content of `fit.json`.
    ///
    /// # Errors
    ///
    /// `bytes` are corrupt, have no estimates, or have a later format version.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let Some(mut reader) = open_archive(bytes)? else {
            return Self::from_json(bytes);
        };
        Self::from_json(&reader.read_file(FIT_FILE_NAME)?)?.attach_draws(&mut reader)
    }

    /// Returns the bytes of [`Fit::to_bytes`].
    pub(super) fn encode_with_draws(&self, runner: &Runner) -> Result<Vec<u8>> {
        let record = &self.model.record;
        let json = encode_fit(&self.model, Some(self.estimates()), record, &record.files)?;
        match self.estimates().draws {
            Some(_) => self.encode_draw_archive(Some(&json), runner),
            None => Ok(json),
        }
    }

    /// Returns the bytes that [`Self::write_draw_archive`] writes.
    pub(super) fn encode_draw_archive(
        &self,
        fit_json: Option<&[u8]>,
        runner: &Runner,
    ) -> Result<Vec<u8>> {
        // With enough capacity, the vector is never copied as it grows.
        let byte_count = size_of::<f64>() * self.count_draw_values()?
            + fit_json.map_or(0, <[u8]>::len)
            + ARCHIVE_OVERHEAD_BYTES;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(byte_count).map_err(io::Error::from)?;
        self.write_draw_archive(Cursor::new(&mut bytes), fit_json, runner)?;
        Ok(bytes)
    }

    /// Writes `draws.npz` to `sink`, with `fit_json` as a further member if it is given.
    pub(super) fn write_draw_archive(
        &self,
        sink: impl Write + Seek + Send,
        fit_json: Option<&[u8]>,
        runner: &Runner,
    ) -> Result<()> {
        runner.run("Writing", NANOS_PER_VALUE * self.count_draw_values()? as f64, |context| {
            let mut writer = npz::Writer::new(sink);
            if let Some(json) = fit_json {
                writer.write_file(FIT_FILE_NAME, json)?;
            }
            write_draws(self, &mut writer, context)?;
            writer.finish()
        })
    }

    /// Returns this fit with the draws in `reader`, unless they are corrupt or of another fit.
    pub(super) fn attach_draws(self, reader: &mut npz::Reader<impl Read + Seek>) -> Result<Self> {
        let draws = read_draws(reader, &self.model, self.estimates())?;
        let estimates = Estimates { draws: Some(Arc::new(draws)), ..self.estimates().clone() };
        Self::from_estimates(self.model, estimates)
            .map_err(|error| DRAWS_FORMAT.create_corrupt_file_error(error))
    }

    fn from_json(json: &[u8]) -> Result<Self> {
        let (model, Some(estimates)) = decode_model(json)? else {
            return Err(FORMAT.create_corrupt_file_error("it has no estimates"));
        };
        Self::from_estimates(model, estimates)
            .map_err(|error| FORMAT.create_corrupt_file_error(error))
    }

    /// Counts the values in `draws.npz`, with each draw's `n_steps` and `diverging`.
    fn count_draw_values(&self) -> Result<usize> {
        let shape = DrawShape::new(&self.model, self.estimates());
        Ok(self.draws()?.draws.len() * (shape.count_values() + 2))
    }
}

/// Opens `bytes` if they are a zip archive, which JSON never is.
fn open_archive(bytes: &[u8]) -> Result<Option<npz::Reader<Cursor<&[u8]>>>> {
    bytes.starts_with(b"PK").then(|| npz::Reader::new(Cursor::new(bytes))).transpose()
}

fn decode_model(bytes: &[u8]) -> Result<(Model, Option<Estimates>)> {
    let DecodedFit { model, estimates, record } = decode_fit(bytes)?;
    let input_paths = record.files.iter().filter(|path| path.is_absolute()).cloned().collect();
    Ok((Model { inner: Arc::new(model), record: Arc::new(record), input_paths }, estimates))
}
