use subtarget_rules::ir_type::Parser;
use subtarget_rules::ir_type::lexer::{Lexer, Token};
use subtarget_rules::kernel::lay_out_kernels;
use subtarget_rules::summary::{
    Body, FileSummary, FlagValue, FunctionGroup, Interfaces, IrForm, IrSummary, Kernel,
    KernelParameter, Lto, ModuleFlag, ModuleSummary,
};

const HSA: &str = "amdgcn-amd-amdhsa";

/// A module with one kernel.
#[derive(Clone, Copy, Default)]
struct Source<'a> {
    triple: &'a str,
    /// Separated by `|`; `byref ALIGN TYPE` passes by reference.
    parameters: &'a str,
    /// Lines of `%name = BODY`.
    definitions: &'a str,
    attributes: &'a [(&'a str, &'a str)],
    code_object_version: Option<u64>,
}

fn kernel<'a>(triple: &'a str, parameters: &'a str) -> Source<'a> {
    Source {
        triple,
        parameters,
        ..Source::default()
    }
}

impl Source<'_> {
    fn interfaces(self) -> Interfaces {
        let mut parser = Parser::new(256);
        for (name, body) in self
            .definitions
            .lines()
            .filter_map(|line| line.split_once('='))
        {
            let Ok(Token::Local(name)) = Lexer::new(name.as_bytes(), 0).next() else {
                panic!("{name} is no name");
            };
            let mut body = Lexer::new(body.as_bytes(), 0);
            parser.define_next(name, &mut body).unwrap();
        }
        let mut parse = |text: &str| parser.parse_all(text.as_bytes()).unwrap();
        let parameters = self.parameters.split_terminator('|').map(|text| {
            match text
                .trim()
                .strip_prefix("byref ")
                .and_then(|rest| rest.split_once(' '))
            {
                Some((align, text)) => KernelParameter::ByRef {
                    referent: parse(text),
                    align: align.parse().ok(),
                },
                None => KernelParameter::Value(parse(text)),
            }
        });
        Interfaces {
            kernels: vec![Kernel {
                name: "k".into(),
                group: 0,
                parameters: parameters.collect(),
            }],
            types: parser.finish(),
            ..Interfaces::default()
        }
    }

    fn summary(self) -> FileSummary {
        let flag = self.code_object_version.map(|value| ModuleFlag {
            behavior: 1,
            key: "amdhsa_code_object_version".into(),
            value: FlagValue::Integer { bits: 32, value },
        });
        let body = Body::Ir(IrSummary {
            form: IrForm::Text,
            lto: Lto::Full,
            names_libraries: false,
            triple: self.triple.into(),
            flags: flag.into_iter().collect(),
            groups: vec![FunctionGroup {
                attributes: self.attributes.iter().copied().collect(),
                only_resolvers: false,
            }],
        });
        FileSummary {
            modules: vec![ModuleSummary { member: None, body }],
        }
    }

    /// `OFFSET+SIZE… | IMPLICIT_OFFSET | SEGMENT_SIZE/ALIGNMENT`, or the refusal.
    fn layout(self) -> String {
        match lay_out_kernels(&self.summary(), &[self.interfaces()]) {
            Err(refusal) => refusal.message.render(&["k.ll"]),
            Ok(layouts) => {
                let layout = &layouts[0];
                let arguments = layout
                    .arguments
                    .iter()
                    .map(|one| format!("{}+{} ", one.offset, one.size));
                let (size, alignment) = (layout.segment_size, layout.segment_alignment);
                format!(
                    "{}| {} | {size}/{alignment}",
                    String::from_iter(arguments),
                    layout.implicit_offset
                )
            }
        }
    }
}

#[test]
fn the_system_places_the_arguments_for_gcn_and_r600_alike() {
    for (system, expected) in [
        ("amd-amdhsa", "0+8 8+1 | 16 | 272/8"),
        ("mesa-mesa3d", "0+8 8+1 | 12 | 28/16"),
        ("-amdpal", "0+8 8+1 | 12 | 268/8"),
        ("-", "36+8 44+1 | 48 | 304/8"),
    ] {
        for arch in ["amdgcn", "r600"] {
            assert_eq!(
                kernel(&format!("{arch}-{system}"), "i64|i8").layout(),
                expected,
                "{arch}-{system}"
            );
        }
    }
}

