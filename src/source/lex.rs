//! Splits a file into logical lines, as clang's preprocessor does.

use std::ops::Range;

use memchr::{memchr, memchr2, memchr3, memmem, memrchr};

/// A line with its continuations joined and its comments turned into spaces.
pub(super) struct Line<'a> {
    /// The word after `#`, if the line is a directive.
    pub directive: Option<&'a [u8]>,
    /// What follows that word, or the whole line, without blanks at either end.
    pub rest: &'a [u8],
}

pub(super) struct Lexer<'a> {
    text: &'a [u8],
    /// Where the next line starts.
    pub offset: usize,
    /// The lines read so far, without comments and continuations.
    pub code: Vec<u8>,
    pub ends_in_comment: bool,
    pub has_raw_string: bool,
    /// A `#warning` holds a `/*`. That is text where the branch is live, but where it is dead
    /// it begins a comment, which would hide a directive.
    pub has_ambiguous_warning: bool,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self {
            text,
            offset: 0,
            code: Vec::with_capacity(text.len() + 1),
            ends_in_comment: false,
            has_raw_string: false,
            has_ambiguous_warning: false,
        }
    }

    pub fn is_done(&self) -> bool {
        self.offset == self.text.len()
    }

    /// Passes quickly over whole lines that have no directive, comment, literal or continuation,
    /// as most lines do. Returns them.
    pub fn simple_lines(&mut self) -> &'a [u8] {
        let rest = &self.text[self.offset..];
        let simple = &rest[..span_without(rest, b"#%\\/\"'\x0b")];
        let lines = &simple[..memrchr(b'\n', simple).map_or(0, |last| last + 1)];
        self.code.extend_from_slice(lines);
        self.offset += lines.len();
        lines
    }

    pub fn line(&mut self) -> Line<'_> {
        self.skip_blanks();
        let start = self.code.len();
        let is_directive = self.skip(b"#") || self.skip(b"%:");
        if is_directive {
            self.skip_blanks();
            self.copy_while(is_word);
        }
        let name_end = self.code.len();
        if is_directive {
            self.code.push(b' ');
            self.special_operand(start..name_end);
        }
        self.rest_of_line();
        Line {
            directive: is_directive.then(|| &self.code[start..name_end]),
            rest: self.code[name_end..].trim_ascii(),
        }
    }

    /// Reads the operands in which `/*`, `//` and quotes are ordinary characters.
    fn special_operand(&mut self, name: Range<usize>) {
        if &self.code[name.clone()] == b"warning" {
            return self.skip_message();
        }
        self.skip_blanks();
        let operand = &self.text[self.offset..];
        match &self.code[name] {
            b"include" | b"include_next" | b"import" if operand.starts_with(b"<") => {
                self.copy_while(|byte| !matches!(byte, b'>' | b'\n'));
            }
            b"pragma" if operand.starts_with(b"mark") && word(operand).0 == b"mark" => {
                self.skip_message();
            }
            _ => {}
        }
    }

    fn skip_message(&mut self) {
        let start = self.code.len();
        self.copy_while(|byte| byte != b'\n');
        let message = self.code.split_off(start);
        if let Some(open) = memmem::rfind(&message, b"/*")
            && memmem::find(&message[open + 2..], b"*/").is_none()
        {
            let rest = &self.text[self.offset..];
            self.has_ambiguous_warning |= memchr2(b'#', b'%', rest)
                .is_some_and(|hash| memmem::find(&rest[..hash], b"*/").is_none());
        }
    }

    fn rest_of_line(&mut self) {
        loop {
            let rest = &self.text[self.offset..];
            let plain = &rest[..span_without(rest, b"\n\\/\"'\x0b")];
            self.code.extend_from_slice(plain);
            self.offset += plain.len();
            if self.peek() == Some(b'/') && self.skip_comment() {
                self.code.push(b' ');
                continue;
            }
            match self.take() {
                None | Some(b'\n') => return self.code.push(b'\n'),
                Some(quote @ (b'"' | b'\'')) => self.literal(quote),
                Some(b'\x0b') => self.code.push(b' '),
                Some(byte) => self.code.push(byte),
            }
        }
    }

    /// The next byte, after any continuations. Compilers allow blanks after their backslash.
    fn peek(&mut self) -> Option<u8> {
        while let Some(length) = continuation(&self.text[self.offset..]) {
            self.offset += length;
        }
        self.text.get(self.offset).copied()
    }

    fn take(&mut self) -> Option<u8> {
        self.peek().inspect(|_| self.offset += 1)
    }

    /// Passes over these bytes, if they come next.
    fn skip(&mut self, bytes: &[u8]) -> bool {
        let start = self.offset;
        let is_next = bytes.iter().all(|&byte| self.take() == Some(byte));
        if !is_next {
            self.offset = start;
        }
        is_next
    }

    fn copy_while(&mut self, wanted: impl Fn(u8) -> bool) {
        while let Some(byte) = self.peek().filter(|&byte| wanted(byte)) {
            self.code.push(byte);
            self.offset += 1;
        }
    }

    fn skip_blanks(&mut self) {
        loop {
            match self.peek() {
                Some(byte) if is_blank(byte) => self.offset += 1,
                Some(b'/') if self.skip_comment() => {}
                _ => return,
            }
        }
    }

    fn skip_comment(&mut self) -> bool {
        if self.skip(b"/*") {
            while let Some(star) = memchr(b'*', &self.text[self.offset..]) {
                self.offset += star + 1;
                if self.skip(b"/") {
                    return true;
                }
            }
            self.ends_in_comment = true;
        } else if self.skip(b"//") {
            while let Some(stop) = memchr2(b'\n', b'\\', &self.text[self.offset..]) {
                self.offset += stop;
                if matches!(self.peek(), None | Some(b'\n')) {
                    return true;
                }
                self.offset += 1;
            }
        } else {
            return false;
        }
        self.offset = self.text.len();
        true
    }

    /// Copies a string or a character. One that is not closed ends with its line.
    fn literal(&mut self, quote: u8) {
        let prefix = self.code.rsplit(|&byte| !is_word(byte)).next();
        self.has_raw_string |=
            quote == b'"' && matches!(prefix, Some(b"R" | b"LR" | b"uR" | b"UR" | b"u8R"));
        self.code.push(quote);
        let mut escaped = false;
        while let Some(byte) = self.peek().filter(|&byte| byte != b'\n') {
            self.offset += 1;
            self.code.push(byte);
            if byte == quote && !escaped {
                break;
            }
            escaped = byte == b'\\' && !escaped;
        }
    }
}

