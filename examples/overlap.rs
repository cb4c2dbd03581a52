//! Streams data through a kernel in chunks. While one chunk is computed, the next is written and
//! the last is read, each on a queue of its own.
//!
//! No events are passed: commands on the same buffer keep their order by themselves.

use std::collections::VecDeque;

use anyhow::{Result, ensure};
use oclkit::ocl::Buffer;
use oclkit::{BufferExt, OpenCl, QueueOptions};

const CHUNK: usize = 1 << 16;
const CHUNKS: u32 = 12;
/// One chunk is being written, one computed and one read.
const IN_FLIGHT: usize = 3;

const SOURCE: &str =
    "kernel void square(global uint *x) { x[get_global_id(0)] *= x[get_global_id(0)]; }";

fn chunk(number: u32) -> Vec<u32> {
    (number * CHUNK as u32..).take(CHUNK).collect()
}

fn main() -> Result<()> {
    let cl = OpenCl::new()?;
    let program = cl.program().source("square.cl", SOURCE).build()?;
    let mut square = program.kernel::<(&mut Buffer<u32>,)>("square")?;
    let uploads = cl.new_queue(cl.device(), QueueOptions::new())?;
    let downloads = cl.new_queue(cl.device(), QueueOptions::new())?;
    let mut buffers = (0..IN_FLIGHT)
        .map(|_| cl.zeros(CHUNK))
        .collect::<Result<Vec<_>, _>>()?;

    let (mut started, mut results) = (VecDeque::new(), Vec::new());
    for number in 0..CHUNKS {
        let buffer = &mut buffers[number as usize % IN_FLIGHT];
        let write = buffer.start_write(&uploads, .., chunk(number), &[])?;
        // SAFETY: each work-item touches its own item.
        unsafe { square.launch(CHUNK, (buffer,))? };
        let read = buffer.start_read(&downloads, .., vec![0; CHUNK], &[])?;
        // Dropping a transfer waits for it, so the write is kept beside its read.
        started.push_back((write, read));
        if started.len() == IN_FLIGHT
            && let Some((_write, oldest)) = started.pop_front()
        {
            results.extend(oldest.wait()?);
        }
    }
    for (_write, read) in started {
        results.extend(read.wait()?);
    }

    let expected = (0..CHUNKS).flat_map(chunk).map(|x| x.wrapping_mul(x));
    ensure!(results.into_iter().eq(expected), "the result is wrong");
    println!(
        "squared {CHUNKS} chunks of {CHUNK} numbers on {}",
        cl.device().name
    );
    Ok(())
}
