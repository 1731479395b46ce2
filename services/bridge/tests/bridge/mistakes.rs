//! Mistakes in a game stop the boot, are refused, or are faults.

use std::cell::RefCell;
use std::rc::Rc;

use playkernel::{KernelBuilder, Overload, Sight};

use crate::support::*;

#[derive(Debug, Serialize, Topic)]
#[topic("Game.Loot")]
struct Loot(#[session] SessionId, u32);

#[derive(Debug, Serialize, Topic)]
#[topic("Game.Round")]
struct Round {
    room: Option<ScopeId>,
}

fn boot_error(builder: KernelBuilder) -> String {
    TestKernel::boot(builder).err().expect("it booted").to_string()
}

fn with_bridge() -> KernelBuilder {
    Kernel::builder().service(bridge().in_memory())
}

fn handle_say<S: 'static>(cx: &mut Cx<S>) {
    cx.on_intent(|_, io, say: &Intent<Say>| {
        io.out.post_remote(News(say.body.0));
        Ok(())
    });
}

#[test]
fn a_fact_that_looks_private_is_not_sent_to_everyone() -> ServiceResult {
    let forwarding = Bridge::default().forward::<Loot>().forward::<Round>();
    let retaining =
        Bridge::default().retain(|_: &Loot| Keep::Latest("".into())).retain(|_: &Round| Keep::Latest("".into()));
    for bridge in [forwarding, retaining] {
        let mut game = in_memory(bridge);
        let red = game.join("red")?;
        let room = game.create_scope()?;
        game.publish_remote(&Loot(red, 5));
        game.expect_fault("mark it with `forward_to`")?;
        game.publish_remote(&Round { room: Some(room) });
        game.expect_fault("put `#[scope]` on that field")?;
        let late = game.join("late")?;
        for session in [red, late] {
            game.expect_not_received::<Loot>(session)?;
            game.expect_not_received::<Round>(session)?;
        }
        game.finish()?;
    }
    Ok(())
}

#[test]
fn a_fact_about_one_session_is_not_sent_to_everyone_for_being_in_a_marked_family() -> ServiceResult {
    let mut game = in_memory(Bridge::default().forward_named("Game.*"));
    let red = game.join("red")?;
    let blue = game.join("blue")?;
    game.publish_remote(&Loot(red, 5));
    game.expect_fault("mark it with `forward_to`")?;
    game.expect_not_received::<Loot>(blue)?;
    game.finish()
}

#[test]
fn a_fact_with_an_unmarked_scope_is_not_sent_to_everyone_for_being_in_a_marked_family() -> ServiceResult {
    #[derive(Debug, Serialize, Topic)]
    #[topic("Game.Whisper")]
    struct Whisper {
        room: Option<ScopeId>,
        rooms: Vec<ScopeId>,
    }

    let mut game = in_memory(Bridge::default().forward_named("Game.*"));
    let outsider = game.join("outsider")?;
    let room = game.create_scope()?;
    game.publish_remote(&Whisper { room: Some(room), rooms: Vec::new() });
    game.expect_fault("put `#[scope]` on that field")?;
    game.expect_not_received::<Whisper>(outsider)?;
    let directory = Whisper { room: None, rooms: vec![room] };
    game.publish_remote(&directory);
    game.expect_received(outsider, &directory)?;
    game.finish()
}

#[test]
fn a_stray_scope_is_found_in_a_nested_struct() -> ServiceResult {
    #[derive(Debug, Serialize, Topic)]
    #[topic("Game.Result")]
    struct Outcome {
        last: Option<Round>,
    }

    let mut game = in_memory(Bridge::default().forward::<Outcome>());
    let outsider = game.join("outsider")?;
    let room = game.create_scope()?;
    game.publish_remote(&Outcome { last: Some(Round { room: Some(room) }) });
    game.expect_fault("put `#[scope]` on that field")?;
    game.expect_not_received::<Outcome>(outsider)?;
    game.finish()
}

#[test]
fn an_origin_that_no_page_has_stops_the_boot() {
    for origin in ["game.example", "*", "https://*.example", "https://game.example/play", "wss://game.example"] {
        let settings = BridgeSettings { origins: vec![origin.into()], ..settings() };
        let error = boot_error(with_bridge().section(settings));
        assert!(error.contains("no page has the origin"), "{origin}: {error}");
    }
}

