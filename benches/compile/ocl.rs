//! The README's program on plain `ocl`, without its cache and its dump, for `scripts/bench-compile`.

fn main() -> ocl::Result<()> {
    let source = std::fs::read_to_string("kernels/saxpy.cl")?;
    let cl = ocl::ProQue::builder().src(source).dims(3).build()?;

    let upload = |data: &[f32]| cl.buffer_builder().copy_host_slice(data).build();
    let (x, y) = (upload(&[1.0, 2.0, 3.0])?, upload(&[10.0, 20.0, 30.0])?);
    let saxpy = cl
        .kernel_builder("saxpy")
        .arg(&y)
        .arg(&x)
        .arg(2f32)
        .build()?;
    // SAFETY: each work-item touches one item of each buffer.
    unsafe { saxpy.enq()? };
    let mut result = vec![0.0; 3];
    y.read(&mut result).enq()?;
    assert_eq!(result, [12.0, 24.0, 36.0]);
    Ok(())
}
