//! Large state in which one thing changes in a tick. The same things change at every scale.

use playkernel::prelude::*;
use playkernel_state::prelude::*;

use crate::entities::decode;
use crate::rig::Rig;
use crate::rounds::Measurement;
use crate::scenes::{TICKS, WARM_UP};

const PLAYERS: usize = 500;
const ITEMS: usize = 1000;

#[derive(Debug, PartialEq, Replicate)]
#[replicate("Purse", private)]
struct Purse {
    #[player]
    player: PlayerId,
    gold: u32,
}

#[derive(Debug, PartialEq, Replicate)]
struct Offer {
    item: u16,
    price: u32,
}

#[derive(Debug, PartialEq, Replicate)]
#[replicate("Market")]
struct Market {
    offers: Vec<Offer>,
}

/// The server's state has a purse for each player, which only they see.
pub fn purses(scale: usize) -> ServiceResult<Measurement> {
    let mut rig = Rig::on_server(PLAYERS * scale, WARM_UP)?;
    let mut purses: Vec<_> = rig.players.iter().map(|player| Purse { player: player.clone(), gold: 0 }).collect();
    rig.tick(|state, _| state.sync(purses.iter().enumerate()))?;
    // Counting down ends on the viewer whose frames are checked.
    for number in (0..TICKS).rev() {
        let owner = number * 7 % PLAYERS;
        purses[owner].gold += 25;
        rig.tick(|state, _| state.set(owner, &purses[owner]))?;
    }
    let decoded = decode(&rig.frames)?.all::<Purse>()?;
    ensure!(decoded.values().eq(&purses[..1]), "a client has {decoded:?} in place of its own purse");
    Ok(rig.tally.mean())
}

/// Four players see one entity, which holds a long list.
pub fn market(scale: usize) -> ServiceResult<Measurement> {
    let mut rig = Rig::in_room(4, WARM_UP)?;
    let mut dice = fastrand::Rng::with_seed(0);
    let mut market =
        Market { offers: (0..ITEMS * scale).map(|item| Offer { item: item as u16, price: 100 }).collect() };
    for _ in 0..TICKS {
        market.offers[dice.usize(..ITEMS)].price += dice.u32(1..50);
        rig.tick(|state, _| state.set(0, &market))?;
    }
    ensure!(decode(&rig.frames)?.get(0)? == Some(market), "a client's list is not the server's");
    Ok(rig.tally.mean())
}
