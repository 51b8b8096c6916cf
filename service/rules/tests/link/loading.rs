//! Which members a link pulls, and how it says why.

use std::collections::HashSet;

use crate::support::{File, Options, archive, bitcode, link, object, shared};

#[track_caller]
fn pulls(files: &[File], expected: &[&str]) {
    assert_eq!(link(files, Options::default()).unwrap().extracted, expected);
}

fn user(symbols: &str) -> File {
    object("main.o", symbols)
}

fn library() -> File {
    archive("lib.a", [object("f.o", "f"), object("g.o", "g")])
}

#[test]
fn a_reference_and_an_offer_meet_in_either_order() {
    pulls(&[user(">f"), library()], &["main.o f lib.a(f.o)"]);
    pulls(&[library(), user(">f")], &["main.o f lib.a(f.o)"]);
    pulls(
        &[library(), user(">f"), library()],
        &["main.o f lib.a(f.o)"],
    );
}

#[test]
fn members_load_depth_first() {
    let members = [
        object("a.o", ">c a"),
        object("b.o", "b >c"),
        object("c.o", "c >a"),
    ];
    let expected = [
        "main.o a lib.a(a.o)",
        "lib.a(a.o) c lib.a(c.o)",
        "main.o b lib.a(b.o)",
    ];
    pulls(&[archive("lib.a", members), user(">a >b")], &expected);
}

#[test]
fn the_first_offer_stands_until_a_definition_is_loaded() {
    let weak = archive("weak.a", [object("w.o", "~f")]);
    pulls(&[weak, library(), user(">f")], &["main.o f weak.a(w.o)"]);
    pulls(&[library(), object("w.o", "~f"), user(">f")], &[]);
    pulls(&[library(), shared("f.so", "f"), user(">f")], &[]);
}

#[test]
fn a_weak_reference_pulls_nothing_but_may_be_named() {
    let strong = || object("strong.o", ">f");
    pulls(&[user("?f"), library()], &[]);
    pulls(&[library(), user("?f")], &[]);
    pulls(&[user("?f"), strong(), library()], &["main.o f lib.a(f.o)"]);
    pulls(
        &[user("?f"), library(), strong()],
        &["strong.o f lib.a(f.o)"],
    );
}

#[test]
fn a_shared_librarys_reference_pulls_unless_an_object_made_it_weak() {
    let plugin = || shared("p.so", ">f");
    pulls(&[plugin(), library()], &["p.so f lib.a(f.o)"]);
    pulls(&[user("?f"), plugin(), library()], &[]);
    pulls(&[plugin(), user("?f"), library()], &[]);
    pulls(&[user("?f"), library(), plugin()], &["p.so f lib.a(f.o)"]);
}

#[test]
fn whole_archives_and_lazy_objects_swap_roles() {
    let whole = archive("all.a", [user(">g")]).with(|file| file.state.whole_archive = true);
    pulls(&[whole, library()], &["all.a(main.o) g lib.a(g.o)"]);
    let lazy = |name, symbols| object(name, symbols).with(|file| file.state.lazy = true);
    pulls(
        &[lazy("f.o", "f"), lazy("h.o", "h >g"), user(">f"), library()],
        &["main.o f f.o"],
    );
}

#[test]
fn the_request_can_refer_to_symbols() {
    let outcome = link(
        &[library()],
        Options {
            undefined: "g",
            ..Options::default()
        },
    );
    assert_eq!(outcome.unwrap().extracted, ["<internal> g lib.a(g.o)"]);
}

#[test]
fn bitcode_pulls_runtime_calls_that_are_bitcode() {
    let libc = || {
        archive(
            "libc.a",
            [bitcode("memcpy.o", "memcpy"), object("memset.o", "memset")],
        )
    };
    pulls(&[user(""), libc()], &[]);
    pulls(
        &[bitcode("main.o", ""), libc()],
        &["<libcall> memcpy libc.a(memcpy.o)"],
    );
    let outcome = link(&[bitcode("main.o", ""), libc()], Options::default()).unwrap();
    assert_eq!(outcome.summary, "sound libcalls-unverified()");
    assert!(outcome.lines[0].contains("further code from libc.a"));
}

/// The note about a soft-float member that `length` others lead to.
fn chain(length: usize) -> String {
    let members = (0..length).map(|at| object(&format!("{at}.o"), &format!("s{at} >s{}", at + 1)));
    let odd = object("odd.o", &format!("s{length}")).soft_float();
    let files = [archive("l", members.chain([odd])), user(">s0")];
    link(&files, Options::default())
        .unwrap()
        .lines
        .pop()
        .unwrap()
}

#[test]
fn a_finding_about_a_member_gives_the_chain_that_pulled_it() {
    assert_eq!(chain(0), "main.o → s0 → l(odd.o)");
    assert_eq!(chain(1), "main.o → s0 → l(0.o) → s1 → l(odd.o)");
    assert!(!chain(5).contains('…'));
}

#[test]
fn a_very_long_chain_loads_and_is_abridged() {
    let note = chain(20_000);
    assert!(
        note.starts_with("main.o → s0 → l(0.o) → … → s19996 → "),
        "{note}"
    );
    assert!(note.ends_with(" → s20000 → l(odd.o)"), "{note}");
}

#[test]
fn random_links_load_each_member_once_and_leave_no_offered_reference_open() {
    let mut rng = fastrand::Rng::with_seed(4);
    for _ in 0..300 {
        // Member `n` alone defines the symbol `n`, so the loaded set is plain reachability.
        let needs: Vec<Vec<usize>> = (0..12)
            .map(|_| (0..rng.usize(..3)).map(|_| rng.usize(..12)).collect())
            .collect();
        let members = needs.iter().enumerate().map(|(at, needed)| {
            let references = String::from_iter(needed.iter().map(|other| format!(">{other} ")));
            archive(
                &format!("{at}.a"),
                [object(
                    "m.o",
                    &format!("?{} {references} {at}", rng.usize(..12)),
                )],
            )
        });
        let mut files: Vec<File> = members.chain([user(">0")]).collect();
        files.extend_from_within(..4);
        rng.shuffle(&mut files);

        let (mut reached, mut open) = (HashSet::new(), vec![0]);
        while let Some(at) = open.pop() {
            open.extend(needs[at].iter().filter(|_| !reached.contains(&at)));
            reached.insert(at);
        }
        let rows = link(&files, Options::default()).unwrap().extracted;
        let pulled = rows
            .iter()
            .map(|row| row.split(' ').nth(1).unwrap().parse().unwrap());
        assert_eq!(
            (rows.len(), HashSet::from_iter(pulled)),
            (reached.len(), reached)
        );
    }
}
