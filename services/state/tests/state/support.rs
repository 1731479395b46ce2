pub use std::collections::BTreeMap;
pub use std::time::Duration;

use playkernel::Config;
pub use playkernel::prelude::*;
pub use playkernel_bridge::feed::take_frames;
pub use playkernel_bridge::prelude::*;
pub use playkernel_state::prelude::*;
pub use playkernel_state::{Change, Mirror};
use serde::{Deserialize, Serialize};

pub const STEP: Duration = Duration::from_millis(50);

#[derive(Clone, Debug, Default, PartialEq, Replicate)]
#[replicate("Walker", rewind)]
pub struct Walker {
    #[step(0.01)]
    pub x: f32,
    #[angle(steps = 360, degrees)]
    pub heading: f32,
    #[range(0..=100)]
    pub health: u8,
    #[player(public)]
    pub player: Option<PlayerId>,
    #[owner]
    pub bag: Vec<u32>,
}

pub fn walker(x: f32) -> Walker {
    Walker { x, ..Walker::default() }
}

#[derive(Clone, Debug, PartialEq, Replicate)]
#[replicate("Tree")]
pub struct Tree {
    #[position]
    #[step(0.5)]
    pub at: [f32; 2],
}

#[derive(Clone, Debug, PartialEq, Replicate)]
#[replicate("Note", private)]
pub struct Note {
    #[player]
    pub player: PlayerId,
    pub text: String,
}

#[derive(Debug, Serialize, Topic)]
#[topic("Game.Spawned")]
pub struct Spawned(pub u64);

#[derive(Clone, Debug, Serialize, Deserialize, Command)]
#[command("Game.Walk", per_second = 1000)]
pub struct Walk(pub f32);

pub fn bridge() -> Bridge {
    Bridge::default().forward::<Spawned>().intent::<Walk>()
}

pub fn builder(bridge: Bridge, replication: Replication) -> playkernel::KernelBuilder {
    let config = Config { tick_rate: 20.try_into().unwrap(), ..Config::default() };
    Kernel::builder().section(config).service(bridge).service(replication)
}

/// A kernel that ticks 20 times a second, and its server's state.
pub fn game_with(replication: Replication) -> (TestKernel, State) {
    let mut game = TestKernel::boot(builder(bridge().in_memory(), replication)).unwrap();
    let state = game.probe(|cx| cx.server_state()).unwrap();
    (game, state)
}

pub fn game() -> (TestKernel, State) {
    game_with(Replication::default())
}

pub fn player(name: &str) -> PlayerId {
    name.into()
}

/// Each event's id and change.
pub fn changes(game: &mut TestKernel, session: SessionId) -> Vec<(u64, Change)> {
    game.state_events(session).unwrap().into_iter().map(|event| (event.id, event.change)).collect()
}

/// Runs a tick, and gives what a client was sent in it.
pub fn tick(game: &mut TestKernel, session: SessionId) -> Vec<u8> {
    game.advance(STEP);
    take_frames(game, session).unwrap().concat()
}

/// Runs a tick, and has a mirror take in a client's frames with no delay.
pub fn tick_into(game: &mut TestKernel, session: SessionId, mirror: &mut Mirror) {
    game.advance(STEP);
    for frame in take_frames(game, session).unwrap() {
        mirror.apply(&frame, game.now()).unwrap();
    }
}
