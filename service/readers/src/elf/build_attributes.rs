//! The build attributes of RISC-V, Arm and AArch64.

use std::sync::Arc;

use object::{Endian, Endianness, elf};
use subtarget_rules::summary::{
    AttributeFlaw, AttributeSection, AttributeSubsection, AttributeValue, BuildAttribute,
};

use crate::bytes::Bytes;
use crate::context::{Context, Memos};
use crate::error::Result;
use crate::memo::Strings;

/// The three machines share this section type. Others give it other meanings.
pub(super) const SECTION_TYPE: u32 = 0x7000_0003;
const FORMAT_VERSION: u8 = b'A';

#[derive(Clone, Copy)]
enum Dialect {
    RiscV,
    Arm,
    AArch64,
}

#[derive(Clone, Copy)]
enum Form {
    Number,
    Text,
    /// Arm's `Tag_compatibility`. Only the number is kept.
    NumberAndText,
}

type Flawed<T> = Result<T, AttributeFlaw>;

/// Decodes a file's sections of [`SECTION_TYPE`].
pub(super) fn read(
    machine: elf::Machine,
    endian: Endianness,
    sections: &[&[u8]],
    context: &mut Context,
) -> Result<Arc<[AttributeSection]>> {
    let dialect = match machine {
        elf::EM_RISCV => Dialect::RiscV,
        elf::EM_ARM => Dialect::Arm,
        elf::EM_AARCH64 => Dialect::AArch64,
        _ => return Ok(Arc::default()),
    };
    let Memos {
        key,
        strings,
        attribute_sections: memo,
        ..
    } = context.memos;
    key.clear();
    key.extend([dialect as u8, endian.is_big_endian().into()]);
    for section in sections {
        // An attribute takes at least two bytes.
        let most = section.len() / 2;
        context.budget.charge_for::<BuildAttribute>(most)?;
        key.extend(section.len().to_le_bytes());
        key.extend_from_slice(section);
    }
    let mut decode = |section: &&[u8]| {
        let mut decoder = Decoder {
            dialect,
            strings,
            subsections: Vec::new(),
        };
        let flaw = decoder.section(Bytes::new(section, endian)).err();
        let subsections = decoder.subsections;
        AttributeSection { subsections, flaw }
    };
    let known = memo.get(key);
    Ok(known.unwrap_or_else(|| memo.keep(key, sections.iter().map(&mut decode).collect())))
}

struct Decoder<'a> {
    dialect: Dialect,
    strings: &'a mut Strings,
    subsections: Vec<AttributeSubsection>,
}

impl Decoder<'_> {
    fn section(&mut self, mut section: Bytes) -> Flawed<()> {
        if section.u8().is_some_and(|found| found != FORMAT_VERSION) {
            return Err(malformed("the format version is not 'A'"));
        }
        while !section.is_empty() {
            let mut subsection = sized(&mut section, 0)?;
            let vendor = subsection.c_string().ok_or_else(cut_short)?;
            let Some(vendor) = self.dialect.own_vendor(vendor) else {
                continue;
            };
            let mut attributes = Vec::new();
            let outcome = match self.dialect {
                Dialect::AArch64 => self.uniform(subsection, &mut attributes),
                Dialect::RiscV | Dialect::Arm => self.scoped(subsection, &mut attributes),
            };
            let vendor = self.strings.intern(vendor);
            self.subsections
                .push(AttributeSubsection { vendor, attributes });
            outcome?;
        }
        Ok(())
    }

    /// A subsection whose header gives the form of all its values.
    fn uniform(&mut self, mut subsection: Bytes, found: &mut Vec<BuildAttribute>) -> Flawed<()> {
        let form = match subsection.take(2).ok_or_else(cut_short)? {
            [_is_optional @ (0 | 1), 0] => Form::Number,
            [_is_optional @ (0 | 1), 1] => Form::Text,
            _ => return Err(malformed("a subsection's header is invalid")),
        };
        self.list(subsection, |_| Some(form), found)
    }

    /// A subsection of lists, each for the whole file, some sections or some symbols.
    fn scoped(&mut self, mut subsection: Bytes, found: &mut Vec<BuildAttribute>) -> Flawed<()> {
        const FILE: u8 = 1;
        const SECTIONS: u8 = 2;
        const SYMBOLS: u8 = 3;
        let dialect = self.dialect;
        while let Some(scope) = subsection.u8() {
            let list = sized(&mut subsection, 1)?;
            match scope {
                FILE => self.list(list, |tag| dialect.form_of(tag), found)?,
                SECTIONS | SYMBOLS => {}
                _ => return Err(malformed("a list of attributes has an unknown scope")),
            }
        }
        Ok(())
    }

    fn list(
        &mut self,
        mut list: Bytes,
        form_of: impl Fn(u64) -> Option<Form>,
        found: &mut Vec<BuildAttribute>,
    ) -> Flawed<()> {
        while !list.is_empty() {
            let tag = list.uleb128().ok_or_else(cut_short)?;
            let form = form_of(tag).ok_or(AttributeFlaw::UnknownTag(tag))?;
            let value = self.value(&mut list, form).ok_or_else(cut_short)?;
            found.push(BuildAttribute { tag, value });
        }
        Ok(())
    }

    fn value(&mut self, list: &mut Bytes, form: Form) -> Option<AttributeValue> {
        Some(match form {
            Form::Number => AttributeValue::Number(list.uleb128()?),
            Form::Text => AttributeValue::Text(self.strings.intern(list.c_string()?)),
            Form::NumberAndText => {
                let (number, _) = (list.uleb128()?, list.c_string()?);
                AttributeValue::Number(number)
            }
        })
    }
}

impl Dialect {
    /// The usual spelling of `vendor`, if it is the machine's own.
    fn own_vendor(self, vendor: &[u8]) -> Option<&[u8]> {
        let spelled = |own: &'static [u8]| vendor.eq_ignore_ascii_case(own).then_some(own);
        match self {
            Self::RiscV => spelled(b"riscv"),
            Self::Arm => spelled(b"aeabi"),
            Self::AArch64 => vendor.starts_with(b"aeabi_").then_some(vendor),
        }
    }

    fn form_of(self, tag: u64) -> Option<Form> {
        match (self, tag) {
            (Self::RiscV, 5) | (Self::Arm, 4 | 5) => Some(Form::Text),
            (Self::RiscV, 4 | 6 | 8 | 10 | 12 | 14) | (Self::Arm, 6..32) => Some(Form::Number),
            (Self::Arm, 32) => Some(Form::NumberAndText),
            (_, ..32) => None,
            _ if tag.is_multiple_of(2) => Some(Form::Number),
            _ => Some(Form::Text),
        }
    }
}

/// Takes a length and what it covers. It counts itself and `before` earlier bytes.
fn sized<'a>(bytes: &mut Bytes<'a>, before: usize) -> Flawed<Bytes<'a>> {
    let length = bytes.size().and_then(|size| size.checked_sub(4 + before));
    let contents = length.and_then(|length| bytes.split(length));
    contents.ok_or_else(|| malformed("a length does not fit the section"))
}

fn cut_short() -> AttributeFlaw {
    malformed("an attribute is cut short")
}

fn malformed(why: &str) -> AttributeFlaw {
    AttributeFlaw::Malformed(why.into())
}
