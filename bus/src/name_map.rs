//! A table by name whose lookup inlines whole, since it stands on the hot path of Sig and of publishing by name.

use std::hash::{BuildHasher, Hasher};
use std::rc::Rc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// Only the game adds names, by subscribing, so the hasher need not resist chosen keys.
pub(crate) struct NameMap<V> {
    hasher: RandomState,
    table: HashTable<(Rc<str>, V)>,
}

impl<V> Default for NameMap<V> {
    fn default() -> Self {
        Self { hasher: RandomState::default(), table: HashTable::new() }
    }
}

impl<V> NameMap<V> {
    #[inline(always)]
    pub(crate) fn hash(&self, name: &str) -> u64 {
        hash(&self.hasher, name)
    }

    #[inline(always)]
    pub(crate) fn get_hashed(&self, hash: u64, name: &str) -> Option<&V> {
        self.table
            .find(
                hash,
                #[inline(always)]
                |(key, _)| same(key, name),
            )
            .map(|(_, value)| value)
    }

    #[inline(always)]
    pub(crate) fn get(&self, name: &str) -> Option<&V> {
        self.get_hashed(self.hash(name), name)
    }

    pub(crate) fn get_mut(&mut self, name: &str) -> Option<(&Rc<str>, &mut V)> {
        self.table.find_mut(self.hash(name), |(key, _)| same(key, name)).map(|(key, value)| (&*key, value))
    }

    pub(crate) fn get_or_default(&mut self, name: &str) -> (&Rc<str>, &mut V)
    where
        V: Default,
    {
        let entry = self.table.entry(self.hash(name), |(key, _)| same(key, name), |(key, _)| hash(&self.hasher, key));
        let (key, value) = entry.or_insert_with(|| (name.into(), V::default())).into_mut();
        (key, value)
    }

    pub(crate) fn insert(&mut self, name: &str, value: V) {
        let entry = self.table.entry(self.hash(name), |(key, _)| same(key, name), |(key, _)| hash(&self.hasher, key));
        entry.insert((name.into(), value));
    }

    pub(crate) fn remove(&mut self, name: &str) {
        self.retain_one(name, |_| false);
    }

    /// Changes the value under `name`, and removes it unless `keep` says otherwise.
    pub(crate) fn retain_one(&mut self, name: &str, keep: impl FnOnce(&mut V) -> bool) {
        if let Ok(mut entry) = self.table.find_entry(self.hash(name), |(key, _)| same(key, name))
            && !keep(&mut entry.get_mut().1)
        {
            entry.remove();
        }
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &Rc<str>> {
        self.table.iter().map(|(key, _)| key)
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &V> {
        self.table.iter().map(|(_, value)| value)
    }
}

#[inline(always)]
fn hash(state: &RandomState, name: &str) -> u64 {
    let mut hasher = state.build_hasher();
    hasher.write(name.as_bytes());
    hasher.finish()
}

/// `a == b`, without the call to `memcmp` for names of a usual length.
#[inline(always)]
pub(crate) fn same(a: &str, b: &str) -> bool {
    #[inline(always)]
    fn ends_match<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    let a = a.as_bytes();
    let b = b.as_bytes();
    a.len() == b.len()
        && match a.len() {
            8..=16 => ends_match::<8>(a, b),
            17..=32 => ends_match::<16>(a, b),
            _ => a == b,
        }
}

#[cfg(test)]
mod tests {
    use super::same;

    #[test]
    fn one_differing_byte_is_found_at_every_place_and_length() {
        for len in 0..40 {
            let name = "a".repeat(len);
            assert!(same(&name, &name.clone()) && !same(&name, &"a".repeat(len + 1)));
            assert!((0..len).all(|at| !same(&name, &format!("{}b{}", &name[..at], &name[at + 1..]))), "{len}");
        }
    }
}
