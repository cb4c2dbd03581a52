//! The entry format, version 1. `docs/cache.md` describes it.

use std::io::{self, BufReader, Read, Take};

use super::Key;
use crate::hash::{self, Hasher};
use crate::signature::{Kind, Param, Signature};

const MAGIC: &[u8; 8] = b"oclkit\0\n";
const VERSION: u32 = 1;
const HEADER: usize = 8 + 4 + 8 + 32;
const MAX_LENGTH: u64 = 1 << 30;

/// One program's result on one device.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Entry {
    /// The program's and the device's names, for people.
    pub program: String,
    pub device: String,
    /// Drivers lose the log and the signatures with the source.
    pub log: String,
    pub kernels: Vec<Signature>,
    /// The form that is nearly free to save.
    pub portable: Vec<u8>,
    /// Machine code, if it was asked for and the portable form is not that already.
    pub native: Vec<u8>,
}

impl Entry {
    pub fn encode(&self, key: &Key) -> Vec<u8> {
        fn count(out: &mut Vec<u8>, count: usize) {
            out.extend_from_slice(&(count as u64).to_le_bytes());
        }
        fn field(out: &mut Vec<u8>, text: &str) {
            count(out, text.len());
            out.extend_from_slice(text.as_bytes());
        }
        let mut bytes = vec![0; HEADER];
        let out = &mut bytes;
        out.extend_from_slice(&key.0);
        field(out, &self.program);
        field(out, &self.device);
        field(out, &self.log);
        count(out, self.kernels.len());
        for kernel in &self.kernels {
            field(out, &kernel.name);
            count(out, kernel.params.len());
            for param in &kernel.params {
                out.push(param.kind as u8);
                field(out, &param.type_name);
                field(out, &param.name);
            }
        }
        count(out, self.portable.len());
        count(out, self.native.len());
        out.extend_from_slice(&hash::bytes(&out[HEADER..]));
        out.extend_from_slice(&self.portable);
        out.extend_from_slice(&self.native);
        let (length, digest) = (out.len() as u64, hash::bytes(&out[HEADER..]));
        let header: [&[u8]; 4] = [
            MAGIC,
            &VERSION.to_le_bytes(),
            &length.to_le_bytes(),
            &digest,
        ];
        out[..HEADER].copy_from_slice(&header.concat());
        bytes
    }
}

fn damaged<T>(how: &str) -> io::Result<T> {
    Err(io::Error::new(
        io::ErrorKind::InvalidData,
        String::from(how),
    ))
}

/// The start of an entry, up to its binaries. It has a checksum of its own, so
/// that a program which is never used costs no more than this.
pub(crate) struct Index<R> {
    /// With empty binaries.
    pub entry: Entry,
    lengths: [u64; 2],
    checksum: Vec<u8>,
    rest: Body<R>,
}

impl<R: Read> Index<R> {
    pub fn read(mut file: R, length: u64, key: &Key) -> io::Result<Self> {
        let mut header = [0; HEADER];
        if file.read_exact(&mut header).is_err() || header[..8] != *MAGIC {
            return damaged("it has no header");
        } else if header[8..12] != VERSION.to_le_bytes() {
            return damaged("its format is of another release");
        } else if header[12..20] != length.to_le_bytes() || length > MAX_LENGTH {
            return damaged("its length is wrong");
        }
        let mut body = Body {
            file: BufReader::new(file).take(length.saturating_sub(HEADER as u64)),
            hasher: Hasher::default(),
        };
        let Some((owner, entry, lengths)) = body.index() else {
            return damaged("its fields are malformed");
        };
        let expected = body.hasher.clone().finish();
        if body.bytes(32).as_deref() != Some(&expected) {
            return damaged("its index's checksum is wrong");
        } else if *owner != key.0[..] {
            return damaged("it belongs to another key");
        } else if lengths[0].checked_add(lengths[1]) != Some(body.file.limit()) {
            return damaged("its binaries' lengths are wrong");
        }
        Ok(Self {
            entry,
            lengths,
            checksum: header[20..].into(),
            rest: body,
        })
    }

    pub fn has_native(&self) -> bool {
        self.lengths[1] > 0
    }

    pub fn with_binaries(mut self) -> io::Result<Entry> {
        let (rest, [portable, native]) = (&mut self.rest, self.lengths);
        match (rest.bytes(portable), rest.bytes(native)) {
            (Some(portable), Some(native)) if self.rest.hasher.finish()[..] == *self.checksum => {
                Ok(Entry {
                    portable,
                    native,
                    ..self.entry
                })
            }
            _ => damaged("its checksum is wrong"),
        }
    }
}

/// Reads each field straight into its place and hashes it, so that no binary is copied.
struct Body<R> {
    file: Take<BufReader<R>>,
    hasher: Hasher,
}

impl<R: Read> Body<R> {
    fn fill(&mut self, bytes: &mut [u8]) -> Option<()> {
        self.file.read_exact(bytes).ok()?;
        self.hasher.bytes(bytes);
        Some(())
    }

    fn bytes(&mut self, length: u64) -> Option<Vec<u8>> {
        let mut bytes = vec![0; (length <= self.file.limit()).then_some(length as usize)?];
        self.fill(&mut bytes)?;
        Some(bytes)
    }

    /// A little-endian number of this many bytes.
    fn number(&mut self, size: usize) -> Option<u64> {
        let mut bytes = [0; 8];
        self.fill(&mut bytes[..size])?;
        Some(u64::from_le_bytes(bytes))
    }

    fn text(&mut self) -> Option<String> {
        let length = self.number(8)?;
        String::from_utf8(self.bytes(length)?).ok()
    }

    fn kernel(&mut self) -> Option<Signature> {
        let (name, mut params) = (self.text()?, Vec::new());
        for _ in 0..self.number(8)? {
            params.push(Param {
                kind: Kind::from_number(self.number(1)? as u8)?,
                type_name: self.text()?,
                name: self.text()?,
            });
        }
        Some(Signature { name, params })
    }

    /// The key, the entry without its binaries, and their lengths.
    fn index(&mut self) -> Option<(Vec<u8>, Entry, [u64; 2])> {
        let key = self.bytes(32)?;
        let mut entry = Entry {
            program: self.text()?,
            device: self.text()?,
            log: self.text()?,
            ..Entry::default()
        };
        for _ in 0..self.number(8)? {
            entry.kernels.push(self.kernel()?);
        }
        Some((key, entry, [self.number(8)?, self.number(8)?]))
    }
}
