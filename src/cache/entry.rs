//! The entry format. `docs/cache-format.md` describes it.

use std::io::{self, BufReader, Read, Take};

use serde::{Deserialize, Serialize};

use super::key::Key;
use crate::hash::{self, Digest, Hasher};
use crate::signature::{Kind, Param, Resolved, Signature};

const MAGIC: &[u8; 8] = b"oclkit\0\n";
/// The version that is written. Every earlier one is read.
const VERSION: u32 = 3;
const HEADER: usize = 8 + 4 + 8 + 32;
const MAX_LENGTH: u64 = 1 << 30;

/// One program's result on one device.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Entry {
    pub metadata: Metadata,
    pub binaries: Binaries,
}

/// What a driver cannot tell from the binaries.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Metadata {
    /// The program's name, its defines and the device's name, for people.
    pub program: String,
    pub defines: String,
    pub device: String,
    pub log: String,
    pub kernels: Vec<Signature>,
    /// Whether the compiler has been asked what the names of the arguments' types stand for.
    pub types_resolved: bool,
    /// What the layer of `oclkit run` must repeat to an application, in a format of its own.
    pub answers: String,
    /// The compiler's shared libraries that the key does not cover. Older formats have none.
    pub libraries: Vec<String>,
    /// Whether it was read from an entry of format 1.
    pub is_format_1: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Binaries {
    /// The form that is nearly free to save.
    #[serde(with = "serde_bytes")]
    pub portable: Vec<u8>,
    /// Machine code, where the portable form is not that already.
    #[serde(with = "serde_bytes")]
    pub native: Option<Vec<u8>>,
}

impl Binaries {
    pub fn portable(portable: Vec<u8>) -> Self {
        let native = None;
        Self { portable, native }
    }
}

pub(crate) fn encode(key: &Key, metadata: &Metadata, binaries: &Binaries) -> Vec<u8> {
    let native = binaries.native.as_deref().unwrap_or_default();
    let mut index = Writer(key.0.into());
    index.metadata(metadata);
    index.count(binaries.portable.len() as u64);
    index.count(native.len() as u64);
    let body = [
        &index.0,
        &hash::bytes(&index.0)[..],
        &binaries.portable,
        native,
    ]
    .concat();
    let length = ((HEADER + body.len()) as u64).to_le_bytes();
    let version = VERSION.to_le_bytes();
    [MAGIC, &version[..], &length, &hash::bytes(&body), &body].concat()
}

struct Writer(Vec<u8>);

impl Writer {
    fn count(&mut self, count: u64) {
        self.0.extend(count.to_le_bytes());
    }

    fn text(&mut self, text: &str) {
        self.count(text.len() as u64);
        self.0.extend(text.as_bytes());
    }

    fn metadata(&mut self, metadata: &Metadata) {
        self.text(&metadata.program);
        self.text(&metadata.device);
        self.text(&metadata.log);
        self.count(metadata.kernels.len() as u64);
        for kernel in &metadata.kernels {
            self.text(&kernel.name);
            self.count(kernel.params.len() as u64);
            kernel.params.iter().for_each(|param| self.param(param));
        }
        self.text(&metadata.defines);
        self.0.push(metadata.types_resolved.into());
        self.text(&metadata.answers);
        self.count(metadata.libraries.len() as u64);
        metadata.libraries.iter().for_each(|it| self.text(it));
    }

    fn param(&mut self, param: &Param) {
        self.0.push(param.kind as u8);
        self.text(&param.type_name);
        self.text(&param.name);
        self.0.push(param.read_only.into());
        self.0.push(param.resolved.is_some().into());
        if let Some(resolved) = &param.resolved {
            self.count(resolved.size);
            self.count(resolved.align);
            self.text(resolved.number.as_deref().unwrap_or_default());
        }
    }
}

fn damaged<T>(how: &str) -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::InvalidData, how))
}

/// The start of an entry, up to its binaries. It has a checksum of its own, so
/// that a program which is never used costs no more than this.
pub(crate) struct Index<R> {
    pub metadata: Metadata,
    portable_length: u64,
    native_length: u64,
    checksum: Vec<u8>,
    rest: Reader<R>,
}

