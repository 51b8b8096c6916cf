//! Reads what a compiler driver prints for `-###`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::response_file::{self, SyntaxError};

/// A program and its arguments.
pub(crate) type Job = Vec<Vec<u8>>;

#[derive(Debug, Default)]
pub struct DryRun {
    pub(crate) jobs: Vec<Job>,
    /// The other lines.
    remarks: Vec<Vec<u8>>,
}

impl DryRun {
    pub fn parse(mut text: &[u8]) -> Result<Self, SyntaxError> {
        let mut run = Self::default();
        while !text.is_empty() {
            let (line, rest) = text.split_at(line_length(text));
            if line.starts_with(b" ") {
                run.jobs.push(response_file::split(line)?);
            } else {
                run.remarks.push(line.to_vec());
            }
            text = rest.get(1..).unwrap_or_default();
        }
        Ok(run)
    }

    /// The rest of the first remark that begins with `label`.
    pub(crate) fn remark(&self, label: &str) -> Option<&OsStr> {
        let mut remarks = self.remarks.iter();
        let rest = remarks.find_map(|remark| remark.strip_prefix(label.as_bytes()));
        rest.map(OsStr::from_bytes)
    }

    /// The triple that the driver builds for; empty if it does not say.
    pub fn target(&self) -> String {
        self.remark("Target: ")
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    /// The value of an option with which GCC was configured, such as `--target=`.
    pub(crate) fn configured(&self, option: &str) -> Option<&str> {
        let mut options = self.remark("Configured with: ")?.to_str()?.split(' ');
        options.find_map(|word| word.strip_prefix(option))
    }

    /// "22.1.8" for `compiler` "clang" and the remark "Debian clang version 22.1.8 (1)".
    pub(crate) fn version_of(&self, compiler: &str) -> Option<&str> {
        let label = format!("{compiler} version ");
        let mut remarks = self
            .remarks
            .iter()
            .flat_map(|remark| str::from_utf8(remark));
        remarks.find_map(|remark| remark.split_once(&label)?.1.split(' ').next())
    }

    pub(crate) fn errors(&self) -> impl Iterator<Item = String> {
        let remarks = self
            .remarks
            .iter()
            .map(|line| String::from_utf8_lossy(line));
        let errors = remarks.filter(|remark| remark.contains("error:"));
        errors.map(String::from)
    }
}

/// A job quotes its arguments as C does, and GCC's list of options as a shell does. Either may hold
/// a newline.
fn line_length(text: &[u8]) -> usize {
    let quote = match text {
        [b' ', ..] => Some(b'"'),
        _ => text.starts_with(b"COLLECT_GCC_OPTIONS=").then_some(b'\''),
    };
    let (mut is_quoted, mut is_escaped) = (false, false);
    let end = text.iter().position(|&byte| {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' if quote.is_some() => is_escaped = !is_quoted || quote == Some(b'"'),
            b'\n' => return !is_quoted,
            _ => is_quoted ^= Some(byte) == quote,
        }
        false
    });
    end.unwrap_or(text.len())
}

#[cfg(test)]
mod tests {
    use super::DryRun;

    #[test]
    fn a_quoted_newline_ends_no_line() {
        let text = "gcc version 12.2.0 (it's Debian's \"own)\n\
            COLLECT_GCC_OPTIONS='-D' 'A=it'\\''s\n b\\'\n cc1 \"A=\\\"a\n b\" m.c\n ld m.o\n";
        let run = DryRun::parse(text.as_bytes()).unwrap();
        let jobs = Vec::from_iter(run.jobs.iter().map(|job| job.join(&b'|')));
        assert_eq!(jobs, [&b"cc1|A=\"a\n b|m.c"[..], b"ld|m.o"]);
        assert_eq!(run.version_of("gcc"), Some("12.2.0"));
    }
}
