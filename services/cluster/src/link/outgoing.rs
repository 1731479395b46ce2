//! What waits to be sent. A lone fact goes at once; those that come while it is on its way share a packet.

use std::collections::VecDeque;

use async_nats::Client;
use playkernel::{PlayerId, ServiceResult};

use super::{Link, News, lock};
use crate::packet::{Kind, Packet, push_fact};

/// A packet takes no more facts past this.
const PACKED_BYTES: usize = 60 << 10;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum To {
    Everyone,
    Player(PlayerId),
    Server(String),
    /// One of the servers that answer this question.
    Group(&'static str),
    /// The server with this boot.
    Asker(u64),
    /// The broker bounces it, which shows that it has all that came before.
    Nobody,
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
    probes: u64,
}

impl Link {
    pub(crate) fn is_up(&self) -> bool {
        lock(&self.outgoing).is_up == Some(true)
    }

    /// Queues a fact for one player's server, or with none for all.
    #[inline]
    pub(crate) fn share(&self, player: Option<&PlayerId>, topic: &str, payload: &[u8]) {
        let outgoing = &mut *lock(&self.outgoing);
        let before = outgoing.shared;
        outgoing.shared += u64::from(player.is_none());
        if !self.has_room(outgoing, payload) {
            lock(&self.dropped).unsent += 1;
            return;
        }
        let goes_along = |(to, last): &(To, Packet)| match (to, &last.kind, player) {
            // After a drop a new packet begins, so that the gap shows.
            (_, &Kind::Shared { before: first, count }, None) => first + u64::from(count) == before,
            (To::Player(to), _, Some(player)) => to == player,
            _ => false,
        };
        match outgoing.queue.back().filter(|last| goes_along(last)).map(|(_, last)| last.body.len()) {
            Some(length) if length + payload.len() < PACKED_BYTES => {}
            filled => {
                let (to, kind) = match player {
                    Some(player) => (To::Player(player.clone()), Kind::Personal { count: 0 }),
                    None => (To::Everyone, Kind::Shared { before, count: 0 }),
                };
                // One full packet is a sign of the next.
                self.enqueue(outgoing, to, kind, Vec::with_capacity(filled.map_or(0, |_| PACKED_BYTES + 512)));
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
    }

    /// Queues a question or an answer. Returns false if it was dropped.
    pub(crate) fn send(&self, to: To, kind: Kind, body: Vec<u8>) -> bool {
        if to == To::Asker(self.boot) || matches!(&to, To::Server(name) if **name == *self.name) {
            return self.bring([Packet { server: self.name.clone(), boot: self.boot, number: 0, kind, body }]);
        }
        let outgoing = &mut *lock(&self.outgoing);
        self.has_room(outgoing, &body).then(|| self.enqueue(outgoing, to, kind, body)).is_some()
    }

    pub(super) fn probe(&self) -> u64 {
        let outgoing = &mut *lock(&self.outgoing);
        outgoing.probes += 1;
        self.enqueue(outgoing, To::Nobody, Kind::Answer { id: outgoing.probes }, Vec::new());
        outgoing.probes
    }

    pub(super) fn probe_returned(&self, number: u64) {
        if lock(&self.outgoing).is_up.replace(true) != Some(true) {
            self.tell(News::Up);
        }
        self.probes.send_replace(number);
    }

    pub(super) fn go_down(&self, cause: String) {
        let mut outgoing = lock(&self.outgoing);
        outgoing.bytes = 0;
        lock(&self.dropped).unsent += outgoing.queue.drain(..).map(|(_, packet)| packet.kind.facts()).sum::<u64>();
        if outgoing.is_up.replace(false) != Some(false) {
            self.tell(News::Down(cause));
        }
    }

    pub(super) async fn send_all(&self, client: &Client) -> ServiceResult {
        loop {
            let Some((to, packet)) = self.dequeue() else {
                self.has_outgoing.notified().await;
                continue;
            };
            let (subject, bytes) = (self.subjects.of(&to), packet.write().into());
            let sent = match self.subjects.bounce(&to, &packet.kind) {
                Some(bounce) => client.publish_with_reply(subject, bounce, bytes).await,
                None => client.publish(subject, bytes).await,
            };
            if let Err(error) = sent {
                lock(&self.dropped).unsent += packet.kind.facts();
                self.tell(News::Trouble(format!("a packet was not sent: {error}")));
            }
        }
    }

    fn has_room(&self, outgoing: &Outgoing, payload: &[u8]) -> bool {
        outgoing.is_up == Some(true) && outgoing.bytes + payload.len() <= self.max_bytes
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
