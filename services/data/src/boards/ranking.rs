//! One period of one board, ranked in memory.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use playkernel::{PlayerId, UtcTime};
use serde::{Deserialize, Serialize};

use super::Board;
use crate::entry::{Change, Digest};
use crate::round::ListPage;

/// Freeing more entries than this would hold up a tick, so another thread does it.
const LARGE: usize = 10_000;
/// A change shifts half of a node, and a split counts every node again. This suits a board of a million.
const ROWS_PER_NODE: usize = 256;

/// A player's row on a board.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Standing {
    /// Their place, from 1. No two players share one: of equal scores, the earlier is ahead.
    pub rank: u32,
    /// Who they are.
    pub player: PlayerId,
    /// Their score.
    pub score: i64,
    /// The text that came with their latest score, such as their name.
    pub label: String,
}

/// It sorts the best first, and the same on every server.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    sort_key: i64,
    at: i64,
    digest: Digest,
}

struct Table {
    rows: indexset::BTreeMap<Place, (PlayerId, Arc<str>)>,
    /// Each player's sort key and time. A hash map would stop a tick to grow.
    scores: BTreeMap<Digest, (i64, i64)>,
}

impl Default for Table {
    fn default() -> Self {
        Self { rows: indexset::BTreeMap::with_maximum_node_size(ROWS_PER_NODE), scores: BTreeMap::new() }
    }
}

/// The scores of one period of a board, from [`Boards::board`](crate::Boards::board). Reading it never waits.
#[derive(Clone)]
pub struct Ranking {
    board: Board,
    start: UtcTime,
    table: Rc<RefCell<Table>>,
}

impl Ranking {
    pub(crate) fn new(board: Board, start: UtcTime) -> Self {
        Self { board, start, table: Rc::default() }
    }

    /// When its period begins and ends, or `None` for a board that is never reset.
    pub fn period(&self) -> Option<Range<UtcTime>> {
        let length = self.board.period();
        if length.is_zero() { None } else { Some(self.start..self.start + length) }
    }

    /// How many players have a score.
    pub fn len(&self) -> usize {
        self.table.borrow().rows.len()
    }

    /// Whether nobody has a score.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The best `count` players.
    pub fn top(&self, count: usize) -> Vec<Standing> {
        self.starting_at(1, count)
    }

    /// Up to `count` players, beginning with the one who has this rank.
    pub fn starting_at(&self, rank: u32, count: usize) -> Vec<Standing> {
        let rows = &self.table.borrow().rows;
        let first = (rank.saturating_sub(1) as usize).min(rows.len());
        let end = first.saturating_add(count).min(rows.len());
        let mut standings = Vec::with_capacity(end - first);
        for (index, (place, (player, label))) in (first..end).zip(rows.range_idx(first..end)) {
            let score = self.board.sort_key(place.sort_key);
            standings.push(Standing { rank: index as u32 + 1, player: player.clone(), score, label: (**label).into() });
        }
        standings
    }

    /// A player's row, or `None` if they have no score.
    pub fn standing(&self, player: impl AsRef<str>) -> Option<Standing> {
        self.around(player, 1).pop()
    }

    /// `count` rows with a player in their middle, or as near to it as the ends of the board allow.
    ///
    /// It is empty if they have no score.
    pub fn around(&self, player: impl AsRef<str>, count: usize) -> Vec<Standing> {
        let table = self.table.borrow();
        let digest = Digest::of(player.as_ref());
        let Some(&(sort_key, at)) = table.scores.get(&digest) else { return Vec::new() };
        let index = table.rows.rank(&Place { sort_key, at, digest });
        let first = index.saturating_sub(count / 2).min(table.rows.len().saturating_sub(count));
        self.starting_at(first as u32 + 1, count)
    }

    /// The rows of some players, such as a player's friends, best first. Each has its rank on the whole board.
    pub fn among(&self, players: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<Standing> {
        let mut standings: Vec<_> = players.into_iter().filter_map(|player| self.standing(player)).collect();
        standings.sort_by_key(|standing| standing.rank);
        standings.dedup_by_key(|standing| standing.rank);
        standings
    }

    pub(super) fn apply(&self, page: &ListPage) {
        if page.is_first {
            self.clear();
        }
        self.change(&page.changes);
    }

    pub(crate) fn change(&self, changes: &[Change]) {
        let table = &mut *self.table.borrow_mut();
        for &Change { digest, ref entry, .. } in changes {
            let old = match entry {
                Some(entry) => table.scores.insert(digest, (self.board.sort_key(entry.number), entry.at)),
                None => table.scores.remove(&digest),
            };
            if let Some((sort_key, at)) = old {
                table.rows.remove(&Place { sort_key, at, digest });
            }
            if let Some(entry) = entry {
                let place = Place { sort_key: self.board.sort_key(entry.number), at: entry.at, digest };
                table.rows.insert(place, (entry.player.clone(), entry.note.clone()));
            }
        }
    }

    pub(super) fn clear(&self) {
        let table = self.table.take();
        if table.rows.len() > LARGE {
            // If no thread can be had, the table is dropped here.
            _ = std::thread::Builder::new().spawn(move || drop(table));
        }
    }
}

impl fmt::Debug for Ranking {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`, with {} players", self.board.list(self.start), self.len())
    }
}
