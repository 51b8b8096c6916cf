//! What the user says is chosen at run time.

use glob::Pattern;

use crate::summary::Module;
use crate::wording::quoted;
use crate::{Refusal, text};

/// Each is held against every member of its archive.
const MOST_PATTERNS: usize = 256;

/// The modules of one file whose code is chosen at run time.
#[derive(Clone, Debug, Default)]
pub struct Dispatched {
    is_whole: bool,
    members: Vec<Pattern>,
}

impl Dispatched {
    /// `members` are shell patterns for the names of an archive's members.
    pub fn new(is_whole: bool, members: &[String]) -> Result<Self, Refusal> {
        if members.len() > MOST_PATTERNS {
            let why = text![
                "a file has more than ",
                MOST_PATTERNS,
                " patterns of dispatched members"
            ];
            return Err(Refusal::request(why));
        }
        let parse = |pattern: &String| {
            let flaw = |why: glob::PatternError| {
                text![quoted(pattern), " is no pattern of members: ", why.msg]
            };
            Pattern::new(pattern).map_err(|why| Refusal::request(flaw(why)))
        };
        let members = members.iter().map(parse).collect::<Result<_, _>>()?;
        Ok(Self { is_whole, members })
    }

    pub(crate) fn covers(&self, module: Module) -> bool {
        let is_named = |name: &str| self.members.iter().any(|pattern| pattern.matches(name));
        self.is_whole || module.summary.member.as_deref().is_some_and(is_named)
    }
}
