//! Reads a compiler's log, and places each message in the file that the author wrote.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::expand::{Text, Texts};
use super::input::read;
use super::tree::Tree;
use crate::error::{Diagnostic, Severity};

const SEVERITIES: [(&str, Severity); 4] = [
    ("fatal error: ", Severity::Error),
    ("error: ", Severity::Error),
    ("warning: ", Severity::Warning),
    ("note: ", Severity::Note),
];

/// The messages of a log that name a place, once each.
pub(super) fn parse(log: &str) -> Vec<Diagnostic> {
    let mut seen = HashSet::new();
    log.lines()
        .filter_map(parse_line)
        .filter(|found| found.severity == Severity::Note || seen.insert(found.clone()))
        .collect()
}

/// Reads clang's `a.h:3:7: error: words` and PoCL's `error: a.h:3:7: words`.
fn parse_line(line: &str) -> Option<Diagnostic> {
    let severity = |text| {
        let mut known = SEVERITIES.into_iter();
        known.find_map(|(word, severity)| Some((severity, str::strip_prefix(text, word)?)))
    };
    let (before, line) = severity(line).map_or((None, line), |(s, rest)| (Some(s), rest));
    line.match_indices(':').find_map(|(at, _)| {
        let (number, rest) = line[at + 1..].split_once(':')?;
        let (column, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        // In a macro, PoCL adds where it was spelt.
        let rest = match rest.strip_prefix(" <Spelling=") {
            Some(spelling) => spelling.split_once(">: ")?.1,
            None => rest.strip_prefix(": ")?,
        };
        let (severity, message) = before.map(|s| (s, rest)).or_else(|| severity(rest))?;
        Some(Diagnostic {
            file: line[..at].into(),
            line: number.parse().ok()?,
            column: column.parse().ok()?,
            severity,
            message: message.into(),
            source_line: None,
        })
    })
}

/// Gives each message the author's path, line number and line of source.
pub(super) fn locate(diagnostics: &mut [Diagnostic], tree: &Tree, texts: &Texts) {
    let by_name: HashMap<_, _> = (tree.files.iter().zip(0..))
        .map(|(file, index)| (file.name.as_str(), index))
        .collect();
    // NVIDIA ignores `#line` in its log, and names the text that it was given.
    let given: HashMap<_, _> = (texts.headers.iter())
        .map(|text| (text.name.as_str(), text))
        .chain([("<kernel>", &texts.main)])
        .collect();
    let mut lines = HashMap::new();
    for diagnostic in diagnostics {
        let name = diagnostic.file.as_str();
        let text = name.rsplit(['/', '\\']).next().and_then(|n| given.get(n));
        let origin = text.and_then(|text| origin(text, diagnostic.line));
        let named = || Some((*by_name.get(name)?, diagnostic.line));
        let mut file = None;
        if let Some((index, line)) = origin.or_else(named) {
            file = Some(&tree.files[index]);
            (diagnostic.file, diagnostic.line) = (tree.files[index].shown(), line);
        }
        let path = Path::new(&diagnostic.file);
        let lines = lines.entry(path.to_owned()).or_insert_with(|| match file {
            Some(file) => split_lines(&file.text),
            // The compiler has opened this one by itself.
            None if path.is_file() => split_lines(&read(path).unwrap_or_default()),
            None => Vec::new(),
        });
        let index = diagnostic.line.checked_sub(1);
        diagnostic.source_line = index.and_then(|index| lines.get(index)).cloned();
    }
}

fn split_lines(text: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(text);
    text.lines().map(|line| line.trim_end().into()).collect()
}

/// The file and the line that a line of an expanded text came from.
fn origin(text: &Text, line: usize) -> Option<(usize, usize)> {
    let after = text.marks.partition_point(|mark| mark.at <= line);
    let mark = &text.marks[after.checked_sub(1)?];
    Some((mark.file, mark.line + (line - mark.at)))
}
