//! What the metrics and the log say of the broker, and the limits that it announces.

use std::sync::Arc;

use playkernel::Config;
use playkernel_cluster::EncodeError;

use crate::support::*;

#[test]
fn the_metrics_follow_the_broker_from_the_boot_on() {
    let mut broker = Nats::start();
    let mut a = Node::new(broker.port, "a");
    let monitor = a.kernel.monitor();
    let read = || ["broker_up", "broker_outages_total", "cluster_unsent_facts_total"].map(|name| monitor.metric(name));
    a.notes("Up");
    assert_eq!(read(), [1.0, 0.0, 0.0].map(Some));

    broker.kill();
    a.notes("Down");
    a.kernel.publish_remote(&Say(1));
    assert_eq!(read(), [0.0, 1.0, 1.0].map(Some));
    assert_eq!(monitor.readiness(), Ok(()), "players can still play");

    broker.restart();
    a.notes("Up");
    assert_eq!(read(), [1.0, 1.0, 1.0].map(Some));
}

#[test]
fn the_log_names_a_wrong_password_that_follows_a_refused_connection() {
    let mut broker = Nats::with("authorization { user: game, password: right }");
    let file = Arc::new(std::fs::File::create(broker.file("game.log")).unwrap());
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN).with_writer(file).finish();
    // Global, since the link logs from other threads.
    tracing::subscriber::set_global_default(subscriber).unwrap();
    broker.kill();
    let url = format!("nats://game:guess@127.0.0.1:{}", broker.port).as_str().into();
    let mut a = Node::of(builder(ClusterSettings { url, ..settings(broker.port, "a") }, cluster()));
    assert!(a.notes("Down").contains("refused"));

    broker.restart();
    let log = || std::fs::read_to_string(broker.file("game.log")).unwrap();
    a.until(|_| log().contains("authorization violation; check the login"));
    assert!(!log().contains("guess"));
}

#[test]
fn a_burst_is_packed_within_the_brokers_max_payload() {
    let broker = Nats::with("max_payload: 1024");
    let mut a = Node::new(broker.port, "a");
    let mut b = Node::new(broker.port, "b");
    a.share_says(0..20_000);
    assert!(b.hears(20_000).ends_with("a:Say(19999)"));
    assert_eq!(a.kernel.monitor().metric("cluster_unsent_facts_total"), Some(0.0));
}

#[test]
fn what_is_over_the_brokers_max_payload_is_refused_with_the_mend_and_costs_only_itself() {
    let broker = Nats::with("max_payload: 1024");
    let mut a = Node::new(broker.port, "a");
    let mut b = Node::new(broker.port, "b");
    for bytes in 900..1030 {
        a.act(|cx| cx.publish_remote_named("Chat.Long", &"x".repeat(bytes)));
    }
    a.kernel.publish_remote(&Say(1));
    a.notes("raise `max_payload`");
    let refused = a.kernel.monitor().turned_away("broker_max_payload").unwrap() as usize;
    assert!((1..130).contains(&refused), "{refused}");
    assert!(b.hears(131 - refused).ends_with("a:Say(1)"));

    a.act(|cx| cx.ask_server(Whom::Server("b"), &Who(2), PATIENCE, |cx, answer| cx.answers.push(answer)));
    b.until(|b| !b.game().kept.is_empty());
    let responder = &b.game().kept[0];
    assert!(matches!(responder.answer(&"x".repeat(1024)), Err(EncodeError::OverBrokerLimit { .. })));
    responder.refuse(&"x".repeat(1024));
    a.until(|a| !a.game().answers.is_empty());
    assert!(matches!(a.game().answers[0], Err(AskError::Refused(_))));
}

#[test]
fn the_file_overrides_only_the_keys_that_it_names() {
    let broker = Nats::start();
    let file = Settings::from_text("game.ron", "(cluster: (name: \"filed\"))");
    let mut a = Node::of(builder(settings(broker.port, "a"), cluster()).settings(file));
    assert!(a.cluster().is_up());
    assert_eq!(a.act(|cx| cx.server_name()), Ok("filed".into()));
}

#[test]
fn either_section_may_give_the_drain_limit_but_not_both() {
    let broker = Nats::start();
    let with = |kernels, clusters| {
        let kernel = Config { drain_limit: Duration::from_secs(kernels), ..Config::default() };
        let own = ClusterSettings { drain_limit: Duration::from_secs(clusters), ..settings(broker.port, "a") };
        builder(own, cluster()).section(kernel)
    };
    for builder in [with(7, 300), with(300, 7)] {
        let mut a = Node::of(builder);
        a.act(|cx| cx.drain()).unwrap();
        a.notes("Draining { limit: 7s }");
    }
    assert!(with(7, 8).boot().unwrap_err().to_string().contains("remove the one in `cluster`"));
}
