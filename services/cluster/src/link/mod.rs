//! The broker's side. The kernel's thread meets it only at two bounded queues, and never waits for it.

mod connect;
mod incoming;
mod listening;
mod outgoing;
mod subjects;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_nats::{Client, Event};
use playkernel::{Handle, ServiceResult};
use tokio::sync::{Notify, mpsc, watch};

pub(crate) use connect::connect;
pub(crate) use incoming::News;
pub(crate) use listening::Interest;
pub(crate) use outgoing::To;
pub(crate) use subjects::NAME_BYTES;

use crate::{ClusterSettings, Dropped};

pub(crate) struct Link {
    pub(crate) name: Arc<str>,
    pub(crate) boot: u64,
    subjects: subjects::Subjects,
    /// For each queue.
    max_bytes: usize,
    outgoing: Mutex<outgoing::Outgoing>,
    has_outgoing: Notify,
    incoming: Mutex<incoming::Incoming>,
    interests: listening::Interests,
    dropped: Mutex<Dropped>,
    /// Counts the round trips to the broker.
    probes: watch::Sender<u64>,
    kernel: Handle,
}

/// No user code runs under these locks, so a poisoned one is still sound.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From the system's randomness, since a game may have seeded any other source.
pub(crate) fn random() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0)
}

impl Link {
    pub(crate) fn new(settings: &ClusterSettings, kernel: Handle) -> ServiceResult<Arc<Self>> {
        let boot = random();
        Ok(Arc::new(Self {
            name: settings.name.as_str().into(),
            boot,
            subjects: subjects::Subjects::new(settings, boot)?,
            max_bytes: settings.max_waiting_bytes,
            outgoing: Mutex::default(),
            has_outgoing: Notify::new(),
            incoming: Mutex::default(),
            interests: listening::Interests::default(),
            dropped: Mutex::default(),
            probes: watch::Sender::new(0),
            kernel,
        }))
    }

    pub(crate) fn dropped(&self) -> Dropped {
        *lock(&self.dropped)
    }

    pub(crate) async fn run(self: Arc<Self>, client: Client) -> ServiceResult {
        let (subscribed, subscriptions) = mpsc::unbounded_channel();
        // The probe that makes the link up must follow these.
        self.subscribe_changed(&client, &subscribed).await?;
        let sending = self.send_all(&client);
        tokio::try_join!(sending, self.keep_subscribed(&client, &subscribed), self.listen(subscriptions)).map(drop)
    }

    /// Ends once the broker has all that was sent before it, or at once if the broker is down.
    pub(crate) async fn round_trip(&self) {
        if lock(&self.outgoing).is_up != Some(false) {
            let number = self.probe();
            _ = self.probes.subscribe().wait_for(|&answered| answered >= number).await;
        }
    }

    fn notice(&self, event: Event) {
        match event {
            Event::Connected => _ = self.probe(),
            Event::Disconnected => self.go_down("the connection to the broker was lost".into()),
            Event::ClientError(cause) => self.go_down(cause.to_string()),
            Event::ServerError(cause) => self.tell(News::Trouble(format!("the broker says: {cause}"))),
            _ => {}
        }
    }
}
