//! The two grammars of ISA strings: what people write, and what tools record.

use super::isa::rank;
use super::{Isa, Xlen, extensions, profile_names};
use crate::tables::{FeatureSet, Version};
use crate::wording::{did_you_mean, quoted};
use crate::{Text, TextPart, Toolchain, text};

const G: [&str; 5] = ["i", "m", "a", "f", "d"];
const G_ALSO: [&str; 2] = ["zicsr", "zifencei"];

/// Why a string is no ISA string. Most are never shown, so the search for a near name waits.
pub(crate) enum IsaError {
    UnknownStart(Toolchain, String),
    UnknownExtension(Toolchain, String),
    Malformed(Text),
}

macro_rules! malformed {
    ($($part:expr),* $(,)?) => {
        IsaError::Malformed(text![$($part),*])
    };
}

impl TextPart for IsaError {
    fn append_to(&self, text: &mut Text) {
        text.push(&match self {
            Self::UnknownStart(toolchain, start) => {
                let hint = did_you_mean(start, profile_names(*toolchain));
                text!["it must begin with rv32, rv64 or a profile", hint]
            }
            Self::UnknownExtension(toolchain, name) => {
                let hint = did_you_mean(name, extensions(*toolchain).all().iter().copied());
                text![toolchain, " knows no extension ", quoted(name), hint]
            }
            Self::Malformed(why) => why.clone(),
        });
    }
}

impl Isa {
    /// Reads what `-march` takes: an ISA string or a profile. The result is closed and possible.
    pub(crate) fn parse_march(toolchain: Toolchain, text: &str) -> Result<Self, IsaError> {
        let isa = Self::march_as_written(toolchain, text)?.closed();
        match isa.conflicts().first() {
            Some(conflict) => Err(malformed![conflict]),
            None => Ok(isa),
        }
    }

    /// Reads either grammar. Only the recorded one admits names and versions that the toolchain
    /// has not heard of.
    pub(crate) fn parse(toolchain: Toolchain, text: &str) -> Result<Self, IsaError> {
        Self::parse_march(toolchain, text)
            .or_else(|why| Self::parse_recorded(toolchain, text).or(Err(why)))
    }

    fn march_as_written(toolchain: Toolchain, text: &str) -> Result<Self, IsaError> {
        let mut parts = parts(text)?;
        let first = parts.next().unwrap_or_default();
        let profiles = &toolchain.tables().isa.profiles;
        let profile = profiles.iter().find(|profile| profile.0 == first);
        let mut isa = match profile {
            Some((_, expansion)) => Self::march_as_written(toolchain, expansion)?,
            None => Self::march_start(toolchain, first)?,
        };
        for part in parts {
            isa.add_march_part(part)?;
        }
        if profile.is_none() && first[4..].starts_with('g') {
            isa.known |= isa.table().vocabulary.set(&G_ALSO);
        }
        Ok(isa)
    }

    /// Reads up to the first underscore, as in `rv64imac`.
    fn march_start(toolchain: Toolchain, start: &str) -> Result<Self, IsaError> {
        let Some((xlen, letters)) = split_width(start) else {
            return Err(IsaError::UnknownStart(toolchain, start.to_owned()));
        };
        let mut isa = Self::new(toolchain, xlen, FeatureSet::default());
        let vocabulary = &isa.table().vocabulary;
        let rest = match letters.split_at_checked(1) {
            Some(("g", rest)) => {
                isa.known = vocabulary.set(&G);
                if !toolchain.release().lets_g_repeat_its_parts {
                    isa.known |= vocabulary.set(&G_ALSO);
                }
                rest
            }
            Some((base @ ("i" | "e"), rest)) => isa.add_single_letter(base, rest)?,
            _ => return Err(malformed![xlen.prefix(), " must be followed by i, e or g"]),
        };
        isa.add_march_part(rest)?;
        Ok(isa)
    }

    /// Reads single letters, and then perhaps one long name.
    fn add_march_part(&mut self, mut part: &str) -> Result<(), IsaError> {
        while let Some((letter, rest)) = part.split_at_checked(1) {
            part = match letter {
                "z" | "s" | "x" => {
                    let (name, version) = split_trailing_version(part);
                    return self.add_supported(name, version);
                }
                "i" | "e" | "g" => return Err(malformed![letter, " can only come first"]),
                _ if starts_with_digit(letter) => {
                    return Err(malformed![
                        "the version in ",
                        quoted(part),
                        " belongs to nothing"
                    ]);
                }
                _ => self.add_single_letter(letter, rest)?,
            };
        }
        Ok(())
    }

