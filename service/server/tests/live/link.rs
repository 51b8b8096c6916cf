//! CheckLink against ld.lld: whether a link succeeds, and which members it pulls, and why.

use subtarget_proto::v1::{CheckLinkRequest, Extraction, LinkInput};

use crate::round::{Outcome, Round, module, play, same};

/// Few, so that files often mention the same ones. Code generation may call the last.
const SYMBOLS: [&str; 7] = ["a", "b", "c", "d", "e", "f", "memcpy"];

/// Each as assembly and as C, where `X` is a name of its own that is linked as `SYMBOL`.
const MENTIONS: [(&str, &str); 8] = [
    DEFINITION,
    DEFINITION,
    (
        ".weak SYMBOL; SYMBOL: .8byte 1",
        "[[gnu::weak]] long X asm(\"SYMBOL\") = 1;",
    ),
    (
        ".comm SYMBOL, 8, 8",
        "[[gnu::common]] long X asm(\"SYMBOL\");",
    ),
    REFERENCE,
    REFERENCE,
    REFERENCE,
    (
        ".weak SYMBOL; .8byte SYMBOL",
        "[[gnu::weak]] extern long X asm(\"SYMBOL\"); [[gnu::used]] static long *X_use = &X;",
    ),
];
const DEFINITION: (&str, &str) = (
    ".globl SYMBOL; SYMBOL: .8byte 1",
    "long X asm(\"SYMBOL\") = 1;",
);
const REFERENCE: (&str, &str) = (
    ".8byte SYMBOL",
    "extern long X asm(\"SYMBOL\"); [[gnu::used]] static long *X_use = &X;",
);

#[test]
#[ignore = "needs clang, llvm-mc, llvm-ar and ld.lld 22 and 19"]
fn links_agree_with_lld() {
    play(|round| {
        let mut builder = Builder {
            machine: round.pick(&["riscv64", "riscv64", "x86_64", "aarch64"]),
            has_bitcode: round.one_in(3),
            objects: 0,
            round,
        };
        let inputs = (0..builder.round.rng.usize(2..=5)).map(|at| builder.input(at));
        let inputs = inputs.collect::<Result<_, _>>()?;
        let undefined = round.pick_some(&SYMBOLS, 2);
        let request = CheckLinkRequest {
            toolchain: round.toolchain(),
            inputs,
            undefined: undefined.into_iter().map(str::to_owned).collect(),
            ..Default::default()
        };
        compare(round, request)
    });
}

fn compare(round: &mut Round, request: CheckLinkRequest) -> Outcome {
    let (mut files, mut waiting) = (Vec::new(), Vec::new());
    let mut line = "--trace --why-extract=why".to_owned();
    for symbol in &request.undefined {
        line += &format!(" -u {symbol}");
    }
    for input in &request.inputs {
        let name = &input.module.as_ref().unwrap().name;
        line += &match input {
            _ if input.whole_archive => format!(" --whole-archive {name} --no-whole-archive"),
            _ if input.lazy => format!(" --start-lib {name} --end-lib"),
            _ => format!(" {name}"),
        };
        if input.lazy || (name.ends_with(".a") && !input.whole_archive) {
            waiting.push(name.clone());
        }
        files.push(name.clone());
    }
    let theirs = round.link(&line);
    let ours = round.ask(request, &files)?;
    same("links", ours.links, theirs.ok)?;
    if theirs.ok {
        // Members come from --trace. Where a member that loads in between overrides a weak or
        // common definition, --why-extract names that member instead of the one that was pulled.
        let loaded = theirs.stdout.lines().map(str::to_owned);
        let pulled = loaded.filter(|module| waiting.iter().any(|file| module.starts_with(file)));
        let members = ours.extracted.iter().map(|row| row.member.clone());
        same("what is extracted", sorted(members), sorted(pulled))?;
        same_reasons(
            &ours.extracted,
            &String::from_utf8_lossy(&round.read("why")),
        )?;
        let output = round.elf("out");
        same("arch", &ours.arch, &output.riscv_arch())?;
        same("e_flags", ours.elf_flags, output.flags)?;
    }
    Ok(theirs.ok)
}

fn same_reasons(ours: &[Extraction], why_extract: &str) -> Result<(), String> {
    let ours = ours
        .iter()
        .map(|row| format!("{} needs {}", row.needed_by, row.symbol));
    let theirs = why_extract.lines().skip(1).map(|row| {
        let columns: Vec<_> = row.split('\t').collect();
        format!("{} needs {}", columns[0], columns[2])
    });
    same("why it is extracted", sorted(ours), sorted(theirs))
}

