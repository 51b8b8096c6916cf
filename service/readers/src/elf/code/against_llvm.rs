//! Compares the decoders with LLVM on random encodings.
//!
//! LLVM's AArch64 disassembler takes only the instructions of the features that are on. Its x86
//! one takes all, so there it names each encoding, and GNU as, which does go by features, decides.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::process::Command;

use subtarget_rules::summary::InstructionSet::{self, Aarch64, X86_64};

use super::instruction::{Class, Decoder, Instruction};

fn rounds() -> usize {
    std::env::var("SUBTARGET_LIVE_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap())
}

/// Runs a tool on `source`, and returns its output and the numbers of the lines that it refused.
fn run(program: &str, arguments: &[&str], source: &str) -> (String, BTreeSet<usize>) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in"), source).unwrap();
    let mut command = Command::new(program);
    let done = command
        .current_dir(&folder)
        .args(arguments)
        .arg("in")
        .output()
        .unwrap();
    let complaints = String::from_utf8_lossy(&done.stderr);
    assert!(
        !complaints.contains("not a recognized feature"),
        "{arguments:?}: {complaints}"
    );
    let refusals = complaints
        .lines()
        .filter(|it| it.contains("instruction encoding") || it.contains("Error"));
    let lines = refusals.filter_map(|it| it.split(':').nth(1)?.parse::<usize>().ok());
    (
        String::from_utf8(done.stdout).unwrap(),
        lines.map(|line| line - 1).collect(),
    )
}

fn listing<'a>(encodings: impl Iterator<Item = &'a [u8]>) -> String {
    encodings.fold(String::new(), |mut listing, bytes| {
        let bytes: Vec<_> = bytes.iter().map(|byte| format!("{byte:#04x}")).collect();
        writeln!(listing, "[{}]", bytes.join(" ")).unwrap();
        listing
    })
}

fn decode(set: InstructionSet, bytes: &[u8]) -> Option<(Vec<&'static str>, Instruction)> {
    let decoded = Decoder::new(set, bytes, 0).at(0)?;
    Some((set.names(decoded.extensions).collect(), decoded))
}

/// Which of `words` LLVM takes with these features on top of Armv8.0.
fn aarch64_accepts(features: &str, words: &[[u8; 4]]) -> Vec<bool> {
    let arguments = [
        "--disassemble",
        "-triple=aarch64",
        &format!("-mattr=+v8a{features}"),
    ];
    let (_, refused) = run(
        "llvm-mc-22",
        &arguments,
        &listing(words.iter().map(|it| &it[..])),
    );
    (0..words.len()).map(|at| !refused.contains(&at)).collect()
}

