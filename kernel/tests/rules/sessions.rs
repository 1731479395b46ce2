use playkernel::{JoinError, SessionError};

use crate::support::*;

#[derive(Default)]
struct Gold(u32);

fn note_comings_and_goings(cx: &mut Cx<Log>) -> ServiceResult {
    cx.on(|log, _, start: &SessionStart| log.note(format!("+{}", start.player)));
    cx.on(|log, _, end: &SessionEnd| log.note(format!("-{}:{:?}", end.player, end.reason)));
    Ok(())
}

#[test]
fn a_stale_or_foreign_id_finds_nothing_and_an_id_is_a_string() -> ServiceResult {
    let mut ours = game(|_| Ok(()));
    let mut theirs = game(|_| Ok(()));
    let stale = ours.start_session("a")?;
    let foreign = theirs.start_session("a")?;
    assert!(ours.session_data::<Gold>(foreign).is_none() && !ours.end_session(foreign));
    ours.end_session(stale);
    let live = ours.start_session("a")?;
    assert!(ours.session_data::<Gold>(stale).is_none() && !ours.end_session(stale));

    let json = serde_json::to_value(live)?;
    assert_eq!(json, live.to_string());
    assert_eq!(serde_json::from_value::<SessionId>(json)?, live);
    assert!("nonsense".parse::<SessionId>().is_err());
    assert!(!ours.sessions().contains("0-ffffffffffffffff".parse()?));
    Ok(())
}

#[test]
fn a_refused_join_publishes_nothing_and_takes_no_room() -> ServiceResult {
    let mut game = game_from(configured("max_sessions: 2"), |cx| {
        cx.guard(|_, join: &mut MayJoin| match join.player.as_str() {
            "banned" => deny("banned"),
            "error" => Err("bad".into()),
            "panic" => panic!("worse"),
            _ => Ok(()),
        });
        note_comings_and_goings(cx)
    });
    for player in ["banned", "banned", "banned", "error", "panic"] {
        assert!(matches!(game.start_session(player), Err(JoinError::Denied(_))));
    }
    assert_eq!(game.sessions().len(), 0);
    assert_eq!(game.take_faults().len(), 2);
    game.start_session("a")?;
    game.start_session("b")?;
    assert_eq!(game.start_session("c"), Err(JoinError::Full { limit: 2 }));
    game.start_session("b")?;
    assert_eq!(heard(&mut game), "+a +b -b:Replaced +b");
    Ok(())
}

#[test]
fn a_player_id_may_fill_its_limit_but_not_pass_it() {
    let mut game = game(|_| Ok(()));
    assert!(game.start_session("x".repeat(256)).is_ok());
    for player in [String::new(), "x".repeat(257), "a\0b".into(), "a\n".into()] {
        assert_eq!(game.start_session(player), Err(JoinError::BadPlayerId));
    }
}

#[test]
fn a_second_login_ends_the_first_and_the_late_close_touches_nothing() -> ServiceResult {
    let mut game = game(note_comings_and_goings);
    let old = game.start_session("7")?;
    let new = game.start_session("7")?;
    assert!(!game.end_session(old));
    assert_eq!(heard(&mut game).as_str(), "+7 -7:Replaced +7");
    assert_eq!(game.sessions().of_player("7"), Some(new));

    act(&mut game, |cx| cx.guard(|_, join: &mut MayJoin| join.replaces.map_or(Ok(()), |_| deny("already in"))));
    assert!(game.start_session("7").is_err());
    assert!(game.sessions().contains(new), "a refused login leaves the first alone");
    Ok(())
}

#[test]
fn inside_a_turn_a_start_counts_at_once_and_its_facts_wait() {
    let mut game = game(note_comings_and_goings);
    act(&mut game, |cx| {
        let a = cx.start_session("a").unwrap();
        cx.start_session("b").unwrap();
        assert_eq!([cx.end_session(a), cx.end_session(a)], [true, false]);
        assert!(cx.session_data::<Gold>(a).is_some() && cx.sessions().len() == 2 && cx.0.is_empty());
        cx.start_session("a").unwrap();
    });
    assert_eq!(heard(&mut game), "+a +b -a:Left +a");
}