    /// Returns what follows the letter's version.
    fn add_single_letter<'a>(&mut self, letter: &str, rest: &'a str) -> Result<&'a str, IsaError> {
        let mut after = rest.trim_start_matches(is_digit);
        if after.len() < rest.len()
            && let Some(minor) = after.strip_prefix('p')
        {
            after = minor.trim_start_matches(is_digit);
        }
        self.add_supported(letter, &rest[..rest.len() - after.len()])?;
        Ok(after)
    }

    fn add_supported(&mut self, name: &str, version: &str) -> Result<(), IsaError> {
        let table = self.table();
        let Some(at) = table.vocabulary.position(name) else {
            return Err(IsaError::UnknownExtension(self.toolchain, name.to_owned()));
        };
        let supported = table.extensions[at].version;
        let spelled = || format!("{name}{supported}");
        if version.is_empty() && table.extensions[at].is_experimental {
            return Err(malformed![
                name,
                " is experimental, so it needs its version: ",
                spelled()
            ]);
        }
        if !version.is_empty() && Version::parse(version) != Some(supported) {
            let asked = quoted(&[name, version].concat());
            return Err(malformed![
                self.toolchain,
                " has ",
                spelled(),
                ", not ",
                asked
            ]);
        }
        if self.known.contains(at) {
            return Err(malformed![name, " is there twice"]);
        }
        let mut earlier = table
            .vocabulary
            .names(self.known)
            .filter(|other| !G_ALSO.contains(other));
        if name.len() == 1
            && self.toolchain.release().orders_single_letters
            && let Some(other) = earlier.find(|other| rank(other) > rank(name))
        {
            return Err(malformed![
                self.toolchain,
                " wants ",
                name,
                " before ",
                other
            ]);
        }
        self.known.insert(at);
        Ok(())
    }

    /// Reads what `Tag_RISCV_arch` holds: any names, each with both parts of its version.
    /// The result is as written, not closed.
    pub(crate) fn parse_recorded(toolchain: Toolchain, text: &str) -> Result<Self, IsaError> {
        let split = split_width(text).filter(|(_, rest)| rest.starts_with(['i', 'e']));
        let (xlen, rest) =
            split.ok_or_else(|| malformed!["it must begin with rv32i, rv32e, rv64i or rv64e"])?;
        let mut isa = Self::new(toolchain, xlen, FeatureSet::default());
        for part in parts(rest)? {
            let (name, version) = split_trailing_version(part);
            let version = Version::parse(version).filter(|_| version.contains('p'));
            let version =
                version.ok_or_else(|| malformed![quoted(part), " lacks a version such as 1p0"])?;
            let unnamed = |rest: &str| rest.is_empty() || starts_with_digit(rest);
            if name.is_empty() || name.strip_prefix(['z', 's', 'x']).is_some_and(unnamed) {
                return Err(malformed![quoted(part), " lacks a name"]);
            }
            if isa.has(name) {
                return Err(malformed![quoted(name), " is there twice"]);
            }
            isa.insert(name, version);
        }
        Ok(isa)
    }
}

/// The pieces between underscores, all of them ASCII and none empty.
fn parts(text: &str) -> Result<impl Iterator<Item = &str>, IsaError> {
    if let Some(odd) = text
        .chars()
        .find(|c| !matches!(c, 'a'..='z' | '0'..='9' | '_'))
    {
        let allowed = "; only lower-case letters, digits and underscores may be";
        return Err(malformed!["'", odd, "' is in it", allowed]);
    }
    if text.split('_').any(str::is_empty) {
        return Err(malformed![
            "each underscore must stand between two extensions"
        ]);
    }
    Ok(text.split('_'))
}

fn split_width(text: &str) -> Option<(Xlen, &str)> {
    let mut widths = Xlen::ALL.into_iter();
    widths.find_map(|xlen| Some((xlen, text.strip_prefix(xlen.prefix())?)))
}

/// Splits `zve32x1p0` into `zve32x` and `1p0`. The version may be empty or malformed.
fn split_trailing_version(part: &str) -> (&str, &str) {
    let mut name = part.trim_end_matches(is_digit);
    if let Some(major) = name
        .strip_suffix('p')
        .filter(|rest| rest.ends_with(is_digit))
    {
        name = major.trim_end_matches(is_digit);
    }
    part.split_at(name.len())
}

fn is_digit(character: char) -> bool {
    character.is_ascii_digit()
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(is_digit)
}
