//! Finds lines of code whose listeners only ever become more.

use foldhash::HashMap;
use playkernel::Wire;

use crate::site::Site;

/// How many counts must have risen, with none fallen since.
const RISES: u32 = 4;
/// Those that end with a session or a scope grow as players come, so it takes more than this many for each.
const PER_OWNER: usize = 20;

#[derive(Clone, Default)]
pub(crate) struct Trend {
    pub(crate) pattern: String,
    pub(crate) count: usize,
    counted: usize,
    rises: u32,
    is_bound: bool,
}

#[derive(Default)]
pub(crate) struct Growth {
    trends: HashMap<Site, Trend>,
    owners: usize,
}

impl Growth {
    pub(crate) fn count(&mut self, wire: &Wire) {
        let is_bound = wire.terms().session.is_some() || wire.terms().scope.is_some();
        let new = || Trend { pattern: wire.pattern().to_owned(), is_bound, ..Trend::default() };
        self.trends.entry(Site::of(wire.caller())).or_insert_with(new).counted += 1;
    }

    /// Call it once every wire has been counted.
    pub(crate) fn compare(&mut self, owners: usize) {
        self.owners = owners;
        for trend in self.trends.values_mut() {
            let count = std::mem::take(&mut trend.counted);
            trend.rises = if count < trend.count { 0 } else { trend.rises + u32::from(count > trend.count) };
            trend.count = count;
        }
    }

    pub(crate) fn growing(&self) -> Vec<(Site, Trend)> {
        let is_growing = |it: &Trend| it.rises >= RISES && (!it.is_bound || it.count > PER_OWNER * self.owners);
        self.trends.iter().filter(|(_, trend)| is_growing(trend)).map(|(site, trend)| (*site, trend.clone())).collect()
    }
}
