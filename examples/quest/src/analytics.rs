//! Counts every combat fact, without knowing any of their types.

use std::collections::BTreeMap;

use playkernel::prelude::*;

#[derive(Default)]
pub struct AnalyticsService {
    pub counts: BTreeMap<String, u64>,
}

impl AnalyticsService {
    fn count(&mut self, _: &mut Io, event: &Event) {
        // Looked up first, so that only a new name is copied.
        match self.counts.get_mut(event.topic()) {
            Some(count) => *count += 1,
            None => {
                self.counts.insert(event.topic().to_owned(), 1);
            }
        }
    }
}

impl Service for AnalyticsService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on_named("Combat.*", Self::count)?;
        Ok(())
    }
}
