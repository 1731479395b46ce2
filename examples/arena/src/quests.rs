//! Goals for one visit.

use playkernel::prelude::*;

use crate::facts::{Deed, Feat, QuestProgress, Seat};

type Quest = (&'static str, u32, fn(Deed) -> bool);

const QUESTS: [Quest; 4] = [
    ("Score a kill", 1, |deed| matches!(deed, Deed::Kill(_))),
    ("Collect coins", 10, |deed| deed == Deed::Coin),
    ("Go on a rampage", 10, |deed| matches!(deed, Deed::Kill(_))),
    ("Win a round", 1, |deed| deed == Deed::Win),
];

#[derive(Default)]
struct Done([u32; QUESTS.len()]);

pub struct QuestService;

impl QuestService {
    fn count(&mut self, io: &mut Io, feat: &Feat) -> ServiceResult {
        let Some(session) = feat.session else { return Ok(()) };
        for ((quest, goal, counts), done) in QUESTS.into_iter().zip(&mut io.sessions.get::<Done>(session)?.0) {
            if *done < goal && counts(feat.deed) {
                *done += 1;
                io.out.post_remote(QuestProgress { session, quest, done: *done, goal });
            }
        }
        Ok(())
    }
}

impl Service for QuestService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(Self::count);
        cx.on(|_, io, &Seat { session, .. }: &Seat| {
            QUESTS
                .into_iter()
                .for_each(|(quest, goal, _)| io.out.post_remote(QuestProgress { session, quest, done: 0, goal }));
        });
        Ok(())
    }
}
