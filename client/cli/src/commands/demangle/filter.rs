//! Replaces the vector-ABI names in a stream, and passes every other byte through.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use subtarget_proto::text::escape;
use subtarget_proto::v1::{VectorFunction, VectorIsa};

use crate::failure::{Failure, Result};
use crate::input::{self, STANDARD_INPUT};
use crate::output::{self, Reader};

const PREFIX: &[u8] = b"_ZGV";
/// Also the longest word that is held back until it ends.
const BUFFER_SIZE: usize = 256 << 10;

/// Whatever has arrived is answered at once, so the filter can follow a log as it grows.
pub(super) fn run(
    mut demangle: impl FnMut(Vec<String>) -> Result<Vec<VectorFunction>>,
) -> Result<()> {
    let mut buffer = vec![0; BUFFER_SIZE];
    let mut held = 0;
    loop {
        let read = match io::stdin().read(&mut buffer[held..]) {
            Ok(read) => read,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) => return Err(Failure::in_file(Path::new(STANDARD_INPUT), error)),
        };
        let filled = held + read;
        let ready = match buffer[..filled]
            .iter()
            .rposition(|&byte| !may_continue_name(byte))
        {
            _ if read == 0 => filled,
            Some(last) => last + 1,
            None if filled == BUFFER_SIZE => filled,
            None => 0,
        };
        if output::write(&replace(&buffer[..ready], &mut demangle)?)? == Reader::Gone || read == 0 {
            return Ok(());
        }
        buffer.copy_within(ready..filled, 0);
        held = filled - ready;
    }
}

pub(super) fn names_in_standard_input() -> Result<Vec<String>> {
    let text = input::read_standard_input()?;
    Ok(names(&text, &find(&text)))
}

fn replace(
    text: &[u8],
    demangle: &mut impl FnMut(Vec<String>) -> Result<Vec<VectorFunction>>,
) -> Result<Vec<u8>> {
    let spans = find(text);
    let functions = if spans.is_empty() {
        Vec::new()
    } else {
        demangle(names(text, &spans))?
    };
    let mut replaced = Vec::with_capacity(text.len());
    let mut copied = 0;
    for (span, function) in spans.into_iter().zip(&functions) {
        // A few C++ guard variables fit the grammar, with a letter that is no instruction set.
        if function.ok && function.isa() != VectorIsa::Unspecified {
            replaced.extend(&text[copied..span.start]);
            replaced.extend(escape(&function.description).as_bytes());
            copied = span.end;
        }
    }
    replaced.extend(&text[copied..]);
    Ok(replaced)
}

fn names(text: &[u8], spans: &[Range<usize>]) -> Vec<String> {
    spans
        .iter()
        .map(|span| String::from_utf8_lossy(&text[span.clone()]).into_owned())
        .collect()
}

/// The words that begin with the prefix, each with the `(redirection)` that follows it.
fn find(text: &[u8]) -> Vec<Range<usize>> {
    let end_of_word = |start: usize| {
        start
            + text[start..]
                .iter()
                .take_while(|&&byte| is_word(byte))
                .count()
    };
    let mut spans: Vec<Range<usize>> = Vec::new();
    for start in memchr::memmem::find_iter(text, PREFIX) {
        let is_inside_word = text[..start].last().is_some_and(|&byte| is_word(byte));
        if is_inside_word || spans.last().is_some_and(|span| start < span.end) {
            continue;
        }
        let mut end = end_of_word(start);
        // In IR, `@name(` begins the parameters.
        if text.get(end) == Some(&b'(') && !text[..start].ends_with(b"@") {
            let close = end_of_word(end + 1);
            if close > end + 1 && text.get(close) == Some(&b')') {
                end = close + 1;
            }
        }
        // A full stop ends a sentence, not a name.
        end -= text[start..end]
            .iter()
            .rev()
            .take_while(|&&byte| byte == b'.')
            .count();
        spans.push(start..end);
    }
    spans
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$')
}

fn may_continue_name(byte: u8) -> bool {
    is_word(byte) || matches!(byte, b'(' | b'@')
}

#[cfg(test)]
mod tests {
    use super::{find, names};

    #[test]
    fn names_are_whole_words() {
        for (text, expected) in [
            ("U _ZGVdN4v_sin@GLIBC_2.22", &["_ZGVdN4v_sin"][..]),
            ("`_ZGVbN2v_a', _ZGVbN2v_b.", &["_ZGVbN2v_a", "_ZGVbN2v_b"]),
            (
                "\"_ZGV_LLVM_N2v_sin(_ZGVbN2v_sin)\"",
                &["_ZGV_LLVM_N2v_sin(_ZGVbN2v_sin)"],
            ),
            ("declare void @_ZGVbN2v_f(ptr)", &["_ZGVbN2v_f"]),
            ("_ZGVbN2v_f() _ZGVbN2v_g(", &["_ZGVbN2v_f", "_ZGVbN2v_g"]),
            ("x_ZGVbN2v_f", &[]),
        ] {
            assert_eq!(
                names(text.as_bytes(), &find(text.as_bytes())),
                expected,
                "{text}"
            );
        }
    }
}
