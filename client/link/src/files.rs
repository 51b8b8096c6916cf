//! The command's view of the file system, and how a linker takes each file.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use memmap2::Mmap;
use object::read::archive::ArchiveFile;
use subtarget_readers::{ElfHeader, ElfKind, Format, decode_text};
use subtarget_rules::arch::Machine;

use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::script;
use crate::stand_ins::StandIns;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// An ELF object has a header; bitcode has none.
    Object(Option<ElfHeader>),
    SharedLibrary(ElfHeader),
    Archive,
    ThinArchive,
    Script,
    /// The readers will accept it, as they do IR text, or refuse it.
    Other,
}

impl Kind {
    pub(crate) fn of(path: &Path) -> Result<Self> {
        // A pipe can be opened and read only once, which is for the readers to do.
        if is_pipe(path) {
            return Ok(Self::Other);
        }
        let mut head = [0; 2048];
        let length = File::open(path).and_then(|mut file| file.read(&mut head));
        let head = &head[..length.map_err(|error| Error::in_file(path, error))?];
        Ok(match (Format::of(head), ElfHeader::parse(head)) {
            (_, Some(header)) if header.kind == ElfKind::Shared => Self::SharedLibrary(header),
            (Format::Archive, _) => Self::Archive,
            (Format::ThinArchive, _) => Self::ThinArchive,
            (format, header) if format.is_archive_member() => Self::Object(header),
            _ if script::is_script(&decode_text(head)) => Self::Script,
            _ => Self::Other,
        })
    }

    /// The rules tell what a stand-in is, unless it is a thin archive.
    pub(crate) fn among(stand_ins: &dyn StandIns, path: &Path) -> Result<Self> {
        match stand_ins.has(path) {
            true if stand_ins.thin_archive(path).is_some() => Ok(Self::ThinArchive),
            true => Ok(Self::Other),
            false => Self::of(path),
        }
    }

    pub(crate) fn elf_header(self) -> Option<ElfHeader> {
        match self {
            Self::Object(header) => header,
            Self::SharedLibrary(header) => Some(header),
            _ => None,
        }
    }
}

pub(crate) struct Files<'a> {
    pub(crate) environment: &'a Environment,
    pub(crate) stand_ins: &'a dyn StandIns,
    pub(crate) will_run: bool,
}

impl Files<'_> {
    pub(crate) fn exists(&self, path: &Path) -> bool {
        path.metadata().is_ok_and(|file| !file.is_dir()) || self.stand_ins.has(path)
    }

    /// Whether reading the file would take its bytes away from the command.
    pub(crate) fn must_leave(&self, path: &Path) -> bool {
        self.will_run && (path == Path::new("-") || is_pipe(path))
    }

    pub(crate) fn kind(&self, path: &Path) -> Result<Kind> {
        Kind::among(self.stand_ins, path)
    }
}

/// A terminal and a socket count as pipes, since their bytes too are gone once read.
pub fn is_pipe(path: &Path) -> bool {
    let is_stream =
        |kind: std::fs::FileType| kind.is_fifo() || kind.is_socket() || kind.is_char_device();
    path.metadata()
        .is_ok_and(|file| is_stream(file.file_type()))
        && path != Path::new("/dev/null")
}

/// A large file of which only a few pages will be read.
pub(crate) fn map(path: &Path) -> Option<Mmap> {
    let file = path.is_file().then(|| File::open(path))?.ok()?;
    // SAFETY: the parsers treat the bytes as untrusted. As with any linker, the file must not be
    // rewritten while it is read.
    #[allow(unsafe_code)]
    unsafe { Mmap::map(&file) }.ok()
}

/// The header by which linkers tell which machine an archive is for: that of its first object.
pub(crate) fn first_member_header(archive: &Path) -> Option<ElfHeader> {
    let bytes = map(archive)?;
    let mut members = ArchiveFile::parse(&*bytes).ok()?.members();
    ElfHeader::parse(members.next()?.ok()?.data(&*bytes).ok()?)
}

/// The name of an archive's first member that is neither an object nor bitcode.
pub(crate) fn first_stray_member(archive: &Path) -> Option<String> {
    let bytes = map(archive)?;
    let mut members = ArchiveFile::parse(&*bytes)
        .ok()?
        .members()
        .map_while(Result::ok);
    let is_stray = |data: &[u8]| !Format::of(data).is_archive_member();
    let stray = members.find(|member| member.data(&*bytes).is_ok_and(is_stray))?;
    Some(String::from_utf8_lossy(stray.name()).into_owned())
}

pub(crate) fn machine_of(header: ElfHeader) -> Machine<'static> {
    Machine::Elf {
        number: header.machine,
        is_64_bit: header.is_64_bit,
        is_big_endian: header.is_big_endian,
    }
}
