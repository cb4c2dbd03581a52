//! Choosing devices, and the contexts and queues on them.

mod common;
mod queue_support;

use common::*;
use oclkit::CacheStatus::{Hit, Miss};
use oclkit::ocl::{self, Buffer};
use oclkit::{BufferExt, Error, Level, OpenCl, QueueOptions, Timing, Want};
use queue_support::{is_old_rusticl, unless_old_rusticl};

#[test]
fn the_free_helpers_agree_with_one_call() {
    let cl = OpenCl::new().unwrap();
    assert_eq!(oclkit::best_device().unwrap(), cl.device().as_ocl());
    assert_eq!(
        oclkit::best_platform().unwrap().name().unwrap(),
        cl.device().platform
    );
    let context = oclkit::create_context().unwrap();
    assert_eq!(context.devices(), [cl.device().as_ocl()]);
    assert!(context.platform().unwrap().is_some());
    assert_has(
        format!("{cl} {cl:?}"),
        &[&cl.device().name, &cl.device().id, "max_size"],
    );
}

#[test]
fn what_matches_nothing_is_named_beside_the_devices() {
    let device = OpenCl::new().unwrap().device().clone();
    let by_id = || OpenCl::builder().device(oclkit::Selector::from(&device));
    assert_eq!(
        by_id()
            .prefer(Want::Memory(u64::MAX))
            .build()
            .unwrap()
            .device(),
        &device
    );
    for (builder, words) in [
        (
            OpenCl::builder().device("voodoo2".parse().ok()),
            "`voodoo2`",
        ),
        (
            by_id().require(Want::Extension("cl_no_such".into())),
            "cl_no_such",
        ),
        (by_id().require(Want::Version(9, 0)), "OpenCL 9.0"),
        (by_id().filter(|device| device.compute_units == 0), "filter"),
    ] {
        let error = builder.build().unwrap_err();
        assert!(matches!(error, Error::NoDevice { .. }));
        assert_has(error, &[words, &device.name]);
    }
}

#[test]
fn an_adopted_context_builds_through_the_cache_for_plain_ocl() {
    let sandbox = Sandbox::new();
    let best = &OpenCl::builder().candidates().unwrap()[0];
    let mut builder = ocl::Context::builder();
    let context = builder
        .platform(best.ocl_platform())
        .devices(best.as_ocl())
        .build()
        .unwrap();
    let cl = sandbox.builder().adopt(&context).unwrap();
    assert_eq!(
        (cl.context().as_ptr(), &cl.device().id),
        (context.as_ptr(), &best.id)
    );
    for status in [Miss, Hit] {
        let program = cl.program().source("k.cl", kernel_of("3")).build().unwrap();
        let out = cl.zeros::<i32>(1).unwrap();
        let mut kernel = ocl::Kernel::builder();
        kernel
            .program(program.as_ocl().unwrap())
            .name("k")
            .queue(cl.queue().clone());
        // SAFETY: it writes one item.
        unsafe { kernel.global_work_size(1).arg(&out).build().unwrap().enq() }.unwrap();
        assert_eq!(
            (out.to_vec().unwrap()[0], program.cache_status()),
            (3, status)
        );
    }
}

