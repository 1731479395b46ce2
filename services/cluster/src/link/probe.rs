//! Round trips to the broker, which show that it has all that was sent before them.
//!
//! A probe is a packet to a subject that no server hears, in each family of subjects, and the broker bounces it. It
//! bounces nothing that an onlooker has subscribed to. So a probe that is late is followed by a marker, which comes
//! back by way of the witness. A marker that overtakes a bounce shows that there is an onlooker.

use std::time::{Duration, Instant};

use playkernel::ServiceResult;
use tokio::sync::watch;

use super::witness::Witness;
use super::{Link, To, lock};
use crate::ClusterSettings;
use crate::packet::Kind;

/// The families of subjects in which a bounce means something.
const FAMILIES: [&str; 3] = ["player", "server", "question"];
const LATE: Duration = Duration::from_millis(200);
const CHECK_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Probes {
    last_number: u64,
    under_way: Option<Probe>,
    /// What the latest probe to end has shown.
    has_onlooker: bool,
    /// The number of the latest probe that the broker is known to have had.
    answered: watch::Sender<u64>,
}

struct Probe {
    sent_at: Instant,
    bounces: usize,
}

impl Link {
    /// Ends once the broker has all that was sent before it, or at once if the broker is down.
    pub(crate) async fn round_trip(&self) {
        if lock(&self.outgoing).is_up == Some(false) {
            return;
        }
        // This may be the shutdown, and the last chance to send them.
        self.send_receipts();
        let number = self.probe();
        let mut answered = lock(&self.probes).answered.subscribe();
        _ = answered.wait_for(|&answered| answered >= number).await;
    }

    /// Replaces any probe that is under way.
    pub(super) fn probe(&self) -> u64 {
        let mut probes = lock(&self.probes);
        probes.last_number += 1;
        probes.under_way = Some(Probe { sent_at: Instant::now(), bounces: 0 });
        for family in FAMILIES {
            self.send_own(To::Nobody(family), Kind::Answer { id: probes.last_number }, Vec::new());
        }
        probes.last_number
    }

    pub(super) fn abandon_probe(&self) {
        let mut probes = lock(&self.probes);
        probes.under_way = None;
        probes.has_onlooker = false;
    }

    pub(super) fn probe_bounced(&self, number: u64) {
        self.probe_answered(number, false);
    }

    pub(super) fn marker_returned(&self, number: u64) {
        self.probe_answered(number, true);
    }

    fn probe_answered(&self, number: u64, by_marker: bool) {
        let probes = &mut *lock(&self.probes);
        let Some(probe) = &mut probes.under_way else { return };
        if number != probes.last_number {
            return;
        }
        self.go_up();
        probes.answered.send_replace(number);
        probe.bounces += 1;
        if by_marker || probe.bounces == FAMILIES.len() {
            self.judge_overdue(probe.sent_at, by_marker);
            probes.has_onlooker = by_marker;
            probes.under_way = None;
        }
    }

    /// Sends receipts, probes on behalf of packets that have none, and follows late probes with markers.
    pub(super) async fn keep_probing(&self, settings: &ClusterSettings) -> ServiceResult {
        let mut witness = None;
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            self.send_receipts();
            if let Some(number) = self.late_probe() {
                if witness.is_none() {
                    witness = Some(Witness::open(settings, self.subjects.of(&To::Witness)));
                }
                // Each time, since the witness may not have subscribed yet.
                self.send_own(To::Witness, Kind::Answer { id: number }, Vec::new());
                continue;
            }
            let probes = lock(&self.probes);
            if probes.under_way.is_some() {
                continue;
            }
            if !probes.has_onlooker {
                witness = None;
            }
            drop(probes);
            if self.is_up() && self.has_overdue() {
                self.probe();
            }
        }
    }

    fn late_probe(&self) -> Option<u64> {
        let probes = lock(&self.probes);
        let probe = probes.under_way.as_ref()?;
        (probe.sent_at.elapsed() > LATE).then_some(probes.last_number)
    }
}
