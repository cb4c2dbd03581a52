//! The little that dumps read from 64-bit, little-endian ELF files.

use elf::abi;
use elf::endian::LittleEndian;
use elf::file::{Class::ELF64, FileHeader};
use elf::section::{SectionHeader, SectionHeaderTable};
use elf::string_table::StringTable;
use elf::symbol::SymbolTable;

pub(super) struct Elf<'a> {
    pub machine: u16,
    bytes: &'a [u8],
    sections: Vec<(&'a str, SectionHeader)>,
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
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        // `ElfBytes` refuses Intel's containers, which give no ELF version.
        let tail = bytes.get(abi::EI_NIDENT..)?;
        let header = FileHeader::parse_tail((LittleEndian, ELF64, 0, 0), tail).ok()?;
        if !bytes.starts_with(b"\x7fELF\x02\x01") {
            return None;
        }
        let table = bytes.get(usize::try_from(header.e_shoff).ok()?..)?;
        let table = SectionHeaderTable::new(LittleEndian, ELF64, table);
        let names = table.get(header.e_shstrndx.into()).ok()?;
        let names = data(bytes, &names)?;
        let mut sections = Vec::new();
        for at in 0..usize::from(header.e_shnum) {
            let section = table.get(at).ok()?;
            sections.push((name(names, section.sh_name), section));
        }
        Some(Self {
            machine: header.e_machine,
            bytes,
            sections,
        })
    }

    fn header(&self, name: &str) -> Option<&SectionHeader> {
        Some(&self.sections.iter().find(|section| section.0 == name)?.1)
    }

    pub fn section(&self, name: &str) -> Option<&'a [u8]> {
        data(self.bytes, self.header(name)?)
    }

    /// The size of a section, which need not be in the file.
    pub fn size(&self, name: &str) -> Option<u64> {
        Some(self.header(name)?.sh_size)
    }

    /// The constants from this address on, in a linked file.
    pub fn constants(&self, address: u64) -> Option<&'a [u8]> {
        let section = self.header(".rodata")?;
        let offset = address.checked_sub(section.sh_addr)?;
        data(self.bytes, section)?.get(usize::try_from(offset).ok()?..)
    }

    /// The symbol table, in its own order.
    pub fn symbols(&self) -> Vec<Symbol<'a>> {
        let mut symbols = Vec::new();
        if let Some((_, table)) = self
            .sections
            .iter()
            .find(|s| s.1.sh_type == abi::SHT_SYMTAB)
            && let Some((_, names)) = self.sections.get(table.sh_link as usize)
            && let (Some(table), Some(names)) = (data(self.bytes, table), data(self.bytes, names))
        {
            let table = SymbolTable::new(LittleEndian, ELF64, table);
            while let Ok(symbol) = table.get(symbols.len()) {
                let section = self.sections.get(usize::from(symbol.st_shndx));
                symbols.push(Symbol {
                    name: name(names, symbol.st_name),
                    is_function: symbol.st_symtype() == abi::STT_FUNC,
                    is_global: symbol.st_bind() != abi::STB_LOCAL,
                    other: symbol.st_other,
                    section: section.map_or("", |section| section.0),
                    value: symbol.st_value,
                });
            }
        }
        symbols
    }
}

fn data<'a>(file: &'a [u8], section: &SectionHeader) -> Option<&'a [u8]> {
    let start = usize::try_from(section.sh_offset).ok()?;
    let size = usize::try_from(section.sh_size).ok()?;
    file.get(start..)?.get(..size)
}

fn name(strings: &[u8], offset: u32) -> &str {
    StringTable::new(strings).get(offset as usize).unwrap_or("")
}
