//! Converts R vectors and data frames to table columns.

use extendr_api::prelude::*;
use send_wrapper::SendWrapper;
use srkit::table::{
    Categorical, Column, ColumnRequest, ColumnType, Encoder, Label, MISSING, Source, Table,
};
use srkit::{Error, ErrorKind, Result, Runner};

/// Converts an atomic `vector` or a factor, whose strings are UTF-8. Returns `None` for other
/// types.
pub fn extract_column(vector: &Robj) -> Option<Column> {
    // The address of an empty vector is not valid for a slice.
    if vector.is_vector_atomic() && vector.is_empty() {
        return Some(Column::Labels(Categorical::default()));
    }
    if let Some(numbers) = vector.as_real_slice() {
        return Some(Column::Numbers(numbers.to_vec()));
    }
    let labels = if let Some(integers) = vector.as_integer_slice() {
        match vector.levels() {
            Some(levels) => encode_factor(integers, levels.map(to_text_label).collect()),
            None => encode_integers(integers),
        }
    } else if let Some(logicals) = vector.as_logical_slice() {
        encode_logicals(logicals)
    } else {
        encode_strings(Strings::try_from(vector).ok()?.as_slice())
    };
    Some(Column::Labels(labels))
}

/// Converts the one-based `codes` of a factor with `levels`.
fn encode_factor(codes: &[i32], levels: Vec<Option<Label>>) -> Categorical {
    // `NA` is negative, so it wraps to a code past the last level, which is missing.
    let codes = codes.iter().map(|&code| (code as u32).wrapping_sub(1)).collect();
    Categorical::new(levels.clone(), codes).with_categories(levels.into_iter().flatten())
}

fn encode_integers(integers: &[i32]) -> Categorical {
    if !integers.contains(&i32::na()) {
        return Categorical::from_integers(integers);
    }
    let mut encoder = Encoder::<i32>::default();
    let codes = integers.iter().map(|integer| encoder.encode(integer)).collect();
    let convert_integer = |integer: i32| (!integer.is_na()).then_some(Label::Int(integer.into()));
    Categorical::new(encoder.into_keys().into_iter().map(convert_integer).collect(), codes)
}

fn encode_logicals(logicals: &[Rbool]) -> Categorical {
    let encode_logical =
        |logical: &Rbool| if logical.is_na() { MISSING } else { logical.is_true().into() };
    let levels = vec![Some(Label::Bool(false)), Some(Label::Bool(true))];
    Categorical::new(levels, logicals.iter().map(encode_logical).collect())
}

/// R interns strings, so their addresses serve as keys.
fn encode_strings(strings: &[Rstr]) -> Categorical {
    let mut encoder = Encoder::<usize>::default();
    let mut levels = Vec::new();
    let encode_string = |string: &Rstr| {
        let text: &str = string.as_ref();
        let code = encoder.encode(&text.as_ptr().addr());
        if code as usize == levels.len() {
            levels.push(to_text_label(text));
        }
        code
    };
    let codes = strings.iter().map(encode_string).collect();
    Categorical::new(levels, codes)
}

/// Returns `None` for `NA` and for an empty string, which `read.csv` returns for an empty field.
fn to_text_label(text: &str) -> Option<Label> {
    (!text.is_na() && !text.is_empty()).then(|| (*String::from_utf8_lossy(text.as_bytes())).into())
}

/// A data frame whose columns are converted on demand.
pub struct Frame {
    column_names: Vec<String>,
    /// Returns the column at an index as an atomic vector. If its second argument is true, it
    /// formats a list column as text. srkit reads a source only on the calling thread.
    column_callback: SendWrapper<Function>,
}

impl Frame {
    /// Returns `None` unless `names` is a character vector and `callback` is a function.
    pub fn new(names: &Robj, callback: &Robj) -> Option<Box<Self>> {
        let column_names = if names.is_empty() { Vec::new() } else { names.as_string_vector()? };
        let column_callback = SendWrapper::new(callback.as_function()?);
        Some(Box::new(Self { column_names, column_callback }))
    }
}

impl Source for Frame {
    fn name(&self) -> String {
        "the table".into()
    }

    fn read_header(&mut self, _: &[&str], _: &Runner) -> Result<Vec<String>> {
        Ok(self.column_names.clone())
    }

    fn read(self: Box<Self>, requests: &[ColumnRequest], _: &Runner) -> Result<Table> {
        let mut table = Table::default();
        for &ColumnRequest { index, column_type: kind } in requests {
            let name = &self.column_names[index];
            let allows_text = matches!(kind, ColumnType::Unused | ColumnType::Counter);
            let vector = self
                .column_callback
                .call(pairlist!(index + 1, allows_text))
                .map_err(|_| Error::new(ErrorKind::Cancelled, "R was interrupted"))?;
            let column = extract_column(&vector).ok_or_else(|| {
                Error::data(format!("the column {name:?} must hold one number or string a row"))
            })?;
            table.push(name, column.into_kind(kind, name, &table.row_locations)?)?;
        }
        Ok(table)
    }
}
