use playkernel_testkit::Proxy;

use crate::support::*;

#[tokio::test]
async fn through_repeated_cuts_no_fact_or_intent_is_missed_or_repeated() {
    let server = Server::with(BridgeSettings { frames_per_second: 100_000.try_into().unwrap(), ..settings() });
    let proxy = Proxy::to(server.port);
    let mut client = Client::connect(url(proxy.port), Login::token("a")).await.unwrap();
    for round in 1..=12 {
        let numbers = round * 100..round * 100 + 50;
        for number in numbers.clone() {
            // A silent link loses bytes in both directions before it is cut.
            match (number % 100, round % 3) {
                (20, 0) => proxy.silence(),
                (30, 1) => proxy.cut(),
                _ => {}
            }
            client.send(&Say(number)).await.unwrap();
        }
        proxy.restore();
        assert_eq!(facts(&mut client, 50).await, numbers.map(|n| n.to_string()).collect::<Vec<_>>().join(" "));
    }
    assert_eq!(server.noted("").await, "+a");
}

#[tokio::test]
async fn what_is_sent_while_a_client_is_away_waits_and_a_wrong_key_or_count_is_told_so() {
    let server = Server::start();
    let mut first = server.raw(json!({"token": "a"})).await;
    let key = first.next().await[1]["key"].clone();
    server.act(|cx| cx.publish_remote(&News(1)));
    first.next().await;
    drop(first);
    server.act(|cx| cx.publish_remote(&News(2)));
    for hello in [json!({"resume": "guess", "received": 1}), json!({"resume": key, "received": 9})] {
        assert_eq!(server.raw(hello).await.next().await[1], "expired");
    }
    let mut second = server.raw(json!({"resume": key, "received": 1})).await;
    assert_eq!(second.next().await[1]["player"], "a");
    assert_eq!(second.next().await, json!(["fact", "Game.News", 2]));
}

#[tokio::test]
async fn a_silent_client_is_dropped_and_after_the_grace_is_told_that_it_cannot_resume() {
    let quick = Duration::from_millis(100);
    let server = Server::with(BridgeSettings { heartbeat: quick, grace: quick, ..settings() });
    let mut client = server.client("a").await;
    server.noted("-a:Lost").await;
    assert!(matches!(client.next().await, Err(ClientError::Closed { code, .. }) if code == "expired"));
}

#[tokio::test]
async fn intents_queued_while_away_are_not_taken_for_a_flood() {
    let server = Server::with(BridgeSettings { frames_per_second: 20.try_into().unwrap(), ..settings() });
    let proxy = Proxy::to(server.port);
    let mut client = Client::connect(url(proxy.port), Login::token("a")).await.unwrap();
    proxy.cut();
    // At the allowed rate, for longer than a burst covers.
    for _ in 0..50 {
        client.send(&Say(1)).await.unwrap();
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    proxy.restore();
    assert_eq!(facts(&mut client, 50).await, ["1"; 50].join(" "));
}

#[tokio::test]
async fn sessions_that_wait_for_a_resume_count_against_the_limit() {
    let server = Server::with(BridgeSettings { max_connections: 1, ..settings() });
    drop(server.welcomed("gone").await);
    let refusal = loop {
        match Client::connect(url(server.port), Login::token("next")).await.err() {
            Some(ClientError::Unreachable(_)) => {}
            other => break other,
        }
    };
    assert!(matches!(refusal, Some(ClientError::Closed { code, .. }) if code == "full"));
}
