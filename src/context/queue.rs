//! Making queues.

use ocl::ffi;
use ocl::flags::CommandQueueProperties;

use super::opencl::OpenCl;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::profile::Profile;
use crate::sys;

/// A queue's priority or throttle, relative to other queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    /// First in line, or full speed.
    High = 1,
    /// The default.
    Medium = 2,
    /// Last in line, or least power.
    Low = 4,
}

/// How a queue behaves. The default is in order, without profiling.
///
/// What the device lacks is an [`Error::Unsupported`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct QueueOptions {
    flags: u64,
    priority: Option<Level>,
    throttle: Option<Level>,
}

impl QueueOptions {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Records times for [`Timing::of`](crate::Timing::of).
    pub fn profiling(mut self) -> Self {
        self.flags |= ffi::CL_QUEUE_PROFILING_ENABLE;
        self
    }

    /// Lets launches overtake each other: only events order them. Transfers still wait for the
    /// launches that use their memory.
    pub fn out_of_order(mut self) -> Self {
        self.flags |= ffi::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
        self
    }

    /// A hint through `cl_khr_priority_hints`.
    pub fn priority(mut self, level: Level) -> Self {
        self.priority = Some(level);
        self
    }

    /// A hint through `cl_khr_throttle_hints`.
    pub fn throttle(mut self, level: Level) -> Self {
        self.throttle = Some(level);
        self
    }

    pub(super) fn create(mut self, context: &ocl::Context, device: &Device) -> Result<ocl::Queue> {
        const CL_QUEUE_PRIORITY_KHR: u64 = 0x1096;
        const CL_QUEUE_THROTTLE_KHR: u64 = 0x1097;
        if Profile::of_library().is_some() {
            self = self.profiling();
        }
        let lacking = self.flags & !device.number(ffi::CL_DEVICE_QUEUE_PROPERTIES);
        let out_of_order = ffi::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
        device.require(lacking & out_of_order == 0, "out-of-order queues")?;
        let mut properties = Vec::new();
        for (level, extension, name) in [
            (
                self.priority,
                "cl_khr_priority_hints",
                CL_QUEUE_PRIORITY_KHR,
            ),
            (
                self.throttle,
                "cl_khr_throttle_hints",
                CL_QUEUE_THROTTLE_KHR,
            ),
        ] {
            if let Some(level) = level {
                // Some drivers list these for the platform, and some for the device.
                let on_platform = sys::device::platform_info(
                    device.platform_handle,
                    ffi::CL_PLATFORM_EXTENSIONS,
                )?;
                let has = device.has_extension(extension) || on_platform.text().contains(extension);
                device.require(has, extension)?;
                properties.push([name, level as u64]);
            }
        }
        let flags = CommandQueueProperties::from_bits_truncate(self.flags);
        let mut queue = ocl::Queue::new(context, device.as_ocl(), Some(flags))
            .map_err(|error| Error::from_ocl("clCreateCommandQueue", error))?;
        if !properties.is_empty() {
            // PoCL refuses a hint beside this property, even if that is zero.
            if self.flags != 0 {
                properties.push([ffi::CL_QUEUE_PROPERTIES.into(), self.flags]);
            }
            // `ocl` cannot wrap a queue that it did not make, but it lets the handle be replaced.
            let by_extension = (device.version < (2, 0)).then_some(device.platform_handle);
            *queue = sys::context::queue_with(context, device.handle, &properties, by_extension)?;
        }
        Ok(queue)
    }
}

/// A device's default queue, on which kernels enqueue kernels. Keep it while they do.
#[derive(Debug)]
#[must_use]
pub struct DeviceQueue(#[allow(dead_code)] ocl::core::CommandQueue);

impl OpenCl {
    /// Makes one more queue on one of the context's devices.
    pub fn new_queue(&self, device: &Device, options: QueueOptions) -> Result<ocl::Queue> {
        options.create(self.context(), &self.devices()[self.index_of(device)?])
    }

    /// Makes the queue that `get_default_queue()` returns in kernels on this device.
    pub fn device_queue(&self, device: &Device) -> Result<DeviceQueue> {
        const CL_DEVICE_MAX_ON_DEVICE_QUEUES: u32 = 0x1051;
        const OUT_OF_ORDER_ON_DEVICE_DEFAULT: u64 = 1 | 4 | 8;
        let device = &self.devices()[self.index_of(device)?];
        let has = device.version >= (2, 0) && device.number(CL_DEVICE_MAX_ON_DEVICE_QUEUES) > 0;
        device.require(has, "device-side enqueue")?;
        let flags = [
            ffi::CL_QUEUE_PROPERTIES.into(),
            OUT_OF_ORDER_ON_DEVICE_DEFAULT,
        ];
        sys::context::queue_with(self.context(), device.handle, &[flags], None).map(DeviceQueue)
    }
}
