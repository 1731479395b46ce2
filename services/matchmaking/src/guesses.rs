//! Limits how many wrong invite codes a player may try. The count follows the player, so a new login does not clear it.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use playkernel::PlayerId;

const PER_PLAYER: usize = 5;
const WINDOW: Duration = Duration::from_secs(60);
/// Past this many in one window, the oldest are forgotten early. To refuse everyone would reward the flood.
const MOST_REMEMBERED: usize = 100_000;

#[derive(Default)]
pub(crate) struct Guesses {
    /// Oldest first.
    recent: VecDeque<(Duration, PlayerId)>,
    counts: HashMap<PlayerId, usize>,
}

impl Guesses {
    pub(crate) fn allows(&self, player: &PlayerId) -> bool {
        self.counts.get(player).is_none_or(|&count| count < PER_PLAYER)
    }

    pub(crate) fn count_wrong(&mut self, player: &PlayerId, now: Duration) {
        if self.recent.len() >= MOST_REMEMBERED {
            self.forget_oldest();
        }
        self.recent.push_back((now, player.clone()));
        *self.counts.entry(player.clone()).or_default() += 1;
    }

    pub(crate) fn expire(&mut self, now: Duration) {
        while self.recent.front().is_some_and(|(at, _)| now >= *at + WINDOW) {
            self.forget_oldest();
        }
    }

    fn forget_oldest(&mut self) {
        let Some((_, player)) = self.recent.pop_front() else { return };
        match self.counts.get_mut(&player) {
            Some(count) if *count > 1 => *count -= 1,
            _ => _ = self.counts.remove(&player),
        }
    }
}
