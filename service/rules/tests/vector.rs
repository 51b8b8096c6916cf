use subtarget_rules::Toolchain::{self, Llvm19, Llvm22};
use subtarget_rules::vector::{
    Demangler, Isa, Length, Linear, Parameter, ParameterKind, Step, VectorName, mangle,
};

/// The vector type where a scalar type is given, else the description; or a diagnostic's code.
fn answer(toolchain: Toolchain, mangled: &str, scalar_type: Option<&str>) -> String {
    let mut demangler = Demangler::new(toolchain);
    match demangler.demangle(mangled, scalar_type) {
        Err(error) => error.code.name().to_owned(),
        Ok(function) => match (function.name.warning(), function.vector_type) {
            (Some(warning), _) => warning.code.name().to_owned(),
            (None, Some(vector_type)) => vector_type.to_owned(),
            (None, None) => function.name.description(),
        },
    }
}

#[rustfmt::skip]
const MEANINGS: &[(&str, &str)] = &[
    ("_ZGVdN4v_sin", "sin(vector) [AVX2, 4 lanes]"),
    ("_ZGVsMxvu_f", "f(vector, uniform) [SVE, scalable, masked]"),
    ("_ZGV_LLVM_N01v_f(g(h))", "f(vector) [any ISA, 1 lane] as g(h)"),
    ("_ZGVqN2va16__f", "_f(vector aligned 16) [unknown ISA 'q', 2 lanes]"),
    ("_ZGVbN2lR8Ln_f", "f(linear, linear ref step 8, linear val step -1) [SSE, 2 lanes]"),
    ("_ZGVcN2uUs0_f", "f(uniform, linear uval step in parameter 0) [AVX, 2 lanes]"),
    ("_ZGVeN2l-3ln-3_f", "f(linear step -3, linear step 3) [AVX-512, 2 lanes]"),
    ("_ZGVnN2l2147483648_f", "f(linear) [Advanced SIMD, 2 lanes]"),
];

#[test]
fn names_are_described() {
    for (mangled, meaning) in MEANINGS {
        assert_eq!(answer(Llvm22, mangled, None), *meaning);
    }
}

#[test]
fn names_outside_the_grammar_are_invalid() {
    let names = "sin _ZGV _ZGVn2v_f _ZGVnN0v_f _ZGVnN4294967296v_f _ZGVnNxv_f _ZGVnN2_f _ZGVnN2v \
        _ZGVnN2v_ _ZGVnN2va3_f _ZGVnN2ls_f _ZGVnN2l-_f _ZGVnN2uls2147483648_f _ZGVnN2v_f( \
        _ZGVnN2v_f() _ZGVnN2v_(g) _ZGV_LLVM_N2v_f _ZGVéN2v_f _ZGVZ4mainE5table \
        _ZGVnN2l18446744073709551616_f";
    for mangled in names.split(' ') {
        assert_eq!(
            answer(Llvm22, mangled, None),
            "invalid-vector-name",
            "{mangled}"
        );
    }
}

#[test]
fn unsound_steps_get_a_warning() {
    for steps in ["l0", "vls0", "ls0", "uls2", "uls-1"] {
        let found = answer(Llvm22, &format!("_ZGVnM2{steps}_f"), None);
        assert_eq!(found, "invalid-parameter-list", "{steps}");
    }
}

#[test]
fn types_are_widened() {
    const MISMATCH: &str = "vector-type-mismatch";
    #[rustfmt::skip]
    let cases = [
        (Llvm22, "dN4v", "double(double, ...)", "<4 x double> (<4 x double>)"),
        (Llvm22, "eM2ul", "void ({i8,ptr}, i8*)", "void ({ i8, ptr }, ptr, <2 x i1>)"),
        (Llvm22, "sNxvu", "half (float, i64)", "<vscale x 4 x half> (<vscale x 4 x float>, i64)"),
        (Llvm22, "rNxv", "void (ptr addrspace(5))", "void (<vscale x 2 x ptr addrspace(5)>)"),
        (Llvm19, "rNxv", "void (ptr)", "invalid-vector-name"),
        (Llvm22, "nN2u", "{ float, i8 } (i8)", "{ <2 x float>, <2 x i8> } (i8)"),
        (Llvm19, "nN2u", "{ float, i8 } (i8)", MISMATCH),
        (Llvm22, "nN1v", "double (double)", "double (<1 x double>)"),
        (Llvm19, "nN1v", "double (double)", "<1 x double> (<1 x double>)"),
        (Llvm22, "nN2vv", "double (double)", MISMATCH),
        (Llvm22, "nN2v", "void ([2 x i8])", MISMATCH),
        (Llvm22, "sNxv", "fp128 (fp128)", MISMATCH),
        (Llvm22, "sNxu", "void (i32)", MISMATCH),
        (Llvm19, "nN2u", "void (%pair)", "void (%pair)"),
        (Llvm22, "nN2u", "void (%pair)", "invalid-scalar-type"),
        (Llvm22, "nN2v", "double", "invalid-scalar-type"),
        (Llvm22, "nN2v", "double (double) x", "invalid-scalar-type"),
    ];
    for (toolchain, shape, scalar_type, expected) in cases {
        let found = answer(toolchain, &format!("_ZGV{shape}_f"), Some(scalar_type));
        assert_eq!(found, expected, "{shape} with {scalar_type} in {toolchain}");
    }
}

