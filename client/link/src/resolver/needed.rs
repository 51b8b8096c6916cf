//! Finds the libraries behind a link's shared libraries, where GNU ld would.
//!
//! The other linkers do not open them, but the program will, so the baseline binds them too.

use std::collections::HashMap;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use subtarget_readers::Dynamic;

use super::Resolver;
use crate::files::{self, Kind};
use crate::link_line::Mode;
use crate::linker::Flavor;
use crate::nesting::as_path;
use crate::runtime;
use crate::stand_ins::{SharedLibrary, StandIns};

/// `ld.so.conf` includes a folder of files, which seldom include more.
const MAX_INCLUDE_DEPTH: usize = 3;

impl SharedLibrary {
    fn read(path: &Path) -> Option<Self> {
        let bytes = files::map(path)?;
        let dynamic = Dynamic::parse(&bytes).ok()?;
        Some(Self {
            soname: dynamic.soname.map(Vec::from),
            needed: dynamic.needed.into_iter().map(Vec::from).collect(),
            run_path: dynamic
                .runpath
                .or(dynamic.rpath)
                .unwrap_or_default()
                .to_vec(),
        })
    }
}

/// The link's shared libraries, in order and by each name that `DT_NEEDED` may have for them.
#[derive(Default)]
struct Libraries {
    list: Vec<(usize, SharedLibrary)>,
    by_name: HashMap<Vec<u8>, usize>,
}

impl Libraries {
    fn add(&mut self, position: usize, path: &Path, stand_ins: &dyn StandIns) {
        let library = stand_ins
            .shared_library(path)
            .or_else(|| SharedLibrary::read(path));
        let library = library.unwrap_or_default();
        let own_names = [Some(path.as_os_str()), path.file_name()]
            .into_iter()
            .flatten();
        let own_names = own_names.map(|name| name.as_bytes().to_vec());
        for name in library.soname.clone().into_iter().chain(own_names) {
            self.by_name.entry(name).or_insert(position);
        }
        self.list.push((position, library));
    }
}

