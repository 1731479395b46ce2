//! What the game learns of each player's connection.

use playkernel_bridge::Credentials;
use playkernel_testkit::Proxy;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;

use crate::support::*;

#[test]
fn the_game_hears_that_a_player_is_away_and_back_and_they_miss_nothing() -> ServiceResult {
    let mut game = in_memory(bridge());
    let red = game.join("red")?;
    game.cut(red)?;
    assert!(game.sessions().is_away(red));
    assert_eq!(game.count::<SessionAway>(), 1);
    game.publish_remote(&News(1));
    game.expect_not_received::<News>(red)?;
    assert_eq!(game.intend(red, Say(1)).unwrap_err().code, "unreachable");

    game.resume(red)?;
    assert!(!game.sessions().is_away(red));
    assert_eq!(game.count::<SessionBack>(), 1);
    game.expect_received(red, &News(1))?;
    game.finish()
}

#[test]
fn a_player_who_stays_away_past_the_grace_is_lost() -> ServiceResult {
    let mut game = in_memory(bridge());
    let red = game.join("red")?;
    game.cut(red)?;
    game.advance(Duration::from_secs(29));
    assert!(game.sessions().contains(red));
    game.advance(Duration::from_secs(2));
    assert!(game.published(SessionEnd::NAME)[0].contains("Lost"));
    assert_eq!(game.resume(red).unwrap_err().code, "expired");
    game.finish()
}

#[test]
fn each_way_to_end_a_session_has_its_goodbye_even_for_a_client_that_is_away() -> ServiceResult {
    let mut game = in_memory(bridge());
    let address = format!("wss://eu.game.example/ws?ticket={}", "x".repeat(400));
    for (reason, code, text) in [
        (EndReason::Kicked("cheating".into()), "kicked", "cheating"),
        (EndReason::Lost("the database is down".into()), "unavailable", "the database is down"),
        (EndReason::Moved(address.clone()), "moved", &address),
    ] {
        let red = game.join("red")?;
        game.cut(red)?;
        game.end_session_with(red, reason);
        let goodbye = game.resume(red).unwrap_err();
        assert_eq!(goodbye.code, code);
        assert_eq!(goodbye.reason, text);
    }
    game.finish()
}

#[test]
fn a_draining_server_is_unavailable_and_a_ban_is_a_denial() -> ServiceResult {
    let mut game = in_memory(bridge());
    game.probe(|cx| {
        cx.guard(|_, join: &mut MayJoin| match join.credentials().and_then(|it| it.claim("banned")) {
            Some(true) => deny("banned"),
            _ => Ok(()),
        })
    });
    let mut banned = Credentials::default();
    banned.claims.insert("banned".into(), true.into());
    assert_eq!(game.join_with("red", banned).unwrap_err().code, "denied");
    game.join("blue")?;
    game.probe(|cx| cx.drain())?;
    assert_eq!(game.join("green").unwrap_err().code, "unavailable");
    game.finish()
}

#[tokio::test]
async fn a_guard_and_the_game_see_how_the_player_came() {
    let server = Server::custom(settings(), |game| game.service(bridge().guests()));
    server.act(|cx| {
        cx.guard(|_, join: &mut MayJoin| match join.credentials().and_then(|it| it.version.as_deref()) {
            Some("1.0") => deny("please reload"),
            _ => Ok(()),
        })
    });
    let goodbye = server.raw(json!({"token": "a", "version": "1.0"})).await.next().await;
    assert_eq!(goodbye, json!(["bye", "denied", "please reload"]));
    let too_long = server.raw(json!({"token": "a", "version": "1".repeat(65)})).await.next().await;
    assert_eq!(too_long[1], "protocol");

    let mut guest = server.raw(json!({"guest": "sixteen characters", "version": "2.0"})).await;
    let session = guest.next().await[1]["session"].as_str().unwrap().parse().unwrap();
    let credentials = server.act(move |cx| cx.sessions().credentials(session).cloned());
    assert_eq!(credentials, Some(Credentials { is_guest: true, version: Some("2.0".into()), ..Default::default() }));
}

#[tokio::test]
async fn only_a_deliberate_close_is_a_quit() {
    let server = Server::start();
    server.act(|cx| cx.on(|game, _, away: &SessionAway| game.0.push(format!("?{}", away.player))));
    for (player, code, noted) in [("a", Some(1000), "-a:Left"), ("b", None, "-b:Left"), ("c", Some(1001), "?c")] {
        let close = code.map(|code| CloseFrame { code: u16::into(code), reason: "".into() });
        server.welcomed(player).await.0.close(close).await.unwrap();
        server.noted(noted).await;
    }
    assert_eq!(server.act(|cx| cx.sessions().len()), 1);
}

#[tokio::test]
async fn the_game_knows_the_round_trip() {
    let server = Server::start();
    let proxy = Proxy::to(server.port);
    let delay = Duration::from_millis(200);
    proxy.delay(delay);
    let mut client = Client::connect(url(proxy.port), Login::token("a")).await.unwrap();
    let session = session_of(&client);
    let round_trip = loop {
        client.send(&Say(1)).await.unwrap();
        facts(&mut client, 1).await;
        if let Some(round_trip) = server.act(move |cx| cx.sessions().round_trip(session)) {
            break round_trip;
        }
    };
    assert!(round_trip >= delay, "{round_trip:?}");
}

#[tokio::test]
async fn a_clients_version_may_take_64_bytes() {
    let server = Server::start();
    for (bytes, word) in [(64, "welcome"), (65, "bye")] {
        let first = server.raw(json!({"token": "a", "version": "1".repeat(bytes)})).await.next().await;
        assert_eq!(first[0], word);
    }
}
