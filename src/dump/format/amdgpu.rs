//! An AMD GPU code object: a shared ELF library, with a note that describes each kernel.

use elf::abi::EM_AMDGPU;

use super::{Dump, MALFORMED};
use crate::dump::elf::Elf;
use crate::dump::listing::{Functions, Listing, Syntax};
use crate::dump::tool::{AMD_OBJDUMP, INPUT, READELF};
use crate::dump::{objdump, yaml};

const SYNTAX: Syntax = Syntax {
    extension: "s",
    comment: ";",
    padding: &["s_nop", "s_code_end"],
};

pub(super) fn is(binary: &[u8]) -> bool {
    matches!(Elf::parse(binary), Some(elf) if elf.machine == EM_AMDGPU)
}

pub(super) fn decode(binary: &[u8], dump: &mut Dump) -> Result<(), String> {
    let mut kernels = Vec::new();
    for symbol in &Elf::parse(binary).ok_or(MALFORMED)?.symbols() {
        // Each kernel has a descriptor.
        if let Some(name) = symbol.name.strip_suffix(".kd") {
            kernels.push(name);
        }
    }
    let functions = dump.or_note(objdump::disassemble(&AMD_OBJDUMP, binary));
    list(&functions.unwrap_or_default(), &kernels, dump);
    figures(&READELF.run(&["--notes", INPUT], binary)?, dump);
    Ok(())
}

pub(super) fn list(functions: &Functions, kernels: &[&str], dump: &mut Dump) {
    for &name in kernels {
        let Some(kernel) = dump.kernel(name) else {
            continue;
        };
        kernel.listing = Listing::new(&SYNTAX, functions, &[name]);
        // A call goes through a register, so it could reach any function.
        if let Some(code) = &kernel.listing
            && code
                .instructions()
                .iter()
                .any(|text| text.starts_with("s_swappc"))
        {
            let entries = functions.names(name, |other| !kernels.contains(&other));
            kernel.listing = Listing::new(&SYNTAX, functions, &entries);
        }
    }
}

pub(super) fn figures(notes: &str, dump: &mut Dump) {
    for record in &yaml::records(notes, "amdhsa.kernels:") {
        let Some(kernel) = record.text(".name").and_then(|name| dump.kernel(name)) else {
            continue;
        };
        kernel.registers = record.number(".vgpr_count");
        kernel.spill_bytes = record
            .number(".vgpr_spill_count")
            .and_then(|n| n.checked_mul(4));
        kernel.local_bytes = record.number(".group_segment_fixed_size");
        kernel.private_bytes = record.number(".private_segment_fixed_size");
        kernel.max_work_group = record.number(".max_flat_workgroup_size");
        kernel.work_group_multiple = record.number(".wavefront_size");
        kernel.required_work_group = record.triple(".reqd_workgroup_size");
    }
}
