//! The sockets that have not yet said who they are, and which of them gives way when there are too many.
//!
//! A new socket waits for a place, and is never refused one. It takes that of an idle socket, or else of the one that
//! has been silent for longest, once that has had a fair time to speak. So silent sockets keep nobody out, and a crowd
//! of honest clients queues in the system's backlog.
//!
//! A silent socket may only be slow. So one that gives way is parked in the room of a player who is not there, and is
//! closed only when there is no such room.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use playkernel::Limit;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use super::lock::lock;
use crate::settings::BridgeSettings;

const LONGEST_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// The server waits for the client.
    Silent,
    /// The server waits for the rest of a body. That takes memory, so it is never parked.
    Uploading,
    /// It is kept alive between HTTP requests, so closing it refuses nobody.
    Idle,
    /// The client waits for the server, as while its token is checked. It keeps its place.
    Waiting,
    /// It counts against some other limit for now, and has no place here.
    Elsewhere,
}

pub(super) struct Handshakes {
    places: Mutex<Places>,
    changed: Notify,
    capacity: usize,
    /// How long a silent socket keeps its place, however many others wait.
    patience: Duration,
    /// For the sockets that have said who they are. It has `capacity` more permits than there may be players, since
    /// only the kernel can tell a second login from one player too many.
    identified: Arc<Semaphore>,
    evictions: Limit,
}

#[derive(Default)]
struct Places {
    taken: HashMap<u64, Place>,
    /// Those that can be evicted, by the time from which they can.
    evictable: BTreeSet<(Instant, u64)>,
    /// Those that have given way and are still open, in the same order. They do not count against the capacity.
    parked: BTreeSet<(Instant, u64)>,
    last_id: u64,
    is_closing: bool,
}

struct Place {
    evictable_at: Option<Instant>,
    phase: Phase,
    waker: Option<Waker>,
}

impl Places {
    fn count(&self) -> usize {
        self.taken.len() - self.parked.len()
    }

    fn remove(&mut self, id: u64) -> Option<Place> {
        let place = self.taken.remove(&id)?;
        if let Some(evictable_at) = place.evictable_at {
            self.evictable.remove(&(evictable_at, id));
            self.parked.remove(&(evictable_at, id));
        }
        Some(place)
    }

    fn evict(&mut self, id: u64) {
        if let Some(waker) = self.remove(id).and_then(|place| place.waker) {
            waker.wake();
        }
    }

    /// Frees places until `keep` are left or nobody has to give way yet, and leaves `max_parked` parked at most.
    fn make_way(&mut self, keep: usize, max_parked: usize) {
        let now = Instant::now();
        while self.count() > keep
            && let Some(&(evictable_at, id)) = self.evictable.first()
            && evictable_at <= now
        {
            if self.taken[&id].phase == Phase::Silent {
                self.evictable.pop_first();
                self.parked.insert((evictable_at, id));
            } else {
                self.evict(id);
            }
        }
        while self.parked.len() > max_parked
            && let Some(&(_, id)) = self.parked.first()
        {
            self.evict(id);
        }
    }
}

impl Handshakes {
    pub(super) fn new(settings: &BridgeSettings, evictions: Limit) -> Self {
        let capacity = settings.max_handshakes as usize;
        let identified = capacity.saturating_add(settings.max_connections as usize);
        Self {
            places: Mutex::default(),
            changed: Notify::new(),
            capacity,
            patience: LONGEST_PATIENCE.min(settings.handshake_time / 5),
            identified: Arc::new(Semaphore::new(identified.min(Semaphore::MAX_PERMITS))),
            evictions,
        }
    }

    /// Waits for a place for a new socket. Only one task may call it.
    pub(super) async fn enter(self: &Arc<Self>) -> Handshake {
        loop {
            let next_chance = {
                let mut places = lock(&self.places);
                let absent_players = self.identified.available_permits().saturating_sub(self.capacity);
                places.make_way(self.capacity - 1, absent_players);
                if places.count() < self.capacity {
                    break;
                }
                places.evictable.first().map(|&(evictable_at, _)| evictable_at)
            };
            match next_chance {
                Some(next_chance) => _ = timeout_at(next_chance, self.changed.notified()).await,
                None => self.changed.notified().await,
            }
        }
        let mut places = lock(&self.places);
        places.last_id += 1;
        let mut handshake = Handshake { all: self.clone(), id: places.last_id, phase: Phase::Elsewhere };
        drop(places);
        handshake.begin(Phase::Silent);
        handshake
    }

    /// Evicts all that can be, for when something other than places has run out.
    pub(super) fn evict_overdue(&self) {
        lock(&self.places).make_way(0, 0);
    }

    /// Evicts each socket that is idle, now or later, so that none holds up the shutdown.
    pub(super) fn close(&self) {
        let mut places = lock(&self.places);
        places.is_closing = true;
        let idle: Vec<u64> =
            places.taken.iter().filter(|(_, place)| place.phase == Phase::Idle).map(|(&id, _)| id).collect();
        for id in idle {
            places.evict(id);
        }
    }
}

/// One socket's place, until this is dropped.
pub(super) struct Handshake {
    all: Arc<Handshakes>,
    id: u64,
    phase: Phase,
}

impl Handshake {
    pub(super) fn phase(&self) -> Phase {
        self.phase
    }

    /// Gives what a socket counts against once it has said who it is, if there is room. It can then drop this.
    pub(super) fn try_identify(&self) -> Option<OwnedSemaphorePermit> {
        self.all.identified.clone().try_acquire_owned().ok()
    }

    /// Begins a phase afresh. A socket that was evicted, and has spoken before it noticed, gets a place back.
    pub(super) fn begin(&mut self, phase: Phase) {
        self.phase = phase;
        let mut places = lock(&self.all.places);
        places.remove(self.id);
        self.all.changed.notify_one();
        let evictable_at = match phase {
            Phase::Elsewhere => return,
            Phase::Idle if places.is_closing => return,
            Phase::Idle => Some(Instant::now()),
            Phase::Silent | Phase::Uploading => Some(Instant::now() + self.all.patience),
            Phase::Waiting => None,
        };
        places.taken.insert(self.id, Place { evictable_at, phase, waker: None });
        if let Some(evictable_at) = evictable_at {
            places.evictable.insert((evictable_at, self.id));
        }
    }

    /// Is ready, and counts that, once the socket has lost its place. Poll it again after each [`begin`](Self::begin).
    pub(super) fn poll_evicted(&self, context: &Context<'_>) -> Poll<()> {
        if self.phase == Phase::Elsewhere {
            return Poll::Pending;
        }
        if let Some(place) = lock(&self.all.places).taken.get_mut(&self.id) {
            place.waker = Some(context.waker().clone());
            return Poll::Pending;
        }
        if self.phase != Phase::Idle {
            self.all.evictions.hit();
        }
        Poll::Ready(())
    }
}

impl Drop for Handshake {
    fn drop(&mut self) {
        self.begin(Phase::Elsewhere);
    }
}
