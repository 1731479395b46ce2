use playkernel_data::admin::Record;

use crate::support::*;

crate::cases![
    a_dead_servers_player_gets_in_with_every_confirmed_write,
    a_stalled_server_that_wakes_cannot_write_and_ends_the_session,
    a_stalled_server_ends_the_session_even_with_nothing_to_write,
    a_trade_with_a_profile_that_was_taken_is_undone_for_all_who_rest_on_it,
    a_row_that_cannot_be_decoded_ends_the_session_and_is_left_alone,
    play_goes_on_while_saves_fail_and_they_catch_up_afterwards,
    an_outage_past_its_limit_ends_the_sessions_and_loses_nothing,
    a_database_from_a_newer_release_stops_the_boot,
    a_copy_of_a_live_servers_folder_does_not_pass_for_its_death,
    a_database_that_goes_back_takes_its_live_players_with_it,
    a_shutdowns_file_is_not_laid_over_an_older_database,
    a_database_whose_tables_were_changed_stops_the_boot,
    a_lease_written_by_a_fast_clock_holds_a_player_for_one_lease_at_most,
    a_dead_servers_rows_go_once_nothing_can_need_them,
    a_stalled_server_learns_whom_it_lost_even_once_the_requests_are_gone,
    erasing_or_importing_takes_the_player_from_a_live_server,
    a_player_who_comes_back_is_not_ended_by_the_login_that_they_gave_up,
];

fn a_dead_servers_player_gets_in_with_every_confirmed_write(world: &World) -> ServiceResult {
    let mut dead = world.boot_frail()?;
    let [red] = dead.join_rich(["red"])?;
    dead.set_gold(red, 1)?;
    dead.crash();
    ensure_eq!(world.gold("red")?, 100);
    Ok(())
}

fn a_stalled_server_that_wakes_cannot_write_and_ends_the_session(world: &World) -> ServiceResult {
    let mut stalled = world.boot_frail()?;
    let mut other = world.boot()?;
    let [stale] = stalled.join_rich(["red"])?;
    let red = other.join("red")?;
    other.set_gold(red, 200)?;
    other.confirm(red)?;
    // Even once the profile is free again.
    drop(other);
    stalled.set_gold(stale, 1)?;
    ensure_eq!(stalled.confirm(stale), Err(DataError::LeaseLost));
    ensure!(stalled.kernel.sessions().is_empty());
    let again = stalled.join("red")?;
    ensure_eq!(stalled.gold(again)?, 200);
    Ok(())
}

fn a_stalled_server_ends_the_session_even_with_nothing_to_write(world: &World) -> ServiceResult {
    let mut stalled = world.boot_frail()?;
    let mut other = world.boot()?;
    let [_, bystander] = stalled.join_rich(["red", "blue"])?;
    let red = other.join("red")?;
    stalled.until(|server| server.kernel.sessions().len() == 1);
    stalled.confirm(bystander)?;
    Ok(other.confirm(red)?)
}

fn a_trade_with_a_profile_that_was_taken_is_undone_for_all_who_rest_on_it(world: &World) -> ServiceResult {
    let players = ["taken", "partner", "partners partner", "apart", "apart too"];
    let mut stalled = world.boot_frail()?;
    let mut other = world.boot()?;
    let [taken, partner, second_hand, apart, apart_too] = stalled.join_rich(players)?;
    other.join("taken")?;

    stalled.pay(taken, partner, 100)?;
    stalled.pay(apart, apart_too, 10)?;
    let answers = [stalled.ask_to_confirm(Some(partner))?, stalled.ask_to_confirm(Some(apart))?];
    // The first batch may be on its way by now, with this one in the next.
    stalled.pay(partner, second_hand, 200)?;
    stalled.until(|_| answers.iter().all(|answer| answer.borrow().is_some()));
    ensure_eq!(answers.each_ref().map(|answer| answer.take()), [Some(Err(DataError::LeaseLost)), Some(Ok(()))]);
    stalled.confirm(None)?;
    ensure_eq!(stalled.kernel.sessions().len(), 2);
    ensure_eq!(players.map(|player| world.stored_gold(player).unwrap()), [100, 100, 100, 90, 110].map(Some));
    Ok(())
}

