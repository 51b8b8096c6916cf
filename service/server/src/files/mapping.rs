//! A mapped file that may shrink while it is read, as when a compiler writes it again.
//!
//! The kernel answers a read past the new end with SIGBUS. The handler here puts a page of zeros
//! there instead, and [`Mapping::verify`] then refuses whatever was made of the bytes.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::fs::{File, Metadata};
use std::ops::Deref;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::{io, mem, ptr};

use memmap2::Mmap;

/// How many mappings exist. Without any, a fault is none of ours.
static MAPPINGS: AtomicUsize = AtomicUsize::new(0);
/// The address of the last fault that no mapping has owned up to, or 0.
static FAULT: AtomicUsize = AtomicUsize::new(0);
/// The page size, and the action that the handler replaced.
static INSTALLED: OnceLock<(usize, libc::sigaction)> = OnceLock::new();

pub(super) struct Mapping {
    map: Mmap,
    file: File,
    opened: Metadata,
}

impl Mapping {
    /// `opened` is the file's metadata from before any of it was read.
    pub(super) fn new(file: File, opened: Metadata) -> io::Result<Self> {
        INSTALLED.get_or_init(install);
        // SAFETY: readers treat the bytes as untrusted, and a file that changed fails `verify`.
        let map = unsafe { Mmap::map(&file)? };
        MAPPINGS.fetch_add(1, SeqCst);
        Ok(Self { map, file, opened })
    }

    /// Fails unless the bytes that were read so far were the file's.
    pub(super) fn verify(&self) -> io::Result<()> {
        let (fault, range) = (FAULT.load(SeqCst), self.map.as_ptr_range());
        let has_faulted = (range.start.addr()..range.end.addr()).contains(&fault);
        if has_faulted {
            let _ = FAULT.compare_exchange(fault, 0, SeqCst, SeqCst);
        }
        let state = |metadata: &Metadata| (metadata.len(), metadata.modified().ok());
        match has_faulted || state(&self.file.metadata()?) != state(&self.opened) {
            true => Err(changed()),
            false => Ok(()),
        }
    }
}

pub(super) fn changed() -> io::Error {
    io::Error::other("it changed while it was read")
}

impl Deref for Mapping {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.map
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        MAPPINGS.fetch_sub(1, SeqCst);
    }
}

fn install() -> (usize, libc::sigaction) {
    // SAFETY: all zeros is a valid `sigaction`, and the handler has the form that SA_SIGINFO asks.
    unsafe {
        let [mut action, mut previous]: [libc::sigaction; 2] = mem::zeroed();
        action.sa_sigaction = on_bus_error as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, &action, &mut previous);
        (libc::sysconf(libc::_SC_PAGESIZE) as usize, previous)
    }
}

extern "C" fn on_bus_error(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    let Some((page_size, previous)) = INSTALLED.get() else {
        return;
    };
    // SAFETY: the kernel passes a valid `info`. The page that is replaced has just proved
    // unreadable, so no data is lost, and both calls are plain system calls.
    unsafe {
        let address = (*info).si_addr();
        let page = address.map_addr(|at| at & !(page_size - 1));
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
        if (*info).si_code == libc::BUS_ADRERR
            && MAPPINGS.load(SeqCst) > 0
            && libc::mmap(page, *page_size, libc::PROT_READ, flags, -1, 0) == page
        {
            FAULT.store(address.addr(), SeqCst);
        } else {
            // The instruction runs again, and its fault then takes the usual course.
            libc::sigaction(libc::SIGBUS, previous, ptr::null_mut());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_file_that_shrinks_under_its_mapping_is_an_error() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&vec![1; 1 << 20]).unwrap();
        let mapping = Mapping::new(file.try_clone().unwrap(), file.metadata().unwrap()).unwrap();
        let ones = || {
            std::hint::black_box(&*mapping)
                .iter()
                .filter(|it| **it == 1)
                .count()
        };
        assert_eq!(ones(), 1 << 20);
        mapping.verify().unwrap();

        file.set_len(100).unwrap();
        assert_eq!(ones(), 100);
        let error = mapping.verify().unwrap_err();
        assert_eq!(error.to_string(), "it changed while it was read");
    }
}
