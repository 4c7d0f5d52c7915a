//! The binding of [`Output`], which serves every result, and the queries of particular results.

use std::path::Path;

use extendr_api::prelude::*;
use srkit::options::Argument;
use srkit::table::Label;
use srkit::{Archive, Destination, Error, Figure, Output, Report, Result, Runner, Sweep};

use crate::argument::{RKeywords, call_with_keywords};
use crate::call::{format_message, to_r_string};
use crate::fit::{FIT_QUERIES, describe_fit, query_fit};
use crate::handle::{create_handle, extract_report};
use crate::vectors::{numbers_to_vector, table_to_list};

/// Runs `query` with `options` on the result at the valid `pointer`.
#[extendr]
fn query_result(query: &str, pointer: Robj, options: List, callback: Function) -> List {
    call_with_keywords(options, callback, |keywords, runner| {
        let report = extract_report(&pointer)
            .ok_or_else(|| Error::usage("this is not a result of srkit"))?;
        match query {
            "subset" if let Some(sweep) = report.downcast_ref() => select_members(sweep, keywords),
            _ if let Some(fit) = report.downcast_ref()
                && FIT_QUERIES.contains(&query) =>
            {
                query_fit(query, fit, keywords, runner)
            }
            _ => query_output(query, &report, keywords, runner),
        }
    })
}

/// Runs a `query` that every result supports. `keywords` may hold a `kind` and a `file`.
fn query_output(
    query: &str,
    report: &Report,
    mut keywords: RKeywords,
    runner: &Runner,
) -> Result<Robj> {
    let kind: Option<Label> = keywords.take_value("kind")?;
    let path = keywords.take_argument("file").and_then(|file| file.as_path());
    keywords.check_consumed()?;
    let kind = kind.map(|kind| kind.to_string());
    let kind = kind.as_deref();
    match query {
        "metadata" => Ok(describe_result(report).into()),
        "table" => table_to_list(report.of_kind(kind)?.table(runner)?, runner),
        "arrays" => convert_arrays(&report.of_kind(kind)?, runner),
        "figure" => {
            let figure = report.with_figure_kind(kind)?.figure(runner)?;
            match path {
                Some(path) => srkit::save_figure(&figure, &path).map(Robj::from),
                None => rasterize_figure(&figure),
            }
        }
        "save" => {
            let path = path.ok_or_else(|| Error::usage("`--file` must be one path"))?;
            save_result(report, kind, &path, runner).map(Robj::from)
        }
        _ => Err(Error::usage(format!("this result has no {query}"))),
    }
}

/// Returns the width of `figure`, and its pixels in the packing of R's `nativeRaster`.
fn rasterize_figure(figure: &Figure) -> Result<Robj> {
    let (width, bytes) = figure.pixels()?;
    let pixels = bytes.as_chunks().0.iter().map(|&pixel| i32::from_le_bytes(pixel));
    Ok(list!(width, pixels.collect_robj()).into())
}

/// Saves the table of `kind` to a file, or every kind if `path` denotes a directory.
fn save_result(report: &Report, kind: Option<&str>, path: &Path, runner: &Runner) -> Result<()> {
    let selected_report = report.of_kind(kind)?;
    if Destination::is_directory_path(path) {
        report.save(path, runner)
    } else {
        selected_report.save(path, runner)
    }
}

/// Returns `list(summary =, warnings =, details =)`, where the details depend on the result's type.
fn describe_result(report: &Report) -> List {
    let details = if let Some(sweep) = report.downcast_ref::<Sweep>() {
        list!(member_count = sweep.len())
    } else if let Some(fit) = report.downcast_ref() {
        describe_fit(fit)
    } else {
        list!()
    };
    let warnings: Vec<_> =
        report.list_warnings().iter().map(|warning| format_message(warning)).collect();
    let summary = format_message(&report.summary());
    list!(summary = summary, warnings = Strings::from_values(warnings), details = details)
}

/// Returns a handle to the SRs of `sweep` at the one-based indices in the keyword `members`.
fn select_members(sweep: &Sweep, mut keywords: RKeywords) -> Result<Robj> {
    let members = keywords.take_argument("members");
    keywords.check_consumed()?;
    let indices = members.as_ref().and_then(|members| members.0.as_integer_slice());
    let indices: Vec<_> =
        indices.unwrap_or_default().iter().map(|&index| index as usize - 1).collect();
    Ok(create_handle(Report::new(sweep.subset(&indices)?)))
}

/// Returns `list(arrays =, labels =)`. Each array is its shape and its values in row-major order.
fn convert_arrays(report: &Report, runner: &Runner) -> Result<Robj> {
    let Archive { arrays, labels, .. } =
        report.build_archive(report.list_kinds().default_table, runner)?;
    let mut named_arrays = Vec::new();
    for array in arrays {
        let parts: Vec<_> = array.parts.iter().map(|part| &part[..]).collect();
        let shape = array.shape.iter().map(|&length| length as i32).collect_robj();
        let values = numbers_to_vector(&parts.concat(), runner)?;
        named_arrays.push((array.name, Robj::from(list!(shape = shape, values = values))));
    }
    let mut named_labels = Vec::new();
    for (name, states) in labels {
        let strings = states.labels().iter().map(|label| to_r_string(&label.to_string()));
        named_labels.push((name, Robj::from(Strings::from_values(strings))));
    }
    let (arrays, labels) = (List::from_pairs(named_arrays), List::from_pairs(named_labels));
    Ok(list!(arrays = arrays, labels = labels).into())
}

extendr_module! {
    mod result;
    fn query_result;
}
