//! Kernels that read and write OpenGL's buffers, textures and renderbuffers.
//!
//! [`Interop`] opens the device that drives the current GL context. Where no
//! driver can share with that context, the same calls copy the data instead.
//!
//! ```no_run
//! use oclkit::gl::{Access, Interop};
//! use oclkit::ocl::Image;
//!
//! # let texture_name = 1;
//! let cl = Interop::new()?; // with a GL context current
//! let mut paint = cl.build("paint.cl")?.kernel::<(&mut Image<u8>,)>("paint")?;
//! // SAFETY: the texture keeps its storage for as long as `picture` lives.
//! let mut picture = unsafe { cl.texture(texture_name, Access::Overwrite)? };
//!
//! let mut acquired = cl.acquire(&mut picture)?;
//! // SAFETY: each work-item writes one pixel.
//! unsafe { paint.launch([1920, 1080], (acquired.get(),))? };
//! acquired.release()?; // GL may draw with it now
//! # Ok::<(), oclkit::Error>(())
//! ```

mod context;
mod format;
mod guard;
mod object;
mod shared;
mod state;
mod system;

pub use context::{Interop, InteropBuilder, Mode, Sharing, create_gl_context, offers_sharing};
pub use guard::{Acquired, Objects};
pub use shared::{Access, Shared};
pub use system::{Handles, window_systems};
