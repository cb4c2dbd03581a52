//! GL objects wrapped as OpenCL memory.

use std::fmt;
use std::ops::Deref;
use std::rc::Rc;

use ocl::core::{ImageDescriptor, Mem, MemObjectType};
use ocl::{Buffer, Image, MemFlags, OclPrm, Queue};

use super::context::{Interop, Mode, Sharing};
use super::object::{self, Object, Pixels, Storage};
use super::state::Scope;
use super::system::GlContext;
use crate::context::ordering::{self, Command, Region};
use crate::error::{Error, Result};
use crate::sys;

/// What kernels do with an object. When copying, `Read` and `Overwrite` each save one direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// They read it, write it, or write only part of it.
    ReadWrite,
    /// They only read it.
    Read,
    /// They only write it, and what they leave out is undefined after the release.
    Overwrite,
}

impl Access {
    fn flags(self) -> MemFlags {
        match self {
            Self::ReadWrite => MemFlags::READ_WRITE,
            Self::Read => MemFlags::READ_ONLY,
            Self::Overwrite => MemFlags::WRITE_ONLY,
        }
    }
}

/// A GL object as an `ocl` buffer or image, which [`Interop::acquire`] hands out.
pub struct Shared<M> {
    pub(super) memory: M,
    pub(super) binding: Binding,
}

impl<M> Shared<M> {
    /// The [mode](Interop::mode) of its context, unless the driver refused to share this one object.
    pub fn mode(&self) -> &Mode {
        &self.binding.mode
    }
}

impl<M> fmt::Debug for Shared<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.binding.label, self.binding.mode)
    }
}

/// What acquiring and releasing need of an object, whatever its type.
pub struct Binding {
    pub(super) owner: Rc<GlContext>,
    pub(super) label: String,
    pub(super) mode: Mode,
    /// A handle of its own, as the user can swap the buffer or image for another.
    pub(super) mem: Mem,
    object: Object,
    access: Access,
    /// As long as the object if it is copied, and empty otherwise.
    staging: Vec<u8>,
}

impl Binding {
    pub(super) fn copy_from_gl(&mut self, queue: &Queue) -> Result<()> {
        if self.access == Access::Overwrite {
            return Ok(());
        }
        let read = |scope: &mut Scope| self.object.read(scope, &mut self.staging);
        Scope::run(&self.owner, "read", &self.label, read)?;
        let (mem, bytes, from) = (
            &self.mem,
            0..self.staging.len(),
            self.staging.as_ptr().cast(),
        );
        let access = ordering::Access::write(Region::of(mem));
        // SAFETY: `staging` is as long as the buffer or the image, and the write ends here.
        Command::transfer(queue, &[access]).run(|events| unsafe {
            match &self.object {
                Object::Buffer(_) => sys::memory::write(queue, mem, bytes, from, events),
                Object::Pixels(it) => sys::memory::write_image(queue, mem, it.size(), from, events),
            }
        })
    }

    pub(super) fn copy_to_gl(&mut self, queue: &Queue) -> Result<()> {
        if self.access == Access::Read {
            return Ok(());
        }
        let (mem, bytes, to) = (
            &self.mem,
            0..self.staging.len(),
            self.staging.as_mut_ptr().cast(),
        );
        let access = ordering::Access::read(Region::of(mem));
        // SAFETY: `staging` is as long as the buffer or the image, and the read ends here.
        Command::transfer(queue, &[access]).run(|events| unsafe {
            match &self.object {
                Object::Buffer(_) => sys::memory::read(queue, mem, bytes, to, events),
                Object::Pixels(it) => sys::memory::read_image(queue, mem, it.size(), to, events),
            }
        })?;
        let write = |scope: &mut Scope| self.object.write(scope, &self.staging);
        Scope::run(&self.owner, "write", &self.label, write)
    }
}

impl Interop {
    /// Wraps a GL buffer, whose size must be a multiple of `T`'s.
    ///
    /// # Safety
    /// Until the result is dropped, the GL context must live, and the object must be
    /// neither deleted nor given new storage. GL must not use it while it is acquired.
    pub unsafe fn buffer<T: OclPrm>(&self, name: u32, access: Access) -> Result<Shared<Buffer<T>>> {
        let (label, each) = (format!("GL buffer {name}"), size_of::<T>());
        let find = |scope: &mut Scope| object::Buffer::find(scope, name, each);
        let buffer = Scope::run(&self.gl, "wrap", &label, find)?;
        let share = || Buffer::from_gl_buffer(self.queue(), Some(access.flags()), name);
        let copy = |zeros: &[u8]| self.zeros(zeros.len() / each);
        self.wrap(label, Object::Buffer(buffer), access, share, copy)
    }