impl<R: Read> Index<R> {
    pub fn read(mut file: R, length: u64, key: &Key) -> io::Result<Self> {
        let mut header = [0; HEADER];
        if file.read_exact(&mut header).is_err() || header[..8] != *MAGIC {
            return damaged("it has no header");
        }
        let Some(version) = (1..=VERSION).find(|known| header[8..12] == known.to_le_bytes()) else {
            return damaged("its format is of another release");
        };
        if header[12..20] != length.to_le_bytes() || length > MAX_LENGTH {
            return damaged("its length is wrong");
        }
        let mut rest = Reader {
            file: BufReader::new(file).take(length.saturating_sub(HEADER as u64)),
            hasher: Hasher::default(),
            version,
        };
        let Some((owner, metadata, portable_length, native_length)) = rest.index() else {
            return damaged("its fields are malformed");
        };
        let expected = rest.hasher.clone().finish();
        if rest.array() != Some(expected) {
            return damaged("its index's checksum is wrong");
        } else if owner != key.0 {
            return damaged("it belongs to another key");
        } else if portable_length.checked_add(native_length) != Some(rest.file.limit()) {
            return damaged("its binaries' lengths are wrong");
        }
        Ok(Self {
            metadata,
            portable_length,
            native_length,
            checksum: header[20..].into(),
            rest,
        })
    }

    pub fn has_native(&self) -> bool {
        self.native_length > 0
    }

    pub fn with_binaries(mut self) -> io::Result<Entry> {
        let portable = self.rest.bytes(self.portable_length);
        let both = portable.zip(self.rest.bytes(self.native_length));
        let is_sound = self.rest.hasher.finish()[..] == self.checksum;
        let Some((portable, native)) = both.filter(|_| is_sound) else {
            return damaged("its checksum is wrong");
        };
        let native = (!native.is_empty()).then_some(native);
        Ok(Entry {
            metadata: self.metadata,
            binaries: Binaries { portable, native },
        })
    }
}

/// Reads each field straight into its place and hashes it, so that no binary is copied.
struct Reader<R> {
    file: Take<BufReader<R>>,
    hasher: Hasher,
    version: u32,
}

impl<R: Read> Reader<R> {
    fn fill<B: AsMut<[u8]>>(&mut self, mut bytes: B) -> Option<B> {
        self.file.read_exact(bytes.as_mut()).ok()?;
        self.hasher.bytes(bytes.as_mut());
        Some(bytes)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.fill([0; N])
    }

    fn bytes(&mut self, length: u64) -> Option<Vec<u8>> {
        (length <= self.file.limit()).then(|| self.fill(vec![0; length as usize]))?
    }

    fn flag(&mut self) -> Option<bool> {
        let [byte] = self.array()?;
        (byte < 2).then_some(byte == 1)
    }

    fn count(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    fn text(&mut self) -> Option<String> {
        let length = self.count()?;
        String::from_utf8(self.bytes(length)?).ok()
    }

    fn list<T>(&mut self, item: fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.count()?).map(|_| item(self)).collect()
    }

    /// A field that came with this version of the format.
    fn since<T: Default>(&mut self, version: u32, field: fn(&mut Self) -> Option<T>) -> Option<T> {
        match self.version < version {
            true => Some(T::default()),
            false => field(self),
        }
    }

    fn resolved(&mut self) -> Option<Option<Resolved>> {
        if !self.flag()? {
            return Some(None);
        }
        Some(Some(Resolved {
            size: self.count()?,
            align: self.count()?,
            number: Some(self.text()?).filter(|name| !name.is_empty()),
        }))
    }

    fn param(&mut self) -> Option<Param> {
        Some(Param {
            kind: Kind::from_number(u8::from_le_bytes(self.array()?))?,
            type_name: self.text()?,
            name: self.text()?,
            read_only: self.since(2, Self::flag)?,
            resolved: self.since(2, Self::resolved)?,
        })
    }

    fn kernel(&mut self) -> Option<Signature> {
        Some(Signature {
            name: self.text()?,
            params: self.list(Self::param)?,
        })
    }

    /// The key, the metadata, and the lengths of the two binaries.
    fn index(&mut self) -> Option<(Digest, Metadata, u64, u64)> {
        let key = self.array()?;
        let metadata = Metadata {
            program: self.text()?,
            device: self.text()?,
            log: self.text()?,
            kernels: self.list(Self::kernel)?,
            defines: self.since(2, Self::text)?,
            types_resolved: self.since(2, Self::flag)?,
            answers: self.since(2, Self::text)?,
            libraries: self.since(3, |it| it.list(Self::text))?,
            is_format_1: self.version == 1,
        };
        Some((key, metadata, self.count()?, self.count()?))
    }
}
