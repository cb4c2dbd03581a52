//! Launching a kernel. A launch that repeats an earlier one allocates nothing.

use ocl::{Event, Queue};

use super::arg::Args;
use super::check::check;
use super::range::Range;
use super::typed::Kernel;
use crate::context::ordering::Command;
use crate::error::Result;
use crate::sys::{self, context::Events};

impl<A: Args> Kernel<A> {
    /// Enqueues the kernel over a range, and returns without waiting for it.
    ///
    /// It runs after the earlier launches and transfers that use the same memory, on any queue,
    /// unless both only read it. On one out-of-order queue, only events order launches.
    ///
    /// An empty range does nothing.
    ///
    /// # Safety
    /// The kernel runs on after this call, and nothing stops it from going out of
    /// bounds. Until it has completed:
    /// - it must stay inside the memory that it is given, and be free of data races;
    /// - slices, and SVM that it reaches, must stay alive, and the host must not
    ///   touch them (an [`Svm`](crate::Svm) waits by itself);
    /// - it must not write to a slice that was passed as `&[T]`;
    /// - no buffer that it uses may be mapped.
    ///
    /// Where an argument's type could not be checked, it must be right. If there are other
    /// handles to the driver's kernel, no thread may use one of them during this call.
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
        unsafe { self.enqueue(&range.into(), args, None) }
    }

    /// Enqueues it, and returns its event.
    ///
    /// # Safety
    /// As for [`Kernel::launch`].
    #[inline]
    pub unsafe fn launch_event(self, range: impl Into<Range>, args: A::At<'_>) -> Result<Event> {
        let mut event = Event::empty();
        // SAFETY: the caller's promise is the same.
        unsafe { self.enqueue(&range.into(), args, Some(&mut event)) }.map(|()| event)
    }

    #[inline(always)]
    unsafe fn enqueue(
        self,
        range: &Range,
        mut args: A::At<'_>,
        done: Option<&mut Event>,
    ) -> Result<()> {
        let Kernel {
            core,
            info,
            svm_pointers,
            other_limits,
            checked,
            seen,
            footprint,
            ..
        } = self.kernel;
        let types = A::types(&args);
        if A::TYPES.is_none() && checked.as_deref() != Some(types) {
            check(core, info, types)?;
            *checked = Some(types.into());
        }
        let (queue, limits) = match self.queue {
            Some(queue) => (queue, info.limits_on(core, queue, other_limits)?),
            None => (&info.queue, &info.limits),
        };
        let (args, after) = (A::raw(&mut args), self.events);
        let (args, events) = (
            args.as_ref(),
            Events {
                after,
                done,
                blocks: false,
            },
        );
        let Some(sizes) = limits.admit(range, args)? else {
            return Command::launch(queue, &[])
                .enqueue_with_event(events, &mut |events| sys::context::marker(queue, events));
        };
        footprint.set(info, args, svm_pointers)?;
        // SAFETY: the caller vouches for the arguments.
        unsafe { info.set_args(core, args, svm_pointers) }?;
        let is_new = seen.insert(&limits.device, &sizes);
        let command = Command::launch(queue, &footprint.accesses);
        let launched = command.enqueue(&mut footprint.recorded, events, is_new, |events| {
            // SAFETY: the caller vouches for what the kernel does.
            unsafe { sys::kernel::enqueue(queue, core, &sizes, events) }
        });
        launched.map_err(|error| limits.explain(error, &sizes))
    }
}
