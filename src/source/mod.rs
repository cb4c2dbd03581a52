//! From the sources that an author wrote to exactly what a compiler is given.
//!
//! This module knows no driver, and does not evaluate `#if`, because drivers define macros that
//! we cannot know. A [`Unit`] goes through these steps:
//!
//! 1. [`load`] reads every file that any branch could include.
//! 2. [`resolve`] adds the files that macros may name, under conditions for the compiler to test.
//! 3. [`expand`] pastes them into one text, whose hash is the digest.
//! 4. [`seal`] makes it an error for the compiler to read any other file, or the clock.
//!
//! After such an error, the [`stage`] gives the compiler the real files, as a plain build would.
//! That result is stored only if the caller has declared those files: see [`depends`].

#[cfg(feature = "cli")]
mod candidates;
mod define;
mod depends;
mod expand;
mod has_include;
mod input;
pub(crate) mod layout_checks;
mod lex;
mod load;
mod log;
mod macros;
mod options;
mod outline;
mod predict;
#[cfg(feature = "cli")]
mod reach;
mod resolve;
mod runaway;
mod scan;
mod seal;
mod search;
mod stage;
mod stamp;
mod text;
mod token;
mod tree;
mod unit;

#[cfg(feature = "cli")]
pub(crate) use candidates::Candidates;
pub use define::{DefineValue, Quoted};
#[cfg(feature = "cli")]
pub(crate) use input::Folder;
pub(crate) use input::{FolderKind, Root, Sources};
pub(crate) use options::Options;
pub(crate) use outline::without_bodies;
#[cfg(feature = "cli")]
pub(crate) use reach::directives;
pub(crate) use stage::Stage;
#[cfg(feature = "cli")]
pub(crate) use stamp::Stamp;
pub(crate) use unit::Unit;

#[cfg(test)]
mod soup_tests;
#[cfg(test)]
mod tests;
