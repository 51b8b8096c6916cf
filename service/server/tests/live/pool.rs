//! Random objects, archives and shared libraries, from which many links are drawn.

use crate::round::Round;

/// They are few, so that files often mention the same ones.
pub(crate) const FUNCTIONS: [&str; 4] = ["f", "g", "h", "k"];
const VARIABLES: [&str; 2] = ["u", "v"];

/// How a machine's code refers to the symbol `S`.
pub(crate) struct Machine {
    /// What the names of its binutils begin with.
    pub(crate) triple: &'static str,
    call: &'static str,
    through_got: &'static str,
    /// Absent where the verdict on it is only a doubt.
    relative: Option<&'static str>,
    absolute: &'static str,
}

const X86_64: Machine = Machine {
    triple: "x86_64-linux-gnu",
    call: "call S@PLT",
    through_got: "addq S@GOTPCREL(%rip), %rax",
    relative: Some("movl S(%rip), %eax"),
    absolute: "movl $S, %eax",
};
const AARCH64: Machine = Machine {
    triple: "aarch64-linux-gnu",
    call: "bl S",
    through_got: "adrp x0, :got:S; ldr x1, [x0, :got_lo12:S]",
    relative: Some("adrp x0, S; add x0, x0, :lo12:S"),
    absolute: "movz x0, :abs_g3:S",
};
const RISCV64: Machine = Machine {
    triple: "riscv64-linux-gnu",
    call: "call S@plt",
    through_got: ".option push; .option pic; la a0, S; .option pop",
    relative: Some("lla a0, S"),
    absolute: "lui a0, %hi(S)",
};

const I386: Machine = Machine {
    triple: "i686-linux-gnu",
    call: "call S@PLT",
    through_got: "pushl S@GOT(%ebx)",
    relative: None,
    absolute: "movl $S, %eax",
};
const ARM: Machine = Machine {
    triple: "arm-linux-gnueabihf",
    call: "bl S",
    through_got: ".word S(GOT_PREL)",
    relative: None,
    absolute: ".arch armv7-a; movw r0, #:lower16:S",
};

pub(crate) struct Library {
    pub(crate) name: String,
    /// The library that its `DT_NEEDED` names.
    pub(crate) needs: Option<String>,
}

/// Each object defines the absolute symbol `loaded_NAME`, which shows in the output.
pub(crate) struct Pool {
    pub(crate) machine: &'static Machine,
    /// It defines `_start`.
    pub(crate) main: String,
    pub(crate) objects: Vec<String>,
    pub(crate) archives: Vec<String>,
    pub(crate) libraries: Vec<Library>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Main,
    Object,
    /// Its code must link into a shared library by itself.
    Library,
}

impl Pool {
    pub(crate) fn build(round: &mut Round) -> Result<Self, String> {
        let machine = round.pick(&[&X86_64, &X86_64, &X86_64, &AARCH64, &RISCV64, &I386, &ARM]);
        let tool = |name: &str| format!("{}-{name}", machine.triple);
        let assemble = |round: &mut Round, name: &str, role| {
            let text = source(round, machine, name, role);
            round.write(&format!("{name}.s"), &text);
            round
                .run_program(&format!("{} {name}.s -o {name}.o", tool("as")))
                .prepared()?;
            Ok::<_, String>(format!("{name}.o"))
        };
        let mut pool = Self {
            machine,
            main: assemble(round, "main", Role::Main)?,
            objects: Vec::new(),
            archives: Vec::new(),
            libraries: Vec::new(),
        };
        for at in 0..2 {
            (pool.objects).push(assemble(round, &format!("o{at}"), Role::Object)?);
        }
        for at in 0..3 {
            let count = round.rng.usize(1..=3);
            let members =
                (0..count).map(|it| assemble(round, &format!("a{at}m{it}"), Role::Object));
            let members = members.collect::<Result<Vec<_>, _>>()?.join(" ");
            let index = if round.one_in(25) { "S" } else { "" };
            round
                .run_program(&format!("{} rc{index} lib{at}.a {members}", tool("ar")))
                .prepared()?;
            pool.archives.push(format!("lib{at}.a"));
        }
        for at in 0..2 {
            let object = assemble(round, &format!("s{at}"), Role::Library)?;
            let name = format!("libs{at}.so");
            let needs = pool.libraries.first().filter(|_| round.one_in(3));
            let needs = needs.map(|library| library.name.clone());
            let soname = if needs.is_none() && round.one_in(10) {
                "libs0.so"
            } else {
                &name
            };
            let versions = if round.one_in(4) {
                "--default-symver"
            } else {
                ""
            };
            round
                .run_program(&format!(
                    "{} -shared -soname {soname} {versions} {object} {} -o {name}",
                    tool("ld.bfd"),
                    needs.as_deref().unwrap_or_default()
                ))
                .prepared()?;
            pool.libraries.push(Library { name, needs });
        }
        Ok(pool)
    }
}

