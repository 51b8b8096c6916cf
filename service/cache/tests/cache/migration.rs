//! Large stores of format 1 are migrated whole, however often the migration is killed.
//!
//! `fixture.rs` opens a small one that release 0.1.0 wrote.

use std::{env, fs, path::Path, process::Command, thread, time::Duration};

use subtarget_cache::{Tier, seal::seal};
use subtarget_migrations::{DataDir, database};
use subtarget_testkit::files;

use crate::support::{MIB, Scratch, Set, real_size};

const VICTIM_DIR: &str = "MIGRATION_VICTIM_DIR";
/// The generations overlap, as they do when entries are in use.
const OLD: [Set; 2] = [Set(0..400, 100), Set(1000..1400, 5000)];
const YOUNG: [Set; 2] = [Set(300..700, 100), Set(1300..1700, 5000)];

/// Writes format 1 as `migrations/README.md` describes it.
fn write_generation(dir: &Path, sets: &[Set]) {
    let (db, mut values) = (database::open(dir, 128 << 10, MIB).unwrap(), Vec::new());
    for (set, key) in sets
        .iter()
        .flat_map(|set| set.keys().into_iter().map(move |key| (set, key)))
    {
        let sealed = seal(&key, set.blob(&key).0);
        let record = if sealed.len() <= 256 {
            [&[0], &sealed[..]].concat()
        } else {
            let span = [values.len(), sealed.len()].map(|word| (word as u64).to_le_bytes());
            values.extend(sealed);
            [&[1], span.as_flattened()].concat()
        };
        db.insert(&key.0[..20], record).unwrap();
    }
    db.insert("writes", &0_u64.to_le_bytes()).unwrap();
    db.flush().unwrap();
    fs::write(dir.join("values"), values).unwrap();
}

fn format_1_store() -> Scratch {
    let scratch = Scratch::limited(6 * MIB, 0);
    write_generation(&scratch.dir().join("generation-9"), &OLD);
    write_generation(&scratch.dir().join("generation-10"), &YOUNG);
    fs::write(scratch.dir().join("subtarget-format-1"), "").unwrap();
    scratch
}

#[tokio::test]
async fn every_entry_is_carried_through_any_number_of_kills() {
    if let Some(dir) = env::var_os(VICTIM_DIR) {
        return drop(DataDir::open(dir.as_ref()).unwrap());
    }
    let scratch = format_1_store();
    let before = real_size(scratch.dir());
    let slices = || {
        let files = files(scratch.dir());
        files
            .iter()
            .filter(|file| file.extension().is_some_and(|end| end == "values"))
            .count()
    };
    let (mut rng, mut kills) = (fastrand::Rng::with_seed(2), 0);
    while !scratch.dir().join("subtarget-format-2").exists() {
        let goal = slices() + rng.usize(..6);
        let mut victim = Command::new(env::current_exe().unwrap())
            .args([
                "--exact",
                "migration::every_entry_is_carried_through_any_number_of_kills",
            ])
            .env(VICTIM_DIR, scratch.dir())
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap();
        while slices() < goal && victim.try_wait().unwrap().is_none() {
            thread::sleep(Duration::from_micros(200));
        }
        thread::sleep(Duration::from_micros(rng.u64(..5000)));
        victim.kill().unwrap();
        let status = victim.wait().unwrap();
        assert!(status.code().is_none_or(|code| code == 0), "{status}");
        kills += u32::from(!status.success());
        assert!(real_size(scratch.dir()) < before + MIB);
    }
    assert!(kills > 0);

    let cache = scratch.open().await;
    for set in OLD.into_iter().chain(YOUNG) {
        set.expect(&cache, Some(Tier::Disk)).await;
    }
    let stats = cache.stats();
    assert_eq!((stats.damaged_generations, stats.damaged_values), (0, 0));

    // This one was in both generations.
    let twice = Set(1350..1351, 5000);
    cache.purge(Some(&twice.keys())).await.unwrap();
    twice.expect(&cache, None).await;
}

#[tokio::test]
async fn a_damaged_generation_does_not_stop_the_migration() {
    let scratch = format_1_store();
    fs::write(scratch.dir().join("generation-9/conf"), [7; 62]).unwrap();
    fs::write(scratch.dir().join("generation-9/values"), "").unwrap();
    let cache = scratch.open().await;
    Set(1000..1300, 5000).expect(&cache, None).await;
    for set in YOUNG {
        set.expect(&cache, Some(Tier::Disk)).await;
    }
}
