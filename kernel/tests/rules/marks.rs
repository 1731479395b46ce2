use playkernel::Origin;
use playkernel::ext::{Infrastructure, Mismatch};

use crate::support::*;

/// A game whose bridge notes each name that it is handed.
fn marking(patterns: &[&str]) -> TestKernel {
    game(|cx| {
        cx.attach_bridge(names);
        Ok(cx.mark_remote(patterns)?)
    })
}

fn one(name: &str, mismatch: Mismatch) -> Vec<(String, Mismatch)> {
    vec![(name.to_owned(), mismatch)]
}

#[test]
fn every_remote_form_reaches_the_bridge_and_is_no_mismatch() {
    let mut game = marking(&["Combat.Hit", "Chat.*", "Player.Ready"]);
    let sessions = ["red", "blue", "green"].map(|player| game.start_session(player).unwrap());
    act(&mut game, |cx| {
        cx.publish_remote(&Hit(1));
        cx.publish_remote_named("Chat.7", &"hello");
        cx.reach_remote(Ready(sessions[0]));
        cx.post_remote(Hit(2));
        cx.io().reach_remote(Ready(sessions[1]));
        cx.io().out.post_remote_after(ms(1), Hit(3));
    });
    assert!(game.reach_remote(Ready(sessions[2])));
    assert!(!game.reach_remote(Ready(sessions[2])), "a repeat");
    game.handle().publish_remote(Hit(4)).unwrap();
    game.advance(ms(17));
    assert_eq!(
        heard(&mut game),
        "Combat.Hit Chat.7 Player.Ready Combat.Hit Player.Ready Player.Ready Combat.Hit Combat.Hit"
    );
    assert_eq!(game.mismatches(), []);
}

#[test]
fn every_local_form_of_a_marked_fact_is_reported_once_even_after_remote_ones() {
    let local_forms: [fn(&mut Cx<Log>); 4] = [
        |cx| cx.publish(&Hit(1)),
        |cx| cx.post(Hit(1)),
        |cx| cx.publish_named("Combat.Hit", &Hit(1)),
        |cx| {
            cx.io().out.post_after(ms(1), Hit(1));
        },
    ];
    for pattern in ["Combat.Hit", "Combat.*"] {
        for send in local_forms {
            let mut game = marking(&[pattern]);
            game.publish_remote(&Hit(0));
            game.publish_remote(&Hit(0));
            act(&mut game, send);
            act(&mut game, send);
            game.advance(ms(17));
            assert_eq!(game.mismatches(), one("Combat.Hit", Mismatch::MarkedButLocal));
            assert_eq!(game.count::<Hit>(), 4, "it is still heard here");
        }
    }
}

#[test]
fn a_mark_catches_a_fact_that_was_already_on_the_fast_path() {
    let mut game = marking(&[]);
    for _ in 0..2 {
        game.publish(&Hit(1));
        game.publish_named("Chat.1", &());
    }
    act(&mut game, |cx| cx.mark_remote(["Combat.Hit"])).unwrap();
    game.publish(&Hit(1));
    game.publish_named("Chat.1", &());
    act(&mut game, |cx| cx.mark_remote(["Chat.*"])).unwrap();
    game.publish_named("Chat.1", &());
    let names: Vec<_> = game.mismatches().into_iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["Combat.Hit", "Chat.1"]);
}

#[test]
fn names_made_at_run_time_are_reported_once_for_their_mark() {
    let mut game = marking(&["Chat.*"]);
    game.publish_remote_named("Chat.1", &());
    for name in ["Chat.1", "Chat.2", "Chat.1"] {
        game.publish_named(name, &());
    }
    assert_eq!(game.mismatches(), one("Chat.1", Mismatch::MarkedButLocal));
}

#[test]
fn a_marked_milestone_that_is_reached_locally_is_reported() {
    let mut game = marking(&["Player.Ready"]);
    let session = game.start_session("red").unwrap();
    game.reach(Ready(session));
    assert_eq!(game.mismatches(), one("Player.Ready", Mismatch::MarkedMilestone));
    assert!(Mismatch::MarkedMilestone.to_string().contains("`reach_remote`"));
}

#[test]
fn an_unmarked_remote_fact_is_reported_unless_some_bridge_takes_everything() {
    let mut game = marking(&[]);
    let takes_everything = game.probe(|cx| cx.attach_bridge(|_, _| {}));
    game.publish_remote(&Sale(1));
    assert_eq!(game.mismatches(), []);

    game.probe(|cx| cx.disconnect(takes_everything));
    game.publish_remote(&Sale(1));
    game.publish_remote(&Sale(2));
    assert_eq!(game.mismatches(), one("Shop.Sale", Mismatch::Unmarked));
}

#[test]
fn reports_of_unmarked_names_have_a_limit() {
    let mut game = marking(&[]);
    for number in 0..1000 {
        game.publish_remote_named(&format!("Chat.{number}"), &());
    }
    assert_eq!(game.mismatches().len(), 256);
}

#[test]
fn a_received_fact_and_a_mark_on_everything_are_no_mismatch() {
    let mut game = marking(&["Combat.Hit"]);
    act(&mut game, |cx| {
        let origin = Origin { bridge: "Log", peer: "far".into() };
        cx.receive_decoded(origin.clone(), Hit(1));
        cx.receive_decoded(origin, Sale(1));
        cx.mark_remote(["*"]).unwrap();
        cx.publish(&Sale(2));
        cx.publish_remote(&Sale(3));
    });
    assert_eq!(game.mismatches(), []);
}
