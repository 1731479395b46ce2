//! A real-time game in the browser: matches of eight behind cover, with bots, parties, quests and saved careers.
//!
//! Start with [`game`]. A match is a [room](room::Match), and a page sees it as [replicated state](entities).
//! A test or a benchmark boots it with [`test_kernel`], and each player who joins is given a match full of bots.

// This is a library only for the sake of its tests and benchmarks, so a field whose name says it all has no doc.
#![allow(missing_docs)]

pub mod bots;
mod careers;
mod chat;
mod doors;
pub mod entities;
pub mod facts;
mod lobby;
pub mod map;
mod matches;
pub mod movement;
mod page;
mod quests;
pub mod room;
mod rules;
mod shots;
mod views;
mod weekly;

use std::num::NonZeroU16;
use std::time::Duration;

pub use doors::DoorService;
pub use page::with_page;
use playkernel::prelude::*;
use playkernel::{Config, KernelBuilder};
use playkernel_data::DataDriver;
use playkernel_state::Replication;

const TICK_RATE: NonZeroU16 = NonZeroU16::new(30).unwrap();
/// The time from one tick to the next. It is rounded up, so that a test which advances by it always plays one.
pub const TICK: Duration = Duration::from_nanos(1_000_000_000_u64.div_ceil(TICK_RATE.get() as u64));

/// The game itself. Add a bridge from [`facts::network`] to boot it.
pub fn game(data: DataDriver) -> KernelBuilder {
    Kernel::builder()
        .section(Config { tick_rate: TICK_RATE, max_sessions: 512, ..Config::default() })
        .service(data)
        .service(Replication::default())
        .service(lobby::matchmaking())
        .service(lobby::LobbyService)
        .service(matches::MatchService)
        // Tick handlers run in this order: bots decide, the rules are applied, and players are shown the result.
        .service(bots::BotService)
        .service(rules::RuleService)
        .service(views::ViewService)
        .service(quests::QuestService)
        .service(careers::CareerService)
        .service(weekly::leaderboards())
        .service(weekly::WeeklyService)
        .service(chat::ChatService)
}

/// The whole game, with its clients and its database in memory.
pub fn test_kernel() -> ServiceResult<TestKernel> {
    let bridge = facts::network().into_service().in_memory();
    Ok(TestKernel::boot(game(DataDriver::in_memory()).service(bridge))?)
}

/// The page's types, which are kept in `web/game.d.ts`.
pub fn typescript() -> ServiceResult<String> {
    Ok(format!("{}\n{}", facts::network().typescript()?, playkernel_state::typescript()))
}
