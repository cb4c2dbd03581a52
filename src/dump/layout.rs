//! The names of a dump's files.

use std::collections::HashSet;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::data::{Dump, KernelDump, OPTIONS};
use super::listing::Listing;

pub(super) const MANIFEST: &str = "manifest.json";
/// It is text, but it differs whenever a binary does, so `diff -x '*bin'` should skip it too.
pub(super) const CHECKSUMS: &str = "checksums.bin";
pub(super) const BINARY: &str = "binary.bin";
pub(super) const KERNELS: &str = "kernels";
/// A name is cut after this many bytes.
const MAX_NAME: usize = 100;
/// And the defines after it, after this many.
const MAX_DEFINES: usize = 60;

/// Turns any text into a file name that every system accepts.
fn sanitize(name: &str) -> String {
    let plain: String = name
        .char_indices()
        .take_while(|&(offset, _)| offset < MAX_NAME)
        .map(|(_, c)| {
            if c.is_alphanumeric() || c == '-' {
                c
            } else {
                '_'
            }
        })
        .collect();
    // Windows keeps these names for devices, whatever extension follows.
    match plain.to_ascii_lowercase().as_bytes() {
        b"" | b"aux" | b"con" | b"nul" | b"prn" => plain + "_",
        [b'c', b'o', b'm', b'0'..=b'9'] | [b'l', b'p', b't', b'0'..=b'9'] => plain + "_",
        _ => plain,
    }
}

/// Defines as the end of a file name. If that cannot spell them out, it ends in a hash of them.
fn defines_suffix(defines: &str) -> String {
    if defines.is_empty() {
        return String::new();
    }
    let keep = |c: char| c.is_ascii_alphanumeric() || " -=".contains(c);
    let plain = defines.chars().take(MAX_DEFINES);
    let mut plain: String = plain.map(|c| if keep(c) { c } else { '_' }).collect();
    if plain != defines {
        plain += &hash_suffix(defines.as_bytes());
    }
    format!("+{}", plain.replace(' ', "+"))
}

fn hash_suffix(whole: &[u8]) -> String {
    format!("-{}", hex::encode(&Sha256::digest(whole)[..4]))
}

/// The path of a listing in its dump.
pub(super) fn kernel_file(stem: &str, listing: &Listing) -> String {
    format!("{KERNELS}/{stem}.{}", listing.syntax.extension)
}

/// Whether this is the name of a file that a dump may have beside its manifest.
pub(super) fn is_program_file(name: &str) -> bool {
    let (stem, extension) = name.split_once('.').unwrap_or_default();
    // The texts of a linked program begin with `linked0-` and so on.
    let unlinked = stem.rsplit_once('-').filter(|_| stem.starts_with("linked"));
    match (unlinked.map_or(stem, |(_, stem)| stem), extension) {
        ("source", "cl") | ("build", "log") | ("program", "ptx" | "cubin" | "ll" | "spvasm") => {
            true
        }
        (header, "h") => header.starts_with("oclkit_input_"),
        _ => [BINARY, CHECKSUMS, OPTIONS].contains(&name),
    }
}

impl Dump {
    /// The program's name without its extension, then its defines: `k+FAST+N=4`.
    /// A name that is cut ends in a hash of the whole.
    pub(super) fn folder_name(&self) -> String {
        let stem = Path::new(&self.name).file_stem().unwrap_or_default();
        let (mut name, whole) = (sanitize(&stem.to_string_lossy()), stem.as_encoded_bytes());
        if whole.len() > MAX_NAME {
            name += &hash_suffix(whole);
        }
        name + &defines_suffix(&self.defines)
    }

    /// Each kernel, and the stem of its files' names. Stems differ even where case is ignored.
    pub(super) fn kernels_with_stems(&self) -> impl Iterator<Item = (&KernelDump, String)> {
        let mut taken = HashSet::new();
        self.kernels.iter().enumerate().map(move |(index, kernel)| {
            let stem = sanitize(&kernel.name);
            match taken.insert(stem.to_lowercase()) {
                true => (kernel, stem),
                false => (kernel, format!("{stem}+{index}")),
            }
        })
    }

    /// The path and contents of each source, binary and listing.
    pub(super) fn all_files(&self) -> Vec<(String, &[u8])> {
        let mut files: Vec<_> = (self.sources.iter().chain(&self.files))
            .map(|file| (file.name.clone(), file.bytes.as_slice()))
            .collect();
        for (kernel, stem) in self.kernels_with_stems() {
            if let Some(listing) = &kernel.listing {
                files.push((kernel_file(&stem, listing), listing.text.as_bytes()));
            }
            for (suffix, listing) in &kernel.variants {
                let stem = format!("{stem}.{}", sanitize(suffix));
                files.push((kernel_file(&stem, listing), listing.text.as_bytes()));
            }
        }
        files
    }
}
