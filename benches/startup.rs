//! The library as a contestant of `scripts/bench`.
//!
//! usage: startup MODE USED FOLDER FILE...
//!
//! The modes are build, workers, background, declare and hash.

use std::time::Instant;

use anyhow::{Result, bail, ensure};
use oclkit::ocl::Buffer;
use oclkit::{BufferExt, OpenCl, Pending, ProgramBuilder};
use sha2::{Digest, Sha256};

fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().collect();
    let [_, mode, used, folder, files @ ..] = &args[..] else {
        println!("scripts/bench runs this");
        return Ok(());
    };
    if matches!(&**mode, "workers" | "background") {
        oclkit::enable_workers();
    }
    let cl = OpenCl::new()?;
    if mode == "hash" {
        let entries = cl.cache().entries()?.into_iter();
        let entries = entries
            .map(|entry| std::fs::read(entry.path))
            .collect::<Result<Vec<_>, _>>()?;
        let start = Instant::now();
        std::hint::black_box(entries.iter().map(Sha256::digest).collect::<Vec<_>>());
        return report(start);
    }

    let start = Instant::now();
    let common = cl.program().options("-w").include_dir(folder);
    let builders: Vec<_> = files.iter().map(|file| common.clone().file(file)).collect();
    let (mut programs, mut pending) = (Vec::new(), Vec::new());
    match &**mode {
        "workers" => programs = cl.build_all(&builders),
        "build" | "declare" => programs.extend(builders.iter().map(ProgramBuilder::build)),
        "background" => pending = cl.batch(&builders).start(),
        other => bail!("no mode `{other}`"),
    }
    if mode == "declare" {
        return report(start);
    }
    let mut kernels = Vec::new();
    let mut all = programs
        .into_iter()
        .chain(pending.iter().map(Pending::wait));
    let mut programs = Vec::new();
    for program in all.by_ref().take(used.parse()?) {
        let program = program?;
        kernels.push(program.create_kernels()?);
        programs.push(program);
    }
    let mut zero = programs[0].kernel::<(&mut Buffer<f32>, i32, i32)>("zero")?;
    let mut grid = cl.upload(&[1.0; 64])?;
    // SAFETY: it writes a grid of eight by eight.
    unsafe { zero.launch([8, 8], (&mut grid, 8, 8))? };
    ensure!(grid.to_vec()? == [0.0; 64], "the result is wrong");
    report(start)?;
    // The C contestant releases nothing either.
    std::mem::forget((all, kernels, programs, zero, grid, cl));
    Ok(())
}

fn report(start: Instant) -> Result<()> {
    println!("{}", start.elapsed().as_secs_f64() * 1e3);
    Ok(())
}
