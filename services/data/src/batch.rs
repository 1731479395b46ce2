//! Changes on their way to the database: the latest snapshot of each changed profile or record, and new letters.
//!
//! A batch is stored in one transaction. It can be split, but never between rows that are linked, so the database
//! never holds half a trade.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use playkernel::PlayerId;
use serde::{Deserialize, Serialize};

use crate::StoreError;
use crate::codec::ReadBack;
use crate::entry::{EntryWrite, EntryWrites};
use crate::format::{Envelope, Stored};
use crate::row_data::RowData;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Row {
    pub(crate) player: PlayerId,
    /// The write is refused unless the profile still has this token.
    pub(crate) token: i64,
    pub(crate) data: RowData,
    /// The letters that this snapshot has taken in, to delete with it.
    pub(crate) applied: Vec<i64>,
    /// The letters that it has paid for.
    pub(crate) sent: Vec<Envelope>,
    /// The scores, bans or links that are written with it.
    #[serde(default)]
    pub(crate) entries: EntryWrites,
    /// Rows that have traded lead, through this, to one row. They stand or fall together.
    partner: usize,
    /// The place of its oldest change among all of this server's.
    #[serde(skip)]
    pub(crate) sequence: u64,
    /// The parts that must still be read back before this is stored.
    #[serde(skip)]
    pub(crate) unchecked: Vec<Arc<PartCheck>>,
}

/// The reading back of one part of a snapshot. Whichever thread asks first does the work.
pub(crate) struct PartCheck {
    name: &'static str,
    read_back: ReadBack,
    part: Arc<Stored>,
    verdict: OnceLock<bool>,
}

impl PartCheck {
    pub(crate) fn new(name: &'static str, read_back: ReadBack, part: Arc<Stored>) -> Self {
        Self { name, read_back, part, verdict: OnceLock::new() }
    }

    pub(crate) fn passes(&self) -> bool {
        *self.verdict.get_or_init(|| self.read_back.passes(&self.part.bytes))
    }
}

impl Row {
    pub(crate) fn new(player: PlayerId, token: i64, data: impl Into<RowData>) -> Self {
        Self {
            player,
            token,
            data: data.into(),
            applied: Vec::new(),
            sent: Vec::new(),
            entries: EntryWrites::default(),
            partner: 0,
            sequence: 0,
            unchecked: Vec::new(),
        }
    }

    /// About how many bytes it takes on its way to the database.
    pub(crate) fn size(&self) -> usize {
        let letters: usize = self.sent.iter().map(Envelope::size).sum();
        let entries: usize = self.entries.iter().map(EntryWrite::size).sum();
        self.data.len() + letters + entries + 64
    }

    pub(crate) fn reads_back(&self) -> bool {
        self.unchecked.iter().all(|check| check.passes())
    }
}

/// What holds rows together.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Links {
    Trades,
    TradesAndTurns,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Batch {
    /// Counts up on each server. The database keeps the last, so a retry is never applied twice.
    pub(crate) number: i64,
    /// The last batch known to be stored before it. A database that lacks that one has gone back, and this is refused.
    #[serde(default)]
    pub(crate) follows: i64,
    pub(crate) rows: Vec<Row>,
    /// Letters that no profile pays for.
    pub(crate) letters: Vec<Envelope>,
    /// Pairs of players who were changed in one turn.
    #[serde(default)]
    turns: BTreeSet<(PlayerId, PlayerId)>,
    #[serde(skip)]
    places: foldhash::HashMap<PlayerId, usize>,
}

