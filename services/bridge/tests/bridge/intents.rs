use crate::support::*;

#[tokio::test]
async fn an_intent_is_published_with_its_senders_session_and_a_query_gets_its_reply() {
    let server = Server::start();
    let mut client = server.client("a").await;
    server.act(|cx| {
        cx.guard(|_, asked: &mut MayIntend<Double>| {
            asked.body.0 += 1;
            Ok(())
        });
        cx.on(|game, _, say: &Intent<Say>| game.0.push(say.session.to_string()));
    });
    client.send(&Say(5)).await.unwrap();
    assert_eq!(client.ask(&Double(20)).await, Ok(42));
    assert_eq!(facts(&mut client, 1).await, "5");
    server.noted(client.session()).await;
}

#[tokio::test]
async fn each_stage_refuses_in_its_turn_with_a_reason_and_the_session_goes_on() {
    let server = Server::start();
    let mut raw = server.welcomed("a").await;
    server.act(|cx| {
        cx.guard(|_, say: &mut MayIntend<Say>| match say.body.0 {
            1 => deny("muted"),
            2 => Err("the password is hunter2".into()),
            _ => Ok(()),
        });
        cx.on(|_, io, say: &Intent<Say>| {
            if say.body.0 == 3 {
                io.sessions.refuse(say.ticket(), "no room");
            }
        });
    });
    let large = json!("x".repeat(1024));
    let cases = [
        ("Game.News", large.clone(), "unknown", "no such intent"),
        ("Kernel.SessionEnd", json!({}), "unknown", "no such intent"),
        ("Chat.Say", large, "too_large", "1024 bytes"),
        ("Chat.Say", json!({"session": "0-1", "body": 1}), "invalid", "expected u32"),
        ("Chat.Say", json!(13), "invalid", "unlucky"),
        ("Chat.Say", json!(1), "denied", "muted"),
        ("Chat.Say", json!(2), "denied", "the server could not check this"),
        ("Chat.Say", json!(3), "denied", "no room"),
    ];
    for (id, (name, body, code, reason)) in (1..).zip(cases) {
        raw.send(json!(["intent", id, name, body])).await;
        let answer = raw.next().await;
        assert!(
            answer[0] == "refused"
                && answer[1] == id
                && answer[2] == code
                && answer[3].as_str().unwrap().contains(reason),
            "{answer}"
        );
    }
    assert_eq!(raw.next().await, json!(["fact", "Game.News", 3]));

    // The rate limit comes before the schema, so even bad bodies use it up.
    for id in 9..39 {
        raw.send(json!(["intent", id, "Math.Double", "bad"])).await;
    }
    let mut codes = Vec::new();
    for _ in 9..39 {
        codes.push(raw.next().await[2].clone());
    }
    assert!(
        codes[..4] == ["invalid"; 4] && codes.iter().filter(|code| *code == "rate_limited").count() >= 10,
        "{codes:?}"
    );
    let notes = server.noted("Net.RateLimited").await;
    assert!(notes.contains("Net.Rejected") && notes.matches("Net.").count() < 15, "{notes}");
}

#[tokio::test]
async fn a_malformed_frame_closes_only_its_sender() {
    let server = Server::start();
    let mut bystander = server.client("bystander").await;
    let texts = [
        "",
        "[",
        "{}",
        "[\"intent\",1,\"Chat.Say\"]",
        "[\"intent\",7,\"Chat.Say\",1]",
        "[\"hello\",{}]",
        "[\"fact\",\"Game.News\",1]",
        "[\"ack\",1] x",
    ];
    let others =
        [Message::text("[".repeat(20_000)), Message::text("x".repeat(70_000)), Message::binary(vec![0xff, 0xfe, 0x91])];
    for frame in texts.map(Message::text).into_iter().chain(others) {
        let mut raw = server.welcomed("sender").await;
        raw.0.send(frame.clone()).await.unwrap();
        assert_eq!(raw.next().await[1], "protocol", "{frame:.40}");
    }
    assert_eq!(bystander.ask(&Double(1)).await, Ok(2));
}

#[tokio::test]
async fn every_frame_of_a_flood_counts_and_the_replies_stay_bounded() {
    let server = Server::start();
    let mut bystander = server.client("bystander").await;
    let floods: [fn(u32) -> Message; 4] = [
        |id| Message::text(json!(["intent", id, "Nothing", 0]).to_string()),
        |id| Message::text(json!(["intent", id, "Chat.Say", []]).to_string()),
        |_| Message::text("[\"ack\",0]"),
        |_| Message::Pong("".into()),
    ];
    for flood in floods {
        let mut raw = server.welcomed("flooder").await;
        for id in 1..=10_000 {
            _ = raw.0.feed(flood(id)).await;
        }
        _ = raw.0.flush().await;
        let mut replies = 0;
        while raw.next().await[1] != "flood" {
            replies += 1;
        }
        assert!(replies < 1000, "{replies}");
    }
    for limit in ["frames_per_second", "refusals_per_second"] {
        assert!(server.turned_away(limit).await >= 1);
    }
    assert_eq!(bystander.ask(&Double(1)).await, Ok(2));
}

#[tokio::test]
async fn an_intent_sent_while_the_profile_loads_waits_for_it() {
    use playkernel_data::{DataDriver, DataSettings, ProfileLoaded};
    let folder = tempfile::tempdir().unwrap();
    let data = DataSettings {
        file: folder.path().join("profiles"),
        unsaved_folder: folder.path().into(),
        ..DataSettings::default()
    };
    let server =
        Server::custom(settings(), |builder| builder.section(data).service(DataDriver::default()).service(bridge()));
    server.act(|cx| {
        cx.guard(|cx, say: &mut MayIntend<Say>| {
            cx.sessions().milestone::<ProfileLoaded>(say.session()).map_or(deny("early"), |_| Ok(()))
        })
    });
    let mut raw = server.raw(json!({"token": "a"})).await;
    raw.send(json!(["intent", 1, "Chat.Say", 5])).await;
    assert_eq!(raw.next().await[0], "welcome");
    assert_eq!(raw.next().await, json!(["fact", "Game.News", 5]));
}
