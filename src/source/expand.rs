//! Writes a tree out: as one text if that is safe, or else as input headers.
//!
//! The bytes of the plain style are what a key stands for. A change to them makes stored entries miss.

use std::collections::{BTreeSet, HashSet};
use std::mem;

use super::define::quote;
use super::input::{MAX_BYTES, MAX_DEPTH};
use super::scan::Kind;
use super::text::{Text, Texts, newlines};
use super::tree::{Edit, File, Target, Tree, UNDECIDED};
use crate::hash;

/// How the name of every input header starts.
pub(super) const INPUT_HEADER: &str = "oclkit_input_";

/// How headers are pasted into one text. A compiler makes the same code from each style.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// The text that keys are made from.
    Plain,
    /// With GNU line markers, which tell the compiler where a header starts and ends. Some of its
    /// warnings, such as that for an unused `static inline` function, are not meant for headers.
    Nested,
    /// Pastes a guarded header once, even if it was first included inside another header's guard.
    /// That is wrong if the outer guard is predefined, so the text starts with an `#error` for that.
    Compact,
}

pub(super) fn texts(tree: &Tree) -> Texts {
    texts_in(Style::Plain, tree)
}

pub(super) fn texts_in(style: Style, tree: &Tree) -> Texts {
    let with_headers = |_| input_headers(tree);
    one_text(style, tree).map_or_else(with_headers, |main| Texts {
        main,
        headers: Vec::new(),
    })
}

/// The line that stands for an include without a file.
pub(super) fn error_line(problem: &str) -> String {
    format!("#error {}", quote(problem))
}

/// The whole tree as one text, or why it cannot be one.
pub(super) fn one_text(style: Style, tree: &Tree) -> Result<Text, String> {
    let stays_apart = |file: &&File| {
        let adds_lines = |edit: &Edit| !matches!(edit, Edit::Replace(_));
        file.scan.stays_apart || file.scan.fixed_lines && file.edits.values().any(adds_lines)
    };
    if let Some(file) = tree.files.iter().find(stays_apart) {
        return Err(format!(
            "{} means something else once it is pasted",
            file.shown()
        ));
    } else if tree.may_hide_once() {
        return Err("a macro may stand for `#pragma once`".into());
    }
    let size = tree.size();
    let mut writer = Writer::new(tree, Some((4 * size + (1 << 20)).min(2 * MAX_BYTES)), style);
    writer.out.bytes.reserve(size + size / 4);
    for &root in &tree.roots {
        writer.paste(root)?;
    }
    if style == Style::Nested {
        writer.out.prepend(ALLOW_LINE_MARKERS);
    }
    for guard in writer.trusted_guards {
        let guard = String::from_utf8_lossy(guard);
        let error = error_line(&format!("the include guard {guard} must not be predefined"));
        (writer.out).prepend(format!("#ifdef {guard}\n{error}\n#endif\n").as_bytes());
    }
    Ok(writer.out)
}

const ALLOW_LINE_MARKERS: &[u8] =
    b"#pragma clang diagnostic ignored \"-Wunknown-warning-option\"\n\
    #pragma clang diagnostic ignored \"-Wgnu-line-marker\"\n";

fn header_name(index: usize) -> String {
    format!("{INPUT_HEADER}{index}.h")
}

fn include_line(index: usize) -> String {
    format!("#include \"{}\"", header_name(index))
}

fn input_headers(tree: &Tree) -> Texts {
    let mut writer = Writer::new(tree, None, Style::Plain);
    let mut headers = Vec::new();
    for file in 0..tree.files.len() {
        let _never_fails = writer.write(file);
        headers.push(mem::take(&mut writer.out));
    }
    // A driver's own cache may look at the main text alone.
    let digest = hash::list(headers.iter().chain(&writer.extra).map(|text| &text.bytes));
    writer.out.line(format!("// {}", hex::encode(digest)));
    for &root in &tree.roots {
        match tree.mentions(|m| m.include_level) {
            true => drop(writer.write(root)),
            false => writer.out.line(include_line(root)),
        }
    }
    headers.append(&mut writer.extra);
    for (index, header) in headers.iter_mut().enumerate() {
        header.name = header_name(index);
    }
    Texts {
        main: writer.out,
        headers,
    }
}

