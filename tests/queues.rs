//! Commands on the same memory keep the program's order on any queues; others do not wait.

mod common;
#[path = "queue_support/model.rs"]
mod model;
mod queue_support;

use std::thread;

use common::*;
use oclkit::ocl::enums::{ImageChannelDataType::SignedInt32, ImageChannelOrder::Rgba};
use oclkit::ocl::{Buffer, Image};
use oclkit::{BufferExt, ImageExt, OpenCl, QueueOptions, Range, Sequence, Svm};
use queue_support::*;

#[test]
fn every_transfer_follows_a_launch_on_any_queue() {
    type Step = fn(&Rig, &mut Buffer<i32>) -> Vec<i32>;
    let steps: [(Step, i32); 7] = [
        (|_, x| x.to_vec().unwrap(), 5),
        (
            |_, x| x.write_from(.., &[9; LEN]).and(x.to_vec()).unwrap(),
            9,
        ),
        (|_, x| x.fill(.., 8).and(x.to_vec()).unwrap(), 8),
        (
            // SAFETY: nothing else uses the buffer.
            |rig, x| unsafe { x.map_on(&rig.other, ..) }.unwrap().to_vec(),
            5,
        ),
        (
            |rig, x| {
                x.start_read(&rig.other, .., vec![0; LEN], &[])
                    .unwrap()
                    .wait()
                    .unwrap()
            },
            5,
        ),
        (
            |rig, x| {
                x.start_write(&rig.other, .., vec![7; LEN], &[])
                    .unwrap()
                    .wait()
                    .unwrap()
            },
            7,
        ),
        (
            |rig, x| {
                x.clone()
                    .set_default_queue(rig.other.clone())
                    .to_vec()
                    .unwrap()
            },
            5,
        ),
    ];
    let rig = Rig::new();
    let mut update = rig.update();
    for queue in rig.queues() {
        for (step, expected) in steps {
            let (mut x, gate) = (rig.ones(), rig.gate());
            // SAFETY: each work-item touches its own item.
            unsafe { update.on(&queue).after(&gate.0).launch(LEN, (&x, 2, 3)) }.unwrap();
            assert_eq!(gate.open_during(|| step(&rig, &mut x)), [expected; LEN]);
            rig.cl.finish().unwrap();
            assert_eq!(x.to_vec().unwrap(), [expected; LEN]);
        }
    }
}

#[test]
fn launches_follow_each_other_across_queues() {
    let rig = Rig::new();
    let (mut update, mut copy, queues) = (rig.update(), rig.copy(), rig.queues());
    for (a, first) in queues.iter().enumerate() {
        for second in queues.iter().take(a).chain(queues.iter().skip(a + 1)) {
            let (x, mut y, gate) = (rig.ones(), rig.ones(), rig.gate());
            let mut sequence = Sequence::new(second);
            sequence.push(&update, LEN, (&x, 10, 0)).unwrap();
            // SAFETY: each work-item touches its own items.
            unsafe {
                // Held back from outside, the launches behind it have no events of their own.
                let _held = first.enqueue_marker(Some(&gate.0[0])).unwrap();
                update.on(first).launch(LEN, (&x, 2, 3)).unwrap();
                copy.on(second).launch(LEN, (&mut y, &x)).unwrap();
                update.on(first).launch(LEN, (&x, 1, 1)).unwrap();
                sequence.replay().unwrap();
            }
            let results = gate.open_during(|| [x.to_vec().unwrap(), y.to_vec().unwrap()]);
            assert_eq!(results, [[60; LEN], [5; LEN]]);
        }
    }
}

