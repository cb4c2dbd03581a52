//! The key: the hash of everything that decides what a compiler makes.

use std::fmt;

use crate::hash::{self, Digest};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Key(pub Digest);

/// None of these holds an absolute path, so a moved tree and a shipped cache still hit.
#[derive(Clone, Default)]
pub(crate) struct KeyInputs<'a> {
    /// The platform, the device and the driver's version.
    pub compiler: &'a str,
    /// The driver's own variables.
    pub variables: &'a [String],
    /// The digest of the text or the module.
    pub source: Digest,
    pub flags: &'a [String],
    pub link_flags: &'a [String],
    /// The keys of the objects and libraries that are linked in.
    pub linked: &'a [Digest],
    /// `executable`, `object` or `library`.
    pub target: &'a str,
}

impl KeyInputs<'_> {
    pub fn key(&self) -> Key {
        Key(hash::list(&[
            b"oclkit key 1".as_slice(),
            self.compiler.as_bytes(),
            &hash::list(self.variables),
            &self.source,
            &hash::list(self.flags),
            &hash::list(self.link_flags),
            &hash::list(self.linked),
            self.target.as_bytes(),
        ]))
    }
}

impl Key {
    /// Reads what `Display` writes, and nothing else.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut key = Self([0; 32]);
        for at in 0..key.0.len() {
            key.0[at] = u64::from_str_radix(text.get(2 * at..2 * at + 2)?, 16).ok()? as u8;
        }
        (hash::hex(&key.0) == text).then_some(key)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hash::hex(&self.0))
    }
}
