//! Ranking and choosing, on machines that we describe because we do not have them.

use ocl::core::{DeviceId, PlatformId};

use super::*;
use crate::device::{Choice, Want};
use DeviceType::{Accelerator, Cpu, Gpu};

fn device(id: &str, name: &str, kind: DeviceType, unified: bool, units: u32) -> Device {
    let platform = match id.split('-').next().unwrap() {
        "nvidia" => "NVIDIA CUDA",
        "amd" => "AMD Accelerated Parallel Processing",
        "intel" => "Intel(R) OpenCL",
        "pocl" => "Portable Computing Language",
        other => other,
    };
    let driver = vendor::driver_of(platform, "");
    let (vendor, vendor_id) = match name.split(' ').next().unwrap() {
        "GeForce" => ("NVIDIA Corporation", 0x10DE),
        word if word == "Radeon" || word.starts_with("gfx") => {
            ("Advanced Micro Devices, Inc.", 0x1002)
        }
        _ => ("Intel", 0x8086),
    };
    // SAFETY: these handles are only compared, and never reach a driver.
    let (handle, platform_handle) = unsafe {
        let platform = std::ptr::without_provenance_mut(vendor::rank(driver) + 1);
        (DeviceId::null(), PlatformId::from_raw(platform))
    };
    let mut device = Device {
        id: id.into(),
        name: name.into(),
        vendor: vendor.into(),
        platform: String::new(),
        driver_version: String::new(),
        version: (if units > 50 { 3 } else { 1 }, 2),
        device_type: kind,
        extensions: [].into(),
        double: kind == Cpu,
        images: true,
        memory: 8 << 30,
        max_allocation: 0,
        local_memory: 0,
        max_work_group_size: 0,
        compute_units: units,
        reason: String::new(),
        compiler: "".into(),
        former_compiler: None,
        class: Class::Cpu,
        gflops: 0,
        uuid: None,
        pci: None,
        handle,
        platform_handle,
        driver,
        workarounds: (driver.workarounds)(&vendor::DeviceInfo {
            name,
            is_cpu: kind == Cpu,
            is_gpu: kind == Gpu,
            major_version: 0,
        }),
        toolchain: Default::default(),
        settings: vendor::Settings::of(platform_handle, false, Default::default()),
        vendor_id,
    };
    device.class = class(&device, unified);
    device.gflops = gflops(&device, 1500, 8);
    device
}

fn workstation() -> Vec<Device> {
    vec![
        device("rusticl-1", "llvmpipe (LLVM 15)", Cpu, true, 256),
        device("pocl-1", "Xeon", Cpu, true, 64),
        device("intel-2", "FPGA board", Accelerator, false, 1),
        device("intel-1", "Iris Xe", Gpu, true, 96),
        device("amd-1", "Radeon 550", Gpu, false, 8),
        device("nvidia-1", "GeForce 4090", Gpu, false, 128),
        device("Oclgrind-1", "Oclgrind Simulator", Gpu, false, 1),
    ]
}

fn ids(devices: Vec<Device>) -> String {
    let ids: Vec<_> = devices.into_iter().map(|device| device.id).collect();
    ids.join(" ")
}

#[test]
fn classes_come_first_in_whatever_order_the_drivers_list_them() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..50 {
        let mut devices = workstation();
        random.shuffle(&mut devices);
        let expected = "nvidia-1 amd-1 intel-1 intel-2 pocl-1 rusticl-1 Oclgrind-1";
        assert_eq!(ids(rank(devices, |_| 0)), expected);
    }
}

#[test]
fn amds_paired_compute_units_count_twice_and_its_apus_are_integrated() {
    // An RX 6800 XT, an RTX 3060, a Vega 56 with most units off, and two large APUs.
    let devices = vec![
        device("amd-1", "gfx1030", Gpu, false, 36),
        device("nvidia-1", "GeForce 3060", Gpu, false, 28),
        device("amd-2", "gfx900:xnack-", Gpu, false, 8),
        device("amd-3", "gfx1151", Gpu, false, 20),
        device("rusticl-1", "Radeon (radeonsi, renoir)", Gpu, false, 20),
    ];
    let expected = "amd-1 nvidia-1 amd-2 amd-3 rusticl-1";
    assert_eq!(ids(rank(devices, |_| 0)), expected);
}

#[test]
fn memory_then_the_id_break_ties_and_each_place_has_its_reason() {
    let mut cards =
        ["nvidia-c", "nvidia-b", "nvidia-a"].map(|id| device(id, "GeForce", Gpu, false, 9));
    cards[0].memory *= 2;
    let ranked = rank(cards.into(), |_| 0);
    assert_eq!(
        ranked[0].reason,
        "discrete GPU, about 3456 GFLOPS, 16.0 GiB"
    );
    assert!(
        ranked[1]
            .reason
            .ends_with("below nvidia-c, which has more memory")
    );
    assert!(
        ranked[2]
            .reason
            .ends_with("below nvidia-a, which is its equal with an earlier id")
    );
}

#[test]
fn a_card_under_two_drivers_counts_once_under_the_better() {
    let mut mesa = device("rusticl-2", "Radeon 550 (radeonsi)", Gpu, false, 80);
    let mut own = device("amd-1", "Radeon 550", Gpu, false, 8);
    let both = |mesa: &Device, own: &Device| rank(vec![mesa.clone(), own.clone()], |_| 0);
    assert_eq!(ids(both(&mesa, &own)), "amd-1", "by name");
    own.name = "Radeon gfx803".into();
    (mesa.pci, own.pci) = (Some([0, 3, 0, 0]), Some([0, 3, 0, 0]));
    assert!(
        both(&mesa, &own)[0]
            .reason
            .contains("also offered as rusticl-2")
    );
    own.pci = Some([0, 4, 0, 0]);
    assert_eq!(ids(both(&mesa, &own)), "rusticl-2 amd-1", "two slots");
}

#[test]
fn selectors_override_the_ranking_but_no_requirement() {
    let choose = |choice: &Choice, selector: &str| {
        ids(choice.among(&workstation(), selector.parse().ok().as_ref()))
    };
    let mut choice = Choice::default();
    for (selector, expected) in [
        ("CPU", "pocl-1 rusticl-1"),
        ("integrated", "intel-1"),
        ("discrete", "nvidia-1 amd-1"),
        ("intel-2", "intel-2"),
        ("LLVMpipe", "rusticl-1"),
        ("pocl", "pocl-1"),
        ("micro dev", "amd-1"),
        ("-1", ""),
    ] {
        assert_eq!(choose(&choice, selector), expected, "{selector}");
    }
    choice.required = vec![Want::Double];
    assert_eq!(choose(&choice, "nvidia"), "");
    choice.required = vec![Want::Vendor("amd".into())];
    assert_eq!(choose(&choice, ""), "amd-1");
    choice.required = vec![Want::Version(3, 0), Want::Type(Gpu), Want::Memory(8 << 30)];
    assert_eq!(choose(&choice, ""), "nvidia-1 intel-1");
    choice.preferred = vec![Want::Vendor("INTEL".into()), Want::Extension("none".into())];
    assert_eq!(choose(&choice, ""), "intel-1 nvidia-1");
}
