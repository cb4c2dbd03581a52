//! Launches, replays and transfers beside the C API, `ocl` and `KernelFunctor`. See `scripts/bench`.
//!
//! usage: launch FUNCTOR_LIBRARY

use std::ptr::{from_ref, null, null_mut};
use std::time::Instant;

use anyhow::{Result, ensure};
use oclkit::ocl::ffi::{self, cl_command_queue, cl_kernel, cl_mem};
use oclkit::ocl::{self, Buffer};
use oclkit::{ArgList, BufferExt, OpenCl, QueueOptions, Sequence};

const SOURCE: &str = "
kernel void saxpy(global float *z, global const float *x, global const float *y, float a)
{ size_t i = get_global_id(0); z[i] = a * x[i] + y[i]; }";
const BATCH: usize = 200;

type Saxpy<'a> = (&'a Buffer<f32>, &'a Buffer<f32>, &'a Buffer<f32>, f32);
type Contestant<'a> = (&'a str, &'a mut dyn FnMut());

/// Prints each contestant's median time for one of `count` operations, in shuffled rounds.
fn race(cl: &OpenCl, case: &str, rounds: usize, count: usize, contestants: &mut [Contestant]) {
    let mut times = vec![[Vec::new(), Vec::new()]; contestants.len()];
    let (mut order, mut random) = (Vec::from_iter(0..times.len()), fastrand::Rng::with_seed(1));
    // rusticl would take minutes over all the rounds.
    let began = Instant::now();
    for _ in (0..rounds).take_while(|_| began.elapsed().as_secs() < 15) {
        random.shuffle(&mut order);
        for &at in &order {
            let start = Instant::now();
            contestants[at].1();
            times[at][0].push(start.elapsed());
            // `clFinish` can return early on rusticl 22.3.
            let marker = cl.queue().enqueue_marker::<&ocl::Event>(None);
            marker.unwrap().wait_for().unwrap();
            times[at][1].push(start.elapsed());
        }
    }
    let middle = times[0][0].len() / 2;
    let medians = times.into_iter().map(|pair| {
        pair.map(|mut all| all.select_nth_unstable(middle).1.as_nanos() as f64 / count as f64)
    });
    let medians: Vec<_> = medians.collect();
    for ((name, _), [host, done]) in contestants.iter().zip(&medians) {
        let (of_host, of_done) = (host / medians[0][0], done / medians[0][1]);
        println!("| {case} | {name} | {host:.0} | {of_host:.2} | {done:.0} | {of_done:.2} |");
    }
}

fn main() -> Result<()> {
    let Some(functor) = std::env::args().nth(1).filter(|arg| arg != "--bench") else {
        println!("scripts/bench runs this");
        return Ok(());
    };
    let cl = OpenCl::new()?;
    println!("| case | contestant | call, ns | of raw | to completion, ns | of raw |");
    println!("|---|---|--:|--:|--:|--:|");
    // SAFETY: the library is `peers/functor.cpp`, and each work-item touches its own items.
    unsafe { launches(&cl, &libloading::Library::new(functor)?)? };
    for (size, len, rounds) in [("4 KiB", 1 << 10, 2001), ("64 MiB", 1 << 24, 41)] {
        transfers(&cl, size, len, rounds)?;
    }
    pending(&cl, 4_000, QueueOptions::new(), "in order")?;
    // rusticl 22.3 overflows the stack on a longer chain of events, through the C API too.
    if !cl.device().id.starts_with("rusticl") {
        pending(&cl, 40_000, QueueOptions::new(), "in order")?;
        pending(
            &cl,
            40_000,
            QueueOptions::new().out_of_order(),
            "out of order",
        )?;
    }
    Ok(())
}

