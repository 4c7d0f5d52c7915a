//! The arithmetic expression inside `I()`, `log()`, `scale()` or `poly()`, with R's precedence.

use srkit_core::{Error, Result};

use super::cursor::Cursor;
use super::syntax::{Factor, Formula, Token};

/// The functions whose first argument is an arithmetic expression.
pub(crate) const EXPRESSION_FUNCTIONS: [&str; 7] =
    ["I", "log", "exp", "sqrt", "abs", "scale", "poly"];

const MAX_NESTING_DEPTH: usize = 50;
const DELIMITERS: &str = "+-*/^(),<>=!";

type UnaryFunction = fn(f64) -> f64;
type BinaryFunction = fn(f64, f64) -> f64;

const FUNCTIONS: [(&str, UnaryFunction); 4] =
    [("log", f64::ln), ("exp", f64::exp), ("sqrt", f64::sqrt), ("abs", f64::abs)];

/// The left-associative operators, from the lowest precedence to the highest.
const OPERATOR_LEVELS: [&[(&str, BinaryFunction)]; 3] = [
    &[
        ("==", |left, right| f64::from(left == right)),
        ("!=", |left, right| f64::from(left != right)),
        ("<=", |left, right| f64::from(left <= right)),
        (">=", |left, right| f64::from(left >= right)),
        ("<", |left, right| f64::from(left < right)),
        (">", |left, right| f64::from(left > right)),
    ],
    &[("+", |left, right| left + right), ("-", |left, right| left - right)],
    &[("*", |left, right| left * right), ("/", |left, right| left / right)],
];

#[derive(Clone, Copy, Debug)]
enum Instruction {
    Constant(f64),
    /// An index into [`Expression::columns`].
    Column(usize),
    Unary(UnaryFunction),
    Binary(BinaryFunction),
}

/// A function of numeric columns.
#[derive(Debug, Default)]
pub(crate) struct Expression {
    pub columns: Vec<Token>,
    /// In postfix order.
    instructions: Vec<Instruction>,
}

impl Expression {
    /// Parses the part of `formula_text` that `argument` spans.
    ///
    /// # Errors
    ///
    /// It is malformed, or calls an unknown function.
    pub fn parse(formula_text: &str, argument: &Token) -> Result<Self> {
        let cursor = Cursor { text: formula_text, offset: argument.span.start };
        let mut parser = ExpressionParser { cursor, depth: 0, expression: Self::default() };
        parser.parse_operators(0)?;
        if parser.cursor.offset < argument.span.end {
            return Err(parser.cursor.create_syntax_error("an arithmetic operator"));
        }
        Ok(parser.expression)
    }

    /// Creates the expression whose value is that of `column`.
    pub fn from_column(column: Token) -> Self {
        Self { columns: vec![column], instructions: vec![Instruction::Column(0)] }
    }

    /// Returns the elementary function called `name` of this expression, or else the expression.
    pub fn apply_function(mut self, name: &str) -> Self {
        self.instructions.extend(find_function(name).map(Instruction::Unary));
        self
    }

    /// Returns the value at the `column_values`, or NaN if any step is undefined. `stack` is scratch
    /// space.
    pub fn evaluate(&self, column_values: &[f64], stack: &mut Vec<f64>) -> f64 {
        stack.clear();
        for &instruction in &self.instructions {
            let mut pop_operand = || stack.pop().expect("the parser emits each operand first");
            let value = match instruction {
                Instruction::Constant(value) => value,
                Instruction::Column(index) => column_values[index],
                Instruction::Unary(function) => function(pop_operand()),
                Instruction::Binary(function) => {
                    let right = pop_operand();
                    function(pop_operand(), right)
                }
            };
            if value.is_nan() {
                return value;
            }
            stack.push(value);
        }
        stack[0]
    }
}

impl Formula {
    /// Returns the tokens in the positional arguments of `factor` that name columns, or its own name
    /// if it is not a call.
    pub fn list_argument_columns(&self, factor: &Factor) -> Vec<Token> {
        if !factor.is_call {
            return vec![factor.name.clone()];
        }
        if !EXPRESSION_FUNCTIONS.contains(&&*factor.name.text) {
            return factor.columns.clone();
        }
        let expression = factor.columns.first().map(|token| Expression::parse(&self.text, token));
        expression.and_then(Result::ok).unwrap_or_default().columns
    }
}

fn find_function(name: &str) -> Option<UnaryFunction> {
    FUNCTIONS.iter().find(|(candidate, _)| *candidate == name).map(|&(_, function)| function)
}

struct ExpressionParser<'a> {
    cursor: Cursor<'a>,
    depth: usize,
    expression: Expression,
}

