//! Whether modules run on the hardware that a baseline describes.

use super::Needs;
use crate::finding::{Finding, GUARDS_UNCHECKED, sides};

use crate::arch::amdgpu::{self, SETTINGS, abi_version, gpu_flags, has_settings, processor_text};
use crate::arch::riscv::{self, Isa, Xlen};
use crate::arch::{Target, aarch64};
use crate::summary::Module;
use crate::tables::{FeatureSet, Flag};
use crate::wording::{HAS, IS, NEEDS, did_you_mean, listed, quoted, shortened, subject};
use crate::{Code, Diagnostic, Refusal, Severity, Text, Toolchain, text};

pub(crate) struct Baseline<'b> {
    pub(super) name: &'b str,
    /// In the vocabulary of [`Needs`].
    pub(super) offered: FeatureSet,
    isa: Option<Isa>,
    /// An AMD GPU, and the settings of its target ID.
    gpu: Option<(&'b str, Vec<Flag<'b>>)>,
}

impl<'b> Baseline<'b> {
    /// Reads a processor's name, a RISC-V profile or ISA string, an AArch64 architecture or an
    /// AMDGCN target ID. The empty name is no baseline.
    pub(crate) fn parse(
        toolchain: Toolchain,
        target: Target,
        name: &'b str,
    ) -> Result<Option<Self>, Refusal> {
        let name = name.trim_ascii();
        if name.is_empty() {
            return Ok(None);
        }
        let refusal = |why| {
            Refusal::request(text![
                quoted(name),
                " is not a baseline for these modules: ",
                why
            ])
        };
        Self::read(toolchain, target, name)
            .map(Some)
            .map_err(refusal)
    }

    fn read(toolchain: Toolchain, target: Target, name: &'b str) -> Result<Self, Text> {
        let back_end = target.back_end(toolchain);
        let offered_by = |cpu| {
            back_end.offered_by(cpu).ok_or_else(|| {
                let hint = did_you_mean(cpu, back_end.processor_names().iter().copied());
                text!["it is no ", target.name(), " processor", hint]
            })
        };
        if name == "native" {
            return Err("it means something else on each worker".into());
        }
        let (mut isa, mut gpu) = (None, None);
        let offered = match target {
            Target::Riscv(xlen) => {
                riscv_grants(name, isa.insert(riscv_isa(toolchain, xlen, name)?))
            }
            Target::Aarch64 => aarch64::offered_by(toolchain, name)?,
            Target::Arm | Target::X86_64 => offered_by(name)?,
            Target::Amdgcn | Target::R600 => {
                let (cpu, settings) = amdgpu::parse_target_id(toolchain, name)?;
                gpu = Some((back_end.canonical_name(cpu), settings));
                offered_by(cpu)?
            }
        };
        Ok(Self {
            name,
            offered,
            isa,
            gpu,
        })
    }

    /// Whether it has all the features of the processor `name`.
    pub(crate) fn has_processor(&self, toolchain: Toolchain, target: Target, name: &str) -> bool {
        let features = target.back_end(toolchain).offered_by(name);
        features.is_some_and(|features| (features - self.offered).is_empty())
    }

