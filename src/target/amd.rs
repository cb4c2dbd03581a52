//! AMD's GPUs. Its driver offers an "offline device" for each chip, even on a machine with none.

use super::backend::{Backend, Code, compile_on};
use crate::compiler::{Failure, Job};
use crate::device::{self, Device};
use crate::error::{Error, Result};

/// The chips that have no hardware for images: Instinct MI300 and later.
const WITHOUT_IMAGES: [&str; 2] = ["gfx94", "gfx95"];

pub(super) struct OfflineDevices {
    devices: Vec<Device>,
    description: String,
}

impl OfflineDevices {
    pub fn find() -> Result<Self> {
        let mut devices = device::offline_devices();
        // Each chip comes again for each mode of its memory, as in `gfx906:sramecc+:xnack-`.
        devices.retain(|device| !device.name.contains(':'));
        let first = devices.first().ok_or_else(|| {
            let package = "rocm-opencl-icd (from AMD, rocm-opencl), which needs no GPU";
            Error::Driver(format!(
                "AMD's OpenCL driver was not found. Install {package}"
            ))
        })?;
        Ok(Self {
            description: format!("AMD OpenCL {}", first.driver_version),
            devices,
        })
    }
}

impl Backend for OfflineDevices {
    fn describe(&self) -> &str {
        &self.description
    }

    fn targets(&self) -> Vec<&str> {
        self.devices.iter().map(|device| &*device.name).collect()
    }

    fn compile(&self, target: &str, mut job: Job) -> Result<Code, Failure> {
        let device = self.devices.iter().find(|device| device.name == target);
        let device = device.expect("a target is one of these devices");
        // An offline device claims to have no images, so the driver leaves this macro out.
        if !device.images && !WITHOUT_IMAGES.iter().any(|chip| target.starts_with(chip)) {
            job.flags.push("-D__IMAGE_SUPPORT__=1".into());
        }
        compile_on(device, &job)
    }

    fn line_info_options(&self) -> &'static [&'static str] {
        self.devices[0].toolchain.line_info_options
    }
}
