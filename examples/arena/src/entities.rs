//! The replicated state: all that a page knows of its match.
//!
//! A [`Fighter`] and its [`Standing`] have their seat's number as their id. They are apart because everyone sees the
//! standings, and only some see a fighter.

use playkernel::prelude::*;
use playkernel_state::prelude::*;

use crate::map::Point;

#[derive(Clone, Debug, Default, PartialEq, Replicate)]
#[replicate("Fighter", rewind)]
pub struct Fighter {
    #[position]
    #[step(0.25)]
    pub x: f64,
    #[position]
    #[step(0.25)]
    pub y: f64,
    #[angle]
    pub aim: f64,
    /// At 0 it is down.
    pub health: u8,
    /// It has just spawned, and cannot be hurt.
    pub is_shielded: bool,
    /// A bot has none.
    #[player]
    pub player: Option<PlayerId>,
    /// How many more inputs until it can fire.
    #[owner]
    pub reload: u8,
    /// How many shots it has fired. The page draws one of its own each time that it predicts this to rise.
    #[owner]
    pub fired: u32,
    /// While it is down, the seconds until it is back.
    #[owner]
    pub back_in: u32,
}

impl Fighter {
    pub fn at(&self) -> Point {
        Point { x: self.x, y: self.y }
    }
}

/// A row of the scoreboard.
#[derive(Clone, Debug, Default, PartialEq, Replicate)]
#[replicate("Standing")]
pub struct Standing {
    pub name: String,
    pub score: u32,
    pub kills: u32,
    pub deaths: u32,
    pub is_bot: bool,
    pub is_away: bool,
}

/// It does not say where it was fired from, since that may be behind cover.
#[derive(Clone, Debug, PartialEq, Replicate)]
#[replicate("Shot")]
pub struct Shot {
    #[position]
    #[step(0.25)]
    pub x: f64,
    #[position]
    #[step(0.25)]
    pub y: f64,
    #[angle]
    pub heading: f64,
    /// The shooter's seat.
    pub by: u8,
}

#[derive(Clone, Debug, PartialEq, Replicate)]
#[replicate("Coin")]
pub struct Coin {
    #[position]
    #[step(1.0)]
    pub x: f64,
    #[position]
    #[step(1.0)]
    pub y: f64,
}

impl Coin {
    pub fn at(&self) -> Point {
        Point { x: self.x, y: self.y }
    }
}

/// Each match has one, with the id 0.
#[derive(Clone, Debug, PartialEq, Replicate)]
#[replicate("Round")]
pub struct Round {
    /// Which of this server's matches it is in.
    pub match_number: u32,
    pub number: u32,
    /// The standings are final, and `seconds_left` counts down to the next round.
    pub is_over: bool,
    pub seconds_left: u32,
}

/// The server has one, with the id 0, so that the page keeps no copy of the map.
#[derive(Clone, Debug, PartialEq, Replicate)]
#[replicate("Layout")]
pub struct Layout {
    pub width: u16,
    pub height: u16,
    /// How far a fighter sees.
    pub sight: u16,
    pub walls: Vec<Wall>,
}

/// Cover. It stops fighters, shots and sight.
#[derive(Clone, Copy, Debug, PartialEq, Replicate, serde::Serialize)]
pub struct Wall {
    #[step(1.0)]
    pub left: f64,
    #[step(1.0)]
    pub top: f64,
    #[step(1.0)]
    pub right: f64,
    #[step(1.0)]
    pub bottom: f64,
}
