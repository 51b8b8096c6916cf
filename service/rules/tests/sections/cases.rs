//! Links, and what they come to. The real linker confirms every one.

use subtarget_rules::Toolchain::{self, Llvm19, Llvm22};
use subtarget_rules::summary::ModuleSummary;

use crate::files;
use crate::modules::*;

const BOTH: &[Toolchain] = &[Llvm19, Llvm22];
const BASE: &str = "rv64i2p1";
const BITS: &str = "aeabi_feature_and_bits";
const ATTRIBUTE_PAUTH: &str = "aeabi_pauthabi";

/// Toolchains, files, and the answer: diagnostics, `e_flags`, then attributes by tag.
pub(crate) type Case = (&'static [Toolchain], Vec<ModuleSummary>, &'static str);

pub(crate) fn all() -> impl Iterator<Item = Case> {
    [riscv_objects(), riscv_bitcode(), notes(), gpus()]
        .into_iter()
        .flatten()
}

#[rustfmt::skip]
fn riscv_objects() -> Vec<Case> {
    vec![
        // Only RVC is ORed into the first object's flags.
        (BOTH, files![riscv(DOUBLE), riscv(DOUBLE | RVC | TSO)], "0x5"),
        (BOTH, files![riscv(TSO), riscv(0)], "0x10"),
        (BOTH, files![riscv(0), riscv(DOUBLE), riscv(DOUBLE)], "Error abi-mismatch(a)"),
        (BOTH, files![riscv(0), riscv(8)], "Error abi-mismatch(b)"),
        (BOTH, files![riscv(DOUBLE), riscv(0).shared()], "Warning abi-mismatch(b); 0x4"),
        (BOTH, files![riscv(0), riscv(0).with(|elf| elf.is_64_bit = false)], "Error target-mismatch(b)"),
        (BOTH, files![x86(), riscv(0), riscv(0)], "Error target-mismatch(a)"),
        // The highest version wins, unknown names stay, and the union is closed.
        (BOTH, files![arch("rv64i2p0_xacme1p0_f2p0"), arch("rv64i2p1_zqq0p3_f1p9")],
            "0x0; 5=rv64i2p1_f2p0_zicsr2p0_zqq0p3_xacme1p0"),
        (&[Llvm22], files![arch("rv64i2p1_c2p0"), arch("rv64i2p1_d2p2")],
            "0x0; 5=rv64i2p1_f2p2_d2p2_c2p0_zicsr2p0_zca1p0_zcd1p0"),
        (&[Llvm19], files![arch("rv64i2p1_c2p0"), arch("rv64i2p1_d2p2")],
            "0x0; 5=rv64i2p1_f2p2_d2p2_c2p0_zicsr2p0"),
        (BOTH, files![arch(BASE), arch("rv64gc"), arch("rv64gc")], "Error invalid-arch(b c)"),
        (BOTH, files![arch("rv64i2p1_d2p2"), arch(BASE), arch("rv64i2p1_zfinx1p0")], "Error extension-conflict(a c)"),
        (BOTH, files![arch("rv64i2p1_c2p0"), arch("rv64i2p1_zcmp1p0"), arch("rv64i2p1_d2p2_c2p0")],
            "Error extension-conflict(b c)"),
        (BOTH, files![arch("rv64i2p1_f2p2"), arch("rv64i2p1_zcf1p0")], "Error extension-conflict(b)"),
        (BOTH, files![arch(BASE).tag(4, 256).tag(14, 2), arch(BASE).tag(6, 1).tag(14, 3)],
            "0x0; 14=3; 4=256; 6=1; 5=rv64i2p1"),
        (BOTH, files![riscv(0).tag(4, 16), riscv(0).tag(4, 0)], "Error stack-align-mismatch(b)"),
        (BOTH, files![riscv(0).tag(8, 1).tag(10, 11), riscv(0).tag(8, 1).tag(10, 12)], "0x0; 8=1"),
        (BOTH, files![riscv(0).tag(14, 1), riscv(0).tag(14, 2), riscv(0).tag(14, 3)], "Error atomic-abi-mismatch(c)"),
        (BOTH, files![riscv(0).tag(14, 2), riscv(0).tag(14, 4)], "Error atomic-abi-unknown(b)"),
        (BOTH, files![riscv(0).tag(14, 0), riscv(0).tag(14, 4)], "0x0; 14=4"),
        // A tag's first value counts, and an odd value of tag 6 ends the reading.
        (BOTH, files![riscv(0).tag(4, 8).tag(4, 16).tag(6, 2).tag(14, 1)], "0x0; 4=8; 6=2"),
        (BOTH, files![arch(BASE).tag(16, 1)], "Warning unknown-attribute(a); 0x0; 5=rv64i2p1"),
    ]
}

