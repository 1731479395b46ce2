//! Keeps each player's totals across their sessions.

use std::collections::BTreeMap;

use playkernel::prelude::*;
use playkernel_data::prelude::*;
use serde::{Deserialize, Serialize};

use crate::facts::{Death, Kill, QuestDone};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, Part)]
#[part("totals")]
pub struct Totals {
    pub sessions: u64,
    pub kills: u64,
    pub deaths: u64,
    pub quests: u64,
}

/// A live session's totals. It is a type of its own, since a saved part cannot also be scratch data.
#[derive(Default)]
struct Running(Totals);

/// The totals of this run's ended sessions. A live session carries its player's along.
#[derive(Default)]
pub struct StandingsService {
    pub totals: BTreeMap<PlayerId, Totals>,
}

impl StandingsService {
    fn check_in(&mut self, io: &mut Io, start: &SessionStart) -> ServiceResult {
        let mut totals = self.totals.get(&start.player).copied().unwrap_or_default();
        totals.sessions += 1;
        io.sessions.get::<Running>(start.session)?.0 = totals;
        Ok(())
    }

    fn check_out(&mut self, io: &mut Io, end: &SessionEnd) -> ServiceResult {
        let totals = io.sessions.get::<Running>(end.session)?.0;
        self.totals.insert(end.player.clone(), totals);
        Ok(())
    }

    fn count_kill(&mut self, io: &mut Io, kill: &Kill) -> ServiceResult {
        io.sessions.get::<Running>(kill.killer)?.0.kills += 1;
        Ok(())
    }

    fn count_death(&mut self, io: &mut Io, death: &Death) -> ServiceResult {
        io.sessions.get::<Running>(death.0)?.0.deaths += 1;
        Ok(())
    }

    fn count_quest(&mut self, io: &mut Io, done: &QuestDone) -> ServiceResult {
        io.sessions.get::<Running>(done.player)?.0.quests += 1;
        Ok(())
    }
}

impl Service for StandingsService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on_reached(Self::check_in);
        cx.on(Self::check_out);
        cx.on(Self::count_kill);
        cx.on(Self::count_death);
        cx.on(Self::count_quest);
        Ok(())
    }
}

/// Keeps the totals in each player's saved profile, so that they last across runs.
pub struct CareerService;

impl CareerService {
    fn count_session(&mut self, io: &mut Io, loaded: &ProfileLoaded) -> ServiceResult {
        io.sessions.part_mut::<Totals>(loaded.session)?.sessions += 1;
        Ok(())
    }

    fn count_kill(&mut self, io: &mut Io, kill: &Kill) -> ServiceResult {
        io.sessions.part_mut::<Totals>(kill.killer)?.kills += 1;
        Ok(())
    }

    fn count_death(&mut self, io: &mut Io, death: &Death) -> ServiceResult {
        io.sessions.part_mut::<Totals>(death.0)?.deaths += 1;
        Ok(())
    }

    fn count_quest(&mut self, io: &mut Io, done: &QuestDone) -> ServiceResult {
        io.sessions.part_mut::<Totals>(done.player)?.quests += 1;
        Ok(())
    }
}

impl Service for CareerService {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.declare::<Totals>()?;
        cx.on_reached(Self::count_session);
        cx.on(Self::count_kill);
        cx.on(Self::count_death);
        cx.on(Self::count_quest);
        Ok(())
    }
}
