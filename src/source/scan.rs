//! Finds the directives in one file, and the features that need special care.

use std::ops::Range;
use std::sync::Arc;

use memchr::{memchr, memmem};

use super::lex::{Lexer, Line, find_prefix, find_word, is_word, word};

/// The built-in macros whose value depends on when a program is compiled.
pub(super) const CLOCK_MACROS: [&str; 3] = ["__TIME__", "__DATE__", "__TIMESTAMP__"];

#[derive(Debug, Default)]
pub(super) struct Scan {
    pub directives: Vec<Directive>,
    /// The macro of an `#ifndef`, `#define`, `#endif` around the whole file.
    pub guard: Option<Vec<u8>>,
    /// It has `#pragma once`.
    pub once: bool,
    /// Pasting this file into another would change its meaning.
    pub stays_apart: bool,
    /// We cannot add lines to it, because our `#line` would not restore its numbering.
    pub fixed_lines: bool,
    /// Where its comments are depends on which branches are live.
    pub is_ambiguous: bool,
    /// What it has that compilers read in different ways, so that we cannot read it at all.
    pub unreadable: Option<&'static str>,
    pub mentions: Mentions,
}

/// Words that occur outside comments, in live branches or dead ones.
#[derive(Debug, Default)]
pub(super) struct Mentions {
    /// One of the [`CLOCK_MACROS`], or a start of one for `##` to finish.
    pub clock: bool,
    pub has_include: bool,
    /// `#include_next` or `__has_include_next`.
    pub include_next: bool,
    pub include_level: bool,
    pub pop_macro: bool,
    /// A `_Pragma` whose operand may turn out to be `"once"`.
    pub unknown_pragma: bool,
    /// The word `once`, other than in a pragma that we have understood.
    pub once: bool,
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
    Include(HeaderName),
    IncludeNext(HeaderName),
    /// An `#include` whose operand is made by macros.
    MacroInclude,
    /// `#import`, `#embed`, or an `#include_next` whose operand is made by macros.
    Unsupported,
    Once,
    /// All that follows `#define`.
    Define(Arc<[u8]>),
    Undef(Vec<u8>),
    If,
    /// `#else`, or any kind of `#elif`.
    Else,
    Endif,
}

/// The operand of an include: `"name"` or `<name>`.
#[derive(Clone, Debug)]
pub(super) struct HeaderName {
    pub name: Vec<u8>,
    pub quoted: bool,
}

impl HeaderName {
    /// Reads one from the start of a text, and returns what follows it too.
    pub fn parse(text: &[u8]) -> Option<(Self, &[u8])> {
        let (quoted, close, rest) = match text {
            [b'"', rest @ ..] => (true, b'"', rest),
            [b'<', rest @ ..] => (false, b'>', rest),
            _ => return None,
        };
        let (name, rest) = rest.split_at(memchr(close, rest)?);
        let name = name.to_vec();
        Some((Self { name, quoted }, &rest[1..]))
    }
}

impl Scan {
    /// Whether a line at this depth has no condition on it but the include guard.
    pub fn is_unconditional(&self, depth: usize) -> bool {
        depth <= usize::from(self.guard.is_some())
    }
}

/// Scans a text whose lines all end in `\n`.
pub(super) fn scan(text: &[u8]) -> Scan {
    let (mut scanner, mut lexer) = (Scanner::default(), Lexer::new(text));
    while !lexer.is_done() {
        scanner.lines += usize::from(!lexer.simple_lines().trim_ascii().is_empty());
        let (start, code_start, depth) = (lexer.offset, lexer.code.len(), scanner.depth);
        let Some(kind) = scanner.line(lexer.line()) else {
            continue;
        };
        if let Kind::Once = kind {
            scanner.scan.once = true;
            lexer.code.truncate(code_start);
        }
        let span = start..lexer.offset;
        (scanner.scan.directives).push(Directive { span, depth, kind });
    }
    let (mut scan, code) = (scanner.scan, lexer.code.as_slice());
    if scanner.guard_end != Some(scanner.lines) {
        scan.guard = None;
    }
    let has = |text, needle: &str| memmem::find(text, needle.as_bytes()).is_some();
    if lexer.has_raw_string || has(code, "??=") || has(text, "??/") {
        scan.unreadable = Some("a trigraph or a raw string");
    }
    scan.mentions = Mentions::find(code);
    scan.is_ambiguous = lexer.has_ambiguous_warning;
    let includes = |directive: &Directive| matches!(directive.kind, Kind::Include(_));
    scan.stays_apart |= scanner.depth != 0
        || lexer.ends_in_comment
        || scan.is_ambiguous
        || scan.mentions.include_level
        || scan.mentions.pop_macro
        || find_word(code, b"system_header").next().is_some()
        || scan.fixed_lines && scan.directives.iter().any(includes);
    scan
}

