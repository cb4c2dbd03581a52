//! PoCL's `poclbin` archive: the program's bitcode, and a shared library for each kernel.

use super::bitcode;
use crate::dump::data::Dump;
use crate::dump::listing::Listing;
use crate::dump::objdump;
use crate::env;
use crate::vendor::pocl::archive::{self, Archive};

/// The folder of the code that serves every work-group size.
const GENERAL: &str = "0-0-0";
/// Asks PoCL to put code for certain work-group sizes in the binary.
const SIZES: &str = "POCL_BINARY_SPECIALIZE_WG";
const REMARKS: [&str; 2] = [
    "This is PoCL's code for any work-group size. A launch runs a copy made for its size:",
    "dump with POCL_BINARY_SPECIALIZE_WG=64-1-1-goffs0-smallgrid to add the one for 64x1x1.",
];

pub(super) fn is(binary: &[u8]) -> bool {
    archive::is_archive(binary)
}

pub(super) fn decode(binary: &[u8], dump: &mut Dump) -> Result<(), String> {
    // The binary also has code for each size that was ever launched, which would make dumps differ.
    let asked = env::text(SIZES).unwrap_or_default();
    let is_wanted = |size| size == GENERAL || asked.split(',').any(|asked| asked == size);
    let archive = Archive::parse(binary);
    for file in &archive.files {
        let decoded = match (file.kernel, &file.path.split('/').collect::<Vec<_>>()[..]) {
            (None, ["", "program.bc"]) => bitcode::decode(file.bytes, dump),
            (Some(kernel), &["", _, size, name]) if name.ends_with(".so") && is_wanted(size) => {
                add_library(kernel, size, file.bytes, dump)
            }
            _ => Ok(()),
        };
        dump.or_note(decoded);
    }
    if archive.complete {
        return Ok(());
    }
    Err("the PoCL binary is malformed or of an unknown version; binary.bin holds it raw".into())
}

/// Adds the code in one kernel's shared library, which is for work-groups of this `size`.
fn add_library(name: &str, size: &str, bytes: &[u8], dump: &mut Dump) -> Result<(), String> {
    let Some(kernel) = dump.kernel(name) else {
        return Ok(());
    };
    let functions = objdump::cpu(bytes)?;
    let list = |entry: String| Listing::new(&objdump::CPU, &functions, &[&entry]);
    // This is what a launch calls. The library's other entries are copies of it.
    let Some(mut listing) = list(format!("_pocl_kernel_{name}_workgroup")) else {
        return Err(format!("PoCL's library for `{name}` is malformed"));
    };
    if size != GENERAL {
        kernel.variants.insert(size.into(), listing);
        return Ok(());
    }
    listing.remarks = REMARKS.to_vec();
    let has_lines = listing.has_lines();
    kernel.listing = Some(listing);
    // PoCL 3 keeps source lines only in the copy that takes its arguments one by one.
    if !has_lines
        && let Some(copy) = list(format!("_pocl_kernel_{name}"))
        && copy.has_lines()
    {
        kernel.merge_source_lines(copy);
    }
    Ok(())
}
