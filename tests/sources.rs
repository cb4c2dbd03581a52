//! Every way of saying what to build.

mod common;

use common::*;
use oclkit::CacheStatus::{Hit, Miss, Off};
use oclkit::ocl::Buffer;
use oclkit::{BufferExt, Error, Quoted};

#[test]
fn files_as_people_save_them() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let clean = format!(
        "#include \"v.h\"\n#define W \\\n  __LINE__\n{}",
        kernel_of("V + W")
    );
    let build = |folder: &str, save: &dyn Fn(&str) -> Vec<u8>| {
        sandbox.write(
            &format!("{folder}/lib/v.h"),
            save("#pragma once\n#define V 10\n"),
        );
        let main = sandbox.write(&format!("{folder}/k.cl"), save(&clean));
        let builder = cl
            .program()
            .file(main)
            .include_dir(sandbox.path(folder).join("lib"));
        builder
            .build()
            .map(|program| (value(&cl, &program), program.cache_status()))
    };
    assert_eq!(build("clean", &|text| text.into()).unwrap(), (14, Miss));
    // Windows allows no double quote in a name.
    let quoted = "it's \"$HOME\"; -w".replace('"', if cfg!(windows) { "%" } else { "\"" });
    for folder in ["with space", "é (1) [x]", &quoted] {
        let windows =
            |text: &str| format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n")).into();
        assert_eq!(build(folder, &windows).unwrap(), (14, Hit));
    }
    assert_eq!(
        build("mac", &|text| text.replace('\n', "\r").into()).unwrap(),
        (14, Hit)
    );
    let latin1 = |text: &str| [b"/* caf\xe9 */ ", text.as_bytes(), b"// \xff\\"].concat();
    assert_eq!(build("latin1", &latin1).unwrap(), (14, Miss));
    let utf16 = |text: &str| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect()
    };
    assert_has(build("wide", &utf16).unwrap_err(), &["k.cl", "UTF-16"]);
    let header = cl
        .program()
        .source("m.cl", "#include <v.h>")
        .include_dir(sandbox.path("wide/lib"));
    assert_has(header.build().unwrap_err(), &["m.cl:1", "v.h", "UTF-16"]);
}

#[test]
fn several_sources_and_headers_in_memory() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    sandbox.write("lib/top.h", "#error the header in memory comes first");
    let builder = (cl.program().include_dir(sandbox.path("lib")))
        .header("top.h", "#pragma once\n#include \"math/a.h\"")
        .header(
            "math/a.h",
            "#ifndef A\n#define A 1\n#include \"b.h\"\n#endif",
        )
        .header(
            "math/b.h",
            "#include \"../top.h\"\n#include \"a.h\"\nconstant int b = 20;",
        )
        .source(
            "first.cl",
            "#include <top.h>\nint f(void) { return A + b; } // no newline",
        )
        .file(sandbox.write(
            "second.cl",
            "#include \"top.h\"\nint g(void) { return 100 * __LINE__; }",
        ))
        .source("third.cl", kernel_of("f() + g() + 1000 * sizeof(__FILE__)"));
    for status in [Miss, Hit] {
        let program = builder.build().unwrap();
        assert_eq!(
            (value(&cl, &program), program.cache_status()),
            (9221, status)
        );
        assert_eq!(program.name(), "first.cl");
    }
}

