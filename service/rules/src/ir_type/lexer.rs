//! The tokens of IR text, and a fast way over bracketed parts.

use std::borrow::Cow;
use std::fmt::Display;

use memchr::{memchr, memchr_iter, memchr2, memchr3, memmem};

/// Why some text is not IR.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct SyntaxError {
    /// The number of bytes before the fault.
    pub offset: usize,
    /// Lines count from 1.
    pub line: usize,
    problem: Box<str>,
}

/// The error is boxed, so that the results of the lexer's small functions fit in registers.
pub type Lexed<T> = Result<T, Box<SyntaxError>>;

/// Names are without their sigil, and strings without their quotes; both are still escaped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Token<'a> {
    /// A keyword or a number.
    Word(&'a [u8]),
    String(&'a [u8]),
    /// `@name`
    Global(Name<'a>),
    /// `%name`
    Local(Name<'a>),
    /// `!name` or `!7`; empty for the `!` before a tuple or a string.
    Metadata(&'a [u8]),
    /// `#7`
    AttributeGroup(&'a [u8]),
    /// `$name`
    Comdat(Name<'a>),
    /// `^7`
    SummaryEntry,
    Mark(u8),
    End,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Name<'a> {
    text: &'a [u8],
    is_quoted: bool,
}

/// All spellings of one name have the same identity. To LLVM, `%0` and `%"0"` differ.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Identity<'a> {
    Numbered(u64),
    Named(Cow<'a, [u8]>),
}

impl Identity<'_> {
    /// The name or the number, without a sigil.
    pub fn to_text(&self) -> String {
        match self {
            Self::Numbered(number) => number.to_string(),
            Self::Named(name) => String::from_utf8_lossy(name).into_owned(),
        }
    }

    pub(super) fn into_owned(self) -> Identity<'static> {
        match self {
            Self::Numbered(number) => Identity::Numbered(number),
            Self::Named(name) => Identity::Named(name.into_owned().into()),
        }
    }
}

impl<'a> Name<'a> {
    pub fn identity(self) -> Identity<'a> {
        if self.is_quoted {
            Identity::Named(unescape(self.text))
        } else if let Some(number) = decimal(self.text) {
            Identity::Numbered(number)
        } else {
            Identity::Named(self.text.into())
        }
    }

    /// The spelling is empty for a value that has only a number.
    pub fn spelling(self) -> Cow<'a, [u8]> {
        match self.identity() {
            Identity::Named(name) => name,
            Identity::Numbered(_) => Cow::default(),
        }
    }
}

const IN_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] =
            byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-' | b'+' | b'$');
        byte += 1;
    }
    table
};

