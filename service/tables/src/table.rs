//! One table for all releases, so that what they share is written once.
//!
//! A line reads `KIND NAME RELEASES VALUE…`. A name's values in a release are those of all its
//! lines that list the release.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::Result;
use crate::probe::Row;

const LINE_WIDTH: usize = 160;
/// Stands for the name itself, which may have no values.
const PRESENT: &str = "";

type Releases = BTreeSet<u32>;

/// For each kind and name, the releases that have each value.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Table(BTreeMap<(String, String), BTreeMap<String, Releases>>);

impl Table {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let mut table = Self::default();
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            let [kind, name, releases, values @ ..] = &Vec::from_iter(line.split(' '))[..] else {
                return Err(format!("{line:?} is no row").into());
            };
            for release in releases.split(',') {
                table.add(release.parse()?, kind, name, values.iter().copied());
            }
        }
        Ok(table)
    }

    fn add<'a>(
        &mut self,
        release: u32,
        kind: &str,
        name: &str,
        values: impl Iterator<Item = &'a str>,
    ) {
        let held = self
            .0
            .entry((kind.to_owned(), name.to_owned()))
            .or_default();
        for value in values.chain([PRESENT]) {
            held.entry(value.to_owned()).or_default().insert(release);
        }
    }

    pub(crate) fn replace<'a>(&mut self, release: u32, rows: impl Iterator<Item = &'a Row>) {
        self.0.retain(|_, values| {
            values.retain(|_, releases| {
                releases.remove(&release);
                !releases.is_empty()
            });
            !values.is_empty()
        });
        for row in rows {
            self.add(
                release,
                &row.kind,
                &row.name,
                row.values.iter().map(String::as_str),
            );
        }
    }

    /// The size of the largest vocabulary of any release.
    pub(crate) fn most_names(&self) -> usize {
        let mut counts: BTreeMap<_, usize> = BTreeMap::new();
        let vocabularies = self
            .0
            .iter()
            .filter(|((kind, _), _)| kind == "feature" || kind == "extension");
        for ((kind, _), values) in vocabularies {
            for release in &values[PRESENT] {
                *counts.entry((kind, release)).or_default() += 1;
            }
        }
        counts.into_values().max().unwrap_or(0)
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for ((kind, name), values) in &self.0 {
            let mut groups: BTreeMap<Releases, Vec<&str>> = BTreeMap::new();
            let mut without_values = values[PRESENT].clone();
            for (value, releases) in values.iter().filter(|(value, _)| *value != PRESENT) {
                groups.entry(releases.clone()).or_default().push(value);
                without_values = &without_values - releases;
            }
            if !without_values.is_empty() {
                groups.insert(without_values, Vec::new());
            }
            for (releases, values) in groups {
                let releases = Vec::from_iter(releases.iter().map(u32::to_string)).join(",");
                let start = format!("{kind} {name} {releases}");
                let mut line = start.clone();
                for value in values {
                    if line.len() > start.len() && line.len() + value.len() >= LINE_WIDTH {
                        writeln!(f, "{}", std::mem::replace(&mut line, start.clone()))?;
                    }
                    line.extend([" ", value]);
                }
                writeln!(f, "{line}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::{Row, Table};

    #[test]
    fn replacing_a_release_leaves_the_others() {
        let mut table =
            Table::parse("feature a 18,19 b c\nfeature b 18,19\nfeature c 19\n").unwrap();
        let row = Row::parse("x86\tfeature\ta\tb\td").unwrap();
        table.replace(19, [&row].into_iter());
        let expected = "feature a 18 c\nfeature a 18,19 b\nfeature a 19 d\nfeature b 18\n";
        assert_eq!(table.to_string(), expected);
        assert_eq!(Table::parse(expected).unwrap(), table);
    }
}
