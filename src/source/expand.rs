//! Writes a tree out for a compiler: as one text if that is safe, or else as input headers.

use std::collections::HashSet;

use super::define::quote;
use super::input::{MAX_BYTES, MAX_DEPTH};
use super::scan::Kind;
use super::tree::Tree;
use crate::hash::{self, Hasher};

/// A main text, and the input headers that it includes, if it could not be made one text.
#[derive(Default)]
pub(crate) struct Texts {
    pub main: Text,
    pub headers: Vec<Text>,
}

/// A text for a compiler, and where its lines came from.
#[derive(Clone, Default)]
pub(crate) struct Text {
    pub name: String,
    pub bytes: Vec<u8>,
    pub(super) marks: Vec<Mark>,
}

/// Line `at` of a text, which starts at `offset`, is `line` of `file`. Those after it follow on.
#[derive(Clone)]
pub(super) struct Mark {
    pub at: usize,
    offset: usize,
    pub file: usize,
    pub line: usize,
}

impl Text {
    pub(super) fn push(&mut self, text: &[u8]) {
        self.bytes.extend_from_slice(text);
    }

    pub(super) fn line(&mut self, line: &str) {
        self.push(line.as_bytes());
        self.push(b"\n");
    }

    /// Puts one line in place of a directive. Blank ones follow, so the numbering needs no repair.
    fn replace(&mut self, directive: &[u8], line: &str) {
        self.push(line.as_bytes());
        for _ in 0..newlines(directive) {
            self.push(b"\n");
        }
    }

    pub(super) fn mark(&mut self, tree: &Tree, file: usize, line: usize) {
        self.line(&format!("#line {line} {}", quote(&tree.files[file].name)));
        let offset = self.bytes.len();
        let (at, from) = self
            .marks
            .last()
            .map_or((1, 0), |last| (last.at, last.offset));
        let at = at + newlines(&self.bytes[from..]);
        self.marks.push(Mark {
            at,
            offset,
            file,
            line,
        });
    }
}

pub(super) fn newlines(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count()
}

pub(super) fn texts(tree: &Tree) -> Texts {
    one_text(tree).unwrap_or_else(|| input_headers(tree))
}

fn one_text(tree: &Tree) -> Option<Texts> {
    if tree.files.iter().any(|file| file.scan.stays_apart) {
        return None;
    }
    let size: usize = tree.files.iter().map(|file| file.text.len()).sum();
    let mut writer = Writer::new(tree, Some((4 * size + (1 << 20)).min(2 * MAX_BYTES)));
    for &root in &tree.roots {
        writer.paste(root)?;
    }
    Some(Texts {
        main: writer.out,
        headers: Vec::new(),
    })
}

fn header_name(file: usize) -> String {
    format!("oclkit_input_{file}.h")
}

fn input_headers(tree: &Tree) -> Texts {
    let mut writer = Writer::new(tree, None);
    let (mut texts, mut hasher) = (Texts::default(), Hasher::default());
    for file in 0..tree.files.len() {
        writer.write(file);
        writer.out.name = header_name(file);
        hasher.item(&writer.out.bytes);
        texts.headers.push(std::mem::take(&mut writer.out));
    }
    // A driver's own cache may look at the main text alone.
    (texts.main).line(&format!("// {}", hash::hex(&hasher.finish())));
    for &root in &tree.roots {
        (texts.main).line(&format!("#include \"{}\"", header_name(root)));
    }
    texts
}

struct Writer<'a> {
    tree: &'a Tree,
    out: Text,
    /// How large one text may grow. Without it, includes stay includes.
    budget: Option<usize>,
    /// The files that are being pasted, outermost first.
    open: Vec<usize>,
    /// For each file, whether it is guarded and sure to have been read if the current branch is live.
    read: Vec<bool>,
    /// The same files in order, so that leaving a branch can forget those that it added.
    read_order: Vec<usize>,
    /// The macros that have been undefined.
    undefined: HashSet<String>,
}

impl<'a> Writer<'a> {
    fn new(tree: &'a Tree, budget: Option<usize>) -> Self {
        Self {
            tree,
            budget,
            out: Text::default(),
            open: Vec::new(),
            read: vec![false; tree.files.len()],
            read_order: Vec::new(),
            undefined: HashSet::new(),
        }
    }

    fn remember(&mut self, file: usize) {
        if !self.read[file] {
            self.read[file] = true;
            self.read_order.push(file);
        }
    }

    fn adds_nothing(&self, file: usize) -> bool {
        let file = &self.tree.files[file];
        match &file.scan.guard {
            Some(guard) if self.undefined.contains(guard) => false,
            _ => self.read[file.same_as],
        }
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

    fn write(&mut self, at: usize) -> Option<()> {
        let tree = self.tree;
        let file = &tree.files[at];
        let once = format!("OCLKIT_ONCE_{}", file.same_as);
        if file.scan.once {
            self.out.line(&format!("#ifndef {once}"));
        }
        if file.scan.guard.is_some() {
            self.remember(file.same_as);
        }
        self.out.mark(tree, at, 1);
        let mut includes = file.includes.iter();
        let mut branches = Vec::new();
        let (mut copied, mut line, mut pasted) = (0, 1, false);
        for directive in &file.scan.directives {
            let (start, end) = (directive.span.start, directive.span.end);
            self.out.push(&file.text[copied..start]);
            line += newlines(&file.text[copied..end]);
            copied = end;
            let own = &file.text[start..end];
            match &directive.kind {
                Kind::Include { .. } => match *includes.next()? {
                    Err(ref why) => self.out.replace(own, &format!("#error {}", quote(why))),
                    Ok(target) if self.budget.is_none() => {
                        let name = header_name(target);
                        self.out.replace(own, &format!("#include \"{name}\""));
                    }
                    Ok(target) if self.adds_nothing(target) => self.out.replace(own, ""),
                    Ok(target) => {
                        self.paste(target)?;
                        self.out.mark(tree, at, line);
                        pasted = true;
                    }
                },
                Kind::Once => {
                    self.out.replace(own, &format!("#define {once}"));
                    if directive.depth == 0 {
                        self.remember(file.same_as);
                    }
                }
                Kind::Undef(name) => {
                    self.undefined.insert(name.clone());
                    self.out.push(own);
                }
                Kind::If => {
                    branches.push(self.read_order.len());
                    self.out.push(own);
                }
                Kind::Else | Kind::Endif => {
                    while self.read_order.len() > *branches.last()? {
                        self.read[self.read_order.pop()?] = false;
                    }
                    if let Kind::Endif = directive.kind {
                        branches.pop();
                    }
                    self.out.push(own);
                    // A `#line` in a dead branch is passed over, but its lines are counted.
                    if pasted {
                        self.out.mark(tree, at, line);
                    }
                }
            }
        }
        self.out.push(&file.text[copied..]);
        if file.scan.once {
            self.out.line("#endif");
        }
        Some(())
    }
}