unsafe fn launches(cl: &OpenCl, peer: &libloading::Library) -> Result<()> {
    type Functor = unsafe extern "C" fn(cl_command_queue, cl_kernel, *const cl_mem, i32);
    let program = cl.program().source("saxpy.cl", SOURCE).build()?;
    let (z, x, y) = (
        cl.zeros(64)?,
        cl.upload(&[1.0; 64])?,
        cl.upload(&[3.0; 64])?,
    );
    let mut ours = program.kernel::<Saxpy>("saxpy")?;
    let (mut swapping, mut chosen) = (ours.try_clone()?, ours.try_clone()?);
    let (mut listed, mut list) = (program.kernel::<ArgList>("saxpy")?, ArgList::new());
    list.push(&z).push(&x).push(&y).push(2f32);
    let outputs = [z.clone(), cl.zeros(64)?];
    let mut builder = ocl::Kernel::builder();
    builder
        .program(program.as_ocl()?)
        .name("saxpy")
        .queue(cl.queue().clone());
    let plain = builder
        .global_work_size(64)
        .arg(&z)
        .arg(&x)
        .arg(&y)
        .arg(2f32)
        .build()?;
    let mut sequence = Sequence::new(cl.queue());
    (0..20).try_for_each(|_| sequence.push(&ours, 64, (&z, &x, &y, 2.0)))?;
    let (queue, kernel) = (cl.queue().as_ptr(), ours.as_core().as_ptr());
    let buffers = [&z, &x, &y].map(|buffer| buffer.as_core().as_ptr());
    // SAFETY: the caller vouches for the library, and the kernel stays inside the buffers.
    unsafe {
        let functor = peer.get::<Functor>("launch")?;
        let raw = || {
            for (buffer, index) in buffers.iter().zip(0..) {
                ffi::clSetKernelArg(kernel, index, size_of::<cl_mem>(), from_ref(buffer).cast());
            }
            ffi::clSetKernelArg(kernel, 3, 4, from_ref(&2f32).cast());
            let code = ffi::clEnqueueNDRangeKernel(
                queue,
                kernel,
                1,
                null(),
                &64,
                null(),
                0,
                null(),
                null_mut(),
            );
            assert_eq!(code, 0);
        };
        let through_ocl = || {
            for (buffer, index) in [&z, &x, &y].into_iter().zip(0u32..) {
                plain.set_arg(index, buffer).unwrap();
            }
            plain.set_arg(3, 2f32).and_then(|()| plain.enq()).unwrap();
        };
        race(
            cl,
            "launch",
            301,
            BATCH,
            &mut [
                ("raw", &mut || (0..BATCH).for_each(|_| raw())),
                ("oclkit", &mut || {
                    (0..BATCH).for_each(|_| ours.launch(64, (&z, &x, &y, 2.0)).unwrap())
                }),
                ("oclkit, swapping buffers", &mut || {
                    let outputs = outputs.iter().cycle().take(BATCH);
                    outputs.for_each(|z| swapping.launch(64, (z, &x, &y, 2.0)).unwrap())
                }),
                ("oclkit, on a chosen queue", &mut || {
                    (0..BATCH)
                        .for_each(|_| chosen.on(cl.queue()).launch(64, (&z, &x, &y, 2.0)).unwrap())
                }),
                ("oclkit, a list", &mut || {
                    (0..BATCH).for_each(|_| listed.launch(64, &list).unwrap())
                }),
                ("oclkit, replays of 20", &mut || {
                    (0..BATCH / 20).for_each(|_| sequence.replay().unwrap())
                }),
                ("ocl::Kernel", &mut || {
                    (0..BATCH).for_each(|_| through_ocl())
                }),
                ("KernelFunctor", &mut || {
                    functor(queue, kernel, buffers.as_ptr(), BATCH as i32)
                }),
            ],
        );
    }
    ensure!(z.to_vec()? == [5.0; 64], "the result is wrong");
    let loaded = program.as_ocl()?;
    race(
        cl,
        "making a kernel",
        301,
        1,
        &mut [
            ("raw", &mut || {
                drop(ocl::core::create_kernel(loaded, "saxpy").unwrap())
            }),
            ("oclkit", &mut || {
                drop(program.kernel::<Saxpy>("saxpy").unwrap())
            }),
        ],
    );
    Ok(())
}

fn transfers(cl: &OpenCl, size: &str, len: usize, rounds: usize) -> Result<()> {
    let mut buffer = cl.zeros::<f32>(len)?;
    let (queue, raw, bytes) = (cl.queue().as_ptr(), buffer.as_core().as_ptr(), 4 * len);
    // Both contestants use the same host memory, since its alignment changes a copy's speed.
    let host = std::cell::RefCell::new(vec![1f32; len]);
    // SAFETY: the buffer and the vector both have `bytes` bytes, and the calls block.
    unsafe {
        let start = || host.borrow_mut().as_mut_ptr().cast();
        race(
            cl,
            &format!("write {size}"),
            rounds,
            1,
            &mut [
                ("raw", &mut || {
                    assert_eq!(
                        0,
                        ffi::clEnqueueWriteBuffer(
                            queue,
                            raw,
                            1,
                            0,
                            bytes,
                            start(),
                            0,
                            null(),
                            null_mut()
                        )
                    )
                }),
                ("oclkit", &mut || {
                    buffer.write_from(.., &host.borrow()).unwrap()
                }),
            ],
        );
        race(
            cl,
            &format!("read {size}"),
            rounds,
            1,
            &mut [
                ("raw", &mut || {
                    assert_eq!(
                        0,
                        ffi::clEnqueueReadBuffer(
                            queue,
                            raw,
                            1,
                            0,
                            bytes,
                            start(),
                            0,
                            null(),
                            null_mut()
                        )
                    )
                }),
                ("oclkit", &mut || {
                    buffer.read_into(.., &mut host.borrow_mut()).unwrap()
                }),
            ],
        );
    }
    Ok(())
}

