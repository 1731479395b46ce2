//! Goals for each day. They are saved, so a reload neither loses one nor lets it count twice.

use std::collections::BTreeMap;

use playkernel::UtcDate;
use playkernel::prelude::*;
use playkernel_data::prelude::*;
use serde::{Deserialize, Serialize};

use crate::facts::{Deed, Feat, QuestFinished, QuestProgress, QuestRow};

struct Quest {
    name: &'static str,
    deed: Deed,
    goal: u32,
}

const QUESTS: [Quest; 4] = [
    Quest { name: "Score a kill", deed: Deed::Kill, goal: 1 },
    Quest { name: "Collect coins", deed: Deed::Coin, goal: 10 },
    Quest { name: "Go on a rampage", deed: Deed::Kill, goal: 10 },
    Quest { name: "Win a round", deed: Deed::Win, goal: 1 },
];

#[derive(Clone, Default, Serialize, Deserialize, Part)]
#[part("quests")]
struct Journal {
    day: Option<UtcDate>,
    /// By the quest's name.
    steps: BTreeMap<String, u32>,
}

pub struct QuestService;

impl QuestService {
    fn hand_out(&mut self, io: &mut Io, loaded: &ProfileLoaded) -> ServiceResult {
        turn_page(io, loaded.session)?;
        show(io, loaded.session)
    }

    fn count(&mut self, io: &mut Io, feat: &Feat) -> ServiceResult {
        turn_page(io, feat.session)?;
        let journal = io.sessions.part_mut::<Journal>(feat.session)?;
        for quest in QUESTS.iter().filter(|quest| quest.deed == feat.deed) {
            let done = journal.steps.entry(quest.name.to_owned()).or_default();
            *done += 1;
            if *done == quest.goal {
                io.out.post(QuestFinished { session: feat.session });
            }
        }
        show(io, feat.session)
    }
}

/// Starts the quests afresh on a new day. A server whose clock is behind does not turn the page back.
fn turn_page(io: &mut Io, session: SessionId) -> ServiceResult {
    let today = Some(io.utc_now().date());
    if io.sessions.part::<Journal>(session)?.day < today {
        *io.sessions.part_mut(session)? = Journal { day: today, steps: BTreeMap::new() };
    }
    Ok(())
}

fn show(io: &mut Io, session: SessionId) -> ServiceResult {
    let journal = io.sessions.part::<Journal>(session)?;
    let mut quests = Vec::new();
    for quest in &QUESTS {
        let steps = journal.steps.get(quest.name).copied().unwrap_or(0);
        quests.push(QuestRow { name: quest.name, done: steps.min(quest.goal), goal: quest.goal });
    }
    io.out.post_remote(QuestProgress { session, quests });
    Ok(())
}

impl Service for QuestService {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.declare::<Journal>()?;
        cx.on_reached(Self::hand_out);
        cx.on(Self::count);
        Ok(())
    }
}
