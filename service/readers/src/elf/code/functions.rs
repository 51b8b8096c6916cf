//! Finds a module's functions, and who calls whom.

use std::cell::OnceCell;
use std::ops::Range;

use super::body::{Body, Origin, walk};
use super::image::{FileKind, Image, Place, Scope, SymbolKind};
use super::instruction::{Class, Decoder, Target, sweep};

/// A position in [`Functions::all`].
pub(super) type FunctionId = u32;

pub(super) struct Function {
    pub(super) extent: Range<u64>,
    pub(super) origin: Origin,
    /// A position in [`Image::symbols`].
    pub(super) symbol: Option<u32>,
    /// The first pass found nothing in it. These are the positions of its calls in `swept_calls`.
    plain: Option<Range<usize>>,
    body: OnceCell<Option<Box<Body>>>,
}

pub(super) struct Functions<'a> {
    pub(super) image: Image<'a>,
    /// Sorted, and without overlap.
    pub(super) all: Vec<Function>,
    /// What the file marks as data in its code; sorted.
    data: Vec<Range<u64>>,
    swept_calls: Vec<Target>,
}

/// Where a function may begin.
#[derive(Clone, Copy)]
struct Start {
    address: u64,
    is_guess: bool,
    symbol: Option<u32>,
}

impl<'a> Functions<'a> {
    pub(super) fn find(image: Image<'a>) -> Self {
        let mut functions = Self {
            data: marked_data(&image),
            all: sized_functions(&image),
            swept_calls: Vec::new(),
            image,
        };
        functions.sweep();
        functions.fill_gaps();
        functions
    }

    pub(super) fn get(&self, id: FunctionId) -> &Function {
        &self.all[id as usize]
    }

    pub(super) fn ids(&self) -> Range<FunctionId> {
        0..self.all.len() as FunctionId
    }

    pub(super) fn containing(&self, address: u64) -> Option<FunctionId> {
        let after = self.all.partition_point(|it| it.extent.start <= address);
        let at = after.checked_sub(1)?;
        (address < self.all[at].extent.end).then_some(at as FunctionId)
    }

    /// The function of this file that begins at a place.
    pub(super) fn at(&self, place: Place) -> Option<FunctionId> {
        let address = self.image.address_of(place)?;
        (self.containing(address)).filter(|&id| self.get(id).extent.start == address)
    }

