//! SHA-256, of bytes and of lists of them.

use sha2::{Digest as _, Sha256};

pub(crate) type Digest = [u8; 32];

#[derive(Clone, Default)]
pub(crate) struct Hasher(Sha256);

impl Hasher {
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// Adds an item of a list, so that no two lists have the same bytes.
    pub fn item(&mut self, bytes: &[u8]) {
        self.bytes(&(bytes.len() as u64).to_le_bytes());
        self.bytes(bytes);
    }

    pub fn finish(self) -> Digest {
        self.0.finalize().into()
    }
}

pub(crate) fn bytes(bytes: &[u8]) -> Digest {
    Sha256::digest(bytes).into()
}

pub(crate) fn list(items: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Digest {
    let mut hasher = Hasher::default();
    for item in items {
        hasher.item(item.as_ref());
    }
    hasher.finish()
}
