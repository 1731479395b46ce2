//! Shots in flight. Each is judged against the others as its shooter saw them.

use std::time::Duration;

use playkernel_state::prelude::*;

use crate::entities::{Fighter, Shot};
use crate::facts::{Deed, Steer};
use crate::map::{self, Point, RADIUS};
use crate::room::{Match, News};

// The page flies its own shots by these three, in `web/shots.js`.
/// How far a shot goes in a tick. That is less than a fighter's width, so it cannot jump over one.
const SPEED: f64 = 24.0;
/// How many ticks it lasts.
const LIFE: u8 = 28;
/// How near it must come to a fighter's middle.
const REACH: f64 = RADIUS + 4.0;

/// Nobody has walked this far in the time that can be rewound.
const FARTHEST_REWIND: f64 = 200.0;
const RESPAWN: Duration = Duration::from_secs(3);

pub struct Flight {
    pub shot: Shot,
    ticks_left: u8,
    /// How many milliseconds behind the server its shooter saw the others. A bot sees the present.
    lag: Option<f64>,
}

impl Flight {
    pub fn at(&self) -> Point {
        Point { x: self.shot.x, y: self.shot.y }
    }

    pub fn shooter(&self) -> usize {
        self.shot.by.into()
    }
}

pub fn fire(game: &mut Match, seat: usize, steer: &Steer, now: Duration) {
    let Point { x, y } = game.contenders[seat].fighter.at();
    let shot = Shot { x, y, heading: steer.aim, by: seat as u8 };
    let lag = steer.seen_at.map(|seen_at| milliseconds(now) - seen_at);
    let id = game.next_id();
    game.shots.insert(id, Flight { shot, ticks_left: LIFE, lag });
}

pub fn fly(game: &mut Match, state: &State, now: Duration) {
    // Each shot is taken out of the match, and put back if it flies on.
    for (id, mut flight) in std::mem::take(&mut game.shots) {
        let next = flight.at().moved(flight.shot.heading, SPEED);
        if flight.ticks_left == 0 || !next.is_on_map() || !map::is_clear(flight.at(), next) {
            continue;
        }
        flight.shot.x = next.x;
        flight.shot.y = next.y;
        flight.ticks_left -= 1;
        if let Some(victim) = victim_of(&flight, game, state, now) {
            wound(game, victim, flight.shooter(), now);
        } else {
            game.shots.insert(id, flight);
        }
    }
}

fn victim_of(flight: &Flight, game: &Match, state: &State, now: Duration) -> Option<usize> {
    let is_hit = |fighter: &Fighter| fighter.health > 0 && fighter.at().distance_to(flight.at()) < REACH;
    for (seat, contender) in game.contenders.iter().enumerate() {
        let fighter = &contender.fighter;
        let is_near = fighter.at().distance_to(flight.at()) < FARTHEST_REWIND;
        if seat == flight.shooter() || fighter.health == 0 || !is_near {
            continue;
        }
        let was_hit = match flight.lag {
            Some(lag) => state.rewind::<Fighter>(seat, milliseconds(now) - lag).is_some_and(|seen| is_hit(&seen)),
            None => is_hit(fighter),
        };
        if was_hit {
            return Some(seat);
        }
    }
    None
}

fn wound(game: &mut Match, victim: usize, shooter: usize, now: Duration) {
    let target = &mut game.contenders[victim];
    if game.is_over || target.fighter.is_shielded {
        return;
    }
    target.fighter.health -= 1;
    if target.fighter.health > 0 {
        return;
    }
    target.spawns_at = now + RESPAWN;
    target.standing.deaths += 1;
    game.contenders[shooter].standing.kills += 1;
    game.score(shooter, Deed::Kill);
    game.news.push(News::Kill { killer: shooter, victim });
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}
