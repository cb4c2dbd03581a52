//! Finding the GL context, choosing the mode, and the guard.

#![cfg(all(feature = "gl", target_os = "linux"))]

mod common;
mod gl_support;
mod queue_support;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;

use gl_support::window::{self, Surface, Window};
use gl_support::*;
use glow::HasContext;
use oclkit::gl::{Access, Handles, Interop, Mode, Sharing};
use oclkit::ocl::{Buffer, Image};
use oclkit::{Error, OpenCl, QueueOptions};

const SIZE: [usize; 2] = [13, 7];

#[track_caller]
fn assert_refused<T>(result: oclkit::Result<T>, words: &str) {
    match result {
        Err(Error::Gl(message)) => assert!(message.contains(words), "{message}"),
        Err(error) => panic!("not a GL error: {error}"),
        Ok(_) => panic!("expected an error with {words:?}"),
    }
}

/// Runs `body` in the default mode and, if that is real sharing, by copying too.
fn in_each_mode(system: System, body: impl Fn(&glow::Context, &Interop) + Sync) {
    with_context(system, |window| {
        let cl = Interop::new().unwrap();
        body(&window.gl, &cl);
        if cl.mode() == &Mode::Shared {
            body(
                &window.gl,
                &OpenCl::builder()
                    .gl()
                    .sharing(Sharing::Never)
                    .build()
                    .unwrap(),
            );
        }
    });
}

const KERNELS: &str = "
    kernel void increment(global uchar *bytes) { bytes[get_global_id(0)] += 1; }
    kernel void invert(read_only image2d_t from, write_only image2d_t to) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(to, at, 1 - read_imagef(from, at));
    }
    kernel void whiten(write_only image2d_t to) {
        write_imagef(to, (int2)(get_global_id(0), get_global_id(1)), (float4)(1));
    }";

fn program(cl: &Interop) -> oclkit::Program {
    cl.program().source("gl.cl", KERNELS).build().unwrap()
}

fn increment(cl: &Interop, bytes: &mut Buffer<u8>) {
    let mut kernel = program(cl)
        .kernel::<(&mut Buffer<u8>,)>("increment")
        .unwrap();
    // SAFETY: one work-item for each byte.
    unsafe { kernel.launch(bytes.len(), (bytes,)) }.unwrap();
}

fn noise(seed: u64, len: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| random.u8(..)).collect()
}

/// GL's data reaches the kernels, and their results reach GL, for each kind of object.
fn round_trip(gl: &glow::Context, cl: &Interop) {
    let input = noise(1, 13 * 7 * 4);
    let inverse: Vec<u8> = input.iter().map(|byte| !byte).collect();
    let mut invert = program(cl)
        .kernel::<(&Image<u8>, &mut Image<u8>)>("invert")
        .unwrap();
    // SAFETY: the objects stay as they are, and there is one work-item for each pixel.
    unsafe {
        let mut bytes = cl
            .buffer::<u8>(buffer(gl, &[1, 2, 3]), Access::ReadWrite)
            .unwrap();
        let mut source = cl
            .texture(texture(gl, RGBA8, SIZE, &input), Access::Read)
            .unwrap();
        let mut middle = cl
            .renderbuffer(renderbuffer(gl, 0, SIZE), Access::ReadWrite)
            .unwrap();
        assert_eq!([bytes.mode(), source.mode(), middle.mode()], [cl.mode(); 3]);

        let mut acquired = cl.acquire((&mut bytes, &mut source, &mut middle)).unwrap();
        let (buffer, from, to) = acquired.get();
        increment(cl, buffer);
        invert.launch(SIZE, (from, to)).unwrap();
        acquired.release().unwrap();
        assert_eq!(buffer_bytes(gl, 3), [2, 3, 4]);
        assert_eq!(pixels(gl, RGBA8, SIZE), inverse);

        // What GL draws between two frames is what the next kernel sees.
        gl.clear_color(1.0, 0.0, 1.0, 0.0);
        gl.clear(glow::COLOR_BUFFER_BIT);
        let mut last = cl
            .texture(texture(gl, RGBA8, SIZE, &input), Access::Overwrite)
            .unwrap();
        let mut acquired = cl.acquire((&mut middle, &mut last)).unwrap();
        let (from, to) = acquired.get();
        invert.launch(SIZE, (from, to)).unwrap();
        acquired.release().unwrap();
        assert_eq!(pixels(gl, RGBA8, SIZE), [0, 255, 0, 255].repeat(13 * 7));
    }
}

