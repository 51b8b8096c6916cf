//! Text that the command line and the server must treat alike. This is no part of the API.

use std::borrow::Cow;
use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

/// A pipe has to be held in memory; this stops one that never ends.
pub const MAX_PIPE_BYTES: u64 = 2 << 30;
const MAX_TOKEN_FILE_BYTES: u64 = 16 << 20;

/// Spells out the characters with which a name could forge output on a terminal.
pub fn escape(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unsafe(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    Cow::Owned(escaped)
}

/// Whether a character is a control, or reorders or breaks a line.
pub fn is_unsafe(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Reads a text file as an editor saved it. Bytes that are no UTF-8 are kept.
pub fn read(file: impl Read, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut decoder = DecodeReaderBytesBuilder::new();
    let decoded = decoder.utf8_passthru(true).strip_bom(true).build(file);
    read_up_to(decoded, max_bytes)
}

/// All of `source`, unless that is more than `limit` bytes.
pub fn read_up_to(source: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if source.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::Error::other(format!("larger than {} MiB", limit >> 20)));
    }
    Ok(bytes)
}

/// Each line with its number, trimmed, besides blank lines and `#` comments. A line ends with LF,
/// CRLF or CR.
pub fn filled_lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let lines = text.split(|&byte| byte == b'\n').flat_map(|line| {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        line.split(|&byte| byte == b'\r')
    });
    let numbered = (1..).zip(lines.map(<[u8]>::trim_ascii));
    numbered.filter(|(_, line)| !matches!(line, [] | [b'#', ..]))
}

/// The bearer tokens of a file: one a line, besides blank lines and `#` comments. The error about
/// a token never shows it.
pub fn tokens(file: impl Read) -> io::Result<Vec<Result<String, String>>> {
    let text = read(file, MAX_TOKEN_FILE_BYTES)?;
    let tokens = filled_lines(&text).map(|(_, line)| String::from_utf8_lossy(line));
    let checked = tokens.zip(1..).map(|(token, number)| {
        if token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Ok(token.into_owned());
        }
        Err(format!(
            "token {number} has a space or a character that is not printable ASCII"
        ))
    });
    Ok(checked.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_read_alike_however_an_editor_saved_them() {
        let utf16 = "\u{feff}one\r\ntwo\r\n".encode_utf16();
        for saved in [
            "one\ntwo".into(),
            "\u{feff}one\r\n\r\n  two \r\n".into(),
            "# ci\none\n\ntwo\n".into(),
            Vec::from_iter(utf16.flat_map(u16::to_le_bytes)),
        ] {
            let tokens = tokens(&saved[..]).unwrap();
            assert_eq!(tokens, [Ok("one".into()), Ok("two".into())]);
        }
    }

    #[test]
    fn a_token_that_no_header_can_carry_is_refused_without_being_shown() {
        let tokens = tokens(&b"fine\nsecret with spaces\n"[..]).unwrap();
        let [first, second] = tokens.try_into().unwrap();
        let cause = second.unwrap_err();
        assert_eq!(first.unwrap(), "fine");
        assert!(cause.starts_with("token 2 has a space") && !cause.contains("secret"));
    }

    #[test]
    fn a_token_file_that_never_ends_is_refused() {
        let error = tokens(io::repeat(b'a')).unwrap_err();
        assert_eq!(error.to_string(), "larger than 16 MiB");
    }
}
