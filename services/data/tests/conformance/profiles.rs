use playkernel_data::{MAX_PROFILE_BYTES, Value};

use crate::support::*;

crate::cases![
    a_change_just_before_the_shutdown_is_there_at_the_next_boot,
    a_change_is_stored_with_nobody_asking,
    there_is_no_profile_before_it_has_loaded,
    the_last_snapshot_follows_every_session_end_listener_and_a_new_login_takes_it_over,
    leaving_while_loading_leaves_no_ghost_or_lock,
    a_live_server_hands_a_player_over_with_the_last_change,
    a_transaction_that_fails_or_panics_changes_nothing,
    parts_that_a_server_does_not_know_are_kept,
    migrations_run_once_in_order_and_an_older_server_refuses_newer_data,
    a_failed_migration_or_a_type_that_would_drop_a_field_ends_the_session_and_changes_nothing,
    a_profile_may_fill_its_limit_but_not_pass_it,
    a_part_must_be_declared_in_time_and_under_a_name_of_its_own,
    a_players_id_stays_text,
    a_part_cannot_be_mistaken_for_scratch_data,
    a_change_that_would_not_load_is_refused_and_the_last_stored_state_stands,
    such_a_change_fails_a_transaction_or_a_confirmation_and_ends_no_session,
    such_a_change_is_not_stored_by_the_shutdown,
];

fn a_change_just_before_the_shutdown_is_there_at_the_next_boot(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    let [red] = server.join_rich(["red"])?;
    server.set_gold(red, 50)?;
    server.kernel.shutdown()?;
    ensure_eq!(world.settings.unsaved_folder.read_dir().map_or(0, Iterator::count), 0);
    // With an hour's lease, this server would wait long before it took a profile that was not free.
    let mut next =
        world.boot_with(DataSettings { lease: Duration::from_secs(3600), ..world.settings.clone() }, bank)?;
    let red = next.join("red")?;
    ensure_eq!(next.gold(red)?, 50);
    Ok(())
}

fn a_change_is_stored_with_nobody_asking(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    let red = server.join("red")?;
    server.set_gold(red, 7)?;
    if let Backend::Memory = world.backend {
        // Here time is the game's, so the promise of one second can be checked exactly.
        let changed = server.kernel.now();
        for tick in 1..=60 {
            server.kernel.tick(changed + Duration::from_secs(1) * tick / 60);
        }
        std::mem::take(server.kernel.sessions().data_mut(red)?);
        server.kernel.shutdown()?;
        ensure_eq!(world.gold("red")?, 7);
    } else {
        server.until(|_| world.stored_gold("red").unwrap() == Some(7));
    }
    Ok(())
}

fn there_is_no_profile_before_it_has_loaded(world: &World) -> ServiceResult {
    world.boot()?.act(|cx| {
        let red = cx.start_session("red")?;
        ensure_eq!(cx.sessions().part::<Wallet>(red).err(), Some(DataError::NotLoaded(red)));
        ensure_eq!(cx.sessions().part_mut::<Wallet>(red).err(), Some(DataError::NotLoaded(red)));
        ensure_eq!(cx.confirm(red, |_, _| {}), Err(DataError::NotLoaded(red)));
        Ok(())
    })
}

fn the_last_snapshot_follows_every_session_end_listener_and_a_new_login_takes_it_over(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    server.act(|cx| {
        cx.at(i32::MIN).on(|_, io, end: &SessionEnd| {
            io.sessions.part_mut::<Wallet>(end.session)?.gold += 1;
            Ok(())
        })
    });
    server.join("red")?;
    for gold in 1..=3 {
        let again = server.kernel.start_session("red")?;
        ensure_eq!(server.gold(again)?, gold);
    }
    server.kernel.shutdown()?;
    ensure_eq!(world.gold("red")?, 4);
    Ok(())
}

