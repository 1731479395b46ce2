//! What the driver knows.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use playkernel::ext::{Infrastructure, Inlet};
use playkernel::{Cx, PlayerId, SessionId, Signal};

use super::accounts::Accounts;
use super::loads::Loads;
use super::metrics::Metrics;
use super::reply::Reply;
use super::schedule::{Due, Schedule};
use super::shared::{Confirmation, Lists, Reads, Records};
use crate::batch::Batch;
use crate::format::Envelope;
use crate::neighbours::{Locked, Neighbours};
use crate::outage_file::OutageFile;
use crate::part::{AnyPart, Kind, check_name};
use crate::pending::{Pending, Queue};
use crate::profile::Profile;
use crate::store::{ServerId, Store, new_id};
use crate::{DataError, DataSettings, MemoryStore, Part};

/// Loads a profile for each session, and saves it, with the records that players share.
///
/// The `data` section of the settings says where.
///
/// It works on ticks, so the host must call `run` or `tick`.
pub struct DataDriver {
    pub(super) server: ServerId,
    pub(super) settings: Rc<DataSettings>,
    pub(super) store: Store,
    /// Known once the database is open.
    pub(super) neighbours: Option<Neighbours>,
    /// Tells the neighbours that this server is alive.
    pub(super) lock: Option<Locked>,
    /// In memory, time is the game's, and each round is over at once.
    pub(super) is_in_memory: bool,
    /// There from `init` on, unless the store is in memory.
    pub(super) inlet: Option<Inlet<Reply>>,
    pub(super) parts: Vec<Kind>,
    pub(super) mail: Mail,

    pub(super) loads: Loads,
    pub(super) held: HashMap<PlayerId, Held>,
    /// The profiles to let go of, with their tokens.
    pub(super) releases: HashMap<PlayerId, i64>,

    pub(super) records: Records,
    pub(super) reads: Reads,
    pub(super) lists: Lists,
    pub(crate) accounts: Accounts,

    pub(crate) pending: Rc<RefCell<Pending>>,
    /// Held by the task that is reading parts back, so that those take one core at most.
    pub(super) checker: Arc<tokio::sync::Mutex<()>>,
    pub(super) sealed: Option<Sealed>,
    /// The batch that was stored last. The next round frees it, since that is a long job for a tick.
    pub(super) spent: Option<Arc<Batch>>,
    pub(super) last_batch: i64,
    pub(super) last_stored_batch: i64,
    pub(super) waiters: Vec<Waiter>,
    pub(super) schedule: Schedule,
    pub(super) outage: Option<Outage>,
    pub(super) spill: Spill,
    pub(super) metrics: Metrics,
    /// Once the shutdown has begun: the players whose last changes could not be encoded.
    pub(super) lost_while_closing: Option<BTreeSet<PlayerId>>,
}

/// A profile that this server owns.
pub(super) struct Held {
    pub(super) token: i64,
    /// With none, it is released as soon as it is stored.
    pub(super) session: Option<SessionId>,
    /// The profile between its session's end and its last commit.
    pub(super) copy: Option<Profile>,
    /// Letters that have been fetched and not tried, oldest first.
    pub(super) inbox: VecDeque<(i64, Envelope)>,
    /// Letters that were applied and are not deleted yet, or that failed.
    pub(super) seen: HashSet<i64>,
    pub(super) has_unreadable_mail: bool,
    /// Whether the next request may be for an earlier session with this token. A server that still waits asks again.
    pub(super) doubts_next_request: bool,
}

/// A batch that has been sent, and whose outcome is not known yet.
pub(super) struct Sealed {
    pub(super) batch: Arc<Batch>,
    pub(super) queue: Queue,
    /// The last change before it was taken.
    pub(super) sequence: u64,
    /// Set once an attempt has failed. The database must then be asked what became of it.
    pub(super) failure: Option<Failure>,
}

pub(super) struct Failure {
    pub(super) cause: String,
    /// Whether it was one large profile that ran out of time.
    pub(super) was_too_slow: bool,
}

pub(super) struct Waiter {
    /// The last change that it waits for.
    pub(super) sequence: u64,
    /// With none, it waits for everyone.
    pub(super) player: Option<PlayerId>,
    pub(super) done: Confirmation,
}

pub(super) struct Outage {
    pub(super) since: Duration,
    pub(super) is_lease_failing: bool,
    pub(super) are_saves_failing: bool,
    /// Those that have been logged.
    pub(super) causes: Vec<String>,
    pub(super) has_given_up: bool,
}

/// How far the copy on disk has got.
#[derive(Default)]
pub(super) struct Spill {
    /// Known once the database is open.
    pub(super) file: Option<OutageFile>,
    /// While there is a file: the last batch and the last change when it was last asked to be written.
    pub(super) written: Option<(i64, u64)>,
    /// The last batch that had been sealed when the last finished write began.
    pub(super) last_known_batch: i64,
    /// The file is kept until every change up to this one is stored.
    pub(super) last_at_risk: u64,
    pub(super) busy_since: Option<Duration>,
    pub(super) check: Due,
}