struct Writer<'a> {
    tree: &'a Tree,
    out: Text,
    /// How large one text may grow. Without it, includes stay includes.
    budget: Option<usize>,
    style: Style,
    /// The include guards that nothing else defines or undefines. Only the compact style has any.
    sole_guards: HashSet<&'a [u8]>,
    /// Those of them that the text takes to be undefined at its start.
    trusted_guards: BTreeSet<&'a [u8]>,
    /// Input headers that hold the lines which could not be added to a file with fixed lines.
    extra: Vec<Text>,
    /// The files that are being pasted, outermost first.
    open: Vec<usize>,
    /// The guarded files that are sure to have been read, if the current branch is live.
    read: HashSet<usize>,
    /// The same files in order, so that leaving a branch can forget those that it added.
    read_order: Vec<usize>,
    /// The macros that an `#undef` has named so far.
    undefined: HashSet<&'a [u8]>,
}

impl<'a> Writer<'a> {
    fn new(tree: &'a Tree, budget: Option<usize>, style: Style) -> Self {
        Self {
            tree,
            budget,
            style,
            sole_guards: match style {
                Style::Compact => tree.sole_guards(),
                Style::Plain | Style::Nested => HashSet::new(),
            },
            trusted_guards: BTreeSet::new(),
            out: Text::default(),
            extra: Vec::new(),
            open: Vec::new(),
            read: HashSet::new(),
            read_order: Vec::new(),
            undefined: HashSet::new(),
        }
    }

    fn remember(&mut self, file: &File) {
        if self.read.insert(file.same_as) {
            self.read_order.push(file.same_as);
        }
    }

    /// Forgets the files that were read since there were `count` of them.
    fn forget_since(&mut self, count: usize) {
        for file in self.read_order.drain(count..) {
            self.read.remove(&file);
        }
    }

    fn adds_nothing(&self, file: &File) -> bool {
        let is_undefined = |guard: &[u8]| self.undefined.contains(guard);
        self.read.contains(&file.same_as) && !file.scan.guard.as_deref().is_some_and(is_undefined)
    }

    /// Gives up on a cycle that only a condition ends, and on a text that blows up.
    fn paste(&mut self, file: usize) -> Result<(), String> {
        let name = || self.tree.files[file].shown();
        if self.open.contains(&file) {
            return Err(format!("{} includes itself", name()));
        } else if self.open.len() > MAX_DEPTH {
            return Err(format!("its includes are more than {MAX_DEPTH} deep"));
        } else if Some(self.out.bytes.len()) > self.budget {
            return Err(
                "its headers are repeated so often that the text would be too large".into(),
            );
        }
        let is_marked = self.style == Style::Nested && !self.open.is_empty();
        if is_marked {
            self.out.line("# 1 \"<header>\" 1");
        }
        self.open.push(file);
        self.write(file)?;
        self.open.pop();
        if is_marked {
            self.out.line("# 1 \"<header>\" 2");
        }
        Ok(())
    }

