//! Text files as editors and shells save them.

use encoding_rs::{Encoding, UTF_8};

/// Drops a byte order mark, and turns UTF-16 that has one into UTF-8.
///
/// Other bytes stay as they are, because file names need not be UTF-8.
pub fn decode_text(mut bytes: Vec<u8>) -> Vec<u8> {
    match Encoding::for_bom(&bytes) {
        Some((encoding, mark)) if encoding == UTF_8 => bytes.split_off(mark),
        Some((encoding, _)) => encoding.decode(&bytes).0.into_owned().into_bytes(),
        None => bytes,
    }
}

/// The bearer tokens of a file: one a line, besides blank lines and `#` comments. An error never
/// shows its token.
pub fn tokens(file: Vec<u8>) -> Vec<Result<String, String>> {
    let text = decode_text(file);
    let text = String::from_utf8_lossy(&text);
    let lines = text.split(['\n', '\r']).map(str::trim);
    let tokens = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    let checked = tokens.zip(1..).map(|(token, number)| {
        if token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Ok(token.to_owned());
        }
        Err(format!(
            "token {number} has a space or a character that is not printable ASCII"
        ))
    });
    checked.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(unit).collect()
    }

    #[test]
    fn a_byte_order_mark_decides_the_encoding() {
        let text = "\u{feff}aé";
        for saved in [
            text.into(),
            utf16(text, u16::to_le_bytes),
            utf16(text, u16::to_be_bytes),
        ] {
            assert_eq!(decode_text(saved), "aé".as_bytes());
        }
    }

    #[test]
    fn bytes_that_are_not_utf_8_stay() {
        for saved in [&b"caf\xe9"[..], b"\xef\xbb\xbfcaf\xe9"] {
            assert_eq!(decode_text(saved.to_vec()), b"caf\xe9");
        }
    }

    #[test]
    fn tokens_read_alike_however_an_editor_saved_them() {
        for saved in [
            "one\ntwo".into(),
            "\u{feff}one\r\n\r\n  two \r\n".into(),
            "# ci\none\n\ntwo\n".into(),
            utf16("\u{feff}one\r\ntwo\r\n", u16::to_le_bytes),
        ] {
            assert_eq!(tokens(saved), [Ok("one".into()), Ok("two".into())]);
        }
    }

    #[test]
    fn a_token_that_no_header_can_carry_is_refused_without_being_shown() {
        let [first, second] = tokens("fine\nsecret with spaces\n".into())
            .try_into()
            .unwrap();
        let cause = second.unwrap_err();
        assert_eq!(first.unwrap(), "fine");
        assert!(cause.starts_with("token 2 has a space") && !cause.contains("secret"));
    }
}
