//! After any change, the next build shows it; and without one, the next build is a hit.

mod common;

use std::fs;

use common::*;
use oclkit::CacheStatus::{Hit, Miss, Off};
use oclkit::{CacheStatus, OpenCl, ProgramBuilder};

/// Builds twice: the first as `status` says, the second from the cache if it can be.
#[track_caller]
fn expect(cl: &OpenCl, builder: &ProgramBuilder, status: CacheStatus, expected: i32) {
    for status in [status, if status == Off { Off } else { Hit }] {
        let program = builder.build().unwrap();
        assert_eq!(
            (value(cl, &program), program.cache_status()),
            (expected, status)
        );
        assert_eq!(program.uncached_reason().is_some(), status == Off);
    }
}

fn main_with(sandbox: &Sandbox, start: &str) -> std::path::PathBuf {
    sandbox.write("src/main.cl", format!("{start}\n{}", kernel_of("V")))
}

#[test]
fn a_deep_header_edited_with_its_size_and_time_kept() {
    let sandbox = Sandbox::new();
    let (cl, main) = (sandbox.cl(), main_with(&sandbox, "#include \"a/one.h\""));
    sandbox.write("src/a/one.h", "#include \"../b/two.h\"");
    sandbox.write("src/b/two.h", "#include <three.h>");
    let deep = sandbox.write("lib/three.h", "#define V 1");
    let builder = cl.program().file(main).include_dir(sandbox.path("lib"));
    expect(&cl, &builder, Miss, 1);
    let time = deep.metadata().unwrap().modified().unwrap();
    sandbox.write("lib/three.h", "#define V 2");
    fs::File::open(&deep).unwrap().set_modified(time).unwrap();
    expect(&cl, &builder, Miss, 2);
    sandbox.write("lib/three.h", "#define V 1");
    expect(&cl, &builder, Hit, 1);
}

#[test]
fn a_new_header_that_hides_another() {
    let sandbox = Sandbox::new();
    let (cl, main) = (sandbox.cl(), main_with(&sandbox, "#include \"v.h\""));
    let folders = format!(
        "-I '{}' -I{}",
        sandbox.path("1 st").display(),
        sandbox.path("2nd").display()
    );
    let builder = cl.program().file(main).options(folders);
    for (folder, number) in [("2nd", 1), ("1 st", 2), ("src", 3)] {
        sandbox.write(&format!("{folder}/v.h"), format!("#define V {number}"));
        expect(&cl, &builder, Miss, number);
    }
}

#[test]
fn directives_however_they_are_spelt() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let spellings = [
        "/* a */ # /* b\n*/ include /**/ \"v.h\" // c",
        "#inc\\\nlude \\\n\"v.h\"",
        "%:include\"v.h\"",
    ];
    for spelling in spellings {
        let builder = cl.program().file(main_with(&sandbox, spelling));
        for number in [1, 2] {
            sandbox.write(
                "src/v.h",
                format!("#define V {number} // {}", spelling.len()),
            );
            expect(&cl, &builder, Miss, number);
        }
    }
}

#[test]
fn a_forced_include_a_define_and_an_option() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let relaxed =
        "#ifdef __FAST_RELAXED_MATH__\n#define V (W + X + 100)\n#else\n#define V (W + X)\n#endif";
    let forced = format!(
        "-include '{}'",
        sandbox.write("w w.h", "#define W 1").display()
    );
    let builder = cl
        .program()
        .file(main_with(&sandbox, relaxed))
        .options(forced);
    expect(&cl, &builder.clone().define("X", 10), Miss, 11);
    sandbox.write("w w.h", "#define W 2");
    expect(&cl, &builder.clone().define("X", 10), Miss, 12);
    expect(&cl, &builder.clone().options("-D X=20"), Miss, 22);
    expect(
        &cl,
        &builder.define("X", 20).options("-cl-fast-relaxed-math"),
        Miss,
        122,
    );
}

