//! A kernel whose clients are in memory, with each tick timed.

use std::num::NonZeroU16;
use std::time::Instant;

use playkernel::Config;
use playkernel::ext::Infrastructure;
use playkernel::prelude::*;
use playkernel_bridge::feed::take_frames;
use playkernel_bridge::prelude::*;
use playkernel_state::prelude::*;

use crate::rounds::Tally;

pub fn config() -> Config {
    Config { tick_rate: const { NonZeroU16::new(20).unwrap() }, ..Config::default() }
}

pub fn viewer(number: usize) -> PlayerId {
    format!("player{number}").into()
}

pub struct Rig {
    game: TestKernel,
    state: State,
    sessions: Vec<SessionId>,
    pub players: Vec<PlayerId>,
    /// All that the first viewer has been sent.
    pub frames: Vec<Vec<u8>>,
    pub tally: Tally,
}

impl Rig {
    /// Its state is the whole server's.
    pub fn on_server(viewers: usize, warm_up: usize) -> ServiceResult<Self> {
        let bridge = Bridge::default().in_memory();
        let mut game =
            TestKernel::boot(Kernel::builder().section(config()).service(bridge).service(Replication::default()))?;
        // A test kernel's record of every fact is no part of a server's work.
        game.probe(|cx| cx.stop_observing());
        let players: Vec<PlayerId> = (0..viewers).map(viewer).collect();
        let mut sessions = Vec::new();
        for player in &players {
            sessions.push(game.join(player.clone())?);
        }
        let state = game.probe(|cx| cx.server_state())?;
        Ok(Self { game, state, sessions, players, frames: Vec::new(), tally: Tally::new(viewers, warm_up) })
    }

    /// Its state is that of a room, which all the viewers are in.
    pub fn in_room(viewers: usize, warm_up: usize) -> ServiceResult<Self> {
        let mut rig = Self::on_server(viewers, warm_up)?;
        let room = rig.game.create_scope()?;
        for &session in &rig.sessions {
            rig.game.scopes().join(room, session)?;
        }
        rig.state = rig.game.probe(|cx| cx.state(room))?;
        Ok(rig)
    }

    /// Lets each viewer see even the entities that have a position, as `arena`'s do.
    pub fn show_everything(&self) {
        for player in &self.players {
            self.state.sight(player, [0.0, 0.0], f32::MAX);
        }
    }

    /// Times `hand_over` and the kernel's whole tick, which ends with each client holding its frame.
    pub fn tick(&mut self, hand_over: impl FnOnce(&State, &[PlayerId])) -> ServiceResult {
        let now = self.game.now() + config().step();
        let start = Instant::now();
        hand_over(&self.state, &self.players);
        self.game.tick(now);
        let time = start.elapsed();

        let mut bytes = 0;
        for &session in &self.sessions {
            let frames = take_frames(&mut self.game, session)?;
            bytes += frames.iter().map(Vec::len).sum::<usize>();
            if session == self.sessions[0] {
                self.frames.extend(frames);
            }
        }
        self.tally.add(bytes, time);
        Ok(())
    }
}
