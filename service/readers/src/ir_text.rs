//! IR text, of any LLVM version: only its structure is checked.

mod assumptions;
mod function_header;
mod kernels;
mod metadata;
mod outline;
mod scanner;

use std::borrow::Cow;
use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;
use foldhash::HashMap;
use subtarget_rules::summary::{Function, IrForm, IrSummary, Lto};

use crate::context::Context;
use crate::error::Result;
use crate::ir::attributes::FunctionAttributes;
use crate::ir::symbols::{self, Linkage, Naming};
use crate::ir::{ModuleBuilder, flags};
use crate::kinds::{Kind, ModuleFacts};
use kernels::Signatures;
use metadata::Nodes;
use outline::{Outline, Written};

pub(crate) fn read(bytes: &[u8], context: &mut Context) -> Result<ModuleFacts> {
    let text = decode_text(bytes);
    let mut builder = ModuleBuilder::new(context);
    let mut outline = scanner::scan(&text, &mut builder.vector_names, context)?;
    let groups = std::mem::take(&mut outline.attribute_groups).into_iter();
    let groups: HashMap<_, _> = groups.map(|(id, list)| (id, list.finish())).collect();
    define_functions(&text, &outline, &groups, &mut builder, context)?;
    if context.kinds.contains(Kind::LinkSymbols) {
        let (asm, naming) = (&outline.assembly, Naming::of(&outline.data_layout));
        symbols::add_all(&mut builder.symbols, &outline.globals, asm, naming);
    }
    if context.kinds.contains(Kind::Interfaces) {
        for global in &outline.globals {
            builder.vector_names.offer(&global.name);
        }
    }
    if context.kinds.contains(Kind::Assumptions) {
        let outcome = assumptions::read(&text, &outline, &mut builder.assumptions);
        builder.assumptions.note_outcome(outcome);
    }
    let mut nodes = Nodes::new(&text, outline.nodes);
    let flags = flags::read(&mut nodes, &outline.flags, context)?;
    let mut heading = IrSummary {
        form: IrForm::Text,
        lto: Lto::Full,
        triple: context.memos.strings.intern(&outline.triple),
        flags,
        groups: Vec::new(),
        names_libraries: outline.names_libraries,
    };
    // The summary of a module for full LTO comes with this flag.
    if outline.has_summary && heading.integer_flag("ThinLTO") != Some(0) {
        heading.lto = Lto::Thin;
    }
    Ok(builder.finish(heading))
}

/// Drops a byte order mark, and turns UTF-16 that has one into UTF-8. Other bytes stay as they
/// are, because names need not be UTF-8.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, [u8]> {
    // A mark begins with no ASCII byte, and copying IR text takes as long as reading it.
    if bytes.first().is_none_or(u8::is_ascii) {
        return bytes.into();
    }
    let mut text = Vec::new();
    let mut builder = DecodeReaderBytesBuilder::new();
    let mut decoder = builder.utf8_passthru(true).strip_bom(true).build(bytes);
    (decoder.read_to_end(&mut text)).expect("reading from memory cannot fail");
    text.into()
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
        let name = String::from_utf8_lossy(&global.name);
        let is_resolver = outline.resolvers.contains(&definition.name);
        builder.define(&name, function, is_resolver);
        if let Some(at) = definition.kernel_parameters
            && context.kinds.contains(Kind::Interfaces)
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
