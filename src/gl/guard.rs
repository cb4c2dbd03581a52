//! The guard that lends GL objects to OpenCL.

use std::fmt;
use std::rc::Rc;

use glow::HasContext;
use ocl::ffi::cl_mem;

use super::context::{Interop, Mode};
use super::shared::{Binding, Shared};
use crate::context::ordering::{Access, Command, Recorded, Region};
use crate::error::{Error, Result};
use crate::sys::{self, context::Events};

impl Interop {
    /// Lends objects to OpenCL until the guard is released or dropped.
    ///
    /// Launches and transfers see all that GL was told to do before this call, and GL sees
    /// their results after the release. Commands of plain `ocl` on a queue other than
    /// [`queue`](crate::OpenCl::queue) must wait for that one, and end before the release.
    pub fn acquire<O: Objects>(&self, mut objects: O) -> Result<Acquired<'_, O>> {
        let (gl, mut shared) = (self.gl.functions()?, Vec::new());
        for binding in bindings(&mut objects) {
            if !Rc::ptr_eq(&binding.owner, &self.gl) {
                return Err(Error::Gl(format!(
                    "{} was wrapped by another `Interop`",
                    binding.label
                )));
            }
            match binding.mode {
                Mode::Shared => shared.push(binding.mem.as_ptr()),
                Mode::Copied(_) => binding.copy_from_gl(self.queue())?,
            }
        }
        if !shared.is_empty() {
            if !self.implicit_sync {
                // SAFETY: the context is current.
                unsafe { gl.finish() };
            }
            // SAFETY: `objects` holds them, and they were shared in this context.
            self.enqueue(&shared, |events| unsafe {
                sys::gl::acquire(self.queue(), &shared, events)
            })?;
        }
        let acquired = Acquired {
            interop: self,
            objects,
            shared: Some(shared),
        };
        self.barrier().map(|()| acquired)
    }

    /// Enqueues a command that counts as writing these objects, so that other queues keep their
    /// order with it.
    fn enqueue(&self, objects: &[cl_mem], command: impl FnMut(Events) -> Result<()>) -> Result<()> {
        let write = |object: &cl_mem| Access::write(Region::whole(object.addr()));
        let writes: Vec<_> = objects.iter().map(write).collect();
        Command::transfer(self.queue(), &writes).enqueue(
            &mut Recorded::default(),
            Events::default(),
            false,
            command,
        )
    }

    /// Keeps later commands behind earlier ones, unless the queue does that by itself.
    fn barrier(&self) -> Result<()> {
        if self.out_of_order {
            sys::context::barrier(self.queue())?;
        }
        Ok(())
    }
}

/// GL objects that kernels may use. Dropping it releases them, and logs a failure to do so.
#[must_use]
pub struct Acquired<'a, O: Objects> {
    interop: &'a Interop,
    objects: O,
    /// Those of the objects that are not copied, until the release.
    shared: Option<Vec<cl_mem>>,
}

impl<O: Objects> Acquired<'_, O> {
    /// The buffers and images, to pass to kernels. Clones must not be used after the release.
    pub fn get(&mut self) -> O::Memory<'_> {
        self.objects.memory()
    }

    /// Gives the objects back to GL.
    pub fn release(mut self) -> Result<()> {
        self.release_once()
    }

    /// Takes every step even if one fails, and returns the first failure.
    fn release_once(&mut self) -> Result<()> {
        let Some(shared) = self.shared.take() else {
            return Ok(());
        };
        let (interop, queue) = (self.interop, self.interop.queue());
        let mut result = interop.gl.functions().map(drop);
        // The driver makes GL wait only where the GL context is current.
        let gl_waits = interop.implicit_sync && result.is_ok();
        result = result.and(interop.barrier());
        if !shared.is_empty() {
            // SAFETY: `objects` holds them, and they were shared in this context.
            let release = |events: Events| unsafe { sys::gl::release(queue, &shared, events) };
            // If that reports a failed launch, it has not enqueued the release.
            let released = interop.enqueue(&shared, release);
            result = result.and(released.inspect_err(|_| drop(release(Events::default()))));
            if !gl_waits {
                result = result.and(sys::context::finish(queue));
            }
        }
        let copied = bindings(&mut self.objects).filter(|binding| binding.mode != Mode::Shared);
        copied
            .map(|binding| binding.copy_to_gl(queue))
            .fold(result, Result::and)
    }
}

impl<O: Objects> Drop for Acquired<'_, O> {
    fn drop(&mut self) {
        if let Err(error) = self.release_once() {
            log::error!("releasing GL objects: {error}");
        }
    }
}

impl<O: Objects> fmt::Debug for Acquired<'_, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GL objects acquired by {}", self.interop)
    }
}

fn bindings(objects: &mut impl Objects) -> impl Iterator<Item = &mut Binding> {
    let mut bindings = Vec::new();
    objects.bindings(&mut bindings);
    bindings.into_iter()
}

/// What [`Interop::acquire`] takes: a `&mut Shared`, or a tuple (up to six) or `Vec` of these.
pub trait Objects: Sealed {
    /// The same shape, with each object's `ocl` buffer or image in its place.
    type Memory<'a>
    where
        Self: 'a;

    #[doc(hidden)]
    fn memory(&mut self) -> Self::Memory<'_>;
}

pub trait Sealed {
    fn bindings<'a>(&'a mut self, bindings: &mut Vec<&'a mut Binding>);
}

impl<M> Objects for &mut Shared<M> {
    type Memory<'a>
        = &'a mut M
    where
        Self: 'a;

    fn memory(&mut self) -> &mut M {
        &mut self.memory
    }
}

impl<M> Sealed for &mut Shared<M> {
    fn bindings<'a>(&'a mut self, bindings: &mut Vec<&'a mut Binding>) {
        bindings.push(&mut self.binding);
    }
}

impl<O: Objects> Objects for Vec<O> {
    type Memory<'a>
        = Vec<O::Memory<'a>>
    where
        Self: 'a;

    fn memory(&mut self) -> Self::Memory<'_> {
        // Rust 1.89 cannot prove the lifetimes of a `map` here.
        let mut all = Vec::with_capacity(self.len());
        for object in self {
            all.push(object.memory());
        }
        all
    }
}

impl<O: Objects> Sealed for Vec<O> {
    fn bindings<'a>(&'a mut self, bindings: &mut Vec<&'a mut Binding>) {
        self.iter_mut().for_each(|object| object.bindings(bindings));
    }
}

macro_rules! tuples {
    ($(($($object:ident $index:tt),+))+) => {$(
        impl<$($object: Objects),+> Objects for ($($object,)+) {
            type Memory<'a> = ($($object::Memory<'a>,)+) where Self: 'a;

            fn memory(&mut self) -> Self::Memory<'_> {
                ($(self.$index.memory(),)+)
            }
        }

        impl<$($object: Objects),+> Sealed for ($($object,)+) {
            fn bindings<'a>(&'a mut self, bindings: &mut Vec<&'a mut Binding>) {
                $(self.$index.bindings(bindings);)+
            }
        }
    )+};
}

tuples! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}
