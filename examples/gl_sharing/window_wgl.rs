//! A bare window with a WGL context, for Windows. An application would use glutin, SDL or GLFW.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use anyhow::{Result, ensure};
use libloading::Library;

type Ptr = *mut c_void;

#[repr(C)]
#[derive(Default)]
struct PixelFormat {
    size: u16,
    version: u16,
    flags: u32,
    rest: [u8; 32],
}

#[link(name = "user32")]
#[link(name = "gdi32")]
#[link(name = "opengl32")]
#[rustfmt::skip]
unsafe extern "system" {
    fn CreateWindowExA(
        more_style: u32, class: *const c_char, title: *const c_char, style: u32,
        x: i32, y: i32, width: u32, height: u32, parent: Ptr, menu: Ptr, module: Ptr, data: Ptr,
    ) -> Ptr;
    fn GetDC(window: Ptr) -> Ptr;
    fn PeekMessageA(message: *mut [u64; 6], window: Ptr, first: u32, last: u32, remove: u32) -> i32;
    fn DispatchMessageA(message: *const [u64; 6]) -> isize;
    fn ChoosePixelFormat(device: Ptr, wanted: &PixelFormat) -> i32;
    fn SetPixelFormat(device: Ptr, number: i32, format: &PixelFormat) -> i32;
    fn SwapBuffers(device: Ptr) -> i32;
    fn wglCreateContext(device: Ptr) -> Ptr;
    fn wglMakeCurrent(device: Ptr, context: Ptr) -> i32;
    fn wglGetProcAddress(name: *const c_char) -> *const c_void;
}

const WS_POPUP_AND_VISIBLE: u32 = 0x9000_0000;
const PFD_DOUBLEBUFFER_WINDOW_AND_OPENGL: u32 = 0x25;

/// A GL context that is current on this thread. It lasts as long as the process.
pub struct Window {
    pub gl: glow::Context,
    device: Ptr,
}

impl Window {
    pub fn open(_server: Option<&CStr>, [width, height]: [u32; 2], egl: bool) -> Result<Window> {
        ensure!(!egl, "Windows has no EGL");
        let (class, title, none) = (c"STATIC".as_ptr(), c"".as_ptr(), null_mut());
        let format = PixelFormat {
            size: size_of::<PixelFormat>() as u16,
            version: 1,
            flags: PFD_DOUBLEBUFFER_WINDOW_AND_OPENGL,
            ..PixelFormat::default()
        };
        // SAFETY: Windows checks its own handles, and opengl32.dll stays loaded, as it is linked.
        unsafe {
            let style = WS_POPUP_AND_VISIBLE;
            let window = CreateWindowExA(
                0, class, title, style, 0, 0, width, height, none, none, none, none,
            );
            ensure!(!window.is_null(), "Windows made no window");
            let device = GetDC(window);
            SetPixelFormat(device, ChoosePixelFormat(device, &format), &format);
            let is_current = wglMakeCurrent(device, wglCreateContext(device)) != 0;
            ensure!(is_current, "WGL made no context; install a graphics driver");
            // The library exports the functions of OpenGL 1.1, and the driver gives the others.
            let library = Library::new("opengl32.dll")?;
            let gl = glow::Context::from_loader_function_cstr(|name| {
                let exported = library.get(name).map(|address| *address);
                exported.unwrap_or_else(|_| wglGetProcAddress(name.as_ptr()))
            });
            Ok(Window { gl, device })
        }
    }

    pub fn swap_buffers(&self) {
        let mut message = [0; 6];
        // SAFETY: the window is never closed, and `message` has room for a MSG.
        unsafe {
            while PeekMessageA(&mut message, null_mut(), 0, 0, 1) != 0 {
                DispatchMessageA(&message);
            }
            SwapBuffers(self.device);
        }
    }
}
