//! What we know of a device.

use std::fmt;
use std::sync::Arc;

use ocl::core::{DeviceId, PlatformId};

use crate::error::{Error, Result};
use crate::sys;
use crate::vendor::{Driver, Settings, Toolchain, Workarounds};

/// What a device is for the ranking. Better classes come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Class {
    Discrete,
    Integrated,
    Accelerator,
    Cpu,
    Software,
    /// It takes only binaries, as many FPGAs do.
    WithoutCompiler,
}

/// What a driver says that its device is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DeviceType {
    /// A graphics processor, discrete or integrated.
    Gpu,
    /// The host's processor.
    Cpu,
    /// An FPGA, DSP or the like.
    Accelerator,
    /// A device that runs only its built-in kernels.
    Custom,
}

impl fmt::Display for DeviceType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Gpu => "gpu",
            Self::Cpu => "cpu",
            Self::Accelerator => "accelerator",
            Self::Custom => "custom",
        })
    }
}

/// One device under one driver.
#[derive(Clone)]
pub struct Device {
    /// A name that survives a reboot, such as `nvidia-5be1a07c`. It is a [`Selector`](crate::Selector).
    pub id: String,
    /// The driver's name for the device.
    pub name: String,
    /// The driver's name for its maker.
    pub vendor: String,
    /// The platform's name.
    pub platform: String,
    /// The driver's version.
    pub driver_version: String,
    /// The OpenCL version, major and minor.
    pub version: (u32, u32),
    /// What the driver says that it is.
    pub device_type: DeviceType,
    /// The extensions that it lists.
    pub extensions: Arc<[String]>,
    /// Whether kernels may use `double`.
    pub double: bool,
    /// Whether kernels may use images.
    pub images: bool,
    /// Bytes of global memory.
    pub memory: u64,
    /// Bytes in the largest buffer.
    pub max_allocation: u64,
    /// Bytes of local memory for each work-group.
    pub local_memory: u64,
    /// The most work-items in a group.
    pub max_work_group_size: usize,
    /// Its cores or multiprocessors.
    pub compute_units: u32,
    /// Why it has its place in the ranking.
    pub reason: String,

    pub(crate) handle: DeviceId,
    pub(crate) platform_handle: PlatformId,
    pub(crate) driver: &'static Driver,
    pub(crate) workarounds: Workarounds,
    pub(crate) toolchain: Toolchain,
    pub(crate) settings: Arc<Settings>,
    pub(crate) uuid: Option<[u8; 16]>,
    /// The names and versions that tell this device's compiler from another's.
    pub(crate) compiler: Arc<str>,
    /// What oclkit 0.1 had in its keys instead, where that differs.
    pub(crate) former_compiler: Option<Arc<str>>,
    pub(super) class: Class,
    pub(super) gflops: u64,
    pub(super) vendor_id: u64,
    pub(super) pci: Option<[u32; 4]>,
}

impl Device {
    pub(crate) fn has_compiler(&self) -> bool {
        self.class != Class::WithoutCompiler
    }

    /// The device as `ocl` knows it.
    pub fn as_ocl(&self) -> ocl::Device {
        self.handle.into()
    }

    /// Its platform as `ocl` knows it.
    pub fn ocl_platform(&self) -> ocl::Platform {
        self.platform_handle.into()
    }

    /// Whether it lists this extension.
    pub fn has_extension(&self, name: &str) -> bool {
        self.extensions.iter().any(|listed| listed == name)
    }

    /// A numeric property, which is zero where the driver does not know it.
    pub(crate) fn number(&self, what: u32) -> u64 {
        number(self.handle, what)
    }

    /// A text property, which is empty where the driver does not know it.
    pub(crate) fn text(&self, what: u32) -> String {
        text(self.handle, what)
    }

    /// An error that names the feature, unless the device `has` it.
    pub(crate) fn require(&self, has: bool, feature: &str) -> Result<()> {
        if has {
            return Ok(());
        }
        Err(Error::Unsupported {
            device: self.name.clone(),
            feature: feature.into(),
        })
    }
}

pub(super) fn number(device: DeviceId, what: u32) -> u64 {
    sys::device::device_info(device, what)
        .unwrap_or_default()
        .number()
}

pub(super) fn text(device: DeviceId, what: u32) -> String {
    sys::device::device_info(device, what)
        .unwrap_or_default()
        .text()
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.handle == other.handle
    }
}

impl Eq for Device {}

impl std::hash::Hash for Device {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.handle.hash(state);
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, platform, .. } = self;
        write!(f, "{name} ({}, {platform}, {})", self.device_type, self.id)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
