//! Merges the subscriptions into one stream that keeps each sender's order, and counts the gaps in it.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use futures_util::stream::SelectAll;
use futures_util::{FutureExt, Stream, StreamExt};
use tokio::sync::mpsc;

use crate::packet::{Kind, Packet};

/// A sender that is silent for this long is forgotten, and a gap before its next fact goes uncounted.
const FORGET_AFTER: Duration = Duration::from_secs(3600);

pub(super) struct Reader<S> {
    subscriptions: SelectAll<S>,
    added: mpsc::UnboundedReceiver<S>,
    woken: Arc<Woken>,
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::SeqCst);
    }
}

impl<S: Stream + Unpin> Reader<S> {
    pub(super) fn new(added: mpsc::UnboundedReceiver<S>) -> Self {
        Self { subscriptions: SelectAll::new(), added, woken: Arc::default() }
    }

    /// Waits for a message.
    pub(super) async fn next(&mut self) -> S::Item {
        loop {
            tokio::select! {
                Some(messages) = self.added.recv() => self.subscriptions.push(messages),
                Some(message) = self.subscriptions.next() => return message,
            }
        }
    }

    /// Gives a message that has already come, or `None` if every subscription is empty.
    pub(super) async fn next_waiting(&mut self) -> Option<S::Item> {
        while let Ok(messages) = self.added.try_recv() {
            self.subscriptions.push(messages);
        }
        let waker = Waker::from(self.woken.clone());
        loop {
            self.woken.0.store(false, Ordering::SeqCst);
            // Unconstrained, or tokio's budget would make a full channel look empty.
            let mut next = tokio::task::unconstrained(self.subscriptions.next());
            let polled = next.poll_unpin(&mut Context::from_waker(&waker));
            if let Poll::Ready(message) = polled {
                return message;
            }
            // `SelectAll` may stop before it has looked at every stream. It then wakes its caller at once.
            if !self.woken.0.load(Ordering::SeqCst) {
                return None;
            }
            tokio::task::yield_now().await;
        }
    }
}

/// Puts each sender's packets in the order sent, in the places that this sender has in the batch.
pub(super) fn sort_by_sender(batch: Vec<Packet>) -> impl Iterator<Item = Packet> {
    let mut places: HashMap<u64, BinaryHeap<Reverse<(u64, usize)>>> = HashMap::new();
    for (place, packet) in batch.iter().enumerate() {
        places.entry(packet.boot).or_default().push(Reverse((packet.number, place)));
    }
    let senders: Vec<u64> = batch.iter().map(|packet| packet.boot).collect();
    let mut packets: Vec<Option<Packet>> = batch.into_iter().map(Some).collect();
    senders.into_iter().filter_map(move |sender| {
        let Reverse((_, place)) = places.get_mut(&sender)?.pop()?;
        packets[place].take()
    })
}

/// How far each other server has got, by its boot.
#[derive(Default)]
pub(super) struct Peers(HashMap<u64, Peer>);

struct Peer {
    /// How many facts it has shared with everyone, once one of those has come.
    shared: Option<u64>,
    /// The number of its latest packet of facts.
    latest: u64,
    heard_at: Instant,
}

/// Where a packet stands among those of its sender.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Position {
    /// How many facts are missing before it.
    pub(super) missing: u64,
    /// Whether it holds facts, and later ones have been handed on already.
    pub(super) is_late: bool,
}

impl Peers {
    pub(super) fn advance(&mut self, packet: &Packet) -> Position {
        if packet.kind.facts() == 0 {
            return Position::default();
        }
        if !self.0.contains_key(&packet.boot) {
            self.0.retain(|_, peer| peer.heard_at.elapsed() < FORGET_AFTER);
        }
        let heard_at = Instant::now();
        let peer = self.0.entry(packet.boot).or_insert(Peer { shared: None, latest: 0, heard_at });
        peer.heard_at = heard_at;
        let is_late = packet.number < peer.latest;
        peer.latest = peer.latest.max(packet.number);
        let Kind::Shared { before, count } = packet.kind else { return Position { missing: 0, is_late } };
        let missing = before.saturating_sub(peer.shared.unwrap_or(before)).min(u32::MAX.into());
        peer.shared = peer.shared.max(Some(before.saturating_add(count.into())));
        Position { missing, is_late }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::stream;

    use super::*;

    fn packet(boot: u64, number: u64, kind: Kind) -> Packet {
        Packet { server: "a".into(), boot, number, kind, body: Vec::new() }
    }

    fn personal(boot: u64, number: u64) -> Packet {
        packet(boot, number, Kind::Personal { count: 1 })
    }

    /// An empty subscription that is woken while it is first looked at.
    fn woken_once() -> stream::BoxStream<'static, u32> {
        let mut is_first = true;
        let messages = stream::poll_fn(move |cx| {
            if std::mem::take(&mut is_first) {
                cx.waker().wake_by_ref();
            }
            Poll::Pending
        });
        messages.boxed()
    }

    #[tokio::test]
    async fn a_waiting_message_is_found_behind_subscriptions_that_are_woken_meanwhile() {
        let (add, added) = mpsc::unbounded_channel();
        for messages in [woken_once(), woken_once(), stream::iter([7]).chain(stream::pending()).boxed()] {
            assert!(add.send(messages).is_ok());
        }
        let mut reader = Reader::new(added);
        assert_eq!(reader.next_waiting().await, Some(7));
        assert_eq!(reader.next_waiting().await, None);
    }

    #[test]
    fn each_sender_is_sorted_within_its_own_places() {
        let batch = vec![personal(1, 9), personal(2, 5), personal(1, 7), personal(1, 8), personal(2, 4)];
        let sorted: Vec<_> = sort_by_sender(batch).map(|packet| (packet.boot, packet.number)).collect();
        assert_eq!(sorted, [(1, 7), (2, 4), (1, 8), (1, 9), (2, 5)]);
    }

    #[test]
    fn facts_that_were_overtaken_are_late_and_an_answer_never_is() {
        let mut peers = Peers::default();
        assert!(!peers.advance(&personal(1, 5)).is_late);
        assert!(!peers.advance(&personal(2, 1)).is_late);
        assert!(!peers.advance(&packet(1, 3, Kind::Answer { id: 1 })).is_late);
        assert!(peers.advance(&personal(1, 4)).is_late);
        assert!(!peers.advance(&personal(1, 6)).is_late);
    }
}
