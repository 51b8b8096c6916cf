//! CheckLink against GNU ld, mold and ld.lld, with symbols judged: whether a link succeeds, and
//! which members it loads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use object::{Object, ObjectSymbol};
use subtarget_proto::v1::link_options::{Output, Unresolved};
use subtarget_proto::v1::{Assignment, CheckLinkRequest, LinkInput, LinkOptions, Linker};

use crate::linkers::Program;
use crate::pool::{FUNCTIONS, Pool};
use crate::round::{Outcome, Round, module, play, same};

const LINKS_PER_POOL_AND_LINKER: usize = 3;

#[test]
#[ignore = "needs mold, ld.lld 22 and 19, and binutils for five machines"]
fn links_agree_with_each_linker() {
    let tally = Mutex::new(BTreeMap::<_, [usize; 2]>::new());
    play(|round| {
        let pool = Pool::build(round)?;
        let mut any_links = false;
        for program in Program::all(round, pool.machine.triple) {
            for _ in 0..LINKS_PER_POOL_AND_LINKER {
                let links = Command::draw(round, &pool, &program).compare(round)?;
                let linker = (program.linker, program.version.clone());
                tally.lock().unwrap().entry(linker).or_default()[usize::from(links)] += 1;
                any_links |= links;
            }
        }
        Ok(any_links)
    });
    for ((linker, version), [refused, accepted]) in tally.into_inner().unwrap() {
        println!("{linker:?} {version}: agreed on {accepted} accepted and {refused} refused links");
    }
}

/// One link, as a command line and as a request.
struct Command {
    line: String,
    request: CheckLinkRequest,
}

impl Command {
    fn draw(round: &mut Round, pool: &Pool, program: &Program) -> Self {
        let mut command = Self {
            line: format!("{} -o out -rpath-link=.", program.command),
            request: CheckLinkRequest {
                toolchain: round.toolchain(),
                linker: program.linker.into(),
                linker_version: program.version.clone(),
                ..Default::default()
            },
        };
        let libraries = pool.libraries.iter().map(|library| &library.name);
        let archives = pool.archives.iter().chain(&pool.archives);
        let others: Vec<_> = pool
            .objects
            .iter()
            .chain(archives)
            .chain(libraries)
            .collect();
        let mut names = round.pick_some(&others, 6);
        let main_at = if round.one_in(5) {
            round.rng.usize(..=names.len())
        } else {
            0
        };
        names.insert(main_at, &pool.main);
        let has_libraries = names.iter().any(|name| name.ends_with(".so"));
        command.request.options = Some(command.draw_options(round, has_libraries));
        let group_start = round.rng.usize(..names.len());
        let group = group_start..group_start + if round.one_in(4) { 3 } else { 0 };
        for (at, name) in names.iter().enumerate() {
            // mold reads a library once, however often it is named.
            if program.linker == Linker::Mold && names[..at].contains(name) {
                continue;
            }
            command.add_input(round, name, group.contains(&at));
        }
        command.end_group();
        command.add_needed(pool);
        command
    }

    fn draw_options(&mut self, round: &mut Round, has_libraries: bool) -> LinkOptions {
        let (output, spelling) = round.pick(&[
            (Output::Unspecified, ""),
            (Output::Unspecified, ""),
            (Output::Pie, "-pie"),
            (Output::Shared, "-shared"),
        ]);
        self.line += &format!(" {spelling}");
        let mut options = LinkOptions::default();
        options.set_output(output);
        let [symbol, other] = [(); 2].map(|()| round.pick(&FUNCTIONS).to_owned());
        // Whether a program can alias an import depends on its relocations. The verdict says so.
        let may_alias = symbol != other && (output == Output::Shared || !has_libraries);
        let mut sometimes = |times, option: &str| {
            let is_given = round.one_in(times);
            self.line.extend(is_given.then(|| format!(" {option}")));
            is_given
        };
        options.gc_sections = sometimes(3, "--gc-sections");
        options.allow_multiple_definition = sometimes(4, "--allow-multiple-definition");
        options.export_dynamic = sometimes(10, "--export-dynamic");
        if sometimes(8, "--unresolved-symbols=ignore-all") {
            options.set_unresolved_in_objects(Unresolved::Ignore);
            if self.request.linker() != Linker::Mold {
                options.set_unresolved_in_libraries(Unresolved::Ignore);
            }
        } else if sometimes(4, "-z defs") {
            options.set_unresolved_in_objects(Unresolved::Report);
        } else if sometimes(5, "--allow-shlib-undefined") {
            options.set_unresolved_in_libraries(Unresolved::Ignore);
        }
        if sometimes(6, &format!("-u {symbol}")) {
            self.request.undefined.push(symbol);
        } else if sometimes(20, &format!("--wrap={symbol}")) {
            options.wrap.push(symbol);
        } else if may_alias && sometimes(15, &format!("--defsym={symbol}={other}")) {
            options.assignments.push(Assignment {
                symbol,
                references: vec![other],
                ..Default::default()
            });
        }
        options
    }

