//! Each stated limit, just within it and just past it.

use playkernel::ext::Infrastructure;
use playkernel_bridge::Jwt;
use tokio::io::AsyncWriteExt;

use crate::support::*;

/// An intent of exactly so many bytes.
fn padded(id: u64, bytes: usize) -> Message {
    let intent = format!("[\"intent\",{id},\"Chat.Say\",1");
    Message::text(format!("{intent}{}]", " ".repeat(bytes - intent.len() - 1)))
}

#[tokio::test]
async fn an_intent_may_take_1_kib_and_a_frame_64() {
    let server = Server::start();
    let mut raw = server.welcomed("a").await;
    for (id, (bytes, at, expected)) in
        (1..).zip([(1024, 1, "Game.News"), (1025, 2, "too_large"), (65_536, 2, "too_large"), (65_537, 1, "protocol")])
    {
        raw.0.send(padded(id, bytes)).await.unwrap();
        assert_eq!(raw.next().await[at], expected, "{bytes}");
    }
    assert_eq!(server.turned_away("intent_bytes").await, 2);
    assert_eq!(server.turned_away("max_frame_bytes").await, 1);
}

#[tokio::test]
async fn sixteen_frames_may_come_before_the_welcome() {
    #[derive(Debug, Serialize, Milestone)]
    #[milestone("Game.Ready")]
    struct Ready(SessionId);

    let server = Server::start();
    server.act(|cx| cx.sessions().require::<Ready>());
    for (count, expected) in [(17, "bye"), (16, "welcome")] {
        let mut raw = server.raw(json!({ "token": count.to_string() })).await;
        server.noted(&format!("+{count}")).await;
        for id in 1..=count {
            raw.send(json!(["intent", id, "Chat.Say", 1])).await;
        }
        if count == 16 {
            let session = server.act(|cx| cx.sessions().of_player("16")).unwrap();
            server.act(move |cx| cx.reach(Ready(session)));
        }
        assert_eq!(raw.next().await[0], expected);
    }
    assert_eq!(server.turned_away("early_frames").await, 1);
}

#[tokio::test]
async fn a_guests_secret_needs_16_bytes_and_a_tokens_32() {
    assert_eq!([31, 32].map(|bytes| Jwt::hs256("x".repeat(bytes)).is_ok()), [false, true]);
    let server = Server::custom(settings(), |game| game.service(offering(Bridge::default().guests())));
    for (bytes, expected) in [(15, "bye"), (16, "welcome")] {
        assert_eq!(server.raw(json!({ "guest": "x".repeat(bytes) })).await.next().await[0], expected);
    }
}

