//! What only Windows needs. `scripts/test-drivers windows` runs these under Wine.
#![cfg(all(windows, feature = "cli"))]

mod common;

use std::os::windows::process::CommandExt;

use common::*;
use oclkit::CacheStatus::{Hit, Miss};
use serde_json::json;

#[test]
fn the_command_expands_wildcards_unless_they_are_quoted() {
    let sandbox = Sandbox::new();
    for name in ["a.cl", "B.CL", "my kernels/c.cl", "notes.txt"] {
        sandbox.write(name, kernel_of("N"));
    }
    let rows = json(&mut sandbox.oclkit(&["build", "-DN=2*3", "*.cl", r"my*\?.cl"]));
    let mut files: Vec<_> = rows
        .as_array()
        .unwrap()
        .iter()
        .map(|row| &row["file"])
        .collect();
    files.sort_by_key(|file| file.to_string().to_lowercase());
    assert_eq!(json!(files), json!(["a.cl", "B.CL", r"my kernels\c.cl"]));
    for pattern in ["*.gone", "\"*.cl\""] {
        let errors = stderr(1, sandbox.oclkit(&["build"]).raw_arg(pattern));
        assert_has(errors, &[pattern.trim_matches('"')]);
    }
}

#[test]
fn folders_with_backslashes_hold_however_a_header_is_named() {
    let includes = [
        "#include <v.h>",
        "#include NAME",
        "#define TEXT(x) #x\n#define NAMED(x) TEXT(x)\n#include NAMED(v.h)",
        "#if __has_include(<v.h>)\n#include <v.h>\n#endif",
        r#"#include "My Kernels\new\v.h""#,
        // The time is never cached, so the compiler reads the files itself.
        "#define JOIN(a, b) a##b\n#include JOIN(NA, ME)\nconstant char now[] = __TIME__;",
    ];
    for include in includes {
        let sandbox = Sandbox::new();
        let cl = sandbox.cl();
        let main = sandbox.write("k.cl", format!("{include}\n{}", kernel_of("V")));
        let folder = sandbox.path(r"My Kernels\new\");
        sandbox.write(r"My Kernels\new\v.h", "");
        // This has the prefix `\\?\`.
        let long = |path: &std::path::Path| path.canonicalize().unwrap();
        let builders = [
            cl.program().file(&main).include_dir(&folder),
            cl.program().file(long(&main)).include_dir(long(&folder)),
            (cl.program().file(&main)).options(format!("-I \"{}\"", folder.display())),
        ];
        for (builder, number) in builders.into_iter().zip(1..) {
            sandbox.write(r"My Kernels\new\v.h", format!("#define V {number}\r\n"));
            let builder = builder.define("NAME", "<v.h>");
            for status in [Miss, Hit] {
                let program = builder
                    .build()
                    .unwrap_or_else(|e| panic!("{include} {number}: {e}"));
                assert_eq!(value(&cl, &program), number, "{include}");
                let why = program.uncached_reason();
                assert!(
                    program.cache_status() == status || include.contains("__TIME__"),
                    "{include}: {why:?}"
                );
            }
        }
    }
}

#[test]
fn dumps_into_one_folder_take_turns_and_replace_each_other() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", kernel_of("1"));
    let mut dump = sandbox.oclkit(&["dump", "k.cl", "-o", r"out\my dumps\"]);
    dump.stdout(std::process::Stdio::null());
    let children: Vec<_> = (0..4).map(|_| dump.spawn().unwrap()).collect();
    for mut child in children {
        assert!(child.wait().unwrap().success());
    }
    let edited = sandbox.write("out/my dumps/k/SOURCE.CL", "mine");
    assert_has(stderr(1, &mut dump), &["choose another folder"]);
    assert_eq!(std::fs::read(edited).unwrap(), b"mine");
    assert_eq!(sandbox.path("out/my dumps").read_dir().unwrap().count(), 1);
}

#[test]
fn the_doctor_names_each_driver_and_gives_no_advice_for_linux() {
    let sandbox = Sandbox::new();
    let device = sandbox.cl().device().clone();
    let rows = json(&mut sandbox.oclkit(&["doctor"]));
    let mut platforms = rows.as_array().unwrap().iter();
    let row = platforms
        .find(|row| row["subject"] == device.platform)
        .unwrap();
    assert_has(&row["finding"], &[&device.driver_version]);
    assert_has(&rows, &["builds and runs a kernel", "WGL"]);
    for word in ["apt ", "/dev", "libgl1", "libigc"] {
        assert!(!rows.to_string().contains(word), "{rows:#}");
    }
}
