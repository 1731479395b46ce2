//! All that has changed and has not been sent yet, and the choice of what to send next.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use playkernel::{Limit, PlayerId, SessionId, UtcTime};

use crate::batch::{Batch, Links, PartCheck, Piece, Row};
use crate::format::Envelope;
use crate::turns::TurnGroups;
use crate::watches::Watches;
use crate::{Board, DataError};

/// How many letters may wait, and likewise confirmations, transactions and reads, for the database.
pub(crate) const MAX_WAITING: usize = 100_000;

/// What the profiles hand to the driver.
pub(crate) struct Pending {
    /// The driver's time at the last tick.
    pub(crate) now: Duration,
    /// The kernel's date, and the boards that take scores. A verb on the sessions can reach nothing else.
    pub(crate) utc_now: Box<dyn Fn() -> UtcTime>,
    pub(crate) boards: Vec<Board>,
    /// Sessions with changes that are in no batch yet, and since when.
    pub(crate) changed: VecDeque<(SessionId, Duration)>,
    pub(crate) turns: TurnGroups,
    pub(crate) watches: Watches,
    pub(crate) batch: Batch,
    /// The checks of the open batch that no thread has been given.
    pub(crate) unstarted_checks: Vec<Arc<PartCheck>>,
    /// Counts snapshots and letters.
    pub(crate) sequence: u64,
    /// Players whose rows the database has refused, and since when. They are retried apart from the rest.
    pub(crate) held_back: BTreeMap<PlayerId, Duration>,
    /// Players whose incoming letters it has refused.
    held_back_mail: BTreeSet<PlayerId>,
    letters: usize,
    /// Each kind of letter that has been sent, and whether the driver has yet looked for its handler.
    pub(crate) sent_kinds: BTreeMap<String, bool>,
    /// Whether the last batch was one group of rows that passed the budget.
    pub(crate) sent_oversized: bool,
    pub(crate) backlog_limit: Limit,
}

/// Which rows a batch is taken from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Queue {
    Ordinary,
    HeldBack,
}

impl Pending {
    pub(crate) fn new() -> Self {
        Self {
            now: Duration::ZERO,
            utc_now: Box::new(UtcTime::default),
            boards: Vec::new(),
            changed: VecDeque::new(),
            turns: TurnGroups::new(|| 0),
            watches: Watches::default(),
            batch: Batch::default(),
            unstarted_checks: Vec::new(),
            sequence: 0,
            held_back: BTreeMap::new(),
            held_back_mail: BTreeSet::new(),
            letters: 0,
            sent_kinds: BTreeMap::new(),
            sent_oversized: false,
            backlog_limit: Limit::default(),
        }
    }

    /// Puts a snapshot into the open batch, and gives its place.
    pub(crate) fn add_row(&mut self, mut row: Row) -> usize {
        self.sequence += 1;
        row.sequence = self.sequence;
        self.unstarted_checks.extend(row.unchecked.iter().cloned());
        self.batch.put(row)
    }

    /// Counts letters that are about to be added, and gives each its place in the order.
    pub(crate) fn admit_letters(&mut self, letters: &mut [Envelope]) -> Result<(), DataError> {
        if self.letters + letters.len() > MAX_WAITING {
            self.backlog_limit.hit();
            return Err(DataError::Backlog(self.letters));
        }
        if let Some(letter) = letters.iter().find(|letter| self.held_back_mail.contains(&letter.to)) {
            return Err(DataError::HeldBack(letter.to.clone()));
        }
        self.letters += letters.len();
        for letter in letters {
            self.sequence += 1;
            letter.sequence = self.sequence;
            if !self.sent_kinds.contains_key(&letter.kind) {
                self.sent_kinds.insert(letter.kind.clone(), false);
            }
        }
        Ok(())
    }

    pub(crate) fn has_held_back(&self) -> bool {
        !self.held_back.is_empty() || !self.held_back_mail.is_empty()
    }

    /// Takes about `budget` bytes to send. Small rows go first, and take turns with those that pass the budget alone.
    pub(crate) fn take_batch(&mut self, queue: Queue, budget: usize) -> Batch {
        self.unstarted_checks.clear();
        let taken = if !self.has_held_back() && self.batch.size() <= budget {
            self.sent_oversized = false;
            std::mem::take(&mut self.batch)
        } else {
            self.choose(queue, budget)
        };
        self.letters = self.batch.letter_count();
        taken
    }

    /// Everything, in batches numbered from `first` on, with what is held back last.
    pub(crate) fn take_all(&mut self, first: i64, mut follows: i64, budget: usize) -> Vec<Arc<Batch>> {
        let mut batches = Vec::new();
        for queue in [Queue::Ordinary, Queue::HeldBack] {
            loop {
                let mut batch = self.take_batch(queue, budget);
                if batch.is_empty() {
                    break;
                }
                batch.number = first + batches.len() as i64;
                batch.follows = follows;
                follows = batch.number;
                batches.push(Arc::new(batch));
            }
        }
        batches
    }

