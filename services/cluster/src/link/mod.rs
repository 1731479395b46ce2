//! The broker's side. The kernel's thread meets it only at two bounded queues, and never waits for it.

mod connect;
mod incoming;
mod listening;
mod outage;
mod outgoing;
mod probe;
mod receipts;
mod subjects;
mod witness;

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_nats::Client;
use playkernel::{Handle, ServiceResult};
use tokio::sync::{Notify, mpsc};

pub(crate) use connect::connect;
pub(crate) use incoming::News;
pub(crate) use listening::Interest;
pub(crate) use outgoing::To;
pub(crate) use subjects::NAME_BYTES;

use crate::ClusterSettings;
use crate::metrics::Metrics;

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
    /// The most that a packet's body may take, by the broker's `max_payload`.
    max_body: AtomicUsize,
    probes: Mutex<probe::Probes>,
    receipts: Mutex<receipts::Receipts>,
    outage: Mutex<Option<outage::Outage>>,
    pub(crate) metrics: Metrics,
    kernel: Handle,
}

/// No user code runs under these locks, so a poisoned one is still sound.
///
/// `probes` is taken first, then `outgoing` or `receipts`, and `incoming` or `outage` last.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From the system's randomness, since a game may have seeded any other source.
pub(crate) fn random() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0)
}

impl Link {
    pub(crate) fn new(settings: &ClusterSettings, kernel: Handle, metrics: Metrics) -> ServiceResult<Arc<Self>> {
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
            max_body: AtomicUsize::new(usize::MAX),
            probes: Mutex::default(),
            receipts: Mutex::default(),
            outage: Mutex::default(),
            metrics,
            kernel,
        }))
    }

    pub(crate) async fn run(self: Arc<Self>, client: Client, settings: ClusterSettings) -> ServiceResult {
        let (subscribed, subscriptions) = mpsc::unbounded_channel();
        // The probe that makes the link up must follow these.
        self.subscribe_changed(&client, &subscribed).await?;
        tokio::try_join!(
            self.send_all(&client),
            self.keep_subscribed(&client, &subscribed),
            self.listen(&client, subscriptions),
            self.keep_probing(&settings),
        )?;
        Ok(())
    }
}
