//! Finds a module's functions, and who calls whom.

mod gaps;

use std::cell::{Cell, OnceCell};
use std::ops::Range;

use super::body::{Body, Origin, walk};
use super::image::{FileKind, Image, Place, Scope, SymbolKind};
use super::instruction::{Target, sweep};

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
    /// How many more nodes the flow graphs may have. One for each byte is far more than real code needs.
    allowance: Cell<usize>,
}

impl<'a> Functions<'a> {
    pub(super) fn find(image: Image<'a>) -> Self {
        let size: usize = image.code.iter().map(|region| region.bytes.len()).sum();
        let mut functions = Self {
            allowance: Cell::new(size + (64 << 10)),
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
        let walked = || self.walk(extent, *origin).map(Box::new);
        body.get_or_init(walked).as_deref()
    }

    fn walk(&self, extent: &Range<u64>, origin: Origin) -> Option<Body> {
        /// What a function costs besides its nodes, in the same unit.
        const OVERHEAD: usize = 8;
        /// The passes over a graph take several times its memory.
        const MOST_NODES: usize = 1 << 20;
        let left = self.allowance.get().saturating_sub(OVERHEAD);
        let body = walk(
            &self.image,
            extent,
            origin,
            &self.data,
            left.min(MOST_NODES),
        );
        let nodes = body.as_ref().map_or(0, |body| body.nodes.len());
        self.allowance.set(left.saturating_sub(nodes));
        body
    }

    /// Whether the code has more functions and branches than any real code of its size.
    pub(super) fn is_exhausted(&self) -> bool {
        self.allowance.get() == 0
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
