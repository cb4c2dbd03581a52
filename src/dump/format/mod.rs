//! Recognises a binary's format from its bytes. Each format has a file with `is` and `decode`.

mod amdgpu;
mod bitcode;
mod cubin;
mod intel_cpu;
mod intel_gpu;
mod patch_tokens;
mod pocl;
mod ptx;
mod radeonsi;
mod spirv;

use super::data::Dump;

#[cfg(feature = "targets")]
pub(crate) use intel_gpu::kernels as intel_gpu_kernels;

/// Adds what a binary holds to a dump. An error becomes a note, and what was added stays.
type Decode = fn(&[u8], &mut Dump) -> Result<(), String>;
type Recognise = fn(&[u8]) -> bool;

const FORMATS: [(&str, Recognise, Decode); 8] = [
    ("pocl", pocl::is, pocl::decode),
    ("cubin", cubin::is, cubin::decode),
    ("amdgpu", amdgpu::is, amdgpu::decode),
    ("intel-cpu", intel_cpu::is, intel_cpu::decode),
    ("intel-gpu", intel_gpu::is, intel_gpu::decode),
    ("spirv", spirv::is, spirv::decode),
    ("llvm", bitcode::is, bitcode::decode),
    ("ptx", ptx::is, ptx::decode),
];

/// The name of a binary's format, and its decoder.
pub(super) fn detect(binary: &[u8]) -> (&'static str, Decode) {
    match FORMATS.iter().find(|(_, is, _)| is(binary)) {
        Some(&(name, _, decode)) => (name, decode),
        None => ("unknown", |_, _| {
            Err("the binary is malformed or of an unknown format; binary.bin holds it raw".into())
        }),
    }
}

#[cfg(fuzzing)]
pub(super) fn fuzz(text: &str, bytes: &[u8], dump: &mut Dump) {
    let elf = super::elf::Elf::parse(bytes).ok();
    let functions = super::objdump::parse(text, elf.as_ref());
    let _ = amdgpu::add_metadata(text, dump);
    let names: Vec<_> = functions.keys().take(4).map(String::as_str).collect();
    amdgpu::list(&functions, &names, dump);
    cubin::list(text, elf.as_ref(), dump);
    let _ = intel_gpu::add_metadata(text, dump);
    intel_gpu::list("kernel", text, dump);
    patch_tokens::add_metadata(bytes, dump);
    dump.add_printed_code(text);
    spirv::list(text, dump);
    bitcode::without_temporary_names(text);
}
