//! Seeded random programs, beside a model that runs each step at once on the host.

use std::ops::Range;
use std::thread;

use fastrand::Rng;
use oclkit::ocl::{Buffer, Event, Queue};
use oclkit::{BufferExt, QueueOptions, Transfer};

use crate::queue_support::*;

/// Items in a quarter of a buffer. Sub-buffers start at multiples of this, as devices require.
const QUARTER: usize = 1024;
/// The quarters that each view covers: the buffer itself, and sub-buffers, some of which overlap.
const VIEWS: [Range<usize>; 6] = [0..4, 0..2, 2..4, 1..3, 0..1, 3..4];

/// A buffer or one of its sub-buffers.
#[derive(Clone, Copy, PartialEq)]
struct View {
    buffer: usize,
    index: usize,
}

impl View {
    fn quarters(self) -> Range<usize> {
        VIEWS[self.index].clone()
    }
}

/// What a launch on an out-of-order queue touches: some quarters, counted from the view's start.
#[derive(Clone)]
struct Touch(View, Range<usize>);

impl Touch {
    /// Launches may run side by side on separate parts of one view, or on separate views.
    fn collides_with(&self, other: &Self) -> bool {
        let overlap = |a: &Range<usize>, b: &Range<usize>| a.start < b.end && b.start < a.end;
        match self.0 == other.0 {
            true => overlap(&self.1, &other.1),
            false => {
                self.0.buffer == other.0.buffer && overlap(&self.0.quarters(), &other.0.quarters())
            }
        }
    }
}

struct Program<'a> {
    rig: &'a Rig,
    /// Each queue, and whether it is out of order.
    queues: &'a [(Queue, bool)],
    seed: u64,
    random: Rng,
    kernels: (Update, Copy),
    views: [Vec<Buffer<i32>>; 2],
    /// The value of every item in each quarter of each buffer.
    model: [[i32; 4]; 2],
    gates: Vec<Gate>,
    /// Each launch on an out-of-order queue, which later ones there must wait for by hand.
    unordered: Vec<(usize, Touch, Event)>,
    transfers: Vec<(Transfer<i32>, Vec<i32>)>,
}

impl<'a> Program<'a> {
    fn new(rig: &'a Rig, queues: &'a [(Queue, bool)], seed: u64) -> Self {
        let views = [(); 2].map(|()| {
            let whole = rig.cl.upload(&[1; 4 * QUARTER]).unwrap();
            let part = |it: &Range<usize>| {
                let part = whole.create_sub_buffer(None, it.start * QUARTER, it.len() * QUARTER);
                part.unwrap()
            };
            let parts = VIEWS[1..].iter().map(part);
            [whole.clone()].into_iter().chain(parts).collect()
        });
        Self {
            rig,
            queues,
            seed,
            random: Rng::with_seed(seed),
            kernels: (rig.update(), rig.copy()),
            views,
            model: [[1; 4]; 2],
            gates: Vec::new(),
            unordered: Vec::new(),
            transfers: Vec::new(),
        }
    }

    fn step(&mut self) {
        // Half of the programs use no sub-buffer, and so meet the same view more often.
        let views = if self.seed.is_multiple_of(2) {
            1
        } else {
            VIEWS.len()
        };
        let view = View {
            buffer: self.random.usize(..2),
            index: self.random.usize(..views),
        };
        let queue = self.random.usize(..self.queues.len());
        let mut after = Vec::new();
        if self.random.u8(..4) == 0 {
            self.gates.push(self.rig.gate());
            after.extend(self.gates.last().unwrap().0.clone());
        }
        match self.random.u8(..20) {
            0..=8 => self.update(view, queue, after),
            9..=11 => self.copy(view, queue, after),
            12..=16 => self.start_transfer(view, queue, &after),
            17 | 18 if !self.gates.is_empty() => {
                let index = self.random.usize(..self.gates.len());
                self.gates.swap_remove(index).set(0);
            }
            _ => self.check(view, queue),
        }
    }

    fn buffer(&self, view: View) -> Buffer<i32> {
        self.views[view.buffer][view.index].clone()
    }

    fn values(&mut self, view: View) -> &mut [i32] {
        &mut self.model[view.buffer][view.quarters()]
    }

    fn items(&mut self, view: View) -> Vec<i32> {
        (self.values(view).iter().flat_map(|&it| [it; QUARTER])).collect()
    }

