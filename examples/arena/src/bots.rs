//! Bots see only what a player in their seat would see, and steer as players do.

use std::f64::consts::{FRAC_PI_2, TAU};

use playkernel::Dice;
use playkernel::prelude::*;

use crate::facts::Steer;
use crate::map::{self, Point};
use crate::room::{Match, SEATS, matches};

/// A bot decides about three times a second, so that a player can dodge.
const REACTION_TICKS: std::ops::RangeInclusive<u8> = 8..=12;
/// How fast it walks, as a share of a player's speed.
const PACE: f64 = 0.65;
/// How far its aim may stray to either side, in radians.
const SPREAD: f64 = 0.28;
/// How far it turns its barrel in a tick, in radians.
const TURN: f64 = 0.22;
const FIRING_RANGE: f64 = 340.0;
const COIN_RANGE: f64 = 500.0;
/// How far ahead it looks for a wall.
const LOOKAHEAD: f64 = 90.0;

#[derive(Clone, Copy, Default)]
pub struct Bot {
    ticks_to_decision: u8,
    heading: f64,
    /// Where it is turning its barrel to.
    aim: f64,
    has_target: bool,
}

impl Bot {
    /// What it does in this tick, in that seat.
    pub fn steer(&mut self, game: &Match, seat: usize, dice: &mut Dice) -> Steer {
        if self.ticks_to_decision == 0 {
            self.decide(game, seat, dice);
            self.ticks_to_decision = dice.range(REACTION_TICKS);
        }
        self.ticks_to_decision -= 1;

        let barrel = game.contenders[seat].fighter.aim;
        let turn = shortest_turn(self.aim - barrel);
        Steer {
            x: PACE * self.heading.cos(),
            y: PACE * self.heading.sin(),
            aim: shortest_turn(barrel + turn.clamp(-TURN, TURN)),
            fire: self.has_target && turn.abs() < TURN,
            seen_at: None,
        }
    }

    /// Goes for a coin, or else circles a rival, or else roams. It shoots at the nearest rival meanwhile.
    fn decide(&mut self, game: &Match, seat: usize, dice: &mut Dice) {
        let eye = game.contenders[seat].fighter.at();
        let mut rivals = Vec::new();
        for (other, contender) in game.contenders.iter().enumerate() {
            if other != seat && contender.fighter.health > 0 && !contender.fighter.is_shielded {
                rivals.push(contender.fighter.at());
            }
        }
        let rival = nearest_in_view(eye, rivals, FIRING_RANGE);
        let coin = nearest_in_view(eye, game.coins.values().map(|coin| coin.at()), COIN_RANGE);

        self.heading = match (coin, rival) {
            (Some(coin), _) if !game.is_over => eye.heading_to(coin),
            (_, Some(rival)) => open_heading(eye, eye.heading_to(rival) + FRAC_PI_2, dice),
            _ => open_heading(eye, self.heading + dice.range(-0.3..0.3), dice),
        };
        self.has_target = rival.is_some() && !game.is_over;
        self.aim = match rival {
            Some(rival) => eye.heading_to(rival) + dice.range(-SPREAD..SPREAD),
            None => self.heading,
        };
    }
}

fn nearest_in_view(eye: Point, places: impl IntoIterator<Item = Point>, range: f64) -> Option<Point> {
    let in_view = places.into_iter().filter(|&place| eye.distance_to(place) < range && map::is_clear(eye, place));
    in_view.min_by(|&a, &b| eye.distance_to(a).total_cmp(&eye.distance_to(b)))
}

/// The heading that it wants, unless a wall is in the way. Then any other will do, and is checked at the next decision.
fn open_heading(from: Point, wanted: f64, dice: &mut Dice) -> f64 {
    let ahead = from.moved(wanted, LOOKAHEAD);
    if ahead.is_on_map() && map::is_clear(from, ahead) { wanted } else { dice.range(0.0..TAU) }
}

/// The same angle, within half a turn of 0.
fn shortest_turn(angle: f64) -> f64 {
    angle - (angle / TAU).round() * TAU
}

pub struct BotService;

impl BotService {
    fn steer_all(&mut self, io: &mut Io, _: &Tick) -> ServiceResult {
        for room in matches(io) {
            let game = io.scopes.room::<Match>(room)?;
            for seat in 0..SEATS {
                let Some(mut bot) = game.contenders[seat].bot else { continue };
                game.contenders[seat].input = Some(bot.steer(game, seat, io.dice));
                game.contenders[seat].bot = Some(bot);
            }
        }
        Ok(())
    }
}

impl Service for BotService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on_tick(Self::steer_all);
        Ok(())
    }
}