fn random_parameter(rng: &mut fastrand::Rng) -> Parameter {
    let linears = [Linear::Plain, Linear::Ref, Linear::Val, Linear::UVal];
    let numbers = [0, 1, -1, i32::MIN, i32::MAX, rng.i32(..)];
    let (linear, number) = (rng.choice(linears).unwrap(), rng.choice(numbers).unwrap());
    let kinds = [
        ParameterKind::Vector,
        ParameterKind::Uniform,
        ParameterKind::Linear(linear, Step::Constant(number)),
        ParameterKind::Linear(linear, Step::Position(number)),
    ];
    Parameter {
        kind: rng.choice(kinds).unwrap(),
        alignment: 1 << if rng.bool() { 0 } else { rng.u32(..64) },
    }
}

#[test]
fn demangling_undoes_mangling() {
    use Isa::*;
    let mut rng = fastrand::Rng::with_seed(2);
    let mut demangler = Demangler::new(Llvm22);
    for _ in 0..3000 {
        let isas = [
            AdvancedSimd,
            Sve,
            Rvv,
            Sse,
            Avx,
            Avx2,
            Avx512,
            Llvm,
            Unknown('_'),
        ];
        let isa = rng.choice(isas).unwrap();
        let parameters: Vec<_> = (0..rng.usize(1..6))
            .map(|_| random_parameter(&mut rng))
            .collect();
        let name = VectorName {
            isa,
            masked: rng.bool(),
            length: match isa {
                Sve | Rvv if rng.bool() => Length::Scalable,
                _ => Length::Fixed(rng.u32(1..)),
            },
            parameters: &parameters,
            scalar_name: rng.choice(["f", "_v_", "2)", "größe"]).unwrap(),
            redirection: (isa == Llvm || rng.bool()).then(|| rng.choice(["g", ")("]).unwrap()),
        };
        let mangled = mangle(Llvm22, &name).unwrap();
        assert_eq!(demangler.recognise(&mangled), Some(name), "{mangled}");
    }
}

#[test]
fn parts_that_no_name_spells_are_not_mangled() {
    let mut demangler = Demangler::new(Llvm22);
    let sound = demangler.recognise("_ZGVnN2v_f").unwrap();
    let misaligned = [Parameter {
        kind: ParameterKind::Vector,
        alignment: 3,
    }];
    #[rustfmt::skip]
    let cases = [
        (VectorName { scalar_name: "f(g)", ..sound }, "cannot hold '('"),
        (VectorName { scalar_name: "", ..sound }, "is empty"),
        (VectorName { isa: Isa::Rvv, ..sound }, "no letter for the ISA"),
        (VectorName { isa: Isa::Llvm, ..sound }, "in parentheses"),
        (VectorName { length: Length::Scalable, ..sound }, "only SVE and RVV"),
        (VectorName { length: Length::Fixed(0), ..sound }, "number of lanes"),
        (VectorName { parameters: &[], ..sound }, "at least one parameter"),
        (VectorName { parameters: &misaligned, ..sound }, "power of two"),
    ];
    for (name, reason) in cases {
        let message = mangle(Llvm19, &name).unwrap_err().message.into_template();
        assert!(message.contains(reason), "{message}");
    }
}

#[test]
fn a_mutated_name_is_invalid_or_keeps_its_meaning_when_mangled_again() {
    let mut rng = fastrand::Rng::with_seed(3);
    let (mut first, mut second) = (Demangler::new(Llvm22), Demangler::new(Llvm22));
    let letters: Vec<char> = "vulRLUsnaxMN_()-0139é\0".chars().collect();
    let mut accepted = 0;
    for _ in 0..10_000 {
        let mut name: Vec<char> = rng.choice(MEANINGS).unwrap().0.chars().collect();
        let at = rng.usize(4..name.len());
        let letter = *rng.choice(&letters).unwrap();
        name.splice(at..at + rng.usize(..2), vec![letter; rng.usize(..3).pow(4)]);
        let name = String::from_iter(name);
        let scalar_type = rng.bool().then_some("float (i8)");
        if let Ok(function) = first.demangle(&name, scalar_type) {
            let again = mangle(Llvm22, &function.name).unwrap();
            assert_eq!(second.recognise(&again), Some(function.name), "{name}");
            accepted += 1;
        }
    }
    assert!(accepted > 1000, "{accepted}");
}
