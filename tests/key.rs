//! The key covers what decides a compiler's output beside the source and the options.
#![cfg(all(feature = "cli", target_os = "linux"))]

mod common;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use common::*;
use oclkit::CacheStatus::{Hit, Miss, Off};

const NAMED_BY_OPTIONS: &str = "#ifdef __FAST_RELAXED_MATH__\n#define NAME fast\n\
    #elif !defined NAME\n#define NAME plain\n#endif\nkernel void NAME(global int *x) { *x = 1; }";

/// What the cache did, and the kernel's name.
fn outcome(command: &mut Command) -> String {
    let row = json(command)[0].take();
    format!("{} {}", row["cache"], row["kernels"][0]).replace('"', "")
}

/// The driver under test, with Intel's two told apart.
fn compiler(sandbox: &Sandbox) -> String {
    let cl = sandbox.cl();
    match (driver(&cl), cl.device().device_type) {
        ("intel", oclkit::DeviceType::Gpu) => "intel-gpu".into(),
        (name, _) => name.into(),
    }
}

/// The variable through which the driver under test takes more options, if it has one.
fn options_variable(sandbox: &Sandbox) -> Option<&'static str> {
    match compiler(sandbox).as_str() {
        "pocl" => Some("POCL_EXTRA_BUILD_FLAGS"),
        "intel" => Some("OPENCL_PROGRAM_COMPILE_OPTIONS"),
        "intel-gpu" => Some("InjectInternalBuildOptions"),
        "amd" => Some("AMD_OCL_BUILD_OPTIONS_APPEND"),
        _ => None,
    }
}

/// The library of the driver under test.
fn driver_library() -> PathBuf {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let mut paths = maps
        .lines()
        .filter_map(|line| Some(&line[line.find('/')?..]));
    let is_driver = |path: &&str| path.contains("/libintelocl.so") || path.contains("/libpocl.so");
    paths.find(is_driver).unwrap().into()
}

#[test]
fn a_drivers_own_variables() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", NAMED_BY_OPTIONS);
    let build = || sandbox.oclkit(&["build", "k.cl"]);
    assert_eq!(outcome(&mut build()), "miss plain");
    if let Some(variable) = options_variable(&sandbox) {
        for expected in ["miss one", "miss two", "hit one"] {
            let define = format!("-DNAME={}", expected.split(' ').nth(1).unwrap());
            assert_eq!(outcome(build().env(variable, define)), expected);
        }
    }
    for (owner, name, value) in [
        ("pocl", "POCL_WORK_GROUP_METHOD", "loops"),
        ("intel", "CL_CONFIG_USE_VECTORIZER", "False"),
        ("intel", "DISABLE_INFER_AS", "1"),
        ("intel", "ICX_S2O", "1"),
        ("intel-gpu", "NEO_OCL_UseBindlessMode", "0"),
        ("amd", "GPU_ENABLE_WAVE32_MODE", "0"),
        ("rusticl", "RUSTICL_FEATURES", "fp16"),
        ("nvidia", "NVCL_NVVM70_REVERT_UNROLL", "1"),
    ] {
        let is_own = compiler(&sandbox) == owner;
        let expected = if is_own { "miss plain" } else { "hit plain" };
        assert_eq!(outcome(build().env(name, value)), expected, "{name}");
    }
}

#[test]
fn a_variable_that_changes_while_the_driver_runs() {
    let sandbox = Sandbox::new();
    let variable = options_variable(&sandbox).unwrap_or(match &*compiler(&sandbox) {
        "nvidia" => "NVCL_UNKNOWN_SETTING",
        _ => "RUSTICL_UNKNOWN_SETTING",
    });
    let test = "a_variable_that_changes_while_the_driver_runs";
    if !in_own_process(test, &[(variable, "-DV=1")]) {
        return;
    }
    let cl = sandbox.cl();
    let builder = cl.program().source("k.cl", kernel_of("1"));
    assert_eq!(builder.build().unwrap().cache_status(), Miss);
    for value in ["-DV=2", "-DV=1"] {
        // SAFETY: this process runs one test, and the driver's threads are idle.
        unsafe { std::env::set_var(variable, value) };
        let program = builder.build().unwrap();
        assert_eq!(program.cache_status(), Off);
        assert_has(
            program.uncached_reason().unwrap(),
            &[variable, "has changed"],
        );
    }
    assert_eq!(sandbox.cache_files().len(), 1);
}

