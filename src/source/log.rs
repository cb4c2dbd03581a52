//! Reads a compiler's log, and places each message in the file that the author wrote.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::define::quote;
use super::input::{Sources, read};
use super::search::{Place, file_name, for_compiler};
use super::text::{LineMap, Texts};
use super::tree::Tree;
use crate::error::{Diagnostic, Severity};

/// What NVIDIA calls the main text. Its logs ignore `#line`, and count the lines that it was given.
const MAIN_TEXT: &str = "<kernel>";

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

/// Puts a file's name and line in place of each line number of the main text.
pub(super) fn name_lines(log: &str, main: &LineMap) -> String {
    let named = |line: &str| {
        let (number, rest) = line
            .strip_prefix(MAIN_TEXT)?
            .strip_prefix(':')?
            .split_once(':')?;
        let (file, number) = main.origin(number.parse().ok()?)?;
        Some(format!("{file}:{number}:{rest}"))
    };
    let lines = log.split_inclusive('\n');
    lines
        .map(|line| named(line).unwrap_or(line.into()))
        .collect()
}

/// Gives each message the author's path, line number and line of source.
pub(super) fn locate(
    diagnostics: &mut [Diagnostic],
    sources: &Sources,
    tree: &Tree,
    texts: &Texts,
) {
    // A log has the names from our `#line`, or absolute paths if the compiler read the files.
    let mut files = HashMap::new();
    for file in &tree.files {
        if let Place::Disk(path) = &file.found.place {
            files.extend(std::path::absolute(path).map(|path| (for_compiler(&path), file)));
        }
        files.insert(for_compiler(Path::new(&file.name)), file);
        // The compiler of Intel CPU 2026.2 repeats a `#line` with its escapes.
        let escaped = quote(&file.name);
        files.insert(for_compiler(Path::new(escaped.trim_matches('"'))), file);
    }
    let given: HashMap<_, _> = (texts.headers.iter().map(|text| (&*text.name, &text.lines)))
        .chain([(MAIN_TEXT, &texts.main.lines)])
        .collect();
    let mut lines = HashMap::new();
    for diagnostic in diagnostics {
        let text = given.get(&*file_name(Path::new(&diagnostic.file)));
        if let Some((file, line)) = text.and_then(|text| text.origin(diagnostic.line)) {
            (diagnostic.file, diagnostic.line) = (file.into(), line);
        }
        let name = &diagnostic.file;
        let file = files.get(&for_compiler(Path::new(name)));
        let lines = lines.entry(name.clone()).or_insert_with(|| {
            let header = sources.headers.iter().find(|(own, _)| own == name);
            match (file, header, Path::new(name)) {
                (Some(file), ..) => split_lines(&file.text),
                // The compiler has opened the others by itself.
                (_, Some((_, text)), _) => split_lines(text),
                (.., path) if path.is_file() => split_lines(&read(path).unwrap_or_default().0),
                _ => Vec::new(),
            }
        });
        let index = diagnostic.line.checked_sub(1);
        diagnostic.source_line = index.and_then(|index| lines.get(index)).cloned();
        if let Some(file) = file {
            diagnostic.file = file.shown();
        }
    }
}

fn split_lines(text: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(text);
    text.lines().map(|line| line.trim_end().into()).collect()
}
