//! The only reader of environment variables. An empty variable counts as unset.

use std::ffi::OsString;
use std::fmt::Display;
use std::path::PathBuf;

use crate::error::{Error, Result};

fn get(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

pub(crate) fn path(name: &str) -> Option<PathBuf> {
    Some(get(name)?.into())
}

pub(crate) fn text(name: &str) -> Option<String> {
    Some(get(name)?.to_string_lossy().into_owned())
}

/// What the caller chose, or else the variable's value as `parse` reads it.
pub(crate) fn setting<T, E: Display>(
    chosen: Option<T>,
    name: &str,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<Option<T>> {
    let (None, Some(value)) = (&chosen, text(name)) else {
        return Ok(chosen);
    };
    let invalid = |problem| Error::Invalid(format!("{name}={value}: {problem}"));
    parse(&value).map(Some).map_err(invalid)
}

/// `NAME=value` for each variable whose name `wanted` accepts, sorted.
pub(crate) fn matching(wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let mut found: Vec<_> = std::env::vars_os()
        .filter(|(name, _)| name.to_str().is_some_and(&wanted))
        .map(|(name, value)| format!("{}={}", name.display(), value.display()))
        .collect();
    found.sort();
    found
}
