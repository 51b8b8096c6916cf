//! IR text, which is whatever has no magic number, and the rules on what it says.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| subtarget_fuzz::check_file(bytes));
