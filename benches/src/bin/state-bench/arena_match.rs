//! Plays a minute of the real `arena`, and records what one player's client has after each tick.

use std::collections::BTreeMap;
use std::fmt::Debug;

use arena::bots::Bot;
use arena::entities::{Coin, Fighter, Round, Shot, Standing};
use arena::facts::Steer;
use arena::room::{Match, matches};
use playkernel::Dice;
use playkernel::prelude::*;
use playkernel_bridge::prelude::*;
use playkernel_state::prelude::*;

use crate::entities::Entity;
use crate::heading::{to_heading, to_radians};
use crate::recorder::Recorder;
use crate::rig::viewer;
use crate::scenes::WARM_UP;
use crate::script::{self, Script, Snapshot, Tick};

const TICKS: usize = 1800;
/// The step of a fighter's or a shot's position.
const STEP: f64 = 0.25;

pub fn record() -> ServiceResult<Script> {
    let mut game = arena::test_kernel()?;
    let session = game.join(viewer(0))?;
    let mut bot = Bot::default();
    let mut dice = Dice::new(0);
    let mut fighters = Recorder::default();
    let mut standings = Recorder::default();
    let mut shots = Recorder::default();
    let mut coins = Recorder::default();
    let mut rounds = Recorder::default();
    let mut ticks = Vec::new();
    for _ in 0..TICKS {
        game.advance(arena::TICK);
        ticks.push(Tick {
            fighters: fighters.record(seen::<Fighter>(&mut game, session)?),
            standings: standings.record(seen::<Standing>(&mut game, session)?),
            shots: shots.record(seen::<Shot>(&mut game, session)?),
            coins: coins.record(seen::<Coin>(&mut game, session)?),
            rounds: rounds.record(seen::<Round>(&mut game, session)?),
            ..Tick::default()
        });
        let steer = decide(&mut game, &mut bot, &mut dice)?;
        game.intend(session, steer)?;
    }
    game.finish()?;
    let expected = Snapshot {
        fighters: fighters.finish(),
        standings: standings.finish(),
        shots: shots.finish(),
        coins: coins.finish(),
        rounds: rounds.finish(),
        ..Snapshot::default()
    };
    Ok(Script { viewers: 1, radius: None, warm_up: WARM_UP, ticks, expected })
}

/// The player steers as the seven bots do.
fn decide(game: &mut TestKernel, bot: &mut Bot, dice: &mut Dice) -> ServiceResult<Steer> {
    game.probe(|cx| {
        let io = cx.io();
        let room = *matches(&io).first().ok_or("the player is in no match")?;
        let game = io.scopes.room::<Match>(room)?;
        let seat = game.contenders.iter().position(|contender| contender.bot.is_none()).ok_or("all are bots")?;
        Ok(bot.steer(game, seat, dice))
    })
}

fn seen<E: Entity>(game: &mut TestKernel, session: SessionId) -> ServiceResult<BTreeMap<u32, E::Record>> {
    Ok(game.mirror::<E>(session)?.iter().map(|(&id, entity)| (narrow(id), entity.record())).collect())
}

/// The peers get the smallest types that hold this match's values.
fn narrow<T: TryFrom<i128, Error: Debug>>(number: impl Into<i128>) -> T {
    number.into().try_into().expect("a value has outgrown its type in the script")
}

fn to_steps(length: f64, step: f64) -> u16 {
    narrow((length / step).round() as i64)
}

impl Entity for Fighter {
    type Record = script::Fighter;

    fn new(fighter: &script::Fighter) -> Self {
        Self {
            x: f64::from(fighter.x) * STEP,
            y: f64::from(fighter.y) * STEP,
            aim: to_radians(fighter.aim),
            health: fighter.health,
            is_shielded: fighter.is_shielded,
            player: if fighter.player.is_empty() { None } else { Some(fighter.player.as_str().into()) },
            reload: fighter.reload,
            fired: fighter.fired.into(),
            back_in: fighter.back_in.into(),
        }
    }

    fn record(&self) -> script::Fighter {
        script::Fighter {
            x: to_steps(self.x, STEP),
            y: to_steps(self.y, STEP),
            aim: to_heading(self.aim),
            health: self.health,
            is_shielded: self.is_shielded,
            player: self.player.as_ref().map(PlayerId::to_string).unwrap_or_default(),
            reload: self.reload,
            fired: narrow(self.fired),
            back_in: narrow(self.back_in),
        }
    }
}

impl Entity for Standing {
    type Record = script::Standing;

    fn new(standing: &script::Standing) -> Self {
        Self {
            name: standing.name.clone(),
            score: standing.score.into(),
            kills: standing.kills.into(),
            deaths: standing.deaths.into(),
            is_bot: standing.is_bot,
            is_away: standing.is_away,
        }
    }

    fn record(&self) -> script::Standing {
        script::Standing {
            name: self.name.clone(),
            score: narrow(self.score),
            kills: narrow(self.kills),
            deaths: narrow(self.deaths),
            is_bot: self.is_bot,
            is_away: self.is_away,
        }
    }
}

impl Entity for Shot {
    type Record = script::Shot;

    fn new(shot: &script::Shot) -> Self {
        Self {
            x: f64::from(shot.x) * STEP,
            y: f64::from(shot.y) * STEP,
            heading: to_radians(shot.heading),
            by: shot.by,
        }
    }

    fn record(&self) -> script::Shot {
        let heading = to_heading(self.heading);
        script::Shot { x: to_steps(self.x, STEP), y: to_steps(self.y, STEP), heading, by: self.by }
    }
}

impl Entity for Coin {
    type Record = script::Coin;

    fn new(coin: &script::Coin) -> Self {
        Self { x: coin.x.into(), y: coin.y.into() }
    }

    fn record(&self) -> script::Coin {
        script::Coin { x: to_steps(self.x, 1.0), y: to_steps(self.y, 1.0) }
    }
}

impl Entity for Round {
    type Record = script::Round;

    fn new(round: &script::Round) -> Self {
        Self {
            match_number: round.match_number.into(),
            number: round.number.into(),
            is_over: round.is_over,
            seconds_left: round.seconds_left.into(),
        }
    }

    fn record(&self) -> script::Round {
        script::Round {
            match_number: narrow(self.match_number),
            number: narrow(self.number),
            is_over: self.is_over,
            seconds_left: narrow(self.seconds_left),
        }
    }
}
