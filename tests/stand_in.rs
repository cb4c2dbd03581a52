//! Habits of drivers that cannot run kernels here, imitated by `stand_in/driver.c` over PoCL.
//!
//! `scripts/test-drivers stand-in` runs these.
#![cfg(all(feature = "cli", target_os = "linux"))]

mod common;

use std::process::Command;

use common::*;
use oclkit::BufferExt;
use oclkit::CacheStatus::{Hit, Miss};
use oclkit::ocl::Buffer;

const AMD: &str = "AMD Accelerated Parallel Processing";

#[test]
#[ignore = "needs the stand-in driver"]
fn each_of_two_gpus_launches_its_own_code_though_a_build_clears_the_other() {
    let test = "each_of_two_gpus_launches_its_own_code_though_a_build_clears_the_other";
    let variables = [
        ("STAND_IN", "clears-devices"),
        ("STAND_IN_PLATFORM", AMD),
        ("POCL_DEVICES", "pthread basic"),
    ];
    if !in_own_process(test, &variables) {
        return;
    }
    // PoCL gives out no binary of a program that is built for one device of two, as AMD does.
    // A worker's context has only one.
    oclkit::enable_workers();
    let sandbox = Sandbox::new();
    let cl = sandbox.builder().all_devices().build().unwrap();
    let builder = cl.program().source("k.cl", kernel_of("V"));
    let builder = builder.device_options(&cl.devices()[0], "-DV=1");
    let builder = builder.device_options(&cl.devices()[1], "-DV=2 -cl-mad-enable");
    for status in [Miss, Hit] {
        let program = builder.build().unwrap();
        let mut kernel = program.kernel::<(&mut Buffer<i32>,)>("k").unwrap();
        for (queue, expected) in cl.queues().iter().zip(1..) {
            let mut out = cl.zeros(1).unwrap();
            // SAFETY: it writes one item.
            unsafe { kernel.on(queue).launch(1, (&mut out,)) }.unwrap();
            assert_eq!(out.to_vec().unwrap(), [expected]);
        }
        assert_eq!(program.cache_status(), status);
    }
}

#[test]
#[ignore = "needs the stand-in driver"]
fn a_refused_kernel_fails_alone_and_only_while_it_is_refused() {
    let sandbox = Sandbox::new();
    let text = kernel_of("7") + "kernel void refused(global int *x, float y) { *x = y; }";
    let file = sandbox.write("k.cl", text);
    for status in ["miss", "hit"] {
        let mut build = sandbox.oclkit(&["build", "k.cl"]);
        let output = exits(0, build.env("STAND_IN", "refuses-kernels"));
        let [output, errors] = [output.stdout, output.stderr].map(String::from_utf8);
        assert_has(output.unwrap(), &[status, "k refused"]);
        assert_has(errors.unwrap(), &["`refused`", "CL_OUT_OF_RESOURCES"]);
    }

    let cl = sandbox.cl();
    let program = cl.build(file).unwrap();
    assert_eq!((value(&cl, &program), program.cache_status()), (7, Hit));
    let right = program.kernel::<(&mut Buffer<i32>, f32)>("refused");
    assert_eq!(right.unwrap().name(), "refused");
    let wrong = program.kernel::<(&mut Buffer<i32>,)>("refused");
    assert_has(wrong.unwrap_err(), &["takes 2 arguments"]);
}

#[test]
#[ignore = "needs the stand-in driver"]
fn a_binary_is_taken_after_a_late_compiler_has_seen_every_kernel() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", kernel_of("1") + "kernel void other(void) {}");
    let mut build = sandbox.oclkit(&["build", "k.cl"]);
    build.env("STAND_IN", "compiles-late");
    build.env("STAND_IN_PLATFORM", "ARM Platform");
    assert_eq!(stderr(0, &mut build), "a binary with 2 compiled kernels\n");
    assert_eq!(json(&mut build)[0]["cache"], "hit");
}

#[test]
#[ignore = "needs the stand-in driver"]
fn the_cache_works_without_separate_compiling() {
    let test = "the_cache_works_without_separate_compiling";
    if !in_own_process(test, &[("STAND_IN", "lacks-compile")]) {
        return;
    }
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let builder = |text| cl.program().source("k.cl", kernel_of(text));
    assert!(builder("5").compile().is_err());
    for status in [Miss, Hit] {
        let program = builder("5").build().unwrap();
        assert_eq!((value(&cl, &program), program.cache_status()), (5, status));
    }
    assert_has(builder("nope").build().unwrap_err(), &["k.cl:1:41", "nope"]);
}

#[test]
#[ignore = "needs the stand-in driver"]
fn the_key_has_the_settings_of_clvk() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", kernel_of("1"));
    let build = || {
        let mut build = sandbox.oclkit(&["build", "k.cl"]);
        build.env("STAND_IN_PLATFORM", "clvk");
        build
    };
    let status = |command: &mut Command| json(command)[0]["cache"].take();
    assert_eq!(status(&mut build()), "miss");
    assert_eq!(status(build().env("CLVK_LOG", "1")), "hit");
    assert_eq!(status(build().env("CLVK_SPIRV_ARCH", "spir64")), "miss");
    sandbox.write("clvk.conf", "physical_addressing = true");
    assert_eq!(status(&mut build()), "miss");
}

#[test]
#[ignore = "needs the stand-in driver"]
fn a_device_without_a_compiler_is_chosen_last_and_is_no_problem() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", kernel_of("1"));
    let oclkit = |args: &[&str]| {
        let mut command = sandbox.oclkit(args);
        command.envs([
            ("STAND_IN", "lacks-compiler"),
            ("POCL_DEVICES", "basic pthread"),
        ]);
        command
    };
    let devices = json(&mut oclkit(&["devices"]));
    assert_has(&devices[1], &["basic", "accelerator", "without a compiler"]);
    exits(0, &mut oclkit(&["build", "k.cl"]));
    assert_has(json(&mut oclkit(&["doctor"])), &["it has no compiler"]);
}

#[test]
#[ignore = "needs the stand-in driver"]
fn types_are_asked_for_again_after_the_compiler_has_crashed_over_them() {
    let sandbox = Sandbox::new();
    let file = sandbox.write(
        "k.cl",
        "typedef float real; kernel void k(global real *x) {}",
    );
    let mut build = sandbox.oclkit(&["build", "k.cl"]);
    exits(0, build.env("STAND_IN", "aborts-on-sizeof"));
    let program = sandbox.cl().build(file).unwrap();
    assert_eq!(program.cache_status(), Hit);
    let integers = program.kernel::<(&Buffer<i32>,)>("k");
    assert_has(integers.unwrap_err(), &["`real` is `float`"]);
}
