//! The formula language: `response ~ term + term`, where a term is a product of factors.

mod cursor;
mod expression;
mod parse;
mod syntax;

pub(crate) use expression::{EXPRESSION_FUNCTIONS, Expression};
pub(crate) use syntax::{Factor, Formula, Token, is_same_product};
