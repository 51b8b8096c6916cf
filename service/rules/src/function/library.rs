//! What a compilation's options do to the floating-point attributes of a device library.

use std::collections::BTreeMap;

use super::denormal::{self, Clash, Mode, Modes};
use super::{
    APPROX_FUNC, LESS_PRECISE_FMAD, NO_INFS, NO_NANS, NO_SIGNED_ZEROS, STRICTFP, UNSAFE, sole_ir,
};
use crate::arch::{Target, Triple};
use crate::ordered::OrderedMap;
use crate::summary::{Attributes, FileSummary, FunctionTable, IrSummary, Str};
use crate::wording::{listed, quoted};
use crate::{Code, Diagnostic, Refusal, Text, Toolchain, text};

const NO_TRAPPING: &str = "no-trapping-math";

const FLOAT_KEYS: [&str; 10] = [
    denormal::GENERAL,
    denormal::F32,
    APPROX_FUNC,
    LESS_PRECISE_FMAD,
    NO_INFS,
    NO_NANS,
    NO_SIGNED_ZEROS,
    NO_TRAPPING,
    UNSAFE,
    STRICTFP,
];

/// A compilation's floating-point options.
#[derive(Clone, Copy, Debug, Default)]
pub struct FloatOptions<'a> {
    pub unsafe_math: bool,
    pub no_infs: bool,
    pub no_nans: bool,
    /// As `-fdenormal-fp-math`; empty means `ieee`.
    pub denormal: &'a str,
    /// As `-fdenormal-fp-math-f32`; empty means the same as `denormal`.
    pub denormal_f32: &'a str,
}

/// A point at which the options reach a library's functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LibraryStep {
    /// clang's `-mlink-builtin-bitcode`.
    LinkBuiltin,
    /// What old AMDGPU back ends did after linking.
    Relax,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ResolvedLibrary<'a> {
    /// One for each group of the library, in order. Where the step changes a group but for its
    /// `optnone` functions, those follow as a group of their own.
    pub groups: Vec<ResolvedGroup<'a>>,
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ResolvedGroup<'a> {
    pub functions: Vec<&'a str>,
    /// After the step, whether or not it set them.
    pub float_attributes: FloatAttributes,
    /// A denormal mode that was not dynamic has changed.
    pub denormal_changed: bool,
}

pub type FloatAttributes = BTreeMap<&'static str, Str>;

/// `library` is input 0, and `functions` its record of that kind.
pub fn resolve_library<'a>(
    toolchain: Toolchain,
    library: &FileSummary,
    functions: &'a [FunctionTable],
    options: FloatOptions,
    step: LibraryStep,
) -> Result<ResolvedLibrary<'a>, Refusal> {
    let modes = options.modes()?;
    let ir = sole_ir(library, "function attributes")?;
    let groups = ir.groups.iter().map(|group| &group.attributes);
    let groups = groups.zip(members(ir, functions));
    match step {
        LibraryStep::LinkBuiltin => link_builtin(groups, &options.linked_keys(toolchain), modes),
        LibraryStep::Relax => relax(groups, options.relaxed_keys(), &ir.triple),
    }
}

impl FloatOptions<'_> {
    fn modes(&self) -> Result<Modes, Refusal> {
        let f32 = Some(self.denormal_f32).filter(|mode| !mode.is_empty());
        Ok(Modes {
            general: Mode::parse(self.denormal, &"denormal")?,
            f32: f32
                .map(|mode| Mode::parse(mode, &"denormal_f32"))
                .transpose()?,
        })
    }

    fn linked_keys(&self, toolchain: Toolchain) -> Vec<&'static str> {
        let with_old_keys = self.unsafe_math && toolchain.release().has_unsafe_math_attributes;
        chosen(&[
            (NO_TRAPPING, true),
            (NO_INFS, self.no_infs),
            (NO_NANS, self.no_nans),
            (NO_SIGNED_ZEROS, self.unsafe_math),
            (UNSAFE, with_old_keys),
            (APPROX_FUNC, with_old_keys),
        ])
    }

    fn relaxed_keys(&self) -> Vec<&'static str> {
        chosen(&[
            (NO_INFS, self.no_infs || self.unsafe_math),
            (NO_NANS, self.no_nans || self.unsafe_math),
            (UNSAFE, self.unsafe_math),
            (LESS_PRECISE_FMAD, self.unsafe_math),
        ])
    }
}

fn chosen(keys: &[(&'static str, bool)]) -> Vec<&'static str> {
    keys.iter()
        .filter_map(|&(key, is_set)| is_set.then_some(key))
        .collect()
}

#[derive(Clone, Copy)]
struct Member<'a> {
    name: &'a str,
    optnone: bool,
}

/// The functions of each group.
fn members<'a>(ir: &IrSummary, functions: &'a [FunctionTable]) -> Vec<Vec<Member<'a>>> {
    let mut groups = vec![Vec::new(); ir.groups.len()];
    for (name, function) in functions.iter().flat_map(FunctionTable::iter) {
        if let Some(group) = groups.get_mut(function.group as usize) {
            let optnone = function.optnone;
            group.push(Member { name, optnone });
        }
    }
    groups
}