#[rustfmt::skip]
fn riscv_bitcode() -> Vec<Case> {
    vec![
        (BOTH, files![riscv_ir().function("", "+m,+zbb")], "0x0; 4=16; 5=rv64i2p1"),
        (BOTH, files![riscv_ir().isa("rv64i2p1_zbb1p0_xacme1p0")], "0x0; 4=16; 5=rv64i2p1"),
        // What LTO makes comes last, whatever its place among the inputs.
        (BOTH, files![riscv_ir().isa("rv64i2p1_ztso1p0"), riscv(0)], "0x0; 4=16; 5=rv64i2p1_ztso1p0"),
        (BOTH, files![riscv_ir().isa("rv64i2p1_ztso1p0")], "0x10; 4=16; 5=rv64i2p1_ztso1p0"),
        (BOTH, files![riscv_ir(), riscv_ir().abi("lp64d"), riscv(DOUBLE)], "0x4; 4=16; 5=rv64i2p1"),
        (BOTH, files![riscv_ir().thin(), riscv_ir().thin().abi("lp64d"), riscv(DOUBLE)], "Error abi-mismatch(a)"),
        (BOTH, files![riscv_ir(), riscv_ir().thin().abi("lp64d"), riscv(DOUBLE)], "Error abi-mismatch(a)"),
        (BOTH, files![riscv_ir().abi("lp64"), riscv_ir().abi("lp64d")], "Error abi-mismatch(b)"),
        (BOTH, files![riscv_ir().fixed("wchar_size", 4), riscv_ir().fixed("wchar_size", 2)], "Error module-flag-conflict(a b)"),
        (BOTH, files![riscv(0).tag(4, 8), riscv_ir()], "Error stack-align-mismatch(b)"),
        (BOTH, files![riscv_ir().isa("rv64if"), riscv_ir().thin().isa("rv64i_zfinx")], "Error extension-conflict(a b)"),
        (&[Llvm22], files![riscv_ir().set("cf-protection-return").set("cf-protection-branch"), riscv(0).word(FEATURES, 3)],
            "0x0; 0xc0000000=2; 4=16; 5=rv64i2p1"),
    ]
}

#[rustfmt::skip]
fn notes() -> Vec<Case> {
    let cet = || x86().word(X86_FEATURES, 3);
    let bti = || aarch64().word(FEATURES, 1);
    vec![
        (&[Llvm22], files![riscv(0).word(FEATURES, 3), riscv(0).word(FEATURES, 2)], "0x0; 0xc0000000=2"),
        (&[Llvm19], files![riscv(0).word(FEATURES, 3)], "0x0"),
        (&[Llvm22], files![riscv(0).word(FEATURES, 5)], "Error landing-pad-conflict(a)"),
        (BOTH, files![cet().word(X86_NEEDED, 4), x86().word(X86_FEATURES, 1).word(X86_FEATURES, 2)], "0x0; 0xc0000002=3"),
        (BOTH, files![x86(), cet(), x86().word(X86_FEATURES, 1)],
            "Warning protection-dropped(a); Warning protection-dropped(a c); 0x0"),
        (BOTH, files![x86().with(|elf| elf.is_64_bit = false), ir("x86_64-linux-gnux32")], "Error target-mismatch(b)"),
        (BOTH, files![aarch64().with(|elf| elf.is_64_bit = false), ir("aarch64-linux-gnu_ilp32")], "Error target-mismatch(b)"),
        (BOTH, files![cet().with(|elf| elf.has_code = false), x86()],
            "Warning protection-dropped(b); Warning protection-dropped(b); 0x0"),
        (BOTH, files![cet().with(|elf| elf.has_code = false).into_member("lib.rmeta"), x86()], "0x0"),
        (BOTH, files![cet(), x86().shared()], "0x0; 0xc0000002=3"),
        (BOTH, files![x86_ir().set("cf-protection-branch"), x86_ir()], "0x0; 0xc0000002=1"),
        (BOTH, files![x86_ir().fixed("cf-protection-branch", 0)], "0x0; 0xc0000002=1"),
        (BOTH, files![x86_ir().set("cf-protection-branch"), x86_ir().thin()], "Warning protection-dropped(b); 0x0"),
        (BOTH, files![aarch64_ir().set("branch-target-enforcement"), bti()], "0x0; 0xc0000000=1"),
        (BOTH, files![aarch64_ir().set("sign-return-address"), aarch64_ir().set("uwtable")], "Warning protection-dropped(b); 0x0"),
        // A module without any flag takes no part in the merging of flags.
        (BOTH, files![aarch64_ir().set("sign-return-address"), aarch64_ir()], "0x0; 0xc0000000=2"),
        (BOTH, files![bti(), bti().pauth(2, 1)], "0x0; 0xc0000000=1; 0xc0000001=platform 0x2, version 0x1"),
        (BOTH, files![bti().pauth(2, 1), bti().pauth(2, 3)], "Error pauth-mismatch(b)"),
        (BOTH, files![bti().pauth(2, 1).pauth(2, 1)], "Error property-conflict(a)"),
        (&[Llvm22], files![bti().number(BITS, 1, 1)], "0x0; 0xc0000000=2"),
        (&[Llvm19], files![bti().number(BITS, 1, 1)], "0x0; 0xc0000000=1"),
        (&[Llvm22], files![aarch64().number(ATTRIBUTE_PAUTH, 2, 1)], "0x0; 0xc0000001=platform 0x0, version 0x0"),
        (&[Llvm22], files![bti().pauth(2, 1).number(BITS, 0, 1)], "Error property-conflict(a)"),
    ]
}

#[rustfmt::skip]
fn gpus() -> Vec<Case> {
    vec![
        // gfx90a with both settings open, with xnack+, and with sramecc-.
        (BOTH, files![gpu(5, 0x53f), gpu(5, 0x73f), gpu(5, 0x93f)], "0xb3f"),
        (BOTH, files![gpu(5, 0x53f), gpu(5, 0x73f), gpu(5, 0x63f)], "Error target-id-mismatch(c)"),
        (BOTH, files![gpu(5, 0x530), gpu(5, 0x53f), gpu(5, 0x53f)], "Error target-id-mismatch(a)"),
        (BOTH, files![gpu(5, 0x53f), gpu(6, 0x53f)], "Error code-object-mismatch(b)"),
        (BOTH, files![gpu(7, 0x53f)], "Error code-object-mismatch(a)"),
        (BOTH, files![elf(224, 0x33f), elf(224, 0x23f)], "Error target-id-mismatch(b)"),
    ]
}
