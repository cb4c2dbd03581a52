//! The key: the hash of everything that decides what a compiler makes.

use std::fmt;

use crate::hash::{self, Digest};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key(pub Digest);

/// None of these holds an absolute path, so a moved tree and a shipped cache still hit.
#[derive(Clone, Default)]
pub(crate) struct KeyInputs<'a> {
    /// The platform, the device and the driver's version.
    pub compiler: &'a str,
    /// The compiler's variables, configuration files and libraries.
    pub settings: &'a [String],
    /// The digest of the text or the module.
    pub source: Digest,
    pub flags: &'a [String],
    pub link_flags: &'a [String],
    /// The keys of the objects and libraries that are linked in.
    pub linked: &'a [Key],
    /// `executable`, `object` or `library`.
    pub target: &'a str,
}

impl KeyInputs<'_> {
    pub fn key(&self) -> Key {
        Key(hash::list([
            b"oclkit key 1".as_slice(),
            self.compiler.as_bytes(),
            &hash::list(self.settings),
            &self.source,
            &hash::list(self.flags),
            &hash::list(self.link_flags),
            &hash::list(self.linked.iter().map(|key| key.0)),
            self.target.as_bytes(),
        ]))
    }
}

impl Key {
    /// Reads what `Display` writes, and nothing else.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut key = Self([0; 32]);
        hex::decode_to_slice(text, &mut key.0).ok()?;
        (!text.contains(char::is_uppercase)).then_some(key)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}
