//! Questions about targets, attributes and vector names, and the tables behind their answers.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use subtarget_proto::v1;

use crate::transcript::Transcript;

#[test]
fn target_abis() {
    let mut transcript = Transcript::default();
    for [triple, cpu, features, arch, abi] in [
        ["riscv32", "", "", "", ""],
        ["riscv32", "", "+d", "rv32e", "ilp32e"],
        ["riscv32", "sifive-u74", "", "", ""],
        ["riscv64-linux", "", "+v,-c", "rv64gc", ""],
        ["riscv64-linux", "", "+d,+zfinx", "", ""],
        ["riscv64-linux", "", "", "rva23u64", "lp64d"],
        ["riscv64-linux", "", "", "rv64imac", "lp64d"],
        ["riscv64-linux", "", "", "rv64gcq_", ""],
        ["riscv64-linux", "sifive-u74", "+zbx", "", ""],
        ["x86_64-linux", "", "", "", ""],
        ["x86_64-linux", "native", "", "", ""],
        ["x86_64-linux", "znvr", "", "", "ms"],
        ["x86_64-linux", "znver4", "", "", ""],
        ["x86_64-linux", "alderlake", "+avx512f,-sse4.2", "", ""],
        ["x86_64-linux", "", "+pclmulqdq", "x86-64-v3", ""],
        ["x86_64-linux-gnux32", "", "", "", ""],
        ["i686-linux-gnu", "", "", "", ""],
        ["arm64-linux", "", "+sve2,+bti", "", ""],
        ["arm64-linux", "neoverse-v2", "-sve", "", ""],
        ["aarch64-none-elf", "", "", "armv8.2-a+sve", "aapcs-soft"],
        ["thumbv7em-none-eabihf", "cortex-m4", "", "", ""],
        ["amdgcn--amdhsa", "gfx90a:xnack+", "", "", ""],
        ["amdgcn--amdhsa", "gfx1100", "+wavefrontsize64", "", ""],
        ["amdgcn--amdhsa", "gfx1100:xnack+", "", "", ""],
        ["r600--", "cypress", "", "", ""],
        ["wasm32", "", "", "", ""],
    ] {
        transcript.ask(v1::ComputeTargetAbiRequest {
            triple: triple.into(),
            cpu: cpu.into(),
            features: features.split_terminator(',').map(Into::into).collect(),
            arch: arch.into(),
            abi: abi.into(),
            ..Default::default()
        });
    }
    for (triple, command) in [
        ("x86_64-linux-gnu", "gcc -march=haswell -mno-avx2"),
        ("x86_64-linux-gnu", "gcc -m32 -mabi=ms -mbanana"),
        (
            "x86_64-linux-gnu",
            "clang --target=aarch64-linux-gnu -mcpu=cortex-a72+nocrypto",
        ),
        (
            "arm-none-eabi",
            "gcc -mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard",
        ),
        ("riscv64-linux-gnu", "clang -march=rv64gc_zba -mabi=lp64"),
        (
            "x86_64-unknown-linux-gnu",
            "rustc -C target-feature=+pclmulqdq,+crt-static",
        ),
    ] {
        transcript.ask(v1::ComputeTargetAbiRequest {
            triple: triple.into(),
            command: command.split(' ').map(Into::into).collect(),
            ..Default::default()
        });
    }
    transcript.compare_with("abi");
}

#[test]
fn inlining() {
    let attributes = |words: &str| {
        let pairs = words.split_whitespace();
        let pairs = pairs.map(|word| word.split_once('=').unwrap_or((word, "")));
        pairs
            .map(|(key, value)| (key.into(), value.into()))
            .collect()
    };
    let mut transcript = Transcript::default();
    for [triple, caller, callee] in [
        ["riscv64", "target-cpu=sifive-u74", "target-features=+d"],
        ["riscv64", "target-features=+m", "target-features=+v"],
        ["x86_64", "target-cpu=znver4", "target-cpu=x86-64-v2"],
        ["x86_64", "target-cpu=x86-64", "target-features=+avx2"],
        ["x86_64", "", "alwaysinline target-features=+avx2"],
        ["x86_64", "no-nans-fp-math=true", ""],
        ["x86_64", "", "noinline"],
        ["x86_64", "optnone", "strictfp"],
        ["x86_64", "", "denormal-fp-math=preserve-sign"],
        [
            "x86_64",
            "denormal-fp-math=preserve-sign",
            "denormal-fp-math=dynamic",
        ],
        ["x86_64", "", "no-builtins"],
        ["aarch64", "target-cpu=neoverse-v2", "target-features=+sve2"],
        ["aarch64", "", "aarch64_pstate_sm_enabled"],
        [
            "aarch64",
            "sign-return-address=all",
            "sign-return-address=none",
        ],
        ["amdgcn--amdhsa", "target-cpu=gfx90a", "target-cpu=gfx1100"],
        ["amdgcn--amdhsa", "amdgpu-ieee=false", ""],
        ["r600--", "target-cpu=cypress", ""],
        ["armv7a", "", "target-features=+neon"],
    ] {
        transcript.ask(v1::CheckInliningRequest {
            triple: triple.into(),
            caller: attributes(caller),
            callee: attributes(callee),
            ..Default::default()
        });
    }
    transcript.compare_with("inlining");
}

#[test]
fn vector_names() {
    let mut transcript = Transcript::default();
    let names = "_ZGVdN4v_sin _ZGVsMxvl4a16_f _ZGVrNxvu_f(g) _ZGVnN1l0_f _ZGVZ4mainE1x \
                 _ZGVbN2v_cos@@GLIBC_2.22";
    for mangled in names.split_whitespace() {
        for scalar_type in [
            "",
            "double (double)",
            "{float, float} (float, ptr)",
            "double",
        ] {
            let name = v1::VectorName {
                mangled: mangled.into(),
                scalar_type: scalar_type.into(),
            };
            transcript.ask(v1::DemangleVectorNamesRequest {
                names: vec![name],
                describe: true,
                ..Default::default()
            });
        }
    }
    for number in 0..12 {
        let signature = v1::VectorSignature {
            scalar_name: "f".into(),
            isa: number % 9,
            lanes: 4,
            parameters: vec![v1::VectorParameter {
                kind: number,
                step_or_position: number % 2,
                alignment: 8,
            }],
            ..Default::default()
        };
        transcript.ask(v1::MangleVectorNamesRequest {
            functions: vec![signature],
            ..Default::default()
        });
    }
    transcript.compare_with("vector-names");
}

/// No set of questions reaches every row of the generated tables, so their text is guarded whole.
#[test]
fn generated_tables() {
    fn collect(path: &Path, hashes: &mut BTreeMap<String, blake3::Hash>) {
        if path.is_dir() {
            for entry in fs::read_dir(path).unwrap() {
                collect(&entry.unwrap().path(), hashes);
            }
        } else if let Ok(text) = fs::read_to_string(path)
            && text.lines().take(3).any(|line| line.contains("@generated"))
        {
            let name = path.file_name().unwrap().display().to_string();
            hashes.insert(name, blake3::hash(text.as_bytes()));
        }
    }
    let mut hashes = BTreeMap::new();
    collect(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("../rules/src"),
        &mut hashes,
    );
    assert!(hashes.contains_key("x86.txt"));
    let mut transcript = Transcript::default();
    transcript.push(
        "",
        &Vec::from_iter(hashes.iter().map(|(name, hash)| format!("{hash} {name}"))),
    );
    transcript.compare_with("tables");
}
