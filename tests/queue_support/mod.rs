//! What the tests of several queues share.
#![allow(dead_code)]

use std::thread;
use std::time::Duration;

use oclkit::ocl::{Buffer, Event, Queue, ffi};
use oclkit::{Kernel, OpenCl, OpenClBuilder, Program, QueueOptions};

use crate::common::{Sandbox, driver, on_drivers};

pub const SOURCE: &str = "
kernel void update(global int *x, int times, int plus) { x[get_global_id(0)] = x[get_global_id(0)] * times + plus; }
kernel void copy(global int *to, global const int *from) { to[get_global_id(0)] = from[get_global_id(0)]; }
kernel void paint(write_only image2d_t image) { write_imagei(image, (int2)(0, 0), (int4)(7)); }";

pub const LEN: usize = 64;

/// `x = x * times + plus`. It writes through a shared borrow, so that threads can share buffers.
pub type Update = Kernel<(&'static Buffer<i32>, i32, i32)>;
pub type Copy = Kernel<(&'static mut Buffer<i32>, &'static Buffer<i32>)>;

pub struct Rig {
    pub cl: OpenCl,
    pub program: Program,
    /// An in-order queue beside the default one.
    pub other: Queue,
    pub sandbox: Sandbox,
}

impl Rig {
    pub fn new() -> Self {
        Self::with(|builder| builder).unwrap()
    }

    pub fn with(steps: impl FnOnce(OpenClBuilder) -> OpenClBuilder) -> oclkit::Result<Self> {
        let sandbox = Sandbox::new();
        let cl = steps(sandbox.builder()).build()?;
        let program = cl.program().source("queues.cl", SOURCE).build()?;
        let other = cl.new_queue(cl.device(), QueueOptions::new())?;
        Ok(Self {
            cl,
            program,
            other,
            sandbox,
        })
    }

    /// The default queue and every other kind that the driver has.
    pub fn queues(&self) -> Vec<Queue> {
        let unordered = self
            .cl
            .new_queue(self.cl.device(), QueueOptions::new().out_of_order());
        let unordered = unless_old_rusticl(&self.cl, unordered);
        [self.cl.queue().clone(), self.other.clone()]
            .into_iter()
            .chain(unordered)
            .collect()
    }

    pub fn update(&self) -> Update {
        self.program.kernel("update").unwrap()
    }

    pub fn copy(&self) -> Copy {
        self.program.kernel("copy").unwrap()
    }

    pub fn ones(&self) -> Buffer<i32> {
        self.cl.upload(&[1; LEN]).unwrap()
    }

    pub fn gate(&self) -> Gate {
        Gate([Event::user(self.cl.context()).unwrap()])
    }
}

/// The result of asking for SVM or an out-of-order queue, which only rusticl 22.3 lacks.
#[track_caller]
pub fn unless_old_rusticl<T>(cl: &OpenCl, result: oclkit::Result<T>) -> Option<T> {
    let have = ["pocl", "intel", "nvidia", "rusticl"];
    on_drivers(cl, &have[..4 - usize::from(is_old_rusticl(cl))], result)
}

pub fn is_old_rusticl(cl: &OpenCl) -> bool {
    driver(cl) == "rusticl" && cl.device().driver_version.starts_with("22.")
}

/// A user event, as a wait list. It holds a command back, so that a missing wait always shows.
pub struct Gate(pub [Event; 1]);

impl Gate {
    pub fn set(&self, status: i32) {
        // SAFETY: the event is live.
        let code = unsafe { ffi::clSetUserEventStatus(*self.0[0].as_core().as_ptr_ref(), status) };
        assert_eq!(code, 0);
    }

    /// Runs `body`, and sets the event from another thread a little after it has begun.
    pub fn set_during<T>(&self, status: i32, body: impl FnOnce() -> T) -> T {
        thread::scope(|scope| {
            scope.spawn(|| {
                thread::sleep(Duration::from_millis(15));
                self.set(status);
            });
            body()
        })
    }

    pub fn open_during<T>(&self, body: impl FnOnce() -> T) -> T {
        self.set_during(0, body)
    }
}
