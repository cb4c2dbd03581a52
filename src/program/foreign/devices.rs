//! The devices that an application has used.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use ocl::core::DeviceId;
use ocl::ffi;

use crate::device::Device;
use crate::error::Result;
use crate::sync::lock;
use crate::sys;

/// Looks at a device as its driver starts, so that a later change of the compiler's variables
/// is noticed.
pub fn note_device(handle: DeviceId) {
    let _ = describe(handle);
}

pub(super) fn describe(handle: DeviceId) -> Result<Arc<Device>> {
    static KNOWN: Mutex<BTreeMap<usize, Arc<Device>>> = Mutex::new(BTreeMap::new());
    if let Some(known) = lock(&KNOWN).get(&handle.as_raw().addr()) {
        return Ok(known.clone());
    }
    let device = Arc::new(Device::of(handle)?);
    // A sub-device can be released, and its address given to another.
    if !is_sub_device(handle) {
        lock(&KNOWN).insert(handle.as_raw().addr(), device.clone());
    }
    Ok(device)
}

pub(super) fn is_sub_device(handle: DeviceId) -> bool {
    let parent = sys::device::device_info(handle, ffi::CL_DEVICE_PARENT_DEVICE);
    parent.is_ok_and(|parent| parent.number() != 0)
}
