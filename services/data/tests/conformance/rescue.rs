use std::path::PathBuf;

use crate::support::*;

crate::cases![
    what_a_shutdown_cannot_store_is_recovered_once_at_the_next_boot,
    recovery_never_overwrites_another_servers_work_or_splits_a_trade,
    a_damaged_file_stops_the_boot_and_another_databases_is_left_alone,
    a_letter_from_a_server_that_never_reached_the_database_again_is_recovered,
    a_file_whose_server_has_been_forgotten_is_set_aside_and_not_deleted,
    a_shutdown_waits_for_a_hundred_slow_saves,
    a_shutdown_that_cannot_wait_for_them_leaves_them_to_the_next_boot,
];

/// Shuts a server down in an outage, with two batches unstored, and gives the file that it leaves.
fn stranded(world: &World) -> ServiceResult<PathBuf> {
    let mut server = world.boot_frail()?;
    let [a, b, c, d] = server.join_rich(["a", "b", "c", "d"])?;
    world.break_saves(true)?;
    server.pay(a, b, 100)?;
    server.act(|cx| cx.send_letter("d", &Gift(1)))?;
    server.until(|server| !server.game().news.is_empty());
    server.pay(b, c, 150)?;
    server.set_gold(d, 7)?;
    let error = server.kernel.shutdown().err().ok_or("the shutdown claimed success")?.to_string();
    drop(server);
    let file = world.unsaved_file()?;
    ensure!(error.contains("4 profiles") && error.contains(&*file.to_string_lossy()), "{error}");
    world.break_saves(false)?;
    Ok(file)
}

fn all_gold(world: &World) -> [u64; 4] {
    ["a", "b", "c", "d"].map(|player| world.gold(player).unwrap())
}

fn what_a_shutdown_cannot_store_is_recovered_once_at_the_next_boot(world: &World) -> ServiceResult {
    let file = stranded(world)?;
    let bytes = std::fs::read(&file)?;
    ensure_eq!(all_gold(world), [0, 50, 250, 8]);
    ensure!(!file.exists());
    // As if an operator had put a copy of it back.
    std::fs::write(&file, bytes)?;
    ensure_eq!(all_gold(world), [0, 50, 250, 8]);
    Ok(())
}

fn recovery_never_overwrites_another_servers_work_or_splits_a_trade(world: &World) -> ServiceResult {
    let file = stranded(world)?;
    let elsewhere = DataSettings { unsaved_folder: world.folder.path().join("elsewhere"), ..world.settings.clone() };
    world.boot_with(elsewhere, bank)?.join("a")?;
    let server = world.boot()?;
    ensure!(server.game().faults[0].contains(r#"{"a", "b", "c"}"#), "{:?}", server.game().faults);
    ensure!(file.with_extension("refused").exists());
    ensure_eq!(all_gold(world), [100, 100, 100, 8]);
    Ok(())
}

fn a_damaged_file_stops_the_boot_and_another_databases_is_left_alone(world: &World) -> ServiceResult {
    let file = stranded(world)?;
    let other = World::new(world.backend.clone());
    let server = other.boot_with(
        DataSettings { unsaved_folder: world.settings.unsaved_folder.clone(), ..other.settings.clone() },
        bank,
    )?;
    ensure!(server.game().faults[0].contains("another database") && file.exists());

    std::fs::File::options().write(true).open(&file)?.set_len(40)?;
    ensure!(world.boot().is_err_and(|error| error.to_string().contains("cannot be recovered")));
    Ok(())
}

fn a_letter_from_a_server_that_never_reached_the_database_again_is_recovered(world: &World) -> ServiceResult {
    let mut server = world.boot_frail()?;
    world.sql("ALTER TABLE playkernel_servers RENAME TO away")?;
    server.act(|cx| cx.send_letter("red", &Gift(5)))?;
    ensure!(server.kernel.shutdown().is_err());
    drop(server);
    world.unsaved_file()?;
    world.sql("ALTER TABLE away RENAME TO playkernel_servers")?;
    ensure_eq!(world.gold("red")?, 5);
    Ok(())
}

fn a_file_whose_server_has_been_forgotten_is_set_aside_and_not_deleted(world: &World) -> ServiceResult {
    let file = stranded(world)?;
    world.sql("DELETE FROM playkernel_servers")?;
    let bytes = std::fs::read(&file)?;
    ensure!(world.boot()?.has_fault("does not know this server"));
    ensure!(!file.exists() && std::fs::read(file.with_extension("refused"))? == bytes);
    Ok(())
}

/// A server with 100 changed profiles, each of which takes the database some milliseconds to save.
fn with_slow_saves(world: &World, shutdown_patience: Duration) -> ServiceResult<Server> {
    let lease = Duration::from_secs(120);
    let mut server = world.boot_with(DataSettings { shutdown_patience, lease, ..world.settings.clone() }, bank)?;
    let sessions = server.join_many("p", 100)?;
    let trigger = "CREATE TRIGGER slow BEFORE UPDATE OF data ON playkernel_profiles FOR EACH ROW";
    world.either(
        &format!("{trigger} BEGIN SELECT length(randomblob(1000000)); END"),
        &format!(
            "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.02); RETURN NEW; END';
            {trigger} EXECUTE FUNCTION slow()"
        ),
    )?;
    for (gold, session) in (1..).zip(sessions) {
        server.set_gold(session, gold)?;
    }
    Ok(server)
}

fn all_hundred_are_stored(world: &World) -> ServiceResult {
    let admin = Admin::open(&world.settings)?;
    for number in 0..100 {
        let wallet = admin.read(format!("p{number}"))?.unwrap_or_default().part::<Wallet>()?;
        ensure_eq!(wallet.map(|wallet| wallet.gold), Some(number + 1));
    }
    Ok(())
}

fn a_shutdown_waits_for_a_hundred_slow_saves(world: &World) -> ServiceResult {
    with_slow_saves(world, Duration::from_secs(24))?.kernel.shutdown()?;
    ensure_eq!(world.settings.unsaved_folder.read_dir()?.count(), 0);
    all_hundred_are_stored(world)
}

fn a_shutdown_that_cannot_wait_for_them_leaves_them_to_the_next_boot(world: &World) -> ServiceResult {
    let stopped = with_slow_saves(world, Duration::from_millis(50))?.kernel.shutdown();
    ensure!(stopped.is_err_and(|error| error.to_string().contains("storing 100 profiles")));
    let file = world.unsaved_file()?;
    ensure!(world.boot()?.game().faults.is_empty() && !file.exists());
    all_hundred_are_stored(world)
}
