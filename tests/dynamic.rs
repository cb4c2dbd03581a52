//! The feature `dynamic`: no link to the loader, and what happens if it is broken, old or wrapped.
//! `scripts/test-package` runs programs in a root that has no loader at all.
#![cfg(all(feature = "cli", target_os = "linux"))]

mod common;

use std::path::PathBuf;
use std::process::Command;
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};
use std::{env, fs};

use common::{Sandbox, assert_has, exits, in_own_process, kernel_of, stderr};
use object::{Object, ObjectSection, ObjectSymbol};
use oclkit::ocl::{self, ffi};
use oclkit::{Error, OpenCl};

/// Compiles C into a shared library.
fn library(sandbox: &Sandbox, name: &str, source: &str) -> PathBuf {
    let (source, library) = (sandbox.write("library.c", source), sandbox.path(name));
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-o"]);
    exits(0, cc.arg(&library).arg(source));
    library
}

/// Runs the test again in a process that finds its loader in the sandbox. It is true there.
fn with_loader_in(sandbox: &Sandbox, test: &str) -> bool {
    let folder = sandbox.path("");
    in_own_process(test, &[("LD_LIBRARY_PATH", folder.to_str().unwrap())])
}

#[test]
fn executables_neither_import_nor_export_opencl() {
    let command = PathBuf::from(Sandbox::new().oclkit(&[]).get_program());
    for path in [command, env::current_exe().unwrap()] {
        let bytes = fs::read(&path).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        // This section names every library that is needed, and every import and export.
        let names = file.section_by_name(".dynstr").unwrap().data().unwrap();
        let names = String::from_utf8_lossy(names);
        assert_has(&names, &["libc.so.6"]);
        for name in ["libOpenCL", "clGetPlatformIDs", "clEnqueueNDRangeKernel"] {
            assert!(!names.contains(name), "{path:?} names {name}");
        }
    }
}

#[test]
fn without_a_loader_every_call_gets_an_error() {
    let sandbox = Sandbox::new();
    sandbox.write("libOpenCL.so.1", "");
    if !with_loader_in(&sandbox, "without_a_loader_every_call_gets_an_error") {
        return;
    }
    let results = [
        oclkit::check_loader(),
        oclkit::devices().map(drop),
        OpenCl::new().map(drop),
    ];
    for result in results {
        let Err(Error::NoDriver { found }) = result else {
            panic!("{result:?}");
        };
        assert_has(found, &["loader", "libOpenCL.so.1: file too short"]);
    }

    let start = Instant::now();
    assert_has(ocl::Platform::first().unwrap_err(), &["INVALID_OPERATION"]);
    assert!(start.elapsed() < Duration::from_secs(9), "ocl has retried");
    let mut code = 0;
    // SAFETY: there is no loader to read the handles, and `code` can be written.
    unsafe {
        assert!(ffi::clCreateBuffer(null_mut(), 0, 4, null_mut(), &mut code).is_null());
        assert!(ffi::clCreateContext(null(), 0, null(), None, null_mut(), null_mut()).is_null());
    }
    assert_eq!(code, ffi::CL_INVALID_OPERATION);
}

#[test]
fn the_command_and_the_doctor_name_a_broken_loader() {
    let sandbox = Sandbox::new();
    sandbox.write("libOpenCL.so.1", "");
    let oclkit = |args: &[&str]| {
        let mut command = sandbox.oclkit(args);
        command.env("LD_LIBRARY_PATH", sandbox.path(""));
        command
    };
    let cause = ["loader is missing or broken", "file too short"];
    assert_has(stderr(1, &mut oclkit(&["devices"])), &cause);

    let output = exits(1, &mut oclkit(&["doctor", "--json"]));
    let mut rows: Vec<serde_json::Value> = serde_json::from_slice(&output.stdout).unwrap();
    rows.retain(|row| row["status"] == "problem");
    assert_eq!(rows.len(), 1, "{rows:?}");
    assert_has(&rows[0]["finding"], &cause);
    assert_has(&rows[0]["fix"], &["ocl-icd-libopencl1"]);
}

#[test]
fn a_function_that_an_old_loader_lacks_gets_an_error() {
    let sandbox = Sandbox::new();
    library(&sandbox, "libOpenCL.so.1", "int clFinish() { return 7; }");
    let test = "a_function_that_an_old_loader_lacks_gets_an_error";
    if !with_loader_in(&sandbox, test) {
        return;
    }
    oclkit::check_loader().unwrap();
    // A function's first call looks it up, and the second goes straight there.
    for _ in 0..2 {
        // SAFETY: this loader reads no handle.
        unsafe {
            assert_eq!(ffi::clFinish(null_mut()), 7);
            assert_eq!(ffi::clRetainDevice(null_mut()), ffi::CL_INVALID_OPERATION);
        }
    }
}

#[test]
fn a_preloaded_library_gets_the_calls_and_finds_the_loader() {
    let sandbox = Sandbox::new();
    let source = r#"
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <stdio.h>
        typedef void *P;
        int clBuildProgram(P program, unsigned count, P devices, P options, P callback, P data) {
            fputs("wrapped a build\n", stderr);
            int (*real)(P, unsigned, P, P, P, P) = dlsym(RTLD_NEXT, "clBuildProgram");
            return real(program, count, devices, options, callback, data);
        }"#;
    let wrapper = library(&sandbox, "wrapper.so", source);
    sandbox.write("k.cl", kernel_of("1"));
    let mut build = sandbox.oclkit(&["build", "k.cl"]);
    stderr(0, &mut build);
    // A hit builds the stored binary, in the command's own process.
    let errors = stderr(0, build.env("LD_PRELOAD", wrapper));
    assert_has(errors, &["wrapped a build"]);
}

#[test]
fn the_table_has_every_function_of_the_installed_loader() {
    oclkit::check_loader().unwrap();
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let line = maps.lines().find(|line| line.contains("/libOpenCL."));
    let line = line.unwrap();
    let bytes = fs::read(&line[line.find('/').unwrap()..]).unwrap();
    let loader = object::File::parse(&*bytes).unwrap();
    let functions: Vec<_> = (loader.dynamic_symbols())
        .filter_map(|symbol| symbol.name().ok().filter(|_| symbol.is_definition()))
        .filter(|name| name.starts_with("cl"))
        .collect();
    assert!(functions.len() > 100, "{functions:?}");
    let table = include_str!("../dynamic/entry_points.rs");
    for name in functions {
        assert!(table.contains(&format!("fn {name}(")), "{name} is missing");
    }
}