#[test]
fn round_trip_through_glx() {
    in_each_mode(System::Glx, round_trip);
}

#[test]
fn round_trip_through_egl_on_x11() {
    in_each_mode(System::EglX11, round_trip);
}

#[test]
fn round_trip_through_egl_on_wayland() {
    in_each_mode(System::EglWayland, round_trip);
}

#[test]
fn round_trip_through_headless_egl() {
    in_each_mode(System::EglHeadless, round_trip);
}

#[test]
fn round_trip_through_opengl_es() {
    in_each_mode(System::Es, round_trip);
}

#[test]
fn round_trip_on_a_queue_that_is_out_of_order() {
    with_context(System::Glx, |window| {
        let unordered = OpenCl::builder().queue(QueueOptions::new().out_of_order());
        let plain = OpenCl::new().unwrap();
        if let Some(cl) = queue_support::unless_old_rusticl(&plain, unordered.gl().build()) {
            round_trip(&window.gl, &cl);
        }
    });
}

#[test]
fn a_copy_back_to_gl_reports_a_launch_that_failed() {
    with_context(System::Glx, |window| {
        let cl = OpenCl::builder()
            .gl()
            .sharing(Sharing::Never)
            .build()
            .unwrap();
        let program = cl
            .program()
            .source("k.cl", common::kernel_of("7"))
            .build()
            .unwrap();
        let mut kernel = program.kernel::<(&mut Buffer<i32>,)>("k").unwrap();
        let name = buffer(&window.gl, &[1; 4]);
        let gate = queue_support::Gate([oclkit::ocl::Event::user(cl.context()).unwrap()]);
        // SAFETY: the buffer stays as it is, and the kernel writes its one item.
        unsafe {
            let mut shared = cl.buffer(name, Access::Overwrite).unwrap();
            let mut acquired = cl.acquire(&mut shared).unwrap();
            kernel.after(&gate.0).launch(1, (acquired.get(),)).unwrap();
            assert!(gate.set_during(-1, || acquired.release()).is_err());
        }
        assert_eq!(buffer_bytes(&window.gl, 4), [1; 4]);
    });
}

#[test]
fn no_current_context_is_an_error() {
    on_new_thread(|| {
        assert_eq!(oclkit::gl::window_systems(), ["GLX", "EGL"]);
        assert_refused(Handles::current(), "no OpenGL context is current");
        assert_refused(Interop::new(), "no OpenGL context is current");
        assert_refused(oclkit::create_gl_context(), "no OpenGL context is current");
    });
}

#[test]
fn handles_are_found_and_checked() {
    for system in [System::Glx, System::EglHeadless] {
        with_context(system, |window| {
            let (handles, wrong) = match (system, Handles::current().unwrap()) {
                (System::Glx, Handles::Glx { context, .. }) => {
                    let display = window.display;
                    (
                        Handles::Glx { context, display },
                        Handles::Egl { context, display },
                    )
                }
                (System::EglHeadless, Handles::Egl { context, .. }) => {
                    let display = window.display;
                    (
                        Handles::Egl { context, display },
                        Handles::Egl {
                            context: display,
                            display,
                        },
                    )
                }
                other => panic!("wrong window system: {other:?}"),
            };
            round_trip(
                &window.gl,
                &OpenCl::builder().gl().handles(handles).build().unwrap(),
            );
            assert_refused(
                OpenCl::builder().gl().handles(wrong).build(),
                "is not current",
            );
        });
    }
}

#[test]
fn the_mode_is_reported_and_sharing_can_be_required() {
    with_context(System::Glx, |window| {
        let cl = Interop::new().unwrap();
        // SAFETY: the context is current.
        let vendor = unsafe { window.gl.get_parameter_string(glow::VENDOR) };
        if vendor.contains("NVIDIA") && OpenCl::new().unwrap().device().vendor.contains("NVIDIA") {
            assert_eq!(cl.mode(), &Mode::Shared);
        }
        let required = OpenCl::builder().gl().sharing(Sharing::Required).build();
        match cl.mode() {
            Mode::Shared => {
                assert_eq!(required.unwrap().mode(), &Mode::Shared);
                oclkit::create_gl_context().unwrap();
            }
            Mode::Copied(why) => {
                assert!(
                    why.contains(&cl.device().name) && why.contains("GLX"),
                    "{why}"
                );
                assert!(cl.to_string().contains(why));
                assert_refused(required, why);
                assert_refused(oclkit::create_gl_context(), why);
            }
        }
        let never = OpenCl::builder()
            .gl()
            .sharing(Sharing::Never)
            .build()
            .unwrap();
        assert!(never.mode().to_string().contains("Sharing::Never"));
    });
}