/// Each of these would wait for ever if it waited for the launch behind the gate.
#[test]
fn independent_work_passes_a_launch_that_waits() {
    let rig = Rig::new();
    let (mut update, mut copy, queues) = (rig.update(), rig.copy(), rig.queues());
    let free = rig
        .cl
        .new_queue(rig.cl.device(), QueueOptions::new())
        .unwrap();
    for held in &queues {
        let (mut input, mut early, mut late, mut out) =
            (rig.ones(), rig.ones(), rig.ones(), rig.ones());
        let mut whole = rig.cl.zeros::<i32>(3072).unwrap();
        for buffer in [&mut input, &mut early, &mut out, &mut whole] {
            buffer.set_default_queue(free.clone());
        }
        let [front, back] = [1024, 2048].map(|at| whole.create_sub_buffer(None, at, 1024).unwrap());
        let gate = rig.gate();
        // SAFETY: each work-item touches its own items.
        unsafe {
            for _ in 0..2 {
                update
                    .on(held)
                    .launch_event(LEN, (&early, 1, 1))
                    .unwrap()
                    .wait_for()
                    .unwrap();
            }
            copy.on(held)
                .after(&gate.0)
                .launch(LEN, (&mut late, &input))
                .unwrap();
            update
                .on(held)
                .after(&gate.0)
                .launch(1024, (&front, 1, 1))
                .unwrap();
            update.on(&free).launch(LEN, (&early, 1, 1)).unwrap();
            copy.on(&free).launch(LEN, (&mut out, &input)).unwrap();
            update.on(&free).launch(1024, (&back, 1, 2)).unwrap();
        }
        assert_eq!(early.to_vec().unwrap(), [4; LEN]);
        assert_eq!(
            [input.to_vec().unwrap(), out.to_vec().unwrap()],
            [[1; LEN]; 2]
        );
        assert_eq!(back.to_vec().unwrap(), [2; 1024]);
        assert_eq!(
            gate.open_during(|| whole.to_vec().unwrap())[2047..2049],
            [1, 2]
        );
    }
}

#[test]
fn images_and_svm_wait_for_any_queue() {
    let rig = Rig::new();
    let mut paint = rig.program.kernel::<(&mut Image<i32>,)>("paint").unwrap();
    let mut update = rig
        .program
        .kernel::<(&mut Svm<i32>, i32, i32)>("update")
        .unwrap();
    for queue in rig.queues() {
        let (mut image, gate) = (
            rig.cl.image([1, 1], Rgba, SignedInt32, &[0; 4]).unwrap(),
            rig.gate(),
        );
        // SAFETY: it writes the one pixel.
        unsafe { paint.on(&queue).after(&gate.0).launch(1, (&mut image,)) }.unwrap();
        assert_eq!(gate.open_during(|| image.to_vec().unwrap()), [7; 4]);

        let svm = rig.cl.svm(&[1; LEN]);
        let Some(mut svm) = unless_old_rusticl(&rig.cl, svm) else {
            continue;
        };
        let (first, second) = (rig.gate(), rig.gate());
        // SAFETY: each work-item touches its own item.
        unsafe {
            update
                .on(&queue)
                .after(&first.0)
                .launch(LEN, (&mut svm, 2, 3))
                .unwrap();
            assert_eq!(first.open_during(|| svm.map().unwrap().to_vec()), [5; LEN]);
            let launch = update.on(&queue).after(&second.0);
            let done = launch.launch_event(LEN, (&mut svm, 2, 3)).unwrap();
            second.open_during(|| {
                drop(svm);
                assert!(done.is_complete().unwrap());
            });
        }
    }
}

#[test]
fn transfers_wait_on_a_default_queue_that_is_out_of_order() {
    let rig = Rig::with(|builder| builder.queue(QueueOptions::new().out_of_order()));
    let Some(rig) = unless_old_rusticl(&OpenCl::new().unwrap(), rig) else {
        return;
    };
    let (x, y, gate, mut update) = (rig.ones(), rig.ones(), rig.gate(), rig.update());
    // SAFETY: each work-item touches its own item.
    unsafe {
        update.after(&gate.0).launch(LEN, (&x, 2, 3)).unwrap();
        gate.open_during(|| assert_eq!(x.to_vec().unwrap(), [5; LEN]));
        for round in 2..100 {
            update.launch(LEN, (&y, 1, 1)).unwrap();
            assert_eq!(y.to_vec().unwrap(), [round; LEN]);
        }
    }
}

