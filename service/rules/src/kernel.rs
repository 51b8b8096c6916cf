//! Where the arguments of AMDGPU kernels lie in the kernel argument buffer.

mod sizes;

use crate::arch::{Target, Triple};
use crate::function::{parse_number, sole_ir};
use crate::ir_type::Types;
use crate::ordered::OrderedMap;
use crate::summary::{Attributes, FileSummary, FlagValue, Interfaces, Kernel, KernelParameter};
use crate::wording::quoted;
use crate::{Refusal, Text, text};
use sizes::{Extent, Family, Flaw, Sequence, Sizes, add, narrow, round_up};

const NO_IMPLICIT_ARGUMENTS: &str = "amdgpu-no-implicitarg-ptr";
const IMPLICIT_BYTES: &str = "amdgpu-implicitarg-num-bytes";

/// Offsets and sizes are in bytes, and offsets count from the start of the buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelLayout<'a> {
    pub name: &'a str,
    pub explicit_offset: u32,
    pub arguments: Vec<Argument>,
    pub implicit_offset: u32,
    pub segment_size: u32,
    pub segment_alignment: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Argument {
    pub offset: u32,
    /// With tail padding; for `byref`, that of the type referred to.
    pub size: u32,
}

/// The layout of each kernel of `file`, which is input 0. Toolchains and processors all agree.
pub fn lay_out_kernels<'a>(
    file: &FileSummary,
    interfaces: &'a [Interfaces],
) -> Result<Vec<KernelLayout<'a>>, Refusal> {
    let ir = sole_ir(file, "kernel signatures")?;
    let triple = Triple::parse(&ir.triple);
    let family = match triple.target() {
        Ok(Target::Amdgcn) => Family::Gcn,
        Ok(Target::R600) => Family::R600,
        Ok(Target::Aarch64 | Target::Arm | Target::I386 | Target::Riscv(_) | Target::X86_64)
        | Err(_) => {
            let reason = "; kernels are laid out for amdgcn and r600 only";
            return Err(Refusal::unsupported(
                0,
                text![
                    Text::input(0),
                    " has the triple ",
                    quoted(&ir.triple),
                    reason
                ],
            ));
        }
    };
    let Some(Interfaces { kernels, types, .. }) = interfaces.first() else {
        return Ok(Vec::new());
    };
    let version = ir
        .flag("amdhsa_code_object_version")
        .and_then(FlagValue::as_integer);
    let mut planner = Planner {
        convention: Convention::of(triple.os(), version),
        by_value: Sizes::by_value(types, family),
        in_memory: Sizes::in_memory(types, family),
    };
    let (no_attributes, mut by_group) = (Attributes::default(), OrderedMap::default());
    let layouts = kernels.iter().map(|kernel| {
        let refuse = |reason| {
            Refusal::damaged(
                0,
                text![
                    Text::input(0),
                    ": kernel ",
                    quoted(&kernel.name),
                    " ",
                    reason
                ],
            )
        };
        let group = ir.groups.get(kernel.group as usize);
        let attributes = group.map_or(&no_attributes, |group| &group.attributes);
        let convention = planner.convention;
        let implicit_bytes = by_group
            .entry(kernel.group)
            .or_insert_with(|| convention.implicit_bytes(attributes));
        let implicit_bytes = implicit_bytes.clone().map_err(refuse)?;
        let layout = planner.lay_out(kernel, implicit_bytes);
        layout.map_err(|flaw| refuse(explain(flaw, types)))
    });
    layouts.collect()
}

/// What a system's runtime expects of the buffer. It is the same for GCN and R600.
#[derive(Clone, Copy)]
struct Convention {
    explicit_offset: u32,
    implicit_alignment: u32,
    implicit_bytes: u32,
    /// A kernel may ask for another number of implicit bytes.
    is_adjustable: bool,
    least_alignment: u32,
}

impl Convention {
    fn of(os: &str, code_object_version: Option<u64>) -> Self {
        let usual = Self {
            explicit_offset: 0,
            implicit_alignment: 4,
            implicit_bytes: if matches!(code_object_version, Some(..500)) {
                56
            } else {
                256
            },
            is_adjustable: true,
            least_alignment: 4,
        };
        match os {
            "amdhsa" => Self {
                implicit_alignment: 8,
                ..usual
            },
            "mesa3d" => Self {
                implicit_bytes: 16,
                is_adjustable: false,
                least_alignment: 16,
                ..usual
            },
            "amdpal" => usual,
            // Nine 32-bit words, which describe the grid, come first.
            _ => Self {
                explicit_offset: 36,
                ..usual
            },
        }
    }

    fn implicit_bytes(self, attributes: &Attributes) -> Result<u32, Text> {
        match attributes.get(IMPLICIT_BYTES) {
            _ if attributes.get(NO_IMPLICIT_ARGUMENTS).is_some() => Ok(0),
            Some(asked) if self.is_adjustable => parse_number(asked)
                .and_then(|bytes| bytes.try_into().ok())
                .ok_or_else(|| {
                    text![
                        "sets ",
                        IMPLICIT_BYTES,
                        " to ",
                        quoted(asked),
                        ", which is no 32-bit number"
                    ]
                }),
            _ => Ok(self.implicit_bytes),
        }
    }
}

struct Planner<'a> {
    convention: Convention,
    by_value: Sizes<'a>,
    in_memory: Sizes<'a>,
}

impl Planner<'_> {
    fn lay_out<'k>(
        &mut self,
        kernel: &'k Kernel,
        implicit_bytes: u32,
    ) -> Result<KernelLayout<'k>, Flaw> {
        let Convention {
            explicit_offset,
            implicit_alignment,
            least_alignment,
            ..
        } = self.convention;
        // Alignment counts from the first argument, not from the start of the buffer.
        let mut buffer = Sequence::new();
        let mut arguments = Vec::with_capacity(kernel.parameters.len());
        for &parameter in &kernel.parameters {
            let extent = self.extent(parameter)?;
            arguments.push(Argument {
                offset: add(buffer.place(extent)?, explicit_offset)?,
                size: extent.size,
            });
        }
        let implicit_offset = add(round_up(buffer.end, implicit_alignment)?, explicit_offset)?;
        if implicit_bytes > 0 {
            buffer.place(Extent {
                size: implicit_bytes,
                alignment: implicit_alignment,
            })?;
        }
        Ok(KernelLayout {
            name: &kernel.name,
            explicit_offset,
            arguments,
            implicit_offset,
            segment_size: round_up(add(buffer.end, explicit_offset)?, 4)?,
            segment_alignment: buffer.alignment.max(least_alignment),
        })
    }

    fn extent(&mut self, parameter: KernelParameter) -> Result<Extent, Flaw> {
        match parameter {
            KernelParameter::Value(id) => self.by_value.extent(id),
            KernelParameter::ByRef { referent, align } => {
                let Extent { size, alignment } = self.in_memory.extent(referent)?;
                let alignment = align.map_or(Ok(alignment), narrow)?;
                Ok(Extent { size, alignment })
            }
        }
    }
}

fn explain(flaw: Flaw, types: &Types) -> Text {
    let spelled = |id| types.spell(id, 80);
    match flaw {
        Flaw::Recursive(id) => text!["takes the type '", spelled(id), "', which contains itself"],
        Flaw::Unsized(id) => text![
            "takes the type '",
            spelled(id),
            "', which has no known size"
        ],
        Flaw::TooDeep => text!["takes a type that is nested too deeply"],
        Flaw::TooLarge => text!["has arguments too large for 32-bit offsets"],
    }
}