#[test]
fn a_part_that_nothing_declares_is_still_no_scratch_data() -> ServiceResult {
    #[derive(Clone, Debug, Default, Serialize, Deserialize, playkernel_data::Part)]
    #[part("purse")]
    struct Purse(u32);

    let mut game = in_memory(bridge());
    let red = game.join("red")?;
    let error = game.sessions().get::<Purse>(red).unwrap_err();
    assert!(error.to_string().contains("after `cx.declare`"), "{error}");
    game.finish()
}

#[test]
fn a_derived_query_is_known_as_one_even_when_it_is_listed_as_an_intent() {
    #[derive(Debug, Serialize, serde::Deserialize, Query)]
    #[query("Game.Price", answer = u32)]
    struct Price;
    fn never_answer<S: 'static>(cx: &mut Cx<S>) {
        cx.on_intent(|_, _, _: &Intent<Price>| Ok(()));
    }
    let bridge = Bridge::default().intent::<Price>().in_memory();
    let error = boot_error(Kernel::builder().service(bridge).service(Starts::<0>(never_answer)));
    assert!(error.contains("use `on_query`"), "{error}");
}

#[test]
fn a_game_can_say_that_such_a_fact_is_public() -> ServiceResult {
    let mut game =
        in_memory(Bridge::default().forward_public::<Loot>().retain_public(|_: &Round| Keep::Latest("".into())));
    let red = game.join("red")?;
    let round = Round { room: Some(game.create_scope()?) };
    game.publish_remote(&round);
    let blue = game.join("blue")?;
    game.publish_remote(&Loot(red, 5));
    game.expect_received(blue, &Loot(red, 5))?;
    game.expect_received(blue, &round)?;
    game.finish()
}

#[test]
fn two_handlers_stop_the_boot_wherever_the_bridge_starts() {
    let before = with_bridge().service(Starts::<0>(handle_say)).service(Starts::<1>(handle_say));
    let after = Kernel::builder().service(Starts::<0>(handle_say)).service(Starts::<1>(handle_say));
    for builder in [before, after.service(bridge().in_memory())] {
        let error = boot_error(builder);
        assert!(error.contains("`Chat.Say` has two handlers, at services/bridge/tests"), "{error}");
    }
}

#[test]
fn a_second_handler_that_comes_later_is_a_fault_and_does_not_run() -> ServiceResult {
    let mut game = TestKernel::boot(with_bridge().service(Starts::<0>(handle_say)))?;
    game.probe(handle_say);
    let red = game.join("red")?;
    game.intend(red, Say(1))?;
    game.expect_fault("has two handlers")?;
    assert_eq!(game.received::<News>(red)?, [1]);
    game.finish()
}

#[test]
fn a_handler_that_is_not_on_the_whitelist_stops_the_boot() {
    let error = boot_error(Kernel::builder().service(Bridge::default().in_memory()).service(Starts::<0>(handle_say)));
    assert!(error.contains("list it with `Bridge::intent`"), "{error}");
    assert!(TestKernel::of(Starts::<0>(handle_say)).is_ok(), "the next kernel has no bridge, and so no whitelist");
}

#[test]
fn a_later_handler_that_is_not_on_the_whitelist_is_a_fault() -> ServiceResult {
    let bridge = Bridge::default().intent::<Say>().in_memory();
    let mut game = TestKernel::boot(Kernel::builder().service(bridge).service(Starts::<0>(handle_say)))?;
    let mut bridgeless = TestKernel::boot(Kernel::builder())?;
    let room = game.create_scope()?;
    game.probe(|cx| cx.during(room).on_query(|_, _, _: &Intent<Double>| Ok(0)));
    let fault = game.expect_fault("list it with `Bridge::query`")?;
    assert_eq!(fault.location.map(|at| at.file()), Some(file!()));
    bridgeless.probe(|cx| cx.on_query(|_, _, _: &Intent<Double>| Ok(0)));
    bridgeless.finish()?;
    game.finish()
}

#[test]
fn an_intent_that_nothing_hears_is_refused() -> ServiceResult {
    let mut game = in_memory(bridge());
    let red = game.join("red")?;
    let unheard = "denied: nothing handles this intent here";
    assert_eq!(game.intend(red, Say(1)).unwrap_err().to_string(), unheard);
    assert_eq!(game.query(red, Double(1)).unwrap_err().to_string(), unheard);

    game.probe(|cx| cx.once().on(|_, _, _: &Intent<Say>| {}));
    game.intend(red, Say(1))?;
    assert_eq!(game.intend(red, Say(1)).unwrap_err().to_string(), unheard, "its listener is spent");
    game.finish()
}

