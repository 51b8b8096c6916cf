//! The lines of a generated table that hold for one release.

/// A line reads `KIND NAME RELEASES VALUE…`, and a name may have several. They are sorted.
pub(super) struct Row {
    kind: &'static str,
    name: &'static str,
    releases: &'static str,
    values: &'static str,
}

impl Row {
    pub(super) fn all(table: &'static str) -> Vec<Self> {
        let field = |line: &'static str| {
            let end = line.bytes().position(|byte| byte == b' ');
            end.map_or((line, ""), |end| (&line[..end], &line[end + 1..]))
        };
        let rows = table.lines().skip(1).map(|line| {
            let (kind, rest) = field(line);
            let (name, rest) = field(rest);
            let (releases, values) = field(rest);
            Self {
                kind,
                name,
                releases,
                values,
            }
        });
        rows.collect()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Rows {
    all: &'static [Row],
    /// The two digits of the major version.
    release: [u8; 2],
}

impl Rows {
    pub(super) fn new(all: &'static [Row], major: u32) -> Self {
        let release = [major / 10, major % 10].map(|digit| b'0' + digit as u8);
        Self { all, release }
    }

    fn holds(self, row: &Row) -> bool {
        let mut releases = row.releases.as_bytes().chunks("22,".len());
        releases.any(|release| release.starts_with(&self.release))
    }

    /// Each name of a kind once, sorted bytewise, with its values.
    pub(crate) fn entries(
        self,
        kind: &'static str,
    ) -> impl Iterator<Item = (&'static str, impl Iterator<Item = &'static str>)> {
        let rest = &self.all[self.all.partition_point(|row| row.kind < kind)..];
        let of_kind = &rest[..rest.partition_point(|row| row.kind == kind)];
        let namesakes = of_kind.chunk_by(|a, b| a.name == b.name);
        let own = namesakes.filter(move |rows| rows.iter().any(|row| self.holds(row)));
        own.map(move |rows| (rows[0].name, self.values_in(rows)))
    }

    pub(crate) fn names(self, kind: &'static str) -> impl Iterator<Item = &'static str> {
        self.entries(kind).map(|(name, _)| name)
    }

    fn find(self, kind: &str, name: &str) -> &'static [Row] {
        let key = |row: &Row| (row.kind, row.name);
        let rest = &self.all[self.all.partition_point(|row| key(row) < (kind, name))..];
        let own = rest.iter().take_while(|row| key(row) == (kind, name));
        &rest[..own.count()]
    }

    fn values_in(self, rows: &'static [Row]) -> impl Iterator<Item = &'static str> {
        let own = rows.iter().filter(move |row| self.holds(row));
        own.flat_map(|row| row.values.split_ascii_whitespace())
    }

    pub(crate) fn has(self, kind: &str, name: &str) -> bool {
        self.find(kind, name).iter().any(|row| self.holds(row))
    }

    /// In no particular order.
    pub(crate) fn values(
        self,
        kind: &str,
        name: &str,
    ) -> impl Iterator<Item = &'static str> + use<> {
        self.values_in(self.find(kind, name))
    }

    /// For a kind whose names have one value each.
    pub(crate) fn value(self, kind: &str, name: &str) -> Option<&'static str> {
        self.values(kind, name).next()
    }
}
