//! Bots see only what players see, and steer as players do.

use fastrand::Rng;
use playkernel::prelude::*;

use crate::facts::{BotSteer, Frame, Seen, Steer};

/// A bot reacts to one frame in this many, about three times a second, so that a player can dodge.
const REACTION_FRAMES: u32 = 6;
/// How fast a bot walks, as a share of a player's speed.
const PACE: f32 = 0.55;
/// How far its aim may stray, from one side to the other, in radians.
const SPREAD: f32 = 0.6;
const FIRING_RANGE: f32 = 340.0;

#[derive(Default)]
pub struct BotService {
    dice: Rng,
}

/// The way from a bot to something else.
#[derive(Clone, Copy, Default)]
struct Offset {
    x: f32,
    y: f32,
}

impl Offset {
    fn length(self) -> f32 {
        self.x.hypot(self.y)
    }

    fn angle(self) -> f32 {
        self.y.atan2(self.x)
    }
}

fn nearest(bot: &Seen, points: impl Iterator<Item = (i16, i16)>) -> Option<Offset> {
    let offsets = points.map(|(x, y)| Offset { x: f32::from(x - bot.x), y: f32::from(y - bot.y) });
    offsets.min_by(|a, b| a.length().total_cmp(&b.length()))
}

impl BotService {
    fn think(&mut self, io: &mut Io, frame: &Frame) {
        for fighter in &frame.fighters {
            if fighter.is_bot && (frame.number + fighter.id).is_multiple_of(REACTION_FRAMES) {
                let steer = self.decide(fighter, frame);
                io.out.post(BotSteer(fighter.id, steer));
            }
        }
    }

    /// Walks to the nearest coin, and shoots at the nearest rival.
    fn decide(&mut self, bot: &Seen, frame: &Frame) -> Steer {
        let coin = nearest(bot, frame.coins.iter().copied()).unwrap_or_default();
        let heading = coin.angle();
        let mut steer = Steer { x: PACE * heading.cos(), y: PACE * heading.sin(), aim: bot.aim, fire: false };

        let rivals = frame.fighters.iter().filter(|other| other.id != bot.id && other.health > 0);
        if let Some(rival) = nearest(bot, rivals.map(|rival| (rival.x, rival.y))) {
            steer.aim = rival.angle() + (self.dice.f32() - 0.5) * SPREAD;
            steer.fire = rival.length() < FIRING_RANGE;
        }
        steer
    }
}

impl Service for BotService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(Self::think);
        Ok(())
    }
}