#[test]
fn the_guard_releases_on_errors_and_panics() {
    in_each_mode(System::Glx, |gl, cl| {
        // SAFETY: the buffer stays as it is.
        let mut bytes = unsafe { cl.buffer::<u8>(buffer(gl, &[0; 5]), Access::ReadWrite) }.unwrap();
        let mut frame = |end: fn() -> Result<(), ()>| {
            let mut acquired = cl.acquire(&mut bytes).unwrap();
            increment(cl, acquired.get());
            end()?;
            acquired.release().map_err(drop)
        };
        frame(|| Err(())).unwrap_err();
        assert_eq!(buffer_bytes(gl, 5), [1; 5]);
        catch_unwind(AssertUnwindSafe(|| frame(|| panic!("on purpose")))).unwrap_err();
        assert_eq!(buffer_bytes(gl, 5), [2; 5]);
        frame(|| Ok(())).unwrap();
        assert_eq!(buffer_bytes(gl, 5), [3; 5]);
    });
}

#[test]
fn each_side_waits_for_the_other() {
    const SLOW: &str = "kernel void slow(read_only image2d_t from, global uint *to, uint spins) {
        uint x = get_global_id(0);
        for (uint i = 0; i < spins; i++) x = x * x + 1;
        to[get_global_id(0)] = x == 3 ? 0 : round(255 * read_imagef(from, (int2)(1023)).x);
    }";
    in_each_mode(System::Glx, |gl, cl| {
        let program = cl.program().source("slow.cl", SLOW).build().unwrap();
        let mut slow = program
            .kernel::<(&Image<u8>, &mut Buffer<u32>, u32)>("slow")
            .unwrap();
        // SAFETY: the objects stay as they are, and there is one work-item for each element.
        unsafe {
            let mut from = cl
                .renderbuffer(renderbuffer(gl, 0, [1024; 2]), Access::Read)
                .unwrap();
            let mut to = cl
                .buffer::<u32>(buffer(gl, &[0; 16]), Access::Overwrite)
                .unwrap();
            for frame in 1..=10_u32 {
                for red in (frame..frame + 20).rev() {
                    gl.clear_color(red as f32 / 255.0, 0.0, 0.0, 0.0);
                    gl.clear(glow::COLOR_BUFFER_BIT);
                }
                let mut acquired = cl.acquire((&mut from, &mut to)).unwrap();
                let (from, to) = acquired.get();
                slow.launch(4, (from, to, 1_000_000)).unwrap();
                acquired.release().unwrap();
                assert_eq!(buffer_bytes(gl, 16), frame.to_ne_bytes().repeat(4));
            }
        }
    });
}

#[test]
fn pixels_that_a_kernel_leaves_alone_stay() {
    in_each_mode(System::Glx, |gl, cl| {
        let mut wanted = noise(2, 13 * 7 * 4);
        let mut whiten = program(cl).kernel::<(&mut Image<u8>,)>("whiten").unwrap();
        // SAFETY: the texture stays as it is, and the kernel writes its first row.
        unsafe {
            let mut image = cl
                .texture(texture(gl, RGBA8, SIZE, &wanted), Access::ReadWrite)
                .unwrap();
            whiten
                .launch([13, 1], (cl.acquire(&mut image).unwrap().get(),))
                .unwrap();
        }
        wanted[..13 * 4].fill(255);
        assert_eq!(pixels(gl, RGBA8, SIZE), wanted);
    });
}

#[test]
fn any_number_of_objects_can_be_acquired() {
    in_each_mode(System::Glx, |gl, cl| {
        // SAFETY: the buffers stay as they are.
        let wrap = |i| unsafe { cl.buffer::<u8>(buffer(gl, &[i]), Access::ReadWrite) }.unwrap();
        let mut all: Vec<_> = (0..9).map(wrap).collect();
        for count in [0, 9] {
            let mut acquired = cl.acquire(Vec::from_iter(&mut all[..count])).unwrap();
            acquired
                .get()
                .into_iter()
                .for_each(|bytes| increment(cl, bytes));
        }
        assert_eq!(buffer_bytes(gl, 1), [9]);
    });
}

