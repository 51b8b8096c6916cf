//! Opens the generations in a data directory, and mends what a crash or damage has left.

use std::path::Path;

use subtarget_migrations::{fault::Fault, files, format_2};

use super::{
    generation::{Sealed, Young},
    index::{Column, Index},
    log::Log,
    recency::{RENUMBERED_NOW, Tick},
    shelf::{Contents, Shelf},
    space::Limits,
};

/// The index keeps the clock under this number, which no generation has.
const NO_GENERATION: u64 = 0;

pub(super) struct Recovery<'a> {
    pub(super) dir: &'a Path,
    pub(super) limits: &'a Limits,
    pub(super) shelf: &'a Shelf,
}

impl Recovery<'_> {
    pub(super) fn open(&self) -> Result<Contents, Fault> {
        match self.open_with_index() {
            Err(Fault::Damage(cause)) => {
                self.discard_index(&cause)?;
                self.open_with_index()
            }
            outcome => outcome,
        }
    }

    pub(super) fn discard_index(&self, cause: &str) -> Result<(), Fault> {
        tracing::error!(cause, "the store's index is damaged, and is built again");
        self.shelf.damaged.add(1);
        Ok(files::remove(&Index::path(self.dir))?)
    }

    fn open_with_index(&self) -> Result<Contents, Fault> {
        let mut contents = Contents {
            index: Index::open(self.dir, self.limits.page_cache)?,
            sealed: Vec::new(),
            young: None,
        };
        match self.open_generations(&mut contents) {
            Ok(()) => Ok(contents),
            Err(fault) => {
                contents.index.close();
                Err(fault)
            }
        }
    }

    /// Goes from the newest to the oldest, so that lowered limits cost the oldest entries.
    fn open_generations(&self, contents: &mut Contents) -> Result<(), Fault> {
        let numbers = files::numbered(self.dir, format_2::generation_number)?;
        let (mut entries, mut bytes) = (0, 0);
        for (position, &number) in numbers.iter().enumerate().rev() {
            let path = format_2::generation_path(self.dir, number);
            bytes += path.metadata()?.len();
            if entries >= self.limits.max_entries || bytes > self.limits.max_disk {
                files::remove(&path)?;
                self.shelf.rotations.add(1);
                continue;
            }
            // Unless the last stop was clean, all that is known of an entry's use is its age.
            let last_use = (position * usize::from(RENUMBERED_NOW) / numbers.len()) as Tick;
            let young = Young::new(Log::open(self.dir, number)?);
            let sealed = match Sealed::load(&young.log, &contents.index, last_use)? {
                Some(sealed) => sealed,
                None => {
                    self.recover(&young, last_use)?;
                    if position + 1 == numbers.len() {
                        entries += young.entries();
                        contents.young = Some(young);
                        continue;
                    }
                    young.seal(&contents.index)?
                }
            };
            entries += sealed.entries();
            contents.sealed.push(sealed);
        }
        contents.sealed.reverse();
        self.restore_uses(contents)?;
        remove_strays(contents)
    }

    fn recover(&self, young: &Young, last_use: Tick) -> Result<(), Fault> {
        if !young.recover(last_use)? {
            tracing::error!(
                generation = young.log.number,
                kept_entries = young.entries(),
                "a generation of the store is damaged, and was cut short"
            );
            self.shelf.damaged.add(1);
        }
        Ok(())
    }

    fn restore_uses(&self, contents: &Contents) -> Result<(), Fault> {
        let Some(&now) = contents.index.read(NO_GENERATION, Column::Clock)?.first() else {
            self.shelf.clock.set(RENUMBERED_NOW);
            return Ok(());
        };
        self.shelf.clock.set(now.saturating_add(1));
        if let Some(young) = &contents.young {
            young.renumber_uses(|_| now);
        }
        let load = |sealed: &Sealed| sealed.load_uses(&contents.index);
        contents.sealed.iter().try_for_each(load)
    }
}

/// Keeps the order of the entries' last uses for the next start.
pub(super) fn save_uses(contents: &Contents, now: Tick) -> Result<(), Fault> {
    let index = &contents.index;
    for sealed in &contents.sealed {
        sealed.save_uses(index)?;
    }
    index.write(NO_GENERATION, Column::Clock, &[now])?;
    index.flush()
}

/// Removes from the index all that describes no full generation, the saved clock included.
fn remove_strays(contents: &Contents) -> Result<(), Fault> {
    let number_of = |sealed: &Sealed| sealed.log.number;
    for number in contents.index.generations()? {
        if contents
            .sealed
            .binary_search_by_key(&number, number_of)
            .is_err()
        {
            contents.index.remove(number)?;
        }
    }
    contents.index.flush()
}
