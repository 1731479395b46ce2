use std::cell::RefCell;
use std::rc::Rc;

use playkernel::Sight;
use playkernel_bridge::client::{Client, Login, Notice};
use playkernel_bridge::{Bridge, BridgeSettings};
use playkernel_cluster::MAX_BYTES;

use crate::support::*;

#[test]
fn each_node_hears_a_fact_once_and_none_sends_it_back() {
    let broker = Nats::start();
    let mut a = Node::new(broker.port, "a");
    let mut b = Node::new(broker.port, "b");
    let mut c = Node::new(broker.port, "c");
    a.kernel.publish(&Say(0));
    a.kernel.publish_remote_named("Unmarked.Say", &0);
    a.kernel.publish_remote(&Say(1));
    assert_eq!(b.hears(1), "a:Say(1)");
    assert_eq!(c.hears(1), "a:Say(1)");
    // An echo or a second copy would come before this.
    b.kernel.publish_remote(&Say(2));
    assert_eq!(a.hears(3), ":Say(0) :Say(1) b:Say(2)");
    assert_eq!(b.hears(1), ":Say(2)");
    assert_eq!(c.hears(1), "b:Say(2)");
}

#[test]
fn a_fact_that_is_sent_against_its_marks_is_reported_and_one_that_arrives_is_not() {
    let broker = Nats::start();
    let mut a = Node::new(broker.port, "a");
    let mut b = Node::new(broker.port, "b");
    let reports = Rc::new(RefCell::new(Vec::new()));
    let record = reports.clone();
    b.act(|cx| {
        cx.also_observe(move |sight| {
            if let Sight::Mismatch { topic, mismatch, .. } = sight {
                record.borrow_mut().push(format!("{topic} {mismatch:?}"));
            }
        });
    });
    a.kernel.publish_remote(&Say(1));
    a.kernel.publish_remote_named("Chat.Room", &1);
    b.hears(2);
    b.kernel.publish_remote(&Say(2));
    b.kernel.publish_remote_named("Chat.Room", &2);
    assert_eq!(*reports.borrow(), [""; 0]);

    b.act(|cx| cx.post(Say(3)));
    b.kernel.publish_named("Chat.Room", &3);
    b.kernel.publish_remote_named("Shop.Sale", &3);
    assert_eq!(*reports.borrow(), ["Chat.Say MarkedButLocal", "Chat.Room MarkedButLocal", "Shop.Sale Unmarked"]);
}

#[test]
fn a_burst_to_everyone_and_to_players_keeps_its_order() {
    let broker = Nats::start();
    let mut a = Node::new(broker.port, "a");
    let mut b = Node::new(broker.port, "b");
    let players = ["red", "a player.with > odd * text"];
    for player in players {
        join(&mut a, &mut b, player);
    }
    let mut dice = fastrand::Rng::with_seed(1);
    for n in 0..30_000 {
        match players.get(dice.usize(..4)) {
            Some(&player) => a.kernel.publish_remote(&Whisper(player.into(), n)),
            None => a.kernel.publish_remote(&Say(n)),
        }
    }
    let heard = b.hears(30_000).replace("a:", ":");
    let sent = a.hears(30_000);
    let first_difference = heard.split(' ').zip(sent.split(' ')).find(|(heard, sent)| heard != sent);
    assert_eq!(first_difference, None);
    assert_eq!(heard.len(), sent.len());
}

