//! ResolveAttributeSections, and MergeTargetFeatures' `linker_arch`, against ld.lld.

use subtarget_proto::v1::{
    MergeTargetFeaturesRequest, ResolveAttributeSectionsRequest, ResolveAttributeSectionsResponse,
};

use crate::round::{Elf, Outcome, Round, module, play, same};
use crate::vocabulary::{BackEnd, Riscv};

const FEATURE_WORD: u32 = 0xc000_0000;
const X86_FEATURE_WORD: u32 = 0xc000_0002;

#[test]
#[ignore = "needs clang, llvm-mc and ld.lld 22 and 19"]
fn riscv_sections_agree_with_lld() {
    play(|round| {
        let bits = round.pick(&[32, 64]);
        let usual = round.pick(&["", "f", "d", "d", "e"]);
        let files = inputs(round, |round, name| {
            let convention = if round.one_in(15) { "" } else { usual };
            match round.rng.bool() {
                true => written_riscv(round, name, bits, convention),
                false => compiled_riscv(round, name, bits, convention),
            }
        })?;
        let accepted = compare(round, &files)?;
        if accepted {
            let request = MergeTargetFeaturesRequest {
                toolchain: round.toolchain(),
                modules: files.iter().map(|name| module(name)).collect(),
                ..Default::default()
            };
            let ours = round.ask(request, &files)?.linker_arch;
            same("linker_arch", ours, round.elf("out").riscv_arch())?;
        }
        Ok(accepted)
    });
}

#[test]
#[ignore = "needs clang, llvm-mc and ld.lld 22 and 19"]
fn x86_notes_agree_with_lld() {
    play(|round| {
        let (triple, bits) = round.pick(&[("x86_64-linux-gnu", 64), ("x86_64-linux-gnux32", 32)]);
        let files = inputs(round, |round, name| {
            // Given x32 bitcode alone, ld.lld misreads its own object and fails only by chance.
            if round.rng.bool() || (bits == 32 && name == "m0") {
                let source = notes(round, X86_FEATURE_WORD, bits);
                return assemble(round, name, &source, &format!("-triple={triple}"));
            }
            let level = round.pick(&["full", "full", "branch", "return", "none"]);
            let options = format!("--target={triple} -fcf-protection={level}");
            compile(round, name, &options)
        })?;
        compare(round, &files)
    });
}

#[test]
#[ignore = "needs clang, llvm-mc and ld.lld 22 and 19"]
fn aarch64_notes_agree_with_lld() {
    play(|round| {
        let triple = round.pick(&["aarch64-linux-gnu", "aarch64_be-linux-gnu"]);
        let files = inputs(round, |round, name| {
            if round.rng.bool() {
                let mut source = notes(round, FEATURE_WORD, 64);
                if round.one_in(3) {
                    let version = round.pick(&[1, 1, 2]);
                    source += &note(FEATURE_WORD + 1, 64, &format!(".8byte 7, {version}"));
                }
                return assemble(round, name, &source, &format!("-triple={triple}"));
            }
            let kinds = round.pick(&["standard", "standard", "bti", "pac-ret+gcs", "none"]);
            let options = format!("--target={triple} -mbranch-protection={kinds}");
            compile(round, name, &options)
        })?;
        compare(round, &files)
    });
}

#[test]
#[ignore = "needs llvm-mc and ld.lld 22 and 19"]
fn amdgpu_flags_agree_with_lld() {
    play(|round| {
        let triple = round.pick(&["amdgcn-amd-amdhsa", "amdgcn-amd-amdhsa", "amdgcn--amdpal"]);
        let mut cpus = BackEnd::of(round, triple).cpus;
        // These have settings, and every code object version can name them.
        cpus.retain(|cpu| cpu.starts_with("gfx9") && !cpu.contains("generic"));
        let usual = round.pick(&cpus);
        let files = inputs(round, |round, name| {
            let cpu = if round.one_in(15) { "gfx1030" } else { &usual };
            let version = if round.one_in(15) { 4 } else { 5 };
            let xnack = round.pick(&["", "", "", "+xnack", "-xnack"]);
            let sramecc = round.pick(&["", "", "", ",+sramecc", ",-sramecc"]);
            let options = format!(
                "-triple={triple} -mcpu={cpu} -mattr={xnack}{sramecc} \
                 -amdhsa-code-object-version={version}"
            );
            assemble(round, name, "", &options)
        })?;
        compare(round, &files)
    });
}

fn compare(round: &mut Round, files: &[String]) -> Outcome {
    let accepted = round.link(&files.join(" ")).ok;
    let request = ResolveAttributeSectionsRequest {
        toolchain: round.toolchain(),
        modules: files.iter().map(|name| module(name)).collect(),
        ..Default::default()
    };
    let ours = round.ask(request, files)?;
    same("acceptance", ours.ok, accepted)?;
    if accepted {
        same_output(&ours, &round.elf("out"))?;
    }
    Ok(accepted)
}

pub(crate) fn same_output(
    ours: &ResolveAttributeSectionsResponse,
    output: &Elf,
) -> Result<(), String> {
    same("e_flags", ours.elf_flags, output.flags)?;
    let shown = |name: &str, content: &[u8]| format!("{name} {}", content.escape_ascii());
    let (ours, theirs) = (ours.sections.iter(), output.sections.iter());
    same::<Vec<_>>(
        "a section",
        ours.map(|each| shown(&each.name, &each.content)).collect(),
        theirs.map(|(name, content)| shown(name, content)).collect(),
    )
}

