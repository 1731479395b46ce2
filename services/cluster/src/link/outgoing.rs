//! What waits to be sent. A lone fact goes at once; those that come while it is on its way share a packet.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;

use async_nats::Client;
use playkernel::{PlayerId, ServiceResult};

use super::{Link, News, lock};
use crate::EncodeError;
use crate::packet::{Kind, Packet, push_fact};

/// A packet takes no more facts past this.
const PACKED_BYTES: usize = 60 << 10;
/// The most that a packet takes beside its body, its server's name, and a question's name or a refusal's reason.
const ENVELOPE_BYTES: usize = 80;
/// The most that a fact takes in a body beside its name and its payload.
const FACT_FRAMING_BYTES: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum To {
    Everyone,
    Player(PlayerId),
    Server(String),
    /// One of the servers that answer this question.
    Group(&'static str),
    /// The server with this boot.
    Asker(u64),
    /// A subject in this family that no server hears, for a probe.
    Nobody(&'static str),
    /// This server's second connection.
    Witness,
}

#[derive(Default)]
pub(super) struct Outgoing {
    /// `None` until it is first known.
    pub(super) is_up: Option<bool>,
    queue: VecDeque<(To, Packet)>,
    bytes: usize,
    last_topic: String,
    packets: u64,
    shared: u64,
}

impl Outgoing {
    /// Empties the queue, and gives the number of facts that were in it.
    pub(super) fn discard(&mut self) -> u64 {
        self.bytes = 0;
        self.queue.drain(..).map(|(_, packet)| packet.kind.facts()).sum()
    }
}

impl Link {
    pub(crate) fn is_up(&self) -> bool {
        lock(&self.outgoing).is_up == Some(true)
    }

    pub(super) fn honour_max_payload(&self, max_payload: usize) {
        self.max_body.store(max_payload.saturating_sub(ENVELOPE_BYTES + self.name.len()), Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn max_body(&self) -> usize {
        self.max_body.load(Ordering::Relaxed)
    }

    /// Checks that the broker would take a body of this size.
    #[inline]
    pub(crate) fn check_size(&self, bytes: usize) -> Result<(), EncodeError> {
        let room = self.max_body();
        if bytes > room {
            self.metrics.max_payload.hit();
            return Err(EncodeError::OverBrokerLimit { bytes, room });
        }
        Ok(())
    }

    /// Queues a fact for one player's server, or with none for all.
    #[inline]
    pub(crate) fn share(&self, player: Option<&PlayerId>, topic: &str, payload: &[u8]) -> Result<(), EncodeError> {
        let bytes = FACT_FRAMING_BYTES + topic.len() + payload.len();
        self.check_size(bytes)?;
        let packed_bytes = PACKED_BYTES.min(self.max_body());
        let outgoing = &mut *lock(&self.outgoing);
        let before = outgoing.shared;
        outgoing.shared += u64::from(player.is_none());
        if !self.has_room(outgoing, payload) {
            self.metrics.unsent.add(1);
            return Ok(());
        }
        let goes_along = |(to, last): &(To, Packet)| match (to, &last.kind, player) {
            // After a drop a new packet begins, so that the gap shows.
            (_, &Kind::Shared { before: first, count }, None) => first + u64::from(count) == before,
            (To::Player(to), _, Some(player)) => to == player,
            _ => false,
        };
        match outgoing.queue.back().filter(|last| goes_along(last)).map(|(_, last)| last.body.len()) {
            Some(length) if length + bytes <= packed_bytes => {}
            filled => {
                let (to, kind) = match player {
                    Some(player) => (To::Player(player.clone()), Kind::Personal { count: 0 }),
                    None => (To::Everyone, Kind::Shared { before, count: 0 }),
                };
                // One full packet is a sign of the next.
                self.enqueue(outgoing, to, kind, Vec::with_capacity(filled.map_or(0, |_| packed_bytes)));
            }
        }
        if let Some((_, Packet { kind: Kind::Shared { count, .. } | Kind::Personal { count }, body, .. })) =
            outgoing.queue.back_mut()
        {
            let length = body.len();
            let is_new = length == 0 || outgoing.last_topic != topic;
            if is_new {
                topic.clone_into(&mut outgoing.last_topic);
            }
            push_fact(body, is_new.then_some(topic), payload);
            (*count, outgoing.bytes) = (*count + 1, outgoing.bytes + body.len() - length);
        }
        Ok(())
    }

    /// Queues a question or an answer. Returns false if it was dropped.
    pub(crate) fn send(&self, to: To, kind: Kind, body: Vec<u8>) -> bool {
        if to == To::Asker(self.boot) || matches!(&to, To::Server(name) if **name == *self.name) {
            return self.bring([Packet { server: self.name.clone(), boot: self.boot, number: 0, kind, body }]);
        }
        let outgoing = &mut *lock(&self.outgoing);
        self.has_room(outgoing, &body).then(|| self.enqueue(outgoing, to, kind, body)).is_some()
    }

    /// Queues one of the link's own packets, even if the link is not up or its queue is full.
    pub(super) fn send_own(&self, to: To, kind: Kind, body: Vec<u8>) {
        self.enqueue(&mut lock(&self.outgoing), to, kind, body);
    }

    pub(super) async fn send_all(&self, client: &Client) -> ServiceResult {
        loop {
            let Some((to, packet)) = self.dequeue() else {
                self.has_outgoing.notified().await;
                continue;
            };
            let subject = self.subjects.of(&to);
            let bytes = packet.write().into();
            self.await_receipt(&packet);
            let sent = match self.subjects.reply_for(&to, &packet) {
                Some(reply) => client.publish_with_reply(subject, reply, bytes).await,
                None => client.publish(subject, bytes).await,
            };
            if let Err(error) = sent {
                self.metrics.unsent.add(packet.kind.facts());
                self.tell(News::Trouble(format!("a packet was not sent: {error}")));
            }
        }
    }

    fn has_room(&self, outgoing: &Outgoing, payload: &[u8]) -> bool {
        if outgoing.is_up != Some(true) {
            return false;
        }
        if outgoing.bytes + payload.len() > self.max_bytes {
            self.metrics.outgoing_full.hit();
            return false;
        }
        true
    }

    fn enqueue(&self, outgoing: &mut Outgoing, to: To, kind: Kind, body: Vec<u8>) {
        outgoing.packets += 1;
        let packet = Packet { server: self.name.clone(), boot: self.boot, number: outgoing.packets, kind, body };
        outgoing.bytes += packet.weight();
        outgoing.queue.push_back((to, packet));
        if outgoing.queue.len() == 1 {
            self.has_outgoing.notify_one();
        }
    }

    fn dequeue(&self) -> Option<(To, Packet)> {
        let outgoing = &mut *lock(&self.outgoing);
        outgoing.queue.pop_front().inspect(|(_, packet)| outgoing.bytes -= packet.weight())
    }
}
