//! What must not outlive a process that is stopped by a signal, when no destructor runs.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Child;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::sync::lock;

pub(crate) enum Resource {
    Process(Arc<Mutex<Child>>),
    File(PathBuf),
    Folder(PathBuf),
}

pub(crate) struct Registry {
    resources: BTreeMap<u64, Resource>,
    next_id: u64,
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    resources: BTreeMap::new(),
    next_id: 0,
});

/// Makes [`clean_up_before_exit`] wait until the guard is dropped.
///
/// Hold it from before a resource is made until it is registered, and drop no
/// [`Registration`] meanwhile.
pub(crate) fn postpone() -> MutexGuard<'static, Registry> {
    lock(&REGISTRY)
}

impl Registry {
    pub fn register(&mut self, resource: Resource) -> Registration {
        self.next_id += 1;
        self.resources.insert(self.next_id, resource);
        Registration(self.next_id)
    }
}

/// Keeps a resource in the registry. Its owner cleans it up in the usual way, and then drops this.
pub(crate) struct Registration(u64);

impl Drop for Registration {
    fn drop(&mut self) {
        lock(&REGISTRY).resources.remove(&self.0);
    }
}

/// Ends the library's disassemblers, and removes its temporary folders and lock files.
///
/// The library handles no signals. A program that exits on Ctrl-C may call this just before,
/// from an ordinary thread. Other threads that are building or dumping then block until the
/// exit. Without this call, a later process removes the files.
pub fn clean_up_before_exit() {
    let registry = postpone();
    // Newest first, so that a process ends before the folder that it writes in is removed.
    for resource in registry.resources.values().rev() {
        let _ = match resource {
            Resource::Process(child) => {
                let mut child = lock(child);
                child.kill().and_then(|()| child.wait()).map(drop)
            }
            Resource::File(path) => fs::remove_file(path),
            Resource::Folder(path) => fs::remove_dir_all(path),
        };
    }
    std::mem::forget(registry);
}
