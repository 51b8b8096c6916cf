//! Which inputs the `DT_NEEDED` entries of each shared library stand for.

use foldhash::HashMap;

use super::command::Link;
use super::units::{Unit, UnitId};

#[derive(Default)]
pub(crate) struct Dependencies {
    pub(crate) found: Vec<UnitId>,
    pub(crate) has_missing: bool,
    /// The caller has searched for them as the linker would. Otherwise they are matched by soname.
    pub(crate) were_searched: bool,
}

/// One entry for each unit.
pub(super) fn of(link: &Link, units: &[Unit]) -> Vec<Dependencies> {
    let (mut by_input, mut by_soname) = (HashMap::default(), HashMap::default());
    for (id, unit) in units
        .iter()
        .enumerate()
        .rev()
        .filter(|(_, unit)| !unit.is_linked_in())
    {
        by_input.insert(unit.module.input, id);
        by_soname.extend(unit.soname().map(|name| (name, id)));
    }
    let each = units.iter().map(|unit| {
        let (state, Some(dynamic)) = (link.state_of(unit.module), &unit.record.dynamic) else {
            return Dependencies::default();
        };
        let were_searched = !state.needed.is_empty() || state.needed_missing > 0;
        let matched: Vec<_> = match were_searched {
            true => state
                .needed
                .iter()
                .map(|&input| by_input.get(&(input as usize)))
                .collect(),
            false => dynamic
                .needed
                .iter()
                .map(|name| by_soname.get(&**name))
                .collect(),
        };
        Dependencies {
            has_missing: state.needed_missing > 0 || matched.contains(&None),
            found: matched.into_iter().flatten().copied().collect(),
            were_searched,
        }
    });
    each.collect()
}