#[test]
fn the_end_is_heard_then_its_posts_then_each_release_and_then_the_data_goes() -> ServiceResult {
    struct Bank<const N: u32>;
    impl<const N: u32> Service for Bank<N> {
        fn start(_: &mut Cx<Self>) -> ServiceResult {
            Ok(())
        }
        fn release(cx: &mut Cx<Self>, session: SessionId) -> ServiceResult {
            let gold = cx.sessions().get::<Gold>(session)?.0;
            cx.publish(&Hit(N * 100 + gold));
            panic!("release {N}")
        }
    }
    let mut game = game_from(Kernel::builder().service(Bank::<1>).service(Bank::<2>), |cx| {
        cx.on(|log, _, hit: &Hit| log.note(hit.0));
        Ok(())
    });
    let a = game.start_session("a")?;
    game.session_data::<Gold>(a).unwrap().0 = 5;
    act(&mut game, |cx| {
        cx.during(a).on(|_, io, end: &SessionEnd| {
            io.out.post(Sale(io.sessions.get::<Gold>(end.session)?.0));
            Ok(())
        });
        cx.during(a).on(move |_, io, sale: &Sale| {
            io.sessions.get::<Gold>(a)?.0 += sale.0;
            Ok(())
        });
    });
    game.end_session_with(a, EndReason::Kicked("idle".into()));
    assert_eq!(heard(&mut game), "210 110");
    assert_eq!(game.take_faults().len(), 2);
    assert_eq!(game.sessions().len(), 0);
    assert_eq!(game.wiring().len(), 1);
    Ok(())
}

#[test]
fn a_listener_bound_to_an_ended_session_is_never_added() -> ServiceResult {
    let mut game = game(|_| Ok(()));
    let a = game.start_session("a")?;
    game.end_session(a);
    act(&mut game, |cx| cx.during(a).subscribe::<Hit, _>(says("ghost")));
    game.publish(&Hit(1));
    assert_eq!(heard(&mut game).as_str(), "");
    assert_eq!(game.wiring().len(), 0);
    Ok(())
}

#[test]
fn a_handler_can_hold_two_values_and_list_the_sessions() -> ServiceResult {
    let mut game = game(|_| Ok(()));
    let a = game.start_session("a")?;
    let b = game.start_session("b")?;
    let sessions = game.sessions();
    let (gold, title) = sessions.pair::<Gold, String>(a, a)?;
    gold.0 = 9;
    *title = "rich".into();
    let (from, to) = sessions.pair::<Gold, Gold>(a, b)?;
    from.0 -= 2;
    to.0 += 2;
    assert_eq!(sessions.each::<Gold>().map(|(id, gold)| (id, gold.0)).collect::<Vec<_>>(), [(a, 7), (b, 2)]);
    assert_eq!(sessions.data(a)?.find::<String>().unwrap(), "rich");
    assert_eq!(sessions.pair::<Gold, Gold>(a, a).err(), Some(SessionError::SameValue(a)));
    game.end_session(b);
    assert_eq!(game.sessions().pair::<Gold, Gold>(a, b).err(), Some(SessionError::NoSuchSession(b)));
    Ok(())
}

#[test]
fn a_later_guard_is_told_which_session_the_changed_id_would_replace() {
    let mut game = game(|cx| {
        cx.on_ask(|_, _, join: &mut MayJoin| {
            join.player = join.player.as_str().to_lowercase().into();
            Ok(())
        });
        cx.on_ask(|_, _, join: &mut MayJoin| if join.replaces.is_some() { deny("already here") } else { Ok(()) });
        Ok(())
    });
    game.start_session("red").unwrap();
    assert!(game.start_session("RED").unwrap_err().to_string().contains("already here"));
}
