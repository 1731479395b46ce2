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
    /// As of the last full count.
    pub(crate) count: usize,
    /// So far in the present count.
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
            if count < trend.count {
                trend.rises = 0;
            } else if count > trend.count {
                trend.rises += 1;
            }
            trend.count = count;
        }
    }

    pub(crate) fn growing(&self) -> Vec<(Site, Trend)> {
        let is_growing =
            |trend: &Trend| trend.rises >= RISES && (!trend.is_bound || trend.count > PER_OWNER * self.owners);
        self.trends.iter().filter(|(_, trend)| is_growing(trend)).map(|(site, trend)| (*site, trend.clone())).collect()
    }
}
