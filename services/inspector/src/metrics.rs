//! What Prometheus is told. Every label is a name from the game's code, never one from play.

use std::rc::Rc;

use playkernel::{FaultKind, Role, ServiceInfo, Wire};
use prometheus::core::Collector;
use prometheus::{CounterVec, Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, Opts, Registry};

use crate::kind::Kind;
use crate::site::{OUTSIDE, Site};

/// The label of all names that are made at run time.
const NAMED: &str = "(by name)";
const FAULT_KINDS: [FaultKind; 7] = [
    FaultKind::Panic,
    FaultKind::Error,
    FaultKind::TooDeep,
    FaultKind::Overflow,
    FaultKind::BadName,
    FaultKind::WrongType,
    FaultKind::Misuse,
];
const TICK_BUCKETS: [f64; 11] = [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 1.0];

pub(crate) struct Metrics {
    uses: [IntCounterVec; 3],
    pub(crate) named: [IntCounter; 3],
    pub(crate) refusals: IntCounterVec,
    faults: IntCounterVec,
    pub(crate) tick_seconds: Histogram,
    pub(crate) service_seconds: CounterVec,
    pub(crate) sessions: IntGauge,
    pub(crate) scopes: IntGauge,
    pub(crate) listeners: IntGauge,
    pub(crate) tasks: IntGauge,
}

fn register<C: Collector + Clone + 'static>(registry: &Registry, metric: C) -> prometheus::Result<C> {
    registry.register(Box::new(metric.clone()))?;
    Ok(metric)
}

impl Metrics {
    pub(crate) fn new(registry: &Registry) -> prometheus::Result<Self> {
        let about = |name, help| Opts::new(name, help).namespace("playkernel");
        let counter = |name, help, labels: &[&str]| register(registry, IntCounterVec::new(about(name, help), labels)?);
        let gauge = |name, help| register(registry, IntGauge::with_opts(about(name, help))?);
        let uses = [
            counter("facts_total", "Facts published.", &["topic"])?,
            counter("asks_total", "Hooks asked.", &["hook"])?,
            counter("sig_fires_total", "Sig names fired.", &["name"])?,
        ];
        let ticks = HistogramOpts::from(about("tick_seconds", "The length of a tick.")).buckets(TICK_BUCKETS.into());
        let services = about("service_seconds_total", "Time in the turns that each service began.");
        Ok(Self {
            named: uses.each_ref().map(|counter| counter.with_label_values(&[NAMED])),
            uses,
            refusals: counter("refusals_total", "Hooks refused, and by whom.", &["hook", "service"])?,
            faults: counter("faults_total", "Faults, repeats included.", &["kind", "service"])?,
            tick_seconds: register(registry, Histogram::with_opts(ticks)?)?,
            service_seconds: register(registry, CounterVec::new(services, &["service"])?)?,
            sessions: gauge("sessions", "Live sessions.")?,
            scopes: gauge("scopes", "Live scopes.")?,
            listeners: gauge("listeners", "Listeners, guards and tick handlers.")?,
            tasks: gauge("tasks", "Async tasks under way.")?,
        })
    }

    /// Starts each service's counters at 0. Prometheus sees no increase in a series that first appears at 1.
    pub(crate) fn expect_faults(&self, services: &[ServiceInfo]) {
        for service in services.iter().map(|service| service.name).chain([OUTSIDE]) {
            self.service_seconds.with_label_values(&[service]);
            for kind in FAULT_KINDS {
                self.faults(kind, service);
            }
        }
    }

    /// Starts the counters of each guarded hook at 0.
    pub(crate) fn expect_refusals(&self, wiring: &[Rc<Wire>]) {
        for guard in wiring.iter().filter(|wire| wire.role() == Role::Guard) {
            self.refusals.with_label_values(&[guard.pattern(), Site::of(guard.caller()).service]);
        }
    }

    pub(crate) fn faults(&self, kind: FaultKind, service: &str) -> IntCounter {
        self.faults.with_label_values(&[&format!("{kind:?}"), service])
    }

    pub(crate) fn uses(&self, kind: Kind, name: &str) -> IntCounter {
        self.uses[kind as usize].with_label_values(&[name])
    }
}
