//! What one compile is given. Where the compiler must find files itself, it gets the real ones.

use std::fs;
use std::path::{Path, PathBuf};

use super::expand::{Text, Texts};
use super::input::Sources;
use super::tree::{File, Place, Tree, file_name, folder_of, normal};
use crate::error::{At, Result};
use crate::scratch::{self, Scratch};

#[derive(Default)]
pub(crate) struct Stage {
    pub texts: Texts,
    /// `-I` options.
    pub flags: Vec<String>,
    /// Folders in the scratch folder, and what each stands for, as a log would begin their files.
    aliases: Vec<[String; 2]>,
    scratch: Option<Scratch>,
}

impl From<Texts> for Stage {
    fn from(texts: Texts) -> Self {
        Self {
            texts,
            ..Self::default()
        }
    }
}

impl Stage {
    pub(super) fn with_real_files(sources: &Sources, tree: &Tree) -> Result<Self> {
        let mut stage = Self::default();
        stage.real_files(sources, tree)?;
        Ok(stage)
    }

    /// A log with the author's paths in place of the scratch folder's.
    pub fn restore(&self, log: &str) -> String {
        let mut log = String::from(log);
        for [alias, real] in &self.aliases {
            log = log.replace(alias.as_str(), real);
        }
        log
    }

    /// Sets up the folders, and a main text that includes the sources.
    fn real_files(&mut self, sources: &Sources, tree: &Tree) -> Result<()> {
        if !sources.headers.is_empty() {
            let memory = &self.alias(Path::new(""))?;
            for (name, text) in &sources.headers {
                let path = &memory.join(normal(Path::new(name)).unwrap_or_default());
                fs::create_dir_all(folder_of(path)).at(path)?;
                fs::write(path, text).at(path)?;
            }
            // A source in memory finds the headers beside it first.
            for &at in &tree.roots {
                if let Place::Memory(name) = &tree.files[at].place
                    && let Some(folder) = normal(folder_of(Path::new(name)))
                    && !folder.is_empty()
                {
                    self.search(&memory.join(&folder))?;
                }
            }
            self.search(memory)?;
        }
        for folder in &sources.folders {
            self.search(folder)?;
        }
        self.texts.main = including(tree, &mut |file, path| {
            let name = file_name(path);
            if memchr::memchr3(b'"', b'\n', b'\r', name.as_bytes()).is_some() {
                return Err(file.refuse("a compiler cannot open a file with this name".into()));
            }
            let folder = self.plain(folder_of(path))?;
            let folder = folder.trim_start_matches('"').trim_end_matches('"');
            Ok(format!("#include \"{folder}/{name}\""))
        })?;
        Ok(())
    }

    fn search(&mut self, folder: &Path) -> Result<()> {
        let folder = self.plain(folder)?;
        self.flags.push(format!("-I {folder}"));
        Ok(())
    }

    /// A new path in the scratch folder, to stand for `real`.
    fn alias(&mut self, real: &Path) -> Result<PathBuf> {
        let scratch = match &mut self.scratch {
            Some(scratch) => scratch,
            none => none.insert(Scratch::new()?),
        };
        let alias = scratch.path().join(self.aliases.len().to_string());
        let shown = |folder: &Path| folder.join("").to_string_lossy().into_owned();
        self.aliases.push([shown(&alias), shown(real)]);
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
            Ok(link.to_string_lossy().into_owned())
        }
        #[cfg(not(unix))]
        Ok(format!("\"{}\"", folder.display()))
    }
}

/// Texts with the same lines as those of a stage with real files, for which no file is written.
pub(super) fn line_map(tree: &Tree) -> Texts {
    Texts {
        main: including(tree, &mut |_, _| Ok(String::new())).unwrap_or_default(),
        headers: Vec::new(),
    }
}

/// The sources that are in memory, and the line that `include` makes for each of the others.
fn including(tree: &Tree, include: &mut dyn FnMut(&File, &Path) -> Result<String>) -> Result<Text> {
    let mut main = Text::default();
    for &at in &tree.roots {
        let file = &tree.files[at];
        main.mark(tree, at, 1);
        match &file.place {
            Place::Disk(path) if path.is_file() => main.line(&include(file, path)?),
            // We have emptied a pipe, so the compiler cannot read it.
            Place::Disk(_) | Place::Memory(_) => main.push(&file.text),
        }
    }
    Ok(main)
}
