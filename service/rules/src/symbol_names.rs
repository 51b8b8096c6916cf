//! Symbols as their programmers wrote them.

use std::fmt::{self, Write};

use crate::{Text, TextPart, text};

/// A mangled name of a few hundred bytes can stand for gigabytes.
const LONGEST_DEMANGLED: usize = 4096;
/// How much of a name a message shows, in bytes.
const LONGEST_SHOWN: usize = 240;

/// A C++ or Rust name in source form, cut at [`LONGEST_DEMANGLED`]; `None` for any other name.
pub(crate) fn demangled(name: &str) -> Option<String> {
    let mut spelled = Bounded(String::new());
    let written = match rustc_demangle::try_demangle(name) {
        _ if name.len() > LONGEST_DEMANGLED || !name.starts_with('_') => return None,
        Ok(rust) => write!(spelled, "{rust:#}"),
        Err(_) if name.starts_with("_Z") => cpp_demangle::Symbol::new(name)
            .ok()?
            .structured_demangle(&mut spelled, &Default::default()),
        Err(_) => return None,
    };
    (written.is_ok() || spelled.0.len() >= LONGEST_DEMANGLED).then_some(spelled.0)
}

/// The name demangled, with its version, and cut if it is long.
pub(crate) fn shown_symbol(name: &str) -> Text {
    let (bare, version) = name.split_at(name.find('@').unwrap_or(name.len()));
    let whole = demangled(bare).map_or_else(|| name.to_owned(), |spelled| spelled + version);
    let kept = &whole[..whole.floor_char_boundary(LONGEST_SHOWN)];
    text![kept, if kept.len() < whole.len() { "..." } else { "" }]
}

pub(crate) fn quoted_symbol(name: &str) -> Text {
    text!["'", shown_symbol(name), "'"]
}

/// A text that is made only if it is shown, as few of a long list are.
pub(crate) struct Lazily<F>(pub(crate) F);

impl<F: Fn() -> Text> TextPart for Lazily<F> {
    fn append_to(&self, text: &mut Text) {
        text.push(&self.0());
    }
}

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        self.0.push_str(piece);
        if self.0.len() < LONGEST_DEMANGLED {
            Ok(())
        } else {
            Err(fmt::Error)
        }
    }
}
