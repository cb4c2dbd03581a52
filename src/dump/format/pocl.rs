//! PoCL's `poclbin` archive: the program's bitcode, then a record for each
//! kernel that ends with its shared libraries.

use super::{Dump, bitcode};
use crate::dump::elf::Elf;
use crate::dump::listing::Listing;
use crate::dump::objdump;
use crate::env;

/// The folder of the code that serves every work-group size.
const GENERAL: &str = "0-0-0";
/// Asks PoCL to put code for certain work-group sizes in the binary.
const SIZES: &str = "POCL_BINARY_SPECIALIZE_WG";
/// The first file's name, after its length.
const FIRST_NAME: &[u8] = b"\x0b\0\0\0/program.bc";
const REMARKS: [&str; 2] = [
    "This is PoCL's code for any work-group size. A launch runs a copy made for its size:",
    "dump with POCL_BINARY_SPECIALIZE_WG=64-1-1-goffs0-smallgrid to add the one for 64x1x1.",
];

pub(super) fn is(binary: &[u8]) -> bool {
    binary.starts_with(b"poclbin\0")
}

pub(super) fn decode(binary: &[u8], dump: &mut Dump) -> Result<(), String> {
    // The binary also has code for each size that was ever launched, which would make dumps differ.
    let asked = env::text(SIZES).unwrap_or_default();
    let mut files = Vec::new();
    let complete = read(binary, &mut files).is_some();
    for &(path, bytes) in &files {
        let path = String::from_utf8_lossy(path);
        let decoded = match path.split('/').collect::<Vec<_>>()[..] {
            ["", "program.bc"] => bitcode::decode(bytes, dump),
            ["", _kernel, size, file]
                if file.ends_with(".so")
                    && (size == GENERAL || asked.split(',').any(|asked| asked == size)) =>
            {
                library(size, bytes, dump)
            }
            _ => Ok(()),
        };
        dump.or_note(decoded);
    }
    if complete {
        return Ok(());
    }
    Err("the PoCL binary is malformed or of an unknown version; binary.bin holds it raw".into())
}

/// The program's bitcode, which is the archive's first file.
pub(crate) fn bitcode(archive: &[u8]) -> Option<&[u8]> {
    let mut rest = Reader(&archive[memchr::memmem::find(archive, FIRST_NAME)?..]);
    let (_name, bytes) = (rest.string()?, rest.string()?);
    bitcode::is(bytes).then_some(bytes)
}

/// Adds the code in one kernel's shared library, which is for work-groups of this `size`.
fn library(size: &str, bytes: &[u8], dump: &mut Dump) -> Result<(), String> {
    // PoCL 7 shortens a long name in the library's path, so it is taken from the entry point.
    let name = Elf::parse(bytes)?
        .symbols()
        .iter()
        .filter_map(|symbol| {
            symbol
                .name
                .strip_prefix("_pocl_kernel_")?
                .strip_suffix("_workgroup")
        })
        .max_by_key(|name| name.len())
        .ok_or("one of PoCL's libraries is malformed: it has no kernel")?;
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

type File<'a> = (&'a [u8], &'a [u8]);

/// Adds the paths and contents of the files that can be read. `Some` says that that is all of them.
fn read<'a>(binary: &'a [u8], files: &mut Vec<File<'a>>) -> Option<()> {
    let kernels = Reader(binary.get(20..)?).length(4)?;
    // The header's length varies with the version. The size of the program's files
    // comes after it, and then the first of them.
    let first = memchr::memmem::find(binary, FIRST_NAME)?;
    let mut rest = Reader(binary.get(first.checked_sub(8)?..)?);
    let size = rest.length(8)?;
    Reader(rest.take(size)?).files(files)?;
    for _ in 0..kernels {
        let (record, size) = (rest.length(8)?, rest.length(8)?);
        let record = rest.take(record.checked_sub(16)?)?;
        Reader(&record[record.len().checked_sub(size)?..]).files(files)?;
    }
    Some(())
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        let taken = self.0.get(..count)?;
        self.0 = &self.0[count..];
        Some(taken)
    }

    /// A little-endian number of this many bytes.
    fn length(&mut self, size: usize) -> Option<usize> {
        let mut bytes = [0; 8];
        bytes[..size].copy_from_slice(self.take(size)?);
        u64::from_le_bytes(bytes).try_into().ok()
    }

    fn string(&mut self) -> Option<&'a [u8]> {
        let length = self.length(4)?;
        self.take(length)
    }

    fn files(mut self, files: &mut Vec<File<'a>>) -> Option<()> {
        while !self.0.is_empty() {
            files.push((self.string()?, self.string()?));
        }
        Some(())
    }
}
