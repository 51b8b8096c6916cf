//! The instructions of x86-64 and AArch64 files, and the rules on them.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use subtarget_readers::{Depth, ElfHeader, Kinds, Reader, read_code};
use subtarget_rules::summary::InstructionSet;

fuzz_target!(|bytes: &[u8]| -> Corpus {
    let set = ElfHeader::parse(bytes).and_then(|it| InstructionSet::of_machine(it.machine));
    let Some(set) = set else {
        return Corpus::Reject;
    };
    // What is read on demand in process must be what a server stores.
    let (surveyed, whole) = (
        read_code(bytes, Depth::Survey),
        read_code(bytes, Depth::Paths),
    );
    assert_eq!(
        (surveyed.startup, &surveyed.survey),
        (whole.startup, &whole.survey)
    );
    assert!(surveyed.paths.is_none() || surveyed.paths == whole.paths);
    if let Ok(facts) = Reader::default().read(bytes, Kinds::ALL) {
        let baseline = match set {
            InstructionSet::X86_64 => "x86-64",
            InstructionSet::Aarch64 => "armv8-a",
        };
        let records = subtarget_fuzz::Records::from(facts);
        for baseline in ["", baseline] {
            subtarget_fuzz::judge(Default::default(), &records, baseline);
        }
    }
    Corpus::Keep
});
