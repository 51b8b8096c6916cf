//! A small volume, which takes the right to mount.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

pub struct Tmpfs(PathBuf);

impl Tmpfs {
    pub fn mount(dir: &Path, bytes: u64) -> Tmpfs {
        fs::create_dir_all(dir).unwrap();
        let options = format!("size={bytes}");
        let mount = Command::new("mount")
            .args(["-t", "tmpfs", "-o", &options, "tmpfs"])
            .arg(dir)
            .status();
        assert!(mount.unwrap().success());
        Tmpfs(dir.to_owned())
    }

    /// Takes all the free space, until the returned file is dropped.
    pub fn fill(&self) -> fs::File {
        let mut ballast = tempfile::tempfile_in(&self.0).unwrap();
        while ballast.write_all(&[1; 4096]).is_ok() {}
        ballast
    }
}

impl Drop for Tmpfs {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}
