//! LLVM IR types.

use serde::{Deserialize, Serialize};

use crate::summary::Str;

/// A position in [`Types`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TypeId(pub u32);

/// Types that refer to each other by position, so that a widely shared type is held once.
///
/// The table says what a file says: it may hold cycles, and identifiers that lead nowhere.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Types(pub Vec<Type>);

impl Types {
    pub fn get(&self, id: TypeId) -> Option<&Type> {
        self.0.get(id.0 as usize)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Type {
    Void,
    Integer {
        bits: u32,
    },
    Float(FloatType),
    /// Opaque or typed: no rule reads the pointee.
    Pointer {
        address_space: u32,
    },
    Vector {
        lanes: u32,
        scalable: bool,
        element: TypeId,
    },
    Array {
        length: u64,
        element: TypeId,
    },
    Struct {
        packed: bool,
        fields: Vec<TypeId>,
    },
    /// `%name`; without a body where it is opaque or never defined.
    Named {
        name: Str,
        body: Option<TypeId>,
    },
    Function {
        result: TypeId,
        parameters: Vec<TypeId>,
        variadic: bool,
    },
    /// A type without a size, such as `label`, `token` or `target(…)`, by its spelling.
    Other(Str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FloatType {
    Half,
    BFloat,
    Float,
    Double,
    X86Fp80,
    Fp128,
    PpcFp128,
}
