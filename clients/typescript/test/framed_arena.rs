//! The real `arena`, with one more fact: a numbered frame in each tick, by which a test sees one missed or repeated.
//! It also lets a test set a scene.

use std::collections::BTreeMap;
use std::time::Duration;

use arena::entities::Coin;
use arena::room::{Match, matches};
use playkernel::prelude::*;
use playkernel_bridge::prelude::*;
use playkernel_data::DataDriver;

#[derive(Debug, serde::Serialize, Topic)]
#[topic("Test.Frame")]
struct Frame {
    number: u32,
    /// Where each player's fighter is, for a client that reads no replicated state.
    places: BTreeMap<String, [f64; 2]>,
}

/// Puts the sender's fighter there, with no shield and no coins about, and keeps the round from ending.
#[derive(Debug, serde::Serialize, serde::Deserialize, Query)]
#[query("Test.Place", answer = ())]
struct Place(f64, f64);

#[derive(Debug, serde::Serialize, serde::Deserialize, Command)]
#[command("Test.EndRound")]
struct EndRound;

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

    fn place(&mut self, io: &mut Io, place: &Intent<Place>) -> ServiceResult {
        let now = io.now();
        let seat = io.scopes.seat_of::<Match>(place.session).ok_or("they have no seat")?;
        let number = seat.number;
        let room = seat.room;
        let game = io.scopes.room::<Match>(room)?;
        game.ends_at = now + Duration::from_secs(600);
        for coin in game.coins.values_mut() {
            *coin = Coin { x: 1000.0, y: 1390.0 };
        }
        let contender = &mut game.contenders[number];
        contender.fighter.x = place.body.0;
        contender.fighter.y = place.body.1;
        contender.shielded_until = now;
        Ok(())
    }

    fn end_round(&mut self, io: &mut Io, end: &Intent<EndRound>) -> ServiceResult {
        let room = io.scopes.room_of::<Match>(end.session).ok_or("they have no seat")?;
        io.scopes.room::<Match>(room)?.ends_at = Duration::ZERO;
        Ok(())
    }
}

impl Service for Frames {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on_tick(Self::show);
        cx.on_query(Self::place);
        cx.on_intent(Self::end_round);
        Ok(())
    }
}

fn main() -> ServiceResult {
    let bridge = arena::with_page(arena::facts::network().into_service().guests());
    let bridge = bridge.forward_public::<Frame>().query::<Place>().intent::<EndRound>();
    let mut kernel = arena::game(DataDriver::default()).service(bridge).service(Frames::default()).boot()?;
    let address = kernel.service().and_then(Bridge::address).ok_or("the bridge is not listening")?;
    println!("{address}");
    kernel.run()?;
    Ok(())
}
