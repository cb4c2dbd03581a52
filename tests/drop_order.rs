//! Whatever is dropped first, what is left goes on working.

mod common;
mod queue_support;

use common::*;
use oclkit::ocl::{self, Buffer, Queue, ffi};
use oclkit::{BufferExt, OpenCl, Program, QueueOptions, Sequence};
use queue_support::*;

/// One of each object, and the value that the buffer must hold.
struct Objects {
    cl: Option<OpenCl>,
    program: Option<Program>,
    kernel: Option<Update>,
    queue: Option<Queue>,
    sequence: Option<Sequence>,
    buffer: Option<Buffer<i32>>,
    expected: i32,
}

impl Objects {
    fn new(sandbox: &Sandbox, context: &ocl::Context) -> Self {
        let cl = sandbox.builder().adopt(context).unwrap();
        let program = cl
            .program()
            .source("update.cl", SOURCE.lines().nth(1).unwrap())
            .build()
            .unwrap();
        let queue = cl.new_queue(cl.device(), QueueOptions::new()).unwrap();
        Self {
            kernel: program.kernel("update").ok(),
            sequence: Some(Sequence::new(&queue)),
            buffer: cl.zeros(LEN).ok(),
            cl: Some(cl),
            program: Some(program),
            queue: Some(queue),
            expected: 0,
        }
    }

    /// Starts all the work that the objects which are left allow, and waits for none.
    fn work(&mut self) {
        let (Some(kernel), Some(x)) = (&mut self.kernel, &self.buffer) else {
            if let Some(sequence) = &mut self.sequence {
                // SAFETY: each work-item touches its own item.
                unsafe { sequence.replay() }.unwrap();
            }
            return;
        };
        // SAFETY: each work-item touches its own item.
        unsafe {
            kernel.try_clone().unwrap().launch(LEN, (x, 1, 1)).unwrap();
            self.expected += 1;
            if let Some(queue) = &self.queue {
                kernel.on(queue).launch(LEN, (x, 1, 10)).unwrap();
                self.expected += 10;
            }
            if let Some(sequence) = &mut self.sequence {
                sequence.push(kernel, LEN, (x, 1, 0)).unwrap();
                sequence.replay().unwrap();
            }
        }
    }

    fn drop_one(&mut self, which: usize) {
        match which {
            0 => (self.cl, self.program) = (None, None),
            1 => self.kernel = None,
            2 => self.queue = None,
            3 => self.sequence = None,
            _ => self.buffer = None,
        }
    }
}

fn permutations(items: &[usize]) -> Vec<Vec<usize>> {
    if items.is_empty() {
        return vec![Vec::new()];
    }
    let starting_with = |index: usize| {
        let rest = permutations(&[&items[..index], &items[index + 1..]].concat());
        rest.into_iter()
            .map(move |rest| [&[items[index]], &*rest].concat())
    };
    (0..items.len()).flat_map(starting_with).collect()
}

/// A program holds its `OpenCl`, so those two go together.
#[test]
fn every_order_of_drops() {
    let (sandbox, context) = (Sandbox::new(), oclkit::create_context().unwrap());
    for order in permutations(&[0, 1, 2, 3, 4]) {
        let mut objects = Objects::new(&sandbox, &context);
        for &which in &order {
            objects.work();
            objects.drop_one(which);
            if let Some(buffer) = &objects.buffer {
                assert_eq!(
                    buffer.to_vec().unwrap(),
                    [objects.expected; LEN],
                    "{order:?}"
                );
            }
        }
    }
}

#[test]
fn memory_outlives_its_context_and_a_transfer_its_buffer() {
    let rig = Rig::new();
    let (x, gate, other) = (rig.ones(), rig.gate(), rig.other.clone());
    let svm = unless_old_rusticl(&rig.cl, rig.cl.svm(&[3]));
    // SAFETY: each work-item touches its own item.
    unsafe {
        rig.update()
            .on(&other)
            .after(&gate.0)
            .launch(LEN, (&x, 2, 3))
    }
    .unwrap();
    drop(rig);
    let read = x.start_read(&other, .., vec![0; LEN], &[]).unwrap();
    gate.open_during(|| {
        drop((x, other));
        assert_eq!(read.wait().unwrap(), [5; LEN]);
    });
    assert!(svm.is_none_or(|mut svm| *svm.map().unwrap() == [3]));
}

#[test]
fn a_core_kernel_whose_program_is_gone_is_copied_or_refused() {
    let Rig { cl, program, .. } = Rig::new();
    let core = ocl::core::create_kernel(program.as_ocl().unwrap(), "update").unwrap();
    drop(program);
    let (mut kernel, x) = (
        Update::from_core(core, cl.queue()).unwrap(),
        cl.zeros(1).unwrap(),
    );
    match kernel.try_clone() {
        Ok(copy) => kernel = copy,
        Err(error) if driver(&cl) == "intel" => assert_has(error, &["program was released"]),
        Err(error) => panic!("{error}"),
    }
    // SAFETY: it touches the one item.
    unsafe { kernel.launch(1, (&x, 1, 4)) }.unwrap();
    assert_eq!(x.to_vec().unwrap(), [4]);
}

#[test]
fn nothing_keeps_a_queue_once_its_context_is_dropped() {
    let references = |queue: &Queue| {
        let (mut count, what) = (0u32, ffi::CL_QUEUE_REFERENCE_COUNT);
        let to = (&raw mut count).cast();
        // SAFETY: the queue is live, and the answer is a `u32`.
        unsafe { ffi::clGetCommandQueueInfo(queue.as_ptr(), what, 4, to, std::ptr::null_mut()) };
        count
    };
    let rig = Rig::new();
    let (x, other, mut update) = (rig.ones(), rig.other.clone(), rig.update());
    for _ in 0..2 {
        // SAFETY: each work-item touches its own item.
        unsafe { update.on(&other).launch_event(LEN, (&x, 1, 1)) }
            .unwrap()
            .wait_for()
            .unwrap();
    }
    drop((rig, x, update));
    // A driver's own threads take a moment to let go.
    let released = (0..500).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        references(&other) == 1
    });
    assert!(released, "{} references", references(&other));
}
