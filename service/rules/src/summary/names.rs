//! The bulky records of a module: its functions and its interfaces.

use get_size2::GetSize;
use serde::{Deserialize, Serialize};

use super::Str;
use crate::ir_type::{TypeId, Types};

/// Named entries whose names share one allocation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, GetSize)]
pub struct NameTable<T> {
    names: String,
    /// Each entry comes with the length of its name.
    entries: Vec<(u32, T)>,
}

impl<T> Default for NameTable<T> {
    fn default() -> Self {
        Self {
            names: String::new(),
            entries: Vec::new(),
        }
    }
}

impl<T: Copy> NameTable<T> {
    pub fn reserve(&mut self, entries: usize, name_bytes: usize) {
        self.entries.reserve(entries);
        self.names.reserve(name_bytes);
    }

    #[inline]
    pub fn push(&mut self, name: &str, entry: T) {
        let name = &name[..name.floor_char_boundary(u32::MAX as usize)];
        self.names.push_str(name);
        self.entries.push((name.len() as u32, entry));
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, T)> + Clone {
        self.select(Some)
    }

    /// The entries that `pick` makes something of. The names of the others are not touched.
    pub(crate) fn select<U>(
        &self,
        pick: impl Fn(T) -> Option<U> + Clone,
    ) -> impl Iterator<Item = (&str, U)> + Clone {
        let mut end = 0_usize;
        self.entries.iter().filter_map(move |&(length, entry)| {
            let start = end;
            end = start.saturating_add(length as usize);
            let picked = pick(entry)?;
            Some((self.names.get(start..end)?, picked))
        })
    }
}

impl<'a, T: Copy> FromIterator<(&'a str, T)> for NameTable<T> {
    fn from_iter<I: IntoIterator<Item = (&'a str, T)>>(entries: I) -> Self {
        let mut table = Self::default();
        for (name, entry) in entries {
            table.push(name, entry);
        }
        table
    }
}

/// The functions that an IR module defines, in order. Empty for ELF.
pub type FunctionTable = NameTable<Function>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, GetSize)]
pub struct Function {
    /// A position in [`IrSummary::groups`](super::IrSummary::groups).
    pub group: u32,
    pub noinline: bool,
    pub optnone: bool,
    pub alwaysinline: bool,
    pub in_comdat: bool,
    /// Its linkage is `internal` or `private`.
    pub is_local: bool,
}

/// What a module offers to vectorisers and to GPU runtimes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, GetSize)]
pub struct Interfaces {
    /// Vector-ABI names that are defined, used or listed as variants; sorted and unique.
    pub vector_names: Vec<Str>,
    /// The kernels are in order of definition.
    pub kernels: Vec<Kernel>,
    /// The types that `kernels` refer to.
    pub types: Types,
}

/// A defined function with the calling convention `amdgpu_kernel` or `spir_kernel`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, GetSize)]
pub struct Kernel {
    pub name: Str,
    /// A position in [`IrSummary::groups`](super::IrSummary::groups).
    pub group: u32,
    pub parameters: Vec<KernelParameter>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, GetSize)]
pub enum KernelParameter {
    Value(TypeId),
    /// `byref(referent)`, with its `align` in bytes.
    ByRef {
        referent: TypeId,
        align: Option<u64>,
    },
}
