//! Every route to a program gives what a plain `clBuildProgram` gives.

mod common;

use common::*;
use oclkit::CacheStatus::{Hit, Miss};
use oclkit::ocl::core::{self, ArgVal, KernelWorkGroupInfo};
use oclkit::ocl::{self, Buffer};
use oclkit::{BufferExt, CacheMode, DumpOptions, Error, OpenCl, ProgramBuilder};

/// Each math option changes some of these results on some driver.
const ARITHMETIC: &str = "
kernel void k(global const float *in, global float *out) {
    size_t i = get_global_id(0);
    float a = in[i], b = in[i + 1], c = in[i + 2];
    out += 12 * i;
    out[0] = a * 0.25f; out[1] = a / b; out[2] = sqrt(fabs(a)); out[3] = a * b + c;
    out[4] = (a + b) - b; out[5] = isnan(a - a); out[6] = a + 0.0f; out[7] = sin(a);
    out[8] = exp(b); out[9] = a / 3.0f; out[10] = a * 1.00000001 - a; out[11] = fmin(a, b) * c;
}
";
const ITEMS: usize = 64;

const OPTIONS: &[&str] = &[
    "",
    "-cl-denorms-are-zero",
    "-cl-fast-relaxed-math",
    "-cl-unsafe-math-optimizations",
    "-cl-finite-math-only -cl-no-signed-zeros",
    "-cl-mad-enable -cl-single-precision-constant",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-opt-disable",
];

fn plain(cl: &OpenCl, source: &str, options: &str) -> ocl::Result<ocl::Program> {
    let [source, options] = [source, options].map(|text| std::ffi::CString::new(text).unwrap());
    ocl::Program::with_source(cl.context(), &[source], None, &options)
}

fn bits(cl: &OpenCl, program: &ocl::Program) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut input = vec![
        1e-38,
        3.0,
        1e-39,
        -0.0,
        1e-40,
        1e9,
        f32::INFINITY,
        1e-20,
        1e-20,
    ];
    input.resize_with(ITEMS + 2, || random.f32() * 40.0 - 20.0);
    let input = cl.upload(&input).unwrap();
    let out: Buffer<u32> = cl.zeros(12 * ITEMS).unwrap();
    let kernel = core::create_kernel(program, "k").unwrap();
    core::set_kernel_arg(&kernel, 0, ArgVal::mem(&input)).unwrap();
    core::set_kernel_arg(&kernel, 1, ArgVal::mem(&out)).unwrap();
    let (queue, size, local) = (cl.queue(), [ITEMS, 1, 1], Some([16, 1, 1]));
    let (after, event) = (None::<core::Event>, None::<&mut core::Event>);
    // SAFETY: each work-item reads three items and writes its own twelve.
    unsafe { core::enqueue_kernel(queue, &kernel, 1, None, &size, local, after, event) }.unwrap();
    out.to_vec().unwrap()
}

fn routes(cl: &OpenCl, options: &str) -> Vec<(&'static str, ProgramBuilder)> {
    let named = |name: &str, text: &str| cl.program().source(name, text).options(options);
    let object = named("object.cl", ARITHMETIC).compile().unwrap();
    let library = cl.program().link(&object).library().unwrap();
    let unused = "int unused(void) { return 1; }";
    let other = cl.program().source("other.cl", unused).compile().unwrap();
    // A header that includes itself cannot be made one text.
    let cycle =
        format!("#ifndef AGAIN\n#define AGAIN\n#include \"a.h\"\n#else\n{ARITHMETIC}#endif");
    let headers = named("headers.cl", "#line 1\n#include \"a.h\"").header("a.h", cycle);
    vec![
        ("one text", named("text.cl", ARITHMETIC)),
        ("native", named("native.cl", ARITHMETIC).native(true)),
        ("input headers", headers),
        ("an object", cl.program().link(&object)),
        ("a library", cl.program().link(&library).native(true)),
        (
            "source and an object",
            named("own.cl", ARITHMETIC).link(&other),
        ),
    ]
}

#[test]
fn every_route_gives_a_plain_builds_bits_under_each_math_option() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let (mut wrong, mut results) = (Vec::new(), Vec::new());
    for options in OPTIONS {
        let Ok(expected) = plain(&cl, ARITHMETIC, options).map(|plain| bits(&cl, &plain)) else {
            // A device may lack an option, and then we must refuse it too.
            let ours = cl.program().source("k.cl", ARITHMETIC).options(*options);
            assert!(matches!(ours.build(), Err(Error::Build(_))), "{options}");
            continue;
        };
        for (route, builder) in routes(&cl, options) {
            for status in [Miss, Hit] {
                let program = builder.build().unwrap();
                if bits(&cl, program.as_ocl().unwrap()) != expected {
                    wrong.push(format!("{route} with `{options}`, as a {status}"));
                }
                assert_eq!(program.cache_status(), status, "{route} with `{options}`");
            }
        }
        results.push(expected);
    }
    assert!(wrong.is_empty(), "other bits from {wrong:#?}");
    let options_matter = results.iter().any(|bits| *bits != results[0]);
    assert!(results.len() > 4 && (options_matter || driver(&cl) == "rusticl"));
}

