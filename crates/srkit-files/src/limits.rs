//! Limits on the size of input.

use std::io::{self, Cursor, Read};

use flate2::read::MultiGzDecoder;
use srkit_core::{Error, Result};

/// The maximum length of a row of a text file.
pub const MAX_ROW_BYTES: usize = 16 << 20;
/// Compressed data may always expand to this size, and beyond it by [`MAX_COMPRESSION_RATIO`].
const MAX_UNCONDITIONAL_BYTES: u64 = 256 << 20;
const MAX_COMPRESSION_RATIO: u64 = 100;

pub fn create_row_length_error() -> Error {
    Error::data(format!(
        "a row exceeds the limit of {} MB, or has a quote that is never closed",
        MAX_ROW_BYTES >> 20
    ))
}

/// Fails if `compressed_bytes` may not expand to `expanded_bytes`.
fn check_expansion(compressed_bytes: u64, expanded_bytes: u64) -> Result<()> {
    if expanded_bytes <= MAX_UNCONDITIONAL_BYTES.max(compressed_bytes * MAX_COMPRESSION_RATIO) {
        return Ok(());
    }
    let message = format!(
        "the file expands past the limit of {} MB \
         and {MAX_COMPRESSION_RATIO} times its compressed size",
        MAX_UNCONDITIONAL_BYTES >> 20
    );
    Err(Error::data(message).with_hint("give it as an uncompressed table"))
}

/// Fails if `bytes` are a zip archive whose members exceed the limit on expansion.
pub fn check_archive_expansion(bytes: &[u8]) -> Result<()> {
    let expanded_bytes = zip::ZipArchive::new(Cursor::new(bytes))
        .ok()
        .and_then(|archive| archive.decompressed_size());
    check_expansion(bytes.len() as u64, expanded_bytes.unwrap_or(0).try_into().unwrap_or(u64::MAX))
}

/// A gzip decoder that fails at the limit on expansion.
pub struct LimitedGzipReader<R> {
    /// `Take` counts the compressed bytes, down from `u64::MAX`.
    decoder: MultiGzDecoder<io::Take<R>>,
    expanded_bytes: u64,
}

impl<R: Read> LimitedGzipReader<R> {
    pub fn new(stream: R) -> Self {
        Self { decoder: MultiGzDecoder::new(stream.take(u64::MAX)), expanded_bytes: 0 }
    }
}

impl<R: Read> Read for LimitedGzipReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = self.decoder.read(buffer)?;
        self.expanded_bytes += byte_count as u64;
        check_expansion(u64::MAX - self.decoder.get_ref().limit(), self.expanded_bytes)
            .map_err(io::Error::other)?;
        Ok(byte_count)
    }
}
