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
fn an_intent_that_two_of_its_senders_scopes_listen_for_is_refused_and_skips_no_guard() -> ServiceResult {
    let mut game = in_memory(bridge());
    let red = game.join("red")?;
    room(&mut game, red, 1)?;
    let party = game.create_scope()?;
    game.scopes().join(party, red)?;
    game.probe(|cx| cx.during(party).guard(|_, _: &mut MayIntend<Say>| deny("no")));
    assert_eq!(game.intend(red, Say(0)).unwrap_err().code, "failed");
    game.expect_fault("two of its sender's scopes")?;
    game.expect_none::<News>()?;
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
