//! A replay gets the profiles that the live server loaded, and stores nothing.

use std::path::Path;
use std::time::{Duration, Instant};

use playkernel::{Dice, KernelBuilder, ServiceRegistered};
use playkernel_data::DataSettings;

use super::*;

#[derive(Clone, Default, Serialize, Deserialize, Part)]
#[part("luck")]
struct Luck(u64);

#[derive(Debug, Serialize, Topic)]
#[topic("Match.Rolled")]
struct Rolled(u64);

/// Plays one match, whose dice follow from the player's luck, and then changes that luck.
#[derive(Default)]
struct Casino(Option<u64>);

impl Service for Casino {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.declare::<Luck>()?;
        cx.once().subscribe(|cx, _: &ServiceRegistered| {
            cx.after(Duration::ZERO, |cx| {
                cx.start_session("red")?;
                Ok(())
            });
        });
        cx.on_reached(|casino, io, loaded: &ProfileLoaded| {
            let luck = io.sessions.part_mut::<Luck>(loaded.session)?;
            luck.0 = Dice::new(luck.0).range(0..u64::MAX);
            casino.0 = Some(luck.0);
            io.out.post(Rolled(luck.0));
            Ok(())
        });
        Ok(())
    }
}

fn game(folder: &Path) -> KernelBuilder {
    let settings = DataSettings {
        file: folder.join("profiles.sqlite"),
        unsaved_folder: folder.join("unsaved"),
        ..Default::default()
    };
    Kernel::builder().section(settings).service(DataDriver::default()).service(Casino::default())
}

fn play(game: KernelBuilder) -> ServiceResult<u64> {
    let mut kernel = game.boot()?;
    let began = Instant::now();
    loop {
        if let Some(roll) = kernel.service::<Casino>().and_then(|casino| casino.0) {
            kernel.shutdown()?;
            return Ok(roll);
        }
        ensure!(began.elapsed() < Duration::from_secs(60), "the profile never loaded");
        kernel.wait_for_work(Duration::from_millis(5));
        kernel.catch_up(began.elapsed());
    }
}

#[test]
fn a_match_whose_dice_follow_from_a_profile_is_the_same_after_that_has_changed_and_nothing_is_stored() -> ServiceResult
{
    let folder = tempfile::tempdir()?;
    let recording = folder.path().join("match.recording");
    play(game(folder.path()))?;
    let recorded = play(game(folder.path()).record(&recording))?;
    assert_ne!(play(game(folder.path()))?, recorded, "the profile has changed");
    let database = std::fs::read(folder.path().join("profiles.sqlite"))?;

    let empty = tempfile::tempdir()?;
    for place in [&folder, &empty] {
        let mut replay = game(place.path()).replay(&recording)?;
        let summary = replay.finish()?;
        assert_eq!((summary.astray, summary.gaps, summary.faults), (None, Vec::new(), 0));
        assert_eq!(replay.service::<Casino>().and_then(|casino| casino.0), Some(recorded));
    }
    assert!(std::fs::read(folder.path().join("profiles.sqlite"))? == database);
    assert_eq!(empty.path().read_dir()?.count(), 0);
    Ok(())
}

#[derive(Clone, Default, Serialize, Deserialize, Part)]
#[part("stock")]
struct Stock(std::collections::HashMap<String, u32>);

/// Fills a player's stock with so many of every other thing, and so many of the rest. It publishes nothing.
struct Stockist([u32; 2]);

impl Service for Stockist {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.declare::<Stock>()?;
        cx.on_reached(|stockist, io, loaded: &ProfileLoaded| {
            let things = (0..50).map(|thing| (format!("thing {thing}"), stockist.0[thing % 2]));
            io.sessions.part_mut::<Stock>(loaded.session)?.0.extend(things);
            Ok(())
        });
        Ok(())
    }
}

#[test]
fn a_replay_that_would_save_something_else_goes_astray_and_a_hash_map_does_not() -> ServiceResult {
    let folder = tempfile::tempdir()?;
    let recording = folder.path().join("match.recording");
    play(game(folder.path()).service(Stockist([1, 2])).record(&recording))?;
    game(folder.path()).service(Stockist([1, 2])).replay(&recording)?.finish()?.check()?;

    for counts in [[1, 3], [2, 1]] {
        let changed = game(folder.path()).service(Stockist(counts)).replay(&recording)?.finish()?;
        let difference = changed.check().unwrap_err().difference;
        assert!(difference.contains(r#"`Data.Save`, as Save { of: "red", part: "stock""#), "{difference}");
        assert!(difference.contains(r#"value: {"thing "#), "{difference}");
    }
    Ok(())
}

#[test]
fn an_outage_is_replayed_exactly_and_its_file_is_not_written_again() -> ServiceResult {
    let folder = tempfile::tempdir()?;
    let recording = folder.path().join("outage.recording");
    let mut kernel = game(folder.path()).record(&recording).boot()?;
    let began = Instant::now();
    let database = rusqlite::Connection::open(folder.path().join("profiles.sqlite"))?;
    let has_file = || {
        let mut files = folder.path().join("unsaved").read_dir().unwrap().flatten();
        files.any(|file| file.path().extension().is_some_and(|extension| extension == "unsaved"))
    };
    for (from, to, is_out) in [("batch", "broken", true), ("broken", "batch", false)] {
        database.execute_batch(&format!("ALTER TABLE playkernel_servers RENAME COLUMN {from} TO {to}"))?;
        while has_file() != is_out {
            ensure!(began.elapsed() < Duration::from_secs(60), "the file never came or went");
            kernel.wait_for_work(Duration::from_millis(5));
            kernel.catch_up(began.elapsed());
        }
    }
    kernel.shutdown()?;

    let empty = tempfile::tempdir()?;
    let summary = game(empty.path()).replay(&recording)?.finish()?;
    assert_eq!((summary.astray, summary.gaps, summary.faults), (None, Vec::new(), 0));
    assert_eq!(empty.path().read_dir()?.count(), 0);
    Ok(())
}