impl Batch {
    pub(crate) fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.letters.is_empty()
    }

    /// Compares it with the number of the server's last batch in the database.
    pub(crate) fn is_stored(&self, last: i64) -> Result<bool, StoreError> {
        if last < self.follows { Err(StoreError::WentBack) } else { Ok(last >= self.number) }
    }

    pub(crate) fn holds(&self, player: &PlayerId) -> bool {
        self.places.contains_key(player)
    }

    pub(crate) fn size(&self) -> usize {
        self.rows.iter().map(Row::size).chain(self.letters.iter().map(Envelope::size)).sum()
    }

    /// Every letter, in the order sent.
    pub(crate) fn envelopes(&self) -> Vec<&Envelope> {
        let mut envelopes: Vec<_> = self.rows.iter().flat_map(|row| &row.sent).chain(&self.letters).collect();
        envelopes.sort_by_key(|envelope| envelope.sequence);
        envelopes
    }

    pub(crate) fn letter_count(&self) -> usize {
        self.rows.iter().map(|row| row.sent.len()).sum::<usize>() + self.letters.len()
    }

    pub(crate) fn applied(&self) -> impl Iterator<Item = i64> {
        self.rows.iter().flat_map(|row| row.applied.iter().copied())
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &EntryWrite> {
        self.rows.iter().flat_map(|row| row.entries.iter())
    }

    pub(crate) fn oldest_sequence(&self) -> Option<u64> {
        self.rows.iter().map(|row| row.sequence).chain(self.letters.first().map(|letter| letter.sequence)).min()
    }

    /// Puts in a snapshot, over any earlier one of that player, and gives its place.
    pub(crate) fn put(&mut self, mut new: Row) -> usize {
        let place = *self.places.entry(new.player.clone()).or_insert(self.rows.len());
        match self.rows.get_mut(place) {
            Some(row) => {
                row.data = new.data;
                row.unchecked = new.unchecked;
                row.applied.append(&mut new.applied);
                row.sent.append(&mut new.sent);
                row.entries.append(&mut new.entries);
            }
            None => self.rows.push(Row { partner: place, ..new }),
        }
        place
    }

    pub(crate) fn link_trade(&mut self, first: usize, second: usize) {
        let first = self.trade_leader(first);
        let second = self.trade_leader(second);
        self.rows[first].partner = second;
    }

    pub(crate) fn link_turn(&mut self, first: &PlayerId, second: &PlayerId) {
        self.turns.insert((first.clone(), second.clone()));
    }

    /// Lets these players' rows be stored apart from those that only shared a turn with them.
    pub(crate) fn unlink_turns(&mut self, is_apart: impl Fn(&PlayerId) -> bool) {
        self.turns.retain(|(first, second)| !is_apart(first) && !is_apart(second));
    }

    /// For each row, a number that it shares with exactly the rows that it is linked to.
    pub(crate) fn groups(&self, links: Links) -> Vec<usize> {
        let mut sets = DisjointSets((0..self.rows.len()).collect());
        for (place, row) in self.rows.iter().enumerate() {
            sets.join(place, row.partner);
        }
        if links == Links::TradesAndTurns {
            for (first, second) in &self.turns {
                if let (Some(&first), Some(&second)) = (self.places.get(first), self.places.get(second)) {
                    sets.join(first, second);
                }
            }
        }
        (0..self.rows.len()).map(|place| sets.leader(place)).collect()
    }

    /// For each row, whether it is one of the chosen, or linked to one.
    pub(crate) fn linked_to(&self, links: Links, is_chosen: impl Fn(&PlayerId) -> bool) -> Vec<bool> {
        let groups = self.groups(links);
        let mut is_group_chosen = vec![false; groups.len()];
        for (row, &group) in self.rows.iter().zip(&groups) {
            is_group_chosen[group] |= is_chosen(&row.player);
        }
        groups.iter().map(|&group| is_group_chosen[group]).collect()
    }

    /// Moves some rows, which must be whole trades, and some letters to a new batch.
    pub(crate) fn split_off(&mut self, rows: &[bool], mut takes_letter: impl FnMut(&Envelope) -> bool) -> Self {
        let groups = self.groups(Links::Trades);
        let whole = std::mem::replace(self, Self { number: self.number, follows: self.follows, ..Self::default() });
        let mut taken = Self::default();
        let mut first_of_group = vec![None; groups.len()];
        for (place, row) in whole.rows.into_iter().enumerate() {
            let side = if rows[place] { &mut taken } else { &mut *self };
            let new_place = side.put(row);
            side.rows[new_place].partner = *first_of_group[groups[place]].get_or_insert(new_place);
        }
        for letter in whole.letters {
            let side = if takes_letter(&letter) { &mut taken } else { &mut *self };
            side.letters.push(letter);
        }
        for pair in whole.turns {
            let side = if taken.holds(&pair.0) { &mut taken } else { &mut *self };
            if side.holds(&pair.0) && side.holds(&pair.1) {
                side.turns.insert(pair);
            }
        }
        taken
    }

    /// Adds changes that came after these.
    pub(crate) fn append(&mut self, mut newer: Self) {
        let groups = newer.groups(Links::Trades);
        let mut places = Vec::with_capacity(groups.len());
        for mut row in newer.rows {
            // The newer snapshot also holds the older one's other parts, which may not have been checked.
            if let Some(&place) = self.places.get(&row.player) {
                let mut older = std::mem::take(&mut self.rows[place].unchecked);
                older.retain(|check| row.unchecked.iter().all(|newer| newer.name != check.name));
                row.unchecked.append(&mut older);
            }
            places.push(self.put(row));
        }
        for (&place, group) in places.iter().zip(groups) {
            self.link_trade(place, places[group]);
        }
        self.letters.append(&mut newer.letters);
        self.turns.append(&mut newer.turns);
    }

    /// Removes the rows of `lost` and all that are linked to them, and adds those players to `lost`.
    pub(crate) fn discard(&mut self, lost: &mut BTreeSet<PlayerId>, links: Links) {
        let doomed = self.linked_to(links, |player| lost.contains(player));
        let removed = self.split_off(&doomed, |_| false);
        lost.extend(removed.rows.into_iter().map(|row| row.player));
    }

    /// A copy of some rows and letters with no links, to try them on the database by themselves.
    pub(crate) fn sample(&self, pieces: &[Piece]) -> Self {
        let mut sample = Self::default();
        for &piece in pieces {
            match piece {
                Piece::Row(place) => _ = sample.put(self.rows[place].clone()),
                Piece::Letter(place) => sample.letters.push(self.letters[place].clone()),
            }
        }
        sample
    }

    pub(crate) fn pieces(&self) -> Vec<Piece> {
        (0..self.rows.len()).map(Piece::Row).chain((0..self.letters.len()).map(Piece::Letter)).collect()
    }

    /// Readies a batch that was read from a file. Returns false if it is damaged.
    pub(crate) fn restore(&mut self) -> bool {
        self.places = self.rows.iter().enumerate().map(|(place, row)| (row.player.clone(), place)).collect();
        self.places.len() == self.rows.len() && self.rows.iter().all(|row| row.partner < self.rows.len())
    }

    fn trade_leader(&mut self, mut place: usize) -> usize {
        while self.rows[place].partner != place {
            let next = self.rows[self.rows[place].partner].partner;
            self.rows[place].partner = next;
            place = next;
        }
        place
    }
}

/// A row or a letter of a batch, by its place.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Piece {
    Row(usize),
    Letter(usize),
}

/// Each member points at another of its set, and the set's leader at itself.
struct DisjointSets(Vec<usize>);

impl DisjointSets {
    fn leader(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    fn join(&mut self, first: usize, second: usize) {
        let first = self.leader(first);
        let second = self.leader(second);
        self.0[first] = second;
    }
}
