//! The source lines that a listing shows beside its instructions.

use crate::collections::Table;

/// The lines of each file that `#line` directives name in a compiler's input.
#[derive(Default)]
pub(super) struct Quotes {
    texts: Vec<String>,
    /// From `file:number` to that line's text.
    lines: Table,
    /// From each way that tools write a file's name to the name. Some keep a
    /// directive's escapes, and take them for folders.
    names: Table,
}

impl Quotes {
    /// Reads the texts that a compiler was given, each after its name.
    pub fn new(sources: &[(String, Vec<u8>)]) -> Self {
        let mut quotes = Self::default();
        for (_, text) in sources {
            quotes.add(text);
        }
        quotes
    }

    fn add(&mut self, text: &[u8]) {
        let (mut file, mut number) = (None, 0_usize);
        for line in String::from_utf8_lossy(text).lines() {
            let next = self.texts.len();
            if let Some((first, escaped, name)) = line_directive(line) {
                self.names.insert(escaped.replace('\\', "/"), next);
                self.names.insert(name.replace('\\', "/"), next);
                self.texts.push(name);
                (file, number) = (Some(next), first);
            } else if let Some(file) = file {
                (self.lines).insert(format!("{}:{number}", self.texts[file]), next);
                self.texts.push(line.trim().into());
                number = number.saturating_add(1);
            }
        }
    }

    /// `file:line: text`. Compilers put the working folder before a name, so it is matched by its end.
    pub fn quote(&self, path: &str, number: usize) -> String {
        let mut ending = &*path.replace('\\', "/");
        let name = loop {
            match (self.names.get(ending), ending.split_once('/')) {
                (Some(&at), _) => break self.texts[at].as_str(),
                (None, Some((_, rest))) => ending = rest,
                (None, None) => break ending,
            }
        };
        let place = format!("{name}:{number}");
        match self.lines.get(place.as_str()) {
            Some(&at) => format!("{place}: {}", self.texts[at]),
            None => place,
        }
    }
}

/// Reads `#line 7 "name"`, and gives the name with and without its octal escapes.
fn line_directive(line: &str) -> Option<(usize, &str, String)> {
    let (number, rest) = line.strip_prefix("#line ")?.split_once(" \"")?;
    let escaped = rest.strip_suffix('"')?;
    let (mut bytes, mut rest) = (Vec::new(), escaped);
    while let Some((plain, escape)) = rest.split_once('\\') {
        let digits;
        (digits, rest) = escape.split_at_checked(3)?;
        bytes.extend_from_slice(plain.as_bytes());
        bytes.push(u64::from_str_radix(digits, 8).ok()? as u8);
    }
    bytes.extend_from_slice(rest.as_bytes());
    let name = String::from_utf8_lossy(&bytes).into_owned();
    Some((number.parse().ok()?, escaped, name))
}
