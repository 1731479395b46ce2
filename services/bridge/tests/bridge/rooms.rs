//! Handlers and guards that are bound to a room, a scope or a session.

use playkernel::rooms::*;

use crate::support::*;

/// Makes a room of one player, whose handler tells everyone `number`.
fn room(game: &mut TestKernel, member: SessionId, number: u32) -> ServiceResult<ScopeId> {
    let room = game.create_scope()?;
    game.scopes().join(room, member)?;
    game.probe(|cx| {
        cx.during(room).on_intent(move |_, io, _: &Intent<Say>| {
            io.out.post_remote(News(number));
            Ok(())
        })
    });
    Ok(room)
}

#[test]
fn a_rooms_handler_hears_only_its_members() -> ServiceResult {
    let mut game = in_memory(bridge());
    let red = game.join("red")?;
    let blue = game.join("blue")?;
    let outsider = game.join("outsider")?;
    let first = room(&mut game, red, 1)?;
    room(&mut game, blue, 2)?;
    game.intend(blue, Say(0))?;
    game.intend(red, Say(0))?;
    assert_eq!(game.intend(outsider, Say(0)).unwrap_err().reason, "nothing handles this intent here");
    game.end_scope(first);
    assert_eq!(game.intend(red, Say(0)).unwrap_err().reason, "nothing handles this intent here");
    assert_eq!(game.received::<News>(outsider)?, [2, 1]);
    game.finish()
}

#[test]
fn a_rooms_guard_is_asked_only_about_its_members_in_whichever_of_their_scopes_it_is() -> ServiceResult {
    let mut game = TestKernel::boot(Kernel::builder().service(bridge().in_memory()).service(Game::default()))?;
    let member = game.join("member")?;
    let neighbour = game.join("neighbour")?;
    let outsider = game.join("outsider")?;
    let party = game.create_scope()?;
    let library = game.create_scope()?;
    game.scopes().join(party, member)?;
    game.scopes().join(party, neighbour)?;
    game.scopes().join(library, member)?;
    game.probe(|cx| cx.during(library).guard(|_, _: &mut MayIntend<Say>| deny("quiet, please")));
    assert_eq!(game.intend(member, Say(1)).unwrap_err().reason, "quiet, please");
    game.intend(neighbour, Say(2))?;
    game.intend(outsider, Say(3))?;
    assert_eq!(game.received::<News>(member)?, [2, 3]);
    game.finish()
}

#[test]
fn the_guards_and_listeners_of_all_the_senders_scopes_run_in_one_order() -> ServiceResult {
    let mut game = in_memory(bridge());
    let red = game.join("red")?;
    let mut scopes = Vec::new();
    for _ in 0..4 {
        scopes.push(game.create_scope()?);
    }
    for &scope in &scopes[..3] {
        game.scopes().join(scope, red)?;
    }
    fn add_digit<S: 'static>(cx: &mut Cx<S>, digit: u32) {
        let priority = Priority(-(digit as i32));
        cx.at(priority).guard(move |_, say: &mut MayIntend<Say>| {
            say.body.0 = say.body.0 * 10 + digit;
            Ok(())
        });
        cx.at(priority).on(move |_, io, say: &Intent<Say>| io.out.post_remote(News(say.body.0 * 10 + digit)));
    }
    game.probe(|cx| {
        add_digit(&mut cx.during(scopes[0]), 5);
        add_digit(&mut cx.during(scopes[1]), 1);
        add_digit(&mut cx.during(scopes[2]), 3);
        add_digit(&mut cx.during(scopes[3]), 9);
        add_digit(&mut cx.during(red), 4);
        add_digit(cx, 2);
    });
    game.intend(red, Say(0))?;
    assert_eq!(game.received::<News>(red)?, [123_451, 123_452, 123_453, 123_454, 123_455]);
    game.finish()
}

#[test]
fn a_partys_guard_can_refuse_what_a_match_handles() -> ServiceResult {
    let mut game = in_memory(bridge());
    let red = game.join("red")?;
    room(&mut game, red, 1)?;
    let party = game.create_scope()?;
    game.scopes().join(party, red)?;
    game.probe(|cx| cx.during(party).guard(|_, _: &mut MayIntend<Say>| deny("no")));
    assert_eq!(game.intend(red, Say(0)).unwrap_err().reason, "no");
    game.expect_none::<News>()?;
    game.scopes().leave(party, red);
    game.intend(red, Say(0))?;
    assert_eq!(game.received::<News>(red)?, [1]);
    game.finish()
}

