//! A kernel's instructions, in one shape for every instruction set.

use super::quotes::Quotes;
use crate::collections::{Table, sort};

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

#[derive(Default)]
pub(super) struct Function {
    pub name: String,
    pub lines: Vec<Line>,
    /// The names of the functions that it may call.
    pub calls: Vec<String>,
}

#[derive(Default)]
pub(super) struct Functions {
    pub all: Vec<Function>,
    places: Table,
}

impl Functions {
    /// The function of this name, made if it is new.
    pub fn entry(&mut self, name: &str) -> &mut Function {
        if !self.places.contains_key(name) {
            self.places.insert(name.into(), self.all.len());
            self.all.push(Function {
                name: name.into(),
                ..Function::default()
            });
        }
        &mut self.all[self.places[name]]
    }

    pub fn get(&self, name: &str) -> Option<&Function> {
        Some(&self.all[*self.places.get(name)?])
    }

    /// `first`, then the names that are `wanted`, sorted.
    pub fn names<'a>(&'a self, first: &'a str, wanted: impl Fn(&str) -> bool) -> Vec<&'a str> {
        let mut names = vec![first];
        for function in &self.all {
            if wanted(&function.name) {
                names.push(&function.name);
            }
        }
        sort(&mut names[1..], &Ord::cmp);
        names
    }
}

/// How one instruction set is written.
#[derive(Debug)]
pub(super) struct Syntax {
    pub extension: &'static str,
    pub comment: &'static str,
    /// How the instructions begin that only fill the space after a function.
    pub padding: &'static [&'static str],
}

#[derive(Clone, Debug)]
pub(super) struct Listing {
    pub syntax: &'static Syntax,
    lines: Vec<Line>,
    /// What a reader must know about this code, to go above it.
    pub remarks: Vec<&'static str>,
    /// Empty until it is rendered.
    pub text: String,
}

impl Listing {
    /// The `entries` that exist, then every function that they reach.
    pub fn new(syntax: &'static Syntax, functions: &Functions, entries: &[&str]) -> Option<Self> {
        let (mut queue, mut seen, mut lines) = (entries.to_vec(), Table::new(), Vec::new());
        let mut next = 0;
        while let Some(&name) = queue.get(next) {
            next += 1;
            if let Some(function) = functions.get(name)
                && seen.insert(name.into(), next).is_none()
            {
                for call in &function.calls {
                    queue.push(call);
                }
                lines.push(Line::Function(name.into()));
                add_unpadded(&mut lines, &function.lines, syntax);
            }
        }
        if instructions(&lines).is_empty() {
            return None;
        }
        Some(Self {
            syntax,
            lines: renumbered(&lines),
            remarks: Vec::new(),
            text: String::new(),
        })
    }

    pub fn instructions(&self) -> Vec<&str> {
        instructions(&self.lines)
    }

    /// Whether the kernel's own function has source lines.
    pub fn has_lines(&self) -> bool {
        let own = split_function(&self.lines).0;
        own.iter().any(|line| matches!(line, Line::Source(..)))
    }

    /// Takes the source lines of each function whose instructions are the same in `other`.
    pub fn copy_lines(&mut self, other: &Self) {
        let (mut lines, mut rest) = (Vec::new(), &self.lines[..]);
        while !rest.is_empty() {
            let own;
            (own, rest) = split_function(rest);
            let start = other.lines.iter().position(|line| *line == own[0]);
            let theirs = split_function(&other.lines[start.unwrap_or(0)..]).0;
            let same = start.is_some() && instructions(theirs) == instructions(own);
            for line in if same { theirs } else { own } {
                lines.push(line.clone());
            }
        }
        self.lines = lines;
    }

    pub fn render(&mut self, quotes: Option<&Quotes>) {
        let (mut text, mut shown, comment) = (String::new(), None, self.syntax.comment);
        for remark in &self.remarks {
            text += &format!("{comment} {remark}\n");
        }
        let start = text.len();
        for line in &self.lines {
            text += &match line {
                Line::Function(name) if text.len() > start => format!("\n{name}:\n"),
                Line::Function(name) | Line::Label(name) => format!("{name}:\n"),
                Line::Instruction(instruction) => format!("        {instruction}\n"),
                Line::Source(file, number) => match quotes {
                    Some(quotes) if *number > 0 && shown.replace(line) != Some(line) => {
                        format!("{comment} {}\n", quotes.quote(file, *number))
                    }
                    _ => continue,
                },
            };
        }
        self.text = text;
    }
}

/// Adds a function's lines up to its last real instruction, and the labels after that.
fn add_unpadded(lines: &mut Vec<Line>, function: &[Line], syntax: &Syntax) {
    let last = function.iter().rposition(|line| match line {
        Line::Instruction(text) => !syntax.padding.iter().any(|&pad| text.starts_with(pad)),
        _ => false,
    });
    let (code, rest) = function.split_at(last.map_or(0, |last| last + 1));
    for line in code {
        lines.push(line.clone());
    }
    for line in rest {
        if let Line::Label(_) = line {
            lines.push(line.clone());
        }
    }
}

/// The lines of the first function, and those after it.
fn split_function(lines: &[Line]) -> (&[Line], &[Line]) {
    let mut end = 1;
    while !matches!(lines.get(end), None | Some(Line::Function(_))) {
        end += 1;
    }
    lines.split_at(end)
}

fn instructions(lines: &[Line]) -> Vec<&str> {
    let mut texts = Vec::new();
    for line in lines {
        if let Line::Instruction(text) = line {
            texts.push(text.as_str());
        }
    }
    texts
}

/// Takes a word off a text, or else one character.
fn token<'a>(text: &mut &'a str) -> Option<&'a str> {
    let (mut end, first) = (0, text.chars().next()?);
    for c in text.chars() {
        if !(c.is_alphanumeric() || matches!(c, '.' | '_' | '$')) {
            break;
        }
        end += c.len_utf8();
    }
    let token;
    (token, *text) = text.split_at(end.max(first.len_utf8()));
    Some(token)
}

/// Drops unused labels and numbers the rest from zero, as tools name them after
/// addresses or count them through the whole program.
fn renumbered(lines: &[Line]) -> Vec<Line> {
    let (mut used, mut numbers) = (Table::new(), Table::new());
    for mut text in instructions(lines) {
        while let Some(token) = token(&mut text) {
            if !used.contains_key(token) {
                used.insert(token.into(), used.len());
            }
        }
    }
    for line in lines {
        if let Line::Label(name) = line
            && used.contains_key(name.as_str())
        {
            numbers.insert(name.clone(), numbers.len());
        }
    }
    let mut kept = Vec::new();
    for line in lines {
        kept.push(match line {
            Line::Label(name) => match numbers.get(name.as_str()) {
                Some(number) => Line::Label(format!(".L{number}")),
                None => continue,
            },
            Line::Instruction(old) => {
                let (mut old, mut new) = (old.as_str(), String::new());
                while let Some(token) = token(&mut old) {
                    match numbers.get(token) {
                        Some(number) => new += &format!(".L{number}"),
                        None => new += token,
                    }
                }
                Line::Instruction(new)
            }
            other => other.clone(),
        });
    }
    kept
}

/// A tool's line with each run of white space made one space.
pub(super) fn squeeze(text: &str) -> String {
    let mut line = String::new();
    for c in text.trim().chars() {
        if !c.is_whitespace() {
            line.push(c);
        } else if !line.ends_with(' ') {
            line.push(' ');
        }
    }
    line
}
