//! One player's trouble is theirs alone.

use crate::support::*;

crate::cases![
    a_load_that_always_fails_refuses_that_player_and_no_other,
    a_read_that_fails_for_everyone_is_retried_while_saves_go_on_and_then_times_out,
    a_save_that_always_fails_is_kept_and_retried_while_others_are_stored,
    a_player_whose_saves_fail_past_the_limit_is_the_only_one_ended,
    saves_that_fail_for_everyone_lose_nothing,
    a_save_that_fails_at_the_shutdown_waits_in_its_file_and_stops_no_boot,
    a_letter_that_cannot_be_stored_holds_up_no_other,
    saves_and_logins_go_on_without_the_letters_table,
    a_crowd_that_waits_for_a_dead_server_holds_up_no_new_login,
    a_migration_that_hangs_holds_up_nobody_else,
    a_stalled_servers_turn_is_undone_whole,
];

const SAVES: &str = "UPDATE OF data ON playkernel_profiles";

fn a_load_that_always_fails_refuses_that_player_and_no_other(world: &World) -> ServiceResult {
    world.boot()?.join_many("p", 100)?;
    world.refuse("UPDATE ON playkernel_profiles", "p37")?;
    let mut server = world.boot()?;
    server.start_many("p", 100)?;
    server.until(|server| server.metric("profiles_loaded_total") == 99.0 && !server.game().ends.is_empty());
    ensure_eq!(server.game().ends, [r#"p37: Kicked("the profile could not be loaded")"#]);
    ensure!(server.game().faults.len() == 1 && server.has_fault("\"p37\"") && server.has_fault("not this one"));
    server.join_rich(["red"])?;
    ensure!(server.game().news.is_empty() && server.metric("profile_load_failures_total") == 1.0);
    Ok(())
}

fn a_read_that_fails_for_everyone_is_retried_while_saves_go_on_and_then_times_out(world: &World) -> ServiceResult {
    let settings = DataSettings { lease: Duration::from_secs(8), ..world.settings.clone() };
    let mut server = world.boot_with(settings, bank)?;
    let [red] = server.join_rich(["red"])?;
    world.either(
        "CREATE TRIGGER broken BEFORE INSERT ON playkernel_profiles BEGIN SELECT * FROM missing; END",
        "ALTER TABLE playkernel_requests RENAME TO away",
    )?;
    server.kernel.start_session("blue")?;
    server.until(|server| server.has_fault("loading profiles failed"));
    server.set_gold(red, 1)?;
    server.confirm(red)?;
    server.until(|server| !server.game().ends.is_empty());
    ensure_eq!(server.game().ends, [r#"blue: Lost("the profile did not load in 23s")"#]);
    ensure_eq!(server.kernel.monitor().turned_away("profile_load_time"), Some(1));

    let blue = server.kernel.start_session("blue")?;
    world.either("DROP TRIGGER broken", "ALTER TABLE away RENAME TO playkernel_requests")?;
    server.until(|server| server.is_loaded(blue));
    ensure!(server.game().news.is_empty());
    Ok(())
}

fn a_save_that_always_fails_is_kept_and_retried_while_others_are_stored(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    let [bad, partner, other] = server.join_rich(["bad", "partner", "other"])?;
    let crowd = server.join_many("p", 100)?;
    world.refuse(SAVES, "bad")?;
    server.pay(bad, partner, 10)?;
    for &session in &crowd {
        server.set_gold(session, 5)?;
    }
    let all = server.ask_to_confirm(None)?;
    server.confirm(crowd[0])?;
    ensure_eq!([world.stored_gold("p99")?, world.stored_gold("partner")?], [Some(5), Some(100)]);
    ensure!(server.has_fault(r#"{"bad", "partner"} cannot be stored"#) && all.borrow().is_none());
    server.until(|server| server.metric("profiles_held_back") == 2.0);

    ensure!(server.pay(bad, other, 1).is_err_and(|error| error.to_string().contains("is refusing")));
    server.act(|cx| {
        cx.sessions().part_mut::<Wallet>(bad)?.gold += 1000;
        cx.sessions().part_mut::<Wallet>(other)?.gold += 1000;
        ServiceResult::Ok(())
    })?;
    server.confirm(other)?;

    world.stop_refusing()?;
    server.until(|_| all.borrow().is_some());
    server.confirm(bad)?;
    ensure_eq!([world.stored_gold("bad")?, world.stored_gold("partner")?], [Some(1090), Some(110)]);
    server.pay(bad, other, 1)?;
    ensure!(all.take() == Some(Ok(())) && server.game().news.is_empty() && server.game().ends.is_empty());
    Ok(())
}

fn a_player_whose_saves_fail_past_the_limit_is_the_only_one_ended(world: &World) -> ServiceResult {
    let settings = DataSettings { outage_limit: Duration::from_millis(300), ..world.settings.clone() };
    let mut server = world.boot_with(settings, bank)?;
    let [bad, _] = server.join_rich(["bad", "other"])?;
    world.refuse(SAVES, "bad")?;
    server.set_gold(bad, 1)?;
    server.until(|server| !server.game().ends.is_empty());
    ensure_eq!(server.game().ends, [r#"bad: Kicked("the profile could not be saved")"#]);
    ensure!(server.kernel.start_session("bad").is_err() && server.kernel.monitor().readiness().is_ok());

    world.stop_refusing()?;
    server.confirm(None)?;
    let again = server.join("bad")?;
    ensure_eq!(server.gold(again)?, 1);
    Ok(())
}

fn saves_that_fail_for_everyone_lose_nothing(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    let sessions = server.join_many("p", 1000)?;
    world.refuse(SAVES, "%")?;
    for &session in &sessions {
        server.set_gold(session, 5)?;
    }
    let all = server.ask_to_confirm(None)?;
    server.until(|server| server.metric("profiles_held_back") == 1000.0);
    world.stop_refusing()?;
    server.until(|_| all.borrow().is_some());
    ensure_eq!(world.number("SELECT count(*) FROM playkernel_profiles WHERE length(data) > 1")?, 1000);
    Ok(())
}

fn a_save_that_fails_at_the_shutdown_waits_in_its_file_and_stops_no_boot(world: &World) -> ServiceResult {
    let settings = DataSettings { lease: Duration::from_secs(3600), ..world.settings.clone() };
    let mut server = world.boot_with(settings.clone(), bank)?;
    let [bad, other] = server.join_rich(["bad", "other"])?;
    world.refuse(SAVES, "bad")?;
    server.set_gold(bad, 1)?;
    server.set_gold(other, 2)?;
    server.act(|cx| cx.send_letter("other", &Gift(10)))?;
    ensure!(server.kernel.shutdown().is_err_and(|error| error.to_string().contains(r#"changes of {"bad"}"#)));
    drop(server);
    let file = world.unsaved_file()?;

    let mut next = world.boot_with(settings, bank)?;
    let other = next.join("other")?;
    ensure!(next.gold(other)? == 12 && next.has_fault("not this one") && file.exists());
    drop(next);
    world.stop_refusing()?;
    ensure_eq!((world.gold("bad")?, world.gold("other")?, file.exists()), (1, 12, false));
    Ok(())
}

fn a_letter_that_cannot_be_stored_holds_up_no_other(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    let [red] = server.join_rich(["red"])?;
    world.refuse("INSERT ON playkernel_letters", "bad")?;
    server.act(|cx| cx.send_letter("bad", &Gift(1)))?;
    server.act(|cx| cx.send_letter("red", &Gift(2)))?;
    server.until(|server| server.gold(red).unwrap() == 102);
    ensure_eq!(server.act(|cx| cx.send_letter("bad", &Gift(4))), Err(DataError::HeldBack("bad".into())));
    world.stop_refusing()?;
    server.confirm(None)?;
    ensure_eq!(world.gold("bad")?, 1);
    Ok(())
}

fn saves_and_logins_go_on_without_the_letters_table(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    world.sql("ALTER TABLE playkernel_letters RENAME TO away")?;
    server.act(|cx| cx.send_letter("red", &Gift(2)))?;
    let red = server.join("red")?;
    server.set_gold(red, 100)?;
    server.confirm(red)?;
    ensure!(server.has_fault("fetching letters failed") && server.game().news.is_empty());
    world.sql("ALTER TABLE away RENAME TO playkernel_letters")?;
    server.until(|server| server.gold(red).unwrap() == 102);
    Ok(())
}

fn a_crowd_that_waits_for_a_dead_server_holds_up_no_new_login(world: &World) -> ServiceResult {
    let settings = DataSettings { lease: Duration::from_secs(3600), ..world.settings.clone() };
    let mut dead = world.boot_with(settings.clone(), bank)?;
    dead.join_many("a", 3000)?;
    dead.crash();
    let mut server = world.boot_with(settings, bank)?;
    server.start_many("a", 3000)?;
    server.until(|_| world.number("SELECT count(*) FROM playkernel_requests").unwrap() == 3000);
    server.join_many("z", 20)?;
    server.until(|server| server.metric("profiles_loading") == 3000.0);
    Ok(())
}

fn a_migration_that_hangs_holds_up_nobody_else(world: &World) -> ServiceResult {
    #[derive(Clone, Default, Serialize, Deserialize)]
    struct SlowDiary(String);
    impl Part for SlowDiary {
        const NAME: &'static str = "diary";
        // It waits for the file that the diary names.
        const MIGRATIONS: &'static [Migration] = &[|diary| {
            let signal = std::path::Path::new(diary.as_str().ok_or("no text")?);
            std::fs::write(signal.with_extension("began"), "")?;
            while !signal.exists() {
                std::thread::sleep(Duration::from_millis(10));
            }
            Ok(())
        }];
    }
    let signal = world.folder.path().join("go");
    let mut older = world.boot_with(world.settings.clone(), bank_and_diary)?;
    let slow = older.join("slow")?;
    older.kernel.sessions().part_mut::<Diary>(slow)?.0 = signal.display().to_string();
    drop(older);

    let mut server = world.boot_with(world.settings.clone(), |cx| {
        cx.declare::<SlowDiary>()?;
        bank(cx)
    })?;
    let slow = server.kernel.start_session("slow")?;
    server.until(|_| signal.with_extension("began").exists());
    server.join_rich(["other"])?;
    ensure!(!server.is_loaded(slow));
    std::fs::write(signal, "")?;
    server.until(|server| server.is_loaded(slow));
    Ok(())
}

fn a_stalled_servers_turn_is_undone_whole(world: &World) -> ServiceResult {
    let mut stalled = world.boot_frail()?;
    let [taken, paid, apart] = stalled.join_rich(["taken", "paid", "apart"])?;
    let mut other = world.boot()?;
    other.join("taken")?;
    stalled.act(|cx| {
        cx.sessions().part_mut::<Wallet>(taken)?.gold -= 50;
        cx.sessions().part_mut::<Wallet>(paid)?.gold += 50;
        ServiceResult::Ok(())
    })?;
    stalled.set_gold(apart, 1)?;
    ensure_eq!(stalled.confirm(paid), Err(DataError::LeaseLost));
    stalled.confirm(apart)?;
    ensure_eq!([world.stored_gold("paid")?, world.stored_gold("apart")?], [Some(100), Some(1)]);
    Ok(())
}
