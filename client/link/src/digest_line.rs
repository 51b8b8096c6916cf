//! Digests as text, and one line of a list of them: `DIGEST  PATH`.
//!
//! As with sha256sum, a line whose path would not read back begins with a backslash, and has escapes.

use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use subtarget_proto::text::{filled_lines, is_unsafe};
use subtarget_proto::v1::Digest;
use subtarget_proto::v1::digest::Function;

use crate::nesting::as_path;

/// Ends the part of a path that leads to the folder in which a step ran.
pub const STEP_FOLDER_END: &str = "/./";
const PREFIXES: [(&str, Function); 2] =
    [("sha256:", Function::Sha256), ("blake3:", Function::Blake3)];
/// It holds a thin archive's path and its member's, each as long as Linux allows.
const LONGEST_NAME: usize = 2 * 4096;

/// Whether the text begins as a digest does.
pub fn is_meant_as_digest(text: &str) -> bool {
    PREFIXES.iter().any(|(prefix, _)| text.starts_with(prefix))
}

/// Reads `sha256:HASH/SIZE` or `blake3:HASH/SIZE`.
pub fn parse_digest(text: &str) -> Option<Digest> {
    let with_prefix = |(prefix, function)| Some((text.strip_prefix(prefix)?, function));
    let (rest, function) = PREFIXES.into_iter().find_map(with_prefix)?;
    let (hash, size) = rest.split_once('/')?;
    let is_hash = hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
    Some(Digest {
        size_bytes: size.parse().ok().filter(|&size| size >= 0 && is_hash)?,
        hash: hash.to_ascii_lowercase(),
        function: function.into(),
    })
}

fn spell_digest(digest: &Digest) -> String {
    let known = PREFIXES
        .into_iter()
        .find(|(_, function)| *function == digest.function());
    let (prefix, _) = known.unwrap_or(PREFIXES[0]);
    format!("{prefix}{}/{}", digest.hash, digest.size_bytes)
}

#[derive(Debug, PartialEq)]
pub struct Line {
    pub digest: Digest,
    pub path: PathBuf,
    /// Where `path` is a thin archive: the member that has the digest, relative to its folder.
    pub member: Option<PathBuf>,
}

fn find(text: &[u8], part: &str) -> Option<usize> {
    (text.windows(part.len())).position(|window| window == part.as_bytes())
}

impl Line {
    pub fn new(digest: Digest, file: &Path, thin_archive: Option<&Path>) -> Self {
        let within = |archive: &Path| {
            file.strip_prefix(archive.with_file_name(""))
                .unwrap_or(file)
        };
        Self {
            digest,
            path: thin_archive.unwrap_or(file).into(),
            member: thin_archive.map(|archive| within(archive).into()),
        }
    }

    /// Passes over blank lines and `#` comments. An error names its line.
    pub fn parse_all(text: &[u8]) -> Result<Vec<Self>, String> {
        let parse = |(number, line): (usize, _)| {
            Self::parse(line).map_err(|cause| format!("line {number}: {cause}"))
        };
        filled_lines(text).map(parse).collect()
    }

