//! Compiled objects and libraries.

use std::fmt;
use std::sync::Arc;

use super::request::Linked;
use super::status::CacheStatus;

/// A compiled object or a library, to [`link`](crate::ProgramBuilder::link) into programs.
#[derive(Clone)]
pub struct Object(pub(super) Vec<Arc<Linked>>);

impl Object {
    /// Whether it came from the cache.
    pub fn cache_status(&self) -> CacheStatus {
        CacheStatus::of_all(self.0.iter().map(|linked| linked.status))
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.0[0].request.name;
        write!(f, "Object({name}, cache {})", self.cache_status())
    }
}
