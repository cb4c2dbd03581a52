//! A cache's folder, mode and cap.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::{Arc, Mutex};

use crate::env;
use crate::error::{Error, Result};

/// Whether a cache is read and written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum CacheMode {
    /// Read and written.
    #[default]
    On,
    /// Neither read nor written.
    Off,
    /// Read, and never touched.
    ReadOnly,
}

impl FromStr for CacheMode {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        [Self::On, Self::Off, Self::ReadOnly]
            .into_iter()
            .find(|mode| text.trim().eq_ignore_ascii_case(&mode.to_string()))
            .ok_or_else(|| Error::Invalid("the cache's mode is on, off or readonly".into()))
    }
}

impl fmt::Display for CacheMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::On => "on",
            Self::Off => "off",
            Self::ReadOnly => "readonly",
        })
    }
}

/// A cache folder and its settings. Builds use it unasked; this type looks after it.
#[derive(Clone)]
pub struct Cache {
    pub(super) folder: Option<PathBuf>,
    pub(super) mode: CacheMode,
    pub(super) max_size: u64,
    /// Bytes that this process may write before it measures the folder again.
    pub(super) allowance: Arc<Mutex<u64>>,
}

impl Cache {
    /// The cache that the environment variables and the defaults name. No driver is started.
    pub fn from_env() -> Result<Self> {
        Self::new(None, None, None)
    }

    pub(crate) fn new(
        folder: Option<PathBuf>,
        mode: Option<CacheMode>,
        max_size: Option<u64>,
    ) -> Result<Self> {
        let folder = (folder.or_else(|| env::path("OCLKIT_CACHE_DIR")))
            .or_else(|| Some(dirs::cache_dir()?.join("oclkit")));
        let size = |text: &str| parse_size::Config::new().with_binary().parse_size(text);
        Ok(Self {
            folder: folder.and_then(|folder| std::path::absolute(folder).ok()),
            mode: env::setting(mode, "OCLKIT_CACHE", str::parse)?.unwrap_or_default(),
            max_size: env::setting(max_size, "OCLKIT_CACHE_MAX_SIZE", size)?.unwrap_or(1 << 30),
            allowance: Arc::default(),
        })
    }

    /// The folder. There is none for a user without a home who has named none.
    pub fn dir(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// Whether it is read and written.
    pub fn mode(&self) -> CacheMode {
        self.mode
    }

    /// The cap in bytes.
    pub fn max_size(&self) -> u64 {
        self.max_size
    }

    /// The folder, or why builds do without one.
    pub(crate) fn usable(&self) -> Result<&Path, String> {
        match self.mode {
            CacheMode::Off => Err("the cache is turned off".into()),
            _ => (self.dir()).ok_or_else(|| "there is no home folder; set OCLKIT_CACHE_DIR".into()),
        }
    }
}

impl fmt::Debug for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cache")
            .field("dir", &self.folder)
            .field("mode", &self.mode)
            .field("max_size", &self.max_size)
            .finish()
    }
}
