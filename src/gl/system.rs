//! Window systems: which GL context is current, and where GL's functions are.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;
use std::sync::LazyLock;

use glow::HasContext;
use libloading::Library;
use ocl::ffi;

use crate::error::{Error, Result};

const CL_CONTEXT_PROPERTY_USE_CGL_SHAREGROUP_APPLE: isize = 0x1000_0000;

/// The native handles of an OpenGL context, as glutin, SDL and GLFW give them out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handles {
    /// GLX, on X11.
    Glx {
        /// The `GLXContext`.
        context: *mut c_void,
        /// The Xlib `Display*`.
        display: *mut c_void,
    },
    /// EGL: on X11, on Wayland or headless.
    Egl {
        /// The `EGLContext`.
        context: *mut c_void,
        /// The `EGLDisplay`.
        display: *mut c_void,
    },
    /// WGL, on Windows.
    Wgl {
        /// The `HGLRC`.
        context: *mut c_void,
        /// The `HDC`.
        device_context: *mut c_void,
    },
    /// CGL, on macOS.
    Cgl {
        /// The `CGLContextObj`.
        context: *mut c_void,
    },
}

impl Handles {
    /// The handles of the context that is current on this thread.
    pub fn current() -> Result<Handles> {
        find(None).map(|(_, handles)| handles)
    }

    pub(super) fn context(self) -> *mut c_void {
        let (Self::Glx { context, .. }
        | Self::Egl { context, .. }
        | Self::Wgl { context, .. }
        | Self::Cgl { context }) = self;
        context
    }
}

/// How to ask one window system for its current context.
struct Spec {
    name: &'static str,
    /// The names of its library; the first that loads is used.
    libraries: &'static [&'static str],
    get_context: &'static CStr,
    get_display: Option<&'static CStr>,
    get_proc_address: Option<&'static CStr>,
    handles: fn(*mut c_void, *mut c_void) -> Handles,
}

const GLX: Spec = Spec {
    name: "GLX",
    libraries: &["libGLX.so.0", "libGL.so.1"],
    get_context: c"glXGetCurrentContext",
    get_display: Some(c"glXGetCurrentDisplay"),
    get_proc_address: Some(c"glXGetProcAddressARB"),
    handles: |context, display| Handles::Glx { context, display },
};

const EGL: Spec = Spec {
    name: "EGL",
    libraries: &["libEGL.so.1", "libEGL.so"],
    get_context: c"eglGetCurrentContext",
    get_display: Some(c"eglGetCurrentDisplay"),
    get_proc_address: Some(c"eglGetProcAddress"),
    handles: |context, display| Handles::Egl { context, display },
};

const WGL: Spec = Spec {
    name: "WGL",
    libraries: &["opengl32.dll"],
    get_context: c"wglGetCurrentContext",
    get_display: Some(c"wglGetCurrentDC"),
    get_proc_address: Some(c"wglGetProcAddress"),
    handles: |context, device_context| Handles::Wgl {
        context,
        device_context,
    },
};

const CGL: Spec = Spec {
    name: "CGL",
    libraries: &["/System/Library/Frameworks/OpenGL.framework/OpenGL"],
    get_context: c"CGLGetCurrentContext",
    get_display: None,
    get_proc_address: None,
    handles: |context, _| Handles::Cgl { context },
};

const SPECS: &[Spec] = if cfg!(windows) {
    &[WGL]
} else if cfg!(target_os = "macos") {
    &[CGL]
} else {
    &[GLX, EGL]
};

/// Never unloaded, so the addresses taken from these libraries stay valid.
static SYSTEMS: LazyLock<Vec<System>> =
    LazyLock::new(|| SPECS.iter().filter_map(System::load).collect());

/// The window systems whose libraries are installed: `"GLX"`, `"EGL"`, `"WGL"` or `"CGL"`.
///
/// This needs no GL context.
pub fn window_systems() -> Vec<&'static str> {
    SYSTEMS.iter().map(|system| system.spec.name).collect()
}

type GetHandle = unsafe extern "system" fn() -> *mut c_void;
type GetProcAddress = unsafe extern "system" fn(*const c_char) -> *const c_void;

/// A window system whose library is loaded.
struct System {
    spec: &'static Spec,
    library: Library,
    get_context: GetHandle,
    get_display: Option<GetHandle>,
    get_proc_address: Option<GetProcAddress>,
}

/// Loads a library as if the program had linked it: rusticl looks for its functions among the
/// program's own, and otherwise refuses to share.
///
/// # Safety
/// As for [`Library::new`].
unsafe fn open(name: &str) -> Option<Library> {
    #[cfg(unix)]
    use libloading::os::unix::{self, RTLD_GLOBAL, RTLD_LAZY};
    // SAFETY: the caller's promise is the same.
    unsafe {
        #[cfg(unix)]
        let library = unix::Library::open(Some(name), RTLD_LAZY | RTLD_GLOBAL).map(Library::from);
        #[cfg(not(unix))]
        let library = Library::new(name);
        library.ok()
    }
}

