//! Replaces each file in a folder with its stored records: the seeds of `stored_value`.

use std::{env, fs, io};

use subtarget_readers::{Kinds, Reader};
use subtarget_rules::summary::to_bytes;

fn main() -> io::Result<()> {
    let folder = env::args_os().nth(1).expect("usage: records FOLDER");
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if let Ok(facts) = Reader::default().read(&fs::read(&path)?, Kinds::ALL) {
            fs::write(path, to_bytes(&subtarget_fuzz::Records::from(facts)))?;
        }
    }
    Ok(())
}
