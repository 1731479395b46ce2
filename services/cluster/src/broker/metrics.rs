//! What an operator sees of the broker, and of the cluster's queues.

use playkernel::ext::Infrastructure;
use playkernel::{Counter, Cx, Gauge, Limit};

#[derive(Clone)]
pub(crate) struct Metrics {
    pub(super) broker_up: Gauge,
    pub(super) outages: Counter,
    pub(super) unsent: Counter,
    pub(super) missed: Counter,
    pub(super) absent: Counter,
    pub(super) outbox_full: Limit,
    pub(super) inbox_full: Limit,
    pub(super) subscription_full: Limit,
}

impl Metrics {
    pub(crate) fn new<S: 'static>(cx: &mut Cx<'_, S>) -> Self {
        Self {
            broker_up: cx.gauge("broker_up", "1 while the broker is reached, and 0 while it is not."),
            outages: cx.counter("broker_outages_total", "Times that the broker was lost, or was away at the boot."),
            unsent: cx.counter("cluster_unsent_facts_total", "Facts that were dropped before they reached the broker."),
            missed: cx.counter("cluster_missed_facts_total", "Other servers' facts that were never published here."),
            absent: cx.counter("cluster_absent_facts_total", "Facts sent to a player whom no server has."),
            outbox_full: cx.limit("cluster_outgoing", "share less, or raise `max_waiting_bytes` in `cluster`"),
            inbox_full: cx.limit("cluster_incoming", "shorten the ticks, or raise `max_waiting_bytes` in `cluster`"),
            subscription_full: cx.limit("cluster_subscription", "share less, or give this server more processor time"),
        }
    }
}