    fn write(&mut self, index: usize) -> Result<(), String> {
        let file = &self.tree.files[index];
        let once = format!("OCLKIT_ONCE_{}", file.same_as);
        if file.scan.once {
            self.out.line(format!("#ifndef {once}"));
        }
        if file.scan.guard.is_some() {
            self.remember(file);
        }
        self.out.mark(&file.name, 1);
        // For each open conditional, how many files had been read before it.
        let mut branches = Vec::new();
        // `line` is the number of the line at `counted`, and is brought up to date when needed.
        let (mut copied, mut counted, mut line, mut has_added_lines) = (0, 0, 1, false);
        for (index, directive) in file.scan.directives.iter().enumerate() {
            let (start, end) = (directive.span.start, directive.span.end);
            self.out.push(&file.text[copied..start]);
            copied = end;
            let own = &file.text[start..end];
            let mut needs_mark = false;
            match (file.edits.get(&index), &directive.kind) {
                (Some(edit), _) => needs_mark = self.edit(file, own, edit)?,
                (None, Kind::Once) => self.out.replace(own, format!("#define {once}")),
                (None, _) => self.out.push(own),
            }
            has_added_lines |= needs_mark;
            match &directive.kind {
                Kind::Once if directive.depth == 0 => self.remember(file),
                Kind::Undef(name) => drop(self.undefined.insert(name)),
                Kind::If => branches.push(self.read_order.len()),
                Kind::Else | Kind::Endif => {
                    let before = branches.last().copied().unwrap_or_default();
                    // Only this file defines a sole guard. So if its body is skipped, the body was
                    // read earlier with all that it includes, and those files still count as read.
                    let guard = (file.scan.guard.as_deref())
                        .filter(|guard| directive.depth == 1 && self.sole_guards.contains(guard));
                    match guard.filter(|_| self.read_order.len() > before) {
                        Some(guard) => drop(self.trusted_guards.insert(guard)),
                        None => self.forget_since(before),
                    }
                    branches.pop_if(|_| matches!(directive.kind, Kind::Endif));
                    // A `#line` in a dead branch is passed over, but its lines are counted.
                    needs_mark = has_added_lines;
                }
                _ => {}
            }
            if needs_mark {
                line += newlines(&file.text[mem::replace(&mut counted, end)..end]);
                self.out.mark(&file.name, line);
            }
        }
        self.out.push(&file.text[copied..]);
        if file.scan.once {
            self.out.line("#endif");
        }
        Ok(())
    }

    /// Writes what replaces a directive, and says whether that has changed the number of lines.
    fn edit(&mut self, file: &File, directive: &[u8], edit: &Edit) -> Result<bool, String> {
        let is_long = matches!(edit, Edit::Choose(_) | Edit::Insert(_));
        let outer = (is_long && file.scan.fixed_lines).then(|| mem::take(&mut self.out));
        match edit {
            Edit::Include(target) => return self.include(directive, target),
            Edit::Choose(candidates) => self.choose(candidates)?,
            Edit::Replace(line) => self.out.replace(directive, line),
            Edit::Insert(lines) => self.out.push(lines),
        }
        let Some(outer) = outer else {
            return Ok(is_long);
        };
        let include = include_line(self.tree.files.len() + self.extra.len());
        self.extra.push(mem::replace(&mut self.out, outer));
        self.out.replace(directive, include);
        Ok(false)
    }

    /// Writes an include, and says whether it has pasted a file.
    fn include(&mut self, directive: &[u8], target: &Target) -> Result<bool, String> {
        let line = match *target {
            Err(ref problem) => error_line(problem),
            Ok(file) if self.budget.is_none() => include_line(file),
            Ok(file) if self.adds_nothing(&self.tree.files[file]) => String::new(),
            Ok(file) => return self.paste(file).map(|()| true),
        };
        self.out.replace(directive, line);
        Ok(false)
    }

    fn choose(&mut self, candidates: &[(String, Target)]) -> Result<(), String> {
        let undecided = format!("#error {UNDECIDED}");
        match candidates {
            [] => self.out.line(undecided),
            // Outside a branch of ours, the file counts as read, and is not pasted again.
            [(condition, target)] => {
                self.out
                    .line(format!("#if !({condition})\n{undecided}\n#endif"));
                self.include(b"\n", target)?;
            }
            _ => {
                let (count, mut keyword) = (self.read_order.len(), "#if");
                for (condition, target) in candidates {
                    self.out.line(format!("{keyword} {condition}"));
                    self.include(b"\n", target)?;
                    self.forget_since(count);
                    keyword = "#elif";
                }
                self.out.line(format!("#else\n{undecided}\n#endif"));
            }
        }
        Ok(())
    }
}
