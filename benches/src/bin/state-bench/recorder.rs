//! Turns each tick's entities into that tick's changes.

use std::collections::BTreeMap;

use crate::script::Changes;

pub struct Recorder<T>(BTreeMap<u32, T>);

impl<T> Default for Recorder<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Clone + PartialEq> Recorder<T> {
    pub fn record(&mut self, present: BTreeMap<u32, T>) -> Changes<T> {
        let mut changes = Changes::default();
        for (&id, value) in &present {
            match self.0.remove(&id) {
                None => changes.added.push((id, value.clone())),
                Some(old) if old != *value => changes.changed.push((id, value.clone())),
                Some(_) => {}
            }
        }
        changes.removed.extend(self.0.keys());
        self.0 = present;
        changes
    }

    /// The entities of the last tick.
    pub fn finish(self) -> Vec<(u32, T)> {
        self.0.into_iter().collect()
    }
}
