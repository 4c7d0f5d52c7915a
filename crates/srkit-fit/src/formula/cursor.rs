//! Reading the tokens of a formula.

use std::ops::Range;

use srkit_core::{Error, Result};

use super::syntax::{Token, annotate_span};

pub(super) const QUOTES: [char; 3] = ['`', '"', '\''];

/// A position in a formula.
pub(super) struct Cursor<'a> {
    pub text: &'a str,
    /// The byte offset of the next character.
    pub offset: usize,
}

impl Cursor<'_> {
    /// Parses quoted text, or text up to whitespace or one of the `delimiters`. `expected`
    /// describes the token in an error.
    pub fn parse_token(&mut self, delimiters: &str, expected: &str) -> Result<Token> {
        let quote = self.peek().filter(|character| QUOTES.contains(character));
        let start = self.offset;
        let remainder = &self.text[start..];
        let (text, length) = if let Some(quote) = quote {
            let Some((content, _)) = remainder[1..].split_once(quote) else {
                return Err(
                    self.create_error(start..start + 1, "this quote is never closed".into())
                );
            };
            (content, content.len() + 2)
        } else {
            let is_delimiter =
                |character: char| character.is_whitespace() || delimiters.contains(character);
            let length = remainder.find(is_delimiter).unwrap_or(remainder.len());
            if length == 0 {
                return Err(self.create_syntax_error(expected));
            }
            (&remainder[..length], length)
        };
        self.offset += length;
        Ok(Token { text: text.into(), span: start..self.offset })
    }

    /// Skips whitespace, and returns the next character without consuming it.
    pub fn peek(&mut self) -> Option<char> {
        self.offset = self.text.len() - self.text[self.offset..].trim_start().len();
        self.text[self.offset..].chars().next()
    }

    /// Consumes `expected` if it follows any whitespace, and otherwise consumes nothing.
    pub fn consume(&mut self, expected: &str) -> bool {
        let Some(remainder) = self.text[self.offset..].trim_start().strip_prefix(expected) else {
            return false;
        };
        self.offset = self.text.len() - remainder.len();
        true
    }

    /// Creates an error at the next character, which is not what was `expected`.
    pub fn create_syntax_error(&mut self, expected: &str) -> Error {
        let length = self.peek().map_or(0, char::len_utf8);
        self.create_error(
            self.offset..self.offset + length,
            format!("the formula needs {expected}"),
        )
    }

    pub fn create_error(&self, span: Range<usize>, message: String) -> Error {
        self.annotate_span(&span, Error::usage(message))
    }

    pub fn annotate_span(&self, span: &Range<usize>, error: Error) -> Error {
        annotate_span(self.text, span, error)
    }
}
