//! Reads what LLVM's or GNU's `objdump` prints, and takes the addresses out of it.

use elf::abi::EM_X86_64;

use super::elf::{Elf, Symbol};
use super::listing::{Function, Functions, Line, Syntax, squeeze};
use super::tool::{INPUT, OBJDUMP, Tool};
use crate::collections::Table;

pub(super) const CPU: Syntax = Syntax {
    extension: "s",
    comment: "#",
    padding: &["nop", "int3", "cs nop", "data16", "xchg ax,ax"],
};

/// The functions of an object or a shared library for a CPU.
pub(super) fn cpu(object: &[u8]) -> Result<Functions, String> {
    disassemble(&OBJDUMP, object)
}

pub(super) fn disassemble(tool: &Tool, object: &[u8]) -> Result<Functions, String> {
    let elf = Elf::parse(object);
    // Not `--symbolize-operands`: with it, LLVM 15 never finishes on AMD's code.
    let arguments = ["-M", "intel", "-d", "-r", "-l", "--no-show-raw-insn", INPUT];
    let arguments = match &elf {
        Some(elf) if elf.machine == EM_X86_64 => &arguments[..],
        _ => &arguments[2..],
    };
    Ok(parse(&tool.run(arguments, object)?, elf.as_ref()))
}

pub(super) fn parse(text: &str, elf: Option<&Elf>) -> Functions {
    let mut places = Places {
        functions: Table::new(),
        symbols: elf.map_or(Vec::new(), Elf::symbols),
        elf,
    };
    let mut lines: Vec<String> = Vec::new();
    for line in text.lines() {
        if let Some((name, address)) = heading(line) {
            places.functions.insert(name.into(), address as usize);
        }
        match lines.last_mut() {
            // LLVM puts an instruction's further comments on lines of their own.
            Some(last) if is_indented(last) && line.trim_start().starts_with('#') => *last += line,
            _ => lines.push(line.trim_end().into()),
        }
    }
    let (mut functions, mut current) = (Functions::default(), None);
    for line in &lines {
        if let Some((name, _)) = heading(line) {
            current = Some(functions.entry(name));
        } else if let Some(function) = &mut current {
            if is_indented(line) {
                places.code(line.trim_start(), function);
            } else if let Some(source) = source(line) {
                function.lines.push(source);
            }
        }
    }
    functions
}

fn is_indented(line: &str) -> bool {
    line.trim_start().len() < line.len()
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x").unwrap_or(text), 16).ok()
}

fn after_last<'a>(text: &'a str, mark: &str) -> &'a str {
    text.rsplit_once(mark).unwrap_or(("", text)).1
}

/// Reads `0000000000001a40 <name>:`.
fn heading(line: &str) -> Option<(&str, u64)> {
    let (address, name) = line.strip_suffix(">:")?.split_once(" <")?;
    Some((name, hex(address)?))
}

/// Reads `; file:7` or `file:7 (discriminator 1)`.
fn source(line: &str) -> Option<Line> {
    let (file, number) = line.strip_prefix("; ").unwrap_or(line).rsplit_once(':')?;
    let number = number.split(' ').next()?.parse().ok()?;
    Some(Line::Source(file.into(), number))
}

/// Reads `name` or `name+0x10`.
fn name_and_offset(text: &str) -> (&str, u64) {
    if let Some((name, offset)) = text.rsplit_once("+0x")
        && let Some(offset) = hex(offset)
    {
        return (name, offset);
    }
    (text, 0)
}

/// All that is needed to say what an address stands for.
struct Places<'a> {
    /// Each function's address.
    functions: Table,
    symbols: Vec<Symbol<'a>>,
    elf: Option<&'a Elf<'a>>,
}

