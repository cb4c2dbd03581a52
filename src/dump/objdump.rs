//! Reads what LLVM's or GNU's `objdump` prints, and takes the addresses out of it.

use std::collections::HashMap;
use std::iter;

use object::elf::EM_X86_64;

use super::elf::{Elf, Symbol};
use super::listing::{Function, Functions, Line, Syntax, collapse_spaces};
use super::tool::{INPUT, OBJDUMP, Tool};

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
    let elf = Elf::parse(object).ok();
    // Not `--symbolize-operands`: with it, LLVM 15 never finishes on AMD's code.
    let mut arguments = vec!["-d", "-r", "-l", "--no-show-raw-insn", INPUT];
    if elf.as_ref().is_some_and(|elf| elf.machine() == EM_X86_64) {
        arguments.extend(["-M", "intel"]);
    }
    Ok(parse(&tool.run(&arguments, object)?, elf.as_ref()))
}

pub(super) fn parse(text: &str, elf: Option<&Elf>) -> Functions {
    let resolver = Resolver {
        functions: (text.lines().filter_map(heading)).collect(),
        symbols: elf.map(Elf::symbols).unwrap_or_default(),
        elf,
    };
    let (mut functions, mut current) = (Functions::new(), None);
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        // LLVM puts an instruction's further comments on lines of their own.
        let comments = iter::from_fn(|| lines.next_if(|next| next.trim_start().starts_with('#')));
        let comments: String = comments.collect();
        if let Some((name, _)) = heading(line) {
            current = Some((name, functions.entry(name.into()).or_default()));
        } else if let Some((name, function)) = &mut current {
            if line.starts_with(char::is_whitespace) {
                resolver.add_line(&(line.trim().to_owned() + &comments), name, function);
            } else {
                function.lines.extend(source(line));
            }
        }
    }
    functions
}

fn parse_hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}

/// Reads `0000000000001a40 <name>:`.
fn heading(line: &str) -> Option<(&str, u64)> {
    let (address, name) = line.strip_suffix(">:")?.split_once(" <")?;
    Some((name, parse_hex(address)?))
}

/// Reads `; file:7` or `file:7 (discriminator 1)`.
fn source(line: &str) -> Option<Line> {
    let (file, number) = line.trim_start_matches("; ").rsplit_once(':')?;
    let number = number.split(' ').next()?.parse().ok()?;
    Some(Line::Source(file.into(), number))
}

/// Reads `name` or `name+0x10`.
fn name_and_offset(text: &str) -> (&str, u64) {
    let split = text.rsplit_once("+0x");
    let split = split.and_then(|(name, offset)| Some((name, parse_hex(offset)?)));
    split.unwrap_or((text, 0))
}

/// Turns the addresses in instructions into labels, names and values.
struct Resolver<'a> {
    /// Each function's address.
    functions: HashMap<&'a str, u64>,
    symbols: Vec<Symbol<'a>>,
    elf: Option<&'a Elf<'a>>,
}

impl Resolver<'_> {
    /// Adds an instruction, or the relocation that completes the last one.
    fn add_line(&self, line: &str, name: &str, function: &mut Function) -> Option<()> {
        let leading = line.split_once(':');
        let (address, text) = match leading.and_then(|(at, text)| Some((parse_hex(at)?, text))) {
            Some((address, text)) => (address, collapse_spaces(text)),
            // AMD's code reads `instruction // address: encoding <target>`.
            None => {
                let (text, comment) = line.split_once("// ")?;
                let (address, encoding) = comment.split_once(':')?;
                let target = encoding.find('<').map_or("", |at| &encoding[at..]);
                (
                    parse_hex(address)?,
                    collapse_spaces(&format!("{text} {target}")),
                )
            }
        };
        if text.starts_with("R_") {
            let target = self.relocation(text.split_once(' ')?.1, function);
            if let Some(Line::Instruction(last)) = function.lines.last_mut() {
                *last += &format!(" # {target}");
            }
        } else {
            let plain = self
                .data_operand(&text)
                .or_else(|| self.branch(&text, name, function));
            let text = plain.unwrap_or(text);
            let lines = [
                Line::Label(format!(".L{address:x}")),
                Line::Instruction(text),
            ];
            function.lines.extend(lines);
        }
        Some(())
    }

    /// Rewrites `mov eax, [rip + 0x10] # address <name>` to show what is there.
    fn data_operand(&self, text: &str) -> Option<String> {
        let (before, rest) = text.split_once("[rip")?;
        let (after, comments) = rest.split_once(']')?.1.split_once(" #")?;
        let target = comments.rsplit('#').next()?.trim();
        let (address, name) = target.split_once(" <").unwrap_or((target, ""));
        // LLVM 14 joins the address to the comment before it.
        let address = address.rsplit("0x").next()?;
        let name = name.trim_end_matches('>');
        let sizes = [
            ("zmmword", 64),
            ("ymmword", 32),
            ("xmmword", 16),
            ("qword", 8),
        ];
        let size = (sizes.iter()).find(|size| before.to_lowercase().contains(size.0));
        let what = match self.elf.and_then(|elf| elf.rodata_at(parse_hex(address)?)) {
            Some(bytes) if !before.starts_with("lea") => hex_words(bytes, size.map_or(4, |s| s.1)),
            _ if name.is_empty() || name.contains(['+', '-']) => "data".into(),
            _ => name.into(),
        };
        Some(format!("{before}[rip + ...]{after} # {what}"))
    }

    /// Rewrites `jmp address <name+offset>` to name a label or a function.
    fn branch(&self, text: &str, within: &str, function: &mut Function) -> Option<String> {
        // On aarch64, GNU's adds the condition's other name: `b.ne 1c <f+0x1c> // b.any`.
        let text = text.split(" // ").next()?;
        let (text, target) = text.strip_suffix('>')?.rsplit_once(" <")?;
        let (text, _address) = text.rsplit_once([' ', ','])?;
        let (name, offset) = name_and_offset(target);
        Some(match self.functions.get(name) {
            Some(start) if name == within => format!("{text} .L{:x}", start.checked_add(offset)?),
            _ if offset == 0 => {
                let name = name.trim_end_matches("@plt");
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
            Some(hex_words(bytes, size))
        };
        let local = (self.symbols.iter())
            .find(|symbol| symbol.is_function && (symbol.section, symbol.value) == (name, offset));
        let name = local.map_or(name, |symbol| symbol.name);
        function.calls.push(name.into());
        constant().unwrap_or_else(|| name.into())
    }
}

/// A constant as 32-bit words, so that a change to it shows in a diff.
fn hex_words(bytes: &[u8], size: usize) -> String {
    let words = bytes[..size.min(bytes.len())].as_chunks().0.iter();
    let words = words.map(|word| format!("{:#010x}", u32::from_le_bytes(*word)));
    words.collect::<Vec<_>>().join(" ")
}
