//! The kinds of record that a file has besides its summary.

use get_size2::GetSize;
use serde::Serialize;
use serde::de::DeserializeOwned;
use subtarget_rules::summary::{
    Assumptions, Body, CodeRecord, FileSummary, FunctionTable, Interfaces, ModuleSummary,
    References, Str, Symbols,
};

/// The last byte of a summary's cache key.
pub const SUMMARY_TAG: u8 = 0xb1;
/// Part of a summary's cache key. Raise it whenever some file's summary would read differently.
pub const SUMMARY_VERSION: u32 = 2;

/// What the record of one kind holds for one module.
pub trait Part: Default + Serialize + DeserializeOwned + GetSize + Send + Sync + 'static {
    const KIND: Kind;

    /// Moves the record out of `facts`.
    fn take(facts: &mut Facts) -> Vec<Self>;
}

/// Code that is generic over [`Part`], for [`Kind::visit`] to call with a kind's type.
pub trait PartVisitor {
    type Output;

    fn visit<P: Part>(self) -> Self::Output;
}

macro_rules! kinds {
    ($($kind:ident { $field:ident: $part:ty, tag: $tag:literal, version: $version:literal })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Kind {
            $($kind,)*
        }

        impl Kind {
            pub const ALL: [Self; [$($tag),*].len()] = [$(Self::$kind),*];

            /// The last byte of the record's cache key.
            pub const fn tag(self) -> u8 {
                match self {
                    $(Self::$kind => $tag,)*
                }
            }

            /// Part of the record's cache key.
            pub const fn version(self) -> u32 {
                match self {
                    $(Self::$kind => $version,)*
                }
            }

            pub fn visit<V: PartVisitor>(self, visitor: V) -> V::Output {
                match self {
                    $(Self::$kind => visitor.visit::<$part>(),)*
                }
            }
        }

        $(impl Part for $part {
            const KIND: Kind = Kind::$kind;

            fn take(facts: &mut Facts) -> Vec<Self> {
                std::mem::take(&mut facts.$field)
            }
        })*

        /// What a file says. Each list has an entry for every module of the summary if its kind
        /// was asked for, and is empty otherwise.
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct Facts {
            pub summary: FileSummary,
            $(pub $field: Vec<$part>,)*
        }

        /// One module's records. Those that were not asked for may be incomplete.
        #[derive(Default)]
        pub(crate) struct ModuleParts {
            $(pub(crate) $field: $part,)*
        }

        impl Facts {
            /// Left to grow, a list would be copied often, or have room for four modules and hold one.
            pub(crate) fn reserve(&mut self, modules: usize, kinds: Kinds) {
                self.summary.modules.reserve_exact(modules);
                $(if kinds.contains(Kind::$kind) {
                    self.$field.reserve_exact(modules);
                })*
            }

            pub(crate) fn push(&mut self, member: Option<Str>, module: ModuleFacts, kinds: Kinds) {
                let ModuleFacts { body, parts } = module;
                self.summary.modules.push(ModuleSummary { member, body });
                $(if kinds.contains(Kind::$kind) {
                    self.$field.push(parts.$field);
                })*
            }
        }
    };
}

// Raise a version whenever some file's record of that kind would read differently. Stores of 0.1.0
// have records under the tag 0xb3, so no kind may take it.
kinds! {
    Functions { functions: FunctionTable, tag: 0xb2, version: 2 }
    Interfaces { interfaces: Interfaces, tag: 0xb4, version: 2 }
    Code { code: CodeRecord, tag: 0xb5, version: 1 }
    LinkSymbols { link_symbols: Symbols, tag: 0xb7, version: 5 }
    References { references: References, tag: 0xb6, version: 3 }
    Assumptions { assumptions: Assumptions, tag: 0xb8, version: 1 }
}

/// What a plain file or one archive member says.
pub(crate) struct ModuleFacts {
    pub(crate) body: Body,
    pub(crate) parts: ModuleParts,
}

/// The records to read besides the summary. Damage that lies only in a part that was not asked for
/// goes unnoticed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Kinds(u8);

impl Kinds {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self::of(&Kind::ALL);

    pub const fn of(kinds: &[Kind]) -> Self {
        match kinds {
            [] => Self::NONE,
            [first, rest @ ..] => Self::of(rest).with(*first),
        }
    }

    pub const fn with(self, kind: Kind) -> Self {
        Self(self.0 | 1 << kind as u8)
    }

    pub const fn without(self, kind: Kind) -> Self {
        Self(self.0 & !(1 << kind as u8))
    }

    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn contains(self, kind: Kind) -> bool {
        self.0 & 1 << kind as u8 != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Kind> + Clone {
        let all = Kind::ALL.into_iter();
        all.filter(move |&kind| self.contains(kind))
    }
}
