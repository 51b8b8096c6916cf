//! Which members each linker pulls. Expectations are in the order GNU ld, gold, ld.lld, mold.

use subtarget_rules::check::link::{Assignment, Linker, Options, Plugin};
use subtarget_rules::summary::Listing;

use crate::linkers::{ALL, SOUND, main, members, members_with, names, run, run_release, verdicts};
use crate::support::{File, archive, bitcode, object, shared};

fn library(name: &str, symbols: &str) -> File {
    archive(name, [object("m", symbols)])
}

#[test]
fn only_gnu_linkers_pass_over_an_archive_before_its_user() {
    members(
        &[library("a", "f"), main(">f"), library("b", "f")],
        ["b(m)", "b(m)", "a(m)", "a(m)"],
    );
    members(
        &[library("a", "f"), main(">f"), library("a", "f")],
        ["a(m)"; 4],
    );
}

#[test]
fn a_group_is_searched_until_it_gives_nothing_more() {
    let first = archive("a", [object("f", "f >g"), object("h", "h")]);
    let files = [main(">f"), first, library("b", "g >h")];
    members(
        &files,
        ["a(f) b(m)", "a(f) b(m)", "a(f) b(m) a(h)", "a(f) b(m) a(h)"],
    );
    members(
        &files.map(|file| file.with(|file| file.state.group = 1)),
        ["a(f) b(m) a(h)"; 4],
    );
}

#[test]
fn a_pass_over_an_index_goes_on_before_it_starts_again() {
    let files = [
        main(">g"),
        archive(
            "a",
            [
                object("early", "f"),
                object("g", "g >f"),
                object("late", "f"),
            ],
        ),
    ];
    members(
        &files,
        [
            "a(g) a(late)",
            "a(g) a(late)",
            "a(g) a(early)",
            "a(g) a(early)",
        ],
    );
}

#[test]
fn mold_prefers_a_strong_offer_to_an_earlier_weak_one() {
    members(
        &[main(">f"), library("a", "~f"), library("b", "f")],
        ["a(m)", "a(m)", "a(m)", "b(m)"],
    );
}

#[test]
fn only_before_2_38_does_mold_prefer_an_object_to_an_earlier_offer() {
    let files = [main(">f"), library("a", "f"), object("own.o", "f")];
    members(&files, ["a(m)"; 4]);
    assert_eq!(
        run_release(Linker::Mold, (1, 10), &files).extracted,
        [""; 0]
    );
}

#[test]
fn a_common_symbol_pulls_a_definition_in_gnu_ld_and_mold() {
    members(&[main("=x"), library("a", "x")], ["a(m)", "", "", "a(m)"]);
    members(
        &[main("=x"), library("a", "x:function")],
        ["", "", "", "a(m)"],
    );
    members(&[main("=x"), library("a", "=x")], [""; 4]);
}

#[test]
fn in_gnu_ld_a_common_symbol_pulls_a_definition_past_a_librarys_bss() {
    let pulled = |variable| {
        let files = [main("=x"), shared("x.so", variable), library("a", "x")];
        run(Linker::Gnu, &files, Default::default()).extracted.len()
    };
    assert_eq!(["x:data", "x:bss"].map(pulled), [0, 1]);
}

#[test]
fn a_hidden_reference_goes_past_a_shared_library() {
    members(
        &[main(">f:hidden"), shared("f.so", "f"), library("a", "f")],
        ["a(m)", "", "a(m)", "a(m)"],
    );
}

#[test]
fn a_second_library_with_one_soname_is_ignored() {
    let [first, second] = [("a.so", "g"), ("b.so", "f")]
        .map(|(name, symbols)| shared(name, symbols).soname("libq.so"));
    members(&[main(">f"), first, second, library("a", "f")], ["a(m)"; 4]);
}

#[test]
fn the_entry_symbol_is_wanted_first_by_all_but_lld() {
    members(
        &[library("a", "_start"), main("")],
        ["a(m)", "a(m)", "", "a(m)"],
    );
    members(&[library("a", "_start")], ["a(m)"; 4]);
}

#[test]
fn a_scripts_definition_keeps_a_member_out_except_in_lld() {
    let assignments = &[Assignment {
        symbol: "f",
        ..Assignment::default()
    }];
    members_with(
        &[main(">f"), library("a", "f")],
        Options {
            assignments,
            ..Options::default()
        },
        ["", "", "a(m)", ""],
    );
}