#[test]
fn a_program_for_the_second_device_gives_its_results() {
    // PoCL offers two devices under either version's names. Other drivers have one.
    let is_old = OpenCl::new().unwrap().device().name.starts_with("pthread");
    let names = if is_old { "pthread pthread" } else { "cpu cpu" };
    if !in_own_process(
        "a_program_for_the_second_device_gives_its_results",
        &[("POCL_DEVICES", names)],
    ) {
        return;
    }
    let rig = Rig::with(|builder| builder.all_devices()).unwrap();
    assert!(driver(&rig.cl) != "pocl" || rig.cl.devices().len() == 2);
    let program = rig
        .cl
        .program()
        .source("queues.cl", SOURCE)
        .devices(rig.cl.devices().last());
    let mut second: Update = program.build().unwrap().kernel("update").unwrap();
    let (x, mut first, last) = (rig.ones(), rig.update(), rig.cl.queues().last().unwrap());
    for round in 0..40 {
        // SAFETY: each work-item touches its own item.
        unsafe {
            first.launch(LEN, (&x, 0, round)).unwrap();
            second.launch(LEN, (&x, 2, 1)).unwrap();
            first.on(last).launch(LEN, (&x, 3, 0)).unwrap();
        }
        assert_eq!(x.to_vec().unwrap(), [6 * round + 3; LEN]);
    }
}

/// Each thread takes seeded random steps on buffers of its own, over queues that all share.
#[test]
fn threads_on_shared_queues_agree_with_a_model() {
    let rig = Rig::new();
    let (queues, constant) = (rig.queues(), rig.cl.upload(&[-1; LEN]).unwrap());
    let run = |seed, queues: &[oclkit::ocl::Queue]| {
        let (mut random, mut update, mut copy) =
            (fastrand::Rng::with_seed(seed), rig.update(), rig.copy());
        let (mut buffers, mut model) = ([rig.ones(), rig.ones()], [1i32; 2]);
        let (mut transfers, mut last_unordered) = (Vec::new(), None);
        for _ in 0..150 {
            buffers.swap(0, 1);
            model.swap(0, 1);
            let ([x, y], number, index) =
                (&mut buffers, random.i32(1..9), random.usize(..queues.len()));
            let queue = &queues[index];
            // Launches on the out-of-order queue, which is the third, need events between them.
            let after = Vec::from_iter(last_unordered.clone().filter(|_| index == 2));
            // SAFETY: each work-item touches its own items.
            let launched = unsafe {
                match random.u8(..9) {
                    0..=2 => {
                        model[0] = model[0].wrapping_mul(3).wrapping_add(number);
                        Some(
                            update
                                .on(queue)
                                .after(&after)
                                .launch_event(LEN, (x, 3, number)),
                        )
                    }
                    3 => {
                        let (from, value) = if random.bool() {
                            (&*y, model[1])
                        } else {
                            (&constant, -1)
                        };
                        model[0] = value;
                        Some(copy.on(queue).after(&after).launch_event(LEN, (x, from)))
                    }
                    4 => {
                        (*x, model[0]) = (rig.cl.upload(&[number; LEN]).unwrap(), number);
                        None
                    }
                    5 => {
                        model[0] = number;
                        transfers.push((x.start_write(queue, .., vec![number; LEN], &[]), number));
                        None
                    }
                    6 => {
                        transfers.push((x.start_read(queue, .., vec![0; LEN], &[]), model[0]));
                        None
                    }
                    7 => {
                        x.set_default_queue(queue.clone()).fill(.., number).unwrap();
                        model[0] = number;
                        None
                    }
                    _ => {
                        assert_eq!(x.to_vec().unwrap(), [model[0]; LEN], "seed {seed}");
                        None
                    }
                }
            };
            if let Some(event) = launched.transpose().unwrap().filter(|_| index == 2) {
                last_unordered = Some(event);
            }
        }
        for (transfer, expected) in transfers {
            assert_eq!(
                transfer.unwrap().wait().unwrap(),
                [expected; LEN],
                "seed {seed}"
            );
        }
        assert_eq!(
            buffers.map(|x| x.to_vec().unwrap()),
            model.map(|n| vec![n; LEN])
        );
    };
    for threads in [1, 2, 8] {
        for count in 1..=queues.len() {
            thread::scope(|scope| {
                for thread in 0..threads {
                    let (run, queues) = (&run, &queues[..count]);
                    scope.spawn(move || run(100 * threads + 10 * count as u64 + thread, queues));
                }
            });
        }
    }
}

