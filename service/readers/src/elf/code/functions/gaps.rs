//! Code that no symbol or `.eh_frame` entry covers. It may be functions, and it may be data.

use std::ops::Range;

use super::{Function, Functions};
use crate::elf::code::body::Origin;
use crate::elf::code::image::{FileKind, Scope, SymbolKind};
use crate::elf::code::instruction::{Target, padding_length};

/// Where a function may begin.
#[derive(Clone, Copy)]
struct Start {
    address: u64,
    is_guess: bool,
    symbol: Option<u32>,
}

impl Functions<'_> {
    /// Finds the functions that no table gives a size. Each round learns starts from the calls of
    /// the one before.
    pub(super) fn fill_gaps(&mut self) {
        const ROUNDS: usize = 3;
        let gaps = self.gaps();
        if gaps.is_empty() {
            return;
        }
        let is_in_gap = |address: &u64| {
            let next = gaps.partition_point(|gap| gap.end <= *address);
            gaps.get(next).is_some_and(|gap| gap.contains(address))
        };
        let guess = |address| Start {
            address,
            is_guess: true,
            symbol: None,
        };
        let image = &self.image;
        let named = (0..).zip(&image.symbols).filter_map(|(index, symbol)| {
            let is_guess = match symbol.kind {
                SymbolKind::Function | SymbolKind::Ifunc => false,
                SymbolKind::Label if symbol.scope != Scope::Local => true,
                SymbolKind::Label | SymbolKind::Variable | SymbolKind::Section => return None,
            };
            let address = symbol.address.filter(is_in_gap)?;
            Some(Start {
                address,
                is_guess,
                symbol: Some(index),
            })
        });
        let mut starts: Vec<_> = named.collect();
        let mut called: Vec<_> = image
            .entry
            .iter()
            .chain(&image.resolvers)
            .copied()
            .collect();
        let listed = image.constructors.iter().chain(&image.destructors);
        called.extend(listed.filter_map(|&place| image.address_of(place)));
        called.extend(self.swept_calls.iter().filter_map(|target| match target {
            Target::Address(address) if image.kind != FileKind::Object => Some(*address),
            _ => None,
        }));
        for round in 0..ROUNDS {
            let known = starts.len();
            starts.extend(called.drain(..).filter(is_in_gap).map(guess));
            starts.sort_by_key(|start| (start.address, start.is_guess, start.symbol.is_none()));
            starts.dedup_by_key(|start| start.address);
            if round > 0 && starts.len() == known {
                break;
            }
            self.all.retain(|Function { extent, origin, .. }| {
                let next = || starts.get(starts.partition_point(|it| it.address <= extent.start));
                *origin == Origin::Sized || next().is_none_or(|it| it.address >= extent.end)
            });
            let mut found = Vec::new();
            for gap in self.gaps() {
                self.carve(&gap, &starts, &mut found);
            }
            let bodies = found.iter().filter_map(|it| it.body.get()?.as_deref());
            let places = bodies.flat_map(|body| &body.calls);
            called.extend(places.filter_map(|&it| self.image.address_of(it)));
            self.all.append(&mut found);
            self.all.sort_by_key(|function| function.extent.start);
        }
    }

    /// The code outside functions and marked data, unless it is only padding.
    fn gaps(&self) -> Vec<Range<u64>> {
        let extents = self.all.iter().map(|function| &function.extent);
        let mut taken: Vec<_> = extents.chain(&self.data).collect();
        taken.sort_by_key(|range| range.start);
        let (mut taken, mut gaps) = (taken.into_iter().peekable(), Vec::new());
        for region in self.image.code.iter() {
            let mut from = region.address;
            while let Some(range) = taken.next_if(|range| range.start < region.end()) {
                gaps.push(from..range.start);
                from = from.max(range.end);
            }
            gaps.push(from..region.end());
        }
        // Every form of padding is made of these bytes.
        const FILLER: &[u8] = b"\x00\x03\x0f\x1f\x20\x2e\x40\x44\x66\x80\x84\x90\xcc\xd5";
        gaps.retain(|gap| {
            !self
                .image
                .code
                .get(gap)
                .iter()
                .all(|byte| FILLER.contains(byte))
        });
        gaps
    }

    /// Splits a gap at `starts`, and each piece where a function's last instruction lies.
    fn carve(&self, gap: &Range<u64>, starts: &[Start], found: &mut Vec<Function>) {
        let mut starts = &starts[starts.partition_point(|it| it.address < gap.start)..];
        let mut from = gap.start;
        while from < gap.end && !self.is_exhausted() {
            let start = starts.split_first().filter(|(it, _)| it.address == from);
            starts = start.map_or(starts, |(_, rest)| rest);
            let start = start.map(|(start, _)| start);
            let limit = starts.first().map_or(gap.end, |it| it.address.min(gap.end));
            let padding = || padding_length(self.image.set, self.image.code.get(&(from..limit)));
            if start.is_none()
                && let length @ 1.. = padding()
            {
                from += length as u64;
                continue;
            }
            let origin = match start {
                Some(Start {
                    is_guess: false, ..
                }) => Origin::Unsized,
                _ => Origin::Guessed,
            };
            let body = self.walk(&(from..limit), origin);
            let length = body.as_ref().map(|body| u64::from(body.traits.length));
            let end = length.map_or(limit, |length| from + length);
            if body.is_some() || origin == Origin::Unsized {
                found.push(Function {
                    extent: from..end,
                    origin,
                    symbol: start.and_then(|start| start.symbol),
                    plain: None,
                    body: body.map(Box::new).into(),
                });
            }
            from = end;
        }
    }
}
