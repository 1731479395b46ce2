//! What the operations take and give.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use playkernel::PlayerId;
use serde::Serialize;

use crate::StoreError;

const DAY: u64 = 24 * 60 * 60;
/// How long a silent server's row is kept, in case it left a file of unsaved profiles.
pub(crate) const SERVER_RETENTION: Duration = Duration::from_secs(30 * DAY);
/// A revoked lease is marked as having run out this long ago.
pub(crate) const REVOKED_AGE: Duration = Duration::from_secs(7 * DAY);

pub(crate) type StoreResult<T> = Result<T, StoreError>;

/// One run of one server. It is random.
pub(crate) type ServerId = i64;

/// A player, and the token of one tenure of their profile.
pub(crate) type Tenure = (PlayerId, i64);

/// The players whose profiles a batch may no longer write. Unless this is empty, nothing was written.
pub(crate) type Fenced = BTreeSet<PlayerId>;

/// Who asks for a profile.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub(crate) enum Asker {
    Server,
    Operator,
}

impl Asker {
    /// A stored request has its token times this.
    pub(crate) fn sign(self) -> i64 {
        match self {
            Self::Server => 1,
            Self::Operator => -1,
        }
    }
}

#[derive(Serialize)]
pub(crate) struct Request {
    pub(crate) tenure: Tenure,
    pub(crate) asker: Asker,
}

impl Request {
    pub(crate) fn from_row(player: PlayerId, signed_token: i64) -> Self {
        let asker = if signed_token < 0 { Asker::Operator } else { Asker::Server };
        Self { tenure: (player, signed_token.saturating_abs()), asker }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct LoadQuery {
    pub(crate) server: ServerId,
    pub(crate) asker: Asker,
    /// False just after the database has been away, when every lease looks as if it had run out.
    pub(crate) trusts_expiry: bool,
    /// About how many bytes to read, for all the profiles together.
    pub(crate) budget: usize,
}

impl LoadQuery {
    /// How many seconds ago a lease must have run out for its profiles to be free.
    pub(crate) fn grace(&self) -> f64 {
        if self.trusts_expiry { 0.0 } else { REVOKED_AGE.as_secs_f64() / 2.0 }
    }
}

#[derive(Clone)]
pub(crate) struct Wanted {
    pub(crate) player: PlayerId,
    /// How many bytes of the profile have already been read.
    pub(crate) offset: usize,
}

#[derive(Serialize)]
pub(crate) enum Claim {
    /// `bytes` begin at the offset, and may stop short of `size`.
    Taken {
        token: i64,
        size: usize,
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
    },
    /// Another server has it, or is just taking it.
    Busy(Option<Lease>),
}

#[derive(Clone, Copy, PartialEq, Serialize)]
pub(crate) struct Lease {
    pub(crate) server: ServerId,
    /// In seconds since 1970, on the database's clock.
    pub(crate) expires: f64,
}

#[derive(Clone)]
pub(crate) struct LetterQuery {
    /// With none, every kind.
    pub(crate) kinds: Option<Vec<String>>,
    pub(crate) skip: HashSet<i64>,
    pub(crate) per_player: usize,
    pub(crate) count: usize,
    /// The letter that passes this many bytes is the last.
    pub(crate) budget: usize,
}

impl LetterQuery {
    pub(crate) fn everything() -> Self {
        let all = i64::MAX as usize;
        Self { kinds: None, skip: HashSet::new(), per_player: all, count: all, budget: all }
    }
}
