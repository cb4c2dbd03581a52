//! What holds for every compiler. No test here needs a kernel to run, so they also pass on the
//! GPU vendors' drivers without their hardware: see `scripts/test-drivers`.

mod common;

use common::*;
use oclkit::CacheStatus::{Hit, Miss};
use oclkit::ocl::Buffer;
use oclkit::{DumpOptions, Error, Local, OpenCl, Program, ProgramBuilder};

/// The instructions of the kernel `k`.
fn code(program: &Program) -> Vec<String> {
    let dumps = program.inspect(&DumpOptions::default().source_lines(false));
    let dump = dumps.unwrap().remove(0);
    let kernel = dump.kernels.iter().find(|kernel| kernel.name == "k");
    let listing = kernel.and_then(|kernel| kernel.assembly.as_ref());
    let lines = listing
        .unwrap_or_else(|| panic!("{:?}", dump.notes))
        .lines();
    let instructions = lines.filter(|line| line.starts_with(' '));
    instructions.map(String::from).collect()
}

/// Builds twice, and checks the miss and the hit alike.
#[track_caller]
fn miss_and_hit(builder: &ProgramBuilder, check: impl Fn(&Program)) {
    for status in [Miss, Hit] {
        let program = builder.build().unwrap();
        program.as_ocl().unwrap();
        check(&program);
        assert_eq!(program.cache_status(), status);
    }
}

/// The ways to a program of this text that end in a link.
fn linked_routes(cl: &OpenCl, text: &str, options: &str) -> [ProgramBuilder; 3] {
    let named = |name: &str, text: &str| cl.program().source(name, text).options(options);
    let object = named("object.cl", text).compile().unwrap();
    let library = cl.program().link(&object).library().unwrap();
    // A header that includes itself cannot be made one text.
    let cycle = format!("#ifndef AGAIN\n#define AGAIN\n#include \"a.h\"\n#else\n{text}\n#endif");
    [
        named("headers.cl", "#line 1\n#include \"a.h\"").header("a.h", cycle),
        cl.program().link(&object),
        cl.program().link(&library),
    ]
}

#[test]
fn a_hit_has_the_code_of_its_miss_and_an_edit_has_other_code() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let main = sandbox.write("k.cl", format!("#include \"v.h\"\n{}", kernel_of("V")));
    let build = |value: &str, status| {
        sandbox.write("v.h", format!("#define V {value}"));
        let program = cl.build(&main).unwrap();
        let code = code(&program);
        assert_eq!(program.cache_status(), status);
        code
    };
    let first = build("out[1] * out[2]", Miss);
    assert_ne!(build("out[1] / out[2]", Miss), first);
    assert_eq!(build("out[1] * out[2]", Hit), first);
}

#[test]
fn signatures_survive_the_cache_and_a_link() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let text = "kernel void k(global float *x, local int *t, uint n) { *t = n; *x = *t; }";
    let one_text = cl.program().source("k.cl", text);
    for builder in linked_routes(&cl, text, "").iter().chain([&one_text]) {
        miss_and_hit(builder, |program| {
            let right = program.kernel::<(&mut Buffer<f32>, Local<i32>, u32)>("k");
            assert_eq!(right.unwrap().name(), "k");
            let wrong = program.kernel::<(&mut Buffer<f32>, Local<i32>, f32)>("k");
            assert_has(wrong.unwrap_err(), &["argument 2", "uint n", "f32"]);
        });
    }
}

#[test]
fn an_error_names_a_header_whatever_its_name_and_whoever_opens_it() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let (name, text) = ("new/töö.h", "\r\nconstant int x = nope;\r\n");
    let on_disk = sandbox.write(&format!("my lib/{name}"), text);
    // The compiler itself opens a file for `#import`.
    for directive in ["#include", "#import"] {
        let main = cl.program().source("k.cl", format!("{directive} <{name}>"));
        for (builder, expected) in [
            (main.clone().include_dir(sandbox.path("my lib")), &*on_disk),
            (main.header(name, text), name.as_ref()),
        ] {
            let Err(Error::Build(error)) = builder.build() else {
                panic!("it built");
            };
            let first = &error.diagnostics[0];
            assert_eq!(
                (first.file.as_ref(), first.line),
                (expected, 2),
                "{}",
                error.log
            );
            assert_eq!(first.source_line.as_deref(), Some(text.trim()));
        }
    }
}

