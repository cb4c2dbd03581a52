//! Finds the directives in one file, as a C preprocessor would see them.

use std::ops::Range;

use memchr::memmem;

/// What expansion needs to know of a file.
#[derive(Debug, Default)]
pub(super) struct Scan {
    pub directives: Vec<Directive>,
    /// The macro of an `#ifndef`, `#define`, `#endif` around the whole file.
    pub guard: Option<String>,
    /// It has `#pragma once`.
    pub once: bool,
    /// Pasting this file into another would change its meaning.
    pub stays_apart: bool,
    /// What it uses that only the compiler can resolve.
    pub opaque: Option<&'static str>,
    /// What it uses that changes by the clock.
    pub timed: Option<&'static str>,
}

#[derive(Debug)]
pub(super) struct Directive {
    /// Whole lines, with their comments and continuations and the last newline.
    pub span: Range<usize>,
    /// How many conditionals are open before it.
    pub depth: usize,
    pub kind: Kind,
}

#[derive(Debug)]
pub(super) enum Kind {
    Include { name: String, quoted: bool },
    Once,
    Undef(String),
    If,
    Else,
    Endif,
}

/// Scans a text whose lines all end in `\n`.
pub(super) fn scan(text: &[u8]) -> Scan {
    let mut scan = Scan::default();
    let mut lexer = Lexer {
        text,
        at: 0,
        code: Vec::with_capacity(text.len()),
        open_comment: false,
    };
    let (mut depth, mut lines, mut guard_closed_at) = (0, 0, None);
    let (mut tested, mut includes, mut renumbers) = (None, false, false);
    while lexer.at < text.len() {
        let start = lexer.at;
        let line = lexer.line().trim_ascii();
        lines += usize::from(!line.is_empty());
        let ([b'#', rest @ ..] | [b'%', b':', rest @ ..]) = line else {
            continue;
        };
        let (name, rest) = word(rest);
        let depth_before = depth;
        let kind = match name {
            b"include" => {
                let include = header_name(rest);
                if include.is_none() {
                    scan.opaque = Some("an include named by a macro");
                }
                includes |= include.is_some();
                include
            }
            b"include_next" | b"import" | b"embed" => {
                scan.opaque = Some("#include_next, #import or #embed");
                None
            }
            b"pragma" if matches!(word(rest).0, b"once") => {
                scan.once = true;
                Some(Kind::Once)
            }
            b"undef" => Some(Kind::Undef(string(word(rest).0))),
            b"define" if lines == 2 => {
                if tested.as_deref() == Some(word(rest).0) {
                    scan.guard = Some(string(word(rest).0));
                }
                None
            }
            b"if" | b"ifdef" | b"ifndef" => {
                if lines == 1 {
                    tested = tested_undefined(name, rest);
                }
                depth += 1;
                Some(Kind::If)
            }
            b"else" | b"elif" | b"elifdef" | b"elifndef" | b"endif" if depth == 0 => {
                scan.stays_apart = true;
                None
            }
            b"else" | b"elif" | b"elifdef" | b"elifndef" => {
                if depth == 1 {
                    guard_closed_at = guard_closed_at.or(Some(0));
                }
                // No `#line` can be put between a dead branch and this condition.
                scan.stays_apart |= memmem::find(rest, b"__LINE__").is_some();
                Some(Kind::Else)
            }
            b"endif" => {
                depth -= 1;
                if depth == 0 {
                    guard_closed_at = guard_closed_at.or(Some(lines));
                }
                Some(Kind::Endif)
            }
            [b'0'..=b'9', ..] | b"line" => {
                renumbers = true;
                None
            }
            _ => None,
        };
        if let Some(kind) = kind {
            scan.directives.push(Directive {
                span: start..lexer.at,
                depth: depth_before,
                kind,
            });
        }
    }
    if guard_closed_at != Some(lines) {
        scan.guard = None;
    }
    scan.stays_apart |= depth != 0 || lexer.open_comment || (renumbers && includes);
    note_special_words(&mut scan, text, &lexer.code);
    scan
}

fn note_special_words(scan: &mut Scan, text: &[u8], code: &[u8]) {
    let begins_token = |at: usize| at == 0 || !is_word(code[at - 1]);
    for at in memmem::find_iter(code, b"__".as_slice()) {
        match word(&code[at..code.len().min(at + 20)]).0 {
            _ if !begins_token(at) => {}
            b"__has_include" | b"__has_include_next" | b"__has_embed" => {
                scan.opaque = Some("__has_include");
            }
            b"__TIME__" | b"__DATE__" | b"__TIMESTAMP__" => {
                scan.timed = Some("the time or the date")
            }
            b"__INCLUDE_LEVEL__" => scan.stays_apart = true,
            _ => {}
        }
    }
    let has = |haystack, needle: &[u8]| memmem::find(haystack, needle).is_some();
    scan.stays_apart |= has(code, b"pop_macro");
    if has(code, b"_Pragma") && has(code, b"once") {
        scan.opaque = Some("_Pragma(\"once\")");
    }
    let mut is_odd = has(code, b"??=") || has(text, b"??/");
    for at in memmem::find_iter(code, b"R\"".as_slice()) {
        is_odd |= begins_token(at);
    }
    if is_odd {
        scan.opaque = Some("a trigraph or a raw string");
    }
}

