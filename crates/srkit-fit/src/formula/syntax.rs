//! The syntax tree of a formula.

use std::ops::Range;

use srkit_core::Error;

/// A name or a value, with its byte range in the formula.
#[derive(Clone, Debug)]
pub(crate) struct Token {
    pub text: String,
    pub span: Range<usize>,
}

/// A column, or a call such as `sr(node, gamma=0)`.
#[derive(Clone, Debug)]
pub(crate) struct Factor {
    pub name: Token,
    pub is_call: bool,
    /// The positional arguments.
    pub columns: Vec<Token>,
    /// The keyword arguments, as keys and values.
    pub settings: Vec<(Token, Token)>,
    pub span: Range<usize>,
}

impl Factor {
    /// Whether the factors are equal apart from their spans and the order of their settings.
    pub(super) fn is_equivalent(&self, other: &Self) -> bool {
        let has_same_columns = (self.columns.iter().map(|column| &column.text))
            .eq(other.columns.iter().map(|column| &column.text));
        let is_in_other = |(key, value): &(Token, Token)| {
            other.get_setting(&key.text).is_some_and(|other_value| other_value.text == value.text)
        };
        self.name.text == other.name.text
            && self.is_call == other.is_call
            && has_same_columns
            && self.settings.len() == other.settings.len()
            && self.settings.iter().all(is_in_other)
    }

    /// Returns the value of the keyword argument `key`.
    pub fn get_setting(&self, key: &str) -> Option<&Token> {
        self.settings.iter().find(|(name, _)| name.text == key).map(|(_, value)| value)
    }
}

/// A parsed formula.
#[derive(Debug)]
pub(crate) struct Formula {
    pub text: String,
    pub response: Token,
    /// Whether the formula is of the logarithm of the `response` column.
    pub has_log_response: bool,
    /// The distinct factors, in order of first appearance.
    pub factors: Vec<Factor>,
    /// The distinct products, as indices into `factors`.
    pub products: Vec<Vec<usize>>,
    pub has_intercept: bool,
}

impl Formula {
    /// Appends the formula to the message of `error`, with `span` underlined.
    pub fn annotate_span(&self, span: &Range<usize>, error: Error) -> Error {
        annotate_span(&self.text, span, error)
    }
}

/// Appends `text` to the message of `error`, with `span` underlined.
pub(super) fn annotate_span(text: &str, span: &Range<usize>, error: Error) -> Error {
    let indent = " ".repeat(text[..span.start].chars().count());
    let underline = "^".repeat(text[span.clone()].chars().count().max(1));
    let line = text.replace(char::is_control, " ");
    Error::new(error.kind(), format!("{error}\n  {line}\n  {indent}{underline}"))
}

/// Whether two products have the same factors, in any order.
pub(crate) fn is_same_product(left: &[usize], right: &[usize]) -> bool {
    left.len() == right.len() && left.iter().all(|factor| right.contains(factor))
}
