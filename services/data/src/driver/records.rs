//! A record's stay on this server: asked for, pinned by transactions, kept while it is busy, and released.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use playkernel::PlayerId;

use super::shared::{Planned, Queued, Records, Stay};
use super::state::DataDriver;
use crate::record::HeldRecord;
use crate::row_id::is_once_key;
use crate::store::Tenure;

/// A record stays this long after its last use, so that a run of changes takes it only once.
const LINGER: Duration = Duration::from_secs(1);
/// After one request for a record, more are expected for this long.
const CONTENTION: Duration = Duration::from_secs(2);
/// How often to look for other servers' requests: with no record, with one, and with one that is contended.
const BETWEEN_REQUEST_CHECKS: Duration = Duration::from_millis(200);
const WITH_A_RECORD: Duration = Duration::from_millis(40);
const WITH_CONTENTION: Duration = Duration::from_millis(4);

impl Records {
    pub(super) fn is_wanted(&self, id: &PlayerId) -> bool {
        self.stays.get(id).is_some_and(|stay| stay.wanted > 0)
    }

    pub(super) fn tenures(&self) -> impl Iterator<Item = Tenure> {
        self.stays.iter().filter_map(|(id, stay)| Some((id.clone(), stay.token()?)))
    }

    pub(super) fn request_interval(&self, now: Duration) -> Duration {
        if self.stays.is_empty() {
            BETWEEN_REQUEST_CHECKS
        } else if self.contention.has_come(now) {
            WITH_A_RECORD
        } else {
            WITH_CONTENTION
        }
    }

    pub(super) fn expect_contention(&mut self, now: Duration) {
        self.contention.wait(now, CONTENTION);
    }
}

impl Stay {
    fn token(&self) -> Option<i64> {
        Some(self.held.as_ref()?.borrow().token)
    }
}

impl DataDriver {
    /// Asks for all of a transaction's records at once, and gives its number.
    pub(super) fn enqueue(&mut self, planned: Planned, now: Duration) -> u64 {
        for id in &planned.ids {
            self.records.stays.entry(id.clone()).or_default().wanted += 1;
            self.load_record(id, now);
        }
        self.records.last_number += 1;
        let number = self.records.last_number;
        self.records.queued.insert(number, Queued { planned, pinned: 0, since: now });
        self.pin_records(number, now);
        number
    }

    /// Takes a transaction off the queue. Its records must be settled once its rows are in the batch.
    pub(super) fn dequeue(&mut self, number: u64, now: Duration) -> Option<Planned> {
        let Queued { planned, pinned, .. } = self.records.queued.remove(&number)?;
        for (place, id) in planned.ids.iter().enumerate() {
            let Some(stay) = self.records.stays.get_mut(id) else { continue };
            stay.wanted -= 1;
            stay.last_used = now;
            if place < pinned {
                stay.pins -= 1;
            }
        }
        Some(planned)
    }

    /// A ready transaction's records. If one has been lost meanwhile, the transaction waits for it again.
    pub(super) fn records_of(&mut self, number: u64, now: Duration) -> Option<Vec<Rc<RefCell<HeldRecord>>>> {
        let Records { queued, stays, .. } = &mut self.records;
        let queued = queued.get_mut(&number)?;
        let records: Option<_> = queued.planned.ids.iter().map(|id| stays.get(id)?.held.clone()).collect();
        if records.is_none() {
            queued.pinned = 0;
            for id in &queued.planned.ids {
                stays.entry(id.clone()).or_default().pins -= 1;
            }
            self.pin_records(number, now);
        }
        records
    }

    /// Pins a transaction's records in order, until one is not to be had.
    fn pin_records(&mut self, number: u64, now: Duration) {
        let Some(queued) = self.records.queued.get_mut(&number) else { return };
        while let Some(id) = queued.planned.ids.get(queued.pinned) {
            let stay = self.records.stays.entry(id.clone()).or_default();
            if stay.held.is_none() || stay.is_asked {
                stay.waiting.push(number);
                let id = id.clone();
                return self.load_record(&id, now);
            }
            stay.pins += 1;
            queued.pinned += 1;
        }
        self.records.ready.push_back(number);
    }

    fn load_record(&mut self, id: &PlayerId, now: Duration) {
        let Some(stay) = self.records.stays.get(id) else { return };
        if stay.held.is_some() || self.loads.by_player.contains_key(id) {
            return;
        }
        if stay.turn.has_come(now) {
            // A record that is still ours is loaded under the same token, so a later release would take it from us.
            let token = self.releases.remove(id);
            self.loads.begin(id, None, token, now);
        } else {
            self.loads.begin_at(id, now, stay.turn.time());
        }
    }

    /// Takes in a record that has been loaded.
    pub(super) fn admit_record(&mut self, record: HeldRecord, now: Duration) {
        self.loads.by_player.remove(&record.id);
        let stay = self.records.stays.entry(record.id.clone()).or_default();
        stay.held = Some(Rc::new(RefCell::new(record)));
        for number in std::mem::take(&mut stay.waiting) {
            self.pin_records(number, now);
        }
        self.schedule.request_check.bring_forward(now + self.records.request_interval(now));
    }

    /// Releases a record if it is idle or asked for, and all its changes are stored.
    pub(super) fn settle_record(&mut self, id: &PlayerId, now: Duration) {
        let linger = if self.is_in_memory || is_once_key(id) { Duration::ZERO } else { LINGER };
        let Some(stay) = self.records.stays.get(id) else { return };
        if let Some(token) = stay.token() {
            let is_idle = stay.wanted == 0 && now.saturating_sub(stay.last_used) >= linger;
            if stay.pins > 0 || !(stay.is_asked || is_idle) || self.has_unstored_row(id) {
                return;
            }
            self.releases.insert(id.clone(), token);
        }
        // The other server asks again within a tick, and needs a trip or two.
        let pause = (self.records.tick_length + self.schedule.reads.latency() + WITH_CONTENTION) * 2;
        let Some(stay) = self.records.stays.get_mut(id) else { return };
        stay.held = None;
        if std::mem::take(&mut stay.is_asked) {
            stay.turn.wait(now, pause);
        }
        if stay.wanted == 0 {
            stay.waiting.clear();
        }
        if !stay.waiting.is_empty() {
            self.load_record(id, now);
        } else if stay.wanted == 0 && stay.turn.has_come(now) {
            self.records.stays.remove(id);
        }
    }

    pub(super) fn settle_records(&mut self, now: Duration) {
        for id in Vec::from_iter(self.records.stays.keys().cloned()) {
            self.settle_record(&id, now);
        }
    }

    /// Notes that another server wants a record. Returns false if no such record is here.
    pub(super) fn note_record_request(&mut self, (id, token): &Tenure, now: Duration) -> bool {
        let Some(stay) = self.records.stays.get_mut(id) else { return false };
        let Some(held_token) = stay.token() else { return false };
        if held_token == *token {
            stay.is_asked = true;
            self.records.expect_contention(now);
            self.schedule.batch.hurry();
            self.settle_record(id, now);
        }
        true
    }

    /// Drops a record that another server has taken, or whose unstored changes have been discarded.
    pub(super) fn forget_record(&mut self, id: &PlayerId, now: Duration) {
        let Some(held) = self.records.stays.get_mut(id).and_then(|stay| stay.held.take()) else { return };
        // Unless it is the very record that was taken, it is still ours.
        self.releases.insert(id.clone(), held.borrow().token);
        self.settle_record(id, now);
    }
}
