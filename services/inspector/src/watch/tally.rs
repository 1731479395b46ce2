//! What has happened since the boot, as counts.

use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use playkernel::{Activity, Denied, Fault, name};
use prometheus::IntCounter;
use serde::Serialize;

use crate::metrics::Metrics;
use crate::site::Site;

/// How many names made at run time are kept. Those of types are bounded by the code.
const MAX_NAMED: usize = 2000;
const MAX_TEXT_BYTES: usize = 500;

/// A space of names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Fact,
    Hook,
    Sig,
}

pub(crate) struct Use {
    pub(crate) count: u64,
    pub(crate) by: Vec<Site>,
    /// Whether a net bridge was handed it.
    pub(crate) is_remote: bool,
    counter: IntCounter,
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

/// A refusal or a fault, with all its repeats.
#[derive(Clone, Serialize)]
pub(crate) struct Trouble {
    #[serde(flatten)]
    site: Site,
    topic: String,
    latest: String,
    count: u64,
    /// Of the latest, since 1970.
    pub(crate) millis: u64,
    #[serde(skip)]
    counter: IntCounter,
}

impl Trouble {
    fn new(site: Site, counter: IntCounter) -> Self {
        Self { site, topic: String::new(), latest: String::new(), count: 0, millis: 0, counter }
    }

    fn repeat(&mut self, topic: &str, text: &str) {
        name::shortened(topic).clone_into(&mut self.topic);
        text[..text.floor_char_boundary(MAX_TEXT_BYTES)].clone_into(&mut self.latest);
        (self.count, self.millis) = (self.count + 1, now_millis());
        self.counter.inc();
    }
}

pub(super) fn now_millis() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

pub(crate) struct Tally {
    pub(crate) metrics: Metrics,
    /// For each [`Kind`]. Players may choose names, but the cap keeps a clash cheap.
    pub(crate) uses: [HashMap<String, Use>; 3],
    named: usize,
    /// Whether some names have been left out.
    pub(crate) is_partial: bool,
    pub(crate) handlers: Vec<Handler>,
    places: HashMap<Site, usize>,
    pub(crate) refusals: HashMap<(&'static str, Site), Trouble>,
    pub(crate) faults: HashMap<(u8, Site), Trouble>,
}

impl Tally {
    pub(super) fn new(metrics: Metrics) -> Self {
        let (uses, handlers, places, refusals, faults) = Default::default();
        Self { metrics, uses, named: 0, is_partial: false, handlers, places, refusals, faults }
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
                return self.uses[Kind::Fact as usize].get_mut(topic).map_or((), |it| it.is_remote = true);
            }
            _ => return,
        };
        let is_left_out = is_named && (self.named >= MAX_NAMED || topic.len() > name::MAX_BYTES);
        let uses = &mut self.uses[kind as usize];
        let used = match uses.get_mut(topic) {
            Some(used) => used,
            None if is_left_out => {
                self.is_partial = true;
                return self.metrics.named[kind as usize].inc();
            }
            None => {
                self.named += usize::from(is_named);
                let counter =
                    if is_named { self.metrics.named[kind as usize].clone() } else { self.metrics.uses(kind, topic) };
                uses.entry(topic.to_owned()).or_insert(Use { count: 0, by: Vec::new(), is_remote: false, counter })
            }
        };
        used.count += 1;
        used.counter.inc();
        if !used.by.contains(&by) {
            used.by.push(by);
        }
    }

    pub(super) fn handler(&mut self, site: Site, label: &str) -> usize {
        *self.places.entry(site).or_insert_with(|| {
            let label = name::shortened(label).to_owned();
            self.handlers.push(Handler { site, label, calls: 0, nanos: 0, longest_nanos: 0, charted: 0 });
            self.handlers.len() - 1
        })
    }

    pub(super) fn ran(&mut self, place: usize, own: Duration) -> Site {
        let (handler, nanos) = (&mut self.handlers[place], own.as_nanos() as u64);
        handler.calls += 1;
        handler.nanos += nanos;
        handler.longest_nanos = handler.longest_nanos.max(nanos);
        handler.site
    }

    /// So that a slow boot does not pass for slow play.
    pub(crate) fn forget_times(&mut self) {
        self.handlers.iter_mut().for_each(|it| (it.calls, it.nanos, it.longest_nanos, it.charted) = (0, 0, 0, 0));
    }

    pub(super) fn refused(&mut self, hook: &'static str, denied: &Denied, last_guard: Site) {
        let site =
            if denied.service() == Some(last_guard.service) { last_guard } else { Site::new(denied.service(), None) };
        let new = || Trouble::new(site, self.metrics.refusals.with_label_values(&[hook, site.service]));
        self.refusals.entry((hook, site)).or_insert_with(new).repeat(hook, denied.reason());
    }

    pub(super) fn fault(&mut self, fault: &Fault) {
        let (site, kind) = (Site::new(fault.service, fault.location), fault.kind);
        let new = || Trouble::new(site, self.metrics.faults.with_label_values(&[&format!("{kind:?}"), site.service]));
        self.faults.entry((kind as u8, site)).or_insert_with(new).repeat(&fault.topic, &fault.message);
    }
}
