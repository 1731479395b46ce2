//! A script's values as our replicated types.

use std::time::Duration;

use arena::entities::{Coin, Fighter, Round, Shot, Standing};
use playkernel::prelude::*;
use playkernel_state::Mirror;
use playkernel_state::prelude::*;

use crate::heading::{to_heading, to_radians};
use crate::script::{self, Changes, Script, Tick};

/// The replicated form of one of a script's types.
pub trait Entity: Replicate {
    type Record: PartialEq + std::fmt::Debug;

    fn new(record: &Self::Record) -> Self;
    fn record(&self) -> Self::Record;
}

/// Whole centimetres are exact as floats, so we agree with the script on who is at the very edge of a sight.
macro_rules! walker {
    ($name:ident, $wire_name:literal $(, #[$position:meta])?) => {
        #[derive(Replicate)]
        #[replicate($wire_name)]
        pub struct $name {
            #[step(1.0)]
            $(#[$position])?
            x: f32,
            #[step(1.0)]
            $(#[$position])?
            y: f32,
            #[angle]
            heading: f32,
            health: u8,
        }

        impl Entity for $name {
            type Record = script::Walker;

            fn new(walker: &script::Walker) -> Self {
                let heading = to_radians(walker.heading) as f32;
                Self { x: walker.x as f32, y: walker.y as f32, heading, health: walker.health }
            }

            fn record(&self) -> script::Walker {
                let heading = to_heading(self.heading.into());
                script::Walker { x: self.x as u32, y: self.y as u32, heading, health: self.health }
            }
        }
    };
}

walker!(Walker, "Walker");
walker!(NearWalker, "NearWalker", #[position]);

#[derive(Replicate)]
#[replicate("Point")]
struct Point {
    #[step(1.0)]
    x: f32,
    #[step(1.0)]
    y: f32,
}

impl Entity for Point {
    type Record = script::Point;

    fn new(point: &script::Point) -> Self {
        Self { x: point.x.into(), y: point.y.into() }
    }

    fn record(&self) -> script::Point {
        script::Point { x: self.x as u16, y: self.y as u16 }
    }
}

/// Hands over what a tick has changed, as the peers are handed it.
pub fn set_changes(script: &Script, tick: &Tick, state: &State, viewers: &[PlayerId]) {
    match script.radius {
        Some(_) => set::<NearWalker>(state, &tick.walkers),
        None => set::<Walker>(state, &tick.walkers),
    }
    set::<Point>(state, &tick.points);
    set::<Fighter>(state, &tick.fighters);
    set::<Standing>(state, &tick.standings);
    set::<Shot>(state, &tick.shots);
    set::<Coin>(state, &tick.coins);
    set::<Round>(state, &tick.rounds);
    set_sights(script, tick, state, viewers);
}

fn set<E: Entity>(state: &State, changes: &Changes<E::Record>) {
    for (id, record) in changes.added.iter().chain(&changes.changed) {
        state.set(id, &E::new(record));
    }
    for id in &changes.removed {
        state.remove::<E>(id);
    }
}

pub fn set_sights(script: &Script, tick: &Tick, state: &State, viewers: &[PlayerId]) {
    let Some(radius) = script.radius else { return };
    for (viewer, sight) in viewers.iter().zip(&tick.sights) {
        state.sight(viewer, sight.center, radius);
    }
}

pub fn decode(frames: &[Vec<u8>]) -> ServiceResult<Mirror> {
    let mut mirror = Mirror::default();
    for frame in frames {
        mirror.apply(frame, Duration::ZERO)?;
    }
    Ok(mirror)
}

/// Checks that the first viewer's frames give what the script expects. `wire_id` says what each id was sent as.
pub fn check(script: &Script, frames: &[Vec<u8>], wire_id: &dyn Fn(u32) -> u64) -> ServiceResult {
    let mirror = decode(frames)?;
    match script.radius {
        Some(_) => check_all::<NearWalker>(&mirror, &script.expected.walkers, wire_id)?,
        None => check_all::<Walker>(&mirror, &script.expected.walkers, wire_id)?,
    }
    check_all::<Fighter>(&mirror, &script.expected.fighters, wire_id)?;
    check_all::<Standing>(&mirror, &script.expected.standings, wire_id)?;
    check_all::<Shot>(&mirror, &script.expected.shots, wire_id)?;
    check_all::<Coin>(&mirror, &script.expected.coins, wire_id)?;
    check_all::<Round>(&mirror, &script.expected.rounds, wire_id)?;
    check_all::<Point>(&mirror, &script.expected.points, wire_id)
}

fn check_all<E: Entity>(mirror: &Mirror, expected: &[(u32, E::Record)], wire_id: &dyn Fn(u32) -> u64) -> ServiceResult {
    let decoded = mirror.all::<E>()?;
    ensure!(decoded.len() == expected.len(), "a client has {} of {} `{}`s", decoded.len(), expected.len(), E::NAME);
    for (id, record) in expected {
        let copy = decoded.get(&wire_id(*id)).map(E::record);
        ensure!(copy.as_ref() == Some(record), "a client has {copy:?} in place of {record:?}");
    }
    Ok(())
}
