//! Whether attributes let one function be inlined into another.

use super::denormal::Modes;
use super::features::{self, Features};
use super::{STRICTFP, is_true, merging, value};
use crate::arch::rust::RustTarget;
use crate::arch::{Target, Triple};
use crate::summary::Attributes;
use crate::wording::{listed_up_to, quoted};
use crate::{Code, Diagnostic, Refusal, Severity, Text, Toolchain, is_sound, text};

const NO_BUILTINS: &str = "no-builtins";
const SAMPLE_PROFILE: &str = "use-sample-profile";
/// Caller and callee must agree on these.
const RETURN_SIGNING: [&str; 3] = [
    "sign-return-address",
    "sign-return-address-key",
    "branch-protection-pauth-lr",
];
/// Bits of the mode register, which gfx12 no longer has.
const GPU_MODES: [&str; 2] = ["amdgpu-ieee", "amdgpu-dx10-clamp"];

#[derive(Clone, Debug, PartialEq)]
pub struct Inlining {
    /// The caller's attributes afterwards, where the callee can be inlined.
    pub caller: Option<Attributes>,
    /// One for every obstacle.
    pub diagnostics: Vec<Diagnostic>,
}

/// Judges a call to a function that calls nothing; cost is not judged. Besides string attributes,
/// the keys `strictfp`, `noinline`, `optnone` and `alwaysinline` count, whatever their values.
pub fn check_inlining(
    toolchain: Toolchain,
    triple: &str,
    caller: &Attributes,
    callee: &Attributes,
) -> Result<Inlining, Refusal> {
    let of_rust = RustTarget::unknown_to_llvm(triple.trim_ascii());
    let triple = Triple::parse(of_rust.as_ref().map_or(triple, |it| &it.triple));
    let target = triple.target()?;
    let function = |attributes, role: &str| {
        Ok(Function {
            attributes,
            modes: Modes::of(attributes, &role)?,
            features: Features::of(toolchain, target, &triple, attributes),
        })
    };
    let call = Call {
        toolchain,
        target,
        caller: function(caller, "the caller")?,
        callee: function(callee, "the callee")?,
    };
    let mut diagnostics = call.conflicts();
    if call.callee.has("alwaysinline") {
        diagnostics.iter_mut().for_each(overrule);
    }
    diagnostics.splice(..0, call.prohibitions());
    if !is_sound(&diagnostics) {
        return Ok(Inlining {
            caller: None,
            diagnostics,
        });
    }
    let lost = merging::lost_fast_math(toolchain, caller, callee);
    if !lost.is_empty() {
        let keys = listed_up_to(lost.len(), &lost);
        let message = text![
            "inlining costs the whole caller ",
            keys,
            ", which the callee lacks"
        ];
        let help = "build the callee with the caller's fast-math flags, or mark it noinline";
        diagnostics.push(Diagnostic::warning(Code::FastMathDropped, message).with_help(help));
    }
    Ok(Inlining {
        caller: Some(merging::merged(caller, callee, &lost)),
        diagnostics,
    })
}

/// LLVM inlines an `alwaysinline` function without comparing attributes.
fn overrule(conflict: &mut Diagnostic) {
    conflict.severity = Severity::Warning;
    conflict
        .message
        .push("; being alwaysinline, the callee is inlined all the same");
}

struct Function<'a> {
    attributes: &'a Attributes,
    modes: Modes,
    features: Features<'a>,
}

impl Function<'_> {
    fn has(&self, key: &str) -> bool {
        self.attributes.get(key).is_some()
    }

    fn may_stream(&self) -> bool {
        self.streams() || self.has("aarch64_pstate_sm_compatible")
    }

    fn streams(&self) -> bool {
        self.has("aarch64_pstate_sm_enabled") || self.has("aarch64_pstate_sm_body")
    }

    fn gpu_mode(&self, key: &str) -> bool {
        self.features.has("gfx12")
            || matches!(value(self.attributes, key), None | Some("" | "true"))
    }
}

struct Call<'a> {
    toolchain: Toolchain,
    target: Target,
    caller: Function<'a>,
    callee: Function<'a>,
}

