//! Whether any server took a question, or the facts for one player.
//!
//! The broker replies "no responders" to a packet that nobody hears, but a tap counts as somebody. So servers also send
//! receipts, many to a packet. A missing receipt is held against a packet only once a probe has shown a tap.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::inbox::{Inbox, Loss};
use super::lock::lock;
use super::outbox::Outbox;
use super::subjects::Address;
use crate::input::{Input, QuestionOutcome};
use crate::packet::{Kind, Packet};

/// How long a server has to send its receipt.
const TIMEOUT: Duration = Duration::from_secs(1);
/// How many packets may await a receipt. Past it, the oldest is taken to have arrived.
const MAX_AWAITED: usize = 1 << 20;
/// The most that one packet of receipts takes, if the broker allows so much.
const MAX_RECEIPT_BYTES: usize = 32 << 10;

pub(super) struct Receipts {
    /// By the packet's number, and so oldest first.
    awaited: Mutex<BTreeMap<u64, Awaited>>,
    /// Packets' numbers, by their sender's boot. They are sent ten times a second, which bounds them.
    owed: Mutex<HashMap<u64, Vec<u64>>>,
    inbox: Arc<Inbox>,
    outbox: Arc<Outbox>,
}

struct Awaited {
    sent_at: Instant,
    content: Content,
}

enum Content {
    Facts(u32),
    Question(u64),
}

impl Receipts {
    pub(super) fn new(inbox: Arc<Inbox>, outbox: Arc<Outbox>) -> Self {
        Self { awaited: Mutex::default(), owed: Mutex::default(), inbox, outbox }
    }

    /// Notes a packet that is being sent, if it is of a kind that gets a receipt.
    pub(super) fn expect(&self, packet: &Packet) {
        let content = match packet.kind {
            Kind::Personal { count } => Content::Facts(count),
            Kind::Question { id, .. } => Content::Question(id),
            _ => return,
        };
        let mut awaited = lock(&self.awaited);
        if awaited.len() >= MAX_AWAITED {
            awaited.pop_first();
        }
        awaited.insert(packet.number, Awaited { sent_at: Instant::now(), content });
    }

    pub(super) fn owe(&self, packet: &Packet) {
        lock(&self.owed).entry(packet.boot).or_default().push(packet.number);
    }

    pub(super) fn send_owed(&self) {
        let owed = std::mem::take(&mut *lock(&self.owed));
        let bytes_per_packet = self.outbox.max_body().min(MAX_RECEIPT_BYTES);
        let per_packet = (bytes_per_packet / size_of::<u64>()).max(1);
        for (boot, numbers) in owed {
            for numbers in numbers.chunks(per_packet) {
                let body = numbers.iter().flat_map(|number| number.to_le_bytes()).collect();
                self.outbox.push_control(Address::Boot(boot), Kind::Receipts, body);
            }
        }
    }

    /// Takes the body of a packet of receipts.
    pub(super) fn take(&self, body: &[u8]) {
        let mut awaited = lock(&self.awaited);
        let (numbers, _) = body.as_chunks();
        for number in numbers {
            awaited.remove(&u64::from_le_bytes(*number));
        }
    }

    pub(super) fn take_no_responders(&self, number: u64) {
        let awaited = lock(&self.awaited).remove(&number);
        if let Some(awaited) = awaited {
            self.report_undelivered(&awaited.content);
        }
    }

    pub(super) fn has_overdue(&self) -> bool {
        lock(&self.awaited).values().next().is_some_and(|oldest| oldest.sent_at.elapsed() > TIMEOUT)
    }

    /// Settles the packets that were overdue when a probe left. With no tap, the broker's silence means they arrived.
    pub(super) fn settle_overdue(&self, probed_at: Instant, is_tapped: bool) {
        let mut awaited = lock(&self.awaited);
        while let Some(oldest) = awaited.first_entry() {
            if oldest.get().sent_at + TIMEOUT > probed_at {
                return;
            }
            let overdue = oldest.remove();
            if is_tapped {
                self.report_undelivered(&overdue.content);
            }
        }
    }

    /// What was on its way when the broker was lost may or may not have arrived.
    pub(super) fn forget_awaited(&self) {
        lock(&self.awaited).clear();
    }

    fn report_undelivered(&self, content: &Content) {
        match *content {
            Content::Facts(count) => self.inbox.count(Loss::Absent, count.into()),
            Content::Question(id) => self.inbox.push_input(Input::outcome(id, QuestionOutcome::NoResponders)),
        }
    }
}
