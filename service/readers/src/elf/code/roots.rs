//! Where a module's code begins to run.

use super::analysis::Analysis;
use super::functions::FunctionId;
use super::image::Place;
use super::instruction::{Class, Decoder, Flow, Target};

impl Analysis<'_> {
    pub(super) fn entry(&self) -> Option<FunctionId> {
        self.functions.containing(self.image().entry?)
    }

    /// `main`, or in a stripped program the functions whose addresses `_start` takes.
    pub(super) fn mains(&self) -> Vec<FunctionId> {
        let (image, functions) = (self.image(), &self.functions);
        let mut named = image.symbols.iter().filter(|it| it.is_named("main"));
        if let Some(main) = named.find_map(|it| functions.at(Place::Address(it.address?))) {
            return vec![main];
        }
        let Some(entry) = self.entry() else {
            return Vec::new();
        };
        // musl's `_start` leaves this to the function that it calls.
        let starters = std::iter::once(&entry).chain(self.graph().callees(entry).first());
        let mut taken = starters.map(|&id| {
            let references = functions.body(id).into_iter().flat_map(|it| &it.references);
            let addresses = references.filter_map(|&place| image.address_of(place));
            let starts =
                addresses.filter_map(|it| functions.at(Place::Address(self.past_a_jump(it))));
            starts.collect::<Vec<_>>()
        });
        taken.find(|mains| !mains.is_empty()).unwrap_or_default()
    }

    /// On AArch64, glibc's `_start` takes the address of a jump to `main` within itself.
    fn past_a_jump(&self, address: u64) -> u64 {
        let image = self.image();
        if self.functions.containing(address) != self.entry() {
            return address;
        }
        let mut decoder = Decoder::new(image.set, image.code.from(address), address);
        let mut first_two = [0, 4].into_iter().filter_map(|offset| decoder.at(offset));
        let jump = first_two.find_map(|instruction| match (instruction.flow, instruction.class) {
            (Flow::Jump(Target::Address(to)), Class::Plain) => Some(to),
            _ => None,
        });
        jump.unwrap_or(address)
    }

    /// The functions whose addresses a short `main` without branches takes, as Rust's does.
    pub(super) fn handed_over(&self, main: FunctionId) -> Vec<Place> {
        const MOST_INSTRUCTIONS: u32 = 23;
        let body = self.functions.body(main);
        let body =
            body.filter(|it| !it.traits.branches && it.traits.instructions <= MOST_INSTRUCTIONS);
        let references = body.into_iter().flat_map(|body| &body.references).copied();
        let mut taken: Vec<_> = references
            .filter(|&it| self.functions.at(it).is_some())
            .collect();
        taken.dedup();
        taken
    }

    /// The function that `main` is sure to have run: it only passes it to Rust's start-up code, or
    /// in a stripped program to what may be that.
    pub(super) fn true_main(&self, main: FunctionId) -> Option<Place> {
        /// In bytes. Rust's start-up function is longer, and does call `getauxval`.
        const LONGEST_CHOOSER: usize = 512;
        let (image, functions) = (self.image(), &self.functions);
        let (&[taken], &[callee]) = (
            &self.handed_over(main)[..],
            &functions.body(main)?.calls[..],
        ) else {
            return None;
        };
        let symbol = match callee {
            Place::Symbol(index) => Some(index),
            _ => functions.get(functions.at(callee)?).symbol,
        };
        let runs_it = match symbol.map(|index| image.name(image.symbol(index))) {
            Some(name) => memchr::memmem::find(name, b"lang_start").is_some(),
            None => (functions.at(callee)).is_some_and(|id| {
                functions.bytes(id).len() > LONGEST_CHOOSER || !self.is_informed(id)
            }),
        };
        runs_it.then_some(taken)
    }

    /// The functions that run by themselves, apart from the entry point.
    pub(super) fn roots(&self) -> Vec<FunctionId> {
        let (image, mut roots) = (self.image(), self.mains());
        let handed = roots.iter().flat_map(|&main| self.handed_over(main));
        let listed = image.constructors.iter().chain(&image.destructors).copied();
        let others: Vec<_> = handed
            .chain(listed)
            .filter_map(|it| self.functions.at(it))
            .collect();
        roots.extend(others);
        roots
    }
}
