//! darktable's kernels, which `scripts/test-corpus` fetches. Too slow for every run.

mod common;

use std::path::PathBuf;

use common::*;
use oclkit::CacheStatus::{Hit, Miss};
use oclkit::ocl::core::{self, ArgVal};
use oclkit::ocl::enums::{ImageChannelDataType::Float, ImageChannelOrder::Rgba, KernelArgInfo};
use oclkit::{BufferExt, ImageExt, OpenCl, Program};

const SIDE: usize = 16;
/// Floats in each buffer, and as many on each side of it for kernels that read over the border.
const FLOATS: usize = 1 << 16;

fn build(cl: &OpenCl, options: &str, native: bool) -> Vec<Program> {
    let folder = PathBuf::from(std::env::var_os("KERNELS").expect("KERNELS names their folder"));
    let mut files: Vec<_> = folder
        .read_dir()
        .unwrap()
        .map(|file| file.unwrap().path())
        .collect();
    files.retain(|file| file.extension().is_some_and(|ending| ending == "cl"));
    files.sort();
    let common = cl.program().options("-w").options(options).native(native);
    let builders: Vec<_> = files.iter().map(|file| common.clone().file(file)).collect();
    cl.build_all(&builders)
        .into_iter()
        .map(Result::unwrap)
        .collect()
}

#[test]
#[ignore = "needs the corpus"]
fn all_build_cold_and_then_hit() {
    let sandbox = Sandbox::new();
    for status in [Miss, Hit] {
        let programs = build(&sandbox.cl(), "", false);
        let kernels: usize = programs
            .iter()
            .map(|p| p.create_kernels().unwrap().len())
            .sum();
        assert_eq!((programs.len(), kernels), (36, 289));
        assert!(
            programs
                .iter()
                .all(|program| program.cache_status() == status)
        );
    }
}

/// The bits that a kernel leaves in memory that starts out seeded, if we can make up its arguments.
fn run(cl: &OpenCl, kernel: &core::Kernel) -> Option<Vec<u32>> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut floats = |len| Vec::from_iter((0..len).map(|_| random.f32()));
    let (mut buffers, mut images, mut alive) = (Vec::new(), Vec::new(), Vec::new());
    for index in 0.. {
        let ask =
            |what| core::get_kernel_arg_info(kernel, index, what, None).map(|a| a.to_string());
        let Ok(name) = ask(KernelArgInfo::TypeName) else {
            break;
        };
        let set = |value| core::set_kernel_arg(kernel, index, value).unwrap();
        match &*name {
            _ if ask(KernelArgInfo::AddressQualifier).unwrap() == "Local" => return None,
            "int" | "uint" => set(ArgVal::scalar(&(SIDE as i32))),
            "float" => set(ArgVal::scalar(&floats(1)[0])),
            "float4" => set(ArgVal::vector(&oclkit::ocl::prm::Float4::new(
                0.3, 0.6, 0.9, 1.2,
            ))),
            "float*" | "float2*" | "float4*" => {
                let whole = cl.upload(&floats(3 * FLOATS)).unwrap();
                let middle = whole.create_sub_buffer(None, FLOATS, FLOATS).unwrap();
                set(ArgVal::mem(&middle));
                alive.push(whole);
                buffers.push(middle);
            }
            "image2d_t" => {
                let image = cl
                    .image([256, 256], Rgba, Float, &floats(4 * FLOATS))
                    .unwrap();
                set(ArgVal::mem(&image));
                images.push(image);
            }
            _ => return None,
        }
    }
    let (range, none) = ([SIDE, SIDE, 1], None::<core::Event>);
    // SAFETY: with every size at 16, these kernels stay well inside their memory.
    unsafe {
        core::enqueue_kernel(
            cl.queue(),
            kernel,
            2,
            None,
            &range,
            None,
            none,
            None::<&mut core::Event>,
        )
    }
    .unwrap();
    let mut all: Vec<f32> = buffers
        .iter()
        .flat_map(|buffer| buffer.to_vec().unwrap())
        .collect();
    all.extend(images.iter().flat_map(|image| image.to_vec().unwrap()));
    Some(all.into_iter().map(f32::to_bits).collect())
}

#[test]
#[ignore = "needs the corpus, and a driver that has a native form"]
fn the_native_form_gives_the_same_bits() {
    compare_forms("");
    compare_forms("-cl-fast-relaxed-math");
}

fn compare_forms(options: &str) {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let kernels = |programs: Vec<Program>| {
        programs
            .iter()
            .flat_map(|p| p.create_kernels().unwrap())
            .collect::<Vec<_>>()
    };
    let from_source = kernels(build(&cl, options, false));
    build(&cl, options, true);
    let native = kernels(build(&cl, options, false));
    assert!(
        cl.cache()
            .entries()
            .unwrap()
            .iter()
            .all(|entry| entry.native)
    );
    let (mut compared, mut racy) = (0, 0);
    for (from_source, native) in from_source.iter().zip(&native) {
        let name = core::get_kernel_info(native, core::KernelInfo::FunctionName).unwrap();
        let Some(expected) = run(&cl, from_source) else {
            continue;
        };
        if run(&cl, native).unwrap() == expected {
            compared += 1;
        } else {
            // Kernels that add floats atomically differ from themselves.
            assert!(
                (0..20).any(|_| run(&cl, from_source).unwrap() != expected),
                "{name} differs"
            );
            racy += 1;
        }
    }
    println!("{compared} kernels gave the same bits, and {racy} differ from run to run");
    assert!(compared > 150);
}