#[test]
#[ignore = "needs llvm-mc-22"]
fn aarch64_extensions_are_those_that_llvm_asks_for() {
    let mut random = fastrand::Rng::with_seed(64);
    // Whole fields of ones are common in rare encodings, and uniform bits would miss them.
    let words = (0..200_000 * rounds())
        .map(|at| random.u32(..) | [0, 0x1f, 0x3e0, 0x7c00, 0x1f_0000][at % 5]);
    // System instructions never count, and nor does `cntd`.
    let counts = |word: &u32| !matches!(word >> 24, 0xd4 | 0xd5) && word & !0x1f != 0x04e0_e3e0;
    let words: Vec<_> = words.filter(counts).map(u32::to_le_bytes).collect();
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let valid = words
        .iter()
        .zip(aarch64_accepts(",+all", &words))
        .filter(|(_, is_valid)| *is_valid);
    for (word, _) in valid {
        groups
            .entry(decode(Aarch64, word).map(|it| it.0))
            .or_default()
            .push(*word);
    }
    let total: usize = groups.values().map(Vec::len).sum();
    let mut unknown = groups.remove(&None).unwrap_or_default();
    // LLVM lets the unused fields of exclusive accesses be anything. Assemblers fill them with ones.
    unknown.retain(|word| word[3] & 0x3f != 0x08);
    let mut differences = Vec::new();
    let mut expect = |names: &[&str], features: String, words: &[[u8; 4]], is_accepted| {
        let wrong = words
            .iter()
            .zip(aarch64_accepts(&features, words))
            .filter(|it| it.1 != is_accepted);
        let wrong: Vec<_> = wrong.map(|(word, _)| u32::from_le_bytes(*word)).collect();
        if let Some(first) = wrong.first() {
            let (count, all) = (wrong.len(), words.len());
            differences.push(format!(
                "{names:?} under {features:?}: {count} of {all}, as {first:08x}"
            ));
        }
    };
    expect(&["unknown"], String::new(), &unknown, false);
    for (names, words) in &mut groups {
        let names = names.as_deref().unwrap();
        // Only privileged software has these.
        words.retain(|word| !super::aarch64::mnemonic(word).starts_with("rcw"));
        let all: String = names.iter().map(|name| format!(",+{name}")).collect();
        expect(names, all.clone(), words, true);
        for name in names {
            expect(names, format!("{all},-{name}"), words, false);
        }
    }
    println!(
        "{total} encodings, {} sets of extensions, {} unknown",
        groups.len(),
        unknown.len()
    );
    assert!(
        groups.len() > 50 && unknown.len() < total / 200,
        "{} unknown",
        unknown.len()
    );
    assert!(differences.is_empty(), "{differences:#?}");
}

/// How GNU as spells one of LLVM's features, if it has it.
fn in_gnu_as(name: &str) -> Option<String> {
    let spelled = match name {
        "crc32" => "sse4.2".to_owned(),
        "sahf" | "sha512" | "sm3" | "sm4" | "avxvnniint16" | "amx-complex" => return None,
        "widekl" | "kl" => name.to_owned(),
        "pku" => "ospke".to_owned(),
        "raoint" => "rao_int".to_owned(),
        "avxvnniint8" => "avx_vnni_int8".to_owned(),
        "avxneconvert" => "avx_ne_convert".to_owned(),
        "avxvnni" | "avxifma" => name.replace("avx", "avx_"),
        "avx512f" | "avx512vl" | "avx512bw" | "avx512cd" | "avx512dq" => name.to_owned(),
        "avx512ifma" | "avx512vbmi" => name.to_owned(),
        _ => name.replace("avx512", "avx512_").replace('-', "_"),
    };
    Some(spelled)
}

fn random_x86(random: &mut fastrand::Rng) -> [u8; 15] {
    let mut bytes = [0; 15];
    random.fill(&mut bytes);
    let prefix = [&[][..], &[0x66], &[0xf2], &[0xf3]][random.usize(..4)];
    // Most encodings leave the second source register unused, which is all ones.
    let unused = [0, 0x78][random.usize(..2)];
    let opening = match random.u8(..8) {
        0 => vec![],
        1 | 2 => [prefix, &[0x0f]].concat(),
        3 => [prefix, &[0x0f, [0x38, 0x3a][random.usize(..2)]]].concat(),
        4 => vec![0xc4, 0xe0 | random.u8(1..4), bytes[2] | unused],
        5 => vec![0x8f, 0xe0 | random.u8(8..11), bytes[2] & 0xfc | unused],
        _ => vec![
            0x62,
            0xf0 | random.u8(1..7),
            bytes[2] | 4 | unused,
            bytes[3] & 0x60 | 9,
        ],
    };
    bytes[..opening.len()].copy_from_slice(&opening);
    bytes
}

