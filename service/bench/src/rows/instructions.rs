//! Reading a library's instructions, beside `elfx86exts`.

use std::collections::BTreeSet;
use std::process::Command;

use anyhow::{Context, Result};
use subtarget_proto::v1::InspectModulesRequest;

use super::Bench;
use crate::needs::agree;
use crate::process::stdout;
use crate::table::Row;

/// A library, and the extensions that both tools name: each as subtarget and as the peer spells it.
struct Library {
    what: &'static str,
    compiler: &'static str,
    file: &'static str,
    extensions: &'static [(&'static str, &'static str)],
}

const LIBRARIES: [Library; 2] = [
    Library {
        what: "x86-64 `libcrypto.so`",
        compiler: "gcc",
        file: "libcrypto.so",
        extensions: &[
            ("adx", "ADX"),
            ("aes", "AES"),
            ("avx", "AVX"),
            ("avx2", "AVX2"),
            ("avx512f", "AVX512"),
            ("bmi", "BMI"),
            ("bmi2", "BMI2"),
            ("f16c", "F16C"),
            ("fma4", "FMA4"),
            ("pclmul", "PCLMUL"),
            ("sha", "SHA"),
            ("sse4.1", "SSE41"),
            ("sse4.2", "SSE42"),
            ("sse4a", "SSE4A"),
            ("ssse3", "SSSE3"),
            ("xop", "XOP"),
        ],
    },
    Library {
        what: "AArch64 `libasan.so`",
        compiler: "aarch64-linux-gnu-gcc",
        file: "libasan.so",
        // The peer has no names for later extensions.
        extensions: &[("aes", "CRYPTO"), ("crc", "CRC")],
    },
];

pub(super) fn measure(bench: &Bench) -> Result<Vec<Row>> {
    LIBRARIES.iter().map(|it| row(bench, it)).collect()
}

fn row(bench: &Bench, library: &Library) -> Result<Row> {
    let find = format!("-print-file-name={}", library.file);
    let path = stdout(Command::new(library.compiler).arg(find))?;
    let mut ours = bench.subtarget.command(&["inspect"], [path.trim()]);
    let mut peer = Command::new("elfx86exts");
    let listing = stdout(peer.arg(path.trim()))?;

    let label = "Instruction set extensions used: ";
    let listed = listing.lines().find_map(|line| line.strip_prefix(label));
    let listed = listed.context("the peer lists no extensions")?;
    let listed = BTreeSet::from_iter(listed.split(", "));
    let answer = bench.subtarget.answer::<InspectModulesRequest>(&ours)?;
    let used = answer.modules.iter().flat_map(|module| &module.uses);
    let used = BTreeSet::from_iter(used.map(String::as_str));
    let shared = library.extensions.iter();
    agree(
        "the extensions",
        Vec::from_iter(shared.clone().filter(|(name, _)| used.contains(name))),
        Vec::from_iter(shared.filter(|(_, name)| listed.contains(name))),
    )?;

    let times = bench.race(&mut ours, &mut peer)?;
    let work = format!("`inspect` of the instructions of {}", library.what);
    Ok(Row::less_cpu(work, "`elfx86exts`", times, 10))
}
