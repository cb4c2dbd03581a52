//! SPIR-V, bare or after one of rusticl's headers. rusticl gives out nothing lower.

use std::collections::{HashMap, HashSet};

use crate::dump::data::Dump;
use crate::dump::listing::{Function, Functions, Line, Listing, Syntax};
use crate::dump::tool::{INPUT, SPIRV_DIS};
use crate::vendor::rusticl;

const MAGIC: &[u8] = b"\x03\x02\x23\x07";
const SYNTAX: Syntax = Syntax {
    extension: "spvasm",
    comment: ";",
    padding: &[],
};

fn module(binary: &[u8]) -> Option<&[u8]> {
    rusticl::module(binary).or(binary.starts_with(MAGIC).then_some(binary))
}

pub(super) fn is(binary: &[u8]) -> bool {
    module(binary).is_some()
}

pub(super) fn decode(binary: &[u8], dump: &mut Dump) -> Result<(), String> {
    let text = add_text(module(binary).unwrap_or(binary), dump)?;
    list(&text, dump);
    Ok(())
}

pub(super) fn add_text(module: &[u8], dump: &mut Dump) -> Result<String, String> {
    let text = SPIRV_DIS.run(&["--no-color", INPUT], module)?;
    dump.add_file("program.spvasm", text.as_bytes());
    Ok(text)
}

pub(super) fn list(text: &str, dump: &mut Dump) {
    let (mut functions, mut entries, mut strings) = (Functions::new(), Vec::new(), HashMap::new());
    let mut current = None;
    for line in text.lines().map(str::trim) {
        let quoted = line.split('"').nth(1).unwrap_or_default();
        let words: Vec<_> = line.split(' ').collect();
        match words[..] {
            ["OpEntryPoint", _, id, ..] => entries.push((quoted, id)),
            [id, "=", "OpString", ..] => drop(strings.insert(id, quoted)),
            [id, "=", "OpFunction", ..] => current = Some(functions.entry(id.into()).or_default()),
            _ => {}
        }
        let Some(function) = &mut current else {
            continue;
        };
        match words[..] {
            ["OpLine", file, number, ..] => {
                let place = strings.get(file).zip(number.parse().ok());
                (function.lines).extend(place.map(|(&file, line)| Line::Source(file.into(), line)));
                continue;
            }
            [_, "=", "OpFunctionCall", _, callee, ..] => function.calls.push(callee.into()),
            _ => {}
        }
        function.lines.push(Line::Instruction(line.into()));
        if line == "OpFunctionEnd" {
            current = None;
        }
    }
    functions.values_mut().for_each(renumber_ids);
    for (name, id) in entries {
        if let Some(kernel) = dump.kernel(name)
            && let Some(entry) = functions.get(id)
        {
            functions.insert(name.into(), entry.clone());
            kernel.listing = Listing::new(&SYNTAX, &functions, &[name]);
        }
    }
}

/// Numbers ids from 1 within the function, so that an edit to another function does not change this one's text.
fn renumber_ids(function: &mut Function) {
    let (mut names, mut counts) = (HashMap::new(), HashMap::new());
    let texts = function.lines.iter_mut().filter_map(|line| match line {
        Line::Instruction(text) => Some(text),
        _ => None,
    });
    let texts: Vec<_> = texts.collect();
    let results = texts.iter().flat_map(|text| text.split_once(" = "));
    let own: HashSet<_> = results.map(|(id, _)| id.to_owned()).collect();
    for text in texts {
        let words = text.split(' ').map(|word| {
            let stem = word.trim_end_matches(|c: char| c == '_' || c.is_ascii_digit());
            if (stem != "%" && !own.contains(word)) || function.calls.iter().any(|f| f == word) {
                return word.to_owned();
            }
            let new = names.entry(word.to_owned()).or_insert_with(|| {
                let count = counts.entry(stem.to_owned()).or_insert(0);
                *count += 1;
                format!("{stem}.{count}")
            });
            new.clone()
        });
        *text = words.collect::<Vec<_>>().join(" ");
    }
}
