//! What the cache did for a build.

use std::fmt;

/// What the cache did for a build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CacheStatus {
    /// It had the program, and nothing was compiled.
    Hit,
    /// It lacked the program, or had a damaged entry.
    Miss,
    /// It was not asked: it is off, or the program cannot be cached.
    Off,
}

impl CacheStatus {
    /// A program for several devices is a hit only if it is one for each.
    pub(super) fn of_all(each: impl Iterator<Item = Self>) -> Self {
        each.max().unwrap_or(Self::Hit)
    }
}

impl fmt::Display for CacheStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Hit => "hit",
            Self::Miss => "miss",
            Self::Off => "off",
        })
    }
}
