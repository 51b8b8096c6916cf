//! Findings about the protections that a link loses, or claims without having.

use super::Merger;
use super::properties::{Dialect, Properties};
use super::z_options::{Demand, Report};
use crate::finding::{Conflict, Finding};
use crate::linker::Linker;
use crate::summary::Module;
use crate::wording::{HAS, listed, subject};
use crate::{Code, Diagnostic, text};

const LACKS: [&str; 2] = ["lacks", "lack"];

pub(super) fn dropped<'a>(
    merger: &Merger<'a>,
    dialect: Dialect,
    each: &[(Module<'a>, Properties)],
) -> Vec<Finding<'a>> {
    let split = |has_it: &dyn Fn(&Properties) -> bool| {
        let those = |wanted| each.iter().filter(move |(_, read)| has_it(read) == wanted);
        [true, false].map(|wanted| Vec::from_iter(those(wanted).map(|&(module, _)| module)))
    };
    let named = dialect.protections().iter().filter_map(|protection| {
        let [mut having, bare] = split(&|read| read.word & protection.bit != 0);
        // That a distribution protects its C library says nothing of what the user wants.
        having.retain(|module| merger.runtime.get(module.input) != Some(&true));
        // Nor does a module without code, unless the user asked about that very file. rustc adds
        // one to every link and every rlib, with every protection.
        let is_asked_about = |it: &Module| !merger.is_real_link && it.summary.member.is_none();
        having.retain(|it| is_asked_about(it) || it.elf().is_none_or(|elf| elf.has_code));
        let demand = merger.demand(dialect, protection.bit);
        finding(protection.reported_as?, demand, &having, bare)
    });
    let mut findings: Vec<_> = named.collect();
    if merger.linker == Linker::Lld
        && let Some((keyword, report @ (Report::Warning | Report::Error))) =
            merger.report("pauth-report")
        && let [having, bare] = split(&|read| read.pauth.is_some())
        && !having.is_empty()
    {
        let demand = Demand {
            keyword: Some(keyword),
            is_forced: false,
            report,
        };
        let names = ("a PAuth ABI", "the -fptrauth options of the rest");
        findings.extend(finding(names, demand, &having, bare));
    }
    findings
}

fn finding<'a>(
    (name, option): (&str, &str),
    demand: Demand,
    having: &[Module<'a>],
    bare: Vec<Module<'a>>,
) -> Option<Finding<'a>> {
    bare.first()?;
    let lacking = subject(&bare, LACKS);
    let message = match demand.keyword {
        Some(keyword) if demand.is_forced => {
            text![
                "the output claims ",
                name,
                " under -z ",
                keyword,
                ", but ",
                lacking,
                " it"
            ]
        }
        Some(keyword) => text![lacking, " ", name, ", which -z ", keyword, " asks for"],
        None if having.is_empty() => return None,
        None => {
            let having = subject(having, HAS);
            text![
                "the output loses ",
                name,
                ": ",
                lacking,
                " it, though ",
                having,
                " it"
            ]
        }
    };
    let help = text![
        "rebuild ",
        listed(&bare),
        " with ",
        option,
        "; assembly must carry its own .note.gnu.property"
    ];
    let (diagnostic, conflict): (fn(_, _) -> _, _) = match demand.report {
        Report::Silent => (Diagnostic::warning, None),
        Report::Warning => (Diagnostic::warning, Some(Conflict::Warning)),
        Report::Error => (Diagnostic::error, Some(Conflict::MissingProperty)),
    };
    let diagnostic = diagnostic(Code::ProtectionDropped, message).with_help(help);
    Some(Finding {
        conflict,
        ..Finding::new(diagnostic, bare)
    })
}
