//! The binary of Intel's CPU runtime: an ELF container of bitcode and an x86 object.

use super::bitcode;
use crate::dump::data::Dump;
use crate::dump::elf::Elf;
use crate::dump::listing::Listing;
use crate::dump::objdump;

pub(super) fn is(binary: &[u8]) -> bool {
    Elf::parse(binary).is_ok_and(|elf| elf.size(".ocl.ir").or(elf.size(".ocl.obj")).is_some())
}

pub(super) fn decode(binary: &[u8], dump: &mut Dump) -> Result<(), String> {
    let container = Elf::parse(binary)?;
    if let Some(code) = container.section(".ocl.ir") {
        let decoded = bitcode::decode(code, dump);
        dump.or_note(decoded);
    }
    let object = container.section(".ocl.obj");
    let object = object.ok_or("the binary is malformed, or holds no machine code")?;
    let symbols = Elf::parse(object)?.symbols();
    let functions = dump.or_note(objdump::cpu(object)).unwrap_or_default();
    let exported = symbols
        .iter()
        .filter(|symbol| symbol.is_function && symbol.is_global);
    for name in exported.map(|symbol| symbol.name) {
        if scalar_name(name).is_none()
            && let Some(kernel) = dump.kernel(name)
        {
            // The runtime may launch a vectorised copy in place of the kernel.
            let copies = functions
                .keys()
                .filter(|copy| scalar_name(copy) == Some(name));
            let entries: Vec<_> = [name]
                .into_iter()
                .chain(copies.map(|copy| &**copy))
                .collect();
            kernel.listing = Listing::new(&objdump::CPU, &functions, &entries);
        }
    }
    Ok(())
}

/// `saxpy` for its vectorised copy `_ZGVeN16uuu_saxpy`.
fn scalar_name(name: &str) -> Option<&str> {
    Some(name.strip_prefix("_ZGV")?.split_once('_')?.1)
}