#[test]
fn an_intent_that_two_of_its_senders_scopes_handle_runs_once_and_is_a_fault() -> ServiceResult {
    let mut game = in_memory(bridge());
    let red = game.join("red")?;
    room(&mut game, red, 1)?;
    room(&mut game, red, 2)?;
    game.intend(red, Say(0))?;
    game.expect_fault("has two handlers")?;
    assert_eq!(game.received::<News>(red)?, [1]);
    game.finish()
}

#[test]
fn a_sessions_guard_and_listeners_hear_only_that_session() -> ServiceResult {
    let mut game = in_memory(bridge());
    let muted = game.join("muted")?;
    let red = game.join("red")?;
    let blue = game.join("blue")?;
    let table = game.create_scope()?;
    for session in [muted, red, blue] {
        game.scopes().join(table, session)?;
    }
    game.probe(|cx| {
        cx.during(muted).guard(|_, _: &mut MayIntend<Say>| deny("muted"));
        cx.during(red).once().on(|_, io, _: &Intent<Say>| io.out.post_remote(News(1)));
        cx.during(red).during(table).on(|_, io, _: &Intent<Say>| io.out.post_remote(News(2)));
        cx.during(red).on_named("Chat.Say", |_, io, _| io.out.post_remote(News(3)))
    })?;
    assert_eq!(game.intend(muted, Say(0)).unwrap_err().reason, "muted");
    assert_eq!(game.intend(blue, Say(0)).unwrap_err().reason, "nothing handles this intent here");
    game.intend(red, Say(0))?;
    game.intend(red, Say(0))?;
    assert_eq!(game.received::<News>(red)?, [1, 2, 3, 2, 3]);
    game.finish()
}

#[test]
fn a_family_listener_hears_the_intents_that_are_handled_but_does_not_handle_one() -> ServiceResult {
    let mut game = in_memory(bridge());
    let red = game.join("red")?;
    let blue = game.join("blue")?;
    room(&mut game, red, 1)?;
    game.intend(red, Say(0))?;
    let family = game.probe(|cx| cx.on_named("Chat.*", |_, io, _| io.out.post_remote(News(9))))?;
    game.intend(red, Say(0))?;
    assert_eq!(game.intend(blue, Say(0)).unwrap_err().reason, "nothing handles this intent here");
    game.probe(|cx| cx.disconnect(family));
    game.intend(red, Say(0))?;
    assert_eq!(game.received::<News>(red)?, [1, 1, 9, 1]);
    game.finish()
}

#[test]
fn a_sessions_handler_hears_only_that_session() -> ServiceResult {
    let mut game = in_memory(bridge());
    let red = game.join("red")?;
    let blue = game.join("blue")?;
    let green = game.join("green")?;
    for (session, answer) in [(red, 1), (blue, 2)] {
        game.probe(|cx| cx.during(session).on_query(move |_, _, _: &Intent<Double>| Ok(answer)));
    }
    assert_eq!(game.query(blue, Double(0)), Ok(2));
    assert_eq!(game.query(red, Double(0)), Ok(1));
    assert_eq!(game.query(green, Double(0)).unwrap_err().reason, "nothing handles this intent here");
    game.finish()
}

#[derive(Room)]
#[room("Table", seats = 2)]
struct Table {
    /// What its own guard refuses.
    banned: u32,
    said: Vec<u32>,
}

#[derive(Room)]
#[room("Party", seats = 2)]
struct Party;

