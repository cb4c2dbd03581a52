//! Splits option strings into what is ours to handle and what is the driver's.

use std::mem;

use super::input::{FolderKind, Root, Sources};
use crate::error::{Error, Result};

/// The options that are left for the driver.
#[derive(Default)]
pub(crate) struct Options {
    pub flags: Vec<String>,
    /// How many of the sources' roots came from `-include`.
    forced: usize,
}

fn words(text: &str) -> Result<Vec<String>> {
    shlex::split(&protect(text))
        .ok_or_else(|| Error::Invalid(format!("the options `{text}` have an open quote")))
}

/// Escapes what a shell would remove but a driver keeps: the quotes of a character in a value,
/// as in `-DV='a'`, and on Windows every backslash.
fn protect(mut text: &str) -> String {
    let mut protected = String::new();
    let (mut quote, mut is_escaped) = (None, false);
    // What the current word has had so far.
    let (mut has_equals, mut has_quoting) = (false, false);
    while let Some(next) = text.chars().next() {
        if let Some(literal) = character(text).filter(|_| has_equals && !has_quoting) {
            protected.extend(literal.chars().flat_map(|c| ['\\', c]));
            text = &text[literal.len()..];
            continue;
        }
        match (next, quote) {
            _ if mem::take(&mut is_escaped) => {}
            (_, Some(open)) if next == open => quote = None,
            (_, Some('\'')) => {}
            ('\\', _) if cfg!(windows) => protected.push('\\'),
            ('\\', _) => (is_escaped, has_quoting) = (true, true),
            ('"' | '\'', None) => (quote, has_quoting) = (Some(next), true),
            ('=', None) => has_equals = true,
            (' ' | '\t' | '\n', None) => (has_equals, has_quoting) = (false, false),
            _ => {}
        }
        protected.push(next);
        text = &text[next.len_utf8()..];
    }
    protected
}

/// The character literal that a text starts with, such as `'a'` or `'\n'`.
fn character(text: &str) -> Option<&str> {
    let length = match text.as_bytes() {
        [b'\'', b'\\', rest @ ..] => 4 + rest.iter().skip(1).take(3).position(|&b| b == b'\'')?,
        [b'\'', inside, b'\'', ..] if *inside != b'\'' => 3,
        _ => return None,
    };
    text.get(..length)
}

/// Refuses what drivers split wrongly or crash on.
fn plain(word: String) -> Result<String> {
    match word.contains(|c: char| c.is_whitespace() || c.is_control() || "\"'".contains(c)) {
        true => Err(Error::Invalid(format!(
            "the option {word:?} holds a blank or a quote, which only -D, -I and -include may"
        ))),
        false => Ok(word),
    }
}

const OURS: [&str; 7] = [
    "-D",
    "-U",
    "-I",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-include",
];

impl Options {
    /// Reads options as a shell would, moving defines, folders and includes into `sources`.
    pub fn parse(&mut self, text: &str, sources: &mut Sources) -> Result<()> {
        let mut words = words(text)?.into_iter();
        while let Some(word) = words.next() {
            let ours = OURS.into_iter().find(|flag| word.starts_with(flag));
            let Some(flag) = ours.filter(|_| word != "-include-pch") else {
                self.flags.push(plain(word)?);
                continue;
            };
            let value = match &word[flag.len()..] {
                "" => words.next(),
                joined => Some(joined.into()),
            };
            let value = value.ok_or_else(|| Error::Invalid(format!("{flag} needs a value")))?;
            match flag {
                "-D" => {
                    let (name, value) = value.split_once('=').unwrap_or((&value, "1"));
                    sources.defines.set(name, Some(value.into()));
                }
                "-U" => sources.defines.set(&value, None),
                "-include" => {
                    sources.roots.insert(self.forced, Root::Forced(value));
                    self.forced += 1;
                }
                "-iquote" => sources.add_folder(FolderKind::Quoted, value.into()),
                "-isystem" => sources.add_folder(FolderKind::System, value.into()),
                "-idirafter" => sources.add_folder(FolderKind::Last, value.into()),
                _ => sources.add_folder(FolderKind::Plain, value.into()),
            }
        }
        Ok(())
    }

    /// Why the compiler may read files that we have not seen: an option that we
    /// left to it, or one in the driver's own `variables`.
    pub fn opaque(&self, variables: &[String]) -> Option<String> {
        let reads = |word: &str| {
            let word = word.trim_start_matches(['"', '\'']);
            ["-I", "-i", "--include", "-Wp,", "@"]
                .iter()
                .any(|flag| word.starts_with(flag))
        };
        let flag = self.flags.iter().find(|flag| reads(flag));
        let mut variables = variables.iter();
        let found = flag.or_else(|| variables.find(|text| text.split([' ', '\t', '=']).any(reads)));
        found.map(|option| format!("`{option}` lets the compiler read more files"))
    }
}