    fn add_input(&mut self, round: &mut Round, name: &str, in_group: bool) {
        let input = LinkInput {
            module: Some(module(name)),
            whole_archive: name.ends_with(".a") && round.one_in(12),
            as_needed: name.ends_with(".so") && round.one_in(3),
            group: in_group.into(),
            ..Default::default()
        };
        match (self.is_in_group(), in_group) {
            (false, true) => self.line += " --start-group",
            (true, false) => self.end_group(),
            _ => {}
        }
        self.line += &match input {
            _ if input.whole_archive => format!(" --whole-archive {name} --no-whole-archive"),
            _ if input.as_needed => format!(" --as-needed {name} --no-as-needed"),
            _ => format!(" {name}"),
        };
        self.request.inputs.push(input);
    }

    fn is_in_group(&self) -> bool {
        (self.request.inputs.last()).is_some_and(|input| input.group != 0)
    }

    fn end_group(&mut self) {
        self.line += if self.is_in_group() {
            " --end-group"
        } else {
            ""
        };
    }

    fn names(&self) -> Vec<String> {
        let modules = self.request.inputs.iter().flat_map(|input| &input.module);
        modules.map(|module| module.name.clone()).collect()
    }

    /// Finds the libraries behind libraries, as a client does.
    fn add_needed(&mut self, pool: &Pool) {
        let names = self.names();
        for library in &pool.libraries {
            let (Some(at), Some(needs)) = (position(&names, &library.name), &library.needs) else {
                continue;
            };
            let inputs = &mut self.request.inputs;
            let needed = position(&names, needs).unwrap_or_else(|| {
                inputs.push(LinkInput {
                    module: Some(module(needs)),
                    indirect: true,
                    ..Default::default()
                });
                inputs.len() - 1
            });
            inputs[at].needed.push(needed as u32);
        }
    }

    fn compare(self, round: &mut Round) -> Outcome {
        let names = self.names();
        let inputs = names.iter().zip(&self.request.inputs);
        let whole = inputs.filter(|(_, input)| input.whole_archive);
        // The members of `libN.a` are `aNm0.o` and so on.
        let whole: Vec<_> = whole.map(|(name, _)| format!("a{}", &name[3..4])).collect();
        let is_pulled = |it: &String| it.starts_with('a') && !whole.contains(&it[..2].to_owned());
        let theirs = round.run_program(&self.line);
        let ours = round.ask(self.request, &names)?;
        let said = Vec::from_iter(ours.diagnostics.iter().map(|found| &found.message));
        same(&format!("links, with {said:?},"), ours.links, theirs.ok)?;
        if theirs.ok {
            let output = round.read("out");
            let output = object::File::parse(&*output).unwrap();
            let markers = output.symbols().flat_map(|symbol| symbol.name());
            let loaded = markers.filter_map(|name| Some(name.strip_prefix("loaded_")?.to_owned()));
            let members = ours.extracted.iter().filter_map(|row| {
                Some(
                    row.member
                        .split_once('(')?
                        .1
                        .strip_suffix(".o)")?
                        .to_owned(),
                )
            });
            same::<BTreeSet<_>>(
                "what is extracted",
                members.filter(is_pulled).collect(),
                loaded.filter(is_pulled).collect(),
            )?;
        }
        Ok(theirs.ok)
    }
}

fn position(names: &[String], wanted: &str) -> Option<usize> {
    names.iter().position(|name| name == wanted)
}