#[derive(Clone, Copy)]
pub struct Lexer<'a> {
    text: &'a [u8],
    at: usize,
    token_start: usize,
    /// No comment begins between `at` and here.
    horizon: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8], at: usize) -> Self {
        Self {
            text,
            at,
            token_start: at,
            horizon: at,
        }
    }

    pub fn position(&self) -> usize {
        self.at
    }

    /// Where the last token began.
    pub fn token_start(&self) -> usize {
        self.token_start
    }

    #[inline]
    fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    /// The text from the next token on.
    #[inline]
    pub(super) fn ahead(mut self) -> &'a [u8] {
        // A comment that is never closed is left for the next read to refuse.
        self.peek().ok();
        self.rest()
    }

    /// The word that comes next, if one does.
    pub(super) fn word_ahead(mut self) -> &'a [u8] {
        self.peek().map(|_| self.word()).unwrap_or_default()
    }

    #[expect(clippy::should_implement_trait, reason = "the end is a token too")]
    #[inline]
    pub fn next(&mut self) -> Lexed<Token<'a>> {
        let first = self.peek()?;
        self.token_start = self.at;
        let Some(first) = first else {
            return Ok(Token::End);
        };
        if first != b'$' && IN_WORD[usize::from(first)] {
            return Ok(Token::Word(self.word()));
        }
        self.at += 1;
        Ok(match first {
            b'!' => Token::Metadata(self.metadata_name()),
            b'"' => Token::String(self.string()?),
            b'@' => Token::Global(self.name()?),
            b'%' => Token::Local(self.name()?),
            b'#' => Token::AttributeGroup(self.word()),
            b'$' => Token::Comdat(self.name()?),
            b'^' => self.name().map(|_| Token::SummaryEntry)?,
            b'=' | b',' | b'*' | b':' | b'|' => Token::Mark(first),
            b'(' | b')' | b'[' | b']' | b'{' | b'}' | b'<' | b'>' => Token::Mark(first),
            _ => return Err(self.error(format_args!("unexpected '{}'", first.escape_ascii()))),
        })
    }

    /// The next token; for an opening bracket, it also skips to the end of what that opens.
    #[inline]
    pub fn next_whole(&mut self) -> Lexed<Token<'a>> {
        let token = self.next()?;
        if let Token::Mark(open @ (b'(' | b'[' | b'{' | b'<')) = token {
            self.skip_brackets(open, |_, _| Ok(()))?;
        }
        Ok(token)
    }

    /// The first byte of the next token.
    #[inline]
    pub fn peek(&mut self) -> Lexed<Option<u8>> {
        loop {
            match self.text.get(self.at) {
                Some(b' ' | b'\n' | b'\t' | b'\r') => self.at += 1,
                Some(b';' | b'/') if self.skip_comment()? => {}
                other => return Ok(other.copied()),
            }
        }
    }

    /// Takes `mark` if it comes next.
    #[inline]
    pub fn eat(&mut self, mark: u8) -> Lexed<bool> {
        let is_next = self.peek()? == Some(mark);
        self.at += usize::from(is_next);
        Ok(is_next)
    }

    /// Takes `word` if it comes next.
    #[inline]
    pub fn eat_word(&mut self, word: &[u8]) -> bool {
        let after = self.ahead().strip_prefix(word);
        let after = after.filter(|after| !after.first().is_some_and(is_in_word));
        after
            .inspect(|after| self.at = self.text.len() - after.len())
            .is_some()
    }

    /// Takes the digits that come next. Letters may follow them, as in `[4x i8]`.
    pub(super) fn number<N: TryFrom<u64>>(&mut self) -> Lexed<N> {
        self.peek()?;
        self.token_start = self.at;
        match self.take_while(u8::is_ascii_digit) {
            [] => Err(self.error("expected a number")),
            digits => decimal(digits)
                .and_then(|number| number.try_into().ok())
                .ok_or_else(|| self.error("the number is too large")),
        }
    }

    #[inline]
    pub fn expect(&mut self, mark: u8) -> Lexed<()> {
        if self.eat(mark)? {
            self.token_start = self.at - 1;
            return Ok(());
        }
        self.next()?;
        Err(self.expected(format_args!("'{}'", char::from(mark))))
    }

    /// The name of the next token, which must be metadata.
    #[inline]
    pub fn expect_metadata(&mut self) -> Lexed<&'a [u8]> {
        if self.eat(b'!')? {
            self.token_start = self.at - 1;
            return Ok(self.metadata_name());
        }
        self.next()?;
        Err(self.expected("metadata"))
    }

    /// The next token's value, which must be a string.
    pub fn expect_string(&mut self) -> Lexed<Cow<'a, [u8]>> {
        match self.next()? {
            Token::String(escaped) => Ok(unescape(escaped)),
            _ => Err(self.expected("a string")),
        }
    }

    /// Skips past the bracket that matches `open`, which was the last token, and shows each string
    /// on the way to `on_string`. This is where nearly all of a file is passed over.
    pub fn skip_brackets(
        &mut self,
        open: u8,
        mut on_string: impl FnMut(&mut Self, &'a [u8]) -> Lexed<()>,
    ) -> Lexed<()> {
        let close = match open {
            b'(' => b')',
            b'[' => b']',
            b'{' => b'}',
            _ => b'>',
        };
        let (opened_at, mut depth) = (self.token_start, 1usize);
        while depth > 0 {
            let clear = self.before_next_comment();
            self.at += memchr3(open, close, b'"', clear).unwrap_or(clear.len());
            let Some(&found) = self.text.get(self.at) else {
                let problem = format_args!("this '{}' is never closed", char::from(open));
                return Err(self.error_at(opened_at, problem));
            };
            if matches!(found, b';' | b'/') && self.skip_comment()? {
                continue;
            }
            self.at += 1;
            depth = depth + usize::from(found == open) - usize::from(found == close);
            if found == b'"' {
                let string = self.string()?;
                on_string(self, string)?;
            }
        }
        Ok(())
    }

    /// Some text from here on that has no comment in it.
    #[inline]
    fn before_next_comment(&mut self) -> &'a [u8] {
        // Short enough to stay in the processor's cache for the second search.
        const LOOKAHEAD: usize = 4096;
        if self.horizon <= self.at {
            let ahead = self.rest().get(..LOOKAHEAD).unwrap_or(self.rest());
            self.horizon = self.at + memchr2(b';', b'/', ahead).unwrap_or(ahead.len());
        }
        &self.text[self.at..self.horizon]
    }

    #[inline]
    fn skip_comment(&mut self) -> Lexed<bool> {
        self.at += match self.rest() {
            line @ [b';', ..] => memchr2(b'\n', b'\r', line).unwrap_or(line.len()),
            [b'/', b'*', comment @ ..] => match memmem::find(comment, b"*/") {
                Some(length) => length + "/**/".len(),
                None => return Err(self.error_at(self.at, "this comment is never closed")),
            },
            _ => return Ok(false),
        };
        Ok(true)
    }

    #[inline]
    fn take_while(&mut self, belongs: impl Fn(&u8) -> bool) -> &'a [u8] {
        let rest = self.rest();
        let length = rest.iter().position(|byte| !belongs(byte));
        let taken = &rest[..length.unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    #[inline]
    fn word(&mut self) -> &'a [u8] {
        self.take_while(is_in_word)
    }

    #[inline]
    fn metadata_name(&mut self) -> &'a [u8] {
        self.take_while(|byte| is_in_word(byte) || *byte == b'\\')
    }

    /// What follows an opening quote. A quote within a string is always written `\22`.
    #[inline]
    fn string(&mut self) -> Lexed<&'a [u8]> {
        let rest = self.rest();
        let Some(length) = memchr(b'"', rest) else {
            return Err(self.error_at(self.at, "this string is never closed"));
        };
        self.at += length + 1;
        Ok(&rest[..length])
    }

    #[inline]
    fn name(&mut self) -> Lexed<Name<'a>> {
        let is_quoted = self.rest().starts_with(b"\"");
        self.at += usize::from(is_quoted);
        let text = if is_quoted {
            self.string()?
        } else {
            self.word()
        };
        if text.is_empty() && !is_quoted {
            return Err(self.error("a name is missing"));
        }
        Ok(Name { text, is_quoted })
    }

    /// The error for a last token that is not `what`.
    #[cold]
    pub fn expected(&self, what: impl Display) -> Box<SyntaxError> {
        if self.token_start == self.text.len() {
            return self.error(format_args!("the text ends where {what} should follow"));
        }
        self.error(format_args!("expected {what}"))
    }

    /// An error at the last token.
    pub fn error(&self, problem: impl Display) -> Box<SyntaxError> {
        self.error_at(self.token_start, problem)
    }

    /// An error at the next token.
    pub(super) fn error_ahead(&self, problem: impl Display) -> Box<SyntaxError> {
        self.error_at(self.text.len() - self.ahead().len(), problem)
    }

    #[cold]
    fn error_at(&self, offset: usize, problem: impl Display) -> Box<SyntaxError> {
        let before = self.text.get(..offset).unwrap_or(self.text);
        let line = memchr_iter(b'\n', before).count() + 1;
        let problem = problem.to_string().into();
        Box::new(SyntaxError {
            offset,
            line,
            problem,
        })
    }
}

#[inline]
fn is_in_word(byte: &u8) -> bool {
    IN_WORD[usize::from(*byte)]
}

#[inline]
pub fn decimal(digits: &[u8]) -> Option<u64> {
    let add = |number: u64, digit: &u8| {
        let digit = char::from(*digit).to_digit(10)?;
        number.checked_mul(10)?.checked_add(digit.into())
    };
    digits.first().and(digits.iter().try_fold(0, add))
}

/// Resolves `\\` and `\XX`. Any other backslash stands for itself.
pub fn unescape(escaped: &[u8]) -> Cow<'_, [u8]> {
    if memchr(b'\\', escaped).is_none() {
        return escaped.into();
    }
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let mut plain = Vec::with_capacity(escaped.len());
    let mut rest = escaped;
    while let [first, after @ ..] = rest {
        let byte;
        (byte, rest) = match rest {
            [b'\\', b'\\', after @ ..] => (b'\\', after),
            [b'\\', high, low, after @ ..]
                if let (Some(high), Some(low)) = (digit(high), digit(low)) =>
            {
                ((high * 16 + low) as u8, after)
            }
            _ => (*first, after),
        };
        plain.push(byte);
    }
    plain.into()
}
