//! A map that forgets each entry after a time, and the oldest when it is full.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::time::Duration;

struct Entry<V> {
    value: V,
    number: u64,
    expiry: Duration,
}

pub(super) struct Recent<K, V> {
    /// Clients choose what is looked up here, so the hasher is the keyed one.
    entries: HashMap<K, Entry<V>>,
    /// By their numbers, so oldest first.
    keys: BTreeMap<u64, K>,
    last_number: u64,
    lifetime: Duration,
    capacity: usize,
}

impl<K: Clone + Eq + Hash, V> Recent<K, V> {
    pub(super) fn new(lifetime: Duration, capacity: usize) -> Self {
        Self { entries: HashMap::new(), keys: BTreeMap::new(), last_number: 0, lifetime, capacity }
    }

    pub(super) fn insert(&mut self, key: K, value: V, now: Duration) {
        self.take(&key, now);
        while let Some(oldest) = self.keys.first_entry()
            && (self.entries.len() >= self.capacity || self.entries[oldest.get()].expiry <= now)
        {
            self.entries.remove(&oldest.remove());
        }
        self.last_number += 1;
        self.keys.insert(self.last_number, key.clone());
        self.entries.insert(key, Entry { value, number: self.last_number, expiry: now.saturating_add(self.lifetime) });
    }

    pub(super) fn get(&self, key: &K, now: Duration) -> Option<&V> {
        self.entries.get(key).filter(|entry| now < entry.expiry).map(|entry| &entry.value)
    }

    pub(super) fn take(&mut self, key: &K, now: Duration) -> Option<V> {
        let entry = self.entries.remove(key)?;
        self.keys.remove(&entry.number);
        (now < entry.expiry).then_some(entry.value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_goes_when_its_time_is_up_or_it_is_the_oldest_of_too_many() {
        let at = Duration::from_secs;
        let mut recent = Recent::new(at(10), 2);
        recent.insert("first", 1, at(0));
        recent.insert("second", 2, at(1));
        recent.insert("first", 3, at(2));
        recent.insert("third", 4, at(3));
        assert_eq!(recent.get(&"second", at(3)), None);
        assert_eq!(recent.get(&"first", at(11)), Some(&3));
        assert_eq!(recent.get(&"first", at(12)), None);
        recent.insert("fourth", 5, at(13));
        assert_eq!(recent.entries.len(), 1);
    }
}
