//! One kernel paints a GL texture, another moves the points in a GL buffer, and GL shows both.
//!
//! With no arguments this draws a few frames, checks their pixels and exits. `--window` keeps
//! animating, and `--egl` makes the GL context with EGL instead of GLX. On Linux it needs
//! an X server:
//!
//! ```sh
//! xvfb-run -a cargo run --example gl_sharing --features gl
//! ```

mod scene;
#[cfg_attr(windows, path = "window_wgl.rs")]
mod window;

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use oclkit::gl::{Access, Interop};
use oclkit::ocl::{Buffer, Image, prm::Float2};

use scene::{HEIGHT, Scene, WIDTH};
use window::Window;

const KERNELS: &str = "
    kernel void paint(write_only image2d_t background, float time) {
        int2 pixel = (int2)(get_global_id(0), get_global_id(1));
        float radius = length(convert_float2(pixel - get_image_dim(background) / 2));
        float wave = 0.5f + 0.5f * sin(radius / 12 - 4 * time);
        float across = (float)pixel.x / get_image_width(background);
        write_imagef(background, pixel, (float4)(0.7f * across, 0.4f * wave, 0.4f + 0.3f * wave, 1));
    }

    // Turns each point about the centre, the inner ones faster.
    kernel void orbit(global float2 *points, float step) {
        float2 p = points[get_global_id(0)];
        float c, s = sincos(step / (0.3f + length(p)), &c);
        points[get_global_id(0)] = (float2)(c * p.x - s * p.y, s * p.x + c * p.y);
    }";

fn main() -> Result<()> {
    let (mut animate, mut egl) = (false, false);
    for argument in std::env::args().skip(1) {
        match argument.as_str() {
            "--window" => animate = true,
            "--egl" => egl = true,
            _ => bail!("unknown argument {argument}; there are --window and --egl"),
        }
    }
    // Loads the OpenCL drivers before GL's: one may need a newer libstdc++ than GL would load.
    oclkit::devices()?;
    let window = Window::open(None, [WIDTH as u32, HEIGHT as u32], egl)?;
    let scene = Scene::new(&window.gl, &points(0.0))?;

    let cl = Interop::new()?;
    println!("{cl}");
    let program = cl.program().source("gl_sharing.cl", KERNELS).build()?;
    let mut paint = program.kernel::<(&mut Image<u8>, f32)>("paint")?;
    let mut orbit = program.kernel::<(&mut Buffer<Float2>, f32)>("orbit")?;
    // SAFETY: the scene's objects and their context stay as they are until the process ends.
    let mut background = unsafe { cl.texture(scene.background.0.get(), Access::Overwrite)? };
    // SAFETY: as above.
    let mut vertices = unsafe { cl.buffer(scene.vertices.0.get(), Access::ReadWrite)? };

    let (frames, step) = if animate {
        (u64::MAX, 1.0 / 60.0)
    } else {
        (5, 0.4)
    };
    for frame in 1..=frames {
        let time = frame as f32 * step;
        let mut acquired = cl.acquire((&mut background, &mut vertices))?;
        let (image, buffer) = acquired.get();
        // SAFETY: each work-item touches its own pixel or point, and there is one for each.
        unsafe {
            paint.launch([WIDTH, HEIGHT], (image, time))?;
            orbit.launch(buffer.len(), (buffer, step))?;
        }
        acquired.release()?;

        scene.draw();
        window.swap_buffers();
        if animate {
            std::thread::sleep(Duration::from_millis(10));
        } else {
            check(&scene.pixels(), time)?;
        }
    }
    println!("{frames} frames drawn, and their pixels are right");
    Ok(())
}

/// Where the points are at `time`. They start on five spokes.
fn points(time: f32) -> Vec<[f32; 2]> {
    let point = |i: u16| {
        let radius = 0.06 + f32::from(i / 5) * 0.022;
        let angle = f32::from(i % 5) * std::f32::consts::TAU / 5.0 + time / (0.3 + radius);
        [radius * angle.cos(), radius * angle.sin()]
    };
    (0..200).map(point).collect()
}

/// Compares a frame with the same picture worked out on the host.
fn check(pixels: &[[u8; 4]], time: f32) -> Result<()> {
    let (width, height) = (WIDTH as f32, HEIGHT as f32);
    let mut near_a_point = vec![false; pixels.len()];
    for [x, y] in points(time) {
        let (x, y) = (
            ((width + x * height) / 2.0) as usize,
            ((1.0 + y) * height / 2.0) as usize,
        );
        ensure!(
            pixels[y * WIDTH + x] == [255; 4],
            "no point at ({x}, {y}) at time {time}"
        );
        (y - 3..=y + 3).for_each(|row| near_a_point[row * WIDTH..][x - 3..=x + 3].fill(true));
    }
    for (i, pixel) in pixels.iter().enumerate().filter(|&(i, _)| !near_a_point[i]) {
        let (x, y) = ((i % WIDTH) as f32, (i / WIDTH) as f32);
        let radius = (x - width / 2.0).hypot(y - height / 2.0);
        let wave = 0.5 + 0.5 * (radius / 12.0 - 4.0 * time).sin();
        let wanted = [0.7 * x / width, 0.4 * wave, 0.4 + 0.3 * wave, 1.0].map(|c| c * 255.0);
        let close = pixel
            .iter()
            .zip(wanted)
            .all(|(&got, want)| (f32::from(got) - want).abs() < 2.0);
        ensure!(
            close,
            "the pixel at ({x}, {y}) is {pixel:?}, not {wanted:?}, at time {time}"
        );
    }
    Ok(())
}
