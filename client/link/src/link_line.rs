//! Reads the arguments of ld.lld or GNU ld, for what decides which files and symbols take part.

use subtarget_proto::v1::Unfollowed;
use subtarget_proto::v1::unfollowed::Effect;

/// The options that apply to the inputs after them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mode {
    /// `-lNAME` finds only `libNAME.a`.
    pub static_only: bool,
    pub whole_archive: bool,
    /// Between `--start-lib` and `--end-lib`.
    pub lazy: bool,
    /// Files are data to embed, whatever they hold.
    pub binary: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Item<'a> {
    File(&'a [u8]),
    /// The value of `-l`.
    Library(&'a [u8]),
    /// The value of `-T`.
    Script(&'a [u8]),
}

#[derive(Debug, Default)]
pub struct LinkLine<'a> {
    pub items: Vec<(Item<'a>, Mode)>,
    /// Every `-L`; each applies to every `-l`, also to those before it.
    pub folders: Vec<&'a [u8]>,
    pub sysroot: &'a [u8],
    pub undefined: Vec<&'a [u8]>,
    pub entry: Option<&'a [u8]>,
    pub emulation: Option<&'a [u8]>,
    pub relocatable: bool,
    /// Only the folders of `-L` are searched.
    pub nostdlib: bool,
    /// The libraries that modules ask for are not searched.
    pub no_dependent_libraries: bool,
    pub unfollowed: Vec<Unfollowed>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("the linker option {0} lacks its value")]
    MissingValue(String),
    #[error("the linker option {0} has no {1} before it")]
    Unpaired(&'static str, &'static str),
}

/// `arguments` are without the linker's name, and with response files expanded.
pub fn parse(arguments: &[Vec<u8>]) -> Result<LinkLine<'_>, Error> {
    let mut parser = Parser::default();
    let mut arguments = arguments.iter().map(Vec::as_slice).peekable();
    while let Some(argument) = arguments.next() {
        let Some((name, joined)) = split_option(argument) else {
            // Build systems write `""` for an empty variable, and ld.lld drops it.
            if !argument.is_empty() {
                parser.add(Item::File(argument));
            }
            continue;
        };
        let value = match joined {
            // Gold's --threads is a flag, and ld.lld's takes a count.
            None if name == "threads" => {
                arguments.next_if(|next| next.iter().all(u8::is_ascii_digit))
            }
            None if takes_value(name) => {
                let missing =
                    || Error::MissingValue(String::from_utf8_lossy(argument).into_owned());
                Some(arguments.next().ok_or_else(missing)?)
            }
            joined => joined,
        };
        parser.option(name, value.unwrap_or_default())?;
    }
    Ok(parser.finish())
}

#[derive(Default)]
struct Parser<'a> {
    line: LinkLine<'a>,
    mode: Mode,
    pushed: Vec<Mode>,
    default_script: Option<&'a [u8]>,
    /// The linker prints something about itself and exits.
    only_informs: bool,
    uses_fat_objects: bool,
}

impl<'a> Parser<'a> {
    fn add(&mut self, item: Item<'a>) {
        self.line.items.push((item, self.mode));
    }

    fn option(&mut self, name: &str, value: &'a [u8]) -> Result<(), Error> {
        match name {
            "l" | "library" => self.add(Item::Library(value)),
            "T" | "script" => self.add(Item::Script(value)),
            "dT" | "default-script" => self.default_script = Some(value),
            "L" | "library-path" => self.line.folders.push(value),
            "sysroot" => self.line.sysroot = value,
            "version" | "help" | "target-help" => self.only_informs = true,
            "dependent-libraries" => self.line.no_dependent_libraries = false,
            "no-dependent-libraries" => self.line.no_dependent_libraries = true,
            "nostdlib" => self.line.nostdlib = true,
            "u" | "undefined" | "require-defined" => self.line.undefined.push(value),
            "e" | "entry" => self.line.entry = Some(value),
            "m" => self.line.emulation = Some(value),
            "r" | "i" | "Ur" | "relocatable" => self.line.relocatable = true,
            "b" | "format" => self.mode.binary = value == b"binary",
            "static" | "Bstatic" | "dn" | "non_shared" | "n" | "nmagic" | "N" | "omagic" => {
                self.mode.static_only = true;
            }
            "Bdynamic" | "dy" | "call_shared" => self.mode.static_only = false,
            "whole-archive" => self.mode.whole_archive = true,
            "no-whole-archive" => self.mode.whole_archive = false,
            "start-lib" => self.mode.lazy = true,
            "end-lib" if self.mode.lazy => self.mode.lazy = false,
            "end-lib" => return Err(Error::Unpaired("--end-lib", "--start-lib")),
            "push-state" => self.pushed.push(self.mode),
            "pop-state" => {
                let pushed = self.pushed.pop();
                let pushed = pushed.ok_or(Error::Unpaired("--pop-state", "--push-state"))?;
                self.mode.static_only = pushed.static_only;
                self.mode.whole_archive = pushed.whole_archive;
            }
            "fat-lto-objects" => self.uses_fat_objects = true,
            "no-fat-lto-objects" => self.uses_fat_objects = false,
            _ => self
                .line
                .unfollowed
                .extend(unfollowed(name, &String::from_utf8_lossy(value))),
        }
        Ok(())
    }

    fn finish(mut self) -> LinkLine<'a> {
        if self.only_informs {
            return LinkLine::default();
        }
        if let Some(script) = self.default_script.filter(|_| !self.line.has_script()) {
            self.add(Item::Script(script));
        }
        if self.uses_fat_objects {
            self.line
                .unfollowed
                .extend(unfollowed("fat-lto-objects", ""));
        }
        for (_, mode) in &mut self.line.items {
            mode.static_only |= self.line.relocatable;
        }
        self.line
    }
}