#[tokio::test]
async fn a_client_may_be_sent_4_mib_at_once() {
    let server = Server::start();
    for (bytes, at, expected) in [(4 << 20, 1, "World.Map"), ((4 << 20) + 1, 1, "too_slow")] {
        let mut raw = server.welcomed("a").await;
        server.act(move |cx| {
            cx.publish_remote_named("World.Map", &"x".repeat(bytes - r#"[["fact","World.Map",""]]"#.len()));
        });
        assert_eq!(raw.next().await[at], expected);
    }
    assert_eq!(server.turned_away("max_backlog_bytes").await, 1);
}

#[tokio::test]
async fn no_more_is_retained_than_a_late_joiner_can_be_sent() {
    #[derive(Debug, Serialize, Topic)]
    #[topic("Game.Tile")]
    struct Tile(u16, String);

    let server =
        Server::custom(settings(), |game| game.service(bridge().retain(|it: &Tile| Keep::Latest(it.0.to_string()))));
    // Each takes 1 KiB.
    let tile = |key| Tile(key, "x".repeat(1024 - r#"["fact","Game.Tile",[1000,""]]"#.len()));
    server.act(move |cx| {
        cx.on(|game, _, fault: &Fault| game.0.push(fault.message.clone()));
        for key in (1000..3048).chain(1000..3048) {
            cx.publish_remote(&tile(key));
        }
    });
    assert_eq!(server.act(|cx| cx.0.len()), 0);
    server.act(move |cx| {
        for key in 3048..4000 {
            cx.publish_remote(&tile(key));
        }
    });
    server.noted("raise `max_backlog_bytes`").await;
    // One who joined in the tick that sends all those would be closed.
    server.act(|cx| cx.after(Duration::ZERO, |cx| cx.0.push("ticked".into())));
    server.noted("ticked").await;
    let mut late = server.welcomed("late").await;
    server.act(|cx| cx.publish_remote(&News(1)));
    for key in 1000..3048 {
        assert_eq!(late.next().await[2][0], key);
    }
    assert_eq!(late.next().await[1], "Game.News");
}

#[tokio::test]
async fn the_rust_client_keeps_65_536_unconfirmed_intents() {
    let server = Server::start();
    let mut client = server.client("a").await;
    drop(server);
    for _ in 0..65_536 {
        client.send(&Say(1)).await.unwrap();
    }
    assert_eq!(client.send(&Say(1)).await, Err(ClientError::Backlog));
}

#[tokio::test]
async fn one_who_joins_in_a_tick_with_too_much_is_closed_and_not_left_with_a_gap() {
    let server = Server::start();
    let _first = server.welcomed("a").await;
    let half = |cx: &mut Cx<Game>| {
        for _ in 0..6 {
            cx.publish_remote_named("World.Map", &"x".repeat(400_000));
        }
    };
    server.act(move |cx| {
        cx.guard(move |cx, _: &mut MayJoin| {
            half(cx);
            Ok(())
        });
        cx.subscribe(move |cx, _: &SessionStart| half(cx));
    });
    assert_eq!(server.welcomed("b").await.next().await[1], "too_slow");
}

#[tokio::test]
async fn a_client_that_reads_late_gets_every_byte_and_its_pongs_between_whole_frames() {
    let server = Server::with(BridgeSettings { max_backlog_bytes: (64 << 20).try_into().unwrap(), ..settings() });
    let mut raw = server.welcomed("a").await;
    let mut witness = server.client("b").await;
    // More than the system's buffers hold, so writes to the first client are cut short.
    let map = |round: usize| round.to_string().repeat(1 << 20);
    for round in 0..10 {
        server.act(move |cx| cx.publish_remote_named("World.Map", &map(round)));
        raw.0.send(Message::Ping("are you there".into())).await.unwrap();
        witness.next().await.unwrap();
    }
    let mut rounds = 0;
    let mut pongs = 0;
    while rounds < 10 || pongs == 0 {
        match tokio::time::timeout(PATIENCE, raw.0.next()).await.unwrap().unwrap().unwrap() {
            Message::Pong(_) => pongs += 1,
            Message::Text(text) if text.starts_with("[[\"ping\"") => {}
            frame => {
                assert!(frame == Message::text(format!("[[\"fact\",\"World.Map\",\"{}\"]]", map(rounds))));
                rounds += 1;
            }
        }
    }
}

#[tokio::test]
async fn while_200_000_intents_wait_for_a_tick_sockets_pause_and_nothing_is_lost() {
    #[derive(Debug, Serialize, Deserialize, Command)]
    #[command("Test.Count", per_second = 1_000_000)]
    struct Count(u32);
    const TOTAL: u32 = 210_000;

    let settings = BridgeSettings { frames_per_second: 1_000_000.try_into().unwrap(), ..settings() };
    let server = Server::custom(settings, |game| game.service(bridge().intent::<Count>()));
    let mut raw = server.welcomed("a").await;
    let (release, released) = std::sync::mpsc::channel::<()>();
    let monitor = server.act(move |cx| {
        let last = std::cell::Cell::new(0);
        cx.on_intent(move |_, io, count: &Intent<Count>| {
            if count.body.0 != last.replace(count.body.0) + 1 || count.body.0 == TOTAL {
                io.out.post_remote(News(count.body.0));
            }
            Ok(())
        });
        // The kernel is stuck from the end of this turn.
        cx.defer(move |_| _ = released.recv_timeout(PATIENCE));
        cx.monitor()
    });
    let send = async {
        for id in 1..=TOTAL {
            raw.0.feed(Message::text(format!("[\"intent\",{id},\"Test.Count\",{id}]"))).await.unwrap();
        }
        raw.0.flush().await.unwrap();
    };
    let release_once_full = async {
        while monitor.turned_away("bridge_arrivals") == Some(0) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        drop(release);
    };
    tokio::time::timeout(PATIENCE, async { tokio::join!(send, release_once_full) }).await.unwrap();
    assert_eq!(raw.next().await, json!(["fact", "Game.News", TOTAL]));
}

#[tokio::test]
async fn an_intent_past_its_rate_and_a_request_past_16_kib_are_counted() {
    let server = Server::start();
    let mut raw = server.welcomed("a").await;
    for id in 1..=20 {
        raw.send(json!(["intent", id, "Math.Double", 1])).await;
    }
    assert!(server.turned_away("intent_rate").await <= 16);

    let mut socket = tokio::net::TcpStream::connect(("127.0.0.1", server.port)).await.unwrap();
    socket.write_all(format!("GET / HTTP/1.1\r\nCookie: {}", "x".repeat(16 << 10)).as_bytes()).await.unwrap();
    assert_eq!(server.turned_away("request_bytes").await, 1);
}

#[tokio::test]
async fn the_client_refuses_an_intent_that_is_larger_than_a_frame_and_plays_on() {
    #[derive(Debug, Serialize, Deserialize, Command)]
    #[command("Game.Paste")]
    struct Paste(String);

    let server = Server::start();
    let mut client = server.client("red").await;
    let error = client.send(&Paste("x".repeat(70_000))).await.unwrap_err();
    assert!(matches!(&error, ClientError::Refused { code, .. } if code == "too_large"), "{error}");
    client.send(&Say(7)).await.unwrap();
    assert_eq!(client.next().await.unwrap().fact::<News>().unwrap().unwrap().0, 7);
}
