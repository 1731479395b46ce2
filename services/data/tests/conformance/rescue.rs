use std::path::PathBuf;

use crate::support::*;

crate::cases![
    what_a_shutdown_cannot_store_is_recovered_once_at_the_next_boot,
    recovery_never_overwrites_another_servers_work_or_splits_a_trade,
    a_damaged_file_stops_the_boot_and_another_databases_is_left_alone,
    a_letter_from_a_server_that_never_reached_the_database_again_is_recovered,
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
    let file = world.settings.unsaved_folder.read_dir()?.next().ok_or("no file")??.path();
    ensure!(error.contains("4 profiles") && error.contains(&*file.to_string_lossy()), "{error}");
    drop(server);
    world.break_saves(false)?;
    // Until its task has been dropped, the old server still has the file locked.
    std::fs::File::open(&file)?.lock()?;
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
    // As if the boot had died between storing the file and deleting it.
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
    std::fs::File::open(world.settings.unsaved_folder.read_dir()?.next().ok_or("no file")??.path())?.lock()?;
    world.sql("ALTER TABLE away RENAME TO playkernel_servers")?;
    ensure_eq!(world.gold("red")?, 5);
    Ok(())
}