#[test]
fn a_whisper_follows_its_player_and_one_to_nobody_is_counted() {
    let broker = Nats::start();
    let mut a = Node::new(broker.port, "a");
    let mut b = Node::new(broker.port, "b");
    let mut c = Node::new(broker.port, "c");
    join(&mut a, &mut b, "red");
    let second_login = b.kernel.start_session("red").unwrap();
    a.kernel.publish_remote(&Whisper("red".into(), 1));
    a.kernel.publish_remote(&Say(2));
    assert_eq!(b.hears(2), "a:Whisper(\"red\", 1) a:Say(2)");
    assert_eq!(c.hears(1), "a:Say(2)");

    b.kernel.end_session(second_login);
    while a.cluster().dropped().absent == 0 || !a.game().notes.concat().contains("absent") {
        a.kernel.publish_remote(&Whisper("red".into(), 3));
        a.step();
        a.kernel.wait_for_work(Duration::from_millis(20));
    }
    c.kernel.start_session("red").unwrap();
    while c.game().heard.is_empty() {
        a.kernel.publish_remote(&Whisper("red".into(), 4));
        c.kernel.wait_for_work(Duration::from_millis(20));
        c.step();
    }
    assert!(c.hears(1).starts_with("a:Whisper(\"red\""));
}

#[test]
fn another_servers_session_finds_nothing_and_a_scoped_fact_stays_home() {
    #[derive(Debug, Serialize, Deserialize, Topic)]
    #[topic("Chat.Party")]
    struct Party(#[scope] Option<ScopeId>, SessionId);

    let broker = Nats::start();
    let mut a = Node::of(builder(settings(broker.port, "a"), cluster().share::<Party>()));
    let mut b = Node::of(builder(settings(broker.port, "b"), cluster().share::<Party>()));
    let session = a.kernel.start_session("red").unwrap();
    b.kernel.start_session("red").unwrap();
    let scope = a.kernel.create_scope().unwrap();
    b.act(|cx| cx.on(|game, io, party: &Party| game.notes.push(format!("found: {}", io.sessions.contains(party.1)))));
    a.kernel.publish_remote(&Party(Some(scope), session));
    a.kernel.publish_remote(&Party(None, session));
    assert!(b.hears(1).starts_with("a:Party(None"));
    b.notes("found: false");
}

#[test]
fn staging_never_hears_production() {
    let broker = Nats::start();
    let node = |namespace: &str, name| {
        Node::of(builder(ClusterSettings { namespace: namespace.into(), ..settings(broker.port, name) }, cluster()))
    };
    let mut live = node("live", "a");
    let mut other_live = node("live", "b");
    let mut wild = node("*", "c");
    let mut other_wild = node("*", "d");
    live.kernel.publish_remote(&Say(1));
    other_live.hears(1);
    other_wild.kernel.publish_remote(&Say(2));
    assert_eq!(wild.hears(1), "d:Say(2)");
    assert_eq!(ask(&mut [&mut wild, &mut live], Whom::Server("a"), 0, PATIENCE), Err(AskError::Nobody));
}

#[test]
fn a_bad_name_or_a_huge_fact_is_refused_here_and_the_next_arrives() {
    let broker = Nats::start();
    let mut a = Node::new(broker.port, "a");
    let mut b = Node::new(broker.port, "b");
    for name in ["Chat.a b", "Chat.a\r\nPUB x 0", "Chat.>"] {
        a.act(|cx| cx.publish_remote_named(name, &1));
        a.notes(&format!("{name:?}"));
    }
    // Five bytes say that it is text, and how long.
    for length in [MAX_BYTES - 4, MAX_BYTES - 5] {
        a.act(|cx| cx.publish_remote_named("Chat.Long", &"x".repeat(length)));
    }
    a.notes("it takes 1000001 bytes");
    assert_eq!(b.hears(1).matches('x').count(), MAX_BYTES - 5);
}

#[test]
fn what_cannot_be_decoded_costs_only_itself_and_a_new_field_is_let_be() {
    #[derive(Debug, Serialize, Deserialize, Topic)]
    #[topic("Chat.Emote")]
    struct Emote {
        face: u32,
    }
    #[derive(Debug, Serialize)]
    struct NewerEmote {
        sound: u32,
        face: u32,
    }

    let broker = Nats::start();
    let mut a = Node::new(broker.port, "a");
    let mut b = Node::new(broker.port, "b");
    b.act(|cx| cx.on(|_, _, _: &Emote| {}));
    a.kernel.publish_remote(&Emote { face: 0 });
    b.notes("call `accept` with its type");

    b.act(|cx| cx.accept::<Emote>());
    a.act(|cx| {
        cx.publish_remote_named("Chat.Emote", &"a newer shape");
        cx.publish_remote_named("Chat.Emote", &NewerEmote { sound: 1, face: 2 });
        cx.publish_remote_named("Chat.Room.12", &true);
    });
    assert_eq!(b.hears(2), "a:Emote { face: 2 } a:Boolean(true)");
    b.notes("from \"a\": `Chat.Emote` could not be decoded");

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let stranger = runtime.block_on(async_nats::connect(Nats::url(broker.port))).unwrap();
    runtime.block_on(stranger.publish("playkernel.test.all", b"\x02later"[..].into())).unwrap();
    b.notes("not in version 1");
    a.kernel.publish_remote(&Say(1));
    assert_eq!(b.hears(1), "a:Say(1)");
}

#[test]
fn past_its_limit_a_server_that_does_not_tick_drops_and_counts() {
    let broker = Nats::start();
    let mut a = Node::new(broker.port, "a");
    let mut b =
        Node::of(builder(ClusterSettings { max_waiting_bytes: 100_000, ..settings(broker.port, "b") }, cluster()));
    a.share_says(0..100_000);
    while b.kernel.monitor().metric("cluster_missed_facts_total") == Some(0.0) {
        std::thread::yield_now();
    }
    b.until(|b| b.game().heard.len() as u64 + b.cluster().dropped().missed == 100_000);

    b.act(|cx| cx.publish_remote_named("Chat.Long", &"x".repeat(100_000)));
    b.until(|b| b.cluster().dropped().unsent > 0);
    assert_eq!(b.cluster().dropped().unsent, 1);
    assert_eq!(b.kernel.monitor().turned_away("cluster_outgoing"), Some(1));
    assert!(b.kernel.monitor().turned_away("cluster_incoming") > Some(0));
}

#[test]
fn facts_from_other_servers_go_on_to_the_clients_that_they_are_for() {
    let broker = Nats::start();
    let mut a = Node::new(broker.port, "a");
    let bridge = Bridge::default()
        .check(async |token| Ok(token.into()))
        .forward::<Say>()
        .forward_to_player(|whisper: &Whisper| &whisper.0);
    let listening = BridgeSettings { address: ([127, 0, 0, 1], 0).into(), ..BridgeSettings::default() };
    let mut b = Node::of(builder(settings(broker.port, "b"), cluster()).section(listening).service(bridge));
    join(&mut a, &mut b, "blue");

    let url = format!("ws://{}/ws", b.kernel.service().and_then(Bridge::address).unwrap());
    let client = tokio::runtime::Runtime::new().unwrap();
    let joining = client.spawn(Client::connect(url, Login::token("red")));
    b.until(|_| joining.is_finished());
    let mut red = client.block_on(joining).unwrap().unwrap();
    b.kernel.publish_remote(&Whisper("red".into(), 1));
    a.kernel.publish_remote(&Whisper("blue".into(), 2));
    a.kernel.publish_remote(&Say(3));
    let reading = client.spawn(async move { [red.next().await.unwrap(), red.next().await.unwrap()] });
    b.until(|_| reading.is_finished());
    let [first, second]: [Notice; 2] = client.block_on(reading).unwrap();
    assert!(matches!(first.fact(), Ok(Some(Whisper(_, 1)))));
    assert!(matches!(second.fact(), Ok(Some(Say(3)))));
}

#[test]
fn the_end_of_a_burst_does_not_wait_for_a_turn_that_is_stuck() {
    let broker = Nats::start();
    let mut a = Node::new(broker.port, "a");
    let mut b = Node::new(broker.port, "b");
    let heard = a.act(|cx| {
        for number in 0..12 {
            cx.publish_remote(&Say(number));
        }
        b.hears(12)
    });
    let expected: Vec<_> = (0..12).map(|number| format!("a:Say({number})")).collect();
    assert_eq!(heard, expected.join(" "));
}
