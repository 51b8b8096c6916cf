//! The options and defaults of gcc and clang for x86-64 and i386.

use super::FEATURE_STATES;
use super::options::Options;
use crate::Toolchain;
use crate::abi::spelling::{Defaults, Spelling};
use crate::arch::{Target, Triple};
use crate::tables::Flag;

/// Options that are not named after one feature.
const SHORTHANDS: [(&str, &str); 9] = [
    ("-m80387", "+x87"),
    ("-mabm", "+lzcnt,+popcnt"),
    ("-mapxf", "+apxf"),
    ("-mgeneral-regs-only", "-x87,-mmx,-sse"),
    ("-mno-80387", "-x87"),
    ("-mno-apxf", "-apxf"),
    ("-mno-sse4", "-sse4.1"),
    ("-mno-x87", "-x87"),
    ("-msse4", "+sse4.2"),
];

/// Both drivers add the second to the first, unless a flag names it.
const COMPANIONS: [(&str, &str); 4] = [
    ("sse", "mmx"),
    ("sse4.2", "crc32"),
    ("sse4.2", "popcnt"),
    ("avx", "xsave"),
];
/// In GCC no feature implies these, so turning one off leaves the others on.
const IMPLIED_BY_NONE: [&str; 4] = ["aes", "f16c", "fma", "pclmul"];
/// In GCC these imply no feature.
const IMPLYING_NONE: [&str; 3] = ["gfni", "vaes", "vpclmulqdq"];

pub(super) fn read<'a>(
    toolchain: Toolchain,
    options: &mut Options<'a>,
    spelling: &mut Spelling<'a>,
) {
    let triple = Triple::parse(&spelling.triple);
    let wide = triple.environment().trim_end_matches("x32");
    let narrow = format!("{wide}x32");
    let triple = match options.choice(&["-m32", "-m64", "-mx32"]) {
        Some("-m32") if triple.target() == Ok(Target::I386) => triple,
        Some("-m32") => triple.with_arch("i386").with_environment(wide),
        Some("-m64") => triple.with_arch("x86_64").with_environment(wide),
        Some(_) if wide.is_empty() => triple.with_arch("x86_64").with_environment("gnux32"),
        Some(_) => triple.with_arch("x86_64").with_environment(&narrow),
        None => triple,
    };
    let is_32_bit = triple.target() == Ok(Target::I386);
    let is_android = triple.environment().starts_with("android");
    let (default, of_the_system) = match is_32_bit {
        true if is_android => ("i686", "+ssse3"),
        true if spelling.defaults == Defaults::Gcc => ("i686", ""),
        true => ("pentium4", ""),
        false if is_android => ("x86-64", "+sse4.2,+popcnt,+cx16"),
        false if triple.is_darwin() => ("core2", ""),
        false => ("x86-64", ""),
    };
    spelling.triple = triple.to_string();

    let arch = options.value("-march=");
    if arch.is_none() && spelling.tune.is_empty() {
        spelling.tune = "generic";
    }
    spelling.cpu = arch.unwrap_or(default).to_owned();
    spelling.add_flags(of_the_system);
    options.drop_default("-mabi=", "sysv");
    options.drop_default("-mfpmath=", if is_32_bit { "387" } else { "sse" });

    let back_end = Target::X86_64.back_end(toolchain);
    let selectable = back_end.selectable_except(&[]);
    let lists = options.take(|word| {
        let shorthand = SHORTHANDS.iter().find(|pair| pair.0 == word);
        shorthand
            .map(|pair| Flag::list(pair.1).collect())
            .or_else(|| {
                let disabled = word.strip_prefix("-mno-");
                let name = disabled.or(word.strip_prefix("-m"))?;
                let flag = Flag {
                    enables: disabled.is_none(),
                    name: name.into(),
                };
                back_end.features.has(selectable, name).then(|| vec![flag])
            })
    });
    spelling.flags.extend(lists.into_iter().flatten());
}

/// Applies the rules in which a driver departs from the back end, and then all that `expansion`
/// states about single features.
pub(super) fn settle<'a>(
    toolchain: Toolchain,
    spelling: &mut Spelling<'a>,
    expansion: &'a [String],
) {
    let Ok(target) = Triple::parse(&spelling.triple).target() else {
        return;
    };
    let vocabulary = &target.back_end(toolchain).features;
    let resolve = |spelling: &Spelling, flags: &[Flag]| {
        target
            .resolve(
                toolchain,
                &Triple::parse(&spelling.triple),
                &spelling.cpu,
                flags,
            )
            .features
    };
    let last_word = |spelling: &Spelling, name| {
        spelling
            .flags
            .iter()
            .rfind(|flag| flag.name == name)
            .map(|flag| flag.enables)
    };
    let is_gcc = std::mem::take(&mut spelling.defaults) == Defaults::Gcc;
    let processor = target.back_end(toolchain).processor(&spelling.cpu);
    let granted = processor.map(|known| known.granted).unwrap_or_default();
    let requirable = target.requirable_features(toolchain);
    let added = (granted & requirable) - resolve(spelling, &[]);
    spelling.flags.splice(..0, vocabulary.flags(true, added));
    // The back end gives each of these to some processor that a driver denies it.
    for (name, is_denied) in [
        ("cx16", !vocabulary.has(granted, "cx16")),
        ("shstk", is_gcc),
    ] {
        if is_denied && !granted.is_empty() {
            spelling
                .flags
                .splice(..0, vocabulary.flags(false, vocabulary.set(&[name])));
        }
    }
    if is_gcc {
        let own = resolve(spelling, &[]);
        for name in IMPLIED_BY_NONE.into_iter().chain(IMPLYING_NONE) {
            let enables = last_word(spelling, name).unwrap_or(vocabulary.has(own, name));
            let is_alone = IMPLYING_NONE.contains(&name);
            spelling
                .flags
                .retain(|flag| flag.name != name || (flag.enables && !is_alone));
            if is_alone || !enables {
                spelling.lone_flags.push(Flag {
                    enables,
                    name: name.into(),
                });
            }
        }
        if last_word(spelling, "xsave") == Some(false) {
            spelling.add_flags("-avx");
        }
    }
    let features = resolve(spelling, &spelling.flags);
    for (cause, name) in COMPANIONS {
        if vocabulary.has(features, cause) && last_word(spelling, name).is_none() {
            spelling.add_flags(name);
        }
    }
    let stated = expansion
        .iter()
        .filter_map(|word| word.strip_prefix(FEATURE_STATES));
    let stated = stated.flat_map(Flag::list);
    (spelling.lone_flags).extend(stated.filter(|flag| vocabulary.has(requirable, &flag.name)));
}
