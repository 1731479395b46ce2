//! Angles as a script has them: a turn has 256 headings.

use std::f64::consts::TAU;

const STEP: f64 = TAU / 256.0;

pub fn to_heading(radians: f64) -> u8 {
    (radians / STEP).round().rem_euclid(256.0) as u8
}

pub fn to_radians(heading: u8) -> f64 {
    f64::from(heading) * STEP
}
