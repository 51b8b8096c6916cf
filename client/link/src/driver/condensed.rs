//! Lets a driver be asked about a command that is longer than the system allows.
//!
//! Given a response file, gcc passes on a temporary one and deletes it before it can be read. So
//! each run of arguments that the driver would only hand on gives way to one placeholder.

use super::for_the_linker;

const PLACEHOLDER: &str = "--subtarget-inputs=";
const INPUT_SUFFIXES: [&str; 7] = [".o", ".a", ".so", ".lo", ".obj", ".rlib", ".os"];

#[derive(Default)]
pub(super) struct Condensed {
    pub(super) arguments: Vec<Vec<u8>>,
    /// The linker's arguments that each placeholder stands for.
    runs: Vec<Vec<Vec<u8>>>,
}

impl Condensed {
    pub(super) fn new(arguments: &[Vec<u8>]) -> Self {
        let mut condensed = Self::default();
        for run in arguments.chunk_by(|one, next| is_handed_on(one) && is_handed_on(next)) {
            // The first may be the value of an option, such as -o.
            condensed.arguments.push(run[0].clone());
            if run.len() > 1 {
                let placeholder = format!("-Wl,{PLACEHOLDER}{}", condensed.runs.len());
                condensed.arguments.push(placeholder.into_bytes());
                let words = run[1..].iter().flat_map(|word| for_the_linker(word));
                condensed.runs.push(words.map(Vec::from).collect());
            }
        }
        condensed
    }

    /// Puts the arguments back in place of each placeholder of a job.
    pub(super) fn restore(&self, job: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        let run = |word: &[u8]| {
            let number = str::from_utf8(word).ok()?.strip_prefix(PLACEHOLDER)?;
            self.runs.get(number.parse::<usize>().ok()?).cloned()
        };
        let words = job.into_iter();
        let restored = words.flat_map(|word| run(&word).unwrap_or_else(|| vec![word]));
        restored.collect()
    }
}

fn is_handed_on(word: &[u8]) -> bool {
    match word {
        [b'-', b'l', _, ..] | [b'-', b'W', b'l', b',', ..] => true,
        [b'-' | b'@', ..] => false,
        _ => (INPUT_SUFFIXES.iter()).any(|suffix| word.ends_with(suffix.as_bytes())),
    }
}

#[cfg(test)]
mod tests {
    use super::Condensed;

    fn words(line: &str) -> Vec<Vec<u8>> {
        line.split(' ').map(Vec::from).collect()
    }

    #[test]
    fn inputs_come_back_in_their_places() {
        let condensed = Condensed::new(&words("-o out.so a.o -Wl,-u,f b.a -static m.c c.o -lm"));
        let short = "-o out.so -Wl,--subtarget-inputs=0 -static m.c c.o -Wl,--subtarget-inputs=1";
        assert_eq!(condensed.arguments, words(short));
        let job = words("ld --subtarget-inputs=0 tmp.o c.o --subtarget-inputs=1 -lc");
        let restored = "ld a.o -u f b.a tmp.o c.o -lm -lc";
        assert_eq!(condensed.restore(job), words(restored));
    }
}
