//! The dispatch core of playkernel: [`Signal`], the [`Bus`] and [`Sig`].
//!
//! Games usually depend on `playkernel`, which adds services and sessions. This crate also works alone. A [`Bus`]
//! owns a *host*, the state that listeners borrow, and lends it to them through a [`Turn`]:
//!
//! ```
//! use playkernel_bus::{Bus, Terms, Topic};
//!
//! #[derive(Debug, serde::Serialize)]
//! struct Coins(u32);
//! impl Topic for Coins {
//!     const NAME: &'static str = "Purse.Coins";
//! }
//!
//! let mut bus = Bus::new(0_u32);
//! bus.hub().subscribe(Terms::default(), |turn, coins: &Coins| *turn.host() += coins.0);
//! bus.publish(&Coins(5));
//! assert_eq!(*bus.host(), 5);
//! ```
//!
//! Whatever runs a listener is on [`Turn`]. Whatever only changes the wiring is on [`Hub`].
#![forbid(unsafe_code)]

mod about;
mod bus;
mod context;
mod denied;
mod error;
mod fault;
mod hub;
mod level;
pub mod log;
mod marks;
mod members;
pub mod name;
mod name_cache;
mod name_map;
mod observer;
mod outbox;
mod owner;
mod publish;
mod registry;
mod remote;
mod roster;
mod route;
mod routes;
mod runaway;
mod scoped_types;
pub mod secrets;
mod selection;
mod sig;
mod signal;
mod subscribe;
mod topic;
mod turn;
mod wire;

pub use about::Label;
pub use bus::Bus;
pub use denied::{Denied, Refusal};
pub use error::{Outcome, ServiceError, ServiceResult, catch};
pub use fault::{Fault, FaultKind};
pub use hub::{Hub, Limits};
#[doc(hidden)]
pub use inventory::submit;
pub use level::{Level, Skipped};
pub use marks::Mismatch;
pub use name::NameError;
pub use observer::{Activity, InletItem, Meter, Sight, Tap};
pub use outbox::Outbox;
pub use owner::{Owner, OwnerMap, ParseIdError, ScopeId};
pub use registry::Subject;
pub use remote::{Origin, ReceiveError};
pub use roster::{Listener, Plan, Roster, in_order};
#[doc(hidden)]
pub use scoped_types::ScopedType;
pub use selection::Selection;
pub use sig::{Sig, SigContext};
pub use signal::Signal;
pub use topic::{Event, Payload, Topic};
pub use turn::Turn;
pub use wire::{Caller, Connection, Priority, Role, Terms, Wire};
