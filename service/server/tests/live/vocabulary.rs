//! Names to draw from. The tools list them, so a name that subtarget's tables lack is drawn too.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::round::Round;

/// A command's standard output and error, kept for later rounds.
fn listing(round: &mut Round, line: &str) -> Arc<str> {
    static KEPT: Mutex<BTreeMap<(u32, String), Arc<str>>> = Mutex::new(BTreeMap::new());
    let mut kept = KEPT.lock().unwrap();
    let entry = kept.entry((round.release, line.to_owned()));
    let printed = entry.or_insert_with(|| {
        let ran = round.run(line);
        (ran.stdout + &ran.stderr).into()
    });
    printed.clone()
}

pub(crate) struct BackEnd {
    pub(crate) cpus: Vec<String>,
    pub(crate) features: Vec<String>,
}

impl BackEnd {
    pub(crate) fn of(round: &mut Round, triple: &str) -> Self {
        let help = listing(round, &format!("llvm-mc -triple={triple} -mcpu=help"));
        let names = |part: &str| {
            let rows = part.lines().filter_map(|line| line.split_once(" - "));
            rows.map(|(name, _)| name.trim().to_owned()).collect()
        };
        let (cpus, features) = help.split_once("Available features").unwrap();
        Self {
            cpus: names(cpus),
            features: names(features),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Extension {
    pub(crate) name: String,
    /// Such as `2p1`.
    pub(crate) version: String,
    pub(crate) is_experimental: bool,
}

pub(crate) struct Riscv {
    /// All but the bases `i` and `e`.
    pub(crate) extensions: Vec<Extension>,
    pub(crate) profiles: Vec<String>,
}

impl Riscv {
    pub(crate) fn of(round: &mut Round) -> Self {
        let help = listing(round, "clang --target=riscv64 --print-supported-extensions");
        let (mut extensions, mut profiles) = (Vec::new(), Vec::new());
        let mut is_experimental = false;
        for line in help.lines() {
            is_experimental |= line.starts_with("Experimental");
            let row = line.strip_prefix("    ").unwrap_or_default();
            match row.split_whitespace().collect::<Vec<_>>()[..] {
                [] | ["Name" | "i" | "e", ..] => {}
                [profile] => profiles.push(profile.to_owned()),
                [name, version, ..] => extensions.push(Extension {
                    name: name.to_owned(),
                    version: version.replace('.', "p"),
                    is_experimental,
                }),
            }
        }
        Self {
            extensions,
            profiles,
        }
    }

    /// A few extensions, with the common ones more often than their number would give.
    pub(crate) fn pick_extensions(&self, round: &mut Round, most: usize) -> Vec<Extension> {
        let is_common = |each: &Extension| each.name.len() == 1 || each.name.starts_with("zc");
        let (common, rare): (Vec<_>, Vec<_>) = self.extensions.iter().cloned().partition(is_common);
        let mut picked = round.pick_some(&common, most);
        picked.extend(round.pick_some(&rare, most));
        picked
    }
}

impl Extension {
    /// As `-march` takes it.
    pub(crate) fn spelled(&self, with_version: bool) -> String {
        match with_version || self.is_experimental {
            true => format!("{}{}", self.name, self.version),
            false => self.name.clone(),
        }
    }
}
