//! Round trips to the broker, which show that it has all that was sent before them.
//!
//! A probe is a packet to a subject that no server hears, in each family of subjects, and the broker replies "no
//! responders". It does not if there is a *tap*: another client that subscribes to our subjects, as `nats sub` does.
//! So a probe that is late is followed by an echo request. An echo that overtakes a reply shows that there is a tap.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::lock::lock;
use super::outbox::Outbox;
use super::receipts::Receipts;
use super::status::Status;
use super::subjects::Address;
use crate::packet::Kind;

/// The families of subjects in which "no responders" means something.
const FAMILIES: [&str; 3] = ["player", "server", "question"];
const LATE: Duration = Duration::from_millis(200);

pub(super) struct Probes {
    state: Mutex<State>,
    /// The number of the latest probe that the broker is known to have had.
    answered: watch::Sender<u64>,
    outbox: Arc<Outbox>,
    receipts: Arc<Receipts>,
    status: Arc<Status>,
}

#[derive(Default)]
struct State {
    last_number: u64,
    under_way: Option<Probe>,
    /// What the latest probe to end has shown.
    is_tapped: bool,
}

struct Probe {
    sent_at: Instant,
    replies: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ProbeReply {
    NoResponders,
    Echo,
}

pub(super) enum Progress {
    Idle { is_tapped: bool },
    Waiting,
    Late { number: u64 },
}

impl Probes {
    pub(super) fn new(outbox: Arc<Outbox>, receipts: Arc<Receipts>, status: Arc<Status>) -> Self {
        Self { state: Mutex::default(), answered: watch::Sender::default(), outbox, receipts, status }
    }

    /// Ends once the broker has all that was sent before it.
    pub(super) async fn round_trip(&self) {
        let number = self.send();
        _ = self.answered.subscribe().wait_for(|&answered| answered >= number).await;
    }

    /// Sends a probe in place of any that is under way, and gives its number.
    pub(super) fn send(&self) -> u64 {
        let mut state = lock(&self.state);
        state.last_number += 1;
        state.under_way = Some(Probe { sent_at: Instant::now(), replies: 0 });
        for family in FAMILIES {
            self.outbox.push_control(Address::Nobody(family), Kind::Answer { id: state.last_number }, Vec::new());
        }
        state.last_number
    }

    pub(super) fn request_echo(&self, number: u64) {
        self.outbox.push_control(Address::Echo, Kind::Answer { id: number }, Vec::new());
    }

    pub(super) fn abandon(&self) {
        let mut state = lock(&self.state);
        state.under_way = None;
        state.is_tapped = false;
    }

    pub(super) fn take_reply(&self, number: u64, reply: ProbeReply) {
        let state = &mut *lock(&self.state);
        let Some(probe) = &mut state.under_way else { return };
        if number != state.last_number {
            return;
        }
        self.status.go_up();
        self.answered.send_replace(number);
        probe.replies += 1;
        let is_tapped = reply == ProbeReply::Echo;
        if is_tapped || probe.replies == FAMILIES.len() {
            self.receipts.settle_overdue(probe.sent_at, is_tapped);
            state.is_tapped = is_tapped;
            state.under_way = None;
        }
    }

    pub(super) fn progress(&self) -> Progress {
        let state = lock(&self.state);
        match &state.under_way {
            None => Progress::Idle { is_tapped: state.is_tapped },
            Some(probe) if probe.sent_at.elapsed() > LATE => Progress::Late { number: state.last_number },
            Some(_) => Progress::Waiting,
        }
    }
}