#[test]
fn every_format_arrives_unchanged_or_is_unsupported() {
    use glow::*;
    let families = [
        ([R8, RG8, RGBA8], UNSIGNED_BYTE, 1, false),
        ([R16, RG16, RGBA16], UNSIGNED_SHORT, 2, false),
        ([R16F, RG16F, RGBA16F], HALF_FLOAT, 2, false),
        ([R32F, RG32F, RGBA32F], FLOAT, 4, false),
        ([R8I, RG8I, RGBA8I], BYTE, 1, true),
        ([R16I, RG16I, RGBA16I], SHORT, 2, true),
        ([R32I, RG32I, RGBA32I], INT, 4, true),
        ([R8UI, RG8UI, RGBA8UI], UNSIGNED_BYTE, 1, true),
        ([R16UI, RG16UI, RGBA16UI], UNSIGNED_SHORT, 2, true),
        ([R32UI, RG32UI, RGBA32UI], UNSIGNED_INT, 4, true),
    ];
    let mut formats = vec![(RGBA, RGBA, UNSIGNED_BYTE, 4)];
    for (internal, kind, bytes, integer) in families {
        let layout = if integer {
            [RED_INTEGER, RG_INTEGER, RGBA_INTEGER]
        } else {
            [RED, RG, RGBA]
        };
        formats.extend((0..3).map(|i| (internal[i], layout[i], kind, bytes << i)));
    }
    in_each_mode(System::Glx, |gl, cl| {
        for &format in &formats {
            // As floats, these are neither NaN nor denormal. As integers, half are negative.
            let make = |seed| {
                noise(seed, 13 * 7 * format.3)
                    .iter()
                    .map(|b| b & !0x40 | 4)
                    .collect()
            };
            let (old, new): (Vec<u8>, Vec<u8>) = (make(3), make(4));
            // SAFETY: the texture stays as it is.
            let wrapped = unsafe { cl.texture(texture(gl, format, SIZE, &old), Access::ReadWrite) };
            let is_old_pocl =
                common::driver(cl) == "pocl" && cl.device().driver_version.as_str() < "6";
            let lacks_two_channels = is_old_pocl || queue_support::is_old_rusticl(cl);
            let is_unsupported = matches!(wrapped, Err(Error::Unsupported { .. }));
            if is_unsupported && lacks_two_channels && [RG, RG_INTEGER].contains(&format.1) {
                continue;
            }
            assert_eq!(
                exchange(cl, &mut wrapped.unwrap(), &new),
                old,
                "{format:x?}"
            );
            assert_eq!(pixels(gl, format, SIZE), new, "{format:x?}");
        }
    });
}

/// Puts `new` in an image from OpenCL's side, and returns what was there.
fn exchange(cl: &Interop, image: &mut oclkit::gl::Shared<Image<u8>>, new: &[u8]) -> Vec<u8> {
    println!("{image:?}");
    let mut acquired = cl.acquire(image).unwrap();
    let mut old = vec![0; new.len()];
    assert_eq!(acquired.get().element_count(), new.len());
    acquired.get().read(&mut old).enq().unwrap();
    acquired.get().write(new).enq().unwrap();
    acquired.release().unwrap();
    old
}

#[test]
fn levels_layers_and_cube_faces() {
    use glow::*;
    in_each_mode(System::Glx, |gl, cl| {
        for (kind, target, level, layers) in [
            (TEXTURE_2D, TEXTURE_2D, 1, 1),
            (TEXTURE_RECTANGLE, TEXTURE_RECTANGLE, 0, 1),
            (TEXTURE_CUBE_MAP, TEXTURE_CUBE_MAP_NEGATIVE_Y, 0, 1),
            (TEXTURE_2D_ARRAY, TEXTURE_2D_ARRAY, 0, 3),
            (TEXTURE_3D, TEXTURE_3D, 0, 3),
        ] {
            let side = 10 >> level;
            let len = (side * side * layers * 4) as usize;
            let (old, new, mut after) = (noise(5, len), noise(6, len), vec![0; len]);
            let data = PixelUnpackData::Slice(Some(&old));
            // SAFETY: the texture stays as it is, and each slice holds the whole level.
            unsafe {
                let name = gl.create_texture().unwrap();
                gl.bind_texture(kind, Some(name));
                if layers > 1 {
                    gl.tex_storage_3d(kind, 1, RGBA8, 10, 10, layers);
                    gl.tex_sub_image_3d(
                        target,
                        0,
                        0,
                        0,
                        0,
                        10,
                        10,
                        layers,
                        RGBA,
                        UNSIGNED_BYTE,
                        data,
                    );
                } else {
                    gl.tex_storage_2d(kind, level + 1, RGBA8, 10, 10);
                    gl.tex_sub_image_2d(target, level, 0, 0, side, side, RGBA, UNSIGNED_BYTE, data);
                }
                let image = cl.texture_level(name.0.get(), target, level as u32, Access::ReadWrite);
                assert_eq!(exchange(cl, &mut image.unwrap(), &new), old, "{target:#x}");
                let data = PixelPackData::Slice(Some(&mut after));
                gl.get_tex_image(target, level, RGBA, UNSIGNED_BYTE, data);
            }
            assert_eq!(after, new, "{target:#x}");
        }
    });
}

