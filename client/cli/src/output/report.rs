//! Output for people: a verdict, fields, tables and diagnostics.

use std::cmp::Reverse;

use anstyle::{AnsiColor, Style};
use subtarget_proto::text::escape;
use subtarget_proto::v1::Diagnostic;
use subtarget_proto::v1::diagnostic::Severity;

use crate::failure::{Failure, Verdict};

const PLAIN: Style = Style::new();
const STRONG: Style = Style::new().bold();
const FAINT: Style = Style::new().dimmed();
const GOOD: Style = AnsiColor::Green.on_default().bold();
const ERROR: Style = AnsiColor::Red.on_default().bold();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();
const NOTE: Style = AnsiColor::Cyan.on_default().bold();

const MAX_ROWS: usize = 12;
const MAX_DIAGNOSTICS: usize = 8;
const MAX_NOTES: usize = 4;
/// In bytes; a list always shows its first entry.
const MAX_LIST: usize = 72;
/// A longer cell shifts the rest of its own row and leaves the others alone.
const MAX_COLUMN: usize = 80;

pub(crate) struct Report {
    text: String,
    colour: bool,
    all: bool,
    is_cut: bool,
}

impl Report {
    pub(super) fn new(colour: bool, all: bool) -> Self {
        Self {
            text: String::new(),
            colour,
            all,
            is_cut: false,
        }
    }

    pub(super) fn finish(mut self) -> String {
        if self.is_cut {
            self.gap();
            self.put(&[(FAINT, "Some lists are cut short; --all shows everything.")]);
        }
        self.text
    }

    pub(crate) fn shows_all(&self) -> bool {
        self.all
    }

    pub(crate) fn line(&mut self, text: &str) {
        self.put(&[(PLAIN, text)]);
    }

    pub(crate) fn heading(&mut self, text: &str) {
        self.gap();
        self.put(&[(STRONG, text)]);
    }

    pub(crate) fn verdict(&mut self, verdict: Verdict, word: &str, detail: &str) {
        let style = if verdict == Verdict::Sound {
            GOOD
        } else {
            ERROR
        };
        self.put(&[(style, word), (STRONG, ": "), (STRONG, detail)]);
    }

    /// The verdict that `diagnostics` give, as "sound: no errors".
    pub(crate) fn soundness(&mut self, diagnostics: &[Diagnostic]) {
        let verdict = Verdict::of(diagnostics);
        let word = if verdict == Verdict::Sound {
            "sound"
        } else {
            "unsound"
        };
        self.verdict(verdict, word, &tally(diagnostics));
    }

    /// The verdict on files of which some part is not checked.
    pub(crate) fn no_fault_found(&mut self, diagnostics: &[Diagnostic], unchecked: &[String]) {
        let (tally, unchecked) = (tally(diagnostics), unchecked.join(", "));
        let detail = format!("{tally}; not checked: {unchecked}");
        self.verdict(Verdict::Sound, "no fault found", &detail);
    }

    pub(crate) fn warning(&mut self, message: &str) {
        self.put(&[(WARNING, "warning"), (STRONG, ": "), (STRONG, message)]);
    }

    pub(crate) fn failure(&mut self, failure: &Failure) {
        self.put(&[(ERROR, "error"), (STRONG, ": "), (STRONG, &failure.message)]);
        for note in &failure.notes {
            self.aside("note", note);
        }
    }

    /// Labelled values, less those that are empty.
    pub(crate) fn fields(&mut self, fields: &[(&str, &str)]) {
        let fields = || fields.iter().filter(|(_, value)| !value.is_empty());
        let width = fields().map(|(label, _)| label.len()).max().unwrap_or(0);
        for (label, value) in fields() {
            self.put(&[(FAINT, &format!("  {label:width$}  ")), (PLAIN, value)]);
        }
    }

    /// A table with a row for each of `items`, or nothing if there are none.
    pub(crate) fn table<T, const N: usize>(
        &mut self,
        headers: [&str; N],
        items: &[T],
        mut row: impl FnMut(&mut Self, &T) -> [String; N],
    ) {
        if items.is_empty() {
            return;
        }
        let shown = self.shown(items, MAX_ROWS);
        let mut rows = vec![headers.map(str::to_owned)];
        rows.extend(
            shown
                .iter()
                .map(|item| row(self, item).map(|cell| escape(&cell).into_owned())),
        );
        let widths: [usize; N] = std::array::from_fn(|column| {
            let widths = rows.iter().map(|row| row[column].chars().count());
            widths
                .filter(|&width| width <= MAX_COLUMN)
                .max()
                .unwrap_or(0)
        });

        self.gap();
        for (index, row) in rows.iter().enumerate() {
            let cells = row
                .iter()
                .zip(widths)
                .map(|(cell, width)| format!("  {cell:width$}"));
            self.put(&[(
                if index == 0 { FAINT } else { PLAIN },
                cells.collect::<String>().trim_end(),
            )]);
        }
        self.more("  ", items.len() - shown.len());
    }

    /// Describes each of `items`, up to `limit` of them.
    pub(crate) fn sections<T>(
        &mut self,
        items: &[T],
        limit: usize,
        mut describe: impl FnMut(&mut Self, &T),
    ) {
        let shown = self.shown(items, limit);
        for item in shown {
            describe(self, item);
        }
        if shown.len() < items.len() {
            self.gap();
            self.more("", items.len() - shown.len());
        }
    }

