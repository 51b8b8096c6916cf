//! A link command: a linker's arguments, with or without its name, or a compiler driver's.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use subtarget_proto::v1::Unfollowed;
use subtarget_proto::v1::unfollowed::Effect;

use crate::driver::{self, Invocation, Unbuilt};
use crate::error::{Error, Result};
use crate::link_line::{self, Item};
use crate::program::{self, Program};
use crate::resolver::{self, Link};
use crate::{response_file, search};

pub struct Command<'a> {
    /// The command without a wrapper such as ccache.
    words: &'a [OsString],
    program: Option<Program>,
}

impl<'a> Command<'a> {
    pub fn new(words: &'a [OsString], is_driver: bool) -> Self {
        let words = match words {
            [wrapper, rest @ ..] if Program::named(wrapper) == Some(Program::Wrapper) => rest,
            _ => words,
        };
        let program = words.first().and_then(|first| {
            if is_driver {
                Some(Program::Driver)
            } else {
                Program::named(first)
            }
        });
        Self { words, program }
    }

    pub fn names_a_program(&self) -> bool {
        self.program.is_some()
    }

    /// Finds the link's files. Those for which `stands_in` holds are not opened.
    pub fn resolve(&self, stands_in: &dyn Fn(&Path) -> bool) -> Result<Link> {
        let bytes = |words: &[OsString]| words.iter().cloned().map(OsString::into_vec).collect();
        let invocation = match (self.program, self.words) {
            (Some(Program::Driver), [driver, rest @ ..]) => {
                driver::invocation(driver, bytes(rest))?
            }
            (Some(Program::Linker), [linker, rest @ ..]) => Invocation {
                arguments: bytes(rest),
                linker: search::Linker::named(linker),
                unbuilt: Unbuilt::new(),
                release: program::llvm_release(linker),
            },
            _ => Invocation {
                arguments: bytes(self.words),
                ..Invocation::default()
            },
        };

        let arguments = response_file::expand(invocation.arguments)?;
        let mut line = link_line::parse(&arguments).map_err(Error::new)?;
        let given = line.items.len();
        line.items.retain_mut(|(item, _)| {
            let Item::File(file) = item else { return true };
            match invocation.unbuilt.get(*file) {
                Some(Some(source)) => *file = source,
                Some(None) => return false,
                None => {}
            }
            true
        });

        let mut link = resolver::resolve(&line, invocation.linker, stands_in)?;
        link.llvm_release = invocation.release;
        if line.items.len() < given {
            link.request.unfollowed.push(Unfollowed {
                effect: Effect::Sources.into(),
                spelling: String::new(),
            });
        }
        Ok(link)
    }
}
