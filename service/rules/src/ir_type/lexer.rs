//! The tokens of a type in IR text.

use std::borrow::Cow;
use std::str::FromStr;

use super::TypeError;

pub(super) struct Lexer<'a> {
    text: &'a [u8],
    /// The end of the last token taken.
    at: usize,
}

/// What follows a `%`. To LLVM, `%0` and `%"0"` are different types.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Name {
    Numbered(u32),
    Spelled(Box<[u8]>),
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0 }
    }

    pub(super) fn taken(&self) -> usize {
        self.at
    }

    /// An error at the next token.
    pub(super) fn error(&self, problem: impl Into<Cow<'static, str>>) -> TypeError {
        TypeError {
            offset: self.text.len() - self.ahead().len(),
            problem: problem.into(),
        }
    }

    /// The text from the next token on.
    pub(super) fn ahead(&self) -> &'a [u8] {
        let mut rest = &self.text[self.at..];
        loop {
            let blank = match rest {
                [b' ' | b'\t' | b'\n' | b'\r', ..] => 1,
                [b';', ..] => memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len()),
                [b'/', b'*', comment @ ..] => match memchr::memmem::find(comment, b"*/") {
                    Some(length) => length + 4,
                    None => return rest,
                },
                _ => return rest,
            };
            rest = &rest[blank..];
        }
    }

    /// Takes the first `length` bytes of `ahead`.
    fn take(&mut self, ahead: &'a [u8], length: usize) -> &'a [u8] {
        self.at = self.text.len() - ahead.len() + length;
        &ahead[..length]
    }

    fn take_while(&mut self, accept: fn(&u8) -> bool) -> &'a [u8] {
        let ahead = self.ahead();
        self.take(ahead, run(ahead, accept))
    }

    pub(super) fn eat(&mut self, punctuation: &str) -> bool {
        let ahead = self.ahead();
        let found = ahead.starts_with(punctuation.as_bytes());
        if found {
            self.take(ahead, punctuation.len());
        }
        found
    }

    pub(super) fn expect(&mut self, punctuation: &str) -> Result<(), TypeError> {
        if self.eat(punctuation) {
            return Ok(());
        }
        Err(self.error(format!("expected '{punctuation}'")))
    }

    pub(super) fn peek_word(&self) -> &'a [u8] {
        let ahead = self.ahead();
        &ahead[..run(ahead, is_in_word)]
    }

    pub(super) fn skip_word(&mut self) {
        self.take_while(is_in_word);
    }

    pub(super) fn eat_word(&mut self, word: &str) -> bool {
        self.peek_word() == word.as_bytes() && self.eat(word)
    }

    pub(super) fn number<N: FromStr>(&mut self) -> Result<N, TypeError> {
        let ahead = self.ahead();
        let length = run(ahead, u8::is_ascii_digit);
        match decimal(&ahead[..length]) {
            Some(number) => {
                self.take(ahead, length);
                Ok(number)
            }
            None if length == 0 => Err(self.error("expected a number")),
            None => Err(self.error("the number is too large")),
        }
    }

    /// A quoted string, with its escapes undone.
    pub(super) fn string(&mut self) -> Result<Vec<u8>, TypeError> {
        self.expect("\"")?;
        let rest = &self.text[self.at..];
        let Some(length) = memchr::memchr(b'"', rest) else {
            return Err(self.error("the string has no closing quote"));
        };
        self.at += length + 1;
        Ok(unescape(&rest[..length]))
    }

    pub(super) fn name(&mut self) -> Result<Name, TypeError> {
        self.expect("%")?;
        match self.text.get(self.at) {
            Some(b'"') => Ok(Name::Spelled(self.string()?.into())),
            Some(b'0'..=b'9') => self.number().map(Name::Numbered),
            Some(byte) if is_in_name(byte) => Ok(Name::Spelled(self.take_while(is_in_name).into())),
            _ => Err(self.error("expected a name after '%'")),
        }
    }
}

fn run(text: &[u8], accept: fn(&u8) -> bool) -> usize {
    text.iter().take_while(|byte| accept(byte)).count()
}

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

/// Whether a name with this byte can do without quotes.
pub(super) fn is_in_name(byte: &u8) -> bool {
    is_in_word(byte) || b"-$.".contains(byte)
}

pub(super) fn decimal<N: FromStr>(digits: &[u8]) -> Option<N> {
    str::from_utf8(digits).ok()?.parse().ok()
}

fn unescape(mut escaped: &[u8]) -> Vec<u8> {
    let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
    let mut plain = Vec::with_capacity(escaped.len());
    loop {
        let (byte, length) = match *escaped {
            [] => return plain,
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] => match (digit(high), digit(low)) {
                (Some(high), Some(low)) => (high << 4 | low, 3),
                _ => (b'\\', 1),
            },
            [byte, ..] => (byte, 1),
        };
        plain.push(byte);
        escaped = &escaped[length..];
    }
}
