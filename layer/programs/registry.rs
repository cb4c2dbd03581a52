//! The programs and kernels that the application holds. A handle that is not here is passed on
//! untouched, so the driver judges every invalid one.
//!
//! The driver is never called under the lock, as it may run the application's callbacks.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use oclkit::internal::foreign::Code;

use super::outcome::Outcome;
use crate::engine::lock;
use crate::entry_points::Ptr;
use crate::table::next;

pub struct Registry {
    pub programs: BTreeMap<usize, Program>,
    pub kernels: BTreeMap<usize, Kernel>,
}

#[derive(Clone)]
pub struct Program {
    pub code: Code,
    pub outcome: Option<Arc<Outcome>>,
    /// The application's references and ours.
    references: u32,
    /// Ours: one for each kernel, which may belong to the shadow, and each callback that is due.
    pub holds: u32,
    /// A build in two steps is under way. The driver reports success after the first.
    pub is_half_built: bool,
}

impl Program {
    /// The program that has the code, given the application's.
    pub fn built(&self, handle: Ptr) -> Ptr {
        self.outcome.as_ref().map_or(handle, |it| it.built(handle))
    }
}

#[derive(Clone)]
pub struct Kernel {
    pub program: usize,
    /// Its program's, when it was made.
    pub outcome: Option<Arc<Outcome>>,
    pub references: u32,
}

pub fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
        programs: BTreeMap::new(),
        kernels: BTreeMap::new(),
    });
    lock(&REGISTRY)
}

pub fn program(handle: Ptr) -> Option<Program> {
    registry().programs.get(&handle.addr()).cloned()
}

pub fn kernel(handle: Ptr) -> Option<Kernel> {
    registry().kernels.get(&handle.addr()).cloned()
}

/// Adds a program that the driver has just made, unless that is null.
pub fn add(handle: Ptr, code: Code) {
    if !handle.is_null() {
        let program = Program {
            code,
            outcome: None,
            references: 1,
            holds: 0,
            is_half_built: false,
        };
        let _replaced = registry().programs.insert(handle.addr(), program);
    }
}

/// Changes a program's record, if it has one.
pub fn update<T>(handle: Ptr, change: impl FnOnce(&mut Program) -> T) -> Option<T> {
    registry().programs.get_mut(&handle.addr()).map(change)
}

pub fn set_outcome(handle: Ptr, outcome: Option<Outcome>) {
    let mut outcome = outcome.map(Arc::new);
    update(handle, |it| std::mem::swap(&mut it.outcome, &mut outcome));
}

/// Whether the application holds a kernel of the program.
pub fn has_kernel(handle: Ptr) -> bool {
    (registry().kernels.values()).any(|kernel| kernel.program == handle.addr())
}

/// Takes a reference: ours if `is_hold`, else the application's.
pub unsafe fn retain(handle: Ptr, is_hold: bool) -> i32 {
    update(handle, |program| {
        program.references += 1;
        program.holds += u32::from(is_hold);
    });
    // SAFETY: the handle is the application's.
    unsafe { next::clRetainProgram(handle) }
}

/// Gives up a reference from [`retain`]. The record goes before the address can be used again.
pub unsafe fn release(handle: Ptr, is_hold: bool) -> i32 {
    let left = update(handle, |program| {
        program.references = program.references.saturating_sub(1);
        program.holds = program.holds.saturating_sub(is_hold.into());
        program.references
    });
    if left == Some(0) {
        let _removed = registry().programs.remove(&handle.addr());
    }
    // SAFETY: the handle is the application's.
    unsafe { next::clReleaseProgram(handle) }
}
