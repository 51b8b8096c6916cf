//! IR text, of any LLVM version: only its structure is checked.

mod function;
mod kernels;
mod lexer;
mod metadata;
mod outline;

use std::borrow::Cow;

use foldhash::HashMap;
use subtarget_rules::summary::{Function, IrForm, Lto};

use crate::bytes::lossy;
use crate::error::{Result, bail};
use crate::ir::attributes::FunctionAttributes;
use crate::ir::symbols::{self, Linkage, Naming};
use crate::ir::{Heading, ModuleBuilder, flags};
use crate::{Context, ModuleFacts};
use function::Written;
use kernels::Signatures;
use metadata::Tuples;
use outline::Outline;

pub(crate) fn read(bytes: &[u8], context: &mut Context) -> Result<ModuleFacts> {
    let text = without_encoding(bytes)?;
    let mut builder = ModuleBuilder::new(context);
    let mut outline = Outline::read(&text, &mut builder.vector_names, context)?;
    let groups = std::mem::take(&mut outline.attribute_groups).into_iter();
    let groups: HashMap<_, _> = groups.map(|(id, list)| (id, list.finish())).collect();
    define_functions(&text, &outline, &groups, &mut builder, context)?;
    if context.parts.symbols {
        let (asm, naming) = (&outline.assembly, Naming::of(&outline.data_layout));
        symbols::add_all(&mut builder.symbols, &outline.globals, asm, naming);
    }
    if context.parts.interfaces {
        for global in &outline.globals {
            builder.vector_names.offer(&global.name);
        }
    }
    let mut tuples = Tuples::new(&text, outline.tuples);
    let flags = flags::read(&mut tuples, &outline.flags, context)?;
    let mut heading = Heading {
        form: IrForm::Text,
        lto: Lto::Full,
        triple: context.memos.strings.intern(&outline.triple),
        flags,
        names_libraries: outline.names_libraries,
    };
    // The summary of a module for full LTO comes with this flag.
    if outline.has_summary && heading.integer_flag("ThinLTO") != Some(0) {
        heading.lto = Lto::Thin;
    }
    Ok(builder.finish(heading, context.memos))
}

/// The text as UTF-8, or as whatever bytes it has where no byte order mark says otherwise.
fn without_encoding(bytes: &[u8]) -> Result<Cow<'_, [u8]>> {
    let (units, unit): (_, fn([u8; 2]) -> u16) = match bytes {
        [0xef, 0xbb, 0xbf, text @ ..] => return Ok(text.into()),
        [0xff, 0xfe, units @ ..] => (units, u16::from_le_bytes),
        [0xfe, 0xff, units @ ..] => (units, u16::from_be_bytes),
        [b'\t'..=b'~', 0, b'\t'..=b'~', 0, ..] | [0, b'\t'..=b'~', 0, b'\t'..=b'~', ..] => {
            bail!("it looks like UTF-16 without a byte order mark; save it as UTF-8")
        }
        text => return Ok(text.into()),
    };
    let (units, []) = units.as_chunks() else {
        bail!("the UTF-16 text ends within a character");
    };
    let decoded = char::decode_utf16(units.iter().copied().map(unit));
    let text: String = decoded
        .map(|found| found.unwrap_or(char::REPLACEMENT_CHARACTER))
        .collect();
    Ok(text.into_bytes().into())
}

fn define_functions(
    text: &[u8],
    outline: &Outline,
    groups: &HashMap<u64, FunctionAttributes>,
    builder: &mut ModuleBuilder,
    context: &Context,
) -> Result<()> {
    let mut classes: HashMap<&Written, Function> = HashMap::default();
    let mut signatures = None;
    for definition in &outline.definitions {
        let written = &definition.attributes;
        let class = match classes.get(written) {
            Some(&known) => known,
            None => {
                let class = builder.classify(&written.resolve(groups, context.budget)?);
                *classes.entry(written).or_insert(class)
            }
        };
        let global = &outline.globals[definition.global];
        let function = Function {
            in_comdat: definition.in_comdat,
            is_local: global.linkage == Linkage::Local,
            ..class
        };
        let name = lossy(&global.name);
        let is_resolver = outline.resolvers.contains(&definition.name);
        builder.define(&name, function, is_resolver);
        if let Some(at) = definition.kernel_parameters
            && context.parts.interfaces
        {
            let signatures =
                signatures.get_or_insert_with(|| Signatures::new(text, context.max_nesting));
            builder.add_kernel(&name, function, signatures.parameters(at)?)?;
        }
    }
    if let Some(signatures) = signatures {
        builder.types = signatures.into_types(&outline.named_types)?;
    }
    Ok(())
}