#[test]
fn attributes_and_the_code_object_version_set_the_implicit_bytes() {
    let none = [
        ("amdgpu-no-implicitarg-ptr", ""),
        ("amdgpu-implicitarg-num-bytes", "8"),
    ];
    let some = [("amdgpu-implicitarg-num-bytes", "0x30")];
    for (triple, attributes, code_object_version, expected) in [
        (HSA, &[][..], Some(400), "0+1 | 8 | 64/8"),
        (HSA, &[], Some(600), "0+1 | 8 | 264/8"),
        (HSA, &none, None, "0+1 | 8 | 4/4"),
        (HSA, &some, None, "0+1 | 8 | 56/8"),
        ("amdgcn--mesa3d", &some, None, "0+1 | 4 | 20/16"),
    ] {
        let source = Source {
            attributes,
            code_object_version,
            ..kernel(triple, "i8")
        };
        assert_eq!(source.layout(), expected, "{triple} {attributes:?}");
    }
}

#[test]
fn types_take_the_size_and_alignment_of_the_back_end() {
    // After one byte, the offset is the alignment.
    for (triple, parameter, expected) in [
        (HSA, "i17", "4+4"),
        (HSA, "i65", "8+16"),
        (HSA, "fp128", "16+16"),
        (HSA, "<3 x float>", "16+16"),
        (HSA, "<16 x i1>", "2+2"),
        (HSA, "[0 x i64]", "8+0"),
        (HSA, "{ i32, i8 }", "4+8"),
        (HSA, "<{ i8, [2 x i32] }>", "1+9"),
        (HSA, "float addrspace(3)*", "4+4"),
        (HSA, "ptr addrspace(9)", "32+32"),
        (HSA, "{ i8, ptr addrspace(7) }", "16+48"),
        (HSA, "<2 x ptr addrspace(7)>", "32+64"),
        (HSA, "byref natural ptr addrspace(7)", "32+32"),
        (HSA, "byref 2 i64", "2+8"),
        ("r600--amdhsa", "ptr addrspace(1)", "4+4"),
    ] {
        let layout = kernel(triple, &format!("i8|{parameter}")).layout();
        assert_eq!(layout.split(' ').nth(1), Some(expected), "{parameter}");
    }
}

/// `%t0` to `%t{levels}`, each of which holds the one before it twice.
fn doublings(first: &str, levels: usize) -> String {
    let rest = (0..levels).map(|at| format!("%t{} = {{ %t{at}, %t{at} }}\n", at + 1));
    format!("%t0 = {first}\n{}", String::from_iter(rest))
}

#[test]
fn a_widely_shared_type_is_measured_once() {
    let source = Source {
        definitions: &doublings("{}", 200),
        ..kernel(HSA, "%t200")
    };
    assert_eq!(source.layout(), "0+0 | 0 | 256/8");
}

#[test]
fn impossible_layouts_are_refused() {
    let with = |definitions, parameters| Source {
        definitions,
        ..kernel(HSA, parameters)
    };
    let (wide, deep) = (doublings("{ i8 }", 64), doublings("{}", 5000));
    let unreadable = [("amdgpu-implicitarg-num-bytes", "many")];
    for (source, reason) in [
        (
            kernel("x86_64-linux", ""),
            "k.ll has the triple 'x86_64-linux'",
        ),
        (
            with("%a = { [1 x %a] }", "%a"),
            "k.ll: kernel 'k' takes the type '%a', which contains itself",
        ),
        (
            with("%a = opaque", "byref 4 %a"),
            "'%a', which has no known size",
        ),
        (with("", "<vscale x 2 x i8>"), "no known size"),
        (with("", "[18446744073709551615 x i64]"), "too large"),
        (with("", "<4294967295 x i8388608>"), "too large"),
        (with("", "[4294967295 x i8]"), "too large"),
        (with("", "byref 4294967296 i8"), "too large"),
        (with(&wide, "%t64"), "too large"),
        (with(&deep, "%t5000"), "nested too deeply"),
        (
            Source {
                attributes: &unreadable,
                ..kernel(HSA, "")
            },
            "to 'many'",
        ),
    ] {
        let refusal = source.layout();
        assert!(refusal.contains(reason), "{refusal}");
    }
}
