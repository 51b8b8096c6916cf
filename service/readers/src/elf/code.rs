//! Reads the instructions of x86-64 and AArch64 files.
//!
//! A quick first pass clears most code. Only what it stops at is decoded in full, and flow graphs
//! are made only for the paths.

mod aarch64;
#[cfg(test)]
mod against_llvm;
mod analysis;
mod body;
mod call_graph;
mod endings;
mod every_path;
mod functions;
mod image;
mod instruction;
mod processor_tests;
mod reach;
mod record;
mod roles;
mod roots;
mod static_runtime;
mod x86;

use object::read::elf::FileHeader;
use object::{Endianness, elf};
use subtarget_rules::summary::{InstructionSet, Startup, Survey, Unread};

use super::{File, is_32_bit};
use crate::code::{CodeParts, Depth};
use crate::error::Result;
use analysis::Analysis;
use image::Finished;

pub(crate) fn read(bytes: &[u8], depth: Depth) -> CodeParts {
    let parts = match is_32_bit(bytes) {
        true => read_as::<elf::FileHeader32<Endianness>>(bytes, depth),
        false => read_as::<elf::FileHeader64<Endianness>>(bytes, depth),
    };
    parts.unwrap_or_else(|_| CodeParts {
        survey: Survey {
            unread: Some(Unread::Module),
            ..Survey::default()
        },
        ..CodeParts::default()
    })
}

fn read_as<H: FileHeader<Endian = Endianness>>(bytes: &[u8], depth: Depth) -> Result<CodeParts> {
    let file = File::<H>::parse(bytes)?;
    let mut parts = CodeParts::default();
    let Some(set) = InstructionSet::of_machine(file.header.e_machine(file.endian).0) else {
        return Ok(parts);
    };
    let is_object = file.header.e_type(file.endian) == elf::ET_REL;
    let image = if is_object {
        parts.startup = file.object_startup(set)?;
        if depth == Depth::Startup {
            return Ok(parts);
        }
        if let Some(tests) = file.plain_object_tests(set)? {
            parts.survey.tests = tests;
            if depth == Depth::Paths {
                // Damaged relocations hide its calls, and change nothing that the survey found.
                let paths = file.object_image(set).map(|it| Analysis::new(it).paths());
                parts.paths = Some(paths.unwrap_or_default());
            }
            return Ok(parts);
        }
        file.object_image(set)?
    } else {
        let finished = Finished::parse(&file, set)?;
        if finished.flushes_denormals() {
            parts.startup = Startup::FlushesDenormals;
        }
        match depth {
            Depth::Startup => return Ok(parts),
            Depth::Survey | Depth::Paths => finished.image()?,
        }
    };
    let analysis = Analysis::new(image);
    parts.survey = analysis.survey();
    if depth == Depth::Paths || (!is_object && !parts.survey.uses.is_empty()) {
        parts.paths = Some(analysis.paths());
    }
    Ok(parts)
}