#[test]
fn an_include_named_by_a_macro() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    // `once.h` is reached both by name and behind the macro, and must be read once.
    let main = main_with(&sandbox, "#include \"once.h\"\n#include NAME");
    sandbox.write("src/once.h", "#pragma once\nconstant int base = 10;");
    let builder = cl.program().file(main).options("-D 'NAME=\"v.h\"'");
    let builder = builder.header("memory.h", "#define M 100");
    let [first, second] = ["my lib (é)/1", "my lib (é)/2"].map(|name| sandbox.path(name));
    let header = |n| {
        format!("#include \"../../src/once.h\"\n#include <memory.h>\n#define V (M + base + {n})")
    };
    let undeclared = builder.clone().include_dir(&first);
    // A declaration that leaves the header out does no harm.
    let wrong = undeclared.clone().depends_on(&second);
    let declared = builder.depends_on(sandbox.path("my lib (é)"));
    sandbox.write("my lib (é)/2/v.h", header(9));
    for number in [1, 2] {
        sandbox.write("my lib (é)/1/v.h", header(number));
        for builder in [&undeclared, &wrong, &declared.clone().include_dir(&first)] {
            expect(&cl, builder, Miss, 110 + number);
        }
    }
    expect(&cl, &declared.include_dir(second), Miss, 119);
}

#[test]
fn every_way_to_name_a_header() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let macros = "#define STR(x) #x\n#define XSTR(x) STR(x)\n#define CAT(a, b) a##b\n";
    sandbox.write("first/v1.h", "#include_next <v1.h>");
    sandbox.write("lib/v2.h", "#error a dead branch names this one");
    sandbox.write("src/names.h", "#define LATE <v1.h>");
    let ways = [
        "#include XSTR(CAT(v, 1).h)",
        "#include XSTR(FOLDER/v1.h)",
        "#include XSTR(CAT(na, mes).h)\n#include LATE",
        "#ifndef __OPENCL_VERSION__\n#define NAME \"v2.h\"\n#else\n#define NAME \"v1.h\"\n#endif\n#include NAME",
        "#line 90\n#define NAME <v1.h>\n#include NAME\n#if __LINE__ != 92\n#error\n#endif",
        "#define HAS(x) __has_include(x)\n#if HAS(<v1.h>) && !HAS(<no.h>)\n#include <v1.h>\n#endif",
        "#ifdef NEVER\n#include UNKNOWN\n#import <a.h>\n#endif\n#include <v1.h>",
    ];
    for way in ways {
        let builder = (cl
            .program()
            .file(main_with(&sandbox, &format!("{macros}{way}"))))
        .define("FOLDER", sandbox.path("lib").display().to_string())
        .include_dir(sandbox.path("first"))
        .include_dir(sandbox.path("lib"));
        sandbox.write("lib/v1.h", "#define V 1");
        builder.build().unwrap();
        sandbox.write("lib/v1.h", "#define V 2");
        expect(&cl, &builder, Miss, 2);
    }
}

/// The compiler finds that our prediction does not hold, as it defines one of the words.
#[test]
fn a_name_that_only_the_driver_defines() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let start = "#define STR(x) #x\n#define XSTR(x) STR(x)\n#include XSTR(CL_VERSION_1_0/v.h)";
    let builder = cl.program().file(main_with(&sandbox, start));
    sandbox.write("src/CL_VERSION_1_0/v.h", "#define V 0");
    let declared = builder.clone().depends_on(sandbox.path("src"));
    for number in [1, 2] {
        sandbox.write("src/100/v.h", format!("#define V {number}"));
        expect(&cl, &builder, Off, number);
        expect(&cl, &declared, Miss, number);
    }
    let reason = builder.build().unwrap().uncached_reason().unwrap();
    assert_has(reason, &["only the compiler", "depends_on"]);
    sandbox.write("src/100/v.h", "#define V sizeof(__TIME__)");
    expect(&cl, &declared, Off, 9);
}

#[test]
fn a_path_that_the_kernel_uses_too() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let start = "#include NAME\n#define SIZE sizeof(NAME)\n#define V (W + SIZE)";
    let builder = cl.program().file(main_with(&sandbox, start));
    for name in ["a/v.h", "longer/v.h"] {
        let path = sandbox.write(name, "#define W 1000");
        let path = path.to_str().unwrap().replace('\\', "/");
        let builder = builder.clone().define("NAME", format!("\"{path}\""));
        expect(&cl, &builder, Miss, 1001 + path.len() as i32);
    }
}

#[test]
fn has_include() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let test = "#if __has_include(\"v.h\")\n#define V 2\n#else\n#define V 1\n#endif";
    let builder = cl.program().file(main_with(&sandbox, test));
    let declared = builder.clone().depends_on(sandbox.path("src/v.h"));
    for number in [1, 2] {
        expect(&cl, &builder, Miss, number);
        expect(&cl, &declared, Miss, number);
        sandbox.write("src/v.h", "");
    }
}

