//! Conversion of a keyword argument to the Rust type of its option.

use std::any::Any;

use srkit_core::Error;
use srkit_core::message::alternatives;
use srkit_core::options::{Field, OptionSpec, Options, ValueType};
use srkit_core::table::Label;

use super::argument::Argument;
use crate::{PhaseOptions, Phases, PolicySource, TableSource, Tasks, parse_extent, parse_numbers};

/// The number of characters of a rejected value that an error message quotes.
const MAX_QUOTED_LENGTH: usize = 60;

/// The keys and the non-null values of a mapping.
pub(super) type Entries<A> = Vec<(<A as Argument>::Text, A)>;

/// Returns the entries of `mapping`, which is the value of the option `name`.
pub(super) fn read_entries<A: Argument>(name: &str, mapping: &A) -> Result<Entries<A>, A::Error> {
    let mut entries = Vec::new();
    for (key, value) in mapping.as_entries().unwrap_or_default() {
        if !value.is_null() {
            let text =
                key.as_text().ok_or_else(|| create_type_error(name, "named by text", &key))?;
            entries.push((text, value));
        }
    }
    Ok(entries)
}

/// Builds `T` from `entries`. `create_unknown_key_error` receives a key that `T` does not declare,
/// and the names that it does declare.
pub(super) fn assign_entries<'a, A: Argument + 'a, T: Options>(
    entries: impl Iterator<Item = (&'a str, &'a A)>,
    create_unknown_key_error: fn(&str, &[&str]) -> Error,
) -> Result<T, A::Error> {
    let mut options = T::default();
    let mut fields = options.list_fields();
    for (key, argument) in entries {
        let Some(index) = fields.iter().position(|field| field.spec.name == key) else {
            let names: Vec<_> = T::list_specs().iter().map(|spec| spec.name).collect();
            return Err(A::convert_error(create_unknown_key_error(key, &names)));
        };
        assign_field(fields.swap_remove(index), argument)?;
    }
    drop(fields);
    Ok(options)
}

/// Converts `argument` to the type of `field`, and assigns it.
pub(super) fn assign_field<A: Argument>(field: Field, argument: &A) -> Result<(), A::Error> {
    let value = convert_argument(&field.spec, argument)?;
    field.set_value(value).map_err(A::convert_error)
}

