use crate::support::*;

fn score(scope: Option<ScopeId>, team: &'static str, points: impl Into<Option<u32>>) -> Score {
    Score { scope, team, points: points.into() }
}

#[tokio::test]
async fn only_marked_remote_facts_leave_in_order_in_either_format() {
    let server = Server::start();
    let mut json = server.client("a").await;
    let mut login = Login::token("b");
    login.format = Format::MessagePack;
    let mut binary = Client::connect(url(server.port), login).await.unwrap();
    let private = session_of(&json);
    server.act(move |cx| {
        cx.publish(&News(0));
        cx.publish_remote_named("Game.Secret", &0);
        cx.publish_remote_named("WorldX.Secret", &0);
        cx.publish_remote_named("Game.Hand", &"the wrong type for a personal mark");
        cx.publish_remote(&News(1));
        cx.publish_remote(&Hand(private));
        cx.publish_remote_named("World.Rain.Heavy", &2);
    });
    assert_eq!(facts(&mut json, 3).await, format!("1 \"{private}\" 2"));
    assert_eq!(binary.next().await.unwrap().fact(), Ok(Some(News(1))));
    assert_eq!(facts(&mut binary, 1).await, "2");
}

#[tokio::test]
async fn a_ticks_messages_are_one_frame_and_the_last_come_before_the_goodbye() {
    let server = Server::start();
    let mut raw = server.welcomed("a").await;
    server.act(|cx| {
        for n in 0..16 {
            cx.publish_remote(&News(n));
        }
    });
    assert_eq!(raw.frame().await.len(), 16);
    server.act(|cx| {
        cx.publish_remote(&News(99));
        cx.request_shutdown();
    });
    assert_eq!(raw.next().await, json!(["fact", "Game.News", 99]));
    assert_eq!(raw.next().await[1], "shutdown");
}

#[tokio::test]
async fn a_late_joiner_gets_the_latest_of_each_key_in_its_scopes_and_then_the_live_ones() {
    let server = Server::start();
    let (ours, theirs) = server.act(|cx| {
        let ours = cx.create_scope().ok();
        let theirs = cx.create_scope().ok();
        for fact in [score(None, "all", 1), score(None, "all", 2), score(None, "gone", 1), score(None, "gone", None)] {
            cx.publish_remote(&fact);
        }
        for fact in [score(ours, "red", 1), score(ours, "blue", 1), score(ours, "red", 2), score(theirs, "red", 9)] {
            cx.publish_remote(&fact);
        }
        (ours.unwrap(), theirs.unwrap())
    });
    let mut client = server.client("a").await;
    let session = session_of(&client);
    server.act(move |cx| {
        cx.scopes().join(ours, session).unwrap();
        cx.publish_remote(&score(Some(theirs), "red", 10));
        cx.publish_remote(&score(Some(ours), "red", 3));
    });
    assert_eq!(facts(&mut client, 4).await, "all2 blue1 red2 red3");

    // Away for less than a tick, and then into a quiet scope.
    server.act(move |cx| {
        cx.scopes().leave(ours, session);
        cx.publish_remote(&score(Some(ours), "blue", 2));
        cx.scopes().join(ours, session).unwrap();
        cx.scopes().join(theirs, session).unwrap();
    });
    assert_eq!(facts(&mut client, 3).await, "red3 blue2 red10");
    server.act(|cx| cx.publish_remote(&News(7)));
    assert_eq!(facts(&mut client, 1).await, "7");
}

#[tokio::test]
async fn clients_that_never_read_are_closed_at_the_cap_and_the_others_miss_nothing() {
    let server = Server::with(BridgeSettings {
        max_backlog_bytes: (64 << 10).try_into().unwrap(),
        heartbeat: PATIENCE,
        ..settings()
    });
    let mut stalled = Vec::new();
    let mut readers = Vec::new();
    for n in 0..50 {
        stalled.push(server.welcomed(&format!("stalled{n}")).await);
        readers.push(server.client(&format!("reader{n}")).await);
    }
    for round in 0..40 {
        server.act(move |cx| cx.publish_remote_named("World.Map", &format!("{round:4000}")));
        for reader in &mut readers {
            assert_eq!(facts(reader, 1).await, format!("\"{round:4000}\""));
        }
    }
    for n in 0..50 {
        server.noted(&format!("-stalled{n}:Lost(\"more than 65536 bytes")).await;
    }
    assert_eq!(server.act(|cx| cx.sessions().len()), 50);
}

#[tokio::test]
async fn a_scoped_fact_stays_in_its_scope_even_when_first_published_by_name() {
    let server = Server::start();
    let mut outsider = server.client("a").await;
    server.act(|cx| {
        let scope = cx.create_scope().ok();
        cx.publish_remote_named(Score::NAME, &score(scope, "secret", 1));
        cx.publish_remote(&News(1));
    });
    assert_eq!(facts(&mut outsider, 1).await, "1");
}

#[tokio::test]
async fn broadcasts_and_personal_facts_keep_their_order_across_ticks() {
    let server = Server::start();
    let mut first = server.client("a").await;
    let mut second = server.client("b").await;
    let own = session_of(&first);
    for _ in 0..2 {
        server.act(move |cx| {
            cx.publish_remote(&News(0));
            cx.publish_remote(&Hand(own));
            cx.publish_remote(&News(1));
            cx.publish_remote(&Hand(own));
            cx.publish_remote(&News(2));
        });
        assert_eq!(facts(&mut first, 5).await, format!("0 \"{own}\" 1 \"{own}\" 2"));
        assert_eq!(facts(&mut second, 3).await, "0 1 2");
    }
}

#[tokio::test]
async fn a_fact_becomes_an_ordinary_publish_on_the_clients_kernel() -> ServiceResult {
    let server = Server::start();
    let mut client = server.client("a").await;
    server.act(|cx| cx.publish_remote(&News(7)));
    let notice = client.next().await?;
    let mut local = TestKernel::boot(Kernel::builder())?;
    assert!(local.probe(|cx| notice.publish(cx)).is_err(), "its type is not accepted yet");
    local.probe(|cx| {
        cx.accept::<News>();
        notice.publish(cx)
    })?;
    local.expect(&News(7))?;
    local.finish()
}

#[test]
fn a_test_kernel_does_not_wait_for_the_bridges_own_tasks() -> ServiceResult {
    let mut game = TestKernel::boot(Kernel::builder().section(settings()).service(bridge()))?;
    game.finish_tasks()?;
    game.finish()
}

#[tokio::test]
async fn what_a_service_retains_as_it_starts_is_kept_even_if_the_bridge_starts_later() {
    struct Early;
    impl Service for Early {
        fn start(cx: &mut Cx<Self>) -> ServiceResult {
            cx.publish_remote(&score(None, "all", 1));
            Ok(())
        }
    }
    let server = Server::custom(settings(), |game| game.service(Early).service(bridge()));
    assert_eq!(facts(&mut server.client("a").await, 1).await, "all1");
}
