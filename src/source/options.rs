//! Splits option strings into what is ours to handle and what is the driver's.

use super::input::{Root, Sources};
use crate::error::{Error, Result};

/// The options that are left for the driver.
#[derive(Default)]
pub(crate) struct Options {
    pub flags: Vec<String>,
    /// How many of the sources' roots came from `-include`.
    forced: usize,
}

fn words(text: &str) -> Result<Vec<String>> {
    // Windows paths are full of backslashes, and there they escape nothing.
    let escaped = text.replace('\\', if cfg!(windows) { "\\\\" } else { "\\" });
    shlex::split(&escaped)
        .ok_or_else(|| Error::Invalid(format!("the options `{text}` have an open quote")))
}

/// Refuses what drivers split wrongly or crash on.
fn plain(word: String) -> Result<String> {
    match word.contains(|c: char| c.is_whitespace() || c.is_control() || "\"'".contains(c)) {
        true => Err(Error::Invalid(format!(
            "the option {word:?} holds a blank or a quote, which only -D, -I and -include may"
        ))),
        false => Ok(word),
    }
}

/// The words of an option string that goes to the driver whole.
pub(crate) fn plain_words(text: &str) -> Result<Vec<String>> {
    words(text)?.into_iter().map(plain).collect()
}

const OURS: [&str; 7] = [
    "-D",
    "-U",
    "-I",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-include",
];

impl Options {
    /// Reads options as a shell would, moving defines, folders and includes into `sources`.
    pub fn parse(&mut self, text: &str, sources: &mut Sources) -> Result<()> {
        let mut words = words(text)?.into_iter();
        while let Some(word) = words.next() {
            let ours = OURS.into_iter().find(|flag| word.starts_with(flag));
            let Some(flag) = ours.filter(|_| word != "-include-pch") else {
                self.flags.push(plain(word)?);
                continue;
            };
            let value = match &word[flag.len()..] {
                "" => words.next(),
                joined => Some(joined.into()),
            };
            let value = value.ok_or_else(|| Error::Invalid(format!("{flag} needs a value")))?;
            match flag {
                "-D" => {
                    let (name, value) = value.split_once('=').unwrap_or((&value, "1"));
                    sources.defines.set(name, Some(value.into()));
                }
                "-U" => sources.defines.set(&value, None),
                "-include" => {
                    sources.roots.insert(self.forced, Root::Forced(value));
                    self.forced += 1;
                }
                _ => sources.folders.push(value.into()),
            }
        }
        Ok(())
    }

    /// Why the compiler may read files that we have not seen: an option that we
    /// left to it, or one in the driver's own `variables`.
    pub fn opaque(&self, variables: &[String]) -> Option<String> {
        let reads = |word: &str| {
            let word = word.trim_start_matches(['"', '\'']);
            ["-I", "-i", "--include", "-Wp,", "@"]
                .iter()
                .any(|flag| word.starts_with(flag))
        };
        let flag = self.flags.iter().find(|flag| reads(flag));
        let mut variables = variables.iter();
        let found = flag.or_else(|| variables.find(|text| text.split([' ', '\t', '=']).any(reads)));
        found.map(|option| format!("`{option}` lets the compiler read more files"))
    }
}
