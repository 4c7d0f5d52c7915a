//! Option declarations. [`declare_options!`](crate::declare_options) records the type, default,
//! range and help of each field of a struct, and every front end is built from that record.

mod declare;
mod field;
mod range;
mod spec;
mod value;

pub use field::{Field, Group, Options};
pub use range::{LearningRate, Positive, ValueRange};
pub use spec::{OptionSpec, ValueType};
pub use value::{OptionValue, downcast_value, list_choices};
