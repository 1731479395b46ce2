//! Rooms: scopes with a kind and seats.
//!
//! A room's state is a type that derives [`Room`], and that type is its kind. A seat belongs to a player, so it
//! outlasts a reload or a lost connection: the player's next session becomes a member by itself.
//!
//! | To | Use |
//! | --- | --- |
//! | Open and end a room | [`Io::create_room`], [`Io::end_scope`] |
//! | Give and take a seat | [`Io::seat`], [`Io::reserve`], [`Io::unseat`] |
//! | Find a room, its state or its seats | [`Scopes::seated`], [`Scopes::room_of`], [`Scopes::room`], [`Scopes::seats`] |
//! | Hear what happens in it | [`Opened`], [`Joined`], [`Entered`], [`Away`], [`Back`], [`Left`], [`Closed`] |
//!
//! ```
//! use playkernel::prelude::*;
//! use playkernel::rooms::*;
//!
//! #[derive(Room)]
//! #[room("Duel", seats = 2, hold = 30)]
//! struct Duel {
//!     round: u32,
//! }
//!
//! let mut game = TestKernel::boot(Kernel::builder())?;
//! let before_reload = game.start_session("red")?;
//! let room = game.probe(|cx| cx.io().create_room(Duel { round: 1 }))?;
//! game.probe(|cx| cx.io().seat::<Duel>(room, before_reload))?;
//!
//! let after_reload = game.start_session("red")?;
//! assert_eq!(game.scopes().room_of::<Duel>(after_reload), Some(room));
//! assert_eq!(game.scopes().room::<Duel>(room)?.round, 1);
//! # Ok::<(), ServiceError>(())
//! ```
//!
//! [`Io::create_room`]: crate::Io::create_room
//! [`Io::end_scope`]: crate::Io::end_scope
//! [`Io::seat`]: crate::Io::seat
//! [`Io::reserve`]: crate::Io::reserve
//! [`Io::unseat`]: crate::Io::unseat
//! [`Scopes::seated`]: crate::Scopes::seated
//! [`Scopes::room_of`]: crate::Scopes::room_of
//! [`Scopes::room`]: crate::Scopes::room
//! [`Scopes::seats`]: crate::Scopes::seats

mod error;
mod facts;
pub(crate) mod flow;
mod lookup;
mod seating;
mod verbs;

use std::time::Duration;

pub use error::RoomError;
pub use facts::{Away, Back, Closed, Entered, Joined, LeaveReason, Left, Opened};
pub use lookup::{Seated, Who};
pub use playkernel_derive::Room;
pub(crate) use seating::{RoomIds, Rooms};
pub use seating::{Seat, SeatState};

/// The state of one kind of room. Derive it: `#[derive(Room)] #[room("Duel", seats = 2)]`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a kind of room",
    note = "add `#[derive(Room)]` and `#[room(\"Name\", seats = 2)]`"
)]
pub trait Room: 'static {
    /// What errors call this kind. Its facts are named after it, as in `Room.Duel.Joined`.
    const NAME: &'static str;

    /// How many seats each room begins with.
    const SEATS: usize;

    /// How long a seat waits for a player who has reloaded or lost the network.
    const HOLD: Duration = Duration::from_secs(60);

    /// Whether a room goes on with nobody in it, until the game ends it.
    const KEEP_EMPTY: bool = false;

    /// The names of its facts, which only the derive can join together at compile time.
    #[doc(hidden)]
    const TOPICS: TopicNames;
}

/// The name of each fact of one kind of room.
#[doc(hidden)]
pub struct TopicNames {
    pub opened: &'static str,
    pub joined: &'static str,
    pub entered: &'static str,
    pub away: &'static str,
    pub back: &'static str,
    pub left: &'static str,
    pub closed: &'static str,
}

/// The derive's entry for one kind of room, in a list that the linker gathers.
#[doc(hidden)]
pub struct KindName(pub &'static str);

inventory::collect!(KindName);

impl KindName {
    /// Some kind of room, if the program has any.
    pub fn any() -> Option<&'static str> {
        inventory::iter::<Self>().map(|kind| kind.0).min()
    }
}