fn leaving_while_loading_leaves_no_ghost_or_lock(world: &World) -> ServiceResult {
    let mut first = world.boot()?;
    let mut second = world.boot()?;
    for player in ["gone", "back"] {
        first.act(|cx| {
            let session = cx.start_session(player)?;
            cx.end_session(session);
            ServiceResult::Ok(())
        })?;
    }
    first.join("back")?;
    first.confirm(None)?;
    second.join("gone")?;
    ensure_eq!((first.kernel.sessions().len(), first.game().faults.len()), (1, 0));
    Ok(())
}

fn a_live_server_hands_a_player_over_with_the_last_change(world: &World) -> ServiceResult {
    let lease = DataSettings { lease: Duration::from_secs(3600), ..world.settings.clone() };
    let mut first = world.boot_with(lease.clone(), bank)?;
    let mut second = world.boot_with(lease, bank)?;
    let old = first.join("red")?;
    first.set_gold(old, 9)?;
    let new = second.kernel.start_session("red")?;
    until([&mut first, &mut second], |[_, second]| second.is_loaded(new));
    ensure_eq!(second.gold(new)?, 9);
    ensure_eq!(first.game().ends, ["red: Replaced"]);
    Ok(())
}

fn a_transaction_that_fails_or_panics_changes_nothing(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    let [red, blue] = server.join_rich(["red", "blue"])?;
    ensure!(server.pay(red, blue, 101).is_err());
    let panicked = playkernel::ext::catch(|| {
        server.kernel.sessions().transact::<()>(|transaction| {
            transaction.part::<Wallet>(blue)?.gold += 1;
            transaction.send(blue, "red", &Gift(1))?;
            std::panic::resume_unwind(Box::new("halfway"))
        })
    });
    ensure!(panicked.is_err());
    ensure_eq!((server.gold(red)?, server.gold(blue)?), (100, 100));
    server.pay(red, blue, 30)?;
    server.pay(red, red, 70)?;
    server.kernel.shutdown()?;
    ensure_eq!((world.gold("red")?, world.gold("blue")?), (70, 130));
    Ok(())
}

fn with_diary(world: &World) -> ServiceResult<(Server, SessionId)> {
    let mut server = world.boot_with(world.settings.clone(), bank_and_diary)?;
    server.join("red").map(|session| (server, session))
}

fn parts_that_a_server_does_not_know_are_kept(world: &World) -> ServiceResult {
    let (mut newer, red) = with_diary(world)?;
    newer.kernel.sessions().part_mut::<Diary>(red)?.0 = "dear diary".into();
    drop(newer);
    world.boot()?.join_rich(["red"])?;
    let (mut newer, red) = with_diary(world)?;
    ensure_eq!((newer.gold(red)?, &*newer.kernel.sessions().part::<Diary>(red)?.0), (100, "dear diary"));
    Ok(())
}

/// `Wallet`, after so many migrations.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Purse<const STEPS: usize> {
    gold: u64,
}

fn change(value: &mut Value, by: fn(u64) -> u64) -> ServiceResult {
    *value = Value::Map(vec![("gold".into(), by(value["gold"].as_u64().ok_or("no gold")?).into())]);
    Ok(())
}

impl<const STEPS: usize> Part for Purse<STEPS> {
    const NAME: &'static str = "wallet";
    const MIGRATIONS: &'static [Migration] = {
        const ALL: [Migration; 3] = [
            |value| change(value, |gold| gold + 1),
            |value| change(value, |gold| gold * 10),
            |_| Err("unfinished".into()),
        ];
        ALL.split_at(STEPS).0
    };
}

fn open_as<P: Part>(world: &World) -> ServiceResult<P> {
    let mut server = world.boot_with(world.settings.clone(), |cx| Ok(cx.declare::<P>()?))?;
    let red = server.join("red")?;
    Ok(server.kernel.sessions().part::<P>(red)?.clone())
}

