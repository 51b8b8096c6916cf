//! Lists of digests, through which a node asks about files that it does not have.

mod writing;

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use subtarget_link::digest_line::Line;
use subtarget_proto::text;
use subtarget_proto::v1::Digest;

use crate::failure::{Failure, InFile, Result};
pub(crate) use writing::{append, path_in_list};

const MAX_LIST_BYTES: u64 = 256 << 20;

#[derive(clap::Args)]
#[group(id = "digest-list")]
pub(crate) struct Options {
    /// Lines of `DIGEST  PATH`: a path that is listed and absent stands for its digest
    #[arg(long, value_name = "LIST", env = "SUBTARGET_DIGESTS")]
    digests: Vec<PathBuf>,

    /// A list may be a pipe, which can be read only once.
    #[arg(skip)]
    read: OnceCell<Rc<DigestList>>,
}

impl Options {
    pub(crate) fn list(&self) -> Result<&Rc<DigestList>> {
        if let Some(list) = self.read.get() {
            return Ok(list);
        }
        let list = DigestList::read(&self.digests)?;
        Ok(self.read.get_or_init(|| list.into()))
    }
}

/// What stands for a file.
enum Entry {
    File(Digest),
    /// No server takes a thin archive, so a list has its members. These are as it spells them.
    ThinArchive(Vec<PathBuf>),
}

#[derive(Default)]
pub(crate) struct DigestList {
    working_folder: PathBuf,
    /// By absolute path, without `.` and `..`.
    entries: HashMap<PathBuf, Entry>,
}

impl DigestList {
    /// The last line for a path wins, and so does the last list.
    fn read(lists: &[PathBuf]) -> Result<Self> {
        let mut all = Self::default();
        for list in lists {
            all.working_folder = std::env::current_dir().in_file(Path::new("."))?;
            let file = File::open(list).in_file(list)?;
            writing::lock_briefly(|| file.try_lock_shared());
            let text = text::read(file, MAX_LIST_BYTES).in_file(list)?;
            let lines = Line::parse_all(&text).map_err(|cause| Failure::in_file(list, cause))?;
            all.add(&lines, &folder_of(list).in_file(list)?);
        }
        Ok(all)
    }

    /// A relative path counts from the list's folder. A list is also moved, or kept apart from the
    /// build, so failing that the working folder stands for the list's, or for the top of a build.
    fn add(&mut self, lines: &[Line], list_folder: &Path) {
        let here = self.working_folder.clone();
        let step_folders = HashSet::<_>::from_iter(lines.iter().map(Line::step_folder));
        if !step_folders.iter().all(|it| it.as_os_str().is_empty()) {
            self.add_placed(lines, |line| {
                let folders = line.step_folder().ancestors();
                let top = folders.filter(|it| step_folders.contains(it)).last();
                let below = top.and_then(|top| line.path.strip_prefix(top).ok());
                here.join(below.unwrap_or(&line.path))
            });
        }
        if here != list_folder {
            self.add_placed(lines, |line| here.join(&line.path));
        }
        self.add_placed(lines, |line| list_folder.join(&line.path));
    }

    fn add_placed(&mut self, lines: &[Line], place: impl Fn(&Line) -> PathBuf) {
        let mut known_members = HashMap::<PathBuf, HashSet<&Path>>::new();
        for line in lines {
            let (path, file) = (normal(&place(line)), Entry::File(line.digest.clone()));
            let Some(member) = &line.member else {
                known_members.remove(&path);
                self.entries.insert(path, file);
                continue;
            };
            let member_path = normal(&path.with_file_name("").join(member));
            self.entries.insert(member_path, file);
            let known = known_members.entry(path.clone()).or_default();
            if known.is_empty() {
                let empty = Entry::ThinArchive(Vec::new());
                self.entries.insert(path.clone(), empty);
            }
            if let Some(Entry::ThinArchive(members)) = self.entries.get_mut(&path)
                && known.insert(member)
            {
                members.push(member.clone());
            }
        }
    }

    /// A file that is present is always read for itself.
    fn entry(&self, path: &Path) -> Option<&Entry> {
        if self.entries.is_empty() {
            return None;
        }
        let entry = self.entries.get(&normal(&self.working_folder.join(path)))?;
        let why = path.metadata().err()?.kind();
        matches!(why, ErrorKind::NotFound | ErrorKind::NotADirectory).then_some(entry)
    }

