//! The source lines that a listing shows beside its instructions.

use std::collections::HashMap;

/// The lines of each file that `#line` directives name in a compiler's input.
#[derive(Default)]
pub(super) struct SourceLines {
    /// Each file's lines, by number.
    files: HashMap<String, HashMap<usize, String>>,
    /// From a file name as a disassembler prints it to the real one. Some print the
    /// directive's octal escapes as they stand, with each backslash turned into a slash.
    names: HashMap<String, String>,
}

impl SourceLines {
    pub fn new<'a>(texts: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut all = Self::default();
        for text in texts {
            let (mut lines, mut number) = (None, 0_usize);
            for line in String::from_utf8_lossy(text).lines() {
                if let Some((first, escaped, name)) = line_directive(line) {
                    for written in [escaped, &name] {
                        all.names.insert(written.replace('\\', "/"), name.clone());
                    }
                    (lines, number) = (Some(all.files.entry(name).or_default()), first);
                } else if let Some(lines) = &mut lines {
                    lines.insert(number, line.trim().to_owned());
                    number = number.saturating_add(1);
                }
            }
        }
        all
    }

    /// Formats `file:line: text`.
    ///
    /// Compilers put the working folder before a file's name, so `path` is matched by its end.
    pub fn quote(&self, path: &str, number: usize) -> String {
        let path = &*path.replace('\\', "/");
        let after_slashes = path.match_indices('/').map(|(at, _)| &path[at + 1..]);
        let mut endings = [path].into_iter().chain(after_slashes);
        let known = endings.clone().find_map(|ending| self.names.get(ending));
        let name = known.map_or_else(|| endings.next_back().unwrap_or(path), String::as_str);
        match self.files.get(name).and_then(|lines| lines.get(&number)) {
            Some(text) => format!("{name}:{number}: {text}"),
            None => format!("{name}:{number}"),
        }
    }
}

/// Reads `#line 7 "name"`, and gives the name with and without its octal escapes.
fn line_directive(line: &str) -> Option<(usize, &str, String)> {
    let (number, rest) = line.strip_prefix("#line ")?.split_once(" \"")?;
    let escaped = rest.strip_suffix('"')?;
    let mut pieces = escaped.split('\\');
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(3)?;
        bytes.push(u8::from_str_radix(digits, 8).ok()?);
        bytes.extend(rest.bytes());
    }
    Some((
        number.parse().ok()?,
        escaped,
        String::from_utf8_lossy(&bytes).into(),
    ))
}