    /// Judges the modules that `binds` picks. A function's own extras do not count.
    pub(super) fn check<'a>(
        &self,
        needs: &Needs<'a>,
        binds: impl Fn(Module<'a>) -> bool,
    ) -> Vec<Finding<'a>> {
        let bound: Vec<_> = needs
            .positions()
            .filter(|&(module, _)| binds(module))
            .collect();
        let mut findings = self.other_gpus(needs, &bound);
        if findings.is_empty() {
            findings = self.shortfalls(needs, &bound);
        }
        let unverified = bound
            .iter()
            .filter(|&&(_, need)| needs.distinct[need].is_unverified);
        let unverified: Vec<_> = unverified.map(|&(module, _)| module).collect();
        if !unverified.is_empty() {
            findings.push(self.unverified(needs.target, unverified));
        }
        findings
    }

    /// Notes the shortfalls of the modules that `is_chosen` picks, which a test is taken to guard.
    pub(super) fn dispatch_assumed<'a>(
        &self,
        needs: &Needs<'a>,
        is_chosen: impl Fn(Module<'a>) -> bool,
    ) -> Vec<Finding<'a>> {
        let chosen = needs.positions().filter(|&(module, _)| is_chosen(module));
        let mut findings = self.shortfalls(needs, &Vec::from_iter(chosen));
        for Finding {
            diagnostic,
            unchecked,
            ..
        } in &mut findings
        {
            *unchecked = Some(GUARDS_UNCHECKED);
            diagnostic.severity = Severity::Note;
            (diagnostic.message).push("; that code is taken to be chosen at run time");
            diagnostic.help = text![
                "if it is, --dispatched drops this note; if not, ",
                diagnostic.help
            ];
        }
        findings
    }

    /// Reports modules that pass only because a function's own extras do not count.
    pub(super) fn check_functions<'a>(
        &self,
        needs: &Needs<'a>,
        binds: impl Fn(Module<'a>) -> bool,
    ) -> Vec<Finding<'a>> {
        let passing = needs.modules.iter().filter(|each| {
            binds(each.module) && (needs.distinct[each.need].features - self.offered).is_empty()
        });
        let exceeding = passing.filter_map(|each| {
            let stated = needs
                .functions
                .stated(each.module.ir()?, each.first_group)?;
            let [any, all] = stated.map(|features| features - self.offered);
            (!any.is_empty()).then_some((each.module, (any, !all.is_empty())))
        });
        let each = sides(exceeding).into_iter().map(|side| {
            let (missing, is_throughout) = side.value;
            let message = text![
                if is_throughout {
                    "all functions with a target in "
                } else {
                    "some functions in "
                },
                listed(&side.modules),
                " need ",
                listed(needs.vocabulary().names(missing)),
                ", which the baseline ",
                shortened(self.name),
                " lacks"
            ];
            // A compiler's own helper, such as a sanitizer's constructor, states no target.
            let finding = match is_throughout {
                true => Diagnostic::warning,
                false => Diagnostic::note,
            };
            let help =
                "make sure that they run only after a check of the processor, or lower -march";
            let diagnostic = finding(Code::FunctionExceedsBaseline, message).with_help(help);
            Finding::new(diagnostic, side.modules)
        });
        each.collect()
    }

    fn shortfalls<'a>(&self, needs: &Needs<'a>, bound: &[(Module<'a>, usize)]) -> Vec<Finding<'a>> {
        let missing = needs.beyond(self.offered, self.isa.as_ref());
        let causes = missing.causes(bound.iter().copied());
        let each = causes.into_iter().map(|(names, modules)| {
            let baseline = shortened(self.name);
            let message = text![
                subject(&modules, NEEDS),
                " ",
                names,
                ", which the baseline ",
                baseline,
                " lacks"
            ];
            self.exceeded(needs, message, modules)
        });
        each.collect()
    }

    /// Code for a GPU runs on no other, whatever their features.
    fn other_gpus<'a>(&self, needs: &Needs<'a>, bound: &[(Module<'a>, usize)]) -> Vec<Finding<'a>> {
        let Some((cpu, settings)) = &self.gpu else {
            return Vec::new();
        };
        let contradicted = |flags| {
            SETTINGS.iter().enumerate().find_map(|(at, setting)| {
                let is_on = setting.stated_in(flags)?;
                let is_opposite = |flag: &Flag| flag.name == setting.name && flag.enables != is_on;
                settings.iter().any(is_opposite).then_some((at, is_on))
            })
        };
        let modules = bound.iter().map(|&(module, _)| module);
        let misfits = gpu_flags(needs.toolchain, needs.target, modules)
            .into_iter()
            .filter_map(|(module, flags)| {
                let built_for = amdgpu::processor_in(needs.toolchain, flags)?;
                let setting = contradicted(flags).filter(|_| has_settings(abi_version(module)));
                let fits = amdgpu::runs_on(built_for, cpu) && setting.is_none();
                (!fits).then_some((module, (flags & amdgpu::PROCESSOR_MASK, setting)))
            });
        let each = sides(misfits).into_iter().map(|side| {
            let (number, setting) = side.value;
            let setting = setting.map(|(at, is_on)| text![":", SETTINGS[at].spelled(is_on)]);
            let message = text![
                subject(&side.modules, IS),
                " for ",
                processor_text(needs.toolchain, number),
                setting.unwrap_or_default(),
                ", but the baseline is ",
                self.name
            ];
            self.exceeded(needs, message, side.modules)
        });
        each.collect()
    }

    /// The compiler's option that builds for this baseline.
    pub(super) fn option(&self, target: Target) -> Text {
        let is_march = match target {
            Target::X86_64 => true,
            Target::Aarch64 | Target::Arm => self.name.starts_with("armv"),
            Target::Riscv(_) => self.name.starts_with("rv"),
            Target::Amdgcn | Target::R600 => false,
        };
        text![if is_march { "-march=" } else { "-mcpu=" }, self.name]
    }

    fn exceeded<'a>(&self, needs: &Needs, message: Text, modules: Vec<Module<'a>>) -> Finding<'a> {
        let help = text![
            "rebuild ",
            listed(&modules),
            " with ",
            self.option(needs.target),
            ", or raise the baseline"
        ];
        Finding::new(
            Diagnostic::error(Code::ExceedsBaseline, message).with_help(help),
            modules,
        )
    }

    fn unverified<'a>(&self, target: Target, modules: Vec<Module<'a>>) -> Finding<'a> {
        let (marking, help) = match target {
            Target::Riscv(_) => (
                "readable ISA string",
                "rebuild with a toolchain that writes Tag_RISCV_arch, and do not strip .riscv.attributes",
            ),
            Target::Aarch64 | Target::Arm | Target::X86_64 => (
                "record of its features",
                "check bitcode built with -flto instead",
            ),
            Target::Amdgcn | Target::R600 => ("known processor", "rebuild with -mcpu"),
        };
        let message = text![
            subject(&modules, HAS),
            " code but no ",
            marking,
            ", so nothing shows that it runs on ",
            shortened(self.name)
        ];
        Finding::new(
            Diagnostic::warning(Code::BaselineUnverified, message).with_help(help),
            modules,
        )
    }
}

