//! Splits a response file, or a line of a driver's `-###`, as GNU tools do.

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Error {
    #[error("line {0}: a quote is never closed")]
    OpenQuote(usize),
    #[error("line {0}: a NUL byte; this is not text, or is UTF-16 without a byte order mark")]
    Nul(usize),
}

/// White space separates arguments, quotes of either kind keep it, and a backslash keeps any byte.
pub(crate) fn split(text: &[u8]) -> Result<Vec<Vec<u8>>, Error> {
    let line_of = |offset: usize| text[..offset].split(|&byte| byte == b'\n').count();
    if let Some(offset) = text.iter().position(|&byte| byte == 0) {
        return Err(Error::Nul(line_of(offset)));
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
        return Err(Error::OpenQuote(line_of(offset)));
    }
    arguments.extend(current);
    Ok(arguments)
}
