//! LLVM IR types, and the lexer that all IR text is read with.

pub mod lexer;
mod parser;
mod spelling;

use get_size2::GetSize;
use serde::{Deserialize, Serialize};

pub use parser::Parser;

use crate::summary::Str;

/// A position in [`Types`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, GetSize)]
pub struct TypeId(pub u32);

/// Types that refer to each other by position, so that a widely shared type is held once.
///
/// The table says what a file says: it may hold cycles, and identifiers that lead nowhere.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, GetSize)]
pub struct Types(pub Vec<Type>);

impl Types {
    pub fn get(&self, id: TypeId) -> Option<&Type> {
        self.0.get(id.0 as usize)
    }

    pub fn push(&mut self, new: Type) -> TypeId {
        self.0.push(new);
        TypeId((self.0.len() - 1) as u32)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, GetSize)]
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

impl Type {
    /// Whether it is an integer, a floating-point number or a pointer: what a vector can hold.
    pub(crate) fn is_scalar(&self) -> bool {
        matches!(
            self,
            Self::Integer { .. } | Self::Float(_) | Self::Pointer { .. }
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, GetSize)]
pub enum FloatType {
    Half,
    BFloat,
    Float,
    Double,
    X86Fp80,
    Fp128,
    PpcFp128,
}

impl FloatType {
    const ALL: [Self; 7] = [
        Self::Double,
        Self::Float,
        Self::Half,
        Self::BFloat,
        Self::X86Fp80,
        Self::Fp128,
        Self::PpcFp128,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Half => "half",
            Self::BFloat => "bfloat",
            Self::Float => "float",
            Self::Double => "double",
            Self::X86Fp80 => "x86_fp80",
            Self::Fp128 => "fp128",
            Self::PpcFp128 => "ppc_fp128",
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Half | Self::BFloat => 16,
            Self::Float => 32,
            Self::Double => 64,
            Self::X86Fp80 => 80,
            Self::Fp128 | Self::PpcFp128 => 128,
        }
    }
}
