//! Tests see what clients see, with no socket.

use playkernel::ext::Infrastructure;

use crate::support::*;

fn game() -> TestKernel {
    TestKernel::boot(Kernel::builder().service(bridge().in_memory()).service(Game::default())).unwrap()
}

#[test]
fn each_player_gets_what_the_marks_allow_and_no_port_is_opened() -> ServiceResult {
    let mut game = game();
    assert_eq!(game.service().and_then(Bridge::address), None);
    let red = game.join("red")?;
    let blue = game.join("blue")?;
    game.intend(red, Say(1))?;
    game.publish_remote(&Hand(red));
    game.publish(&News(2));
    assert_eq!(game.received::<News>(blue)?, [1]);
    assert_eq!(game.mismatches().len(), 1);
    game.expect_received(red, &Hand(red))?;
    game.expect_not_received::<Hand>(blue)?;
    assert!(game.expect_received(blue, &Hand(red)).is_err());
    assert!(game.expect_not_received::<Hand>(red).is_err());
    game.finish()
}

#[test]
fn a_late_joiner_gets_what_is_retained_and_nothing_else_from_before() -> ServiceResult {
    let mut game = game();
    let score = Score { scope: None, team: "red", points: Some(3) };
    game.join("early")?;
    game.publish_remote(&score);
    game.publish_remote(&News(1));
    let late = game.join("late")?;
    game.expect_received(late, &score)?;
    game.expect_not_received::<News>(late)?;
    game.finish()
}

#[test]
fn an_intent_passes_the_real_whitelist_and_limits_on_the_tests_clock() -> ServiceResult {
    #[derive(Debug, Serialize, Deserialize, Command)]
    #[command("Chat.Shout", max_bytes = 64)]
    struct Shout(String);

    let mut game = game();
    let red = game.join("red")?;
    assert_eq!(game.intend(red, Shout("hey".into())).unwrap_err().code, "unknown");
    for _ in 0..4 {
        assert_eq!(game.query(red, Double(2)), Ok(4));
    }
    game.advance(Duration::from_millis(499));
    assert_eq!(game.query(red, Double(2)).unwrap_err().code, "rate_limited");
    game.advance(Duration::from_millis(2));
    assert_eq!(game.query(red, Double(2)), Ok(4));

    let mut game = in_memory(Bridge::default().intent::<Shout>());
    let red = game.join("red")?;
    assert_eq!(game.intend(red, Shout("x".repeat(64))).unwrap_err().code, "too_large");
    game.finish()
}

#[test]
fn a_client_keeps_its_session_through_a_long_and_busy_game() -> ServiceResult {
    let mut game = game();
    let red = game.join("red")?;
    let busy =
        |cx: &mut Cx<playkernel::testing::Probe>, _: &Beat| cx.publish_remote_named("World.Map", &"x".repeat(10_000));
    game.probe(|cx| cx.every(Duration::from_secs(1), busy));
    game.advance(Duration::from_secs(300));
    assert_eq!(game.query(red, Double(1)), Ok(2));
    game.finish()
}

#[test]
fn a_client_hears_why_it_was_turned_away_or_thrown_out() -> ServiceResult {
    let mut game = game();
    let red = game.join("red")?;
    game.publish_remote(&News(1));
    game.end_session_with(red, EndReason::Kicked("cheating".into()));
    assert_eq!(game.intend(red, Say(1)).unwrap_err().to_string(), "kicked: cheating");
    game.expect_received(red, &News(1))?;

    let blue = game.join("blue")?;
    game.leave(blue)?;
    assert!(!game.sessions().contains(blue));

    game.probe(|cx| cx.guard(|_, _: &mut MayJoin| deny("closed")));
    assert_eq!(game.join("green").unwrap_err().to_string(), "denied: closed");
    game.finish()
}

#[test]
fn no_check_passes_only_because_nothing_could_have_been_received() -> ServiceResult {
    let mut game = game();
    let started = game.start_session("red")?;
    game.publish_remote(&News(1));
    game.intend(started, Say(2))?;
    assert!(game.expect_not_received::<Hand>(started).unwrap_err().to_string().contains("start it with `join`"));

    let mut game = TestKernel::of(Game::default())?;
    let red = game.join("red")?;
    assert!(game.expect_not_received::<News>(red).unwrap_err().to_string().contains("has no bridge"));
    game.finish()
}

#[test]
fn sending_runs_no_tick_and_works_beside_a_bridge_that_listens() -> ServiceResult {
    let mut game = TestKernel::boot(Kernel::builder().section(settings()).service(bridge()).service(Game::default()))?;
    game.advance(Duration::from_millis(123));
    game.probe(|cx| cx.on_input(|_, _| ServiceResult::Err("a tick ran".into())));
    let red = game.start_session("red")?;
    assert_eq!(game.query(red, Double(4)), Ok(8));
    game.finish()
}
