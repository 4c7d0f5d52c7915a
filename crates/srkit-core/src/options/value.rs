//! The Rust types that an option can have.

use std::any::{Any, type_name};
use std::fmt::Display;
use std::marker::PhantomData;
use std::str::FromStr;

use strum::VariantArray;

use super::spec::ValueType;
use crate::table::Label;
use crate::{Error, Result};

/// A type that a field of an options struct can have.
///
/// `Marker` is always inferred. It keeps the blanket implementations for `Option` and for enums
/// from overlapping the others.
pub trait OptionValue<Marker = ()>: Sized {
    /// The syntax of a field of this type, unless its `value_type` attribute names another.
    const TYPE: ValueType;

    /// Converts the value that a parser produced for [`Self::TYPE`].
    ///
    /// # Errors
    ///
    /// Returns a usage error if `value` is text that does not parse as `Self`.
    fn from_value(value: Box<dyn Any>) -> Result<Self>;
}

/// Returns the `T` that a parser stored in `value`.
///
/// # Panics
///
/// Panics if `value` has another type, which means that a field's `value_type` attribute
/// contradicts its Rust type.
pub fn downcast_value<T: Any>(value: Box<dyn Any>) -> T {
    match value.downcast() {
        Ok(value) => *value,
        Err(_) => panic!("an option's value_type does not produce {}", type_name::<T>()),
    }
}

/// Implements [`OptionValue`] for types that a parser produces directly.
#[macro_export]
macro_rules! impl_option_values {
    ($marker:ty; $($type:ty => $value_type:ident,)+) => {$(
        impl $crate::options::OptionValue<$marker> for $type {
            const TYPE: $crate::options::ValueType = $crate::options::ValueType::$value_type;

            fn from_value(value: Box<dyn std::any::Any>) -> $crate::Result<Self> {
                Ok($crate::options::downcast_value(value))
            }
        }
    )+};
}

impl_option_values! {
    ();
    bool => Flag,
    usize => PositiveInteger,
    Vec<usize> => Integers,
    u64 => Seed,
    f64 => Number,
    Vec<f64> => Numbers,
    Vec<(String, f64)> => NamedNumbers,
    Vec<(String, String)> => NamedTexts,
    Vec<[f64; 2]> => Extent,
    String => Text,
    Vec<String> => Columns,
    Label => Label,
    Vec<Label> => Labels,
    Vec<[Label; 2]> => LabelPairs,
    Vec<(Label, f64)> => LabelledNumbers,
}

/// The marker of `Option<T>`, where `T` has the marker `Marker`.
pub struct OptionalMarker<Marker>(PhantomData<Marker>);

impl<Marker, T: OptionValue<Marker>> OptionValue<OptionalMarker<Marker>> for Option<T> {
    const TYPE: ValueType = T::TYPE;

    fn from_value(value: Box<dyn Any>) -> Result<Self> {
        T::from_value(value).map(Some)
    }
}

/// The marker of an enum.
pub struct ChoiceMarker;

impl<T: VariantArray + Display + FromStr<Err = Error>> OptionValue<ChoiceMarker> for T {
    const TYPE: ValueType = ValueType::Choice(list_choices::<T>);

    fn from_value(value: Box<dyn Any>) -> Result<Self> {
        downcast_value::<String>(value).parse()
    }
}

/// The marker of a list of an enum's variants.
pub struct ChoicesMarker;

impl<T: VariantArray + Display + FromStr<Err = Error>> OptionValue<ChoicesMarker> for Vec<T> {
    const TYPE: ValueType = ValueType::Choices(list_choices::<T>);

    fn from_value(value: Box<dyn Any>) -> Result<Self> {
        downcast_value::<Vec<String>>(value).iter().map(|name| name.parse()).collect()
    }
}

/// Returns the names of the variants of `T`.
pub fn list_choices<T: VariantArray + Display>() -> Vec<String> {
    T::VARIANTS.iter().map(T::to_string).collect()
}

/// Implements `FromStr` for an enum that derives `VariantArray` and `Display`, as in
/// `impl_from_str!(Trace, "trace")`. An error names that option and lists the variants.
#[macro_export]
macro_rules! impl_from_str {
    ($type:ty, $option:literal) => {
        impl std::str::FromStr for $type {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                $crate::message::choose($option, text, <Self as strum::VariantArray>::VARIANTS)
            }
        }
    };
}
