//! The README's program, for `scripts/bench-compile`.

use oclkit::{BufferExt, OpenCl, ocl::Buffer};

fn main() -> oclkit::Result<()> {
    let cl = OpenCl::new()?;
    let program = cl.build("kernels/saxpy.cl")?;
    let mut saxpy = program.kernel::<(&mut Buffer<f32>, &Buffer<f32>, f32)>("saxpy")?;

    let x = cl.upload(&[1.0, 2.0, 3.0])?;
    let mut y = cl.upload(&[10.0, 20.0, 30.0])?;
    // SAFETY: each work-item touches one item of each buffer.
    unsafe { saxpy.launch(y.len(), (&mut y, &x, 2.0))? };
    assert_eq!(y.to_vec()?, [12.0, 24.0, 36.0]);

    program.dump("target/asm")?;
    Ok(())
}
