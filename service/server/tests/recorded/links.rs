//! Seeded links of several files, with archives and every setting of an input.

use fastrand::Rng;
use subtarget_proto::v1;

use crate::files::{DOUBLE_FLOAT, Elf, RV64G, SOFT_FLOAT, archive, ir};
use crate::transcript::Transcript;

const SYMBOLS: [&str; 6] = ["a", "b", "c", "d", "memcpy", "_ZGVrNxv_sin"];

/// The file's name spells out its symbols and its fault, so that the transcript stands alone.
fn random_object(rng: &mut Rng) -> v1::Module {
    let mut names = SYMBOLS;
    rng.shuffle(&mut names[..4]);
    let signs = ["", "", "", "~", "=", ">", ">", ">", "?"];
    let words = names[..2].iter();
    let words = Vec::from_iter(words.map(|name| [rng.choice(signs).unwrap(), name].concat()));
    let (mark, e_flags, extensions, more) = match rng.u8(..14) {
        0 => ("-soft", SOFT_FLOAT, "", ""),
        1 | 2 => ("-zbb", DOUBLE_FLOAT, "_zbb1p0", ""),
        3 => ("-memcpy", DOUBLE_FLOAT, "", "memcpy"),
        4 => ("-sin", DOUBLE_FLOAT, "", ">_ZGVrNxv_sin"),
        _ => ("", DOUBLE_FLOAT, "", ""),
    };
    Elf::riscv(e_flags, &[RV64G, extensions].concat(), &[])
        .symbols(&words.join(" "))
        .symbols(more)
        .named(&format!("{}{mark}.o", words.join(",")))
}

fn random_ir(rng: &mut Rng) -> v1::Module {
    let at = rng.usize(..4);
    let (defined, needed) = (SYMBOLS[at], SYMBOLS[(at + 1) % 4]);
    let feature = rng.choice(["m", "zba"]).unwrap();
    let body = format!(
        "declare void @{needed}()\n\
         define void @{defined}() \"target-features\"=\"+d,+{feature}\" {{\n\
         call void @{needed}()\nret void\n}}"
    );
    let name = format!("{defined},>{needed}-{feature}.ll");
    ir(
        &name,
        "riscv64-linux-gnu",
        &[r#"i32 1, !"target-abi", !"lp64d""#],
        &body,
    )
}

fn random_input(rng: &mut Rng) -> v1::LinkInput {
    let mut input = v1::LinkInput {
        dispatched: rng.u8(..6) == 0,
        ..Default::default()
    };
    input.module = Some(match rng.u8(..8) {
        0..4 => {
            let members = Vec::from_iter((0..rng.u8(1..4)).map(|_| random_object(rng)));
            let names = Vec::from_iter(members.iter().map(|member| member.name.as_str()));
            input.whole_archive = rng.u8(..6) == 0;
            archive(&format!("{}.a", names.join("+")), members)
        }
        kind => {
            input.lazy = rng.u8(..3) == 0;
            if kind == 4 {
                random_ir(rng)
            } else {
                random_object(rng)
            }
        }
    });
    input
}

fn random_link(rng: &mut Rng) -> v1::CheckLinkRequest {
    v1::CheckLinkRequest {
        inputs: (0..rng.u8(2..6)).map(|_| random_input(rng)).collect(),
        undefined: (0..rng.u8(..3))
            .map(|_| SYMBOLS[rng.usize(..5)].into())
            .collect(),
        baseline: rng.choice(["", "rv64gc"]).unwrap().into(),
        ..Default::default()
    }
}

#[test]
fn links_of_archives_and_lazy_objects() {
    let (mut transcript, mut rng) = (Transcript::default(), Rng::with_seed(1));
    for _ in 0..80 {
        transcript.ask(random_link(&mut rng));
    }
    transcript.compare_with("links");
}