fn convert_argument<A: Argument>(
    spec: &OptionSpec,
    argument: &A,
) -> Result<Box<dyn Any>, A::Error> {
    let name = spec.name;
    let create_error = |expected: &str| create_type_error(name, expected, argument);
    let convert_integer = |expected: &str| {
        as_usize(argument).ok_or_else(|| match spec.range {
            Some(describe_range) => create_error(&format!("an integer {}", describe_range())),
            None => create_error(expected),
        })
    };
    Ok(match spec.value_type {
        ValueType::Flag => {
            Box::new(argument.as_bool().ok_or_else(|| create_error(A::BOOLEAN_LITERALS))?)
        }
        ValueType::PositiveInteger => Box::new(convert_integer("a positive integer")?),
        ValueType::NonNegativeInteger | ValueType::Repetitions => {
            Box::new(convert_integer("a non-negative integer")?)
        }
        ValueType::Integers => Box::new(convert_integers(name, argument)?),
        ValueType::Seed => Box::new(
            argument.as_u64().ok_or_else(|| create_error("an integer from 0 to 2^64 − 1"))?,
        ),
        ValueType::Number => Box::new(argument.as_f64().ok_or_else(|| create_error("a number"))?),
        ValueType::Numbers => Box::new(convert_numbers(spec, argument)?),
        ValueType::NamedNumbers => {
            let pairs = convert_mapping(name, "names", argument)?.into_iter();
            Box::new(pairs.map(|(key, number)| (key.to_string(), number)).collect::<Vec<_>>())
        }
        ValueType::NamedTexts => Box::new(convert_text_mapping(name, argument)?),
        ValueType::Extent => Box::new(convert_extent(spec, argument)?),
        ValueType::Text | ValueType::Choice(_) => Box::new(
            argument.as_text().ok_or_else(|| create_error("a string"))?.as_ref().to_owned(),
        ),
        ValueType::Column => Box::new(
            argument.to_label().map_err(|_| create_error("the name of a column"))?.to_string(),
        ),
        ValueType::Texts | ValueType::Columns | ValueType::TableValues => {
            Box::new(argument.to_labels()?.iter().map(Label::to_string).collect::<Vec<_>>())
        }
        ValueType::Choices(_) => Box::new(convert_choices(name, argument)?),
        ValueType::Label => Box::new(argument.to_label()?),
        ValueType::Labels | ValueType::StateOrder => Box::new(argument.to_labels()?),
        ValueType::LabelSubset => Box::new(convert_non_empty_labels(name, argument)?),
        ValueType::LabelPairs => Box::new(convert_label_pairs(name, argument)?),
        ValueType::LabelledNumbers => Box::new(convert_mapping(name, "states", argument)?),
        ValueType::Data => Box::new(argument.to_data()?),
        ValueType::Table => Box::new(argument.to_table()?),
        ValueType::Graph => Box::new(argument.to_graph()?),
        ValueType::Policy => Box::new(convert_policy(argument)?),
        ValueType::Rewards => Box::new(argument.to_rewards()?),
        ValueType::Parameters => Box::new(argument.to_parameters()?),
        ValueType::Init => Box::new(argument.to_init()?),
        ValueType::Tasks => Box::new(match argument.as_f64() {
            Some(_) => Tasks::Drawn(convert_integer("a positive integer")?),
            None => Tasks::Table(argument.to_table()?),
        }),
        ValueType::Phases => Box::new(convert_phases(name, argument)?),
        ValueType::Fit => Box::new(argument.to_named_fit()?),
        #[cfg(feature = "deep")]
        ValueType::Network => Box::new(argument.to_network()?),
        #[cfg(not(feature = "deep"))]
        ValueType::Network => return Err(create_error("a network")),
    })
}

fn create_type_error<A: Argument>(name: &str, expected: &str, argument: &A) -> A::Error {
    let actual: String = argument.format_source().chars().take(MAX_QUOTED_LENGTH).collect();
    let flag = name.replace('_', "-");
    A::convert_error(Error::usage(format!("`--{flag}` must be {expected}, not {actual}")))
}

fn convert_syntax_error<A: Argument>(spec: &OptionSpec, error: Error) -> A::Error {
    A::convert_error(error.with_location(format!("`--{}`", spec.format_flag())))
}

fn as_usize(argument: &impl Argument) -> Option<usize> {
    argument.as_u64()?.try_into().ok()
}

fn convert_integers<A: Argument>(name: &str, argument: &A) -> Result<Vec<usize>, A::Error> {
    let convert_item =
        |item: &A| as_usize(item).ok_or_else(|| create_type_error(name, "positive integers", item));
    argument.to_items()?.iter().map(convert_item).collect()
}

fn convert_numbers<A: Argument>(spec: &OptionSpec, argument: &A) -> Result<Vec<f64>, A::Error> {
    if let Some(text) = argument.as_text() {
        return parse_numbers(text.as_ref())
            .map_err(|error| convert_syntax_error::<A>(spec, error));
    }
    match argument.to_items()?.iter().map(A::as_f64).collect::<Option<Vec<_>>>() {
        Some(numbers) if !numbers.is_empty() => Ok(numbers),
        _ => Err(create_type_error(spec.name, "one or more numbers", argument)),
    }
}

/// Accepts text, a list of pairs, or a single pair for one axis.
fn convert_extent<A: Argument>(spec: &OptionSpec, argument: &A) -> Result<Vec<[f64; 2]>, A::Error> {
    if let Some(text) = argument.as_text() {
        return parse_extent(text.as_ref()).map_err(|error| convert_syntax_error::<A>(spec, error));
    }
    let convert_bounds = |pair: &A| -> Option<[f64; 2]> {
        let bounds: Option<Vec<f64>> = pair.to_items().ok()?.iter().map(A::as_f64).collect();
        bounds?.try_into().ok()
    };
    let axes: Option<Vec<_>> = argument.to_items()?.iter().map(convert_bounds).collect();
    axes.or_else(|| Some(vec![convert_bounds(argument)?]))
        .ok_or_else(|| create_type_error(spec.name, "a pair of bounds for each axis", argument))
}

