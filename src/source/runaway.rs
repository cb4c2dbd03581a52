//! Refuses a tree that is sure to go past the limits, whatever its conditions come to.

use super::input::{MAX_BYTES, MAX_DEPTH};
use super::scan::{Kind, Scan};
use super::tree::{File, Tree, too_deep};
use crate::error::Result;

pub(super) fn check(tree: &Tree) -> Result<()> {
    let mut sizes = vec![Size::Unknown; tree.files.len()];
    for at in 0..sizes.len() {
        certain_size(&tree.files, at, 0, &mut sizes)?;
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Size {
    Unknown,
    BeingMeasured,
    Known { bytes: usize, height: usize },
}

/// The bytes and the depth that a file expands to through includes with no condition on them.
fn certain_size(
    files: &[File],
    at: usize,
    depth: usize,
    sizes: &mut [Size],
) -> Result<(usize, usize)> {
    let file = &files[at];
    match sizes[at] {
        Size::Known { bytes, height } => return Ok((bytes, height)),
        Size::BeingMeasured => {
            return Err(
                file.refuse("it includes itself, and no guard or condition stops it".into())
            );
        }
        Size::Unknown if depth > MAX_DEPTH => return Err(too_deep(file)),
        Size::Unknown => sizes[at] = Size::BeingMeasured,
    }
    let (mut bytes, mut height) = (file.text.len(), 0);
    let mut includes = file.includes.iter();
    for directive in &file.scan.directives {
        if let Kind::Include { .. } = directive.kind
            && let Some(&Ok(target)) = includes.next()
            && let Scan {
                opaque: None,
                once: false,
                ..
            } = files[target].scan
            && directive.depth == 0
        {
            let (more, below) = certain_size(files, target, depth + 1, sizes)?;
            (bytes, height) = (bytes + more, height.max(below + 1));
        }
        if bytes > MAX_BYTES {
            return Err(file.refuse("it expands to more than 64 MiB of source".into()));
        }
    }
    if height > MAX_DEPTH {
        return Err(too_deep(file));
    }
    sizes[at] = Size::Known { bytes, height };
    Ok((bytes, height))
}
