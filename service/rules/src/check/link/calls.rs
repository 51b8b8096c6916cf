//! Calls between modules of bitcode whose two sides pass an argument or a result differently.
//!
//! Bodies are not read, so the caller is not known. A call is reported only if every function of
//! the calling module that could make it disagrees with the callee.

use foldhash::HashMap;

use crate::arch::{FunctionTarget, Target, arm};
use crate::finding::Finding;
use crate::function::parse_number;
use crate::linker::command::Link;
use crate::ordered::OrderedMap;
use crate::summary::{CallConvention, CallRole, CallShape, FunctionGroup, IrSummary, Module};
use crate::symbol_names::quoted_symbol;
use crate::tables::FeatureSet;
use crate::wording::{HAS, listed, subject};
use crate::{Code, Diagnostic, Text, text};

/// Each repeats the names of its modules, and one remedy serves for all.
const MOST_FINDINGS: usize = 32;

/// Where one side puts the values of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Place {
    Memory,
    /// Integer registers, or else the stack.
    NoFloatRegisters,
    FloatRegisters,
    /// Vector registers of this many bits.
    VectorRegisters(u32),
}

impl Place {
    fn described(self) -> Text {
        match self {
            Self::Memory => text!["in memory"],
            Self::NoFloatRegisters => text!["outside the floating-point registers"],
            Self::FloatRegisters => text!["in floating-point registers"],
            Self::VectorRegisters(bits) => text!["in registers of ", bits, " bits"],
        }
    }
}

#[derive(Clone, Copy)]
struct Side<'a> {
    module: Module<'a>,
    shape: CallShape,
}

/// The calls into one module that disagree with it in one way.
struct Cause<'a> {
    callee: Module<'a>,
    callers: Vec<Module<'a>>,
    functions: OrderedMap<&'a str, ()>,
    /// The callers' and the callee's.
    places: [Place; 2],
}

impl<'a> Cause<'a> {
    fn into_finding(mut self) -> Finding<'a> {
        self.callers.dedup();
        let callers = subject(&self.callers, ["calls", "call"]);
        let functions = listed(self.functions.keys().map(|name| quoted_symbol(name)));
        let [sent, expected] = self.places.map(Place::described);
        let contrast = text![sent, ", but ", self.callee, " has them ", expected];
        let message = text![callers, " ", functions, " with values ", contrast];
        let help = "build both files with the same -march and floating-point options, or pass such \
                    values by pointer; a target attribute on one function does not settle it";
        self.callers.push(self.callee);
        let error = Diagnostic::error(Code::CallMismatch, message).with_help(help);
        Finding::new(error, self.callers)
    }
}

struct Judge<'a, 'l> {
    link: &'l Link<'a>,
    target: Target,
    features: HashMap<FunctionTarget<'a>, FeatureSet>,
    /// For each module that has been a callee, the group of each function.
    groups: HashMap<(usize, usize), HashMap<&'a str, u32>>,
}

/// `loaded` are in load order.
pub(super) fn mismatches<'a>(
    link: &Link<'a>,
    target: Target,
    loaded: &[Module<'a>],
) -> Vec<Finding<'a>> {
    let records = loaded
        .iter()
        .filter_map(|&module| Some((module, link.assumptions.of(module)?)));
    let sides = records.clone().flat_map(|(module, record)| {
        record
            .calls
            .iter()
            .map(move |(name, shape)| (name, Side { module, shape }))
    });
    let mut callees: HashMap<&str, Side> = HashMap::default();
    for (name, side) in sides
        .clone()
        .filter(|(_, side)| side.shape.role != CallRole::Declared)
    {
        let kept = callees.entry(name).or_insert(side);
        if side.shape.role > kept.shape.role {
            *kept = side;
        }
    }
    let mut judge = Judge {
        link,
        target,
        features: HashMap::default(),
        groups: HashMap::default(),
    };
    let mut causes = OrderedMap::default();
    // A weak definition that loses is called as its own module would call it.
    for (name, caller) in sides.filter(|(_, side)| side.shape.role != CallRole::Defined) {
        let callee = callees
            .get(name)
            .filter(|callee| callee.module != caller.module);
        if let Some(&callee) = callee
            && let Some(places) = judge.disagreement(name, caller, callee)
        {
            let key = (callee.module.place(), places);
            let cause = causes.entry(key).or_insert_with(|| Cause {
                callee: callee.module,
                callers: Vec::new(),
                functions: OrderedMap::default(),
                places,
            });
            cause.callers.push(caller.module);
            cause.functions.insert(name, ());
        }
    }
    let causes = causes.into_values().take(MOST_FINDINGS);
    let mut findings = Vec::from_iter(causes.map(Cause::into_finding));
    let unread = Vec::from_iter(
        records
            .filter(|(_, record)| record.is_incomplete)
            .map(|(module, _)| module),
    );
    if !unread.is_empty() {
        let message = text![
            subject(&unread, HAS),
            " function types that cannot be read, so calls are not compared"
        ];
        findings.push(Finding::new(
            Diagnostic::note(Code::InputUnverified, message).with_help("rebuild the bitcode"),
            unread,
        ));
    }
    findings
}

