//! Which device is better, and why.

use std::cmp::Reverse;

use super::description::{Class, Device, DeviceType};
use crate::vendor;

pub(super) fn class(device: &Device, shares_host_memory: bool) -> Class {
    const SOFTWARE: [&str; 7] = [
        "llvmpipe",
        "softpipe",
        "swiftshader",
        "basic render",
        "oclgrind",
        "simulat",
        "emulat",
    ];
    let name = device.name.to_lowercase();
    let shares_host_memory = shares_host_memory || device.workarounds.hides_unified_memory;
    match device.device_type {
        _ if SOFTWARE.iter().any(|word| name.contains(word)) => Class::Software,
        DeviceType::Gpu if shares_host_memory => Class::Integrated,
        DeviceType::Gpu => Class::Discrete,
        DeviceType::Accelerator => Class::Accelerator,
        DeviceType::Cpu => Class::Cpu,
        // It cannot compile, so it is of no use to someone who did not ask for it.
        DeviceType::Custom => Class::Software,
    }
}

/// A rough peak in single precision. Vendors mean different things by a compute unit.
pub(super) fn gflops(device: &Device, megahertz: u64, vector_width: u64) -> u64 {
    let (lanes, megahertz) = match (device.device_type, device.vendor_id) {
        // Drivers disagree about one processor's clock, and some report its current speed.
        (DeviceType::Cpu, _) => (vector_width, 3000),
        (_, 0x10DE) => (128, megahertz),
        _ if device.workarounds.counts_compute_units_in_pairs => (128, megahertz),
        (_, 0x1002) => (64, megahertz),
        (_, 0x8086) => (8, megahertz),
        _ => (32, megahertz),
    };
    2 * u64::from(device.compute_units) * lanes.max(1) * megahertz / 1000
}

fn same_card(a: &Device, b: &Device) -> bool {
    let gpus = a.class <= Class::Integrated && b.class <= Class::Integrated;
    let same = match (a.pci.zip(b.pci), a.uuid.zip(b.uuid)) {
        (Some((a, b)), _) => a == b,
        (_, Some((a, b))) => a == b,
        // Mesa adds its own words after the card's name.
        _ => {
            let model = |device: &Device| device.name.split(" (").next().map(str::to_owned);
            a.vendor_id == b.vendor_id && model(a) == model(b)
        }
    };
    gpus && same && a.platform_handle != b.platform_handle
}

/// Sorts the devices, best first, keeps each card once, and says why each is where it is.
pub(super) fn rank(mut devices: Vec<Device>, preferred: impl Fn(&Device) -> usize) -> Vec<Device> {
    devices.sort_by_cached_key(|d| (Reverse(preferred(d)), vendor::rank(d.driver), d.id.clone()));
    let mut ranked: Vec<Device> = Vec::new();
    for mut device in devices {
        match ranked.iter_mut().find(|kept| same_card(kept, &device)) {
            Some(kept) => kept.reason += &format!("; also offered as {}", device.id),
            None => {
                device.reason = summary(&device);
                ranked.push(device);
            }
        }
    }
    // A CPU driver's memory is a share of what is free, so there the driver decides first.
    let memory = |d: &Device| if d.class < Class::Cpu { d.memory } else { 0 };
    ranked.sort_by_key(|d| {
        let size = Reverse((d.gflops, memory(d)));
        (Reverse(preferred(d)), d.class, size)
    });
    for at in 1..ranked.len() {
        let (above, this) = (&ranked[at - 1], &ranked[at]);
        let why = match () {
            () if preferred(above) > preferred(this) => "is preferred",
            () if above.class < this.class => "is of a better class",
            () if above.gflops > this.gflops => "is faster",
            () if memory(above) > memory(this) => "has more memory",
            () if vendor::rank(above.driver) < vendor::rank(this.driver) => "has the better driver",
            () => "is its equal with an earlier id",
        };
        let clause = format!("; below {}, which {why}", above.id);
        ranked[at].reason += &clause;
    }
    ranked
}

fn summary(device: &Device) -> String {
    let class = match device.class {
        Class::Discrete => "discrete GPU",
        Class::Integrated => "integrated GPU",
        Class::Accelerator => "accelerator",
        Class::Cpu => "CPU",
        Class::Software if device.device_type == DeviceType::Custom => "fixed-function device",
        Class::WithoutCompiler => "device without a compiler",
        Class::Software => "software rasteriser or simulator",
    };
    let gibibytes = device.memory as f64 / f64::from(1 << 30);
    format!(
        "{class}, about {} GFLOPS, {gibibytes:.1} GiB",
        device.gflops
    )
}

#[cfg(test)]
#[path = "rank_tests.rs"]
mod tests;
