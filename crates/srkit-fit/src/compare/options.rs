//! The options of `compare`.

use srkit_core::declare_options;

declare_options! {
    /// The options of [`compare_fits`](crate::compare_fits).
    #[derive(Clone, Copy, Debug, Default)]
    pub struct CompareOptions {
        /// Also report `held_out`, the cross-validated log-likelihood with this many folds. A
        /// hierarchical fit holds out subjects, and the others hold out rows of each subject.
        pub folds: Option<usize>,
        /// Report one row for each subject of each fit.
        pub by_subject: bool,
    }
}
