//! Follows a link line through libraries, scripts and thin archives, down to plain files.

mod needed;
mod scripts;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use subtarget_proto::v1::unfollowed::Effect;
use subtarget_proto::v1::{Assignment, CheckLinkRequest, LinkInput};
use subtarget_rules::arch::Machine;

use crate::error::{Error, ErrorKind, Result};
use crate::files::{self, Files, Kind, machine_of};
use crate::link::{Link, LinkFile};
use crate::link_line::{Item, LinkLine, Mode};
use crate::linker::{Flavor, Linker};
use crate::nesting::{Nesting, as_path};
use crate::search::{Found, Search};
use crate::{runtime, thin_archive};
use scripts::Role;

/// Scripts and thin archives that name each other could otherwise fill the memory.
const MAX_INPUTS: usize = 1 << 20;

pub(crate) fn resolve(
    line: &LinkLine<'_>,
    linker: Option<&Linker>,
    files: &Files<'_>,
) -> Result<Link> {
    let mut resolver = Resolver {
        line,
        linker,
        files,
        search: Search::new(line, files, linker),
        nesting: Nesting::default(),
        added: HashSet::new(),
        named_by_scripts: HashSet::new(),
        group_depth: 0,
        groups: 0,
        thin_archives: 0,
        link: Link::default(),
    };
    resolver.link.request = CheckLinkRequest {
        undefined: line.undefined.clone(),
        no_dependent_libraries: line.no_dependent_libraries,
        unfollowed: line.unfollowed.clone(),
        options: Some(line.options.clone()),
        ..CheckLinkRequest::default()
    };
    resolver.read_scripts_ahead()?;
    resolver.choose_emulation();
    for &(item, mode) in &line.items {
        let result = resolver.item(item, mode);
        resolver.go_on_after(result)?;
    }
    if resolver.group_depth > 0 && resolver.flavor() == Some(Flavor::Gold) {
        resolver.reject(format_args!("--start-group without --end-group"));
    }
    resolver.add_needed_libraries();
    Ok(resolver.link)
}

struct Resolver<'a> {
    line: &'a LinkLine<'a>,
    /// Where the command names none, files are found as by ld.lld, and nothing is rejected.
    linker: Option<&'a Linker>,
    files: &'a Files<'a>,
    search: Search<'a>,
    nesting: Nesting,
    added: HashSet<(PathBuf, Mode)>,
    named_by_scripts: HashSet<Vec<u8>>,
    group_depth: usize,
    groups: u32,
    thin_archives: u32,
    link: Link,
}

