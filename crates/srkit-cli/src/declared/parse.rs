//! Conversion of command-line text to the Rust type of its option.

use std::any::Any;
use std::ffi::OsStr;
use std::fmt::Display;
use std::num::NonZeroUsize;
use std::path::Path;
use std::str::FromStr;

use clap::ArgMatches;
use clap::parser::ValueSource;
use srkit::options::{Field, ValueType};
use srkit::table::Label;
use srkit::{
    Data, Error, Fit, GraphSource, Init, Parameters, Phases, PolicySource, Result, Rewards,
    TableSource, Tasks,
};

use super::define::get_value_name;

/// Assigns `field` its value from `matches`, if the command line has one.
pub fn assign_field(field: Field, matches: &ArgMatches) -> Result<()> {
    let spec = field.spec;
    if matches.value_source(spec.name) != Some(ValueSource::CommandLine) {
        return Ok(());
    }
    let values: Vec<&OsStr> = matches.get_raw(spec.name).into_iter().flatten().collect();
    let result = parse_value(spec.value_type, &values).and_then(|value| field.set_value(value));
    match spec.value_type {
        // These errors already name the file or the option.
        ValueType::Fit | ValueType::Network | ValueType::Parameters => result,
        _ => result.map_err(|error| {
            let text = values.join(OsStr::new(","));
            let (flag, value_name) = (spec.format_flag(), get_value_name(&spec));
            error.with_location(format!(
                "invalid value '{}' for '--{flag} <{value_name}>'",
                text.display()
            ))
        }),
    }
}

/// Loads the fit in `directory`, and names it after that directory.
///
/// # Errors
///
/// Fails if `directory` does not hold a readable fit.
pub fn load_named_fit(directory: &Path) -> Result<(String, Fit)> {
    Ok((directory.components().as_path().display().to_string(), srkit::load_fit(directory)?))
}

/// `values` has one element, unless `value_type` is a list. clap has checked that they are UTF-8,
/// unless they are paths.
fn parse_value(value_type: ValueType, values: &[&OsStr]) -> Result<Box<dyn Any>> {
    let texts: Vec<String> = values.iter().map(|value| value.to_string_lossy().into()).collect();
    let (text, path) = (texts[0].as_str(), Path::new(values[0]));
    Ok(match value_type {
        ValueType::Flag => Box::new(true),
        ValueType::PositiveInteger | ValueType::NonNegativeInteger => {
            Box::new(parse_number::<usize>(text)?)
        }
        ValueType::Repetitions => Box::new(parse_number::<NonZeroUsize>(text)?.get()),
        ValueType::Integers => Box::new(parse_each(&texts, parse_number::<usize>)?),
        ValueType::Seed => Box::new(parse_number::<u64>(text)?),
        ValueType::Number => Box::new(parse_number::<f64>(text)?),
        ValueType::Numbers => Box::new(srkit::parse_numbers(text)?),
        ValueType::NamedNumbers => Box::new(srkit::parse_pairs(&texts.join(","))?),
        ValueType::NamedTexts => Box::new(srkit::parse_name_pairs(&texts.join(","))?),
        ValueType::Extent => Box::new(srkit::parse_extent(text)?),
        ValueType::Text | ValueType::Column | ValueType::Choice(_) => Box::new(text.to_owned()),
        ValueType::Texts | ValueType::Columns | ValueType::TableValues | ValueType::Choices(_) => {
            Box::new(texts)
        }
        ValueType::Label => Box::new(Label::from(text)),
        ValueType::Labels | ValueType::LabelSubset => {
            Box::new(texts.into_iter().map(Label::from).collect::<Vec<_>>())
        }
        ValueType::StateOrder => Box::new(srkit::parse_states(&texts)),
        ValueType::LabelPairs => Box::new(parse_each(&texts, parse_label_pair)?),
        ValueType::LabelledNumbers => {
            let pairs = srkit::parse_pairs(text)?.into_iter();
            Box::new(pairs.map(|(name, number)| (Label::from(name), number)).collect::<Vec<_>>())
        }
        ValueType::Data => Box::new(Data::Files(vec![path.into()])),
        ValueType::Table => Box::new(TableSource::File(path.into())),
        ValueType::Graph => Box::new(GraphSource::Name(path.into())),
        ValueType::Policy => Box::new(PolicySource::from(path)),
        ValueType::Rewards => Box::new(Rewards::File(path.into())),
        ValueType::Parameters => Box::new(text.parse::<Parameters>()?),
        ValueType::Init => Box::new(Init::from(text)),
        ValueType::Tasks => Box::new(Tasks::from(text)),
        ValueType::Phases => Box::new(Phases::File(path.into())),
        ValueType::Fit => Box::new(load_named_fit(path)?),
        #[cfg(feature = "deep")]
        ValueType::Network => Box::new(srkit::load_network(path, srkit::deep::DeviceKind::Cpu)?),
        #[cfg(not(feature = "deep"))]
        ValueType::Network => return Err(Error::usage("this srkit was built without networks")),
    })
}

fn parse_each<T>(texts: &[String], parse_item: fn(&str) -> Result<T>) -> Result<Vec<T>> {
    texts.iter().map(|text| parse_item(text)).collect()
}

fn parse_number<T: FromStr<Err: Display>>(text: &str) -> Result<T> {
    text.parse().map_err(|error: T::Err| Error::usage(error.to_string()))
}

fn parse_label_pair(text: &str) -> Result<[Label; 2]> {
    match text.split_once(':') {
        Some((first, second)) => Ok([first.into(), second.into()]),
        None => Err(Error::usage("a pair is two states with a colon between them")),
    }
}