/// Builds one to four files. `build` may draw options that its tool refuses, and then draws again.
pub(crate) fn inputs(
    round: &mut Round,
    build: impl Fn(&mut Round, &str) -> bool,
) -> Result<Vec<String>, &'static str> {
    let names = (0..round.rng.usize(1..=4)).map(|at| format!("m{at}"));
    let built = names.map(|name| {
        let is_built = (0..20).any(|_| build(round, &name));
        is_built.then(|| format!("{name}.o"))
    });
    built.collect::<Option<_>>().ok_or("no input can be built")
}

pub(crate) fn assemble(round: &mut Round, name: &str, source: &str, options: &str) -> bool {
    round.write(&format!("{name}.s"), source);
    let line = format!("llvm-mc {options} -filetype=obj {name}.s -o {name}.o");
    round.run(&line).ok
}

/// Makes an object, or bitcode for either kind of LTO.
fn compile(round: &mut Round, name: &str, options: &str) -> bool {
    let source = format!("int {name}(int x) {{ return x + 1; }}");
    round.write(&format!("{name}.c"), &source);
    let lto = round.pick(&["", "-flto", "-flto=thin"]);
    let line = format!("clang {options} {lto} -fno-crash-diagnostics -c {name}.c -o {name}.o");
    round.run(&line).ok
}

fn riscv_abi(bits: u32, convention: &str) -> String {
    format!("{}{convention}", if bits == 32 { "ilp32" } else { "lp64" })
}

fn compiled_riscv(round: &mut Round, name: &str, bits: u32, convention: &str) -> bool {
    let base = match convention {
        "e" => "e".to_owned(),
        float => format!("i{float}"),
    };
    let mut extensions = Riscv::of(round).pick_extensions(round, 2);
    extensions.retain(|each| each.name != convention);
    let extensions = extensions
        .iter()
        .map(|each| format!("_{}", each.spelled(false)));
    let options = format!(
        "--target=riscv{bits} -menable-experimental-extensions -march=rv{bits}{base}{} -mabi={}",
        extensions.collect::<String>(),
        riscv_abi(bits, convention)
    );
    compile(round, name, &options)
}

/// An object whose attributes are spelled out byte by byte, as no compiler would write them.
fn written_riscv(round: &mut Round, name: &str, bits: u32, convention: &str) -> bool {
    let stack_align = match (convention, round.one_in(10)) {
        ("e", false) => bits / 8,
        (_, false) => 16,
        (_, true) => 32,
    };
    let tags = [
        format!(".byte 4, {stack_align}"),
        format!(".byte 5; .asciz \"{}\"", recorded_arch(round, bits)),
        format!(".byte 6, {}", round.rng.u8(..2)),
        format!(".byte 8, 1, 10, {}", round.rng.u8(11..13)),
        format!(".byte 14, {}", round.rng.u8(..4)),
        format!(".byte 16, {}", round.rng.u8(..3)),
        ".byte 64, 1, 65; .asciz \"unknown\"".to_owned(),
    ];
    let mut source = notes(round, FEATURE_WORD, bits);
    if !round.one_in(6) {
        source += &format!(
            ".section .riscv.attributes, \"\", @0x70000003\n.byte 'A'\n\
             1: .4byte 3f - 1b; .asciz \"riscv\"\n2: .byte 1; .4byte 3f - 2b\n{}\n3:\n",
            round.pick_some(&tags, 10).join("\n")
        );
    }
    let flags = round.pick(&["", "+c", "+ztso", "+c,+ztso"]);
    let options = format!(
        "-triple=riscv{bits} -target-abi={} -mattr={flags}{}",
        riscv_abi(bits, convention),
        if convention == "e" { "" } else { ",+d" }
    );
    assemble(round, name, &source, &options)
}

fn recorded_arch(round: &mut Round, bits: u32) -> String {
    let mut arch = format!("rv{bits}{}", round.pick(&["i2p1", "i2p1", "i2p0", "e2p0"]));
    for mut extension in Riscv::of(round).pick_extensions(round, 3) {
        if round.one_in(8) {
            extension.version = format!("{}p{}", round.rng.u8(..4), round.rng.u8(..3));
        }
        arch += &format!("_{}", extension.spelled(true));
    }
    if round.one_in(6) {
        arch += round.pick(&["_xnew1p0", "_znew0p1", "_snew2p0", "_y1p0", "_zba"]);
    }
    arch
}

/// Up to two notes with the feature word, and now and then a property that linkers drop.
fn notes(round: &mut Round, tag: u32, bits: u32) -> String {
    let mut source = String::new();
    for _ in 0..round.pick(&[0, 1, 1, 1, 1, 2]) {
        let word = round.pick(&[0, 1, 2, 2, 3, 3, 3, 6, 7, 0x13]);
        source += &note(tag, bits, &format!(".4byte {word}"));
    }
    if round.one_in(5) {
        source += &note(0xc000_8002, bits, ".4byte 1");
    }
    source
}

pub(crate) fn note(tag: u32, bits: u32, data: &str) -> String {
    let align = format!(".balign {}", bits / 8);
    format!(
        ".section .note.gnu.property, \"a\", @note\n{align}\n.4byte 4, 4f - 1f, 5; .asciz \"GNU\"\n\
         1: .4byte {tag:#x}, 3f - 2f\n2: {data}\n3: {align}\n4:\n"
    )
}
