//! Bots see only what players see, and steer as players do.

use fastrand::Rng;
use playkernel::prelude::*;

use crate::facts::{BotSteer, Frame, Steer};

#[derive(Default)]
pub struct BotService(Rng);

impl BotService {
    fn think(&mut self, io: &mut Io, frame: &Frame) {
        // Each reacts about three times a second, so that a player can dodge.
        for bot in frame.fighters.iter().filter(|it| it.is_bot && (frame.number + it.id).is_multiple_of(6)) {
            let offset = |(x, y): (i16, i16)| (f32::from(x - bot.x), f32::from(y - bot.y));
            let nearest = |points: &mut dyn Iterator<Item = (i16, i16)>| {
                points.map(offset).min_by(|a, b| a.0.hypot(a.1).total_cmp(&b.0.hypot(b.1)))
            };
            let mut rivals = frame.fighters.iter().filter(|it| it.id != bot.id && it.health > 0).map(|it| (it.x, it.y));
            let (rival, (x, y)) = (nearest(&mut rivals), nearest(&mut frame.coins.iter().copied()).unwrap_or_default());
            let aim = rival.map_or(bot.aim, |(x, y)| y.atan2(x) + (self.0.f32() - 0.5) * 0.6);
            let (heading, fire) = (y.atan2(x), rival.is_some_and(|(x, y)| x.hypot(y) < 340.0));
            io.out.post(BotSteer(bot.id, Steer { x: 0.55 * heading.cos(), y: 0.55 * heading.sin(), aim, fire }));
        }
    }
}

impl Service for BotService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(Self::think);
        Ok(())
    }
}