#[test]
fn each_of_several_devices_gets_its_own_options_and_entry() {
    // PoCL offers two unlike devices under either version's names. Other drivers have one.
    let names = match OpenCl::new().unwrap().device().name.starts_with("pthread") {
        true => "pthread basic",
        false => "cpu cpu-minimal",
    };
    let test = "each_of_several_devices_gets_its_own_options_and_entry";
    if !in_own_process(test, &[("POCL_DEVICES", names)]) {
        return;
    }
    let sandbox = Sandbox::new();
    let cl = sandbox.builder().all_devices().build().unwrap();
    let count = cl.devices().len();
    assert!(count >= if driver(&cl) == "pocl" { 2 } else { 1 });
    let mut builder = cl.program().source("k.cl", kernel_of("V"));
    for (device, number) in cl.devices().iter().zip(1..) {
        let relaxed = if number == 2 { "-cl-mad-enable" } else { "" };
        builder = builder.device_options(device, format!("-DV={number} {relaxed}"));
    }
    let check = |program: oclkit::Program| {
        let mut kernel = program.kernel::<(&mut Buffer<i32>,)>("k").unwrap();
        for (queue, number) in cl.queues().iter().zip(1..) {
            let mut out = cl.zeros(1).unwrap();
            // SAFETY: it writes one item, and is waited for.
            unsafe { kernel.on(queue).launch(1, (&mut out,)) }.unwrap();
            queue.finish().unwrap();
            assert_eq!(out.to_vec().unwrap(), [number]);
        }
        program.cache_status()
    };
    assert_eq!(
        [
            check(builder.build().unwrap()),
            check(builder.build().unwrap())
        ],
        [Miss, Hit]
    );
    assert_eq!(sandbox.cache_files().len(), count);
    check(builder.clone().native(true).build().unwrap());
    assert_eq!(check(builder.build().unwrap()), Hit);

    // A typed kernel must suit every device, not only the first.
    let source = "typedef REAL real; kernel void k(global real *x) {}";
    let mut mixed = cl.program().source("real.cl", source);
    for (device, real) in cl.devices().iter().zip(["-DREAL=float", "-DREAL=long"]) {
        mixed = mixed.device_options(device, real);
    }
    let floats = mixed.devices(cl.devices().iter().take(2)).build().unwrap();
    match (floats.kernel::<(&Buffer<f32>,)>("k"), cl.devices().get(1)) {
        (Err(error), Some(second)) => assert_has(error, &[&second.name, "`real` is `long`"]),
        (result, second) => assert!(result.is_ok() && second.is_none()),
    }

    let last = builder.devices(cl.devices().last()).build().unwrap();
    let mut out = cl.zeros(1).unwrap();
    // SAFETY: it writes one item, and is waited for.
    let done = unsafe {
        last.kernel::<(&mut Buffer<i32>,)>("k")
            .unwrap()
            .launch_event(1, (&mut out,))
    };
    done.unwrap().wait_for().unwrap();
    assert_eq!(
        (out.to_vec().unwrap()[0], last.cache_status()),
        (count as i32, Hit)
    );
}

#[test]
fn queues_profile_reorder_and_take_hints_where_they_can() {
    let sandbox = Sandbox::new();
    let cl = sandbox
        .builder()
        .queue(QueueOptions::new().profiling())
        .build()
        .unwrap();
    let program = cl
        .program()
        .source("k.cl", kernel_of("*out * 2 + 1"))
        .build()
        .unwrap();
    let mut kernel = program.kernel::<(&Buffer<i32>,)>("k").unwrap();
    let queue = |options| cl.new_queue(cl.device(), options);
    let out = cl.zeros(1).unwrap();
    // SAFETY: each launch writes one item, after the one before.
    unsafe {
        let timing = Timing::of(&kernel.launch_event(1, (&out,)).unwrap());
        // rusticl 22.3 has no clock.
        if is_old_rusticl(&cl) {
            assert_has(timing.unwrap_err(), &["does not support profiling"]);
        } else {
            let timing = timing.unwrap();
            assert!(timing.queued <= timing.started && timing.started < timing.ended);
        }
        let plain = queue(QueueOptions::new()).unwrap();
        let untimed = Timing::of(&kernel.on(&plain).launch_event(1, (&out,)).unwrap());
        assert_has(untimed.unwrap_err(), &["profiling"]);

        let unordered = queue(QueueOptions::new().out_of_order());
        if let Some(unordered) = unless_old_rusticl(&cl, unordered) {
            let gate = ocl::Event::user(cl.context()).unwrap();
            let mut last = [gate.clone()];
            for _ in 0..3 {
                last = [kernel
                    .on(&unordered)
                    .after(&last)
                    .launch_event(1, (&out,))
                    .unwrap()];
            }
            assert!(!last[0].is_complete().unwrap());
            gate.set_complete().unwrap();
            last[0].wait_for().unwrap();
            assert_eq!(out.to_vec().unwrap(), [31]);
        }
    }
    for (options, extension) in [
        (
            QueueOptions::new().priority(Level::High),
            "cl_khr_priority_hints",
        ),
        (
            QueueOptions::new().throttle(Level::Low),
            "cl_khr_throttle_hints",
        ),
    ] {
        let has_hints = driver(&cl) == "pocl" && cl.device().driver_version.as_str() >= "7";
        match queue(options) {
            Ok(queue) => {
                let before = out.to_vec().unwrap()[0];
                // SAFETY: it writes one item, and is waited for.
                unsafe { kernel.on(&queue).launch(1, (&out,)) }.unwrap();
                queue.finish().unwrap();
                assert_eq!(out.to_vec().unwrap(), [2 * before + 1]);
            }
            Err(error) if has_hints => panic!("{error}"),
            Err(error) => assert_has(error, &["does not support", extension]),
        }
    }
}
