use std::ffi::OsString;
use std::fs;
use std::path::Path;

use subtarget_link::{Command, Error, Link, Settings};

pub(crate) const OBJECT: &str = "\x7fELF";
pub(crate) const ARCHIVE: &str = "!<arch>\n";

/// The header of a little-endian ELF file for x86-64 or i386. `kind` is its `e_type`.
pub(crate) fn elf(bits: u8, kind: u8) -> String {
    let mut file = vec![0; 64];
    file[..7].copy_from_slice(&[0x7f, b'E', b'L', b'F', bits / 32, 1, 1]);
    file[16..21].copy_from_slice(&[kind, 0, if bits == 64 { 62 } else { 3 }, 0, 1]);
    String::from_utf8(file).unwrap()
}

pub(crate) fn archive_of(member: &str) -> String {
    format!("{ARCHIVE}{:48}{:<10}`\n{member}", "a.o/", member.len())
}

pub(crate) fn thin(members: &[&str]) -> String {
    let header = |member| format!("{:48}{:<10}`\n", format!("{member}/"), 4);
    format!(
        "!<thin>\n{}",
        members.iter().map(header).collect::<String>()
    )
}

/// Writes `files` to a new folder, which `~` stands for, and checks what `line` resolves to.
///
/// The folder `/absent` holds linkers that are not installed, and `held` stands in for its files.
#[track_caller]
pub(crate) fn check(files: &[(&str, &str)], line: &str, expected: &str) {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().to_str().unwrap();
    for (name, content) in files {
        let path = Path::new(root).join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content.replace('~', root)).unwrap();
    }
    let words = line.split(' ').map(|word| word.replace('~', root).into());
    let words: Vec<OsString> = words.collect();
    let settings = Settings {
        linker: None,
        will_run: false,
        stand_ins: &|path: &Path| path.ends_with("held/libh.a"),
    };
    let actual = match Command::new(&words, false).resolve(&settings) {
        Ok(Some(link)) if link.problems.is_empty() => spell(&link),
        Ok(Some(link)) => spell_error(&link.problems[0]),
        Ok(None) => "nothing".to_owned(),
        Err(error) => spell_error(&error),
    };
    assert_eq!(actual.replace(&format!("{root}/"), ""), expected, "{line}");
}

fn spell_error(error: &Error) -> String {
    [vec![error.message.clone()], error.notes.clone()]
        .concat()
        .join("; ")
}

fn spell(link: &Link) -> String {
    let files = link.files.iter().map(|file| {
        let input = &file.input;
        let group = format!(":group{}", input.group);
        let marks = [
            (input.whole_archive, ":whole"),
            (input.lazy, ":lazy"),
            (input.as_needed, ":as-needed"),
            (input.static_only, ":static"),
            (input.skipped, ":skipped"),
            (input.runtime, ":runtime"),
            (input.group > 0, &group),
        ];
        let marks = marks
            .iter()
            .filter(|(is_on, _)| *is_on)
            .map(|(_, mark)| *mark);
        file.name.clone() + &marks.collect::<String>()
    });
    let request = &link.request;
    let options = request.options.as_ref().unwrap();
    let symbols = request.undefined.iter().map(|symbol| format!("-u{symbol}"));
    let entry = Some(&options.entry).filter(|entry| !["", "_start"].contains(&entry.as_str()));
    let assignments = options.assignments.iter().map(|assignment| {
        let references = assignment.references.join("+");
        format!("{}={references}@{}", assignment.symbol, assignment.position)
    });
    let unfollowed = (request.unfollowed.iter()).map(|each| format!("[{}]", each.spelling));
    let entry = entry.map(|entry| format!("-e{entry}"));
    let words = files
        .chain(symbols)
        .chain(entry)
        .chain(assignments)
        .chain(unfollowed);
    words.collect::<Vec<_>>().join(" ")
}
