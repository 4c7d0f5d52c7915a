//! The recursive-descent parser. `:` binds tightest, then `*`, then `+`, and `a*b` is
//! `a + b + a:b`.

use srkit_core::Result;
use srkit_core::message::quote_text;

use super::cursor::{Cursor, QUOTES};
use super::expression::EXPRESSION_FUNCTIONS;
use super::syntax::{Factor, Formula, Token, is_same_product};

const MAX_PRODUCTS: usize = 500;
const MAX_NESTING_DEPTH: usize = 20;
const OPERATORS: &str = "~+-*:(),=|^/";
const ARGUMENT_DELIMITERS: &str = "(),=";

/// A sum of products, each a list of factor indices.
type FactorProducts = Vec<Vec<usize>>;

struct Parser<'a> {
    cursor: Cursor<'a>,
    /// The number of open brackets.
    depth: usize,
    factors: Vec<Factor>,
    has_intercept: bool,
}

impl Formula {
    /// Parses `text`.
    ///
    /// # Errors
    ///
    /// Fails if `text` is malformed, or expands to more than 500 products.
    pub fn parse(text: &str) -> Result<Self> {
        let mut parser = Parser {
            cursor: Cursor { text, offset: 0 },
            depth: 0,
            factors: Vec::new(),
            has_intercept: true,
        };
        let mut response = parser.cursor.parse_token(OPERATORS, "the column of responses")?;
        let has_log_response = response.text == "log" && parser.cursor.consume("(");
        if has_log_response {
            response = parser.cursor.parse_token(OPERATORS, "the column of responses")?;
            if !parser.cursor.consume(")") {
                let expected = "a closing bracket, because the response is a column or its log()";
                return Err(parser.cursor.create_syntax_error(expected));
            }
        }
        if !parser.cursor.consume("~") {
            let expected = match parser.cursor.peek() {
                Some('(') => "~ after the response, which is a column or its log()",
                _ => "~ after the response, as in rt ~ sr(node)",
            };
            return Err(parser.cursor.create_syntax_error(expected));
        }
        let products = parser.parse_sum()?;
        if parser.cursor.peek().is_some() {
            return Err(parser.cursor.create_syntax_error(
                "+, * or : between terms (put a name with special characters between backticks)",
            ));
        }
        let Parser { factors, has_intercept, .. } = parser;
        Ok(Self { text: text.into(), response, has_log_response, factors, products, has_intercept })
    }
}

