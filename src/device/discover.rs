//! Asking the drivers what they have. A broken or empty one is passed over.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use ocl::core::{DeviceId, PlatformId};
use ocl::ffi;

use super::description::{Class, Device, DeviceType, number, text};
use super::rank;
use crate::error::{Error, Result};
use crate::hash;
use crate::sys::device as sys;
use crate::vendor::{self, DeviceInfo, Driver, Settings};

pub(super) struct Platform {
    handle: PlatformId,
    pub name: String,
    version: String,
    pub driver: &'static Driver,
}

impl Platform {
    fn new(handle: PlatformId) -> Result<Self> {
        let name = sys::platform_info(handle, ffi::CL_PLATFORM_NAME)?.text();
        let version = sys::platform_info(handle, ffi::CL_PLATFORM_VERSION)
            .unwrap_or_default()
            .text();
        let driver = vendor::driver_of(&name, &version);
        Ok(Self {
            handle,
            name,
            version,
            driver,
        })
    }

    /// Lists the platforms without starting their devices.
    pub fn all() -> Vec<Self> {
        vendor::prepare();
        // The loader lists a platform once for each `.icd` file that names its library.
        let (handles, mut seen) = (sys::platforms().unwrap_or_default(), HashSet::new());
        let handles = handles.into_iter().filter(|it| seen.insert(it.as_ptr()));
        handles.filter_map(|p| Self::new(p).ok()).collect()
    }

    fn devices(&self) -> Vec<Device> {
        let handles = sys::devices(self.handle)
            .inspect_err(|error| log::debug!("{} offers no device: {error}", self.name));
        (handles.unwrap_or_default().into_iter())
            .filter(|&handle| number(handle, ffi::CL_DEVICE_AVAILABLE) != 0)
            .map(|handle| self.describe(handle))
            .collect()
    }

