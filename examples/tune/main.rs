//! Tunes a tiled matrix product. The second run finds the winner in the cache.
//!
//! usage: tune [SIDE]. With a side, which must be a multiple of 128, it tries 108 variants.

use std::time::Instant;

use anyhow::{Result, ensure};
use oclkit::ocl::Buffer;
use oclkit::tune::Variant;
use oclkit::{BufferExt, Kernel, OpenCl};

type Sgemm<'a> = (&'a Buffer<f32>, &'a Buffer<f32>, &'a Buffer<f32>, i32);

fn main() -> Result<()> {
    oclkit::enable_workers();
    let side: Option<usize> = std::env::args().nth(1).map(|n| n.parse()).transpose()?;
    let n = side.unwrap_or(128);
    ensure!(
        n > 0 && n.is_multiple_of(128),
        "the side must be a multiple of 128"
    );

    // With these small integers every sum is exact, and each element of the product is known.
    let matrix = |element: &dyn Fn(usize, usize) -> usize| {
        Vec::from_iter((0..n * n).map(|i| element(i / n, i % n) as f32))
    };
    let inner: usize = (0..n).map(|k| (k % 3) * (k % 4)).sum();
    let expected = matrix(&|row, column| (row % 5 + 1) * (column % 7 + 1) * inner);
    let cl = OpenCl::new()?;
    let a = cl.upload(&matrix(&|row, k| (row % 5 + 1) * (k % 3)))?;
    let b = cl.upload(&matrix(&|k, column| (k % 4) * (column % 7 + 1)))?;
    let c = cl.zeros(n * n)?;

    let launch = |sgemm: &mut Kernel<Sgemm>, variant: &Variant| {
        let items = [n / variant.int("EACH_X")?, n / variant.int("EACH_Y")?];
        // SAFETY: the tiles divide the matrices, and each work-item writes its own elements.
        unsafe { sgemm.launch(items, (&c, &a, &b, n as i32)) }
    };
    let check = |launch: &mut dyn FnMut() -> oclkit::Result<()>| {
        c.clone().fill(.., f32::NAN)?;
        launch()?;
        Ok(c.to_vec()? == expected)
    };

    let start = Instant::now();
    let program = cl.program().source("sgemm.cl", include_str!("sgemm.cl"));
    let mut tuned = (program.tune::<Sgemm>("sgemm"))
        .define("GROUP_X", [8, 16])
        .define("GROUP_Y", [8, 16])
        .define("EACH_X", [2, 4, 8])
        .define("EACH_Y", [2, 4, 8])
        .define("DEPTH", [8, 16, 32])
        .filter(|v| {
            Ok(side.is_some() || v.int("GROUP_X")? * v.int("GROUP_Y")? * v.int("DEPTH")? == 512)
        })
        .problem(n)
        .run(launch, check)?;
    let how = if tuned.remembered {
        "remembered"
    } else {
        "found"
    };
    println!(
        "{}{how} in {:.1?}: {}",
        tuned.table,
        start.elapsed(),
        tuned.variant
    );

    ensure!(
        check(&mut || launch(&mut tuned.kernel, &tuned.variant))?,
        "the product is wrong"
    );
    Ok(())
}