#[test]
fn objects_that_call_each_other_link() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let caller = format!(
        "int f(int);\n{}",
        kernel_of("f(-as_float(out[get_global_id(0)]) < 2)")
    );
    let caller = (cl.program().source("k.cl", caller)).options("-cl-fast-relaxed-math");
    let callee = cl
        .program()
        .source("f.cl", "int f(int x) { return 3 * x; }");
    let [k, f] = [&caller, &callee].map(|builder| builder.compile().unwrap());
    let library = cl.program().link(&k).library().unwrap();
    for builder in [
        caller.link(&f),
        callee.link(&k),
        cl.program().link(&library).link(&f),
    ] {
        miss_and_hit(&builder, |program| assert!(!code(program).is_empty()));
    }
}

#[test]
fn a_missing_function_is_named() {
    let sandbox = Sandbox::new();
    let text = format!("int nowhere(void);\n{}", kernel_of("nowhere()"));
    let error = sandbox.cl().program().source("k.cl", text).build();
    assert!(
        matches!(&error, Err(Error::Build(e)) if e.log.contains("nowhere")),
        "{error:?}"
    );
}

/// On Intel's real GPU driver, which takes commands and writes them to a file.
mod intel_gpu {
    use super::*;

    #[test]
    #[ignore = "needs Intel's GPU driver: scripts/test-drivers"]
    fn the_second_of_two_gpus_has_its_kernels() {
        let test = "intel_gpu::the_second_of_two_gpus_has_its_kernels";
        if in_own_process(test, &[("CreateMultipleRootDevices", "2")]) {
            two_devices_keep_their_own_code();
        }
    }

    #[test]
    #[ignore = "needs Intel's GPU driver: scripts/test-drivers"]
    fn a_kernel_with_too_much_private_memory_fails_alone() {
        let sandbox = Sandbox::new();
        let text = kernel_of("1")
            + "kernel void big(global int *x) {
                volatile int t[1 << 21];
                t[x[0]] = x[1];
                x[2] = t[x[3]];
            }";
        miss_and_hit(&sandbox.cl().program().source("k.cl", text), |program| {
            assert_eq!(program.kernel_names(), ["big", "k"]);
            program.kernel::<(&mut Buffer<i32>,)>("k").unwrap();
            let refused = program.kernel::<(&mut Buffer<i32>,)>("big");
            assert_has(refused.unwrap_err(), &["`big`", "CL_OUT_OF_RESOURCES"]);
        });
    }

    #[test]
    #[ignore = "needs Intel's GPU driver: scripts/test-drivers"]
    fn a_linked_program_takes_the_same_groups_after_a_hit() {
        let sandbox = Sandbox::new();
        let cl = sandbox.cl();
        let takes_uneven_groups = |program: &Program| {
            use oclkit::ocl::core::{self, ArgVal, Event};
            let out: Buffer<i32> = Buffer::builder()
                .context(cl.context())
                .len(1)
                .build()
                .unwrap();
            let kernel = core::create_kernel(program.as_ocl().unwrap(), "k").unwrap();
            core::set_kernel_arg(&kernel, 0, ArgVal::mem(&out)).unwrap();
            let (global, local) = (&[10, 1, 1], Some([8, 1, 1]));
            let (after, event) = (None::<Event>, None::<&mut Event>);
            // SAFETY: it writes one item.
            unsafe {
                core::enqueue_kernel(cl.queue(), &kernel, 1, None, global, local, after, event)
            }
            .is_ok()
        };
        let text = kernel_of("1");
        let mut builders = Vec::new();
        for (options, expected) in [
            ("-cl-std=CL2.0", true),
            ("-cl-std=CL3.0 -cl-uniform-work-group-size", false),
            ("", false),
        ] {
            builders.extend(linked_routes(&cl, &text, options).map(|b| (b, expected)));
            let other = cl
                .program()
                .source("f.cl", "void f(void) {}")
                .options(options);
            let own = cl.program().source("k.cl", &text).options("-cl-std=CL3.0");
            builders.push((own.link(&other.compile().unwrap()), expected));
        }
        for (builder, expected) in builders {
            miss_and_hit(&builder, |p| assert_eq!(takes_uneven_groups(p), expected));
        }
    }

    #[test]
    #[ignore = "needs Intel's GPU driver: scripts/test-drivers"]
    fn every_route_gives_the_same_arithmetic() {
        every_route_gives_the_arithmetic_of_one_text(&[
            "-cl-fp32-correctly-rounded-divide-sqrt",
            "-cl-mad-enable",
        ]);
    }
}