#[test]
fn a_scripts_reference_pulls_from_later_archives_only_in_gnu_ld() {
    let references = &names("f");
    for (position, in_gnu) in [(1, "a(m)"), (2, "")] {
        let assignments = &[Assignment {
            symbol: "h",
            references,
            position,
            provide: false,
        }];
        members_with(
            &[main(""), library("a", "f")],
            Options {
                assignments,
                ..Options::default()
            },
            [in_gnu, "a(m)", "a(m)", "a(m)"],
        );
    }
}

#[test]
fn gnu_ld_goes_over_an_index_again_only_for_a_symbol_that_is_newly_undefined() {
    let files = |wanted| {
        let members = [object("v.o", "v:data"), object("f.o", "f =v")];
        [main(wanted), archive("lib.a", members)]
    };
    let pulled = |wanted| {
        run(Linker::Gnu, &files(wanted), Options::default())
            .extracted
            .len()
    };
    assert_eq!((pulled(">f"), pulled(">f ?v")), (2, 1));
}

#[test]
fn a_wrapped_reference_pulls_the_wrapper_and_that_the_symbol() {
    let files = [
        main(">f"),
        library("w", "__wrap_f >__real_f"),
        library("a", "f"),
    ];
    let options = Options {
        wrap: &names("f"),
        ..Options::default()
    };
    members_with(
        &files,
        options,
        ["w(m) a(m)", "w(m) a(m)", "a(m) w(m)", "w(m) a(m)"],
    );
    for linker in ALL {
        assert_eq!(run(linker, &files, options).summary, "sound");
        let unwrapped = run(linker, &[main(">f"), library("a", "f")], options);
        assert_eq!(
            unwrapped.lines[0],
            "main.o refers to '__wrap_f', which no input defines"
        );
    }
}

#[test]
fn gnu_linkers_search_again_after_the_first_file_that_lto_compiles() {
    let options = Options {
        llvm_plugin: Some(Plugin::default()),
        ..Options::default()
    };
    let (lto, offer, user) = (bitcode("lto.o", ""), library("a", "f"), main(">f"));
    members_with(
        &[lto.clone(), offer.clone(), user.clone()],
        options,
        ["a(m)"; 4],
    );
    members_with(&[offer, lto, user], options, ["", "", "a(m)", "a(m)"]);
}

#[test]
fn gnu_linkers_go_by_the_index() {
    let listed_as = |listing| library("a", "f").with(|file| file.symbols[0].listing = listing);
    let (unindexed, undefined) = (
        "fails archive-unindexed(a)",
        "fails undefined-symbol(a(m) main.o)",
    );
    verdicts(
        &[main(""), listed_as(Listing::NoIndex)],
        [unindexed, unindexed, "sound", "sound"],
    );
    verdicts(
        &[
            main(""),
            listed_as(Listing::NoIndex).with(|file| file.state.whole_archive = true),
        ],
        SOUND,
    );
    let outcome = verdicts(
        &[main(">f"), listed_as(Listing::Unlisted)],
        [undefined, undefined, "sound", "sound"],
    );
    assert!(outcome.lines[1].contains("ranlib"));
}

#[test]
fn a_long_chain_in_reverse_order_loads_whole() {
    const LENGTH: usize = 20_000;
    let links = (0..LENGTH)
        .rev()
        .map(|at| object("m", &format!("s{at} >s{}", (at + 1) % LENGTH)));
    let files = [main(">s0"), archive("a", links)];
    for linker in [Linker::Gnu, Linker::Mold] {
        assert_eq!(
            run(linker, &files, Options::default()).extracted.len(),
            LENGTH
        );
    }
}

#[test]
fn in_one_group_all_linkers_load_the_same_members_if_each_symbol_has_one_definition() {
    let mut rng = fastrand::Rng::with_seed(9);
    for _ in 0..200 {
        let mut mentions = || {
            String::from_iter((0..rng.usize(..4)).map(|_| {
                format!(
                    " {}{}",
                    rng.choice(['>', '>', '?']).unwrap(),
                    rng.usize(..10)
                )
            }))
        };
        let mut files: Vec<File> = (0..10)
            .map(|at| library(&format!("{at}.a"), &format!("{at}{}", mentions())))
            .collect();
        files.push(main(">0"));
        rng.shuffle(&mut files);
        files.iter_mut().for_each(|file| file.state.group = 1);
        let loaded = ALL.map(|linker| {
            let outcome = run(linker, &files, Options::default());
            assert_eq!(outcome.summary, "sound");
            let rows = outcome
                .extracted
                .iter()
                .map(|row| row.rsplit(' ').next().unwrap().to_owned());
            rows.collect::<std::collections::BTreeSet<_>>()
        });
        assert!(
            loaded.iter().all(|members| *members == loaded[0]),
            "{loaded:?}"
        );
    }
}
