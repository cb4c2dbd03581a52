//! Expands macros without knowing which of their definitions is live.
//!
//! Only the compiler evaluates `#if`. So a few tokens are expanded once for each combination of
//! definitions, and each result comes with the assumptions under which it holds.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Arc;

use super::lex::word;
use super::token::{self, Token};

/// How many bytes of tokens one program may handle. What is left over stays undecided.
const FUEL: usize = 1 << 21;
/// How deeply macro calls may nest in each other's arguments.
const MAX_NESTING: usize = 64;

/// One `#define`.
pub(super) struct Definition {
    /// The index of its file.
    pub file: usize,
    /// Its index among that file's directives.
    pub directive: usize,
    /// All that follows `#define`.
    pub text: Arc<[u8]>,
    /// Whether it is one of the program's defines, with an absolute path for its value.
    pub is_path: bool,
}

/// Every definition of every macro, in live branches and dead ones.
pub(super) struct Macros {
    pub by_name: HashMap<Vec<u8>, Vec<Definition>>,
    fuel: Cell<usize>,
}

/// That a name has its definition of this index, or is not defined.
#[derive(Clone)]
pub(super) struct Assumption {
    pub name: Vec<u8>,
    pub definition: Option<usize>,
}

pub(super) struct Expansion {
    pub tokens: Vec<Token>,
    pub assumptions: Vec<Assumption>,
}

/// Whether a token is the operator `__has_include` or `__has_include_next`.
pub(super) fn is_has_include(token: &Token) -> bool {
    token.is("__has_include") || token.is("__has_include_next")
}

impl Macros {
    pub fn new() -> Self {
        Self {
            by_name: HashMap::new(),
            fuel: Cell::new(FUEL),
        }
    }

    pub fn add(&mut self, definition: Definition) {
        let name = word(&definition.text).0.to_vec();
        self.by_name.entry(name).or_default().push(definition);
    }

    pub fn definitions(&self, name: &[u8]) -> &[Definition] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    /// Takes fuel for some work, unless too little is left.
    pub fn spend(&self, amount: usize) -> Option<()> {
        let left = self.fuel.take().checked_sub(amount)?;
        self.fuel.set(left);
        Some(())
    }

    /// What the tokens can expand to. It leaves out results that are errors, or too odd to trust.
    pub fn expansions(&self, tokens: &[Token]) -> Vec<Expansion> {
        let (mut found, mut assumptions) = (Vec::new(), Vec::new());
        while self.spend(1).is_some() {
            let mut expander = Expander {
                macros: self,
                assumptions,
                active: Vec::new(),
            };
            let tokens = expander.expand(tokens, 0);
            assumptions = expander.assumptions;
            found.extend(tokens.map(|tokens| Expansion {
                tokens,
                assumptions: assumptions.clone(),
            }));
            // Backtrack to the last name that has an alternative. "Not defined" is tried last.
            while assumptions
                .pop_if(|last| last.definition.is_none())
                .is_some()
            {}
            let Some(last) = assumptions.last_mut() else {
                break;
            };
            let next = last.definition.map(|index| index + 1);
            last.definition = next.filter(|&next| next < self.definitions(&last.name).len());
        }
        found
    }
}

/// A definition, parsed.
struct Macro {
    /// `None` for an object-like macro. The last is `__VA_ARGS__` in a variadic one.
    parameters: Option<Vec<Token>>,
    body: Vec<Token>,
}

impl Macro {
    fn parse(definition: &Definition) -> Option<Self> {
        let mut body: Vec<_> = token::split(&definition.text).skip(1).collect();
        for token in &mut body {
            token.in_path = definition.is_path;
        }
        let mut parameters = None;
        if body
            .first()
            .is_some_and(|next| next.is("(") && !next.spaced)
        {
            let list: Vec<_> = body.drain(..token::parenthesised(&body)?).collect();
            let names = list[1..list.len() - 1].split(|token| token.is(","));
            let names = names
                .filter(|name| !name.is_empty())
                .map(|name| match name {
                    [dots] if dots.is("...") => Some(Token::new("__VA_ARGS__")),
                    [name] => Some(name.clone()),
                    _ => None,
                });
            parameters = Some(names.collect::<Option<_>>()?);
        }
        Some(Self { parameters, body })
    }
}

/// One expansion, which adds an assumption for each name that it has none for.
struct Expander<'a> {
    macros: &'a Macros,
    assumptions: Vec<Assumption>,
    /// The macros whose replacements are being read, outermost first.
    active: Vec<Vec<u8>>,
}

/// The tokens still to be read, last first. `None` marks the end of a macro's replacement.
type Pending = Vec<Option<Token>>;