#[test]
fn a_query_with_on_intent_stops_the_boot_or_is_refused() -> ServiceResult {
    fn never_answer<S: 'static>(cx: &mut Cx<S>) {
        cx.on_intent(|_, _, _: &Intent<Double>| Ok(()));
    }
    let error = boot_error(with_bridge().service(Starts::<0>(never_answer)));
    assert!(error.contains("use `on_query`"), "{error}");

    let mut game = in_memory(bridge());
    game.probe(never_answer);
    let red = game.join("red")?;
    assert_eq!(game.query(red, Double(1)).unwrap_err().code, "failed");
    game.expect_fault("use `on_query`")?;
    game.finish()
}

#[test]
fn a_query_whose_ticket_is_dropped_or_never_taken_is_refused() -> ServiceResult {
    let mut game = in_memory(bridge());
    let red = game.join("red")?;
    game.probe(|cx| cx.once().subscribe_query(|_, _: &Intent<Double>, _| Ok(())));
    assert_eq!(game.query(red, Double(1)).unwrap_err().code, "failed");
    game.expect_fault("dropped with no answer")?;

    game.probe(|cx| cx.on(|_, _, _: &Intent<Double>| {}));
    assert_eq!(game.query(red, Double(1)).unwrap_err().code, "failed");
    game.expect_fault("dropped with no answer")?;
    game.finish()
}

#[test]
fn a_dropped_ticket_is_the_fault_of_its_handler() -> ServiceResult {
    fn log<S: 'static>(cx: &mut Cx<S>) {
        cx.on(|_, _, _: &Intent<Double>| {});
    }
    let mut game = TestKernel::boot(with_bridge().service(Starts::<0>(log)))?;
    let red = game.join("red")?;
    let line = line!() + 1;
    game.probe(|cx| cx.subscribe_query(|_, _: &Intent<Double>, _| Ok(())));
    assert_eq!(game.query(red, Double(1)).unwrap_err().code, "failed");
    let fault = game.expect_fault("dropped with no answer")?;
    assert_eq!(fault.service, Some("Probe"));
    assert_eq!(fault.location.map(|at| (at.file(), at.line())), Some((file!(), line)));
    game.finish()
}

#[test]
fn a_query_may_be_answered_for_40_seconds_and_only_once() -> ServiceResult {
    let mut game = in_memory(bridge());
    let red = game.join("red")?;
    game.probe(|cx| {
        cx.subscribe_query(|cx, wait: &Intent<Double>, ticket| {
            let seconds = wait.body.0;
            cx.after(Duration::from_secs(seconds.into()), move |cx| {
                ServiceResult::Ok(cx.sessions().reply(ticket, &seconds)?)
            });
            Ok(())
        })
    });
    assert_eq!(game.query(red, Double(39)).unwrap_err().code, "unanswered");
    game.advance(Duration::from_secs(45));
    assert_eq!(game.reply_to::<Double>(red), Ok(39));

    assert_eq!(game.query(red, Double(41)).unwrap_err().code, "unanswered");
    game.advance(Duration::from_secs(45));
    assert_eq!(game.reply_to::<Double>(red).unwrap_err().code, "failed");
    game.expect_fault("no answer within 40s")?;
    game.finish()
}

#[test]
fn a_command_may_be_as_large_as_a_frame_and_no_larger() {
    let booting = |max_frame_bytes| with_bridge().section(BridgeSettings { max_frame_bytes, ..settings() });
    assert!(TestKernel::boot(booting(1024)).is_ok());
    let error = boot_error(booting(1023));
    assert!(error.contains("`Chat.Say` may take 1024 bytes") && error.contains("raise `max_frame_bytes`"), "{error}");
}

#[test]
fn a_forgotten_mark_is_reported_even_if_it_would_be_the_only_one() {
    let mut game = in_memory(Bridge::default());
    game.publish_remote(&News(1));
    assert_eq!(game.mismatches().len(), 1);
}

#[test]
fn the_kernel_is_told_the_marks() -> ServiceResult {
    let mut game = in_memory(bridge());
    let seen = Rc::new(RefCell::new(Vec::new()));
    let mismatches = seen.clone();
    game.probe(|cx| {
        cx.also_observe(move |sight| {
            if let Sight::Mismatch { .. } = sight {
                mismatches.borrow_mut().push(format!("{sight:?}"));
            }
        });
    });
    let red = game.join("red")?;
    game.publish_remote(&Hand(red));
    game.publish_remote_named("World.Rain", &1);
    game.probe(|cx| cx.post(News(1)));
    game.publish_remote(&Loot(red, 1));
    let seen = seen.take();
    assert!(
        matches!(&seen[..], [local, unmarked] if local.contains("Game.News") && unmarked.contains("Game.Loot")),
        "{seen:?}"
    );
    assert_eq!(game.mismatches().len(), 2);
    game.finish()
}

