//! Follows one function from its entry, and keeps its flow graph.

use std::ops::Range;

use subtarget_rules::summary::Extensions;

use super::image::{Image, Place};
use super::instruction::{Class, Decoder, Flow, Instruction, Target};

/// An instruction that needs some extensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Site {
    pub(super) extensions: Extensions,
    pub(super) address: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    None,
    /// `kind` is a position in [`Body::uses`].
    Use {
        kind: u16,
        offset: u32,
    },
    /// A position in [`Body::calls`].
    Call(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Edge {
    /// A position in [`Body::nodes`].
    To(u32),
    /// A return, or a jump to somewhere unknown.
    Leave,
    Trap,
    /// Nothing follows the call, so it does not return.
    Stay,
}

/// An instruction that matters, and the plain ones before it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Node {
    pub(super) effect: Effect,
    /// The same twice, unless it branches.
    pub(super) edges: [Edge; 2],
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Traits {
    pub(super) instructions: u32,
    /// Just past the last byte that the walk came to.
    pub(super) length: u32,
    pub(super) branches: bool,
    pub(super) has_test: bool,
    pub(super) has_superseded: bool,
    pub(super) is_outline_atomic: bool,
    /// The extensions of its instructions of [`Class::Newer`].
    pub(super) newer: Extensions,
    /// It has a jump table or a call, and so perhaps cases or landing pads that no edge leads to.
    hides_entries: bool,
}

#[derive(Debug, Default)]
pub(super) struct Body {
    /// The first is the entry.
    pub(super) nodes: Vec<Node>,
    /// The first instruction with each distinct set of extensions.
    pub(super) uses: Vec<Site>,
    /// Tail calls too.
    pub(super) calls: Vec<Place>,
    pub(super) references: Vec<Place>,
    pub(super) traits: Traits,
}

/// How well a function's extent is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    /// A symbol or `.eh_frame` gives its start and size.
    Sized,
    /// Only its start is certain.
    Unsized,
    /// It may be data.
    Guessed,
}

/// `None` if the function reaches bytes that are no instruction, looks like data, or has too many
/// nodes. `data` is the sorted list of what the file marks as data in code.
pub(super) fn walk(
    image: &Image,
    extent: &Range<u64>,
    origin: Origin,
    data: &[Range<u64>],
    most_nodes: usize,
) -> Option<Body> {
    let code = image.code.get(extent);
    let length = u32::try_from(code.len()).ok().filter(|&it| it < INTERIOR)?;
    let data = &data[data.partition_point(|range| range.end <= extent.start)..];
    let mut walk = Walk {
        image,
        start: extent.start,
        length,
        most_nodes,
        data: &data[..data.partition_point(|range| range.start < extent.end)],
        decoder: Decoder::new(image.set, code, extent.start),
        nodes_by_offset: Vec::new(),
        pending: Vec::new(),
        jumps: Vec::new(),
        is_doubtful: origin == Origin::Guessed,
        body: Body::default(),
    };
    walk.explore(0)?;
    if walk.body.traits.hides_entries {
        let reached = walk.body.traits.length;
        walk.explore_the_rest(if origin == Origin::Sized {
            length
        } else {
            reached
        });
    }
    for (node, offset) in walk.jumps {
        if let Some(node) = walk.body.nodes.get_mut(node as usize) {
            let taken = Edge::To(walk.nodes_by_offset[offset as usize]);
            let is_conditional = node.edges[0] != node.edges[1];
            node.edges = [if is_conditional { node.edges[0] } else { taken }, taken];
        }
    }
    walk.body.nodes.shrink_to_fit();
    Some(walk.body)
}

const UNSEEN: u32 = u32::MAX;
/// Within an instruction.
const INTERIOR: u32 = u32::MAX - 1;

struct Walk<'a, 'i> {
    image: &'i Image<'a>,
    start: u64,
    length: u32,
    most_nodes: usize,
    data: &'i [Range<u64>],
    decoder: Decoder<'a>,
    /// For each instruction, the next node that it leads to. It grows as far as the walk comes.
    nodes_by_offset: Vec<u32>,
    pending: Vec<u32>,
    /// The nodes whose edges wait for the node at an offset.
    jumps: Vec<(u32, u32)>,
    /// The bytes may be data, so anything odd rejects them.
    is_doubtful: bool,
    body: Body,
}

impl Walk<'_, '_> {
    fn state(&self, offset: u32) -> u32 {
        *self.nodes_by_offset.get(offset as usize).unwrap_or(&UNSEEN)
    }

    fn is_data(&self, offset: u32) -> bool {
        let address = self.start + u64::from(offset);
        let next = self.data.partition_point(|range| range.end <= address);
        self.data.get(next).is_some_and(|it| it.start <= address)
    }

    /// Explores what lies before `end` and was not reached, until something is not code.
    fn explore_the_rest(&mut self, end: u32) {
        self.is_doubtful = true;
        let mut offset = 0;
        while offset < end {
            if self.state(offset) != UNSEEN || self.is_data(offset) {
                offset += 1;
                continue;
            }
            if let Some(length) = self.padding(offset) {
                offset += length;
                continue;
            }
            let body = &self.body;
            let before = [
                body.nodes.len(),
                body.uses.len(),
                body.calls.len(),
                body.references.len(),
            ];
            let traits = body.traits;
            if self.explore(offset).is_none() {
                self.body.nodes.truncate(before[0]);
                self.body.uses.truncate(before[1]);
                self.body.calls.truncate(before[2]);
                self.body.references.truncate(before[3]);
                self.body.traits = traits;
                return;
            }
        }
    }

