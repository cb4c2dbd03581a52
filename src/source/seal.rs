//! Makes sure that a compiler reads nothing but the texts that were hashed, or else fails.
//!
//! Nothing here trusts our reading of the source. What could still reach a file or the clock is
//! rewritten so that it is harmless in a comment, a string or a dead branch, and an error in
//! live code. After such an error the program is built in another way.

use std::path::Path;

use memchr::memmem;

use super::expand::{INPUT_HEADER, error_line};
use super::has_include::found_macro;
use super::lex::continuation;
use super::load::not_found;
use super::scan::CLOCK_MACROS;
use super::search::{COMPILER_HEADERS, is_compiler_header, path_of};
use super::text::{Text, Texts};
use super::tree::{Tree, UNDECIDED, tripwire};

/// What the compiler's error holds if it has expanded one of the [`CLOCK_MACROS`].
pub(super) const CLOCK: &str = "oclkit_clock";

/// Seals the texts against files. The input headers' names get a `tag` in front, so that no
/// file has them. Returns lines for [`add_preamble`].
pub(super) fn against_files(texts: &mut Texts, tree: &Tree, tag: &str) -> Vec<u8> {
    let mut has_compiler_header = false;
    for text in texts.iter_mut() {
        defuse_includes(text);
        let include = |tag| format!("\n#include \"{tag}{INPUT_HEADER}");
        replace(text, &include(""), &include(tag));
        text.name.insert_str(0, tag);
        has_compiler_header |= include_compiler_headers(text);
    }
    let mut lines = Vec::new();
    for name in &tree.absent {
        // Some compilers search the working folder, so their answer for a name there is no use.
        let value = match (is_compiler_header(name), path_of(name).exists()) {
            (true, false) => "1".into(),
            (false, true) => continue,
            _ => tripwire(UNDECIDED),
        };
        let define = format!(">)\n#define {} {value}\n#endif\n", found_macro(name));
        lines.extend([b"#if __has_include(<", &name[..], define.as_bytes()].concat());
    }
    lines.extend(disable(&["__has_include", "__has_embed"], UNDECIDED));
    // A compiler's own headers need this one.
    if !has_compiler_header || tree.mentions(|m| m.include_next) {
        lines.extend(disable(&["__has_include_next"], UNDECIDED));
    }
    lines
}

/// Lines for [`add_preamble`] that seal a text against the time and the date.
pub(super) fn against_clock() -> Vec<u8> {
    disable(&CLOCK_MACROS, CLOCK)
}

/// Puts lines in front of the main text, where they may redefine built-in macros.
pub(super) fn add_preamble(main: &mut Text, tree: &Tree, lines: &[u8]) {
    // Where they are only a precaution, they must not trouble a compiler that is not clang.
    let start = match tree.mentions(|m| m.clock || m.has_include) {
        true => "#if 1\n",
        false => "#ifdef __clang__\n",
    };
    let mute = b"#pragma clang diagnostic push\n\
        #pragma clang diagnostic ignored \"-Wbuiltin-macro-redefined\"\n";
    let end = b"#pragma clang diagnostic pop\n#endif\n";
    main.prepend(&[start.as_bytes(), mute, lines, end].concat());
}

/// Lines that make it an error to expand these built-in macros.
fn disable(names: &[&str], word: &str) -> Vec<u8> {
    let value = tripwire(word);
    let lines = |name| format!("#ifdef {name}\n#undef {name}\n#define {name} {value}\n#endif\n");
    names
        .iter()
        .flat_map(|name| lines(name).into_bytes())
        .collect()
}

/// Turns the error for a missing header back into an include, where the compiler may have that
/// header and cannot find one in the working folder. Returns whether there was any.
pub(super) fn include_compiler_headers(text: &mut Text) -> bool {
    let names = COMPILER_HEADERS
        .iter()
        .filter(|name| !Path::new(name).exists());
    let replaced = names.filter(|name| {
        let error = format!("\n{}", error_line(&not_found(name)));
        replace(text, &error, &format!("\n#include <{name}>"))
    });
    replaced.count() > 0
}

/// Replaces each `from`, and says whether there was one.
fn replace(text: &mut Text, from: &str, to: &str) -> bool {
    let found: Vec<_> = memmem::find_iter(&text.bytes, from).collect();
    splice(
        text,
        found.iter().map(|&start| (start, from.len(), to.into())),
    );
    !found.is_empty()
}

/// Applies replacements, each an offset, a length and a new text, in the order of the offsets.
fn splice(text: &mut Text, edits: impl ExactSizeIterator<Item = (usize, usize, String)>) {
    if edits.len() == 0 {
        return;
    }
    let (old, mut copied) = (std::mem::take(&mut text.bytes), 0);
    for (start, length, new) in edits {
        text.push(&old[copied..start]);
        text.push(new.as_bytes());
        copied = start + length;
    }
    text.push(&old[copied..]);
}

/// Writes the first letter of each hidden include as an octal escape: `#\151nclude`.
/// That means the same in a string, and is no directive.
fn defuse_includes(text: &mut Text) {
    let escapes: Vec<_> = (hidden_includes(&text.bytes).into_iter())
        .map(|offset| (offset, 1, format!("\\{:03o}", text.bytes[offset])))
        .collect();
    splice(text, escapes.into_iter());
}

/// The offset of each word that would be a directive that reads a file, wherever comments and
/// strings begin and end. Ours, which include input headers, are left out.
pub(super) fn hidden_includes(text: &[u8]) -> Vec<usize> {
    const HASHES: [&[u8]; 3] = [b"#", b"%:", b"??="];
    let (solid, offsets) = without_blanks(text);
    // Only then can a comment lie between a `#` and its word.
    let has_gap =
        (HASHES.iter()).any(|hash| memmem::find(&solid, &[hash, &b"/*"[..]].concat()).is_some());
    let is_directive =
        |before: &[u8]| match HASHES.iter().find_map(|hash| before.strip_suffix(*hash)) {
            Some(before) => matches!(before, [] | [.., b'\n'] | [.., b'*', b'/']),
            None => has_gap && before.ends_with(b"*/"),
        };
    let ours = format!("\n#include \"{INPUT_HEADER}");
    let mut found: Vec<_> = (["include", "import", "embed"].iter())
        .flat_map(|word| memmem::find_iter(&solid, word))
        .filter(|&start| is_directive(&solid[..start]))
        .map(|start| offsets[start] as usize)
        .filter(|&offset| !text[offset.saturating_sub(2)..].starts_with(ours.as_bytes()))
        .collect();
    found.sort_unstable();
    found
}

/// A text without continuations and without all that a compiler may take for a blank, and the
/// offset that each remaining byte had.
fn without_blanks(text: &[u8]) -> (Vec<u8>, Vec<u32>) {
    let (mut solid, mut offsets, mut offset) = (Vec::new(), Vec::new(), 0);
    while let Some(&byte) = text.get(offset) {
        if let Some(length) = continuation(&text[offset..]) {
            offset += length;
            continue;
        }
        if byte.is_ascii_graphic() || byte == b'\n' {
            solid.push(byte);
            offsets.push(offset as u32);
        }
        // A Unicode space may also be written as an escape.
        if let [before @ .., b'\\', b'u', a, b, c, d]
        | [before @ .., b'\\', b'U', _, _, _, _, a, b, c, d] = &solid[..]
            && [a, b, c, d].iter().all(|digit| digit.is_ascii_hexdigit())
        {
            offsets.truncate(before.len());
            solid.truncate(offsets.len());
        }
        offset += 1;
    }
    (solid, offsets)
}
