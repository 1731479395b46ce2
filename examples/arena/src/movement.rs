//! What one input does to a fighter.
//!
//! The page predicts with the same rule, in `web/movement.js`, and `tests/arena/walk.json` holds the two together. It
//! uses only arithmetic and square roots, which give the same bits in every language.

use crate::entities::{Fighter, Wall};
use crate::facts::Steer;
use crate::map::{HEIGHT, RADIUS, WALLS, WIDTH};

/// How far one input moves a fighter.
pub const STRIDE: f64 = 8.0;
/// A fighter can fire with one input in this many.
pub const RELOAD: u8 = 9;

/// Returns true if it fired.
pub fn step(fighter: &mut Fighter, steer: &Steer) -> bool {
    if fighter.health == 0 {
        return false;
    }
    walk(fighter, steer);
    fighter.aim = steer.aim;
    fighter.reload = fighter.reload.saturating_sub(1);
    if !steer.fire || fighter.reload > 0 {
        return false;
    }
    fighter.reload = RELOAD;
    fighter.fired += 1;
    true
}

fn walk(fighter: &mut Fighter, steer: &Steer) {
    // Walking on a diagonal is no faster.
    let stride = STRIDE / length(steer.x, steer.y).max(1.0);
    fighter.x += steer.x * stride;
    fighter.y += steer.y * stride;
    for wall in WALLS.iter() {
        push_out(fighter, wall);
    }
    fighter.x = snap(fighter.x.clamp(RADIUS, f64::from(WIDTH) - RADIUS));
    fighter.y = snap(fighter.y.clamp(RADIUS, f64::from(HEIGHT) - RADIUS));
}

/// Pushing straight out lets a fighter slide along a wall, and round its corner.
fn push_out(fighter: &mut Fighter, wall: &Wall) {
    let nearest = wall.nearest(fighter.at());
    let away_x = fighter.x - nearest.x;
    let away_y = fighter.y - nearest.y;
    let distance = length(away_x, away_y);
    if distance > 0.0 && distance < RADIUS {
        fighter.x = nearest.x + away_x * RADIUS / distance;
        fighter.y = nearest.y + away_y * RADIUS / distance;
    }
}

fn length(x: f64, y: f64) -> f64 {
    (x * x + y * y).sqrt()
}

/// Rounds to the step that a position is replicated with, so that the page predicts from just what the server has.
fn snap(coordinate: f64) -> f64 {
    (coordinate * 4.0).round() / 4.0
}
