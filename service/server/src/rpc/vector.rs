//! DemangleVectorNames and MangleVectorNames.

use prost::Message;
use subtarget_proto::v1::vector_parameter::Kind;
use subtarget_proto::v1::{self, VectorIsa};
use subtarget_rules::vector::{
    Demangler, Isa, Length, Linear, Parameter, ParameterKind, Step, VectorName, mangle,
};
use subtarget_rules::{Code, Diagnostic, Toolchain};

use super::diagnostics;
use crate::engine::{Context, Names, Question};
use crate::failure::Failure;

const ISAS: [(Isa, VectorIsa); 8] = [
    (Isa::AdvancedSimd, VectorIsa::AdvancedSimd),
    (Isa::Sve, VectorIsa::Sve),
    (Isa::Rvv, VectorIsa::Rvv),
    (Isa::Sse, VectorIsa::Sse),
    (Isa::Avx, VectorIsa::Avx),
    (Isa::Avx2, VectorIsa::Avx2),
    (Isa::Avx512, VectorIsa::Avx512),
    (Isa::Llvm, VectorIsa::Llvm),
];

impl Question for v1::DemangleVectorNamesRequest {
    fn decide(&self, context: &Context) -> Result<Self::Response, Failure> {
        let mut demangler = Demangler::new(context.toolchain);
        let mut functions = answer_each(&self.names, context, |name| {
            Failure::check_lengths("a vector name", [&name.mangled])?;
            Failure::check_lengths("a scalar type", [&name.scalar_type])?;
            Ok(demangled(&mut demangler, name, self.describe))
        })?;
        if let Some(first) = functions.first_mut() {
            first
                .diagnostics
                .extend(diagnostics(context.toolchain.substitution()));
        }
        Ok(Self::Response {
            functions,
            cache: None,
        })
    }

    fn fill_names(response: &mut Self::Response, names: &mut Names) {
        for entry in &mut response.functions {
            names.fill_diagnostics(&mut entry.diagnostics);
        }
    }
}

impl Question for v1::MangleVectorNamesRequest {
    const NESTED_LIST: Option<u32> = Some(2);

    fn decide(&self, context: &Context) -> Result<Self::Response, Failure> {
        let names = answer_each(&self.functions, context, |function| {
            Failure::check_lengths("a scalar name", [&function.scalar_name])?;
            Failure::check_lengths("a vector name", [&function.vector_name])?;
            Ok(
                mangled(context.toolchain, function).unwrap_or_else(|error| v1::MangledName {
                    diagnostics: diagnostics([*error]),
                    ..Default::default()
                }),
            )
        })?;
        Ok(Self::Response { names, cache: None })
    }

    fn fill_names(response: &mut Self::Response, names: &mut Names) {
        for entry in &mut response.names {
            names.fill_diagnostics(&mut entry.diagnostics);
        }
    }
}

/// Stops once the answers outgrow a message: each is many times the size of its question.
fn answer_each<Q, A: Message>(
    questions: &[Q],
    context: &Context,
    mut answer: impl FnMut(&Q) -> Result<A, Failure>,
) -> Result<Vec<A>, Failure> {
    let mut answers = Vec::with_capacity(questions.len());
    let mut bytes = 0;
    for question in questions {
        let answer = answer(question)?;
        bytes += answer.encoded_len() as u64;
        if bytes > context.limits.max_message {
            return Err(Failure::message_too_large("response", context.limits));
        }
        answers.push(answer);
    }
    Ok(answers)
}

fn demangled(
    demangler: &mut Demangler,
    asked: &v1::VectorName,
    describe: bool,
) -> v1::VectorFunction {
    let scalar_type = Some(asked.scalar_type.as_str()).filter(|text| !text.is_empty());
    let function = match demangler.demangle(&asked.mangled, scalar_type) {
        Ok(function) => function,
        Err(error) => {
            return v1::VectorFunction {
                diagnostics: diagnostics([*error]),
                ..Default::default()
            };
        }
    };
    let name = function.name;
    let isa = ISAS.iter().find(|pair| pair.0 == name.isa);
    let mask = name.masked.then_some(v1::VectorParameter {
        kind: Kind::GlobalPredicate.into(),
        step_or_position: 0,
        alignment: 1,
    });
    v1::VectorFunction {
        ok: true,
        diagnostics: diagnostics(name.warning()),
        scalar_name: name.scalar_name.to_owned(),
        vector_name: function.symbol.to_owned(),
        isa: isa.map_or(VectorIsa::Unspecified, |pair| pair.1).into(),
        masked: name.masked,
        scalable: name.length == Length::Scalable,
        lanes: function.lanes.unwrap_or(0),
        parameters: name
            .parameters
            .iter()
            .map(parameter_message)
            .chain(mask)
            .collect(),
        vector_type: function.vector_type.unwrap_or_default().to_owned(),
        description: if describe {
            name.description()
        } else {
            String::new()
        },
    }
}

