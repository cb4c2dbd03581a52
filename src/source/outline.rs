//! A source without its functions' bodies, which declares the same types and compiles far sooner.

use super::lex::Lexer;
use super::token::{self, Token};

/// Empties each function's body, and leaves only the declaration of each kernel.
///
/// It goes by the braces that it can see, so the result may fail to compile.
pub(crate) fn without_bodies(text: &[u8]) -> Vec<u8> {
    let (mut lexer, mut out) = (Lexer::new(text), Vec::new());
    // Each branch of an `#if` starts from the position before it.
    let (mut position, mut before_branches) = (Position::default(), Vec::new());
    while !lexer.is_done() {
        let start = lexer.offset;
        let line = lexer.line();
        match line.directive {
            None => {
                position.copy(line.rest, &mut out);
                out.push(b'\n');
                continue;
            }
            Some(b"if" | b"ifdef" | b"ifndef") => before_branches.push(position.clone()),
            Some(b"else" | b"elif" | b"elifdef" | b"elifndef") => {
                position = before_branches.last().cloned().unwrap_or(position);
            }
            Some(b"endif") => drop(before_branches.pop()),
            // A loop's pragma is an error without its loop.
            Some(b"pragma") if position.in_body => continue,
            Some(_) => {}
        }
        out.extend(&text[start..lexer.offset]);
    }
    out
}

#[derive(Clone, Default)]
struct Position {
    /// How many braces and parentheses are open.
    depth: usize,
    in_body: bool,
    /// The outermost tokens of the declaration so far, with `(` for each group.
    declaration: Vec<Token>,
}

impl Position {
    fn copy(&mut self, line: &[u8], out: &mut Vec<u8>) {
        if self.in_body && memchr::memchr2(b'{', b'}', line).is_none() {
            return;
        }
        for token in token::split(line) {
            if self.in_body {
                self.depth = self.depth + usize::from(token.is("{")) - usize::from(token.is("}"));
                self.in_body = self.depth > 0;
            } else if self.depth == 0 && token.is("{") && self.is_function() {
                let is_kernel = self.has(&["kernel", "__kernel"]);
                out.extend(if is_kernel { &b";"[..] } else { b"{}" });
                (self.depth, self.in_body, self.declaration) = (1, true, Vec::new());
            } else {
                out.extend(token.spaced.then_some(b' '));
                out.extend(&token.text);
                self.advance(token);
            }
        }
    }

    fn advance(&mut self, token: Token) {
        match (self.depth, &token.text[..]) {
            (_, b")" | b"}") => self.depth = self.depth.saturating_sub(1),
            (0, b";") => self.declaration.clear(),
            (depth, text) => {
                self.depth += usize::from(matches!(text, b"(" | b"{"));
                self.declaration.extend((depth == 0).then_some(token));
            }
        }
    }

    fn has(&self, words: &[&str]) -> bool {
        (self.declaration.iter()).any(|token| words.iter().any(|word| token.is(word)))
    }

    /// Whether a brace here begins a function's body, and not a type's or an initialiser.
    fn is_function(&self) -> bool {
        let is_tag = |token: &Token| ["struct", "union", "enum"].iter().any(|tag| token.is(tag));
        let is_attributed_type = matches!(&self.declaration[..], [.., tag, _, _] if is_tag(tag));
        self.declaration.last().is_some_and(|last| last.is("("))
            && !is_attributed_type
            && !self.has(&["=", "typedef"])
    }
}

#[cfg(test)]
#[test]
fn types_and_directives_stay_and_bodies_go() {
    let source = "struct __attribute__((packed)) { int a; } constant s = (struct S){ 1 };\n\
        struct S f(void) { /* } */ if (1) { return \"}\"; }\n#define N 4\n#pragma unroll\n}\n\
        #if A\nkernel void k(int a) {\n#else\nkernel void k(long a) {\n#endif\nf(); }\ntypedef int t;";
    let outline = "struct __attribute__((packed)) { int a; } constant s = (struct S){ 1 };\n\
        struct S f(void){}\n#define N 4\n\n\
        #if A\nkernel void k(int a);\n#else\nkernel void k(long a);\n#endif\n\ntypedef int t;\n";
    assert_eq!(
        str::from_utf8(&without_bodies(source.as_bytes())),
        Ok(outline)
    );
}
