//! The service. `tenure` follows each profile from join to release, `saving` fills the batches, `rounds` talks to
//! the database, and `lifecycle` opens and closes it.

mod lifecycle;
mod rounds;
mod saving;
mod tenure;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use playkernel::{PlayerId, SessionId, Signal};

pub(crate) use saving::{Confirmation, confirm};

use crate::batch::Batch;
use crate::part::Kind;
use crate::profile::Pending;
use crate::store::{ServerId, Store, Tenure, new_id};
use crate::{DataError, DataSettings, MemoryStore, Part};

/// A letter on its way to the service that applies it.
pub(crate) struct Delivery {
    pub(crate) session: SessionId,
    pub(crate) id: i64,
    pub(crate) body: Vec<u8>,
}

/// Loads a profile for each session, and saves it. The `data` section of the settings says where.
///
/// It works on ticks, so the host must call `run` or `tick`.
pub struct DataDriver {
    server: ServerId,
    settings: Rc<DataSettings>,
    store: Store,
    /// The database's id, once it is open.
    database: Option<i64>,
    /// In memory there is none: time is the game's, and each round is over at once.
    real_start: Option<Instant>,
    parts: Vec<Kind>,
    mailboxes: BTreeMap<&'static str, Signal<Delivery>>,

    loading: BTreeMap<PlayerId, tenure::Loading>,
    held: HashMap<PlayerId, tenure::Held>,
    /// Held profiles with no session, to release once they are stored.
    leaving: BTreeSet<PlayerId>,
    releases: Vec<Tenure>,

    pending: Rc<RefCell<Pending>>,
    /// Sent at least once, so it must be sent again unchanged until the outcome is known.
    sealed: Option<Arc<Batch>>,
    waiters: Vec<saving::Waiter>,
    pace: rounds::Pace,
    /// Once the shutdown has begun: the players whose last snapshot could not be encoded.
    lost_while_closing: Option<Vec<PlayerId>>,
}

impl Default for DataDriver {
    fn default() -> Self {
        Self { real_start: Some(Instant::now()), ..Self::in_memory() }
    }
}

impl DataDriver {
    /// Keeps profiles in memory, for tests and specs. A profile loads in the turn that starts its session.
    pub fn in_memory() -> Self {
        Self::sharing(&MemoryStore::default())
    }

    /// The same, on a store that outlives this kernel.
    pub fn sharing(store: &MemoryStore) -> Self {
        let pending = Pending { now: Duration::ZERO, changed: VecDeque::new(), batch: Batch::numbered(1), letters: 0 };
        Self {
            server: new_id(),
            settings: Rc::default(),
            store: store.clone().into(),
            database: None,
            real_start: None,
            parts: Vec::new(),
            mailboxes: BTreeMap::new(),
            loading: BTreeMap::new(),
            held: HashMap::new(),
            leaving: BTreeSet::new(),
            releases: Vec::new(),
            pending: Rc::new(RefCell::new(pending)),
            sealed: None,
            waiters: Vec::new(),
            pace: rounds::Pace::default(),
            lost_while_closing: None,
        }
    }

    /// Leases and saves follow real time, even while the host holds game time still.
    fn clock(&self, game_time: Duration) -> Duration {
        self.real_start.map_or(game_time, |start| start.elapsed())
    }

    pub(crate) fn add_part<P: Part>(&mut self) -> Result<(), DataError> {
        let (kind, refused) = (Kind::of::<P>(), |cause: String| DataError::Declaration { name: P::NAME, cause });
        match self.parts.iter().find(|other| other.name == kind.name) {
            Some(other) if other.type_id == kind.type_id => return Ok(()),
            Some(_) => return Err(refused("another type has that name; rename one".into())),
            None if !self.held.is_empty() || !self.loading.is_empty() => {
                return Err(refused("players have already joined; declare it in `start`".into()));
            }
            None => {}
        }
        // A type that cannot read its own output would lock players out after their first save.
        let stored = crate::part::AnyPart::store(&P::default(), 0)?;
        (kind.open)(Some(&stored)).map_err(|error| refused(format!("its default does not read back: {error}")))?;
        self.parts.push(kind);
        Ok(())
    }

    pub(crate) fn add_mailbox(&mut self, name: &'static str) -> Result<Signal<Delivery>, DataError> {
        let mailbox = self.mailboxes.entry(name).or_insert_with(|| Signal::new(name));
        if mailbox.has_listeners() {
            return Err(DataError::Declaration {
                name,
                cause: "it has a handler, and a second would apply each letter twice".into(),
            });
        }
        Ok(mailbox.clone())
    }
}

/// The output of work on the in-memory store, which never waits.
fn at_once<T>(work: impl Future<Output = T>) -> T {
    match std::pin::pin!(work).poll(&mut std::task::Context::from_waker(std::task::Waker::noop())) {
        std::task::Poll::Ready(output) => output,
        std::task::Poll::Pending => unreachable!("the in-memory store never waits"),
    }
}
