//! Phrases that diagnostics share. They cut long lists, and `quoted` cuts long names.

use crate::{Text, TextPart, text};

/// How many entries of a list a message spells out.
const MOST_LISTED: usize = 4;
/// No known name is longer, in bytes.
const LONGEST_NAME: usize = 64;

// Verbs for `subject`.
pub(crate) const HAS: [&str; 2] = ["has", "have"];
pub(crate) const IS: [&str; 2] = ["is", "are"];
pub(crate) const NEEDS: [&str; 2] = ["needs", "need"];
pub(crate) const USES: [&str; 2] = ["uses", "use"];

/// A name from a user, in quotes, cut if it is longer than any real one.
pub(crate) fn quoted(name: &str) -> Text {
    text!["'", shortened(name), "'"]
}

pub(crate) fn shortened(name: &str) -> Text {
    let kept = &name[..name.floor_char_boundary(LONGEST_NAME)];
    text![kept, if kept.len() < name.len() { "..." } else { "" }]
}

/// `a`, `a and b`, or `a, b, c and 12 more`.
pub(crate) fn listed<P: TextPart>(entries: impl IntoIterator<Item = P>) -> Text {
    listed_up_to(MOST_LISTED, entries)
}

pub(crate) fn listed_up_to<P: TextPart>(most: usize, entries: impl IntoIterator<Item = P>) -> Text {
    let mut entries = entries.into_iter();
    let mut shown: Vec<Text> = entries.by_ref().take(most).map(|one| text![one]).collect();
    let hidden = entries.count();
    let last = match shown.pop() {
        None => return Text::default(),
        Some(last) if shown.is_empty() && hidden == 0 => return last,
        Some(last) if hidden == 0 => last,
        Some(_) => text![hidden + 1, " more"],
    };
    text![Text::join(shown, ", "), " and ", last]
}

/// The subjects with the verb that agrees with them: `a.o uses`, `a.o and b.o use`.
pub(crate) fn subject<P: TextPart>(subjects: &[P], [singular, plural]: [&str; 2]) -> Text {
    let verb = if subjects.len() == 1 {
        singular
    } else {
        plural
    };
    text![listed(subjects), " ", verb]
}

/// The known name that `name` most likely misspells, if any is close.
pub(crate) fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if name.len() > LONGEST_NAME {
        return None;
    }
    let name = name.to_ascii_lowercase();
    let tolerance = name.len().div_ceil(3);
    let ranked = known.into_iter().filter_map(|candidate| {
        let bare = candidate.strip_prefix("experimental-").unwrap_or(candidate);
        let spellings = [
            Some(candidate),
            Some(bare).filter(|&bare| bare != candidate),
        ];
        let spellings = spellings.into_iter().flatten();
        let plausible =
            spellings.filter(|spelling| spelling.len().abs_diff(name.len()) <= tolerance);
        let distance = plausible
            .map(|spelling| strsim::osa_distance(&name, spelling))
            .min()?;
        let pairs = name.bytes().zip(bare.bytes());
        let shared_start = pairs.take_while(|(a, b)| a == b).count();
        let is_close = distance <= tolerance && distance < name.len();
        is_close.then_some((distance, std::cmp::Reverse(shared_start), candidate))
    });
    ranked.min().map(|(.., candidate)| candidate)
}

/// `; did you mean 'NAME'?`, or nothing.
pub(crate) fn did_you_mean<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Text {
    let found = nearest(name, known);
    found.map_or_else(Text::default, |found| {
        text!["; did you mean '", found, "'?"]
    })
}
