//! What the operations take and give.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use playkernel::PlayerId;
use serde::{Deserialize, Serialize};

use crate::StoreError;
use crate::entry::Digest;

const DAY: u64 = 24 * 60 * 60;
/// How long a silent server's row is kept, in case it left a file of unsaved profiles.
pub(crate) const SERVER_RETENTION: Duration = Duration::from_secs(30 * DAY);
/// A revoked lease is marked as having run out this long ago.
pub(crate) const REVOKED_AGE: Duration = Duration::from_secs(7 * DAY);

/// How long a removed entry stays, for the servers that have not heard of its removal.
pub(crate) const REMOVAL_RETENTION: Duration = Duration::from_secs(DAY);
/// A visit is written again only after this long.
pub(crate) const VISIT_PRECISION: Duration = Duration::from_secs(60 * 60);
/// No age that is given to the database is longer, since its dates have a range.
pub(crate) const LONGEST_AGE: Duration = Duration::from_secs(365_000 * DAY);
/// The most rows that one statement of a sweep deletes.
pub(crate) const SWEPT_ROWS: i64 = 5000;

pub(crate) type StoreResult<T> = Result<T, StoreError>;

/// One run of one server. It is random.
pub(crate) type ServerId = i64;

/// A player, and the token of one tenure of their profile.
pub(crate) type Tenure = (PlayerId, i64);

/// The players whose profiles a batch may no longer write. Unless this is empty, nothing was written.
pub(crate) type Fenced = BTreeSet<PlayerId>;

/// Who asks for a profile.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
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

#[derive(Serialize, Deserialize)]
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

#[derive(Serialize, Deserialize)]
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

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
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

/// Who opens the database.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Opener {
    /// It upgrades an old database.
    Server,
    /// It adds the tables that an old database lacks, and leaves its format, so that old servers can still boot.
    Tool,
}

/// The rows whose ids lie from `low` to `high`, both included.
#[derive(Clone)]
pub(crate) struct Range {
    pub(crate) low: String,
    pub(crate) high: String,
    pub(crate) limit: usize,
}

impl Range {
    pub(crate) fn only(id: &PlayerId) -> Self {
        Self { low: id.to_string(), high: id.to_string(), limit: 1 }
    }

    /// The ids that begin with `prefix`, and come after `after`.
    pub(crate) fn with_prefix(prefix: String, after: Option<&str>, limit: usize) -> Self {
        // No key is longer than this, and none goes on with a lower character than that.
        let high = prefix.clone() + &char::MAX.to_string().repeat(PlayerId::MAX_BYTES / char::MAX.len_utf8());
        let low = match after {
            Some(after) => prefix.max(format!("{after}\u{1}")),
            None => prefix,
        };
        Self { low, high, limit }
    }
}

/// Which saves had been committed at some moment: those with a stamp below `next`, except for `pending`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub(crate) next: i64,
    pub(crate) pending: Vec<i64>,
    /// That moment on the database's clock, in milliseconds since 1970.
    pub(crate) time: i64,
}

impl Mark {
    /// No save that it lacks has a lower stamp than this.
    pub(crate) fn oldest_missing(&self) -> i64 {
        self.pending.iter().copied().min().unwrap_or(self.next)
    }
}

/// A page of the entries of one list that `since` lacks, in the order of their stamps and digests.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct EntryQuery {
    pub(crate) list: String,
    pub(crate) since: Mark,
    /// Only stamps below this. A dump that is restored elsewhere keeps stamps that lie in that database's future.
    pub(crate) before: i64,
    pub(crate) after: (i64, Digest),
}

impl EntryQuery {
    pub(crate) fn whole(list: String) -> Self {
        Self::between(list, Mark::default(), i64::MAX)
    }

    pub(crate) fn between(list: String, since: Mark, before: i64) -> Self {
        let after = (since.oldest_missing() - 1, Digest([u8::MAX; 16]));
        Self { list, since, before, after }
    }
}

/// What is no longer needed.
#[derive(Clone)]
pub(crate) struct Expired {
    /// Once-only keys that nobody has asked for in this long.
    pub(crate) key_age: Duration,
    /// The lists of old periods, each from one name up to another.
    pub(crate) lists: Vec<(String, String)>,
}

/// Which guests count as gone.
#[derive(Clone, Copy)]
pub(crate) struct Absence {
    pub(crate) length: Duration,
    pub(crate) spares_those_with_letters: bool,
}
