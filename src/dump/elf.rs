//! The little that dumps read from 64-bit, little-endian ELF files.

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, Machine, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym};

pub(super) const MALFORMED: &str = "the binary is malformed; binary.bin holds it raw";

pub(super) struct Elf<'a> {
    bytes: &'a [u8],
    header: &'a FileHeader64<LE>,
    sections: SectionTable<'a, FileHeader64<LE>>,
}

pub(super) struct Symbol<'a> {
    pub name: &'a str,
    pub is_function: bool,
    pub is_global: bool,
    /// `st_other`, where vendors keep flags of their own.
    pub other: u8,
    /// The name of its section.
    pub section: &'a str,
    pub value: u64,
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, String> {
        // `FileHeader::parse` would refuse the binaries of Intel's CPU runtime, whose ELF version is 0.
        let header = object::from_bytes::<FileHeader64<LE>>(bytes).ok();
        let (header, _) = header
            .filter(|_| bytes.starts_with(b"\x7fELF\x02\x01"))
            .ok_or(MALFORMED)?;
        let sections = header.sections(LE, bytes).map_err(|_| MALFORMED)?;
        Ok(Self {
            bytes,
            header,
            sections,
        })
    }

    pub fn machine(&self) -> Machine {
        self.header.e_machine(LE)
    }

    fn header(&self, name: &str) -> Option<&'a SectionHeader64<LE>> {
        Some(self.sections.section_by_name(LE, name.as_bytes())?.1)
    }

    pub fn section(&self, name: &str) -> Option<&'a [u8]> {
        self.header(name)?.data(LE, self.bytes).ok()
    }

    /// The size of a section, which need not be in the file.
    pub fn size(&self, name: &str) -> Option<u64> {
        Some(self.header(name)?.sh_size(LE))
    }

    /// The read-only data from this address on, in a linked file.
    pub fn rodata_at(&self, address: u64) -> Option<&'a [u8]> {
        let section = self.header(".rodata")?;
        let offset = address.checked_sub(section.sh_addr(LE))?;
        self.section(".rodata")?
            .get(usize::try_from(offset).ok()?..)
    }

    /// The symbol table, in its own order.
    pub fn symbols(&self) -> Vec<Symbol<'a>> {
        let text = |name: object::Result<&'a [u8]>| str::from_utf8(name.ok()?).ok();
        let table = self.sections.symbols(LE, self.bytes, elf::SHT_SYMTAB);
        let table = table.unwrap_or_default();
        let symbols = table.enumerate().map(|(index, symbol)| {
            let section = || {
                let index = table.symbol_section(LE, symbol, index).ok()??;
                text((self.sections).section_name(LE, self.sections.section(index).ok()?))
            };
            Symbol {
                name: text(table.symbol_name(LE, symbol)).unwrap_or_default(),
                is_function: symbol.st_type() == elf::STT_FUNC,
                is_global: !symbol.is_local(),
                other: symbol.st_other().0,
                section: section().unwrap_or_default(),
                value: symbol.st_value(LE),
            }
        });
        symbols.collect()
    }
}
