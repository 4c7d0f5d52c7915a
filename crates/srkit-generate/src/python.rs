//! The keyword-only parameters of a Python function, and the `Args:` section of its docstring.

use srkit::options::{OptionSpec, ValueType};

use crate::interface::{Interface, describe_keys};
use crate::text::{extract_entry, find_line, split_documentation, wrap_words};

const RESERVED_WORDS: [&str; 2] = ["from", "lambda"];

/// Each module that annotations import from, and the names that they use.
const IMPORTS: [(&str, &[&str]); 3] = [
    ("collections.abc", &["Hashable", "Iterable", "Mapping"]),
    ("typing", &["Any"]),
    ("srkit._types", &["Extent", "Names", "Numbers", "Path", "StatePairs", "States"]),
];

/// Rewrites the first signature and the first docstring after `lines[marker_index]`.
///
/// # Errors
///
/// Fails unless the signature has one parameter per line, including a bare `*`.
pub fn rewrite_definition(
    lines: &mut Vec<String>,
    marker_index: usize,
    interface: &Interface,
) -> Result<(), String> {
    let parameter_names = rewrite_signature(lines, marker_index, interface)?;
    rewrite_docstring(lines, marker_index, &parameter_names, interface)?;
    add_imports(lines, interface)
}

/// Returns the names of all parameters, in order.
fn rewrite_signature(
    lines: &mut Vec<String>,
    marker_index: usize,
    interface: &Interface,
) -> Result<Vec<String>, String> {
    let start =
        find_line(lines, marker_index, "a function", |line| line.trim().starts_with("def "))?;
    let end =
        find_line(lines, start, "the signature's end", |line| line.trim().starts_with(") -> "))?;
    let separator_index =
        find_line(&lines[..end], start, "a line with only `*,`", |line| line.trim() == "*,")?;
    let indent = get_indent(&lines[separator_index]).to_owned();
    let positional_names: Vec<_> =
        lines[start + 1..separator_index].iter().map(|line| parse_name(line)).collect();

    // Existing parameters keep their order, and a new one follows its predecessor in the struct.
    let mut keyword_lines = lines[separator_index + 1..end].to_vec();
    keyword_lines.retain(|line| interface.has_parameter(&parse_name(line)));
    let mut next_index = 0;
    for spec in &interface.specs {
        let name = escape_name(spec.name);
        if positional_names.contains(&name) {
            continue;
        }
        let line = format!("{indent}{name}: {} = None,", get_annotation(spec.value_type));
        match keyword_lines.iter().position(|existing_line| parse_name(existing_line) == name) {
            Some(index) => {
                keyword_lines[index] = line;
                next_index = index + 1;
            }
            None => {
                keyword_lines.insert(next_index, line);
                next_index += 1;
            }
        }
    }
    let names = positional_names
        .into_iter()
        .chain(keyword_lines.iter().map(|line| parse_name(line)))
        .collect();
    lines.splice(separator_index + 1..end, keyword_lines);
    Ok(names)
}

/// Leaves a docstring without an `Args:` section unchanged.
fn rewrite_docstring(
    lines: &mut Vec<String>,
    marker_index: usize,
    parameter_names: &[String],
    interface: &Interface,
) -> Result<(), String> {
    const QUOTES: &str = r#"""""#;
    let start =
        find_line(lines, marker_index, "a docstring", |line| line.trim().starts_with(QUOTES))?;
    let end = find_line(lines, start, "the docstring's end", |line| line.ends_with(QUOTES))?;
    let Some(heading_index) = (start..end).find(|&index| lines[index].trim() == "Args:") else {
        return Ok(());
    };
    let indent = format!("{}    ", get_indent(&lines[heading_index]));
    let continuation_indent = format!("{indent}    ");
    let section_end =
        find_line(lines, heading_index + 1, "the end of Args", |line| !line.starts_with(&indent))?;
    let mut entries = Vec::new();
    for name in parameter_names {
        let prefix = format!("{indent}{name}: ");
        entries.extend(match interface.find_spec(name) {
            Some(spec) => wrap_words(&document_option(spec), &prefix, &continuation_indent),
            None => {
                extract_entry(&lines[heading_index..section_end], &prefix, &continuation_indent)
            }
        });
    }
    lines.splice(heading_index + 1..section_end, entries);
    Ok(())
}