impl Resolver<'_> {
    pub(super) fn add_needed_libraries(&mut self) {
        let (mut libraries, stand_ins) = (Libraries::default(), self.files.stand_ins);
        for (position, file) in self.link.files.iter().enumerate() {
            if self.is_shared_library(&file.path, file.kind) && !file.input.skipped {
                libraries.add(position, &file.path, stand_ins);
            }
        }
        let mut system_folders = None;
        let mut next = 0;
        while let Some((user, library)) = libraries.list.get_mut(next) {
            let (user, library) = (*user, std::mem::take(library));
            next += 1;
            for name in library.needed {
                if !libraries.by_name.contains_key(&name)
                    && let Some((path, kind)) =
                        self.find_needed(&name, user, &library.run_path, &mut system_folders)
                {
                    let position = self.link.files.len();
                    libraries.by_name.insert(name.clone(), position);
                    libraries.add(position, &path, stand_ins);
                    let runtime = self.link.files[user].input.runtime || runtime::is_runtime(&path);
                    let input = &mut self
                        .push(
                            path,
                            kind,
                            Mode {
                                runtime,
                                ..Mode::default()
                            },
                        )
                        .input;
                    (input.indirect, input.static_only, input.group) = (true, false, 0);
                }
                let input = &mut self.link.files[user].input;
                match libraries.by_name.get(&name) {
                    Some(&position) => input.needed.push(position as u32),
                    None => input.needed_missing += 1,
                }
            }
        }
    }

    fn find_needed(
        &mut self,
        name: &[u8],
        user: usize,
        run_path: &[u8],
        system_folders: &mut Option<Vec<PathBuf>>,
    ) -> Option<(PathBuf, Kind)> {
        let origin = self.link.files[user].path.with_file_name("");
        let mut folders = self.run_time_folders(run_path, &origin);
        if name.contains(&b'/') {
            folders.insert(0, self.files.environment.folder.clone());
        }
        self.library_among(&folders, name).or_else(|| {
            let system = system_folders.get_or_insert_with(|| self.system_folders());
            self.library_among(system, name)
        })
    }

    fn library_among(&self, folders: &[PathBuf], name: &[u8]) -> Option<(PathBuf, Kind)> {
        folders.iter().find_map(|folder| {
            let path = folder.join(as_path(name));
            let kind = self.files.kind(&path).ok()?;
            (self.is_shared_library(&path, kind) && self.search.suits(&path))
                .then_some((path, kind))
        })
    }

    fn is_shared_library(&self, path: &Path, kind: Kind) -> bool {
        matches!(kind, Kind::SharedLibrary(_))
            || (kind == Kind::Other && self.files.stand_ins.shared_library(path).is_some())
    }

    /// `-rpath-link`, `-rpath`, the loader's variables, and the run path of the library in `origin`.
    fn run_time_folders(&self, run_path: &[u8], origin: &Path) -> Vec<PathBuf> {
        let (line, environment) = (self.line, self.files.environment);
        let variable = |name| environment.variable(name).map(OsStringExt::into_vec);
        let has_options = !line.rpaths.is_empty() || !line.rpath_links.is_empty();
        let variables = [
            variable("LD_RUN_PATH").filter(|_| !has_options),
            variable("LD_LIBRARY_PATH"),
        ];

        let lists = (line.rpath_links.iter().map(|list| (*list, false)))
            .chain(line.rpaths.iter().map(|list| (*list, true)))
            .chain(
                variables
                    .iter()
                    .flatten()
                    .map(|list| (list.as_slice(), false)),
            )
            .chain([(run_path, true)]);
        let mut folders = Vec::new();
        for (list, is_for_target) in lists.filter(|(list, _)| !list.is_empty()) {
            folders.extend(list.split(|&byte| byte == b':').map(|folder| {
                match folder
                    .strip_prefix(b"$ORIGIN")
                    .or(folder.strip_prefix(b"${ORIGIN}"))
                {
                    Some(rest) => origin.join(as_path(rest.strip_prefix(b"/").unwrap_or(rest))),
                    None if is_for_target && folder.starts_with(b"/") => {
                        self.search.under_sysroot(folder)
                    }
                    None => environment.path(folder),
                }
            }));
        }
        folders
    }

    /// GNU ld does not look in the folders of `-L`. For the others, those are the best guess at
    /// what the program will run with.
    fn system_folders(&mut self) -> Vec<PathBuf> {
        let is_gnu = self.flavor() == Some(Flavor::Gnu);
        let mut configured = Vec::new();
        self.read_loader_configuration(
            &self.search.under_sysroot(b"/etc/ld.so.conf"),
            0,
            &mut configured,
        );
        let (given, own) = self.search.all_folders();
        [if is_gnu { &[] } else { given }, &configured, own].concat()
    }

    fn read_loader_configuration(&self, file: &Path, depth: usize, folders: &mut Vec<PathBuf>) {
        let Some(bytes) = files::map(file).filter(|_| depth <= MAX_INCLUDE_DEPTH) else {
            return;
        };
        for line in bytes.split(|&byte| byte == b'\n') {
            let line = line
                .split(|&byte| byte == b'#')
                .next()
                .unwrap_or_default()
                .trim_ascii();
            if let Some(pattern) = line.strip_prefix(b"include ").map(<[u8]>::trim_ascii) {
                let pattern = match pattern {
                    [b'/', ..] => self.search.under_sysroot(pattern),
                    _ => file.with_file_name("").join(as_path(pattern)),
                };
                for included in glob::glob(&pattern.to_string_lossy())
                    .into_iter()
                    .flatten()
                    .flatten()
                {
                    self.read_loader_configuration(&included, depth + 1, folders);
                }
            } else if line.starts_with(b"/") {
                folders.push(self.search.under_sysroot(line));
            }
        }
    }
}
