//! A server as a matchmaker. It keeps nothing that the tickets' homes would not tell its successor.

use playkernel::Io;

use crate::message::{Message, ServerId};
use crate::pool::{Entry, Offer};
use crate::state::State;
use crate::tickets::RENEWAL_BEATS;

/// An offer that has not been repeated for this many beats is dropped.
const OFFER_BEATS: u64 = 6 * RENEWAL_BEATS;
/// The effort of seating one player, with a share for the game's own listeners.
const SEATING_EFFORT: usize = 24;

impl State {
    pub(crate) fn take_offer(&mut self, io: &Io<'_>, mode: &str, entry: Entry, waited_millis: u64) {
        let Some(queue) = self.queue_named(mode) else { return };
        let queue = &mut self.queues[queue];
        // Another version of the game may have other sizes.
        if (1..=queue.mode.rules.largest()).contains(&entry.0) {
            let queued_at = millis(io).saturating_sub_unsigned(waited_millis);
            queue.pool.insert(entry, Offer { queued_at, renewed: self.beat });
        }
    }

    pub(crate) fn drop_offer(&mut self, mode: &str, entry: Entry) {
        if let Some(queue) = self.queue_named(mode) {
            self.queues[queue].pool.remove(entry);
        }
    }

    /// Searches for new tickets and for waiting ones in turn, in each mode in turn, until the tick's effort is spent.
    pub(crate) fn make_matches(&mut self, io: &mut Io<'_>) {
        let mut spent = 0;
        while spent < self.effort {
            let spent_before = spent;
            for queue in 0..self.queues.len() {
                // An old ticket that is offered afresh, as after a takeover, must not settle for less while the rest
                // are still on their way. So it is searched for as if it had not waited.
                if let Some(anchor) = self.queues[queue].pool.next_fresh() {
                    spent += self.search(io, queue, anchor, i64::MIN);
                }
                if let Some(anchor) = self.queues[queue].pool.next_in_sweep() {
                    spent += self.search(io, queue, anchor, millis(io));
                }
            }
            if spent == spent_before {
                return;
            }
        }
    }

    /// Proposes a match for one ticket, if there is one. Returns the effort that this took.
    fn search(&mut self, io: &mut Io<'_>, queue: usize, anchor: Entry, now_millis: i64) -> usize {
        self.meters.searches.add(1);
        let stands = |home: ServerId, offer: &Offer| {
            !self.is_linked || (self.beat - offer.renewed <= OFFER_BEATS && self.servers.get(home).is_some())
        };
        let queue = &mut self.queues[queue];
        let (found, looked_at) = queue.pool.search(anchor, &queue.mode.rules, now_millis, stands);
        let Some(entries) = found else { return looked_at };

        let mode = queue.mode.name.clone();
        if let Some(host) = self.servers.host(&mode, &entries) {
            let tickets = entries.iter().map(|&(_, key)| key).collect();
            self.send(host, Message::Propose { mode, tickets });
            self.deliver_own(io);
        }
        looked_at + SEATING_EFFORT * entries.iter().map(|(size, _)| size).sum::<usize>()
    }
}

fn millis(io: &Io<'_>) -> i64 {
    io.now().as_millis() as i64
}