/// There are no tables of 32-bit Arm processors, so a baseline can never pass.
pub(crate) fn unverified_without_tables<'a>(
    baseline: &str,
    bound: impl Iterator<Item = Module<'a>>,
) -> Option<Finding<'a>> {
    let has_code = |module: &Module| module.elf().is_none_or(|elf| elf.has_code);
    let modules: Vec<_> = bound.filter(has_code).collect();
    if baseline.trim_ascii().is_empty() || modules.is_empty() {
        return None;
    }
    let message = text![
        "baselines are not checked for 32-bit Arm, so nothing shows that ",
        quoted(baseline),
        " can run ",
        listed(&modules)
    ];
    let help = "leave the baseline out, and compare Tag_CPU_arch and Tag_FP_arch in `readelf -A`";
    let warning = Diagnostic::warning(Code::BaselineUnverified, message).with_help(help);
    Some(Finding::new(warning, modules))
}

fn riscv_isa(toolchain: Toolchain, xlen: Xlen, name: &str) -> Result<Isa, Text> {
    let back_end = Target::Riscv(xlen).back_end(toolchain);
    let isa = if let Some(features) = back_end.offered_by(name) {
        let mut widths = Xlen::ALL.into_iter();
        let own = widths.find(|width| back_end.features.has(features, width.feature()));
        let own = own.or((name == "generic").then_some(xlen));
        Isa::of_features(
            toolchain,
            own.ok_or("it only tunes, and has no extensions")?,
            features,
        )
    } else if name.starts_with("rv") {
        Isa::parse(toolchain, name)
            .map_err(|why| text![why])?
            .closed()
    } else {
        let processors = back_end.processor_names().iter().copied();
        let hint = did_you_mean(name, processors.chain(riscv::profile_names(toolchain)));
        return Err(text![
            "it is no RISC-V profile, ISA string or processor",
            hint
        ]);
    };
    if let Some(conflict) = isa.conflicts().first() {
        return Err(text![conflict]);
    }
    if isa.xlen() != xlen {
        return Err(text![
            "it is ",
            isa.xlen().prefix(),
            ", and they are ",
            xlen.prefix()
        ]);
    }
    Ok(isa)
}

/// The extensions of a baseline, with those that it has in fact though not in name.
fn riscv_grants(name: &str, isa: &Isa) -> FeatureSet {
    let mut offered = isa.known();
    // Application profiles leave `zifencei` to the operating system, which always has it.
    if name.starts_with("rva") || name.starts_with("rvb") {
        offered |= isa.vocabulary().set(&["zifencei"]);
    }
    // Reservation sets of at most 64 bytes are also at most 128.
    if isa.has("za64rs") {
        offered |= isa.vocabulary().set(&["za128rs"]);
    }
    offered
}
