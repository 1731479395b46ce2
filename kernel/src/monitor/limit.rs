//! Limits that turn someone away: always counted, and logged at a bounded rate.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use playkernel_bus::log;
use web_time::Instant;

use super::{Monitor, lock};

const SECONDS_BETWEEN_LINES: u64 = 60;

/// Counts and logs what one limit turns away, from [`limit`](crate::ext::Infrastructure::limit).
///
/// Clones share it. A default one does nothing.
#[derive(Clone, Debug, Default)]
pub struct Limit(Option<Arc<Shared>>);

#[derive(Debug)]
struct Shared {
    name: &'static str,
    mend: &'static str,
    hits: AtomicU64,
    made: Instant,
    /// In seconds from `made`.
    quiet_until: AtomicU64,
}

impl Limit {
    /// Counts one refusal. The first is logged with the mend, and after that one a minute at most.
    #[cold]
    pub fn hit(&self) {
        let Some(limit) = &self.0 else { return };
        let hits = limit.hits.fetch_add(1, Ordering::Relaxed) + 1;
        if limit.may_log(limit.made.elapsed().as_secs()) {
            log::warn(format_args!("the limit `{}` turned one away ({hits} so far); {}", limit.name, limit.mend));
        }
    }

    pub(super) fn hits(&self) -> u64 {
        self.0.as_ref().map_or(0, |limit| limit.hits.load(Ordering::Relaxed))
    }
}

impl Shared {
    fn new(name: &'static str, mend: &'static str) -> Self {
        Self { name, mend, hits: AtomicU64::new(0), made: Instant::now(), quiet_until: AtomicU64::new(0) }
    }

    /// Of several threads that ask at once, one gets a yes.
    fn may_log(&self, now: u64) -> bool {
        let until = self.quiet_until.load(Ordering::Relaxed);
        if now < until {
            return false;
        }
        let next = now + SECONDS_BETWEEN_LINES;
        self.quiet_until.compare_exchange(until, next, Ordering::Relaxed, Ordering::Relaxed).is_ok()
    }
}

impl Monitor {
    /// How many times the limit with this name has been hit, if there is such a limit.
    pub fn turned_away(&self, limit: &str) -> Option<u64> {
        lock(&self.0.metrics).limits.get(limit).map(Limit::hits)
    }

    pub(crate) fn limit(&self, name: &'static str, mend: &'static str) -> Limit {
        let mut registry = lock(&self.0.metrics);
        registry.limits.entry(name).or_insert_with(|| Limit(Some(Arc::new(Shared::new(name, mend))))).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_logs_at_once_and_then_once_a_minute() {
        let limit = Shared::new("seats", "add seats");
        assert!(limit.may_log(5), "the first hit");
        assert!(!limit.may_log(64), "one second early");
        assert!(limit.may_log(65), "a minute later");
        assert!(!limit.may_log(65), "the same second");
    }
}
