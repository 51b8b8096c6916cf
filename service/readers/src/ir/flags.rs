//! Module flags, from the metadata of either form.

use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};
use subtarget_rules::summary::{FlagValue, ModuleFlag, Str};

use crate::context::Context;
use crate::error::{Result, bail};

/// The name of the metadata that lists the flags.
pub(crate) const LIST_NAME: &[u8] = b"llvm.module.flags";

const USUAL_FLAGS: usize = 16;

/// A reference leads to a piece of metadata; only the [`Metadata`] that gave it knows how.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Reference(pub(crate) usize);

pub(crate) enum Item {
    Leaf(FlagValue),
    Tuple(Vec<Reference>),
}

impl Item {
    pub(crate) const OTHER: Self = Self::Leaf(FlagValue::Other);

    /// An integer constant; `value` may be sign-extended.
    pub(crate) fn integer(bits: u64, value: u64) -> Self {
        match u32::try_from(bits) {
            Ok(bits @ 1..=64) => Self::Leaf(FlagValue::Integer {
                bits,
                value: value & (u64::MAX >> (64 - bits)),
            }),
            _ => Self::OTHER,
        }
    }

    /// A `double` constant, as profile summaries hold.
    pub(crate) fn double(bits: u64) -> Self {
        Self::Leaf(FlagValue::Node(Fnv::EMPTY.number(b'd', bits).0))
    }
}

pub(crate) trait Metadata {
    fn item(&mut self, reference: Reference, context: &mut Context) -> Result<Item>;
}

/// The flags that `listed` leads to. Like LLVM, it passes over tuples of another shape.
pub(crate) fn read(
    metadata: &mut impl Metadata,
    listed: &[Reference],
    context: &mut Context,
) -> Result<Arc<[ModuleFlag]>> {
    context.budget.charge_for::<ModuleFlag>(listed.len())?;
    let mut values = Values {
        metadata,
        context,
        known: HashMap::with_capacity(USUAL_FLAGS),
    };
    let mut flags = Vec::with_capacity(listed.len());
    for &reference in listed {
        flags.extend(values.flag(reference)?);
    }
    Ok(context.memos.flag_lists.share(flags))
}

struct Values<'a, 'c, M> {
    metadata: &'a mut M,
    context: &'a mut Context<'c>,
    /// A tuple is `Other` while it is being read, which ends cycles.
    known: HashMap<Reference, FlagValue>,
}

impl<M: Metadata> Values<'_, '_, M> {
    fn flag(&mut self, reference: Reference) -> Result<Option<ModuleFlag>> {
        let Item::Tuple(operands) = self.metadata.item(reference, self.context)? else {
            bail!("!llvm.module.flags lists a node that is missing or is no tuple");
        };
        let &[behavior, key, value] = &operands[..] else {
            return Ok(None);
        };
        let behavior = self.value(behavior, 0)?.as_integer();
        let behavior = behavior.and_then(|behavior| behavior.try_into().ok());
        let (Some(behavior), FlagValue::Text(key)) = (behavior, self.value(key, 0)?) else {
            return Ok(None);
        };
        let value = self.value(value, 0)?;
        Ok(Some(ModuleFlag {
            behavior,
            key,
            value,
        }))
    }

    fn value(&mut self, reference: Reference, depth: usize) -> Result<FlagValue> {
        let value = match self.known.get(&reference) {
            Some(known) => known.clone(),
            None => match self.metadata.item(reference, self.context)? {
                // Integers are slow to reach, and most flags have one of a few.
                Item::Leaf(value @ FlagValue::Integer { .. }) => self.keep(reference, value),
                Item::Leaf(value) => value,
                Item::Tuple(operands) => {
                    self.keep(reference, FlagValue::Other);
                    let value = self.tuple(&operands, depth + 1)?;
                    self.keep(reference, value)
                }
            },
        };
        self.context.budget.charge(weight(&value))?;
        Ok(value)
    }

    fn keep(&mut self, reference: Reference, value: FlagValue) -> FlagValue {
        self.known.insert(reference, value.clone());
        value
    }

    fn tuple(&mut self, operands: &[Reference], depth: usize) -> Result<FlagValue> {
        let limit = self.context.max_nesting;
        if depth > limit {
            bail!(OverLimit: "a module flag's metadata is nested more than {limit} deep");
        }
        let mut values = Vec::new();
        for &operand in operands {
            match self.value(operand, depth)? {
                FlagValue::Other => return Ok(FlagValue::Other),
                value => values.push(value),
            }
        }
        let strings = values.iter().map(|value| value.as_text().cloned());
        Ok(match strings.collect() {
            Some(strings) => FlagValue::List(strings),
            None => FlagValue::Node(values.iter().fold(Fnv::EMPTY, Fnv::value).0),
        })
    }
}

fn weight(value: &FlagValue) -> usize {
    let of_text = |text: &Str| size_of::<Str>() + text.len();
    match value {
        FlagValue::Text(text) => of_text(text),
        FlagValue::List(strings) => strings.iter().map(of_text).sum(),
        _ => size_of::<FlagValue>(),
    }
}

/// FNV-1a. Hashes are stored, so they must not vary with the process or the platform.
#[derive(Clone, Copy)]
struct Fnv(u64);

impl Fnv {
    const EMPTY: Self = Self(0xcbf2_9ce4_8422_2325);

    fn bytes(self, bytes: &[u8]) -> Self {
        let step = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
        Self(bytes.iter().fold(self.0, step))
    }

    fn number(self, kind: u8, number: u64) -> Self {
        self.bytes(&[kind]).bytes(&number.to_le_bytes())
    }

    fn text(self, text: &Str) -> Self {
        self.number(b't', text.len() as u64).bytes(text.as_bytes())
    }

    fn value(self, value: &FlagValue) -> Self {
        match value {
            FlagValue::Integer { bits, value } => {
                self.number(b'w', (*bits).into()).number(b'i', *value)
            }
            FlagValue::Text(text) => self.text(text),
            FlagValue::List(strings) => {
                let start = self.number(b'l', strings.len() as u64);
                strings.iter().fold(start, Self::text)
            }
            FlagValue::Node(hash) => self.number(b'n', *hash),
            FlagValue::Other => self,
        }
    }
}