/// Enqueues so many steps behind a user event. A step is a launch on a queue of this kind, and a
/// read of its result on a second queue. By hand, each command is given the event of the last.
fn pending(cl: &OpenCl, steps: usize, options: QueueOptions, kind: &str) -> Result<()> {
    let source = "kernel void add(global int *x) { *x += 1; }";
    let program = cl.program().source("add.cl", source).build()?;
    let mut add = program.kernel::<(&Buffer<i32>,)>("add")?;
    let first = cl.new_queue(cl.device(), options)?;
    let second = cl.new_queue(cl.device(), QueueOptions::new())?;
    let expected = Vec::from_iter(1..=steps as i32);
    let mut times = [Vec::new(), Vec::new()];
    for round in 0..6 {
        let (x, gate) = (cl.zeros(1)?, ocl::Event::user(cl.context())?);
        let (mut results, mut reads) = (vec![0; steps], Vec::new());
        let (mut last, start) = (gate.clone(), Instant::now());
        for (step, result) in results.iter_mut().enumerate() {
            // SAFETY: the kernel touches the one item, and `results` outlives the last read.
            unsafe {
                if round % 2 == 0 {
                    last = by_hand(add.as_raw(), [&first, &second], &x, result, &last);
                    continue;
                }
                let after = &std::slice::from_ref(&gate)[..usize::from(step == 0)];
                add.on(&first).after(after).launch(1, (&x,))?;
            }
            reads.push(x.start_read(&second, .., vec![0], &[])?);
        }
        let enqueued = start.elapsed();
        gate.set_complete()?;
        last.wait_for()?;
        for (read, result) in reads.into_iter().zip(&mut results) {
            *result = read.wait()?[0];
        }
        times[round % 2].push([enqueued, start.elapsed()]);
        ensure!(results == expected, "the results are wrong");
    }
    let medians = times.map(|mut all| {
        [0, 1].map(|at| all.select_nth_unstable_by_key(1, |it| it[at]).1[at].as_nanos() as f64)
    });
    for (name, [host, done]) in ["events by hand", "oclkit"].into_iter().zip(medians) {
        let (of_host, of_done) = (host / medians[0][0], done / medians[0][1]);
        let (case, count) = (format!("{steps} pending steps, {kind}"), steps as f64);
        let (host, done) = (host / count, done / count);
        println!("| {case} | {name} | {host:.0} | {of_host:.2} | {done:.0} | {of_done:.2} |");
    }
    Ok(())
}

/// One step of [`pending`] through the C API. Returns the read's event.
///
/// # Safety
/// The kernel must take only the buffer, and `result` must outlive the read.
unsafe fn by_hand(
    kernel: cl_kernel,
    queues: [&ocl::Queue; 2],
    x: &Buffer<i32>,
    result: &mut i32,
    after: &ocl::Event,
) -> ocl::Event {
    let ([first, second], x) = (queues.map(|it| it.as_ptr()), x.as_core().as_ptr());
    let (mut launch, mut read, to) = (null_mut(), null_mut(), std::ptr::from_mut(result).cast());
    // SAFETY: the handles are live, each wait list has one event, and we own the new events.
    unsafe {
        let after = after.as_core().as_ptr_ref();
        ffi::clSetKernelArg(kernel, 0, size_of::<cl_mem>(), from_ref(&x).cast());
        ffi::clEnqueueNDRangeKernel(first, kernel, 1, null(), &1, null(), 1, after, &mut launch);
        ffi::clFlush(first);
        ffi::clEnqueueReadBuffer(second, x, 0, 0, 4, to, 1, &launch, &mut read);
        ffi::clFlush(second);
        ffi::clReleaseEvent(launch);
        ocl::core::Event::from_raw(read).into()
    }
}