fn sorted(rows: impl Iterator<Item = String>) -> Vec<String> {
    let mut rows: Vec<_> = rows.collect();
    rows.sort();
    rows
}

struct Builder<'a> {
    round: &'a mut Round,
    machine: &'static str,
    has_bitcode: bool,
    objects: usize,
}

impl Builder<'_> {
    fn input(&mut self, position: usize) -> Result<LinkInput, String> {
        let mut input = LinkInput::default();
        let name = match self.round.rng.u8(..8) {
            0 | 1 => self.object()?,
            2 => {
                input.lazy = true;
                self.object()?
            }
            3 => {
                let (name, object) = (format!("lib{position}.so"), self.assembled()?);
                let line = format!("ld.lld --threads=1 -shared {object} -o {name}");
                self.round.prepare(&line)?;
                name
            }
            _ => {
                input.whole_archive = self.round.one_in(8);
                let name = format!("lib{position}.a");
                let members = (0..self.round.rng.usize(1..=3)).map(|_| self.object());
                let members = members.collect::<Result<Vec<_>, _>>()?.join(" ");
                self.round
                    .prepare(&format!("llvm-ar rc {name} {members}"))?;
                name
            }
        };
        input.module = Some(module(&name));
        Ok(input)
    }

    fn object(&mut self) -> Result<String, String> {
        match self.has_bitcode && self.round.rng.bool() {
            true => self.bitcode(),
            false => self.assembled(),
        }
    }

    fn assembled(&mut self) -> Result<String, String> {
        let name = self.source("s", ".data\n", |(assembly, _)| assembly);
        let machine = self.machine;
        let options = self.riscv_choice().map(|(extension, abi)| {
            format!("-riscv-add-build-attributes -mattr=+d,+{extension} -target-abi={abi}")
        });
        let options = options.unwrap_or_default();
        let line =
            format!("llvm-mc -triple={machine} {options} -filetype=obj {name}.s -o {name}.o");
        self.round.prepare(&line)?;
        Ok(format!("{name}.o"))
    }

    fn bitcode(&mut self) -> Result<String, String> {
        let name = self.source("c", "", |(_, c)| c);
        let machine = self.machine;
        let options = self.riscv_choice().map(|(extension, abi)| match extension {
            // clang 18 wants the single letters in their order.
            "m" | "a" => format!("-march=rv64i{extension}d -mabi={abi}"),
            _ => format!("-march=rv64id_{extension} -mabi={abi}"),
        });
        let options = options.unwrap_or_default();
        // Among ThinLTO modules a flag's conflict counts only if the optimiser imports something.
        let lto = self.round.pick(&[
            "-flto=thin",
            "-flto=thin",
            "-flto",
            "-flto",
            "-flto -fshort-wchar",
        ]);
        self.round.prepare(&format!(
            "clang --target={machine}-linux-gnu {options} {lto} -c {name}.c -o {name}.bc"
        ))?;
        Ok(format!("{name}.bc"))
    }

    /// An extension and an ABI. A file with the odd ABI breaks the link only if it is loaded.
    fn riscv_choice(&mut self) -> Option<(&'static str, &'static str)> {
        let last = if self.round.release < 19 {
            "zbs"
        } else {
            "ztso"
        };
        let extension = self.round.pick(&["m", "a", "c", "zba", "zbb", last]);
        let abi = if self.round.one_in(10) {
            "lp64"
        } else {
            "lp64d"
        };
        (self.machine == "riscv64").then_some((extension, abi))
    }

    /// Writes a file that mentions some symbols, and returns its name without the `ending`.
    fn source(
        &mut self,
        ending: &str,
        preamble: &str,
        language: fn((&'static str, &'static str)) -> &'static str,
    ) -> String {
        self.objects += 1;
        let name = format!("m{}", self.objects);
        let mut text = preamble.to_owned();
        for symbol in self.round.pick_some(&SYMBOLS, SYMBOLS.len()) {
            let mention = language(self.round.pick(&MENTIONS));
            let mention = mention.replace('X', &format!("own_{symbol}"));
            text += &(mention.replace("SYMBOL", symbol) + "\n");
        }
        self.round.write(&format!("{name}.{ending}"), &text);
        name
    }
}