#[test]
fn eight_threads_upload_and_read_on_one_queue() {
    let cl = OpenCl::new().unwrap();
    thread::scope(|scope| {
        for thread in 0..8 {
            let cl = &cl;
            scope.spawn(move || {
                for round in 0..100 {
                    let data = vec![1000 * thread + round; 4096];
                    assert!(cl.upload(&data).unwrap().to_vec().unwrap() == data);
                }
            });
        }
    });
}

#[test]
fn thousands_of_buffers_and_dozens_of_queues_keep_their_order() {
    let rig = Rig::new();
    let mut update = rig.update();
    let buffers: Vec<_> = (0..1500).map(|_| rig.ones()).collect();
    // SAFETY: each work-item touches its own item.
    unsafe {
        for x in &buffers {
            update.on(&rig.other).launch(LEN, (x, 2, 3)).unwrap();
        }
        for x in &buffers[..40] {
            let queue = rig
                .cl
                .new_queue(rig.cl.device(), QueueOptions::new())
                .unwrap();
            assert_eq!(x.to_vec().unwrap(), [5; LEN]);
            update.on(&queue).launch(LEN, (x, 1, 0)).unwrap();
        }
    }
    assert!(
        buffers
            .iter()
            .rev()
            .all(|x| x.to_vec().unwrap() == [5; LEN])
    );
}

#[test]
fn transfers_that_do_not_block_own_their_vectors() {
    let rig = Rig::new();
    let (mut x, gate) = (rig.ones(), rig.gate());
    let write = x
        .start_write(&rig.other, 1..3, vec![20, 30], &gate.0)
        .unwrap();
    let read = x
        .start_read(&rig.other, ..4, vec![0; 4], &[write.event().clone()])
        .unwrap();
    assert!(!read.event().is_complete().unwrap());
    std::mem::forget(write);
    assert_eq!(gate.open_during(|| read.wait().unwrap()), [1, 20, 30, 1]);

    let gate = rig.gate();
    let dropped = x.start_read(&rig.other, .., vec![0; LEN], &gate.0).unwrap();
    let done = dropped.event().clone();
    gate.open_during(|| {
        drop(dropped);
        assert!(done.is_complete().unwrap());
    });

    assert_eq!(
        x.start_read(&rig.other, 3..3, vec![], &[])
            .unwrap()
            .wait()
            .unwrap(),
        [0; 0]
    );
    assert_has(
        x.start_read(&rig.other, .., vec![0], &[]).unwrap_err(),
        &["64 items"],
    );
    let foreign = Rig::new();
    assert_has(
        x.start_write(&foreign.other, ..1, vec![0], &[])
            .unwrap_err(),
        &["different contexts"],
    );
    let gate = foreign.gate();
    assert_has(
        x.start_read(&rig.other, ..1, vec![0], &gate.0).unwrap_err(),
        &["another context"],
    );
    // NVIDIA's driver waits for a user event as it releases it.
    gate.set(0);
    assert_has(
        Sequence::new(&foreign.other)
            .push(&rig.update(), 1, (&x, 1, 1))
            .unwrap_err(),
        &["different contexts"],
    );
}

#[test]
fn every_launch_on_an_out_of_order_queue_follows_other_queues() {
    let rig = Rig::new();
    let Some(unordered) = rig.queues().into_iter().nth(2) else {
        return assert!(is_old_rusticl(&rig.cl));
    };
    let (mut x, gate, mut update) = (rig.cl.zeros(4).unwrap(), rig.gate(), rig.update());
    let _write = x.start_write(rig.cl.queue(), .., vec![10; 4], &gate.0);
    for half in [0, 2] {
        let range = Range::from(2).offset(half);
        // SAFETY: each work-item touches its own item.
        unsafe { update.on(&unordered).launch(range, (&x, 1, 1)) }.unwrap();
    }
    assert_eq!(gate.open_during(|| x.to_vec().unwrap()), [11; 4]);
}

