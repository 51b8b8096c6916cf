//! Vector-ABI function names, such as `_ZGVdN4v_sin`.
//!
//! ```text
//! _ZGV ISA MASK LENGTH PARAMETER… _ SCALAR [ ( VECTOR ) ]
//! ```

mod name;
mod parse;
mod signature;

pub use name::{Isa, Length, Linear, Parameter, ParameterKind, Step, VectorName};

use crate::{Code, Diagnostic, Toolchain, text};
use signature::Widener;

/// A name that LLVM accepts, and what follows from it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VectorFunction<'a> {
    pub name: VectorName<'a>,
    /// The symbol that a vectorised call goes to: the redirection, or else the whole name.
    pub symbol: &'a str,
    /// The minimum where scalable, which only a scalar type can tell.
    pub lanes: Option<u32>,
    /// As LLVM prints types; there is one where a scalar type was given.
    pub vector_type: Option<&'a str>,
}

/// Demangles names one after another, reusing its memory.
///
/// ```
/// use subtarget_rules::{Toolchain, vector::Demangler};
///
/// let mut demangler = Demangler::new(Toolchain::Llvm22);
/// let sin = demangler.demangle("_ZGVdN4v_sin", Some("double (double)")).unwrap();
/// assert_eq!(sin.name.description(), "sin(vector) [AVX2, 4 lanes]");
/// assert_eq!(sin.vector_type, Some("<4 x double> (<4 x double>)"));
/// ```
#[derive(Debug)]
pub struct Demangler {
    toolchain: Toolchain,
    parameters: Vec<Parameter>,
    widener: Widener,
}

impl Demangler {
    pub fn new(toolchain: Toolchain) -> Self {
        Self {
            toolchain,
            parameters: Vec::new(),
            widener: Widener::new(toolchain),
        }
    }

    /// `scalar_type` is the scalar function's type in IR syntax; without it only the name is
    /// judged. See also [`VectorName::warning`].
    pub fn demangle<'a>(
        &'a mut self,
        mangled: &'a str,
        scalar_type: Option<&str>,
    ) -> Result<VectorFunction<'a>, Box<Diagnostic>> {
        let name = parse::parse(
            without_version(mangled),
            self.toolchain,
            &mut self.parameters,
        )
        .map_err(|flaw| invalid_name(mangled, flaw))?;
        let (lanes, vector_type) = match (scalar_type, name.length) {
            (None, Length::Fixed(lanes)) => (Some(lanes), None),
            (None, Length::Scalable) => (None, None),
            (Some(scalar_type), _) => {
                let (lanes, vector_type) = self.widener.widen(mangled, &name, scalar_type)?;
                (Some(lanes), Some(vector_type))
            }
        };
        Ok(VectorFunction {
            symbol: name.redirection.unwrap_or(mangled),
            name,
            lanes,
            vector_type,
        })
    }

    /// The parts of `mangled`, if it is a vector name. Costs nothing more where it is not.
    pub fn recognise<'a>(&'a mut self, mangled: &'a str) -> Option<VectorName<'a>> {
        parse::parse(
            without_version(mangled),
            self.toolchain,
            &mut self.parameters,
        )
        .ok()
    }
}

/// The shortest usual spelling of `name`, which [`Demangler::demangle`] turns back into `name`.
pub fn mangle(toolchain: Toolchain, name: &VectorName) -> Result<String, Box<Diagnostic>> {
    let mangled = name.to_string();
    let flaw = if name.scalar_name.contains('(') {
        "a scalar name cannot hold '('"
    } else if without_version(&mangled) != mangled {
        "a scalar name cannot hold '@', which begins a symbol's version"
    } else {
        // Reading the name back keeps one judge of what is valid.
        match parse::parse(&mangled, toolchain, &mut Vec::new()) {
            Ok(read) if read.isa == name.isa => return Ok(mangled),
            Ok(_) => "this toolchain has no letter for the ISA",
            Err(flaw) => flaw,
        }
    };
    Err(invalid_name(&mangled, flaw))
}

/// `nm` and `objdump` print a symbol with its version, as in `_ZGVdN4v_sin@@GLIBC_2.22`.
fn without_version(symbol: &str) -> &str {
    match memchr::memchr(b'@', symbol.as_bytes()) {
        Some(at) if !symbol.ends_with(')') => &symbol[..at],
        _ => symbol,
    }
}

fn invalid_name(mangled: &str, flaw: &str) -> Box<Diagnostic> {
    let message = text!["'", mangled, "' is not a vector function name: ", flaw];
    let help = "a name reads _ZGV, ISA, mask, lanes, parameters, _ and the scalar name, \
                as in _ZGVdN4v_sin";
    Box::new(Diagnostic::error(Code::InvalidVectorName, message).with_help(help))
}
