//! Splits a response file, or a line of a driver's `-###`, as GNU tools do.

use std::path::{Path, PathBuf};

use subtarget_readers::decode_text;

use crate::error::{Error, Result};
use crate::files::Files;
use crate::nesting::{Nesting, as_path};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SyntaxError {
    #[error("line {0}: a quote is never closed")]
    OpenQuote(usize),
    #[error("line {0}: a NUL byte; this is not text, or is UTF-16 without a byte order mark")]
    Nul(usize),
}

/// White space separates arguments, quotes of either kind keep it, and a backslash keeps any byte.
pub fn split(text: &[u8]) -> Result<Vec<Vec<u8>>, SyntaxError> {
    let line_of = |offset: usize| text[..offset].split(|&byte| byte == b'\n').count();
    if let Some(offset) = text.iter().position(|&byte| byte == 0) {
        return Err(SyntaxError::Nul(line_of(offset)));
    }

    let mut arguments = Vec::new();
    let mut current: Option<Vec<u8>> = None;
    let mut quote = None;
    let mut bytes = text.iter().copied().enumerate();
    while let Some((offset, byte)) = bytes.next() {
        if quote.is_none() && byte.is_ascii_whitespace() {
            arguments.extend(current.take());
            continue;
        }
        let argument = current.get_or_insert_default();
        match (byte, quote) {
            (b'\\', _) => argument.push(bytes.next().map_or(byte, |(_, escaped)| escaped)),
            (b'"' | b'\'', None) => quote = Some((byte, offset)),
            (_, Some((opening, _))) if byte == opening => quote = None,
            _ => argument.push(byte),
        }
    }
    if let Some((_, offset)) = quote {
        return Err(SyntaxError::OpenQuote(line_of(offset)));
    }
    arguments.extend(current);
    Ok(arguments)
}

/// Replaces each `@FILE` with the arguments in that file; `@-` is standard input.
pub fn expand(arguments: impl IntoIterator<Item = Vec<u8>>) -> Result<Vec<Vec<u8>>> {
    Ok(Expanded::new(arguments, None)?.arguments)
}

/// Expands a link command. As in GNU tools, an `@` that names no file stays as it is.
pub(crate) fn expand_for_link(arguments: Vec<Vec<u8>>, files: &Files<'_>) -> Result<Expanded> {
    Expanded::new(arguments, Some(files))
}

#[derive(Default)]
pub(crate) struct Expanded {
    pub(crate) arguments: Vec<Vec<u8>>,
    /// The response files that are pipes, and were left for the command to read.
    pub(crate) unread: Vec<PathBuf>,
}

impl Expanded {
    fn new(
        arguments: impl IntoIterator<Item = Vec<u8>>,
        files: Option<&Files<'_>>,
    ) -> Result<Self> {
        let (mut expanded, mut nesting) = (Self::default(), Nesting::default());
        for argument in arguments {
            expanded.add(argument, files, &mut nesting)?;
        }
        Ok(expanded)
    }

    fn add(
        &mut self,
        argument: Vec<u8>,
        files: Option<&Files<'_>>,
        nesting: &mut Nesting,
    ) -> Result<()> {
        let path = match (argument.as_slice(), files) {
            (b"@-", _) => Some(Path::new("/dev/stdin").to_owned()),
            ([b'@', name @ ..], Some(files)) => {
                Some(files.environment.path(name)).filter(|path| path.exists() && !path.is_dir())
            }
            ([b'@', name @ ..], None) if !name.is_empty() => Some(as_path(name).to_owned()),
            _ => None,
        };
        match path {
            None => self.arguments.push(argument),
            Some(path) if files.is_some_and(|files| files.must_leave(&path)) => {
                self.unread.push(path)
            }
            Some(path) => nesting.within(&path, |content, nesting| {
                let arguments =
                    split(&decode_text(content)).map_err(|error| Error::in_file(&path, error))?;
                (arguments.into_iter()).try_for_each(|argument| self.add(argument, files, nesting))
            })?,
        }
        Ok(())
    }
}
