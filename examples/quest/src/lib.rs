//! A match, told to four services that share only the types in [`facts`].
#![allow(missing_docs, reason = "this library is only for the example's own program and tests")]

pub mod analytics;
pub mod combat;
pub mod facts;
pub mod log;
pub mod quests;
pub mod standings;

use playkernel::{Kernel, KernelBuilder};

/// The game, ready to boot.
pub fn game(quests: Vec<quests::Quest>) -> KernelBuilder {
    Kernel::builder()
        .service(combat::CombatService)
        .service(quests::QuestService::new(quests))
        .service(analytics::AnalyticsService::default())
        .service(standings::StandingsService::default())
}
