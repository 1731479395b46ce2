//! A map by player that never stops a tick to grow.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::BuildHasher;

use crate::PlayerId;

const SHARDS: usize = 64;

/// A value for each of many players. It cannot be walked, so its order decides nothing.
///
/// A plain hash map moves all its entries when it grows, which for 100,000 players takes longer than a tick. This one
/// is made of shards, which grow one at a time.
pub struct PlayerMap<V> {
    /// Players choose these keys, so the hasher within a shard is the keyed one.
    shards: Box<[HashMap<PlayerId, V>; SHARDS]>,
    sharder: foldhash::fast::RandomState,
}

impl<V> Default for PlayerMap<V> {
    fn default() -> Self {
        Self { shards: Box::new(std::array::from_fn(|_| HashMap::new())), sharder: Default::default() }
    }
}

impl<V> PlayerMap<V> {
    /// The player's value.
    #[inline]
    pub fn get(&self, player: impl AsRef<str>) -> Option<&V> {
        let player = player.as_ref();
        self.shards[self.shard_of(player)].get(player)
    }

    /// The player's value, to change.
    pub fn get_mut(&mut self, player: &PlayerId) -> Option<&mut V> {
        self.shard_mut(player).get_mut(player)
    }

    /// The player's place in the map, to fill or to change.
    pub fn entry(&mut self, player: PlayerId) -> Entry<'_, PlayerId, V> {
        self.shard_mut(&player).entry(player)
    }

    /// Whether the player has a value.
    pub fn contains_key(&self, player: &PlayerId) -> bool {
        self.get(player).is_some()
    }

    /// Gives the player this value, in place of any other.
    pub fn insert(&mut self, player: PlayerId, value: V) {
        self.shard_mut(&player).insert(player, value);
    }

    /// Takes out the player's value.
    pub fn remove(&mut self, player: &PlayerId) -> Option<V> {
        self.shard_mut(player).remove(player)
    }

    pub(crate) fn len(&self) -> usize {
        self.shards.iter().map(HashMap::len).sum()
    }

    #[inline]
    fn shard_of(&self, player: &str) -> usize {
        self.sharder.hash_one(player) as usize % SHARDS
    }

    fn shard_mut(&mut self, player: &PlayerId) -> &mut HashMap<PlayerId, V> {
        &mut self.shards[self.shard_of(player.as_str())]
    }
}
