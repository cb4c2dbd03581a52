//! The binaries of Intel's GPU driver: zebin, and the older ELF container of patch tokens.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde::Deserialize;

use super::{patch_tokens, spirv};
use crate::dump::data::Dump;
#[cfg(feature = "targets")]
use crate::dump::data::KernelDump;
use crate::dump::elf::{Elf, MALFORMED};
use crate::dump::listing::{Function, Functions, Line, Listing, Syntax, collapse_spaces};
use crate::dump::process;
use crate::dump::tool::{INPUT, OCLOC};

const INFO: &str = ".ze_info";
const PATCH_TOKENS: &str = "Intel(R) OpenCL Device Binary";
/// Where the compiler puts functions that it has not inlined. It looks like a kernel, and is none.
const FUNCTIONS: &str = "Intel_Symbol_Table_Void_Program";
const SYNTAX: Syntax = Syntax {
    extension: "asm",
    comment: "//",
    padding: &["illegal", "nop"],
};

pub(super) fn is(binary: &[u8]) -> bool {
    Elf::parse(binary).is_ok_and(|elf| elf.size(INFO).or(elf.size(PATCH_TOKENS)).is_some())
}

pub(super) fn decode(binary: &[u8], dump: &mut Dump) -> Result<(), String> {
    let elf = Elf::parse(binary)?;
    let added = add_kernels(&elf, dump);
    dump.or_note(added);
    if let Some(module) = elf.section(".spv").or(elf.section("SPIRV Object")) {
        let decoded = spirv::add_text(module, dump);
        dump.or_note(decoded);
    }
    if dump.kernels.is_empty() {
        return Ok(());
    }
    let arguments = ["disasm", "-file", INPUT, "-dump", "."];
    let mut texts = OCLOC.run_with(&arguments, binary, |_, folder| read_assembly(folder))?;
    texts.remove(FUNCTIONS);
    for (name, text) in texts {
        list(&name, &text, dump);
    }
    Ok(())
}

/// Adds each kernel and its figures, which takes no tool.
fn add_kernels(elf: &Elf, dump: &mut Dump) -> Result<(), String> {
    if let Some(info) = elf.section(INFO) {
        add_metadata(&String::from_utf8_lossy(info), dump)?;
    } else {
        let tokens = elf.section(PATCH_TOKENS).ok_or(MALFORMED)?;
        patch_tokens::add_metadata(tokens, dump).ok_or(MALFORMED)?;
    }
    dump.kernels.retain(|kernel| kernel.name != FUNCTIONS);
    Ok(())
}

/// A binary's kernels, with their figures and no listings.
#[cfg(feature = "targets")]
pub(crate) fn kernels(binary: &[u8]) -> Result<Vec<KernelDump>, String> {
    let mut dump = Dump::default();
    add_kernels(&Elf::parse(binary)?, &mut dump)?;
    Ok(dump.kernels)
}

/// Each kernel's name and assembly, from the folder that `ocloc` ran in.
fn read_assembly(folder: &Path) -> io::Result<BTreeMap<String, String>> {
    let mut texts = BTreeMap::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        if let Some(name) = kernel_name(&entry.file_name().to_string_lossy()) {
            texts.insert(name.into(), process::read(&entry.path())?);
        }
    }
    // `ocloc` exits with success even when its decoding library is missing.
    if texts.is_empty() {
        return Err(io::Error::other("it wrote no assembly"));
    }
    Ok(texts)
}

/// The kernel whose assembly `ocloc` writes to this file.
fn kernel_name(file: &str) -> Option<&str> {
    match file.strip_prefix(".text.") {
        Some(zebin) => zebin.strip_suffix(".asm"),
        None => file.strip_suffix("_KernelHeap.asm"),
    }
}

pub(super) fn list(name: &str, text: &str, dump: &mut Dump) {
    let lines = text
        .lines()
        .map(collapse_spaces)
        .filter(|line| !line.is_empty());
    let lines = lines.map(|line| match line.strip_suffix(':') {
        Some(label) => Line::Label(label.into()),
        None => Line::Instruction(line),
    });
    let function = Function {
        lines: lines.collect(),
        calls: Vec::new(),
    };
    let functions = Functions::from([(name.into(), function)]);
    if let Some(kernel) = dump.kernel(name) {
        kernel.listing = Listing::new(&SYNTAX, &functions, &[name]);
    }
}

/// The YAML in a zebin's `.ze_info` section. It leaves out a figure that is zero.
#[derive(Deserialize)]
struct Metadata {
    #[serde(default)]
    kernels: Vec<KernelMetadata>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct KernelMetadata {
    name: String,
    execution_env: ExecutionEnv,
    user_attributes: UserAttributes,
    per_thread_memory_buffers: Vec<MemoryBuffer>,
}

#[derive(Default, Deserialize)]
struct ExecutionEnv {
    grf_count: Option<u64>,
    simd_size: Option<u64>,
    slm_size: Option<u64>,
    spill_size: Option<u64>,
}

#[derive(Default, Deserialize)]
struct UserAttributes {
    reqd_work_group_size: Option<[u64; 3]>,
}

#[derive(Deserialize)]
struct MemoryBuffer {
    r#type: String,
    size: Option<u64>,
}

pub(super) fn add_metadata(yaml: &str, dump: &mut Dump) -> Result<(), String> {
    let metadata: Metadata = yaml_serde::from_str(yaml.trim_end_matches('\0'))
        .map_err(|error| format!("the kernels' metadata is malformed: {error}"))?;
    for record in metadata.kernels {
        let Some(kernel) = dump.kernel(&record.name) else {
            continue;
        };
        let env = record.execution_env;
        // Older compilers give no spill size, only that of the scratch space which holds spills.
        let mut buffers = record.per_thread_memory_buffers.iter();
        let scratch = buffers.find(|buffer| buffer.r#type == "scratch");
        let scratch_size = scratch.and_then(|buffer| buffer.size);
        kernel.spill_bytes = env.spill_size.or(scratch_size).or(Some(0));
        kernel.local_bytes = env.slm_size.or(Some(0));
        kernel.registers = env.grf_count;
        kernel.work_group_multiple = env.simd_size;
        kernel.required_work_group = record.user_attributes.reqd_work_group_size;
    }
    Ok(())
}
