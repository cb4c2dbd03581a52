//! Typed kernels: what is accepted, what is refused, and what a launch does.

mod common;

use common::*;
use oclkit::CacheStatus::{Hit, Miss};
use oclkit::ocl::enums::{
    AddressingMode, FilterMode, ImageChannelDataType::Float, ImageChannelOrder::Rgba,
};
use oclkit::ocl::prm::{Float3, Float4, Int4};
use oclkit::ocl::{self, Buffer, Image, OclPrm, Sampler};
use oclkit::{Args, BufferExt, Error, Kernel, Local, Program, QueueOptions, Range, Sequence};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Point {
    x: f32,
    tag: u8,
    y: f32,
}
// SAFETY: it is plain numbers.
unsafe impl OclPrm for Point {}
impl oclkit::Value for Point {}

const KERNELS: &str = "
typedef struct { float x; uchar tag; float y; } Point;
typedef unsigned int uint32_t;
struct Pair { int a, b; };
kernel void everything(global float *out, constant Point *points, Point p, uint32_t n, float3 v,
                       signed char c, unsigned long u, local float *shared, read_only image2d_t image,
                       sampler_t sampler, global const float4 *vectors) {
    shared[0] = points[1].y;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[0] = shared[0]; out[1] = p.y + p.tag; out[2] = n; out[3] = v.z; out[4] = c; out[5] = u >> 40;
    out[6] = read_imagef(image, sampler, (int2)(1, 0)).x; out[7] = vectors[0].w;
}
kernel void scalar(float a) {}
kernel void vector(float4 a) {}
kernel void pointer(global float *a) {}
kernel void vectors(global float4 *a) {}
kernel void shared(local int *a) {}
kernel void picture(read_only image2d_t a) {}
kernel void samples(sampler_t a) {}
kernel void pair(struct Pair a) {}
kernel void anything(global void *a) {}
kernel void ids(global int *out, int width) {
    out[(get_global_id(2) * width + get_global_id(1)) * width + get_global_id(0)] =
        get_work_dim() * 100 + get_local_size(0) * 10 + get_local_size(1);
}
kernel void update(global int *x, int times, int plus) { x[get_global_id(0)] = x[get_global_id(0)] * times + plus; }";

/// The program cold, then from the cache.
fn twice(test: impl Fn(&oclkit::OpenCl, &Program)) {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    for status in [Miss, Hit] {
        let program = cl.program().source("kernels.cl", KERNELS).build().unwrap();
        test(&cl, &program);
        assert_eq!(program.cache_status(), status);
    }
}

#[test]
fn every_kind_of_argument_arrives() {
    type Everything<'a> = (
        &'a mut Buffer<f32>,
        &'a Buffer<Point>,
        Point,
        u32,
        Float3,
        i8,
        u64,
        Local<f32>,
        &'a Image<f32>,
        &'a Sampler,
        &'a Buffer<Float4>,
    );
    twice(|cl, program| {
        let point = |y| Point { x: 0.0, tag: 1, y };
        let (mut out, points) = (
            cl.zeros(8).unwrap(),
            cl.upload(&[point(0.0), point(1.0)]).unwrap(),
        );
        let image = cl
            .image(
                [2, 1],
                Rgba,
                Float,
                &[0.0, 0.0, 0.0, 0.0, 7.0, 0.0, 0.0, 0.0],
            )
            .unwrap();
        let sampler = Sampler::new(
            cl.context(),
            false,
            AddressingMode::Clamp,
            FilterMode::Nearest,
        )
        .unwrap();
        let vectors = cl.upload(&[Float4::new(0.0, 0.0, 0.0, 8.0)]).unwrap();
        let vector = Float3::new(0.0, 0.0, 4.0);
        let args = (
            &mut out,
            &points,
            point(1.0),
            3,
            vector,
            -5,
            6 << 40,
            Local::new(1),
            &image,
            &sampler,
            &vectors,
        );
        // SAFETY: one work-item stays inside these.
        unsafe {
            program
                .kernel::<Everything>("everything")
                .unwrap()
                .launch(1, args)
        }
        .unwrap();
        assert_eq!(
            out.to_vec().unwrap(),
            [1.0, 2.0, 3.0, 4.0, -5.0, 6.0, 7.0, 8.0]
        );
    });
}

/// Those of the one-argument kernels that take `A`.
fn takers<A: Args>(program: &Program) -> String {
    let names = "scalar vector pointer vectors shared picture samples pair anything".split(' ');
    let takes = |name: &&str| match program.kernel::<A>(name) {
        Ok(_) => true,
        Err(Error::ArgumentType { .. }) => false,
        Err(other) => panic!("{other}"),
    };
    names.filter(takes).collect::<Vec<_>>().join(" ")
}

