//! InspectModules.

use subtarget_proto::v1::{self, module_summary::Format};
use subtarget_readers::{Kind, Kinds};
use subtarget_rules::check::code_use::code_uses;
use subtarget_rules::summary::{
    Body, ElfKind, ElfSummary, FileSummary, Function, FunctionTable, Interfaces, IrForm, IrSummary,
    Module, Str, Symbols,
};
use subtarget_rules::{Text, abi};

use super::{code_if_read, functions_if_ir, lowest_processor};
use crate::engine::{Context, Names, Question};
use crate::failure::Failure;

/// A summary's footprint overstates its encoded size by less than this factor.
const FOOTPRINT_SLACK: u64 = 8;

impl Question for v1::InspectModulesRequest {
    fn reads(&self) -> Kinds {
        Kinds::of(&[
            Kind::Functions,
            Kind::Interfaces,
            Kind::LinkSymbols,
            Kind::Code,
        ])
    }

    fn wants(&self, file: &FileSummary) -> Kinds {
        let kinds = functions_if_ir(file)
            .with(Kind::Interfaces)
            .union(code_if_read(file, ""));
        let is_library = |module: Module| module.elf().is_some_and(|it| it.kind == ElfKind::Shared);
        match file.modules_at(0).any(is_library) {
            true => kinds.with(Kind::LinkSymbols),
            false => kinds,
        }
    }

    fn decide(&self, context: &Context) -> Result<Self::Response, Failure> {
        let files = context.files;
        // The response spells out every use of a shared string, so refuse before building it.
        if files.summary_bytes() as u64 / FOOTPRINT_SLACK > context.limits.max_message {
            return Err(Failure::message_too_large("response", context.limits));
        }
        let modules = files.modules().into_iter().map(|module| v1::ModuleSummary {
            name: Text::from(module).into_template(),
            vector_names: strings(
                &files.get::<Interfaces>(module.input)[module.index].vector_names,
            ),
            dynamic: (files.get(module.input).get(module.index)).and_then(describe_dynamic),
            ..match &module.summary.body {
                Body::Ir(ir) => describe_ir(ir, &files.get(module.input)[module.index]),
                Body::Elf(elf) => describe_elf(elf),
            }
        });
        let mut modules: Vec<_> = modules.collect();
        let mut first_of_file = 0;
        for input in files.inputs() {
            for code in code_uses(input, files.summary(input), files.get(input), files) {
                let module = &mut modules[first_of_file + code.module.index];
                module.uses = code.extensions.into_iter().map(Into::into).collect();
                module.runs_on = code.lowest.map(lowest_processor);
            }
            first_of_file += files.summary(input).modules.len();
        }
        Ok(v1::InspectModulesResponse {
            modules,
            cache: None,
        })
    }

    fn fill_names(response: &mut Self::Response, names: &mut Names) {
        for module in &mut response.modules {
            names.fill(&mut module.name);
        }
    }
}

fn strings<'a>(shared: impl IntoIterator<Item = &'a Str>) -> Vec<String> {
    shared.into_iter().map(Str::to_string).collect()
}

fn describe_ir(ir: &IrSummary, functions: &FunctionTable) -> v1::ModuleSummary {
    let groups = ir.groups.iter().map(|group| v1::FunctionGroup {
        attributes: group
            .attributes
            .iter()
            .map(|(key, value)| (key.to_string(), value.to_string()))
            .collect(),
        functions: Vec::new(),
    });
    let mut groups: Vec<_> = groups.collect();
    for (name, function) in functions.iter() {
        if let Some(group) = groups.get_mut(function.group as usize) {
            group.functions.push(name.to_owned());
        }
    }
    let those = |marked: fn(&Function) -> bool| {
        let marked = functions.iter().filter(|(_, function)| marked(function));
        marked.map(|(name, _)| name.to_owned()).collect()
    };
    let (format, producer) = match &ir.form {
        IrForm::Text => (Format::IrText, String::new()),
        IrForm::Bitcode { producer } => (Format::Bitcode, producer.to_string()),
    };
    v1::ModuleSummary {
        format: format.into(),
        triple: ir.triple.to_string(),
        archs: strings(ir.riscv_isas()),
        abi: ir.target_abi().map(Str::to_string).unwrap_or_default(),
        function_groups: groups,
        producer,
        thin_lto: ir.is_thin() && ir.form != IrForm::Text,
        noinline_functions: those(|function| function.noinline),
        optnone_functions: those(|function| function.optnone),
        alwaysinline_functions: those(|function| function.alwaysinline),
        ..Default::default()
    }
}

fn describe_dynamic(symbols: &Symbols) -> Option<v1::DynamicSection> {
    let dynamic = symbols.dynamic.as_ref()?;
    let text = |it: Option<&Str>| it.map(Str::to_string).unwrap_or_default();
    Some(v1::DynamicSection {
        soname: text(dynamic.soname.as_ref()),
        needed: strings(&dynamic.needed),
        run_path: text(dynamic.runpath.as_ref().or(dynamic.rpath.as_ref())),
    })
}

fn describe_elf(elf: &ElfSummary) -> v1::ModuleSummary {
    v1::ModuleSummary {
        format: Format::Elf.into(),
        archs: strings(elf.riscv_arch()),
        abi: abi::of_riscv_file(elf).unwrap_or_default(),
        elf_machine: elf.machine.into(),
        elf_flags: elf.flags,
        ..Default::default()
    }
}
