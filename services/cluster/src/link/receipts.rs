//! Whether any server took a question, or the facts for one player.
//!
//! The broker bounces a packet that nobody hears, but an onlooker counts as somebody. So servers also send receipts,
//! many to a packet. A missing receipt is held against a packet only once a probe has shown that there is an onlooker.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use super::{Link, News, To, lock};
use crate::packet::{Kind, Packet};

/// How long a server has to send its receipt.
const PATIENCE: Duration = Duration::from_secs(1);
/// How many packets may await a receipt. Past it, the oldest is taken to have arrived.
const MAX_AWAITED: usize = 1 << 20;
/// The most that one packet of receipts takes, if the broker allows so much.
const MAX_RECEIPT_BYTES: usize = 32 << 10;

#[derive(Default)]
pub(super) struct Receipts {
    /// By the packet's number, and so oldest first.
    awaited: BTreeMap<u64, Awaited>,
    /// Packets' numbers, by their sender's boot. They are sent ten times a second, which bounds them.
    owed: HashMap<u64, Vec<u64>>,
}

struct Awaited {
    sent_at: Instant,
    content: Content,
}

enum Content {
    Facts(u32),
    Question(u64),
}

impl Link {
    pub(super) fn await_receipt(&self, packet: &Packet) {
        let content = match packet.kind {
            Kind::Personal { count } => Content::Facts(count),
            Kind::Question { id, .. } => Content::Question(id),
            _ => return,
        };
        let awaited = &mut lock(&self.receipts).awaited;
        if awaited.len() >= MAX_AWAITED {
            awaited.pop_first();
        }
        awaited.insert(packet.number, Awaited { sent_at: Instant::now(), content });
    }

    pub(super) fn owe_receipt(&self, packet: &Packet) {
        lock(&self.receipts).owed.entry(packet.boot).or_default().push(packet.number);
    }

    pub(super) fn send_receipts(&self) {
        let owed = std::mem::take(&mut lock(&self.receipts).owed);
        let per_packet = (self.max_body().min(MAX_RECEIPT_BYTES) / size_of::<u64>()).max(1);
        for (boot, numbers) in owed {
            for numbers in numbers.chunks(per_packet) {
                let body = numbers.iter().flat_map(|number| number.to_le_bytes()).collect();
                self.send_own(To::Asker(boot), Kind::Receipts, body);
            }
        }
    }

    pub(super) fn take_receipts(&self, body: &[u8]) {
        let awaited = &mut lock(&self.receipts).awaited;
        for number in body.as_chunks().0 {
            awaited.remove(&u64::from_le_bytes(*number));
        }
    }

    pub(super) fn packet_bounced(&self, number: u64) {
        let awaited = lock(&self.receipts).awaited.remove(&number);
        if let Some(awaited) = awaited {
            self.report_unheard(&awaited.content);
        }
    }

    pub(super) fn has_overdue(&self) -> bool {
        lock(&self.receipts).awaited.values().next().is_some_and(|oldest| oldest.sent_at.elapsed() > PATIENCE)
    }

    /// Settles the packets that were overdue when a probe left. With no onlooker, no bounce means that they arrived.
    pub(super) fn judge_overdue(&self, probed_at: Instant, has_onlooker: bool) {
        let awaited = &mut lock(&self.receipts).awaited;
        while let Some(oldest) = awaited.first_entry() {
            if oldest.get().sent_at + PATIENCE > probed_at {
                return;
            }
            let overdue = oldest.remove();
            if has_onlooker {
                self.report_unheard(&overdue.content);
            }
        }
    }

    /// What was on its way when the broker was lost may or may not have arrived.
    pub(super) fn forget_awaited(&self) {
        lock(&self.receipts).awaited.clear();
    }

    fn report_unheard(&self, content: &Content) {
        match *content {
            Content::Facts(count) => self.metrics.absent.add(count.into()),
            Content::Question(id) => self.tell(News::Unheard(id)),
        }
    }
}
