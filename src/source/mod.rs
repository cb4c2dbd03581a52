//! From the sources that an author wrote to exactly what a compiler is given.
//!
//! This module knows no driver. It finds every file that could be included, and
//! does not evaluate `#if`.

mod define;
mod depends;
mod expand;
mod log;
mod options;
mod runaway;
mod scan;
mod stage;
mod tree;

use std::path::PathBuf;
use std::sync::Arc;

use crate::collections::sort;
use crate::error::Result;
use crate::hash::{Digest, Hasher};

pub(crate) use define::Defines;
pub use define::{DefineValue, Quoted};
pub(crate) use expand::Text;
pub(crate) use options::{Options, plain_words};
pub(crate) use stage::Stage;
use tree::Tree;

/// The deepest nest of includes.
const MAX_DEPTH: usize = 200;
/// The most bytes of source in one program.
const MAX_BYTES: usize = 64 << 20;

/// Where a program's text comes from.
#[derive(Clone, Default)]
pub(crate) struct Sources {
    pub roots: Vec<Root>,
    /// Of two with one name, the later stands.
    pub headers: Vec<(String, Arc<[u8]>)>,
    pub folders: Vec<PathBuf>,
    pub defines: Defines,
    /// What the caller says that an undecidable source can read.
    pub depends: Vec<PathBuf>,
}

impl Sources {
    /// Sorts the headers by name, and drops those that a later one replaces.
    fn settle_headers(&mut self) {
        sort(&mut self.headers, &|a, b| a.0.cmp(&b.0));
        let mut kept: Vec<(String, _)> = Vec::new();
        for (name, text) in &self.headers {
            match kept.last_mut() {
                Some(last) if last.0 == *name => last.1 = Arc::clone(text),
                _ => kept.push((name.clone(), Arc::clone(text))),
            }
        }
        self.headers = kept;
    }
}

#[derive(Clone)]
pub(crate) enum Root {
    File(PathBuf),
    Text(String, Arc<[u8]>),
    /// The name after `-include`, which is looked for like a header.
    Forced(String),
}

/// Sources, read and made ready for a compiler.
pub(crate) struct Unit {
    sources: Sources,
    tree: Tree,
    /// How many input headers there are, unless only the compiler can tell which files it needs.
    /// The texts are not kept: a hit does not need them, and fresh memory is most of its cost.
    input_headers: Option<usize>,
    /// The hash of all that the compiler will read, or why that cannot be known.
    pub digest: Result<Digest, String>,
}

/// A main text, and the input headers that it includes, if it could not be made one text.
#[derive(Default)]
pub(crate) struct Texts {
    pub main: Text,
    pub headers: Vec<Text>,
}

impl Unit {
    /// Reads the sources. `opaque` is a reason, from outside them, to leave files to the compiler.
    pub fn new(mut sources: Sources, opaque: Option<String>) -> Result<Self> {
        sources.settle_headers();
        let tree = Tree::load(&sources)?;
        runaway::check(&tree)?;
        let opaque = opaque.or_else(|| tree.reason(|scan| scan.opaque));
        let texts = opaque.is_none().then(|| expand::texts(&tree));
        let digest = match (tree.reason(|scan| scan.timed), &texts, opaque) {
            (Some(reason), ..) => Err(reason),
            (_, _, Some(reason)) if sources.depends.is_empty() => Err(format!(
                "{reason}; declare what it may read (`depends_on`, `--depends-on`) to cache it"
            )),
            (_, Some(texts), _) => {
                let mut hasher = Hasher::default();
                hasher.item(&texts.main.bytes);
                for header in &texts.headers {
                    hasher.item(&header.bytes);
                }
                Ok(hasher.finish())
            }
            (_, None, _) => depends::digest(&sources, &tree),
        };
        Ok(Self {
            sources,
            tree,
            input_headers: texts.map(|texts| texts.headers.len()),
            digest,
        })
    }

    /// Whether the compiler reads files itself, so that they may change under it.
    pub fn reads_files(&self) -> bool {
        self.input_headers.is_none()
    }

    /// Whether it takes `clCompileProgram`, because it could not be made one text.
    pub fn has_input_headers(&self) -> bool {
        matches!(self.input_headers, Some(1..))
    }

    /// Whether a compiler that starts now reads what the digest stands for.
    pub fn is_unchanged(&self) -> bool {
        if !self.reads_files() {
            return true;
        }
        let again = Self::new(self.sources.clone(), Some(String::new()));
        matches!(again, Ok(again) if again.digest == self.digest)
    }

    /// The sources with their includes expanded, as far as that can be done without a compiler.
    pub fn expanded(&self) -> Texts {
        expand::texts(&self.tree)
    }

    /// What to give a compiler. Files that it needs last as long as the stage.
    pub fn stage(&self) -> Result<Stage> {
        Stage::new(self)
    }
}

#[cfg(test)]
mod tests;
