//! Sees through the programs that only start another: `env`, `ccache`, `mold -run` and their like.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use crate::environment::Environment;
use crate::program::{Program, base_name};

/// A command without its wrappers.
pub(crate) struct Unwrapped<'a> {
    pub(crate) words: &'a [OsString],
    pub(crate) environment: Environment,
    /// The mold of `mold -run`, which takes the place of whichever linker is started.
    pub(crate) mold: Option<&'a OsStr>,
    /// A compiler cache stood before the words, so they begin with a compiler of whatever name.
    pub(crate) is_compiler: bool,
    /// There was a wrapper, so the words begin with a program and not with an input.
    pub(crate) was_wrapped: bool,
}

pub(crate) fn unwrap(words: &[OsString]) -> Unwrapped<'_> {
    let mut command = Unwrapped {
        words,
        environment: Environment::default(),
        mold: None,
        is_compiler: false,
        was_wrapped: false,
    };
    while let [first, rest @ ..] = command.words {
        command.words = match (base_name(first), rest) {
            ("env", _) => after_env(rest, &mut command.environment),
            ("mold" | "ld.mold", [run, rest @ ..]) if run == "-run" || run == "--run" => {
                command.mold = Some(first);
                rest
            }
            ("ccache" | "sccache" | "distcc" | "icecc" | "buildcache" | "gomacc", _) => {
                // ccache takes settings first. An option in that place is a call to the cache itself.
                let rest = from_first(rest, |word| !word.as_bytes().contains(&b'='));
                command.is_compiler = rest.first().is_some_and(|word| !base_name(word).is_empty());
                rest
            }
            (
                "nice" | "ionice" | "chrt" | "taskset" | "time" | "timeout" | "nohup" | "stdbuf"
                | "setarch" | "setsid" | "flock" | "prlimit" | "rewrapper" | "subtarget",
                _,
            ) => from_first(rest, |word| {
                Program::named(word).is_some() || word == "env" || word == "ccache"
            }),
            _ => break,
        };
        command.was_wrapped = true;
    }
    command
}

fn from_first(words: &[OsString], is_wanted: impl Fn(&OsString) -> bool) -> &[OsString] {
    &words[words.iter().position(is_wanted).unwrap_or(words.len())..]
}

/// Applies the options and assignments of `env`, and returns its command.
fn after_env<'a>(mut words: &'a [OsString], environment: &mut Environment) -> &'a [OsString] {
    while let [word, rest @ ..] = words {
        let word = word.as_bytes();
        let equals = word.iter().position(|&byte| byte == b'=');
        let (name, mut value) = match (word, equals) {
            ([b'-', b'u' | b'C', _, ..], _) => (&word[..2], Some(&word[2..])),
            (_, Some(equals)) => (&word[..equals], Some(&word[equals + 1..])),
            ([b'-', ..], None) => (word, None),
            (_, None) => break,
        };
        words = rest;
        if let (b"-u" | b"--unset" | b"-C" | b"--chdir", None, [next, rest @ ..]) =
            (name, value, words)
        {
            (value, words) = (Some(next.as_bytes()), rest);
        }
        let value = OsStr::from_bytes(value.unwrap_or_default()).to_owned();
        match name {
            b"-" | b"-i" | b"--ignore-environment" => {
                environment.is_cleared = true;
                environment.changes.clear();
            }
            b"-u" | b"--unset" => environment.changes.push((value, None)),
            b"-C" | b"--chdir" => environment.folder.push(value),
            [b'-', ..] => {}
            _ => (environment.changes).push((OsStr::from_bytes(name).to_owned(), Some(value))),
        }
    }
    words
}
