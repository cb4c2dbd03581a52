//! Writes a tree out: as one text if that is safe, or else as input headers.
//!
//! These bytes are what a key stands for. A change to them makes stored entries miss.

use std::collections::HashSet;
use std::mem;

use super::define::quote;
use super::input::{MAX_BYTES, MAX_DEPTH};
use super::scan::Kind;
use super::text::{Text, Texts, newlines};
use super::tree::{Edit, File, Target, Tree, UNDECIDED};
use crate::hash;

/// How the name of every input header starts.
pub(super) const INPUT_HEADER: &str = "oclkit_input_";

pub(super) fn texts(tree: &Tree) -> Texts {
    one_text(tree).unwrap_or_else(|| input_headers(tree))
}

/// The line that stands for an include without a file.
pub(super) fn error_line(problem: &str) -> String {
    format!("#error {}", quote(problem))
}

fn one_text(tree: &Tree) -> Option<Texts> {
    let stays_apart = |file: &File| {
        let adds_lines = |edit: &Edit| !matches!(edit, Edit::Replace(_));
        file.scan.stays_apart || file.scan.fixed_lines && file.edits.values().any(adds_lines)
    };
    if tree.files.iter().any(stays_apart) || tree.may_hide_once() {
        return None;
    }
    let size = tree.size();
    let mut writer = Writer::new(tree, Some((4 * size + (1 << 20)).min(2 * MAX_BYTES)));
    writer.out.bytes.reserve(size + size / 4);
    for &root in &tree.roots {
        writer.paste(root)?;
    }
    Some(Texts {
        main: writer.out,
        headers: Vec::new(),
    })
}

fn header_name(index: usize) -> String {
    format!("{INPUT_HEADER}{index}.h")
}

fn include_line(index: usize) -> String {
    format!("#include \"{}\"", header_name(index))
}

fn input_headers(tree: &Tree) -> Texts {
    let mut writer = Writer::new(tree, None);
    let mut headers = Vec::new();
    for file in 0..tree.files.len() {
        writer.write(file);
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
    fn new(tree: &'a Tree, budget: Option<usize>) -> Self {
        Self {
            tree,
            budget,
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
    fn paste(&mut self, file: usize) -> Option<()> {
        let fits = self.out.bytes.len() <= self.budget? && self.open.len() <= MAX_DEPTH;
        if !fits || self.open.contains(&file) {
            return None;
        }
        self.open.push(file);
        self.write(file)?;
        self.open.pop();
        Some(())
    }

    fn write(&mut self, index: usize) -> Option<()> {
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
                    self.forget_since(*branches.last()?);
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
        Some(())
    }

    /// Writes what replaces a directive, and says whether that has changed the number of lines.
    fn edit(&mut self, file: &File, directive: &[u8], edit: &Edit) -> Option<bool> {
        let is_long = matches!(edit, Edit::Choose(_) | Edit::Insert(_));
        let outer = (is_long && file.scan.fixed_lines).then(|| mem::take(&mut self.out));
        match edit {
            Edit::Include(target) => return self.include(directive, target),
            Edit::Choose(candidates) => self.choose(candidates)?,
            Edit::Replace(line) => self.out.replace(directive, line),
            Edit::Insert(lines) => self.out.push(lines),
        }
        let Some(outer) = outer else {
            return Some(is_long);
        };
        let include = include_line(self.tree.files.len() + self.extra.len());
        self.extra.push(mem::replace(&mut self.out, outer));
        self.out.replace(directive, include);
        Some(false)
    }

    /// Writes an include, and says whether it has pasted a file.
    fn include(&mut self, directive: &[u8], target: &Target) -> Option<bool> {
        let line = match *target {
            Err(ref problem) => error_line(problem),
            Ok(file) if self.budget.is_none() => include_line(file),
            Ok(file) if self.adds_nothing(&self.tree.files[file]) => String::new(),
            Ok(file) => return self.paste(file).map(|()| true),
        };
        self.out.replace(directive, line);
        Some(false)
    }

    fn choose(&mut self, candidates: &[(String, Target)]) -> Option<()> {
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
        Some(())
    }
}
