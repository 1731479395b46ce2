//! Frames of replicated state, as the Rust client reads them.

use std::time::Duration;

use playkernel_state::{Mirror, Replicate};

use crate::frames;

/// The type that the first run of the state's vectors has.
#[derive(Replicate)]
#[replicate("Walker")]
struct Walker {
    #[step(0.01)]
    x: f32,
    #[angle(steps = 360, degrees)]
    heading: f32,
    health: i32,
    #[player]
    player: Option<playkernel::PlayerId>,
    #[owner]
    bag: Vec<u32>,
}

/// The input is a run of frames, since each rests on the last.
pub fn parse(bytes: &[u8]) {
    let mut mirror = Mirror::default();
    let mut now = Duration::ZERO;
    for frame in frames(bytes) {
        if mirror.apply(frame, now).is_err() {
            break;
        }
        now += Duration::from_millis(50);
    }
    _ = mirror.all::<Walker>();
    _ = mirror.smooth::<Walker>(now);
}
