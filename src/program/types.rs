//! Asks the compiler what the typedefs and structs in kernels' signatures are.
//!
//! Drivers give only a type's name. So the program is compiled once more, without its functions'
//! bodies and with the questions of `types.cl` after it.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

use memchr::memmem;

use crate::compiler::{Input, Job, Output, Target};
use crate::signature::{Kind, Param, Resolved, Signature};
use crate::source;

const SCALARS: [&str; 12] = [
    "char", "char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float", "double",
    "half",
];
const KERNEL: &str = "oclkit_types_";
/// Every device takes at least 1,024 bytes of arguments.
const QUESTIONS_PER_KERNEL: usize = 100;

/// A device's compiler.
pub(super) struct Compiler<'a> {
    /// Builds a job, and gives its kernels if it builds.
    pub compile: &'a dyn Fn(Job) -> Option<Vec<Signature>>,
    /// See [`Toolchain::no_built_ins_options`](crate::vendor::Toolchain::no_built_ins_options).
    pub no_built_ins_options: &'a [&'a str],
}

/// A type to ask about.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Question {
    /// An identifier, perhaps after `struct`, `union` or `enum`.
    name: String,
    /// Whether the name stands for a pointer, so that what it points to is wanted.
    is_pointer: bool,
}

impl Question {
    fn about(param: &Param) -> Option<Self> {
        let is_pointer = match param.kind {
            Kind::Global | Kind::Constant | Kind::Local => !param.type_name.ends_with('*'),
            Kind::Value | Kind::Pipe => false,
            Kind::Image | Kind::Unknown => return None,
        };
        let name = (param.type_name.strip_suffix('*')).map_or(&*param.type_name, str::trim_end);
        let word = match name.split_once(' ') {
            Some(("struct" | "union" | "enum", tag)) => tag,
            _ => name,
        };
        let stem = ["16", "2", "3", "4", "8"]
            .iter()
            .find_map(|width| name.strip_suffix(width));
        let is_built_in = SCALARS.contains(&stem.unwrap_or(name))
            || matches!(name, "" | "void" | "sampler_t" | "queue_t");
        let is_identifier = word
            .chars()
            .all(|c| c.is_alphanumeric() || "_$".contains(c));
        (is_identifier && !is_built_in).then(|| Self {
            name: name.into(),
            is_pointer,
        })
    }

    fn identifier(&self) -> &str {
        self.name.rsplit(' ').next().unwrap_or(&self.name)
    }
}

/// Whether a kernel takes a type that only the compiler knows.
pub(super) fn has_questions(kernel: &Signature) -> bool {
    kernel.params.iter().any(|p| Question::about(p).is_some())
}

/// Fills in [`Param::resolved`] for the kernels that the job built, as far as the compiler tells.
pub(super) fn resolve(job: &Job, kernels: &mut [Signature], compiler: &Compiler) {
    let sources = source_jobs(job);
    for source in &sources {
        // Two objects can give one name to different types, so each answers for its own kernels.
        let has = |text: &str| sources.len() == 1 || mentions(source, text);
        let is_own = |call: String| has(&call) || !sources.iter().any(|job| mentions(job, &call));
        let own = (kernels.iter_mut()).filter(|kernel| is_own(format!(" {}(", kernel.name)));
        let open: Vec<_> = (own.flat_map(|kernel| &mut kernel.params))
            .filter(|param| param.resolved.is_none())
            .filter_map(|param| Some((Question::about(param)?, param)))
            .filter(|(question, _)| has(question.identifier()))
            .collect();
        let questions = BTreeSet::from_iter(open.iter().map(|(question, _)| question.clone()));
        let answers = answer(source, &Vec::from_iter(questions), compiler);
        for (question, param) in open {
            param.resolved = answers.get(&question).cloned();
        }
    }
}

/// The job and all that it links, as far as they have source.
fn source_jobs(job: &Job) -> Vec<&Job> {
    let own = matches!(job.input, Input::Source { .. }).then_some(job);
    let linked = job.linked.iter().flat_map(|l| source_jobs(&l.job));
    own.into_iter().chain(linked).collect()
}

fn mentions(job: &Job, word: &str) -> bool {
    let Input::Source { text, headers } = &job.input else {
        return false;
    };
    let mut texts = headers.iter().map(|(_, text)| text).chain([text]);
    // Where the compiler reads the files itself, the text does not show what they hold.
    headers.is_empty() && memmem::find(text, b"\n#include ").is_some()
        || texts.any(|text| memmem::find(text, word.as_bytes()).is_some())
}