#[test]
fn a_buffer_that_the_host_may_not_touch_works() {
    in_each_mode(System::Glx, |gl, cl| {
        // SAFETY: the context is current, and the buffer stays as it is.
        unsafe {
            let name = gl.create_buffer().unwrap();
            gl.bind_buffer(glow::COPY_READ_BUFFER, Some(name));
            gl.buffer_storage(glow::COPY_READ_BUFFER, 2, Some(&[7, 8]), 0);
            let mut bytes = cl.buffer::<u8>(name.0.get(), Access::ReadWrite).unwrap();
            increment(cl, cl.acquire(&mut bytes).unwrap().get());
            buffer(gl, &[0; 2]);
            gl.copy_buffer_sub_data(glow::COPY_READ_BUFFER, glow::ARRAY_BUFFER, 0, 0, 2);
        }
        assert_eq!(buffer_bytes(gl, 2), [8, 9]);
    });
}

#[test]
#[ignore = "needs rusticl on a Radeon: scripts/test-drivers"]
fn radeon_shares_though_the_program_does_not_link_egl() {
    // Without the hardware it goes as far as a context, and exports no object.
    with_context(System::EglHeadless, |_| {
        assert_eq!(*Interop::new().unwrap().mode(), Mode::Shared);
    });
}

#[test]
fn the_applications_gl_state_neither_matters_nor_changes() {
    use glow::*;
    let storage = [
        PACK_ROW_LENGTH,
        PACK_SKIP_ROWS,
        PACK_SKIP_PIXELS,
        PACK_SWAP_BYTES,
        UNPACK_ROW_LENGTH,
        UNPACK_SKIP_ROWS,
        UNPACK_SKIP_PIXELS,
        UNPACK_SWAP_BYTES,
        UNPACK_SKIP_IMAGES,
    ];
    let others = [
        PACK_ALIGNMENT,
        UNPACK_ALIGNMENT,
        SCISSOR_TEST,
        RASTERIZER_DISCARD,
        TEXTURE_BINDING_2D,
        RENDERBUFFER_BINDING,
        READ_FRAMEBUFFER_BINDING,
        DRAW_FRAMEBUFFER_BINDING,
        PIXEL_PACK_BUFFER_BINDING,
        PIXEL_UNPACK_BUFFER_BINDING,
        COPY_READ_BUFFER,
        COPY_WRITE_BUFFER,
    ];
    with_context(System::Glx, |Window { gl, .. }| {
        let cl = OpenCl::builder()
            .gl()
            .sharing(Sharing::Never)
            .build()
            .unwrap();
        let (old, new) = (noise(7, 13 * 7 * 4), noise(8, 13 * 7 * 4));
        let names = [
            texture(gl, gl_support::RGBA8, SIZE, &old),
            renderbuffer(gl, 0, SIZE),
            buffer(gl, &[0]),
        ];
        texture(gl, gl_support::RGBA8, SIZE, &old);
        renderbuffer(gl, 0, SIZE);
        // SAFETY: the context is current, and the objects stay as they are.
        unsafe {
            storage.iter().for_each(|&name| gl.pixel_store_i32(name, 3));
            [PACK_ALIGNMENT, UNPACK_ALIGNMENT]
                .iter()
                .for_each(|&name| gl.pixel_store_i32(name, 8));
            for target in [
                PIXEL_PACK_BUFFER,
                PIXEL_UNPACK_BUFFER,
                COPY_READ_BUFFER,
                COPY_WRITE_BUFFER,
            ] {
                gl.bind_buffer(target, Some(gl.create_buffer().unwrap()));
            }
            gl.scissor(0, 0, 1, 1);
            gl.enable(SCISSOR_TEST);
            gl.enable(RASTERIZER_DISCARD);
            let state = || {
                Vec::from_iter(
                    storage
                        .iter()
                        .chain(&others)
                        .map(|&it| gl.get_parameter_i32(it)),
                )
            };
            let before = state();
            gl.enable(0); // leaves an error pending, which is not ours

            let mut texture = cl.texture(names[0], Access::ReadWrite).unwrap();
            assert_eq!(exchange(&cl, &mut texture, &new), old);
            let mut renderbuffer = cl.renderbuffer(names[1], Access::ReadWrite).unwrap();
            exchange(&cl, &mut renderbuffer, &new);
            for image in [&mut texture, &mut renderbuffer] {
                assert_eq!(exchange(&cl, image, &old), new);
            }
            let mut bytes = cl.buffer::<u8>(names[2], Access::ReadWrite).unwrap();
            cl.acquire(&mut bytes).unwrap().release().unwrap();
            assert_eq!(state(), before);
            assert_eq!(gl.get_error(), NO_ERROR);
        }
    });
}

