//! Answers `__has_include` in a condition, from our own search for the header.

use std::collections::HashSet;

use super::lex::is_word;
use super::macros::{Definition, is_has_include};
use super::predict::{Predictor, header_name};
use super::scan::HeaderName;
use super::search::path_of;
use super::token::{self, Token};
use crate::error::Result;

/// Through how many layers of macros `__has_include` is found.
const MAX_LAYERS: usize = 8;

/// The macro that says whether the compiler has a header that we did not find.
pub(super) fn found_macro(name: &[u8]) -> String {
    format!("OCLKIT_FOUND_{}", hex::encode(name))
}

/// `__has_include`, `__has_include_next`, and the macros that may expand to them.
pub(super) struct Probes(HashSet<Vec<u8>>);

impl Probes {
    /// `None` if no file mentions the operators.
    pub fn find(predictor: &Predictor) -> Option<Self> {
        if !predictor.loader.tree.mentions(|m| m.has_include) {
            return None;
        }
        let mut names = HashSet::from(["__has_include", "__has_include_next"].map(Vec::from));
        for _ in 0..MAX_LAYERS {
            let probes = |definition: &Definition| {
                let mut words = definition.text.split(|&byte| !is_word(byte));
                words.any(|word| names.contains(word))
            };
            let new: Vec<_> = (predictor.macros.by_name.iter())
                .filter(|(name, all)| !names.contains(*name) && all.iter().any(probes))
                .map(|(name, _)| name.clone())
                .collect();
            if new.is_empty() {
                break;
            }
            names.extend(new);
        }
        Some(Self(names))
    }

    /// A condition in this file with an answer in place of each probe, if it has any.
    pub fn answer(
        &self,
        predictor: &mut Predictor,
        file: usize,
        condition: &[Token],
    ) -> Result<Option<Vec<u8>>> {
        let (mut answered, mut rest, mut is_changed) = (Vec::<Token>::new(), condition, false);
        while let [first, after @ ..] = rest {
            let before = answered.iter().rev().take(2).find(|token| !token.is("("));
            if !self.0.contains(&first.text) || before.is_some_and(|token| token.is("defined")) {
                answered.push(first.clone());
                rest = after;
                continue;
            }
            let call;
            (call, rest) = rest.split_at(1 + token::parenthesised(after).unwrap_or(0));
            let value = value_of(predictor, file, call, call.len() == condition.len())?;
            answered.push(Token::new([b" (", &value[..], b") "].concat()));
            is_changed = true;
        }
        Ok(is_changed.then(|| token::join(&answered)))
    }
}

/// An expression with the value of a probe's call, which divides by zero if no prediction holds.
/// `is_whole` says that no operator is next to the call.
fn value_of(
    predictor: &mut Predictor,
    file: usize,
    call: &[Token],
    is_whole: bool,
) -> Result<Vec<u8>> {
    // Macros are not expanded in a name that is written out.
    if is_has_include(&call[0])
        && let Some(answer) = replace_operators(predictor, file, call)?
    {
        return Ok(token::join(&answer));
    }
    let mut value = Vec::new();
    for expansion in predictor.macros.expansions(call) {
        if let Some(tokens) = replace_operators(predictor, file, &expansion.tokens)?
            && (is_whole || tokens.len() == token::parenthesised(&tokens).unwrap_or(1))
        {
            let condition = predictor.condition(&expansion.assumptions);
            value.extend(
                [
                    condition.as_bytes(),
                    b" ? (",
                    &token::join(&tokens),
                    b") : ",
                ]
                .concat(),
            );
        }
    }
    value.extend(b"1 / 0");
    Ok(value)
}

/// Expanded tokens with each `__has_include(NAME)` answered, if all can be.
fn replace_operators(
    predictor: &mut Predictor,
    file: usize,
    mut tokens: &[Token],
) -> Result<Option<Vec<Token>>> {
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
        let answer = search(predictor, file, &header, first.is("__has_include_next"))?;
        replaced.push(Token::new(answer));
    }
    Ok(Some(replaced))
}

/// The value of one `__has_include`. A header that is there is loaded, to be in the key.
fn search(
    predictor: &mut Predictor,
    file: usize,
    header: &HeaderName,
    next: bool,
) -> Result<String> {
    if next && !predictor.loader.agrees_on_next(file, header) {
        return Ok("(1 / 0)".into());
    }
    let found = predictor.loader.find(file, header, next);
    predictor.loader.tree.rests_on_search_path |=
        !found.as_ref().is_some_and(|found| found.is_beside);
    if found.is_some() {
        predictor.loader.tree.rests_on_search_path |=
            predictor.include(file, header, found)?.is_err();
        return Ok("1".into());
    } else if path_of(&header.name).is_absolute() || header.name.contains(&b'>') {
        return Ok("0".into());
    }
    predictor.loader.tree.absent.insert(header.name.clone());
    Ok(found_macro(&header.name))
}