#[test]
fn defines_arrive_exactly() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let floats = [
        0.1,
        -0.0,
        f32::MAX,
        f32::MIN_POSITIVE,
        1.0 + f32::EPSILON,
        f32::NEG_INFINITY,
        3.0,
    ];
    let doubles = [0.1, 1e300, -f64::MIN_POSITIVE, f64::INFINITY];
    let longs = [i64::MIN, i32::MIN.into(), -1, u32::MAX.into(), i64::MAX];
    let text = "a \"b\" \\ ??/ /* é\n\t$(x) '";
    let mut builder = (cl
        .program()
        .define("T", "unsigned int")
        .define("WIDTH", 4usize))
    .define("TEXT", Quoted(text))
    .define("JOIN(a, b)", "JOIN2(a, b)")
    .options("-D'JOIN2(a,b)=a##b' -D \"SUM=1 + 2\" -DGONE -U GONE")
    .define("NOT_A_NUMBER", f32::NAN)
    .define("HUGE", u64::MAX)
    .define("YES", true);
    let mut checks = vec![
        (
            "sizeof(T) + sizeof(JOIN(float, WIDTH)) + SUM + YES".to_owned(),
            24,
        ),
        ("isnan(NOT_A_NUMBER)".into(), 1),
        ("HUGE".into(), u64::MAX),
    ];
    checks.extend(
        text.bytes()
            .chain([0])
            .zip(0..)
            .map(|(b, at)| (format!("(uchar)text[{at}]"), b.into())),
    );
    for (at, float) in floats.into_iter().enumerate() {
        builder = builder.define(&format!("F{at}"), float);
        checks.push((format!("as_uint(F{at})"), float.to_bits().into()));
    }
    for (at, double) in doubles
        .into_iter()
        .enumerate()
        .filter(|_| cl.device().double)
    {
        builder = builder.define(&format!("D{at}"), double);
        checks.push((format!("as_ulong(D{at})"), double.to_bits()));
    }
    for (at, long) in longs.into_iter().enumerate() {
        builder = builder.define(&format!("L{at}"), long);
        checks.push((format!("0-(0-(ulong)(long)L{at})"), long as u64));
    }
    let (lines, expected): (String, Vec<u64>) = checks
        .into_iter()
        .map(|(e, v)| (format!("*out++ = {e};\n"), v))
        .unzip();
    let source = format!(
        "#ifdef GONE\n#error\n#endif\nconstant char text[] = TEXT;\nkernel void k(global ulong *out) {{\n{lines}}}"
    );
    let program = builder.source("k.cl", source).build().unwrap();
    let mut out = cl.zeros(expected.len()).unwrap();
    // SAFETY: it writes one item for each check.
    unsafe {
        program
            .kernel::<(&mut Buffer<u64>,)>("k")
            .unwrap()
            .launch(1, (&mut out,))
    }
    .unwrap();
    assert_eq!(out.to_vec().unwrap(), expected);
}

#[test]
fn text_that_would_not_stay_text_is_refused() {
    let cl = Sandbox::new().cl();
    let plain = || cl.program().source("k.cl", kernel_of("1"));
    for (builder, words) in [
        (plain().define("A", "1\n#include \"x\""), "one line"),
        (plain().define("A", "1 /* open"), "open comment"),
        (plain().define("A", "1 \\"), "backslash"),
        (plain().define("A B", 1), "not an identifier"),
        (plain().define("", 1), "not an identifier"),
        (plain().options("-DA='1"), "open quote"),
        (plain().options("'-w -w'"), "blank or a quote"),
        (plain().options("-I"), "-I needs a value"),
        (plain().options("-include nothing.h"), "nothing.h"),
        (plain().header("../up.h", ""), "../up.h"),
        (plain().spec_constant(1, [0]), "SPIR-V"),
        (plain().devices([]), "empty"),
        (cl.program(), "no source"),
        (cl.program().file("no/such.cl"), "no/such.cl"),
        (
            cl.program().file("/"),
            if cfg!(windows) { "denied" } else { "directory" },
        ),
    ] {
        assert_has(builder.build().unwrap_err(), &[words]);
    }
}

#[test]
fn a_program_without_kernels() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    for _ in 0..2 {
        let program = cl.build(sandbox.write("empty.cl", "")).unwrap();
        assert!(program.create_kernels().unwrap().is_empty());
    }
}

#[test]
fn objects_and_libraries_are_cached_and_linked() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let build = |ten: i32, hundred: i32| {
        let function = |name: &str, n| {
            cl.program()
                .source(name, format!("int {name}(void) {{ return {n}; }}"))
        };
        let object = function("f", 1).devices([cl.device()]).compile().unwrap();
        let library = function("g", ten).link(&object).library().unwrap();
        let main = format!(
            "int f(void); int g(void);\n{}",
            kernel_of(&format!("f() + g() + {hundred}"))
        );
        let main = cl.program().source("main.cl", main).compile().unwrap();
        let program = cl.program().link(&main).link(&library).build().unwrap();
        assert_has(
            program.kernel::<(f32,)>("k").unwrap_err(),
            &["global int* out"],
        );
        (
            value(&cl, &program),
            [
                object.cache_status(),
                library.cache_status(),
                program.cache_status(),
            ],
        )
    };
    assert_eq!(build(10, 100), (111, [Miss, Miss, Miss]));
    assert_eq!(build(10, 100), (111, [Hit, Hit, Hit]));
    assert_eq!(build(10, 200), (211, [Hit, Hit, Miss]));
    assert_eq!(build(20, 100), (121, [Hit, Miss, Miss]));
}

#[test]
fn spirv_with_specialisation_constants() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    // SAFETY: the module is `spirv-as --target-env spv1.0` of the file beside it.
    let builder = unsafe { cl.program().spirv(include_bytes!("data/constant.spv")) };
    let takes_it = driver(&cl) == "intel" || cl.device().has_extension("cl_khr_il_program");
    let Some(plain) = on_drivers(&cl, &[driver(&cl)][..takes_it.into()], builder.build()) else {
        return;
    };
    assert_eq!(value(&cl, &plain), 5);
    for (number, status) in [(6, Miss), (7, Miss), (6, Hit)] {
        let program = builder
            .clone()
            .spec_constant(3, i32::to_ne_bytes(number))
            .build()
            .unwrap();
        assert_eq!(
            (value(&cl, &program), program.cache_status()),
            (number, status)
        );
    }
    // SAFETY: this is refused before a driver sees it.
    let text = unsafe { cl.program().spirv(b"kernel void k() {} // of text") };
    assert_has(text.build().unwrap_err(), &["not SPIR-V"]);
}

