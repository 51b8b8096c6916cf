//! What an object's relocations say: which section refers to what, and in which way.

use get_size2::GetSize;
use serde::{Deserialize, Serialize};

use super::{Comdat, Str, from_bytes, to_bytes};

/// The relocations of an ELF object's allocated sections.
///
/// It is empty, and [not read](Self::is_read), for any other module and for damaged relocations.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, GetSize)]
pub struct References {
    /// Whether the machine's relocations are classified. If not, all pass as independent.
    pub knows_addressing: bool,
    /// For messages, the name of the first relocation with each dependent way of addressing.
    pub relocation_names: Vec<(Addressing, Str)>,
    /// The references that assume something of an address, each with the section that has it.
    pub dependent: Vec<(u32, Reference)>,
    /// Left encoded, since it is the bulk and only a link with a fault needs it.
    graph: Vec<u8>,
}

impl References {
    pub fn new(
        graph: &SectionGraph,
        knows_addressing: bool,
        names: Vec<(Addressing, Str)>,
    ) -> Self {
        let mut dependent = Vec::new();
        for (position, (_, all)) in (0..).zip(graph.sections()).filter(|_| !names.is_empty()) {
            let found = (all.iter()).filter(|it| it.addressing != Addressing::Independent);
            dependent.extend(found.map(|&reference| (position, reference)));
        }
        // A large link holds many of these at once.
        let mut graph = to_bytes(graph);
        graph.shrink_to_fit();
        Self {
            knows_addressing,
            relocation_names: names,
            dependent,
            graph,
        }
    }

    pub fn is_read(&self) -> bool {
        !self.graph.is_empty()
    }

    pub fn graph(&self) -> Option<SectionGraph> {
        from_bytes(&self.graph)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SectionGraph {
    /// For each of [`Symbols::table`](super::Symbols::table), the section that defines it.
    pub homes: Vec<Option<u32>>,
    /// Each section comes with the end of its references.
    sections: Vec<(Section, u32)>,
    references: Vec<Reference>,
}

impl SectionGraph {
    /// Adds the next section.
    pub fn push(&mut self, section: Section, references: impl IntoIterator<Item = Reference>) {
        self.references.extend(references);
        self.sections.push((section, self.references.len() as u32));
    }

    pub fn section_count(&self) -> usize {
        self.sections.len()
    }

    /// A section and its references, each of which is listed once.
    pub fn section(&self, position: u32) -> Option<(Section, &[Reference])> {
        let &(section, end) = self.sections.get(position as usize)?;
        let start = (position.checked_sub(1)).map_or(0, |last| self.sections[last as usize].1);
        Some((section, self.references.get(start as usize..end as usize)?))
    }

    pub fn sections(&self) -> impl Iterator<Item = (Section, &[Reference])> {
        (0..self.sections.len() as u32).map_while(|position| self.section(position))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Section {
    pub retention: Retention,
    /// A link drops the section if an earlier module had that group.
    pub comdat: Option<Comdat>,
}

/// What `--gc-sections` does with a section that nothing refers to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Retention {
    #[default]
    Collected,
    /// It depends on the linker and the link: unwind tables, `SHF_LINK_ORDER` sections, and those
    /// that `__start_NAME` can name. An unwind table's references to code are left out.
    Uncertain,
    /// Constructors, destructors, notes and `SHF_GNU_RETAIN` sections always stay.
    Kept,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, GetSize)]
pub struct Reference {
    pub target: Referent,
    pub addressing: Addressing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, GetSize)]
pub enum Referent {
    /// A section of the same object, by way of a local symbol.
    Section(u32),
    /// A position in [`Symbols::table`](super::Symbols::table).
    Symbol(u32),
}

/// What a relocation assumes of its target's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, GetSize)]
pub enum Addressing {
    /// It assumes nothing: a call, a GOT entry, or a pointer in writable data.
    Independent,
    /// The target is at a fixed distance, which a symbol that can be preempted is not.
    PcRelative,
    /// The address is known at link time, since no dynamic relocation has this form.
    Absolute,
    /// A pointer in a section that is not writable, for which the loader would patch the text.
    ReadOnlyPointer,
    /// A thread-local variable belongs to the executable.
    LocalExec,
}
