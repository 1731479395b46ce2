//! All that comes from the broker enters through the inlet, a turn at a time.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Instant;

use playkernel::Sight;

use crate::support::*;

#[test]
fn what_one_fact_of_a_burst_posts_is_heard_before_the_next_fact() {
    #[derive(Debug, Serialize, Topic)]
    #[topic("Test.Reaction")]
    struct Reaction(u32);

    let broker = Nats::start();
    let mut a = Node::new(broker.port, "a");
    let mut b = Node::new(broker.port, "b");
    b.act(|cx| {
        cx.on(|_, io, say: &Say| io.out.post(Reaction(say.0)));
        cx.on(|game, _, reaction: &Reaction| game.heard.push(format!("{reaction:?}")));
    });
    a.share_says(0..1000);
    let expected: Vec<_> = (0..1000).map(|number| format!("a:Say({number}) Reaction({number})")).collect();
    assert!(b.hears(2000) == expected.join(" "));
}

#[test]
fn the_observer_can_serialize_every_kind_of_input() {
    let mut broker = Nats::start();
    let mut a = Node::new(broker.port, "a");
    let mut b = Node::new(broker.port, "b");
    let seen = Rc::new(RefCell::new(String::new()));
    let record = seen.clone();
    b.act(|cx| {
        cx.also_observe(move |sight| {
            if let Sight::Arrived { inlet: "cluster", item } = sight {
                record.borrow_mut().push_str(&serde_json::to_string(item).unwrap());
            }
        });
    });

    a.kernel.publish_remote(&Say(7));
    b.hears(1);
    assert_eq!(ask(&mut [&mut b, &mut a], Whom::Server("a"), 0, PATIENCE), Ok("a".into()));
    assert_eq!(ask(&mut [&mut b], Whom::Server("b"), 2, Duration::from_millis(1)), Err(AskError::TimedOut));
    b.until(|b| b.game().kept.first().is_some_and(|responder| !responder.is_waiting()));
    broker.kill();
    b.notes("Down");
    b.kernel.publish_remote(&Say(8));
    b.notes("unsent: 1");

    let seen = seen.borrow();
    assert!(seen.contains(r#"{"Fact":{"server":"a","topic":"Chat.Say","payload":[7]}}"#), "{seen}");
    for kind in ["Up", "Answered", "Question", "TimedOut", "Expired", "Down", "Dropped"] {
        assert!(seen.contains(&format!("\"{kind}\"")), "{kind} is not in {seen}");
    }
}

#[test]
fn one_tick_takes_about_a_mebibyte_of_a_flood() {
    const FACTS: usize = 40;
    let broker = Nats::start();
    let mut a = Node::new(broker.port, "a");
    let mut b = Node::new(broker.port, "b");
    for _ in 0..FACTS {
        a.act(|cx| cx.publish_remote_named("Chat.Long", &"x".repeat(200_000)));
    }
    // Its shutdown waits until the broker has them all.
    drop(a);
    let began = Instant::now();
    while b.game().heard.len() < FACTS {
        assert!(began.elapsed() < PATIENCE, "a fact was lost");
        let before = b.game().heard.len();
        b.kernel.wait_for_work(PATIENCE);
        b.kernel.tick(b.kernel.now());
        assert!(b.game().heard.len() - before <= 5);
    }
}
