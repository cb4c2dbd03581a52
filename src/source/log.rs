//! Reads a compiler's log, and places each message in the file that the author wrote.

use std::path::Path;

use super::expand::newlines;
use super::tree::read;
use super::{Text, Texts, Unit};
use crate::collections::Table;
use crate::error::{Diagnostic, Severity};

const SEVERITIES: &[(&str, Severity)] = &[
    ("fatal error: ", Severity::Error),
    ("error: ", Severity::Error),
    ("warning: ", Severity::Warning),
    ("note: ", Severity::Note),
];

impl Unit {
    /// The messages of a log that name a place, once each.
    pub fn diagnostics(&self, log: &str) -> Vec<Diagnostic> {
        let (mut found, mut seen) = (Vec::new(), Table::new());
        for line in log.lines() {
            if let Some(new) = parse(line)
                && (new.severity == Severity::Note || seen.insert(format!("{new}"), 0).is_none())
            {
                found.push(new);
            }
        }
        if !found.is_empty() {
            let texts = self.line_map();
            for diagnostic in &mut found {
                self.place(diagnostic, &texts);
            }
        }
        found
    }

    fn place(&self, diagnostic: &mut Diagnostic, texts: &Texts) {
        let (files, name) = (&self.tree.files, diagnostic.file.as_str());
        // NVIDIA ignores `#line` in its log, and names the text that it was given.
        let given = match name {
            "<kernel>" => Some(&texts.main),
            _ => texts
                .headers
                .iter()
                .find(|text| name.ends_with(&*text.name)),
        };
        let file = match given.and_then(|text| text.origin(diagnostic.line)) {
            Some((file, line)) => {
                diagnostic.line = line;
                Some(&files[file])
            }
            None => files.iter().find(|file| file.name == name),
        };
        let header = self.sources.headers.iter().find(|header| header.0 == name);
        diagnostic.source_line = match (file, header) {
            (Some(file), _) => line_of(&file.text, diagnostic.line),
            (_, Some((_, text))) => line_of(text, diagnostic.line),
            _ if self.reads_files() && Path::new(name).is_file() => match read(Path::new(name)) {
                Ok(text) => line_of(&text, diagnostic.line),
                Err(_) => None,
            },
            _ => None,
        };
        if let Some(file) = file {
            diagnostic.file = file.shown();
        }
    }
}

/// Where a line starts, counting them from 1.
fn start_of(text: &[u8], line: usize) -> Option<usize> {
    let mut start = 0;
    for _ in 0..line.checked_sub(1)? {
        start += memchr::memchr(b'\n', &text[start..])? + 1;
    }
    Some(start)
}

fn line_of(text: &[u8], line: usize) -> Option<String> {
    let rest = &text[start_of(text, line)?..];
    let line = &rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())];
    Some(String::from_utf8_lossy(line.trim_ascii_end()).into_owned())
}

impl Text {
    /// The file and the line that a line of this text came from.
    fn origin(&self, line: usize) -> Option<(usize, usize)> {
        let start = start_of(&self.bytes, line)?;
        let mark = &self.marks[self.marks.iter().rposition(|mark| mark.offset <= start)?];
        let further = newlines(&self.bytes[mark.offset..start]);
        Some((mark.file, mark.line + further))
    }
}

/// Reads clang's `a.h:3:7: error: words` and PoCL's `error: a.h:3:7: words`.
fn parse(line: &str) -> Option<Diagnostic> {
    let (before, line) = severity(line);
    let mut end = 0;
    loop {
        end += line[end..].find(':')? + 1;
        if let Some(found) = parse_after(&line[..end - 1], &line[end..], before) {
            return Some(found);
        }
    }
}

/// Reads what follows a file's name and a colon. `before` is the severity that came first.
fn parse_after(file: &str, rest: &str, before: Option<Severity>) -> Option<Diagnostic> {
    let (line, rest) = rest.split_once(':')?;
    let (column, rest) = match rest.split_once(" <Spelling=") {
        // In a macro, PoCL adds where it was spelt.
        Some((column, spelling)) if !column.contains(':') => {
            (column, spelling.split_once(">: ")?.1)
        }
        _ => rest.split_once(": ")?,
    };
    let (severity, message) = match before {
        Some(_) => (before, rest),
        None => severity(rest),
    };
    Some(Diagnostic {
        line: line.parse().ok()?,
        column: column.parse().ok()?,
        severity: severity?,
        file: file.into(),
        message: message.into(),
        source_line: None,
    })
}

/// Splits off the severity that a text begins with.
fn severity(text: &str) -> (Option<Severity>, &str) {
    for &(word, severity) in SEVERITIES {
        if let Some(rest) = text.strip_prefix(word) {
            return (Some(severity), rest);
        }
    }
    (None, text)
}