    /// "a, b, c and 9 more".
    pub(crate) fn list(&mut self, items: &[impl AsRef<str>]) -> String {
        let mut length = 0;
        let fitting = items.iter().take_while(|item| {
            length += item.as_ref().len() + 2;
            length <= MAX_LIST
        });
        let shown = self.shown(items, fitting.count().max(1));
        let list = shown
            .iter()
            .map(|item| match item.as_ref() {
                "" => "<unnamed>",
                name => name,
            })
            .collect::<Vec<_>>()
            .join(", ");
        match items.len() - shown.len() {
            0 => list,
            rest => format!("{list} and {rest} more"),
        }
    }

    /// A list of `key=value`, or of the bare key where the value is empty.
    pub(crate) fn attributes<'a>(
        &mut self,
        attributes: impl IntoIterator<Item = (&'a String, &'a String)>,
    ) -> String {
        let spell = |(key, value): (&String, &String)| {
            if value.is_empty() {
                key.clone()
            } else {
                format!("{key}={value}")
            }
        };
        self.list(&attributes.into_iter().map(spell).collect::<Vec<_>>())
    }

    /// The gravest come first.
    pub(crate) fn diagnostics(&mut self, diagnostics: &[Diagnostic]) {
        let mut sorted: Vec<&Diagnostic> = diagnostics.iter().collect();
        sorted.sort_by_key(|diagnostic| Reverse(diagnostic.severity));
        self.sections(&sorted, MAX_DIAGNOSTICS, |report, diagnostic| {
            report.gap();
            report.diagnostic(diagnostic);
        });
    }

    pub(crate) fn diagnostic(&mut self, diagnostic: &Diagnostic) {
        let (style, severity) = match diagnostic.severity() {
            Severity::Error => (ERROR, "error"),
            Severity::Warning => (WARNING, "warning"),
            Severity::Note | Severity::Unspecified => (NOTE, "note"),
        };
        let label = format!("{severity}[{}]", diagnostic.code);
        self.put(&[
            (style, &label),
            (STRONG, ": "),
            (STRONG, &diagnostic.message),
        ]);
        if !diagnostic.modules.is_empty() {
            let modules = self.list(&diagnostic.modules);
            self.put(&[(NOTE, "  --> "), (PLAIN, &modules)]);
        }
        let notes = self.shown(&diagnostic.notes, MAX_NOTES);
        for note in notes {
            self.aside("note", note);
        }
        self.more("    ", diagnostic.notes.len() - notes.len());
        if !diagnostic.help.is_empty() {
            self.aside("help", &diagnostic.help);
        }
    }

    /// The first `limit` of `items`. A single one more takes no more room than saying so.
    fn shown<'a, T>(&mut self, items: &'a [T], limit: usize) -> &'a [T] {
        if self.all || items.len() <= limit + 1 {
            return items;
        }
        self.is_cut = true;
        &items[..limit]
    }

    fn more(&mut self, indent: &str, hidden: usize) {
        if hidden > 0 {
            self.put(&[(FAINT, &format!("{indent}… and {hidden} more"))]);
        }
    }

    fn aside(&mut self, label: &str, text: &str) {
        self.put(&[
            (NOTE, "  = "),
            (STRONG, label),
            (PLAIN, ": "),
            (PLAIN, text),
        ]);
    }

    fn gap(&mut self) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
    }

    /// Adds a line. No text enters the report by another way.
    fn put(&mut self, parts: &[(Style, &str)]) {
        for &(style, text) in parts {
            let style = if self.colour { style } else { PLAIN };
            self.text += &format!("{style}{}{style:#}", escape(text));
        }
        self.text.push('\n');
    }
}

/// "2 errors, 1 warning", or "no errors".
pub(crate) fn tally(diagnostics: &[Diagnostic]) -> String {
    let number = |severity| {
        diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.severity() == severity)
            .count()
    };
    let errors = match number(Severity::Error) {
        0 => "no errors".to_owned(),
        errors => count(errors, "error"),
    };
    match number(Severity::Warning) {
        0 => errors,
        warnings => format!("{errors}, {}", count(warnings, "warning")),
    }
}

/// "1 file", "2 files".
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(all: bool, describe: impl FnOnce(&mut Report)) -> String {
        let mut report = Report::new(false, all);
        describe(&mut report);
        report.finish()
    }

    #[test]
    fn controls_are_spelled_out() {
        let text = render(false, |report| report.line("é\x1b[2J\n\u{9b}\u{202e}→"));
        assert_eq!(text, "é\\u{1b}[2J\\n\\u{9b}\\u{202e}→\n");
    }

    #[test]
    fn long_tables_are_cut_unless_all_is_asked_for() {
        let items: Vec<usize> = (0..40).collect();
        let table = |report: &mut Report| report.table(["N"], &items, |_, item| [item.to_string()]);
        assert!(render(false, table).contains("  11\n  … and 28 more\n\nSome lists are cut short"));
        assert!(render(true, table).ends_with("  38\n  39\n"));
    }

    #[test]
    fn long_lists_keep_their_first_entry() {
        let items = ["x".repeat(100), "b".to_owned(), "c".to_owned()];
        assert_eq!(
            Report::new(false, false).list(&items),
            format!("{} and 2 more", items[0])
        );
    }
}