impl ExpressionParser<'_> {
    /// Parses operands that are joined by the operators of `level` in [`OPERATOR_LEVELS`].
    fn parse_operators(&mut self, level: usize) -> Result<()> {
        let Some(operators) = OPERATOR_LEVELS.get(level) else { return self.parse_power() };
        self.parse_operators(level + 1)?;
        while let Some(&(_, function)) =
            operators.iter().find(|(symbol, _)| self.cursor.consume(symbol))
        {
            self.parse_operators(level + 1)?;
            self.expression.instructions.push(Instruction::Binary(function));
        }
        Ok(())
    }

    /// Parses a negation or a power. `-x^2` is −(x²), and `^` is right-associative.
    fn parse_power(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_NESTING_DEPTH {
            return Err(self.cursor.create_syntax_error("less deeply nested arithmetic"));
        }
        if self.cursor.consume("-") {
            self.parse_power()?;
            self.expression.instructions.push(Instruction::Unary(|value| -value));
        } else {
            self.parse_operand()?;
            if self.cursor.consume("^") || self.cursor.consume("**") {
                self.parse_power()?;
                self.expression.instructions.push(Instruction::Binary(f64::powf));
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn parse_operand(&mut self) -> Result<()> {
        if self.cursor.consume("(") {
            return self.parse_bracketed();
        }
        let token = self.cursor.parse_token(DELIMITERS, "a column or a number")?;
        if self.cursor.text[token.span.clone()].starts_with(['"', '\'']) {
            let error = Error::usage("an expression has no text values").with_hint(
                "put a column's name between backticks, and write C(x) for its categories",
            );
            return Err(self.cursor.annotate_span(&token.span, error));
        }
        let instruction = if let Some(number) = self.parse_number(&token) {
            Instruction::Constant(number)
        } else if self.cursor.consume("(") {
            let Some(function) = find_function(&token.text) else {
                let error = Error::usage("an expression can call only log, exp, sqrt and abs");
                return Err(self.cursor.annotate_span(&token.span, error));
            };
            self.parse_bracketed()?;
            Instruction::Unary(function)
        } else {
            self.expression.columns.push(token);
            Instruction::Column(self.expression.columns.len() - 1)
        };
        self.expression.instructions.push(instruction);
        Ok(())
    }

    fn parse_bracketed(&mut self) -> Result<()> {
        self.parse_operators(0)?;
        if self.cursor.consume(")") {
            Ok(())
        } else {
            Err(self.cursor.create_syntax_error("an arithmetic operator or a closing bracket"))
        }
    }

    /// Returns the number that `token` starts, and consumes its signed exponent if it has one.
    fn parse_number(&mut self, token: &Token) -> Option<f64> {
        let text = &self.cursor.text[token.span.start..];
        if !text.starts_with(|character: char| character.is_ascii_digit() || character == '.') {
            return None;
        }
        let mut length = token.span.len();
        if token.text.ends_with(['e', 'E']) && text[length..].starts_with(['+', '-']) {
            length += 1 + text[length + 1..].bytes().take_while(u8::is_ascii_digit).count();
        }
        let number = text[..length].parse().ok()?;
        self.cursor.offset = token.span.start + length;
        Some(number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Evaluates `text` with every column equal to 3.
    fn evaluate_text(text: &str) -> Result<f64> {
        let token = Token { text: text.into(), span: 0..text.len() };
        let expression = Expression::parse(text, &token)?;
        Ok(expression.evaluate(&vec![3.0; expression.columns.len()], &mut Vec::new()))
    }

    #[test]
    fn operators_have_the_precedence_and_associativity_of_r() -> Result<()> {
        let cases = [
            ("-x^2", -9.0),
            ("2^x^2", 512.0),
            ("2^-1", 0.5),
            ("x**2 * 2", 18.0),
            ("10 - x - 1", 6.0),
            ("12/x/2", 2.0),
            ("1 + 2*(x + 1e-1*10)", 9.0),
            ("x + 1 == 4", 1.0),
            ("x<3", 0.0),
            ("sqrt(abs(-`a-b` - 2nd - 10))", 4.0),
        ];
        for (text, expected) in cases {
            assert_eq!(evaluate_text(text)?, expected, "{text}");
        }
        assert!(evaluate_text("log(-x) > 0")?.is_nan());
        Ok(())
    }

    #[test]
    fn malformed_and_deeply_nested_expressions_are_errors() {
        for text in ["x +", "x y", "(x", "sin(x)", "x = 1", "x == 'a'", &"-".repeat(10_000)] {
            assert!(evaluate_text(text).is_err(), "{text}");
        }
    }
}