impl Resolver<'_> {
    fn flavor(&self) -> Option<Flavor> {
        self.linker.map(|linker| linker.flavor)
    }

    /// Without `-m`, GNU ld links for its own default machine, and the others for their first input's.
    fn choose_emulation(&mut self) {
        let line = self.line;
        let variable = self.files.environment.variable("LDEMULATION");
        let variable = variable.and_then(|name| name.into_string().ok());
        let built_in = self.linker.and_then(|it| it.default_emulation.clone());
        let default = built_in.filter(|_| !line.has_oformat);
        let emulation = match (line.emulation.as_str(), default) {
            ("", Some(built_in)) => variable.unwrap_or(built_in),
            (given, _) => given.to_owned(),
        };
        let machine = Machine::of_emulation(&emulation);
        // -EB and -EL turn an emulation's byte order round.
        if let Some(Machine::Elf { is_big_endian, .. }) = machine
            && line.is_big_endian == Some(!is_big_endian)
        {
            let option = if is_big_endian { "-EL" } else { "-EB" };
            return self.link.add_unfollowed(Effect::Layout, option);
        }
        self.search.machine = match self.link.options().output_format.as_str() {
            "" => machine,
            format => Machine::of_output_format(format),
        };
        self.link.request.emulation = emulation;
    }

    /// One file that is absent or unreadable must not hide the faults of the others.
    fn go_on_after(&mut self, result: Result<()>) -> Result<()> {
        if self.link.files.len() + self.link.request.unfollowed.len() > MAX_INPUTS {
            let message = format_args!("the link has more than {MAX_INPUTS} inputs");
            return Err(Error::new(ErrorKind::OverLimit, message));
        }
        let Err(error) = result else { return Ok(()) };
        let effect = match error.kind {
            ErrorKind::Absent => Effect::Absent,
            ErrorKind::Unreadable => Effect::Unread,
            ErrorKind::Rejected | ErrorKind::OverLimit => return Err(error),
        };
        if self
            .link
            .problems
            .last()
            .is_none_or(|last| last.message != error.message)
        {
            self.link.add_unfollowed(effect, &error.subject);
            self.link.problems.push(error);
        }
        Ok(())
    }

    fn reject(&mut self, what: std::fmt::Arguments<'_>) {
        if let Some(flavor) = self.flavor() {
            let clause = format!("{} does not read {what}", flavor.name());
            self.link.add_unfollowed(Effect::Rejected, clause);
        }
    }

    fn item(&mut self, item: Item<'_>, mode: Mode) -> Result<()> {
        match item {
            Item::File(name) if mode.binary => self.embed(name)?,
            Item::File(name) => self.file(self.files.environment.path(name), mode)?,
            Item::Library(name) => {
                let found = self.search.library(name, mode.static_only)?;
                self.found(found, mode)?;
            }
            Item::Script(name, folders_before) => {
                let path = self.search.script(name, folders_before)?;
                self.script(
                    &path,
                    Role::Option,
                    Mode {
                        runtime: false,
                        ..mode
                    },
                )?;
            }
            Item::Assignment(text) => self.defsym(text)?,
            Item::VersionScript(name) => self.version_script(name)?,
            Item::SymbolList(name) => drop(self.search.script(name, usize::MAX)?),
            Item::StartGroup => {
                let nests = !matches!(self.flavor(), Some(Flavor::Gold | Flavor::Lld));
                if self.group_depth > 0 && !nests {
                    self.reject(format_args!("--start-group within a group"));
                }
                self.start_group();
            }
            Item::EndGroup => {
                if self.group_depth == 0 && self.flavor() != Some(Flavor::Mold) {
                    self.reject(format_args!("--end-group outside a group"));
                }
                self.end_group();
            }
        }
        Ok(())
    }

    /// A group within a group is part of the outer one.
    fn start_group(&mut self) {
        self.groups += u32::from(self.group_depth == 0);
        self.group_depth += 1;
    }

    fn end_group(&mut self) {
        self.group_depth = self.group_depth.saturating_sub(1);
    }

    /// A file that is embedded as data defines three symbols, after its name.
    fn embed(&mut self, name: &[u8]) -> Result<()> {
        let path = self.files.environment.path(name);
        if !self.files.exists(&path) {
            return Err(Error::in_file(&path, "no such file"));
        }
        if self.flavor() == Some(Flavor::Mold) {
            self.reject(format_args!("{} under -b binary", path.display()));
        }
        let plain = |&byte: &u8| {
            if byte.is_ascii_alphanumeric() {
                byte.into()
            } else {
                '_'
            }
        };
        let stem: String = name.iter().map(plain).collect();
        for suffix in ["start", "end", "size"] {
            self.assign(Assignment {
                symbol: format!("_binary_{stem}_{suffix}"),
                ..Assignment::default()
            });
        }
        Ok(())
    }

    fn assign(&mut self, assignment: Assignment) {
        let position = self.link.files.len() as u32;
        let assignments = &mut self.link.options().assignments;
        assignments.push(Assignment {
            position,
            ..assignment
        });
    }

    fn found(&mut self, found: Found, mode: Mode) -> Result<()> {
        match found {
            Found::File(path) => self.file(path, mode),
            Found::Skipped(path) => {
                match self.files.kind(&path)? {
                    Kind::Script => self.reject(format_args!(
                        "{}, which is for another machine",
                        path.display()
                    )),
                    kind => self.push(path, kind, mode).input.skipped = true,
                }
                Ok(())
            }
        }
    }

    fn file(&mut self, path: PathBuf, mut mode: Mode) -> Result<()> {
        if self.files.must_leave(&path) {
            self.link.add_unfollowed(Effect::Unread, path.display());
            return Ok(());
        }
        mode.runtime |= runtime::is_runtime(&path);
        let kind = self.files.kind(&path)?;
        if self.is_idle_repeat(&path, kind, mode) {
            return Ok(());
        }
        match kind {
            Kind::Script => return self.script(&path, Role::Input, mode),
            Kind::ThinArchive => return self.thin_archive(&path, mode),
            Kind::Archive if mode.whole_archive && self.flavor() != Some(Flavor::Mold) => {
                if let Some(member) = files::first_stray_member(&path) {
                    let archive = path.display();
                    self.reject(format_args!(
                        "{archive}({member}), which is no object, under --whole-archive"
                    ));
                }
            }
            Kind::Object(Some(header)) => {
                self.search.machine.get_or_insert(machine_of(header));
            }
            _ => {}
        }
        self.push(path, kind, mode);
        Ok(())
    }

    /// Drivers repeat libraries for the sake of GNU ld and gold. The others gain nothing by it.
    fn is_idle_repeat(&mut self, path: &Path, kind: Kind, mode: Mode) -> bool {
        let is_library = matches!(
            kind,
            Kind::Archive | Kind::ThinArchive | Kind::SharedLibrary(_)
        );
        let mode = match self.flavor() {
            None if kind != Kind::Script => mode,
            Some(Flavor::Lld) if is_library && !mode.whole_archive => mode,
            Some(Flavor::Mold) if is_library => Mode::default(),
            _ => return false,
        };
        !self.added.insert((path.to_owned(), mode))
    }

    fn thin_archive(&mut self, path: &Path, mode: Mode) -> Result<()> {
        let archive = thin_archive::read(path, &mut self.nesting, self.files.stand_ins)?;
        let mode = Mode {
            lazy: !mode.whole_archive,
            ..mode
        };
        self.thin_archives += 1;
        let (number, unexported) = (self.thin_archives, self.is_unexported(path));
        for member in archive.members {
            if member.kind == Kind::Archive
                && matches!(self.flavor(), Some(Flavor::Lld | Flavor::Mold))
            {
                self.reject(format_args!(
                    "{}, an archive within a thin archive",
                    member.name
                ));
            }
            let file = self.push(member.path, member.kind, mode);
            (file.name, file.archive) = (member.name, Some(path.to_owned()));
            (file.input.thin_archive, file.input.unindexed) = (number, !archive.has_index);
            file.input.unexported = unexported;
        }
        Ok(())
    }

    /// GNU ld also takes an archive's name without its `.a`.
    fn is_unexported(&self, archive: &Path) -> bool {
        let stem = archive.file_stem();
        let stem = stem.filter(|_| self.flavor() == Some(Flavor::Gnu));
        let names = [Some("ALL".as_ref()), archive.file_name(), stem];
        (self.line.unexported.iter()).any(|name| names.contains(&Some(as_path(name).as_os_str())))
    }

    fn push(&mut self, path: PathBuf, kind: Kind, mode: Mode) -> &mut LinkFile {
        let may_be_shared = matches!(kind, Kind::SharedLibrary(_) | Kind::Other);
        let refuses_shared = match self.flavor() {
            Some(Flavor::Mold) => false,
            Some(Flavor::Gold) => self.line.is_static,
            Some(Flavor::Gnu | Flavor::Lld) | None => mode.static_only,
        };
        let input = LinkInput {
            whole_archive: mode.whole_archive && matches!(kind, Kind::Archive | Kind::Other),
            lazy: mode.lazy && kind != Kind::Archive,
            group: if self.group_depth > 0 { self.groups } else { 0 },
            as_needed: mode.as_needed && may_be_shared,
            static_only: refuses_shared && may_be_shared,
            runtime: mode.runtime,
            unexported: kind == Kind::Archive && self.is_unexported(&path),
            ..LinkInput::default()
        };
        self.link.files.push_mut(LinkFile {
            name: path.display().to_string(),
            path,
            archive: None,
            input,
            kind,
        })
    }
}
