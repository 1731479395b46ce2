//! Merges the subscriptions into one stream that keeps each sender's order, and counts the gaps in it.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use async_nats::Message;
use futures_util::stream::SelectAll;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::mpsc;

use super::subscriptions::Messages;
use crate::packet::{Kind, Packet};

/// A sender that is silent for this long is forgotten, and a gap before its next fact goes uncounted.
const FORGET_AFTER: Duration = Duration::from_secs(3600);

pub(super) struct Reader {
    subscriptions: SelectAll<Messages>,
    added: mpsc::UnboundedReceiver<Messages>,
}

impl Reader {
    pub(super) fn new(added: mpsc::UnboundedReceiver<Messages>) -> Self {
        Self { subscriptions: SelectAll::new(), added }
    }

    /// Waits for a message.
    pub(super) async fn next(&mut self) -> Message {
        loop {
            tokio::select! {
                Some(messages) = self.added.recv() => self.subscriptions.push(messages),
                Some(message) = self.subscriptions.next() => return message,
            }
        }
    }

    /// Gives a message that has already come, on any subscription.
    pub(super) fn try_next(&mut self) -> Option<Message> {
        while let Ok(messages) = self.added.try_recv() {
            self.subscriptions.push(messages);
        }
        // Unconstrained, or tokio's budget would make a full channel look empty.
        tokio::task::unconstrained(self.subscriptions.next()).now_or_never().flatten()
    }
}

/// Adds a packet to the batch, ahead of any that its sender sent after it.
pub(super) fn insert_in_order(batch: &mut Vec<Packet>, packet: Packet) {
    let mut place = batch.len();
    for (index, other) in batch.iter().enumerate().rev() {
        if other.boot != packet.boot {
            continue;
        }
        if other.number <= packet.number {
            break;
        }
        place = index;
    }
    batch.insert(place, packet);
}

/// How far each other server has got, by its boot.
#[derive(Default)]
pub(super) struct Peers(HashMap<u64, Peer>);

struct Peer {
    /// How many facts it has shared with everyone.
    shared: u64,
    heard_at: Instant,
}

impl Peers {
    /// Notes a packet, and gives the number of facts that are missing before it.
    pub(super) fn advance(&mut self, packet: &Packet) -> u64 {
        let Kind::Shared { before, count } = packet.kind else { return 0 };
        let peer = Peer { shared: before.saturating_add(count.into()), heard_at: Instant::now() };
        let Some(earlier) = self.0.insert(packet.boot, peer) else {
            self.0.retain(|_, peer| peer.heard_at.elapsed() < FORGET_AFTER);
            return 0;
        };
        before.saturating_sub(earlier.shared).min(u32::MAX.into())
    }
}
