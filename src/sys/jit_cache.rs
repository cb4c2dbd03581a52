//! Finds the machine code that NVIDIA's driver made from some PTX.
//!
//! No call gives it out, but the driver keeps it in a cache on disk. An entry there is a
//! header, a key (the driver's date, the PTX, a NUL, the assembler's options) and a cubin.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::collections::split;
use crate::env;

/// A version of four bytes, then the key's length, the cubin's and a hash, of eight each.
const HEADER: usize = 28;
/// More than a key holds beside its PTX.
const KEY_EXTRA: u64 = 4096;

/// The build options that reach NVIDIA's assembler, so that one PTX has several cubins.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Jit {
    pub max_registers: Option<usize>,
    pub level: Option<usize>,
}

impl Jit {
    /// Reads OpenCL build options. Also returns those of NVIDIA's whose effect is not known.
    pub fn of(options: &str) -> (Self, Vec<&str>) {
        let (mut jit, mut unknown) = (Self::default(), Vec::new());
        for word in options.split(' ') {
            match word.split_once('=').unwrap_or((word, "")) {
                ("-cl-nv-maxrregcount", value) => jit.max_registers = value.parse().ok(),
                ("-cl-nv-opt-level", value) => jit.level = value.parse().ok(),
                ("-cl-opt-disable", _) => jit.level = Some(0),
                ("-cl-nv-verbose" | "-nv-line-info", _) => {}
                (name, _) if name.contains("-nv-") => unknown.push(word),
                _ => {}
            }
        }
        (jit, unknown)
    }

    /// The cubins for this PTX in the driver's cache. Options that we do not read make several.
    pub fn find(self, ptx: &[u8]) -> Vec<Vec<u8>> {
        let default = || match cfg!(windows) {
            true => Some(dirs::config_dir()?.join("NVIDIA/ComputeCache")),
            false => Some(dirs::home_dir()?.join(".nv/ComputeCache")),
        };
        let cache = env::path("CUDA_CACHE_PATH").or_else(default);
        match cache {
            Some(cache) => self.find_in(&cache, ptx),
            None => Vec::new(),
        }
    }

    fn find_in(self, cache: &Path, ptx: &[u8]) -> Vec<Vec<u8>> {
        // A program's binary ends in two NULs, where the key has one.
        let ptx = &ptx[..memchr::memchr(0, ptx).map_or(ptx.len(), |at| at + 1)];
        let mut found = Vec::new();
        self.search(cache, 3, ptx, &mut found);
        found
    }

    /// Looks in the entries that lie this many levels down.
    fn search(self, path: &Path, levels: u8, ptx: &[u8], found: &mut Vec<Vec<u8>>) -> Option<()> {
        if levels > 0 {
            for inside in path.read_dir().ok()? {
                self.search(&inside.ok()?.path(), levels - 1, ptx, found);
            }
            return Some(());
        }
        let (mut file, mut entry) = (File::open(path).ok()?, vec![0; HEADER]);
        file.read_exact(&mut entry).ok()?;
        // The cache can hold gigabytes, so an entry is read only if its key's length fits.
        if number(&entry, 4)?.checked_sub(ptx.len() as u64)? < KEY_EXTRA {
            file.read_to_end(&mut entry).ok()?;
            found.push(self.cubin(&entry, ptx)?.to_vec());
        }
        Some(())
    }

    /// The entry's cubin, if it was made from this PTX with these options.
    pub fn cubin<'a>(self, entry: &'a [u8], ptx: &[u8]) -> Option<&'a [u8]> {
        let length = usize::try_from(number(entry, 4)?).ok()?;
        let (key, cubin) = entry.get(HEADER..)?.split_at_checked(length)?;
        let options = &key[memchr::memmem::find(key, ptx)? + ptx.len()..];
        let value = |name| {
            let words = split(str::from_utf8(options).ok()?, ' ');
            let at = words.iter().position(|word| *word == name)?;
            words.get(at + 1)?.parse().ok()
        };
        let theirs = Self {
            max_registers: value("--maxrregcount"),
            level: value("--opt-level"),
        };
        let is_whole = number(entry, 12) == Some(cubin.len() as u64);
        // `cuLink` leaves objects here, of ELF type 1.
        let is_executable = cubin.starts_with(b"\x7fELF") && cubin.get(16) == Some(&2);
        (theirs == self && is_whole && is_executable).then_some(cubin)
    }
}

fn number(entry: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*entry.get(at..)?.first_chunk()?))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_the_entry_with_the_same_ptx_and_options_is_taken() {
        let cache = tempfile::tempdir().unwrap();
        let entries = [
            ("ptx a\0 -pic=false", 2),
            ("ptx a\0 --maxrregcount 32 -pic=false", 2),
            ("ptx a\0 --opt-level 0 -pic=false", 2),
            ("ptx b\0 --compile-only", 1),
        ];
        for (at, (key, kind)) in entries.into_iter().enumerate() {
            let key = format!("Jul 7 HOST64sm_90{key}");
            let cubin = [&b"\x7fELF"[..], &[0; 12], &[kind, at as u8]].concat();
            let sizes = [key.len() as u64, cubin.len() as u64, 0].map(u64::to_le_bytes);
            let entry = [&b"A\0\0\0"[..], &sizes.concat(), key.as_bytes(), &cubin].concat();
            let folder = cache.path().join(format!("{at}/f"));
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join("cut"), &entry[..entry.len() - 1]).unwrap();
            fs::write(folder.join("whole"), entry).unwrap();
        }
        let find = |options, ptx: &str| {
            let cubin = Jit::of(options).0.find_in(cache.path(), ptx.as_bytes());
            assert!(cubin.len() < 2);
            cubin.first().map(|cubin| cubin[17])
        };
        assert_eq!(find("-w -cl-nv-verbose", "ptx a\0\0"), Some(0));
        assert_eq!(find("-cl-nv-maxrregcount=32", "ptx a\0"), Some(1));
        assert_eq!(find("-cl-opt-disable", "ptx a\0"), Some(2));
        assert_eq!(find("-cl-nv-maxrregcount=40", "ptx a\0"), None);
        assert_eq!(find("", "ptx b\0"), None);
        assert_eq!(Jit::of("-w -cl-nv-new=1").1, ["-cl-nv-new=1"]);
    }
}
