//! What a plain `clBuildProgram` accepts, we accept, with the same meaning.

mod common;

use std::ffi::CString;

use common::*;
use oclkit::CacheStatus::{Hit, Miss};
use oclkit::ocl::core::{self, ArgVal};
use oclkit::{BufferExt, OpenCl, ocl};

/// What the kernel of a [`kernel_of`] writes after a plain build, if that succeeds.
fn plain_value(cl: &OpenCl, source: &str, options: &str) -> Option<i32> {
    let (source, options) = (
        CString::new(source).unwrap(),
        CString::new(options).unwrap(),
    );
    let device = [cl.queue().device()];
    let program = ocl::Program::with_source(cl.context(), &[source], Some(&device), &options);
    let kernel = core::create_kernel(program.ok()?.as_core(), "k").ok()?;
    let out = cl.zeros::<i32>(1).unwrap();
    core::set_kernel_arg(&kernel, 0, ArgVal::mem(&out)).unwrap();
    let (wait, event) = (None::<core::Event>, None::<&mut core::Event>);
    // SAFETY: it writes one item.
    unsafe { core::enqueue_kernel(cl.queue(), &kernel, 1, None, &[1; 3], None, wait, event) }
        .unwrap();
    Some(out.to_vec().unwrap()[0])
}

/// Asserts that a source which defines `V` is cached, and gives it this value.
#[track_caller]
fn gives(sandbox: &Sandbox, start: impl AsRef<[u8]>, options: &str, expected: i32) {
    let cl = sandbox.cl();
    let text = [start.as_ref(), b"\n", kernel_of("V").as_bytes()].concat();
    let builder = cl.program().file(sandbox.write("k.cl", text));
    let builder = builder.options(options).include_dir(sandbox.path("inc"));
    for status in [Miss, Hit] {
        let program = builder.build().unwrap();
        assert_eq!(
            (value(&cl, &program), program.cache_status()),
            (expected, status)
        );
    }
}

#[test]
fn what_differs_between_drivers() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let has = |name| format!("#if __has_include({name})\n#define V 1\n#else\n#define V 2\n#endif");
    let mut compared = 0;
    for (start, options) in [
        ("#include <opencl-c.h>\n#define V 1", ""),
        (
            "#include <stddef.h>\n#include \"float.h\"\n#define V FLT_DIG",
            "",
        ),
        (&has("<stddef.h>"), ""),
        (
            "#define V (int)(100 * M_PI_F) + INT_MAX / 2",
            "-DM_PI_F=3.0f -DINT_MAX=4",
        ),
        ("#define V 3", "-Werror -DMAXFLOAT=1e30f"),
        ("#define V A$B", "-DA$B=2"),
        ("", "-DV='a'"),
        ("#define V __INCLUDE_LEVEL__", ""),
    ] {
        if let Some(expected) = plain_value(&cl, &format!("{start}\n{}", kernel_of("V")), options) {
            gives(&sandbox, start, options, expected);
            compared += 1;
        }
    }
    assert!(compared >= 3);
    // Some drivers find the system's C headers, which are not in the key.
    let source = format!("{}\n{}", has("<stdio.h>"), kernel_of("V"));
    let program = cl.program().source("k.cl", &source).build();
    let ours = program.ok().map(|program| value(&cl, &program));
    assert_eq!(ours, plain_value(&cl, &source, ""));
}

#[test]
fn a_runaway_in_a_dead_branch() {
    let sandbox = Sandbox::new();
    sandbox.write("inc/math.h", "#include <math.h>");
    let start = "#ifdef HOST\n#include \"inc/math.h\"\n#endif\n#define V 1";
    gives(&sandbox, start, "", 1);
    let live = sandbox.cl().program().file(sandbox.path("k.cl"));
    let live = live.include_dir(sandbox.path("inc")).define("HOST", 1);
    assert_has(
        live.build().unwrap_err(),
        &["k.cl:2:", "math.h: it includes itself"],
    );

    for n in 0..250 {
        let next = format!("#ifdef NEVER\n#include \"{}.h\"\n#endif", n + 1);
        sandbox.write(&format!("inc/{n}.h"), next);
    }
    gives(&sandbox, "#include <0.h>\n#define V 2", "", 2);
}

#[test]
fn headers_that_know_they_are_included() {
    let sandbox = Sandbox::new();
    sandbox.write("inc/system.h", "#pragma GCC system_header\n#define V 1");
    gives(&sandbox, "#include <system.h>", "-Werror", 1);
    let deeper = "#if __INCLUDE_LEVEL__ < 3\n#include __FILE__\n#else\nconstant int V = __INCLUDE_LEVEL__;\n#endif";
    sandbox.write("inc/deeper.h", deeper);
    gives(&sandbox, "#include <deeper.h>", "", 3);
}

