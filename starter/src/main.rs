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

fn game(data: DataDriver) -> KernelBuilder {
    let game = Kernel::builder().service(data).service(decks::DeckService).service(lobby::LobbyService::default());
    game.service(duels::DuelService).service(trades::TradeService)
}

fn main() -> ServiceResult {
    let bridge = facts::bridge().guests().page("/", include_str!("../web/index.html"));
    let bridge = bridge.page("/main.js", include_str!("../web/main.js"));
    let mut kernel = game(DataDriver::default()).service(bridge).service(Inspector::default()).boot()?;
    kernel.service().and_then(Bridge::address).inspect(|address| println!("Play at http://{address}/"));
    kernel.service().and_then(Inspector::address).inspect(|address| println!("Inspect at http://{address}/"));
    Ok(kernel.run()?)
}
