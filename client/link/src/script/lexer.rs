//! A cursor over a linker script. Which bytes make up a word depends on where it stands.

pub(super) type Result<T> = std::result::Result<T, SyntaxError>;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct SyntaxError {
    line: usize,
    problem: &'static str,
}

/// Whether a byte may be part of a file's name or a pattern.
pub(super) fn is_in_name(byte: u8) -> bool {
    !byte.is_ascii_whitespace() && !b"(){};\"".contains(&byte)
}

/// Whether a byte may be part of a symbol, a keyword or a number.
pub(super) fn is_in_symbol(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_.$".contains(&byte) || !byte.is_ascii()
}

#[derive(Clone)]
pub(super) struct Lexer<'a> {
    text: &'a [u8],
    rest: &'a [u8],
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a [u8]) -> Self {
        Self { text, rest: text }
    }

    /// The next byte that is neither white space nor part of a comment.
    pub(super) fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            self.rest = self.rest.trim_ascii_start();
            self.rest = match self.rest {
                [b'/', b'*', comment @ ..] => {
                    let end = comment.windows(2).position(|pair| pair == b"*/");
                    &comment[end.ok_or_else(|| self.error("a comment is never closed"))? + 2..]
                }
                [b'#', ..] => &self.rest[self.rest_of_line().len()..],
                rest => return Ok(rest.first().copied()),
            };
        }
    }

    /// Passes over the byte that [`Self::peek`] gave.
    pub(super) fn advance(&mut self) {
        self.rest = self.rest.get(1..).unwrap_or_default();
    }

    /// Passes over `expected`, if it comes next.
    pub(super) fn eat(&mut self, expected: &[u8]) -> Result<bool> {
        self.peek()?;
        let rest = self.rest.strip_prefix(expected);
        self.rest = rest.unwrap_or(self.rest);
        Ok(rest.is_some())
    }

    pub(super) fn eat_assignment_operator(&mut self) -> Result<bool> {
        for operator in ["=", "+=", "-=", "*=", "/=", "<<=", ">>=", "&=", "|=", "^="] {
            if self.eat(operator.as_bytes())? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The text in quotes that comes next, or else the bytes that `belong`, if there are any.
    pub(super) fn take(&mut self, belong: impl Fn(u8) -> bool) -> Result<Option<&'a [u8]>> {
        if self.eat(b"\"")? {
            let end = self.rest.iter().position(|&byte| byte == b'"');
            let end = end.ok_or_else(|| self.error("a quote is never closed"))?;
            let quoted = &self.rest[..end];
            self.rest = &self.rest[end + 1..];
            return Ok(Some(quoted));
        }
        let length = self.rest.iter().take_while(|&&byte| belong(byte)).count();
        let word;
        (word, self.rest) = self.rest.split_at(length);
        Ok(Some(word).filter(|word| !word.is_empty()))
    }

    pub(super) fn expect(&mut self, expected: &[u8], problem: &'static str) -> Result<()> {
        let found = self.eat(expected)?.then_some(());
        found.ok_or_else(|| self.error(problem))
    }

    pub(super) fn open(&mut self) -> Result<()> {
        self.expect(b"(", "expected `(`")
    }

    pub(super) fn close(&mut self) -> Result<()> {
        self.expect(b")", "expected `)`")
    }

    /// Passes over the bracket that comes next, and all up to the one that closes it.
    pub(super) fn pass_over_block(&mut self) -> Result<()> {
        let mut closers = Vec::new();
        loop {
            if self.take(is_in_name)?.is_some() {
                continue;
            }
            match self.peek()? {
                None => return Err(self.error("a bracket is never closed")),
                Some(b'(') => closers.push(b')'),
                Some(b'{') => closers.push(b'}'),
                Some(closer @ (b')' | b'}')) if closers.pop() != Some(closer) => {
                    return Err(self.error("a bracket closes nothing"));
                }
                Some(_) => {}
            }
            self.advance();
            if closers.is_empty() {
                return Ok(());
            }
        }
    }

    pub(super) fn rest_of_line(&self) -> &'a [u8] {
        let mut lines = self.rest.split(|byte| b"\r\n".contains(byte));
        lines.next().unwrap_or_default()
    }

    pub(super) fn error(&self, problem: &'static str) -> SyntaxError {
        let read = &self.text[..self.text.len() - self.rest.len()];
        let line = read.split(|&byte| byte == b'\n').count();
        SyntaxError { line, problem }
    }
}
