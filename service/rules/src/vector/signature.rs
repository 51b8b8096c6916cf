//! The type of a vector function, from its name and the type of its scalar function.

use super::{Length, ParameterKind, VectorName};
use crate::ir_type::{Parser, Type, TypeId, Types};
use crate::{Code, Diagnostic, Text, Toolchain, text};

const MAX_NESTING: usize = 256;
/// The least width of a scalable register.
const GRANULE_BITS: u32 = 128;

#[derive(Debug)]
pub(super) struct Widener {
    toolchain: Toolchain,
    parser: Parser,
    spelling: String,
}

impl Widener {
    pub(super) fn new(toolchain: Toolchain) -> Self {
        Self {
            toolchain,
            parser: Parser::new(MAX_NESTING),
            spelling: String::new(),
        }
    }

    /// The lanes and the spelling of the vector function's type.
    pub(super) fn widen(
        &mut self,
        mangled: &str,
        name: &VectorName,
        scalar_type: &str,
    ) -> Result<(u32, &str), Box<Diagnostic>> {
        let mut signature = self.parse(scalar_type).map_err(|flaw| {
            let message = text!["'", scalar_type, "' is not a function type: ", flaw];
            let help = "write the result and the parameters in IR syntax: double (double, ptr)";
            Diagnostic::error(Code::InvalidScalarType, message).with_help(help)
        })?;
        let types = self.parser.types_mut();
        let lanes = signature
            .lanes(name, types, self.toolchain)
            .map_err(|flaw| {
                let message = text!["'", mangled, "' does not fit '", scalar_type, "': ", flaw];
                let help = "give the type of the scalar function, without a mask";
                Diagnostic::error(Code::VectorTypeMismatch, message).with_help(help)
            })?;
        signature.widen(name, lanes, types, self.toolchain);
        let widened = types.push(Type::Function {
            result: signature.result,
            parameters: signature.parameters,
            variadic: false,
        });
        self.spelling.clear();
        types.spell_into(widened, usize::MAX, &mut self.spelling);
        Ok((lanes, &self.spelling))
    }

    fn parse(&mut self, scalar_type: &str) -> Result<Signature, Text> {
        self.parser.clear();
        let parsed = self.parser.parse_all(scalar_type.as_bytes());
        let id = parsed.map_err(|error| text![error.to_string(), " at byte ", error.offset])?;
        let types = &mut self.parser.types_mut().0;
        let is_named = |each: &Type| matches!(each, Type::Named { .. });
        if self.toolchain.release().refuses_undefined_types && types.iter().any(is_named) {
            return Err(
                "nothing defines its named type; write 'ptr' or the struct's fields".into(),
            );
        }
        match &mut types[id.0 as usize] {
            Type::Function {
                result, parameters, ..
            } => Ok(Signature {
                result: *result,
                parameters: std::mem::take(parameters),
            }),
            _ => Err("it has no parameter list".into()),
        }
    }
}

struct Signature {
    result: TypeId,
    parameters: Vec<TypeId>,
}

impl Signature {
    /// The number of lanes, or why the name does not fit.
    fn lanes(&self, name: &VectorName, types: &Types, toolchain: Toolchain) -> Result<u32, Text> {
        let (named, typed) = (name.parameters.len(), self.parameters.len());
        if named != typed {
            return Err(text![
                "its parameter count is ",
                named,
                ", and the type's is ",
                typed
            ]);
        }
        let results = match types.get(self.result) {
            Some(Type::Void) => &[],
            Some(Type::Struct {
                packed: false,
                fields,
            }) if toolchain.release().widens_struct_results && !fields.is_empty() => {
                fields.as_slice()
            }
            _ => std::slice::from_ref(&self.result),
        };
        let pairs = name.parameters.iter().zip(&self.parameters);
        let vectors = pairs.filter(|(parameter, _)| parameter.kind == ParameterKind::Vector);
        let mut elements = results.iter().chain(vectors.map(|(_, id)| id));
        let unfit = |id, kind| text!["no ", kind, " can hold '", types.spell(id, 80), "'"];
        if let Length::Fixed(lanes) = name.length {
            let misfit = elements.find(|&&id| !types.get(id).is_some_and(Type::is_scalar));
            return misfit.map_or(Ok(lanes), |&id| Err(unfit(id, "vector")));
        }
        let mut widest = 0;
        for &id in elements {
            let bits = types.get(id).and_then(scalable_lane_bits);
            widest = widest.max(bits.ok_or_else(|| unfit(id, "scalable vector"))?);
        }
        let lanes = GRANULE_BITS.checked_div(widest);
        lanes.ok_or_else(|| "it has no result or vector parameter to set the lanes".into())
    }

    fn widen(&mut self, name: &VectorName, lanes: u32, types: &mut Types, toolchain: Toolchain) {
        let scalable = name.length == Length::Scalable;
        let vector_of = |element, types: &mut Types| {
            types.push(Type::Vector {
                lanes,
                scalable,
                element,
            })
        };
        for (parameter, id) in name.parameters.iter().zip(&mut self.parameters) {
            if parameter.kind == ParameterKind::Vector {
                *id = vector_of(*id, types);
            }
        }
        if name.masked {
            let bit = types.push(Type::Integer { bits: 1 });
            self.parameters.push(vector_of(bit, types));
        }
        match types.get(self.result) {
            Some(Type::Void) => {}
            _ if lanes == 1 && toolchain.release().keeps_one_lane_results_scalar => {}
            Some(Type::Struct { fields, .. }) => {
                let fields = fields.clone().into_iter();
                let fields = fields.map(|field| vector_of(field, types)).collect();
                self.result = types.push(Type::Struct {
                    packed: false,
                    fields,
                });
            }
            _ => self.result = vector_of(self.result, types),
        }
    }
}

fn scalable_lane_bits(element: &Type) -> Option<u32> {
    let bits = match element {
        Type::Integer { bits } => *bits,
        Type::Float(float) => float.bits(),
        Type::Pointer { .. } => 64,
        _ => return None,
    };
    matches!(bits, 8 | 16 | 32 | 64).then_some(bits)
}
