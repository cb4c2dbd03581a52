//! Opening the device that drives a GL context.

use std::fmt;
use std::ops::Deref;
use std::rc::Rc;

use super::system::{GlContext, Handles};
use crate::context::{OpenCl, OpenClBuilder};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::sys;

/// Whether to share memory with GL or to copy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sharing {
    /// Share where a driver can, and copy elsewhere.
    #[default]
    Preferred,
    /// Fail where no driver can share.
    Required,
    /// Always copy, on the best device.
    Never,
}

/// How data gets between GL and OpenCL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The driver gives both the same objects.
    Shared,
    /// Through host memory at each acquire and release, for this reason.
    Copied(String),
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shared => f.write_str("sharing with OpenGL"),
            Self::Copied(why) => write!(f, "copying to and from OpenGL, as {why}"),
        }
    }
}

/// An [`OpenCl`], which it derefs to, that is tied to one GL context.
///
/// Its own methods need that context to be current, so it stays on its thread.
/// A clone of the `OpenCl` can go to any other.
pub struct Interop {
    cl: OpenCl,
    pub(super) gl: Rc<GlContext>,
    pub(super) sharing: Sharing,
    pub(super) out_of_order: bool,
    /// Whether acquiring and releasing wait for the other side by themselves.
    pub(super) implicit_sync: bool,
    mode: Mode,
}

impl Interop {
    /// Opens the device that drives the current GL context, or else the best one, to copy.
    pub fn new() -> Result<Self> {
        OpenCl::builder().gl().build()
    }

    /// Whether it shares or copies, and why.
    pub fn mode(&self) -> &Mode {
        &self.mode
    }
}

impl Deref for Interop {
    type Target = OpenCl;

    fn deref(&self) -> &OpenCl {
        &self.cl
    }
}

impl fmt::Display for Interop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.cl, self.mode)
    }
}

impl fmt::Debug for Interop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl OpenClBuilder {
    /// Ties the context to OpenGL. This step comes after the others.
    ///
    /// Of the [`candidates`](Self::candidates), the one that drives the GL context
    /// is opened, alone, whatever its rank.
    pub fn gl(self) -> InteropBuilder {
        InteropBuilder {
            cl: self,
            handles: None,
            sharing: Sharing::default(),
        }
    }
}

/// Makes an [`Interop`]. It comes from [`OpenClBuilder::gl`].
#[derive(Clone, Debug)]
#[must_use]
pub struct InteropBuilder {
    cl: OpenClBuilder,
    handles: Option<Handles>,
    sharing: Sharing,
}

impl InteropBuilder {
    /// Names the GL context. Building fails unless it is current, as some drivers need.
    pub fn handles(mut self, handles: Handles) -> Self {
        self.handles = Some(handles);
        self
    }

    /// Insists on sharing, or on copying.
    pub fn sharing(mut self, sharing: Sharing) -> Self {
        self.sharing = sharing;
        self
    }

    /// Opens the device. With no current GL context, that is an [`Error::Gl`].
    pub fn build(&self) -> Result<Interop> {
        let gl = GlContext::current(self.handles)?;
        let shared = match self.sharing {
            Sharing::Never => Err("the program asked for `Sharing::Never`".into()),
            _ => share_with_any(&gl, self.cl.candidates()?),
        };
        let (cl, mode) = match shared {
            Ok((context, device)) => (self.cl.with_context(context, vec![device])?, Mode::Shared),
            Err(why) if self.sharing == Sharing::Required => {
                let advice = "`oclkit::gl::Interop::new()` would copy instead";
                return Err(Error::Gl(format!("{why}. {advice}")));
            }
            Err(why) => (self.cl.build()?, Mode::Copied(why)),
        };
        log::info!("{cl}, {mode}");
        Ok(Interop {
            gl: Rc::new(gl),
            sharing: self.sharing,
            out_of_order: sys::context::is_out_of_order(cl.queue())?,
            implicit_sync: cl.device().has_extension("cl_khr_gl_event"),
            cl,
            mode,
        })
    }
}

/// Whether the device's driver has GL sharing at all. This needs no GL context.
///
/// It shares only with a context that runs on the same device.
pub fn offers_sharing(device: &Device) -> bool {
    // NVIDIA's driver can share where it lists only `cl_khr_gl_event`.
    let signs = [
        "cl_khr_gl_sharing",
        "cl_khr_gl_event",
        "cl_APPLE_gl_sharing",
    ];
    signs.iter().any(|name| device.has_extension(name))
}

/// A sharing context on the first device that takes one, or why each does not.
fn share_with_any(gl: &GlContext, devices: Vec<Device>) -> Result<(ocl::Context, Device), String> {
    let mut refusals = Vec::new();
    for device in devices {
        match share_with(gl, &device) {
            Ok(context) => return Ok((context, device)),
            Err(why) => refusals.push(format!("{} {why}", device.name)),
        }
    }
    let (name, refusals) = (&gl.name, refusals.join("; "));
    Err(format!(
        "no OpenCL device shares with the GL context ({name}): {refusals}"
    ))
}

fn share_with(gl: &GlContext, device: &Device) -> Result<ocl::Context, String> {
    // A driver without the extension may end the process at any of the calls below.
    if !offers_sharing(device) {
        return Err("lacks cl_khr_gl_sharing".into());
    }
    let (platform, properties) = (device.platform_handle, gl.properties());
    let refused = |error| format!("refused it ({error})");
    // SAFETY: the driver has the extension, and the properties are the current context's.
    unsafe {
        let driving = sys::gl::driving_device(platform, &properties, gl.handles.context());
        if driving.map_err(refused)? != device.handle.as_raw() {
            return Err("is not the device that drives it".into());
        }
        let context = sys::context::new(platform, &[device.handle], &properties);
        context.map(Into::into).map_err(refused)
    }
}

/// A context that shares with the current GL context, on the device that drives it.
///
/// A plain context cannot copy, and `ocl`'s GL calls crash a driver that does not
/// share, so there this is an [`Error::Gl`]. [`Interop`] works on every driver.
pub fn create_gl_context() -> Result<ocl::Context> {
    let builder = OpenCl::builder().gl().sharing(Sharing::Required);
    Ok(builder.build()?.context().clone())
}
