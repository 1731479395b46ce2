//! Records a live server, and replays it exactly.
//!
//! A run is a function of what comes from outside: the seed, the time, the items of each inlet and the results of
//! tasks. [`record`](crate::KernelBuilder::record) writes those down, with a digest of each fact.
//! [`replay`](crate::KernelBuilder::replay) gives them to the same services again, and checks each fact.
//!
//! ```no_run
//! # use playkernel::prelude::*;
//! # fn game() -> playkernel::KernelBuilder { Kernel::builder() }
//! game().record("monday.recording").boot()?.run()?;
//!
//! let summary = game().replay("monday.recording")?.finish()?;
//! println!("{summary}");
//! summary.check()?;
//! # Ok::<(), ServiceError>(())
//! ```

// Each module uses only those in the groups above it.

mod masking;

mod codec;
mod digest;
mod error;
mod format;
mod summary;

mod reading;
mod writing;

mod witness;

mod player;
mod recorder;

mod tape;

#[cfg(feature = "runtime")]
pub(crate) mod outputs;

pub(crate) mod inputs;

pub(crate) mod steps;

mod run;
mod verbs;

pub use codec::{Reader, Writer};
pub use error::{NotRecorded, RecordError, ReplayError};
#[cfg(feature = "runtime")]
pub(crate) use format::TaskKey;
pub(crate) use format::{LoadChange, StepKind};
pub(crate) use player::Player;
pub use run::Replay;
pub use summary::{Astray, Gap, Summary};
pub(crate) use tape::Tape;
pub use witness::Witness;
