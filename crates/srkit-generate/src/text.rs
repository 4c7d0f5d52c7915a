//! Line-based editing that both languages use.

const LINE_WIDTH: usize = 100;

/// Returns the index of the first line from `start` on that satisfies `predicate`. The error names
/// `target`.
pub fn find_line(
    lines: &[String],
    start: usize,
    target: &str,
    predicate: impl Fn(&str) -> bool,
) -> Result<usize, String> {
    (start..lines.len())
        .find(|&index| predicate(&lines[index]))
        .ok_or(format!("{target} is missing"))
}

/// Joins `words` with spaces into lines of at most [`LINE_WIDTH`] characters. The first line begins
/// with `first_prefix`, and the others with `continuation_prefix`.
pub fn wrap_words(words: &[String], first_prefix: &str, continuation_prefix: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines.last_mut() {
            Some(line) if line.chars().count() + 1 + word.chars().count() <= LINE_WIDTH => {
                *line += &format!(" {word}");
            }
            Some(_) => lines.push(format!("{continuation_prefix}{word}")),
            None => lines.push(format!("{first_prefix}{word}")),
        }
    }
    lines
}

/// Splits a parameter's documentation into the units to wrap. The default is one unit, so that it
/// stays on one line. No unit starts with a list marker, which would begin a Markdown list.
pub fn split_documentation(sentences: &[Option<&str>], default: Option<&str>) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for word in sentences.iter().flatten().flat_map(|sentence| sentence.split(' ')) {
        match words.last_mut() {
            Some(previous) if is_list_marker(word) => *previous += &format!(" {word}"),
            _ => words.push(word.into()),
        }
    }
    if let Some(default) = default {
        words.push(format!("Default: {default}."));
    }
    words
}

fn is_list_marker(word: &str) -> bool {
    let is_ordinal =
        word.strip_suffix(['.', ')']).is_some_and(|digits| digits.parse::<u32>().is_ok());
    is_ordinal || matches!(word, "-" | "+" | "*")
}

/// Returns the documentation of the parameter whose first line begins with `prefix`: that line and
/// the following ones that begin with `continuation_prefix`.
pub fn extract_entry(lines: &[String], prefix: &str, continuation_prefix: &str) -> Vec<String> {
    let Some(start) = lines.iter().position(|line| line.starts_with(prefix)) else {
        return Vec::new();
    };
    let continuation_lines =
        lines[start + 1..].iter().take_while(|line| line.starts_with(continuation_prefix));
    lines[start..=start + continuation_lines.count()].to_vec()
}
