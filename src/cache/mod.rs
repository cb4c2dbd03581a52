//! The on-disk cache: keys, the entry format, the store and its upkeep. It knows no driver.

mod entry;
mod files;
mod key;
mod settings;
mod store;
mod upkeep;

pub(crate) use entry::{Binaries, Entry, Metadata};
#[cfg(fuzzing)]
pub(crate) use entry::{Index, encode};
pub(crate) use key::{Key, KeyInputs};
pub use settings::{Cache, CacheMode};
pub(crate) use store::Claim;
pub use upkeep::{CacheEntry, Removed};

#[cfg(test)]
mod tests;
