//! Sets a scene in a match.

use std::time::Duration;

use arena::TICK;
use arena::entities::{Coin, Fighter};
use arena::facts::Steer;
use arena::room::{Match, SEATS};
use playkernel::prelude::*;
use playkernel_bridge::prelude::*;
use playkernel_state::prelude::*;

/// A match that is full of players who stand still, so that no bot gets in the way.
pub struct Stage {
    pub game: TestKernel,
    /// By seat.
    pub sessions: Vec<SessionId>,
    room: ScopeId,
}

impl Stage {
    /// Everyone begins in the far corner, with no shield, and the coins are in another.
    pub fn new() -> ServiceResult<Self> {
        let mut game = arena::test_kernel()?;
        let mut sessions = Vec::new();
        for seat in 0..SEATS {
            sessions.push(game.join(format!("player {seat}"))?);
        }
        let room = game.scopes().room_of::<Match>(sessions[0]).ok_or("nobody is seated")?;
        let mut stage = Self { game, sessions, room };
        stage.tick(1);
        for coin in stage.room().coins.values_mut() {
            *coin = Coin { x: 50.0, y: 1350.0 };
        }
        for seat in 0..SEATS {
            stage.place(seat, 1950.0, 1350.0);
            stage.room().contenders[seat].shielded_until = Duration::ZERO;
        }
        stage.tick(1);
        Ok(stage)
    }

    pub fn room(&mut self) -> &mut Match {
        self.game.scopes().room::<Match>(self.room).expect("the match goes on")
    }

    pub fn place(&mut self, seat: usize, x: f64, y: f64) {
        let fighter = &mut self.room().contenders[seat].fighter;
        fighter.x = x;
        fighter.y = y;
    }

    pub fn tick(&mut self, count: u32) {
        self.game.advance(TICK * count);
    }

    /// Sends one input, and plays the tick that applies it.
    pub fn steer(&mut self, seat: usize, steer: Steer) -> ServiceResult {
        self.game.intend(self.sessions[seat], steer)?;
        self.tick(1);
        Ok(())
    }

    /// A player's own fighter, as their client has it.
    pub fn fighter(&mut self, seat: usize) -> ServiceResult<Fighter> {
        let fighters = self.game.mirror::<Fighter>(self.sessions[seat])?;
        Ok(fighters[&(seat as u64)].clone())
    }

    /// The ids of each `T` that a player's client has.
    pub fn seen_by<T: Replicate>(&mut self, seat: usize) -> ServiceResult<Vec<u64>> {
        Ok(self.game.mirror::<T>(self.sessions[seat])?.into_keys().collect())
    }
}

pub fn walk(x: f64, y: f64) -> Steer {
    Steer { x, y, ..Steer::default() }
}

pub fn fire_east() -> Steer {
    Steer { fire: true, ..Steer::default() }
}
