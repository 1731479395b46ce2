//! What one database transaction stores: the latest snapshot of each changed profile, and new letters.
//!
//! A trade snapshots all its profiles at once, and a batch is sealed whole. So a batch never holds half a trade.

use std::collections::{BTreeSet, HashMap};

use playkernel::PlayerId;
use serde::{Deserialize, Serialize};

use crate::format::Envelope;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Row {
    pub(crate) player: PlayerId,
    /// The write is refused unless the profile still has this token.
    pub(crate) token: i64,
    #[serde(with = "serde_bytes")]
    pub(crate) data: Vec<u8>,
    /// The letters that this snapshot has taken in, to delete with it.
    pub(crate) applied: Vec<i64>,
    /// The letters that it has paid for.
    pub(crate) sent: Vec<Envelope>,
    /// Rows that have traded lead, through this, to one row. They stand or fall together.
    partner: usize,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Batch {
    /// Counts up on each server. The database keeps the last, so a retry is never applied twice.
    pub(crate) number: i64,
    pub(crate) rows: Vec<Row>,
    /// Letters that no profile pays for.
    pub(crate) letters: Vec<Envelope>,
    #[serde(skip)]
    places: HashMap<PlayerId, usize>,
}

impl Batch {
    pub(crate) fn numbered(number: i64) -> Self {
        Self { number, ..Self::default() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.letters.is_empty()
    }

    pub(crate) fn holds(&self, player: &PlayerId) -> bool {
        self.places.contains_key(player)
    }

    pub(crate) fn envelopes(&self) -> impl Iterator<Item = &Envelope> {
        self.rows.iter().flat_map(|row| &row.sent).chain(&self.letters)
    }

    pub(crate) fn applied(&self) -> impl Iterator<Item = i64> {
        self.rows.iter().flat_map(|row| row.applied.iter().copied())
    }

    /// Puts in a snapshot, over any earlier one of that player, and gives its place.
    pub(crate) fn put(&mut self, player: &PlayerId, token: i64, data: Vec<u8>) -> usize {
        let place = *self.places.entry(player.clone()).or_insert(self.rows.len());
        match self.rows.get_mut(place) {
            Some(row) => row.data = data,
            None => self.rows.push(Row {
                player: player.clone(),
                token,
                data,
                applied: Vec::new(),
                sent: Vec::new(),
                partner: place,
            }),
        }
        place
    }

    pub(crate) fn link(&mut self, a: usize, b: usize) {
        let (a, b) = (self.leader(a), self.leader(b));
        self.rows[a].partner = b;
    }

    /// Removes the rows of `lost` and of all who traded with them, and adds those players to `lost`.
    pub(crate) fn forsake(&mut self, lost: &mut BTreeSet<PlayerId>) {
        let leaders: Vec<_> = (0..self.rows.len()).map(|place| self.leader(place)).collect();
        let rows = std::mem::take(&mut self.rows).into_iter().zip(leaders).collect::<Vec<_>>();
        let doomed: BTreeSet<_> =
            rows.iter().filter(|(row, _)| lost.contains(&row.player)).map(|&(_, leader)| leader).collect();
        let mut new_leaders = HashMap::new();
        self.places.clear();
        for (row, leader) in rows {
            if doomed.contains(&leader) {
                lost.insert(row.player);
            } else {
                self.places.insert(row.player.clone(), self.rows.len());
                self.rows.push(Row { partner: *new_leaders.entry(leader).or_insert(self.rows.len()), ..row });
            }
        }
    }

    /// Whether every link points at a row, as it may not in a damaged file.
    pub(crate) fn is_sound(&self) -> bool {
        self.rows.iter().all(|row| row.partner < self.rows.len())
    }

    fn leader(&mut self, mut place: usize) -> usize {
        while self.rows[place].partner != place {
            let next = self.rows[self.rows[place].partner].partner;
            self.rows[place].partner = next;
            place = next;
        }
        place
    }
}
