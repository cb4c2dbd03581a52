//! A cubin: NVIDIA's machine code (SASS) in an ELF file, with a section for each function.

use elf::abi::EM_CUDA;

use super::{Dump, MALFORMED};
use crate::collections::split;
use crate::dump::elf::Elf;
use crate::dump::listing::{Function, Functions, Line, Listing, Syntax, squeeze};
use crate::dump::tool::{INPUT, NVDISASM};

const STO_CUDA_ENTRY: u8 = 0x10;
const EIATTR_MIN_STACK_SIZE: u8 = 0x12;
const EIATTR_REGCOUNT: u8 = 0x2f;
const EIATTR_ANNOTATIONS: u8 = 0x55;
const SPILL_OR_REFILL: u64 = 1;
const SPILL_MARK: &str = " // spill";
const SYNTAX: Syntax = Syntax {
    extension: "sass",
    comment: "//",
    padding: &["NOP"],
};

pub(super) fn is(binary: &[u8]) -> bool {
    matches!(Elf::parse(binary), Some(elf) if elf.machine == EM_CUDA)
}

pub(super) fn decode(binary: &[u8], dump: &mut Dump) -> Result<(), String> {
    dump.add_file("program.cubin", binary);
    let elf = Elf::parse(binary).ok_or(MALFORMED)?;
    for (index, symbol) in elf.symbols().iter().enumerate() {
        if symbol.other & STO_CUDA_ENTRY != 0
            && symbol.is_function
            && let Some(kernel) = dump.kernel(symbol.name)
        {
            let attribute = |kind| {
                let pairs = pairs(&elf, ".nv.info", kind);
                Some(pairs.iter().find(|pair| pair.0 == index as u64)?.1)
            };
            kernel.registers = attribute(EIATTR_REGCOUNT);
            kernel.private_bytes = attribute(EIATTR_MIN_STACK_SIZE);
            kernel.local_bytes = elf.size(&format!(".nv.shared.{}", symbol.name)).or(Some(0));
        }
    }
    let text = NVDISASM.run(&["--print-code", "--print-line-info", INPUT], binary)?;
    list(&text, Some(&elf), dump);
    Ok(())
}

/// The contents of a section's attributes of one kind, as pairs of 32-bit numbers.
fn pairs(elf: &Elf, section: &str, wanted: u8) -> Vec<(u64, u64)> {
    const EIFMT_SVAL: u8 = 4;
    let (mut info, mut found) = (elf.section(section).unwrap_or_default(), Vec::new());
    while let [form, kind, low, high, rest @ ..] = info {
        let size = u16::from_le_bytes([*low, *high]);
        let size = if *form == EIFMT_SVAL { size.into() } else { 0 };
        let (mut payload, rest) = rest.split_at_checked(size).unwrap_or((&[], &[]));
        while let Some((both, more)) = payload.split_first_chunk()
            && *kind == wanted
        {
            let both = u64::from_le_bytes(*both);
            found.push((both & 0xffff_ffff, both >> 32));
            payload = more;
        }
        info = rest;
    }
    found
}

pub(super) fn list(text: &str, elf: Option<&Elf>, dump: &mut Dump) {
    let (mut functions, mut current, mut notes) = (Functions::default(), None, Vec::new());
    for line in text.lines() {
        let line = line.trim();
        if let Some(name) = line.strip_prefix(".text.")
            && let Some(name) = name.strip_suffix(':')
        {
            if let Some(elf) = elf {
                notes = pairs(elf, &format!(".nv.info.{name}"), EIATTR_ANNOTATIONS);
            }
            current = Some(functions.entry(name));
        } else if let Some(function) = &mut current {
            add(line, &notes, function);
        }
    }
    // After the note's header come its own version, the architecture, and CUDA's version times ten.
    let version = || match elf?.section(".note.nv.cuinfo")?.get(28..)? {
        [low, high, ..] => Some(u16::from_le_bytes([*low, *high])),
        _ => None,
    };
    for kernel in &mut dump.kernels {
        kernel.listing = Listing::new(&SYNTAX, &functions, &[&kernel.name]);
        kernel.spill_bytes = match &kernel.listing {
            Some(listing) => spill_bytes(listing, matches!(version(), Some(130..))),
            None => None,
        };
    }
}

/// Adds a line of the disassembler's. Each of the function's `notes` is a kind and an offset.
fn add(line: &str, notes: &[(u64, u64)], function: &mut Function) -> Option<()> {
    let line = if let Some(place) = line.strip_prefix("//## File \"") {
        let (file, number) = place.split_once("\", line ")?;
        Line::Source(file.into(), number.split(' ').next()?.parse().ok()?)
    } else if let Some(rest) = line.strip_prefix("/*") {
        let (offset, text) = rest.split_once("*/")?;
        // Only some versions of nvdisasm mark spills themselves.
        let (before, after) = text.split_once("(*\"SpillRefill\"*)").unwrap_or((text, ""));
        let mut text = squeeze(&format!("{before}{after}"));
        if notes.contains(&(SPILL_OR_REFILL, u64::from_str_radix(offset, 16).ok()?)) {
            text += SPILL_MARK;
        }
        let mut rest = text.as_str();
        while let Some((_, target)) = rest.split_once("`(") {
            function.calls.push(split(target, ')')[0].into());
            rest = target;
        }
        Line::Instruction(text)
    } else {
        match line.strip_suffix(':')? {
            own if own == function.name => return None,
            label if label.starts_with(".L") => Line::Label(label.into()),
            subroutine => Line::Function(subroutine.into()),
        }
    };
    function.lines.push(line);
    Some(())
}

/// The bytes of all spill stores, which is what `ptxas -v` reports.
///
/// Unless the compiler is known to `mark` them, they cannot be told from stores to private arrays.
fn spill_bytes(listing: &Listing, mark: bool) -> Option<u64> {
    let (mut any_store, mut bytes) = (false, 0);
    for text in listing.instructions() {
        let words = split(text, ' ');
        let Some(store) = words.iter().find(|word| word.starts_with("STL")) else {
            continue;
        };
        any_store = true;
        if text.ends_with(SPILL_MARK) {
            let bits = split(store, '.').iter().find_map(|part| {
                let digits = part.trim_start_matches('U').trim_start_matches('S');
                digits.parse::<u64>().ok()
            });
            bytes += bits.unwrap_or(32).min(128) / 8;
        }
    }
    (mark || bytes > 0 || !any_store).then_some(bytes)
}
