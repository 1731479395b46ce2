//! Handlers and guards that are bound to a scope or a session.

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
