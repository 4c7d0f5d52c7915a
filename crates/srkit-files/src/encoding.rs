//! Decoding bytes to text.

use encoding_rs::Encoding;
use srkit_core::message::quote_text;
use srkit_core::{Error, Result};

/// Returns the encoding with a WHATWG `label`, such as `windows-1251` or `shift_jis`.
///
/// # Errors
///
/// Fails if `label` is unknown.
pub fn find_encoding(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        Error::usage(format!("`--encoding` cannot be {}", quote_text(label))).with_hint(
            "use a name such as utf-8, utf-16le, windows-1252, windows-1251, shift_jis or gbk",
        )
    })
}

/// Decodes all parts of one file with one encoding.
#[derive(Clone, Copy, Debug, Default)]
pub struct Decoder {
    /// The encoding of text that is not UTF-8, if the user gave one.
    specified_encoding: Option<&'static Encoding>,
    /// The encoding in use, once some text was not UTF-8.
    selected_encoding: Option<&'static Encoding>,
}

impl Decoder {
    pub fn new(specified_encoding: Option<&'static Encoding>) -> Self {
        Self { specified_encoding, selected_encoding: None }
    }

    /// Decodes `parts`.
    ///
    /// # Errors
    ///
    /// Fails if a part is not valid in the specified encoding.
    pub fn decode(&mut self, parts: &[&[u8]]) -> Result<Vec<String>> {
        if self.selected_encoding.is_none() && !parts.iter().all(|part| csv_nose::is_utf8(part)) {
            let detect_encoding = || {
                Encoding::for_label(csv_nose::detect_encoding(&parts.join(&b'\n')).name.as_bytes())
            };
            self.selected_encoding = self.specified_encoding.or_else(detect_encoding);
        }
        let encoding = self.selected_encoding.unwrap_or(encoding_rs::UTF_8);
        let decode_part = |part: &&[u8]| match encoding.decode_without_bom_handling(part) {
            (text, true) if self.specified_encoding.is_some() => {
                Err(Error::data(format!("{} is not valid {}", quote_text(text), encoding.name()))
                    .with_hint("check `--encoding`"))
            }
            (text, _) => Ok(text.into_owned()),
        };
        parts.iter().map(decode_part).collect()
    }

    /// Returns the name of the encoding in use, if it was guessed.
    pub fn get_detected_encoding(&self) -> Option<&'static str> {
        self.selected_encoding.filter(|_| self.specified_encoding.is_none()).map(Encoding::name)
    }
}
