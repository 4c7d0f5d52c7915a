//! The arguments of an R function, and the `@param` tags of its roxygen block.

use srkit::options::{OptionSpec, ValueType};

use crate::interface::{Interface, describe_keys};
use crate::text::{extract_entry, find_line, split_documentation, wrap_words};

const FUNCTION_START: &str = " <- function(";
const FUNCTION_END: &str = ") {";
const PARAMETER_TAG: &str = "#' @param ";
const CONTINUATION_PREFIX: &str = "#'   ";

/// Rewrites the roxygen block and the signature that follow `lines[marker_index]`.
///
/// # Errors
///
/// Fails if no function follows, or its block has no `@returns` tag.
pub fn rewrite_definition(
    lines: &mut Vec<String>,
    marker_index: usize,
    interface: &Interface,
) -> Result<(), String> {
    let start = find_line(lines, marker_index, "a function", |line| line.contains(FUNCTION_START))?;
    let parameter_names = rewrite_signature(lines, start, interface)?;

    let tags_end = find_line(&lines[..start], marker_index, "@returns", |line| {
        line.starts_with("#' @returns")
    })?;
    let tags_start =
        (marker_index..tags_end).find(|&index| lines[index].starts_with(PARAMETER_TAG));
    let tag_range = tags_start.unwrap_or(tags_end)..tags_end;
    let mut entries = Vec::new();
    for name in parameter_names {
        let prefix = format!("{PARAMETER_TAG}{name} ");
        entries.extend(match interface.find_spec(&name) {
            Some(spec) => wrap_words(&document_option(spec), &prefix, CONTINUATION_PREFIX),
            None => extract_entry(&lines[tag_range.clone()], &prefix, CONTINUATION_PREFIX),
        });
    }
    lines.splice(tag_range, entries);
    Ok(())
}

/// Rewrites the signature that begins at `lines[start]`, and returns the names of its parameters.
fn rewrite_signature(
    lines: &mut Vec<String>,
    start: usize,
    interface: &Interface,
) -> Result<Vec<String>, String> {
    let end = find_line(lines, start, "the signature's end", |line| line.ends_with(FUNCTION_END))?;
    let signature = lines[start..=end].concat();
    let (function_name, parameter_list) = signature.split_once(FUNCTION_START).unwrap_or_default();
    let parameters = parameter_list.trim_end_matches(FUNCTION_END).split(',');
    let mut parameters: Vec<String> = parameters.map(|parameter| parameter.trim().into()).collect();

    // R matches arguments by position too, so a new option always goes last.
    parameters.retain(|parameter| {
        parameter.strip_suffix(" = NULL").is_none_or(|name| interface.has_parameter(name))
    });
    for spec in &interface.specs {
        let parameter = format!("{} = NULL", spec.name);
        if !parameters.contains(&parameter) {
            parameters.push(parameter);
        }
    }

    let text = parameters.join(",\n") + FUNCTION_END;
    let words: Vec<String> = text.lines().map(String::from).collect();
    let prefix = format!("{function_name}{FUNCTION_START}");
    lines.splice(start..=end, wrap_words(&words, &prefix, &" ".repeat(prefix.len())));
    Ok(parameters.iter().map(|parameter| parameter.trim_end_matches(" = NULL").into()).collect())
}

fn document_option(spec: &OptionSpec) -> Vec<String> {
    let help = spec.format_help();
    let default = spec
        .format_default()
        .map(|default| default.replace(OptionSpec::DEFAULT_SEED, "drawn from R's generator"));
    let keys = describe_keys(spec.value_type);
    let sentences =
        [Some(help.as_str()), describe_values(spec.value_type), keys.as_deref(), spec.r_help];
    split_documentation(&sentences, default.as_deref())
}

/// Returns the sentence that lists the R values of a type, where the help does not imply them.
fn describe_values(value_type: ValueType) -> Option<&'static str> {
    use ValueType::*;
    Some(match value_type {
        Numbers => "One value or several.",
        NamedNumbers | NamedTexts | LabelledNumbers => "A named vector.",
        Extent => "Write them like `list(c(0, 1), c(0, 1))`.",
        LabelPairs => "Write them as a list.",
        Policy => "Also accepts actions that are named by their states.",
        Rewards => "Also accepts numbers that are named by their states, or one number per state.",
        Init => "Also accepts a matrix or an SR.",
        Phases => "Also accepts a list with a named list for each phase.",
        Fit => "A fit, or its directory.",
        _ => return None,
    })
}
