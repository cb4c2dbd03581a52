//! A context with its devices, queues and build settings.

mod builder;
mod queue;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use crate::cache::Cache;
use crate::device::Device;
use crate::error::{Error, Result};

pub use builder::OpenClBuilder;
pub use queue::{DeviceQueue, Level, QueueOptions, Timing};

/// A context, a queue on each of its devices, and the cache that programs build through.
///
/// Clones share all of it.
#[derive(Clone)]
pub struct OpenCl(Arc<Shared>);

struct Shared {
    context: ocl::Context,
    devices: Vec<Device>,
    queues: Vec<ocl::Queue>,
    settings: Settings,
}

/// What every build in a context has in common.
pub(crate) struct Settings {
    pub cache: Cache,
    pub options: Vec<String>,
    pub dump_dir: Option<PathBuf>,
}

impl OpenCl {
    /// Opens the best device, or the one that `OCLKIT_DEVICE` selects.
    pub fn new() -> Result<Self> {
        Self::builder().build()
    }

    /// Starts from the defaults of [`new`](Self::new), to change some of them.
    pub fn builder() -> OpenClBuilder {
        OpenClBuilder::default()
    }

    /// The context.
    pub fn context(&self) -> &ocl::Context {
        &self.0.context
    }

    /// The first device, which is the best one unless the context was adopted.
    pub fn device(&self) -> &Device {
        &self.0.devices[0]
    }

    /// All the context's devices.
    pub fn devices(&self) -> &[Device] {
        &self.0.devices
    }

    /// The first device's queue.
    pub fn queue(&self) -> &ocl::Queue {
        &self.0.queues[0]
    }

    /// One queue for each of the [`devices`](Self::devices).
    pub fn queues(&self) -> &[ocl::Queue] {
        &self.0.queues
    }

    /// The cache that programs build through.
    pub fn cache(&self) -> &Cache {
        &self.0.settings.cache
    }

    /// Makes one more queue on one of the context's devices.
    pub fn new_queue(&self, device: &Device, options: QueueOptions) -> Result<ocl::Queue> {
        options.create(self.context(), &self.devices()[self.index_of(device)?])
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.0.settings
    }

    pub(crate) fn index_of(&self, device: &Device) -> Result<usize> {
        match self.devices().iter().position(|own| own == device) {
            Some(place) => Ok(place),
            None => Err(Error::Invalid(format!("{device} is not in this context"))),
        }
    }
}

impl fmt::Display for OpenCl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "OpenCL on {}", self.device())?;
        for other in &self.devices()[1..] {
            write!(f, " and {other}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for OpenCl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenCl")
            .field("devices", &self.devices())
            .field("cache", self.cache())
            .finish()
    }
}

/// The device that [`OpenCl::new`] would open.
pub fn best_device() -> Result<ocl::Device> {
    Ok(OpenCl::builder().candidates()?[0].as_ocl())
}

/// The platform of [`best_device`].
pub fn best_platform() -> Result<ocl::Platform> {
    Ok(OpenCl::builder().candidates()?[0].ocl_platform())
}

/// A context on [`best_device`].
pub fn create_context() -> Result<ocl::Context> {
    Ok(OpenCl::new()?.context().clone())
}
