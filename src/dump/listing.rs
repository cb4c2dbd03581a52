//! A kernel's instructions, in one shape for every instruction set.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use super::source_lines::SourceLines;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Line {
    /// The start of a function.
    Function(String),
    /// A branch target.
    Label(String),
    Instruction(String),
    /// The file and line that the next instructions come from.
    Source(String, usize),
}

#[derive(Clone, Default)]
pub(super) struct Function {
    pub lines: Vec<Line>,
    /// The names of the functions that it may call.
    pub calls: Vec<String>,
}

pub(super) type Functions = BTreeMap<String, Function>;

/// How one instruction set is written.
#[derive(Debug)]
pub(super) struct Syntax {
    pub extension: &'static str,
    pub comment: &'static str,
    /// Prefixes of the instructions that pad the space between functions.
    pub padding: &'static [&'static str],
}

#[derive(Clone, Debug)]
pub(super) struct Listing {
    pub syntax: &'static Syntax,
    lines: Vec<Line>,
    /// Comment lines to print above the code.
    pub remarks: Vec<String>,
    /// Empty until it is rendered.
    pub text: String,
}

impl Listing {
    /// Lists the `entries` that exist, then every function that they call. `None` if there is no code.
    pub fn new(syntax: &'static Syntax, functions: &Functions, entries: &[&str]) -> Option<Self> {
        let mut queue: VecDeque<&str> = entries.iter().copied().collect();
        let (mut seen, mut lines) = (HashSet::new(), Vec::new());
        while let Some(name) = queue.pop_front() {
            let Some(function) = functions.get(name).filter(|_| seen.insert(name)) else {
                continue;
            };
            queue.extend(function.calls.iter().map(String::as_str));
            // Padding after the last instruction is dropped, but a branch may target a label there.
            let last = function.lines.iter().rposition(|line| match line {
                Line::Instruction(text) => !syntax.padding.iter().any(|pad| text.starts_with(pad)),
                _ => false,
            });
            let (code, rest) = function.lines.split_at(last.map_or(0, |last| last + 1));
            let end_labels = rest.iter().filter(|line| matches!(line, Line::Label(_)));
            lines.push(Line::Function(name.into()));
            lines.extend(code.iter().chain(end_labels).cloned());
        }
        renumber(&mut lines);
        let listing = Self {
            syntax,
            lines,
            remarks: Vec::new(),
            text: String::new(),
        };
        let has_code = listing.instructions().next().is_some();
        has_code.then_some(listing)
    }

    pub fn instructions(&self) -> impl Iterator<Item = &str> {
        instructions(&self.lines)
    }

    /// The lines of each function in turn.
    fn functions(&self) -> impl Iterator<Item = &[Line]> {
        (self.lines).chunk_by(|_, next| !matches!(next, Line::Function(_)))
    }

    /// Whether the kernel's own function has source lines.
    pub fn has_lines(&self) -> bool {
        let mut own = self.functions().take(1).flatten();
        own.any(|line| matches!(line, Line::Source(..)))
    }

    /// Takes the source lines of each function whose instructions are the same in `other`.
    pub fn copy_lines(&mut self, other: &Self) {
        let functions = self.functions().flat_map(|own| {
            let same = |theirs: &&[Line]| {
                theirs[0] == own[0] && instructions(theirs).eq(instructions(own))
            };
            other.functions().find(same).unwrap_or(own)
        });
        self.lines = functions.cloned().collect();
    }

    pub fn render(&mut self, sources: Option<&SourceLines>) {
        let (mut text, mut shown) = (String::new(), None);
        for line in &self.lines {
            text += &match line {
                Line::Function(name) if text.is_empty() => format!("{name}:\n"),
                Line::Function(name) => format!("\n{name}:\n"),
                Line::Label(name) => format!("{name}:\n"),
                Line::Instruction(instruction) => format!("        {instruction}\n"),
                Line::Source(file, number) => match sources {
                    Some(sources) if *number > 0 && shown.replace(line) != Some(line) => {
                        let quote = sources.quote(file, *number);
                        format!("{} {quote}\n", self.syntax.comment)
                    }
                    _ => continue,
                },
            };
        }
        let remarks = self.remarks.iter();
        let remarks = remarks.map(|line| format!("{} {line}\n", self.syntax.comment));
        self.text = remarks.chain([text]).collect();
    }
}

fn instructions(lines: &[Line]) -> impl Iterator<Item = &str> {
    lines.iter().filter_map(|line| match line {
        Line::Instruction(text) => Some(text.as_str()),
        _ => None,
    })
}

/// Splits a text into pairs of a word, which may be empty, and the character after it.
fn words(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let ends = |c: char| !(c.is_alphanumeric() || "._$".contains(c));
    (text.split_inclusive(ends))
        .map(move |piece| piece.split_at(piece.trim_end_matches(ends).len()))
}

/// Drops unused labels and numbers the rest from zero, as tools name them after
/// addresses or count them through the whole program.
fn renumber(lines: &mut Vec<Line>) {
    let used: HashSet<_> = instructions(lines)
        .flat_map(words)
        .map(|word| word.0)
        .collect();
    let mut names = HashMap::new();
    for line in lines.iter() {
        if let Line::Label(name) = line
            && used.contains(name.as_str())
        {
            names.insert(name.clone(), format!(".L{}", names.len()));
        }
    }
    lines.retain_mut(|line| match line {
        Line::Label(name) => names.get(name).map(|new| name.clone_from(new)).is_some(),
        Line::Instruction(text) => {
            let new = |word| names.get(word).map_or(word, String::as_str);
            *text = words(text)
                .flat_map(|(word, end)| [new(word), end])
                .collect();
            true
        }
        _ => true,
    });
}

/// A tool's line with each run of white space made one space.
pub(super) fn collapse_spaces(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