#[test]
fn a_fact_that_no_client_got_for_its_verb_or_its_mark_fails_the_test() {
    let mut local = in_memory(bridge());
    local.probe(|cx| cx.post(News(1)));
    let error = local.finish().unwrap_err().to_string();
    assert!(error.contains("`Game.News`") && error.contains("use `post_remote`"), "{error}");

    let mut unmarked = in_memory(Bridge::default());
    unmarked.publish_remote(&News(1));
    let error = unmarked.finish().unwrap_err().to_string();
    assert!(error.contains("no bridge has marked it"), "{error}");
}

#[tokio::test]
async fn the_welcome_has_the_id_that_a_guard_gave_the_player() {
    let server = Server::start();
    server.act(|cx| {
        cx.guard(|_, join: &mut MayJoin| {
            join.player = join.player.as_str().to_lowercase().into();
            Ok(())
        })
    });
    let mut first = server.welcomed("red").await;
    assert_eq!(server.client("RED").await.player(), "red");
    assert_eq!(first.next().await[1], "replaced");
}

/// A kernel that the test ticks by hand, and clients that have joined it over sockets.
async fn ticked_by_hand(players: &[&str]) -> (TestKernel, Vec<Raw>) {
    let mut game = TestKernel::boot(Kernel::builder().section(settings()).service(bridge())).unwrap();
    let port = game.service().and_then(Bridge::address).unwrap().port();
    let mut clients = Vec::new();
    for player in players {
        let mut raw = Raw::hello(port, json!({ "token": player })).await;
        while game.sessions().of_player(player).is_none() {
            tokio::time::sleep(Duration::from_millis(1)).await;
            game.tick(Duration::ZERO);
        }
        assert_eq!(raw.next().await[0], "welcome");
        clients.push(raw);
    }
    (game, clients)
}

/// Sends an intent, and waits for a pong, which shows that the server has read it.
async fn say(raw: &mut Raw, id: u64, number: u32) {
    raw.send(json!(["intent", id, "Chat.Say", number])).await;
    raw.0.send(Message::Ping("".into())).await.unwrap();
    while !raw.0.next().await.unwrap().unwrap().is_pong() {}
}

#[tokio::test]
async fn an_intent_runs_before_a_timer_that_is_due_in_the_same_tick() -> ServiceResult {
    let (mut game, mut clients) = ticked_by_hand(&["red"]).await;
    game.probe(|cx| {
        handle_say(cx);
        cx.after(Duration::from_secs(1), |cx| cx.publish_remote(&News(2)));
    });
    say(&mut clients[0], 1, 1).await;
    game.tick(Duration::from_secs(1));
    assert_eq!(game.published(News::NAME), ["News(1)", "News(2)"]);
    game.finish()
}

#[tokio::test]
async fn a_listener_that_runs_away_for_one_player_still_hears_the_next_in_that_tick() -> ServiceResult {
    let (mut game, mut clients) = ticked_by_hand(&["red", "blue"]).await;
    game.probe(|cx| {
        handle_say(cx);
        cx.subscribe(|cx, news: &News| match news.0 {
            0 => cx.publish(&News(0)),
            other => cx.publish_named("Game.Heard", &other),
        });
    });
    say(&mut clients[0], 1, 0).await;
    say(&mut clients[1], 1, 7).await;
    game.tick(Duration::ZERO);
    assert!(!game.take_faults().is_empty());
    assert_eq!(game.published("Game.Heard"), ["7"]);
    game.finish()
}

#[tokio::test]
async fn an_overload_blames_the_slow_handler_and_not_the_bridge() -> ServiceResult {
    let (mut game, mut clients) = ticked_by_hand(&["red"]).await;
    let clock = game.clock();
    game.probe(|cx| {
        cx.on_intent(move |_, _, _: &Intent<Say>| {
            clock.spend(Duration::from_millis(500));
            Ok(())
        })
    });
    for second in 1..=6 {
        say(&mut clients[0], second, 1).await;
        game.tick(Duration::from_secs(second));
    }
    let overloads = game.published(Overload::NAME).concat();
    assert!(overloads.contains("Probe") && !overloads.contains("Bridge"), "{overloads}");
    game.finish()
}
