use crate::support::*;

#[test]
fn an_outage_is_a_fact_and_its_drops_are_counted_on_both_sides() {
    let mut broker = Nats::start();
    let mut a = Node::new(broker.port, "a");
    let mut b = Node::new(broker.port, "b");
    a.kernel.publish_remote(&Say(0));
    b.hears(1);
    broker.kill();
    assert!(a.notes("Down").starts_with("Up; Down"));
    a.share_says(1..4);
    a.notes("unsent: 3");
    assert_eq!(ask(&mut [&mut a], Whom::Server("b"), 0, PATIENCE), Err(AskError::Unavailable));
    assert_eq!(ask(&mut [&mut a], Whom::Any, 0, PATIENCE), Ok("a".into()));

    b.notes("Down");
    broker.restart();
    assert_eq!(a.notes("Up"), "Up");
    assert_eq!(b.notes("Up"), "Up");
    a.kernel.publish_remote(&Say(4));
    assert_eq!(b.hears(1), "a:Say(4)");
    b.notes("missed: 3");
}

#[test]
fn after_three_restarts_one_copy_arrives_and_players_are_still_found() {
    let mut broker = Nats::start();
    let mut a = Node::new(broker.port, "a");
    let mut b = Node::new(broker.port, "b");
    join(&mut a, &mut b, "red");
    for _ in 0..3 {
        broker.restart();
        for node in [&mut a, &mut b] {
            node.notes("Down");
            node.notes("Up");
        }
    }
    a.kernel.publish_remote(&Say(1));
    a.kernel.publish_remote(&Whisper("red".into(), 2));
    a.kernel.publish_remote(&Say(3));
    assert_eq!(b.hears(3), "a:Say(1) a:Whisper(\"red\", 2) a:Say(3)");
}

#[test]
fn a_server_boots_and_shuts_down_without_its_broker_and_joins_when_it_comes() {
    let mut broker = Nats::start();
    broker.kill();
    let mut a = Node::new(broker.port, "a");
    let mut b = Node::new(broker.port, "b");
    let mut c = Node::new(broker.port, "c");
    c.kernel.publish_remote(&Say(0));
    c.kernel.shutdown().unwrap();
    broker.restart();
    for node in [&mut a, &mut b] {
        assert!(node.notes("Up").starts_with("Down"));
    }
    a.kernel.publish_remote(&Say(1));
    assert_eq!(b.hears(1), "a:Say(1)");
}

#[test]
fn a_silent_broker_is_noticed_and_holds_up_neither_a_flood_nor_the_shutdown() {
    let broker = Nats::start();
    let relay = Proxy::to(broker.port);
    let mut a = Node::new(relay.port, "a");
    let mut b = Node::new(relay.port, "b");
    relay.silence();
    b.share_says(0..200_000);
    b.kernel.shutdown().unwrap();
    a.notes("Down");
    relay.restore();
    a.notes("Up");
}

#[test]
fn what_is_shared_just_before_the_shutdown_is_sent() {
    let broker = Nats::start();
    let mut a = Node::new(broker.port, "a");
    let mut b = Node::new(broker.port, "b");
    a.act(|cx| {
        cx.subscribe(|cx, _: &playkernel::Closing| {
            for number in 0..1000 {
                cx.publish_remote(&Say(number));
            }
        })
    });
    drop(a);
    assert!(b.hears(1000).ends_with("a:Say(999)"));
}
