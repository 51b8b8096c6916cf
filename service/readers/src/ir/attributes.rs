//! The function attributes that rules read.

use subtarget_rules::summary::{Attributes, Str};

use crate::budget::Budget;
use crate::error::Result;

#[derive(Clone, Default)]
pub(crate) struct FunctionAttributes {
    pub(crate) strings: Attributes,
    pub(crate) inlining: Inlining,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Inlining {
    pub(crate) noinline: bool,
    pub(crate) optnone: bool,
    pub(crate) alwaysinline: bool,
}

impl Inlining {
    fn add(&mut self, other: Self) {
        self.noinline |= other.noinline;
        self.optnone |= other.optnone;
        self.alwaysinline |= other.alwaysinline;
    }
}

/// The attributes without a value that matter.
#[derive(Clone, Copy)]
pub(crate) enum Keyword {
    NoInline,
    OptNone,
    AlwaysInline,
    StrictFp,
}

/// Attributes in the order of their writing.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct AttributeList {
    strings: Vec<(Str, Str)>,
    inlining: Inlining,
}

impl AttributeList {
    pub(crate) fn add_string(&mut self, key: Str, value: Str) {
        self.strings.push((key, value));
    }

    pub(crate) fn add_keyword(&mut self, keyword: Keyword) {
        match keyword {
            Keyword::NoInline => self.inlining.noinline = true,
            Keyword::OptNone => self.inlining.optnone = true,
            Keyword::AlwaysInline => self.inlining.alwaysinline = true,
            Keyword::StrictFp => self.add_string("strictfp".into(), Str::default()),
        }
    }

    /// Adds a group's attributes, which beat those already here.
    pub(crate) fn add_group(&mut self, group: &FunctionAttributes, budget: &Budget) -> Result<()> {
        for (key, value) in group.strings.iter() {
            budget.charge(size_of::<(Str, Str)>() + key.len() + value.len())?;
            self.add_string(key.clone(), value.clone());
        }
        self.inlining.add(group.inlining);
        Ok(())
    }

    /// These attributes and then `rest`, whose strings are shared if they are the only ones.
    #[inline]
    pub(crate) fn followed_by(mut self, mut rest: FunctionAttributes) -> FunctionAttributes {
        rest.inlining.add(self.inlining);
        if !self.strings.is_empty() {
            let later = rest.strings.iter();
            (self.strings).extend(later.map(|(key, value)| (key.clone(), value.clone())));
            rest.strings = self.strings.into_iter().collect();
        }
        rest
    }

    pub(crate) fn finish(self) -> FunctionAttributes {
        FunctionAttributes {
            strings: self.strings.into_iter().collect(),
            inlining: self.inlining,
        }
    }
}
