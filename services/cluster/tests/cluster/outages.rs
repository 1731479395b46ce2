use crate::support::*;

#[test]
fn an_outage_is_a_fact_and_its_drops_are_counted_on_both_sides() {
    let mut broker = Nats::start();
    let [mut a, mut b] = ["a", "b"].map(|name| Node::new(broker.port, name));
    a.0.publish_remote(&Say(0));
    b.hears(1);
    broker.kill();
    assert!(a.notes("Down").starts_with("Up; Down"));
    (1..=3).for_each(|n| a.0.publish_remote(&Say(n)));
    a.notes("unsent: 3");
    assert_eq!(ask(&mut [&mut a], Whom::Server("b"), 0, PATIENCE), Err(AskError::Unavailable));
    assert_eq!(ask(&mut [&mut a], Whom::Any, 0, PATIENCE), Ok("a".into()));

    b.notes("Down");
    broker.restart();
    assert_eq!((a.notes("Up"), b.notes("Up")), ("Up".into(), "Up".into()));
    a.0.publish_remote(&Say(4));
    assert_eq!(b.hears(1), "a:Say(4)");
    b.notes("missed: 3");
}

#[test]
fn after_three_restarts_one_copy_arrives_and_players_are_still_found() {
    let mut broker = Nats::start();
    let [mut a, mut b] = ["a", "b"].map(|name| Node::new(broker.port, name));
    join(&mut a, &mut b, "red");
    for _ in 0..3 {
        broker.restart();
        [&mut a, &mut b].into_iter().for_each(|node| _ = (node.notes("Down"), node.notes("Up")));
    }
    a.0.publish_remote(&Say(1));
    a.0.publish_remote(&Whisper("red".into(), 2));
    a.0.publish_remote(&Say(3));
    assert_eq!(b.hears(3), "a:Say(1) a:Whisper(\"red\", 2) a:Say(3)");
}

#[test]
fn a_server_boots_and_shuts_down_without_its_broker_and_joins_when_it_comes() {
    let mut broker = Nats::start();
    broker.kill();
    let [mut a, mut b, mut c] = ["a", "b", "c"].map(|name| Node::new(broker.port, name));
    c.0.publish_remote(&Say(0));
    c.0.shutdown().unwrap();
    broker.restart();
    [&mut a, &mut b].into_iter().for_each(|node| assert!(node.notes("Up").starts_with("Down")));
    a.0.publish_remote(&Say(1));
    assert_eq!(b.hears(1), "a:Say(1)");
}

#[test]
fn a_silent_broker_is_noticed_and_holds_up_neither_a_flood_nor_the_shutdown() {
    let broker = Nats::start();
    let relay = Proxy::to(broker.port);
    let [mut a, mut b] = ["a", "b"].map(|name| Node::new(relay.port, name));
    relay.silence();
    (0..200_000).for_each(|n| b.0.publish_remote(&Say(n)));
    b.0.shutdown().unwrap();
    a.notes("Down");
    relay.restore();
    a.notes("Up");
}

#[test]
fn what_is_shared_just_before_the_shutdown_is_sent() {
    let broker = Nats::start();
    let [mut a, mut b] = ["a", "b"].map(|name| Node::new(broker.port, name));
    a.act(|cx| cx.subscribe(|cx, _: &playkernel::Closing| (0..1000).for_each(|n| cx.publish_remote(&Say(n)))));
    drop(a);
    assert!(b.hears(1000).ends_with("a:Say(999)"));
}
