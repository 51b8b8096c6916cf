//! The grammar of vector names, with LLVM's leniencies.

use super::{Isa, Length, Linear, Parameter, ParameterKind, Step, VectorName};
use crate::Toolchain;

/// What is wrong with a name.
type Flaw = &'static str;

/// Replaces the contents of `parameters`, which the result borrows.
pub(super) fn parse<'a>(
    mangled: &'a str,
    toolchain: Toolchain,
    parameters: &'a mut Vec<Parameter>,
) -> Result<VectorName<'a>, Flaw> {
    let rest = mangled.strip_prefix("_ZGV");
    let mut cursor = Cursor(rest.ok_or("it does not start with _ZGV")?.as_bytes());
    let isa = cursor.isa(toolchain)?;
    let masked = match cursor.next() {
        Some(b'M') => true,
        Some(b'N') => false,
        _ => return Err("the ISA must be followed by M (masked) or N (unmasked)"),
    };
    let length = cursor.length(isa)?;
    parameters.clear();
    while let Some(kind) = cursor.parameter_kind()? {
        let alignment = cursor.alignment()?;
        parameters.push(Parameter { kind, alignment });
    }
    if parameters.is_empty() {
        return Err("it needs at least one parameter: v, u, l, R, L or U");
    }
    if !cursor.eat(b'_') {
        return Err("the parameters must be followed by _ and the scalar name");
    }
    let (scalar_name, redirection) = names(&mangled[mangled.len() - cursor.0.len()..])?;
    if isa == Isa::Llvm && redirection.is_none() {
        return Err("with the ISA _LLVM_, the vector function must follow in parentheses");
    }
    Ok(VectorName {
        isa,
        masked,
        length,
        parameters,
        scalar_name,
        redirection,
    })
}

fn names(tail: &str) -> Result<(&str, Option<&str>), Flaw> {
    let open = memchr::memchr(b'(', tail.as_bytes());
    let (scalar_name, rest) = tail.split_at(open.unwrap_or(tail.len()));
    if scalar_name.is_empty() {
        return Err("the scalar name is empty");
    }
    match rest.strip_prefix('(').map(|rest| rest.strip_suffix(')')) {
        None => Ok((scalar_name, None)),
        Some(None) => Err("a name with '(' must end in ')'"),
        Some(Some("")) => Err("the parentheses name no vector function"),
        Some(redirection) => Ok((scalar_name, redirection)),
    }
}

struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    fn next(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn eat(&mut self, wanted: u8) -> bool {
        self.0.first() == Some(&wanted) && self.next().is_some()
    }

    fn isa(&mut self, toolchain: Toolchain) -> Result<Isa, Flaw> {
        if let Some(rest) = self.0.strip_prefix(b"_LLVM_") {
            self.0 = rest;
            return Ok(Isa::Llvm);
        }
        Ok(match self.next().ok_or("it ends before the ISA")? {
            b'n' => Isa::AdvancedSimd,
            b's' => Isa::Sve,
            b'r' if toolchain.release().knows_rvv_names => Isa::Rvv,
            b'b' => Isa::Sse,
            b'c' => Isa::Avx,
            b'd' => Isa::Avx2,
            b'e' => Isa::Avx512,
            other => Isa::Unknown(other.into()),
        })
    }

    fn length(&mut self, isa: Isa) -> Result<Length, Flaw> {
        if self.eat(b'x') {
            return match isa {
                Isa::Sve | Isa::Rvv => Ok(Length::Scalable),
                Isa::Unknown('r') => Err("this toolchain does not know RVV, so 'x' is not allowed"),
                _ => Err("only SVE and RVV can have the scalable length 'x'"),
            };
        }
        match self.unsigned().map(u32::try_from) {
            Some(Ok(lanes @ 1..)) => Ok(Length::Fixed(lanes)),
            _ => Err("the number of lanes must be 1 to 4294967295, or 'x'"),
        }
    }

    fn parameter_kind(&mut self) -> Result<Option<ParameterKind>, Flaw> {
        let linear = match self.0.first() {
            Some(b'v') => return Ok(self.next().map(|_| ParameterKind::Vector)),
            Some(b'u') => return Ok(self.next().map(|_| ParameterKind::Uniform)),
            Some(b'l') => Linear::Plain,
            Some(b'R') => Linear::Ref,
            Some(b'L') => Linear::Val,
            Some(b'U') => Linear::UVal,
            _ => return Ok(None),
        };
        self.next();
        let step = if self.eat(b's') {
            let position = self.signed();
            Step::Position(position.ok_or("'s' must be followed by a parameter's position")?)
        } else {
            let sign = if self.eat(b'n') { -1 } else { 1 };
            Step::Constant(self.signed().unwrap_or(1).wrapping_mul(sign))
        };
        Ok(Some(ParameterKind::Linear(linear, step)))
    }

    fn alignment(&mut self) -> Result<u64, Flaw> {
        if !self.eat(b'a') {
            return Ok(1);
        }
        let alignment = self.unsigned().filter(|bytes| bytes.is_power_of_two());
        alignment.ok_or("an alignment must be a power of two")
    }

    /// Takes nothing unless there is a number of at most 64 bits.
    fn unsigned(&mut self) -> Option<u64> {
        let mut value = None;
        let mut rest = self.0;
        while let [digit @ b'0'..=b'9', after @ ..] = rest {
            let shifted = value.unwrap_or(0_u64).checked_mul(10)?;
            value = Some(shifted.checked_add(u64::from(digit - b'0'))?);
            rest = after;
        }
        self.0 = rest;
        value
    }

    /// Like LLVM, takes a number of up to 64 bits even where it is too large to return.
    fn signed(&mut self) -> Option<i32> {
        let Some(digits) = self.0.strip_prefix(b"-") else {
            return self.unsigned()?.try_into().ok();
        };
        let mut after = Cursor(digits);
        let value = 0_i64.checked_sub_unsigned(after.unsigned()?)?;
        *self = after;
        value.try_into().ok()
    }
}
