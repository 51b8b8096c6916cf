//! Finds the commands of a linker script that change a link's inputs, and passes over the rest.

#[derive(Debug, PartialEq)]
pub enum Command<'a> {
    /// A file or `-lNAME` of `INPUT`, `GROUP` or `AS_NEEDED`.
    Input(&'a [u8]),
    Startup(&'a [u8]),
    Include(&'a [u8]),
    SearchDir(&'a [u8]),
    Entry(&'a [u8]),
    Extern(&'a [u8]),
    /// The format of the inputs that follow.
    Target(&'a [u8]),
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct Error {
    pub line: usize,
    pub problem: &'static str,
}

/// Whether a file that begins with `head` is a script. To a linker, an empty file is one.
pub fn is_script(head: &[u8]) -> bool {
    if head.contains(&0) {
        return false;
    }
    let mut lexer = Lexer::new(head);
    let word = match lexer.next() {
        Ok(Some(Token::Word(word))) => word,
        Ok(Some(_)) => return false,
        Ok(None) | Err(_) => return true,
    };
    let is_command = word
        .iter()
        .all(|&byte| byte.is_ascii_uppercase() || byte == b'_');
    let is_symbol = matches!(word, [b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'.', ..]);
    let assigns = word.contains(&b'=') || matches!(lexer.next(), Ok(Some(Token::Word([b'=', ..]))));
    // IR text may begin with what looks like an assignment.
    is_command || (is_symbol && assigns && !word.starts_with(b"source_filename"))
}

pub fn parse(text: &[u8]) -> Result<Vec<Command<'_>>, Error> {
    let mut lexer = Lexer::new(text);
    let mut commands = Vec::new();
    let mut closers = Vec::new();
    while let Some(token) = lexer.next()? {
        match token {
            Token::Mark(b'(') => closers.push(b')'),
            Token::Mark(b'{') => closers.push(b'}'),
            Token::Mark(closer @ (b')' | b'}')) if closers.pop() != Some(closer) => {
                return Err(lexer.error("a bracket closes nothing"));
            }
            Token::Word(word) if closers.is_empty() => command(word, &mut lexer, &mut commands)?,
            // The one command of interest that SECTIONS may hold.
            Token::Word(word @ b"ENTRY") if closers == b"}" && lexer.is_at(b'(') => {
                command(word, &mut lexer, &mut commands)?;
            }
            _ => {}
        }
    }
    if closers.is_empty() {
        Ok(commands)
    } else {
        Err(lexer.error("a bracket is never closed"))
    }
}

fn command<'a>(
    word: &[u8],
    lexer: &mut Lexer<'a>,
    commands: &mut Vec<Command<'a>>,
) -> Result<(), Error> {
    let make = match word {
        b"INPUT" | b"GROUP" => Command::Input,
        b"STARTUP" => Command::Startup,
        b"SEARCH_DIR" => Command::SearchDir,
        b"ENTRY" => Command::Entry,
        b"EXTERN" => Command::Extern,
        b"TARGET" => Command::Target,
        b"INCLUDE" => {
            let Some(Token::Word(name) | Token::Quoted(name)) = lexer.next()? else {
                return Err(lexer.error("INCLUDE lacks a file name"));
            };
            commands.push(Command::Include(name));
            return Ok(());
        }
        _ => return Ok(()),
    };
    commands.extend(names(lexer)?.into_iter().map(make));
    Ok(())
}

/// Reads a list in parentheses. `AS_NEEDED` changes no symbol's resolution, so its list is inlined.
fn names<'a>(lexer: &mut Lexer<'a>) -> Result<Vec<&'a [u8]>, Error> {
    let mut names = Vec::new();
    lexer.open_list()?;
    let mut depth = 1_usize;
    while depth > 0 {
        match lexer.next()? {
            Some(Token::Word(b"AS_NEEDED")) => {
                lexer.open_list()?;
                depth += 1;
            }
            Some(Token::Word(name) | Token::Quoted(name)) => names.push(name),
            Some(Token::Mark(b',')) => {}
            Some(Token::Mark(b')')) => depth -= 1,
            _ => return Err(lexer.error("expected a name or `)`")),
        }
    }
    Ok(names)
}

const MARKS: &[u8] = b"(){};,";

#[derive(PartialEq)]
enum Token<'a> {
    Word(&'a [u8]),
    Quoted(&'a [u8]),
    Mark(u8),
}

#[derive(Clone)]
struct Lexer<'a> {
    text: &'a [u8],
    rest: &'a [u8],
}

impl<'a> Lexer<'a> {
    fn new(text: &'a [u8]) -> Self {
        Self { text, rest: text }
    }

    fn next(&mut self) -> Result<Option<Token<'a>>, Error> {
        loop {
            self.rest = self.rest.trim_ascii_start();
            let (token, rest) = match self.rest {
                [] => return Ok(None),
                [b'/', b'*', comment @ ..] => {
                    let end = comment.windows(2).position(|pair| pair == b"*/");
                    let end = end.ok_or_else(|| self.error("a comment is never closed"))?;
                    (None, &comment[end + 2..])
                }
                [b'#', comment @ ..] => (None, until(comment, |byte| byte == b'\n').1),
                [b'"', quoted @ ..] => match until(quoted, |byte| byte == b'"') {
                    (name, [_, rest @ ..]) => (Some(Token::Quoted(name)), rest),
                    _ => return Err(self.error("a quote is never closed")),
                },
                [mark, rest @ ..] if MARKS.contains(mark) => (Some(Token::Mark(*mark)), rest),
                rest => {
                    let ends = |byte: u8| {
                        byte.is_ascii_whitespace() || byte == b'"' || MARKS.contains(&byte)
                    };
                    let (word, rest) = until(rest, ends);
                    (Some(Token::Word(word)), rest)
                }
            };
            self.rest = rest;
            if token.is_some() {
                return Ok(token);
            }
        }
    }

    fn is_at(&self, mark: u8) -> bool {
        self.clone().next() == Ok(Some(Token::Mark(mark)))
    }

    fn open_list(&mut self) -> Result<(), Error> {
        match self.next()? {
            Some(Token::Mark(b'(')) => Ok(()),
            _ => Err(self.error("expected `(`")),
        }
    }

    fn error(&self, problem: &'static str) -> Error {
        let read = &self.text[..self.text.len() - self.rest.len()];
        let line = read.split(|&byte| byte == b'\n').count();
        Error { line, problem }
    }
}

fn until(bytes: &[u8], ends: impl Fn(u8) -> bool) -> (&[u8], &[u8]) {
    bytes.split_at(
        bytes
            .iter()
            .position(|&byte| ends(byte))
            .unwrap_or(bytes.len()),
    )
}
