//! What one compile is given: sealed texts, or the way to the real files.

use std::fs;
use std::mem;
use std::path::{Path, PathBuf};

use super::define::quote;
use super::expand::Style;
use super::input::{Folder, FolderKind, Sources};
use super::search::{Place, file_name, folder_of, for_compiler, normal};
use super::text::{LineMap, Text, Texts};
use super::tree::{File, Tree};
use super::{expand, log, seal};
use crate::error::{At, Result};
use crate::scratch::{self, Scratch};
use crate::writing::write_file;

/// The public fields are plain data, for a compiler in any process. The files that they name
/// last as long as the stage.
#[derive(Default)]
pub(crate) struct Stage {
    pub text: Vec<u8>,
    /// Input headers, each with the name that includes it.
    pub headers: Vec<(String, Vec<u8>)>,
    /// `-I` options.
    pub flags: Vec<String>,
    lines: LineMap,
    /// Words of ours that a log may hold, and the author's words for each.
    aliases: Vec<(String, String)>,
    scratch: Option<Scratch>,
}

impl Stage {
    /// The expanded texts, from which the compiler can reach no file.
    pub(super) fn sealed(
        sources: &Sources,
        tree: &Tree,
        style: Style,
        tag: &str,
        preamble: &[u8],
    ) -> Self {
        let mut texts = expand::texts_in(style, tree);
        let preamble = [&seal::against_files(&mut texts, tree, tag), preamble].concat();
        let problems = tree.problems().into_iter();
        let mut stage = Self {
            aliases: problems
                .map(|problem| (quote(problem), problem.into()))
                .collect(),
            ..Self::default()
        };
        stage.aliases.push((tag.into(), String::new()));
        stage.set_texts(texts, sources, tree, &preamble);
        stage
    }

    /// A text that includes the sources, and the folders in which the compiler is to look.
    pub(super) fn real_files(sources: &Sources, tree: &Tree, preamble: &[u8]) -> Result<Self> {
        let mut stage = Self::default();
        for folder in stage.write_headers(sources, tree)? {
            let folder = stage.plain(&folder)?;
            stage.flags.push(format!("-I {folder}"));
        }
        for Folder { kind, path } in &sources.folders {
            // Not every driver knows the other options, and in this order `-I` finds the same files.
            // The exception is a file in an `-iquote` folder that a `<name>` is meant to pass over.
            let is_passed_over = |(name, found): &(PathBuf, Option<PathBuf>)| {
                path.join(name).is_file() && found.as_ref().is_some_and(|it| *it != path.join(name))
            };
            let option = match kind {
                FolderKind::Quoted if tree.searches.iter().any(is_passed_over) => "-iquote",
                _ => "-I",
            };
            let folder = stage.plain(path)?;
            stage.flags.push(format!("{option} {folder}"));
        }
        let mut main = Text::default();
        for file in tree.roots.iter().map(|&root| &tree.files[root]) {
            main.mark(&file.name, 1);
            match &file.found.place {
                Place::Disk(path) if path.is_file() => main.line(stage.include(file, path)?),
                // We have emptied a pipe, so the compiler cannot read it.
                Place::Disk(_) | Place::Memory(_) => main.push(&file.text),
            }
        }
        let headers = Vec::new();
        stage.set_texts(Texts { main, headers }, sources, tree, preamble);
        Ok(stage)
    }

    /// A compiler's log, with the author's names and line numbers in place of ours.
    pub fn restore(&self, log: &str) -> String {
        let log = log::name_lines(log, &self.lines);
        (self.aliases.iter()).fold(log, |log, (ours, authors)| log.replace(ours, authors))
    }