/// The floating-point attributes, with those of `set` made true.
fn float_attributes(attributes: &Attributes, set: &[&'static str]) -> FloatAttributes {
    let held = FLOAT_KEYS
        .into_iter()
        .filter_map(|key| Some((key, attributes.get(key)?.clone())));
    held.chain(set.iter().map(|&key| (key, "true".into())))
        .collect()
}

impl<'a> ResolvedGroup<'a> {
    fn new(members: &[Member<'a>], float_attributes: FloatAttributes) -> Self {
        Self {
            functions: members.iter().map(|member| member.name).collect(),
            float_attributes,
            denormal_changed: false,
        }
    }
}

fn link_builtin<'a, 'g>(
    library: impl Iterator<Item = (&'g Attributes, Vec<Member<'a>>)>,
    set: &[&'static str],
    options: Modes,
) -> Result<ResolvedLibrary<'a>, Refusal> {
    let mut groups = Vec::new();
    let mut changes = OrderedMap::default();
    for (attributes, members) in library {
        let mut group = ResolvedGroup::new(&members, float_attributes(attributes, set));
        let first = group.functions.first().copied().unwrap_or_default();
        let before = Modes::of(
            attributes,
            &text![Text::input(0), ": function ", quoted(first)],
        )
        .map_err(|refusal| Refusal::damaged(0, refusal.message))?;
        let clashes = before.clashes(set_modes(before, options, &mut group.float_attributes));
        if !clashes.is_empty() {
            group.denormal_changed = true;
            let functions: &mut Vec<&str> = changes.entry(clashes).or_default();
            functions.extend(&group.functions);
        }
        groups.push(group);
    }
    let diagnostics = changes
        .iter()
        .map(|(clashes, functions)| mode_changed(clashes, functions));
    Ok(ResolvedLibrary {
        groups,
        diagnostics: diagnostics.collect(),
    })
}

/// Rewrites the two denormal attributes as clang does, and returns what they then mean.
fn set_modes(before: Modes, options: Modes, attributes: &mut FloatAttributes) -> Modes {
    let general = before.general.filled_from(options.general);
    // Without an attribute of its own, float follows the option and not the general mode.
    let filled = before
        .f32
        .map_or(options.for_f32(), |own| own.filled_from(options.for_f32()));
    let mut write = |key, mode: Option<Mode>| {
        match mode {
            Some(mode) => attributes.insert(key, mode.to_string().into()),
            None => attributes.remove(key),
        };
        mode
    };
    write(
        denormal::GENERAL,
        Some(general).filter(|&mode| mode != Mode::IEEE),
    );
    let f32 = if filled != general {
        write(denormal::F32, Some(filled))
    } else if filled == Mode::IEEE {
        write(denormal::F32, None)
    } else if before.f32 == Some(filled) {
        before.f32
    } else {
        // clang writes the option here, even over a half that was not dynamic.
        write(denormal::F32, Some(options.for_f32()))
    };
    Modes { general, f32 }
}

fn mode_changed(clashes: &[Clash], functions: &[&str]) -> Diagnostic {
    let changes = clashes.iter().map(|clash| {
        text![
            "from ",
            clash.assumed,
            " to ",
            clash.actual,
            " for ",
            clash.types
        ]
    });
    let message = text![
        "linking ",
        Text::input(0),
        " changes the denormal mode of ",
        listed(functions.iter().map(|name| quoted(name))),
        " ",
        Text::join(changes, ", and ")
    ];
    let help = "build the library with -fdenormal-fp-math=dynamic and \
                -Xclang -fdenormal-fp-math-f32=dynamic, so that its code is right in any mode";
    let warning = Diagnostic::warning(Code::DenormalModeChanged, message);
    warning.with_help(help).blaming([Text::input(0)])
}

fn relax<'a, 'g>(
    library: impl Iterator<Item = (&'g Attributes, Vec<Member<'a>>)>,
    mut set: Vec<&'static str>,
    triple: &str,
) -> Result<ResolvedLibrary<'a>, Refusal> {
    let mut diagnostics = Vec::new();
    let parsed = Triple::parse(triple);
    if !parsed.target().is_ok_and(Target::is_gpu) {
        let message = text![
            Text::input(0),
            " has the triple ",
            quoted(triple),
            "; only AMDGPU libraries are relaxed"
        ];
        // A build hands the same options to the device libraries of every GPU.
        if !parsed.arch().starts_with("nvptx") {
            return Err(Refusal::unsupported(0, message));
        }
        let warning =
            Diagnostic::warning(Code::TargetMismatch, text![message, ", so nothing changes"]);
        diagnostics.push(warning.blaming([Text::input(0)]));
        set.clear();
    }
    let mut groups = Vec::new();
    for (attributes, members) in library {
        let before = float_attributes(attributes, &[]);
        let after = float_attributes(attributes, &set);
        let is_skipped = |member: &Member| member.optnone && before != after;
        let (skipped, relaxed): (Vec<_>, Vec<_>) = members.into_iter().partition(is_skipped);
        let parts = [(relaxed, after), (skipped, before)].into_iter();
        let parts = parts.filter(|(members, _)| !members.is_empty());
        groups.extend(parts.map(|(members, attributes)| ResolvedGroup::new(&members, attributes)));
    }
    Ok(ResolvedLibrary {
        groups,
        diagnostics,
    })
}
