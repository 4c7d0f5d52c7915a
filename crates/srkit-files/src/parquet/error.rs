//! Conversion of the Parquet library's errors.

use parquet::errors::ParquetError;
use srkit_core::Error;

pub fn convert_error(error: ParquetError) -> Error {
    match error {
        ParquetError::External(cause) if cause.is::<std::io::Error>() => cause
            .downcast::<std::io::Error>()
            .map_or_else(|cause| Error::data(cause.to_string()), |cause| Error::from(*cause)),
        other => Error::data(format!("the file cannot be read as Parquet ({other})")),
    }
}
