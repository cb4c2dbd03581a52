//! A translation unit: a program's sources, read and hashed.

use std::collections::BTreeMap;

use super::expand::{self, Texts};
use super::input::Sources;
use super::stage::{self, Stage};
use super::tree::Tree;
use super::{depends, log, runaway};
use crate::error::{Diagnostic, Result};
use crate::hash::{Digest, Hasher};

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

impl Unit {
    /// Reads the sources. `opaque` is a reason, from outside them, to leave files to the compiler.
    pub fn new(mut sources: Sources, opaque: Option<String>) -> Result<Self> {
        // Sort the headers by name, and keep the last of each name.
        let headers: BTreeMap<_, _> = sources.headers.into_iter().collect();
        sources.headers = headers.into_iter().collect();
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
        match self.reads_files() {
            true => Stage::with_real_files(&self.sources, &self.tree),
            false => Ok(Stage::from(self.expanded())),
        }
    }

    /// The messages of a compiler's log that name a place, once each.
    pub fn diagnostics(&self, log: &str) -> Vec<Diagnostic> {
        let mut found = log::parse(log);
        if !found.is_empty() {
            let texts = match self.reads_files() {
                true => stage::line_map(&self.tree),
                false => self.expanded(),
            };
            log::locate(&mut found, &self.tree, &texts);
        }
        found
    }
}
