//! What waits for the kernel's thread. It is bounded in bytes, and feeds the inlet a window at a time.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use playkernel::ServiceResult;
use playkernel::ext::Inlet;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

use super::lock::lock;
use super::metrics::Metrics;
use crate::facts::Dropped;
use crate::input::Input;
use crate::packet::{EMPTY_WEIGHT, Packet};

/// How many bytes may be in the inlet, so that a flood cannot hold up a tick.
const WINDOW: usize = 1 << 20;
/// A fact takes at least two bytes, so the window is full before the inlet is.
pub(crate) const INLET_CAPACITY: usize = WINDOW;

/// An item of the inlet.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Delivery {
    pub(crate) input: Input,
    /// A packet's last input holds its share of the window, until the kernel drops it.
    #[serde(skip)]
    permit: Option<OwnedSemaphorePermit>,
}

/// Why facts did not arrive.
pub(super) enum Loss {
    Unsent,
    Missed,
    Absent,
}

pub(super) struct Inbox {
    queue: Mutex<Queue>,
    changed: Notify,
    window: Arc<Semaphore>,
    /// For the queue and the window together.
    max_bytes: usize,
    inlet: Inlet<Delivery>,
    metrics: Metrics,
}

#[derive(Default)]
struct Queue {
    entries: VecDeque<Entry>,
    bytes: usize,
}

enum Entry {
    Packet(Packet),
    Input(Input),
}

impl Entry {
    fn weight(&self) -> usize {
        match self {
            Self::Packet(packet) => packet.weight(),
            Self::Input(_) => EMPTY_WEIGHT,
        }
    }
}

impl Inbox {
    pub(super) fn new(inlet: Inlet<Delivery>, max_bytes: usize, metrics: Metrics) -> Self {
        let window = Arc::new(Semaphore::new(WINDOW));
        Self { queue: Mutex::default(), changed: Notify::new(), window, max_bytes, inlet, metrics }
    }

    /// Returns false if there was no room for it.
    pub(super) fn push_packet(&self, packet: Packet) -> bool {
        let facts = packet.kind.facts();
        let is_taken = self.push_if_room(Entry::Packet(packet));
        if !is_taken {
            self.count(Loss::Missed, facts);
        }
        is_taken
    }

    /// Raises a fault on the kernel's thread, if there is room.
    pub(super) fn report(&self, cause: String) {
        self.push_if_room(Entry::Input(Input::Fault { cause }));
    }

    /// Queues an input that must not be lost, even if there is no room. There are a few for each question or outage.
    pub(super) fn push_input(&self, input: Input) {
        self.push(&mut lock(&self.queue), Entry::Input(input));
    }

    /// The kernel hears the new totals before anything that is queued after this.
    pub(super) fn count(&self, loss: Loss, facts: u64) {
        if facts == 0 {
            return;
        }
        match loss {
            Loss::Unsent => self.metrics.unsent.add(facts),
            Loss::Missed => self.metrics.missed.add(facts),
            Loss::Absent => self.metrics.absent.add(facts),
        }
        self.changed.notify_one();
    }

    /// Moves entries to the inlet, as fast as the kernel takes them.
    pub(super) async fn keep_delivering(&self) -> ServiceResult {
        let mut reported = Dropped::default();
        let mut deliveries = Vec::new();
        loop {
            let next = self.pop();
            let totals = self.totals();
            if totals != reported {
                reported = totals;
                self.deliver(Entry::Input(Input::Dropped(totals)), &mut deliveries).await?;
            }
            match next {
                Some(entry) => self.deliver(entry, &mut deliveries).await?,
                None => self.changed.notified().await,
            }
        }
    }

    /// `deliveries` is an empty buffer, and is left empty.
    async fn deliver(&self, entry: Entry, deliveries: &mut Vec<Delivery>) -> ServiceResult {
        let share = entry.weight().min(WINDOW) as u32;
        let permit = self.window.clone().acquire_many_owned(share).await?;
        let mut add = |input| deliveries.push(Delivery { input, permit: None });
        match entry {
            Entry::Packet(packet) => Input::unpack(packet, add),
            Entry::Input(input) => add(input),
        }
        if let Some(last) = deliveries.last_mut() {
            last.permit = Some(permit);
        }
        // Only a packet of more than a window can fill the inlet.
        while self.inlet.send_all(deliveries).is_err() && !self.inlet.is_closed() {
            self.inlet.wait_for_room().await;
        }
        deliveries.clear();
        Ok(())
    }

    fn totals(&self) -> Dropped {
        let Metrics { unsent, missed, absent, .. } = &self.metrics;
        Dropped { unsent: unsent.get(), missed: missed.get(), absent: absent.get() }
    }

    fn push_if_room(&self, entry: Entry) -> bool {
        let mut queue = lock(&self.queue);
        let in_inlet = WINDOW - self.window.available_permits();
        if queue.bytes + in_inlet + entry.weight() > self.max_bytes {
            self.metrics.inbox_full.hit();
            return false;
        }
        self.push(&mut queue, entry);
        true
    }

    fn push(&self, queue: &mut Queue, entry: Entry) {
        queue.bytes += entry.weight();
        queue.entries.push_back(entry);
        self.changed.notify_one();
    }

    fn pop(&self) -> Option<Entry> {
        let mut queue = lock(&self.queue);
        let entry = queue.entries.pop_front()?;
        queue.bytes -= entry.weight();
        Some(entry)
    }
}
