//! What infrastructure needs, and a game does not: a net bridge, a database driver or an inspector.
//!
//! Import [`Infrastructure`] for its verbs on [`Cx`](crate::Cx). All that comes from outside the kernel's thread
//! enters through an [`Inlet`], and all that a tick produces leaves in [`on_output`](Infrastructure::on_output).

mod failure;
mod infrastructure;
mod inspection;
mod journal;

pub use failure::{Failure, FailureKind};
pub use infrastructure::Infrastructure;
pub use inspection::{Inspection, RoomInfo, Totals};
pub(crate) use journal::Journals;
pub use journal::{Journal, Moves};
pub use playkernel_bus::{InletItem, Mismatch, Owner, OwnerMap, Terms, catch, secrets};
#[doc(hidden)]
pub use playkernel_bus::{ScopedType, submit};

#[doc(hidden)]
pub use crate::data::Reservation;
pub use crate::outside::{Inlet, InletError};
pub use crate::sessions::PlayerMap;

/// The id of the database that holds this server's players. A driver keeps it in the server's data from its `init` on.
///
/// Whatever moves players between servers compares it, since a player would find nothing of theirs in another database.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct DatabaseId(pub i64);