fn refusal<P: Part>(world: &World) -> String {
    open_as::<P>(world).err().map_or("it loaded".into(), |error| error.to_string())
}

fn migrations_run_once_in_order_and_an_older_server_refuses_newer_data(world: &World) -> ServiceResult {
    world.boot()?.join_rich(["red"])?;
    ensure_eq!(open_as::<Purse<2>>(world)?.gold, 1010);
    ensure!(refusal::<Purse<1>>(world).contains("has version 3, and this server knows only up to 2"));
    ensure_eq!(open_as::<Purse<2>>(world)?.gold, 1010);
    Ok(())
}

fn a_failed_migration_or_a_type_that_would_drop_a_field_ends_the_session_and_changes_nothing(
    world: &World,
) -> ServiceResult {
    #[derive(Clone, Default, Serialize, Deserialize, Part)]
    #[part("wallet")]
    #[serde(default)]
    struct Renamed {
        coins: u64,
    }
    world.boot()?.join_rich(["red"])?;
    ensure!(refusal::<Purse<3>>(world).contains("the migration from version 3 failed: unfinished"));
    ensure!(refusal::<Renamed>(world).contains("it holds `gold`, which its type lacks"));
    ensure_eq!(world.gold("red")?, 100);
    Ok(())
}

fn a_profile_may_fill_its_limit_but_not_pass_it(world: &World) -> ServiceResult {
    let (mut server, red) = with_diary(world)?;
    server.kernel.sessions().part_mut::<Diary>(red)?.0 = "x".repeat(MAX_PROFILE_BYTES - 19);
    server.confirm(red)?;
    let grown = server.kernel.sessions().transact(|transaction| {
        transaction.part::<Diary>(red)?.0.push('x');
        Ok(())
    });
    ensure!(grown.is_err_and(|error| error.to_string().contains("the limit is 4194304")));
    server.kernel.sessions().part_mut::<Diary>(red)?.0.push('x');
    server.until(|server| !server.game().ends.is_empty());
    ensure!(server.game().ends[0].contains("could not be saved") && server.game().faults.len() == 1);
    let again = server.join("red")?;
    ensure_eq!(server.kernel.sessions().part::<Diary>(again)?.0.len(), MAX_PROFILE_BYTES - 19);
    server.kernel.sessions().part_mut::<Diary>(again)?.0.push('x');
    ensure!(server.kernel.shutdown().is_err_and(|error| error.to_string().contains("could not be encoded")));
    Ok(())
}

fn a_part_must_be_declared_in_time_and_under_a_name_of_its_own(world: &World) -> ServiceResult {
    #[derive(Clone, Default, Serialize, Deserialize, Part)]
    #[part("lopsided")]
    struct Lopsided {
        #[serde(skip_serializing)]
        _level: u8,
    }
    let mut server = world.boot()?;
    let cause = |result: Result<(), DataError>| result.err().map(|error| error.to_string()).unwrap_or_default();
    ensure!(cause(server.act(|cx| cx.declare::<Purse<0>>())).contains("another type has that name"));
    ensure!(cause(server.act(|cx| cx.declare::<Lopsided>())).contains("does not read back"));
    let red = server.join("red")?;
    ensure!(cause(server.act(|cx| cx.declare::<Diary>())).contains("already joined"));
    ensure_eq!(server.kernel.sessions().part::<Diary>(red).err(), Some(DataError::Undeclared("diary")));
    Ok(())
}

fn a_players_id_stays_text(world: &World) -> ServiceResult {
    let players =
        ["'); DROP TABLE playkernel_profiles; --", "{\"a\",b}\\", "NULL", "Zoë 🎲", "007", "7", "red", "Red", "red "];
    let mut server = world.boot()?;
    for (gold, player) in (1..).zip(players) {
        let session = server.join(player)?;
        server.set_gold(session, gold)?;
    }
    server.kernel.shutdown()?;
    ensure_eq!(players.map(|player| world.gold(player).ok()), [1, 2, 3, 4, 5, 6, 7, 8, 9].map(Some));
    Ok(())
}

