//! What Mesa's driver for Radeons prints as it compiles: for each copy of a kernel its NIR,
//! its machine code and its figures. No binary of rusticl's holds that code.

use super::amdgpu::SYNTAX;
use crate::dump::data::Dump;
use crate::dump::listing::{Function, Functions, Line, Listing, collapse_spaces};

const GENERAL_REMARK: &str =
    "This copy runs a launch that has a global offset, or that is too large for the other.";

impl Dump {
    /// Replaces the listings with the machine code that the compiler has printed.
    pub(crate) fn add_printed_code(&mut self, text: &str) {
        let shaders: Vec<_> = text.split("\ndecl_function ").filter_map(parse).collect();
        if shaders.is_empty() {
            self.note("there is no machine code: the driver printed none".into());
        }
        let mut previous = None;
        for shader in shaders {
            let is_second = previous.replace(shader.name) == Some(shader.name);
            let Some(kernel) = self.kernels.iter_mut().find(|k| k.name == shader.name) else {
                continue;
            };
            kernel.registers = shader.figure("VGPRS: ");
            kernel.spill_bytes = (shader.figure("Spilled VGPRs: ")).and_then(|n| n.checked_mul(4));
            let earlier = std::mem::replace(&mut kernel.listing, shader.listing());
            // rusticl compiles a general copy first, and then one for ordinary launches.
            if let Some(mut general) = earlier.filter(|_| is_second) {
                general.remarks = vec![GENERAL_REMARK.into()];
                kernel.variants.insert("general".into(), general);
            }
        }
    }
}

struct Shader<'a> {
    name: &'a str,
    code: &'a str,
    figures: &'a str,
}

/// Reads the text from a function's name on, if the function is a kernel.
fn parse(text: &str) -> Option<Shader<'_>> {
    let name = text.split(' ').next()?;
    let (_, rest) = text.split_once("disassembly:\n")?;
    let (code, figures) = rest.split_once("*** SHADER STATS ***")?;
    Some(Shader {
        name: name.strip_prefix("__wrapped_").unwrap_or(name),
        code,
        figures,
    })
}

impl Shader<'_> {
    fn figure(&self, heading: &str) -> Option<u64> {
        let mut lines = self.figures.lines();
        lines.find_map(|line| line.strip_prefix(heading)?.parse().ok())
    }

    fn listing(&self) -> Option<Listing> {
        let lines = self.code.lines().filter_map(|line| {
            // The encoding follows as a comment.
            let text = collapse_spaces(line.split(';').next()?);
            match text.strip_suffix(':') {
                Some(label) => Some(Line::Label(label.into())),
                None => (!text.is_empty()).then_some(Line::Instruction(text)),
            }
        });
        let function = Function {
            lines: lines.collect(),
            calls: Vec::new(),
        };
        let functions = Functions::from([(self.name.into(), function)]);
        Listing::new(&SYNTAX, &functions, &[self.name])
    }
}
