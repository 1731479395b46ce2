use crate::support::*;

#[test]
fn a_drain_admits_nobody_leaves_its_groups_and_stops_when_the_last_player_has_gone() {
    let broker = Nats::start();
    let mut asker = Node::of(builder(settings(broker.port, "asker"), Cluster::default()));
    let mut a = Node::new(broker.port, "a");
    let session = a.kernel.start_session("red").unwrap();
    a.act(|cx| cx.drain()).unwrap();
    a.notes("Draining { limit: 300s }");
    assert!(a.kernel.start_session("blue").unwrap_err().to_string().contains("closing"));
    while ask(&mut [&mut asker, &mut a], Whom::Any, 0, Duration::from_secs(1)) != Err(AskError::Nobody) {}
    assert_eq!(ask(&mut [&mut asker, &mut a], Whom::Server("a"), 0, PATIENCE), Ok("a".into()));

    a.kernel.catch_up(Duration::from_secs(299));
    assert!(!a.kernel.shutdown_requested());
    a.kernel.end_session(session);
    a.kernel.catch_up(Duration::from_millis(299_200));
    assert!(a.kernel.shutdown_requested());
}

#[test]
fn a_drain_ends_at_its_limit() {
    let broker = Nats::start();
    let mut a = Node::new(broker.port, "a");
    a.kernel.start_session("red").unwrap();
    a.act(|cx| cx.drain()).unwrap();
    a.kernel.catch_up(Duration::from_secs(301));
    assert!(a.kernel.shutdown_requested());
}
