//! What has happened since the boot, as counts.

use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use playkernel::ext::{Mismatch, Totals};
use playkernel::{Activity, Denied, Fault, name};
use prometheus::IntCounter;
use serde::Serialize;

use crate::kind::Kind;
use crate::metrics::Metrics;
use crate::site::Site;

/// How many names made at run time are kept. Those of types are bounded by the code.
const MAX_NAMED: usize = 2000;
const MAX_TEXT_BYTES: usize = 500;

/// How often a name was published, asked or fired, and by whom.
#[derive(Default)]
pub(crate) struct Usage {
    pub(crate) count: u64,
    pub(crate) by: Vec<Site>,
    /// Whether a net bridge was handed it.
    pub(crate) is_remote: bool,
    /// Whether a type has this name.
    pub(crate) is_typed: bool,
}

impl Usage {
    fn record(&mut self, by: Site) {
        self.count += 1;
        if !self.by.contains(&by) {
            self.by.push(by);
        }
    }
}

#[derive(Clone, Serialize)]
pub(crate) struct Handler {
    #[serde(flatten)]
    pub(crate) site: Site,
    label: String,
    pub(crate) calls: u64,
    /// Its own, without the handlers that it caused to run.
    pub(crate) nanos: u64,
    pub(crate) longest_nanos: u64,
    /// How much of `nanos` the timeline has had.
    #[serde(skip)]
    pub(crate) charted: u64,
}

/// For whom a fault came, with what, and after what.
#[derive(Clone, Serialize)]
pub(crate) struct FaultContext {
    player: Option<String>,
    payload: Option<String>,
    chain: Vec<String>,
}

impl FaultContext {
    pub(crate) fn of(fault: &Fault) -> Self {
        Self { player: fault.player.clone(), payload: fault.payload.clone(), chain: fault.chain.clone() }
    }
}

/// A refusal or a fault, with all its repeats.
#[derive(Clone, Serialize)]
pub(crate) struct Incident {
    #[serde(flatten)]
    site: Site,
    topic: String,
    latest: String,
    count: u64,
    /// The latest's, if it is a fault.
    context: Option<FaultContext>,
    /// Of the latest, since 1970.
    pub(crate) millis: u64,
    #[serde(skip)]
    counter: Option<IntCounter>,
}

impl Incident {
    fn new(site: Site, counter: Option<IntCounter>) -> Self {
        Self { site, topic: String::new(), latest: String::new(), count: 0, context: None, millis: 0, counter }
    }

    fn repeat(&mut self, topic: &str, text: &str, date: Option<u64>) {
        name::shortened(topic).clone_into(&mut self.topic);
        text[..text.floor_char_boundary(MAX_TEXT_BYTES)].clone_into(&mut self.latest);
        self.count += 1;
        self.millis = date.unwrap_or_else(now_millis);
        if let Some(counter) = &self.counter {
            counter.inc();
        }
    }
}

/// A fact that was sent in a way that the net bridges' marks do not allow for.
#[derive(Clone)]
pub(crate) struct Missent {
    pub(crate) topic: String,
    pub(crate) mismatch: Mismatch,
    pub(crate) by: Site,
}

pub(super) fn now_millis() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

pub(crate) struct Stats {
    pub(crate) metrics: Metrics,
    /// For each [`Kind`]. Players may choose names, but the cap keeps a clash cheap.
    pub(crate) uses: [HashMap<String, Usage>; 3],
    named: usize,
    /// Whether some names have been left out.
    pub(crate) is_partial: bool,
    pub(crate) handlers: Vec<Handler>,
    places: HashMap<Site, usize>,
    pub(crate) refusals: HashMap<(&'static str, Site), Incident>,
    /// The `deny`s of handlers that are not guards.
    pub(crate) denials: HashMap<Site, Incident>,
    pub(crate) faults: HashMap<(u8, Site), Incident>,
    /// The kernel reports each name once, and only so many of those made at run time.
    pub(crate) missent: Vec<Missent>,
    /// In a replay, the recorded date, in milliseconds since 1970.
    pub(super) date: Option<u64>,
}

impl Stats {
    pub(super) fn new(metrics: Metrics) -> Self {
        Self {
            metrics,
            uses: Default::default(),
            named: 0,
            is_partial: false,
            handlers: Vec::new(),
            places: HashMap::default(),
            refusals: HashMap::default(),
            denials: HashMap::default(),
            faults: HashMap::default(),
            missent: Vec::new(),
            date: None,
        }
    }

