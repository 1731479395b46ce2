//! What waits to be sent. A lone fact goes at once, and the facts of a burst share packets.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use playkernel::{Limit, PlayerId};
use tokio::sync::Notify;

use super::inbox::{Inbox, Loss};
use super::lock::lock;
use super::subjects::Address;
use crate::input::{Input, QuestionOutcome};
use crate::packet::{self, Kind, Packet};

/// A packet takes no more facts past this. Larger ones straddle the 64 KiB read buffers, and are copied again.
const PACKED_BYTES: usize = 16 << 10;
/// The most that a packet takes beside its body, its server's name, and a question's name or a refusal's reason.
const ENVELOPE_BYTES: usize = 80;
/// The most that a fact takes in a body beside its name and its payload.
pub(crate) const FACT_FRAMING_BYTES: usize = 10;

pub(crate) struct Outbox {
    pub(crate) server: Arc<str>,
    /// Tells this run of the server from any other.
    pub(crate) boot: u64,
    queue: Mutex<Queue>,
    filled: Notify,
    max_bytes: usize,
    full: Limit,
    inbox: Arc<Inbox>,
}

struct Queue {
    /// While it is closed, facts and messages are dropped.
    is_open: bool,
    /// The most that a packet's body may take, by the broker's `max_payload`.
    max_body: usize,
    packets: VecDeque<(Address, Packet)>,
    /// Whether the last packet waits for the rest of a burst.
    is_held: bool,
    bytes: usize,
    /// The topic of the last fact in the last packet.
    last_topic: String,
    last_number: u64,
    /// How many facts have been meant for every server, those that were dropped included.
    shared: u64,
}

impl Queue {
    fn ready_packets(&self) -> usize {
        let is_last_held = self.is_held && self.packets.back().is_some_and(|(_, last)| last.kind.holds_facts());
        self.packets.len() - usize::from(is_last_held)
    }

    /// The size of the last packet's body, if a fact for this player, or for everyone, may follow in it.
    #[inline]
    fn open_packet_bytes(&self, player: Option<&PlayerId>, shared_before: u64) -> Option<usize> {
        let (to, last) = self.packets.back()?;
        let may_follow = match (to, &last.kind, player) {
            // After a drop a new packet begins, so that the gap shows.
            (_, &Kind::Shared { before, count }, None) => before + u64::from(count) == shared_before,
            (Address::Player(to), _, Some(player)) => to == player,
            _ => false,
        };
        if may_follow { Some(last.body.len()) } else { None }
    }

    #[inline]
    fn append_fact(&mut self, topic: &str, payload: &[u8]) {
        let (_, last) = self.packets.back_mut().expect("a packet is open");
        if let Kind::Shared { count, .. } | Kind::Personal { count } = &mut last.kind {
            *count += 1;
        }
        let bytes_before = last.body.len();
        if bytes_before > 0 && self.last_topic == topic {
            packet::push_fact(&mut last.body, None, payload);
        } else {
            topic.clone_into(&mut self.last_topic);
            packet::push_fact(&mut last.body, Some(topic), payload);
        }
        self.bytes += last.body.len() - bytes_before;
    }
}

impl Outbox {
    pub(super) fn new(server: &str, max_bytes: usize, full: Limit, inbox: Arc<Inbox>) -> Self {
        let queue = Queue {
            is_open: false,
            max_body: usize::MAX,
            packets: VecDeque::new(),
            is_held: false,
            bytes: 0,
            last_topic: String::new(),
            last_number: 0,
            shared: 0,
        };
        Self {
            server: server.into(),
            boot: crate::random::random(),
            queue: Mutex::new(queue),
            filled: Notify::new(),
            max_bytes,
            full,
            inbox,
        }
    }

    /// Queues a fact for one player's server, or with no player for every server.
    #[inline]
    pub(crate) fn push_fact(&self, player: Option<&PlayerId>, topic: &str, payload: &[u8]) {
        let mut queue = lock(&self.queue);
        let before = queue.shared;
        if player.is_none() {
            queue.shared += 1;
        }
        if !self.has_room(&queue, payload) {
            self.inbox.count(Loss::Unsent, 1);
            return;
        }
        let fact_bytes = FACT_FRAMING_BYTES + topic.len() + payload.len();
        let packed_bytes = PACKED_BYTES.min(queue.max_body);
        let open_bytes = queue.open_packet_bytes(player, before);
        if open_bytes.is_none_or(|bytes| bytes + fact_bytes > packed_bytes) {
            // One full packet is a sign of the next.
            let body = if open_bytes.is_some() { Vec::with_capacity(packed_bytes) } else { Vec::new() };
            match player {
                Some(player) => {
                    self.push(&mut queue, Address::Player(player.clone()), Kind::Personal { count: 0 }, body);
                }
                None => self.push(&mut queue, Address::Everyone, Kind::Shared { before, count: 0 }, body),
            }
        }
        queue.append_fact(topic, payload);
    }

    /// Sends only full packets, until [`release`](Self::release).
    pub(crate) fn hold(&self) {
        lock(&self.queue).is_held = true;
    }

