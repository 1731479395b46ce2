//! The text of `/metrics`: the inspector's own metrics, and those that the kernel keeps for its services.

use std::collections::BTreeSet;
use std::sync::Once;

use playkernel::{MetricKind, Monitor, Sample, log};
use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};
use prometheus::{Registry, TextEncoder};

pub(crate) struct Exposition {
    registry: Registry,
    monitor: Monitor,
    clash: Once,
}

impl Exposition {
    pub(crate) fn new(registry: Registry, monitor: Monitor) -> Self {
        Self { registry, monitor, clash: Once::new() }
    }

    pub(crate) fn text(&self) -> prometheus::Result<String> {
        let mut families = self.registry.gather();
        let own: BTreeSet<_> = families.iter().map(|family| family.name().to_owned()).collect();
        for samples in self.monitor.samples().chunk_by(|a, b| a.name == b.name) {
            let family = family(samples);
            let name = family.name();
            // Prometheus refuses a whole page that has one name twice.
            if own.contains(name) {
                self.clash.call_once(|| log::warn(format_args!("the inspector has its own `{name}`; rename yours")));
            } else {
                families.push(family);
            }
        }
        TextEncoder.encode_to_string(&families)
    }
}

fn family(samples: &[Sample]) -> MetricFamily {
    let first = &samples[0];
    let mut family = MetricFamily::default();
    family.set_name(format!("playkernel_{}", first.name));
    family.set_help(first.help.to_owned());
    family.set_field_type(match first.kind {
        MetricKind::Counter => MetricType::COUNTER,
        MetricKind::Gauge => MetricType::GAUGE,
    });
    family.set_metric(samples.iter().map(metric).collect());
    family
}

fn metric(sample: &Sample) -> Metric {
    let mut metric = Metric::default();
    if let Some((name, value)) = sample.label {
        let mut label = LabelPair::default();
        label.set_name(name.to_owned());
        label.set_value(value.to_owned());
        metric.set_label(vec![label]);
    }
    match sample.kind {
        MetricKind::Counter => {
            let mut counter = Counter::default();
            counter.set_value(sample.value);
            metric.set_counter(counter);
        }
        MetricKind::Gauge => {
            let mut gauge = Gauge::default();
            gauge.set_value(sample.value);
            metric.set_gauge(gauge);
        }
    }
    metric
}