#[test]
#[ignore = "needs PoCL 7.1: scripts/test"]
fn only_on_pocl7_a_platform_under_another_name_keeps_its_variables() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", NAMED_BY_OPTIONS);
    for expected in ["miss one", "miss two", "hit one"] {
        let mut build = sandbox.oclkit(&["build", "k.cl"]);
        build.env("POCL_PLATFORM_NAME_OVERRIDE", "PoCL (Intel OpenCL compat)");
        let define = format!("-DNAME={}", expected.split(' ').nth(1).unwrap());
        assert_eq!(
            outcome(build.env("POCL_EXTRA_BUILD_FLAGS", define)),
            expected
        );
    }
}

#[test]
#[ignore = "needs Debian's rusticl: scripts/test"]
fn only_on_rusticl_an_upgrade_of_clang_or_the_translator_misses() {
    for library in ["libclang-cpp.so.15", "libLLVMSPIRVLib.so.15"] {
        an_upgrade_misses(library);
    }
}

#[test]
#[ignore = "needs Intel's CPU runtime: scripts/test"]
fn only_on_intel_plugins_are_not_cached() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", NAMED_BY_OPTIONS);
    let mut build = sandbox.oclkit(&["build", "k.cl", "--json"]);
    // It names no plugin that exists, so the driver may refuse the build.
    build.env("OCLBACKEND_PLUGINS", ",").output().unwrap();
    assert_eq!(sandbox.cache_files(), Vec::<PathBuf>::new());
}

#[test]
#[ignore = "needs Intel's CPU runtime: scripts/test"]
fn only_on_intel_the_configuration_file_is_in_the_key() {
    let sandbox = Sandbox::new();
    assert_eq!(compiler(&sandbox), "intel");
    // A second installation, with a library and a `cl.cfg` of its own, and links to all else.
    let (library, copy) = (driver_library(), sandbox.path("lib/intel"));
    let installed = library.parent().unwrap();
    for (from, to) in [
        (installed.parent().unwrap(), copy.parent().unwrap()),
        (installed, &copy),
    ] {
        fs::create_dir_all(&copy).unwrap();
        for file in from.read_dir().unwrap().flatten() {
            let _ = std::os::unix::fs::symlink(file.path(), to.join(file.file_name()));
        }
    }
    let own_library = copy.join(library.file_name().unwrap());
    for file in [&own_library, &copy.join("cl.cfg")] {
        fs::remove_file(file).unwrap();
    }
    fs::copy(&library, &own_library).unwrap();
    sandbox.write("vendors/intel.icd", own_library.to_str().unwrap());
    sandbox.write("k.cl", NAMED_BY_OPTIONS);
    assert_eq!(
        outcome(&mut sandbox.oclkit(&["build", "k.cl"])),
        "miss plain"
    );
    let shipped = fs::read_to_string(installed.join("cl.cfg")).unwrap();
    for (value, expected) in [
        ("False", "hit plain"),
        ("True", "miss fast"),
        ("False", "hit plain"),
    ] {
        let setting = format!("RELAXED_MATH = {value}");
        sandbox.write(
            "lib/intel/cl.cfg",
            shipped.replace("RELAXED_MATH = False", &setting),
        );
        let mut build = sandbox.oclkit(&["build", "k.cl"]);
        assert_eq!(
            outcome(build.env("OCL_ICD_VENDORS", sandbox.path("vendors"))),
            expected
        );
    }
}

/// Builds with a copy of a system's library, first as it is and then under another build id.
fn an_upgrade_misses(library: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", NAMED_BY_OPTIONS);
    let build = || sandbox.oclkit(&["build", "k.cl"]);
    let with_copy = || outcome(build().env("LD_LIBRARY_PATH", sandbox.path("lib")));
    assert_eq!(outcome(&mut build()), "miss plain");
    let mut bytes = fs::read(format!("/usr/lib/x86_64-linux-gnu/{library}")).unwrap();
    sandbox.write(&format!("lib/{library}"), &bytes);
    assert_eq!(with_copy(), "hit plain", "{library}");
    let note = b"\x03\0\0\0GNU\0";
    let id = memchr::memmem::find(&bytes, note).unwrap() + note.len();
    bytes[id] ^= 1;
    sandbox.write(&format!("lib/{library}"), &bytes);
    assert_eq!(with_copy(), "miss plain", "{library}");
}

