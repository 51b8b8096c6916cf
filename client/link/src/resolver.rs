//! Follows a link line through libraries, scripts and thin archives, down to plain files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use subtarget_proto::v1::{CheckLinkRequest, LinkInput};
use subtarget_readers::decode_text;

use crate::error::{Error, Result};
use crate::file_kind::{Kind, thin_members};
use crate::link_line::{Item, LinkLine, Mode};
use crate::nesting::{Nesting, as_path};
use crate::script::{self, Command};
use crate::search::{Linker, Search};

const DEFAULT_ENTRY: &str = "_start";

#[derive(Default)]
pub struct Link {
    pub files: Vec<LinkFile>,
    /// What the command says besides its files. The caller adds the `inputs`.
    pub request: CheckLinkRequest,
    /// The release that the command's programs belong to, where their names tell.
    pub llvm_release: Option<u32>,
}

pub struct LinkFile {
    pub path: PathBuf,
    /// The path as text, or `archive(member)` for a member of a thin archive.
    pub name: String,
    /// The thin archive that it is a member of.
    pub archive: Option<PathBuf>,
    /// How the linker takes the file. The caller adds the `module`.
    pub input: LinkInput,
}

pub(crate) fn resolve(
    line: &LinkLine<'_>,
    linker: Linker,
    stands_in: &dyn Fn(&Path) -> bool,
) -> Result<Link> {
    let mut resolver = Resolver {
        search: Search::new(line, linker),
        nesting: Nesting::default(),
        added: HashSet::new(),
        entry: line.entry.map(symbol),
        stands_in,
        link: Link::default(),
    };
    resolver.link.request = CheckLinkRequest {
        undefined: line.undefined.iter().copied().map(symbol).collect(),
        emulation: line.emulation.map(symbol).unwrap_or_default(),
        no_dependent_libraries: line.no_dependent_libraries || line.relocatable,
        unfollowed: line.unfollowed.clone(),
        ..CheckLinkRequest::default()
    };
    for &(item, mode) in &line.items {
        resolver.item(item, mode)?;
    }
    let Resolver {
        mut link, entry, ..
    } = resolver;
    link.request
        .undefined
        .extend(entry.or_else(|| (!line.relocatable).then(|| DEFAULT_ENTRY.to_owned())));
    Ok(link)
}

struct Resolver<'a> {
    search: Search<'a>,
    stands_in: &'a dyn Fn(&Path) -> bool,
    nesting: Nesting,
    added: HashSet<(PathBuf, Mode)>,
    entry: Option<String>,
    link: Link,
}

impl Resolver<'_> {
    fn item(&mut self, item: Item<'_>, mode: Mode) -> Result<()> {
        match item {
            Item::File(name) => self.file(as_path(name).to_owned(), mode),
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
        let kind = if (self.stands_in)(path) {
            Kind::Other
        } else {
            Kind::of(path)?
        };
        match kind {
            Kind::Script => self.script(path, mode)?,
            Kind::ThinArchive => {
                let mode = Mode {
                    lazy: !mode.whole_archive,
                    ..mode
                };
                for member in thin_members(path, &mut self.nesting)? {
                    self.push(member.path, member.name, member.kind, mode, Some(path));
                }
            }
            Kind::SharedLibrary if mode.static_only => {
                let problem = "a shared library cannot be linked after -static, -Bstatic, -n or -N, or with -r";
                return Err(Error::in_file(path, problem).note(
                    "name its archive instead; or, except with -r, put -Bdynamic before it",
                ));
            }
            kind => self.push(path.clone(), path.display().to_string(), kind, mode, None),
        }
        self.added.insert(key);
        Ok(())
    }

    fn push(
        &mut self,
        path: PathBuf,
        name: String,
        kind: Kind,
        mode: Mode,
        archive: Option<&Path>,
    ) {
        self.link.files.push(LinkFile {
            path,
            name,
            archive: archive.map(Path::to_owned),
            input: LinkInput {
                whole_archive: mode.whole_archive && matches!(kind, Kind::Archive | Kind::Other),
                lazy: mode.lazy && kind != Kind::Archive,
                ..LinkInput::default()
            },
        });
    }

    fn script(&mut self, path: &Path, mut mode: Mode) -> Result<()> {
        let content = self.nesting.enter(path)?;
        let text = decode_text(&content);
        for command in script::parse(&text).map_err(|error| Error::in_file(path, error))? {
            self.command(command, path, &mut mode)
                .map_err(|error: Error| {
                    error.note(format_args!(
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
            Command::Extern(name) => self.link.request.undefined.push(symbol(name)),
            Command::Target(format) => mode.binary = format == b"binary",
        }
        Ok(())
    }
}

fn symbol(name: &[u8]) -> String {
    String::from_utf8_lossy(name).into_owned()
}
