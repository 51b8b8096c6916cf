//! Tells an option's name from its value, as each linker does.

use subtarget_rules::arch::Machine;

use crate::linker::Flavor;

/// The options that take the next argument in every linker that has them, unless a value is joined.
const WITH_VALUE: &str = "\
    A F I L O P R T Y a b c e f h l m o u y z \
    Map Tbss Tdata Tldata-segment Trodata-segment Ttext Ttext-segment architecture assert audit \
    auxiliary compress-debug-sections dT default-script defsym depaudit dependency-file \
    dynamic-linker dynamic-list entry error-handling-script exclude-libs export-dynamic-symbol \
    export-dynamic-symbol-list filter fini format gpsize hash-size hash-style \
    ignore-unresolved-symbol image-base in-implib init just-symbols library library-path \
    max-cache-size mri-script oformat orphan-handling out-implib output plugin plugin-opt \
    remap-inputs remap-inputs-file require-defined retain-symbols-file rpath rpath-link script \
    section-ordering-file section-start soname sort-section spare-dynamic-tags stub-group-size \
    sysroot target2 task-link thumb-entry trace-symbol undefined unresolved-symbols \
    version-exports-section version-script wrap";

/// More of those, which GNU ld lacks.
const WITH_VALUE_ELSEWHERE: &str = "\
    android-memtag-mode build-id-chunk-size-for-treehash build-id-min-file-size-for-treehash \
    call-graph-ordering-file chroot compress-sections error-limit flavor \
    hash-bucket-empty-fraction icf icf-iterations incremental-base incremental-patch \
    irpgo-profile keep-unique load-pass-plugin lto-basic-block-sections lto-known-safe-vtables \
    mips-got-size mllvm opt-remarks-filename opt-remarks-format opt-remarks-hotness-threshold \
    opt-remarks-passes optimize pack-dyn-relocs print-symbol-counts print-symbol-order \
    randomize-section-padding reproduce rosegment-gap rsp-quoting split-stack-adjust-size \
    symbol-ordering-file thinlto-cache-policy thinlto-distributor-arg \
    thinlto-remote-compiler-arg thinlto-remote-compiler-prepend-arg thread-count \
    thread-count-final thread-count-initial thread-count-middle time-trace-granularity \
    undefined-glob warn-backrefs-exclude why-live";

/// GNU ld's flags that bear on the verdict, and those that would pass for an abbreviation of one.
const GNU_FLAGS: &str = "\
    Bdynamic Bshareable Bstatic Bsymbolic Bsymbolic-functions allow-multiple-definition \
    allow-shlib-undefined as-needed call_shared copy-dt-needed-entries dynamic-list-data \
    dynamic-list-cpp-new dynamic-list-cpp-typeinfo end-group error-unresolved-symbols \
    export-dynamic fatal-warnings gc-sections help nmagic no-allow-shlib-undefined no-as-needed \
    no-export-dynamic no-fatal-warnings no-gc-sections no-pie no-undefined no-warn-mismatch \
    no-warnings no-whole-archive noinhibit-exec non_shared nostdlib omagic pic-executable pie \
    pop-state push-state relocatable shared start-group static target-help version \
    warn-unresolved-symbols whole-archive dn dy trace unique";

/// Flags that every linker has, and that never bear on the verdict.
const HARMLESS: &str = "\
    EB EL S X s x build-id discard-all discard-locals eh-frame-hdr enable-new-dtags disable-new-dtags \
    no-demangle no-relax relax sort-common strip-all strip-debug";

/// More of those, which every release of mold has.
const HARMLESS_IN_MOLD: &str = "fork no-fork no-quick-exit no-threads quick-exit";

/// The keywords of `-z` that every linker has.
const COMMON_KEYWORDS: &str = "\
common-page-size defs execstack lazy max-page-size muldefs nodelete noexecstack norelro notext now \
origin relro text";

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

