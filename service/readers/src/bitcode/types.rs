//! The type table.

use foldhash::HashMap;
use subtarget_rules::ir_type::{FloatType, Type, TypeId, Types};

use super::module::Module;
use super::operands::Fields;
use super::table::{Role, Table};
use super::{block_id, narrow};
use crate::budget::Budget;
use crate::error::{Result, bail};
use crate::ir::assumptions::{Header, Values};

const COUNT: u32 = 1;
const DOUBLE: u32 = 4;
const OPAQUE: u32 = 6;
const INTEGER: u32 = 7;
const TYPED_POINTER: u32 = 8;
const ARRAY: u32 = 11;
const VECTOR: u32 = 12;
const STRUCT: u32 = 18;
const NAME: u32 = 19;
const NAMED_STRUCT: u32 = 20;
const FUNCTION: u32 = 21;
const POINTER: u32 = 25;
const TARGET: u32 = 26;

/// The types of the numbers that module flags hold.
pub(super) enum NumberType {
    Integer { bits: u64 },
    Double,
}

pub(super) struct TypeTable<'a> {
    table: Table<'a>,
    budget: &'a Budget,
    exported: HashMap<u64, TypeId>,
    /// Those of `exported` whose place in the output is still to be filled.
    pending: Vec<(u64, TypeId)>,
}

impl<'a> TypeTable<'a> {
    pub(super) fn new(module: &Module<'a>, budget: &'a Budget) -> Self {
        let role_of = |code| match code {
            COUNT => Role::Other,
            NAME => Role::Name,
            _ => Role::Entry,
        };
        Self {
            table: Table::new(module.enter(block_id::TYPES), "type", role_of),
            budget,
            exported: HashMap::default(),
            pending: Vec::new(),
        }
    }

    pub(super) fn number_type(&mut self, number: u64) -> Result<Option<NumberType>> {
        Ok(match self.table.get(number)? {
            (INTEGER, mut operands) => operands.next().map(|bits| NumberType::Integer { bits }),
            (DOUBLE, _) => Some(NumberType::Double),
            _ => None,
        })
    }

    /// The numbers of the parameters' types in a function type.
    pub(super) fn parameters(&mut self, signature: u64) -> Result<Vec<u64>> {
        let (FUNCTION, mut operands) = self.table.get(signature)? else {
            bail!("invalid bitcode: a kernel's type is not that of a function");
        };
        let [_is_variadic, _result] = operands.require()?;
        operands.into_values(self.budget)
    }

    /// What a function type passes and returns.
    pub(super) fn header(&mut self, signature: u64) -> Result<Header> {
        let (FUNCTION, mut operands) = self.table.get(signature)? else {
            bail!("invalid bitcode: a function's type is not that of a function");
        };
        let [is_variadic, result] = operands.require()?;
        let parameters = operands.into_values(self.budget)?;
        Ok(Header {
            result: self.values_in(vec![result])?,
            parameters: self.values_in(parameters)?,
            is_variadic: is_variadic != 0,
            ..Header::default()
        })
    }

    fn values_in(&mut self, mut pending: Vec<u64>) -> Result<Values> {
        let mut found = Values::default();
        while let Some(number) = pending.pop() {
            let (code, mut operands) = self.table.get(number)?;
            match code {
                // The budget ends a cycle.
                ARRAY | STRUCT => {
                    pending.extend(operands.into_values(self.budget)?.into_iter().skip(1))
                }
                VECTOR => {
                    let [lanes, element] = operands.require()?;
                    if operands.next().is_none_or(|is_scalable| is_scalable == 0) {
                        let bits = match self.table.get(element)? {
                            (INTEGER, mut operands) => operands.next(),
                            (code, _) => float_bits(code),
                        };
                        found = found.and(Values::vector(lanes, bits.unwrap_or(0)));
                    }
                }
                _ if float_bits(code).is_some() => found = found.and(Values::FLOAT),
                _ => {}
            }
        }
        Ok(found)
    }

    /// Copies a type to `types`, with all that it consists of.
    pub(super) fn export(&mut self, number: u64, types: &mut Types) -> Result<TypeId> {
        let id = self.reserve(number, types);
        while let Some((number, id)) = self.pending.pop() {
            types.0[id.0 as usize] = self.translate(number, types)?;
        }
        Ok(id)
    }

    fn reserve(&mut self, number: u64, types: &mut Types) -> TypeId {
        *self.exported.entry(number).or_insert_with(|| {
            let id = types.push(Type::Void);
            self.pending.push((number, id));
            id
        })
    }

    fn translate(&mut self, number: u64, types: &mut Types) -> Result<Type> {
        let (code, operands) = self.table.get(number)?;
        let operands = operands.into_values(self.budget)?;
        Ok(match (code, &operands[..]) {
            (INTEGER, &[bits, ..]) => Type::Integer { bits: narrow(bits) },
            (POINTER, &[space, ..]) | (TYPED_POINTER, &[_, space, ..]) => Type::Pointer {
                address_space: narrow(space),
            },
            (ARRAY, &[length, element, ..]) => Type::Array {
                length,
                element: self.reserve(element, types),
            },
            (VECTOR, &[lanes, element, ref scalable @ ..]) => Type::Vector {
                lanes: narrow(lanes),
                scalable: scalable.first().is_some_and(|&flag| flag != 0),
                element: self.reserve(element, types),
            },
            (STRUCT, &[packed, ref fields @ ..]) => self.structure(packed, fields, types),
            (NAMED_STRUCT, &[packed, ref fields @ ..]) => {
                let body = self.structure(packed, fields, types);
                let (name, body) = (self.name(number)?.into(), Some(types.push(body)));
                Type::Named { name, body }
            }
            (OPAQUE, _) => Type::Named {
                name: self.name(number)?.into(),
                body: None,
            },
            (TARGET, _) => Type::Other(format!("target({:?})", self.name(number)?).into()),
            _ => without_operands(code),
        })
    }

    fn structure(&mut self, packed: u64, fields: &[u64], types: &mut Types) -> Type {
        let fields = fields.iter().map(|&field| self.reserve(field, types));
        Type::Struct {
            packed: packed != 0,
            fields: fields.collect(),
        }
    }

    /// A type without a name goes by its number.
    fn name(&self, number: u64) -> Result<String> {
        Ok(match self.table.name(number)? {
            Some(name) => String::from_utf8_lossy(&name).into_owned(),
            None => number.to_string(),
        })
    }
}

/// For the floats that go in a vector register, if there is one.
fn float_bits(code: u32) -> Option<u64> {
    match code {
        10 | 23 => Some(16),
        3 => Some(32),
        DOUBLE => Some(64),
        14 => Some(128),
        _ => None,
    }
}

fn without_operands(code: u32) -> Type {
    let other = |spelling: &str| Type::Other(spelling.into());
    match code {
        2 => Type::Void,
        3 => Type::Float(FloatType::Float),
        DOUBLE => Type::Float(FloatType::Double),
        10 => Type::Float(FloatType::Half),
        13 => Type::Float(FloatType::X86Fp80),
        14 => Type::Float(FloatType::Fp128),
        15 => Type::Float(FloatType::PpcFp128),
        23 => Type::Float(FloatType::BFloat),
        5 => other("label"),
        16 => other("metadata"),
        17 => other("x86_mmx"),
        22 => other("token"),
        24 => other("x86_amx"),
        _ => other(&format!("unknown type {code}")),
    }
}