#[test]
fn the_pragma_operator() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let twice = "#include \"v.h\"\n#include \"v.h\"";
    let builder = cl.program().file(main_with(&sandbox, twice));
    let by_macro = "#define PRAGMA(x) _Pragma(#x)\nPRAGMA(once)";
    for (pragma, number) in [("_Pragma(\"once\")", 1), (by_macro, 2), (by_macro, 3)] {
        sandbox.write("src/v.h", format!("{pragma}\nconstant int V = {number};"));
        expect(&cl, &builder, Miss, number);
    }
}

#[test]
fn the_time_is_never_cached() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let builders = [
        "constant char now[] = __TIME__;",
        "#define NOW __TIME__\nconstant char now[] = NOW;",
        "#define CAT(a, b) a##b\nconstant char now[] = CAT(__, TIME__);",
        "#define NAME \"now.h\"\n#include NAME",
    ]
    .map(|start| {
        let source = format!("{start}\n{}", kernel_of("now[6] * 256 + now[7]"));
        let builder = cl.program().source("t.cl", source).options("-w");
        let builder = builder.header("now.h", "constant char now[] = __TIME__;");
        builder.depends_on(sandbox.path("any"))
    });
    let first = builders.each_ref().map(|builder| builder.build().unwrap());
    std::thread::sleep(std::time::Duration::from_millis(1100));
    for (builder, first) in builders.iter().zip(first) {
        assert_has(first.uncached_reason().unwrap(), &["the time"]);
        assert_ne!(value(&cl, &first), value(&cl, &builder.build().unwrap()));
        assert_eq!((first.cache_status(), sandbox.cache_files()), (Off, vec![]));
    }
    let unused = "#define NOW __TIME__\n#ifdef STAMP\nconstant char now[] = NOW;\n#endif\n";
    expect(
        &cl,
        &cl.program()
            .source("t.cl", unused.to_owned() + &kernel_of("1")),
        Miss,
        1,
    );
}

/// Several drivers look for headers in the working folder, which is the sandbox here.
#[cfg(feature = "cli")]
#[test]
fn the_working_folder_is_never_read_unhashed() {
    let sandbox = Sandbox::new();
    let kernel = "kernel void NAME(global int *x) { *x = 1; }";
    let build = |file: &str, start: &str, args: &[&str]| {
        sandbox.write(file, format!("{start}\n{kernel}"));
        let row = json(sandbox.oclkit(&["build", file]).args(args))[0].take();
        format!("{} {}", row["cache"], row["kernels"]).replace('"', "")
    };
    let no_comment = "#warning made from kernels/*.in\n#include \"v.h\"\n/* comment */";
    // In a dead branch the first `/*` does begin a comment, and then the second does not.
    let misread = "#if 0\n#warning /*\n'*/' /*\n#else\n#include \"v.h\"\n// */\n#endif";
    for name in ["one", "two"] {
        sandbox.write("v.h", format!("#define NAME {name}"));
        assert_eq!(build("k.cl", no_comment, &[]), format!("miss [{name}]"));
        assert_eq!(build("k.cl", misread, &[]), format!("off [{name}]"));
    }

    let optional = "#if __has_include(\"v.h\")\n#include \"v.h\"\n#else\n#define NAME none\n#endif";
    assert_eq!(build("src/k.cl", optional, &[]), "miss [none]");
    assert_eq!(
        build("src/k.cl", optional, &["--depends-on", "src"]),
        "miss [none]"
    );
    sandbox.write("lib/v.h", "#define NAME lib");
    assert_eq!(build("src/k.cl", optional, &["-I", "lib"]), "miss [lib]");
    // The real files go to the compiler, which may prefer the one in the working folder.
    let declared = ["-I", "lib", "--depends-on", "lib"];
    for _ in 0..2 {
        assert_has(build("src/k.cl", "#import <v.h>", &declared), &["miss"]);
    }

    // A dump's folder holds files with the names of our input headers.
    (0..3).for_each(|n| drop(sandbox.write(&format!("oclkit_input_{n}.h"), "#error stale")));
    let apart = "#line 1\n#include <v.h>";
    assert_eq!(build("src/k.cl", apart, &["-I", "lib"]), "miss [lib]");

    sandbox.write("src/k.cl", "#include \"v.h\"");
    let errors = stderr(1, &mut sandbox.oclkit(&["build", "src/k.cl"]));
    assert_has(errors, &["error: 'v.h' file not found"]);
    sandbox.write("src/k.cl", "#include \"nowhere.h\"");
    let errors = stderr(1, &mut sandbox.oclkit(&["build", "src/k.cl"]));
    assert_has(
        errors,
        &["\nsrc/k.cl:1:", "error: 'nowhere.h' file not found"],
    );
}