    /// The digest of a file that is listed and absent.
    pub(crate) fn digest(&self, path: &Path) -> Option<&Digest> {
        match self.entry(path)? {
            Entry::File(digest) => Some(digest),
            Entry::ThinArchive(_) => None,
        }
    }
}

impl subtarget_link::StandIns for DigestList {
    fn has(&self, path: &Path) -> bool {
        self.entry(path).is_some()
    }

    fn thin_archive(&self, path: &Path) -> Option<&[PathBuf]> {
        match self.entry(path)? {
            Entry::File(_) => None,
            Entry::ThinArchive(members) => Some(members),
        }
    }
}

/// Without symbolic links, as the working folder is.
fn folder_of(list: &Path) -> std::io::Result<PathBuf> {
    std::path::absolute(list)?.with_file_name("").canonicalize()
}

/// An absolute path without `.` and `..`. Its folders may be absent too, so none is looked at.
pub(crate) fn normal(path: &Path) -> PathBuf {
    let mut normal = PathBuf::with_capacity(path.as_os_str().len());
    for part in path.components() {
        match part {
            Component::ParentDir => drop(normal.pop()),
            part => normal.push(part),
        }
    }
    normal
}

#[cfg(test)]
mod tests {
    use subtarget_link::StandIns;

    use super::*;

    /// The list `/absent/list` as `working_folder` sees it. A digest's size is its line's number.
    fn list(working_folder: &str, paths: &[&str]) -> DigestList {
        let line = |(size, path)| format!("sha256:{:064}/{size}  {path}\n", 0);
        let text: String = (1..).zip(paths).map(line).collect();
        let mut list = DigestList {
            working_folder: working_folder.into(),
            ..DigestList::default()
        };
        let lines = Line::parse_all(text.as_bytes()).unwrap();
        list.add(&lines, Path::new("/absent"));
        list
    }

    fn line_for(list: &DigestList, path: &str) -> Option<i64> {
        Some(list.digest(Path::new(path))?.size_bytes)
    }

    #[test]
    fn the_last_line_wins_however_the_path_is_spelled() {
        let list = list("/absent", &["a.o", "x/b.o", "./a.o", "/absent/x/../c.o"]);
        assert_eq!(line_for(&list, "a.o"), Some(3));
        assert_eq!(line_for(&list, "/absent/y/../x//b.o"), Some(2));
        assert_eq!(line_for(&list, "./c.o"), Some(4));
        assert_eq!(line_for(&list, "b.o"), None);
    }

    #[test]
    fn a_recursive_build_is_found_from_each_of_its_folders_and_from_elsewhere() {
        let paths = ["util.o", "sub/./util.o", "sub/./only.o"];
        for top in ["/absent", "/absent-node"] {
            let list = list(top, &paths);
            assert_eq!(line_for(&list, "util.o"), Some(1));
            assert_eq!(line_for(&list, "sub/util.o"), Some(2));
            assert_eq!(line_for(&list, "only.o"), None);
        }
        let list = list("/absent/sub", &paths);
        assert_eq!(line_for(&list, "util.o"), Some(2));
        assert_eq!(line_for(&list, "../util.o"), Some(1));
    }

    #[test]
    fn the_working_folder_stands_for_the_top_of_each_build() {
        let paths = ["w1/./main.o", "/w2/./dot.o", "/w2/sub/./dot.o"];
        let list = list("/absent/node", &paths);
        assert_eq!(line_for(&list, "main.o"), Some(1));
        assert_eq!(line_for(&list, "dot.o"), Some(2));
        assert_eq!(line_for(&list, "sub/dot.o"), Some(3));
    }

    #[test]
    fn a_thin_archive_has_the_members_that_follow_its_last_line() {
        let paths = ["x/t.a(old.o)", "x/t.a", "x/t.a(../b.o)", "x/t.a(a.o)"];
        let list = list("/absent", &[&paths[..], &paths[2..], &["b.o"]].concat());
        let members = list.thin_archive(Path::new("x/t.a")).unwrap();
        assert_eq!(members, ["../b.o", "a.o"].map(PathBuf::from));
        assert_eq!(line_for(&list, "x/a.o"), Some(6));
        assert_eq!(line_for(&list, "x/../b.o"), Some(7));
    }

    #[test]
    fn a_file_that_is_present_has_no_stand_in() {
        let present = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
        assert_eq!(line_for(&list("/absent", &[present]), present), None);
    }
}
