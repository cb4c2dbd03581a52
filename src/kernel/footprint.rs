//! The memory that a launch uses, all of which must belong to the kernel's context.

use ocl::core::Mem;
use rustc_hash::FxHashSet;

use super::arg::RawArg;
use super::info::KernelInfo;
use crate::context::ordering::{Access, Recorded, Region};
use crate::error::{Error, Result};
use crate::signature::Kind;
use crate::sys;

/// Past this many, all the checked buffers are forgotten.
const MAX_CHECKED: usize = 4096;

/// It is kept from one launch to the next, so that a launch need not allocate.
pub(super) struct Footprint {
    pub accesses: Vec<Access>,
    pub recorded: Recorded,
    /// The buffers that are known to be in the kernel's context. Asking the driver each time
    /// would add a tenth to a launch. A freed buffer's handle may be given to one in another
    /// context, so the address of each buffer's default queue is kept with its handle.
    checked: FxHashSet<(usize, usize)>,
    /// For each parameter, the last buffer that passed. Comparing it is quicker than a search.
    last_checked: Vec<(usize, usize)>,
}

impl Footprint {
    pub fn new(info: &KernelInfo) -> Self {
        let count = info.signature.params.len();
        Self {
            accesses: Vec::with_capacity(count),
            recorded: Recorded::with_capacity(count),
            last_checked: vec![(0, 0); count],
            checked: FxHashSet::with_capacity_and_hasher(count, Default::default()),
        }
    }

    /// Lists the memory of these arguments. A launch may write all that is not declared constant.
    ///
    /// An argument from another context is an error. Drivers accept it and lose the result, or crash.
    #[inline(always)]
    pub fn set(&mut self, info: &KernelInfo, args: &[RawArg], svm: &[usize]) -> Result<()> {
        let own = info.registration.context();
        self.accesses.clear();
        for (index, (&arg, param)) in args.iter().zip(&info.signature.params).enumerate() {
            let (region, is_own) = match arg {
                RawArg::Memory(it, region, Some(queue)) => {
                    let identity = (it.as_ptr().addr(), queue);
                    let is_last = self.last_checked[index] == identity;
                    (
                        Some(region),
                        is_last || self.check(index, it, identity, own)?,
                    )
                }
                RawArg::Memory(it, region, None) => {
                    (Some(region), sys::memory::context(it)? == own)
                }
                RawArg::Svm(pointer, context) => (
                    Some(Region::whole(pointer.addr())),
                    context.is_none_or(|context| context == own),
                ),
                RawArg::Sampler(it) => (None, sys::memory::sampler_context(it)? == own),
                RawArg::Bytes(_) | RawArg::Null | RawArg::Local(_) => continue,
            };
            if !is_own {
                return Err(of_another_context(&info.signature.name, index));
            }
            if let Some(region) = region {
                let writes = !param.read_only && param.kind != Kind::Constant;
                self.accesses.push(Access { region, writes });
            }
        }
        (self.accesses).extend(svm.iter().map(|&it| Access::write(Region::whole(it))));
        Ok(())
    }

    /// Whether the buffer with this identity is in the context.
    fn check(
        &mut self,
        index: usize,
        buffer: &Mem,
        identity: (usize, usize),
        context: usize,
    ) -> Result<bool> {
        if !self.checked.contains(&identity) {
            if sys::memory::context(buffer)? != context {
                return Ok(false);
            } else if self.checked.len() >= MAX_CHECKED {
                self.checked.clear();
            }
            self.checked.insert(identity);
        }
        self.last_checked[index] = identity;
        Ok(true)
    }
}

#[cold]
fn of_another_context(kernel: &str, index: usize) -> Error {
    Error::Invalid(format!(
        "argument {index} of kernel `{kernel}` belongs to another context: make a kernel and its \
         arguments with the same `OpenCl`, or with clones of it"
    ))
}