    fn padding(&mut self, offset: u32) -> Option<u32> {
        let instruction = self.decoder.at(offset as usize)?;
        (instruction.class == Class::Padding).then_some(instruction.length.into())
    }

    fn only_padding_follows(&mut self, mut offset: u32) -> bool {
        const MOST_PADDING: u32 = 64;
        if self.length - offset > MOST_PADDING {
            return false;
        }
        while let Some(length) = self.padding(offset) {
            offset += length;
        }
        offset == self.length
    }

    fn explore(&mut self, entry: u32) -> Option<()> {
        self.pending.push(entry);
        while let Some(first) = self.pending.pop() {
            let mut next = Some(first).filter(|&offset| self.state(offset) >= INTERIOR);
            while let Some(offset) = next {
                next = self
                    .step(offset)
                    .filter(|_| self.body.nodes.len() <= self.most_nodes)?;
            }
        }
        Some(())
    }

    fn push(&mut self, effect: Effect, edges: [Edge; 2]) {
        self.body.nodes.push(Node { effect, edges });
    }

    /// Takes in the instruction at `offset`, and returns the one that follows it, if any does.
    #[inline]
    fn step(&mut self, offset: u32) -> Option<Option<u32>> {
        let end_with = |walk: &mut Self, edge| {
            walk.push(Effect::None, [edge; 2]);
            Some(None)
        };
        if self.state(offset) < INTERIOR {
            return end_with(self, Edge::To(self.state(offset)));
        }
        let at = offset as usize;
        if self.nodes_by_offset.len() < at + 16 {
            self.nodes_by_offset.resize(at + 512, UNSEEN);
        }
        self.nodes_by_offset[at] = self.body.nodes.len() as u32;
        if offset == self.length {
            return end_with(self, Edge::Leave).filter(|_| !self.is_doubtful);
        }
        if self.is_data(offset) {
            return end_with(self, Edge::Trap);
        }
        let instruction = self.decoder.at(at)?;
        let next = offset + u32::from(instruction.length);
        for state in &mut self.nodes_by_offset[at + 1..next as usize] {
            *state = INTERIOR.min(*state);
        }
        let span = self.start + u64::from(offset)..self.start + u64::from(next);
        self.note(&instruction, offset, next)?;
        let this = self.body.nodes.len() as u32;
        let onward = Edge::To(this + 1);
        let (target, is_call) = match instruction.flow {
            Flow::Next => {
                let referent = self.image.referent(instruction.reference, span);
                self.body.references.extend(referent);
                return Some(Some(next));
            }
            Flow::Return => return end_with(self, Edge::Leave),
            Flow::Trap => return end_with(self, Edge::Trap),
            Flow::Branch(address) => (Target::Address(address), false),
            Flow::Jump(target) => (target, false),
            Flow::Call(target) => (target, true),
        };
        let continues = !matches!(instruction.flow, Flow::Jump(_));
        let place = self.image.destination(target, span);
        self.body.traits.hides_entries |= is_call || place == Place::Unknown;
        self.body.traits.branches |= continues && !is_call;
        if let Some(inside) = self.inside(place).filter(|&to| !is_call || to != 0) {
            self.pending.push(inside);
            self.jumps.push((this, inside));
            self.push(
                Effect::None,
                [if continues { onward } else { Edge::Leave }, Edge::Leave],
            );
            return Some(continues.then_some(next));
        }
        let effect = self.call(place, target)?;
        let edge = match is_call {
            true if self.only_padding_follows(next) => Edge::Stay,
            true => onward,
            false if continues => {
                // A conditional tail call.
                self.push(Effect::None, [Edge::To(this + 2), onward]);
                self.push(effect, [Edge::Leave; 2]);
                return Some(Some(next));
            }
            false => Edge::Leave,
        };
        self.push(effect, [edge; 2]);
        Some((edge == onward).then_some(next))
    }

    fn inside(&self, place: Place) -> Option<u32> {
        let Place::Address(address) = place else {
            return None;
        };
        let offset = u32::try_from(address.wrapping_sub(self.start)).ok();
        offset.filter(|&offset| offset < self.length)
    }

    fn call(&mut self, place: Place, target: Target) -> Option<Effect> {
        match (place, target) {
            (Place::Unknown, _) => return Some(Effect::None),
            (Place::Address(address), Target::Address(_))
                if self.is_doubtful && !self.image.code.contains(address) =>
            {
                return None;
            }
            _ => self.body.calls.push(place),
        }
        Some(Effect::Call(self.body.calls.len() as u32 - 1))
    }

    #[inline]
    fn note(&mut self, instruction: &Instruction, offset: u32, next: u32) -> Option<()> {
        let (traits, extensions) = (&mut self.body.traits, instruction.extensions);
        traits.instructions += 1;
        traits.length = traits.length.max(next);
        match instruction.class {
            Class::Plain | Class::Padding => {}
            Class::Test => traits.has_test = true,
            Class::Superseded => traits.has_superseded = true,
            Class::Newer => traits.newer |= extensions,
            Class::OutlineAtomic => traits.is_outline_atomic = true,
            Class::Implausible if self.is_doubtful => return None,
            Class::Implausible => {}
        }
        if !extensions.is_empty() {
            let uses = &mut self.body.uses;
            let known = uses.iter().position(|site| site.extensions == extensions);
            let kind = known.unwrap_or_else(|| {
                let address = self.start + u64::from(offset);
                uses.push(Site {
                    extensions,
                    address,
                });
                uses.len() - 1
            }) as u16;
            let onward = Edge::To(self.body.nodes.len() as u32 + 1);
            self.push(Effect::Use { kind, offset }, [onward; 2]);
        }
        Some(())
    }
}
