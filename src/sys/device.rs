//! Platforms, devices and their properties.

use std::ffi::c_void;
use std::sync::Mutex;

use ocl::core::{DeviceId, PlatformId};
use ocl::ffi;

use super::{Info, info, made_or_error};
use crate::error::Result;
use crate::sync::lock;

/// Lists platforms or devices. Loaders and drivers start up inside these calls, and not all of
/// them take a lock.
fn list(
    call: &'static str,
    get: impl Fn(u32, *mut *mut c_void, *mut u32) -> i32,
) -> Result<Vec<*mut c_void>> {
    static STARTING: Mutex<()> = Mutex::new(());
    let _alone = lock(&STARTING);
    super::list(call, get)
}

pub(crate) fn platforms() -> Result<Vec<PlatformId>> {
    // SAFETY: `list` passes room for `n` handles, and returns the loader's.
    unsafe {
        let get = |n, out, count| ffi::clGetPlatformIDs(n, out, count);
        let handles = list("clGetPlatformIDs", get)?.into_iter();
        Ok(handles.map(|raw| PlatformId::from_raw(raw)).collect())
    }
}

pub(crate) fn devices(platform: PlatformId) -> Result<Vec<DeviceId>> {
    let (platform, all) = (platform.as_ptr(), ffi::CL_DEVICE_TYPE_ALL);
    // SAFETY: `list` passes room for `n` handles, and returns the driver's.
    unsafe {
        let get = |n, out, count| ffi::clGetDeviceIDs(platform, all, n, out, count);
        let handles = list("clGetDeviceIDs", get)?.into_iter();
        Ok(handles.map(|raw| DeviceId::from_raw(raw)).collect())
    }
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
    table.0.as_chunks::<68>().0.iter().find_map(|row| {
        let (version, own) = row.split_first_chunk()?;
        let version = u32::from_ne_bytes(*version);
        matches!(own.strip_prefix(name.as_bytes()), Some([0, ..])).then_some([
            version >> 22,
            version >> 12 & 0x3ff,
            version & 0xfff,
        ])
    })
}
