//! Keeps each player's totals across their sessions.

use std::collections::BTreeMap;

use playkernel::Sessions;
use playkernel::prelude::*;
use playkernel_data::prelude::*;
use serde::{Deserialize, Serialize};

use crate::facts::{Death, Kill, QuestDone};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    pub sessions: u64,
    pub kills: u64,
    pub deaths: u64,
    pub quests: u64,
}

impl Part for Totals {
    const NAME: &'static str = "totals";
}

/// The totals of this run's ended sessions. A live session carries its player's along.
#[derive(Default)]
pub struct StandingsService {
    pub totals: BTreeMap<PlayerId, Totals>,
}

impl StandingsService {
    fn check_in(&mut self, io: &mut Io, start: &SessionStart) -> ServiceResult {
        let so_far = self.totals.get(&start.player).copied().unwrap_or_default();
        *io.sessions.get(start.session)? = Totals { sessions: so_far.sessions + 1, ..so_far };
        Ok(())
    }

    fn check_out(&mut self, io: &mut Io, end: &SessionEnd) -> ServiceResult {
        self.totals.insert(end.player.clone(), *io.sessions.get(end.session)?);
        Ok(())
    }
}

impl Service for StandingsService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on_reached(Self::check_in);
        cx.on(Self::check_out);
        count(cx, |sessions, session| Ok(sessions.get(session)?));
        Ok(())
    }
}

/// The same totals, in each player's saved profile.
pub struct CareerService;

impl Service for CareerService {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.declare::<Totals>()?;
        cx.on_reached(|_, io, loaded: &ProfileLoaded| {
            io.sessions.part_mut::<Totals>(loaded.session)?.sessions += 1;
            Ok(())
        });
        count(cx, |sessions, session| Ok(sessions.part_mut(session)?));
        Ok(())
    }
}

fn count<S: Service>(cx: &mut Cx<S>, totals: fn(&mut Sessions, SessionId) -> ServiceResult<&mut Totals>) {
    cx.on(move |_, io, kill: &Kill| totals(io.sessions, kill.killer).map(|totals| totals.kills += 1));
    cx.on(move |_, io, death: &Death| totals(io.sessions, death.0).map(|totals| totals.deaths += 1));
    cx.on(move |_, io, done: &QuestDone| totals(io.sessions, done.player).map(|totals| totals.quests += 1));
}