    /// Whether a scan of the texts finds no include but those that we mean to leave.
    #[cfg(fuzzing)]
    pub fn is_sealed(&self) -> bool {
        use super::scan::{Kind, scan};
        let texts = self
            .headers
            .iter()
            .map(|(_, text)| text)
            .chain([&self.text]);
        let mut directives = texts.flat_map(|text| scan(text).directives);
        directives.all(|directive| match directive.kind {
            Kind::Include(header) => {
                super::search::is_compiler_header(&header.name)
                    || memchr::memmem::find(&header.name, expand::INPUT_HEADER.as_bytes()).is_some()
            }
            Kind::IncludeNext(_) | Kind::MacroInclude | Kind::Unsupported => false,
            _ => true,
        })
    }

    fn set_texts(&mut self, mut texts: Texts, sources: &Sources, tree: &Tree, preamble: &[u8]) {
        let preamble = [preamble, sources.defines.undefine_all().as_bytes()].concat();
        seal::add_preamble(&mut texts.main, tree, &preamble);
        if let Some(&last) = tree.roots.last().filter(|_| sources.starts_with_copy) {
            let lines = tree.files[last].text.split(|&byte| byte == b'\n');
            let comments: Vec<_> = lines.map(|line| [b"//", line, b"\n"].concat()).collect();
            texts.main.prepend(&comments.concat());
        }
        self.lines = mem::take(&mut texts.main.lines);
        self.text = texts.main.bytes;
        self.headers = (texts
            .headers
            .into_iter()
            .map(|text| (text.name, text.bytes)))
        .collect();
    }

    /// Writes the headers that are in memory to files, and returns the folders to search for them.
    fn write_headers(&mut self, sources: &Sources, tree: &Tree) -> Result<Vec<PathBuf>> {
        if sources.headers.is_empty() {
            return Ok(Vec::new());
        }
        let top = self.alias(Path::new(""))?;
        for (name, text) in &sources.headers {
            let path = &top.join(normal(Path::new(name)).unwrap_or_default());
            fs::create_dir_all(folder_of(path)).at(path)?;
            write_file(path, text).at(path)?;
        }
        // A source in memory finds the headers beside it first.
        let beside = tree
            .roots
            .iter()
            .filter_map(|&root| match &tree.files[root].found.place {
                Place::Memory(name) => normal(folder_of(Path::new(name))),
                Place::Disk(_) => None,
            });
        let beside = beside.filter(|folder| !folder.is_empty());
        Ok(beside
            .map(|folder| top.join(folder))
            .chain([top.clone()])
            .collect())
    }

    fn include(&mut self, file: &File, path: &Path) -> Result<String> {
        let name = file_name(path);
        if name.contains(['"', '\n', '\r']) {
            return Err(file.refuse("a compiler cannot open a file with this name"));
        }
        let folder = self.plain(folder_of(path))?;
        Ok(format!("#include \"{}/{name}\"", folder.trim_matches('"')))
    }

    /// A new path in the scratch folder, to stand for `real`.
    fn alias(&mut self, real: &Path) -> Result<PathBuf> {
        let scratch = match &mut self.scratch {
            Some(scratch) => scratch,
            none => none.insert(Scratch::new()?),
        };
        let alias = scratch.path().join(self.aliases.len().to_string());
        // A compiler joins a folder and a name with either of the system's separators.
        let (ours, authors) = (for_compiler(&alias), real.join("").display().to_string());
        let separators = ['/', '\\']
            .into_iter()
            .filter(|&c| std::path::is_separator(c));
        (self.aliases).extend(separators.map(|c| (format!("{ours}{c}"), authors.clone())));
        Ok(alias)
    }

    /// An absolute path to the folder that every driver takes as one word.
    fn plain(&mut self, folder: &Path) -> Result<String> {
        let folder = std::path::absolute(folder).at(folder)?;
        if let Some(plain) = scratch::plain(&folder) {
            return Ok(plain.into());
        }
        // PoCL cannot take a quoted folder, so it gets a link.
        #[cfg(unix)]
        {
            let link = self.alias(&folder)?;
            std::os::unix::fs::symlink(&folder, &link).at(&link)?;
            Ok(link.display().to_string())
        }
        #[cfg(not(unix))]
        Ok(format!("\"{}\"", for_compiler(&folder)))
    }
}