    /// Wraps the first level of a `GL_TEXTURE_2D`. The host sees the image as bytes.
    ///
    /// # Safety
    /// As for [`buffer`](Self::buffer).
    pub unsafe fn texture(&self, name: u32, access: Access) -> Result<Shared<Image<u8>>> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.texture_level(name, glow::TEXTURE_2D, 0, access) }
    }

    /// Wraps one level of a texture. `target` is `GL_TEXTURE_2D`, `GL_TEXTURE_RECTANGLE`,
    /// `GL_TEXTURE_2D_ARRAY`, `GL_TEXTURE_3D` or one face of a cube map.
    ///
    /// # Safety
    /// As for [`buffer`](Self::buffer).
    pub unsafe fn texture_level(
        &self,
        name: u32,
        target: u32,
        level: u32,
        access: Access,
    ) -> Result<Shared<Image<u8>>> {
        self.image(format!("GL texture {name}"), access, |scope| {
            Pixels::texture(scope, name, target, level)
        })
    }

    /// Wraps a renderbuffer that is not multisampled.
    ///
    /// # Safety
    /// As for [`buffer`](Self::buffer).
    pub unsafe fn renderbuffer(&self, name: u32, access: Access) -> Result<Shared<Image<u8>>> {
        self.image(format!("GL renderbuffer {name}"), access, |scope| {
            Pixels::renderbuffer(scope, name)
        })
    }

    fn image(
        &self,
        label: String,
        access: Access,
        find: impl FnOnce(&mut Scope) -> Result<Pixels, String>,
    ) -> Result<Shared<Image<u8>>> {
        let pixels = Scope::run(&self.gl, "wrap", &label, find)?;
        self.device().require(self.device().images, "images")?;
        let kind = match pixels.storage {
            Storage::Texture { target, .. } => target.image_type,
            Storage::Renderbuffer(_) => MemObjectType::Image2d,
        };
        let (queue, flags, [width, height, layers]) = (self.queue(), access.flags(), pixels.size());
        let shape = || ImageDescriptor::new(kind, width, height, layers, layers, 0, 0, None);
        let share = || match pixels.storage {
            Storage::Texture {
                name,
                target,
                level,
            } => Image::from_gl_texture(queue, flags, shape(), target.name, level, name.0.get()),
            Storage::Renderbuffer(name) => {
                Image::from_gl_renderbuffer(queue, flags, shape(), name.0.get())
            }
        };
        let copy = |zeros: &[u8]| {
            let format = pixels.format.in_opencl();
            // SAFETY: `zeros` is as long as the image.
            unsafe { self.new_image(kind, pixels.size(), &format, flags, Some(zeros)) }
        };
        self.wrap(label, Object::Pixels(pixels), access, share, copy)
    }

    /// Shares the object if that can be done, and else makes memory to `copy` it into.
    fn wrap<M: Deref<Target = Mem>>(
        &self,
        label: String,
        object: Object,
        access: Access,
        share: impl FnOnce() -> ocl::Result<M>,
        copy: impl FnOnce(&[u8]) -> Result<M>,
    ) -> Result<Shared<M>> {
        let shared = match self.mode() {
            Mode::Copied(why) => Err(why.clone()),
            Mode::Shared => share().map_err(|error| {
                let error = Error::from_ocl("clCreateFromGL*", error);
                let why = format!("the driver does not share {label} ({error})");
                log::warn!("{why}");
                why
            }),
        };
        let (memory, mode, staging) = match shared {
            Ok(memory) => (memory, Mode::Shared, Vec::new()),
            Err(why) if self.sharing == Sharing::Required => return Err(Error::Gl(why)),
            Err(why) => {
                let too_large = || Error::Gl(format!("cannot copy {label}: it has 2 GiB or more"));
                let staging = vec![0; object.bytes().ok_or_else(too_large)?];
                (copy(&staging)?, Mode::Copied(why), staging)
            }
        };
        let (owner, mem) = (self.gl.clone(), Mem::clone(&memory));
        let binding = Binding {
            owner,
            label,
            mode,
            mem,
            object,
            access,
            staging,
        };
        Ok(Shared { memory, binding })
    }
}
