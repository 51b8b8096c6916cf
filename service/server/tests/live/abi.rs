//! ComputeTargetAbi against clang and llvm-mc.

use std::collections::BTreeSet;

use subtarget_proto::v1::{ComputeTargetAbiRequest, ComputeTargetAbiResponse};

use crate::round::{Outcome, Round, play, same};
use crate::vocabulary::{BackEnd, Riscv};

/// x86-64 features that clang and the back end give to the same processors, by the same rules.
const X86_FEATURES: &str = "adx aes amx-bf16 amx-fp16 amx-int8 amx-tile avx avx2 avx512bf16 \
    avx512bitalg avx512bw avx512cd avx512dq avx512f avx512fp16 avx512ifma avx512vbmi avx512vbmi2 \
    avx512vl avx512vnni avx512vpopcntdq avxifma avxvnni bmi bmi2 clflushopt clwb clzero f16c \
    fma fma4 fsgsbase gfni lzcnt movbe movdiri pclmul rdpid rdrnd rdseed serialize sha sha512 sm3 \
    sm4 sse sse2 sse3 sse4.1 sse4.2 sse4a ssse3 tbm vaes vpclmulqdq waitpkg xop";

/// AArch64 features, each with an instruction that assembles only with it.
const AARCH64_PROBES: [(&str, &str); 22] = [
    ("aes", "aese v0.16b, v1.16b"),
    ("complxnum", "fcadd v0.4s, v1.4s, v2.4s, #90"),
    ("crc", "crc32b w0, w1, w2"),
    ("cssc", "ctz x0, x1"),
    ("dotprod", "sdot v0.4s, v1.16b, v2.16b"),
    ("flagm", "setf8 w0"),
    ("fp-armv8", "fadd d0, d1, d2"),
    ("fullfp16", "fadd h0, h1, h2"),
    ("i8mm", "smmla v0.4s, v1.16b, v2.16b"),
    ("jsconv", "fjcvtzs w0, d1"),
    ("lse", "casal x0, x1, [x2]"),
    ("mops", "setp [x0]!, x1!, x2"),
    ("mte", "irg x0, x1"),
    ("neon", "add v0.4s, v1.4s, v2.4s"),
    ("pauth", "pacga x0, x1, x2"),
    ("rcpc", "ldapr x0, [x1]"),
    ("rdm", "sqrdmlah v0.4s, v1.4s, v2.4s"),
    ("sha2", "sha256h q0, q1, v2.4s"),
    ("sha3", "eor3 v0.16b, v1.16b, v2.16b, v3.16b"),
    ("sme", "rdsvl x0, #1"),
    ("sve", "rdffr p0.b"),
    ("sve2", "histseg z0.b, z1.b, z2.b"),
];

#[test]
#[ignore = "needs clang 22 and 19"]
fn isa_strings_agree_with_clang() {
    play(|round| {
        let arch = random_march(round);
        let is_32_bit = arch
            .split('_')
            .next()
            .is_some_and(|base| base.contains("32"));
        let bits = if is_32_bit { 32 } else { 64 };
        let base = if bits == 32 { "ilp32" } else { "lp64" };
        let is_embedded = arch.starts_with(&format!("rv{bits}e"));
        let abi = format!("{base}{}", if is_embedded { "e" } else { "" });
        round.write("empty.c", "");
        let theirs = round.run(&format!(
            "clang --target=riscv{bits} -menable-experimental-extensions -fno-crash-diagnostics \
             -march={arch} -mabi={abi} -c empty.c -o out"
        ));
        let request = ComputeTargetAbiRequest {
            arch,
            abi,
            ..target(round, &format!("riscv{bits}"), "", &[])
        };
        let ours = round.ask(request, &[])?;
        same_object(round, &ours, theirs.ok)
    });
}

fn random_march(round: &mut Round) -> String {
    let riscv = Riscv::of(round);
    let mut arch = match round.one_in(4) && !riscv.profiles.is_empty() {
        true => round.pick(&riscv.profiles),
        false => {
            let base = round.pick(&["i", "i", "i2p1", "g", "gc", "imac", "e", "emc"]);
            format!("rv{}{base}", round.pick(&[32, 64]))
        }
    };
    for extension in riscv.pick_extensions(round, 3) {
        arch += &format!("_{}", extension.spelled(round.one_in(4)));
    }
    if round.one_in(10) {
        arch += round.pick(&["_", "_zba9p9", "_zunknown", "_Zbb", "_m2", "zbs", "__zbc"]);
    }
    arch
}

#[test]
#[ignore = "needs llvm-mc 22 and 19"]
fn riscv_processors_and_features_agree_with_llvm_mc() {
    play(|round| {
        let back_end = BackEnd::of(round, "riscv64");
        let riscv = Riscv::of(round);
        let cpu = round.pick(&back_end.cpus);
        // Most processors have one width, which their names do not always tell.
        let mut triple = "riscv64";
        let alone = target(round, triple, &cpu, &[]);
        if round.ask(alone, &[])?.ok == round.one_in(10) {
            triple = "riscv32";
        }
        let names = riscv.pick_extensions(round, 2).into_iter().map(|each| {
            let prefix = if each.is_experimental {
                "experimental-"
            } else {
                ""
            };
            format!("{prefix}{}", each.name)
        });
        let mut names: Vec<_> = names.collect();
        names.extend(round.pick_some(&back_end.features, 1));
        let flags = signed(round, &names);
        let abi = round.pick(&["", "", "", "lp64", "lp64d", "lp64e", "ilp32", "ilp32f"]);
        let request = ComputeTargetAbiRequest {
            abi: abi.to_owned(),
            ..target(round, triple, &cpu, &flags)
        };
        let options = format!("-riscv-add-build-attributes -target-abi={abi}");
        let theirs = assemble(round, &request, &options);
        let ours = round.ask(request, &[])?;
        same_object(round, &ours, theirs)
    });
}