#[test]
fn a_file_that_includes_itself_to_stamp_out_variants() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let stamp = "#ifndef NAME\n#define NAME f\n#include \"stamp.h\"\n#undef NAME\n#define NAME g\n\
                 #include \"stamp.h\"\n#else\nint NAME(void) {\n#include \"v.h\"\n}\n#endif";
    sandbox.write("src/stamp.h", stamp);
    let builder = cl.program().file(main_with(
        &sandbox,
        "#include \"stamp.h\"\n#define V (f() + g())",
    ));
    for number in [1, 2] {
        sandbox.write("src/v.h", format!("return {number};"));
        expect(&cl, &builder, Miss, 2 * number);
    }
    let wrong = builder.build().unwrap().kernel::<(f32,)>("k").unwrap_err();
    assert_has(wrong, &["global int* out"]);
}

#[test]
fn a_moved_tree_and_a_moved_cache_still_hit() {
    let sandbox = Sandbox::new();
    let build = |cl: &OpenCl, tree: &str, start: &str| {
        let tree = sandbox.path(tree);
        let builder = cl
            .program()
            .file(tree.join(start))
            .include_dir(tree.join("lib"));
        match start {
            "declared.cl" => builder.define("NAME", "<v.h>").depends_on(tree.join("lib")),
            "absolute.cl" => builder.define(
                "NAME",
                // An include reads no escapes, so its path can have no backslash.
                oclkit::Quoted(tree.join("lib/v.h").to_str().unwrap().replace('\\', "/")),
            ),
            _ => builder.define("NAME", "<v.h>"),
        }
    };
    sandbox.write(
        "old/plain.cl",
        format!("#include <v.h>\n{}", kernel_of("V")),
    );
    let starts = ["plain.cl", "macro.cl", "declared.cl", "absolute.cl"];
    for start in &starts[1..] {
        sandbox.write(
            &format!("old/{start}"),
            format!("#include NAME\n{}", kernel_of("V")),
        );
    }
    sandbox.write("old/lib/v.h", "#define V 7");
    let cl = sandbox.cl();
    for start in starts {
        expect(&cl, &build(&cl, "old", start), Miss, 7);
    }
    fs::rename(sandbox.path("old"), sandbox.path("new place")).unwrap();
    fs::rename(sandbox.path("cache"), sandbox.path("shipped")).unwrap();
    let moved = sandbox.builder().cache_dir(sandbox.path("shipped"));
    let cl = moved
        .cache_mode(oclkit::CacheMode::ReadOnly)
        .build()
        .unwrap();
    for start in starts {
        expect(&cl, &build(&cl, "new place", start), Hit, 7);
    }
}

#[cfg(feature = "cli")]
#[test]
fn variables_that_add_options() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "k.cl",
        "#ifndef NAME\n#define NAME plain\n#endif\nkernel void NAME(global int *x) { *x = 1; }",
    );
    let build = |variable: &str, text: &str| {
        let row = json(sandbox.oclkit(&["build", "k.cl"]).env(variable, text))[0].take();
        format!("{} {}", row["cache"], row["kernels"]).replace('"', "")
    };
    assert_eq!(build("UNRELATED", "1"), "miss [plain]");
    assert_eq!(build("POCL_DEBUG", "0"), "hit [plain]");
    assert_eq!(build("OCLKIT_BUILD_OPTIONS", "-DNAME=ours"), "miss [ours]");
    if driver(&sandbox.cl()) != "pocl" {
        return assert_eq!(build("POCL_EXTRA_BUILD_FLAGS", "-DNAME=x"), "hit [plain]");
    }
    assert_eq!(
        build("POCL_EXTRA_BUILD_FLAGS", "-DNAME=theirs"),
        "miss [theirs]"
    );
    // The driver's variable can lead it to headers that we cannot see.
    sandbox.write(
        "k.cl",
        "#include <name.h>\nkernel void NAME(global int *x) { *x = 1; }",
    );
    for name in ["one", "two"] {
        sandbox.write("lib/name.h", format!("#define NAME {name}"));
        let folder = format!("-I{}", sandbox.path("lib").display());
        assert_eq!(
            build("POCL_EXTRA_BUILD_FLAGS", &folder),
            format!("off [{name}]")
        );
    }
}