/// `key_noun` names the keys in an error message.
fn convert_mapping<A: Argument>(
    name: &str,
    key_noun: &str,
    argument: &A,
) -> Result<Vec<(Label, f64)>, A::Error> {
    let convert_entry = |(key, value): (A, A)| Some((key.to_label().ok()?, value.as_f64()?));
    let pairs =
        argument.as_entries().and_then(|entries| entries.into_iter().map(convert_entry).collect());
    pairs.ok_or_else(|| {
        create_type_error(
            name,
            &format!("{} from {key_noun} to numbers", A::MAPPING_NAME),
            argument,
        )
    })
}

fn convert_text_mapping<A: Argument>(
    name: &str,
    argument: &A,
) -> Result<Vec<(String, String)>, A::Error> {
    let convert_entry = |(key, value): (A, A)| {
        Some((key.as_text()?.as_ref().into(), value.as_text()?.as_ref().into()))
    };
    let pairs =
        argument.as_entries().and_then(|entries| entries.into_iter().map(convert_entry).collect());
    pairs.ok_or_else(|| {
        create_type_error(name, &format!("{} from names to names", A::MAPPING_NAME), argument)
    })
}

fn convert_non_empty_labels<A: Argument>(name: &str, argument: &A) -> Result<Vec<Label>, A::Error> {
    let labels = argument.to_labels()?;
    if labels.is_empty() {
        return Err(create_type_error(name, "at least one", argument));
    }
    Ok(labels)
}

/// Each item may itself be a comma-separated list.
fn convert_choices<A: Argument>(name: &str, argument: &A) -> Result<Vec<String>, A::Error> {
    let mut choices = Vec::new();
    for label in convert_non_empty_labels(name, argument)? {
        choices.extend(label.to_string().split(',').map(|choice| choice.trim().to_owned()));
    }
    Ok(choices)
}

fn convert_label_pairs<A: Argument>(name: &str, argument: &A) -> Result<Vec<[Label; 2]>, A::Error> {
    let convert_pair = |pair: &A| {
        let labels = pair.to_labels()?;
        labels.try_into().map_err(|_| create_type_error(name, "a list of pairs of states", pair))
    };
    argument.to_items()?.iter().map(convert_pair).collect()
}

fn convert_policy<A: Argument>(argument: &A) -> Result<PolicySource, A::Error> {
    if let Some(path) = argument.as_path() {
        return Ok(path.as_path().into());
    }
    Ok(match argument.to_table()? {
        TableSource::File(path) => path.as_path().into(),
        TableSource::Table(table) => PolicySource::Table(table),
    })
}

fn convert_phases<A: Argument>(name: &str, argument: &A) -> Result<Phases, A::Error> {
    if let Some(path) = argument.as_path() {
        return Ok(Phases::File(path));
    }
    let phases = argument.to_items()?;
    phases
        .iter()
        .map(|phase| convert_phase(name, phase))
        .collect::<Result<_, _>>()
        .map(Phases::List)
}

fn convert_phase<A: Argument>(name: &str, mapping: &A) -> Result<PhaseOptions, A::Error> {
    if mapping.as_entries().is_none() {
        let expected = format!("a path, or a list in which each is {}", A::MAPPING_NAME);
        return Err(create_type_error(name, &expected, mapping));
    }
    let entries = read_entries(name, mapping)?;
    assign_entries(entries.iter().map(|(key, value)| (key.as_ref(), value)), |key, names| {
        Error::usage(format!("a phase has no field {key:?}"))
            .with_hint(alternatives(key, "fields", names))
    })
}
