//! The profiles and records that have been asked for. New logins never queue behind those who wait for another server.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use playkernel::{PlayerId, SessionId};

use crate::store::Lease;

/// How many of each sort one round takes.
const READY_PER_ROUND: usize = 1000;
const WAITING_PER_ROUND: usize = 500;

pub(super) struct Load {
    /// A load whose player has left is dropped when its turn comes.
    pub(super) session: Option<SessionId>,
    pub(super) since: Duration,
    /// Known once the profile is ours.
    pub(super) token: Option<i64>,
    /// As much of it as has come.
    pub(super) bytes: Vec<u8>,
    /// The lease of the server that has it, and since when that has not been renewed.
    pub(super) blocked_by: Option<(Lease, Duration)>,
    pub(super) refusals: u8,
    /// Whether the profile was still ours when the load began.
    pub(super) is_reload: bool,
}

impl Load {
    fn new(since: Duration) -> Self {
        Self { session: None, since, token: None, bytes: Vec::new(), blocked_by: None, refusals: 0, is_reload: false }
    }
}

/// Each load is in one place at a time: ready, waiting, in the round under way, or being decoded.
#[derive(Default)]
pub(super) struct Loads {
    pub(super) by_player: HashMap<PlayerId, Load>,
    ready: VecDeque<PlayerId>,
    /// By the time of the next try.
    waiting: BTreeSet<(Duration, PlayerId)>,
    pub(super) in_round: BTreeSet<PlayerId>,
    /// How many tasks are decoding.
    pub(super) decoders: usize,
    /// Leases that have stood still for a whole lease.
    pub(super) stale_leases: Vec<Lease>,
}

impl Loads {
    pub(super) fn len(&self) -> usize {
        self.by_player.len()
    }

    /// `token` is that of a profile which is still ours. A record has no session.
    pub(super) fn begin(&mut self, player: &PlayerId, session: Option<SessionId>, token: Option<i64>, now: Duration) {
        if let Some(load) = self.by_player.get_mut(player) {
            load.session = session;
            load.since = now;
            load.is_reload = load.token.is_some();
            return;
        }
        self.by_player.insert(player.clone(), Load { session, token, is_reload: token.is_some(), ..Load::new(now) });
        self.ready.push_back(player.clone());
    }

    /// Begins the load of a record, which is first asked for at `time`.
    pub(super) fn begin_at(&mut self, record: &PlayerId, now: Duration, time: Duration) {
        self.by_player.insert(record.clone(), Load::new(now));
        self.retry_at(record.clone(), time);
    }

    pub(super) fn has_due(&self, now: Duration) -> bool {
        !self.ready.is_empty() || self.waiting.first().is_some_and(|&(due, _)| due <= now)
    }

    pub(super) fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub(super) fn take_due(&mut self, now: Duration) -> Vec<PlayerId> {
        let mut due: Vec<_> = self.ready.drain(..self.ready.len().min(READY_PER_ROUND)).collect();
        for _ in 0..WAITING_PER_ROUND {
            if self.waiting.first().is_none_or(|&(time, _)| time > now) {
                break;
            }
            due.extend(self.waiting.pop_first().map(|(_, player)| player));
        }
        due
    }

    /// For a load that has lost its turn through no fault of its own.
    pub(super) fn retry_first(&mut self, player: PlayerId) {
        self.ready.push_front(player);
    }

    /// For a load with more to read.
    pub(super) fn retry_last(&mut self, player: PlayerId) {
        self.ready.push_back(player);
    }

    pub(super) fn retry_at(&mut self, player: PlayerId, time: Duration) {
        self.waiting.insert((time, player));
    }
}