#[test]
fn bytes_that_are_not_plain_text() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    for (ending, status) in [("", Miss), ("\0", Hit), ("\0\0\0", Hit), ("// \0 \n", Miss)] {
        let builder = cl.program().source("k.cl", kernel_of("1") + ending);
        let program = builder.build().unwrap();
        assert_eq!((value(&cl, &program), program.cache_status()), (1, status));
    }
    #[cfg(target_os = "linux")]
    {
        use std::os::unix::ffi::OsStrExt;
        let header = sandbox.path(std::ffi::OsStr::from_bytes(b"caf\xe9.h"));
        std::fs::write(header, "#define V 2").unwrap();
        gives(&sandbox, b"#include \"caf\xe9.h\"", "", 2);
    }
}

#[test]
fn what_only_looks_like_a_directive() {
    let start = r#"/*
#include "no.h"
*/
constant char text[] = "*/ #include <no.h>";
int sum(int nonce, int /* in */ embed) {
    _Pragma("unroll") for (int i = 0; i < 2; i++) nonce += embed;
    return nonce;
}
#define V (sum(0, 500) + text[4] + sizeof(text))"#;
    gives(&Sandbox::new(), start, "", 1000 + i32::from(b'i') + 19);
}

#[test]
fn folders_are_searched_in_clangs_order_of_their_kinds() {
    let sandbox = Sandbox::new();
    for (folder, number) in [("a", 1), ("b", 2), ("c", 3)] {
        sandbox.write(&format!("{folder}/v.h"), format!("#define V {number}"));
    }
    let root = sandbox.path("").display().to_string().replace('\\', "/");
    for (include, options, expected) in [
        ("<v.h>", "-isystem @a -I @b", 2),
        ("<v.h>", "-idirafter @a -isystem @c", 3),
        ("<v.h>", "-iquote @c -I @a", 1),
        ("\"v.h\"", "-I @a -iquote @c", 3),
        ("\"v.h\"", "-I @a -I @b -isystem @a", 2),
    ] {
        let options = options.replace('@', &root);
        let start = format!("#include {include}\n// {}", hex::encode(&options));
        gives(&sandbox, start, &options, expected);
    }
}

/// Only the compiler follows an `#import`, and not every driver knows `-iquote`.
#[test]
fn a_folder_for_quoted_names_serves_the_real_files_too() {
    let sandbox = Sandbox::new();
    sandbox.write("quoted/v.h", "#define V 4\n");
    let folder = sandbox
        .path("quoted")
        .display()
        .to_string()
        .replace('\\', "/");
    let (cl, source) = (
        sandbox.cl(),
        "#import \"v.h\"\n".to_owned() + &kernel_of("V"),
    );
    let program = cl
        .program()
        .source("k.cl", source)
        .options(format!("-iquote {folder}"));
    assert_eq!(value(&cl, &program.build().unwrap()), 4);
}

/// Newer compilers start such a search again, and older ones go on from the folder of `a.h`.
#[test]
fn include_next_in_a_file_that_was_found_beside_another() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    sandbox.write("one/a.h", "#include \"b.h\"\n");
    sandbox.write("one/b.h", "#include_next <c.h>\n");
    let source = "#include <a.h>\n".to_owned() + &kernel_of("V");
    let root = sandbox.path("").display().to_string().replace('\\', "/");
    for first in [1, 3] {
        sandbox.write("one/c.h", format!("#define V {first}\n"));
        sandbox.write("two/c.h", format!("#define V {}\n", first + 1));
        // The define keeps the driver's own cache out of the plain build.
        let options = format!("-I {root}one -I {root}two -DROUND={first}");
        let program = cl.program().source("k.cl", &source).options(&options);
        let ours = value(&cl, &program.build().unwrap());
        assert_eq!(Some(ours), plain_value(&cl, &source, &options));
    }
}

#[test]
fn an_unused_function_in_a_header_is_no_warning() {
    let sandbox = Sandbox::new();
    let unused = "static inline int unused(void) { return 1; }\n";
    sandbox.write(
        "inc/v.h",
        format!("#pragma once\n{unused}#define V __LINE__\n"),
    );
    let (cl, options) = (sandbox.cl(), "-Wall -Werror");
    // PoCL and NVIDIA know no `-Wall`.
    if plain_value(&cl, &kernel_of("1"), options).is_some() {
        gives(&sandbox, "#include <v.h>\n#include <v.h>", options, 3);
    }

    // In the main file it is one, wherever the driver says so.
    let source = unused.to_owned() + &kernel_of("1");
    let ours = cl.program().source("k.cl", &source).options(options);
    assert_eq!(
        ours.build().is_ok(),
        plain_value(&cl, &source, options).is_some()
    );
}
