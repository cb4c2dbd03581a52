//! What a compiler may reach if it is given the sources as they were written, not sealed texts.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::lex::{Lexer, find_word, is_word};
use super::scan::CLOCK_MACROS;
use super::search::Place;
use super::tree::Tree;
use super::{expand, resolve, seal};

pub(crate) struct Reach<'a>(pub(super) &'a Tree);

impl Reach<'_> {
    /// The files on disk that some branch includes.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.0
            .files
            .iter()
            .filter_map(|file| match &file.found.place {
                Place::Disk(path) => Some(&**path),
                Place::Memory(_) => None,
            })
    }

    /// The names that were looked for on the search path.
    pub fn names(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.searches.iter().map(|(name, _)| name)
    }

    /// Whether it may read something that only a seal would catch: the clock, or a file through
    /// a line that we take for a comment or a string.
    pub fn needs_seal(&self) -> bool {
        let hides_includes = || {
            let texts = expand::texts(self.0);
            (texts.iter()).any(|text| !seal::hidden_includes(&text.bytes).is_empty())
        };
        self.0.mentions(|m| m.clock)
            || self.0.files.iter().any(|file| file.scan.is_ambiguous)
            || hides_includes()
    }

    /// [`may_paste_clock`], for the files that some branch includes.
    pub fn may_paste_clock(&self) -> bool {
        may_paste_clock(self.0.files.iter().map(|file| &file.text))
    }

    /// Whether every include, in every branch, is written out and found. If not, it reads only
    /// [`files`](Self::files) provided that the sealed texts' [`directives`] meet no error.
    pub fn is_certain(&self) -> bool {
        !resolve::is_needed(self.0) && self.0.problems().is_empty()
    }
}

/// Whether `##` could join words of these texts into `__TIME__` or the like. A text that has a
/// longer start of such a name counts as mentioning the clock, and is refused for that.
pub(super) fn may_paste_clock<'a>(texts: impl Iterator<Item = &'a Vec<u8>> + Clone) -> bool {
    const STARTS: [&[u8]; 4] = [b"_", b"__", b"__T", b"__D"];
    let has_start = |text: &Vec<u8>| STARTS.iter().any(|it| find_word(text, it).next().is_some());
    if !texts.clone().any(has_start) {
        return false;
    }
    let code: Vec<_> = texts.flat_map(|text| without_comments(text)).collect();
    let has = |operator: &str| memmem::find(&code, operator.as_bytes()).is_some();
    let words: HashSet<_> = code.split(|&byte| !is_word(byte)).collect();
    let can_be_made = |name: &&str| is_made_of(name.as_bytes(), &words);
    (has("##") || has("%:%:")) && CLOCK_MACROS.iter().any(can_be_made)
}

fn without_comments(text: &[u8]) -> Vec<u8> {
    let mut lexer = Lexer::new(text);
    while !lexer.is_done() {
        lexer.line();
    }
    lexer.code
}

fn is_made_of(name: &[u8], words: &HashSet<&[u8]>) -> bool {
    let fits = |length| words.contains(&name[..length]) && is_made_of(&name[length..], words);
    name.is_empty() || (1..=name.len()).any(fits)
}

/// A text without its code, which takes the same branches and compiles in no time. Each `#error`
/// defines the macro `on_error` instead, since some drivers print a count of the errors.
pub(crate) fn directives(text: &[u8], on_error: &str) -> Vec<u8> {
    let (mut lexer, mut kept) = (Lexer::new(text), Vec::new());
    while !lexer.is_done() {
        let start = lexer.offset;
        let line = lexer.line();
        // A loop's pragma is an error without its loop.
        let starts = [
            "once",
            "push_macro",
            "pop_macro",
            "OPENCL",
            "clang diagnostic",
        ];
        let matters = starts.iter().any(|it| line.rest.starts_with(it.as_bytes()));
        match line.directive {
            None | Some(b"warning") => {}
            Some(b"pragma") if !matters => {}
            Some(b"error") => kept.extend(format!("#define {on_error}\n").bytes()),
            Some(_) => kept.extend(&text[start..lexer.offset]),
        }
    }
    kept
}