    pub(crate) fn has_run(&self, site: Site) -> bool {
        self.places.contains_key(&site)
    }

    pub(super) fn began(&mut self, activity: Activity, topic: &str, is_named: bool, by: Site) {
        let kind = match activity {
            Activity::Publish => Kind::Fact,
            Activity::Ask => Kind::Hook,
            Activity::Fire => Kind::Sig,
            Activity::Remote => {
                if let Some(usage) = self.uses[Kind::Fact as usize].get_mut(topic) {
                    usage.is_remote = true;
                }
                return;
            }
            _ => return,
        };
        match self.uses[kind as usize].get_mut(topic) {
            Some(usage) => usage.record(by),
            None => self.first_use(kind, topic, is_named, by),
        }
    }

    fn first_use(&mut self, kind: Kind, topic: &str, is_named: bool, by: Site) {
        if is_named {
            if self.named >= MAX_NAMED || topic.len() > name::MAX_BYTES {
                self.is_partial = true;
                return;
            }
            self.named += 1;
        }
        self.uses[kind as usize].entry(topic.to_owned()).or_default().record(by);
    }

    /// Takes the counts that the kernel keeps, which are whole whether or not anyone has been watching.
    pub(crate) fn take_totals(&mut self, totals: &Totals) {
        for (kind, counts) in [(Kind::Fact, &totals.facts), (Kind::Hook, &totals.asks)] {
            // Two types may share a name.
            let mut sums = HashMap::<&str, u64>::default();
            for &(name, count) in counts {
                *sums.entry(name).or_default() += count;
            }
            for (name, count) in sums {
                let usage = self.uses[kind as usize].entry(name.to_owned()).or_default();
                usage.is_typed = true;
                usage.count = usage.count.max(count);
                if count > 0 {
                    raise_to(&self.metrics.uses(kind, name), count);
                }
            }
        }
        raise_to(&self.metrics.named[Kind::Fact as usize], totals.named_facts);
        raise_to(&self.metrics.named[Kind::Sig as usize], totals.sig_fires);
    }

    /// The place in `handlers` of the one at this site, which is added if it is new.
    pub(super) fn handler(&mut self, site: Site, label: &str) -> usize {
        if let Some(&place) = self.places.get(&site) {
            return place;
        }
        let place = self.handlers.len();
        let label = name::shortened(label).to_owned();
        self.handlers.push(Handler { site, label, calls: 0, nanos: 0, longest_nanos: 0, charted: 0 });
        self.places.insert(site, place);
        place
    }

    pub(super) fn ran(&mut self, place: usize, own_time: Duration) {
        let nanos = own_time.as_nanos() as u64;
        let handler = &mut self.handlers[place];
        handler.calls += 1;
        handler.nanos += nanos;
        handler.longest_nanos = handler.longest_nanos.max(nanos);
    }

    /// So that a slow boot does not pass for slow play.
    pub(crate) fn forget_times(&mut self) {
        for handler in &mut self.handlers {
            handler.calls = 0;
            handler.nanos = 0;
            handler.longest_nanos = 0;
            handler.charted = 0;
        }
    }

    pub(super) fn refused(&mut self, hook: &'static str, denied: &Denied, last_guard: Site) {
        let site =
            if denied.service() == Some(last_guard.service) { last_guard } else { Site::new(denied.service(), None) };
        let first = || Incident::new(site, Some(self.metrics.refusals.with_label_values(&[hook, site.service])));
        let incident = self.refusals.entry((hook, site)).or_insert_with(first);
        incident.repeat(hook, denied.reason(), self.date);
    }

    pub(super) fn denied(&mut self, topic: &str, by: Site, denied: &Denied) {
        let incident = self.denials.entry(by).or_insert_with(|| Incident::new(by, None));
        incident.repeat(topic, denied.reason(), self.date);
    }

    pub(super) fn fault(&mut self, fault: &Fault) {
        let site = Site::new(fault.service, fault.location);
        let first = || Incident::new(site, Some(self.metrics.faults(fault.kind, site.service)));
        let incident = self.faults.entry((fault.kind as u8, site)).or_insert_with(first);
        incident.repeat(&fault.topic, &fault.message, self.date);
        incident.context = Some(FaultContext::of(fault));
    }
}

fn raise_to(counter: &IntCounter, total: u64) {
    counter.inc_by(total.saturating_sub(counter.get()));
}
