//! The macro that declares options.

/// Defines a struct of options, and implements [`Options`](crate::options::Options) for it.
///
/// A field's name is the flag and the keyword, its type selects the parser, and the first
/// paragraph of its doc comment is the help. In help, write other options in backticks and literal
/// values in double quotes. An enum with `VariantArray`, `Display` and `FromStr` lists its own
/// choices.
///
/// ```
/// use srkit_core::options::Options;
///
/// srkit_core::declare_options! {
///     /// The options of a sampler.
///     #[derive(Default)]
///     pub struct SamplerOptions {
///         /// The number of Markov chains.
///         #[option(default = 4, range = 1..=64)]
///         pub chains: Option<usize>,
///         /// Keep the warm-up draws.
///         pub keep_warmup: bool,
///     }
/// }
///
/// assert_eq!(SamplerOptions::default().chains(), 4);
/// let options = SamplerOptions { chains: Some(0), keep_warmup: false };
/// let message = options.check_ranges().unwrap_err().to_string();
/// assert_eq!(message, "`--chains` must be from 1 to 64, not 0");
/// ```
///
/// | in `#[option(..)]` | meaning |
/// |---|---|
/// | `default = value` | The default of an `Option` field, applied by a getter of the same name |
/// | `default_help = text` | Describes a default that the command computes |
/// | `range = range` | A [`ValueRange`], for help and `check_ranges` |
/// | `value_type = Column` | Another [`ValueType`] for the same Rust type |
/// | `heading = "Output"`, ... | Any other field of [`OptionSpec`] |
/// | `flatten, ...` | Includes another struct's options, adjusted by the fields of [`Group`] |
/// | `skip` | The field is available only in Rust |
///
/// [`Group`]: crate::options::Group
/// [`OptionSpec`]: crate::options::OptionSpec
/// [`ValueRange`]: crate::options::ValueRange
/// [`ValueType`]: crate::options::ValueType
#[macro_export]
macro_rules! declare_options {
    (
        $(#[$attribute:meta])*
        pub struct $name:ident $(<$lifetime:lifetime>)? {
            $(
                $(#[doc = $doc:literal])+
                $(#[option($($key:ident $(= $value:expr)?),+ $(,)?)])?
                $(#[serde($($serde:tt)+)])?
                pub $field:ident: $type:ty,
            )+
        }
    ) => {
        $(#[$attribute])*
        pub struct $name $(<$lifetime>)? {
            $(
                $(#[doc = $doc])+
                $($(#[doc = $crate::declare_options!(@doc $key $(= $value)?)])+)?
                $(#[serde($($serde)+)])?
                pub $field: $type,
            )+
        }

        impl $(<$lifetime>)? $name $(<$lifetime>)? {
            $($($($crate::declare_options!(@getter $field: $type, $key $(= $value)?);)+)?)+
        }

        impl $(<$lifetime>)? $crate::options::Options for $name $(<$lifetime>)? {
            fn append_fields<'fields>(
                &'fields mut self,
                fields: &mut Vec<$crate::options::Field<'fields>>,
            ) {
                $($crate::declare_options!(
                    @field fields, self.$field, concat!($($doc, "\n"),+),
                    [$($($key $(= $value)?),+)?]
                );)+
            }

            fn check_ranges(&self) -> $crate::Result<()> {
                $($($($crate::declare_options!(@check self.$field, $key $(= $value)?);)+)?)+
                Ok(())
            }
        }
    };

    (@doc default = $value:expr) => { concat!("\n Default: `", stringify!($value), "`.") };
    (@doc default_help = $text:literal) => { concat!("\n Default: ", $text, ".") };
    (@doc default_help = $value:expr) => { concat!("\n Default: `", stringify!($value), "`.") };
    (@doc range = $range:expr) => { concat!("\n Range: `", stringify!($range), "`.") };
    (@doc $($other:tt)+) => { "" };

    (@getter $field:ident: $type:ty, default = $value:expr) => {
        #[doc = concat!("Returns `", stringify!($field), "`, or its default.")]
        pub fn $field(&self) -> <$type as IntoIterator>::Item {
            self.$field.unwrap_or($value)
        }
    };
    (@getter $($other:tt)+) => {};

    (@field $fields:ident, $self:tt.$field:ident, $doc:expr, [skip]) => {};
    (@field $fields:ident, $self:tt.$field:ident, $doc:expr,
        [flatten $(, $key:ident = $value:expr)*]
    ) => {
        $crate::options::Group { $($key: $value.into(),)* ..Default::default() }
            .append_fields(&mut $self.$field, $fields)
    };
    (@field $fields:ident, $self:tt.$field:ident, $doc:expr,
        [$($key:ident $(= $value:expr)?),*]
    ) => {
        $fields.push($crate::options::Field::new(
            stringify!($field),
            $doc,
            &mut $self.$field,
            |_spec| { $($crate::declare_options!(@set _spec, $key $(= $value)?);)* },
        ))
    };

    (@set $spec:ident, default = $value:expr) => { $spec.default = Some(|| $value.to_string()) };
    (@set $spec:ident, default_help = $text:expr) => { $spec.default = Some(|| $text.to_string()) };
    (@set $spec:ident, range = $range:expr) => {
        $spec.range = Some(|| $crate::options::ValueRange::describe(&$range))
    };
    (@set $spec:ident, value_type = $variant:expr) => {{
        use $crate::options::ValueType::*;
        $spec.value_type = $variant
    }};
    (@set $spec:ident, $key:ident = $value:expr) => { $spec.$key = $value.into() };
    (@set $spec:ident, $key:ident) => { $spec.$key = true };

    (@check $self:tt.$field:ident, flatten) => {
        $crate::options::Options::check_ranges(&$self.$field)?
    };
    (@check $self:tt.$field:ident, range = $range:expr) => {
        $crate::options::ValueRange::check_all(&$range, stringify!($field), &$self.$field)?
    };
    (@check $($other:tt)+) => {};
}
