//! Games that have rooms. One kind of room makes a whole program such a game, so these are apart from the other tests.

use playkernel::prelude::*;
use playkernel::rooms::*;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::prelude::*;

#[derive(Debug, Serialize, Deserialize, Command)]
#[command("Table.Say")]
struct Say(u32);

#[derive(Debug, Serialize, Topic)]
#[topic("Table.Won")]
struct Won(u32);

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

struct Tables;

impl Service for Tables {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        host_tables(cx);
        Ok(())
    }
}

fn in_memory(bridge: Bridge) -> TestKernel {
    TestKernel::of(bridge.in_memory()).unwrap()
}

fn tables() -> TestKernel {
    let bridge =
        Bridge::default().intent::<Say>().forward::<Said>().forward_to(|history: &History| history.0).in_memory();
    TestKernel::boot(Kernel::builder().service(bridge).service(Tables)).unwrap()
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
        cx.io().unseat(room, red, LeaveReason::Removed)
    })?;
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
    game.probe(|cx| cx.io().unseat(room, quitter, LeaveReason::Quit))?;
    game.probe(|cx| cx.on(|_, io, left: &Left<Final>| io.out.post_remote(Over(left.room, "left"))));
    game.end_scope(room);
    assert_eq!(game.received::<Over>(red)?, [json!([room, "left"]), json!([room, "closed"])]);
    game.expect_not_received::<Over>(quitter)?;
    game.finish()
}

#[test]
fn a_handler_finds_its_senders_seat_and_state_or_refuses_them() -> ServiceResult {
    let mut game = in_memory(Bridge::default().intent::<Say>());
    game.probe(|cx| {
        cx.on_intent(|_, io, say: &Intent<Say>| {
            let Seated { seat, state: table, .. } = io.scopes.seated::<Table>(say.session)?;
            table.said.extend([seat as u32, say.body.0]);
            Ok(())
        })
    });
    let red = game.join("red")?;
    let blue = game.join("blue")?;
    gather(&mut game, Party, [red, blue])?;
    assert_eq!(game.intend(blue, Say(7)).unwrap_err().reason, "you are not in any table");
    let room = gather(&mut game, Table { banned: 0, said: Vec::new() }, [red, blue])?;
    game.intend(blue, Say(7))?;
    assert_eq!(game.scopes().room::<Table>(room)?.said, [1, 7]);
    game.finish()
}

#[test]
fn a_fact_with_no_scope_stops_the_boot_until_it_is_called_public() -> ServiceResult {
    let keep = |_: &Won| Keep::Latest(String::new());
    for bridge in [Bridge::default().forward::<Won>(), Bridge::default().retain(keep)] {
        let error = TestKernel::of(bridge.in_memory()).err().expect("it booted").to_string();
        assert!(error.contains("`Table.Won` has no `#[scope]`"), "{error}");
    }
    for bridge in [Bridge::default().forward_public::<Won>(), Bridge::default().retain_public(keep)] {
        let mut game = in_memory(bridge);
        let red = game.join("red")?;
        game.publish_remote(&Won(1));
        game.expect_received(red, &Won(1))?;
        game.finish()?;
    }
    Ok(())
}

#[test]
fn a_fact_that_turns_out_to_have_no_scope_is_not_sent() -> ServiceResult {
    #[derive(Debug, Serialize, Topic)]
    #[topic("Table.Maybe")]
    struct Maybe(#[scope] Option<ScopeId>);

    let mut game = in_memory(Bridge::default().forward::<Maybe>().forward_named("Table.*"));
    let outsider = game.join("outsider")?;
    game.publish_remote(&Maybe(None));
    game.expect_fault("no scope in a game that has rooms")?;
    game.publish_remote(&Won(1));
    game.expect_fault("no scope in a game that has rooms")?;
    game.expect_not_received::<Maybe>(outsider)?;
    game.expect_not_received::<Won>(outsider)?;
    game.finish()
}

#[test]
fn the_narrowest_named_mark_says_whether_a_fact_is_public() -> ServiceResult {
    for (public, usual, is_sent) in [("Table.Won", "Table.*", true), ("*", "Table.*", false)] {
        let mut game = in_memory(Bridge::default().forward_public_named(public).forward_named(usual));
        let outsider = game.join("outsider")?;
        game.publish_remote(&Won(1));
        assert_eq!(game.received::<Won>(outsider)?.len(), usize::from(is_sent));
        assert_eq!(game.take_faults().is_empty(), is_sent);
    }
    Ok(())
}

#[test]
fn a_fact_that_names_someone_is_not_sent_to_their_whole_room_until_it_is_called_public() -> ServiceResult {
    #[derive(Debug, Serialize, Topic)]
    #[topic("Table.Dealt")]
    struct Dealt(#[scope] ScopeId, Option<SessionId>, Option<PlayerId>);

    for (bridge, is_public, knows_type) in [
        (Bridge::default().forward::<Dealt>(), false, true),
        (Bridge::default().forward_named("Table.*"), false, false),
        (Bridge::default().forward_public::<Dealt>(), true, true),
    ] {
        let mut game = in_memory(bridge);
        let red = game.join("red")?;
        let blue = game.join("blue")?;
        let room = gather(&mut game, Party, [red, blue])?;
        let mut facts = vec![Dealt(room, Some(red), None)];
        if knows_type {
            facts.push(Dealt(room, None, Some("red".into())));
        }
        for fact in &facts {
            game.publish_remote(fact);
            if is_public {
                game.expect_received(blue, fact)?;
            } else {
                game.expect_fault("not sent to its whole scope")?;
                game.expect_not_received::<Dealt>(blue)?;
            }
        }
        game.finish()?;
    }
    Ok(())
}
