use playkernel_bridge::client::Status;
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
async fn a_client_that_cannot_resume_joins_afresh_unless_it_was_told_not_to() {
    let quick = Duration::from_millis(100);
    let server = Server::with(BridgeSettings { heartbeat: quick, grace: quick, ..settings() });
    server.act(|cx| cx.publish_remote(&Score { scope: None, team: "red", points: Some(1) }));
    let mut login = Login::token("a");
    login.rejoins = false;
    let mut quitter = Client::connect(url(server.port), login).await.unwrap();
    let mut stayer = server.client("b").await;
    let old_session = session_of(&stayer);
    server.noted("-a:Lost").await;
    server.noted("-b:Lost").await;

    assert_eq!(facts(&mut quitter, 1).await, "red1");
    assert!(matches!(quitter.next().await, Err(ClientError::Closed { code, .. }) if code == "expired"));
    assert_eq!(facts(&mut stayer, 1).await, "red1");
    assert_eq!(stayer.next().await, Ok(Notice::Reset));
    assert_eq!(facts(&mut stayer, 1).await, "red1");
    assert_ne!(session_of(&stayer), old_session);
}

#[tokio::test]
async fn a_client_waits_for_a_server_that_is_not_listening_yet() {
    let server = Server::start();
    let proxy = Proxy::to(server.port);
    proxy.cut();
    let joining = tokio::spawn(Client::connect(url(proxy.port), Login::token("a")));
    while proxy.refusals() < 3 {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    proxy.restore();
    assert_eq!(joining.await.unwrap().unwrap().ask(&Double(2)).await, Ok(4));
}

#[tokio::test]
async fn a_dead_link_is_noticed_and_mended_although_each_wait_is_cancelled() {
    let server = Server::start();
    let proxy = Proxy::to(server.port);
    let mut client = Client::connect(url(proxy.port), Login::token("a")).await.unwrap();
    let status = client.status();
    proxy.silence();
    server.act(|cx| cx.publish_remote(&News(1)));
    let mut ticker = tokio::time::interval(Duration::from_secs(1) / 30);
    let mut seen = Vec::new();
    let notice = loop {
        tokio::select! {
            notice = client.next() => break notice.unwrap(),
            _ = ticker.tick() => {}
        }
        let status = *status.borrow();
        if status == Status::Resuming && !seen.contains(&status) {
            proxy.restore();
        }
        seen.push(status);
    };
    assert_eq!(notice.fact(), Ok(Some(News(1))));
    assert!(seen.contains(&Status::Stalled) && seen.contains(&Status::Resuming));
    assert_eq!(server.noted("").await, "+a");
}

#[tokio::test]
async fn a_client_goes_where_it_is_sent_and_falls_back_when_that_server_stops() {
    let home = Server::start();
    let other = Server::start();
    let dead = Proxy::to(home.port);
    dead.cut();
    let mut login = Login::token("a");
    login.fallbacks = vec![url(home.port)];
    let mut client = Client::connect(url(dead.port), login).await.unwrap();
    assert_eq!(client.address(), url(home.port));

    let session = session_of(&client);
    let address = url(other.port);
    home.act(move |cx| cx.end_session_with(session, EndReason::Moved(address)));
    assert_eq!(client.ask(&Double(1)).await, Err(ClientError::Reset));
    assert_eq!(client.next().await, Ok(Notice::Reset));
    assert_eq!(client.address(), url(other.port));

    drop(other);
    assert_eq!(client.next().await, Ok(Notice::Reset));
    assert_eq!(client.address(), url(home.port));
    assert_eq!(client.ask(&Double(2)).await, Ok(4));
}

#[tokio::test]
async fn a_client_that_is_kicked_stays_out() {
    let server = Server::start();
    let mut client = server.client("a").await;
    let session = session_of(&client);
    server.act(move |cx| cx.end_session_with(session, EndReason::Kicked("cheating".into())));
    assert_eq!(client.next().await, Err(ClientError::Closed { code: "kicked".into(), reason: "cheating".into() }));
    assert_eq!(*client.status().borrow(), Status::Closed);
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
    let refusal = Client::connect(url(server.port), Login::token("next")).await.err();
    assert!(matches!(refusal, Some(ClientError::Closed { code, .. }) if code == "full"));
}
