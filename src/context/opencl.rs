//! A context with its devices, queues and build settings.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::ordering::{self, Registration};
use crate::cache::Cache;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::sys;

/// A context, a queue on each of its devices, and the cache that programs build through.
///
/// Clones share all of it.
#[derive(Clone)]
pub struct OpenCl(Arc<Shared>);

struct Shared {
    _registration: Registration,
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
    pub(super) fn from_parts(
        context: ocl::Context,
        devices: Vec<Device>,
        queues: Vec<ocl::Queue>,
        settings: Settings,
    ) -> Self {
        let registration = Registration::new(context.as_ptr().addr());
        if devices[0].workarounds.transfers_are_slow_unless_blocking {
            registration.use_blocking_calls();
        }
        Self(Arc::new(Shared {
            _registration: registration,
            context,
            devices,
            queues,
            settings,
        }))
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

    /// Waits for the [`queues`](Self::queues), and for launches and transfers on any other.
    ///
    /// Unlike `ocl::Queue::finish`, it is an error if one of them failed.
    pub fn finish(&self) -> Result<()> {
        let tracked = ordering::wait_for_all(self.context().as_ptr().addr());
        let own = self
            .queues()
            .iter()
            .map(|queue| sys::context::finish(queue));
        own.fold(tracked, Result::and)
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.0.settings
    }

    pub(crate) fn index_of(&self, device: &Device) -> Result<usize> {
        let index = self.devices().iter().position(|own| own == device);
        index.ok_or_else(|| Error::Invalid(format!("{device} is not in this context")))
    }
}

impl fmt::Display for OpenCl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let devices: Vec<_> = self.devices().iter().map(Device::to_string).collect();
        write!(f, "OpenCL on {}", devices.join(" and "))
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
