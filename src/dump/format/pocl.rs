//! PoCL's `poclbin` archive: the program's bitcode, and a shared library for each kernel.

use super::bitcode;
use crate::dump::data::Dump;
use crate::dump::listing::{Functions, Listing};
use crate::dump::objdump::{self, CPU};
use crate::env;
use crate::vendor::pocl::archive::{self, Archive};
use crate::vendor::pocl::{SPECIALISE, specialised_name};

/// The folder of the code that serves every work-group size.
const GENERAL: &str = "0-0-0";
const GENERAL_REMARKS: [&str; 2] = [
    "This is PoCL's code for any work-group size. A launch runs a copy made for its size:",
    "`oclkit dump --work-group 64` lists the one for 64x1x1.",
];

pub(super) fn is(binary: &[u8]) -> bool {
    archive::is_archive(binary)
}

pub(super) fn decode(binary: &[u8], dump: &mut Dump) -> Result<(), String> {
    let archive = Archive::parse(binary);
    if let Some(file) = archive.files.iter().find(|file| file.path == "/program.bc") {
        let decoded = bitcode::decode(file.bytes, dump);
        dump.or_note(decoded);
    }
    let libraries =
        archive.files.iter().filter_map(
            |file| match file.path.split('/').collect::<Vec<_>>()[..] {
                ["", _, size, name] if name.ends_with(".so") => {
                    Some((file.kernel?, size, file.bytes))
                }
                _ => None,
            },
        );
    // The binary also has code for each size that was ever launched, which would make dumps differ.
    let asked = env::text(SPECIALISE).unwrap_or_default();
    for (kernel, size, bytes) in libraries.clone() {
        let has_copy = |name: &String| libraries.clone().any(|l| (l.0, l.1) == (kernel, name));
        let specialised = dump.specialised.get(kernel).copied();
        let listed = specialised.map(specialised_name).filter(has_copy);
        let added = if size == listed.as_deref().unwrap_or(GENERAL) {
            add_listing(kernel, listed.and(specialised), bytes, dump)
        } else if asked.split(',').any(|asked| asked == size) {
            add_variant(kernel, size, bytes, dump)
        } else {
            continue;
        };
        dump.or_note(added);
    }
    if archive.complete {
        return Ok(());
    }
    Err("the PoCL binary is malformed or of an unknown version; binary.bin holds it raw".into())
}

/// Lists the code in a kernel's shared library, which is for work-groups of this size, or of any.
fn add_listing(
    name: &str,
    size: Option<[u64; 3]>,
    library: &[u8],
    dump: &mut Dump,
) -> Result<(), String> {
    let Some(kernel) = dump.kernel(name) else {
        return Ok(());
    };
    let functions = objdump::cpu(library)?;
    let mut listing = launched(name, &functions)?;
    listing.remarks = match size {
        Some([x, y, z]) => vec![format!(
            "This is PoCL's copy for work-groups of {x}x{y}x{z}, in a small grid with no offset."
        )],
        None => GENERAL_REMARKS.map(String::from).into(),
    };
    let has_lines = listing.has_lines();
    kernel.listing = Some(listing);
    // PoCL 3 keeps source lines only in the copy that takes its arguments one by one.
    if !has_lines
        && let Some(copy) = Listing::new(&CPU, &functions, &[&format!("_pocl_kernel_{name}")])
        && copy.has_lines()
    {
        kernel.merge_source_lines(copy);
    }
    Ok(())
}

fn add_variant(name: &str, size: &str, library: &[u8], dump: &mut Dump) -> Result<(), String> {
    if let Some(kernel) = dump.kernel(name) {
        let listing = launched(name, &objdump::cpu(library)?)?;
        kernel.variants.insert(size.into(), listing);
    }
    Ok(())
}

/// The function that a launch calls. The library's other entries are copies of it.
fn launched(name: &str, functions: &Functions) -> Result<Listing, String> {
    let listing = Listing::new(
        &CPU,
        functions,
        &[&format!("_pocl_kernel_{name}_workgroup")],
    );
    listing.ok_or_else(|| format!("PoCL's library for `{name}` is malformed"))
}