impl Places<'_> {
    /// Adds an instruction, or the relocation that completes the last one.
    fn code(&self, line: &str, function: &mut Function) -> Option<()> {
        let (address, text) = if let Some((address, text)) = line.split_once(':')
            && let Some(address) = hex(address)
        {
            (address, squeeze(text))
        } else {
            // AMD: `instruction // address: encoding <target>`, with a count of words as the operand.
            let (text, comment) = line.split_once("// ")?;
            let (address, encoding) = comment.split_once(':')?;
            let target = &encoding[encoding.find('<').unwrap_or(encoding.len())..];
            (hex(address)?, squeeze(&format!("{text} {target}")))
        };
        if text.starts_with("R_") {
            let target = self.relocation(text.split_once(' ')?.1, function);
            if let Some(Line::Instruction(last)) = function.lines.last_mut() {
                *last += &format!(" # {target}");
            }
        } else {
            let plain = self.data(&text).or_else(|| self.branch(&text, function));
            function.lines.push(Line::Label(format!(".L{address:x}")));
            (function.lines).push(Line::Instruction(plain.unwrap_or(text)));
        }
        Some(())
    }

    /// Rewrites `mov eax, [rip + 0x10] # address <name>` to show what is there.
    fn data(&self, text: &str) -> Option<String> {
        let (before, rest) = text.split_once("[rip")?;
        let (after, comments) = rest.split_once(']')?.1.split_once(" #")?;
        let target = after_last(comments, "#").trim();
        let (address, name) = target.split_once(" <").unwrap_or((target, ""));
        // LLVM 14 joins the address to the comment before it.
        let address = after_last(address, "0x");
        let name = name.trim_end_matches('>');
        let size = match before.to_ascii_lowercase() {
            operand if operand.contains("zmmword") => 64,
            operand if operand.contains("ymmword") => 32,
            operand if operand.contains("xmmword") => 16,
            operand if operand.contains("qword") => 8,
            _ => 4,
        };
        let what = match self.elf.and_then(|elf| elf.constants(hex(address)?)) {
            Some(bytes) if !before.starts_with("lea") => value(bytes, size),
            _ if name.is_empty() || name.contains('+') || name.contains('-') => "data".into(),
            _ => name.into(),
        };
        Some(format!("{before}[rip + ...]{after} # {what}"))
    }

    /// Rewrites `jmp address <name+offset>` to name a label or a function.
    fn branch(&self, text: &str, function: &mut Function) -> Option<String> {
        let (text, target) = text.strip_suffix('>')?.rsplit_once(" <")?;
        // The address is the last operand.
        let text = &text[..text.rfind(' ').max(text.rfind(','))?];
        let (name, offset) = name_and_offset(target);
        Some(match self.functions.get(name) {
            Some(&start) if name == function.name => {
                format!("{text} .L{:x}", offset.checked_add(start as u64)?)
            }
            _ if offset == 0 => {
                let name = name.strip_suffix("@plt").unwrap_or(name);
                function.calls.push(name.into());
                format!("{text} {name}")
            }
            _ => format!("{text} data"),
        })
    }

    /// What a relocation points to: a function, a constant's value, or a section.
    fn relocation(&self, target: &str, function: &mut Function) -> String {
        let (name, offset) = name_and_offset(target);
        let constant = || {
            let size = name.rsplit_once(".cst")?.1.parse().ok()?;
            let bytes = self
                .elf?
                .section(name)?
                .get(usize::try_from(offset).ok()?..)?;
            Some(value(bytes, size))
        };
        let local = (self.symbols.iter())
            .find(|symbol| symbol.is_function && symbol.section == name && symbol.value == offset);
        let name = local.map_or(name, |symbol| symbol.name);
        function.calls.push(name.into());
        constant().unwrap_or_else(|| name.into())
    }
}

/// A constant as 32-bit words, so that a change to it shows in a diff.
fn value(bytes: &[u8], size: usize) -> String {
    let (mut text, mut rest) = (String::new(), &bytes[..size.min(bytes.len())]);
    while let [a, b, c, d, more @ ..] = rest {
        text += &format!(" {:#010x}", u32::from_le_bytes([*a, *b, *c, *d]));
        rest = more;
    }
    text.trim_start().into()
}
