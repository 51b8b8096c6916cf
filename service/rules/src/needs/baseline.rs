//! Whether modules run on the hardware that a baseline describes.

use super::Needs;
use super::modes::Modes;
use super::offer::{self, Offer};
use crate::arch::amdgpu::{self, SETTINGS, abi_version, gpu_flags, has_settings, processor_text};
use crate::arch::riscv::Isa;
use crate::arch::rust::RustTarget;
use crate::arch::{Target, split_modifiers};
use crate::finding::{Finding, GUARDS_UNCHECKED, sides};
use crate::summary::Module;
use crate::tables::{FeatureSet, Flag};
use crate::wording::{HAS, IS, NEEDS, listed, quoted, shortened, subject};
use crate::{Code, Diagnostic, Refusal, Severity, Text, Toolchain, text};

pub(crate) struct Baseline<'b> {
    pub(super) toolchain: Toolchain,
    /// That of the modules which it is to judge.
    pub(super) target: Target,
    pub(super) name: &'b str,
    /// In the vocabulary of [`Needs`].
    pub(super) offered: FeatureSet,
    isa: Option<Isa>,
    /// An AMD GPU, and the settings of its target ID.
    gpu: Option<(&'b str, Vec<Flag<'b>>)>,
    /// The target that the name belongs to, if it is another.
    pub(super) foreign: Option<Target>,
}

impl<'b> Baseline<'b> {
    /// Reads a processor or an architecture with its modifiers, a RISC-V profile or ISA string, or
    /// an AMDGCN target ID. The empty name is no baseline.
    pub(crate) fn parse(
        toolchain: Toolchain,
        target: Target,
        name: &'b str,
    ) -> Result<Option<Self>, Refusal> {
        let name = name.trim_ascii();
        if name.is_empty() {
            return Ok(None);
        }
        let baseline = Self::read(toolchain, target, name).or_else(|why| {
            let foreign = Self::target_of(toolchain, name);
            let refusal = || {
                Refusal::request(text![
                    quoted(name),
                    " is not a baseline for these modules: ",
                    why
                ])
            };
            Ok(Self {
                foreign: Some(foreign.ok_or_else(refusal)?),
                ..Self::offering(toolchain, target, name, Offer::default())
            })
        });
        baseline.map(Some)
    }

    fn offering(toolchain: Toolchain, target: Target, name: &'b str, offer: Offer) -> Self {
        Self {
            toolchain,
            target,
            name,
            offered: offer.features,
            isa: offer.isa,
            gpu: None,
            foreign: None,
        }
    }

    pub(super) fn read(toolchain: Toolchain, target: Target, name: &'b str) -> Result<Self, Text> {
        if name == "native" {
            return Err("it means something else on each worker".into());
        }
        if !target.is_gpu() {
            return Ok(Self::offering(
                toolchain,
                target,
                name,
                Offer::of(toolchain, target, name)?,
            ));
        }
        let (cpu, settings) = amdgpu::parse_target_id(toolchain, name)?;
        Ok(Self {
            gpu: Some((target.back_end(toolchain).canonical_name(cpu), settings)),
            ..Self::offering(toolchain, target, name, Offer::of(toolchain, target, cpu)?)
        })
    }

    /// Whether it has all the features of the processor `name`.
    pub(crate) fn has_processor(&self, toolchain: Toolchain, target: Target, name: &str) -> bool {
        let features = target.back_end(toolchain).offered_by(name);
        features.is_some_and(|features| (features - self.offered).is_empty())
    }

    /// The C library for Arm has routines for Neon, which it chooses at run time.
    pub(super) fn lacks_only_neon(&self, needed: FeatureSet) -> bool {
        let vocabulary = offer::vocabulary(self.toolchain, self.target);
        self.target == Target::Arm
            && (needed - vocabulary.enable(self.offered, &["neon"])).is_empty()
    }

    fn misfits<'a>(&self, needs: &Needs<'a>, bound: &[(Module<'a>, usize)]) -> Vec<Finding<'a>> {
        let modes = bound.iter().map(|&(module, need)| {
            let need = &needs.distinct[need];
            let mut modes = need.planned_modes.unwrap_or_else(|| {
                Modes::of(self.toolchain, self.target, module, needs.assumptions)
            });
            // Where the ISA string says so too, that is the finding.
            modes.is_compressed &=
                (need.features & needs.vocabulary().set(&["c", "zca"])).is_empty();
            (module, modes)
        });
        let each = sides(modes).into_iter().filter_map(|side| {
            let diagnostic = self
                .misfit(side.value)?
                .diagnostic(subject(&side.modules, NEEDS));
            Some(Finding::new(diagnostic, side.modules))
        });
        each.collect()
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
            findings.extend(self.misfits(needs, &bound));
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
        let features: foldhash::HashMap<_, _> = bound
            .iter()
            .filter(|_| !causes.is_empty())
            .map(|&(module, need)| (module.place(), needs.distinct[need].features))
            .collect();
        let each = causes.into_iter().map(|(names, modules)| {
            let missing = features[&modules[0].place()] - self.offered;
            let baseline = shortened(self.name);
            let message = text![
                subject(&modules, NEEDS),
                " ",
                names,
                ", which the baseline ",
                baseline,
                " lacks"
            ];
            self.exceeded(message, modules, missing)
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
            self.exceeded(message, side.modules, FeatureSet::default())
        });
        each.collect()
    }

    /// The compiler's option that builds for this baseline.
    pub(super) fn option(&self) -> Text {
        if RustTarget::listed(self.name).is_some() {
            return text!["--target ", self.name];
        }
        let is_march = match self.target {
            Target::I386 | Target::X86_64 => {
                let (cpu, modifiers) = split_modifiers(self.name);
                let flags = modifiers.map(|name| {
                    name.strip_prefix("no")
                        .map_or(text![" -m", name], |name| text![" -mno-", name])
                });
                return text!["-march=", cpu, Text::join(flags, "")];
            }
            Target::Aarch64 | Target::Arm => self.name.starts_with("armv"),
            Target::Riscv(_) => self.name.starts_with("rv"),
            Target::Amdgcn | Target::R600 => false,
        };
        text![if is_march { "-march=" } else { "-mcpu=" }, self.name]
    }

    /// What follows "rebuild a.o", given the features that the baseline lacks.
    pub(super) fn remedy(&self, missing: FeatureSet) -> Text {
        let raised = offer::raised(self.toolchain, self.target, self.name, missing);
        text![
            " with ",
            self.option(),
            ", or raise the baseline",
            raised.map(|name| text![" to ", name]).unwrap_or_default()
        ]
    }

    fn exceeded<'a>(
        &self,
        message: Text,
        modules: Vec<Module<'a>>,
        missing: FeatureSet,
    ) -> Finding<'a> {
        let help = text!["rebuild ", listed(&modules), self.remedy(missing)];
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
            Target::Arm => (
                "known build attributes",
                "rebuild with a toolchain that writes .ARM.attributes, and do not strip them",
            ),
            Target::Aarch64 | Target::I386 | Target::X86_64 => (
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