impl System {
    fn load(spec: &'static Spec) -> Option<System> {
        // SAFETY: these are the system's GL libraries, whose initialisers ask nothing of the
        // caller, and each symbol gets the type that its specification gives it.
        unsafe {
            let library = spec.libraries.iter().find_map(|name| open(name))?;
            Some(System {
                spec,
                get_context: symbol(&library, spec.get_context)?,
                get_display: spec.get_display.and_then(|name| symbol(&library, name)),
                get_proc_address: spec
                    .get_proc_address
                    .and_then(|name| symbol(&library, name)),
                library,
            })
        }
    }

    fn current(&self) -> Option<Handles> {
        // SAFETY: both take no arguments and return null when no context is current.
        let (context, display) = unsafe {
            (
                (self.get_context)(),
                self.get_display.map_or(ptr::null_mut(), |get| get()),
            )
        };
        (!context.is_null()).then(|| (self.spec.handles)(context, display))
    }

    /// The address of a GL function, or null.
    fn address(&self, name: &CStr) -> *const c_void {
        // SAFETY: `name` ends in a NUL.
        let found = self
            .get_proc_address
            .map(|get| unsafe { get(name.as_ptr()) });
        // WGL answers with -1 to 3 for the GL 1.1 functions, which its library exports itself.
        found
            .filter(|&address| !(-1..=3).contains(&(address as isize)))
            // SAFETY: the symbol is taken as a bare address.
            .or_else(|| unsafe { symbol(&self.library, name) })
            .unwrap_or(ptr::null())
    }
}

/// # Safety
///
/// `T` is the type of the symbol, and is not used once `library` is unloaded.
unsafe fn symbol<T: Copy>(library: &Library, name: &CStr) -> Option<T> {
    // SAFETY: the caller's promise.
    unsafe { library.get::<T>(name) }.ok().map(|symbol| *symbol)
}

/// The current context, which must be `wanted` if that is given.
fn find(wanted: Option<Handles>) -> Result<(&'static System, Handles)> {
    let mut current = SYSTEMS
        .iter()
        .filter_map(|system| Some((system, system.current()?)));
    let found = current.find(|&(_, handles)| wanted.is_none_or(|wanted| wanted == handles));
    found.ok_or_else(|| match wanted {
        Some(handles) => not_current(handles),
        None if SYSTEMS.is_empty() => Error::Gl(
            "no OpenGL context is current, and no OpenGL library is installed \
             (Debian and Ubuntu: libglx0 or libegl1)"
                .into(),
        ),
        None => Error::Gl(format!(
            "no OpenGL context is current on this thread (asked {}); create one and make it \
             current first",
            window_systems().join(" and ")
        )),
    })
}

fn not_current(handles: Handles) -> Error {
    Error::Gl(format!(
        "the OpenGL context {handles:?} is not current on this thread; make it current first"
    ))
}

/// The caller's GL context, and its functions.
pub(super) struct GlContext {
    system: &'static System,
    pub handles: Handles,
    /// The window system and the renderer, for messages.
    pub name: String,
    functions: glow::Context,
}

impl GlContext {
    /// The current context, which must be `wanted` if that is given.
    pub fn current(wanted: Option<Handles>) -> Result<GlContext> {
        let (system, handles) = find(wanted)?;
        // SAFETY: a context of this window system is current, and the addresses are its own.
        let functions =
            unsafe { glow::Context::from_loader_function_cstr(|name| system.address(name)) };
        // SAFETY: the context is current, and every version of GL answers this query.
        let renderer = unsafe { functions.get_parameter_string(glow::RENDERER) };
        let name = format!("{}, {renderer}", system.spec.name);
        Ok(GlContext {
            system,
            handles,
            name,
            functions,
        })
    }

    /// GL's functions, or an error if this context is no longer the current one.
    pub fn functions(&self) -> Result<&glow::Context> {
        if self.system.current() != Some(self.handles) {
            return Err(not_current(self.handles));
        }
        Ok(&self.functions)
    }

    /// The key and value pairs that name this context to OpenCL.
    pub fn properties(&self) -> Vec<[isize; 2]> {
        let (context, key, display) = match self.handles {
            Handles::Glx { context, display } => (context, ffi::CL_GLX_DISPLAY_KHR, display),
            Handles::Egl { context, display } => (context, ffi::CL_EGL_DISPLAY_KHR, display),
            Handles::Wgl {
                context,
                device_context,
            } => (context, ffi::CL_WGL_HDC_KHR, device_context),
            Handles::Cgl { context } => {
                type GetShareGroup = unsafe extern "C" fn(*mut c_void) -> isize;
                // SAFETY: the type is that of CGLDevice.h, and CGL gave us `context`.
                let group = unsafe {
                    symbol::<GetShareGroup>(&self.system.library, c"CGLGetShareGroup")
                        .map_or(0, |get| get(context))
                };
                return vec![[CL_CONTEXT_PROPERTY_USE_CGL_SHAREGROUP_APPLE, group]];
            }
        };
        vec![
            [ffi::CL_GL_CONTEXT_KHR, context as isize],
            [key, display as isize],
        ]
    }
}