    fn describe(&self, handle: DeviceId) -> Device {
        let (number, text) = (|what| number(handle, what), |what| text(handle, what));
        let type_bits = number(ffi::CL_DEVICE_TYPE);
        let device_type = [
            (ffi::CL_DEVICE_TYPE_CPU, DeviceType::Cpu),
            (ffi::CL_DEVICE_TYPE_GPU, DeviceType::Gpu),
            (ffi::CL_DEVICE_TYPE_ACCELERATOR, DeviceType::Accelerator),
        ]
        .into_iter()
        .find(|(bit, _)| type_bits & bit != 0)
        .map_or(DeviceType::Custom, |(_, device_type)| device_type);
        let (name, version) = (text(ffi::CL_DEVICE_NAME), text(ffi::CL_DEVICE_VERSION));
        let extensions = text(ffi::CL_DEVICE_EXTENSIONS);
        let driver_version = text(ffi::CL_DRIVER_VERSION);
        let lanes = number(ffi::CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT);
        let major = driver_version.split('.').next();
        let info = DeviceInfo {
            name: &name,
            is_cpu: device_type == DeviceType::Cpu,
            is_gpu: device_type == DeviceType::Gpu,
            major_version: major.and_then(|n| n.parse().ok()).unwrap_or(0),
        };
        let toolchain = (self.driver.toolchain)(&info);
        let compiler = |name: &str| -> Arc<str> {
            let (platform, platform_version) = (&self.name, &self.version);
            format!("{platform}\n{platform_version}\n{name}\n{version}\n{driver_version}\n{extensions}\n{lanes}").into()
        };
        let name_in_key = (self.driver.name_in_key)(&name);
        let mut device = Device {
            id: String::new(),
            reason: String::new(),
            compiler: compiler(name_in_key),
            former_compiler: (name_in_key != name).then(|| compiler(&name)),
            vendor: text(ffi::CL_DEVICE_VENDOR),
            platform: self.name.clone(),
            version: parse_version(&version).unwrap_or((1, 0)),
            extensions: extensions.split_whitespace().map(String::from).collect(),
            double: number(ffi::CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
            images: number(ffi::CL_DEVICE_IMAGE_SUPPORT) != 0,
            memory: number(ffi::CL_DEVICE_GLOBAL_MEM_SIZE),
            max_allocation: number(ffi::CL_DEVICE_MAX_MEM_ALLOC_SIZE),
            local_memory: number(ffi::CL_DEVICE_LOCAL_MEM_SIZE),
            max_work_group_size: number(ffi::CL_DEVICE_MAX_WORK_GROUP_SIZE) as usize,
            compute_units: number(ffi::CL_DEVICE_MAX_COMPUTE_UNITS) as u32,
            vendor_id: number(ffi::CL_DEVICE_VENDOR_ID),
            platform_handle: self.handle,
            driver: self.driver,
            workarounds: (self.driver.workarounds)(&info),
            settings: Settings::of(self.handle, info.is_cpu, toolchain.settings),
            toolchain,
            class: Class::Cpu,
            gflops: 0,
            uuid: None,
            pci: None,
            name,
            driver_version,
            device_type,
            handle,
        };
        device.class = match number(ffi::CL_DEVICE_COMPILER_AVAILABLE) {
            0 => Class::WithoutCompiler,
            _ => rank::class(&device, number(ffi::CL_DEVICE_HOST_UNIFIED_MEMORY) != 0),
        };
        device.gflops = rank::gflops(&device, number(ffi::CL_DEVICE_MAX_CLOCK_FREQUENCY), lanes);
        (device.uuid, device.pci) = (uuid(&device), pci(&device));
        device.id = id(&device);
        device
    }
}

/// Reads `OpenCL 3.0 and more`.
fn parse_version(text: &str) -> Option<(u32, u32)> {
    let (major, minor) = text.split_whitespace().nth(1)?.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

fn by_extension(device: &Device, extension: &str, what: u32) -> Option<Vec<u8>> {
    let ask = || sys::device_info(device.handle, what).ok();
    Some(device.has_extension(extension).then(ask)??.0)
}

fn uuid(device: &Device) -> Option<[u8; 16]> {
    let bytes = by_extension(device, "cl_khr_device_uuid", 0x106A)?;
    bytes.try_into().ok().filter(|uuid| *uuid != [0; 16])
}

/// The PCI domain, bus, device and function.
fn pci(device: &Device) -> Option<[u32; 4]> {
    if let Some(bytes) = by_extension(device, "cl_khr_pci_bus_info", 0x410F) {
        let words: [[u8; 4]; 4] = bytes.as_chunks().0.try_into().ok()?;
        return Some(words.map(u32::from_ne_bytes));
    }
    match *by_extension(device, "cl_amd_device_attribute_query", 0x4037)? {
        [1, .., bus, slot, function] => Some([0, bus, slot, function].map(u32::from)),
        _ => None,
    }
}

/// The driver's short name, and a digest of what best tells the card from others.
fn id(device: &Device) -> String {
    let digest = match (device.uuid, device.pci) {
        (Some(uuid), _) => hash::bytes(&uuid),
        (_, pci) => {
            hash::bytes(format!("{} {:?}", device.name, pci.unwrap_or_default()).as_bytes())
        }
    };
    format!("{}-{}", device.driver.name, hex::encode(&digest[..4]))
}

/// The devices of these platforms. Twins with the same id are numbered in the driver's order.
pub(super) fn devices<'a>(platforms: impl IntoIterator<Item = &'a Platform>) -> Vec<Device> {
    let mut devices: Vec<_> = platforms.into_iter().flat_map(Platform::devices).collect();
    let mut counts = HashMap::new();
    for device in &mut devices {
        let count = counts.entry(device.id.clone()).or_insert(0);
        *count += 1;
        if *count > 1 {
            device.id += &format!("-{count}");
        }
    }
    devices
}

/// What begins the id of an offline device.
const OFFLINE: &str = "offline-";

/// A device for each chip that a driver can compile for. They run nothing.
pub(crate) fn offline_devices() -> Vec<Device> {
    let mut devices = Vec::new();
    for platform in Platform::all() {
        let ask = |property| crate::sys::context::offline_devices(platform.handle, property).ok();
        let handles = platform.driver.offline_property.and_then(ask);
        for handle in handles.unwrap_or_default() {
            let mut device = platform.describe(handle);
            device.id = format!("{OFFLINE}{}", device.name);
            devices.push(device);
        }
    }
    devices
}

/// The offline device with this id. No driver is started for any other id.
pub(crate) fn offline_device(id: &str) -> Option<Device> {
    let devices = id.starts_with(OFFLINE).then(offline_devices)?;
    devices.into_iter().find(|device| device.id == id)
}

pub(super) fn no_driver(platforms: &[Platform]) -> Error {
    if platforms.is_empty()
        && let Err(no_loader) = crate::sys::library::check_loader()
    {
        return no_loader;
    }
    let explain = |platform: &Platform| match (platform.driver.why_no_device)() {
        Some(why) => format!("{}: {why}", platform.name),
        None => platform.name.clone(),
    };
    let names: Vec<_> = platforms.iter().map(explain).collect();
    let found = match names[..] {
        [] => "no driver is installed, or none loads".into(),
        _ => format!("the installed drivers offer none ({})", names.join("; ")),
    };
    Error::NoDriver { found }
}

impl Device {
    /// Describes a device that someone else has chosen.
    pub(crate) fn of(handle: DeviceId) -> Result<Self> {
        let platform = Platform::new(sys::platform_of(handle)?)?;
        let listed = devices([&platform])
            .into_iter()
            .find(|d| d.handle == handle);
        let mut device = listed.unwrap_or_else(|| platform.describe(handle));
        device.reason = "the context has it".into();
        Ok(device)
    }
}
