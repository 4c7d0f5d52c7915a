//! Access to the fields of an options struct by name.

use std::any::Any;

use super::spec::OptionSpec;
use super::value::OptionValue;
use crate::Result;

/// A struct of options. [`declare_options!`](crate::declare_options) implements this trait.
pub trait Options: Default {
    /// Appends one [`Field`] per option to `fields`, in declaration order.
    fn append_fields<'a>(&'a mut self, fields: &mut Vec<Field<'a>>);

    /// Checks each option against its declared range.
    ///
    /// # Errors
    ///
    /// Returns a usage error that names the first option that is out of range.
    fn check_ranges(&self) -> Result<()>;

    /// Returns one [`Field`] per option, including those of flattened structs.
    fn list_fields(&mut self) -> Vec<Field<'_>> {
        let mut fields = Vec::with_capacity(32);
        self.append_fields(&mut fields);
        fields
    }

    /// Returns the declaration of each option, including those of flattened structs.
    fn list_specs() -> Vec<OptionSpec> {
        Self::default().list_fields().into_iter().map(|field| field.spec).collect()
    }
}

type Setter<'a> = Box<dyn FnOnce(Box<dyn Any>) -> Result<()> + 'a>;

/// An option's declaration, and write access to its value.
pub struct Field<'a> {
    /// The declaration.
    pub spec: OptionSpec,
    setter: Setter<'a>,
}

impl<'a> Field<'a> {
    /// Creates the field that writes to `target`. `configure` applies the field's attributes.
    pub fn new<Marker, T: OptionValue<Marker>>(
        name: &'static str,
        doc_comment: &'static str,
        target: &'a mut T,
        configure: fn(&mut OptionSpec),
    ) -> Self {
        let mut spec = OptionSpec::new(name, doc_comment, T::TYPE);
        configure(&mut spec);
        let setter = move |value| {
            *target = T::from_value(value)?;
            Ok(())
        };
        Self { spec, setter: Box::new(setter) }
    }

    /// Assigns `value` to the option.
    ///
    /// # Errors
    ///
    /// Returns a usage error if `value` is text that names none of the option's choices.
    ///
    /// # Panics
    ///
    /// Panics if `value` does not have the Rust type that `spec.value_type` documents.
    pub fn set_value(self, value: Box<dyn Any>) -> Result<()> {
        (self.setter)(value)
    }
}

/// The adjustments to the options of a flattened struct.
#[derive(Debug, Default)]
pub struct Group {
    /// The command-line help section that begins at the first option.
    pub heading: Option<&'static str>,
    /// The names of the options to exclude.
    pub exclude: Vec<&'static str>,
    /// Names of options, each with a description that replaces that of its default.
    pub defaults: Vec<(&'static str, &'static str)>,
}

impl Group {
    /// Appends the adjusted fields of `options` to `fields`.
    pub fn append_fields<'a>(self, options: &'a mut impl Options, fields: &mut Vec<Field<'a>>) {
        let start = fields.len();
        options.append_fields(fields);
        fields.extract_if(start.., |field| self.exclude.contains(&field.spec.name)).for_each(drop);
        if let (Some(heading), Some(first)) = (self.heading, fields.get_mut(start)) {
            first.spec.heading = Some(heading);
        }
        for (name, description) in self.defaults {
            for field in fields[start..].iter_mut().filter(|field| field.spec.name == name) {
                field.spec.default_override = Some(description);
            }
        }
    }
}
