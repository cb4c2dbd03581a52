//! Contexts and their queues.

mod builder;
mod opencl;
pub(crate) mod ordering;
mod queue;
mod timing;

pub use builder::{OpenClBuilder, best_device, best_platform, create_context};
pub use opencl::OpenCl;
pub use queue::{DeviceQueue, Level, QueueOptions};
pub use timing::Timing;