pub(super) fn takes_value(name: &str, flavor: Flavor) -> bool {
    let own = match flavor {
        Flavor::Gnu => return is_among(WITH_VALUE, name),
        Flavor::Gold => "debug",
        Flavor::Lld => "G shuffle-sections",
        Flavor::Mold => "C directory package-metadata unique",
    };
    [WITH_VALUE, WITH_VALUE_ELSEWHERE, own]
        .iter()
        .any(|names| is_among(names, name))
}

/// Whether it is worth starting the linker to ask if it has this flag.
pub(super) fn may_be_unknown(name: &str, flavor: Flavor) -> bool {
    let is_own = flavor == Flavor::Mold && is_among(HARMLESS_IN_MOLD, name);
    !is_own && !is_among(GNU_FLAGS, name) && !is_among(HARMLESS, name)
}

/// Whether it is worth asking the linker if this option takes this keyword.
pub(super) fn may_be_unknown_keyword(name: &str, value: &[u8]) -> bool {
    let value = String::from_utf8_lossy(value);
    match name {
        "z" => !is_among(COMMON_KEYWORDS, value.split('=').next().unwrap_or_default()),
        "m" => Machine::of_emulation(&value).is_none(),
        "hash-style" => !is_among("both gnu sysv", &value),
        "compress-debug-sections" | "icf" | "pack-dyn-relocs" | "sort-section" => true,
        _ => false,
    }
}

/// The one option of GNU ld that begins with `prefix`.
fn completed(prefix: &str) -> Option<&'static str> {
    let names = || WITH_VALUE.split(' ').chain(GNU_FLAGS.split(' '));
    let mut longer = names().filter(|name| name.starts_with(prefix));
    let unique = longer.next().filter(|_| longer.next().is_none());
    names().find(|name| *name == prefix).or(unique)
}

/// An option's name and the value joined to it; `None` for a file.
///
/// Long options may have a single dash, so `-export-dynamic` must not be taken for `-e`.
pub(super) fn split_option(argument: &[u8], flavor: Flavor) -> Option<(&str, Option<&[u8]>)> {
    let body = argument
        .strip_prefix(b"-")
        .filter(|body| !body.is_empty())?;
    let long = body.strip_prefix(b"-").unwrap_or(body);
    let mut parts = long.splitn(2, |&byte| byte == b'=');
    let mut name = str::from_utf8(parts.next()?).unwrap_or_default();
    let letter = match body {
        [_] => None,
        [b'l', ..] if !matches!(name, "library" | "library-path") => Some("l"),
        [b'o', ..] if !name.contains('-') && !matches!(name, "optimize" | "oformat") => Some("o"),
        _ if name.len() > 1 && takes_value(name, flavor) => None,
        _ => match completed(name).filter(|_| flavor == Flavor::Gnu && name.len() > 1) {
            Some(whole) => {
                name = whole;
                None
            }
            None => letter_before_value(body, name),
        },
    };
    Some(letter.map_or((name, parts.next()), |letter| (letter, Some(&body[1..]))))
}

fn letter_before_value(body: &[u8], name: &str) -> Option<&'static str> {
    let is_symbol = !name.contains('-') && name != "unique";
    match body {
        [b'L', ..] => Some("L"),
        [b'R', ..] => Some("R"),
        [b'T', ..] => Some("T"),
        [b'O', ..] => Some("O"),
        [b'z', ..] => Some("z"),
        [b'e', ..] if is_symbol => Some("e"),
        [b'u', ..] if is_symbol => Some("u"),
        [b'm', ..] if is_symbol => Some("m"),
        _ if name == "bbinary" || name == "bdefault" || name.starts_with("belf") => Some("b"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_of_mold_is_doubted_only_in_other_linkers() {
        assert!(!may_be_unknown("no-fork", Flavor::Mold));
        assert!(may_be_unknown("no-fork", Flavor::Gnu));
        assert!(may_be_unknown("no-spoon", Flavor::Mold));
    }
}
