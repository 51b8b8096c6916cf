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

    /// The function that `main` is sure to have run: it does nothing but pass it to one callee.
    pub(super) fn true_main(&self, main: FunctionId) -> Option<Place> {
        let calls = &self.functions.body(main)?.calls;
        let is_informed = |&place| {
            self.functions
                .at(place)
                .is_some_and(|it| self.is_informed(it))
        };
        let may_choose = self.is_informed(main) || calls.iter().any(is_informed);
        // In an object the callee may lie elsewhere, and only Rust's is known not to choose.
        let is_unknown = |place: &Place| match *place {
            Place::Symbol(index) => {
                let name = self.image().name(self.image().symbol(index));
                memchr::memmem::find(name, b"lang_start").is_none()
            }
            _ => false,
        };
        match (&self.handed_over(main)[..], &calls[..]) {
            (&[taken], [callee]) if !may_choose && !is_unknown(callee) => Some(taken),
            _ => None,
        }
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