    fn parse(line: &[u8]) -> Result<Self, &'static str> {
        let escaped = line.strip_prefix(b"\\");
        let line = escaped.unwrap_or(line);
        let end = line.iter().position(u8::is_ascii_whitespace);
        let (digest, name) = line.split_at(end.unwrap_or(line.len()));
        let digest = parse_digest(&String::from_utf8_lossy(digest));
        let digest =
            digest.ok_or("expected sha256:HASH/SIZE or blake3:HASH/SIZE, and then a path")?;
        let name = match name.trim_ascii() {
            [] => return Err("a path must follow the digest"),
            name if escaped.is_some() => unescape(name).ok_or("the path has a malformed escape")?,
            name => name.to_vec(),
        };
        if name.contains(&0) || name.len() > LONGEST_NAME {
            return Err("no file can have this path");
        }
        let halves = name.strip_suffix(b")").and_then(|rest| {
            let (archive, member) = rest.split_at(find(rest, ".a(")? + ".a".len());
            Some((archive, Some(&member[1..])))
        });
        let (path, member) = halves.unwrap_or((&name, None));
        Ok(Self {
            digest,
            path: as_path(path).into(),
            member: member.map(|member| as_path(member).into()),
        })
    }

    /// Empty for the list's own folder.
    pub fn step_folder(&self) -> &Path {
        let path = self.path.as_os_str().as_bytes();
        as_path(&path[..find(path, STEP_FOLDER_END).unwrap_or(0)])
    }

    fn name(&self) -> Vec<u8> {
        let mut name = OsString::from(&self.path);
        if let Some(member) = &self.member {
            name.extend(["(".as_ref(), member.as_os_str(), ")".as_ref()]);
        }
        name.into_vec()
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (digest, name) = (spell_digest(&self.digest), self.name());
        let reads_back = |name: &&str| !name.contains(is_unsafe) && name.trim_ascii() == *name;
        if let Some(name) = str::from_utf8(&name).ok().filter(reads_back) {
            return write!(f, "{digest}  {name}");
        }
        write!(f, "\\{digest}  ")?;
        name.iter().try_for_each(|&byte| match byte {
            b'!'..=b'~' if byte != b'\\' => write!(f, "{}", char::from(byte)),
            _ => write!(f, "\\x{byte:02x}"),
        })
    }
}

/// Each escape is `\x` and two hex digits.
fn unescape(name: &[u8]) -> Option<Vec<u8>> {
    let mut pieces = name.split(|&byte| byte == b'\\');
    let mut plain = pieces.next()?.to_vec();
    for piece in pieces {
        let (digits, rest) = piece.strip_prefix(b"x")?.split_at_checked(2)?;
        plain.push(u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?);
        plain.extend(rest);
    }
    Some(plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest() -> String {
        format!("blake3:{}/5", "ab".repeat(32))
    }

    fn parse(text: &str) -> Result<Vec<Line>, String> {
        Line::parse_all(text.replace('D', &digest()).as_bytes())
    }

    #[test]
    fn lines_read_alike_however_they_were_typed() {
        let clean = parse("D  my dir/a b.o\nD  c\\d.o\n").unwrap();
        assert_eq!(clean[0].path, Path::new("my dir/a b.o"));
        assert_eq!(clean[1].path, Path::new("c\\d.o"));
        for typed in [
            "D  my dir/a b.o\r\n\r\n \r\nD  c\\d.o",
            "# nightly\rD  my dir/a b.o\rD  c\\d.o\r",
            "# nightly\n  D\tmy dir/a b.o \nD c\\d.o\n\n",
        ] {
            assert_eq!(parse(typed).unwrap(), clean);
        }
    }

    #[test]
    fn a_malformed_line_is_named_by_number() {
        for (line, cause) in [
            ("a.o", "expected sha256:"),
            ("a.o  D", "expected sha256:"),
            ("sha256:12/5  a.o", "expected sha256:"),
            ("Da.o", "expected sha256:"),
            ("D  ", "a path must follow"),
            ("D  a\0.o", "no file can have"),
            ("\\D  a\\x2", "the path has a malformed escape"),
        ] {
            let error = parse(&format!("D  a.o\r\n\r\n{line}\r\n")).unwrap_err();
            assert!(error.starts_with(&format!("line 3: {cause}")), "{error}");
        }
    }

    #[test]
    fn any_name_is_one_safe_line_that_reads_back() {
        let mut random = fastrand::Rng::with_seed(16);
        let pieces: [&[u8]; 12] = [
            b"a",
            b" ",
            b"\n",
            b"\r",
            b"\\",
            b"x41",
            b"#",
            b"\xff",
            b"\x1b",
            b"/",
            b"(",
            b"\xc3\xa9",
        ];
        for _ in 0..2000 {
            let name = (0..random.usize(1..6)).map(|_| random.choice(pieces).unwrap());
            let line = Line {
                digest: parse_digest(&digest()).unwrap(),
                path: as_path(&Vec::from_iter(name).concat()).into(),
                member: None,
            };
            let written = line.to_string();
            assert!(!written.contains(is_unsafe), "{written:?}");
            assert_eq!(Line::parse_all(written.as_bytes()).unwrap(), [line]);
        }
    }
}