#[test]
fn wrong_arguments_are_refused_on_a_hit_too() {
    twice(|_, program| {
        assert_eq!(takers::<(f32,)>(program), "scalar");
        assert_eq!(takers::<(Float4,)>(program), "vector");
        assert_eq!(takers::<(i32,)>(program) + &takers::<(Int4,)>(program), "");
        assert_eq!(takers::<(u64,)>(program) + &takers::<(f64,)>(program), "");
        assert_eq!(
            takers::<(&Buffer<f32>,)>(program),
            "pointer vectors anything"
        );
        assert_eq!(takers::<(&Buffer<Float3>,)>(program), "pointer anything");
        assert_eq!(takers::<(&mut Buffer<i32>,)>(program), "anything");
        assert_eq!(takers::<(Local<i32>,)>(program), "shared");
        assert_eq!(takers::<(Local<f32>,)>(program), "");
        assert_eq!(takers::<(&Image<u8>,)>(program), "picture");
        assert_eq!(takers::<(&Sampler,)>(program), "samples");
        assert_eq!(takers::<(Point,)>(program), "");

        let wrong = program
            .kernel::<(&Buffer<i32>, i32, &mut Buffer<f32>)>("update")
            .unwrap_err();
        assert_eq!(
            wrong.to_string(),
            "argument 2 of kernel `update` is `int plus`, but `&mut Buffer<f32>` is given"
        );
        assert_has(
            program.kernel::<()>("update").unwrap_err(),
            &["`update` takes 3", "0 are given"],
        );
        assert_has(
            program.kernel::<()>("stop").unwrap_err(),
            &["`stop`", "everything, ids"],
        );
    });
}

#[test]
fn an_absent_buffer_is_a_null_pointer() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let source = "kernel void k(global int *out, global int *more) { *out += more ? *more : 1; }";
    let program = cl.program().source("k.cl", source).build().unwrap();
    let mut kernel = program
        .kernel::<(&mut Buffer<i32>, Option<&Buffer<i32>>)>("k")
        .unwrap();
    let (mut out, more) = (cl.zeros(1).unwrap(), cl.upload(&[20]).unwrap());
    for more in [Some(&more), None] {
        // SAFETY: it touches one item of each buffer that it has.
        unsafe { kernel.launch(1, (&mut out, more)) }.unwrap();
    }
    assert_eq!(out.to_vec().unwrap(), [21]);
}

#[test]
fn thirty_two_arguments() {
    type I = i32;
    #[rustfmt::skip]
    type Many<'a> = (&'a mut Buffer<I>, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I);
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let (params, body): (String, String) = (0..31)
        .map(|n| (format!(", int a{n}"), format!("out[{n}] = a{n};")))
        .unzip();
    let source = format!("kernel void k(global int *out{params}) {{ {body} }}");
    let mut kernel = cl
        .program()
        .source("k.cl", source)
        .build()
        .unwrap()
        .kernel::<Many>("k")
        .unwrap();
    let mut out = cl.zeros(31).unwrap();
    #[rustfmt::skip]
    let args = (&mut out, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30);
    // SAFETY: it writes 31 items.
    unsafe { kernel.launch(1, args) }.unwrap();
    assert_eq!(out.to_vec().unwrap(), Vec::from_iter(0..31));
}

#[test]
fn ranges_in_three_dimensions_and_wrong_ones() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let program = cl.program().source("kernels.cl", KERNELS).build().unwrap();
    let mut ids = program.kernel::<(&mut Buffer<i32>, i32)>("ids").unwrap();
    let limits = ids.work_group(cl.device()).unwrap();
    assert!(
        (1..=limits.max_size).contains(&limits.preferred_multiple),
        "{limits:?}"
    );
    let mut written = |range: Range| {
        let mut out = cl.zeros(64).unwrap();
        // SAFETY: no range here leaves a cube of four.
        unsafe { ids.launch_event(range, (&mut out, 4)) }?.wait_for()?;
        let cells = out.to_vec()?.into_iter().enumerate();
        Ok::<_, Error>(cells.filter(|cell| cell.1 != 0).collect::<Vec<_>>())
    };
    assert_eq!(
        written(Range::from(2).local(2).offset(1)).unwrap(),
        [(1, 121), (2, 121)]
    );
    assert_eq!(
        written(Range::from((1u32, 2)).local([1, 2]).offset([3, 2])).unwrap(),
        [(11, 212), (15, 212)]
    );
    assert_eq!(
        written(Range::from([1, 1, 2]).offset([0, 0, 2])).unwrap(),
        [(32, 311), (48, 311)]
    );
    assert_eq!(written([4, 0].into()).unwrap(), []);
    for (range, words) in [
        (Range::from(-1), "negative"),
        (Range::from([4, 4]).local(2), "dimensions"),
        (Range::from(4).local(0), "zero"),
        (Range::from(1 << 20).local(1 << 20), "CL_INVALID_WORK_"),
    ] {
        assert_has(written(range).unwrap_err(), &[words]);
    }
    let mut shared = program.kernel::<(Local<i32>,)>("shared").unwrap();
    // SAFETY: the kernel is empty.
    unsafe {
        for len in [0, 1 << 30, usize::MAX] {
            assert_has(
                shared.launch(1, (Local::new(len),)).unwrap_err(),
                &["`shared`", "local memory"],
            );
        }
        let empty = [ocl::Event::empty()];
        assert_has(
            shared
                .after(&empty)
                .launch(1, (Local::new(1),))
                .unwrap_err(),
            &["empty"],
        );
    }
}