impl LinkLine<'_> {
    /// Whether a script replaces the linker's own.
    pub fn has_script(&self) -> bool {
        self.items
            .iter()
            .any(|(item, _)| matches!(item, Item::Script(_)))
    }
}

/// An option's name and the value joined to it; `None` for a file.
///
/// Long options may have a single dash, so `-export-dynamic` must not be taken for `-e`.
fn split_option(argument: &[u8]) -> Option<(&str, Option<&[u8]>)> {
    let body = argument
        .strip_prefix(b"-")
        .filter(|body| !body.is_empty())?;
    let long = body.strip_prefix(b"-").unwrap_or(body);
    let mut parts = long.splitn(2, |&byte| byte == b'=');
    let name = str::from_utf8(parts.next()?).unwrap_or_default();
    let is_long = name.len() > 1 && takes_value(name);
    let is_symbol = !name.contains('-') && name != "unique";
    let letter = match body {
        [_] => None,
        [b'l', ..] if !matches!(name, "library" | "library-path") => Some("l"),
        _ if is_long => None,
        [b'L', ..] => Some("L"),
        [b'T', ..] => Some("T"),
        [b'z', ..] => Some("z"),
        [b'e', ..] if is_symbol => Some("e"),
        [b'u', ..] if is_symbol => Some("u"),
        [b'm', ..] if is_symbol => Some("m"),
        [b'b', ..] if name == "bbinary" || name == "bdefault" || name.starts_with("belf") => {
            Some("b")
        }
        _ => None,
    };
    Some(letter.map_or((name, parts.next()), |letter| (letter, Some(&body[1..]))))
}

/// The options of ld.lld, GNU ld and gold that take the next argument, unless a value is joined.
const WITH_VALUE: &str = "\
    A F G I L O P R T Y a b c e f h l m o u y z \
    Map Tbss Tdata Tldata-segment Trodata-segment Ttext Ttext-segment android-memtag-mode \
    architecture assert audit auxiliary call-graph-ordering-file chroot compress-debug-sections \
    compress-sections dT default-script defsym depaudit dependency-file dynamic-linker \
    dynamic-list entry error-handling-script error-limit exclude-libs export-dynamic-symbol \
    export-dynamic-symbol-list filter fini flavor format gpsize hash-size hash-style icf \
    ignore-unresolved-symbol image-base in-implib init irpgo-profile just-symbols keep-unique \
    library library-path load-pass-plugin lto-basic-block-sections lto-known-safe-vtables \
    mips-got-size mllvm mri-script oformat opt-remarks-filename opt-remarks-format \
    opt-remarks-hotness-threshold opt-remarks-passes orphan-handling out-implib output \
    pack-dyn-relocs plugin plugin-opt print-symbol-order randomize-section-padding remap-inputs \
    remap-inputs-file reproduce require-defined retain-symbols-file rpath rpath-link rsp-quoting \
    script section-ordering-file section-start shuffle-sections soname sort-section \
    spare-dynamic-tags split-stack-adjust-size symbol-ordering-file sysroot target2 task-link \
    thinlto-cache-policy thinlto-distributor-arg thinlto-remote-compiler-arg \
    thinlto-remote-compiler-prepend-arg thread-count time-trace-granularity trace-symbol \
    undefined undefined-glob unresolved-symbols version-exports-section version-script \
    warn-backrefs-exclude why-live wrap";

fn takes_value(name: &str) -> bool {
    WITH_VALUE.split(' ').any(|option| option == name)
}

/// What clang passes to an LTO link when the user chose no processor.
const DEFAULT_CPUS: &[&str] = &[
    "generic",
    "generic-rv32",
    "generic-rv64",
    "x86-64",
    "i686",
    "pentium4",
];

fn unfollowed(name: &str, value: &str) -> Option<Unfollowed> {
    let (key, setting) = value.split_once('=').unwrap_or((value, ""));
    let effect = match (name, key.trim_start_matches('-'), setting) {
        ("plugin-opt" | "mllvm", "mcpu", cpu) if DEFAULT_CPUS.contains(&cpu) => return None,
        ("plugin-opt" | "mllvm", "mcpu" | "mattr" | "target-abi", _) => Effect::LtoTarget,
        ("wrap" | "defsym" | "undefined-glob" | "just-symbols" | "fortran-common", ..) => {
            Effect::Members
        }
        ("fat-lto-objects", ..) => Effect::FatObjects,
        ("lto", "full" | "thin", _) => Effect::LtoMode,
        ("remap-inputs" | "remap-inputs-file" | "chroot" | "c" | "mri-script", ..)
        | ("rsp-quoting", "windows", _) => Effect::Files,
        ("no-warn-mismatch", ..) => Effect::AcceptsMismatches,
        ("z", "force-bti" | "force-ibt" | "ibt" | "shstk" | "pac-plt", _)
        | ("z", "gcs" | "zicfilp" | "zicfiss", "always" | "never" | "unlabeled" | "func-sig") => {
            Effect::Protection
        }
        ("z", report, "error") if report.contains("-report") => Effect::RequiresProperty,
        _ => return None,
    };
    let spelling = match (name.len(), value) {
        (1, _) => format!("-{name} {value}"),
        (_, "") => format!("--{name}"),
        _ => format!("--{name}={value}"),
    };
    Some(Unfollowed {
        effect: effect.into(),
        spelling,
    })
}
