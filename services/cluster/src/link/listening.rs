//! The subscriptions, merged into one stream that keeps each sender's order.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use async_nats::{Client, Message, StatusCode, Subscriber};
use futures_util::stream::{AbortHandle, Abortable, SelectAll, abortable};
use futures_util::{FutureExt, StreamExt};
use playkernel::ServiceResult;
use tokio::sync::{Notify, mpsc};

use super::subjects::Reply;
use super::{Link, News, To, lock};
use crate::packet::{Kind, Packet};

/// How many messages are put in order together.
const MAX_BATCH: usize = 65_536;
/// A sender that is silent for this long is forgotten, and a gap before its next fact goes uncounted.
const MEMORY: Duration = Duration::from_secs(3600);

type Subscribed = mpsc::UnboundedSender<Abortable<Subscriber>>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Interest {
    In(To),
    Replies,
}

/// Only the latest wish for each counts, so an outage cannot make these pile up.
#[derive(Default)]
pub(super) struct Interests {
    /// `None` while it is wanted and not yet made.
    subscriptions: Mutex<HashMap<Interest, Option<AbortHandle>>>,
    unmade: Mutex<Vec<Interest>>,
    changed: Notify,
}

impl Link {
    pub(crate) fn subscribe(&self, interest: Interest) {
        let (mut subscriptions, mut unmade) = (lock(&self.interests.subscriptions), lock(&self.interests.unmade));
        if unmade.len() > 2 * subscriptions.len() {
            *unmade = subscriptions.iter().filter(|(_, made)| made.is_none()).map(|(it, _)| it.clone()).collect();
        }
        subscriptions.entry(interest.clone()).or_default();
        unmade.push(interest);
        self.interests.changed.notify_one();
    }

    pub(crate) fn unsubscribe(&self, interest: &Interest) {
        lock(&self.interests.subscriptions).remove(interest).flatten().inspect(|made| made.abort());
    }

    pub(super) async fn keep_subscribed(&self, client: &Client, subscribed: &Subscribed) -> ServiceResult {
        loop {
            self.interests.changed.notified().await;
            self.subscribe_changed(client, subscribed).await?;
        }
    }

    pub(super) async fn subscribe_changed(&self, client: &Client, subscribed: &Subscribed) -> ServiceResult {
        let unmade = std::mem::take(&mut *lock(&self.interests.unmade));
        for interest in unmade {
            if !matches!(lock(&self.interests.subscriptions).get(&interest), Some(None)) {
                continue;
            }
            let (stream, abort) = abortable(match self.subjects.of_interest(&interest) {
                (subject, true) => client.queue_subscribe(subject, "one".into()).await?,
                (subject, false) => client.subscribe(subject).await?,
            });
            // If it was given up meanwhile, dropping the stream ends it.
            if let Some(wanted) = lock(&self.interests.subscriptions).get_mut(&interest) {
                *wanted = Some(abort);
                _ = subscribed.send(stream);
            }
        }
        Ok(())
    }

    pub(super) async fn listen(
        &self,
        client: &Client,
        mut new: mpsc::UnboundedReceiver<Abortable<Subscriber>>,
    ) -> ServiceResult {
        let (mut streams, mut senders, mut batch) = (SelectAll::new(), Senders::default(), Vec::new());
        loop {
            let first = tokio::select! {
                Some(stream) = new.recv() => {
                    streams.push(stream);
                    continue;
                }
                Some(message) = streams.next() => message,
            };
            // Each subscription has its own channel. Once all are empty, whatever was sent before these is here too.
            let more = std::iter::from_fn(|| {
                streams.extend(std::iter::from_fn(|| new.try_recv().ok()));
                tokio::task::unconstrained(streams.next()).now_or_never().flatten()
            });
            for packet in
                [first].into_iter().chain(more).take(MAX_BATCH).filter_map(|message| self.open(client, &message))
            {
                insert_in_order(&mut batch, packet);
            }
            self.metrics.missed.add(batch.iter().map(|packet| senders.gap_before(packet)).sum());
            self.bring(batch.drain(..));
        }
    }

    /// Gives the packet, if it is one for the kernel's thread.
    fn open(&self, client: &Client, message: &Message) -> Option<Packet> {
        if let Some(reply) = self.subjects.reply(&message.subject) {
            // The link goes up on a reply, and the broker may be another one than before.
            self.honour_max_payload(client.max_payload());
            let is_bounce = message.status == Some(StatusCode::NO_RESPONDERS);
            match reply {
                Reply::Probe(number) if is_bounce => self.probe_bounced(number),
                Reply::Packet(number) if is_bounce => self.packet_bounced(number),
                Reply::Marker(number) if !is_bounce => self.marker_returned(number),
                // An onlooker may answer, as a JetStream stream does.
                _ => {}
            }
            return None;
        }
        let packet = match Packet::read(&message.payload) {
            Ok(packet) => packet,
            Err(cause) => {
                self.tell(News::Trouble(format!("a packet could not be read: {cause}")));
                return None;
            }
        };
        if packet.kind == Kind::Receipts {
            self.take_receipts(&packet.body);
            return None;
        }
        if message.reply.as_deref().is_some_and(Reply::asks_for_receipt) {
            self.owe_receipt(&packet);
        }
        Some(packet)
    }
}

fn insert_in_order(batch: &mut Vec<Packet>, packet: Packet) {
    let senders_own = batch.iter().enumerate().rev().filter(|(_, other)| other.boot == packet.boot);
    let place = senders_own.take_while(|(_, other)| other.number > packet.number).last();
    batch.insert(place.map_or(batch.len(), |(place, _)| place), packet);
}

/// For each sender's boot, how many facts it had shared, and when.
#[derive(Default)]
struct Senders(HashMap<u64, (u64, Instant)>);

impl Senders {
    fn gap_before(&mut self, packet: &Packet) -> u64 {
        let Kind::Shared { before, count } = packet.kind else { return 0 };
        let known = self.0.insert(packet.boot, (before.saturating_add(count.into()), Instant::now()));
        if known.is_none() {
            self.0.retain(|_, (_, heard)| heard.elapsed() < MEMORY);
        }
        known.map_or(0, |(expected, _)| before.saturating_sub(expected).min(u32::MAX.into()))
    }
}
