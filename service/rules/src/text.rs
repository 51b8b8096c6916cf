//! Text that mentions input files by position, so that it can be cached without their names.

/// Opens and closes a position. Doubled, it stands for itself.
const MARK: char = '\0';

/// Builds a [`Text`] from strings, numbers, modules and other texts.
///
/// ```
/// use subtarget_rules::{Text, text};
///
/// let message = text![Text::input(1), " needs ", 2_u32, " more extensions"];
/// assert_eq!(message.render(&["a.o", "b.o"]), "b.o needs 2 more extensions");
/// ```
#[macro_export]
macro_rules! text {
    ($($part:expr),* $(,)?) => {{
        let mut text = $crate::Text::default();
        $(text.push(&$part);)*
        text
    }};
}

/// A string with gaps for the names of input files.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Text(String);

impl Text {
    /// The name of the input at `position`.
    pub fn input(position: usize) -> Self {
        Self(format!("{MARK}{position}{MARK}"))
    }

    pub fn push(&mut self, part: &(impl TextPart + ?Sized)) {
        part.append_to(self);
    }

    pub fn join<P: TextPart>(parts: impl IntoIterator<Item = P>, separator: &str) -> Self {
        let mut text = Self::default();
        for (index, part) in parts.into_iter().enumerate() {
            if index > 0 {
                text.push(separator);
            }
            text.push(&part);
        }
        text
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Where the text is only the name of a module: its file's position, and its name as a member.
    pub(crate) fn as_module(&self) -> Option<(usize, Option<&str>)> {
        let (position, rest) = self.0.strip_prefix(MARK)?.split_once(MARK)?;
        let member = rest.strip_prefix('(').and_then(|it| it.strip_suffix(')'));
        Some((position.parse().ok()?, member))
    }

    /// The text with its gaps filled from `names`.
    pub fn render(&self, names: &[impl AsRef<str>]) -> String {
        let mut rendered = self.0.clone();
        Self::fill(&mut rendered, names);
        rendered
    }

    /// The form to store; [`Text::fill`] finishes it.
    pub fn into_template(self) -> String {
        self.0
    }

    /// Fills the gaps of a template. An input without a name reads `#POSITION`.
    pub fn fill(template: &mut String, names: &[impl AsRef<str>]) {
        if !template.contains(MARK) {
            return;
        }
        let mut filled = String::with_capacity(template.len() + 32);
        for (index, piece) in template.split(MARK).enumerate() {
            if index % 2 == 0 {
                filled.push_str(piece);
            } else if piece.is_empty() {
                filled.push(MARK);
            } else {
                let name = piece.parse().ok().and_then(|at: usize| names.get(at));
                match name.map(AsRef::as_ref) {
                    None | Some("") => filled.extend(["#", piece]),
                    Some(name) => filled.push_str(name),
                }
            }
        }
        *template = filled;
    }
}

/// Something that can be part of a [`Text`].
pub trait TextPart {
    fn append_to(&self, text: &mut Text);
}

impl TextPart for str {
    fn append_to(&self, text: &mut Text) {
        // Escaped, so that a symbol's name can never pose as a gap.
        for piece in self.split_inclusive(MARK) {
            text.0.push_str(piece);
            if piece.ends_with(MARK) {
                text.0.push(MARK);
            }
        }
    }
}

impl TextPart for Text {
    fn append_to(&self, text: &mut Text) {
        text.0.push_str(&self.0);
    }
}

impl<P: TextPart + ?Sized> TextPart for &P {
    fn append_to(&self, text: &mut Text) {
        (**self).append_to(text);
    }
}

macro_rules! displayed_parts {
    ($($part:ty),*) => {$(
        impl TextPart for $part {
            fn append_to(&self, text: &mut Text) {
                text.push(self.to_string().as_str());
            }
        }
    )*};
}

displayed_parts!(char, u8, u16, u32, u64, usize, i32, i64);

macro_rules! string_parts {
    ($($part:ty),*) => {$(
        impl TextPart for $part {
            fn append_to(&self, text: &mut Text) {
                text.push(&**self);
            }
        }
    )*};
}

string_parts!(String, std::borrow::Cow<'_, str>);

impl From<&str> for Text {
    fn from(literal: &str) -> Self {
        text![literal]
    }
}

impl From<String> for Text {
    fn from(literal: String) -> Self {
        text![literal]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_symbol_that_spells_a_gap_stays_as_written() {
        let message = text![Text::input(0), "\u{0}1\u{0}", Text::input(1), "\0"];
        assert_eq!(message.render(&["a.o", "b.o"]), "a.o\u{0}1\u{0}b.o\0");
    }

    #[test]
    fn an_input_without_a_name_reads_as_its_position() {
        let message = Text::join((0..3).map(Text::input), ", ");
        assert_eq!(message.render(&["a.o", ""]), "a.o, #1, #2");
    }
}
