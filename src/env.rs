//! The only reader of environment variables. An empty variable counts as unset.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::collections::sort;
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
pub(crate) fn setting<T>(
    chosen: Option<T>,
    name: &str,
    parse: fn(&str) -> Result<T>,
) -> Result<Option<T>> {
    let (None, Some(value)) = (&chosen, text(name)) else {
        return Ok(chosen);
    };
    match parse(&value) {
        Ok(value) => Ok(Some(value)),
        Err(problem) => Err(Error::Invalid(format!("{name}={value}: {problem}"))),
    }
}

/// `NAME=value` for each variable whose name `wanted` accepts, sorted.
pub(crate) fn matching(wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let mut found = Vec::new();
    for (name, value) in std::env::vars_os() {
        if let Some(name) = name.to_str()
            && wanted(name)
        {
            found.push(format!("{name}={}", value.display()));
        }
    }
    sort(&mut found, &String::cmp);
    found
}