#[test]
fn a_binary_that_the_user_supplies() {
    use oclkit::ocl::enums::{ProgramInfo, ProgramInfoResult};
    let cl = Sandbox::new()
        .builder()
        .cache_mode(oclkit::CacheMode::Off)
        .build()
        .unwrap();
    let built = cl.program().source("k.cl", kernel_of("9")).build().unwrap();
    let Ok(ProgramInfoResult::Binaries(binaries)) =
        built.as_ocl().unwrap().info(ProgramInfo::Binaries)
    else {
        panic!("the driver gives out no binary");
    };
    // SAFETY: the first is the driver's own, and the second is refused by its first bytes.
    let (own, foreign) = unsafe {
        (
            cl.program().binary(&binaries[0]),
            cl.program().binary(&[b'x'; 99]),
        )
    };
    let program = own.build().unwrap();
    assert_eq!((value(&cl, &program), program.cache_status()), (9, Off));
    assert!(matches!(
        foreign.build(),
        Err(Error::Api { .. } | Error::Build(_))
    ));
}

#[test]
fn a_built_in_kernel_that_the_device_lacks() {
    let lacking = Sandbox::new().cl().program().built_in(&["nope"]).build();
    assert_has(
        lacking.unwrap_err(),
        &["does not support the built-in kernel `nope`"],
    );
}

/// Debian's PoCL lists built-in kernels but leaves out their source, so a copy of it gets one.
/// It is not launched: this PoCL crashes on that, through the C API too.
#[test]
fn a_built_in_kernel_is_made_on_debians_pocl() {
    let sandbox = Sandbox::new();
    sandbox.write("share/pocl/common_builtin_kernels.cl", "kernel void pocl_add_i8(global const char *a,
        global const char *b, global char *sum) { size_t i = get_global_id(0); sum[i] = a[i] + b[i]; }");
    let copy =
        "mkdir -p lib/own && cp /usr/lib/*/libpocl.so.2 lib/own && ln -s /usr/lib/*/pocl lib/own &&
        ln -s /usr/share/pocl/* share/pocl && echo $PWD/lib/own/libpocl.so.2 >pocl.icd";
    exits(
        0,
        std::process::Command::new("sh")
            .args(["-c", copy])
            .current_dir(sandbox.path("")),
    );
    let vendors = sandbox.path("");
    let variables = [("OCL_ICD_VENDORS", vendors.to_str().unwrap())];
    if !in_own_process("a_built_in_kernel_is_made_on_debians_pocl", &variables) {
        return;
    }
    let cl = sandbox.cl();
    let program = cl.program().built_in(&["pocl.add.i8"]).build().unwrap();
    assert_eq!(
        (program.kernel_names(), program.cache_status()),
        (vec!["pocl.add.i8"], Off)
    );
    program
        .kernel::<(&Buffer<i8>, &Buffer<i8>, &mut Buffer<i8>)>("pocl.add.i8")
        .unwrap();
    assert_has(
        program.kernel::<()>("pocl.add.i8").unwrap_err(),
        &["takes 3"],
    );
}

#[test]
fn many_programs_at_once_keep_their_order_and_their_errors() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let builders =
        ["1", "2", "nope", "4", "1"].map(|text| cl.program().source("k.cl", kernel_of(text)));
    assert!(builders[0].cached().unwrap().is_none());
    let results = cl.build_all(&builders).into_iter();
    let values: Vec<_> = results
        .map(|program| Some(value(&cl, &program.ok()?)))
        .collect();
    assert_eq!(values, [Some(1), Some(2), None, Some(4), Some(1)]);
    assert_eq!(value(&cl, &builders[1].cached().unwrap().unwrap()), 2);
}

#[cfg(all(unix, feature = "cli"))]
#[test]
fn a_source_from_a_pipe() {
    use std::io::Write;
    let sandbox = Sandbox::new();
    for start in ["", "#if __has_include(\"no.h\")\n#error\n#endif\n"] {
        let (reader, mut writer) = std::io::pipe().unwrap();
        write!(writer, "{start}{}", kernel_of("1")).unwrap();
        drop(writer);
        let rows = json(sandbox.oclkit(&["build", "/dev/stdin"]).stdin(reader));
        assert_eq!(rows[0]["kernels"], serde_json::json!(["k"]));
    }
}
