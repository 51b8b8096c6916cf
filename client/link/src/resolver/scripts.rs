//! Carries out a linker script's commands, as the command's linker would.

use std::collections::HashSet;
use std::path::Path;

use subtarget_proto::v1::unfollowed::Effect;
use subtarget_proto::v1::{Assignment, VersionNode};
use subtarget_readers::decode_text;

use super::Resolver;
use crate::error::{Error, ErrorKind, Result};
use crate::link_line::{Item, Mode};
use crate::linker::Flavor;
use crate::program::major;
use crate::script::{self, Command, Node, Place};

/// How a script came into the link.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// It is the value of `-T`, and only its folders and its format are wanted for now.
    Ahead,
    /// It is the value of `-T`.
    Option,
    /// It stands among the inputs, as `libc.so` does.
    Input,
}

/// Whether a linker has the command that begins with `keyword`.
fn reads(flavor: Flavor, keyword: &[u8]) -> bool {
    match flavor {
        Flavor::Gnu => keyword != b"OVERWRITE_SECTIONS",
        Flavor::Gold => !matches!(
            keyword,
            b"OVERWRITE_SECTIONS" | b"STARTUP" | b"INSERT" | b"REGION_ALIAS"
        ),
        Flavor::Lld => !matches!(
            keyword,
            b"STARTUP"
                | b"FORCE_COMMON_ALLOCATION"
                | b"INHIBIT_COMMON_ALLOCATION"
                | b"FORCE_GROUP_ALLOCATION"
                | b"LD_FEATURE"
        ),
        Flavor::Mold => matches!(keyword, b"INPUT" | b"GROUP" | b"OUTPUT_FORMAT" | b"VERSION"),
    }
}

fn text(name: &[u8]) -> String {
    String::from_utf8_lossy(name).into_owned()
}