/// `Some(None)` would load as `None`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, Part)]
#[part("vote")]
struct Vote {
    choice: Option<Option<u8>>,
}

/// `red` and `blue` have 100 gold each, and `red` has voted 1.
fn voters(world: &World) -> ServiceResult<(Server, [SessionId; 2])> {
    let mut server = world.boot_with(world.settings.clone(), |cx| {
        cx.declare::<Vote>()?;
        bank(cx)
    })?;
    let [red, blue] = server.join_rich(["red", "blue"])?;
    server.kernel.sessions().part_mut::<Vote>(red)?.choice = Some(Some(1));
    server.confirm(red)?;
    Ok((server, [red, blue]))
}

fn a_change_that_would_not_load_is_refused_and_the_last_stored_state_stands(world: &World) -> ServiceResult {
    let (mut server, [red, blue]) = voters(world)?;
    server.act(|cx| {
        cx.sessions().part_mut::<Vote>(red)?.choice = Some(None);
        cx.sessions().part_mut::<Wallet>(blue)?.gold = 7;
        ServiceResult::Ok(())
    })?;
    server.until(|server| !server.game().ends.is_empty());
    ensure_eq!(server.game().ends, [r#"red: Kicked("the profile could not be saved")"#]);
    ensure!(server.has_fault(r#""red" are lost: `vote` does not read back as it was saved: its field `choice`"#));
    ensure_eq!(server.metric("profile_save_failures_total"), 1.0);
    let red = server.join("red")?;
    ensure_eq!(server.kernel.sessions().part::<Vote>(red)?.choice, Some(Some(1)));
    drop(server);
    ensure_eq!(world.gold("blue")?, 7);
    Ok(())
}

fn such_a_change_fails_a_transaction_or_a_confirmation_and_ends_no_session(world: &World) -> ServiceResult {
    let (mut server, [red, blue]) = voters(world)?;
    server.kernel.sessions().part_mut::<Vote>(red)?.choice = Some(None);
    ensure!(server.pay(red, blue, 5).is_err_and(|error| error.to_string().contains("`choice`")));
    ensure!(matches!(server.confirm(red), Err(DataError::Irreversible { name: "vote", .. })));
    server.kernel.sessions().part_mut::<Vote>(red)?.choice = None;
    server.pay(red, blue, 5)?;
    // A trade that is already in a batch does not fall with a later bad change.
    server.kernel.sessions().part_mut::<Vote>(red)?.choice = Some(None);
    server.kernel.end_session(red);
    server.confirm(blue)?;
    ensure_eq!(server.game().ends, ["red: Left"]);
    drop(server);
    ensure_eq!((world.gold("red")?, world.gold("blue")?), (95, 105));
    Ok(())
}

fn such_a_change_is_not_stored_by_the_shutdown(world: &World) -> ServiceResult {
    let (mut server, [red, blue]) = voters(world)?;
    server.kernel.sessions().part_mut::<Vote>(red)?.choice = Some(None);
    server.set_gold(blue, 7)?;
    ensure!(server.kernel.shutdown().is_err_and(|error| error.to_string().contains(r#"{"red"}"#)));
    ensure_eq!((open_as::<Vote>(world)?.choice, world.gold("blue")?), (Some(Some(1)), 7));
    Ok(())
}

fn a_part_cannot_be_mistaken_for_scratch_data(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    let red = server.join("red")?;
    ensure!(server.kernel.sessions().get::<Wallet>(red).is_err_and(|error| error.to_string().contains("`part_mut`")));
    ensure!(server.kernel.sessions().get::<Diary>(red).is_err_and(|error| error.to_string().contains("`cx.declare`")));
    ensure!(server.kernel.sessions().get::<u32>(red).is_ok());
    Ok(())
}
