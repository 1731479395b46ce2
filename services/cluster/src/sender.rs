//! The kernel's way to the broker. It only writes: whatever comes of a message returns as an input.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use playkernel::{Limit, PlayerId};

use crate::broker::{Address, Broker, Deadline, FACT_FRAMING_BYTES};
use crate::bursts::Bursts;
use crate::packet::{EncodeError, Kind};

pub(crate) struct Sender {
    broker: Arc<Broker>,
    /// The most that a packet's body may take, as the kernel last heard it.
    max_body: Cell<usize>,
    too_large: Limit,
    bursts: Bursts,
}

impl Sender {
    pub(crate) fn new(broker: Arc<Broker>, too_large: Limit, bursts: Bursts) -> Self {
        Self { broker, max_body: Cell::new(usize::MAX), too_large, bursts }
    }

    pub(crate) fn server_name(&self) -> &str {
        &self.broker.outbox.server
    }

    /// The address at which this server hears its own messages.
    pub(crate) fn own_address(&self) -> Address {
        Address::Boot(self.broker.outbox.boot)
    }

    pub(crate) fn max_body(&self) -> usize {
        self.max_body.get()
    }

    pub(crate) fn set_max_body(&self, bytes: usize) {
        self.max_body.set(bytes);
    }

    /// Checks that the broker would take a body of this size.
    #[inline]
    pub(crate) fn check_size(&self, bytes: usize) -> Result<(), EncodeError> {
        let room = self.max_body.get();
        if bytes > room {
            self.too_large.hit();
            return Err(EncodeError::OverBrokerLimit { bytes, room });
        }
        Ok(())
    }

    /// Sends a fact to one player's server, or with no player to every server.
    #[inline]
    pub(crate) fn share(&self, player: Option<&PlayerId>, topic: &str, payload: &[u8]) -> Result<(), EncodeError> {
        self.check_size(FACT_FRAMING_BYTES + topic.len() + payload.len())?;
        self.broker.outbox.push_fact(player, topic, payload);
        self.bursts.count_fact();
        Ok(())
    }

    /// If the last fact showed its turn to be a burst, sends only full packets until the given function is called.
    #[inline]
    pub(crate) fn hold_for_burst(&self) -> Option<impl FnOnce() + use<>> {
        if !self.bursts.take_beginning() {
            return None;
        }
        let outbox = self.broker.outbox.clone();
        outbox.hold();
        Some(move || outbox.release())
    }

    /// Sends a question, an answer or a refusal.
    pub(crate) fn send(&self, to: Address, kind: Kind, body: Vec<u8>) {
        self.broker.outbox.push_message(to, kind, body);
    }

    pub(crate) fn subscribe(&self, address: Address) {
        self.broker.subscriptions.add(address);
    }

    pub(crate) fn unsubscribe(&self, address: &Address) {
        self.broker.subscriptions.remove(address);
    }

    /// Asks for an input once this much real time has passed.
    pub(crate) fn set_deadline(&self, deadline: Deadline, after: Duration) {
        self.broker.deadlines.set(deadline, after);
    }

    pub(crate) fn clear_deadline(&self, deadline: Deadline) {
        self.broker.deadlines.clear(deadline);
    }

    /// A future that ends once the broker has all that was sent, and gives `max_body` if the broker is up.
    pub(crate) fn flush(&self) -> impl Future<Output = Option<usize>> + Send + use<> {
        let broker = self.broker.clone();
        async move { broker.flush().await }
    }
}
