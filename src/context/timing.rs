//! The times of a profiled command.

use std::time::Duration;

use crate::error::{Error, Result};
use crate::sys;

/// When a command went through each stage, on the device's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Timing {
    /// The host enqueued it.
    pub queued: Duration,
    /// The driver sent it to the device.
    pub submitted: Duration,
    /// The device began it.
    pub started: Duration,
    /// The device finished it.
    pub ended: Duration,
}

impl Timing {
    /// Waits for an event of a [profiling](crate::QueueOptions::profiling) queue and reads its times.
    pub fn of(event: &ocl::Event) -> Result<Self> {
        sys::context::wait(event)?;
        let [queued, submitted, started, ended] =
            sys::context::times(event)?.map(Duration::from_nanos);
        // No clock reads so little. A driver without one answers 0, 1, 2 and 3 (rusticl 22.3).
        if ended <= Duration::from_nanos(3) {
            return Err(Error::Unsupported {
                device: "the driver".into(),
                feature: "profiling: its times are placeholders".into(),
            });
        }
        Ok(Self {
            queued,
            submitted,
            started,
            ended,
        })
    }

    /// How long the device ran it.
    pub fn run_time(&self) -> Duration {
        self.ended.saturating_sub(self.started)
    }
}
