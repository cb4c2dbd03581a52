//! Splits option strings into what is ours to handle and what is the driver's.

use super::{Root, Sources};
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
    match shlex::split(&escaped) {
        Some(words) => Ok(words),
        None => Err(Error::Invalid(format!(
            "the options `{text}` have an open quote"
        ))),
    }
}

/// Refuses what drivers split wrongly or crash on.
fn check_plain(word: &str) -> Result<()> {
    for c in word.chars() {
        if c.is_whitespace() || c.is_control() || matches!(c, '"' | '\'') {
            return Err(Error::Invalid(format!(
                "the option {word:?} holds a blank or a quote, which only -D, -I and -include may"
            )));
        }
    }
    Ok(())
}

/// The words of an option string that goes to the driver whole.
pub(crate) fn plain_words(text: &str) -> Result<Vec<String>> {
    let words = words(text)?;
    for word in &words {
        check_plain(word)?;
    }
    Ok(words)
}

const OURS: &[&str] = &[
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
        let words = words(text)?;
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let flag = match OURS.iter().find(|&&flag| word.starts_with(flag)) {
                Some(&flag) if word != "-include-pch" => flag,
                _ => {
                    check_plain(word)?;
                    self.flags.push(word.clone());
                    continue;
                }
            };
            let value = match &word[flag.len()..] {
                "" => match words.next() {
                    Some(next) => next.as_str(),
                    None => return Err(Error::Invalid(format!("{flag} needs a value"))),
                },
                joined => joined,
            };
            match flag {
                "-D" => {
                    let (name, value) = value.split_once('=').unwrap_or((value, "1"));
                    sources.defines.set(name, Some(value.into()));
                }
                "-U" => sources.defines.set(value, None),
                "-include" => {
                    sources
                        .roots
                        .insert(self.forced, Root::Forced(value.into()));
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
            let flags = ["-I", "-i", "--include", "-Wp,", "@"];
            flags.iter().any(|&flag| word.starts_with(flag))
        };
        let option = match self.flags.iter().find(|flag| reads(flag)) {
            Some(flag) => flag,
            None => variables
                .iter()
                .find(|text| text.split([' ', '\t', '=']).any(reads))?,
        };
        Some(format!("`{option}` lets the compiler read more files"))
    }
}
