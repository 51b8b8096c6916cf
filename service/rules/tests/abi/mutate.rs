//! Seeded damage to strings.

const PIECES: &[&str] = &[
    "",
    "",
    "_",
    "-",
    "+",
    ":",
    ",",
    " ",
    "p",
    "0",
    "1",
    "2p0",
    "99999999999",
    "z",
    "x",
    "s",
    "e",
    "g",
    "i",
    "zca",
    "rv32",
    "unknown",
    "none",
    "é",
    "\0",
    "G",
];

pub(crate) fn mutate(rng: &mut fastrand::Rng, seeds: &[&str]) -> String {
    let mut text = rng.choice(seeds).unwrap().to_string();
    for _ in 0..rng.usize(..4) {
        let start = text.floor_char_boundary(rng.usize(..=text.len()));
        let end = text.floor_char_boundary(start + rng.usize(..3));
        text.replace_range(start..end, rng.choice(PIECES).unwrap());
    }
    text
}
