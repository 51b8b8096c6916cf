//! One module's functions, with what is worked out about them on demand.

use std::cell::{OnceCell, RefCell};

use foldhash::HashMap;
use subtarget_rules::summary::{Extensions, Str, Witness};

use super::body::Site;
use super::call_graph::CallGraph;
use super::functions::{FunctionId, Functions};
use super::image::{Image, Place};
use super::instruction::mnemonic;
use super::processor_tests::Tests;
use super::roles::Role;

pub(super) struct Analysis<'a> {
    pub(super) functions: Functions<'a>,
    graph: OnceCell<CallGraph>,
    tests: OnceCell<Tests>,
    roles: RefCell<HashMap<u32, Role>>,
}

impl<'a> Analysis<'a> {
    pub(super) fn new(image: Image<'a>) -> Self {
        Self {
            functions: Functions::find(image),
            graph: OnceCell::new(),
            tests: OnceCell::new(),
            roles: RefCell::default(),
        }
    }

    pub(super) fn image(&self) -> &Image<'a> {
        &self.functions.image
    }

    pub(super) fn graph(&self) -> &CallGraph {
        self.graph.get_or_init(|| CallGraph::of(&self.functions))
    }

    pub(super) fn tests(&self) -> &Tests {
        self.tests.get_or_init(|| Tests::find(self))
    }

    pub(super) fn role_of_symbol(&self, index: u32) -> Role {
        let image = self.image();
        let role = || Role::of(image.name(image.symbol(index)));
        *self.roles.borrow_mut().entry(index).or_insert_with(role)
    }

    /// The role of an import, or of a function of this file that has a name.
    pub(super) fn role(&self, place: Place) -> Role {
        let symbol = match place {
            Place::Symbol(index) => Some(index),
            _ => (self.functions.at(place)).and_then(|id| self.functions.get(id).symbol),
        };
        symbol.map_or(Role::Other, |index| self.role_of_symbol(index))
    }

    pub(super) fn name(&self, id: FunctionId) -> Str {
        let (image, function) = (self.image(), self.functions.get(id));
        match function.symbol.map(|index| image.name(image.symbol(index))) {
            Some(name @ [_, ..]) => String::from_utf8_lossy(name).into(),
            _ => format!("{:#x}", image.shown_address(function.extent.start)).into(),
        }
    }

    pub(super) fn witness(&self, site: Site) -> Option<Witness> {
        let id = self.functions.containing(site.address)?;
        let image = self.image();
        Some(Witness {
            extensions: site.extensions,
            function: self.name(id),
            offset: (site.address - self.functions.get(id).extent.start) as u32,
            mnemonic: mnemonic(image.set, image.code.from(site.address)).into(),
        })
    }

    /// The first of `sites` that shows each extension.
    pub(super) fn witnesses(&self, sites: impl IntoIterator<Item = Site>) -> Vec<Witness> {
        let mut shown = Extensions::NONE;
        let new = sites.into_iter().filter(|site| {
            let before = shown;
            shown |= site.extensions;
            shown != before
        });
        new.filter_map(|site| self.witness(site)).collect()
    }

    /// The uses of those functions that the first pass found something in.
    pub(super) fn sites(
        &self,
        functions: impl IntoIterator<Item = FunctionId>,
    ) -> impl Iterator<Item = Site> {
        let bodies = (functions.into_iter()).filter_map(|id| self.functions.notable_body(id));
        bodies.flat_map(|body| body.uses.iter().copied())
    }
}
