//! Denormal modes: what a function assumes becomes of subnormal results and operands.

use std::fmt;

use crate::summary::Attributes;
use crate::wording::quoted;
use crate::{Refusal, Text, TextPart, text};

pub(super) const GENERAL: &str = "denormal-fp-math";
pub(super) const F32: &str = "denormal-fp-math-f32";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Handling {
    Ieee,
    PreserveSign,
    PositiveZero,
    /// Whatever the processor is set to.
    Dynamic,
}

impl Handling {
    const ALL: [Self; 4] = [
        Self::Ieee,
        Self::PreserveSign,
        Self::PositiveZero,
        Self::Dynamic,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Ieee => "ieee",
            Self::PreserveSign => "preserve-sign",
            Self::PositiveZero => "positive-zero",
            Self::Dynamic => "dynamic",
        }
    }

    fn parse(word: &str, if_empty: Self) -> Option<Self> {
        let named = Self::ALL.into_iter().find(|known| known.name() == word);
        named.or(word.is_empty().then_some(if_empty))
    }

    fn or_if_dynamic(self, other: Self) -> Self {
        if self == Self::Dynamic { other } else { self }
    }
}

/// It displays as LLVM writes it, with both words; in a [`Text`], equal words are said once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Mode {
    result: Handling,
    operand: Handling,
}

impl Mode {
    pub(super) const IEEE: Self = Self {
        result: Handling::Ieee,
        operand: Handling::Ieee,
    };

    /// `origin` says in a refusal where the spelling came from.
    pub(super) fn parse(spelling: &str, origin: &dyn TextPart) -> Result<Self, Refusal> {
        let (result, operand) = spelling.split_once(',').unwrap_or((spelling, ""));
        let mode = Handling::parse(result, Handling::Ieee).and_then(|result| {
            let operand = Handling::parse(operand, result)?;
            Some(Self { result, operand })
        });
        mode.ok_or_else(|| {
            let words = Handling::ALL.map(Handling::name).join(", ");
            Refusal::request(text![
                origin,
                ": unknown denormal mode ",
                quoted(spelling),
                "; give one word, or two with a comma, out of ",
                words
            ])
        })
    }

    /// This mode with its dynamic halves taken from `other`.
    pub(super) fn filled_from(self, other: Self) -> Self {
        Self {
            result: self.result.or_if_dynamic(other.result),
            operand: self.operand.or_if_dynamic(other.operand),
        }
    }

    /// Whether code compiled for this mode is right under `actual`.
    pub(super) fn admits(self, actual: Self) -> bool {
        self.filled_from(actual) == actual
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{},{}", self.result.name(), self.operand.name())
    }
}

impl TextPart for Mode {
    fn append_to(&self, text: &mut Text) {
        if self.result == self.operand {
            text.push(self.result.name());
        } else {
            text.push(&self.to_string());
        }
    }
}

/// The modes of a function or of a compilation.
#[derive(Clone, Copy, Debug)]
pub(super) struct Modes {
    pub(super) general: Mode,
    /// Where stated apart.
    pub(super) f32: Option<Mode>,
}

impl Modes {
    pub(super) fn of(attributes: &Attributes, owner: &dyn TextPart) -> Result<Self, Refusal> {
        let stated = |key| {
            attributes
                .get(key)
                .map(|mode| Mode::parse(mode, owner))
                .transpose()
        };
        Ok(Self {
            general: stated(GENERAL)?.unwrap_or(Mode::IEEE),
            f32: stated(F32)?,
        })
    }

    pub(super) fn for_f32(self) -> Mode {
        self.f32.unwrap_or(self.general)
    }

    /// Where code compiled for these modes is wrong under `actual`.
    pub(super) fn clashes(self, actual: Self) -> Vec<Clash> {
        let clash = |types, assumed: Mode, actual| {
            (!assumed.admits(actual)).then_some(Clash {
                types,
                assumed,
                actual,
            })
        };
        if (self.general, actual.general) == (self.for_f32(), actual.for_f32()) {
            return Vec::from_iter(clash("all types", self.general, actual.general));
        }
        let float = clash("float", self.for_f32(), actual.for_f32());
        let others = clash("types other than float", self.general, actual.general);
        float.into_iter().chain(others).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Clash {
    pub(super) types: &'static str,
    pub(super) assumed: Mode,
    pub(super) actual: Mode,
}
