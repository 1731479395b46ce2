//! The addresses that this server wants to hear. Only the latest wish for each counts, so none pile up in an outage.

use std::collections::HashMap;
use std::sync::Mutex;

use async_nats::{Client, Subscriber};
use futures_util::stream::{AbortHandle, Abortable, abortable};
use playkernel::ServiceResult;
use tokio::sync::{Notify, mpsc};

use super::lock::lock;
use super::subjects::{Address, Subjects};

/// The messages of one subscription. It ends when that is removed.
pub(super) type Messages = Abortable<Subscriber>;

#[derive(Default)]
pub(crate) struct Subscriptions {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    /// `None` until the subscription is made.
    wanted: HashMap<Address, Option<AbortHandle>>,
    /// Those still to be made, and some that are no longer wanted.
    backlog: Vec<Address>,
}

impl Subscriptions {
    pub(crate) fn add(&self, address: Address) {
        let State { wanted, backlog } = &mut *lock(&self.state);
        if backlog.len() > 2 * wanted.len() {
            let unmade = wanted.iter().filter(|(_, made)| made.is_none());
            *backlog = unmade.map(|(address, _)| address.clone()).collect();
        }
        wanted.entry(address.clone()).or_default();
        backlog.push(address);
        self.changed.notify_one();
    }

    pub(crate) fn remove(&self, address: &Address) {
        let removed = lock(&self.state).wanted.remove(address);
        if let Some(Some(made)) = removed {
            made.abort();
        }
    }

    /// Waits until there may be subscriptions to make.
    pub(super) async fn changed(&self) {
        self.changed.notified().await;
    }

    /// Makes those that are wanted and not yet made, and hands their messages to `reader`.
    pub(super) async fn make_new(
        &self,
        client: &Client,
        subjects: &Subjects,
        reader: &mpsc::UnboundedSender<Messages>,
    ) -> ServiceResult {
        let backlog = std::mem::take(&mut lock(&self.state).backlog);
        for address in backlog {
            if !self.is_unmade(&address) {
                continue;
            }
            let subject = subjects.of(&address);
            let subscriber = if address.is_queue_group() {
                client.queue_subscribe(subject, "one".into()).await?
            } else {
                client.subscribe(subject).await?
            };
            let (messages, abort) = abortable(subscriber);
            // If it was removed meanwhile, dropping the stream ends it.
            if let Some(made) = lock(&self.state).wanted.get_mut(&address) {
                *made = Some(abort);
                _ = reader.send(messages);
            }
        }
        Ok(())
    }

    fn is_unmade(&self, address: &Address) -> bool {
        matches!(lock(&self.state).wanted.get(address), Some(None))
    }
}
