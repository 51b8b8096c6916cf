//! One generation's file: records, end to end, each of which says its key and its length.

use std::{
    fs::File,
    io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom},
    os::unix::fs::{FileExt, MetadataExt},
    path::Path,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use subtarget_migrations::{
    fault::Fault,
    files,
    format_2::{self, FileHeader, KeyPrefix, RecordHeader},
};

const SCAN_BUFFER_BYTES: usize = 64 << 10;

pub(super) struct Log {
    pub(super) number: u64,
    file: File,
    len: AtomicU64,
}

/// A record whose header is sound.
#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    log: &'a Log,
    offset: u32,
    pub(super) header: RecordHeader,
}

impl Log {
    pub(super) fn open(dir: &Path, number: u64) -> io::Result<Log> {
        let file = files::open_private(&format_2::generation_path(dir, number))?;
        let len = file.metadata()?.len().into();
        Ok(Log { number, file, len })
    }

    pub(super) fn create(dir: &Path, number: u64) -> io::Result<Log> {
        let log = Log::open(dir, number)?;
        log.cut(FileHeader::LEN as u64)?;
        files::sync_dir(dir)?;
        Ok(log)
    }

    pub(super) fn len(&self) -> u64 {
        self.len.load(Relaxed)
    }

    /// False once somebody has removed the file or cut it short.
    pub(super) fn is_intact(&self) -> bool {
        let metadata = self.file.metadata();
        metadata.is_ok_and(|file| file.nlink() > 0 && file.len() >= self.len())
    }

    /// Shows `visit` each record up to the first that is not whole, and cuts the file there.
    /// False if that loses records that were committed.
    pub(super) fn recover(&self, mut visit: impl FnMut(&KeyPrefix, u32)) -> Result<bool, Fault> {
        let mut reader = BufReader::with_capacity(SCAN_BUFFER_BYTES, &self.file);
        reader.seek(SeekFrom::Start(0))?;
        let header = read_array(&mut reader)?.and_then(|bytes| FileHeader::decode(&bytes));
        let mut end = FileHeader::LEN as u64;
        while let Some(record) = read_array(&mut reader)?.and_then(|it| RecordHeader::decode(&it))
            && let Ok(offset) = u32::try_from(end)
            && end + record.record_len() <= self.len()
        {
            if record.key != RecordHeader::ERASED {
                visit(&record.key, offset);
            }
            reader.seek_relative(record.value_len.into())?;
            end += record.record_len();
        }
        // A crash may leave a new file without its header.
        let is_whole = header.map_or(self.len() <= FileHeader::LEN as u64, |header| {
            header.committed <= end
        });
        self.cut(end)?;
        Ok(is_whole)
    }

    fn cut(&self, len: u64) -> io::Result<()> {
        self.file.set_len(len)?;
        self.len.store(len, Relaxed);
        self.commit()
    }

    /// Returns the record's offset. Only one thread may append.
    pub(super) fn append(&self, key: &KeyPrefix, value: &[u8]) -> io::Result<u32> {
        let too_large = |_| io::Error::from(ErrorKind::FileTooLarge);
        let header = RecordHeader {
            key: *key,
            value_len: value.len().try_into().map_err(too_large)?,
        };
        let start = self.len();
        let offset = start.try_into().map_err(too_large)?;
        let write = || {
            self.file.write_all_at(&header.encode(), start)?;
            self.file
                .write_all_at(value, start + RecordHeader::LEN as u64)
        };
        // The remains of a value must never be taken for records.
        write().inspect_err(|_| drop(self.file.set_len(start)))?;
        self.len.store(start + header.record_len(), Relaxed);
        Ok(offset)
    }

    /// Makes everything so far survive the machine.
    pub(super) fn commit(&self) -> io::Result<()> {
        let committed = self.len();
        self.file.sync_data()?;
        self.file
            .write_all_at(&FileHeader { committed }.encode(), 0)
    }

    /// `None` if the header is damaged or cannot be read.
    pub(super) fn record_at(&self, offset: u32) -> Option<Record<'_>> {
        let mut bytes = [0; RecordHeader::LEN];
        self.file.read_exact_at(&mut bytes, offset.into()).ok()?;
        let header = RecordHeader::decode(&bytes)?;
        (u64::from(offset) + header.record_len() <= self.len()).then_some(Record {
            log: self,
            offset,
            header,
        })
    }
}

impl Record<'_> {
    pub(super) fn value(&self) -> Option<Vec<u8>> {
        let mut value = vec![0; self.header.value_len as usize];
        let start = u64::from(self.offset) + RecordHeader::LEN as u64;
        self.log.file.read_exact_at(&mut value, start).ok()?;
        Some(value)
    }

    /// No key finds the record afterwards. Its room comes back with the whole generation's.
    pub(super) fn erase(&self) -> io::Result<()> {
        let erased = RecordHeader {
            key: RecordHeader::ERASED,
            ..self.header
        };
        self.log
            .file
            .write_all_at(&erased.encode(), self.offset.into())
    }
}

/// `None` at the end of the file, and where the medium is damaged.
fn read_array<const N: usize>(reader: &mut impl Read) -> Result<Option<[u8; N]>, Fault> {
    let mut bytes = [0; N];
    match reader.read_exact(&mut bytes).map_err(Fault::from) {
        Ok(()) => Ok(Some(bytes)),
        Err(Fault::Damage(_)) => Ok(None),
        Err(fault) => Err(fault),
    }
}
