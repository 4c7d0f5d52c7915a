//! The declaration of one option.

/// The syntax of an option's value. Each variant names the Rust type that a parser produces for
/// it. The types from `Data` on are those of the `srkit` crate.
#[derive(Clone, Copy, Debug)]
pub enum ValueType {
    /// `bool`: a flag without a value on the command line.
    Flag,
    /// `usize`. The command itself rejects 0.
    PositiveInteger,
    /// `usize`.
    NonNegativeInteger,
    /// `usize`: 0 if the option is absent, and 1 if its flag has no value.
    Repetitions,
    /// `Vec<usize>`.
    Integers,
    /// `u64`: a random seed.
    Seed,
    /// `f64`.
    Number,
    /// `Vec<f64>`, which may be written as a range such as `0:0.9:0.1`.
    Numbers,
    /// `Vec<(String, f64)>`.
    NamedNumbers,
    /// `Vec<(String, String)>`.
    NamedTexts,
    /// `Vec<[f64; 2]>`: the lower and upper bound of each axis.
    Extent,
    /// `String`.
    Text,
    /// `Vec<String>`: strings that may contain commas, so the flag is repeated for each.
    Texts,
    /// `String`: a column name. A numeric keyword argument is accepted too.
    Column,
    /// `Vec<String>`: column names.
    Columns,
    /// `Vec<String>`: table values, which may start with a hyphen.
    TableValues,
    /// `String`: one of the names that the function returns.
    Choice(fn() -> Vec<String>),
    /// `Vec<String>`: one or more of the names that the function returns.
    Choices(fn() -> Vec<String>),
    /// `Label`.
    Label,
    /// `Vec<Label>`.
    Labels,
    /// `Vec<Label>`: a subset that defaults to everything, so an empty list is an error.
    LabelSubset,
    /// `Vec<Label>`: all states in order, which the command line accepts as a range like `1:34`.
    StateOrder,
    /// `Vec<[Label; 2]>`.
    LabelPairs,
    /// `Vec<(Label, f64)>`.
    LabelledNumbers,
    /// `Data`.
    Data,
    /// `TableSource`.
    Table,
    /// `GraphSource`.
    Graph,
    /// `PolicySource`.
    Policy,
    /// `Rewards`.
    Rewards,
    /// `Parameters`.
    Parameters,
    /// `Init`.
    Init,
    /// `Tasks`.
    Tasks,
    /// `Phases`.
    Phases,
    /// `(String, Fit)`: a fit and its display name.
    Fit,
    /// `Network`.
    Network,
}

/// The declaration of one option.
#[derive(Clone, Copy, Debug)]
pub struct OptionSpec {
    /// The keyword. The flag has hyphens in place of its underscores.
    pub name: &'static str,
    /// The syntax of the value.
    pub value_type: ValueType,
    /// Formats the default.
    pub default: Option<fn() -> String>,
    /// Formats the range.
    pub range: Option<fn() -> String>,
    /// The command-line help section of this option and of the options that follow it.
    pub heading: Option<&'static str>,
    /// The value's placeholder in command-line help, in place of that of `value_type`.
    pub value_name: Option<&'static str>,
    /// Whether the command line takes the value as a positional argument.
    pub positional: bool,
    /// An argument without which the command line rejects this option.
    pub requires: Option<&'static str>,
    /// Additional help for Python.
    pub python_help: Option<&'static str>,
    /// Additional help for R.
    pub r_help: Option<&'static str>,
    doc_comment: &'static str,
    pub(super) default_override: Option<&'static str>,
}

impl OptionSpec {
    /// The description of the default of a [`ValueType::Seed`].
    pub const DEFAULT_SEED: &str = "drawn and reported";

    pub(super) fn new(
        name: &'static str,
        doc_comment: &'static str,
        value_type: ValueType,
    ) -> Self {
        Self {
            name,
            value_type,
            default: None,
            range: None,
            heading: None,
            value_name: None,
            positional: false,
            requires: None,
            python_help: None,
            r_help: None,
            doc_comment,
            default_override: None,
        }
    }

    /// Returns the flag's name, without the leading `--`.
    pub fn format_flag(&self) -> String {
        self.name.replace('_', "-")
    }

    /// Returns the first paragraph of the doc comment on one line, then the range or the choices.
    pub fn format_help(&self) -> String {
        let lines = self.doc_comment.lines().map(str::trim).take_while(|line| !line.is_empty());
        let mut sentences: Vec<String> = lines.map(String::from).collect();
        if let Some(describe_range) = self.range {
            sentences.push(format!("Must be {}.", describe_range()));
        }
        match self.value_type {
            ValueType::Choice(list_choices) => {
                sentences.push(format!("One of {}.", format_choices(&list_choices())));
            }
            ValueType::Choices(list_choices) => {
                sentences.push(format!("Any of {}.", format_choices(&list_choices())));
            }
            _ => {}
        }
        sentences.join(" ")
    }

    /// Returns the default or its description, if one is declared.
    pub fn format_default(&self) -> Option<String> {
        match (self.default_override, self.default, self.value_type) {
            (Some(description), _, _) => Some(description.into()),
            (None, Some(format_default), _) => Some(format_default()),
            (None, None, ValueType::Seed) => Some(Self::DEFAULT_SEED.into()),
            (None, None, _) => None,
        }
    }
}

fn format_choices(choices: &[String]) -> String {
    choices.iter().map(|choice| format!("\"{choice}\"")).collect::<Vec<_>>().join(", ")
}
