//! Goals for one visit.

use playkernel::prelude::*;

use crate::facts::{Deed, Feat, QuestProgress, Seat};

struct Quest {
    name: &'static str,
    goal: u32,
    /// Whether a deed is a step towards the goal.
    counts: fn(Deed) -> bool,
}

const QUESTS: [Quest; 4] = [
    Quest { name: "Score a kill", goal: 1, counts: |deed| matches!(deed, Deed::Kill(_)) },
    Quest { name: "Collect coins", goal: 10, counts: |deed| deed == Deed::Coin },
    Quest { name: "Go on a rampage", goal: 10, counts: |deed| matches!(deed, Deed::Kill(_)) },
    Quest { name: "Win a round", goal: 1, counts: |deed| deed == Deed::Win },
];

/// A player's steps in each quest, kept in their session's data.
#[derive(Default)]
struct Steps([u32; QUESTS.len()]);

pub struct QuestService;

impl QuestService {
    fn hand_out(&mut self, io: &mut Io, seat: &Seat) {
        for quest in &QUESTS {
            io.out.post_remote(QuestProgress { session: seat.session, quest: quest.name, done: 0, goal: quest.goal });
        }
    }

    fn count(&mut self, io: &mut Io, feat: &Feat) -> ServiceResult {
        let Some(session) = feat.session else { return Ok(()) };
        let steps = io.sessions.get::<Steps>(session)?;
        for (quest, done) in QUESTS.iter().zip(&mut steps.0) {
            if *done < quest.goal && (quest.counts)(feat.deed) {
                *done += 1;
                io.out.post_remote(QuestProgress { session, quest: quest.name, done: *done, goal: quest.goal });
            }
        }
        Ok(())
    }
}

impl Service for QuestService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(Self::count);
        cx.on(Self::hand_out);
        Ok(())
    }
}