impl Parser<'_> {
    fn parse_sum(&mut self) -> Result<FactorProducts> {
        let mut products = FactorProducts::new();
        let mut is_negated = self.cursor.consume("-");
        loop {
            let start = self.cursor.offset;
            match self.cursor.parse_token(OPERATORS, "") {
                Ok(token)
                    if self.depth == 0
                        && matches!(&self.cursor.text[token.span.clone()], "0" | "1") =>
                {
                    self.has_intercept = (token.text == "1") != is_negated;
                }
                _ => {
                    self.cursor.offset = start;
                    if is_negated {
                        return Err(self.cursor.create_syntax_error(
                            "1 after a minus, which can remove only the intercept",
                        ));
                    }
                    let operand = self.parse_crossing()?;
                    self.add_products(&mut products, operand)?;
                }
            }
            is_negated = self.cursor.consume("-");
            if !is_negated && !self.cursor.consume("+") {
                return Ok(products);
            }
        }
    }

    fn parse_crossing(&mut self) -> Result<FactorProducts> {
        let mut products = self.parse_interaction()?;
        while self.cursor.consume("*") {
            let operand = self.parse_interaction()?;
            let interactions = self.multiply_sums(&products, &operand)?;
            self.add_products(&mut products, [operand, interactions].concat())?;
        }
        Ok(products)
    }

    fn parse_interaction(&mut self) -> Result<FactorProducts> {
        let mut products = self.parse_atom()?;
        while self.cursor.consume(":") {
            let operand = self.parse_atom()?;
            products = self.multiply_sums(&products, &operand)?;
        }
        Ok(products)
    }

    fn parse_atom(&mut self) -> Result<FactorProducts> {
        if self.depth < MAX_NESTING_DEPTH && self.cursor.consume("(") {
            self.depth += 1;
            let products = self.parse_sum()?;
            self.depth -= 1;
            if self.cursor.peek() == Some('|') {
                return Err(self.cursor.create_syntax_error(
                    "no random effects: with `--subject`, every parameter varies by subject",
                ));
            }
            if !self.cursor.consume(")") {
                return Err(self.cursor.create_syntax_error("a closing bracket"));
            }
            return Ok(products);
        }
        let factor = self.parse_factor()?;
        let existing_index = self.factors.iter().position(|other| other.is_equivalent(&factor));
        let factor_index = existing_index.unwrap_or(self.factors.len());
        if existing_index.is_none() {
            self.factors.push(factor);
        }
        Ok(vec![vec![factor_index]])
    }

    fn parse_factor(&mut self) -> Result<Factor> {
        let name = self.cursor.parse_token(OPERATORS, "a column, or a term such as sr(node)")?;
        let span = name.span.clone();
        let is_call = self.cursor.consume("(");
        let mut factor = Factor { name, is_call, columns: Vec::new(), settings: Vec::new(), span };
        if !is_call {
            return Ok(factor);
        }
        loop {
            let is_expression =
                factor.columns.is_empty() && EXPRESSION_FUNCTIONS.contains(&&*factor.name.text);
            let argument = if is_expression {
                self.parse_balanced_argument()?
            } else {
                self.cursor.parse_token(ARGUMENT_DELIMITERS, "a column or a setting")?
            };
            if !self.cursor.consume("=") {
                factor.columns.push(argument);
            } else if factor.get_setting(&argument.text).is_some() {
                let message = format!("{} is given twice", quote_text(argument.text));
                return Err(self.cursor.create_error(argument.span, message));
            } else {
                let value = self.cursor.parse_token(ARGUMENT_DELIMITERS, "a value")?;
                factor.settings.push((argument, value));
            }
            if self.cursor.consume(")") {
                factor.span.end = self.cursor.offset;
                return Ok(factor);
            }
            if !self.cursor.consume(",") {
                return Err(self.cursor.create_syntax_error(
                    "a comma or a closing bracket (this argument is a plain column or \
                     value, so compute it first)",
                ));
            }
        }
    }

    /// Parses an argument up to the first comma or closing bracket outside its own brackets and
    /// quotes. The token's text has no whitespace, and no quotes if it is a single name.
    fn parse_balanced_argument(&mut self) -> Result<Token> {
        let cursor = &mut self.cursor;
        cursor.peek();
        let (mut span, mut parts, mut depth) = (cursor.offset..cursor.offset, Vec::new(), 0usize);
        while let Some(character) = cursor.peek() {
            let start = cursor.offset;
            match character {
                ',' | ')' if depth == 0 => break,
                '(' => (depth, cursor.offset) = (depth + 1, start + 1),
                ')' => (depth, cursor.offset) = (depth - 1, start + 1),
                _ if OPERATORS.contains(character) => cursor.offset += 1,
                _ => drop(cursor.parse_token(OPERATORS, "")?),
            }
            parts.push(&cursor.text[start..cursor.offset]);
            span.end = cursor.offset;
        }
        let text = match parts[..] {
            [] => return Err(cursor.create_syntax_error("a column or an expression")),
            [name] if name.starts_with(QUOTES) => name[1..name.len() - 1].into(),
            _ => parts.concat(),
        };
        Ok(Token { text, span })
    }

    /// Expands the product of two sums. A factor occurs at most once in each product.
    fn multiply_sums(
        &self,
        left: &FactorProducts,
        right: &FactorProducts,
    ) -> Result<FactorProducts> {
        let mut products = FactorProducts::new();
        for right_product in right {
            for left_product in left {
                let mut product = left_product.clone();
                product
                    .extend(right_product.iter().filter(|factor| !left_product.contains(factor)));
                self.add_products(&mut products, [product])?;
            }
        }
        Ok(products)
    }

    /// Appends each of the `additions` that is not already in `products`.
    fn add_products(
        &self,
        products: &mut FactorProducts,
        additions: impl IntoIterator<Item = Vec<usize>>,
    ) -> Result<()> {
        for product in additions {
            if !products.iter().any(|existing_product| is_same_product(existing_product, &product))
            {
                products.push(product);
            }
            if products.len() > MAX_PRODUCTS {
                let message = format!("the formula has over {MAX_PRODUCTS} terms at this position");
                return Err(self
                    .cursor
                    .create_error(self.cursor.offset..self.cursor.offset, message));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand_formula(text: &str) -> String {
        let formula = Formula::parse(text).unwrap();
        let mut names = Vec::new();
        if formula.has_intercept {
            names.push("1".to_string());
        }
        for product in &formula.products {
            let factor_names: Vec<_> =
                product.iter().map(|&index| &*formula.factors[index].name.text).collect();
            names.push(factor_names.join(":"));
        }
        names.join(" + ")
    }

    #[test]
    fn products_expand_as_in_r() {
        assert_eq!(expand_formula("y ~ a*b + b:a + a:a"), "1 + a + b + a:b");
        assert_eq!(expand_formula("y~0+sr(s, alpha=1e-3):(a+`b c`)"), "sr:a + sr:b c");
        assert_eq!(expand_formula("y ~ a - 1"), "a");
        assert_eq!(expand_formula("y ~ 1"), "1");
    }

    #[test]
    fn calls_that_differ_only_in_setting_order_are_one_factor() {
        let count_factors = |text| Formula::parse(text).unwrap().factors.len();
        assert_eq!(count_factors("y ~ sr(s, alpha=1, gamma=0) + x:sr(s,gamma=0,alpha=1)"), 2);
        assert_eq!(
            count_factors("y ~ sr(s, alpha=1) + sr(s, alpha=1, gamma=0) + sr(s, alpha=2)"),
            3
        );
    }

    #[test]
    fn error_underlines_its_span() {
        let error = Formula::parse("é ~ a + + b").unwrap_err().to_string();
        assert!(error.ends_with("\n  é ~ a + + b\n          ^"), "{error}");
    }

    #[test]
    fn substrings_parse_without_panic_and_ignore_outer_whitespace() {
        let text = "é ~ -1 + (`a b` * C(x, ref='é')):sr(s, gamma=0) + I(`é`^(1 - é)) + ((((x | y";
        for (start, _) in text.char_indices() {
            for (length, _) in text[start..].char_indices() {
                let substring = &text[start..start + length];
                let padded_text = format!(" {substring}\n");
                assert_eq!(Formula::parse(substring).is_ok(), Formula::parse(&padded_text).is_ok());
            }
        }
    }
}
