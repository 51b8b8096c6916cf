//! Changes the severity of findings, everywhere or in some files alone.

use foldhash::HashSet;
use glob::Pattern;

use crate::wording::{listed, quoted};
use crate::{Diagnostic, Refusal, Severity, Text, text};

/// As a ruling's code, it stands for every finding that is a warning.
pub const EVERY_WARNING: &str = "warnings";

/// Each is held against every module of every finding.
const MOST_RULINGS: usize = 1024;
/// A reason is repeated in each finding that it is about.
const LONGEST_REASON: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub struct Ruling<'a> {
    pub code: &'a str,
    pub severity: Severity,
    /// Becomes a note of the findings that it changes.
    pub reason: &'a str,
    /// The positions of the files that it is about; empty for every finding.
    pub inputs: &'a [u32],
    /// A shell pattern for the members of those files that it is about; empty for whole files.
    pub member: &'a str,
}

/// Rulings in order of precedence.
pub struct Rulings<'a>(Vec<Prepared<'a>>);

struct Prepared<'a> {
    ruling: Ruling<'a>,
    inputs: HashSet<usize>,
    member: Option<Pattern>,
}

impl<'a> Prepared<'a> {
    fn new(ruling: Ruling<'a>) -> Result<Self, Refusal> {
        let flaw = |why: glob::PatternError| {
            let message = text![
                quoted(ruling.member),
                " is no pattern of members: ",
                why.msg
            ];
            Refusal::request(message)
        };
        let member = (!ruling.member.is_empty()).then(|| Pattern::new(ruling.member));
        Ok(Self {
            ruling,
            inputs: ruling.inputs.iter().map(|&input| input as usize).collect(),
            member: member.transpose().map_err(flaw)?,
        })
    }

    fn is_about(&self, found: &Diagnostic) -> bool {
        self.ruling.code == found.code.name()
            || (self.ruling.code == EVERY_WARNING && found.severity == Severity::Warning)
    }

    fn covers(&self, module: &Text) -> bool {
        let is_picked = |(input, member): (usize, Option<&str>)| {
            let matches = |pattern: &Pattern| member.is_some_and(|name| pattern.matches(name));
            self.inputs.contains(&input) && self.member.as_ref().is_none_or(matches)
        };
        self.inputs.is_empty() || module.as_module().is_some_and(is_picked)
    }

    fn reason(&self) -> &str {
        let reason = self.ruling.reason;
        &reason[..reason.floor_char_boundary(LONGEST_REASON)]
    }
}