fn string(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// Splits off the first identifier or number.
fn word(text: &[u8]) -> (&[u8], &[u8]) {
    let text = text.trim_ascii_start();
    let end = text.iter().position(|&byte| !is_word(byte));
    let (word, rest) = text.split_at(end.unwrap_or(text.len()));
    (word, rest.trim_ascii_start())
}

fn header_name(rest: &[u8]) -> Option<Kind> {
    let (quoted, close) = match rest.first()? {
        b'"' => (true, b'"'),
        b'<' => (false, b'>'),
        _ => return None,
    };
    let name = string(&rest[1..][..memchr::memchr(close, &rest[1..])?]);
    Some(Kind::Include { name, quoted })
}

/// The `X` of `#ifndef X`, `#if !defined X` or `#if !defined(X)`.
fn tested_undefined(directive: &[u8], rest: &[u8]) -> Option<Vec<u8>> {
    let operand = match (directive, rest) {
        (b"ifndef", _) => rest,
        (b"if", [b'!', test @ ..]) => match word(test) {
            (b"defined", [b'(', operand @ .., b')'] | operand) => operand,
            _ => return None,
        },
        _ => return None,
    };
    match word(operand) {
        (name, []) => Some(name.to_vec()),
        _ => None,
    }
}

/// Whether a text is one whole line: no open comment, and no backslash that joins the next.
pub(super) fn is_one_line(line: &str) -> bool {
    let text = format!("{line}\n\n");
    let mut lexer = Lexer {
        text: text.as_bytes(),
        at: 0,
        code: Vec::new(),
        open_comment: false,
    };
    lexer.line();
    let breaks = memchr::memchr3(b'\n', b'\r', 0, line.as_bytes()).is_some();
    lexer.at == line.len() + 1 && !breaks && !line.contains("??/")
}

/// Joins continued lines and turns comments into spaces.
struct Lexer<'a> {
    text: &'a [u8],
    at: usize,
    /// All that has been read, without comments and continuations.
    code: Vec<u8>,
    open_comment: bool,
}

impl Lexer<'_> {
    /// Reads one logical line.
    fn line(&mut self) -> &[u8] {
        const SPECIAL: [bool; 256] = {
            let (mut table, mut bytes) = ([false; 256], b"\n\\/\"'\x0b".as_slice());
            while let [byte, rest @ ..] = bytes {
                (table[*byte as usize], bytes) = (true, rest);
            }
            table
        };
        let start = self.code.len();
        loop {
            let rest = &self.text[self.at..];
            let plain = rest.iter().position(|&b| SPECIAL[b as usize]);
            let plain = plain.unwrap_or(rest.len());
            self.code.extend_from_slice(&rest[..plain]);
            self.at += plain;
            match self.take() {
                None | Some(b'\n') => break,
                Some(b'/') if self.peek() == Some(b'*') => self.block_comment(),
                Some(b'/') if self.peek() == Some(b'/') => self.line_comment(),
                Some(quote @ (b'"' | b'\'')) => self.literal(quote),
                Some(b'\x0b') => self.code.push(b' '),
                Some(byte) => self.code.push(byte),
            }
        }
        self.code.push(b'\n');
        &self.code[start..]
    }

    /// The next byte, after any continuations. Compilers allow blanks after their backslash.
    fn peek(&mut self) -> Option<u8> {
        while let [b'\\', rest @ ..] = &self.text[self.at..] {
            let mut after = rest;
            while let [b' ' | b'\t' | b'\x0b' | b'\x0c', rest @ ..] = after {
                after = rest;
            }
            let [b'\n', next @ ..] = after else {
                break;
            };
            self.at = self.text.len() - next.len();
        }
        self.text.get(self.at).copied()
    }

    fn take(&mut self) -> Option<u8> {
        let byte = self.peek()?;
        self.at += 1;
        Some(byte)
    }

    fn block_comment(&mut self) {
        self.code.push(b' ');
        self.at += 1;
        while let Some(star) = memchr::memchr(b'*', &self.text[self.at..]) {
            self.at += star + 1;
            if self.peek() == Some(b'/') {
                self.at += 1;
                return;
            }
        }
        (self.at, self.open_comment) = (self.text.len(), true);
    }

    fn line_comment(&mut self) {
        while let Some(stop) = memchr::memchr2(b'\n', b'\\', &self.text[self.at..]) {
            self.at += stop;
            if matches!(self.peek(), None | Some(b'\n')) {
                return;
            }
            self.at += 1;
        }
        self.at = self.text.len();
    }

    /// Copies a string or a character. One that is not closed ends with its line.
    fn literal(&mut self, quote: u8) {
        self.code.push(quote);
        let mut escaped = false;
        while let Some(byte) = self.peek()
            && byte != b'\n'
        {
            self.at += 1;
            self.code.push(byte);
            if byte == quote && !escaped {
                break;
            }
            escaped = byte == b'\\' && !escaped;
        }
    }
}