/// OpenCL leaves the result undefined if they overlap in time, even where their bytes do not.
#[test]
fn a_transfer_on_a_buffer_follows_a_launch_on_its_sub_buffer() {
    let rig = Rig::new();
    let (whole, gate, mut update) = (rig.cl.zeros::<i32>(2048).unwrap(), rig.gate(), rig.update());
    let back = whole.create_sub_buffer(None, 1024, 1024).unwrap();
    let launch = update.on(&rig.other).after(&gate.0);
    // SAFETY: each work-item touches its own item.
    let launched = unsafe { launch.launch_event(1024, (&back, 1, 1)) }.unwrap();
    gate.open_during(|| {
        whole.read_into(..1, &mut [0]).unwrap();
        assert!(launched.is_complete().unwrap());
    });
}

#[test]
fn threads_that_share_a_buffer_lose_no_update() {
    let rig = Rig::new();
    let x = rig.cl.zeros::<i32>(4096).unwrap();
    thread::scope(|scope| {
        for _ in 0..4 {
            let queue = rig.cl.new_queue(rig.cl.device(), QueueOptions::new());
            let (queue, mut update, x) = (queue.unwrap(), rig.update(), &x);
            scope.spawn(move || {
                for round in 0..100 {
                    // SAFETY: each work-item touches its own item.
                    unsafe { update.on(&queue).launch(4096, (x, 1, 1)) }.unwrap();
                    if round % 20 == 0 {
                        let seen = x.to_vec().unwrap();
                        assert!(seen.iter().all(|&item| item == seen[0]));
                    }
                }
            });
        }
    });
    assert!(x.to_vec().unwrap() == [400; 4096]);
}

/// More launches than the table lists one by one, none of which waits for another.
#[test]
fn a_read_follows_hundreds_of_launches_on_an_out_of_order_queue() {
    let rig = Rig::new();
    let Some(unordered) = rig.queues().into_iter().nth(2) else {
        return assert!(is_old_rusticl(&rig.cl));
    };
    let (x, gate, mut update) = (rig.cl.zeros(300).unwrap(), rig.gate(), rig.update());
    for item in 0..300 {
        let launch = update
            .on(&unordered)
            .after(&gate.0[..usize::from(item < 40)]);
        // SAFETY: it touches one item, which no other launch does.
        unsafe { launch.launch(Range::from(1).offset(item), (&x, 1, item)) }.unwrap();
    }
    let expected = Vec::from_iter(0..300);
    assert_eq!(gate.open_during(|| x.to_vec().unwrap()), expected);
}

#[test]
fn memory_of_another_context_is_refused() {
    let (rig, foreign) = (Rig::new(), Rig::new());
    let words = ["argument 1 of kernel `copy`", "another context"];
    let (mut own, mut x, mut copy) = (rig.ones(), foreign.ones(), rig.copy());
    // SAFETY: each work-item touches its own items.
    unsafe {
        assert_has(copy.launch(LEN, (&mut own, &x)).unwrap_err(), &words);
        x.set_default_queue(rig.other.clone());
        assert_has(copy.launch(LEN, (&mut own, &x)).unwrap_err(), &words);
        let pushed = Sequence::new(&rig.other).push(&copy, LEN, (&mut own, &x));
        assert_has(pushed.unwrap_err(), &words);

        let mut image = foreign
            .cl
            .image([1, 1], Rgba, SignedInt32, &[0; 4])
            .unwrap();
        let mut paint = rig.program.kernel::<(&mut Image<i32>,)>("paint").unwrap();
        assert_has(paint.launch(1, (&mut image,)).unwrap_err(), &words[1..]);
        if let Some(svm) = unless_old_rusticl(&rig.cl, foreign.cl.svm(&[1])) {
            let mut update = rig
                .program
                .kernel::<(&Svm<i32>, i32, i32)>("update")
                .unwrap();
            assert_has(update.launch(1, (&svm, 1, 1)).unwrap_err(), &words[1..]);
        }
    }
}
