//! Boards, as they are stored: one for each period.

use std::collections::BTreeSet;

use playkernel::{PlayerId, UtcTime};
use serde::{Deserialize, Serialize};

use super::bans::now;
use super::export::{millis, time};
use super::{Admin, AdminError, PAGE};
use crate::entry::{Change, Entry, EntryWrite, note};
use crate::store::{EntryQuery, StoreResult};
use crate::{Board, Ranking, Standing};

/// Which scores are the better ones. Only the game's code says, so a tool has to be told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// As with points.
    HighestFirst,
    /// As with lap times.
    LowestFirst,
}

/// A player's score in one period of one board.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Score {
    /// The board and its period, as [`Admin::boards`] names them.
    pub board: String,
    /// Their score.
    pub points: i64,
    /// When they reached it. Of equal scores, the earlier is ahead.
    pub at: UtcTime,
    /// The text that is shown beside it.
    pub label: String,
}

impl Score {
    pub(super) fn from_entry(board: String, entry: &Entry) -> Self {
        Self { board, points: entry.number, at: time(entry.at), label: entry.note.to_string() }
    }

    pub(super) fn writes(scores: Vec<Self>, player: &PlayerId) -> Result<Vec<EntryWrite>, AdminError> {
        let mut boards = BTreeSet::new();
        let mut writes = Vec::new();
        for Self { board, points, at, label } in scores {
            if !could_be_a_board(&board) || !boards.insert(board.clone()) {
                return Err(AdminError::BadBoard(board));
            }
            let entry = Entry { player: player.clone(), number: points, at: millis(at), note: note("label", &label)? };
            writes.push(EntryWrite::set(board, entry));
        }
        Ok(writes)
    }
}

impl Admin {
    /// The name of each period of each board that has a score, in order, such as `kills@week-2030-01-07` or `lap`.
    pub fn boards(&self) -> Result<Vec<String>, AdminError> {
        let mut lists = self.wait(self.store.lists())?;
        lists.retain(|list| could_be_a_board(list));
        Ok(lists)
    }

    /// The whole of one of the [`boards`](Admin::boards), ranked as the servers rank it. Any other name has no rows.
    pub fn board(&self, name: &str, order: Order) -> Result<Vec<Standing>, AdminError> {
        if !could_be_a_board(name) {
            return Ok(Vec::new());
        }
        let board = match order {
            Order::HighestFirst => Board::best(""),
            Order::LowestFirst => Board::best("").lowest_first(),
        };
        let ranking = Ranking::new(board, UtcTime::default());
        self.read_list(name, |changes| ranking.change(&changes))?;
        Ok(ranking.top(usize::MAX))
    }

    /// Those of the [`boards`](Admin::boards) that `name` can mean: itself, or else a board's present period.
    pub fn boards_called(&self, name: &str) -> Result<Vec<String>, AdminError> {
        let mut boards = self.boards()?;
        if boards.iter().any(|board| board == name) {
            return Ok(vec![name.to_owned()]);
        }
        let present = Board::present_lists(name, now());
        boards.retain(|board| present.contains(board));
        Ok(boards)
    }

    /// Gives each page of a list to `take`. An entry that changes meanwhile comes again on a later page.
    pub(super) fn read_list(&self, name: &str, mut take: impl FnMut(Vec<Change>)) -> StoreResult<()> {
        let mut query = EntryQuery::whole(name.to_owned());
        loop {
            let changes = self.wait(self.store.entries(query.clone(), PAGE))?;
            let is_last_page = changes.len() < PAGE;
            if let Some(last) = changes.last() {
                query.after = (last.stamp, last.digest);
            }
            take(changes);
            if is_last_page {
                return Ok(());
            }
        }
    }
}

/// The names of the other lists begin with `@`.
fn could_be_a_board(list: &str) -> bool {
    PlayerId::from(list).is_valid() && !list.starts_with('@')
}