impl Spill {
    /// Makes the next check find that the file is there, and out of date.
    pub(super) fn try_again(&mut self) {
        self.written = Some((0, 0));
    }
}

/// A letter on its way to the service that applies it.
pub(crate) struct Delivery {
    pub(crate) session: SessionId,
    pub(crate) to: PlayerId,
    pub(crate) id: i64,
    pub(crate) version: u32,
    pub(crate) body: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Mail {
    /// Each stored kind's handler, and the version that it stands for.
    pub(super) kinds: BTreeMap<String, (Signal<Delivery>, u32)>,
    /// The first letter of each inbox, so that letters are applied in the order sent.
    pub(super) next: BTreeSet<(i64, PlayerId)>,
    /// Whether the last fetch was cut short by a limit.
    pub(super) has_more: bool,
    /// What has been applied in this tick as it arrived.
    pub(super) applied_at_once: usize,
    pub(super) bytes_at_once: usize,
    /// The job that applies letters holds a clone.
    pub(super) job: Rc<()>,
}

impl Default for DataDriver {
    fn default() -> Self {
        // Its store is replaced in `init`, when the settings are known.
        let mut driver = Self::in_memory();
        driver.is_in_memory = false;
        driver
    }
}

impl DataDriver {
    /// Keeps profiles in memory, for tests and specs. A profile has loaded when the call that starts its session returns.
    pub fn in_memory() -> Self {
        Self::sharing(&MemoryStore::default())
    }

    /// Keeps profiles in a store in memory that outlives this kernel, so that a test can reboot, or run two servers.
    pub fn sharing(store: &MemoryStore) -> Self {
        Self {
            server: new_id(),
            settings: Rc::default(),
            store: store.clone().into(),
            neighbours: None,
            lock: None,
            is_in_memory: true,
            inlet: None,
            parts: Vec::new(),
            mail: Mail::default(),
            loads: Loads::default(),
            held: HashMap::new(),
            releases: HashMap::new(),
            records: Records::default(),
            reads: Reads::default(),
            lists: Lists::default(),
            accounts: Accounts::default(),
            pending: Rc::new(RefCell::new(Pending::new())),
            checker: Arc::default(),
            sealed: None,
            spent: None,
            last_batch: 0,
            last_stored_batch: 0,
            waiters: Vec::new(),
            schedule: Schedule::new(),
            outage: None,
            spill: Spill::default(),
            metrics: Metrics::default(),
            lost_while_closing: None,
        }
    }

    pub(super) fn is_closing(&self) -> bool {
        self.lost_while_closing.is_some()
    }

    pub(super) fn has_unstored_row(&self, player: &PlayerId) -> bool {
        self.pending.borrow().batch.holds(player) || self.sealed.as_ref().is_some_and(|it| it.batch.holds(player))
    }

    pub(crate) fn add_part<P: Part>(&mut self) -> Result<(), DataError> {
        check_name(P::NAME)?;
        let kind = Kind::of::<P>();
        let refused = |cause: &str| Err(DataError::Declaration { name: P::NAME, cause: cause.to_owned() });
        match self.parts.iter().find(|other| other.name == kind.name) {
            Some(other) if other.type_id == kind.type_id => return Ok(()),
            Some(_) => return Err(DataError::name_taken(P::NAME)),
            None => self.refuse_once_players_are_in(P::NAME, "declare it in `start`")?,
        }
        match P::default().save(0) {
            Err(DataError::Irreversible { cause, .. }) => {
                return refused(&format!("its default does not read back: {cause}"));
            }
            saved => saved?,
        };
        self.parts.push(kind);
        Ok(())
    }

    pub(super) fn refuse_once_players_are_in(&self, name: &'static str, mend: &str) -> Result<(), DataError> {
        if self.held.is_empty() && self.loads.len() == 0 {
            return Ok(());
        }
        Err(DataError::Declaration { name, cause: format!("players have already joined; {mend}") })
    }

    pub(crate) fn add_letter(&mut self, mut envelope: Envelope) -> Result<(), DataError> {
        let pending = &mut *self.pending.borrow_mut();
        pending.admit_letters(std::slice::from_mut(&mut envelope))?;
        pending.batch.letters.push(envelope);
        Ok(())
    }
}

/// The driver's time. Leases and saves follow real time, even while the host holds game time still.
pub(super) fn now(cx: &mut Cx<DataDriver>) -> Duration {
    if cx.is_in_memory {
        return cx.now();
    }
    let real_time = cx.real_time();
    cx.schedule.advance(real_time)
}

/// Gives a caller its answer in a turn of its own, and so never before the call that asked has returned.
pub(crate) fn tell_soon<T: 'static>(cx: &mut Cx<DataDriver>, done: Signal<T>, answer: T) {
    cx.queue_turn(move |cx| cx.emit(&done, &answer));
}

/// The output of work on the store in memory, which never waits.
pub(super) fn at_once<T>(work: impl Future<Output = T>) -> T {
    match std::pin::pin!(work).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => unreachable!("the store in memory never waits"),
    }
}
