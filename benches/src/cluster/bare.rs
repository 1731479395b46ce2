//! Bare async-nats, with one publish for each fact. Each side is one thread, which is its quickest way.

use std::sync::mpsc::channel;
use std::time::Instant;

use async_nats::{Client, ConnectOptions, Subscriber};
use futures_util::StreamExt;
use playkernel_testkit::Nats;

use super::{Moved, Order, Pair};

const SUBJECT: &str = "bare.Game.Moved";

fn side(port: u16, work: impl AsyncFnOnce(Client, Subscriber) + Send + 'static) {
    let (subscribed, ready) = channel();
    let run = async move || {
        let options = ConnectOptions::new().no_echo().subscription_capacity(1 << 20).max_reconnects(1);
        let client = options.connect(Nats::url(port)).await.unwrap();
        let facts = client.subscribe(SUBJECT).await.unwrap();
        subscribed.send(client.request("bare.nobody", "".into()).await.is_err()).unwrap();
        work(client, facts).await;
    };
    std::thread::spawn(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        allocation_counter::opt_out(|| runtime.block_on(run()));
    });
    assert!(ready.recv().unwrap(), "the broker has the subscription once it has bounced the request");
}

async fn publish(client: &Client, moved: &Moved) {
    client.publish(SUBJECT, rmp_serde::to_vec_named(moved).unwrap().into()).await.unwrap();
}

async fn next(facts: &mut Subscriber) -> Option<Moved> {
    facts.next().await.map(|message| rmp_serde::from_slice(&message.payload).unwrap())
}

pub fn pair(port: u16) -> Pair {
    let (first_finished, finished) = channel();
    let (order, mut orders) = tokio::sync::mpsc::unbounded_channel();
    let second_finished = first_finished.clone();
    side(port, async move |client, mut facts| {
        let mut expected = None;
        while let Some(moved) = next(&mut facts).await {
            assert!(expected.is_none_or(|expected| expected == moved.left), "a fact was lost or repeated");
            expected = moved.left.checked_sub(1);
            if moved.echo {
                publish(&client, &moved).await;
            } else if moved.left == 0 {
                second_finished.send(vec![Instant::now()]).unwrap();
            }
        }
    });
    side(port, async move |client, mut facts| {
        while let Some(order) = orders.recv().await {
            let (count, echo, note) = match order {
                Order::Burst(count, note) => (count, false, note),
                Order::Rally(left) => (left + 1, true, 8),
            };
            let mut moved = Moved { left: 0, echo, note: "x".repeat(note) };
            let mut times = Vec::new();
            for left in (0..count).rev() {
                moved.left = left;
                publish(&client, &moved).await;
                if echo {
                    assert_eq!(next(&mut facts).await.unwrap().left, left);
                    times.push(Instant::now());
                }
            }
            if echo {
                first_finished.send(times).unwrap();
            }
        }
    });
    let order = move |next| assert!(order.send(next).is_ok(), "the sender has died");
    Pair { order: Box::new(order), finished }
}
