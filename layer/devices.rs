//! `OCLKIT_DEVICE`: the application sees one platform, which has one device.

use std::ptr::null_mut;
use std::sync::OnceLock;

use oclkit::internal::foreign;
use oclkit::ocl::core::DeviceId;
use oclkit::ocl::ffi::*;
use oclkit::{OpenCl, Selector};

use crate::engine;
use crate::entry_points::Ptr;
use crate::info::{self, ask};
use crate::table::{hook, next};

static SELECTOR: OnceLock<Selector> = OnceLock::new();

pub fn install() {
    let selector = std::env::var("OCLKIT_DEVICE").ok();
    let Some(selector) = selector.and_then(|text| text.parse().ok()) else {
        return hook! {
            clGetDeviceIDs => note_devices,
            clCreateContextFromType => note_context,
        };
    };
    let _ = SELECTOR.set(selector);
    hook! {
        clGetPlatformIDs => platforms,
        clGetPlatformInfo => platform_info,
        clGetDeviceIDs => devices,
        clCreateContextFromType => context_from_type,
    }
}

/// The selected device's platform, and the device.
fn chosen() -> Option<(Ptr, Ptr)> {
    static CHOSEN: OnceLock<Option<oclkit::Device>> = OnceLock::new();
    let choose = || {
        let found = OpenCl::builder()
            .device(SELECTOR.get().cloned())
            .candidates();
        let found = found.inspect_err(|error| log::error!("{error}"));
        found.ok()?.into_iter().next()
    };
    let device = CHOSEN.get_or_init(|| engine::run(choose)?).as_ref()?;
    Some((device.ocl_platform().as_ptr(), device.as_ocl().as_raw()))
}

/// Answers a call that lists handles with this one.
unsafe fn list_one(handle: Ptr, room: u32, list: Ptr, count: Ptr) -> i32 {
    if list.is_null() && count.is_null() || !list.is_null() && room == 0 {
        return CL_INVALID_VALUE;
    }
    // SAFETY: the application has passed null or room for each.
    unsafe {
        info::write(list.cast(), handle);
        info::write(count.cast(), 1_u32);
    }
    CL_SUCCESS
}

unsafe fn platforms(room: u32, list: Ptr, count: Ptr) -> i32 {
    // SAFETY: the arguments are the application's.
    unsafe {
        let Some((platform, _)) = chosen() else {
            info::write(count.cast(), 0_u32);
            return CL_PLATFORM_NOT_FOUND_KHR;
        };
        list_one(platform, room, list, count)
    }
}

/// A null platform stands for the default one.
fn or_chosen(platform: Ptr) -> Ptr {
    (chosen().filter(|_| platform.is_null())).map_or(platform, |(chosen, _)| chosen)
}

unsafe fn platform_info(platform: Ptr, what: u32, size: usize, value: Ptr, size_ret: Ptr) -> i32 {
    // SAFETY: the arguments are the application's, or a live platform.
    unsafe { next::clGetPlatformInfo(or_chosen(platform), what, size, value, size_ret) }
}

/// The selected device if it is of this type, or else the error for the application.
unsafe fn of_type(platform: Ptr, kind: u64) -> Result<Ptr, i32> {
    let (own_platform, device) = chosen().ok_or(CL_INVALID_PLATFORM)?;
    let mut count = 0_u32;
    // SAFETY: the platform is the application's or live, as is the device.
    let own_kind = unsafe {
        // The driver judges the platform and the type.
        let counted = (&raw mut count).cast();
        let code = next::clGetDeviceIDs(or_chosen(platform), kind, 0, null_mut(), counted);
        info::check(code)
            .or_else(|code| (code == CL_DEVICE_NOT_FOUND).then_some(()).ok_or(code))?;
        ask!(clGetDeviceInfo(device, CL_DEVICE_TYPE))?
    };
    let own_kind = u64::from_ne_bytes(own_kind.try_into().map_err(|_| CL_INVALID_VALUE)?);
    let is_wanted = kind & (own_kind | CL_DEVICE_TYPE_DEFAULT) != 0;
    (is_wanted && or_chosen(platform) == own_platform)
        .then_some(device)
        .ok_or(CL_DEVICE_NOT_FOUND)
}

unsafe fn devices(platform: Ptr, kind: u64, room: u32, list: Ptr, count: Ptr) -> i32 {
    // SAFETY: the arguments are the application's.
    unsafe {
        match of_type(platform, kind) {
            Ok(device) => list_one(device, room, list, count),
            Err(code) => {
                info::write(count.cast(), 0_u32);
                code
            }
        }
    }
}

unsafe fn context_from_type(
    properties: Ptr,
    kind: u64,
    notify: Ptr,
    data: Ptr,
    code: *mut i32,
) -> Ptr {
    // SAFETY: the arguments are the application's, and the list has one live device.
    unsafe {
        match of_type(null_mut(), kind) {
            Ok(mut device) => {
                next::clCreateContext(properties, 1, (&raw mut device).cast(), notify, data, code)
            }
            Err(error) => {
                info::write(code, error);
                null_mut()
            }
        }
    }
}

/// Lets the engine see devices as their driver starts.
unsafe fn note(devices: &[Ptr]) {
    for &device in devices {
        // SAFETY: the driver has just listed it.
        engine::run(|| foreign::note_device(unsafe { DeviceId::from_raw(device) }));
    }
}

unsafe fn note_devices(platform: Ptr, kind: u64, room: u32, list: Ptr, count: Ptr) -> i32 {
    // SAFETY: the arguments are the application's. A call that succeeds lists at least one device.
    unsafe {
        let code = next::clGetDeviceIDs(platform, kind, room, list, count);
        if code == CL_SUCCESS {
            note(info::list(room.min(1), list).unwrap_or_default());
        }
        code
    }
}

unsafe fn note_context(properties: Ptr, kind: u64, notify: Ptr, data: Ptr, code: *mut i32) -> Ptr {
    // SAFETY: the arguments are the application's, and the context is new.
    unsafe {
        let context = next::clCreateContextFromType(properties, kind, notify, data, code);
        if !context.is_null() {
            note(&info::handles(ask!(clGetContextInfo(
                context,
                CL_CONTEXT_DEVICES
            ))));
        }
        context
    }
}