#[test]
#[ignore = "needs llvm-mc-22 and GNU as for x86-64"]
fn x86_extensions_are_those_that_llvms_reading_needs() {
    let mut random = fastrand::Rng::with_seed(86);
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for _ in 0..300_000 * rounds() {
        let bytes = random_x86(&mut random);
        let decoded = decode(X86_64, &bytes).filter(|it| it.1.class != Class::Implausible);
        if let Some((names, decoded)) = decoded {
            groups
                .entry(names)
                .or_default()
                .push(bytes[..decoded.length.into()].to_vec());
        }
    }
    let (mut compared, mut differences) = (0, BTreeSet::new());
    for (names, encodings) in &groups {
        let Some(features) = names
            .iter()
            .map(|it| in_gnu_as(it))
            .collect::<Option<Vec<_>>>()
        else {
            continue;
        };
        let on: String = names.iter().map(|name| format!(",+{name}")).collect();
        let arguments = [
            "--disassemble",
            "-triple=x86_64",
            &format!("-mattr=+sse2{on}"),
        ];
        let (text, _) = run(
            "llvm-mc-22",
            &arguments,
            &listing(encodings.iter().map(Vec::as_slice)),
        );
        let lines = text
            .lines()
            .filter_map(|line| line.split('#').next())
            .map(str::trim);
        let lines: Vec<_> = lines
            .filter(|it| !it.is_empty() && !it.starts_with('.'))
            .collect();
        let refused = |march: String| {
            let source = lines.join("\n") + "\n";
            run("as", &["--64", &march, "-o", "out"], &source).1
        };
        let misspelled = refused("--64".into());
        let all: String = features.iter().map(|it| format!("+{it}")).collect();
        let mut differ = |at: usize, how: &str| {
            let mut words = lines[at]
                .split_whitespace()
                .skip_while(|it| it.starts_with('{'));
            let mnemonic = words.next().unwrap_or_default();
            if !is_uncounted(mnemonic) {
                differences.insert(format!("{mnemonic} {how} {names:?}"));
            }
        };
        for &at in refused(format!("-march=generic64{all}")).difference(&misspelled) {
            differ(at, "needs more than");
        }
        for feature in &features {
            let others = features.iter().filter(|it| *it != feature);
            let others: String = others.map(|it| format!("+{it}")).collect();
            let needing = refused(format!("-march=generic64{others}"));
            // Another of the features may imply this one.
            let is_implied = features.len() > 1 && needing.len() == misspelled.len();
            for at in (0..lines.len()).filter(|at| !is_implied && !needing.contains(at)) {
                differ(at, &format!("does without {feature} of"));
            }
        }
        compared += lines.len() - misspelled.len();
    }
    println!("{compared} encodings, {} sets of extensions", groups.len());
    assert!(
        compared > 30_000 && groups.len() > 60,
        "{compared}, {}",
        groups.len()
    );
    assert!(differences.is_empty(), "{differences:#?}");
}

/// Whether the two may differ on purpose.
fn is_uncounted(mnemonic: &str) -> bool {
    const HINTS: &str = "tzcnt prefetch cldemote endbr rdssp xacquire xrelease bnd";
    const SYSTEM: &str = "clac stac clgi stgi clrssbsy setssbsy incssp rstorssp saveprevssp wrss \
        wruss getsec inv monitor mwait pvalidate psmash rmp rdmsrlist wrmsr skinit tlbsync vmc vml \
        vmm vmp vmr vms vmw vmx vmf wbnoinvd xrstors xsaves encl pconfig hreset xsetbv xgetbv";
    const UNNAMED_IN_LLVM: &str = "rdtscp femms pavgusb pf pi2f pmulhrw pswapd xcrypt xsha xstore \
        montmul v4f vp4 vexp2 vrcp28 vrsqrt28 vgatherpf vscatterpf";
    // GNU as wants a later x87 for the one, and has an older encoding of the other.
    const ASSEMBLED_OTHERWISE: &str = "fisttp pextrw";
    let starts = [HINTS, SYSTEM, UNNAMED_IN_LLVM, ASSEMBLED_OTHERWISE].map(str::split_whitespace);
    starts
        .into_iter()
        .flatten()
        .any(|start| mnemonic.starts_with(start))
}
