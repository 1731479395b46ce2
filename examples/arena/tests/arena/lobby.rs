use std::time::Duration;

use arena::facts::{Choice, Lobby, LobbyNotice, PartyNames, Rename, Seated};
use arena::room::Match;
use playkernel::prelude::*;
use playkernel_bridge::prelude::*;

#[test]
fn a_party_and_a_stranger_get_a_ranked_match_that_nobody_drops_in_on() -> ServiceResult {
    let mut game = arena::test_kernel()?;
    let red = game.join("red")?;
    let blue = game.join("blue")?;
    let green = game.join("green")?;
    game.query(red, Choice::CreateParty)?;
    let code = game.received::<Lobby>(red)?[0]["code"].as_str().ok_or("there is no code")?.to_owned();
    game.query(blue, Choice::JoinParty(code))?;
    game.query(blue, Rename("Blue".into()))?;
    assert_eq!(game.received::<PartyNames>(red)?.last().ok_or("no names came")?["names"]["blue"], "Blue");
    game.expect_not_received::<PartyNames>(green)?;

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
    game.expect_received(session, &LobbyNotice { session, text: "no party has that code".into() })?;
    game.finish()
}
