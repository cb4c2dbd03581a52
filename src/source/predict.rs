//! Predicts what includes named by macros, `#include_next` and `__has_include` come to.
//!
//! A prediction rests on assumptions about which macros are defined, and by which `#define`.
//! They are written into the text as a condition, so the compiler confirms them or fails.

use std::collections::{BTreeSet, HashSet};

use super::input::Sources;
use super::lex::{Lexer, find_word, is_word, word};
use super::load::Loader;
use super::macros::{Assumption, Definition, Expansion, Macros, is_has_include};
use super::scan::{HeaderName, Kind};
use super::search::{Found, is_compiler_header, path_of};
use super::token::{self, Token};
use super::tree::{Edit, File, Target, Tree, UNDECIDED, tripwire};
use crate::error::Result;

/// Through how many layers of macros `__has_include` is found.
const MAX_LAYERS: usize = 8;
/// How many macros may use a path that is to stay out of the key. Each takes a search of all text.
const MAX_USERS: usize = 32;

/// Whether any file needs a prediction.
pub(super) fn is_needed(tree: &Tree) -> bool {
    let mut directives = tree.files.iter().flat_map(|file| &file.scan.directives);
    tree.mentions(|m| m.has_include || m.include_next)
        || directives.any(|d| matches!(d.kind, Kind::MacroInclude | Kind::Unsupported))
}

/// The macro that says whether the compiler has a header that we did not find.
pub(super) fn found_macro(name: &[u8]) -> String {
    format!("OCLKIT_FOUND_{}", hex::encode(name))
}

/// The macro that holds the number of a macro's live definition, from 1.
fn live_macro(name: &[u8]) -> Vec<u8> {
    [b"OCLKIT_LIVE_", name].concat()
}

/// Loads the sources, and every file that their directives may name.
pub(super) fn load(sources: &Sources) -> Result<Tree> {
    let load = |positions_count| {
        let mut loader = Loader::new(sources, positions_count)?;
        if is_needed(&loader.tree) {
            run(&mut loader)?;
        }
        Ok(loader.tree)
    };
    match load(false)? {
        tree if tree.mentions(|m| m.include_next) => load(true),
        tree => Ok(tree),
    }
}

/// Edits the directives that need a prediction.
fn run(loader: &mut Loader) -> Result<()> {
    let mut predictor = Predictor {
        loader,
        macros: Macros::new(),
        collected: 0,
        probing: HashSet::new(),
        tracked: BTreeSet::new(),
    };
    // A new file brings definitions, which may give an earlier include more candidates.
    loop {
        let count = predictor.loader.tree.files.len();
        predictor.pass()?;
        let tree = &predictor.loader.tree;
        let work = tree.files.iter().map(|file| file.edits.len()).sum();
        if tree.files.len() == count || predictor.macros.spend(work).is_none() {
            break;
        }
    }
    predictor.track_definitions();
    Ok(())
}

struct Predictor<'a, 'b> {
    loader: &'a mut Loader<'b>,
    macros: Macros,
    /// How many files have had their definitions added to `macros`.
    collected: usize,
    /// The macros that may expand to `__has_include`.
    probing: HashSet<Vec<u8>>,
    /// The macros whose live definition a condition asks for.
    tracked: BTreeSet<Vec<u8>>,
}

impl Predictor<'_, '_> {
    fn pass(&mut self) -> Result<()> {
        self.collect_definitions();
        self.find_probing_macros();
        self.loader.tree.rests_on_search_path = false;
        let mut file = 0;
        while file < self.loader.tree.files.len() {
            for index in 0..self.loader.tree.files[file].scan.directives.len() {
                if let Some(edit) = self.predict(file, index)? {
                    self.loader.tree.files[file].edits.insert(index, edit);
                    self.loader.follow_includes()?;
                    self.collect_definitions();
                }
            }
            file += 1;
        }
        Ok(())
    }

