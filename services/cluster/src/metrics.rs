//! What an operator sees of the broker, and of the cluster's limits.

use playkernel::ext::Infrastructure;
use playkernel::{Counter, Cx, Gauge, Limit};

use crate::{Cluster, Dropped};

pub(crate) struct Metrics {
    pub(crate) broker_up: Gauge,
    pub(crate) outages: Counter,
    pub(crate) unsent: Counter,
    pub(crate) missed: Counter,
    pub(crate) absent: Counter,
    pub(crate) outgoing_full: Limit,
    pub(crate) incoming_full: Limit,
    pub(crate) subscription_full: Limit,
    pub(crate) max_payload: Limit,
}

impl Metrics {
    pub(crate) fn new(cx: &mut Cx<Cluster>) -> Self {
        Self {
            broker_up: cx.gauge("broker_up", "1 while the broker is reached, and 0 while it is not."),
            outages: cx.counter("broker_outages_total", "Times that the broker was lost, or was away at the boot."),
            unsent: cx.counter("cluster_unsent_facts_total", "Facts that were dropped before they reached the broker."),
            missed: cx.counter("cluster_missed_facts_total", "Other servers' facts that were never published here."),
            absent: cx.counter("cluster_absent_facts_total", "Facts sent to a player whom no server has."),
            outgoing_full: cx.limit("cluster_outgoing", "share less, or raise `max_waiting_bytes` in `cluster`"),
            incoming_full: cx.limit("cluster_incoming", "shorten the ticks, or raise `max_waiting_bytes` in `cluster`"),
            subscription_full: cx.limit("cluster_subscription", "share less, or give this server more processor time"),
            max_payload: cx.limit("broker_max_payload", "send less at once, or raise `max_payload` on the broker"),
        }
    }

    pub(crate) fn dropped(&self) -> Dropped {
        Dropped { unsent: self.unsent.get(), missed: self.missed.get(), absent: self.absent.get() }
    }
}