/// On ROCm's offline devices.
mod rocm {
    use super::*;

    #[test]
    #[ignore = "needs ROCm: scripts/test-drivers"]
    fn two_gpus_keep_their_own_code() {
        let test = "rocm::two_gpus_keep_their_own_code";
        if in_own_process(test, &[("STAND_IN_OFFLINE", "gfx1030 gfx1100")]) {
            two_devices_keep_their_own_code();
        }
    }

    #[test]
    #[ignore = "needs ROCm: scripts/test-drivers"]
    fn every_route_gives_the_same_arithmetic() {
        every_route_gives_the_arithmetic_of_one_text(&[
            "-cl-denorms-are-zero",
            "-cl-fast-relaxed-math",
        ]);
    }
}

fn two_devices_keep_their_own_code() {
    use oclkit::ocl::core::{ProgramInfo, ProgramInfoResult, get_program_info};
    let sandbox = Sandbox::new();
    let cl = sandbox.builder().all_devices().build().unwrap();
    let [first, second] = cl.devices() else {
        panic!("{:?}", cl.devices());
    };
    let check = |program: &Program| {
        assert_eq!(program.kernel_names(), ["k"]);
        program.kernel::<(&mut Buffer<i32>,)>("k").unwrap();
    };
    // Either may be the context's first.
    for (device, text) in [(first, "1"), (second, "2")] {
        let builder = cl.program().source("k.cl", kernel_of(text));
        miss_and_hit(&builder.devices([device]), check);
    }
    let both = cl.program().source("k.cl", kernel_of("V"));
    let both = (both.device_options(first, "-DV=3")).device_options(second, "-DV=4 -cl-mad-enable");
    miss_and_hit(&both, |program| {
        check(program);
        let sizes = get_program_info(program.as_ocl().unwrap(), ProgramInfo::BinarySizes);
        let Ok(ProgramInfoResult::BinarySizes(sizes)) = sizes else {
            panic!("{sizes:?}");
        };
        assert!(sizes.len() == 2 && !sizes.contains(&0), "{sizes:?}");
    });
}

/// Where no kernel runs, equal instructions stand for equal results.
fn every_route_gives_the_arithmetic_of_one_text(options: &[&str]) {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let text = "kernel void k(global float *x) { x[0] = x[1] / x[2] + sqrt(x[3]) * x[4]; }";
    // Intel's compiler orders, moves, loads and waits differently from one run to the next.
    let opcodes = |builder: &ProgramBuilder| {
        let code = code(&builder.build().unwrap());
        let opcode = |line| str::split_whitespace(line).find(|word| !word.starts_with('('));
        let mut opcodes: Vec<_> = code
            .iter()
            .flat_map(|l| opcode(l).map(String::from))
            .collect();
        opcodes.retain(|opcode| {
            !["mov", "send", "sync"]
                .iter()
                .any(|o| opcode.starts_with(o))
        });
        opcodes.sort();
        opcodes
    };
    let one_text = cl.program().source("k.cl", text);
    let by_default = opcodes(&one_text);
    let mut options_matter = false;
    for options in options {
        let expected = opcodes(&one_text.clone().options(*options));
        options_matter |= expected != by_default;
        for builder in linked_routes(&cl, text, options) {
            assert_eq!(opcodes(&builder), expected, "{options}");
        }
    }
    assert!(options_matter);
}