impl<'a> Judge<'a, '_> {
    /// Where the caller and the callee put the values, if that differs.
    fn disagreement(
        &mut self,
        name: &str,
        caller: Side<'a>,
        callee: Side<'a>,
    ) -> Option<[Place; 2]> {
        let (sent, expected) = (caller.shape, callee.shape);
        // Clang chooses memory for a vector that is wider than the whole file's registers.
        if sent.wide_vectors < expected.wide_vectors && sent.has_wide_vector_in_memory {
            return Some([
                Place::Memory,
                Place::VectorRegisters(expected.widest_vector),
            ]);
        }
        if sent.wide_vectors > expected.wide_vectors && expected.has_wide_vector_in_memory {
            return Some([Place::VectorRegisters(sent.widest_vector), Place::Memory]);
        }
        let values = |shape: CallShape| {
            (
                shape.takes_floats,
                shape.returns_floats,
                shape.widest_vector,
            )
        };
        if values(sent) != values(expected) {
            return None;
        }
        let (own, other) = (caller.module.ir()?, callee.module.ir()?);
        let group = other.groups.get(self.group_of(callee.module, name)?)?;
        let expected = self.place(other, group, expected)?;
        // Clang notes on each function the widest vector that its calls pass as a value.
        let may_call = |group: &&FunctionGroup| {
            let width = group
                .attributes
                .get("min-legal-vector-width")
                .and_then(|width| parse_number(width));
            width.is_none_or(|width| width >= sent.widest_vector.into())
        };
        let mut places = own
            .groups
            .iter()
            .filter(may_call)
            .map(|group| self.place(own, group, sent));
        let first = places.next()??;
        (first != expected && places.all(|place| place != Some(expected)))
            .then_some([first, expected])
    }

    fn group_of(&mut self, module: Module<'a>, name: &str) -> Option<usize> {
        let table = self.link.inputs[module.input].functions.get(module.index)?;
        let index = || {
            table
                .iter()
                .map(|(name, function)| (name, function.group))
                .collect()
        };
        let groups = self.groups.entry(module.place()).or_insert_with(index);
        Some(*groups.get(name)? as usize)
    }

    /// `None` where no feature has a say.
    fn place(
        &mut self,
        ir: &'a IrSummary,
        group: &'a FunctionGroup,
        shape: CallShape,
    ) -> Option<Place> {
        let (toolchain, target) = (self.link.toolchain, self.target);
        let function = FunctionTarget::of(ir, group);
        let features = *self
            .features
            .entry(function)
            .or_insert_with(|| function.resolve(toolchain, target).features);
        let has = |name| target.back_end(toolchain).features.has(features, name);
        let is_soft = has("soft-float")
            || group
                .attributes
                .get("use-soft-float")
                .is_some_and(|value| **value == *"true");
        let in_registers = |is_able: bool| {
            Some(if is_able && !is_soft {
                Place::FloatRegisters
            } else {
                Place::NoFloatRegisters
            })
        };
        match target {
            Target::I386 | Target::X86_64 if shape.widest_vector > 0 && has("sse") && !is_soft => {
                let widths = [("avx512f", 512), ("avx", 256)];
                let widest = widths
                    .into_iter()
                    .find(|(name, _)| has(name))
                    .map_or(128, |(_, bits)| bits);
                Some(Place::VectorRegisters(shape.widest_vector.min(widest)))
            }
            Target::I386 if shape.widest_vector > 0 => in_registers(false),
            // Arguments are on the stack either way.
            Target::I386 => in_registers(has("x87")).filter(|_| shape.returns_floats),
            Target::X86_64 => in_registers(has("sse"))
                .filter(|_| shape.takes_floats || shape.returns_floats || shape.widest_vector > 0),
            Target::Aarch64 => in_registers(has("fp-armv8")),
            Target::Arm => in_registers(
                has("fpregs")
                    && match shape.convention {
                        CallConvention::Default => arm::is_hard_float(&function.triple()),
                        CallConvention::ArmVfp => true,
                        CallConvention::ArmCore => false,
                    },
            ),
            Target::Amdgcn | Target::R600 | Target::Riscv(_) => None,
        }
    }
}