type Step<'a> = (&'a Buffer<i32>, i32, i32);

#[test]
fn clones_have_their_own_arguments_and_core_kernels_can_be_typed() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let program = cl.program().source("kernels.cl", KERNELS).build().unwrap();
    let core = ocl::core::create_kernel(program.as_ocl().unwrap(), "update").unwrap();
    assert!(Kernel::<(f32, i32, i32)>::from_core(core.clone(), cl.queue()).is_err());
    let foreign = Kernel::<Step>::from_core(core.clone(), sandbox.cl().queue());
    assert_has(foreign.unwrap_err(), &["different contexts"]);
    let step = Kernel::<Step>::from_core(core.clone(), cl.queue()).unwrap();
    assert_eq!(step.as_core().as_ptr(), core.as_ptr());
    std::thread::scope(|scope| {
        for plus in 1..5 {
            let (mut own, x) = (step.try_clone().unwrap(), cl.zeros(8).unwrap());
            scope.spawn(move || {
                // SAFETY: each work-item touches its own item.
                (0..100).for_each(|_| unsafe { own.launch(8, (&x, 1, plus)) }.unwrap());
                assert_eq!(x.to_vec().unwrap(), [100 * plus; 8]);
            });
        }
    });
}

#[test]
fn a_sequence_replays_in_order_with_or_without_a_command_buffer() {
    twice(|cl, program| {
        let step = program.kernel::<Step>("update").unwrap();
        let unordered = cl.new_queue(cl.device(), QueueOptions::new().out_of_order());
        for queue in [cl.queue().clone()].into_iter().chain(unordered) {
            let (x, mut expected) = (cl.upload(&[1; 256]).unwrap(), 1i32);
            let (mut sequence, mut pushed) = (Sequence::new(&queue), Vec::new());
            // The sequence keeps this buffer alive.
            sequence
                .push(&step, 4, (&cl.zeros(4).unwrap(), 1, 1))
                .unwrap();
            for more in [&[(3, 1), (1, -7), (5, 2)][..], &[(-1, 9)]] {
                for &(times, plus) in more {
                    sequence
                        .push(&step, Range::from(256).local(16), (&x, times, plus))
                        .unwrap();
                    pushed.push((times, plus));
                }
                for _ in 0..20 {
                    // SAFETY: each work-item touches its own item.
                    unsafe { sequence.replay() }.unwrap();
                    expected = pushed
                        .iter()
                        .fold(expected, |x, s| x.wrapping_mul(s.0).wrapping_add(s.1));
                }
            }
            let native = driver(cl) == "intel" && queue.as_ptr() == cl.queue().as_ptr();
            assert_eq!(sequence.uses_command_buffer(), native);
            drop(sequence);
            queue.finish().unwrap();
            assert_eq!(x.to_vec().unwrap(), [expected; 256]);
        }
    });
}

#[test]
fn a_kernel_without_arguments_builds_beside_others() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let idle = "kernel __attribute__((reqd_work_group_size(4, 1, 1))) void idle(void) {}\n";
    let plain = cl
        .program()
        .source("k.cl", idle.to_owned() + &kernel_of("7"));
    let linked = cl.program().link(&plain.compile().unwrap());
    let native = plain.clone().define("OTHER", 1).native(true);
    for (builder, is_linked) in [(plain, false), (native, false), (linked, true)] {
        for status in [Miss, Hit] {
            let program = builder.build().unwrap();
            assert_eq!((program.cache_status(), value(&cl, &program)), (status, 7));
            let mut idle = program.kernel::<()>("idle").unwrap();
            // SAFETY: it touches no memory.
            unsafe { idle.launch(Range::from(8).local(4), ()) }.unwrap();
            cl.queue().finish().unwrap();
            let is_checked = program.kernel::<(&Buffer<f32>,)>("k").is_err();
            assert_eq!(is_checked, !is_linked || driver(&cl) != "nvidia");
        }
    }
}

/// We ask every compiler for argument info, which a plain build does not.
#[test]
fn rare_declarations_build() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let types = "enum e { A }; union u { int i; float f; }; typedef struct { int i; } s;";
    for parameter in [
        "global int x[4]",
        "global int (*x)[4]",
        "global void *x",
        "global const volatile half *restrict x",
        "global struct { int i; } *x",
        "global struct unknown *x",
        "global union u *x",
        "constant s *x",
        "global enum e *x",
        "global int *größe",
    ] {
        let source = format!(
            "{types}\nkernel __attribute__((vec_type_hint(float4))) void k({parameter}) {{}}"
        );
        let program = cl.program().source("k.cl", source).options("-w").build();
        let kernel = program.and_then(|program| program.kernel::<(&ocl::core::Mem,)>("k"));
        assert!(kernel.is_ok(), "{parameter}: {kernel:?}");
    }
}
