//! The sockets that have not yet said who they are, and which of them gives way when there are too many.
//!
//! A new socket waits for a place, and is never refused one. It takes that of an idle socket, or else of the one that
//! has been silent for longest, once that has had a fair time to speak. So silent sockets keep nobody out, and a crowd
//! of honest clients queues in the system's backlog and does not push its own members out.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use playkernel::Limit;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use super::lock::lock;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// The server waits for the client.
    Silent,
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
    evictions: Limit,
}

#[derive(Default)]
struct Places {
    taken: HashMap<u64, Place>,
    /// Those that can be evicted, by the time from which they can.
    evictable: BTreeSet<(Instant, u64)>,
    last_id: u64,
    is_closing: bool,
}

struct Place {
    evictable_at: Option<Instant>,
    is_idle: bool,
    waker: Option<Waker>,
}

impl Places {
    fn remove(&mut self, id: u64) -> Option<Place> {
        let place = self.taken.remove(&id)?;
        if let Some(evictable_at) = place.evictable_at {
            self.evictable.remove(&(evictable_at, id));
        }
        Some(place)
    }

    fn evict(&mut self, id: u64) {
        if let Some(waker) = self.remove(id).and_then(|place| place.waker) {
            waker.wake();
        }
    }

    /// Evicts until `keep` places are left, or until nobody can be evicted yet.
    fn evict_down_to(&mut self, keep: usize) {
        let now = Instant::now();
        while self.taken.len() > keep
            && let Some(&(evictable_at, id)) = self.evictable.first()
            && evictable_at <= now
        {
            self.evict(id);
        }
    }
}

impl Handshakes {
    pub(super) fn new(capacity: usize, patience: Duration, evictions: Limit) -> Self {
        Self { places: Mutex::default(), changed: Notify::new(), capacity, patience, evictions }
    }

    /// Waits for a place for a new socket. Only one task may call it.
    pub(super) async fn enter(self: &Arc<Self>) -> Handshake {
        loop {
            let next_chance = {
                let mut places = lock(&self.places);
                places.evict_down_to(self.capacity - 1);
                if places.taken.len() < self.capacity {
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
        lock(&self.places).evict_down_to(0);
    }

    /// Evicts each socket that is idle, now or later, so that none holds up the shutdown.
    pub(super) fn close(&self) {
        let mut places = lock(&self.places);
        places.is_closing = true;
        let idle: Vec<u64> = places.taken.iter().filter(|(_, place)| place.is_idle).map(|(&id, _)| id).collect();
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
            Phase::Silent => Some(Instant::now() + self.all.patience),
            Phase::Waiting => None,
        };
        places.taken.insert(self.id, Place { evictable_at, is_idle: phase == Phase::Idle, waker: None });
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