    fn update(&mut self, view: View, queue: usize, after: Vec<Event>) {
        let start = self.random.usize(..view.quarters().len());
        let quarters = start..self.random.usize(start + 1..=view.quarters().len());
        let plus = self.random.i32(1..9);
        for value in &mut self.values(view)[quarters.clone()] {
            *value = value.wrapping_mul(3).wrapping_add(plus);
        }
        let range = oclkit::Range::from(quarters.len() * QUARTER).local(64);
        let (range, x) = (range.offset(start * QUARTER), self.buffer(view));
        self.launch(queue, after, &[Touch(view, quarters)], |own, on, after| {
            // SAFETY: each work-item touches its own item.
            unsafe { own.0.on(on).after(after).launch_event(range, (&x, 3, plus)) }.unwrap()
        });
    }

    fn copy(&mut self, to: View, queue: usize, after: Vec<Event>) {
        let buffer = 1 - to.buffer;
        let (from, quarters) = (View { buffer, ..to }, 0..to.quarters().len());
        let values = self.values(from).to_vec();
        self.values(to).copy_from_slice(&values);
        let (mut x, y) = (self.buffer(to), self.buffer(from));
        let range = oclkit::Range::from(x.len()).local(64);
        let touched = [to, from].map(|view| Touch(view, quarters.clone()));
        self.launch(queue, after, &touched, |own, on, after| {
            // SAFETY: each work-item touches its own items.
            unsafe { own.1.on(on).after(after).launch_event(range, (&mut x, &y)) }.unwrap()
        });
    }

    fn launch(
        &mut self,
        index: usize,
        mut after: Vec<Event>,
        touched: &[Touch],
        launch: impl FnOnce(&mut (Update, Copy), &Queue, &[Event]) -> Event,
    ) {
        let (queue, is_out_of_order) = &self.queues[index];
        let colliding = self.unordered.iter().filter(|(on, earlier, _)| {
            *on == index && touched.iter().any(|it| it.collides_with(earlier))
        });
        after.extend(colliding.map(|(.., event)| event.clone()));
        let event = launch(&mut self.kernels, queue, &after);
        if *is_out_of_order {
            (self.unordered).extend(touched.iter().map(|it| (index, it.clone(), event.clone())));
        }
    }

    fn start_transfer(&mut self, view: View, queue: usize, after: &[Event]) {
        let (mut buffer, queue) = (self.buffer(view), &self.queues[queue].0);
        let transfer = if self.random.bool() {
            let value = self.random.i32(..);
            self.values(view).fill(value);
            buffer.start_write(queue, .., self.items(view), after)
        } else {
            buffer.start_read(queue, .., vec![0; buffer.len()], after)
        };
        let expected = self.items(view);
        self.transfers.push((transfer.unwrap(), expected));
    }

    /// Reads a view and waits. Meanwhile the gates open, newest first, so that any command which
    /// lacks a wait runs too early.
    fn check(&mut self, view: View, queue: usize) {
        let (mut buffer, gates) = (self.buffer(view), std::mem::take(&mut self.gates));
        buffer.set_default_queue(self.queues[queue].0.clone());
        let items = thread::scope(|scope| {
            scope.spawn(|| {
                for gate in gates.iter().rev() {
                    thread::sleep(std::time::Duration::from_micros(300));
                    gate.set(0);
                }
            });
            buffer.to_vec().unwrap()
        });
        assert!(items == self.items(view), "seed {}", self.seed);
    }

    fn run(mut self) {
        (0..60).for_each(|_| self.step());
        (0..2).for_each(|buffer| self.check(View { buffer, index: 0 }, 0));
        for (transfer, expected) in self.transfers {
            assert!(transfer.wait().unwrap() == expected, "seed {}", self.seed);
        }
        // NVIDIA's driver crashes if a buffer is released before sub-buffers that overlap.
        (self.views.into_iter().flatten().rev()).for_each(drop);
    }
}

#[test]
fn random_programs_give_the_models_numbers() {
    let rig = Rig::new();
    let options = QueueOptions::new().out_of_order();
    let unordered = (0..2).flat_map(|_| {
        let queue = rig.cl.new_queue(rig.cl.device(), options);
        unless_old_rusticl(&rig.cl, queue).map(|queue| (queue, true))
    });
    let in_order = [rig.cl.queue(), &rig.other].map(|queue| (queue.clone(), false));
    let queues: Vec<_> = in_order.into_iter().chain(unordered).collect();
    for seed in 0..40 {
        // Fewer queues make more launches meet on one.
        let chosen = &queues[seed as usize / 2 % 2..];
        let chosen = &chosen[..chosen.len().min(2 + seed as usize % 3)];
        Program::new(&rig, chosen, seed).run();
    }
    thread::scope(|scope| {
        for thread in 1..=4 {
            let (rig, queues) = (&rig, &queues);
            scope.spawn(move || {
                (0..4).for_each(|round| Program::new(rig, queues, 100 * thread + round).run());
            });
        }
    });
}
