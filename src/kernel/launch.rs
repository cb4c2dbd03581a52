//! Setting arguments and enqueuing. Nothing here allocates.

use std::ptr::{from_ref, null, null_mut};

use ocl::{Event, Queue};

use super::arg::Raw;
use super::{Args, Facts, Kernel, Range};
use crate::error::{Error, Result};
use crate::sys;

impl<A: Args> Kernel<A> {
    /// Enqueues the kernel over a range, and returns without waiting for it.
    ///
    /// An empty range does nothing.
    ///
    /// # Safety
    /// The kernel runs on after this call, and nothing stops it from going out of
    /// bounds. Until it has completed:
    /// - it must stay inside the memory that it is given, and be free of data races;
    /// - slices, and SVM that it reaches, must stay alive, and the host must not
    ///   touch them (`Svm` waits by itself for launches on the context's own queue);
    /// - no buffer that it uses may be mapped.
    ///
    /// Every argument must belong to the kernel's context, and where its type
    /// could not be checked, it must be right.
    #[inline]
    pub unsafe fn launch(&mut self, range: impl Into<Range>, args: A::At<'_>) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.after(&[]).launch(range, args) }
    }

    /// Like [`launch`](Self::launch), and returns the launch's event.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    #[inline]
    pub unsafe fn launch_event(
        &mut self,
        range: impl Into<Range>,
        args: A::At<'_>,
    ) -> Result<Event> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.after(&[]).launch_event(range, args) }
    }

    /// Starts a launch on another queue.
    #[inline]
    pub fn on<'a>(&'a mut self, queue: &'a Queue) -> Launch<'a, A> {
        Launch {
            queue: Some(queue),
            ..self.after(&[])
        }
    }

    /// Starts a launch that waits for these events.
    #[inline]
    pub fn after<'a>(&'a mut self, events: &'a [Event]) -> Launch<'a, A> {
        Launch {
            kernel: self,
            queue: None,
            events,
        }
    }
}

/// A launch with a queue or events of its own.
#[derive(Debug)]
#[must_use]
pub struct Launch<'a, A> {
    kernel: &'a mut Kernel<A>,
    queue: Option<&'a Queue>,
    events: &'a [Event],
}

impl<'a, A: Args> Launch<'a, A> {
    /// Waits for these events.
    #[inline]
    pub fn after(self, events: &'a [Event]) -> Self {
        Self { events, ..self }
    }

    /// Enqueues it.
    ///
    /// # Safety
    /// As for [`Kernel::launch`].
    #[inline]
    pub unsafe fn launch(self, range: impl Into<Range>, args: A::At<'_>) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.enqueue(&range.into(), &args, None) }
    }

    /// Enqueues it, and returns its event.
    ///
    /// # Safety
    /// As for [`Kernel::launch`].
    #[inline]
    pub unsafe fn launch_event(self, range: impl Into<Range>, args: A::At<'_>) -> Result<Event> {
        let mut event = Event::empty();
        // SAFETY: the caller's promise is the same.
        unsafe { self.enqueue(&range.into(), &args, Some(&mut event)) }.map(|()| event)
    }

    #[inline]
    unsafe fn enqueue(
        self,
        range: &Range,
        args: &A::At<'_>,
        event: Option<&mut ocl::core::Event>,
    ) -> Result<()> {
        let Kernel { core, facts, .. } = &*self.kernel;
        let queue = self.queue.unwrap_or(&facts.queue);
        let Some(sizes) = range.sizes()? else {
            return sys::context::marker(queue, self.events, event);
        };
        // SAFETY: the caller vouches for the arguments and for what the kernel does.
        unsafe {
            let mut binder = Binder::new(core, facts, &self.kernel.svm_pointers)?;
            for &raw in A::raw(args).as_ref() {
                binder.bind(raw)?;
            }
            sys::kernel::enqueue(queue, core, sizes, self.events, event)
        }
    }
}

/// Sets a kernel's arguments, one after the other.
pub(super) struct Binder<'a> {
    kernel: &'a ocl::core::Kernel,
    facts: &'a Facts,
    index: u32,
    local: usize,
}

impl<'a> Binder<'a> {
    /// # Safety
    /// The pointers must be to live SVM.
    #[inline]
    pub unsafe fn new(
        kernel: &'a ocl::core::Kernel,
        facts: &'a Facts,
        svm: &[usize],
    ) -> Result<Self> {
        if !svm.is_empty() {
            // SAFETY: `set_svm_pointers` checked the device, and the caller vouches for the rest.
            unsafe { sys::kernel::set_svm_pointers(kernel, svm) }?;
        }
        Ok(Self {
            kernel,
            facts,
            index: 0,
            local: 0,
        })
    }

    /// # Safety
    /// The argument must be of the type that the kernel takes next.
    #[inline]
    pub unsafe fn bind(&mut self, raw: Raw) -> Result<()> {
        let (kernel, index) = (self.kernel, self.index);
        self.index += 1;
        // SAFETY: each pointer is to a live value of the stated size; the caller vouches for
        // its type; and SVM exists only on devices that have it.
        let bound = unsafe {
            let handle = |handle: *mut std::ffi::c_void| {
                sys::kernel::set_arg(kernel, index, size_of::<usize>(), from_ref(&handle).cast())
            };
            match raw {
                Raw::Bytes(b) => sys::kernel::set_arg(kernel, index, b.len(), b.as_ptr().cast()),
                Raw::Memory(memory) => handle(memory.as_ptr()),
                Raw::Null => handle(null_mut()),
                Raw::Sampler(sampler) => handle(sampler.as_ptr()),
                Raw::Svm(pointer) => sys::kernel::set_svm_arg(kernel, index, pointer),
                Raw::Local(size) => {
                    self.local = self.local.saturating_add(size);
                    // Some drivers abort when a launch asks for too much.
                    if size == 0 || self.local > self.facts.local_room {
                        return Err(self.wrong_local(index, size));
                    }
                    sys::kernel::set_arg(kernel, index, size, null())
                }
            }
        };
        bound.inspect_err(|error| {
            log::error!("argument {index} of {}: {error}", self.facts.signature)
        })
    }

    #[cold]
    fn wrong_local(&self, index: u32, size: usize) -> Error {
        let (name, room) = (&self.facts.signature.name, self.facts.local_room);
        Error::Invalid(format!(
            "argument {index} of kernel `{name}` asks for {size} bytes of local memory; \
             it needs at least 1, and all such arguments together have {room}"
        ))
    }
}