    pub(crate) fn release(&self) {
        let was_held = std::mem::take(&mut lock(&self.queue).is_held);
        if was_held {
            self.filled.notify_one();
        }
    }

    /// Queues a question, an answer or a refusal. The kernel is told if a question is dropped.
    pub(crate) fn push_message(&self, to: Address, kind: Kind, body: Vec<u8>) {
        let question = kind.question_id();
        let is_taken = if self.is_own(&to) {
            self.inbox.push_packet(Packet { server: self.server.clone(), boot: self.boot, number: 0, kind, body })
        } else {
            self.push_if_room(to, kind, body)
        };
        if !is_taken && let Some(id) = question {
            self.inbox.push_input(Input::outcome(id, QuestionOutcome::Unsent));
        }
    }

    /// Queues a probe or receipts, even if the outbox is closed or full.
    pub(super) fn push_control(&self, to: Address, kind: Kind, body: Vec<u8>) {
        self.push(&mut lock(&self.queue), to, kind, body);
    }

    /// Waits for the next packet to send.
    pub(super) async fn next(&self) -> (Address, Packet) {
        loop {
            if let Some(next) = self.pop() {
                return next;
            }
            self.filled.notified().await;
        }
    }

    pub(super) fn open(&self) {
        lock(&self.queue).is_open = true;
    }

    /// Drops all that waits, and all that comes until it is opened.
    pub(super) fn close(&self) {
        let mut queue = lock(&self.queue);
        queue.is_open = false;
        queue.bytes = 0;
        for (_, packet) in queue.packets.drain(..) {
            self.inbox.count(Loss::Unsent, packet.kind.facts());
        }
    }

    pub(super) fn max_body(&self) -> usize {
        lock(&self.queue).max_body
    }

    pub(super) fn set_max_payload(&self, max_payload: usize) {
        lock(&self.queue).max_body = max_payload.saturating_sub(ENVELOPE_BYTES + self.server.len());
    }

    /// The broker never hands a connection its own messages.
    fn is_own(&self, address: &Address) -> bool {
        match address {
            Address::Boot(boot) => *boot == self.boot,
            Address::Server(name) => **name == *self.server,
            _ => false,
        }
    }

    #[inline]
    fn has_room(&self, queue: &Queue, payload: &[u8]) -> bool {
        if !queue.is_open {
            return false;
        }
        if queue.bytes + payload.len() > self.max_bytes {
            self.full.hit();
            return false;
        }
        true
    }

    fn push_if_room(&self, to: Address, kind: Kind, body: Vec<u8>) -> bool {
        let mut queue = lock(&self.queue);
        if !self.has_room(&queue, &body) {
            return false;
        }
        self.push(&mut queue, to, kind, body);
        true
    }

    fn push(&self, queue: &mut Queue, to: Address, kind: Kind, body: Vec<u8>) {
        let was_ready = queue.ready_packets() > 0;
        queue.last_number += 1;
        let packet = Packet { server: self.server.clone(), boot: self.boot, number: queue.last_number, kind, body };
        queue.bytes += packet.weight();
        queue.packets.push_back((to, packet));
        if !was_ready && queue.ready_packets() > 0 {
            self.filled.notify_one();
        }
    }

    fn pop(&self) -> Option<(Address, Packet)> {
        let mut queue = lock(&self.queue);
        if queue.ready_packets() == 0 {
            return None;
        }
        let (to, packet) = queue.packets.pop_front()?;
        queue.bytes -= packet.weight();
        Some((to, packet))
    }
}

#[cfg(test)]
mod tests {
    use playkernel::ext::Infrastructure;
    use playkernel::prelude::*;

    use super::*;
    use crate::broker::Metrics;

    struct Host;
    impl Service for Host {
        fn start(_: &mut Cx<Self>) -> ServiceResult {
            Ok(())
        }
    }

    fn open_outbox(cx: &mut Cx<Host>) -> Outbox {
        let metrics = Metrics::new(cx);
        let inbox = Inbox::new(cx.inlet("cluster", 1, |_, _| {}), usize::MAX, metrics.clone());
        let outbox = Outbox::new("a", usize::MAX, metrics.outbox_full, Arc::new(inbox));
        outbox.open();
        outbox
    }

    fn facts_in_next(outbox: &Outbox) -> Option<u64> {
        outbox.pop().map(|(_, packet)| packet.kind.facts())
    }

    #[test]
    fn a_hold_keeps_back_only_the_packet_that_may_still_grow() {
        let outbox = TestKernel::of(Host).unwrap().with(open_outbox).unwrap();
        outbox.hold();
        for _ in 0..3 {
            outbox.push_fact(None, "Chat.Say", &[0; PACKED_BYTES / 3]);
        }
        assert_eq!(facts_in_next(&outbox), Some(2));
        assert_eq!(facts_in_next(&outbox), None);

        outbox.push_control(Address::Echo, Kind::Receipts, Vec::new());
        assert_eq!(facts_in_next(&outbox), Some(1));
        assert_eq!(facts_in_next(&outbox), Some(0));

        outbox.push_fact(None, "Chat.Say", b"last");
        assert_eq!(facts_in_next(&outbox), None);
        outbox.release();
        assert_eq!(facts_in_next(&outbox), Some(1));
    }
}
