//! Sizes and alignments under the data layouts of the AMDGPU back ends.

use crate::ir_type::{Type, TypeId, Types};

/// A named struct takes two steps, so this admits the 256 levels that readers do.
const MAX_DEPTH: usize = 2 * 256 + 1;
const FAT_POINTER: u32 = 7;
const BUFFER_RESOURCE: u32 = 8;
const STRIDED_POINTER: u32 = 9;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Family {
    Gcn,
    R600,
}

/// In bytes. The size includes tail padding.
#[derive(Clone, Copy, Debug)]
pub(super) struct Extent {
    pub(super) size: u32,
    pub(super) alignment: u32,
}

/// Why a type has no extent.
#[derive(Clone, Copy, Debug)]
pub(super) enum Flaw {
    Recursive(TypeId),
    Unsized(TypeId),
    TooDeep,
    TooLarge,
}

/// Places members one after another, as C does the fields of a struct.
pub(super) struct Sequence {
    pub(super) end: u32,
    pub(super) alignment: u32,
}

impl Sequence {
    pub(super) fn new() -> Self {
        Self {
            end: 0,
            alignment: 1,
        }
    }

    /// Returns the member's offset.
    pub(super) fn place(&mut self, member: Extent) -> Result<u32, Flaw> {
        let offset = round_up(self.end, member.alignment)?;
        self.end = add(offset, member.size)?;
        self.alignment = self.alignment.max(member.alignment);
        Ok(offset)
    }

    fn padded(self) -> Result<Extent, Flaw> {
        Ok(Extent {
            size: round_up(self.end, self.alignment)?,
            alignment: self.alignment,
        })
    }
}

pub(super) fn add(a: u32, b: u32) -> Result<u32, Flaw> {
    a.checked_add(b).ok_or(Flaw::TooLarge)
}

pub(super) fn round_up(bytes: u32, alignment: u32) -> Result<u32, Flaw> {
    bytes
        .checked_next_multiple_of(alignment)
        .ok_or(Flaw::TooLarge)
}

pub(super) fn narrow(bytes: u64) -> Result<u32, Flaw> {
    bytes.try_into().map_err(|_| Flaw::TooLarge)
}

#[derive(Clone, Copy)]
enum Progress {
    Unseen,
    Measuring,
    Measured(Extent),
}

/// Measures each type of a table at most once. It is of no use after a flaw.
pub(super) struct Sizes<'a> {
    types: &'a Types,
    family: Family,
    /// GCN splits a fat pointer that is passed by value into a resource and an offset.
    splits_fat_pointers: bool,
    progress: Vec<Progress>,
}

impl<'a> Sizes<'a> {
    pub(super) fn in_memory(types: &'a Types, family: Family) -> Self {
        Self {
            types,
            family,
            splits_fat_pointers: false,
            progress: vec![Progress::Unseen; types.0.len()],
        }
    }

    pub(super) fn by_value(types: &'a Types, family: Family) -> Self {
        Self {
            splits_fat_pointers: family == Family::Gcn,
            ..Self::in_memory(types, family)
        }
    }

    pub(super) fn extent(&mut self, id: TypeId) -> Result<Extent, Flaw> {
        self.remembered(id, 0)
    }

    fn remembered(&mut self, id: TypeId, depth: usize) -> Result<Extent, Flaw> {
        let at = id.0 as usize;
        match self.progress.get(at) {
            None => Err(Flaw::Unsized(id)),
            Some(Progress::Measured(extent)) => Ok(*extent),
            Some(Progress::Measuring) => Err(Flaw::Recursive(id)),
            Some(Progress::Unseen) if depth > MAX_DEPTH => Err(Flaw::TooDeep),
            Some(Progress::Unseen) => {
                self.progress[at] = Progress::Measuring;
                let extent = self.measure(id, depth + 1)?;
                self.progress[at] = Progress::Measured(extent);
                Ok(extent)
            }
        }
    }

    fn measure(&mut self, id: TypeId, depth: usize) -> Result<Extent, Flaw> {
        let types = self.types;
        match types.0[id.0 as usize] {
            Type::Integer { bits } => {
                let bytes = bits.div_ceil(8);
                let alignment = bytes.next_power_of_two().min(8);
                let size = round_up(bytes, alignment)?;
                Ok(Extent { size, alignment })
            }
            Type::Float(_) | Type::Pointer { .. } => self.lanes(1, id),
            Type::Vector {
                lanes,
                scalable: false,
                element,
            } => self.lanes(lanes, element),
            Type::Array { length, element } => {
                let Extent { size, alignment } = self.remembered(element, depth)?;
                let size = narrow(length.saturating_mul(size.into()))?;
                Ok(Extent { size, alignment })
            }
            Type::Struct { packed, ref fields } => {
                let mut sequence = Sequence::new();
                for field in fields {
                    let Extent { size, alignment } = self.remembered(*field, depth)?;
                    let alignment = if packed { 1 } else { alignment };
                    sequence.place(Extent { size, alignment })?;
                }
                sequence.padded()
            }
            Type::Named {
                body: Some(body), ..
            } => self.remembered(body, depth),
            _ => Err(Flaw::Unsized(id)),
        }
    }

    /// A vector; with one lane, also a pointer or a floating-point number.
    fn lanes(&self, lanes: u32, element: TypeId) -> Result<Extent, Flaw> {
        let of_bits = |bits: u32| {
            let bytes = (u64::from(lanes) * u64::from(bits)).div_ceil(8);
            let size = narrow(bytes.next_power_of_two())?;
            Ok(Extent {
                size,
                alignment: size,
            })
        };
        match self.types.get(element) {
            Some(Type::Integer { bits }) => of_bits(*bits),
            Some(Type::Float(float)) => of_bits(float.bits()),
            Some(Type::Pointer {
                address_space: FAT_POINTER,
            }) if self.splits_fat_pointers => {
                let mut parts = Sequence::new();
                parts.place(of_bits(self.pointer_bits(BUFFER_RESOURCE))?)?;
                parts.place(of_bits(32)?)?;
                parts.padded()
            }
            Some(Type::Pointer { address_space }) => of_bits(self.pointer_bits(*address_space)),
            _ => Err(Flaw::Unsized(element)),
        }
    }

    fn pointer_bits(&self, address_space: u32) -> u32 {
        match (self.family, address_space) {
            (Family::R600, _) | (Family::Gcn, 2 | 3 | 5 | 6) => 32,
            (Family::Gcn, FAT_POINTER) => 160,
            (Family::Gcn, BUFFER_RESOURCE) => 128,
            (Family::Gcn, STRIDED_POINTER) => 192,
            (Family::Gcn, _) => 64,
        }
    }
}
