//! Keeps each player's totals across their sessions.

use std::collections::BTreeMap;

use playkernel::prelude::*;
use serde::Serialize;

use crate::facts::{Death, Kill, QuestDone};

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Totals {
    pub sessions: u64,
    pub kills: u64,
    pub deaths: u64,
    pub quests: u64,
}

/// The totals of players whose sessions have ended. A live session carries its player's along.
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

fn add_one(io: &mut Io, session: SessionId, field: fn(&mut Totals) -> &mut u64) -> ServiceResult {
    *field(io.sessions.get(session)?) += 1;
    Ok(())
}

impl Service for StandingsService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on_reached(Self::check_in);
        cx.on(Self::check_out);
        cx.on(|_, io, kill: &Kill| add_one(io, kill.killer, |totals| &mut totals.kills));
        cx.on(|_, io, death: &Death| add_one(io, death.0, |totals| &mut totals.deaths));
        cx.on(|_, io, done: &QuestDone| add_one(io, done.player, |totals| &mut totals.quests));
        Ok(())
    }
}
