//! Leaderboards.
//!
//! A player's scores are a part of their profile, and each change to one is also written to a list. Every server follows
//! those lists, and ranks them in memory.

mod board;
mod periods;
mod ranking;
mod scoring;
mod service;

pub use board::Board;
pub use periods::{PeriodEnd, PeriodEnds};
pub use ranking::{Ranking, Standing};
pub use scoring::Scoring;
pub use service::{Boards, Leaderboards};