impl<'a> Rulings<'a> {
    pub fn new(rulings: &[Ruling<'a>]) -> Result<Self, Refusal> {
        if rulings.len() > MOST_RULINGS {
            let why = text!["the request has more than ", MOST_RULINGS, " rulings"];
            return Err(Refusal::request(why));
        }
        let prepared = rulings.iter().copied().map(Prepared::new);
        prepared.collect::<Result<_, _>>().map(Self)
    }

    /// Each module at fault takes the first ruling that covers it. The finding is then as grave as
    /// its gravest module, so that an exception for one file never hides another.
    pub fn apply(&self, found: &mut Diagnostic) {
        let rulings = Vec::from_iter(self.0.iter().filter(|it| it.is_about(found)));
        if rulings.is_empty() {
            return;
        }
        // A mismatch has two sides, and a ruling on either one is about it.
        let (measure, blamed) = found.modules.split_at(found.has_measure.into());
        let ruling_on = |module: &Text| {
            let covers = |it: &&Prepared| measure.iter().chain([module]).any(|m| it.covers(m));
            rulings.iter().position(covers)
        };
        let chosen = match blamed {
            [] => vec![ruling_on(&Text::default())],
            _ => blamed.iter().map(ruling_on).collect(),
        };
        let own = found.severity;
        let severity = |chosen: Option<usize>| chosen.map_or(own, |at| rulings[at].ruling.severity);
        let gravest = chosen.iter().copied().map(severity).max().unwrap_or(own);

        let with = |wanted: &dyn Fn(Option<usize>) -> bool| {
            let pairs = blamed.iter().zip(&chosen);
            Vec::from_iter(pairs.filter(|(_, it)| wanted(**it)).map(|(it, _)| it))
        };
        let mut notes = Vec::new();
        for (at, prepared) in rulings.iter().enumerate() {
            if !chosen.contains(&Some(at)) || prepared.reason().is_empty() {
                continue;
            }
            notes.push(match prepared.ruling.severity == gravest {
                true => text![prepared.reason()],
                false => {
                    let spared = listed(with(&|it| it == Some(at)));
                    text!["for ", spared, ", ", prepared.reason()]
                }
            });
        }
        let at_fault = with(&|it| severity(it) == gravest);
        found.modules = measure.iter().chain(at_fault).cloned().collect();
        found.notes.splice(..0, notes);
        found.severity = gravest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Code;
    use Severity::{Error, Note, Warning};

    const NAMES: [&str; 3] = ["main.o", "lib.a", "other.o"];
    const ALLOW: Ruling = Ruling {
        code: "abi-mismatch",
        severity: Note,
        reason: "allowed",
        inputs: &[],
        member: "",
    };

    fn only(inputs: &'static [u32], member: &'static str) -> Ruling<'static> {
        Ruling {
            inputs,
            member,
            ..ALLOW
        }
    }

    fn member(name: &str) -> Text {
        text![Text::input(1), "(", name, ")"]
    }

    fn error(modules: impl IntoIterator<Item = Text>) -> Diagnostic {
        Diagnostic::error(Code::AbiMismatch, "").blaming(modules)
    }

    fn ruled(rulings: &[Ruling], mut found: Diagnostic) -> String {
        Rulings::new(rulings).unwrap().apply(&mut found);
        let [modules, notes] = [found.modules, found.notes].map(|it| Text::join(it, "; "));
        text![format!("{:?}", found.severity), ": ", modules, ": ", notes].render(&NAMES)
    }

    #[test]
    fn an_exception_covers_its_own_files_and_no_other() {
        let both = || error([member("dot.o"), Text::input(2)]);
        assert_eq!(
            ruled(&[only(&[1], "d*.o")], both()),
            "Error: other.o: for lib.a(dot.o), allowed"
        );
        assert_eq!(
            ruled(&[only(&[1], "sum.o"), only(&[2], "*")], both()),
            "Error: lib.a(dot.o); other.o: "
        );
        assert_eq!(
            ruled(&[only(&[2, 1], "")], both()),
            "Note: lib.a(dot.o); other.o: allowed"
        );
        assert_eq!(ruled(&[only(&[0], "")], error([])), "Error: : ");
        assert_eq!(ruled(&[ALLOW], error([])), "Note: : allowed");
    }

    #[test]
    fn a_mismatch_is_allowed_by_either_of_its_sides() {
        let mismatch = || Diagnostic {
            has_measure: true,
            ..error([Text::input(0), Text::input(2)])
        };
        for inputs in [&[0], &[2]] {
            let ruled = ruled(&[only(inputs, "")], mismatch());
            assert_eq!(ruled, "Note: main.o; other.o: allowed");
        }
        let unrelated = ruled(&[only(&[1], "")], mismatch());
        assert_eq!(unrelated, "Error: main.o; other.o: ");
    }

    #[test]
    fn the_first_ruling_counts_and_warnings_means_only_warnings() {
        let deny = Ruling {
            code: EVERY_WARNING,
            severity: Error,
            reason: "denied",
            ..ALLOW
        };
        let with = |severity| Diagnostic {
            severity,
            ..error([Text::input(0), Text::input(2)])
        };
        assert_eq!(
            ruled(&[only(&[0], ""), deny], with(Warning)),
            "Error: other.o: for main.o, allowed; denied"
        );
        assert_eq!(ruled(&[deny], with(Note)), "Note: main.o; other.o: ");
    }

    #[test]
    fn a_bad_pattern_or_too_many_rulings_are_refused() {
        assert!(Rulings::new(&[only(&[0], "[")]).is_err());
        assert!(Rulings::new(&[ALLOW; MOST_RULINGS + 1]).is_err());
    }
}