    pub(super) fn bytes(&self, id: FunctionId) -> &'a [u8] {
        self.image.code.get(&self.get(id).extent)
    }

    /// `None` for a function that reaches an invalid instruction.
    pub(super) fn body(&self, id: FunctionId) -> Option<&Body> {
        let Function {
            extent,
            origin,
            body,
            ..
        } = self.get(id);
        let walked = || walk(&self.image, extent, *origin, &self.data).map(Box::new);
        body.get_or_init(walked).as_deref()
    }

    /// The functions in which the first pass found something.
    pub(super) fn notable_ids(&self) -> impl Iterator<Item = FunctionId> {
        self.ids().filter(|&id| self.get(id).plain.is_none())
    }

    pub(super) fn notable_body(&self, id: FunctionId) -> Option<&Body> {
        self.get(id).plain.is_none().then(|| self.body(id))?
    }

    pub(super) fn notable(&self) -> impl Iterator<Item = (FunctionId, &Body)> {
        self.notable_ids()
            .filter_map(|id| Some((id, self.body(id)?)))
    }

    /// Every call and tail call, by caller. A finished file's plain functions are not decoded.
    pub(super) fn for_each_call(&self, mut visit: impl FnMut(FunctionId, Place)) {
        let mut destination = self.image.destinations();
        for id in self.ids() {
            match &self.get(id).plain {
                Some(calls) if self.image.kind != FileKind::Object => {
                    let targets = self.swept_calls[calls.clone()].iter();
                    targets.for_each(|&target| visit(id, destination(target)));
                }
                _ => {
                    let calls = self.body(id).into_iter().flat_map(|body| &body.calls);
                    calls.for_each(|&place| visit(id, place));
                }
            }
        }
    }

    fn sweep(&mut self) {
        let calls = &mut self.swept_calls;
        for function in &mut self.all {
            let (extent, first) = (&function.extent, calls.len());
            let report = |target| match target {
                Target::Address(address) if extent.contains(&address) => {}
                Target::Computed => {}
                Target::Address(_) | Target::Slot(_) => calls.push(target),
            };
            if sweep(
                self.image.set,
                self.image.code.get(extent),
                extent.start,
                report,
            ) {
                function.plain = Some(first..calls.len());
            } else {
                calls.truncate(first);
            }
        }
    }

    /// Finds the functions that no table gives a size. Each round learns starts from the calls of
    /// the one before.
    fn fill_gaps(&mut self) {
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
            self.gaps()
                .iter()
                .for_each(|gap| self.carve(gap, &starts, &mut found));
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
        let is_filler = |byte: &u8| {
            matches!(
                byte,
                0 | 0x03
                    | 0x0f
                    | 0x1f
                    | 0x20
                    | 0x2e
                    | 0x40
                    | 0x44
                    | 0x66
                    | 0x80
                    | 0x84
                    | 0x90
                    | 0xcc
                    | 0xd5
            )
        };
        gaps.retain(|gap| !self.image.code.get(gap).iter().all(is_filler));
        gaps
    }

    /// Splits a gap at `starts`, and each piece where a function's last instruction lies.
    fn carve(&self, gap: &Range<u64>, starts: &[Start], found: &mut Vec<Function>) {
        let mut starts = &starts[starts.partition_point(|it| it.address < gap.start)..];
        let mut from = gap.start;
        while from < gap.end {
            let start = starts.split_first().filter(|(it, _)| it.address == from);
            starts = start.map_or(starts, |(_, rest)| rest);
            let start = start.map(|(start, _)| start);
            let limit = starts.first().map_or(gap.end, |it| it.address.min(gap.end));
            if start.is_none()
                && let Some(length) = self.padding(from..limit)
            {
                from += length;
                continue;
            }
            let origin = match start {
                Some(Start {
                    is_guess: false, ..
                }) => Origin::Unsized,
                _ => Origin::Guessed,
            };
            let body = walk(&self.image, &(from..limit), origin, &[]);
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

    fn padding(&self, range: Range<u64>) -> Option<u64> {
        let code = self.image.code.get(&range);
        let first = Decoder::new(self.image.set, code, range.start).at(0);
        let padding = first.filter(|instruction| instruction.class == Class::Padding);
        let length = padding.map(|instruction| instruction.length.into());
        length.or((code.first() == Some(&0)).then_some(1))
    }
}

/// From symbols and `.eh_frame`. Each ends where the next begins, at the latest.
fn sized_functions(image: &Image) -> Vec<Function> {
    let named = (0..).zip(&image.symbols).filter_map(|(index, symbol)| {
        let is_function = matches!(symbol.kind, SymbolKind::Function | SymbolKind::Ifunc);
        let start = symbol.address.filter(|_| is_function)?;
        let rank = (false, symbol.scope, symbol.is_weak);
        Some((start, rank, start.saturating_add(symbol.size), Some(index)))
    });
    let unnamed = (true, Scope::Local, true);
    let framed = (image.frames.iter()).map(|frame| (frame.start, unnamed, frame.end, None));
    let mut rows: Vec<_> = named.chain(framed).collect();
    rows.sort_unstable();
    let mut functions: Vec<Function> = Vec::new();
    for alike in rows.chunk_by(|a, b| a.0 == b.0) {
        let (start, _, _, symbol) = alike[0];
        let size = alike.iter().map(|row| row.2).find(|&end| end > start);
        let size = size.map_or(0, |end| image.code.get(&(start..end)).len());
        let previous = functions.last_mut().map(|function| &mut function.extent);
        let outer = previous.filter(|extent| extent.end > start);
        if size == 0 || (outer.is_some() && symbol.is_none()) {
            continue;
        }
        if let Some(outer) = outer {
            outer.end = start;
        }
        functions.push(Function {
            extent: start..start + size as u64,
            origin: Origin::Sized,
            symbol,
            plain: None,
            body: OnceCell::new(),
        });
    }
    functions
}

/// Variables in code, and what lies between `$d` and `$x`.
fn marked_data(image: &Image) -> Vec<Range<u64>> {
    let (mut ranges, mut marks) = (Vec::new(), Vec::new());
    for symbol in &image.symbols {
        let mark = match symbol.kind {
            SymbolKind::Variable => None,
            SymbolKind::Label if symbol.begins_data().is_some() => symbol.begins_data(),
            _ => continue,
        };
        let Some(address) = symbol.address.filter(|&it| image.code.contains(it)) else {
            continue;
        };
        match mark {
            Some(is_data) => marks.push((address, !is_data)),
            None => ranges.push(address..address.saturating_add(symbol.size)),
        }
    }
    marks.sort_unstable();
    for (at, &(start, is_code)) in marks.iter().enumerate() {
        let next = marks.get(at + 1).map_or(u64::MAX, |mark| mark.0);
        ranges.extend((!is_code).then_some(start..next));
    }
    ranges.sort_by_key(|range| range.start);
    let mut covered = 0;
    ranges.retain_mut(|range| {
        let end = range.start + image.code.get(range).len() as u64;
        *range = range.start.max(covered)..end;
        covered = covered.max(end);
        !range.is_empty()
    });
    ranges
}
