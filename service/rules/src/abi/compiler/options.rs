//! The arguments of gcc and clang that bear on the target.

/// The argument after one of these is its value, whatever it looks like.
#[rustfmt::skip]
const WITH_VALUE: [&str; 14] = [
    "-D", "-I", "-L", "-MF", "-MQ", "-MT", "-U", "-Xlinker", "-Xpreprocessor", "-dumpbase", "-imultilib",
    "-include", "-isystem", "-o",
];

/// The options besides `-m…` that change how data is laid out or passed, or which device is meant.
#[rustfmt::skip]
const OF_THE_ABI: [&str; 19] = [
    "--cuda-gpu-arch=", "--offload-arch=", "-EB", "-EL", "-fabi-version=", "-fcall-saved-", "-fcall-used-",
    "-fclang-abi-compat=", "-ffixed-", "-fno-pack-struct", "-fno-signed-char", "-fno-unsigned-char",
    "-fpack-struct", "-fpcc-struct-return", "-freg-struct-return", "-fropi", "-frwpi", "-fsigned-char",
    "-funsigned-char",
];
const SIZES: [[&str; 2]; 2] = [
    ["-fshort-enums", "-fno-short-enums"],
    ["-fshort-wchar", "-fno-short-wchar"],
];

/// The options that bear on the target together with the argument after them.
#[rustfmt::skip]
const WITH_TARGET_VALUE: [&str; 14] = [
    "--target", "-Xassembler", "-Xclang", "-arch", "-meabi", "-mfloat-abi", "-mllvm", "-mthread-model",
    "-target", "-target-abi", "-target-cpu", "-target-feature", "-triple", "-tune-cpu",
];

/// Those arguments of a driver, or of its compile job, that bear on the target. The rest name
/// files, which would only keep equal requests apart.
pub fn target_options(arguments: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        if WITH_TARGET_VALUE.contains(&word.as_str()) {
            kept.extend([word].into_iter().chain(words.next()));
        } else if WITH_VALUE.contains(&word.as_str()) {
            words.next();
        } else if bears_on_target(word)
            || ["--target=", "-Wa,", "-cc1"]
                .iter()
                .any(|start| word.starts_with(start))
        {
            kept.push(word);
        }
    }
    kept.into_iter().cloned().collect()
}

/// Readers take the options that they understand, and the rest is hashed as written.
#[derive(Default)]
pub(super) struct Options<'a> {
    pub(super) triple: Option<&'a str>,
    /// The values of `-Xclang`.
    pub(super) for_cc1: Vec<&'a str>,
    /// In order.
    words: Vec<&'a str>,
    /// What goes to the assembler or to LLVM.
    passed_on: Vec<String>,
    /// Enums are as small as their values allow, unless an option says otherwise.
    pub(super) has_short_enums: bool,
}

impl<'a> Options<'a> {
    pub(super) fn of(arguments: &'a [String]) -> Self {
        let mut options = Self::default();
        let mut words = arguments.iter().map(String::as_str);
        while let Some(word) = words.next() {
            match word {
                "-target" | "--target" => options.triple = words.next(),
                _ if let Some(triple) = word.strip_prefix("--target=") => {
                    options.triple = Some(triple)
                }
                "-Xclang" => options.for_cc1.extend(words.next()),
                "-Xassembler" => options.passed_on.extend(
                    words
                        .next()
                        .filter(|it| it.starts_with("-m"))
                        .map(|it| format!("-Wa,{it}")),
                ),
                _ if WITH_TARGET_VALUE.contains(&word) => {
                    let value = words.next().unwrap_or_default();
                    options.passed_on.push(format!("{word} {value}"));
                }
                _ if WITH_VALUE.contains(&word) => drop(words.next()),
                _ if word.starts_with("-Wa,") && word.contains(",-m") => {
                    options.passed_on.push(word.to_owned())
                }
                _ if bears_on_target(word) => options.words.push(word),
                _ => {}
            }
        }
        let for_cc1 = options.for_cc1.iter().filter(|word| bears_on_target(word));
        options
            .passed_on
            .extend(for_cc1.map(|word| format!("-Xclang {word}")));
        options
    }

    /// GCC repeats each option for its compiler, with its defaults and with `native` spelled out.
    pub(super) fn expanded_by_gcc(self, expansion: &'a [String]) -> Self {
        Self {
            words: Self::of(expansion).words,
            ..self
        }
    }

    /// Takes out the options that `pick` makes something of, in order.
    pub(super) fn take<T>(&mut self, mut pick: impl FnMut(&'a str) -> Option<T>) -> Vec<T> {
        let mut taken = Vec::new();
        self.words
            .retain(|word| pick(word).map(|it| taken.push(it)).is_none());
        taken
    }

    /// Takes out an option such as `-march=`, and gives its last value.
    pub(super) fn value(&mut self, option: &str) -> Option<&'a str> {
        self.take(|word| word.strip_prefix(option)).pop()
    }

    /// Takes out options that overrule each other, and gives the last.
    pub(super) fn choice(&mut self, choices: &[&str]) -> Option<&'a str> {
        self.take(|word| choices.contains(&word).then_some(word))
            .pop()
    }

    /// As [`Options::choice`], between options that turn something on and those that turn it off.
    pub(super) fn switch(&mut self, on: &[&str], off: &[&str]) -> Option<bool> {
        Some(on.contains(&self.choice(&[on, off].concat())?))
    }

    /// Takes out an option such as `-mabi=` if it ends up at its default.
    pub(super) fn drop_default(&mut self, option: &str, default: &str) {
        let last = self
            .words
            .iter()
            .rev()
            .find_map(|word| word.strip_prefix(option));
        if last == Some(default) {
            self.value(option);
        }
    }

    pub(super) fn into_rest(mut self) -> Vec<String> {
        let mut rest = Vec::new();
        for ([short, long], default) in SIZES.into_iter().zip([self.has_short_enums, false]) {
            if self.switch(&[short], &[long]).unwrap_or(default) {
                rest.push(short.to_owned());
            }
        }
        rest.extend(self.words.into_iter().map(str::to_owned));
        rest.append(&mut self.passed_on);
        rest
    }
}

fn bears_on_target(word: &str) -> bool {
    word.starts_with("-m")
        || SIZES.as_flattened().contains(&word)
        || OF_THE_ABI.iter().any(|start| word.starts_with(start))
}