    fn choose(&mut self, queue: Queue, budget: usize) -> Batch {
        self.batch.unlink_turns(|player| self.held_back.contains_key(player));
        let groups = self.batch.groups(Links::TradesAndTurns);
        let is_held_back = self.batch.linked_to(Links::TradesAndTurns, |player| self.held_back.contains_key(player));
        let wants_held_back = queue == Queue::HeldBack;

        // The groups of this queue, oldest first, and their sizes.
        let mut candidates = Vec::new();
        let mut sizes = vec![0; groups.len()];
        for (place, row) in self.batch.rows.iter().enumerate() {
            if is_held_back[place] == wants_held_back {
                if sizes[groups[place]] == 0 {
                    candidates.push(groups[place]);
                }
                sizes[groups[place]] += row.size();
            }
        }
        let is_in_queue = |letter: &Envelope| self.held_back_mail.contains(&letter.to) == wants_held_back;
        let oversized = candidates.iter().copied().find(|&group| sizes[group] > budget);
        let has_others =
            candidates.iter().any(|&group| sizes[group] <= budget) || self.batch.letters.iter().any(is_in_queue);
        self.sent_oversized = oversized.is_some() && !(self.sent_oversized && has_others);

        let mut is_chosen = vec![false; groups.len()];
        let mut letter_room = 0;
        match oversized {
            Some(group) if self.sent_oversized => is_chosen[group] = true,
            _ => {
                letter_room = budget;
                for group in smallest_and_oldest(candidates, &sizes, budget) {
                    is_chosen[group] = true;
                }
            }
        }
        let rows: Vec<_> = groups.iter().map(|&group| is_chosen[group]).collect();
        self.batch.split_off(&rows, |letter| {
            if letter_room == 0 || !is_in_queue(letter) {
                return false;
            }
            letter_room = letter_room.saturating_sub(letter.size());
            true
        })
    }

    /// Takes back a batch that is known not to have been stored.
    pub(crate) fn put_back(&mut self, mut batch: Batch) {
        batch.append(std::mem::take(&mut self.batch));
        batch.letters.sort_by_key(|letter| letter.sequence);
        self.batch = batch;
        self.letters = self.batch.letter_count();
    }

    /// Holds back the culprits of a refused batch, with their trading partners, and frees the rest of it.
    ///
    /// Gives the players who were not held back before.
    pub(crate) fn hold_back(&mut self, batch: &Batch, culprits: &[Piece]) -> BTreeSet<PlayerId> {
        let mut refused_rows = BTreeSet::new();
        let mut refused_mail = BTreeSet::new();
        for &culprit in culprits {
            match culprit {
                Piece::Row(place) => refused_rows.insert(&batch.rows[place].player),
                Piece::Letter(place) => refused_mail.insert(&batch.letters[place].to),
            };
        }
        let mut newly_held = BTreeSet::new();
        let is_held = batch.linked_to(Links::Trades, |player| refused_rows.contains(player));
        for (Row { player, .. }, is_held) in batch.rows.iter().zip(is_held) {
            if !is_held {
                self.held_back.remove(player);
            } else if !self.held_back.contains_key(player) {
                self.held_back.insert(player.clone(), self.now);
                newly_held.insert(player.clone());
            }
        }
        for Envelope { to, .. } in &batch.letters {
            if !refused_mail.contains(to) {
                self.held_back_mail.remove(to);
            } else if self.held_back_mail.insert(to.clone()) {
                newly_held.insert(to.clone());
            }
        }
        newly_held
    }

    /// Frees whoever was held back in a batch that has now been stored.
    pub(crate) fn note_stored(&mut self, batch: &Batch) {
        if self.has_held_back() {
            self.hold_back(batch, &[]);
        }
    }

    /// Drops the rows of `lost` and all that are linked to them, and adds those players to `lost`.
    pub(crate) fn discard(&mut self, lost: &mut BTreeSet<PlayerId>, links: Links) {
        self.batch.discard(lost, links);
        self.held_back.retain(|player, _| !lost.contains(player));
        self.letters = self.batch.letter_count();
    }
}

/// The smallest groups that fill the budget, and the oldest that fits in it, so that none waits for ever.
fn smallest_and_oldest(mut candidates: Vec<usize>, sizes: &[usize], budget: usize) -> Vec<usize> {
    candidates.retain(|&group| sizes[group] <= budget);
    let mut chosen = Vec::from_iter(candidates.first().copied());
    candidates.sort_by_key(|&group| sizes[group].ilog2());
    let mut filled = 0;
    for group in candidates {
        filled += sizes[group];
        if filled > budget {
            break;
        }
        chosen.push(group);
    }
    chosen
}