fn mangled(
    toolchain: Toolchain,
    asked: &v1::VectorSignature,
) -> Result<v1::MangledName, Box<Diagnostic>> {
    let invalid = |cause: &str| Diagnostic::error(Code::InvalidVectorName, cause);
    let isa = ISAS.iter().find(|pair| pair.1 == asked.isa());
    let parameters = match asked.parameters.as_slice() {
        [parameters @ .., last] if asked.masked && last.kind() == Kind::GlobalPredicate => {
            parameters
        }
        parameters => parameters,
    };
    let parameters: Result<Vec<_>, _> = parameters.iter().map(parameter).collect();
    let parameters = parameters.map_err(invalid)?;
    let mut name = VectorName {
        isa: isa.ok_or_else(|| invalid("the function has no ISA"))?.0,
        masked: asked.masked,
        length: if asked.scalable {
            Length::Scalable
        } else {
            Length::Fixed(asked.lanes)
        },
        parameters: &parameters,
        scalar_name: &asked.scalar_name,
        redirection: None,
    };
    let symbol = asked.vector_name.as_str();
    if !symbol.is_empty() && (name.isa == Isa::Llvm || symbol != name.to_string()) {
        name.redirection = Some(symbol);
    }
    Ok(v1::MangledName {
        ok: true,
        mangled: mangle(toolchain, &name)?,
        diagnostics: diagnostics(name.warning()),
    })
}

fn parameter_message(parameter: &Parameter) -> v1::VectorParameter {
    let (kind, step_or_position) = match parameter.kind {
        ParameterKind::Vector => (Kind::Vector, 0),
        ParameterKind::Uniform => (Kind::Uniform, 0),
        ParameterKind::Linear(linear, step) => {
            let (with_constant, with_position) = match linear {
                Linear::Plain => (Kind::Linear, Kind::LinearPos),
                Linear::Ref => (Kind::LinearRef, Kind::LinearRefPos),
                Linear::Val => (Kind::LinearVal, Kind::LinearValPos),
                Linear::UVal => (Kind::LinearUval, Kind::LinearUvalPos),
            };
            match step {
                Step::Constant(step) => (with_constant, step),
                Step::Position(position) => (with_position, position),
            }
        }
    };
    v1::VectorParameter {
        kind: kind.into(),
        step_or_position,
        alignment: parameter.alignment,
    }
}

fn parameter(message: &v1::VectorParameter) -> Result<Parameter, &'static str> {
    let constant = |linear| ParameterKind::Linear(linear, Step::Constant(message.step_or_position));
    let position = |linear| ParameterKind::Linear(linear, Step::Position(message.step_or_position));
    let kind = match message.kind() {
        Kind::Unspecified => return Err("a parameter has no kind"),
        Kind::GlobalPredicate => {
            return Err("only a masked function's last parameter can be the predicate");
        }
        Kind::Vector | Kind::Uniform if message.step_or_position != 0 => {
            return Err("only a linear parameter can have a step");
        }
        Kind::Vector => ParameterKind::Vector,
        Kind::Uniform => ParameterKind::Uniform,
        Kind::Linear => constant(Linear::Plain),
        Kind::LinearRef => constant(Linear::Ref),
        Kind::LinearVal => constant(Linear::Val),
        Kind::LinearUval => constant(Linear::UVal),
        Kind::LinearPos => position(Linear::Plain),
        Kind::LinearRefPos => position(Linear::Ref),
        Kind::LinearValPos => position(Linear::Val),
        Kind::LinearUvalPos => position(Linear::UVal),
    };
    Ok(Parameter {
        kind,
        alignment: message.alignment.max(1),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn signature(name: &str) -> v1::VectorSignature {
        let asked = v1::VectorName {
            mangled: name.to_owned(),
            scalar_type: String::new(),
        };
        let function = demangled(&mut Demangler::new(Toolchain::default()), &asked, false);
        v1::VectorSignature {
            scalar_name: function.scalar_name,
            vector_name: function.vector_name,
            isa: function.isa,
            masked: function.masked,
            scalable: function.scalable,
            lanes: function.lanes,
            parameters: function.parameters,
        }
    }

    #[test]
    fn the_fields_of_a_demangled_name_mangle_back_to_it() {
        for name in [
            "_ZGVsMxvua16_f",
            "_ZGVdN4lR2Ln3U4_f(g)",
            "_ZGVeM8uls0Rs0Ls0Us0_f",
            "_ZGV_LLVM_N2v_f(_ZGV_LLVM_N2v_f)",
        ] {
            assert_eq!(
                mangled(Toolchain::default(), &signature(name))
                    .unwrap()
                    .mangled,
                name
            );
        }
    }

    #[test]
    fn fields_that_no_name_spells_are_an_error() {
        let edits: [fn(&mut v1::VectorSignature); 4] = [
            |asked| asked.isa = 99,
            |asked| asked.masked = false,
            |asked| asked.parameters[0].kind = 0,
            |asked| asked.parameters[0].step_or_position = 2,
        ];
        for edit in edits {
            let mut asked = signature("_ZGVnM2v_f");
            edit(&mut asked);
            assert_eq!(
                mangled(Toolchain::default(), &asked).unwrap_err().code,
                Code::InvalidVectorName
            );
        }
    }
}
