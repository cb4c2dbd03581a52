//! Predicts which header a macro names.
//!
//! A prediction rests on assumptions about which macros are defined, and by which `#define`.
//! They are written into the text as a condition, so the compiler confirms them or fails.

use std::collections::BTreeSet;

use super::lex::{Lexer, Line, find_word, word};
use super::load::Loader;
use super::macros::{Assumption, Definition, Macros};
use super::scan::{HeaderName, Kind};
use super::search::{Found, is_compiler_header, path_of};
use super::token::{self, Token};
use super::tree::{Edit, File, Target, Tree, UNDECIDED, tripwire};
use crate::error::Result;

/// How many macros may use a path that is to stay out of the key. Each takes a search of all text.
const MAX_USERS: usize = 32;

pub(super) struct Predictor<'a, 'b> {
    pub loader: &'a mut Loader<'b>,
    pub macros: Macros,
    /// How many files have had their definitions added to `macros`.
    collected: usize,
    /// The macros whose live definition a condition asks for.
    tracked: BTreeSet<Vec<u8>>,
}

impl<'a, 'b> Predictor<'a, 'b> {
    pub fn new(loader: &'a mut Loader<'b>) -> Self {
        Self {
            loader,
            macros: Macros::new(),
            collected: 0,
            tracked: BTreeSet::new(),
        }
    }

    /// Learns the definitions in the files that have been loaded since the last call.
    pub fn collect_definitions(&mut self) {
        let tree = &self.loader.tree;
        for (file, File { scan, .. }) in tree.files.iter().enumerate().skip(self.collected) {
            for (directive, kind) in scan.directives.iter().map(|d| &d.kind).enumerate() {
                if let Kind::Define(text) = kind {
                    self.macros.add(Definition {
                        file,
                        directive,
                        text: text.clone(),
                        is_path: file == tree.roots[0] && is_absolute_path(word(text).1),
                    });
                }
            }
        }
        self.collected = tree.files.len();
    }

    /// The files that an include's operand may name, each with its condition.
    pub fn candidates(&mut self, file: usize, operand: &[Token]) -> Result<Vec<(String, Target)>> {
        let (mut candidates, mut has_missing) = (Vec::<(String, Target)>::new(), false);
        for expansion in self.macros.expansions(operand) {
            let Some(header) = header_name(&expansion.tokens) else {
                continue;
            };
            let found = self.loader.find(file, &header, false);
            if found.is_none() && !is_compiler_header(&header.name) {
                has_missing = true;
                continue;
            }
            let target = self.include(file, &header, found)?;
            let condition = self.condition(&expansion.assumptions);
            match candidates.iter_mut().find(|(_, other)| *other == target) {
                Some((either, _)) => *either += &format!(" || {condition}"),
                None => candidates.push((condition, target)),
            }
        }
        self.loader.tree.rests_on_search_path |= has_missing && candidates.is_empty();
        Ok(candidates)
    }

    /// Opens a header. One with an absolute path is known by its last part, so that it can move.
    pub fn include(
        &mut self,
        file: usize,
        header: &HeaderName,
        found: Option<Found>,
    ) -> Result<Target> {
        let path = path_of(&header.name);
        let name = match path.file_name() {
            Some(last) if path.is_absolute() => last.as_encoded_bytes(),
            _ => &header.name,
        };
        self.loader.include(file, name, found)
    }

    /// An expression for `#if` that holds where the assumptions do.
    pub fn condition(&mut self, assumptions: &[Assumption]) -> String {
        let tests = assumptions.iter().map(|Assumption { name, definition }| {
            let shown = String::from_utf8_lossy(name);
            let Some(index) = definition else {
                return format!("!defined({shown})");
            };
            self.tracked.insert(name.clone());
            format!("defined({shown}) && {} == {}", live_macro(name), index + 1)
        });
        match assumptions {
            [] => "1".into(),
            _ => format!("({})", tests.collect::<Vec<_>>().join(" && ")),
        }
    }

    /// Makes each definition of a tracked macro record its number.
    pub fn track_definitions(&mut self) {
        let tree = &self.loader.tree;
        // `pop_macro` brings a definition back unseen. And lines are added to a file with fixed
        // lines through an include, which would be counted. No prediction then holds.
        let has_fixed_lines = tree.files.iter().any(|file| file.scan.fixed_lines);
        if tree.mentions(|m| m.pop_macro) || has_fixed_lines && tree.mentions(|m| m.include_level) {
            return;
        }
        for name in &self.tracked {
            for (definition, number) in self.macros.definitions(name).iter().zip(1..) {
                let tree = &mut self.loader.tree;
                // A path that only includes use has done its work, and stays out of the key.
                let text = match definition.is_path && only_names_headers(tree, name) {
                    true => &[&name[..], b" ", tripwire(UNDECIDED).as_bytes()].concat(),
                    false => &definition.text[..],
                };
                let live = live_macro(name);
                let record = format!("\n#undef {live}\n#define {live} {number}\n");
                let edit = Edit::Insert([b"#define ", text, record.as_bytes()].concat());
                tree.files[definition.file]
                    .edits
                    .insert(definition.directive, edit);
            }
        }
    }
}

/// The macro that holds the number of a macro's live definition, from 1.
fn live_macro(name: &[u8]) -> String {
    format!("OCLKIT_LIVE_{}", String::from_utf8_lossy(name))
}

/// The name that expanded tokens spell, if they spell one and nothing more.
pub(super) fn header_name(tokens: &[Token]) -> Option<HeaderName> {
    let is_one_string = matches!(tokens, [only] if only.text.starts_with(b"\""));
    let text = token::join(tokens);
    let (header, rest) = HeaderName::parse(&text)?;
    (rest.is_empty() && header.quoted == is_one_string).then_some(header)
}

fn is_absolute_path(value: &[u8]) -> bool {
    let name = HeaderName::parse(value).map(|(header, _)| header.name);
    path_of(name.as_deref().unwrap_or(value)).is_absolute()
}

/// Whether a macro occurs only in includes and conditions, and in a few other macros of which
/// the same is true.
fn only_names_headers(tree: &Tree, name: &[u8]) -> bool {
    let mut names = vec![name.to_vec()];
    for index in 0..MAX_USERS {
        let Some(name) = names.get(index).cloned() else {
            return true;
        };
        let has_name = |text: &[u8]| find_word(text, &name).next().is_some();
        for file in tree.files.iter().filter(|file| has_name(&file.text)) {
            let mut lexer = Lexer::new(&file.text);
            while !lexer.is_done() && names.len() <= MAX_USERS {
                let Line { directive, rest } = lexer.line();
                match directive {
                    _ if !has_name(rest) => {}
                    Some(b"define") if names.iter().any(|known| known == word(rest).0) => {}
                    Some(b"define") => names.push(word(rest).0.into()),
                    Some(b"include" | b"if" | b"ifdef" | b"ifndef" | b"elif" | b"undef") => {}
                    _ => return false,
                }
            }
        }
    }
    false
}
