//! The step from format 1 to format 2.
//!
//! Each old generation is cut into slices, and each slice becomes a generation of format 2. The
//! last slice goes first, and the old `values` file is cut short behind it, so the step needs
//! room for one slice only. Slices depend on nothing but the old sled database, which stays
//! unchanged to the end, so a second run skips those that exist and goes on.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    os::unix::fs::FileExt,
    path::Path,
};

use crate::{
    database,
    fault::{Fault, contain},
    files,
    format_2::{self, FileHeader, RecordHeader},
};

const GENERATION_PREFIX: &str = "generation-";
const SLED_SEGMENT_BYTES: usize = 128 << 10;
const SLED_CACHE_BYTES: u64 = 1 << 20;
const SLED_KEY_LEN: usize = 20;
const INLINE: u8 = 0;
const IN_VALUES_FILE: u8 = 1;

const SLICES: u64 = 32;
const MIN_SLICE_BYTES: u64 = 32 << 10;
const MAX_SLICE_BYTES: u64 = 1 << 30;
/// Slice S of generation N becomes generation `N * NUMBER_STRIDE + S`, which keeps their order.
const NUMBER_STRIDE: u64 = 10_000;
const UNFINISHED_SLICE: &str = "migrating";

pub(crate) fn migrate(dir: &Path) -> io::Result<()> {
    let trash = dir.join("trash");
    for leftover in [&trash, &dir.join("damaged"), &dir.join(UNFINISHED_SLICE)] {
        files::remove(leftover)?;
    }
    let parse = |name: &str| {
        Some(
            name.strip_prefix(GENERATION_PREFIX)?
                .parse::<u32>()
                .ok()?
                .into(),
        )
    };
    for number in files::numbered(dir, parse)? {
        let old = dir.join(format!("{GENERATION_PREFIX}{number}"));
        tracing::info!(?old, "migrating a generation to store format 2");
        let mut contents = Contents::default();
        match contents.read(&old) {
            Ok(()) => {}
            Err(Fault::Damage(cause)) => {
                tracing::error!(
                    ?old,
                    cause,
                    "a generation is damaged; migrating what is left of it"
                );
            }
            Err(fault) => return Err(io::Error::other(fault)),
        }
        if !(contents.long.is_empty() && contents.short.is_empty()) {
            contents.carry(&files::open_private(&old.join("values"))?, dir, number)?;
        }
        // Renaming comes first, so that a crash leaves no half of a generation.
        fs::rename(&old, &trash)?;
        files::remove(&trash)?;
    }
    Ok(())
}

/// Where a value is: in the old `values` file, or in the short values that are taken to follow it.
#[derive(Clone, Copy)]
struct Span {
    header: RecordHeader,
    start: u64,
}

impl Span {
    fn end(&self) -> u64 {
        self.start.saturating_add(self.header.value_len.into())
    }
}

/// What one old generation's sled database says.
#[derive(Default)]
struct Contents {
    long: Vec<Span>,
    short: Vec<Span>,
    short_bytes: Vec<u8>,
}

impl Contents {
    fn read(&mut self, generation: &Path) -> Result<(), Fault> {
        contain(|| {
            let db = database::open(generation, SLED_SEGMENT_BYTES, SLED_CACHE_BYTES)?;
            for pair in db.iter() {
                let (key, record) = pair?;
                if key.len() == SLED_KEY_LEN {
                    let malformed = || Fault::Damage("a record points at no value".into());
                    self.add(&key, &record).ok_or_else(malformed)?;
                }
            }
            Ok(())
        })
    }

    fn add(&mut self, key: &[u8], record: &[u8]) -> Option<()> {
        let span = |start, len: u64| {
            let (key, value_len) = (*key.first_chunk()?, len.try_into().ok()?);
            let header = RecordHeader { key, value_len };
            Some(Span { header, start })
        };
        match record.split_first()? {
            (&INLINE, value) => {
                let start = self.short_bytes.len() as u64;
                self.short.push(span(start, value.len() as u64)?);
                self.short_bytes.extend(value);
            }
            (&IN_VALUES_FILE, words) => {
                let [start, len] = words.as_chunks().0.first_chunk()?.map(u64::from_le_bytes);
                self.long.push(span(start, len)?);
            }
            _ => return None,
        }
        Some(())
    }

    fn carry(self, values: &File, dir: &Path, old_number: u64) -> io::Result<()> {
        let mut spans = self.long;
        spans.sort_unstable_by_key(|span| span.start);
        let source = Source {
            values,
            short_start: spans.last().map_or(0, Span::end),
            short_bytes: &self.short_bytes,
        };
        spans.extend(self.short.into_iter().map(|span| Span {
            start: source.short_start.saturating_add(span.start),
            ..span
        }));
        let total = spans.last().map_or(0, Span::end);
        let slice_bytes = (total / SLICES).clamp(MIN_SLICE_BYTES, MAX_SLICE_BYTES);
        let slice_of = |span: &Span| span.start / slice_bytes;
        for slice in spans.chunk_by(|a, b| slice_of(a) == slice_of(b)).rev() {
            let number = old_number * NUMBER_STRIDE + slice_of(&slice[0]);
            let path = format_2::generation_path(dir, number);
            if !path.exists() {
                let unfinished = dir.join(UNFINISHED_SLICE);
                source.write(slice, &files::open_private(&unfinished)?)?;
                fs::rename(unfinished, path)?;
            }
            files::sync_dir(dir)?;
            values.set_len(values.metadata()?.len().min(slice[0].start))?;
        }
        Ok(())
    }
}

struct Source<'a> {
    values: &'a File,
    short_start: u64,
    short_bytes: &'a [u8],
}

impl Source<'_> {
    fn write(&self, slice: &[Span], file: &File) -> io::Result<()> {
        let values_len = self.values.metadata()?.len();
        let mut out = BufWriter::with_capacity(1 << 20, file);
        let mut committed = FileHeader::LEN as u64;
        out.write_all(&[0; FileHeader::LEN])?;
        for span in slice {
            let mut value = Vec::new();
            let len = span.header.value_len as usize;
            if let Some(start) = span.start.checked_sub(self.short_start) {
                value.extend(&self.short_bytes[start as usize..][..len]);
            } else if span.end() <= values_len {
                value.resize(len, 0);
                self.values.read_exact_at(&mut value, span.start)?;
            } else {
                // After a power failure, sled may know of values that never reached the file.
                continue;
            }
            out.write_all(&span.header.encode())?;
            out.write_all(&value)?;
            committed += span.header.record_len();
        }
        out.flush()?;
        file.write_all_at(&FileHeader { committed }.encode(), 0)?;
        file.sync_all()
    }
}