fn a_row_that_cannot_be_decoded_ends_the_session_and_is_left_alone(world: &World) -> ServiceResult {
    world.boot()?.join_rich(["red"])?;
    let junk = if let Backend::Sqlite = world.backend { "x'c1'" } else { "'\\xc1'" };
    world.sql(&format!("UPDATE playkernel_profiles SET data = {junk}"))?;
    let mut server = world.boot()?;
    ensure!(server.join("red").is_err_and(|end| end.to_string().contains("damaged")));
    ensure_eq!(server.game().faults.len(), 1);
    ensure!(server.has_fault("\"red\""));
    ensure_eq!(server.game().ends, [r#"red: Kicked("the profile could not be loaded")"#]);
    drop(server);
    ensure!(world.stored_gold("red").is_err_and(|error| error.to_string().contains("damaged")));
    Ok(())
}

fn play_goes_on_while_saves_fail_and_they_catch_up_afterwards(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    let [red] = server.join_rich(["red"])?;
    world.break_saves(true)?;
    server.set_gold(red, 1)?;
    server.until(|server| !server.game().news.is_empty());
    let again = server.join("red")?;
    ensure_eq!(server.gold(again)?, 1);
    server.set_gold(again, 2)?;
    let answer = server.ask_to_confirm(Some(again))?;

    world.break_saves(false)?;
    server.until(|_| answer.borrow().is_some());
    ensure_eq!((answer.take(), world.stored_gold("red")?), (Some(Ok(())), Some(2)));
    ensure_eq!(server.game().news, ["Data.Unavailable", "Data.Restored"]);
    Ok(())
}

fn an_outage_past_its_limit_ends_the_sessions_and_loses_nothing(world: &World) -> ServiceResult {
    let mut server =
        world.boot_with(DataSettings { outage_limit: Duration::from_millis(300), ..world.settings.clone() }, bank)?;
    let [red] = server.join_rich(["red"])?;
    let monitor = server.kernel.monitor();
    ensure!(monitor.readiness().is_ok() && server.metric("database_up") == 1.0);
    world.break_saves(true)?;
    server.set_gold(red, 1)?;
    server.until(|server| server.kernel.sessions().is_empty());
    ensure!(monitor.readiness().is_err_and(|why| why.to_string().contains("database")));
    ensure!(server.metric("database_up") == 0.0 && server.metric("database_errors_total") > 0.0);
    ensure_eq!(monitor.turned_away("outage_limit"), Some(1));
    ensure!(server.game().ends[0].contains("unavailable") && server.kernel.start_session("blue").is_err());

    world.break_saves(false)?;
    server.until(|server| server.game().news.len() == 2);
    ensure!(monitor.readiness().is_ok() && server.metric("database_up") == 1.0);
    let again = server.join("red")?;
    ensure_eq!(server.gold(again)?, 1);
    Ok(())
}

fn a_database_from_a_newer_release_stops_the_boot(world: &World) -> ServiceResult {
    world.boot()?;
    world.sql("UPDATE playkernel_meta SET format = 3")?;
    ensure!(world.boot().is_err_and(|error| error.to_string().contains("has format 3")));
    Ok(())
}

fn erasing_or_importing_takes_the_player_from_a_live_server(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    let [red, _] = server.join_rich(["red", "blue"])?;
    let backup: Record = Admin::open(&world.settings)?.read("red")?.ok_or("no profile")?;
    server.set_gold(red, 1)?;
    let settings = world.settings.clone();
    let tool = std::thread::spawn(move || {
        let admin = Admin::open(&settings)?;
        admin.write("red", backup, true).and(admin.erase("blue"))
    });
    server.until(|_| tool.is_finished());
    tool.join().map_err(|_| "it panicked")??;
    ensure!(server.kernel.sessions().is_empty());
    ensure!(server.game().ends.iter().all(|end| end.contains("an operator")), "{:?}", server.game().ends);
    drop(server);
    ensure_eq!(Admin::open(&world.settings)?.players().collect::<Result<Vec<_>, _>>()?, ["red".into()]);
    ensure_eq!(world.gold("red")?, 100);
    Ok(())
}

fn a_database_whose_tables_were_changed_stops_the_boot(world: &World) -> ServiceResult {
    world.boot()?;
    world.sql("ALTER TABLE playkernel_letters RENAME COLUMN body TO text")?;
    ensure!(world.boot().is_err_and(|error| error.to_string().contains("not as they were made")));
    Ok(())
}

fn a_lease_written_by_a_fast_clock_holds_a_player_for_one_lease_at_most(world: &World) -> ServiceResult {
    let mut dead = world.boot_frail()?;
    dead.join_rich(["red"])?;
    dead.crash();
    world.shift_leases(3600)?;
    let mut next = world.boot_frail()?;
    let red = next.join("red")?;
    ensure_eq!(next.gold(red)?, 100);
    Ok(())
}

fn a_dead_servers_rows_go_once_nothing_can_need_them(world: &World) -> ServiceResult {
    let mut dead = world.boot_frail()?;
    dead.join_many("p", 50)?;
    dead.crash();
    let mut next = world.boot_frail()?;
    next.join_many("p", 50)?;
    next.until(|_| world.number("SELECT count(*) FROM playkernel_requests").unwrap() == 0);

    // It may have left a file on another machine, which only its row can tell from a replay.
    let servers = || world.number("SELECT count(*) FROM playkernel_servers").unwrap();
    let day = 24 * 60 * 60;
    world.shift_leases(-29 * day)?;
    world.sql("INSERT INTO playkernel_requests VALUES (0, 'marker', 1)")?;
    next.until(|_| world.number("SELECT count(*) FROM playkernel_requests").unwrap() == 0);
    ensure_eq!(servers(), 2);
    world.shift_leases(-2 * day)?;
    next.until(|_| servers() == 1);
    Ok(())
}

fn a_stalled_server_learns_whom_it_lost_even_once_the_requests_are_gone(world: &World) -> ServiceResult {
    let mut stalled = world.boot_frail()?;
    let [_, blue] = stalled.join_rich(["red", "blue"])?;
    let mut other = world.boot_frail()?;
    other.join("red")?;
    other.until(|_| world.number("SELECT count(*) FROM playkernel_requests").unwrap() == 0);
    stalled.until(|server| server.game().ends == ["red: Replaced"]);
    Ok(stalled.confirm(blue)?)
}

/// `red` has paid `blue` 100, and the database has been put back to before that. `blue` has since earned 1.
fn restored_under_a_trade(world: &World) -> ServiceResult<Server> {
    let mut server = world.boot()?;
    let [red, blue] = server.join_rich(["red", "blue"])?;
    world.sql("CREATE TABLE old_profiles AS SELECT * FROM playkernel_profiles")?;
    world.sql("CREATE TABLE old_servers AS SELECT * FROM playkernel_servers")?;
    server.pay(red, blue, 100)?;
    server.confirm(None)?;
    world.sql(
        "UPDATE playkernel_profiles SET data = old.data FROM old_profiles old WHERE old.player = playkernel_profiles.player;
        UPDATE playkernel_servers SET batch = (SELECT batch FROM old_servers)",
    )?;
    server.set_gold(blue, 201)?;
    Ok(server)
}

fn a_database_that_goes_back_takes_its_live_players_with_it(world: &World) -> ServiceResult {
    let mut server = restored_under_a_trade(world)?;
    server.until(|server| server.game().ends.len() == 2);
    ensure!(server.has_fault("gone back"));
    let [red, blue] = [server.join("red")?, server.join("blue")?];
    ensure_eq!((server.gold(red)?, server.gold(blue)?), (100, 100));
    Ok(server.confirm(red)?)
}

fn a_shutdowns_file_is_not_laid_over_an_older_database(world: &World) -> ServiceResult {
    let mut server = restored_under_a_trade(world)?;
    ensure!(server.kernel.shutdown().is_err_and(|error| error.to_string().contains(".refused")));
    ensure_eq!((world.gold("red")?, world.gold("blue")?), (100, 100));
    Ok(())
}

fn a_copy_of_a_live_servers_folder_does_not_pass_for_its_death(world: &World) -> ServiceResult {
    let mut live = world.boot()?;
    let [red] = live.join_rich(["red"])?;
    let copy = world.folder.path().join("copy");
    std::fs::create_dir(&copy)?;
    for entry in world.settings.unsaved_folder.read_dir()? {
        let entry = entry?;
        std::fs::copy(entry.path(), copy.join(entry.file_name()))?;
    }
    let _other = world.boot_with(DataSettings { unsaved_folder: copy, ..world.settings.clone() }, bank)?;
    ensure_eq!(world.number("SELECT count(*) FROM playkernel_servers")?, 2);
    Ok(live.confirm(red)?)
}

/// As when matchmaking sends a player who has reloaded back to the server of their match.
fn a_player_who_comes_back_is_not_ended_by_the_login_that_they_gave_up(world: &World) -> ServiceResult {
    let requests = || world.number("SELECT count(*) FROM playkernel_requests").unwrap();
    let mut home = world.boot()?;
    home.join_rich(["red"])?;
    let mut other = world.boot()?;
    other.kernel.start_session("red")?;
    other.until(|_| requests() == 1);
    drop(other);

    let back = home.join("red")?;
    home.until(|_| requests() == 0);
    // A save follows the fetch that took the request.
    home.set_gold(back, 7)?;
    home.confirm(back)?;
    ensure!(home.kernel.sessions().contains(back));

    // A server that goes on asking still gets the player.
    let mut other = world.boot()?;
    let moved = other.kernel.start_session("red")?;
    until([&mut home, &mut other], |[_, other]| other.is_loaded(moved));
    ensure_eq!(other.gold(moved)?, 7);
    Ok(())
}