    fn collect_definitions(&mut self) {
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

    fn find_probing_macros(&mut self) {
        if !self.loader.tree.mentions(|m| m.has_include) {
            return;
        }
        (self.probing).extend([b"__has_include".into(), b"__has_include_next".into()]);
        for _ in 0..MAX_LAYERS {
            let probes = |definition: &Definition| {
                let mut words = definition.text.split(|&byte| !is_word(byte));
                words.any(|word| self.probing.contains(word))
            };
            let new: Vec<_> = (self.macros.by_name.iter())
                .filter(|(name, all)| !self.probing.contains(*name) && all.iter().any(probes))
                .map(|(name, _)| name.clone())
                .collect();
            if new.is_empty() {
                break;
            }
            self.probing.extend(new);
        }
    }

    fn predict(&mut self, file: usize, index: usize) -> Result<Option<Edit>> {
        let File { text, scan, .. } = &self.loader.tree.files[file];
        let directive = &scan.directives[index];
        let tokens = || {
            let mut lexer = Lexer::new(&text[directive.span.clone()]);
            let line = lexer.line();
            (
                line.directive.unwrap_or_default().to_vec(),
                token::split(line.rest),
            )
        };
        Ok(match &directive.kind {
            Kind::Unsupported => Some(Edit::Choose(Vec::new())),
            Kind::IncludeNext(header) => {
                let header = header.clone();
                let found = self.loader.find(file, &header, true);
                Some(Edit::Include(self.loader.include(
                    file,
                    &header.name,
                    found,
                )?))
            }
            Kind::MacroInclude => Some(match &tokens().1[..] {
                [only] if only.is("__FILE__") && !scan.fixed_lines => Edit::Include(Ok(file)),
                operand => Edit::Choose(self.candidates(file, operand)?),
            }),
            Kind::If | Kind::Else if !self.probing.is_empty() => match tokens() {
                (name, condition) if name == b"if" || name == b"elif" => {
                    let condition = self.answer_probes(file, &condition)?;
                    condition.map(|text| Edit::Replace([b"#", &name[..], b" ", &text].concat()))
                }
                _ => None,
            },
            _ => None,
        })
    }

    /// The files that an include's operand may name, each with its condition.
    fn candidates(&mut self, file: usize, operand: &[Token]) -> Result<Vec<(Vec<u8>, Target)>> {
        let (mut candidates, mut has_missing) = (Vec::<(Vec<u8>, Target)>::new(), false);
        for Expansion {
            tokens,
            assumptions,
        } in self.macros.expansions(operand)
        {
            let Some(header) = header_name(&tokens) else {
                continue;
            };
            let found = self.loader.find(file, &header, false);
            if found.is_none() && !is_compiler_header(&header.name) {
                has_missing = true;
                continue;
            }
            let target = self.include(file, &header, found)?;
            let condition = self.condition(&assumptions);
            match candidates.iter_mut().find(|(_, other)| *other == target) {
                Some((either, _)) => either.extend([b" || ", &condition[..]].concat()),
                None => candidates.push((condition, target)),
            }
        }
        self.loader.tree.rests_on_search_path |= has_missing && candidates.is_empty();
        Ok(candidates)
    }

    /// Opens a header. One with an absolute path is known by its last part, so that it can move.
    fn include(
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
    fn condition(&mut self, assumptions: &[Assumption]) -> Vec<u8> {
        let tests = assumptions.iter().map(|Assumption { name, definition }| {
            let Some(index) = definition else {
                return [b"!defined(", &name[..], b")"].concat();
            };
            self.tracked.insert(name.clone());
            let number = format!(" == {}", index + 1);
            [
                b"defined(",
                &name[..],
                b") && ",
                &live_macro(name),
                number.as_bytes(),
            ]
            .concat()
        });
        match assumptions {
            [] => b"1".into(),
            _ => [
                b"(",
                &tests.collect::<Vec<_>>().join(&b" && "[..])[..],
                b")",
            ]
            .concat(),
        }
    }

    /// A condition with the answers in place of `__has_include` and of the macros that use it,
    /// if it has any of them.
    fn answer_probes(&mut self, file: usize, condition: &[Token]) -> Result<Option<Vec<u8>>> {
        let (mut answered, mut rest, mut is_changed) = (Vec::<Token>::new(), condition, false);
        while let [first, after @ ..] = rest {
            let before = answered.iter().rfind(|token| !token.is("("));
            if !self.probing.contains(&first.text) || before.is_some_and(|t| t.is("defined")) {
                answered.push(first.clone());
                rest = after;
                continue;
            }
            let call;
            (call, rest) = rest.split_at(1 + token::parenthesised(after).unwrap_or(0));
            let value = self.value_of_call(file, call, call.len() == condition.len())?;
            answered.push(Token::new([b" (", &value[..], b") "].concat()));
            is_changed = true;
        }
        Ok(is_changed.then(|| token::join(&answered)))
    }

    /// An expression with the value of a probing macro's call, which divides by zero if no
    /// prediction holds. `is_whole` says that no operator is next to the call.
    fn value_of_call(&mut self, file: usize, call: &[Token], is_whole: bool) -> Result<Vec<u8>> {
        // Macros are not expanded in a name that is written out.
        if is_has_include(&call[0])
            && let Some(answer) = self.replace_probes(file, call)?
        {
            return Ok(token::join(&answer));
        }
        let mut value = Vec::new();
        for Expansion {
            tokens,
            assumptions,
        } in self.macros.expansions(call)
        {
            if let Some(tokens) = self.replace_probes(file, &tokens)?
                && (is_whole && !tokens.is_empty()
                    || tokens.len() == token::parenthesised(&tokens).unwrap_or(1))
            {
                let (condition, result) = (self.condition(&assumptions), token::join(&tokens));
                value.extend([&condition[..], b" ? (", &result, b") : "].concat());
            }
        }
        value.extend(b"1 / 0");
        Ok(value)
    }

    /// Expanded tokens with each `__has_include(NAME)` answered, if all can be.
    fn replace_probes(&mut self, file: usize, mut tokens: &[Token]) -> Result<Option<Vec<Token>>> {
        let mut replaced = Vec::new();
        while let [first, rest @ ..] = tokens {
            tokens = rest;
            // We have expanded the operand of a `defined`, which the compiler would not.
            if first.is("defined") {
                return Ok(None);
            } else if !is_has_include(first) {
                replaced.push(first.clone());
                continue;
            }
            let operand = token::parenthesised(rest).map(|length| &rest[1..length - 1]);
            let Some((operand, header)) = operand.and_then(|o| Some((o, header_name(o)?))) else {
                return Ok(None);
            };
            tokens = &rest[operand.len() + 2..];
            let answer = self.probe(file, &header, first.is("__has_include_next"))?;
            replaced.push(Token::new(answer));
        }
        Ok(Some(replaced))
    }

    fn probe(&mut self, file: usize, header: &HeaderName, next: bool) -> Result<String> {
        let found = self.loader.find(file, header, next);
        self.loader.tree.rests_on_search_path |=
            !found.as_ref().is_some_and(|found| found.is_beside);
        if found.is_some() {
            self.loader.tree.rests_on_search_path |= self.include(file, header, found)?.is_err();
            return Ok("1".into());
        } else if path_of(&header.name).is_absolute() || header.name.contains(&b'>') {
            return Ok("0".into());
        }
        self.loader.tree.absent.insert(header.name.clone());
        Ok(found_macro(&header.name))
    }

    /// Makes each definition of a tracked macro record its number.
    fn track_definitions(&mut self) {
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
                let (live, number) = (live_macro(name), format!(" {number}\n"));
                let lines = [
                    b"#define ",
                    text,
                    b"\n#undef ",
                    &live,
                    b"\n#define ",
                    &live,
                    number.as_bytes(),
                ];
                let edits = &mut tree.files[definition.file].edits;
                edits.insert(definition.directive, Edit::Insert(lines.concat()));
            }
        }
    }
}

