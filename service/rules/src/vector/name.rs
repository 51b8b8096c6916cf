//! The parts of a vector name, their mangled spelling and their meaning in words.

use std::fmt::{self, Display, Formatter, Write};

use crate::{Code, Diagnostic, text};

/// The parts of a name. It displays as its mangled form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VectorName<'a> {
    pub isa: Isa,
    /// A mask follows the parameters.
    pub masked: bool,
    pub length: Length,
    /// One for each parameter of the scalar function.
    pub parameters: &'a [Parameter],
    pub scalar_name: &'a str,
    /// The vector function's symbol, where that is not the name itself.
    pub redirection: Option<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isa {
    AdvancedSimd,
    Sve,
    Rvv,
    Sse,
    Avx,
    Avx2,
    Avx512,
    /// LLVM's own mappings, which hold for any target.
    Llvm,
    /// A letter that the toolchain does not know, and accepts all the same.
    Unknown(char),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    Fixed(u32),
    Scalable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub kind: ParameterKind,
    /// In bytes; 1 where the name gives none.
    pub alignment: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParameterKind {
    /// A value for each lane.
    Vector,
    /// One value for all lanes.
    Uniform,
    /// One value, which advances by a step from lane to lane.
    Linear(Linear, Step),
}

/// The modifier of OpenMP's `linear` clause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linear {
    Plain,
    Ref,
    Val,
    UVal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Constant(i32),
    /// The position, from 0, of the parameter that holds the step.
    Position(i32),
}

impl VectorName<'_> {
    /// The meaning in one line, such as `sin(vector) [AVX2, 4 lanes]`.
    pub fn description(&self) -> String {
        fmt::from_fn(|f| self.describe(f)).to_string()
    }

    fn describe(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}(", self.scalar_name)?;
        for (index, parameter) in self.parameters.iter().enumerate() {
            f.write_str(if index > 0 { ", " } else { "" })?;
            parameter.describe(f)?;
        }
        f.write_str(") [")?;
        self.isa.describe(f)?;
        match self.length {
            Length::Fixed(1) => f.write_str(", 1 lane")?,
            Length::Fixed(lanes) => write!(f, ", {lanes} lanes")?,
            Length::Scalable => f.write_str(", scalable")?,
        }
        f.write_str(if self.masked { ", masked]" } else { "]" })?;
        match self.redirection {
            Some(symbol) => write!(f, " as {symbol}"),
            None => Ok(()),
        }
    }

    /// Says so if LLVM demangles the name but finds its steps unsound.
    pub fn warning(&self) -> Option<Diagnostic> {
        let is_uniform = |position: i32| {
            let holder = usize::try_from(position).map(|at| self.parameters.get(at));
            matches!(holder, Ok(Some(holder)) if holder.kind == ParameterKind::Uniform)
        };
        let mut numbered = self.parameters.iter().enumerate();
        numbered.find_map(|(index, parameter)| {
            let (flaw, help) = match parameter.kind {
                ParameterKind::Linear(_, Step::Constant(0)) => (
                    text!["is linear with a step of 0"],
                    "a value that is the same in every lane is uniform: write 'u'",
                ),
                ParameterKind::Linear(_, Step::Position(at)) if !is_uniform(at) => (
                    text![
                        "takes its step from position ",
                        at,
                        ", where no parameter is uniform"
                    ],
                    "give the position of a 'u' parameter, counting from 0",
                ),
                _ => return None,
            };
            let message = text!["parameter ", index, " of '", self.scalar_name, "' ", flaw];
            Some(Diagnostic::warning(Code::InvalidParameterList, message).with_help(help))
        })
    }
}

impl Isa {
    fn describe(self, f: &mut Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::AdvancedSimd => "Advanced SIMD",
            Self::Sve => "SVE",
            Self::Rvv => "RVV",
            Self::Sse => "SSE",
            Self::Avx => "AVX",
            Self::Avx2 => "AVX2",
            Self::Avx512 => "AVX-512",
            Self::Llvm => "any ISA",
            Self::Unknown(letter) => return write!(f, "unknown ISA {letter:?}"),
        })
    }
}

impl Parameter {
    fn describe(self, f: &mut Formatter) -> fmt::Result {
        match self.kind {
            ParameterKind::Vector => f.write_str("vector")?,
            ParameterKind::Uniform => f.write_str("uniform")?,
            ParameterKind::Linear(linear, step) => {
                f.write_str(match linear {
                    Linear::Plain => "linear",
                    Linear::Ref => "linear ref",
                    Linear::Val => "linear val",
                    Linear::UVal => "linear uval",
                })?;
                match step {
                    Step::Constant(1) => {}
                    Step::Constant(step) => write!(f, " step {step}")?,
                    Step::Position(at) => write!(f, " step in parameter {at}")?,
                }
            }
        }
        match self.alignment {
            1 => Ok(()),
            alignment => write!(f, " aligned {alignment}"),
        }
    }
}

impl Display for VectorName<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str("_ZGV")?;
        match self.isa {
            Isa::AdvancedSimd => f.write_char('n'),
            Isa::Sve => f.write_char('s'),
            Isa::Rvv => f.write_char('r'),
            Isa::Sse => f.write_char('b'),
            Isa::Avx => f.write_char('c'),
            Isa::Avx2 => f.write_char('d'),
            Isa::Avx512 => f.write_char('e'),
            Isa::Llvm => f.write_str("_LLVM_"),
            Isa::Unknown(letter) => f.write_char(letter),
        }?;
        f.write_char(if self.masked { 'M' } else { 'N' })?;
        match self.length {
            Length::Fixed(lanes) => write!(f, "{lanes}")?,
            Length::Scalable => f.write_char('x')?,
        }
        for parameter in self.parameters {
            write!(f, "{parameter}")?;
        }
        write!(f, "_{}", self.scalar_name)?;
        match self.redirection {
            Some(symbol) => write!(f, "({symbol})"),
            None => Ok(()),
        }
    }
}

impl Display for Parameter {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self.kind {
            ParameterKind::Vector => f.write_char('v')?,
            ParameterKind::Uniform => f.write_char('u')?,
            ParameterKind::Linear(linear, step) => {
                f.write_char(match linear {
                    Linear::Plain => 'l',
                    Linear::Ref => 'R',
                    Linear::Val => 'L',
                    Linear::UVal => 'U',
                })?;
                match step {
                    Step::Constant(1) => {}
                    // The lowest step has no positive counterpart to negate.
                    Step::Constant(step @ (0.. | i32::MIN)) => write!(f, "{step}")?,
                    Step::Constant(step) => write!(f, "n{}", -step)?,
                    Step::Position(at) => write!(f, "s{at}")?,
                }
            }
        }
        match self.alignment {
            1 => Ok(()),
            alignment => write!(f, "a{alignment}"),
        }
    }
}
