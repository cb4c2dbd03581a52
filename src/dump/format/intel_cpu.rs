//! The binary of Intel's CPU runtime: an ELF container of bitcode and an x86 object.

use super::{Dump, MALFORMED, bitcode};
use crate::dump::elf::Elf;
use crate::dump::listing::Listing;
use crate::dump::objdump;

pub(super) fn is(binary: &[u8]) -> bool {
    matches!(Elf::parse(binary), Some(elf) if elf.size(".ocl.ir").or(elf.size(".ocl.obj")).is_some())
}

pub(super) fn decode(binary: &[u8], dump: &mut Dump) -> Result<(), String> {
    let container = Elf::parse(binary).ok_or(MALFORMED)?;
    if let Some(code) = container.section(".ocl.ir") {
        let decoded = bitcode::decode(code, dump);
        dump.or_note(decoded);
    }
    let object = container.section(".ocl.obj");
    let object = object.ok_or("the binary is malformed, or holds no machine code")?;
    let symbols = Elf::parse(object).ok_or(MALFORMED)?.symbols();
    let functions = dump.or_note(objdump::cpu(object)).unwrap_or_default();
    for symbol in &symbols {
        let name = symbol.name;
        if symbol.is_function
            && symbol.is_global
            && scalar_name(name).is_none()
            && let Some(kernel) = dump.kernel(name)
        {
            // The runtime may launch a vectorised copy in place of the kernel.
            let entries = functions.names(name, |copy| scalar_name(copy) == Some(name));
            kernel.listing = Listing::new(&objdump::CPU, &functions, &entries);
        }
    }
    Ok(())
}

/// `saxpy` for its vectorised copy `_ZGVeN16uuu_saxpy`.
fn scalar_name(name: &str) -> Option<&str> {
    Some(name.strip_prefix("_ZGV")?.split_once('_')?.1)
}
