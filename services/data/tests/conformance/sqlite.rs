//! What only a database in a file can do to us.

use std::fs;
use std::io::{Read, Seek};

use crate::support::*;

crate::cases![
    servers_that_boot_at_once_on_a_new_file_all_start,
    a_damaged_page_refuses_its_player_and_no_other,
    a_file_that_is_not_a_database_stops_the_boot_and_is_left_alone,
    a_file_that_goes_missing_is_an_outage_and_confirms_nothing,
    a_log_whose_database_has_gone_stops_the_boot_and_is_left_alone,
    a_backup_beside_a_live_server_holds_every_confirmed_write,
    the_main_file_catches_up_with_its_log_while_the_server_runs,
    an_erased_player_is_nowhere_in_the_files_and_only_their_owner_can_read_them,
];

const PAGE: usize = 16384;

fn find(bytes: &[u8], text: &str) -> Option<usize> {
    bytes.windows(text.len()).position(|window| window == text.as_bytes())
}

fn a_damaged_page_refuses_its_player_and_no_other(world: &World) -> ServiceResult {
    let mut server = world.boot_with(world.settings.clone(), bank_and_diary)?;
    let [bad, _] = server.join_rich(["bad", "other"])?;
    server.kernel.sessions().part_mut::<Diary>(bad)?.0 = format!("{0}middle{0}", "x".repeat(3 * PAGE));
    drop(server);
    world.sql("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")?;
    // Each page of a long row begins with the number of the next.
    let mut bytes = fs::read(&world.settings.file)?;
    let page = find(&bytes, "middle").ok_or("it is not in the file")? / PAGE * PAGE;
    bytes[page..page + PAGE].fill(0xff);
    fs::write(&world.settings.file, bytes)?;

    let mut server = world.boot_with(world.settings.clone(), bank_and_diary)?;
    let gone = server.kernel.start_session("bad")?;
    server.kernel.end_session(gone);
    let other = server.join("other")?;
    ensure!(server.join("bad").is_err_and(|error| error.to_string().contains("malformed")));
    server.set_gold(other, 1)?;
    server.confirm(other)?;
    server.join_rich(["new"])?;
    ensure!(server.game().news.is_empty());
    Ok(server.kernel.shutdown()?)
}

fn a_file_that_is_not_a_database_stops_the_boot_and_is_left_alone(world: &World) -> ServiceResult {
    let text = "These are somebody's notes.\n".repeat(100);
    fs::write(&world.settings.file, &text)?;
    ensure!(world.boot().is_err_and(|error| error.to_string().contains("profiles: file is not a database")));
    ensure_eq!(fs::read_to_string(&world.settings.file)?, text);
    Ok(())
}

fn a_file_that_goes_missing_is_an_outage_and_confirms_nothing(world: &World) -> ServiceResult {
    let settings = DataSettings { shutdown_patience: Duration::from_millis(300), ..world.settings.clone() };
    let mut server = world.boot_with(settings, bank)?;
    let [red] = server.join_rich(["red"])?;
    let away = world.folder.path().join("away");
    for (gold, name) in [(1, "profiles"), (2, "profiles-wal")] {
        let file = world.folder.path().join(name);
        fs::rename(&file, &away)?;
        server.set_gold(red, gold)?;
        let answer = server.ask_to_confirm(Some(red))?;
        let errors = server.metric("database_errors_total");
        server.until(|server| server.metric("database_errors_total") > errors + 2.0);
        ensure!(answer.borrow().is_none() && server.metric("database_up") == 0.0);
        fs::rename(&away, &file)?;
        server.until(|server| answer.borrow().is_some() && server.metric("database_up") == 1.0);
    }
    ensure_eq!(world.stored_gold("red")?, Some(2));

    fs::remove_file(&world.settings.file)?;
    server.set_gold(red, 3)?;
    ensure!(server.kernel.shutdown().is_err_and(|error| error.to_string().contains("has been deleted")));
    world.unsaved_file()?;
    Ok(())
}

