//! From the sources that an author wrote to exactly what a compiler is given.
//!
//! This module knows no driver. It finds every file that could be included, and
//! does not evaluate `#if`.

mod define;
mod depends;
mod expand;
mod input;
mod log;
mod options;
mod runaway;
mod scan;
mod stage;
mod tree;
mod unit;

pub use define::{DefineValue, Quoted};
pub(crate) use input::{Root, Sources};
pub(crate) use options::{Options, plain_words};
pub(crate) use stage::Stage;
pub(crate) use unit::Unit;

#[cfg(test)]
mod tests;
