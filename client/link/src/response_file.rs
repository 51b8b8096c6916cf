//! Splits a response file, or a line of a driver's `-###`, as GNU tools do.

use std::path::Path;

use subtarget_readers::decode_text;

use crate::error::{Error, Result};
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
    let mut expanded = Vec::new();
    let mut nesting = Nesting::default();
    for argument in arguments {
        expand_into(argument, &mut nesting, &mut expanded)?;
    }
    Ok(expanded)
}

fn expand_into(
    argument: Vec<u8>,
    nesting: &mut Nesting,
    expanded: &mut Vec<Vec<u8>>,
) -> Result<()> {
    let path = match argument.as_slice() {
        b"@-" => Path::new("/dev/stdin"),
        [b'@', path @ ..] if !path.is_empty() => as_path(path),
        _ => {
            expanded.push(argument);
            return Ok(());
        }
    };
    let content = nesting.enter(path)?;
    for argument in split(&decode_text(&content)).map_err(|error| Error::in_file(path, error))? {
        expand_into(argument, nesting, expanded)?;
    }
    nesting.leave();
    Ok(())
}