fn a_log_whose_database_has_gone_stops_the_boot_and_is_left_alone(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    server.join_rich(["red"])?;
    // A kill leaves the log as it is now.
    let saves = fs::read(world.folder.path().join("profiles-wal"))?;
    let log = world.folder.path().join("moved-wal");
    fs::write(&log, &saves)?;
    let settings = DataSettings { file: world.folder.path().join("moved"), ..world.settings.clone() };
    let is_refused = || {
        let boot = world.boot_with(settings.clone(), bank);
        boot.is_err_and(|error| error.to_string().contains("moved-wal holds the latest saves"))
    };
    ensure!(is_refused() && !settings.file.exists());
    fs::write(&settings.file, "")?;
    ensure!(is_refused());
    ensure!(fs::read(&log)? == saves);

    fs::remove_file(&log)?;
    world.boot_with(settings, bank)?;
    Ok(())
}

fn a_backup_beside_a_live_server_holds_every_confirmed_write(world: &World) -> ServiceResult {
    let settings = DataSettings { lease: Duration::from_secs(3600), ..world.settings.clone() };
    let mut server = world.boot_with(settings.clone(), bank)?;
    let [red] = server.join_rich(["red"])?;
    let copy = world.folder.path().join("it's a copy");
    let admin = Admin::open(&world.settings)?;
    admin.back_up(&copy)?;
    server.set_gold(red, 1)?;
    server.confirm(red)?;
    ensure!(admin.back_up(&copy).is_err_and(|error| error.to_string().contains("exists")));

    let mut restored = world.boot_with(DataSettings { file: copy, ..settings }, bank)?;
    let red = restored.join("red")?;
    ensure_eq!(restored.gold(red)?, 100);
    Ok(())
}

fn an_erased_player_is_nowhere_in_the_files_and_only_their_owner_can_read_them(world: &World) -> ServiceResult {
    fs::write(&world.settings.file, include_bytes!("../fixtures/format-1/profiles.sqlite"))?;
    let mut server = world.boot_with(world.settings.clone(), bank_and_diary)?;
    let [forgotten, other] = server.join_rich(["forgotten", "other"])?;
    for length in [10_000, 10, 100] {
        server.kernel.sessions().part_mut::<Diary>(forgotten)?.0 = "my secret ".repeat(length);
        server.confirm(forgotten)?;
    }
    let settings = world.settings.clone();
    let tool = std::thread::spawn(move || Admin::open(&settings)?.erase("forgotten"));
    server.until(|_| tool.is_finished());
    tool.join().map_err(|_| "it panicked")??;
    server.confirm(other)?;

    for name in ["profiles", "profiles-wal", "profiles-shm"] {
        let path = world.folder.path().join(name);
        #[cfg(unix)]
        ensure_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(&path)?) & 0o777, 0o600);
        let bytes = fs::read(path)?;
        ensure!(find(&bytes, "my secret").is_none() && find(&bytes, "forgotten").is_none(), "it is still in {name}");
    }
    Ok(())
}

fn servers_that_boot_at_once_on_a_new_file_all_start(world: &World) -> ServiceResult {
    const SERVERS: usize = 4;
    for round in 0..5 {
        let settings =
            DataSettings { file: world.folder.path().join(format!("new-{round}")), ..world.settings.clone() };
        let start = std::sync::Barrier::new(SERVERS);
        let boot = || {
            start.wait();
            Kernel::builder().section(settings.clone()).service(DataDriver::default()).boot().unwrap();
        };
        std::thread::scope(|scope| {
            for _ in 0..SERVERS {
                scope.spawn(boot);
            }
        });
    }
    Ok(())
}

fn the_main_file_catches_up_with_its_log_while_the_server_runs(world: &World) -> ServiceResult {
    let settings = DataSettings { lease: Duration::from_secs(4), ..world.settings.clone() };
    let mut server = world.boot_with(settings, bank_and_diary)?;
    let red = server.join("red")?;
    server.kernel.sessions().part_mut::<Diary>(red)?.0 = "a confirmed entry".into();
    server.confirm(red)?;
    // It stays open, since closing it would drop SQLite's locks.
    let mut main_file = fs::File::open(&world.settings.file)?;
    server.until(|_| {
        let mut bytes = Vec::new();
        main_file.rewind().unwrap();
        main_file.read_to_end(&mut bytes).unwrap();
        find(&bytes, "a confirmed entry").is_some()
    });
    Ok(server.kernel.shutdown()?)
}