fn source(round: &mut Round, machine: &Machine, name: &str, role: Role) -> String {
    let mut text = String::from(".section .note.GNU-stack, \"\", %progbits\n");
    if role != Role::Library {
        text += &format!(".weak loaded_{name}\nloaded_{name} = 1\n");
    }
    // References go into these sections: that of a function, or one that nothing refers to.
    let mut homes = vec![".section .text.unused, \"ax\"".to_owned()];
    if role == Role::Main {
        homes.extend([".text"; 3].map(str::to_owned));
        text += ".text\n.globl _start\n_start: nop\n";
    } else if round.one_in(8) {
        homes.push(".section .text.constructor, \"ax\"".to_owned());
        text += ".section .text.constructor, \"ax\"\n1: nop\n";
        text += ".section .init_array, \"aw\"\n.balign 8\n.dc.a 1b\n";
    }
    let mut uses = Vec::new();
    for symbol in round.pick_some(&[&FUNCTIONS[..], &VARIABLES].concat(), 4) {
        let is_function = FUNCTIONS.contains(&symbol);
        let is_defined = if role == Role::Main {
            round.one_in(4)
        } else {
            !round.one_in(3)
        };
        let binding = round.pick(&[".globl", ".globl", ".globl", ".weak"]);
        text += &format!("{binding} {symbol}\n");
        if round.one_in(12) && (is_defined || role != Role::Library) {
            text += &format!(".hidden {symbol}\n");
        }
        if is_defined {
            text += &definition(round, symbol, binding, &mut homes).replace('$', symbol);
        }
        if is_defined == round.one_in(12) {
            uses.push(
                match round.rng.u8(..16) {
                    _ if is_function => machine.call,
                    0 if role != Role::Library && binding != ".weak" => machine.absolute,
                    1 | 2 if role != Role::Library && binding != ".weak" => {
                        machine.relative.unwrap_or(machine.through_got)
                    }
                    _ => machine.through_got,
                }
                .replace('S', symbol),
            );
        }
    }
    for instruction in uses {
        text += &format!("{}\n{instruction}\n", round.pick(&homes));
    }
    text
}

/// Defines `$`. A function's section joins `homes`.
fn definition(round: &mut Round, symbol: &str, binding: &str, homes: &mut Vec<String>) -> String {
    if FUNCTIONS.contains(&symbol) {
        let flags = round.pick(&["\"ax\"", "\"ax\"", "\"axG\", %progbits, $, comdat"]);
        let section = format!(".section .text.$, {flags}").replace('$', symbol);
        homes.extend([section.clone(), section.clone()]);
        format!("{section}\n.type $, %function\n$: nop\n")
    } else if binding == ".globl" && round.one_in(3) {
        ".comm $, 8, 8\n".to_owned()
    } else {
        ".section .data.$, \"aw\"\n.balign 8\n.type $, %object\n.size $, 8\n$: .8byte 1\n"
            .to_owned()
    }
}
