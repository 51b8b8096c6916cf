//! The attributes within one group.

use foldhash::HashMap;
use subtarget_rules::summary::Str;

use super::bits::{Bits, Excerpt};
use super::operands::{Fields, Operands, Plain};
use crate::budget::Budget;
use crate::error::{Result, bail};
use crate::ir::attributes::{AttributeList, FunctionAttributes, Keyword};
use crate::memo::{Room, Strings};

const ALIGN: u64 = 1;
const ALWAYS_INLINE: u64 = 2;
const NO_INLINE: u64 = 14;
const OPTIMIZE_NONE: u64 = 37;
const STRICT_FP: u64 = 54;
const BY_REF: u64 = 69;

pub(super) enum Attribute {
    Plain(u64),
    /// An attribute with a number or a type.
    Valued(u64, u64),
    /// Its key comes next, and then its value.
    String {
        has_value: bool,
    },
}

impl Attribute {
    /// Each attribute begins with a number for its form.
    #[inline(always)]
    pub(super) fn read<'a>(operands: &mut impl Fields<'a>) -> Result<Option<Self>> {
        let Some(form) = operands.next() else {
            return Ok(None);
        };
        if let 3 | 4 = form {
            let has_value = form == 4;
            return Ok(Some(Self::String { has_value }));
        }
        let [kind] = operands.require()?;
        match form {
            0 | 5 => {}
            1 | 6 => return Ok(Some(Self::Valued(kind, operands.require::<1>()?[0]))),
            7 => pass_ranges(1, operands)?,
            8 => pass_ranges(operands.require::<1>()?[0], operands)?,
            _ => bail!("invalid bitcode: an attribute is of an unknown form"),
        }
        Ok(Some(Self::Plain(kind)))
    }
}

/// A range is its two bounds. Wide ones come after a value that packs how many words each takes.
#[inline(always)]
fn pass_ranges<'a>(count: u64, operands: &mut impl Fields<'a>) -> Result<()> {
    let [bits] = operands.require()?;
    for _ in 0..count {
        let mut words = 2;
        if bits > 64 {
            let [packed] = operands.require()?;
            words = (packed >> 32) + (packed & 0xffff_ffff);
        }
        for _ in 0..words {
            let [_word] = operands.require()?;
        }
    }
    Ok(())
}

/// A parameter's `byref` type and its alignment.
#[derive(Clone, Copy, Default)]
pub(super) struct Passing {
    pub(super) referent: Option<u64>,
    pub(super) align: Option<u64>,
}

impl Passing {
    pub(super) fn update(&mut self, group: &mut Operands) -> Result<()> {
        while let Some(attribute) = Attribute::read(group)? {
            match attribute {
                Attribute::Valued(BY_REF, referent) => self.referent = Some(referent),
                Attribute::Valued(ALIGN, bytes) => self.align = Some(bytes),
                Attribute::String { has_value } => {
                    let mut unused = Vec::new();
                    group.read_string(&mut unused)?;
                    if has_value {
                        group.read_string(&mut unused)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Reads the rest of a group that describes a function or a call.
#[inline(always)]
pub(super) fn of_function<'a>(
    group: &mut impl Fields<'a>,
    known: &mut KnownStrings,
    strings: &mut Strings,
    budget: &Budget,
) -> Result<FunctionAttributes> {
    let mut list = AttributeList::default();
    let Some(group) = group.as_plain() else {
        read_all(group, &mut list, strings, budget)?;
        return Ok(list.finish());
    };
    budget.charge_for::<u64>(group.left)?;
    loop {
        let rest = *group;
        match Attribute::read(group)? {
            None => return Ok(list.finish()),
            Some(Attribute::Plain(kind)) => note_keyword(kind, &mut list),
            Some(Attribute::Valued(..)) => {}
            Some(Attribute::String { .. }) => {
                let (strings, bits) = known.read(rest, strings)?;
                *group = Plain { bits, left: 0 };
                return Ok(list.followed_by(strings));
            }
        }
    }
}

fn read_all<'a, F: Fields<'a>>(
    group: &mut F,
    list: &mut AttributeList,
    strings: &mut Strings,
    budget: &Budget,
) -> Result<()> {
    let mut text = Vec::new();
    let mut string = |group: &mut F| -> Result<_> {
        text.clear();
        group.read_string(&mut text)?;
        budget.charge(size_of::<Str>() + text.len())?;
        Ok(strings.intern(&text))
    };
    while let Some(attribute) = Attribute::read(group)? {
        match attribute {
            Attribute::Plain(kind) => note_keyword(kind, list),
            Attribute::Valued(..) => {}
            Attribute::String { has_value } => {
                let key = string(group)?;
                let value = has_value.then(|| string(group)).transpose()?;
                list.add_string(key, value.unwrap_or_default());
            }
        }
    }
    Ok(())
}

#[inline]
fn note_keyword(kind: u64, list: &mut AttributeList) {
    list.add_keyword(match kind {
        NO_INLINE => Keyword::NoInline,
        OPTIMIZE_NONE => Keyword::OptNone,
        ALWAYS_INLINE => Keyword::AlwaysInline,
        STRICT_FP => Keyword::StrictFp,
        _ => return,
    });
}

/// The ends of groups, from their first string on, as they were written and as they read.
///
/// LLVM writes a group's strings last. They are most of a small module, and a whole build has only
/// a few different ones, so nearly all are recognised by comparing bytes.
#[derive(Default)]
pub(crate) struct KnownStrings {
    /// The key is the number of operands, the phase of the first, and a sample from among them.
    ends: HashMap<(usize, u8, u64), Vec<(Excerpt, FunctionAttributes)>>,
    room: Room,
}

impl KnownStrings {
    const MAX_ALIKE: usize = 16;

    /// The attributes of `rest`, and the cursor after them.
    #[inline(never)]
    fn read<'a>(
        &mut self,
        mut rest: Plain<'a>,
        strings: &mut Strings,
    ) -> Result<(FunctionAttributes, Bits<'a>)> {
        // Each operand has at least six bits, so the sample lies within the record.
        let (start, least_bits) = (rest.bits, rest.left as u64 * 6);
        let mut middle = start.at(start.position() + least_bits / 2);
        let sample = middle.fixed((least_bits / 2).min(32) as u8);
        let shape = (rest.left, start.phase(), sample);
        for (excerpt, attributes) in self.ends.get(&shape).into_iter().flatten().rev() {
            if let Some(end) = start.after(excerpt) {
                return Ok((attributes.clone(), end));
            }
        }
        // The file's budget must not depend on the memos, so this has its own.
        let (mut list, budget) = (AttributeList::default(), Budget::for_part(rest.left));
        read_all(&mut rest, &mut list, strings, &budget)?;
        let (attributes, end) = (list.finish(), rest.into_end()?);

        let bytes = (end.position() - start.position()) as usize / 8;
        let decoded_bytes = bytes + attributes.strings.iter().count() * 2 * size_of::<(Str, Str)>();
        if self.room.take(bytes + decoded_bytes, || self.ends.clear()) {
            let alike = self.ends.entry(shape).or_default();
            if alike.len() == Self::MAX_ALIKE {
                alike.remove(0);
            }
            alike.push((start.excerpt(end.position()), attributes.clone()));
        }
        Ok((attributes, end))
    }
}
