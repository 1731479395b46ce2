//! Giving a player a score. It is worked out in their profile, so it can never disagree with what earned it.

use std::collections::BTreeMap;
use std::sync::Arc;

use playkernel::{PlayerId, SessionId, Sessions, UtcTime};
use serde::{Deserialize, Serialize};

use super::Board;
use crate::entry::{Entry, EntryWrite, fitted};
use crate::profile::Profile;
use crate::{DataError, Part, Transaction};

/// A player's score in the latest period of each board that they are on.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Scores(BTreeMap<String, Score>);

impl Part for Scores {
    const NAME: &'static str = "playkernel.scores";
}

#[derive(Clone, Serialize, Deserialize)]
struct Score {
    period: UtcTime,
    points: i64,
    /// When it reached those points.
    at: UtcTime,
}

/// Scores, through `io.sessions`, `cx.sessions()` or a [`Transaction`].
pub trait Scoring {
    /// Gives a player points on a board, and returns their score there. `label` is shown beside it, such as their name,
    /// and is cut to 256 bytes.
    ///
    /// The score is stored with the other changes of this turn or this transaction, and boards show it a moment later.
    ///
    /// # Errors
    ///
    /// The profile has not loaded, or the board is not known.
    fn score(&mut self, session: SessionId, board: Board, points: i64, label: &str) -> Result<i64, DataError>;

    /// Takes a player off the present period of a board, as for cheating.
    fn clear_score(&mut self, session: SessionId, board: Board) -> Result<(), DataError>;
}

/// One player, on one board, now.
struct Scorer {
    player: PlayerId,
    board: Board,
    now: UtcTime,
}

impl Scorer {
    fn new(sessions: &Sessions, session: SessionId, board: Board) -> Result<Self, DataError> {
        let profile = Profile::of(sessions, session)?;
        let pending = profile.pending.borrow();
        if !pending.boards.contains(&board) {
            return Err(DataError::UnknownBoard(board.name()));
        }
        Ok(Self { player: profile.player.clone(), board, now: (pending.utc_now)() })
    }

    /// Their score in the present period. The server that they came from may have begun the next a moment sooner.
    fn present<'a>(&self, scores: &'a Scores) -> Option<&'a Score> {
        let start = self.board.start_of(self.now);
        let score = scores.0.get(&self.board.key())?;
        (start..=start + self.board.period()).contains(&score.period).then_some(score)
    }

    fn add(self, scores: &mut Scores, points: i64, note: Arc<str>) -> Result<(i64, EntryWrite), DataError> {
        let Self { board, now, .. } = self;
        let score = match self.present(scores) {
            Some(old) => {
                let points = board.combine(old.points, points).ok_or(DataError::ScoreOverflow(board.name()))?;
                Score { period: old.period, points, at: if points == old.points { old.at } else { now } }
            }
            None => Score { period: board.start_of(now), points, at: now },
        };
        let entry = Entry { player: self.player, number: score.points, at: score.at.unix_millis() as i64, note };
        let outcome = (score.points, EntryWrite::set(board.list(score.period), entry));
        scores.0.insert(board.key(), score);
        Ok(outcome)
    }

    fn clear(self, scores: &mut Scores) -> EntryWrite {
        let period = self.present(scores).map_or(self.board.start_of(self.now), |score| score.period);
        scores.0.remove(&self.board.key());
        EntryWrite::remove(self.board.list(period), &self.player)
    }
}

impl Scoring for Sessions {
    fn score(&mut self, session: SessionId, board: Board, points: i64, label: &str) -> Result<i64, DataError> {
        let scorer = Scorer::new(self, session, board)?;
        let profile = Profile::of_mut(self, session)?;
        let (score, write) = scorer.add(profile.part_mut(session)?, points, fitted(label))?;
        profile.entries.push(write);
        Ok(score)
    }

    fn clear_score(&mut self, session: SessionId, board: Board) -> Result<(), DataError> {
        let scorer = Scorer::new(self, session, board)?;
        let profile = Profile::of_mut(self, session)?;
        let write = scorer.clear(profile.part_mut(session)?);
        profile.entries.push(write);
        Ok(())
    }
}

impl Scoring for Transaction<'_> {
    fn score(&mut self, session: SessionId, board: Board, points: i64, label: &str) -> Result<i64, DataError> {
        let scorer = Scorer::new(self.sessions(), session, board)?;
        let (score, write) = scorer.add(self.part(session)?, points, fitted(label))?;
        self.write_with_profile(session, write)?;
        Ok(score)
    }

    fn clear_score(&mut self, session: SessionId, board: Board) -> Result<(), DataError> {
        let scorer = Scorer::new(self.sessions(), session, board)?;
        let write = scorer.clear(self.part(session)?);
        self.write_with_profile(session, write)
    }
}
