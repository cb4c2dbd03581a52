//! Every file that a program could include, and what is to become of their directives.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use super::lex::{Lexer, word};
use super::scan::{CLOCK_MACROS, Directive, Kind, Mentions, Scan};
use super::search::{Found, Place};
use super::token;
use crate::error::Error;

/// What the compiler's error holds if it meets something that we could not decide.
pub(super) const UNDECIDED: &str = "oclkit_cannot_decide";

/// A replacement for a macro, which is an error wherever the macro is expanded. An invalid
/// paste is the only such error that neither `-w` nor `#` can hide.
pub(super) fn tripwire(word: &str) -> String {
    format!("{word}##+")
}

#[derive(Default)]
pub(super) struct Tree {
    pub files: Vec<File>,
    /// The defines, then the program's sources.
    pub roots: Vec<usize>,
    /// How many of the first files are reached through ordinary includes alone.
    pub ordinary: usize,
    /// Each name that was looked for on the search path, and the file on disk that it found.
    pub searches: BTreeSet<(PathBuf, Option<PathBuf>)>,
    /// The operands of `__has_include` that we did not find, and that the compiler may have.
    pub absent: BTreeSet<Vec<u8>>,
    /// Whether `__has_include` has used the search path, or a macro names only missing files.
    pub rests_on_search_path: bool,
}

pub(super) struct File {
    /// What `__FILE__` says: unique, and the same wherever the tree is.
    pub name: String,
    pub found: Found,
    /// Without a byte-order mark, and with `\n` after every line.
    pub text: Vec<u8>,
    pub scan: Scan,
    /// By the index of the directive that each applies to.
    pub edits: BTreeMap<usize, Edit>,
    /// The first file that is this one, under whatever path.
    pub same_as: usize,
}

/// The index of an included file, or why there is none.
pub(super) type Target = Result<usize, String>;

/// What the compiler gets in place of a directive.
pub(super) enum Edit {
    Include(Target),
    /// Each file that may be meant, with the condition under which it is. If the compiler finds
    /// that none holds, the include is undecided.
    Choose(Vec<(String, Target)>),
    /// One other line.
    Replace(Vec<u8>),
    /// Several other lines.
    Insert(Vec<u8>),
}

impl Edit {
    /// Whether it is an include for which we have no candidate.
    pub fn is_undecided(&self) -> bool {
        matches!(self, Self::Choose(candidates) if candidates.is_empty())
    }

    pub fn targets_mut(&mut self) -> Vec<&mut Target> {
        match self {
            Self::Include(target) => vec![target],
            Self::Choose(candidates) => candidates.iter_mut().map(|(_, target)| target).collect(),
            Self::Replace(_) | Self::Insert(_) => Vec::new(),
        }
    }
}

impl File {
    /// What to call it in a message.
    pub fn shown(&self) -> String {
        match &self.found.place {
            Place::Disk(path) => path.display().to_string(),
            Place::Memory(name) => name.clone(),
        }
    }

    pub fn refuse(&self, problem: impl Into<String>) -> Error {
        let (file, problem) = (self.shown(), problem.into());
        Error::Source { file, problem }
    }

    pub fn edited(&self) -> impl Iterator<Item = (&Directive, &Edit)> {
        (self.edits.iter()).map(|(&index, edit)| (&self.scan.directives[index], edit))
    }

    /// The edits that have no condition on them but the include guard.
    pub fn unconditional_edits(&self) -> impl Iterator<Item = &Edit> {
        let is_sure = |directive: &Directive| self.scan.is_unconditional(directive.depth);
        (self.edited()).filter_map(move |(directive, edit)| is_sure(directive).then_some(edit))
    }

    /// Whether code with no condition on it names the time or the date.
    pub fn surely_reads_clock(&self) -> bool {
        let (mut lexer, directives) = (Lexer::new(&self.text), &self.scan.directives);
        while !lexer.is_done() {
            let next = directives.partition_point(|d| d.span.start < lexer.offset);
            let depth = directives.get(next).map_or(0, |next| next.depth);
            let line = lexer.line();
            let is_clock = |token: token::Token| CLOCK_MACROS.iter().any(|name| token.is(name));
            if line.directive.is_none()
                && self.scan.is_unconditional(depth)
                && token::split(line.rest).any(is_clock)
            {
                return true;
            }
        }
        false
    }
}

impl Tree {
    pub fn size(&self) -> usize {
        self.files.iter().map(|file| file.text.len()).sum()
    }

    pub fn mentions(&self, word: fn(&Mentions) -> bool) -> bool {
        self.files.iter().any(|file| word(&file.scan.mentions))
    }

    /// Whether a macro may expand to `_Pragma("once")`, in any file.
    pub fn may_hide_once(&self) -> bool {
        self.mentions(|m| m.unknown_pragma) && self.mentions(|m| m.once)
    }

    /// The include guards that no other directive defines or undefines.
    pub fn sole_guards(&self) -> HashSet<&[u8]> {
        let mut uses = HashMap::<_, usize>::new();
        for directive in self.files.iter().flat_map(|file| &file.scan.directives) {
            match &directive.kind {
                Kind::Define(text) => *uses.entry(word(text).0).or_default() += 1,
                Kind::Undef(name) => *uses.entry(name).or_default() += 1,
                _ => {}
            }
        }
        let guards = self.files.iter().filter_map(|it| it.scan.guard.as_deref());
        guards.filter(|guard| uses.get(guard) == Some(&1)).collect()
    }

    /// The files that the compiler reads whatever its conditions come to.
    pub fn surely_read(&self) -> Vec<&File> {
        let (mut pending, mut seen, mut found) = (self.roots.clone(), HashSet::new(), Vec::new());
        while let Some(index) = pending.pop() {
            if seen.insert(index) {
                let file = &self.files[index];
                found.push(file);
                pending.extend(file.unconditional_edits().filter_map(|edit| match edit {
                    Edit::Include(Ok(target)) => Some(target),
                    _ => None,
                }));
            }
        }
        found
    }

    /// The message of each include that has no file.
    pub fn problems(&self) -> BTreeSet<&str> {
        let edits = self.files.iter().flat_map(|file| file.edits.values());
        let problems = edits.filter_map(|edit| match edit {
            Edit::Include(Err(problem)) => Some(problem.as_str()),
            _ => None,
        });
        problems.collect()
    }
}
