//! The tickets that a matchmaker has for one mode, and the search for a match among them.
//!
//! Each size of party has a tree by rating. A search takes from each only as many of the nearest as could fit, so its
//! cost follows the size of a match, and not the length of the queue.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Bound;
use std::time::Duration;

use crate::message::{ServerId, TicketKey};
use crate::mode::Rules;

/// How many new tickets may wait for their first search. Any more wait for the next sweep.
const MOST_FRESH: usize = 1 << 18;
/// A search gives up on a tree after passing over this many offers that no longer stand.
const MOST_STALE: usize = 16;

/// A ticket's number of players, and its key.
pub(crate) type Entry = (usize, TicketKey);

#[derive(Clone, Copy)]
pub(crate) struct Offer {
    /// On this server's game clock, in milliseconds. It may be before this server's boot.
    pub(crate) queued_at: i64,
    /// The beat in which its home last repeated it.
    pub(crate) renewed: u64,
}

#[derive(Default)]
pub(crate) struct Pool {
    by_size: BTreeMap<usize, BTreeMap<TicketKey, Offer>>,
    fresh: VecDeque<Entry>,
    /// How far the present sweep has got. It goes by rating, so that neighbours are searched while they are in the cache.
    sweep: Option<(usize, Bound<TicketKey>)>,
    // These are kept between searches only to save allocating them.
    candidates: Vec<Entry>,
    stale: Vec<Entry>,
    totals: Vec<u128>,
}

impl Pool {
    pub(crate) fn len(&self) -> usize {
        self.by_size.values().map(BTreeMap::len).sum()
    }

    pub(crate) fn insert(&mut self, (size, key): Entry, offer: Offer) {
        let is_new = self.by_size.entry(size).or_default().insert(key, offer).is_none();
        if is_new && self.fresh.len() < MOST_FRESH {
            self.fresh.push_back((size, key));
        }
    }

    pub(crate) fn remove(&mut self, (size, key): Entry) {
        if let Some(tree) = self.by_size.get_mut(&size) {
            tree.remove(&key);
        }
    }

    /// Begins to go through every ticket again, since their ranges have widened. A sweep that is under way goes on.
    pub(crate) fn begin_sweep(&mut self) {
        self.sweep.get_or_insert((0, Bound::Unbounded));
    }

    /// A ticket that has not been searched for yet. It may have been removed since.
    pub(crate) fn next_fresh(&mut self) -> Option<Entry> {
        self.fresh.pop_front()
    }

    pub(crate) fn next_in_sweep(&mut self) -> Option<Entry> {
        let (from_size, after) = self.sweep.take()?;
        for (&size, tree) in self.by_size.range(from_size..) {
            let start = if size == from_size { after } else { Bound::Unbounded };
            if let Some((&key, _)) = tree.range((start, Bound::Unbounded)).next() {
                self.sweep = Some((size, Bound::Excluded(key)));
                return Some((size, key));
            }
        }
        None
    }

    /// Takes out the largest match that `anchor` would accept, with those nearest its rating.
    ///
    /// It also gives how many tickets it looked at, and drops those that `stands` says are no longer offered.
    pub(crate) fn search(
        &mut self,
        anchor: Entry,
        rules: &Rules,
        now_millis: i64,
        stands: impl Fn(ServerId, &Offer) -> bool,
    ) -> (Option<Vec<Entry>>, usize) {
        let (size, key) = anchor;
        let offer = self.by_size.get(&size).and_then(|tree| tree.get(&key));
        let Some(offer) = offer.filter(|offer| stands(key.home, offer)) else {
            self.remove(anchor);
            return (None, 1);
        };
        let waited = Duration::from_millis(now_millis.saturating_sub(offer.queued_at).max(0) as u64);
        let trees = self.gather(key, rules.largest() - size, rules.range_after(waited), stands);
        let looked_at = 1 + trees + self.candidates.len() + self.stale.len();
        while let Some(stale) = self.stale.pop() {
            self.remove(stale);
        }

        let found = self.choose(anchor, rules.sizes_after(waited));
        for &ticket in found.iter().flatten() {
            self.remove(ticket);
        }
        (found, looked_at)
    }

    /// Lists the nearest tickets of each size that could fill `seats`. Returns how many trees it looked in.
    fn gather(
        &mut self,
        anchor: TicketKey,
        seats: usize,
        range: u32,
        stands: impl Fn(ServerId, &Offer) -> bool,
    ) -> usize {
        self.candidates.clear();
        let distance = |key: &TicketKey| key.rating.abs_diff(anchor.rating);
        let middle = TicketKey { rating: anchor.rating, number: 0, home: ServerId(0) };
        let mut trees = 0;
        for (&size, tree) in self.by_size.range(..=seats) {
            trees += 1;
            let mut above = tree.range(middle..).take_while(|(key, _)| distance(key) <= range).peekable();
            let mut below = tree.range(..middle).rev().take_while(|(key, _)| distance(key) <= range).peekable();
            let enough = self.candidates.len() + seats / size;
            while self.candidates.len() < enough && self.stale.len() < MOST_STALE {
                let nearest = match (above.peek(), below.peek()) {
                    (Some((higher, _)), Some((lower, _))) if distance(lower) < distance(higher) => below.next(),
                    (Some(_), _) => above.next(),
                    (None, _) => below.next(),
                };
                let Some((&key, offer)) = nearest else { break };
                if !stands(key.home, offer) {
                    self.stale.push((size, key));
                } else if key != anchor {
                    self.candidates.push((size, key));
                }
            }
        }
        self.candidates.sort_unstable_by_key(|(_, key)| (distance(key), key.number, key.home));
        trees
    }

    /// Picks candidates whose sizes, with the anchor's, add up to the first of `sizes` that any can.
    fn choose(&mut self, anchor: Entry, sizes: impl Iterator<Item = usize>) -> Option<Vec<Entry>> {
        // Bit n of an entry says whether some of the candidates from there on add up to n.
        self.totals.clear();
        self.totals.resize(self.candidates.len() + 1, 1);
        for (index, (size, _)) in self.candidates.iter().enumerate().rev() {
            let later = self.totals[index + 1];
            self.totals[index] = later | later << size;
        }
        let can_fill = |from: usize, seats: usize| self.totals[from] >> seats & 1 == 1;

        let mut seats = sizes.filter_map(|size| size.checked_sub(anchor.0)).find(|&seats| can_fill(0, seats))?;
        let mut chosen = vec![anchor];
        for (index, &(size, key)) in self.candidates.iter().enumerate() {
            if size <= seats && can_fill(index + 1, seats - size) {
                chosen.push((size, key));
                seats -= size;
            }
        }
        Some(chosen)
    }
}
