//! Strings of the policy file that stand for something else.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::{Deserialize, Deserializer, Error, Visitor};

use crate::file_pattern::FilePattern;

#[derive(PartialEq)]
pub(super) struct Code(pub(super) String);

impl FromStr for Code {
    type Err = &'static str;

    fn from_str(code: &str) -> Result<Self, Self::Err> {
        let is_known = super::codes().contains(&code);
        let why = "it is neither `warnings` nor the code of a diagnostic";
        is_known.then(|| Self(code.to_owned())).ok_or(why)
    }
}

/// An error from within a visitor has the string's line. One from `try_from` has that of its list.
struct Parsing<T>(PhantomData<T>);

impl<T: FromStr<Err: fmt::Display>> Visitor<'_> for Parsing<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        let flaw = |why| E::custom(format_args!("`{text}`: {why}"));
        text.parse().map_err(flaw)
    }
}

impl<'de> Deserialize<'de> for Code {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(Parsing(PhantomData))
    }
}

impl<'de> Deserialize<'de> for FilePattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(Parsing(PhantomData))
    }
}
