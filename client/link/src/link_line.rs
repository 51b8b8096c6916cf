//! Reads a linker's arguments, for what decides which files and symbols take part.

mod link_options;
mod spelling;

use subtarget_proto::v1::link_options::Output;
use subtarget_proto::v1::unfollowed::Effect;
use subtarget_proto::v1::{LinkOptions, Unfollowed};

use crate::linker::Flavor;

/// The options that apply to the inputs after them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mode {
    /// `-lNAME` finds only `libNAME.a`.
    pub static_only: bool,
    pub whole_archive: bool,
    pub as_needed: bool,
    /// The inputs stand between `--start-lib` and `--end-lib`.
    pub lazy: bool,
    /// Files are data to embed, whatever they hold.
    pub binary: bool,
    /// The inputs are the toolchain's runtime.
    pub runtime: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Item<'a> {
    File(&'a [u8]),
    /// The value of `-l`.
    Library(&'a [u8]),
    /// The value of `-T`, and how many `-L` come before it.
    Script(&'a [u8], usize),
    /// The value of `--defsym`.
    Assignment(&'a [u8]),
    VersionScript(&'a [u8]),
    /// The value of `--dynamic-list`, which only has to exist.
    SymbolList(&'a [u8]),
    StartGroup,
    EndGroup,
}

#[derive(Debug, Default)]
pub struct LinkLine<'a> {
    pub items: Vec<(Item<'a>, Mode)>,
    /// Every `-L`; each applies to every `-l`, also to those before it.
    pub folders: Vec<&'a [u8]>,
    pub rpaths: Vec<&'a [u8]>,
    pub rpath_links: Vec<&'a [u8]>,
    /// The archives of `--exclude-libs`, each by its name or as `ALL`.
    pub unexported: Vec<&'a [u8]>,
    pub sysroot: &'a [u8],
    pub output: Option<&'a [u8]>,
    pub undefined: Vec<String>,
    pub emulation: String,
    /// What `-EB` or `-EL` says.
    pub is_big_endian: Option<bool>,
    pub has_oformat: bool,
    /// The whole link is static, and not only the search for some libraries.
    pub is_static: bool,
    /// Only the folders of `-L` are searched.
    pub nostdlib: bool,
    /// The libraries that modules ask for are not searched.
    pub no_dependent_libraries: bool,
    pub options: LinkOptions,
    pub unfollowed: Vec<Unfollowed>,
    /// The options that the linker may not have, as written.
    pub doubtful: Vec<&'a [u8]>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("the linker option {0} lacks its value")]
    MissingValue(String),
    #[error("the linker option {0} has no {1} before it")]
    Unpaired(&'static str, &'static str),
}

/// `arguments` are without the linker's name, and with response files expanded. `is_added` tells
/// the arguments that a driver added, and `is_file` the files from the folders.
pub fn parse<'a>(
    arguments: &'a [Vec<u8>],
    flavor: Flavor,
    is_added: &dyn Fn(&[u8]) -> bool,
    is_file: &dyn Fn(&[u8]) -> bool,
) -> Result<LinkLine<'a>, Error> {
    let mut parser = Parser::default();
    let mut arguments = arguments.iter().map(Vec::as_slice).peekable();
    while let Some(argument) = arguments.next() {
        parser.mode.runtime = is_added(argument);
        let Some((name, joined)) = spelling::split_option(argument, flavor) else {
            // Build systems write `""` for an empty variable, and ld.lld drops it.
            if !argument.is_empty() || flavor != Flavor::Lld {
                parser.add(Item::File(argument));
            }
            continue;
        };
        let takes_value = spelling::takes_value(name, flavor);
        let value = match joined {
            None if takes_value => {
                let missing =
                    || Error::MissingValue(String::from_utf8_lossy(argument).into_owned());
                Some(arguments.next().ok_or_else(missing)?)
            }
            // These are flags to some linkers, and take a number in others.
            None if matches!(name, "threads" | "G") => {
                arguments.next_if(|next| next.iter().all(u8::is_ascii_digit))
            }
            joined => joined,
        };
        let separate = value.filter(|_| joined.is_none());
        let value = value.unwrap_or_default();
        let is_doubtful = match takes_value {
            true => spelling::may_be_unknown_keyword(name, value),
            false => separate.is_none() && spelling::may_be_unknown(name, flavor),
        };
        if is_doubtful {
            parser.line.doubtful.push(argument);
            parser.line.doubtful.extend(separate);
        }
        let takes_symbols =
            matches!(flavor, Flavor::Gnu | Flavor::Gold) && name == "R" && is_file(value);
        parser.option(if takes_symbols { "just-symbols" } else { name }, value)?;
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
    has_no_warnings: bool,
}

impl<'a> Parser<'a> {
    fn add(&mut self, item: Item<'a>) {
        self.line.items.push((item, self.mode));
    }

    fn option(&mut self, name: &str, value: &'a [u8]) -> Result<(), Error> {
        let text = String::from_utf8_lossy(value);
        let earlier = self.line.options.output();
        link_options::apply(&mut self.line.options, name, &text);
        // Some linkers refuse two kinds of output, and the others differ on which one wins.
        let outputs = [earlier, self.line.options.output()];
        let is_contrary = outputs[0] != outputs[1] && !outputs.contains(&Output::Unspecified);
        let contrary = is_contrary.then_some(Effect::Layout);
        if let Some(effect) = contrary.or(link_options::unfollowed(name, &text)) {
            let spelling = match name.len() {
                _ if text.is_empty() => format!("-{name}"),
                1 => format!("-{name} {text}"),
                _ => format!("--{name}={text}"),
            };
            let effect = effect.into();
            self.line.unfollowed.push(Unfollowed { effect, spelling });
        }
        match name {
            "l" | "library" => self.add(Item::Library(value)),
            "T" | "script" => self.add(Item::Script(value, self.line.folders.len())),
            "defsym" => self.add(Item::Assignment(value)),
            "version-script" => self.add(Item::VersionScript(value)),
            "dynamic-list" => self.add(Item::SymbolList(value)),
            "exclude-libs" => {
                (self.line.unexported).extend(value.split(|byte| b",:".contains(byte)));
            }
            "(" | "start-group" => self.add(Item::StartGroup),
            ")" | "end-group" => self.add(Item::EndGroup),
            "dT" | "default-script" => self.default_script = Some(value),
            "L" | "library-path" => self.line.folders.push(value),
            "R" | "rpath" => self.line.rpaths.push(value),
            "rpath-link" => self.line.rpath_links.push(value),
            "sysroot" => self.line.sysroot = value,
            "o" | "output" => self.line.output = Some(value),
            "version" | "help" | "target-help" => self.only_informs = true,
            "w" | "no-warnings" => self.has_no_warnings = true,
            "dependent-libraries" => self.line.no_dependent_libraries = false,
            "no-dependent-libraries" => self.line.no_dependent_libraries = true,
            "nostdlib" => self.line.nostdlib = true,
            "u" | "undefined" => self.line.undefined.push(text.into_owned()),
            "m" => self.line.emulation = text.into_owned(),
            "EB" | "EL" => self.line.is_big_endian = Some(name == "EB"),
            "oformat" => self.line.has_oformat = true,
            _ => self.mode_option(name, value)?,
        }
        Ok(())
    }

    fn mode_option(&mut self, name: &str, value: &[u8]) -> Result<(), Error> {
        let mode = &mut self.mode;
        match name {
            "b" | "format" => mode.binary = value == b"binary",
            "static" | "n" | "nmagic" | "N" | "omagic" => {
                mode.static_only = true;
                self.line.is_static = true;
            }
            "Bstatic" | "dn" | "non_shared" => mode.static_only = true,
            "Bdynamic" | "dy" | "call_shared" => mode.static_only = false,
            "a" => mode.static_only = value == b"archive",
            "whole-archive" | "no-whole-archive" => mode.whole_archive = name == "whole-archive",
            "as-needed" | "no-as-needed" => mode.as_needed = name == "as-needed",
            "start-lib" => mode.lazy = true,
            "end-lib" if mode.lazy => mode.lazy = false,
            "end-lib" => return Err(Error::Unpaired("--end-lib", "--start-lib")),
            "push-state" => self.pushed.push(*mode),
            "pop-state" => {
                let pushed = self.pushed.pop();
                let pushed = pushed.ok_or(Error::Unpaired("--pop-state", "--push-state"))?;
                mode.static_only = pushed.static_only;
                mode.whole_archive = pushed.whole_archive;
                mode.as_needed = pushed.as_needed;
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(mut self) -> LinkLine<'a> {
        if self.only_informs {
            return LinkLine::default();
        }
        if let Some(script) = self.default_script.filter(|_| !self.line.has_script()) {
            self.add(Item::Script(script, self.line.folders.len()));
        }
        let mut line = self.line;
        line.options.fatal_warnings &= !self.has_no_warnings;
        if line.options.output() == Output::Relocatable {
            (line.is_static, line.no_dependent_libraries) = (true, true);
            for (_, mode) in &mut line.items {
                mode.static_only = true;
            }
        }
        line
    }
}

impl LinkLine<'_> {
    pub fn has_script(&self) -> bool {
        (self.items.iter()).any(|(item, _)| matches!(item, Item::Script(..)))
    }
}