#[derive(Debug, Serialize, Topic)]
#[topic("Table.Said")]
struct Said(#[scope] ScopeId, u32);

#[derive(Debug, Serialize, Topic)]
#[topic("Table.History")]
struct History(#[session] SessionId, Vec<u32>);

/// Each table repeats what its players say, and tells a new page all that has been said.
fn host_tables<S: 'static>(cx: &mut Cx<S>) {
    cx.subscribe(|cx, opened: &Opened<Table>| {
        let room = opened.room;
        cx.during(room).on_ask(move |_, io, say: &mut MayIntend<Say>| {
            if say.body.0 == io.scopes.room::<Table>(room)?.banned { deny("not at this table") } else { Ok(()) }
        });
        cx.during(room).on_intent(move |_, io, say: &Intent<Say>| {
            io.scopes.room::<Table>(room)?.said.push(say.body.0);
            io.out.post_remote(Said(room, say.body.0));
            Ok(())
        });
    });
    cx.on(|_, io, entered: &Entered<Table>| {
        let said = io.scopes.room::<Table>(entered.room)?.said.clone();
        io.out.post_remote(History(entered.session, said));
        ServiceResult::Ok(())
    });
}

fn tables() -> TestKernel {
    let bridge = bridge().forward::<Said>().forward_to(|history: &History| history.0).in_memory();
    TestKernel::boot(Kernel::builder().service(bridge).service(Starts::<0>(host_tables))).unwrap()
}

fn gather<R: Room>(game: &mut TestKernel, state: R, sessions: [SessionId; 2]) -> ServiceResult<ScopeId> {
    game.probe(|cx| {
        let mut io = cx.io();
        let room = io.create_room(state)?;
        for session in sessions {
            io.seat::<R>(room, session)?;
        }
        Ok(room)
    })
}

#[test]
fn among_many_rooms_none_hears_another() -> ServiceResult {
    const TABLES: usize = 50;
    let mut game = tables();
    let mut sessions = Vec::new();
    for number in 0..2 * TABLES {
        sessions.push(game.join(format!("player{number}"))?);
    }
    let mut rooms = Vec::new();
    for (table, pair) in (0..).zip(sessions.chunks(2)) {
        rooms.push(gather(&mut game, Table { banned: 1000 + table, said: Vec::new() }, [pair[0], pair[1]])?);
    }
    // Each party spans two tables.
    for pair in sessions[1..].chunks_exact(2) {
        gather(&mut game, Party, [pair[0], pair[1]])?;
    }
    let outsider = game.join("outsider")?;
    assert_eq!(game.intend(outsider, Say(0)).unwrap_err().reason, "nothing handles this intent here");

    for (table, pair) in (0..).zip(sessions.chunks(2)) {
        for &session in pair {
            assert_eq!(game.intend(session, Say(1000 + table)).unwrap_err().reason, "not at this table");
        }
        game.intend(pair[0], Say(999 + table))?;
        game.intend(pair[1], Say(1001 + table))?;
    }
    for ((table, pair), room) in (0..).zip(sessions.chunks(2)).zip(rooms) {
        assert_eq!(game.scopes().room::<Table>(room)?.said, [999 + table, 1001 + table]);
        for &session in pair {
            assert_eq!(game.received::<Said>(session)?, [json!([room, 999 + table]), json!([room, 1001 + table])]);
        }
    }
    game.expect_not_received::<Said>(outsider)?;
    game.finish()
}

#[test]
fn a_page_that_reloads_is_shown_its_room_and_plays_on() -> ServiceResult {
    let mut game = tables();
    let red = game.join("red")?;
    let blue = game.join("blue")?;
    let room = gather(&mut game, Table { banned: 0, said: Vec::new() }, [red, blue])?;
    game.intend(red, Say(1))?;
    let reloaded = game.join("red")?;
    game.intend(reloaded, Say(2))?;
    assert_eq!(game.received::<History>(reloaded)?, [json!([reloaded, [1]])]);
    assert_eq!(game.received::<Said>(reloaded)?, [json!([room, 2])]);
    assert_eq!(game.received::<Said>(blue)?, [json!([room, 1]), json!([room, 2])]);
    game.finish()
}

#[test]
fn a_player_who_is_unseated_gets_the_rooms_goodbye_and_then_nothing() -> ServiceResult {
    let mut game = tables();
    let red = game.join("red")?;
    let blue = game.join("blue")?;
    let room = gather(&mut game, Table { banned: 0, said: Vec::new() }, [red, blue])?;
    game.probe(|cx| {
        cx.post_remote(Said(room, 1));
        cx.io().unseat(room, red, LeaveReason::Removed);
    });
    game.intend(blue, Say(2))?;
    assert_eq!(game.intend(red, Say(3)).unwrap_err().reason, "nothing handles this intent here");
    assert_eq!(game.received::<Said>(red)?, [json!([room, 1])]);
    game.finish()
}

#[test]
fn what_is_posted_as_a_room_closes_reaches_those_who_were_in_it_to_the_end() -> ServiceResult {
    #[derive(Room)]
    #[room("Final", seats = 2)]
    struct Final;

    #[derive(Debug, Serialize, Topic)]
    #[topic("Game.Over")]
    struct Over(#[scope] ScopeId, &'static str);

    let mut game = in_memory(Bridge::default().forward::<Over>());
    let red = game.join("red")?;
    let quitter = game.join("quitter")?;
    let room = game.probe(|cx| -> ServiceResult<ScopeId> {
        cx.on(|_, io, closed: &Closed<Final>| io.out.post_remote(Over(closed.room, "closed")));
        let room = cx.io().create_room(Final)?;
        cx.io().seat::<Final>(room, red)?;
        cx.io().seat::<Final>(room, quitter)?;
        Ok(room)
    })?;
    game.probe(|cx| cx.io().unseat(room, quitter, LeaveReason::Quit));
    game.probe(|cx| cx.on(|_, io, left: &Left<Final>| io.out.post_remote(Over(left.room, "left"))));
    game.end_scope(room);
    assert_eq!(game.received::<Over>(red)?, [json!([room, "left"]), json!([room, "closed"])]);
    game.expect_not_received::<Over>(quitter)?;
    game.finish()
}
