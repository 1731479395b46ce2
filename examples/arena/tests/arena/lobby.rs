use std::time::Duration;

use arena::facts::{Choice, PartyNames, Rename, Seated};
use arena::room::Match;
use playkernel::prelude::*;
use playkernel_bridge::prelude::*;
use playkernel_matchmaking::{JoinFailed, Status};

#[test]
fn a_party_and_a_stranger_get_a_ranked_match_that_nobody_drops_in_on() -> ServiceResult {
    let mut game = arena::test_kernel()?;
    let red = game.join("red")?;
    let blue = game.join("blue")?;
    let green = game.join("green")?;
    game.query(red, Choice::CreateParty)?;
    let code = game.received::<Status>(red)?[0]["party"]["code"].as_str().ok_or("there is no code")?.to_owned();
    game.query(blue, Choice::JoinParty(code))?;
    game.query(blue, Rename("Blue".into()))?;
    assert_eq!(game.received::<PartyNames>(red)?.last().ok_or("no names came")?["names"]["1"], "Blue");
    game.expect_not_received::<PartyNames>(green)?;
    game.expect_not_received::<Status>(green)?;
    let members = serde_json::json!([
        { "seat": 0, "is_you": false, "is_leader": true, "is_away": false },
        { "seat": 1, "is_you": true, "is_leader": false, "is_away": false },
    ]);
    assert_eq!(game.received::<Status>(blue)?[0]["party"]["members"], members);

    assert!(game.query(blue, Choice::Queue).is_err(), "only the leader queues");
    game.query(red, Choice::Queue)?;
    game.query(green, Choice::Queue)?;
    game.advance(Duration::from_secs(5));
    let ranked = game.scopes().room_of::<Match>(red).ok_or("red has no seat")?;
    for session in [red, blue, green] {
        game.expect_received(session, &Seated { session, is_ranked: true })?;
        assert_eq!(game.scopes().room_of::<Match>(session), Some(ranked));
    }

    let visitor = game.join("visitor")?;
    game.expect_received(visitor, &Seated { session: visitor, is_ranked: false })?;
    game.finish()
}

#[test]
fn a_wrong_code_is_explained() -> ServiceResult {
    let mut game = arena::test_kernel()?;
    let session = game.join("red")?;
    game.query(session, Choice::JoinParty("3333 3333 3333".into()))?;
    assert_eq!(game.received::<JoinFailed>(session)?[0]["text"], "no party has that code");
    game.finish()
}
