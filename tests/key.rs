//! The key covers what decides a compiler's output beside the source and the options.
#![cfg(all(feature = "cli", target_os = "linux"))]

mod common;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use common::*;
use oclkit::CacheStatus::{Miss, Off};

const NAMED_BY_OPTIONS: &str = "#ifdef __FAST_RELAXED_MATH__\n#define NAME fast\n\
    #elif !defined NAME\n#define NAME plain\n#endif\nkernel void NAME(global int *x) { *x = 1; }";

/// What the cache did, and the kernel's name.
fn outcome(command: &mut Command) -> String {
    let row = json(command)[0].take();
    format!("{} {}", row["cache"], row["kernels"][0]).replace('"', "")
}

/// The variable through which the driver under test takes more options, if it has one.
fn options_variable(sandbox: &Sandbox) -> Option<&'static str> {
    match driver(&sandbox.cl()) {
        "pocl" => Some("POCL_EXTRA_BUILD_FLAGS"),
        "intel" => Some("OPENCL_PROGRAM_COMPILE_OPTIONS"),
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

fn compile_c(sandbox: &Sandbox, source: &str, library: &Path) {
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-Wl,--build-id", "-o"]);
    exits(0, cc.arg(library).arg(sandbox.write("library.c", source)));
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
        ("rusticl", "RUSTICL_FEATURES", "fp16"),
        ("nvidia", "NVCL_NVVM70_REVERT_UNROLL", "1"),
    ] {
        let is_own = driver(&sandbox.cl()) == owner;
        let expected = if is_own { "miss plain" } else { "hit plain" };
        assert_eq!(outcome(build().env(name, value)), expected, "{name}");
    }
}

#[test]
fn a_variable_that_changes_while_the_driver_runs() {
    let sandbox = Sandbox::new();
    let variable = options_variable(&sandbox).unwrap_or("UNUSED");
    let test = "a_variable_that_changes_while_the_driver_runs";
    if variable == "UNUSED" || !in_own_process(test, &[(variable, "-DV=1")]) {
        return;
    }
    let cl = sandbox.cl();
    let builder = cl.program().source("k.cl", kernel_of("V"));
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
fn intels_configuration_file() {
    let sandbox = Sandbox::new();
    if driver(&sandbox.cl()) != "intel" {
        return;
    }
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

/// PoCL, under another platform's name, stands in for a driver that needs hardware.
#[test]
fn a_compiler_that_is_upgraded_under_the_same_version_on_debians_loader() {
    let sandbox = Sandbox::new();
    let rename = r#"
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <stdlib.h>
        #include <string.h>
        int clGetPlatformInfo(void *platform, unsigned what, size_t room, void *value, size_t *size) {
            int (*real)(void *, unsigned, size_t, void *, size_t *) =
                dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), "clGetPlatformInfo");
            if (what != 0x0902) return real(platform, what, room, value, size);
            if (size) *size = strlen(getenv("PLATFORM")) + 1;
            if (value) strcpy(value, getenv("PLATFORM"));
            return 0;
        }"#;
    compile_c(&sandbox, rename, &sandbox.path("rename.so"));
    sandbox.write("k.cl", NAMED_BY_OPTIONS);
    let build = |platform: &str| {
        let mut build = sandbox.oclkit(&["build", "k.cl"]);
        build.env("LD_PRELOAD", sandbox.path("rename.so"));
        build.env("LD_LIBRARY_PATH", sandbox.path(""));
        build.env("OCL_ICD_VENDORS", "/etc/OpenCL/vendors/pocl.icd");
        build.env("PLATFORM", platform);
        build
    };
    let amd = "AMD Accelerated Parallel Processing";
    for (patch, expected) in [(1, "miss plain"), (2, "miss plain"), (1, "hit plain")] {
        let source = format!("int patch(void) {{ return {patch}; }}");
        compile_c(&sandbox, &source, &sandbox.path("libamd_comgr.so.3"));
        assert_eq!(outcome(&mut build(amd)), expected);
    }
    assert_eq!(
        outcome(build(amd).env("GPU_ENABLE_WGP_MODE", "0")),
        "miss plain"
    );
    assert_eq!(
        outcome(build(amd).env("GPU_MAX_HEAP_SIZE", "50")),
        "hit plain"
    );
    assert_eq!(
        outcome(build(amd).env("AMD_OCL_SUBST_OBJFILE", "x")),
        "off plain"
    );

    assert_eq!(outcome(&mut build("clvk")), "miss plain");
    assert_eq!(outcome(build("clvk").env("CLVK_LOG", "1")), "hit plain");
    assert_eq!(
        outcome(build("clvk").env("CLVK_SPIRV_ARCH", "spir64")),
        "miss plain"
    );
    sandbox.write("clvk.conf", "physical_addressing = true");
    assert_eq!(outcome(&mut build("clvk")), "miss plain");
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