#[test]
fn no_form_changes_what_a_program_learns_of_its_kernel() {
    let source = "kernel __attribute__((work_group_size_hint(4, 1, 1))) void k(global int *x) {
        local int shared[64];
        shared[get_local_id(0)] = x[get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        x[get_global_id(0)] = shared[63 - get_local_id(0)];
    }";
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let limits = |program: &ocl::Program| {
        let kernel = core::create_kernel(program, "k").unwrap();
        [
            KernelWorkGroupInfo::WorkGroupSize,
            KernelWorkGroupInfo::CompileWorkGroupSize,
            KernelWorkGroupInfo::PreferredWorkGroupSizeMultiple,
            KernelWorkGroupInfo::LocalMemSize,
            KernelWorkGroupInfo::PrivateMemSize,
        ]
        .map(|what| core::get_kernel_work_group_info(&kernel, cl.device().as_ocl(), what))
        .map(|answer| answer.unwrap().to_string())
    };
    let expected = limits(&plain(&cl, source, "").unwrap());
    for native in [false, false, true, false] {
        let program = cl.program().source("k.cl", source).native(native).build();
        assert_eq!(limits(program.unwrap().as_ocl().unwrap()), expected);
    }
}

#[test]
fn warning_options_act_when_given_to_the_linker() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let source = format!("#warning mind\n{}", kernel_of("1"));
    let builder = cl.program().source("k.cl", source);
    let strict = builder.clone().link_options("-Werror").build();
    assert_has(strict.unwrap_err(), &["error: mind"]);
    assert_eq!(
        builder.link_options("-w").build().unwrap().diagnostics(),
        []
    );
}

#[test]
fn a_kernel_named_like_a_built_in_function_keeps_its_name() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let source = "kernel void _cl_own(global int *x) { *x = 1; }
        kernel void step(global int *x) { *x = 2; }";
    for _ in 0..2 {
        let program = match cl.program().source("k.cl", source).build() {
            // Some compilers take the name for a second declaration of the function.
            Err(Error::Build(_)) => return assert!(plain(&cl, source, "").is_err()),
            program => program.unwrap(),
        };
        assert_eq!(program.kernel_names(), ["_cl_own", "step"]);
        let step = program.kernel::<(&mut Buffer<i32>,)>("step").unwrap();
        let (mut step, mut x) = (step.try_clone().unwrap(), cl.zeros(1).unwrap());
        // SAFETY: it writes one item.
        unsafe { step.launch(1, (&mut x,)) }.unwrap();
        assert_eq!((step.name(), x.to_vec().unwrap()), ("step", vec![2]));
        let only = DumpOptions::default().kernel("step").source_lines(false);
        let dumped = &program.inspect(&only).unwrap()[0].kernels[0];
        assert!(dumped.name == "step" && dumped.assembly.is_some());
    }
}

#[test]
fn a_very_long_kernel_name_never_ends_the_process() {
    let sandbox = Sandbox::new();
    for (length, mode) in [
        (250, CacheMode::On),
        (251, CacheMode::On),
        (300, CacheMode::On),
        (300, CacheMode::On),
        (300, CacheMode::Off),
    ] {
        let builder = sandbox.builder().cache_mode(mode);
        let cl = builder.dump_dir(sandbox.path("out")).build().unwrap();
        let name = "n".repeat(length);
        let source = kernel_of("7") + &format!("kernel void {name}(global int *x) {{ *x = 8; }}");
        let builder = cl.program().source("k.cl", source).native(true);
        let program = builder.build().unwrap();
        assert_eq!(value(&cl, &program), 7);
        let mut x = cl.zeros(1).unwrap();
        match program.kernel::<(&mut Buffer<i32>,)>(&name) {
            // SAFETY: it writes one item.
            Ok(mut kernel) => unsafe { kernel.launch(1, (&mut x,)) }.unwrap(),
            Err(error) => {
                assert!(length > 250 && cl.device().driver_version.starts_with("3.1"));
                assert_has(error, &["kernel names of more than 250 bytes"]);
                continue;
            }
        }
        assert_eq!(x.to_vec().unwrap(), [8]);
    }
}

#[test]
fn a_hit_is_dumped_under_its_new_name() {
    let sandbox = Sandbox::new();
    let builder = sandbox.cl().program().source("k.cl", kernel_of("1"));
    for (name, status) in [("first", Miss), ("second", Hit)] {
        let program = builder.clone().name(name).build().unwrap();
        let dumps = program.inspect(&DumpOptions::default().source_lines(false));
        assert_eq!(
            (&*dumps.unwrap()[0].name, program.cache_status()),
            (name, status)
        );
    }
}
