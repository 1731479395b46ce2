//! Counters and gauges. The kernel only keeps them; the inspector, or a test, reads them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use playkernel_bus::log;

use super::{Limit, Monitor, lock};
use crate::FaultKind;
use crate::host::Turn;

const TURNED_AWAY: &str = "turned_away_total";
const LINES_DROPPED: &str = "log_lines_dropped_total";

/// A number that only grows, from [`counter`](crate::ext::Infrastructure::counter).
///
/// Clones share it. A default one counts, but is not exported.
#[derive(Clone, Debug, Default)]
pub struct Counter(Arc<AtomicU64>);

impl Counter {
    /// Adds `amount` to the count.
    #[inline]
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Ordering::Relaxed);
    }

    /// The count so far.
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// A number that goes up and down, from [`gauge`](crate::ext::Infrastructure::gauge).
///
/// Clones share it. A default one is not exported.
#[derive(Clone, Debug, Default)]
pub struct Gauge(Arc<AtomicU64>);

impl Gauge {
    /// Replaces the value.
    #[inline]
    pub fn set(&self, value: f64) {
        self.0.store(value.to_bits(), Ordering::Relaxed);
    }

    /// The latest value, which is 0 until one is set.
    pub fn get(&self) -> f64 {
        f64::from_bits(self.0.load(Ordering::Relaxed))
    }
}

/// How a metric's value moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetricKind {
    /// The value only grows.
    Counter,
    /// The value goes up and down.
    Gauge,
}

/// The value of one metric at one moment, from [`Monitor::samples`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    /// The metric's name, without the prefix `playkernel_`.
    pub name: &'static str,
    /// What it measures.
    pub help: &'static str,
    /// Whether it is a counter or a gauge.
    pub kind: MetricKind,
    /// A label's name and value, where several samples share a name.
    pub label: Option<(&'static str, &'static str)>,
    /// The value.
    pub value: f64,
}

type Label = Option<(&'static str, &'static str)>;

#[derive(Clone)]
struct Metric {
    help: &'static str,
    kind: MetricKind,
    bits: Arc<AtomicU64>,
}

/// Every key is fixed at compile time, so this cannot grow with play.
#[derive(Default)]
pub(super) struct Registry {
    metrics: BTreeMap<(&'static str, Label), Metric>,
    pub(super) limits: BTreeMap<&'static str, Limit>,
}

impl Monitor {
    /// The value of the counter or gauge that was made with this name, if there is one.
    pub fn metric(&self, name: &str) -> Option<f64> {
        let sample = self.samples().into_iter().find(|sample| sample.name == name && sample.label.is_none())?;
        Some(sample.value)
    }

    /// Every counter, gauge and limit. Samples that share a name are next to each other.
    pub fn samples(&self) -> Vec<Sample> {
        let mut samples = vec![Sample {
            name: LINES_DROPPED,
            help: "Lines of the log that were dropped because it was not read fast enough.",
            kind: MetricKind::Counter,
            label: None,
            value: log::dropped_lines() as f64,
        }];
        let registry = lock(&self.0.metrics);
        for (&(name, label), metric) in &registry.metrics {
            let bits = metric.bits.load(Ordering::Relaxed);
            let value = match metric.kind {
                MetricKind::Counter => bits as f64,
                MetricKind::Gauge => f64::from_bits(bits),
            };
            samples.push(Sample { name, help: metric.help, kind: metric.kind, label, value });
        }
        for (name, limit) in &registry.limits {
            samples.push(Sample {
                name: TURNED_AWAY,
                help: "Times that a limit turned someone or something away.",
                kind: MetricKind::Counter,
                label: Some(("limit", name)),
                value: limit.hits() as f64,
            });
        }
        samples
    }

    /// Finds or makes a metric's cell, or says what is wrong with its name.
    fn cell(
        &self,
        name: &'static str,
        label: Label,
        help: &'static str,
        kind: MetricKind,
    ) -> Result<Arc<AtomicU64>, &'static str> {
        let is_word =
            |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if !is_word(name) || label.is_some_and(|(key, _)| !is_word(key)) {
            return Err("a name has only ASCII letters, digits and `_`");
        }
        if name == TURNED_AWAY || name == LINES_DROPPED {
            return Err("the kernel has one of that name");
        }
        let mut registry = lock(&self.0.metrics);
        if registry.metrics.iter().any(|((other, _), metric)| *other == name && metric.kind != kind) {
            return Err("a counter and a gauge cannot share a name");
        }
        let metric =
            registry.metrics.entry((name, label)).or_insert_with(|| Metric { help, kind, bits: Arc::default() });
        Ok(metric.bits.clone())
    }
}

impl Counter {
    pub(crate) fn register(turn: &mut Turn<'_>, name: &'static str, help: &'static str, label: Label) -> Self {
        Self(register(turn, name, label, help, MetricKind::Counter))
    }
}

impl Gauge {
    pub(crate) fn register(turn: &mut Turn<'_>, name: &'static str, help: &'static str) -> Self {
        Self(register(turn, name, None, help, MetricKind::Gauge))
    }
}

fn register(
    turn: &mut Turn<'_>,
    name: &'static str,
    label: Label,
    help: &'static str,
    kind: MetricKind,
) -> Arc<AtomicU64> {
    match turn.host().monitor.cell(name, label, help, kind) {
        Ok(cell) => cell,
        Err(cause) => {
            let message = format!("the metric `{name}` is not exported, because {cause}; rename it");
            turn.outbox().fault(FaultKind::Misuse, "metric", message);
            Arc::default()
        }
    }
}
