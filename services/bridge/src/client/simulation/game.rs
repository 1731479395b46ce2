//! A game whose every message is numbered, so that a gap or a repeat shows.

use playkernel::prelude::*;
use playkernel::rooms::{LeaveReason, Left, Room};
use serde::{Deserialize, Serialize};

use crate::command::Command;
use crate::game::{Intent, Intents};

/// Counts from 1 in each session.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Step(pub(super) u64);

impl Command for Step {
    const NAME: &'static str = "Game.Step";
    /// Pages send five.
    const PER_SECOND: u32 = 6;
}

/// A step, sent back to its sender.
#[derive(Debug, Serialize, Topic)]
#[topic("Game.Echo")]
pub(super) struct Echo {
    #[serde(skip)]
    pub(super) session: SessionId,
    pub(super) number: u64,
}

/// A stand-in for a saved profile, which takes a while to come.
#[derive(Debug, Serialize, Milestone)]
#[milestone("Game.Loaded")]
pub(super) struct Loaded(pub(super) SessionId);

#[derive(Room)]
#[room("Table", seats = 2, hold = 30, keep_empty)]
struct Table;

/// Each tick, to those at the table. It is retained, so each session begins with one.
#[derive(Debug, Serialize, Topic)]
#[topic("Game.Beat")]
pub(super) struct Beat {
    #[scope]
    #[serde(skip)]
    table: Option<ScopeId>,
    pub(super) number: u64,
    pub(super) padding: String,
}

#[derive(Default)]
struct LastStep(u64);

#[derive(Default)]
pub(super) struct Game {
    table: Option<ScopeId>,
    pub(super) beats: u64,
    pub(super) lost_seats: u64,
    /// The size of the next beat.
    pub(super) padding: usize,
    pub(super) mistakes: Vec<String>,
}

impl Game {
    fn step(&mut self, io: &mut Io, step: &Intent<Step>) -> ServiceResult {
        let last = io.sessions.get::<LastStep>(step.session)?;
        ensure_eq!(step.body.0, last.0 + 1);
        last.0 += 1;
        io.out.post_remote(Echo { session: step.session, number: step.body.0 });
        Ok(())
    }

    fn beat(&mut self, io: &mut Io, _: &Tick) {
        self.beats += 1;
        let padding = "x".repeat(std::mem::take(&mut self.padding));
        io.out.post_remote(Beat { table: self.table, number: self.beats, padding });
    }

    /// Only a player with no seat is given one. The others must come back to theirs with no help.
    fn seat_newcomer(&mut self, io: &mut Io, &Loaded(session): &Loaded) -> ServiceResult {
        let player = io.sessions.player(session)?.clone();
        if io.scopes.seat_of::<Table>(&player).is_none() {
            io.seat::<Table>(self.table.ok_or("there is no table")?, session)?;
        }
        Ok(())
    }

    fn check_leave(&mut self, _: &mut Io, left: &Left<Table>) {
        match left.reason {
            LeaveReason::HoldExpired => self.lost_seats += 1,
            LeaveReason::Shutdown => {}
            _ => self.mistakes.push(format!("{left:?}")),
        }
    }

    fn check_end(&mut self, _: &mut Io, end: &SessionEnd) {
        if matches!(end.reason, EndReason::Kicked(_) | EndReason::Left) {
            self.mistakes.push(format!("{end:?}"));
        }
    }
}

impl Service for Game {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.table = Some(cx.io().create_room(Table)?);
        cx.on(Self::seat_newcomer);
        cx.on(Self::check_leave);
        cx.on_intent(Self::step);
        cx.on_tick(Self::beat);
        cx.on(Self::check_end);
        cx.on(|game, _, fault: &Fault| game.mistakes.push(fault.to_string()));
        Ok(())
    }
}
