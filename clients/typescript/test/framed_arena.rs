//! The real `arena`, with one more fact: a numbered frame in each tick, by which a test sees one missed or repeated.

use std::collections::BTreeMap;

use arena::room::{Match, matches};
use playkernel::prelude::*;
use playkernel_bridge::Bridge;
use playkernel_data::DataDriver;

#[derive(Debug, serde::Serialize, Topic)]
#[topic("Test.Frame")]
struct Frame {
    number: u32,
    /// Where each player's fighter is, for a client that reads no replicated state.
    places: BTreeMap<String, [f64; 2]>,
}

#[derive(Default)]
struct Frames {
    number: u32,
}

impl Frames {
    fn show(&mut self, io: &mut Io, _: &Tick) -> ServiceResult {
        let mut places = BTreeMap::new();
        for room in matches(io) {
            for contender in &io.scopes.room::<Match>(room)?.contenders {
                if let Some(player) = &contender.fighter.player {
                    places.insert(player.to_string(), [contender.fighter.x, contender.fighter.y]);
                }
            }
        }
        self.number += 1;
        io.out.post_remote(Frame { number: self.number, places });
        Ok(())
    }
}

impl Service for Frames {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on_tick(Self::show);
        Ok(())
    }
}

fn main() -> ServiceResult {
    let bridge = arena::facts::network().into_service().guests().forward::<Frame>();
    let mut kernel = arena::game(DataDriver::default()).service(bridge).service(Frames::default()).boot()?;
    let address = kernel.service().and_then(Bridge::address).ok_or("the bridge is not listening")?;
    println!("{address}");
    kernel.run()?;
    Ok(())
}