/// Imports the names that the annotations need. `scripts/generate` then has ruff sort the imports.
fn add_imports(lines: &mut Vec<String>, interface: &Interface) -> Result<(), String> {
    let has_word = |text: &str, word: &str| {
        text.split(|character: char| !character.is_alphanumeric()).any(|token| token == word)
    };
    for (module, names) in IMPORTS {
        let prefix = format!("from {module} import ");
        let is_import = |line: &str| line.trim().starts_with(&prefix);
        for name in names {
            let is_used =
                interface.specs.iter().any(|spec| has_word(get_annotation(spec.value_type), name));
            if !is_used || lines.iter().any(|line| is_import(line) && has_word(line, name)) {
                continue;
            }
            let index = find_line(lines, 0, module, is_import).or_else(|_| {
                find_line(lines, 0, "an import", |line| line.starts_with("from __future__"))
            })?;
            lines.insert(index + 1, format!("{}{prefix}{name}", get_indent(&lines[index])));
        }
    }
    Ok(())
}

fn get_indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

fn parse_name(parameter_line: &str) -> String {
    parameter_line.trim().split([':', ',']).next().unwrap_or_default().into()
}

fn escape_name(name: &str) -> String {
    if RESERVED_WORDS.contains(&name) { format!("{name}_") } else { name.into() }
}

fn document_option(spec: &OptionSpec) -> Vec<String> {
    let mut help = spec.format_help();
    for word in RESERVED_WORDS {
        help = help.replace(&format!("`{word}`"), &format!("`{word}_`"));
    }
    let keys = describe_keys(spec.value_type);
    let sentences =
        [Some(help.as_str()), describe_values(spec.value_type), keys.as_deref(), spec.python_help];
    split_documentation(&sentences, spec.format_default().as_deref())
}

fn get_annotation(value_type: ValueType) -> &'static str {
    use ValueType::*;
    match value_type {
        Flag => "bool | None",
        PositiveInteger | NonNegativeInteger | Repetitions | Seed => "int | None",
        Integers => "int | Iterable[int] | None",
        Number => "float | None",
        Numbers => "Numbers | None",
        NamedNumbers => "dict[str, float] | None",
        NamedTexts => "dict[str, str] | None",
        LabelledNumbers => "dict[Hashable, float] | None",
        Extent => "Extent | None",
        Text | Column | Choice(_) => "str | None",
        Texts | Columns | Choices(_) => "Names | None",
        Label => "Hashable",
        Labels | LabelSubset => "States",
        StateOrder => "Iterable[Hashable] | None",
        LabelPairs => "StatePairs | None",
        Phases => "Path | Iterable[Mapping[str, Any]] | None",
        TableValues | Data | Table | Graph | Policy | Rewards | Parameters | Init | Tasks | Fit
        | Network => "Any",
    }
}

/// Returns the sentence that lists the Python values of a type, where the annotation does not.
fn describe_values(value_type: ValueType) -> Option<&'static str> {
    use ValueType::*;
    Some(match value_type {
        Numbers => "One value or several.",
        Policy => "Also accepts a mapping from each state to an action or to action probabilities.",
        Rewards => "`Successor.values` lists the other accepted forms.",
        Parameters => "Accepts any form that `Model` does.",
        Init => "Also accepts a matrix or an SR.",
        Phases => "Also accepts a list with a dict for each phase.",
        Fit => "A `Fit`, or its directory.",
        Network => "A `Network`, or its directory.",
        _ => return None,
    })
}
