//! Player profiles, shared records, accounts and leaderboards that survive crashes, on SQLite or PostgreSQL.
//!
//! Add a [`DataDriver`] to the kernel. A service declares its [`Part`] of the profile, waits for [`ProfileLoaded`],
//! and then borrows the part from the session. A change is stored within a second.
//!
//! ```
//! use playkernel::prelude::*;
//! use playkernel_data::prelude::*;
//!
//! #[derive(Clone, Default, serde::Serialize, serde::Deserialize, Part)]
//! #[part("visits")]
//! struct Visits(u32);
//!
//! struct Doorman;
//! impl Service for Doorman {
//!     fn needs(needs: &mut Needs) {
//!         needs.service::<DataDriver>();
//!     }
//!     fn start(cx: &mut Cx<Self>) -> ServiceResult {
//!         cx.declare::<Visits>()?;
//!         cx.on_reached(|_, io, loaded: &ProfileLoaded| {
//!             io.sessions.part_mut::<Visits>(loaded.session)?.0 += 1;
//!             Ok(())
//!         });
//!         Ok(())
//!     }
//! }
//!
//! let mut game = TestKernel::boot(Kernel::builder().service(DataDriver::in_memory()).service(Doorman))?;
//! game.start_session("red")?;
//! let again = game.start_session("red")?;
//! assert_eq!(game.sessions().part::<Visits>(again)?.0, 2);
//! # Ok::<(), ServiceError>(())
//! ```
#![forbid(unsafe_code)]

mod accounts;
pub mod admin;
mod batch;
mod boards;
mod codec;
mod copies;
mod driver;
mod entry;
mod error;
mod facts;
mod failure;
mod files;
mod format;
mod isolate;
mod last_run;
pub mod migrate;
mod neighbours;
mod outage_file;
mod part;
mod pending;
mod plan;
mod profile;
mod record;
mod records;
mod rescue;
mod round;
mod row_data;
mod row_id;
mod settings;
mod store;
mod transaction;
mod turns;
mod unordered;
mod verbs;
mod watches;

pub use accounts::{Accounts, Ban};
pub use boards::{Board, Boards, Leaderboards, PeriodEnd, PeriodEnds, Ranking, Scoring, Standing};
pub use driver::DataDriver;
pub use entry::MAX_NOTE_BYTES;
pub use error::{DataError, LoadError, StoreError, TransactionError};
pub use facts::{ProfileLoaded, Restored, Unavailable};
pub use format::{MAX_LETTER_BYTES, MAX_PROFILE_BYTES, MAX_RECORD_BYTES};
pub use migrate::Migrate;
pub use part::{Letter, Migration, Part};
pub use plan::{MAX_RECORDS_PER_TRANSACTION, Plan};
pub use playkernel_derive::{Letter, Part, Record};
pub use record::Record;
pub use records::{MAX_PAGE, Page, Records};
pub use rmpv::Value;
pub use settings::DataSettings;
pub use store::MemoryStore;
pub use transaction::Transaction;
pub use turns::MAX_PLAYERS_PER_TURN;
pub use verbs::{Mail, Profiles, Saves};
pub use watches::Changed;

/// The verbs for saved data, and the names that profiles need.
///
/// Import [`Record`], [`Board`] and the like by name, since many games have types of their own with those names.
pub mod prelude {
    pub use crate::{Accounts as _, Boards as _, PeriodEnds as _, Records as _, Scoring as _};
    pub use crate::{DataDriver, Letter, Mail, Migrate, Migration, Part, ProfileLoaded, Profiles, Saves, Transaction};
}