type Answers = HashMap<Question, Resolved>;

fn answer(job: &Job, questions: &[Question], compiler: &Compiler) -> Answers {
    if questions.is_empty() {
        return Answers::new();
    }
    let mut outline = job.clone();
    if let Input::Source { text, headers } = &mut outline.input {
        for text in headers.iter_mut().map(|(_, text)| text).chain([text]) {
            *text = source::without_bodies(text);
        }
    }
    (outline.flags).extend(
        compiler
            .no_built_ins_options
            .iter()
            .map(|&option| option.into()),
    );
    let ask_outline = |questions: &_| ask(&outline, questions, compiler);
    let ask_whole = |questions: &_| ask(job, questions, compiler);
    ask_outline(questions).unwrap_or_else(|| match ask_outline(&[]) {
        Some(_) => bisect(questions, &ask_outline),
        // Macros can hide a brace from the outline.
        None => ask_whole(questions).unwrap_or_else(|| bisect(questions, &ask_whole)),
    })
}

/// Gets what answers there are, after some question has failed, as for an incomplete struct.
fn bisect(questions: &[Question], ask: &dyn Fn(&[Question]) -> Option<Answers>) -> Answers {
    if questions.len() < 2 {
        return Answers::new();
    }
    let halves = questions.chunks(questions.len().div_ceil(2));
    (halves.flat_map(|half| ask(half).unwrap_or_else(|| bisect(half, ask)))).collect()
}

fn ask(job: &Job, questions: &[Question], compiler: &Compiler) -> Option<Answers> {
    const QUIET: &[u8] = b"#pragma clang diagnostic ignored \"-Weverything\"\n";
    let Input::Source { text, headers } = &job.input else {
        return None;
    };
    let input = Input::Source {
        text: [QUIET, text, b"\n", probe(questions).as_bytes()].concat(),
        headers: headers.clone(),
    };
    let flags = job.flags.iter().filter(|&flag| flag != "-Werror").cloned();
    let kernels = (compiler.compile)(Job {
        target: Target::Executable,
        input,
        flags: flags.collect(),
        link_flags: Vec::new(),
        linked: Vec::new(),
        bypass_own_cache: job.bypass_own_cache,
        output: Output::Program,
    })?;
    let chunks = questions.chunks(QUESTIONS_PER_KERNEL).enumerate();
    let answers = chunks.flat_map(|(number, questions)| {
        let kernel = kernels
            .iter()
            .find(|k| k.name == format!("{KERNEL}{number}"));
        let params = kernel.into_iter().flat_map(|kernel| &kernel.params);
        (questions.iter().zip(params))
            .filter_map(|(question, param)| Some((question.clone(), parse(&param.type_name)?)))
    });
    Some(answers.collect())
}

fn probe(questions: &[Question]) -> String {
    let mut text = String::from(include_str!("types.cl"));
    for (index, question @ Question { name, is_pointer }) in questions.iter().enumerate() {
        let expression = if *is_pointer {
            &format!("*({name})0")
        } else {
            name
        };
        let _ = writeln!(text, "#undef {}", question.identifier());
        let _ = writeln!(
            text,
            "typedef __typeof__({expression}) oclkit_type_{index};"
        );
    }
    let argument = |index| format!("OCLKIT_ANSWER(oclkit_{index}, oclkit_type_{index})");
    let arguments: Vec<_> = (0..questions.len()).map(argument).collect();
    for (number, chunk) in arguments.chunks(QUESTIONS_PER_KERNEL).enumerate() {
        let _ = writeln!(
            text,
            "__kernel void {KERNEL}{number}({}) {{}}",
            chunk.join(", ")
        );
    }
    text
}

/// Reads `char[17][16][293]*`.
fn parse(type_name: &str) -> Option<Resolved> {
    let mut dimensions = type_name.split(['[', ']']).flat_map(str::parse::<u64>);
    let (size, align, code) = (dimensions.next()?, dimensions.next()?, dimensions.next()?);
    let code = code.checked_sub(1)? as usize;
    let scalar = SCALARS.get(code / 32)?;
    Some(Resolved {
        size: size.checked_sub(1)?,
        align,
        number: match code % 32 {
            0 => None,
            1 => Some(scalar.to_string()),
            width => Some(format!("{scalar}{width}")),
        },
    })
}
