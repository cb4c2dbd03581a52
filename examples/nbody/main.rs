//! Steps of an n-body simulation, checked against the same steps on the CPU.
//!
//! The structs are written once for both languages, and the kernels' folder is embedded. Built
//! with the feature `dynamic`, it also starts on a machine without OpenCL, and falls back.

use anyhow::{Result, ensure};
use oclkit::ocl::Buffer;
use oclkit::ocl::prm::Float3;
use oclkit::{Aligned, BufferExt, Embedded, Error, OpenCl, Range};

/// A debug build reads the folder at each start, so a kernel can be edited without `cargo build`.
static KERNELS: Embedded = oclkit::embed!("$CARGO_MANIFEST_DIR/examples/nbody/kernels")
    .prefer_disk(cfg!(debug_assertions));

oclkit::cl_struct! {
    struct Body {
        mass: f32,
        position: Aligned<Float3>,
        velocity: Aligned<Float3>,
    }

    struct Params {
        count: u32,
        time_step: f32,
        gravity: f32,
        softening: f32,
    }
}

const PARAMS: Params = Params {
    count: 300,
    time_step: 0.01,
    gravity: 0.02,
    softening: 0.1,
};
const STEPS: usize = 4;

fn main() -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let body = |_| Body {
        mass: 0.5 + random.f32(),
        position: [(); 3].map(|()| random.f32()).into(),
        ..Body::default()
    };
    let start: Vec<_> = (0..PARAMS.count).map(body).collect();
    let on_cpu = (0..STEPS).fold(start.clone(), |bodies, _| step_on_cpu(&bodies));

    let cl = match OpenCl::new() {
        Err(Error::NoDriver { .. }) => {
            println!(
                "no OpenCL here: fell back to the CPU for {} bodies",
                on_cpu.len()
            );
            return Ok(());
        }
        other => other?,
    };
    let on_device = steps_on_device(&cl, &start)?;

    for (ours, theirs) in on_cpu.iter().zip(&on_device) {
        let errors = [
            *ours.position - *theirs.position,
            *ours.velocity - *theirs.velocity,
        ];
        ensure!(
            errors.iter().all(|&error| squared(error) < 1e-8),
            "{theirs:?} is not {ours:?}"
        );
    }
    println!(
        "{STEPS} steps of {} bodies on {} agree with the CPU",
        start.len(),
        cl.device().name
    );
    Ok(())
}

fn steps_on_device(cl: &OpenCl, start: &[Body]) -> Result<Vec<Body>> {
    let types = Body::declaration() + &Params::declaration();
    let program = cl
        .program()
        .header("types.h", types)
        .embedded(&KERNELS, "step.cl")?
        .build()?;
    let mut advance = program.kernel::<(&mut Buffer<Body>, &Buffer<Body>, Params)>("advance")?;

    let (mut bodies, mut next) = (cl.upload(start)?, cl.zeros(start.len())?);
    // The kernel's own work-group size is used, and the range is rounded up to it.
    let range = Range::from(start.len()).round_up();
    for _ in 0..STEPS {
        // SAFETY: both buffers hold `PARAMS.count` bodies, and each work-item writes its own.
        unsafe { advance.launch(range, (&mut next, &bodies, PARAMS))? };
        std::mem::swap(&mut bodies, &mut next);
    }
    Ok(bodies.to_vec()?)
}

fn step_on_cpu(bodies: &[Body]) -> Vec<Body> {
    let advance = |body: &Body| {
        let pull = |other: &Body| {
            let towards = *other.position - *body.position;
            let squared = squared(towards) + PARAMS.softening.powi(2);
            towards * Float3::splat(PARAMS.gravity * other.mass / squared.powf(1.5))
        };
        let time_step = Float3::splat(PARAMS.time_step);
        let velocity = *body.velocity + bodies.iter().map(pull).sum::<Float3>() * time_step;
        let position = *body.position + velocity * time_step;
        Body {
            mass: body.mass,
            position: position.into(),
            velocity: velocity.into(),
        }
    };
    bodies.iter().map(advance).collect()
}

fn squared(vector: Float3) -> f32 {
    (vector * vector).iter().sum()
}