impl<'a> Expander<'a> {
    fn expand(&mut self, tokens: &[Token], nesting: usize) -> Option<Vec<Token>> {
        let mut pending: Pending = tokens.iter().rev().cloned().map(Some).collect();
        let mut expanded = Vec::new();
        while let Some(token) = self.next(&mut pending) {
            self.macros
                .spend(1 + self.assumptions.len() + self.active.len())?;
            let Some(definition) = self.look_up(&token) else {
                expanded.push(token);
                continue;
            };
            // A macro that refers to itself has subtle rules, and no place in a header's name.
            if self.active.contains(&token.text) || nesting > MAX_NESTING {
                return None;
            }
            self.macros.spend(definition.text.len())?;
            let called = Macro::parse(definition)?;
            let is_call = (pending.iter().flatten().next_back()).is_some_and(|next| next.is("("));
            let arguments = match &called.parameters {
                Some(parameters) if is_call => self.arguments(parameters, &mut pending)?,
                Some(_) => {
                    expanded.push(token);
                    continue;
                }
                None => Vec::new(),
            };
            let mut replacement = self.substitute(&called, &arguments, nesting)?;
            if let Some(first) = replacement.first_mut() {
                first.spaced = token.spaced;
            }
            self.active.push(token.text);
            pending.push(None);
            pending.extend(replacement.into_iter().rev().map(Some));
        }
        Some(expanded)
    }

    fn next(&mut self, pending: &mut Pending) -> Option<Token> {
        while pending.pop_if(|next| next.is_none()).is_some() {
            self.active.pop();
        }
        pending.pop().flatten()
    }

    fn look_up(&mut self, token: &Token) -> Option<&'a Definition> {
        let definitions = self.macros.definitions(&token.text);
        // An assumption about a folder's name would tie the key to this machine.
        let is_folder = token.in_path && definitions.is_empty();
        if !token.is_identifier() || is_folder || is_has_include(token) {
            return None;
        }
        if let Some(known) = self.assumptions.iter().find(|a| a.name == token.text) {
            return definitions.get(known.definition?);
        }
        self.assumptions.push(Assumption {
            name: token.text.clone(),
            definition: definitions.first().map(|_| 0),
        });
        definitions.first()
    }

    /// Reads a call's arguments, from its opening parenthesis on.
    fn arguments(
        &mut self,
        parameters: &[Token],
        pending: &mut Pending,
    ) -> Option<Vec<Vec<Token>>> {
        let is_variadic = parameters.last().is_some_and(|last| last.is("__VA_ARGS__"));
        let (mut arguments, mut depth) = (vec![Vec::new()], 0);
        self.next(pending);
        loop {
            let token = self.next(pending)?;
            self.macros.spend(token.text.len())?;
            depth += i32::from(token.is("(")) - i32::from(token.is(")"));
            let takes_rest = is_variadic && arguments.len() == parameters.len();
            match depth {
                -1 => break,
                0 if token.is(",") && !takes_rest => arguments.push(Vec::new()),
                _ => arguments.last_mut()?.push(token),
            }
        }
        if parameters.is_empty() {
            arguments.pop_if(|only| only.is_empty());
        }
        (arguments.len() == parameters.len()).then_some(arguments)
    }

    /// A macro's body with its arguments put in, and with `#` and `##` applied.
    fn substitute(
        &mut self,
        called: &Macro,
        arguments: &[Vec<Token>],
        nesting: usize,
    ) -> Option<Vec<Token>> {
        let is_paste = |token: &Token| token.is("##") || token.is("%:%:");
        let argument = |name: &Token| {
            let mut parameters = called.parameters.iter().flatten();
            Some(&arguments[parameters.position(|own| own.text == name.text)?])
        };
        let mut result: Vec<Token> = Vec::new();
        let mut body = called.body.iter().peekable();
        // Whether the last operand has given any tokens, for `##` to add to.
        let mut has_left = false;
        while let Some(mut token) = body.next() {
            let is_pasted = is_paste(token);
            if is_pasted {
                token = body.next()?;
            }
            let is_operand = is_pasted || body.peek().is_some_and(|next| is_paste(next));
            let mut tokens = match argument(token) {
                Some(argument) if is_operand => argument.clone(),
                Some(argument) => self.expand(argument, nesting + 1)?,
                None if called.parameters.is_some() && (token.is("#") || token.is("%:")) => {
                    vec![stringify(argument(body.next()?)?)?]
                }
                None => vec![token.clone()],
            };
            let size: usize = tokens.iter().map(|token| token.text.len()).sum();
            self.macros.spend(size + arguments.len())?;
            if let Some(first) = tokens.first_mut() {
                first.spaced = token.spaced;
            }
            if is_pasted && has_left {
                let left = result.last_mut()?;
                left.text
                    .extend(tokens.drain(..tokens.len().min(1)).flat_map(|t| t.text));
                self.macros.spend(left.text.len())?;
                // After a comma, `##` is an extension that may remove it.
                if left.is(",") || token::split(&left.text).count() != 1 {
                    return None;
                }
            } else {
                has_left = !tokens.is_empty();
            }
            result.extend(tokens);
        }
        Some(result)
    }
}

/// Applies `#`, unless the result would need escapes, which no header's name has.
fn stringify(tokens: &[Token]) -> Option<Token> {
    let text = token::join(tokens);
    (!text.contains(&b'"')).then(|| Token::new([b"\"", &text[..], b"\""].concat()))
}
