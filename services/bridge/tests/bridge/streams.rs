//! Where a client's stream begins, and what it gets as it joins and leaves scopes.

use crate::support::*;

#[derive(Debug, Serialize, Milestone)]
#[milestone("Test.Loaded")]
struct Loaded(SessionId);

#[derive(Debug, Serialize, Topic)]
#[topic("Room.Said")]
struct Said(
    #[scope]
    #[serde(skip)]
    ScopeId,
    &'static str,
);

#[derive(Debug, Serialize, Topic)]
#[topic("Room.Map")]
struct Map(#[scope] ScopeId, u32, String);

fn game() -> TestKernel {
    in_memory(bridge().forward::<Said>().retain(|map: &Map| Keep::Latest(map.1.to_string())))
}

fn score(scope: impl Into<Option<ScopeId>>, points: u32) -> Score {
    Score { scope: scope.into(), team: "red", points: Some(points) }
}

fn points(game: &mut TestKernel, session: SessionId) -> ServiceResult<Vec<Value>> {
    Ok(game.received::<Score>(session)?.into_iter().map(|score| score["points"].clone()).collect())
}

#[test]
fn a_stream_begins_at_the_welcome_with_the_present_and_all_that_was_for_that_player() -> ServiceResult {
    let mut game = game();
    game.sessions().require::<Loaded>();
    game.probe(|cx| cx.on_reached(|_, io, _: &Loaded| io.out.post_remote(News(2))));
    let room = game.create_scope()?;
    let slow = game.join("slow")?;
    game.scopes().join(room, slow)?;
    game.publish_remote(&Hand(slow));
    game.publish_remote(&News(1));
    for second in 1..=100 {
        game.publish_remote_named("World.Map", &"x".repeat(80_000));
        game.publish_remote(&score(None, second));
        game.publish_remote(&score(room, 1000 + second));
        game.advance(Duration::from_millis(20));
    }
    game.reach(Loaded(slow));
    assert_eq!(points(&mut game, slow)?, [100, 1100]);
    assert_eq!(game.received::<News>(slow)?, [2]);
    game.expect_received(slow, &Hand(slow))?;
    game.finish()
}

#[test]
fn one_who_joins_many_scopes_gets_all_that_each_may_retain() -> ServiceResult {
    let mut game = game();
    let mut rooms = Vec::new();
    for _ in 0..3 {
        let room = game.create_scope()?;
        for key in 0..100 {
            game.publish_remote(&Map(room, key, "x".repeat(20_000)));
        }
        rooms.push(room);
    }
    let red = game.join("red")?;
    for room in rooms {
        game.scopes().join(room, red)?;
    }
    assert_eq!(game.received::<Map>(red)?.len(), 300);
    game.leave(red)?;
    game.finish()
}

#[test]
fn each_join_brings_the_present_state_once_even_if_nothing_has_changed() -> ServiceResult {
    let mut game = game();
    let room = game.create_scope()?;
    let red = game.join("red")?;
    game.publish_remote(&score(room, 1));
    game.scopes().join(room, red)?;
    assert_eq!(points(&mut game, red)?, [1]);
    game.scopes().join(room, red)?;
    assert_eq!(points(&mut game, red)?, [1], "it was a member already");
    game.scopes().leave(room, red);
    game.scopes().join(room, red)?;
    game.publish_remote(&score(room, 2));
    assert_eq!(points(&mut game, red)?, [1, 1, 2]);
    game.finish()
}

#[test]
fn a_leaver_gets_what_was_posted_before_they_left_and_nothing_after() -> ServiceResult {
    let mut game = game();
    let room = game.create_scope()?;
    let leaver = game.join("leaver")?;
    let stayer = game.join("stayer")?;
    game.scopes().join(room, leaver)?;
    game.scopes().join(room, stayer)?;
    game.probe(|cx| {
        cx.once().subscribe(move |cx, _: &Said| cx.publish_remote(&Said(room, "by a listener")));
        cx.post_remote(Said(room, "goodbye"));
        cx.scopes().leave(room, leaver);
        cx.post_remote(Said(room, "posted after"));
    });
    game.probe(|cx| cx.post_remote(Said(room, "next turn")));
    assert_eq!(game.received::<Said>(leaver)?, [json!(["goodbye"])]);
    assert_eq!(game.received::<Said>(stayer)?.len(), 4);
    game.finish()
}
