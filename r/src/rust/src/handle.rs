//! The handle through which R holds a result of any type.
//!
//! An external pointer does not survive `saveRDS` or transfer to another process. So a handle also
//! holds the serialised result, as an ALTREP raw vector that is filled when R first reads it.

use std::cell::OnceCell;

use extendr_api::prelude::*;
use srkit::{Error, Output, Report, Result, ResultType, Runner};

use crate::call::call_with_progress;

/// The S3 class of a result is this prefix and the name of its [`ResultType`].
const CLASS_PREFIX: &str = "sr_";

thread_local! {
    /// Serialised R objects store the name of this class.
    static ALTREP_CLASS: Robj = Altrep::make_altraw_class::<SerializedResult>("saved", "srkit");
}

/// Returns `list(class =, saved =, pointer =)` for `report`.
pub fn create_handle(report: Report) -> Robj {
    let class = format_class_name(&report);
    let serialized_result = SerializedResult { report: report.clone(), bytes: OnceCell::new() };
    let serialized_vector =
        Altrep::from_state_and_class(serialized_result, ALTREP_CLASS.with(Robj::clone), false);
    list!(class = class, saved = serialized_vector, pointer = ExternalPtr::new(report)).into()
}

/// Returns the result at `pointer`, or `None` if that is not a valid pointer to one.
pub fn extract_report(pointer: &Robj) -> Option<Report> {
    ExternalPtr::<Report>::try_from(pointer).ok()?.try_addr().ok().cloned()
}

/// Returns a copy of the result at `pointer`, if that is a valid pointer to a `T`.
pub fn extract_result<T: Output + Clone>(pointer: &Robj) -> Option<T> {
    extract_report(pointer)?.downcast_ref().cloned()
}

fn format_class_name(report: &Report) -> String {
    format!("{CLASS_PREFIX}{}", ResultType::from_report(report).map_or("report", ResultType::name))
}

fn decode_report(class: &str, bytes: &[u8], runner: &Runner) -> Result<Report> {
    match class.strip_prefix(CLASS_PREFIX).and_then(ResultType::from_name) {
        Some(result_type) => result_type.decode(bytes, runner),
        None => {
            Err(Error::data(format!("a later srkit made this {class}")).with_hint("upgrade srkit"))
        }
    }
}

/// The state of the raw vector that serialises a result on demand.
#[derive(Clone)]
struct SerializedResult {
    report: Report,
    bytes: OnceCell<Vec<u8>>,
}

impl SerializedResult {
    /// ALTREP methods cannot fail. If the result cannot be serialised, the bytes are empty: its
    /// table is still saved, and restoring its pointer fails.
    fn get_bytes(&self) -> &[u8] {
        self.bytes.get_or_init(|| self.report.encode(&Runner::default()).unwrap_or_default())
    }
}

impl std::fmt::Debug for SerializedResult {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "a saved {}", format_class_name(&self.report))
    }
}

impl AltrepImpl for SerializedResult {
    fn serialized_state(vector: extendr_api::SEXP) -> Robj {
        Self::duplicate(vector, false)
    }

    fn unserialize(_class: Robj, bytes: Robj) -> Robj {
        bytes
    }

    fn length(&self) -> usize {
        self.get_bytes().len()
    }
}

impl AltRawImpl for SerializedResult {
    fn elt(&self, index: usize) -> u8 {
        self.get_bytes()[index]
    }
}

/// Registers the ALTREP class, which R must know before it unserialises a handle.
#[extendr]
fn register_altrep_class() {
    ALTREP_CLASS.with(|_| ());
}

/// Returns `pointer` if it is valid, and otherwise a pointer to the `class` decoded from `bytes`.
#[extendr]
fn restore_pointer(class: &str, pointer: Robj, bytes: Robj, callback: Function) -> List {
    call_with_progress(callback, None, |runner| {
        if extract_report(&pointer).is_some() {
            return Ok(pointer);
        }
        let report = decode_report(class, bytes.as_raw_slice().unwrap_or_default(), runner)?;
        Ok(ExternalPtr::new(report).into())
    })
}

extendr_module! {
    mod handle;
    fn register_altrep_class;
    fn restore_pointer;
}
