//! Platforms, devices and their properties.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Mutex;

use ocl::core::{DeviceId, PlatformId};
use ocl::ffi;

use super::{Info, check, info, made_or_error};
use crate::error::Result;
use crate::sync::lock;

/// Runs a call that lists handles: for the count, then for the list.
fn list(
    call: &'static str,
    get: &dyn Fn(u32, *mut *mut c_void, *mut u32) -> i32,
) -> Result<Vec<usize>> {
    // Loaders and drivers start up inside these calls, and not all of them take a lock.
    static STARTING: Mutex<()> = Mutex::new(());
    let _alone = lock(&STARTING);
    let mut count = 0;
    check(call, get(0, null_mut(), &mut count))?;
    let mut handles = vec![0; count as usize];
    if count > 0 {
        check(call, get(count, handles.as_mut_ptr().cast(), null_mut()))?;
    }
    Ok(handles)
}

pub(crate) fn platforms() -> Result<Vec<PlatformId>> {
    let mut platforms = Vec::new();
    // SAFETY: `list` passes room for `n` handles, and those that are not null are the loader's.
    unsafe {
        let get = |n, out, count| ffi::clGetPlatformIDs(n, out, count);
        for &raw in &list("clGetPlatformIDs", &get)? {
            if raw != 0 {
                platforms.push(PlatformId::from_raw(raw as *mut c_void));
            }
        }
    }
    Ok(platforms)
}

pub(crate) fn devices(platform: PlatformId) -> Result<Vec<DeviceId>> {
    let (mut devices, platform) = (Vec::new(), platform.as_ptr());
    // SAFETY: `list` passes room for `n` handles, and those that are not null are the driver's.
    unsafe {
        let get =
            |n, out, count| ffi::clGetDeviceIDs(platform, ffi::CL_DEVICE_TYPE_ALL, n, out, count);
        for &raw in &list("clGetDeviceIDs", &get)? {
            if raw != 0 {
                devices.push(DeviceId::from_raw(raw as *mut c_void));
            }
        }
    }
    Ok(devices)
}

pub(crate) fn platform_info(platform: PlatformId, what: u32) -> Result<Info> {
    info!(clGetPlatformInfo(platform.as_ptr(), what))
}

pub(crate) fn device_info(device: DeviceId, what: u32) -> Result<Info> {
    info!(clGetDeviceInfo(device.as_raw(), what))
}

pub(crate) fn platform_of(device: DeviceId) -> Result<PlatformId> {
    let handle = device_info(device, ffi::CL_DEVICE_PLATFORM)?.handle();
    let handle = made_or_error("clGetDeviceInfo", handle, 0)?;
    // SAFETY: the driver named this platform, and it is not null.
    Ok(unsafe { PlatformId::from_raw(handle) })
}

/// The revision of one of an OpenCL 3 device's extensions.
pub(crate) fn extension_version(device: DeviceId, name: &str) -> Option<[u32; 3]> {
    const CL_DEVICE_EXTENSIONS_WITH_VERSION: u32 = 0x1060;
    let table = device_info(device, CL_DEVICE_EXTENSIONS_WITH_VERSION).ok()?;
    // Each row is a packed version and 64 bytes of name.
    let mut rest = &*table.0;
    while let Some(([a, b, c, d, own @ ..], more)) = rest.split_at_checked(68) {
        if let Some([0, ..]) = own.strip_prefix(name.as_bytes()) {
            let version = u32::from_ne_bytes([*a, *b, *c, *d]);
            return Some([version >> 22, version >> 12 & 0x3ff, version & 0xfff]);
        }
        rest = more;
    }
    None
}
