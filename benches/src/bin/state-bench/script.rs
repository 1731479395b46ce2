//! The values that every side replays, tick by tick. They are written once, as JSON, so that all get the same.
//!
//! `peers/replicon` includes this file too.

use std::path::Path;

use serde::{Deserialize, Serialize};

/// Positions are in centimetres, and a turn has 256 headings.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Walker {
    pub x: u32,
    pub y: u32,
    pub heading: u8,
    pub health: u8,
}

/// A body from a file of movement, in centimetres.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub x: u16,
    pub y: u16,
}

/// This and the next four are `arena`'s entities, with each float as a count of its steps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fighter {
    pub x: u16,
    pub y: u16,
    pub aim: u8,
    pub health: u8,
    pub is_shielded: bool,
    /// From here on, each is empty or 0 unless the fighter is the viewer's.
    pub player: String,
    pub reload: u8,
    pub fired: u16,
    pub back_in: u8,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub name: String,
    pub score: u8,
    pub kills: u8,
    pub deaths: u8,
    pub is_bot: bool,
    pub is_away: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shot {
    pub x: u16,
    pub y: u16,
    pub heading: u8,
    pub by: u8,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Coin {
    pub x: u16,
    pub y: u16,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Round {
    pub match_number: u8,
    pub number: u8,
    pub is_over: bool,
    pub seconds_left: u8,
}

/// What a tick does to the entities of one type.
#[derive(Serialize, Deserialize)]
pub struct Changes<T> {
    pub added: Vec<(u32, T)>,
    pub changed: Vec<(u32, T)>,
    pub removed: Vec<u32>,
}

impl<T> Default for Changes<T> {
    fn default() -> Self {
        Self { added: Vec::new(), changed: Vec::new(), removed: Vec::new() }
    }
}

/// One viewer's sight in a tick. We are given its center. The peers are given the walkers that cross its edge.
#[derive(Serialize, Deserialize)]
pub struct Sight {
    pub center: [f32; 2],
    pub entered: Vec<u32>,
    pub left: Vec<u32>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Tick {
    pub walkers: Changes<Walker>,
    pub points: Changes<Point>,
    pub fighters: Changes<Fighter>,
    pub standings: Changes<Standing>,
    pub shots: Changes<Shot>,
    pub coins: Changes<Coin>,
    pub rounds: Changes<Round>,
    /// One for each viewer, or none if all see everything.
    pub sights: Vec<Sight>,
}

/// All that a viewer has, in the order of the ids.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub walkers: Vec<(u32, Walker)>,
    pub points: Vec<(u32, Point)>,
    pub fighters: Vec<(u32, Fighter)>,
    pub standings: Vec<(u32, Standing)>,
    pub shots: Vec<(u32, Shot)>,
    pub coins: Vec<(u32, Coin)>,
    pub rounds: Vec<(u32, Round)>,
}

#[derive(Serialize, Deserialize)]
pub struct Script {
    pub viewers: usize,
    /// How far a viewer sees, if not everywhere.
    pub radius: Option<f32>,
    /// How many ticks are played before any is measured.
    pub warm_up: usize,
    pub ticks: Vec<Tick>,
    /// What the first viewer must have after the last tick.
    pub expected: Snapshot,
}

impl Script {
    pub fn read(path: impl AsRef<Path>) -> std::io::Result<Self> {
        Ok(serde_json::from_slice(&std::fs::read(path)?)?)
    }
}
