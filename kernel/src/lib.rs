//! A game kernel. A game is a set of [`Service`]s that never import each other; the [`Kernel`] boots them and gives
//! them three ways to talk:
//!
//! | Question | Primitive | Start at |
//! | --- | --- | --- |
//! | "This object's thing happened" | [`Signal`] | [`Cx::connect`] |
//! | "Something happened, whoever cares" | the Bus, and Milestones | [`Cx::on`], [`Cx::on_reached`] |
//! | "May this happen?" | Hooks | [`Cx::on_ask`], [`Cx::ask`] |
//!
//! The goals, ranked: nothing is lost or let through in silence; the wrong program doesn't compile; speed; a small API.
//!
//! ```
//! use playkernel::prelude::*;
//!
//! #[derive(Debug, serde::Serialize, Topic)]
//! #[topic("Loot.Coins")]
//! struct Coins(u32);
//!
//! struct Purse(u32);
//! impl Purse {
//!     fn collect(&mut self, _: &mut Io, coins: &Coins) {
//!         self.0 += coins.0;
//!     }
//! }
//! impl Service for Purse {
//!     fn start(cx: &mut Cx<Self>) -> ServiceResult {
//!         cx.on(Self::collect);
//!         Ok(())
//!     }
//! }
//!
//! let mut kernel = Kernel::builder().service(Purse(0)).boot()?;
//! kernel.publish(&Coins(5));
//! assert_eq!(kernel.service::<Purse>().unwrap().0, 5);
//! # Ok::<(), ServiceError>(())
//! ```
#![forbid(unsafe_code)]

// The derives name this crate as users do.
extern crate self as playkernel;

mod boot;
mod builder;
mod config;
mod cx;
mod data;
mod dice;
mod drain;
pub mod ext;
pub mod files;
mod host;
mod io;
mod kernel;
mod monitor;
mod order;
mod outside;
pub mod replay;
pub mod rooms;
#[cfg(feature = "runtime")]
mod run;
mod scopes;
mod service;
mod sessions;
pub mod settings;
mod shutdown;
#[cfg(feature = "runtime")]
mod signals;
pub mod testing;
mod time;
mod topics;

pub use boot::BootError;
pub use builder::KernelBuilder;
pub use config::Config;
pub use cx::{Binding, Cx, NeedError, ServiceInfo, Sig};
pub use data::Data;
pub use dice::{Dice, DiceRange};
pub use drain::{DrainError, Draining};
pub use io::{Io, Out};
pub use kernel::Kernel;
pub use monitor::{Counter, Gauge, Limit, MetricKind, Monitor, NotReady, Sample};
#[cfg(feature = "runtime")]
pub use outside::tasks::blocking;
pub use outside::{Handle, HandleAskError, HandleError, Unsent};
pub use playkernel_bus::log;
pub use playkernel_bus::{
    Activity, Caller, Connection, Denied, Event, Fault, FaultKind, NameError, Origin, Outcome, ParseIdError, Payload,
    Priority, ReceiveError, Refusal, Role, ScopeId, ServiceError, ServiceResult, SigContext, Sight, Topic, Wire, name,
};
pub use playkernel_derive::{Hook, Milestone, Section, Topic};
pub use playkernel_hooks::{Hook, deny};
pub use playkernel_milestones::{Milestone, SessionId};
pub use playkernel_specs::{Spec, SpecFailure, ensure, ensure_eq, specs};
pub use scopes::{ScopeError, Scopes};
pub use service::{Needs, Service};
pub use sessions::{JoinError, PlayerId, SessionError, Sessions};
pub use settings::{Section, Settings};
pub use shutdown::ShutdownError;
pub use time::{
    Beat, Occurrence, Overload, Progress, Recovered, Tick, TimeDropped, TimeOfDay, Timer, Urgency, UtcDate, UtcTime,
    Weekday,
};
pub use topics::{
    Closing, EndReason, MayJoin, ServiceRegistered, SessionAway, SessionBack, SessionEnd, SessionStart, Stopped,
};

/// An event that one object owns. Listen with [`Cx::connect`], and raise it with [`Cx::emit`].
pub type Signal<T> = playkernel_bus::Signal<host::Host, T>;

/// The names that most services use.
pub mod prelude {
    pub use crate::testing::TestKernel;
    pub use crate::{
        Beat, Connection, Cx, Denied, EndReason, Event, Fault, Hook, Io, Kernel, MayJoin, Milestone, Needs, PlayerId,
        Priority, Progress, ScopeId, Section, Service, ServiceError, ServiceResult, SessionAway, SessionBack,
        SessionEnd, SessionId, SessionStart, Settings, SigContext, Signal, Spec, Tick, Timer, Topic, Urgency, deny,
    };
    pub use playkernel_specs::{ensure, ensure_eq, specs};
}