#[derive(Default)]
struct Scanner {
    scan: Scan,
    depth: usize,
    /// How many lines were not blank, where a run of simple ones counts as one.
    lines: usize,
    /// The `X` of an `#ifndef X` on the first line.
    tested: Option<Vec<u8>>,
    /// The value of `lines` where the first conditional's first branch ended, if at an `#endif`.
    guard_end: Option<usize>,
}

impl Scanner {
    fn line(&mut self, Line { directive, rest }: Line) -> Option<Kind> {
        self.lines += usize::from(directive.is_some() || !rest.is_empty());
        let Some(name) = directive else {
            let operand = pragma_operand(rest.strip_prefix(b"_Pragma")?)?;
            return matches!(operand, (b"once", b")")).then_some(Kind::Once);
        };
        Some(match name {
            b"include" | b"include_next" => self.include(name == b"include", rest),
            b"import" | b"embed" => Kind::Unsupported,
            b"pragma" if word(rest).0 == b"once" => Kind::Once,
            b"undef" => Kind::Undef(word(rest).0.into()),
            b"define" => {
                if self.lines == 2 {
                    self.scan.guard = self.tested.take().filter(|name| name == word(rest).0);
                }
                Kind::Define(rest.into())
            }
            b"if" | b"ifdef" | b"ifndef" => {
                if self.lines == 1 {
                    self.tested = tested_undefined(name, rest);
                }
                self.depth += 1;
                Kind::If
            }
            b"else" | b"elif" | b"elifdef" | b"elifndef" | b"endif" if self.depth == 0 => {
                self.scan.stays_apart = true;
                return None;
            }
            b"else" | b"elif" | b"elifdef" | b"elifndef" => {
                if self.depth == 1 {
                    self.guard_end.get_or_insert(0);
                }
                // No `#line` can be put between a dead branch and this condition.
                if memmem::find(rest, b"__LINE__").is_some() {
                    (self.scan.stays_apart, self.scan.fixed_lines) = (true, true);
                }
                Kind::Else
            }
            b"endif" => {
                self.depth -= 1;
                if self.depth == 0 {
                    self.guard_end.get_or_insert(self.lines);
                }
                Kind::Endif
            }
            [b'0'..=b'9', ..] | b"line" => {
                self.scan.fixed_lines = true;
                return None;
            }
            _ => return None,
        })
    }

    fn include(&mut self, is_plain: bool, operand: &[u8]) -> Kind {
        let header = HeaderName::parse(operand).map(|(header, _)| header);
        // In a dead branch, the compiler takes this for the start of a comment.
        if let Some(HeaderName { name, quoted }) = &header
            && !quoted
            && memmem::find(name, b"/*").is_some()
        {
            self.scan.unreadable = Some("`/*` in a header's name");
        }
        match is_plain {
            true => header.map_or(Kind::MacroInclude, Kind::Include),
            false => header.map_or(Kind::Unsupported, Kind::IncludeNext),
        }
    }
}

impl Mentions {
    fn find(code: &[u8]) -> Self {
        let mut found = Self {
            pop_macro: memmem::find(code, b"pop_macro").is_some(),
            include_next: memmem::find(code, b"include_next").is_some(),
            once: find_word(code, b"once").next().is_some(),
            unknown_pragma: find_word(code, b"_Pragma").any(|start| {
                let operand = pragma_operand(&code[start + "_Pragma".len()..]);
                operand.is_none_or(|(pragma, _)| pragma == b"once")
            }),
            ..Self::default()
        };
        for start in find_prefix(code, b"__") {
            let name = code[start..].split(|&byte| !is_word(byte)).next();
            match name.unwrap_or_default() {
                b"__has_include" | b"__has_include_next" | b"__has_embed" => {
                    found.has_include = true;
                }
                b"__INCLUDE_LEVEL__" => found.include_level = true,
                name @ [_, _, _, _, ..] => {
                    found.clock |= (CLOCK_MACROS.iter()).any(|m| m.as_bytes().starts_with(name));
                }
                _ => {}
            }
        }
        found
    }
}

/// Reads `("pragma"`, which follows `_Pragma`. Returns the pragma and the text after it.
fn pragma_operand(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let literal = text.trim_ascii_start().strip_prefix(b"(")?;
    let inside = literal.trim_ascii_start().strip_prefix(b"\"")?;
    let (pragma, rest) = inside.split_at(memchr(b'"', inside)?);
    Some((pragma.trim_ascii(), rest[1..].trim_ascii_start()))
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
