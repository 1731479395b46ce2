//! Keys for the things that listeners belong to: services, sessions and scopes.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use slotmap::{DefaultKey, Key, KeyData};

/// An opaque key from [`Hub::new_owner`](crate::Hub::new_owner).
///
/// It carries a generation and its bus's random tag, so a stale or foreign one finds nothing. It serializes as a
/// string, which JavaScript can hold.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Owner {
    pub(crate) key: DefaultKey,
    pub(crate) tag: u64,
}

impl Owner {
    /// A number that no other key of its bus has had. It is small while its slot has seldom been used.
    #[inline]
    pub fn number(self) -> u64 {
        // The versions of live keys are odd.
        let generation = self.key.data().as_ffi() >> 33;
        generation << 32 | self.slot() as u64
    }

    /// The key of the same bus that has this [`number`](Self::number).
    #[must_use]
    pub fn with_number(self, number: u64) -> Self {
        let version = (number >> 32) << 1 | 1;
        Self { key: KeyData::from_ffi(version << 32 | u64::from(number as u32)).into(), tag: self.tag }
    }

    /// Its index in an [`OwnerMap`]. A key that has ended leaves its slot to a later one.
    #[inline]
    pub fn slot(self) -> usize {
        self.key.data().as_ffi() as u32 as usize
    }
}

// The keys of one table share a tag, so hashing it would only cost time.
impl std::hash::Hash for Owner {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(self.key.data().as_ffi());
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}-{:x}", self.tag, self.key.data().as_ffi())
    }
}

impl fmt::Debug for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Text that is not a session or scope id.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("this is not an id; pass back the string that the server gave, unchanged")]
pub struct ParseIdError;

impl FromStr for Owner {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        let hex = |digits| u64::from_str_radix(digits, 16).map_err(|_| ParseIdError);
        let (tag, key) = text.split_once('-').ok_or(ParseIdError)?;
        Ok(Self { key: KeyData::from_ffi(hex(key)?).into(), tag: hex(tag)? })
    }
}

impl Serialize for Owner {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Owner {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

/// Declares an id type around an [`Owner`](crate::Owner).
#[doc(hidden)]
#[macro_export]
macro_rules! owner_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub struct $name($crate::Owner);

        impl $name {
            /// Takes `owner` as this kind of id.
            pub fn new(owner: $crate::Owner) -> Self {
                Self(owner)
            }

            /// The key that its listeners are bound to.
            #[inline]
            pub fn owner(self) -> $crate::Owner {
                self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(&self.0, f)
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::ParseIdError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }
    };
}

owner_id! {
    /// A match, a party or a run. A fact that names one is not heard by other scopes' listeners.
    ScopeId
}

/// Values kept by [`Owner`], found without hashing. Insert only keys that the bus gave out.
pub struct OwnerMap<V> {
    slots: Vec<Option<(Owner, V)>>,
    len: usize,
}

impl<V> Default for OwnerMap<V> {
    fn default() -> Self {
        Self { slots: Vec::new(), len: 0 }
    }
}

impl<V> OwnerMap<V> {
    /// Keeps `value` for `owner`.
    pub fn insert(&mut self, owner: Owner, value: V) {
        if self.slots.len() <= owner.slot() {
            self.slots.resize_with(owner.slot() + 1, || None);
        }
        let replaced = self.slots[owner.slot()].replace((owner, value));
        if replaced.is_none() {
            self.len += 1;
        }
    }

    /// Takes out the value of `owner`.
    pub fn remove(&mut self, owner: Owner) -> Option<V> {
        let (_, value) = self.slots.get_mut(owner.slot())?.take_if(|(held, _)| *held == owner)?;
        self.len -= 1;
        Some(value)
    }

    /// The value of `owner`.
    #[inline]
    pub fn get(&self, owner: Owner) -> Option<&V> {
        self.slots.get(owner.slot())?.as_ref().filter(|(held, _)| *held == owner).map(|(_, value)| value)
    }

    /// The value of `owner`, to change.
    #[inline]
    pub fn get_mut(&mut self, owner: Owner) -> Option<&mut V> {
        Self::held_by(owner, self.slots.get_mut(owner.slot())?)
    }

    /// The values of two different owners at once.
    pub fn pair_mut(&mut self, first: Owner, second: Owner) -> Option<(&mut V, &mut V)> {
        let [a, b] = self.slots.get_disjoint_mut([first.slot(), second.slot()]).ok()?;
        Self::held_by(first, a).zip(Self::held_by(second, b))
    }

    /// Every entry, in an order that is the same on each run.
    pub fn iter(&self) -> impl Iterator<Item = (Owner, &V)> {
        self.slots.iter().flatten().map(|(owner, value)| (*owner, value))
    }

    /// Every entry, to change.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (Owner, &mut V)> {
        self.slots.iter_mut().flatten().map(|(owner, value)| (*owner, value))
    }

    /// How many entries there are.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    fn held_by(owner: Owner, slot: &mut Option<(Owner, V)>) -> Option<&mut V> {
        slot.as_mut().filter(|(held, _)| *held == owner).map(|(_, value)| value)
    }
}
