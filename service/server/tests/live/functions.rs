//! CheckInlining and DemangleVectorNames against opt.

use std::collections::HashMap;

use subtarget_proto::v1::{CheckInliningRequest, DemangleVectorNamesRequest, VectorName};

use crate::round::{Round, play, same};

/// Triples, each with processors and features that any release has.
#[rustfmt::skip]
const TARGETS: [(&str, &[&str], &[&str]); 7] = [
    ("x86_64-linux-gnu", &["x86-64", "haswell", "znver2"], &["avx2", "aes", "sse4.2", "slow-incdec"]),
    ("i686-linux-gnu", &["i686", "pentium4", "haswell"], &["sse2", "avx", "cmov"]),
    ("aarch64-linux-gnu", &["generic", "cortex-a53"], &["crc", "sve", "lse", "sme2"]),
    ("armv7a-none-eabi", &["generic", "cortex-a9"], &["neon", "hwdiv", "vfp4", "thumb-mode", "crc", "d32"]),
    ("thumbv7em-none-eabi", &["cortex-m4", "cortex-m7"], &["dsp", "fp64", "strict-align", "long-calls"]),
    ("amdgcn-amd-amdhsa", &["gfx700", "gfx900", "gfx1030"], &["xnack", "dpp", "cumode"]),
    ("r600--", &["cayman", "cypress"], &["fp64"]),
];
#[rustfmt::skip]
const ATTRIBUTES: [(&str, &str); 6] = [
    ("denormal-fp-math", "preserve-sign,preserve-sign"), ("no-builtins", ""), ("no-nans-fp-math", "true"),
    ("sign-return-address", "all"), ("unsafe-fp-math", "true"), ("use-sample-profile", "true"),
];

fn spelled(attributes: &HashMap<String, String>) -> String {
    attributes
        .iter()
        .flat_map(|(key, value)| [" \"", key, "\"=\"", value, "\""])
        .collect()
}

#[test]
#[ignore = "needs opt 22 and 19"]
fn inlining_agrees_with_opt() {
    play(|round| {
        let (triple, cpus, features) = round.pick(&TARGETS);
        let usual = round.pick(cpus);
        let function = |round: &mut Round| {
            let cpu = if round.one_in(5) {
                round.pick(cpus)
            } else {
                usual
            };
            let flags = round
                .pick_some(features, 1)
                .into_iter()
                .map(|name| format!("{}{name}", round.pick(&["+", "+", "-"])));
            let flags = Vec::from_iter(flags).join(",");
            let mut pairs = vec![("target-cpu", cpu), ("target-features", &flags)];
            pairs.extend(round.pick_some(&ATTRIBUTES, 1));
            HashMap::from_iter(
                pairs
                    .into_iter()
                    .map(|(key, value)| (key.to_owned(), value.to_owned())),
            )
        };
        let (caller, mut callee) = (function(round), function(round));
        // Otherwise most pairs would be refused.
        if round.one_in(2) {
            callee = caller.clone();
            callee.retain(|key, _| key.starts_with("target-"));
        }
        round.write(
            "call.ll",
            &format!(
                "target triple = \"{triple}\"\ndefine i32 @callee(){} {{ ret i32 1 }}\n\
             define i32 @caller(){} {{ %r = call i32 @callee()\n ret i32 %r }}\n",
                spelled(&callee),
                spelled(&caller)
            ),
        );
        let theirs = round.run("opt -passes=inline -S call.ll");
        let request = CheckInliningRequest {
            toolchain: round.toolchain(),
            triple: triple.to_owned(),
            caller: caller.into_iter().collect(),
            callee: callee.into_iter().collect(),
        };
        let ours = round.ask(request, &[])?;
        same(
            "inlining",
            ours.inlinable,
            theirs.ok && !theirs.stdout.contains("call i32"),
        )?;
        let has_lost = |key: &str| ours.caller.get(key).is_some_and(|value| value == "false");
        let lost = ATTRIBUTES.iter().filter(|(key, _)| has_lost(key)).count();
        same(
            "lost attributes",
            lost,
            theirs.stdout.matches("-math\"=\"false\"").count(),
        )?;
        Ok(ours.inlinable)
    });
}

#[test]
#[ignore = "needs opt 22 and 19"]
fn vector_names_agree_with_opt() {
    play(|round| {
        let isa = round.pick(&["n", "s", "s", "r", "b", "e", "_LLVM_"]);
        let lanes = round.pick(&["1", "2", "4", "x", "x"]);
        let parameter = round.pick(&["v", "v", "v", "u", "l4", "va16", "vv"]);
        let mangled = format!(
            "_ZGV{isa}{}{lanes}{parameter}_f(g)",
            round.pick(&["M", "N"])
        );
        let results = ["double", "void", "i8", "{ float, float }"];
        // Before release 20 the verifier passes a struct, for which no vector type can be made.
        let result = round.pick(&results[..if round.release < 20 { 3 } else { 4 }]);
        round.write("call.ll", &format!(
            "declare {result} @f(double)\ndeclare void @g()\ndefine void @h() {{\n\
             call {result} @f(double 0.0) \"vector-function-abi-variant\"=\"{mangled}\"\n ret void }}\n"
        ));
        let theirs = round.run("opt -passes=verify -disable-output call.ll").ok;
        let request = DemangleVectorNamesRequest {
            toolchain: round.toolchain(),
            names: vec![VectorName {
                mangled,
                scalar_type: format!("{result} (double)"),
            }],
            describe: false,
        };
        same(
            "acceptance",
            round.ask(request, &[])?.functions[0].ok,
            theirs,
        )?;
        Ok(theirs)
    });
}
