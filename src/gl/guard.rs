//! The guard that lends GL objects to OpenCL.

use std::fmt;
use std::rc::Rc;

use glow::HasContext;
use ocl::ffi::cl_mem;

use super::context::{Interop, Mode};
use super::shared::{Link, Shared};
use crate::error::{Error, Result};
use crate::sys;

impl Interop {
    /// Lends objects to OpenCL until the guard is released or dropped.
    ///
    /// Commands on [`queue`](crate::OpenCl::queue) see all that GL was told to do before
    /// this call, and GL sees their results after the release. Work on other queues must
    /// wait for that one, and be finished before the release.
    pub fn acquire<O: Objects>(&self, mut objects: O) -> Result<Acquired<'_, O>> {
        let (gl, mut shared) = (self.gl.functions()?, Vec::new());
        for link in links(&mut objects) {
            if !Rc::ptr_eq(&link.owner, &self.gl) {
                return Err(Error::Gl(format!(
                    "{} was wrapped by another `Interop`",
                    link.label
                )));
            }
            match link.mode {
                Mode::Shared => shared.push(link.mem.as_ptr()),
                Mode::Copied(_) => link.copy_from_gl(self.queue())?,
            }
        }
        if !shared.is_empty() {
            if !self.implicit_sync {
                // SAFETY: the context is current.
                unsafe { gl.finish() };
            }
            // SAFETY: `objects` holds them, and they were shared in this context.
            unsafe { sys::gl::acquire(self.queue(), &shared) }?;
        }
        let acquired = Acquired {
            interop: self,
            objects,
            shared: Some(shared),
        };
        self.order.keep(self.queue()).map(|()| acquired)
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
        self.give_back()
    }

    /// Takes every step even if one fails, and returns the first failure.
    fn give_back(&mut self) -> Result<()> {
        let Some(shared) = self.shared.take() else {
            return Ok(());
        };
        let (interop, queue) = (self.interop, self.interop.queue());
        let mut result = interop.gl.functions().map(drop);
        // The driver makes GL wait only where the GL context is current.
        let gl_waits = interop.implicit_sync && result.is_ok();
        result = result.and(interop.order.keep(queue));
        if !shared.is_empty() {
            // SAFETY: `objects` holds them, and they were shared in this context.
            result = result.and(unsafe { sys::gl::release(queue, &shared) });
            if !gl_waits {
                result = result.and(sys::context::finish(queue));
            }
        }
        let copied = links(&mut self.objects).filter(|link| link.mode != Mode::Shared);
        copied
            .map(|link| link.copy_to_gl(queue))
            .fold(result, Result::and)
    }
}

impl<O: Objects> Drop for Acquired<'_, O> {
    fn drop(&mut self) {
        if let Err(error) = self.give_back() {
            log::error!("releasing GL objects: {error}");
        }
    }
}

impl<O: Objects> fmt::Debug for Acquired<'_, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GL objects acquired by {}", self.interop)
    }
}

fn links(objects: &mut impl Objects) -> impl Iterator<Item = &mut Link> {
    let mut links = Vec::new();
    objects.links(&mut links);
    links.into_iter()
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
    fn links<'a>(&'a mut self, links: &mut Vec<&'a mut Link>);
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
    fn links<'a>(&'a mut self, links: &mut Vec<&'a mut Link>) {
        links.push(&mut self.link);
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
    fn links<'a>(&'a mut self, links: &mut Vec<&'a mut Link>) {
        self.iter_mut().for_each(|object| object.links(links));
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
            fn links<'a>(&'a mut self, links: &mut Vec<&'a mut Link>) {
                $(self.$index.links(links);)+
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
