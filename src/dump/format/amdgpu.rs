//! An AMD GPU code object: a shared ELF library, with a note that describes each kernel.

use object::elf::EM_AMDGPU;
use serde::Deserialize;

use crate::dump::data::Dump;
use crate::dump::elf::Elf;
use crate::dump::listing::{Functions, Listing, Syntax};
use crate::dump::objdump;
use crate::dump::tool::{AMD_OBJDUMP, INPUT, READELF};

pub(super) const SYNTAX: Syntax = Syntax {
    extension: "s",
    comment: ";",
    padding: &["s_nop", "s_code_end"],
};

pub(super) fn is(binary: &[u8]) -> bool {
    Elf::parse(binary).is_ok_and(|elf| elf.machine() == EM_AMDGPU)
}

pub(super) fn decode(binary: &[u8], dump: &mut Dump) -> Result<(), String> {
    let symbols = Elf::parse(binary)?.symbols();
    // Each kernel has a descriptor, whose symbol is `NAME.kd`.
    let kernels = symbols
        .iter()
        .filter_map(|symbol| symbol.name.strip_suffix(".kd"));
    let functions = dump.or_note(objdump::disassemble(&AMD_OBJDUMP, binary));
    list(
        &functions.unwrap_or_default(),
        &kernels.collect::<Vec<_>>(),
        dump,
    );
    add_metadata(&READELF.run(&["--notes", INPUT], binary)?, dump)
}

pub(super) fn list(functions: &Functions, kernels: &[&str], dump: &mut Dump) {
    let helpers = (functions.keys().map(String::as_str)).filter(|name| !kernels.contains(name));
    for &name in kernels {
        let Some(kernel) = dump.kernel(name) else {
            continue;
        };
        kernel.listing = Listing::new(&SYNTAX, functions, &[name]);
        // A call goes through a register, so it could reach any function.
        let calls = |code: &Listing| code.instructions().any(|text| text.starts_with("s_swappc"));
        if kernel.listing.as_ref().is_some_and(calls) {
            let entries: Vec<_> = [name].into_iter().chain(helpers.clone()).collect();
            kernel.listing = Listing::new(&SYNTAX, functions, &entries);
        }
    }
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.kernels")]
    kernels: Vec<KernelMetadata>,
}

#[derive(Deserialize)]
struct KernelMetadata {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".vgpr_count")]
    vgpr_count: Option<u64>,
    #[serde(rename = ".vgpr_spill_count")]
    vgpr_spill_count: Option<u64>,
    #[serde(rename = ".group_segment_fixed_size")]
    group_segment_size: Option<u64>,
    #[serde(rename = ".private_segment_fixed_size")]
    private_segment_size: Option<u64>,
    #[serde(rename = ".max_flat_workgroup_size")]
    max_workgroup_size: Option<u64>,
    #[serde(rename = ".wavefront_size")]
    wavefront_size: Option<u64>,
    #[serde(rename = ".reqd_workgroup_size")]
    reqd_workgroup_size: Option<[u64; 3]>,
}

/// Takes each kernel's figures from the YAML document in the output of `llvm-readelf --notes`.
pub(super) fn add_metadata(notes: &str, dump: &mut Dump) -> Result<(), String> {
    let Some(start) = notes.find("amdhsa.kernels:") else {
        return Ok(());
    };
    let yaml = notes[start..].split("\n...").next().unwrap_or_default();
    let metadata: Metadata = yaml_serde::from_str(yaml)
        .map_err(|error| format!("the kernels' metadata is malformed: {error}"))?;
    for record in metadata.kernels {
        let Some(kernel) = dump.kernel(&record.name) else {
            continue;
        };
        kernel.registers = record.vgpr_count;
        kernel.spill_bytes = record.vgpr_spill_count.and_then(|n| n.checked_mul(4));
        kernel.local_bytes = record.group_segment_size;
        kernel.private_bytes = record.private_segment_size;
        kernel.max_work_group = record.max_workgroup_size;
        kernel.work_group_multiple = record.wavefront_size;
        kernel.required_work_group = record.reqd_workgroup_size;
    }
    Ok(())
}
