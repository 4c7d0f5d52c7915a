//! The data of a model: its table, each subject's trials, the responses, and which rows are scored.

mod columns;
mod model_spec;
mod options;
mod responses;
mod scope;
mod selection;
mod transition_source;
mod trials;
mod variable;

pub(crate) use columns::{
    find_option_column, format_subject_name, is_boolean, is_categorical, parse_category_call,
    to_label_column,
};
pub(crate) use model_spec::OPTION;
pub use model_spec::{ModelSpec, list_required_columns};
pub use options::TrialOptions;
pub(crate) use responses::Responses;
pub(crate) use scope::Scope;
pub use selection::RowCounts;
pub(crate) use selection::{RowSelector, TermAvailability};
pub(crate) use transition_source::ResolvedTransitionSource;
pub use transition_source::TransitionSource;
pub(crate) use trials::{SubjectTrials, Trial};
pub(crate) use variable::{CodedVariable, MAX_MAGNITUDE, Variable, decode_as_number};
