//! SPIR-V, bare or after one of rusticl's headers. rusticl gives out nothing lower.

use super::Dump;
use crate::collections::{Table, split};
use crate::dump::listing::{Function, Functions, Line, Listing, Syntax};
use crate::dump::tool::{INPUT, SPIRV_DIS};

const MAGIC: &[u8] = b"\x03\x02\x23\x07";
const SYNTAX: Syntax = Syntax {
    extension: "spvasm",
    comment: ";",
    padding: &[],
};

fn module(binary: &[u8]) -> Option<&[u8]> {
    let start = match binary {
        [b'r', b'u', b's', b't', b'i', b'c', b'l', 0, ..] => memchr::memmem::find(binary, MAGIC)?,
        // The first header is a version, a length and a type.
        [1, 0, 0, 0, ..] => 12,
        _ => 0,
    };
    let module = binary.get(start..)?;
    module.starts_with(MAGIC).then_some(module)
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
    let (mut functions, mut current) = (Functions::default(), None);
    // The ids of kernels' functions and of files' names, each with that name.
    let (mut entries, mut strings) = (Vec::new(), Vec::new());
    for line in text.lines() {
        let line = line.trim();
        let quoted = || split(line, '"').get(1).copied().unwrap_or("");
        let words = split(line, ' ');
        match words[..] {
            ["OpEntryPoint", _, id, ..] => entries.push((id, quoted())),
            [id, "=", "OpString", ..] => strings.push((id, quoted())),
            [id, "=", "OpFunction", ..] => current = Some(functions.entry(id)),
            _ => {}
        }
        let Some(function) = &mut current else {
            continue;
        };
        match words[..] {
            ["OpLine", file, number, ..] => {
                if let Some(&(_, file)) = strings.iter().find(|string| string.0 == file)
                    && let Ok(number) = number.parse()
                {
                    function.lines.push(Line::Source(file.into(), number));
                }
                continue;
            }
            [_, "=", "OpFunctionCall", _, callee, ..] => function.calls.push(callee.into()),
            _ => {}
        }
        function.lines.push(Line::Instruction(line.into()));
        if line == "OpFunctionEnd" {
            rename(function);
            current = None;
        }
    }
    for &(id, name) in &entries {
        if let Some(kernel) = dump.kernel(name)
            && let Some(entry) = functions.get(id)
        {
            let (lines, calls) = (entry.lines.clone(), entry.calls.clone());
            let named = functions.entry(name);
            (named.lines, named.calls) = (lines, calls);
            kernel.listing = Listing::new(&SYNTAX, &functions, &[name]);
        }
    }
}

/// Numbers ids within the function, so that an edit to another leaves its text alone.
fn rename(Function { lines, calls, .. }: &mut Function) {
    let (mut own, mut numbers, mut counts) = (Table::new(), Table::new(), Table::new());
    for line in &*lines {
        if let Line::Instruction(text) = line
            && let Some((id, _)) = text.split_once(" = ")
        {
            own.insert(id.into(), own.len());
        }
    }
    for line in lines {
        let Line::Instruction(text) = line else {
            continue;
        };
        let mut new = String::new();
        for word in text.split(' ') {
            let stem = word.trim_end_matches(|c: char| c == '_' || c.is_ascii_digit());
            if (stem != "%" && !own.contains_key(word)) || calls.iter().any(|call| call == word) {
                new = new + " " + word;
                continue;
            }
            if !numbers.contains_key(word) {
                let count = counts.get(stem).unwrap_or(&0) + 1;
                counts.insert(stem.into(), count);
                numbers.insert(word.into(), count);
            }
            new += &format!(" {stem}.{}", numbers[word]);
        }
        *text = new[1..].into();
    }
}
