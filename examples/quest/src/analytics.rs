//! Counts every combat fact, without knowing any of their types.

use std::collections::BTreeMap;

use playkernel::prelude::*;

#[derive(Default)]
pub struct AnalyticsService {
    pub counts: BTreeMap<String, u64>,
}

impl AnalyticsService {
    fn count(&mut self, _: &mut Io, event: &Event) {
        match self.counts.get_mut(event.topic()) {
            Some(count) => *count += 1,
            None => _ = self.counts.insert(event.topic().to_owned(), 1),
        }
    }
}

impl Service for AnalyticsService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on_named("Combat.*", Self::count)?;
        Ok(())
    }
}