impl Call<'_> {
    fn prohibitions(&self) -> Vec<Diagnostic> {
        let forbidden = |message: &str, help: &str| {
            Diagnostic::error(Code::InlineForbidden, message).with_help(help)
        };
        let optimise = "build it with -O1 or higher: -O0 makes every function optnone";
        let mut found = Vec::new();
        if self.callee.has("optnone") {
            found.push(forbidden("the callee is optnone", optimise));
        } else if self.callee.has("noinline") {
            let help = "remove the attribute, and build it with -O1 or higher, without -fno-inline";
            found.push(forbidden("the callee is noinline", help));
        }
        if self.caller.has("optnone") && !self.callee.has("alwaysinline") {
            found.push(forbidden("the caller is optnone", optimise));
        }
        found
    }

    fn conflicts(&self) -> Vec<Diagnostic> {
        let features =
            if self.target == Target::R600 && !self.toolchain.release().inlines_r600_subsets {
                features::respelled(self.caller.attributes, self.callee.attributes)
            } else {
                features::missing(&self.caller.features, &self.callee.features)
            };
        let mut found = Vec::from_iter(
            [self.denormals(), self.strictness(), features]
                .into_iter()
                .flatten(),
        );
        found.extend(self.builtins());
        found.extend(self.instrumentation());
        match self.target {
            Target::Amdgcn => found.extend(self.gpu_modes()),
            Target::Aarch64 => found.extend(self.matrix_state()),
            Target::Arm | Target::I386 | Target::R600 | Target::Riscv(_) | Target::X86_64 => {}
        }
        found
    }

    fn denormals(&self) -> Option<Diagnostic> {
        let clashes = self.callee.modes.clashes(self.caller.modes);
        let described = clashes.iter().map(|clash| {
            text![
                "for ",
                clash.types,
                ", the callee's denormal mode is ",
                clash.assumed,
                " and the caller's is ",
                clash.actual
            ]
        });
        let help = "build both with the same denormal modes, or the callee with \
                    -fdenormal-fp-math=dynamic and -Xclang -fdenormal-fp-math-f32=dynamic";
        let error = Diagnostic::error(Code::InlineDenormalMismatch, Text::join(described, "; "));
        (!clashes.is_empty()).then(|| error.with_help(help))
    }

    fn strictness(&self) -> Option<Diagnostic> {
        (self.callee.has(STRICTFP) && !self.caller.has(STRICTFP)).then(|| {
            Diagnostic::error(
                Code::InlineStrictfp,
                "the callee is strictfp and the caller is not",
            )
            .with_help("build the caller with -ffp-model=strict too, or the callee without it")
        })
    }

    /// Inlined code must not come to have its calls taken for the C library's.
    fn builtins(&self) -> Option<Diagnostic> {
        let mut keys = self.callee.attributes.iter();
        keys.find(|(key, _)| key.starts_with("no-builtin"))?;
        let functions = self.toolchain.tables().calls.values("library", "all");
        let each = functions.map(|name| format!("no-builtin-{name}"));
        let mut bans = std::iter::once(NO_BUILTINS.to_owned()).chain(each);
        if self.caller.has(NO_BUILTINS) {
            return None;
        }
        let key = bans.find(|key| self.callee.has(key) && !self.caller.has(key))?;
        let message = text!["only the callee has ", quoted(&key)];
        let help = "build the caller with the callee's -ffreestanding or -fno-builtin options";
        Some(Diagnostic::error(Code::InlineModeMismatch, message).with_help(help))
    }

    fn instrumentation(&self) -> impl Iterator<Item = Diagnostic> {
        let (caller, callee) = (self.caller.attributes, self.callee.attributes);
        let signing = RETURN_SIGNING
            .into_iter()
            .find(|key| caller.get(key) != callee.get(key));
        let signing = signing.map(|key| self.differ(key, "-mbranch-protection"));
        let is_alike = is_true(caller, SAMPLE_PROFILE) == is_true(callee, SAMPLE_PROFILE);
        let profile = (!is_alike).then(|| self.differ(SAMPLE_PROFILE, "-fprofile-sample-use"));
        signing.into_iter().chain(profile)
    }

    fn gpu_modes(&self) -> impl Iterator<Item = Diagnostic> {
        let differing = GPU_MODES
            .into_iter()
            .filter(|key| self.caller.gpu_mode(key) != self.callee.gpu_mode(key));
        differing.map(|key| match key {
            "amdgpu-ieee" => self.differ(key, "-mamdgpu-ieee or -mno-amdgpu-ieee"),
            _ => self.differ(key, "value of this attribute"),
        })
    }

    fn differ(&self, key: &str, setting: &str) -> Diagnostic {
        let shown =
            |function: &Function| value(function.attributes, key).map_or(text!["not set"], quoted);
        let message = text![
            key,
            " is ",
            shown(&self.callee),
            " in the callee and ",
            shown(&self.caller),
            " in the caller"
        ];
        let help = text!["build both functions with the same ", setting];
        Diagnostic::error(Code::InlineModeMismatch, message).with_help(help)
    }

    /// The rules of Arm's Scalable Matrix Extension.
    fn matrix_state(&self) -> Option<Diagnostic> {
        let release = self.toolchain.release();
        let (message, help) = if release.new_sme_state.iter().any(|key| self.callee.has(key)) {
            (
                "the callee sets up SME state of its own",
                "move __arm_new from the callee to the caller",
            )
        } else if release.guards_streaming_when_inlining
            && self.callee.streams()
            && !self.caller.may_stream()
        {
            (
                "the callee runs in streaming mode and the caller does not",
                "make the caller __arm_streaming, or the callee __arm_streaming_compatible",
            )
        } else {
            return None;
        };
        Some(Diagnostic::error(Code::InlineModeMismatch, message).with_help(help))
    }
}