/// How many bytes come before the first of the `stops`.
#[inline]
fn span_without<const N: usize>(text: &[u8], stops: &[u8; N]) -> usize {
    // With no early exit inside a chunk, the compiler tests all its bytes at once.
    let is_stop = |byte: &u8| stops.iter().fold(false, |any, stop| any | (stop == byte));
    let has_stop = |chunk: &[u8; 16]| chunk.iter().fold(false, |any, byte| any | is_stop(byte));
    let chunks = text.as_chunks().0.iter();
    let clear = 16 * chunks.take_while(|chunk| !has_stop(chunk)).count();
    clear
        + text[clear..]
            .iter()
            .take_while(|byte| !is_stop(byte))
            .count()
}

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\x0b' | b'\x0c')
}

/// The length of the backslash, blanks and newline that a text starts with, if it does.
pub(super) fn continuation(text: &[u8]) -> Option<usize> {
    let rest = text.strip_prefix(b"\\")?;
    let blanks = rest.iter().position(|&byte| !is_blank(byte))?;
    (rest[blanks] == b'\n').then_some(blanks + 2)
}

/// Whether a byte can be part of an identifier.
pub(super) fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// Splits off the first identifier or number.
pub(super) fn word(text: &[u8]) -> (&[u8], &[u8]) {
    let text = text.trim_ascii_start();
    let end = text.iter().position(|&byte| !is_word(byte));
    let (word, rest) = text.split_at(end.unwrap_or(text.len()));
    (word, rest.trim_ascii_start())
}

/// Where an identifier that begins with `prefix` starts, each time that one does.
pub(super) fn find_prefix<'a>(text: &'a [u8], prefix: &'a [u8]) -> impl Iterator<Item = usize> {
    memmem::find_iter(text, prefix).filter(|&start| start == 0 || !is_word(text[start - 1]))
}

/// Where this identifier starts, each time that it occurs.
pub(super) fn find_word<'a>(text: &'a [u8], word: &'a [u8]) -> impl Iterator<Item = usize> {
    let ends = move |end: usize| text.get(end).is_none_or(|&byte| !is_word(byte));
    find_prefix(text, word).filter(move |&start| ends(start + word.len()))
}

/// Whether a text is one whole line: no open comment, and no backslash that joins the next.
pub(super) fn is_one_line(line: &str) -> bool {
    let text = format!("{line}\n\n");
    let mut lexer = Lexer::new(text.as_bytes());
    lexer.line();
    let breaks = memchr3(b'\n', b'\r', 0, line.as_bytes()).is_some();
    lexer.offset == line.len() + 1 && !breaks && !line.contains("??/")
}