#[test]
fn objects_that_cannot_be_wrapped_are_named() {
    in_each_mode(System::Glx, |gl, cl| {
        let access = Access::ReadWrite;
        let rgb = (glow::RGB8, glow::RGB, glow::UNSIGNED_BYTE, 3);
        let good = texture(gl, RGBA8, [1, 1], &[0; 4]);
        // SAFETY: nothing gets wrapped.
        unsafe {
            for name in [0, 9999] {
                assert_refused(cl.buffer::<u8>(name, access), "no such object");
                assert_refused(cl.texture(name, access), &format!("GL texture {name}"));
                assert_refused(cl.renderbuffer(name, access), "no such object");
            }
            assert_refused(cl.buffer::<u8>(buffer(gl, &[]), access), "no storage");
            assert_refused(cl.buffer::<u32>(buffer(gl, &[0; 6]), access), "6 bytes");
            assert_refused(
                cl.texture(texture(gl, rgb, [1, 1], &[0; 3]), access),
                "0x8051",
            );
            assert_refused(
                cl.texture_level(good, glow::TEXTURE_3D, 0, access),
                "another target",
            );
            assert_refused(
                cl.texture_level(good, glow::TEXTURE_CUBE_MAP, 0, access),
                "one face",
            );
            for level in [1, 99, u32::MAX] {
                assert_refused(
                    cl.texture_level(good, glow::TEXTURE_2D, level, access),
                    "at level",
                );
            }
            assert_refused(
                cl.renderbuffer(renderbuffer(gl, 4, SIZE), access),
                "multisampled",
            );
            assert_refused(
                cl.renderbuffer(renderbuffer(gl, 0, [0, 0]), access),
                "no storage",
            );
            assert_eq!(gl.get_error(), glow::NO_ERROR);
        }
    });
}

#[test]
fn objects_belong_to_one_context_which_must_be_current() {
    with_context(System::Glx, |window| {
        let (cl, other, gl) = (Interop::new().unwrap(), Interop::new().unwrap(), &window.gl);
        let (Handles::Glx { context, display }, &Surface::Glx(drawable)) =
            (Handles::current().unwrap(), &window.surface)
        else {
            panic!("not GLX");
        };
        let name = buffer(gl, &[0]);
        // SAFETY: the buffer stays as it is, and the handles are live.
        unsafe {
            let mut bytes = cl.buffer::<u8>(name, Access::ReadWrite).unwrap();
            assert_refused(other.acquire(&mut bytes), "another");

            let acquired = cl.acquire(&mut bytes).unwrap();
            window::glXMakeCurrent(display, 0, null_mut());
            assert_refused(acquired.release(), "is not current");
            assert_refused(cl.acquire(&mut bytes), "is not current");
            assert_refused(cl.buffer::<u8>(name, Access::Read), "is not current");

            window::glXMakeCurrent(display, drawable, context);
            increment(&cl, cl.acquire(&mut bytes).unwrap().get());
        }
        assert_eq!(buffer_bytes(gl, 1), [1]);
    });
}
