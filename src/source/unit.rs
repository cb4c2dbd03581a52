//! A translation unit: a program's sources, their digest, and the route to a compiler.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

use super::depends::Snapshot;
use super::expand::Style;
use super::input::Sources;
use super::load::not_found;
use super::search::is_compiler_header;
use super::stage::Stage;
use super::text::{Text, Texts};
use super::tree::{Edit, File, Tree, UNDECIDED};
use super::{expand, log, resolve, runaway, seal};
use crate::error::{Diagnostic, Error, Result};
use crate::hash::{self, Digest};
use crate::sync::lock;

/// Sources, read and made ready for a compiler.
pub(crate) struct Unit {
    sources: Sources,
    /// The reason from outside the sources, if any, to leave files to the compiler.
    opaque: Option<String>,
    /// The expanded texts are not kept: a hit does not need them, and fresh memory is slow.
    tree: Tree,
    has_input_headers: bool,
    /// The files given to `depends_on`, if the digest is made from them.
    declared: Option<Snapshot>,
    route: Mutex<Route>,
    /// The hash of all that the compiler will read, or why that cannot be known.
    pub digest: Result<Digest, String>,
}

/// How the sources reach the compiler. A failed compile may change it: see [`Unit::fall_back`].
#[derive(Clone)]
struct Route {
    /// Why the compiler gets the real files, if it does not get sealed texts.
    real_files: Option<String>,
    /// Why it may expand the time and the date, if that is not an error.
    clock: Option<String>,
}

impl Unit {
    /// Reads the sources. `opaque` is a reason, from outside them, to leave files to the compiler.
    pub fn new(mut sources: Sources, opaque: Option<String>) -> Result<Self> {
        // Sort the headers by name, and keep the last of each name.
        let headers: BTreeMap<_, _> = sources.headers.into_iter().collect();
        sources.headers = headers.into_iter().collect();
        let mut tree = resolve::load(&sources)?;
        runaway::check(&mut tree)?;

        let route = Route::first(&tree, opaque.clone());
        let texts = expand::texts(&tree);
        // Only sealed texts may be stored under the digest of one that mentions the clock.
        let seal = tree.mentions(|m| m.clock).then_some(seal::CLOCK.as_bytes());
        let of_texts = hash::list(texts.iter().map(|text| &text.bytes[..]).chain(seal));
        let may_need_files = resolve::is_needed(&tree) || route.real_files.is_some();
        let declared = (may_need_files && !sources.depends.is_empty())
            .then(|| Snapshot::take(&sources, &tree, of_texts));
        let digest = match (&declared, route.uncached_reason(declared.is_some())) {
            (_, Some(reason)) => Err(reason),
            (Some(Ok(declared)), _) => Ok(declared.digest),
            (Some(Err(problem)), _) if route.real_files.is_some() => Err(problem.clone()),
            _ => Ok(of_texts),
        };
        Ok(Self {
            has_input_headers: route.real_files.is_none() && !texts.headers.is_empty(),
            declared: declared.and_then(Result::ok),
            route: Mutex::new(route),
            sources,
            opaque,
            tree,
            digest,
        })
    }

    /// Whether it takes `clCompileProgram`, because it could not be made one text.
    pub fn has_input_headers(&self) -> bool {
        self.has_input_headers
    }

    /// The bytes of source in all its files.
    pub fn size(&self) -> usize {
        self.tree.size()
    }

    /// Whether its digest is made from the files given to `depends_on`.
    pub fn is_declared(&self) -> bool {
        self.declared.is_some()
    }

    /// Whether the compiler reads files or the clock itself, which its own cache may overlook.
    pub fn reads_more(&self) -> bool {
        let route = lock(&self.route);
        route.real_files.is_some() || route.clock.is_some()
    }

