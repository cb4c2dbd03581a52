//! A text for a compiler, and where its lines came from.

use super::define::quote;

/// A main text, and the input headers that it includes, if it could not be made one text.
#[derive(Default)]
pub(crate) struct Texts {
    pub main: Text,
    pub headers: Vec<Text>,
}

#[derive(Default)]
pub(crate) struct Text {
    pub name: String,
    pub bytes: Vec<u8>,
    pub(super) lines: LineMap,
}

/// The `#line` directives that we wrote into a text, in order.
#[derive(Default)]
pub(super) struct LineMap(Vec<Mark>);

/// The text's line `text_line`, which starts at `offset`, is `line` of `file`.
struct Mark {
    text_line: usize,
    offset: usize,
    file: String,
    line: usize,
}

impl Texts {
    pub(super) fn iter(&self) -> impl Iterator<Item = &Text> {
        [&self.main].into_iter().chain(&self.headers)
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Text> {
        [&mut self.main].into_iter().chain(&mut self.headers)
    }
}

impl Text {
    pub(super) fn push(&mut self, text: &[u8]) {
        self.bytes.extend_from_slice(text);
    }

    pub(super) fn line(&mut self, line: impl AsRef<[u8]>) {
        self.push(line.as_ref());
        self.push(b"\n");
    }

    /// Puts one line in place of a directive. Blank ones follow, so the numbering needs no repair.
    pub(super) fn replace(&mut self, directive: &[u8], line: impl AsRef<[u8]>) {
        self.push(line.as_ref());
        (self.bytes).resize(self.bytes.len() + newlines(directive), b'\n');
    }

    /// Says that the next line is this one.
    pub(super) fn mark(&mut self, file: &str, line: usize) {
        self.line(format!("#line {line} {}", quote(file)));
        let last = self.lines.0.last();
        let (text_line, offset) = last.map_or((1, 0), |last| (last.text_line, last.offset));
        self.lines.0.push(Mark {
            text_line: text_line + newlines(&self.bytes[offset..]),
            offset: self.bytes.len(),
            file: file.into(),
            line,
        });
    }

    /// Adds lines at the start, once the text is complete.
    pub(super) fn prepend(&mut self, lines: &[u8]) {
        self.bytes.splice(..0, lines.iter().copied());
        let count = newlines(lines);
        (self.lines.0.iter_mut()).for_each(|mark| mark.text_line += count);
    }
}

impl LineMap {
    /// The file's name and the line that a line of the text came from.
    pub fn origin(&self, text_line: usize) -> Option<(&str, usize)> {
        let after = self.0.partition_point(|mark| mark.text_line <= text_line);
        let mark = &self.0[after.checked_sub(1)?];
        Some((
            &mark.file,
            mark.line.checked_add(text_line - mark.text_line)?,
        ))
    }
}

pub(super) fn newlines(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count()
}