#[test]
#[ignore = "needs llvm-mc 22 and 19"]
fn amdgpu_flags_agree_with_llvm_mc() {
    play(|round| {
        let triple = round.pick(&[
            "amdgcn-amd-amdhsa",
            "amdgcn-amd-amdhsa",
            "amdgcn-amd-amdpal",
            "amdgcn-mesa-mesa3d",
            "amdgcn--",
        ]);
        let back_end = BackEnd::of(round, triple);
        let cpu = round.pick(&back_end.cpus);
        let settings = round.pick_some(&["xnack", "sramecc", "xnack", "cumode"], 3);
        let flags = signed(round, &settings);
        let request = target(round, triple, &cpu, &flags);
        let theirs = assemble(round, &request, "");
        let ours = round.ask(request, &[])?;
        same_object(round, &ours, theirs)
    });
}

#[test]
#[ignore = "needs llvm-mc 22 and 19"]
fn aarch64_features_agree_with_llvm_mc() {
    play(|round| {
        let back_end = BackEnd::of(round, "aarch64");
        let cpu = round.pick(&back_end.cpus);
        let mut names = round.pick_some(&back_end.features, 3);
        let probed = round.pick_some(&AARCH64_PROBES, 3);
        names.extend(probed.iter().map(|(name, _)| name.to_string()));
        // This one lets every instruction assemble.
        names.retain(|name| name != "all");
        let flags = signed(round, &names);

        round.write("probe.s", &AARCH64_PROBES.map(|(_, line)| line).join("\n"));
        let mattr = flags.join(",");
        let line = format!("llvm-mc -triple=aarch64 -mcpu={cpu} -mattr={mattr} probe.s");
        let errors = round.run(&line).stderr;
        let assembled = (1..).zip(AARCH64_PROBES);
        let assembled = assembled.filter(|(line, _)| !errors.contains(&format!("probe.s:{line}:")));
        let theirs = assembled.map(|(_, (name, _))| name).collect();

        let request = target(round, "aarch64", &cpu, &flags);
        let ours = round.ask(request, &[])?;
        same_features(&AARCH64_PROBES.map(|(name, _)| name), &ours, &theirs)
    });
}

#[test]
#[ignore = "needs clang 22 and 19"]
fn x86_features_agree_with_clang() {
    play(|round| {
        let triple = round.pick(&["x86_64", "i386"]);
        let cpus = BackEnd::of(round, triple).cpus;
        let compared: Vec<_> = X86_FEATURES.split(' ').collect();
        let names = round.pick_some(&compared, 4);
        let flags = signed(round, &names);
        let options = flags.iter().map(|flag| format!(" -target-feature {flag}"));
        let options: String = options.collect();
        round.write("f.c", "void f(void) {}");
        // clang refuses processors of another width, and names that only the back end has.
        let found = (0..50).find_map(|_| {
            let cpu = round.pick(&cpus);
            let line = format!("clang -cc1 -triple {triple} -target-cpu {cpu}{options}");
            let ran = round.run(&format!("{line} -emit-llvm f.c -o -"));
            ran.ok.then_some((cpu, ran.stdout))
        });
        let (cpu, ir) = found.ok_or("clang accepts no processor")?;
        let theirs = ir.split(['"', ',']);
        let theirs = theirs.filter_map(|word| word.strip_prefix('+')).collect();

        let request = target(round, triple, &cpu, &flags);
        let ours = round.ask(request, &[])?;
        same_features(&compared, &ours, &theirs)
    });
}

fn target(round: &Round, triple: &str, cpu: &str, flags: &[String]) -> ComputeTargetAbiRequest {
    ComputeTargetAbiRequest {
        toolchain: round.toolchain(),
        triple: triple.to_owned(),
        cpu: cpu.to_owned(),
        features: flags.to_vec(),
        ..Default::default()
    }
}

fn signed(round: &mut Round, names: &[impl AsRef<str>]) -> Vec<String> {
    let sign = |name: &str| format!("{}{name}", round.pick(&["+", "+", "-"]));
    names.iter().map(AsRef::as_ref).map(sign).collect()
}

/// Assembles nothing into the file `out`.
fn assemble(round: &mut Round, target: &ComputeTargetAbiRequest, options: &str) -> bool {
    let (triple, cpu, mattr) = (&target.triple, &target.cpu, target.features.join(","));
    let line = format!("llvm-mc -triple={triple} -mcpu={cpu} -mattr={mattr} {options}");
    round.run(&format!("{line} -filetype=obj -o out")).ok
}

fn same_object(round: &Round, ours: &ComputeTargetAbiResponse, accepted: bool) -> Outcome {
    same("acceptance", ours.ok, accepted)?;
    if accepted {
        let object = round.elf("out");
        same("arch", &ours.arch, &object.riscv_arch())?;
        same("e_flags", ours.elf_flags, object.flags)?;
    }
    Ok(accepted)
}

fn same_features(
    compared: &[&str],
    ours: &ComputeTargetAbiResponse,
    theirs: &BTreeSet<&str>,
) -> Outcome {
    let ours: BTreeSet<_> = ours.features.iter().map(String::as_str).collect();
    let only = |one: &BTreeSet<&str>, other: &BTreeSet<&str>| {
        let is_alone = |name: &&&str| one.contains(**name) && !other.contains(**name);
        compared.iter().filter(is_alone).collect::<Vec<_>>()
    };
    same("what is enabled", only(&ours, theirs), only(theirs, &ours))?;
    Ok(true)
}
