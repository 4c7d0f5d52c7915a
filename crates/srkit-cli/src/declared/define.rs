//! The clap argument of each option: its arity, placeholder and help.

use std::path::PathBuf;

use clap::builder::StyledStr;
use clap::{Arg, ArgAction, Command, value_parser};
use srkit::options::{OptionSpec, ValueType};

/// Adds one argument per element of `specs` to `command`.
pub fn add_arguments(mut command: Command, specs: &[OptionSpec]) -> Command {
    let mut heading = None;
    for spec in specs {
        heading = spec.heading.or(heading);
        let help = StyledStr::from(format_help(spec, specs));
        command = command.arg(create_argument(spec).help(help).help_heading(heading));
    }
    command
}

fn create_argument(spec: &OptionSpec) -> Arg {
    use ValueType::*;
    let mut argument = Arg::new(spec.name);
    if !spec.positional {
        argument = argument.long(spec.format_flag());
    }
    if let Some(required) = spec.requires {
        argument = argument.requires(required);
    }
    if let Flag = spec.value_type {
        return argument.action(ArgAction::SetTrue);
    }
    argument = argument.value_name(get_value_name(spec));
    match spec.value_type {
        Repetitions => argument.num_args(0..=1).default_missing_value("1"),
        Extent => argument.allow_hyphen_values(true),
        Texts | NamedNumbers | NamedTexts => argument.action(ArgAction::Append),
        TableValues => {
            argument.action(ArgAction::Append).value_delimiter(',').allow_hyphen_values(true)
        }
        Integers | Columns | Choices(_) | Labels | LabelSubset | StateOrder | LabelPairs => {
            argument.action(ArgAction::Append).value_delimiter(',')
        }
        Data | Table | Graph | Policy | Rewards | Phases | Fit | Network => {
            argument.value_parser(value_parser!(PathBuf))
        }
        _ => argument,
    }
}

/// Returns the placeholder of the option's value in help and in errors.
pub fn get_value_name(spec: &OptionSpec) -> &'static str {
    use ValueType::*;
    spec.value_name.unwrap_or(match spec.value_type {
        Flag => "",
        PositiveInteger | NonNegativeInteger | Repetitions => "N",
        Seed => "SEED",
        Number => "NUMBER",
        Integers | Numbers => "LIST",
        NamedNumbers | LabelledNumbers | TableValues | Parameters => "VALUES",
        Extent => "EXTENT",
        Text | Choice(_) => "NAME",
        Texts | Choices(_) => "NAMES",
        Column => "COLUMN",
        Columns => "COLUMNS",
        Label => "STATE",
        Labels | LabelSubset | StateOrder => "STATES",
        NamedTexts | LabelPairs => "PAIRS",
        Data | Table | Rewards | Phases => "FILE",
        Graph => "GRAPH",
        Policy => "POLICY",
        Init => "START",
        Tasks => "N|FILE",
        Fit | Network => "DIRECTORY",
    })
}

/// Returns the sentence that explains the command-line syntax of a value, where it needs one.
fn describe_syntax(value_type: ValueType) -> Option<&'static str> {
    use ValueType::*;
    Some(match value_type {
        Numbers => "A number, a list like 0,0.5 or a range like 0:0.9:0.1.",
        NamedNumbers | LabelledNumbers => "Write pairs like a=0.4,b=1.",
        NamedTexts => "Write pairs like a=b,c=d.",
        Parameters => "Write pairs like sr=-1,sigma=0.2, or a path.",
        Extent => "Write them like 0:1,0:1.",
        Texts => "The option may be repeated.",
        StateOrder => "A list, or a range like 1:34.",
        LabelPairs => "Write them like a:b,c:d.",
        _ => return None,
    })
}

fn format_help(spec: &OptionSpec, specs: &[OptionSpec]) -> String {
    let mut help = spec.format_help();
    if let Some(syntax) = describe_syntax(spec.value_type) {
        help = format!("{help} {syntax}");
    }
    // clap's convention is no final period.
    help.truncate(help.trim_end_matches('.').len());
    if let Some(default) = spec.format_default() {
        help = format!("{help} [default: {default}]");
    }
    convert_markup(&help, specs)
}

/// Removes the backticks from `help`, and spells each option in backticks as its flag.
fn convert_markup(help: &str, specs: &[OptionSpec]) -> String {
    let mut converted_help = String::with_capacity(help.len());
    for (index, span) in help.split('`').enumerate() {
        let is_code = index % 2 == 1;
        match specs.iter().find(|spec| is_code && !spec.positional && spec.name == span) {
            Some(spec) => converted_help += &format!("--{}", spec.format_flag()),
            None => converted_help += span,
        }
    }
    converted_help
}
