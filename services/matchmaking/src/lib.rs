//! Parties and matchmaking, on one server or many.
//!
//! Add a [`Matchmaking`] service with a [`Mode`] for each queue, and import [`Matchmake`] for the verbs on `Io`. A match
//! is a room of your own kind, with a seat reserved for each of its players. A [`Party`] is a room too.
//!
//! ```
//! use std::time::Duration;
//!
//! use playkernel::prelude::*;
//! use playkernel::rooms::Room;
//! use playkernel_matchmaking::prelude::*;
//!
//! #[derive(Room)]
//! #[room("Duel", seats = 2)]
//! struct Duel;
//!
//! let mut game = TestKernel::of(Matchmaking::default().mode(Mode::new("duel", 2..=2, |_, _| Duel)))?;
//! let red = game.start_session("red")?;
//! let blue = game.start_session("blue")?;
//! game.probe(|cx| cx.io().queue(red, "duel", 1500))?;
//! game.probe(|cx| cx.io().queue(blue, "duel", 1540))?;
//! game.advance(Duration::from_millis(20));
//! assert!(game.scopes().room_of::<Duel>(red).is_some());
//! # Ok::<(), ServiceError>(())
//! ```
//!
//! With the `cluster` feature, `across_servers` lets players on different servers meet.
#![forbid(unsafe_code)]

// Plain data.
mod code;
mod error;
mod facts;
mod message;
mod mode;
mod settings;

// Bookkeeping, which knows nothing of sessions or rooms.
mod guesses;
mod pool;
mod servers;

// One server's state, and the parts that it plays. They talk in messages, even within a server.
mod hosting;
mod invites;
mod logins;
mod matchmaker;
mod parties;
mod state;
mod status;
mod tickets;

// The services, and the verbs.
#[cfg(feature = "cluster")]
mod cluster;
#[doc(hidden)]
pub mod link;
mod service;
mod verbs;

#[cfg(feature = "cluster")]
pub use cluster::across_servers;
pub use code::InviteCode;
pub use error::{JoinFailure, MatchError};
pub use facts::{JoinFailed, Matched, Member, PartyStatus, Status, TicketEnd, TicketEnded, TicketStatus};
pub use mode::{Group, Lineup, Mode};
pub use parties::Party;
pub use service::Matchmaking;
pub use settings::MatchmakingSettings;
pub use verbs::Matchmake;

/// The names that a service which queues players uses.
pub mod prelude {
    pub use crate::{
        JoinFailed, Lineup, MatchError, Matched, Matchmake, Matchmaking, Mode, Party, Status, TicketEnd, TicketEnded,
    };
}
