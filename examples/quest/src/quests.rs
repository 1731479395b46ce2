//! Counts kills towards quests.

use std::num::NonZeroU32;
use std::rc::Rc;

use playkernel::files::{FileError, parse_ron};
use playkernel::prelude::*;
use serde::Deserialize;

use crate::facts::{Kill, QuestDone};

/// So many kills in one session, with one weapon or with any.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Quest {
    name: Rc<str>,
    kills: NonZeroU32,
    weapon: Option<Rc<str>>,
}

impl Quest {
    fn counts(&self, kill: &Kill) -> bool {
        self.weapon.as_ref().is_none_or(|weapon| *weapon == kill.weapon)
    }
}

/// The quests of `quests.ron`.
pub fn standard() -> Result<Vec<Quest>, FileError> {
    parse_ron("quests.ron", include_str!("../quests.ron"))
}

/// A session's kills towards each quest.
#[derive(Default)]
struct KillsByQuest(Vec<u64>);

pub struct QuestService {
    quests: Vec<Quest>,
}

impl QuestService {
    pub fn new(quests: Vec<Quest>) -> Self {
        Self { quests }
    }

    fn count_kill(&mut self, io: &mut Io, kill: &Kill) -> ServiceResult {
        let progress = &mut io.sessions.get::<KillsByQuest>(kill.killer)?.0;
        progress.resize(self.quests.len(), 0);
        for (quest, kills) in self.quests.iter().zip(progress) {
            if !quest.counts(kill) {
                continue;
            }
            *kills += 1;
            if *kills == u64::from(quest.kills.get()) {
                io.out.post(QuestDone { player: kill.killer, quest: quest.name.clone() });
            }
        }
        Ok(())
    }
}

impl Service for QuestService {
    fn specs() -> Vec<Spec> {
        specs![a_quest_finishes_once_and_only_with_its_weapon]
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(Self::count_kill);
        Ok(())
    }
}

fn a_quest_finishes_once_and_only_with_its_weapon() -> ServiceResult {
    let quest = Quest { name: "Archer".into(), kills: NonZeroU32::MIN, weapon: Some("bow".into()) };
    let mut game = TestKernel::of(QuestService::new(vec![quest]))?;
    let killer = game.start_session("red")?;
    let victim = game.start_session("blue")?;
    for (weapon, finished) in [("axe", 0), ("bow", 1), ("bow", 1)] {
        game.publish(&Kill { killer, victim, weapon: weapon.into() });
        ensure_eq!(game.count::<QuestDone>(), finished);
    }
    game.finish()
}
