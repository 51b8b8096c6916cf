//! Follows a link line through libraries, scripts and thin archives, down to plain files.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::search::{Linker, Search};
use crate::failure::{Failure, InFile, Result};
use crate::files::Nesting;
use crate::input::{self, Input, Kind};
use crate::parse::elf_header::Header;
use crate::parse::link_line::{Item, LinkLine, Mode};
use crate::parse::script::{self, Command};

const DEFAULT_ENTRY: &str = "_start";

#[derive(Default)]
pub(crate) struct Link {
    pub(crate) files: Vec<LinkFile>,
    pub(crate) undefined: Vec<String>,
    /// The one that the command's programs belong to, where their names tell.
    pub(crate) toolchain: Option<String>,
    /// The linker searches for the libraries that modules ask for.
    pub(crate) follows_dependent_libraries: bool,
    pub(super) emulation: Option<String>,
}

pub(crate) struct LinkFile {
    pub(crate) input: Input,
    /// The thin archive that it is a member of.
    pub(crate) archive: Option<PathBuf>,
    pub(crate) whole_archive: bool,
    pub(crate) lazy: bool,
    pub(super) elf: Option<Header>,
}

pub(super) fn resolve(line: &LinkLine<'_>, linker: Linker) -> Result<Link> {
    let mut resolver = Resolver {
        search: Search::new(line, linker),
        nesting: Nesting::default(),
        added: HashSet::new(),
        entry: line.entry.map(symbol),
        link: Link {
            files: Vec::new(),
            undefined: line.undefined.iter().copied().map(symbol).collect(),
            toolchain: None,
            follows_dependent_libraries: !line.no_dependent_libraries && !line.relocatable,
            emulation: line.emulation.map(symbol),
        },
    };
    for &(item, mode) in &line.items {
        resolver.item(item, mode)?;
    }
    let Resolver {
        mut link, entry, ..
    } = resolver;
    link.undefined
        .extend(entry.or_else(|| (!line.relocatable).then(|| DEFAULT_ENTRY.to_owned())));
    Ok(link)
}

struct Resolver<'a> {
    search: Search<'a>,
    nesting: Nesting,
    added: HashSet<(PathBuf, Mode)>,
    entry: Option<String>,
    link: Link,
}

impl Resolver<'_> {
    fn item(&mut self, item: Item<'_>, mode: Mode) -> Result<()> {
        match item {
            Item::File(_) if mode.binary => Ok(()),
            Item::File(name) => {
                let input = Input::from_argument(OsStr::from_bytes(name))?;
                match input.path() {
                    Some(path) => self.file(path.to_owned(), mode),
                    None => {
                        self.push(input, Kind::Other, mode, None);
                        Ok(())
                    }
                }
            }
            Item::Library(name) => {
                let path = self.search.library(name, mode.static_only)?;
                self.file(path, mode)
            }
            Item::Script(name) => {
                let path = self.search.script(name)?;
                self.script(&path, mode)
            }
        }
    }

    /// Drivers repeat libraries for GNU ld's sake. In ld.lld, a repeat offers nothing new.
    fn file(&mut self, path: PathBuf, mode: Mode) -> Result<()> {
        let key = (path, mode);
        if mode.binary || self.added.contains(&key) {
            return Ok(());
        }
        let path = &key.0;
        match Kind::of(path)? {
            Kind::Script => self.script(path, mode)?,
            Kind::ThinArchive => {
                let mode = Mode {
                    lazy: !mode.whole_archive,
                    ..mode
                };
                for (member, kind) in input::thin_members(path, &mut self.nesting)? {
                    self.push(member, kind, mode, Some(path));
                }
            }
            Kind::Object(Some(header)) if header.is_shared && mode.static_only => {
                let problem = "a shared library cannot be linked after -static, -Bstatic, -n or -N, or with -r";
                return Err(Failure::in_file(path, problem).note(
                    "name its archive instead; or, except with -r, put -Bdynamic before it",
                ));
            }
            kind => self.push(Input::file(path.clone()), kind, mode, None),
        }
        self.added.insert(key);
        Ok(())
    }

    fn push(&mut self, input: Input, kind: Kind, mode: Mode, archive: Option<&Path>) {
        self.link.files.push(LinkFile {
            input,
            archive: archive.map(Path::to_owned),
            whole_archive: mode.whole_archive && !matches!(kind, Kind::Object(_)),
            lazy: mode.lazy && kind != Kind::Archive,
            elf: kind.elf_header(),
        });
    }

    fn script(&mut self, path: &Path, mut mode: Mode) -> Result<()> {
        let content = subtarget_input::decode_text(self.nesting.enter(path)?);
        for command in script::parse(&content).in_file(path)? {
            self.command(command, path, &mut mode)
                .map_err(|failure: Failure| {
                    failure.note(format_args!(
                        "reached through the linker script {}",
                        path.display()
                    ))
                })?;
        }
        self.nesting.leave();
        Ok(())
    }

    fn command(&mut self, command: Command<'_>, script: &Path, mode: &mut Mode) -> Result<()> {
        match command {
            Command::Input(name) | Command::Startup(name) => {
                let earlier = self.link.files.len();
                let path = self.search.script_input(name, script, mode.static_only)?;
                self.file(path, *mode)?;
                if matches!(command, Command::Startup(_)) {
                    self.link.files.rotate_left(earlier);
                }
            }
            Command::Include(name) => self.item(Item::Script(name), *mode)?,
            Command::SearchDir(folder) => self.search.add_script_folder(folder),
            Command::Entry(name) => {
                self.entry.get_or_insert_with(|| symbol(name));
            }
            Command::Extern(name) => self.link.undefined.push(symbol(name)),
            Command::Target(format) => mode.binary = format == b"binary",
        }
        Ok(())
    }
}

fn symbol(name: &[u8]) -> String {
    String::from_utf8_lossy(name).into_owned()
}
