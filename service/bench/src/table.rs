//! Figures, goals, and the Markdown table that holds them.

/// One line of the table.
pub(crate) struct Row {
    pub work: String,
    pub ours: String,
    /// What subtarget is compared with, and its figure.
    pub peer: String,
    pub result: String,
    pub goal: Option<Goal>,
}

/// What a row is meant to reach. A busy machine can miss it, so that fails nothing.
pub(crate) struct Goal {
    words: String,
    holds: bool,
}

impl Goal {
    pub(crate) fn new(words: impl Into<String>, holds: bool) -> Option<Self> {
        let words = words.into();
        Some(Self { words, holds })
    }
}

impl Row {
    /// The goal is to take `factor` times less CPU than the peer.
    pub(crate) fn less_cpu(work: String, peer: &str, [ours, theirs]: [f64; 2], factor: u8) -> Self {
        let ratio = theirs / ours;
        Self {
            work,
            ours: seconds(ours),
            peer: format!("{peer}: {}", seconds(theirs)),
            result: format!("{ratio:.1}× less CPU"),
            goal: Goal::new(format!("{factor}× less CPU"), ratio >= factor.into()),
        }
    }
}

pub(crate) fn render(groups: &[(String, Vec<Row>)]) -> String {
    let mut table = String::from("| Row | Work | subtarget | Beside | Result |\n");
    table += "| --- | --- | --- | --- | --- |\n";
    for (name, rows) in groups {
        for row in rows {
            let cells = [&row.work, &row.ours, &row.peer, &row.result];
            table += &format!("| `{name}` | {} |\n", cells.map(String::as_str).join(" | "));
        }
    }
    table
}

/// A line for each row that is short of its goal.
pub(crate) fn shortfalls(groups: &[(String, Vec<Row>)]) -> impl Iterator<Item = String> {
    groups.iter().flat_map(|(_, rows)| rows).filter_map(|row| {
        let goal = row.goal.as_ref().filter(|goal| !goal.holds)?;
        Some(format!("{}: the goal is {}", row.work, goal.words))
    })
}

/// The least value that `percent` of them do not exceed. There must be one.
pub(crate) fn percentile(mut values: Vec<f64>, percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent).div_ceil(100) - 1]
}

pub(crate) fn seconds(value: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let unit = units.into_iter().find(|(size, _)| value >= *size);
    let (size, unit) = unit.unwrap_or((1e-9, "ns"));
    let decimals = match value / size {
        ..10.0 => 2,
        ..100.0 => 1,
        _ => 0,
    };
    format!("{:.decimals$} {unit}", value / size)
}

pub(crate) fn megabytes(bytes: f64) -> String {
    format!("{:.1} MB", bytes / 1e6)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_go_by_nearest_rank() {
        for (count, percent, expected) in [(1, 50, 1), (5, 50, 3), (4, 50, 2), (200, 99, 198)] {
            let values = (1..=count).rev().map(f64::from).collect();
            assert_eq!(percentile(values, percent), f64::from(expected));
        }
    }
}
