//! The patterns of `--dispatched` and of the policy file: a file, or members of an archive as findings print them.

use std::path::Path;
use std::str::FromStr;

use glob::{Pattern, PatternError};

#[derive(Clone, Debug)]
pub(crate) struct FilePattern {
    /// As given. A file's own name may end in a parenthesis.
    whole: Pattern,
    /// The two halves of `ARCHIVE(MEMBER)`.
    member: Option<(Pattern, Pattern)>,
}

/// A file, as a command names it.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub(crate) file: &'a Path,
    /// The archive that names the file, if one does.
    pub(crate) thin_archive: Option<&'a Path>,
}

/// What some patterns pick of one file.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Picked {
    pub(crate) whole: bool,
    /// Patterns for the rules to hold against its members' names.
    pub(crate) members: Vec<String>,
}

impl FromStr for FilePattern {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        let halves = text
            .strip_suffix(')')
            .and_then(|rest| rest.rsplit_once('('));
        let member = match halves {
            Some((archive, member)) => Some((archive.parse()?, member.parse()?)),
            None => None,
        };
        Ok(Self {
            whole: text.parse()?,
            member,
        })
    }
}

impl std::fmt::Display for FilePattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.whole.fmt(f)
    }
}

/// A pattern may match the whole path, or its end from any slash on.
fn matches(pattern: &Pattern, path: &Path) -> bool {
    let path = path.to_string_lossy();
    let mut ends = path.match_indices('/').map(|(slash, _)| &path[slash + 1..]);
    pattern.matches(&path) || ends.any(|end| pattern.matches(end))
}

impl Picked {
    pub(crate) fn by<'p>(
        patterns: impl IntoIterator<Item = &'p FilePattern>,
        Place { file, thin_archive }: Place,
    ) -> Self {
        let mut picked = Self::default();
        for FilePattern { whole, member } in patterns {
            picked.whole |= [file]
                .into_iter()
                .chain(thin_archive)
                .any(|path| matches(whole, path));
            let Some((archive, member)) = member else {
                continue;
            };
            picked.whole |=
                thin_archive.is_some_and(|it| matches(archive, it)) && matches(member, file);
            if matches(archive, file) {
                picked.members.push(member.to_string());
            }
        }
        picked
    }

    pub(crate) fn or(mut self, other: Self) -> Self {
        self.whole |= other.whole;
        self.members.extend(other.members);
        self.members.sort_unstable();
        self.members.dedup();
        self
    }

    pub(crate) fn is_empty(&self) -> bool {
        !self.whole && self.members.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn picked(pattern: &str, file: &str, thin_archive: Option<&str>) -> (bool, Vec<String>) {
        let picked = Picked::by(
            [&pattern.parse().unwrap()],
            Place {
                file: file.as_ref(),
                thin_archive: thin_archive.map(Path::new),
            },
        );
        (picked.whole, picked.members)
    }

    #[test]
    fn a_pattern_picks_a_file_or_members_of_an_archive() {
        assert_eq!(picked("*_avx2.o", "out/dot_avx2.o", None), (true, vec![]));
        assert_eq!(
            picked("libb3.a(*_avx*.o)", "out/libb3.a", None),
            (false, vec!["*_avx*.o".into()])
        );
        assert_eq!(
            picked("libb3.a(*_avx*.o)", "out/libz.a", None),
            (false, vec![])
        );
        assert_eq!(
            picked("libb3.a(b3_avx2.o)", "obj/b3_avx2.o", Some("libb3.a")),
            (true, vec![])
        );
        assert_eq!(
            picked("libb3.a(b3_avx2.o)", "obj/b3.o", Some("libb3.a")),
            (false, vec![])
        );
        assert_eq!(picked("dot (copy)", "dot (copy)", None), (true, vec![]));
    }
}
