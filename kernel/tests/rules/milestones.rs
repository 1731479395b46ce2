use crate::support::*;

fn greet(cx: &mut Cx<Log>, ready: &Ready) {
    let name = name_of(cx, ready.0);
    cx.note(name);
}

fn with_players<const N: usize>(names: [&str; N]) -> (TestKernel, [SessionId; N]) {
    let mut game = game(|_| Ok(()));
    let sessions = names.map(|name| game.start_session(name).unwrap());
    (game, sessions)
}

#[test]
fn a_milestone_is_reached_once_can_be_queried_and_ends_with_its_session() {
    let (mut game, [a]) = with_players(["a"]);
    assert!(game.sessions().milestone::<Ready>(a).is_none());
    assert_eq!([game.reach(Ready(a)), game.reach(Ready(a))], [true, false]);
    assert_eq!(game.sessions().milestone_names(a).collect::<Vec<_>>(), ["Kernel.SessionStart", "Player.Ready"]);
    assert_eq!(game.sessions().milestone::<Ready>(a).map(|ready| ready.0), Some(a));
    game.end_session(a);
    assert!(game.sessions().milestone::<Ready>(a).is_none() && !game.reach(Ready(a)));
    assert_eq!(game.count::<Ready>(), 1);
}

#[test]
fn a_late_listener_hears_live_sessions_in_the_order_reached_and_then_new_ones() {
    let (mut game, [a, b, c, d]) = with_players(["a", "b", "c", "d"]);
    assert!([c, b, a].iter().all(|&session| game.reach(Ready(session))));
    game.end_session(b);
    act(&mut game, |cx| cx.on_milestone(greet));
    game.reach(Ready(d));
    assert_eq!(heard(&mut game), "c a d");
}

#[test]
fn a_listener_added_during_that_very_publish_hears_it_once() {
    let (mut game, [a, b]) = with_players(["a", "b"]);
    act(&mut game, |cx| {
        cx.once().subscribe(|cx, _: &Ready| {
            cx.on_milestone(greet);
        })
    });
    assert!([a, b].iter().all(|&session| game.reach(Ready(session))));
    assert_eq!(heard(&mut game), "a b");
}

#[test]
fn what_the_replay_reaches_is_heard_once_and_in_order() {
    let (mut game, [a, b, c]) = with_players(["a", "b", "c"]);
    assert!([a, b].iter().all(|&session| game.reach(Ready(session))));
    act(&mut game, |cx| {
        cx.on_milestone(move |cx, ready: &Ready| {
            cx.reach(Ready(c));
            greet(cx, ready);
        })
    });
    assert_eq!(heard(&mut game), "a b c");
}

#[test]
fn one_that_is_recorded_but_not_yet_published_is_heard_once() {
    let (mut game, [a]) = with_players(["a"]);
    act(&mut game, |cx| {
        assert_eq!([cx.io().reach(Ready(a)), cx.reach(Ready(a))], [true, false]);
        cx.start_session("b").unwrap();
        cx.on_milestone(greet);
        cx.on_reached(|log, _, start: &SessionStart| log.note(format!("+{}", start.player)));
    });
    assert_eq!(heard(&mut game), "+a a +b");
}

#[test]
fn a_session_whose_end_has_been_announced_is_not_replayed() {
    let (mut game, [a, _]) = with_players(["a", "b"]);
    act(&mut game, |cx| {
        cx.once().subscribe(|cx, _: &SessionEnd| {
            cx.on_reached(|log, _, start: &SessionStart| log.note(&start.player));
        })
    });
    game.end_session(a);
    assert_eq!(heard(&mut game), "b");
}

#[test]
fn a_once_listener_and_a_panic_behave_in_a_replay_as_they_do_live() {
    let (mut game, sessions) = with_players(["a", "b"]);
    assert!(sessions.iter().all(|&session| game.reach(Ready(session))));
    act(&mut game, |cx| [cx.once().on_milestone(greet), cx.on_milestone(|_, _: &Ready| panic!("bad"))]);
    assert_eq!(heard(&mut game).as_str(), "a");
    assert_eq!(game.take_faults().len(), 2);
}

#[test]
fn at_the_nesting_cap_it_is_posted_even_when_the_turn_can_post_no_more() -> ServiceResult {
    let mut game = game_from(configured("nesting_cap: 1, posts_per_turn: 1"), |cx| Ok(cx.on_milestone(greet)));
    let a = game.start_session("a")?;
    act(&mut game, |cx| {
        cx.subscribe(move |cx, _: &Hit| {
            cx.post(Sale(1));
            assert!(cx.reach(Ready(a)));
            cx.note("reached");
        })
    });
    game.publish(&Hit(1));
    assert_eq!(heard(&mut game), "reached a");
    game.finish()
}

#[test]
fn publishing_a_milestone_any_other_way_is_a_fault_and_nobody_hears_it() {
    let (mut game, [a]) = with_players(["a"]);
    act(&mut game, |cx| {
        cx.subscribe_named("Player.*", names).unwrap();
        cx.attach_bridge(names);
        cx.publish(&Ready(a));
        cx.post(Ready(a));
        cx.publish_remote(&Ready(a));
        cx.publish_named("Player.Ready", &Ready(a));
        cx.publish_named("Player.Ready", &1);
        cx.publish_named("Kernel.SessionStart", &1);
    });
    let faults = game.take_faults();
    assert!(faults.len() == 6 && faults.iter().all(|fault| fault.message.contains("use `reach`")), "{faults:?}");
    assert_eq!(heard(&mut game), "");
}

#[test]
fn a_hand_written_milestone_published_early_is_a_fault_once_it_is_known_to_be_one() -> ServiceResult {
    #[derive(Debug, Serialize, Topic)]
    #[topic("Player.Armed")]
    struct Armed(SessionId);
    impl Milestone for Armed {
        fn session(&self) -> SessionId {
            self.0
        }
    }
    let (mut game, [a]) = with_players(["a"]);
    game.publish(&Armed(a));
    assert!(game.reach(Armed(a)));
    game.expect_fault("use `reach`")?;
    game.publish(&Armed(a));
    game.expect_fault("use `reach`")?;
    game.finish()
}
