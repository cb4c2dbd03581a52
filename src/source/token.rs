//! The preprocessing tokens of one logical line.

use super::lex::is_word;

#[derive(Clone, Debug)]
pub(super) struct Token {
    pub text: Vec<u8>,
    /// Whether a blank comes before it.
    pub spaced: bool,
    /// Whether it is part of a define whose value is an absolute path.
    pub in_path: bool,
}

impl Token {
    pub fn new(text: impl Into<Vec<u8>>) -> Self {
        Self {
            text: text.into(),
            spaced: false,
            in_path: false,
        }
    }

    pub fn is(&self, text: &str) -> bool {
        self.text == text.as_bytes()
    }

    pub fn is_identifier(&self) -> bool {
        is_word(self.text[0]) && !self.text[0].is_ascii_digit()
    }
}

/// Splits a line that has no comments. Most operators become one token for each character.
pub(super) fn split(mut line: &[u8]) -> impl Iterator<Item = Token> {
    std::iter::from_fn(move || {
        let start = Some(line.trim_ascii_start()).filter(|start| !start.is_empty())?;
        let (spaced, text) = (start.len() < line.len(), &start[..length(start)]);
        line = &start[text.len()..];
        Some(Token {
            spaced,
            ..Token::new(text)
        })
    })
}

fn length(text: &[u8]) -> usize {
    let until = |is_end: &mut dyn FnMut(u8, u8) -> bool| {
        let end = text.windows(2).position(|pair| is_end(pair[0], pair[1]));
        end.map_or(text.len(), |end| end + 1)
    };
    match *text {
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => until(&mut |last, next| {
            let is_sign = b"eEpP".contains(&last) && b"+-".contains(&next);
            !is_word(next) && next != b'.' && !is_sign
        }),
        [first, ..] if is_word(first) => until(&mut |_, next| !is_word(next)),
        [quote @ (b'"' | b'\''), ..] => {
            let mut escaped = false;
            let inside = until(&mut |last, next| {
                escaped = last == b'\\' && !escaped;
                next == quote && !escaped
            });
            text.len().min(inside + 1)
        }
        [b'%', b':', b'%', b':', ..] => 4,
        [b'.', b'.', b'.', ..] => 3,
        [b'#', b'#', ..] | [b'%', b':', ..] => 2,
        _ => 1,
    }
}

/// Spells tokens out, with one space wherever there were blanks between them.
pub(super) fn join(tokens: &[Token]) -> Vec<u8> {
    let mut text = Vec::new();
    for token in tokens {
        if token.spaced && !text.is_empty() {
            text.push(b' ');
        }
        text.extend_from_slice(&token.text);
    }
    text
}

/// How many tokens there are from an opening parenthesis to its match, if they start with one.
pub(super) fn parenthesised(tokens: &[Token]) -> Option<usize> {
    tokens.first().filter(|first| first.is("("))?;
    let mut depth = 0;
    let close = tokens.iter().position(|token| {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        depth == 0
    })?;
    Some(close + 1)
}
