//! Seeded links of several files, with archives and every setting of an input.

use fastrand::Rng;
use subtarget_proto::v1;

use crate::files::{DOUBLE_FLOAT, Elf, RV64G, SOFT_FLOAT, archive, ir};
use crate::transcript::Transcript;

const SYMBOLS: [&str; 6] = ["a", "b", "c", "d", "memcpy", "_ZGVrNxv_sin"];

/// Draws the files of one link, and says what each holds, in the notation of [`Elf::symbols`].
struct Draw<'a> {
    rng: &'a mut Rng,
    legend: Vec<String>,
}

impl Draw<'_> {
    fn name(&mut self, extension: &str, content: &str) -> String {
        let name = format!("{}.{extension}", self.legend.len() + 1);
        self.legend.push(format!("{name}: {}", content.trim_end()));
        name
    }

    fn object(&mut self) -> v1::Module {
        let mut names = SYMBOLS;
        self.rng.shuffle(&mut names[..4]);
        let signs = ["", "", "", "~", "=", ">", ">", ">", "?"];
        let words =
            [names[0], names[1]].map(|name| [self.rng.choice(signs).unwrap(), name].concat());
        let (mark, e_flags, extensions, more) = match self.rng.u8(..14) {
            0 => ("(soft float)", SOFT_FLOAT, "", ""),
            1 | 2 => ("(zbb)", DOUBLE_FLOAT, "_zbb1p0", ""),
            3 => ("", DOUBLE_FLOAT, "", "memcpy"),
            4 => ("", DOUBLE_FLOAT, "", ">_ZGVrNxv_sin"),
            _ => ("", DOUBLE_FLOAT, "", ""),
        };
        let symbols = format!("{} {more}", words.join(" "));
        Elf::riscv(e_flags, &[RV64G, extensions].concat(), &[])
            .symbols(&symbols)
            .named(&self.name("o", &format!("{symbols}{mark}")))
    }

    fn ir(&mut self) -> v1::Module {
        let at = self.rng.usize(..4);
        let (defined, needed) = (SYMBOLS[at], SYMBOLS[(at + 1) % 4]);
        let feature = self.rng.choice(["m", "zba"]).unwrap();
        let body = format!(
            "declare void @{needed}()\n\
             define void @{defined}() \"target-features\"=\"+d,+{feature}\" {{\n\
             call void @{needed}()\nret void\n}}"
        );
        let name = self.name("ll", &format!("{defined} >{needed} ({feature})"));
        let flags = [r#"i32 1, !"target-abi", !"lp64d""#];
        ir(&name, "riscv64-linux-gnu", &flags, &body)
    }

    fn input(&mut self) -> v1::LinkInput {
        let mut input = v1::LinkInput {
            dispatched: self.rng.u8(..6) == 0,
            ..Default::default()
        };
        input.module = Some(match self.rng.u8(..8) {
            0..4 => {
                let members = Vec::from_iter((0..self.rng.u8(1..4)).map(|_| self.object()));
                let names = Vec::from_iter(members.iter().map(|member| member.name.as_str()));
                input.whole_archive = self.rng.u8(..6) == 0;
                archive(&self.name("a", &names.join(" ")), members)
            }
            kind => {
                input.lazy = self.rng.u8(..3) == 0;
                if kind == 4 { self.ir() } else { self.object() }
            }
        });
        input
    }
}

/// Also writes the link's files to `transcript`.
fn random_link(rng: &mut Rng, transcript: &mut Transcript) -> v1::CheckLinkRequest {
    let mut draw = Draw {
        rng,
        legend: Vec::new(),
    };
    let inputs = (0..draw.rng.u8(2..6)).map(|_| draw.input()).collect();
    transcript.introduce(&draw.legend.join("; "));
    v1::CheckLinkRequest {
        inputs,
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
        let request = random_link(&mut rng, &mut transcript);
        transcript.ask(request);
    }
    transcript.compare_with("links");
}

#[test]
fn links_by_each_linker() {
    use v1::link_options::Output;

    let (mut transcript, mut rng) = (Transcript::default(), Rng::with_seed(2));
    let linkers = [
        v1::Linker::Gnu,
        v1::Linker::Gold,
        v1::Linker::Lld,
        v1::Linker::Mold,
    ];
    for linker in linkers.into_iter().cycle().take(60) {
        let mut request = random_link(&mut rng, &mut transcript);
        request.set_linker(linker);
        for input in request.inputs.iter_mut().skip(rng.usize(1..8)) {
            input.group = 1;
        }
        let outputs = [
            Output::Unspecified,
            Output::Pie,
            Output::Shared,
            Output::Relocatable,
        ];
        request.options = Some(v1::LinkOptions {
            output: rng.choice(outputs).unwrap().into(),
            entry: "a".into(),
            wrap: Vec::from_iter((rng.u8(..6) == 0).then(|| "b".into())),
            gc_sections: rng.u8(..4) == 0,
            allow_multiple_definition: rng.u8(..4) == 0,
            llvm_plugin: rng.bool().then_some(v1::Plugin { release: 22 }),
            ..Default::default()
        });
        transcript.ask(request);
    }
    transcript.compare_with("linkers");
}