/// The name that expanded tokens spell, if they spell one and nothing more.
fn header_name(tokens: &[Token]) -> Option<HeaderName> {
    let is_one_string = matches!(tokens, [only] if only.text.starts_with(b"\""));
    let text = token::join(tokens);
    let (header, rest) = HeaderName::parse(&text)?;
    (rest.is_empty() && header.quoted == is_one_string).then_some(header)
}

fn is_absolute_path(value: &[u8]) -> bool {
    let name = HeaderName::parse(value).map(|(header, _)| header.name);
    path_of(name.as_deref().unwrap_or(value)).is_absolute()
}

/// Whether a macro occurs only in directives, and in a few other macros of which the same is true.
fn only_names_headers(tree: &Tree, name: &[u8]) -> bool {
    let (mut pending, mut seen) = (vec![name], HashSet::from([name]));
    while let Some(name) = pending.pop() {
        for File { text, scan, .. } in &tree.files {
            for offset in find_word(text, name) {
                let next = scan.directives.partition_point(|d| d.span.end <= offset);
                let around = scan
                    .directives
                    .get(next)
                    .filter(|d| d.span.contains(&offset));
                match around.map(|directive| &directive.kind) {
                    Some(Kind::Define(user)) if seen.insert(word(user).0) => {
                        pending.push(word(user).0);
                    }
                    Some(_) if seen.len() <= MAX_USERS => {}
                    _ => return false,
                }
            }
        }
    }
    true
}
