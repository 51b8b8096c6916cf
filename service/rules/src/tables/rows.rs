//! The lines of a generated table that hold for one release.

/// A line reads `KIND NAME RELEASES VALUE…`, and a name may have several. They are sorted.
pub(crate) struct Rows(Vec<Row>);

struct Row {
    kind: &'static str,
    name: &'static str,
    values: &'static str,
}

impl Rows {
    pub(super) fn new(table: &'static str, major: u32) -> Self {
        let major = major.to_string();
        let rows = table.lines().skip(1).filter_map(|line| {
            let mut fields = line.splitn(4, ' ');
            let (kind, name, releases) = (fields.next()?, fields.next()?, fields.next()?);
            let values = fields.next().unwrap_or_default();
            releases
                .contains(&major)
                .then_some(Row { kind, name, values })
        });
        Self(rows.collect())
    }

    /// Each name of a kind once, sorted bytewise.
    pub(crate) fn names(&self, kind: &'static str) -> impl Iterator<Item = &'static str> {
        let start = self.0.partition_point(|row| row.kind < kind);
        let namesakes = self.0[start..].chunk_by(|a, b| (a.kind, a.name) == (b.kind, b.name));
        let of_kind = namesakes.take_while(move |rows| rows[0].kind == kind);
        of_kind.map(|rows| rows[0].name)
    }

    fn find(&self, kind: &str, name: &str) -> &[Row] {
        let start = self
            .0
            .partition_point(|row| (row.kind, row.name) < (kind, name));
        let rest = &self.0[start..];
        let own = rest
            .iter()
            .take_while(|row| (row.kind, row.name) == (kind, name));
        &rest[..own.count()]
    }

    pub(crate) fn has(&self, kind: &str, name: &str) -> bool {
        !self.find(kind, name).is_empty()
    }

    /// In no particular order.
    pub(crate) fn values<'r>(
        &'r self,
        kind: &str,
        name: &str,
    ) -> impl Iterator<Item = &'static str> + use<'r> {
        let rows = self.find(kind, name).iter();
        rows.flat_map(|row| row.values.split_ascii_whitespace())
    }

    /// For a kind whose names have one value each.
    pub(crate) fn value(&self, kind: &str, name: &str) -> Option<&'static str> {
        self.values(kind, name).next()
    }
}
