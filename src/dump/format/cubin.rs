//! A cubin: NVIDIA's machine code (SASS) in an ELF file, with a section for each function.

use std::collections::HashSet;

use object::elf::EM_CUDA;

use crate::dump::data::Dump;
use crate::dump::elf::Elf;
use crate::dump::listing::{Function, Functions, Line, Listing, Syntax, collapse_spaces};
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
    Elf::parse(binary).is_ok_and(|elf| elf.machine() == EM_CUDA)
}

pub(super) fn decode(binary: &[u8], dump: &mut Dump) -> Result<(), String> {
    dump.add_file("program.cubin", binary);
    let elf = Elf::parse(binary)?;
    for (index, symbol) in elf.symbols().iter().enumerate() {
        if symbol.other & STO_CUDA_ENTRY != 0
            && symbol.is_function
            && let Some(kernel) = dump.kernel(symbol.name)
        {
            let attribute = |kind| {
                let records = attributes(&elf, ".nv.info", kind);
                let own = records.iter().find(|record| record.key == index as u64);
                own.map(|record| record.value)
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

/// Two 32-bit words of an attribute in an `.nv.info` section.
struct Attribute {
    /// A symbol's index, or the kind of an annotation.
    key: u64,
    value: u64,
}

/// A section's attributes of the `wanted` kind.
fn attributes(elf: &Elf, section: &str, wanted: u8) -> Vec<Attribute> {
    const EIFMT_SVAL: u8 = 4;
    let (mut info, mut found) = (elf.section(section).unwrap_or_default(), Vec::new());
    while let [form, kind, low, high, rest @ ..] = info {
        let size = u16::from_le_bytes([*low, *high]);
        let size = if *form == EIFMT_SVAL { size.into() } else { 0 };
        let (payload, rest) = rest.split_at_checked(size).unwrap_or_default();
        if *kind == wanted {
            let pairs = payload
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(u64::from_le_bytes);
            found.extend(pairs.map(|pair| Attribute {
                key: pair & 0xffff_ffff,
                value: pair >> 32,
            }));
        }
        info = rest;
    }
    found
}

/// The offsets of the instructions that the compiler marked as spills or refills.
fn spill_offsets(elf: &Elf, function: &str) -> HashSet<u64> {
    attributes(elf, &format!(".nv.info.{function}"), EIATTR_ANNOTATIONS)
        .into_iter()
        .filter(|annotation| annotation.key == SPILL_OR_REFILL)
        .map(|annotation| annotation.value)
        .collect()
}

pub(super) fn list(text: &str, elf: Option<&Elf>, dump: &mut Dump) {
    let (mut functions, mut current) = (Functions::new(), None);
    for line in text.lines().map(str::trim) {
        if let Some(name) = (line.strip_prefix(".text.")).and_then(|rest| rest.strip_suffix(':')) {
            let spills = elf.map(|elf| spill_offsets(elf, name)).unwrap_or_default();
            current = Some((name, spills, functions.entry(name.into()).or_default()));
        } else if let Some((name, spills, function)) = &mut current {
            add_line(line, name, spills, function);
        }
    }
    // After the note's header come its own version, the architecture, and CUDA's version times ten.
    let note = elf.and_then(|elf| elf.section(".note.nv.cuinfo"));
    let version = note.and_then(|note| Some(u16::from_le_bytes(*note.get(28..)?.first_chunk()?)));
    for kernel in &mut dump.kernels {
        kernel.listing = Listing::new(&SYNTAX, &functions, &[&kernel.name]);
        let spills = |code| spill_bytes(code, version >= Some(130));
        kernel.spill_bytes = kernel.listing.as_ref().and_then(spills);
    }
}

/// Adds one line of `nvdisasm`'s output to the function called `name`.
fn add_line(line: &str, name: &str, spills: &HashSet<u64>, function: &mut Function) -> Option<()> {
    let line = if let Some(place) = line.strip_prefix("//## File \"") {
        let (file, number) = place.split_once("\", line ")?;
        Line::Source(file.into(), number.split(' ').next()?.parse().ok()?)
    } else if let Some(rest) = line.strip_prefix("/*") {
        let (offset, text) = rest.split_once("*/")?;
        // Only some versions of nvdisasm mark spills themselves.
        let mut text = collapse_spaces(&text.replace("(*\"SpillRefill\"*)", ""));
        if spills.contains(&u64::from_str_radix(offset, 16).ok()?) {
            text += SPILL_MARK;
        }
        let targets = text
            .split("`(")
            .skip(1)
            .flat_map(|rest| rest.split(')').next());
        function.calls.extend(targets.map(String::from));
        Line::Instruction(text)
    } else {
        match line.strip_suffix(':').filter(|label| *label != name)? {
            label if label.starts_with(".L") => Line::Label(label.into()),
            subroutine => Line::Function(subroutine.into()),
        }
    };
    function.lines.push(line);
    Some(())
}

/// The bytes of all spill stores, which is what `ptxas -v` reports.
///
/// Compilers before CUDA 13 do not mark spills, which then look like stores to private
/// arrays. The figure is unknown if such a compiler's code has any.
fn spill_bytes(listing: &Listing, marks_spills: bool) -> Option<u64> {
    let (mut any_store, mut bytes) = (false, 0);
    for text in listing.instructions() {
        let Some(store) = text.split(' ').find(|word| word.starts_with("STL")) else {
            continue;
        };
        any_store = true;
        if text.ends_with(SPILL_MARK) {
            let bits = store
                .split('.')
                .find_map(|part| part.trim_start_matches(['U', 'S']).parse().ok());
            bytes += bits.unwrap_or(32_u64).min(128) / 8;
        }
    }
    (marks_spills || bytes > 0 || !any_store).then_some(bytes)
}
