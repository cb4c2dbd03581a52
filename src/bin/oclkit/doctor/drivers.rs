//! The loader, each installed driver alone, and each of its devices.

use std::collections::HashSet;
use std::fs;
use std::time::Duration;

use super::installed;
use super::probe::{self, DeviceInfo, Offer};
use super::report::Report;

const REPAIR: &str = "reinstall this driver, or remove it from the loader's list";
const CHECK_HARDWARE: &str = if cfg!(windows) {
    "if you have its hardware, look for a warning beside it in Device Manager"
} else {
    "if you have its hardware, check the kernel module and your access to /dev"
};

const INSTALL_LOADER: &str = if cfg!(windows) {
    "install your GPU vendor's graphics driver or Intel's CPU Runtime for OpenCL; each has it"
} else {
    "install it: `ocl-icd-libopencl1` on Debian and Ubuntu, `ocl-icd` on Fedora and Arch"
};

const INSTALL_DRIVER: &str = if cfg!(windows) {
    "install your GPU vendor's graphics driver, or Intel's CPU Runtime for OpenCL"
} else if cfg!(target_vendor = "apple") {
    "OpenCL is part of macOS; in a virtual machine, try the host"
} else {
    "install your GPU vendor's OpenCL driver, or `apt install pocl-opencl-icd` for the CPU"
};

pub fn check(report: &mut Report, timeout: Duration) {
    if let Err(oclkit::Error::NoDriver { found }) = oclkit::check_loader() {
        return report.problem("loader", found, INSTALL_LOADER);
    }
    let maps = fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let mut paths = maps
        .lines()
        .filter_map(|line| Some(&line[line.find('/')?..]));
    let loader = paths.find(|path| path.contains("/libOpenCL."));
    report.ok("loader", loader.unwrap_or("the system's"));

    #[cfg(windows)]
    check_registry(report, timeout);
    let (mut working, mut seen, mut platforms) = (0, HashSet::new(), HashSet::new());
    if let Some((variable, problem)) = installed::bad_variable() {
        let fix = "unset it, or give it one folder of .icd files";
        report.problem(variable, problem, fix);
    }
    for (subject, library) in installed::drivers() {
        let library = match library {
            Ok(library) => library,
            Err(error) => {
                report.problem(&subject, error, REPAIR);
                continue;
            }
        };
        let library = library.as_deref();
        let name = library.unwrap_or_default();
        let devices = match probe::ask("devices", name, library, timeout) {
            Ok(Offer::Devices(devices)) => devices,
            Ok(Offer::Nothing(found)) => {
                // Where the library knows the cause, its text ends in `(PLATFORM: ADVICE)`.
                let advice = found
                    .split_once(": ")
                    .and_then(|(_, rest)| rest.strip_suffix(')'));
                let fix = advice.unwrap_or(CHECK_HARDWARE);
                let alone = library.map(|name| format!("{name} loads, but offers no device"));
                report.note(&subject, alone.as_ref().unwrap_or(&found), fix);
                continue;
            }
            Err(error) => {
                report.problem(&subject, error, REPAIR);
                continue;
            }
        };
        if library.is_some() {
            report.ok(&subject, format!("{name} loads"));
        }
        for device in devices {
            if !seen.insert(device.id.clone()) {
                continue;
            }
            if platforms.insert(device.platform.clone()) {
                if library.is_none() {
                    report.ok(
                        &device.platform,
                        format!("driver {}", device.driver_version),
                    );
                }
                check_own_cache(report, &device);
            }
            if !device.has_compiler {
                let fix = "give it binaries from its vendor's offline compiler";
                report.note(&device.description, "it has no compiler", fix);
                continue;
            }
            match probe::ask("run", &device.id, library, timeout) {
                Ok(()) => {
                    working += 1;
                    let gl = match device.shares_with_gl {
                        true => "its driver offers GL sharing",
                        false => "GL objects are copied",
                    };
                    report.ok(
                        &device.description,
                        format!("builds and runs a kernel; {gl}"),
                    );
                }
                Err(error) => {
                    let fix = "update its driver, or choose another device with OCLKIT_DEVICE";
                    report.problem(&device.description, error, fix);
                }
            }
        }
    }
    if working == 0 {
        let fix = match report.has_advice() {
            true => format!("follow the advice above, or {INSTALL_DRIVER}"),
            false => INSTALL_DRIVER.into(),
        };
        report.problem("devices", "none works", &fix);
    }
}

/// Loads each library in the loader's list. Graphics drivers may register with their adapter
/// instead, and are then seen only by their platforms.
#[cfg(windows)]
fn check_registry(report: &mut Report, timeout: Duration) {
    const VENDORS: &str = r"SOFTWARE\Khronos\OpenCL\Vendors";
    let subject = format!(r"HKLM\{VENDORS}");
    let Ok(key) = windows_registry::LOCAL_MACHINE.open(VENDORS) else {
        return;
    };
    // Any number but 0 turns a driver off.
    let libraries = key.values().into_iter().flatten().map(|(name, _)| name);
    for library in libraries.filter(|name| key.get_u32(name) == Ok(0)) {
        match probe::ask("load", &library, None, timeout) {
            Ok(()) => report.ok(&subject, format!("{library} loads")),
            Err(error) => report.problem(&subject, error, REPAIR),
        }
    }
}

/// Reports the damaged files in the cache that a driver keeps for itself.
fn check_own_cache(report: &mut Report, device: &DeviceInfo) {
    for damaged in oclkit::internal::damaged_driver_files(&device.id) {
        let (file, folder) = (damaged.path.display(), damaged.folder.display());
        let finding = format!("{file}, in the driver's own cache, is damaged");
        report.problem(
            &device.platform,
            finding,
            &format!("remove the folder {folder}"),
        );
    }
}
