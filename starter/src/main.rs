//! A turn-based card game to copy and change: a lobby, duels with turn timers, trades and saved decks.

mod decks;
mod duels;
mod facts;
mod lobby;
#[cfg(test)]
mod tests;
mod trades;

use playkernel::KernelBuilder;
use playkernel::prelude::*;
use playkernel_bridge::Bridge;
use playkernel_data::DataDriver;
use playkernel_inspector::Inspector;
use playkernel_state::Replication;

/// The game itself. Tests boot it with a database and a bridge that are in memory.
fn game(data: DataDriver, bridge: Bridge) -> KernelBuilder {
    Kernel::builder()
        .service(data)
        .service(bridge)
        .service(Replication::default())
        .service(decks::DeckService)
        .service(lobby::LobbyService::default())
        .service(duels::DuelService::default())
        .service(trades::TradeService::default())
}

fn main() -> ServiceResult {
    let bridge = facts::bridge()
        .guests()
        .page("/", include_str!("../web/index.html"))
        .page("/style.css", include_str!("../web/style.css"))
        .page("/main.js", include_str!("../web/main.js"))
        .page("/dom.js", include_str!("../web/dom.js"))
        .page("/lobby.js", include_str!("../web/lobby.js"))
        .page("/duel.js", include_str!("../web/duel.js"))
        .page("/trades.js", include_str!("../web/trades.js"));
    let mut kernel = game(DataDriver::default(), bridge).service(Inspector::default()).boot()?;
    if let Some(address) = kernel.service().and_then(Bridge::address) {
        println!("Play at http://{address}/");
    }
    if let Some(address) = kernel.service().and_then(Inspector::address) {
        println!("Inspect at http://{address}/");
    }
    kernel.run()?;
    Ok(())
}
