//! What the driver knows of the data that no session owns: records, reads and lists.

use std::any::TypeId;
use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use playkernel::{PlayerId, Signal, UtcTime};

use super::schedule::Due;
use crate::DataError;
use crate::pending::Pending;
use crate::record::HeldRecord;
use crate::round::{Cursor, ListPage, RowQuery, Rows};
use crate::transaction::Committed;

pub(crate) type Confirmation = Signal<Result<(), DataError>>;

/// A transaction that waits for its records.
pub(crate) struct Planned {
    /// In order. Every server takes records in that order, so no two wait for each other.
    pub(crate) ids: Vec<PlayerId>,
    pub(crate) run: Signal<Attempt>,
    /// It is told once the work is stored, or has changed nothing, or can never run.
    pub(crate) done: Confirmation,
}

/// What a transaction's work is given.
pub(crate) struct Attempt {
    pub(crate) records: Vec<Rc<RefCell<HeldRecord>>>,
    pub(crate) pending: Rc<RefCell<Pending>>,
    pub(crate) key_lifetime: Duration,
    /// The work fills this in if it succeeds.
    pub(crate) committed: RefCell<Option<Committed>>,
}

pub(super) struct Queued {
    pub(super) planned: Planned,
    /// How many of its records, from the first on, are kept here for it.
    pub(super) pinned: usize,
    pub(super) since: Duration,
}

/// A record that this server has, or wants.
#[derive(Default)]
pub(super) struct Stay {
    pub(super) held: Option<Rc<RefCell<HeldRecord>>>,
    /// How many transactions name it, and how many of those have it pinned.
    pub(super) wanted: usize,
    pub(super) pins: usize,
    /// The transactions that need it next.
    pub(super) waiting: Vec<u64>,
    /// Whether another server has asked for it. If so, it takes no new pins.
    pub(super) is_asked: bool,
    pub(super) last_used: Duration,
    /// After giving it up, this server lets the other have it before it asks again.
    pub(super) turn: Due,
}

#[derive(Default)]
pub(super) struct Records {
    pub(super) stays: BTreeMap<PlayerId, Stay>,
    /// By number, and so oldest first.
    pub(super) queued: BTreeMap<u64, Queued>,
    pub(super) last_number: u64,
    /// The transactions that have all their records.
    pub(super) ready: VecDeque<u64>,
    pub(super) kinds: foldhash::HashMap<&'static str, TypeId>,
    /// The bytes that transactions have encoded since they last let a tick in.
    pub(super) spent: usize,
    /// Whether a `Resume` is on its way.
    pub(super) is_resuming: bool,
    /// Until this, other servers are likely to ask for a record.
    pub(super) contention: Due,
    pub(super) tick_length: Duration,
}

/// A read that takes no lease.
pub(super) struct Read {
    pub(super) query: RowQuery,
    pub(super) since: Duration,
    pub(super) done: Signal<Result<Rows, DataError>>,
}

#[derive(Default)]
pub(super) struct Reads {
    pub(super) waiting: VecDeque<Read>,
    /// One that times out leaves a gap, so that the round's answers still line up.
    pub(super) in_round: VecDeque<Option<Read>>,
    /// Holds reads back after a failure.
    pub(super) retry: Due,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Copied {
    Nothing,
    Partly,
    Wholly,
}

#[derive(Default)]
pub(super) struct Lists {
    pub(super) followed: BTreeMap<String, (Signal<ListPage>, Copied)>,
    pub(super) cursor: Cursor,
    /// The date at which the cursor's mark was asked for.
    pub(super) asked_at: UtcTime,
    /// The whole copies hold all that was stored before this, by this server's clock and by the database's.
    pub(super) complete_as_of: UtcTime,
    /// The lists that may be deleted, each from one name up to another.
    pub(super) retired: BTreeMap<String, String>,
    pub(super) check: Due,
}