#[test]
#[ignore = "needs Intel's GPU driver: scripts/test-drivers"]
fn intel_gpu_libraries_and_configuration() {
    for library in [
        "libigc.so.1",
        "libigdfcl.so.1",
        "libopencl-clang.so.14",
        "libLLVM-14.so.1",
    ] {
        an_upgrade_misses(library);
    }
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", NAMED_BY_OPTIONS);
    let build = || sandbox.oclkit(&["build", "k.cl"]);
    assert_eq!(outcome(&mut build()), "miss plain");
    for name in ["NEO_FP64_EMULATION", "ForceLargeGrfCompilationMode"] {
        assert_eq!(outcome(build().env(name, "0")), "miss plain", "{name}");
    }
    assert_eq!(outcome(build().env("NEO_CACHE_DIR", ".")), "hit plain");
    // With this file, the driver reads no variables.
    let config = "SetCommandStreamReceiver = 1\nAUBDumpCaptureFileName = /dev/null\n\
        ProductFamilyOverride = tgllp\nInjectInternalBuildOptions = -DNAME=";
    for name in ["one", "two"] {
        sandbox.write("igdrcl.config", format!("{config}{name}\n"));
        assert_eq!(outcome(&mut build()), format!("miss {name}"));
    }
}

#[test]
#[ignore = "needs ROCm: scripts/test-drivers"]
fn rocm_libraries_and_variables() {
    for library in ["libamd_comgr.so.2", "libamdocl64.so", "libLLVM-17.so.1"] {
        an_upgrade_misses(library);
    }
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", NAMED_BY_OPTIONS);
    let build = |name, value| outcome(sandbox.oclkit(&["build", "k.cl"]).env(name, value));
    assert_eq!(build("GPU_MAX_HEAP_SIZE", "100"), "miss plain");
    assert_eq!(build("GPU_MAX_HEAP_SIZE", "50"), "hit plain");
    assert_eq!(build("GPU_ENABLE_WGP_MODE", "0"), "miss plain");
    assert_eq!(build("AMD_OCL_SUBST_OBJFILE", "x"), "off plain");
}

#[test]
#[ignore = "needs rusticl on a Radeon: scripts/test-drivers"]
fn radeon_entries_hit_under_another_version_of_linux() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", NAMED_BY_OPTIONS);
    let under_old_linux = |args: &[&str]| {
        let plain = sandbox.oclkit(args);
        let mut command = Command::new("setarch");
        command.arg("--uname-2.6").arg(plain.get_program());
        command.args(args).current_dir(sandbox.path(""));
        command.env("OCLKIT_CACHE_DIR", sandbox.path("cache"));
        command
    };
    assert_has(json(&mut under_old_linux(&["devices"])), &[", 2.6."]);
    let mut build = under_old_linux(&["build", "k.cl"]);
    assert_eq!(outcome(&mut build), "miss plain");
    let program = sandbox.cl().build(sandbox.path("k.cl")).unwrap();
    program.create_kernels().unwrap();
    assert_eq!(program.cache_status(), Hit);
}

#[test]
fn a_header_among_the_link_options() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    for number in [1, 2] {
        let header = sandbox.write("v.h", format!("#define V {number}"));
        let builder = cl.program().source("k.cl", kernel_of("V"));
        let program = builder.link_options(&format!("-include {}", header.display()));
        assert_eq!(value(&cl, &program.build().unwrap()), number);
    }
}

#[test]
fn a_shipped_cache_works_without_a_writable_home_on_debians_pocl() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", NAMED_BY_OPTIONS);
    let build = |args: &[&str]| {
        let mut build = sandbox.oclkit(&[&["build", "k.cl"], args].concat());
        build.env("OCL_ICD_VENDORS", "/etc/OpenCL/vendors/pocl.icd");
        build
            .env_remove("XDG_CACHE_HOME")
            .env_remove("POCL_CACHE_DIR");
        // Not even root can write under /proc.
        build
            .env("HOME", "/proc/home")
            .env("TMPDIR", sandbox.path(""));
        build
    };
    assert_eq!(outcome(&mut build(&["--native"])), "miss plain");
    assert_eq!(
        outcome(build(&[]).env("OCLKIT_CACHE", "readonly")),
        "hit plain"
    );
    let errors = stderr(1, build(&[]).env("POCL_CACHE_DIR", "/proc/pocl"));
    assert_has(
        errors,
        &["cannot write its own cache, /proc/pocl", "POCL_CACHE_DIR"],
    );
}

#[test]
fn a_small_number_selects_a_place_in_the_list() {
    let devices = oclkit::devices().unwrap();
    let select = |number: usize| {
        let builder = oclkit::OpenCl::builder().device(number.to_string().parse().ok());
        builder.candidates().ok()
    };
    for (place, device) in devices.iter().enumerate() {
        assert_eq!(select(place).unwrap(), std::slice::from_ref(device));
    }
    assert!((devices.len()..10).all(|place| select(place).is_none()));
}
