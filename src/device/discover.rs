//! Asking the drivers what they have. A broken or empty one is passed over.

use ocl::core::{DeviceId, PlatformId};
use ocl::ffi;

use super::{Device, DeviceType, Family, number, rank, text};
use crate::collections::{Table, pieces};
use crate::error::{Error, Result};
use crate::hash;
use crate::sys::device as sys;

pub(super) struct Platform {
    handle: PlatformId,
    pub name: String,
    pub family: Family,
}

impl Platform {
    fn new(handle: PlatformId) -> Result<Self> {
        let name = sys::platform_info(handle, ffi::CL_PLATFORM_NAME)?.text();
        let family = Family::of(&name);
        Ok(Self {
            handle,
            name,
            family,
        })
    }

    /// Lists the platforms without starting their devices.
    pub fn all() -> Vec<Self> {
        let mut all = Vec::new();
        for &handle in &sys::platforms().unwrap_or_default() {
            if let Ok(platform) = Self::new(handle) {
                all.push(platform);
            }
        }
        all
    }

    fn devices(&self) -> Vec<DeviceId> {
        sys::devices(self.handle).unwrap_or_else(|error| {
            log::debug!("{} offers no device: {error}", self.name);
            Vec::new()
        })
    }

    fn describe(&self, handle: DeviceId) -> Device {
        let (number, text) = (|what| number(handle, what), |what| text(handle, what));
        let device_type = match number(ffi::CL_DEVICE_TYPE) {
            bits if bits & ffi::CL_DEVICE_TYPE_CPU != 0 => DeviceType::Cpu,
            bits if bits & ffi::CL_DEVICE_TYPE_GPU != 0 => DeviceType::Gpu,
            bits if bits & ffi::CL_DEVICE_TYPE_ACCELERATOR != 0 => DeviceType::Accelerator,
            _ => DeviceType::Custom,
        };
        let (name, version) = (text(ffi::CL_DEVICE_NAME), text(ffi::CL_DEVICE_VERSION));
        let extensions = text(ffi::CL_DEVICE_EXTENSIONS);
        let driver_version = text(ffi::CL_DRIVER_VERSION);
        let lanes = number(ffi::CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT);
        let platform_version = sys::platform_info(self.handle, ffi::CL_PLATFORM_VERSION)
            .unwrap_or_default()
            .text();
        let mut device = Device {
            id: String::new(),
            reason: String::new(),
            compiler: format!(
                "{}\n{platform_version}\n{name}\n{version}\n{driver_version}\n{extensions}\n{lanes}",
                self.name
            ).into(),
            vendor: text(ffi::CL_DEVICE_VENDOR),
            platform: self.name.clone(),
            version: parse_version(&version).unwrap_or((1, 0)),
            extensions: pieces(extensions.trim(), ' ').into(),
            double: number(ffi::CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
            images: number(ffi::CL_DEVICE_IMAGE_SUPPORT) != 0,
            memory: number(ffi::CL_DEVICE_GLOBAL_MEM_SIZE),
            max_allocation: number(ffi::CL_DEVICE_MAX_MEM_ALLOC_SIZE),
            local_memory: number(ffi::CL_DEVICE_LOCAL_MEM_SIZE),
            max_work_group_size: number(ffi::CL_DEVICE_MAX_WORK_GROUP_SIZE) as usize,
            compute_units: number(ffi::CL_DEVICE_MAX_COMPUTE_UNITS) as u32,
            vendor_id: number(ffi::CL_DEVICE_VENDOR_ID),
            platform_handle: self.handle,
            family: self.family,
            class: rank::Class::Cpu,
            gflops: 0,
            uuid: None,
            pci: None,
            name,
            driver_version,
            device_type,
            handle,
        };
        device.class = rank::class(&device, number(ffi::CL_DEVICE_HOST_UNIFIED_MEMORY) != 0);
        device.gflops = rank::gflops(&device, number(ffi::CL_DEVICE_MAX_CLOCK_FREQUENCY), lanes);
        (device.uuid, device.pci) = (uuid(&device), pci(&device));
        device.id = id(&device);
        device
    }
}

/// Reads `OpenCL 3.0 and more`.
fn parse_version(text: &str) -> Option<(u32, u32)> {
    let (major, minor) = text
        .split_once(' ')?
        .1
        .trim_start()
        .split(' ')
        .next()?
        .split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

fn by_extension(device: &Device, extension: &str, what: u32) -> Vec<u8> {
    match device.has_extension(extension) {
        true => sys::device_info(device.handle, what).unwrap_or_default().0,
        false => Vec::new(),
    }
}

fn uuid(device: &Device) -> Option<[u8; 16]> {
    let uuid = *by_extension(device, "cl_khr_device_uuid", 0x106A).first_chunk()?;
    (uuid != [0; 16]).then_some(uuid)
}

/// The PCI domain, bus, device and function.
fn pci(device: &Device) -> Option<[u32; 4]> {
    let bytes = by_extension(device, "cl_khr_pci_bus_info", 0x410F);
    if bytes.len() == 16 {
        let word = |at: usize| {
            u32::from_ne_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
        };
        return Some([word(0), word(4), word(8), word(12)]);
    }
    match *by_extension(device, "cl_amd_device_attribute_query", 0x4037) {
        [1, .., bus, slot, function] => Some([0, bus.into(), slot.into(), function.into()]),
        _ => None,
    }
}

/// The driver's short name, and a digest of what best tells the card from others.
fn id(device: &Device) -> String {
    let digest = match (device.uuid, device.pci) {
        (Some(uuid), _) => hash::bytes(&uuid),
        (_, pci) => hash::bytes(format!("{} {:?}", device.name, pci.unwrap_or([0; 4])).as_bytes()),
    };
    format!("{}-{}", device.family.name(), &hash::hex(&digest)[..8])
}

/// The devices of the platforms that are `wanted`. Twins with the same id are numbered in the driver's order.
pub(super) fn devices(platforms: &[Platform], wanted: &dyn Fn(&Platform) -> bool) -> Vec<Device> {
    let (mut devices, mut counts) = (Vec::new(), Table::new());
    for platform in platforms {
        if !wanted(platform) {
            continue;
        }
        for &handle in &platform.devices() {
            if number(handle, ffi::CL_DEVICE_AVAILABLE) == 0 {
                continue;
            }
            let mut device = platform.describe(handle);
            let count = counts.get(device.id.as_str()).unwrap_or(&0) + 1;
            counts.insert(device.id.clone(), count);
            if count > 1 {
                device.id += &format!("-{count}");
            }
            devices.push(device);
        }
    }
    devices
}

pub(super) fn no_driver(platforms: &[Platform]) -> Error {
    let mut names = Vec::new();
    for platform in platforms {
        names.push(platform.name.clone());
    }
    let found = match names[..] {
        [] => "no driver is installed, or none loads".into(),
        _ => format!("the installed drivers ({}) offer none", names.join(", ")),
    };
    Error::NoDriver { found }
}

impl Device {
    /// Describes a device that someone else has chosen.
    pub(crate) fn of(handle: DeviceId) -> Result<Self> {
        let platform = [Platform::new(sys::platform_of(handle)?)?];
        let mut device = match devices(&platform, &|_| true)
            .iter()
            .find(|d| d.handle == handle)
        {
            Some(listed) => listed.clone(),
            None => platform[0].describe(handle),
        };
        device.reason = "the context has it".into();
        Ok(device)
    }
}
