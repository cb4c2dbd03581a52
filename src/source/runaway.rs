//! Keeps from the compiler what is sure to go past the limits once it is included.

use super::input::{MAX_BYTES, MAX_DEPTH};
use super::tree::{Edit, File, Tree};
use crate::error::Result;

/// Refuses a source that runs away. An include of such a header becomes an error, which
/// matters only if its branch is live.
pub(super) fn check(tree: &mut Tree) -> Result<()> {
    let mut measurer = Measurer {
        files: &tree.files,
        sizes: vec![None; tree.files.len()],
        may_hide_once: tree.may_hide_once(),
    };
    let runaways: Vec<_> = (0..tree.files.len())
        .map(|file| {
            measurer
                .measure(file, 0)
                .err()
                .map(|runaway| runaway.describe(file))
        })
        .collect();
    if let Some((file, problem)) = tree.roots.iter().find_map(|&root| runaways[root]) {
        return Err(tree.files[file].refuse(problem));
    }
    let messages: Vec<_> = (runaways.into_iter())
        .map(|found| found.map(|(file, problem)| format!("{}: {problem}", tree.files[file].name)))
        .collect();
    for edit in tree
        .files
        .iter_mut()
        .flat_map(|file| file.edits.values_mut())
    {
        for target in edit.targets_mut() {
            if let Some(message) = target
                .as_ref()
                .ok()
                .and_then(|&file| messages[file].clone())
            {
                *target = Err(message);
            }
        }
    }
    Ok(())
}

/// What a file expands to through includes with no condition on them.
#[derive(Clone, Copy)]
struct Size {
    bytes: usize,
    depth: usize,
}

#[derive(Clone, Copy)]
enum Runaway {
    Cycle(usize),
    TooLarge(usize),
    TooDeep,
}

impl Runaway {
    /// The file at fault and its problem, where this was found by measuring the file `start`.
    fn describe(self, start: usize) -> (usize, &'static str) {
        match self {
            Self::Cycle(file) => (
                file,
                "it includes itself, and no guard or condition stops it",
            ),
            Self::TooLarge(file) => (file, "it expands to more than 64 MiB of source"),
            Self::TooDeep => (start, "includes nest more than 200 deep"),
        }
    }
}

struct Measurer<'a> {
    files: &'a [File],
    sizes: Vec<Option<Result<Size, Runaway>>>,
    may_hide_once: bool,
}

impl Measurer<'_> {
    /// Measures a file that is included at this depth.
    fn measure(&mut self, file: usize, depth: usize) -> Result<Size, Runaway> {
        let size = match self.sizes[file] {
            Some(known) => known,
            None if depth > MAX_DEPTH => Err(Runaway::TooDeep),
            None => {
                self.sizes[file] = Some(Err(Runaway::Cycle(file)));
                let size = self.add_up(file, depth);
                // Being too deep here does not mean that it is wherever it is included.
                self.sizes[file] = Some(size).filter(|size| !matches!(size, Err(Runaway::TooDeep)));
                size
            }
        }?;
        (depth + size.depth <= MAX_DEPTH)
            .then_some(size)
            .ok_or(Runaway::TooDeep)
    }

    fn add_up(&mut self, index: usize, depth: usize) -> Result<Size, Runaway> {
        let file = &self.files[index];
        let mut size = Size {
            bytes: file.text.len(),
            depth: 0,
        };
        for (directive, edit) in file.edited() {
            if let (0, &Edit::Include(Ok(target))) = (directive.depth, edit)
                && !self.files[target].scan.once
                && !self.may_hide_once
            {
                let included = self.measure(target, depth + 1)?;
                size.bytes += included.bytes;
                size.depth = size.depth.max(included.depth + 1);
            }
            if size.bytes > MAX_BYTES {
                return Err(Runaway::TooLarge(index));
            }
        }
        Ok(size)
    }
}