    /// What a compiler may reach from the sources as they were written.
    #[cfg(feature = "cli")]
    pub fn reach(&self) -> super::reach::Reach<'_> {
        super::reach::Reach(&self.tree)
    }

    /// What to give a compiler that gets these `flags`.
    pub fn stage(&self, flags: &[String]) -> Result<Stage> {
        let route = lock(&self.route).clone();
        let preamble = match self.uncached_reason() {
            None => seal::against_clock(),
            Some(_) => Vec::new(),
        };
        if route.real_files.is_some() {
            return Stage::real_files(&self.sources, &self.tree, &preamble);
        }
        let tag = hex::encode(&self.digest.clone().unwrap_or_default()[..8]) + "_tag_";
        let adds_warnings = |flag: &String| flag.starts_with("-W") && flag != "-Werror";
        let style = match flags.iter().any(adds_warnings) {
            true => Style::Nested,
            false => Style::Plain,
        };
        Ok(Stage::sealed(
            &self.sources,
            &self.tree,
            style,
            &tag,
            &preamble,
        ))
    }

    /// Takes a plainer route after a failed compile, if the failure may be ours and not the
    /// author's. Returns whether another compile is worth trying.
    pub fn fall_back(&self, log: &str) -> bool {
        let mut route = lock(&self.route);
        if route.clock.is_none() && log.contains(seal::CLOCK) {
            route.clock = Some("it uses the time or the date".into());
        } else if route.real_files.is_none() {
            route.real_files = self.doubt(log);
            return route.real_files.is_some();
        } else {
            return false;
        }
        true
    }

    /// Why a compile of the sealed texts may have failed where one of the real files would not.
    fn doubt(&self, log: &str) -> Option<String> {
        let missing = self
            .tree
            .searches
            .iter()
            .map(|(name, _)| name.to_string_lossy());
        let missing: Vec<_> = missing
            .filter(|name| log.contains(&not_found(name)))
            .collect();
        // Some compilers would find it, but the working folder is not on our search path.
        let is_here =
            |name: &str| Path::new(name).is_file() && !is_compiler_header(name.as_bytes());
        if missing.iter().any(|name| is_here(name)) {
            return None;
        } else if let Some(name) = missing.first() {
            return Some(format!("only the compiler has the header {name}"));
        }
        let hides_includes = || {
            let texts = expand::texts(&self.tree);
            texts
                .iter()
                .any(|text| !seal::hidden_includes(&text.bytes).is_empty())
        };
        let is_doubtful = log.contains(UNDECIDED)
            || resolve::is_needed(&self.tree)
            || self.tree.files.iter().any(|file| file.scan.is_ambiguous)
            || hides_includes();
        is_doubtful.then(|| "only the compiler can tell which files it includes".into())
    }

    /// Why a compile by the current route cannot be stored, whatever the files do meanwhile.
    pub fn uncached_reason(&self) -> Option<String> {
        let by_route = || lock(&self.route).uncached_reason(self.is_declared());
        self.digest.clone().err().or_else(by_route)
    }

    /// Checks, after a compile, that the compiler has read what the digest stands for.
    pub fn confirm(&self) -> Result<(), String> {
        self.uncached_reason().map_or(Ok(()), Err)?;
        let Some(declared) = &self.declared else {
            return Ok(());
        };
        let again = Self::new(self.sources.clone(), self.opaque.clone());
        if !again.is_ok_and(|again| again.declared == self.declared) {
            return Err("a file changed during the build".into());
        }
        match declared
            .shadowing_file(&self.tree)
            .filter(|_| self.reads_more())
        {
            Some(name) => Err(format!(
                "the compiler may have read {} in the working folder",
                name.display()
            )),
            None => Ok(()),
        }
    }

    /// The sources with their includes expanded, as far as that can be done without a compiler.
    pub fn expanded(&self) -> Texts {
        let mut texts = expand::texts(&self.tree);
        for text in texts.iter_mut() {
            seal::include_compiler_headers(text);
        }
        texts
    }

    /// The whole program as one text, which needs no other file and no define.
    pub fn one_text(&self) -> Result<Vec<u8>> {
        let text = match &lock(&self.route).real_files {
            Some(reason) => Err(reason.clone()),
            None => expand::one_text(Style::Compact, &self.tree).map(|compact| {
                // The plain text assumes nothing about guards, so it is worth some repeats.
                let plain = expand::one_text(Style::Plain, &self.tree).ok();
                let is_small = |it: &Text| it.bytes.len() <= 2 * compact.bytes.len();
                plain.filter(is_small).unwrap_or(compact)
            }),
        };
        let refuse =
            |reason| Error::Invalid(format!("the program cannot be made one text: {reason}"));
        let mut text = text.map_err(refuse)?;
        seal::include_compiler_headers(&mut text);
        Ok(text.bytes)
    }

    /// Its defines on one line, such as `FAST N=4 T=float`.
    pub fn describe_defines(&self) -> String {
        self.sources.defines.describe()
    }

    /// The messages of a compiler's log that name a place, once each.
    pub fn diagnostics(&self, log: &str) -> Vec<Diagnostic> {
        let mut found = log::parse(log);
        if !found.is_empty() {
            log::locate(
                &mut found,
                &self.sources,
                &self.tree,
                &expand::texts(&self.tree),
            );
        }
        found
    }
}

impl Route {
    /// The first that is not sure to fail.
    fn first(tree: &Tree, opaque: Option<String>) -> Self {
        let uses = |file: &File, what| format!("{} uses {what}", file.shown());
        let surely_read = tree.surely_read();
        let undecided = (surely_read.iter())
            .find(|file| file.unconditional_edits().any(Edit::is_undecided))
            .map(|file| uses(file, "an include that only the compiler can resolve, such as one named by a macro of its own"));
        let unreadable =
            (tree.files.iter()).find_map(|file| Some(uses(file, file.scan.unreadable?)));
        let timed =
            (surely_read.iter()).find(|file| file.scan.mentions.clock && file.surely_reads_clock());
        Self {
            real_files: opaque.or(unreadable).or(undecided),
            clock: timed.map(|file| uses(file, "the time or the date")),
        }
    }

    /// `is_declared` says that the key covers the files given to `depends_on`.
    fn uncached_reason(&self, is_declared: bool) -> Option<String> {
        let undeclared = self.real_files.as_ref().filter(|_| !is_declared);
        self.clock.clone().or(undeclared.map(|reason| {
            format!("{reason}; declare what it may read (`depends_on`, `--depends-on`) to cache it")
        }))
    }
}
