//! The options for reading a file.

use srkit_core::declare_options;

declare_options! {
    /// How a file is decoded into a table.
    #[derive(Clone, Debug, Default, PartialEq, Eq)]
    pub struct ReadOptions {
        /// The encoding of text that is not UTF-8 and has no byte-order mark, such as
        /// "windows-1251".
        #[option(default_help = "detected and reported")]
        pub encoding: Option<String>,
        /// The values that mean missing. In a file they replace NA, NaN, null, None and the like.
        /// An empty cell is always missing.
        #[option(value_type = TableValues)]
        pub na_values: Option<Vec<String>>,
        /// The sheet of a workbook.
        #[option(default_help = "the one with the required columns")]
        pub sheet: Option<String>,
    }
}