impl Resolver<'_> {
    /// GNU ld and gold read the scripts of `-T` before they look for any library.
    pub(super) fn read_scripts_ahead(&mut self) -> Result<()> {
        self.link.options().replaces_default_script = self.line.has_script();
        if !matches!(self.flavor(), Some(Flavor::Gnu | Flavor::Gold)) {
            return Ok(());
        }
        for &(item, mode) in &self.line.items {
            let Item::Script(name, folders_before) = item else {
                continue;
            };
            let path = self.search.script(name, folders_before);
            // Any other error is met again, in its place among the inputs.
            match path.and_then(|path| self.script(&path, Role::Ahead, mode)) {
                Err(error) if error.kind == ErrorKind::OverLimit => return Err(error),
                _ => {}
            }
        }
        if self.flavor() == Some(Flavor::Gnu) && self.link.options().replaces_default_script {
            self.search.forget_own_folders();
        }
        Ok(())
    }

    pub(super) fn script(&mut self, path: &Path, role: Role, mut mode: Mode) -> Result<()> {
        self.include(path, Place::Top, role, &mut mode)
    }

    fn is_left_unread(&self, script: &Path) -> bool {
        self.files.must_leave(script) || self.files.stand_ins.has(script)
    }

    fn include(&mut self, path: &Path, place: Place, role: Role, mode: &mut Mode) -> Result<()> {
        if self.is_left_unread(path) {
            if role != Role::Ahead {
                self.link.add_unfollowed(Effect::Unread, path.display());
            }
            return Ok(());
        }
        let content = self.nesting.enter(path)?;
        let refuses_empty = matches!(self.flavor(), Some(Flavor::Gold | Flavor::Mold));
        if content.is_empty() && role == Role::Input && refuses_empty {
            self.reject(format_args!("{}, which is empty", path.display()));
        }
        let result = self.commands(&decode_text(&content), path, place, role, mode);
        self.nesting.leave();
        result
    }

    fn commands(
        &mut self,
        script: &[u8],
        path: &Path,
        place: Place,
        role: Role,
        mode: &mut Mode,
    ) -> Result<()> {
        let note = |error: Error| {
            error.note(format!(
                "reached through the linker script {}",
                path.display()
            ))
        };
        for command in script::parse(script, place).map_err(|error| Error::in_file(path, error))? {
            let result = self.command(command, path, role, mode).map_err(note);
            match role {
                Role::Ahead => result?,
                Role::Option | Role::Input => self.go_on_after(result)?,
            }
        }
        Ok(())
    }

    fn command(
        &mut self,
        command: Command<'_>,
        script: &Path,
        role: Role,
        mode: &mut Mode,
    ) -> Result<()> {
        let flavor = self.flavor();
        let is_gnu_or_gold = matches!(flavor, Some(Flavor::Gnu | Flavor::Gold));
        // To GNU ld and gold, a script among the inputs comes too late to choose the output's format.
        let sets_output = role != Role::Input || !is_gnu_or_gold;
        match command {
            Command::Include(name, place) => {
                let path = self.search.script(name, usize::MAX)?;
                self.include(&path, place, role, mode)?;
            }
            Command::SearchDir(_) if flavor == Some(Flavor::Gold) && role == Role::Input => {}
            Command::SearchDir(folder) => self.search.add_script_folder(folder),
            Command::OutputFormat(formats) if sets_output => self.choose_output_format(&formats),
            Command::Keyword(b"INSERT")
                if flavor != Some(Flavor::Gold) && flavor != Some(Flavor::Mold) =>
            {
                self.link.options().replaces_default_script = false;
            }
            _ if role == Role::Ahead => {}
            Command::Keyword(keyword) if flavor.is_some_and(|flavor| !reads(flavor, keyword)) => {
                self.reject(format_args!("{} in {}", text(keyword), script.display()));
            }
            Command::Keyword(
                b"SECTIONS" | b"MEMORY" | b"ASSERT" | b"NOCROSSREFS" | b"NOCROSSREFS_TO"
                | b"OUTPUT_ARCH",
            ) => self.leave_layout_of(script),
            Command::Versions(_) if flavor == Some(Flavor::Gold) && role == Role::Input => {}
            Command::Versions(nodes) => self.add_versions(&nodes, script),
            Command::Keyword(_) | Command::OutputFormat(_) => {}
            Command::Input { name: b",", .. } if is_gnu_or_gold || flavor.is_none() => {}
            Command::Input { name: b",", .. } => self.reject(format_args!(
                "a comma between the inputs of {}",
                script.display()
            )),
            Command::Input { name, as_needed } => {
                let as_needed = as_needed || mode.as_needed;
                self.script_input(name, script, role, Mode { as_needed, ..*mode })?;
            }
            Command::StartGroup => self.start_group(),
            Command::EndGroup => self.end_group(),
            Command::Startup(name) => {
                let earlier = self.link.files.len();
                self.script_input(name, script, role, *mode)?;
                let added = (self.link.files.len() - earlier) as u32;
                self.link.files.rotate_left(earlier);
                for assignment in &mut self.link.options().assignments {
                    assignment.position = (assignment.position + added).min(earlier as u32 + added);
                }
            }
            // GNU ld opens such a file, unless it is an input already under that very name.
            Command::SectionFile(name)
                if flavor == Some(Flavor::Gnu) && !self.names_input(name) =>
            {
                self.script_input(name, script, role, *mode)?;
            }
            Command::SectionFile(_) => {}
            Command::Entry(name) if self.line.options.entry.is_empty() => {
                self.link.options().entry = text(name)
            }
            Command::Entry(_) => {}
            Command::Extern(name) => self.link.request.undefined.push(text(name)),
            Command::Target(format) => mode.binary = format == b"binary",
            Command::Assign(assignment) => {
                if flavor == Some(Flavor::Mold) && !assignment.references.is_alias {
                    self.reject(format_args!(
                        "the expression for {} in {}",
                        text(assignment.symbol),
                        script.display()
                    ));
                }
                // Which of its symbols are needed depends on the values.
                if assignment.references.is_conditional {
                    self.leave_layout_of(script);
                }
                self.assignment(assignment);
            }
            Command::Mention(symbol) => self.mention(symbol),
            Command::Discard => self.link.options().script_discards = true,
        }
        Ok(())
    }

    fn leave_layout_of(&mut self, script: &Path) {
        let (name, last) = (script.display(), self.link.request.unfollowed.last());
        if last.is_none_or(|last| last.spelling != name.to_string()) {
            self.link.add_unfollowed(Effect::Layout, name);
        }
    }

    pub(super) fn version_script(&mut self, name: &[u8]) -> Result<()> {
        let path = self.search.script(name, usize::MAX)?;
        if self.is_left_unread(&path) {
            self.link.add_unfollowed(Effect::Unread, path.display());
            return Ok(());
        }
        let content = self
            .nesting
            .within(&path, |bytes, _| Ok(decode_text(bytes).into_owned()))?;
        let nodes = script::parse_versions(&content);
        let nodes = nodes.map_err(|error| Error::in_file(&path, error))?;
        if nodes.is_empty() && self.flavor() != Some(Flavor::Mold) {
            self.reject(format_args!("{}, which has no version", path.display()));
        }
        self.add_versions(&nodes, &path);
        Ok(())
    }

    fn add_versions(&mut self, nodes: &[Node<'_>], script: &Path) {
        let needs_parents = matches!(self.flavor(), Some(Flavor::Gnu | Flavor::Gold));
        let texts = |names: &[&[u8]]| Vec::from_iter(names.iter().map(|name| text(name)));
        let versions = &mut self.link.options().versions;
        versions.extend(nodes.iter().map(|node| VersionNode {
            name: text(node.name),
            globals: texts(&node.globals),
            locals: texts(&node.locals),
            has_demangled: node.has_demangled,
        }));
        let known: HashSet<_> = versions.iter().map(|node| node.name.as_bytes()).collect();
        let mut parents = nodes.iter().flat_map(|node| &node.parents);
        if let Some(parent) = parents.find(|&&name| needs_parents && !known.contains(name)) {
            let (script, parent) = (script.display(), text(parent));
            self.reject(format_args!(
                "{script}, which builds on the absent version {parent}"
            ));
        }
    }

    fn names_input(&self, name: &[u8]) -> bool {
        let is_on_line = (self.line.items.iter()).any(|(item, _)| *item == Item::File(name));
        is_on_line || self.named_by_scripts.contains(name)
    }

    fn script_input(&mut self, name: &[u8], script: &Path, role: Role, mode: Mode) -> Result<()> {
        self.named_by_scripts.insert(name.to_vec());
        if mode.binary {
            return self.embed(name);
        }
        let looks_beside = match self.linker {
            Some(linker) if linker.flavor == Flavor::Mold => major(&linker.version) != Some(1),
            Some(linker) => linker.flavor == Flavor::Lld || role == Role::Input,
            None => true,
        };
        let found = self
            .search
            .script_input(name, script, looks_beside, mode.static_only)?;
        self.found(found, mode)
    }

    /// The first `OUTPUT_FORMAT` counts.
    fn choose_output_format(&mut self, formats: &[&[u8]]) {
        let choice = self
            .line
            .is_big_endian
            .map_or(0, |is_big| if is_big { 1 } else { 2 });
        let format = formats.get(choice).or(formats.first());
        let options = self.link.options();
        if let Some(format) = format.filter(|_| options.output_format.is_empty()) {
            options.output_format = text(format);
        }
    }

    pub(super) fn defsym(&mut self, definition: &[u8]) -> Result<()> {
        let malformed = || {
            let message = format_args!("--defsym={}: expected SYMBOL=EXPRESSION", text(definition));
            Error::new(ErrorKind::Unreadable, message).about("--defsym")
        };
        let equals = definition
            .iter()
            .position(|&byte| byte == b'=')
            .ok_or_else(malformed)?;
        // The symbol may hold any character, as one in quotes may in a script.
        let (symbol, expression) = definition.split_at(equals);
        let statement = [b"symbol ", expression].concat();
        let commands = script::parse(&statement, Place::Top).map_err(|_| malformed())?;
        for command in commands {
            if let Command::Assign(assignment) = command {
                let symbol = symbol.trim_ascii();
                let symbol = symbol
                    .strip_prefix(b"\"")
                    .and_then(|rest| rest.strip_suffix(b"\""))
                    .unwrap_or(symbol);
                self.assignment(script::Assignment {
                    symbol,
                    ..assignment
                });
            }
        }
        Ok(())
    }

    fn assignment(&mut self, assignment: script::Assignment<'_>) {
        let mut symbols = assignment.references.symbols;
        symbols.retain(|symbol| *symbol != assignment.symbol);
        if assignment.references.is_conditional {
            for symbol in symbols.drain(..).filter(|_| !assignment.is_provided) {
                self.mention(symbol);
            }
        }
        self.assign(Assignment {
            symbol: text(assignment.symbol),
            provide: assignment.is_provided,
            references: symbols.into_iter().map(text).collect(),
            position: 0,
        });
    }

    /// A symbol that may never be evaluated pulls a member all the same, except in GNU ld.
    fn mention(&mut self, symbol: &[u8]) {
        if self.flavor() != Some(Flavor::Gnu) {
            self.link.request.undefined.push(text(symbol));
        }
    }
}
