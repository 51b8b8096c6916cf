//! The linkers to compare with.

use std::collections::BTreeMap;
use std::env;
use std::process::Command;
use std::sync::Mutex;

use subtarget_proto::v1::Linker;

use crate::round::Round;

#[derive(Clone)]
pub(crate) struct Program {
    /// The program, with the options that keep it to one thread and one process.
    pub(crate) command: String,
    pub(crate) linker: Linker,
    pub(crate) version: String,
}

impl Program {
    /// GNU ld for `triple`, mold, and the round's ld.lld. `SUBTARGET_LIVE_LINKERS` adds further
    /// programs, separated by commas; a GNU ld among them must have its machine in its name.
    pub(crate) fn all(round: &Round, triple: &str) -> Vec<Self> {
        let machine = triple.split('-').next().unwrap();
        let further = env::var("SUBTARGET_LIVE_LINKERS").unwrap_or_default();
        let usual = format!("{triple}-ld.bfd,mold,ld.lld-{}", round.release);
        let names = usual.split(',').chain(further.split_terminator(','));
        let programs = names.map(Self::named);
        let fits = |it: &Self| it.linker != Linker::Gnu || it.command.contains(machine);
        programs.filter(fits).collect()
    }

    fn named(name: &str) -> Self {
        static KNOWN: Mutex<BTreeMap<String, Program>> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock().unwrap();
        let entry = known.entry(name.to_owned());
        entry.or_insert_with(|| Self::ask(name)).clone()
    }

    fn ask(name: &str) -> Self {
        let output = Command::new(name).arg("--version").output();
        let output = output.unwrap_or_else(|error| panic!("cannot run {name}: {error}"));
        let banner = String::from_utf8(output.stdout).unwrap();
        let (linker, options) = match &banner {
            _ if banner.starts_with("mold") => (Linker::Mold, "--no-fork --no-threads"),
            _ if banner.contains("LLD") => (Linker::Lld, "--threads=1"),
            _ => (Linker::Gnu, ""),
        };
        let mut words = banner.split_whitespace();
        let version = words.find(|word| word.starts_with(|first: char| first.is_ascii_digit()));
        Self {
            command: format!("{name} {options}"),
            linker,
            version: version.unwrap().to_owned(),
        }
    }
}
