//! A table that is the value of an option.

use std::path::{Path, PathBuf};

use srkit_core::Result;
use srkit_core::table::Source;
use srkit_files::ReadOptions;

/// A table, in a file or in memory.
pub enum TableSource {
    /// A file.
    File(PathBuf),
    /// A table in memory.
    Table(Box<dyn Source>),
}

impl TableSource {
    pub(crate) fn path(&self) -> Option<&Path> {
        if let Self::File(path) = self { Some(path) } else { None }
    }

    pub(crate) fn open(self) -> Result<Box<dyn Source>> {
        self.open_with(&ReadOptions::default())
    }

    pub(crate) fn open_with(self, options: &ReadOptions) -> Result<Box<dyn Source>> {
        match self {
            Self::File(path) => Ok(options.open(&path)?.into_source()),
            Self::Table(source) => Ok(source),
        }
    }
}
