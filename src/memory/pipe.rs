//! Pipes, which carry packets from one kernel to another.

use std::marker::PhantomData;

use ocl::OclPrm;
use ocl::core::Mem;

use super::checks::allocation_size;
use crate::context::OpenCl;
use crate::error::Result;
use crate::sys;

/// A queue of packets on the device. `&Pipe<T>` is the argument for `pipe T`.
#[derive(Clone, Debug)]
pub struct Pipe<T>(pub(crate) Mem, PhantomData<T>);

impl OpenCl {
    /// A pipe with room for this many packets.
    pub fn pipe<T: OclPrm>(&self, packets: u32) -> Result<Pipe<T>> {
        const CL_DEVICE_PIPE_MAX_PACKET_SIZE: u32 = 0x1057;
        let size = size_of::<T>();
        for device in self.devices() {
            let max = device.number(CL_DEVICE_PIPE_MAX_PACKET_SIZE);
            device.require(device.version >= (2, 0) && max > 0, "pipes")?;
            device.require(size as u64 <= max, &format!("packets of {size} bytes"))?;
            allocation_size::<T>(device, packets as usize)?;
        }
        // SAFETY: every device has pipes.
        let pipe = unsafe { sys::memory::pipe(self.context(), size as u32, packets) }?;
        Ok(Pipe(pipe, PhantomData))
    }
}
