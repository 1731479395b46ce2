//! A digest of MessagePack that is the same in every process, for a replay to check a save by.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};

/// The order of a map's entries or a list's items does not count, since a `HashMap` or `HashSet` has another in each process.
pub(crate) fn unordered_digest(bytes: &[u8]) -> u64 {
    match rmp_serde::from_slice(bytes) {
        Ok(Digest(digest)) => digest,
        Err(_) => of_bytes(bytes),
    }
}

struct Digest(u64);

fn mix(first: u64, second: u64) -> u64 {
    let product = u128::from(first.rotate_left(23) ^ second ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

fn of_bytes(bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks();
    let words = words.iter().map(|&word| u64::from_le_bytes(word));
    words.chain(rest.iter().map(|&byte| byte.into())).fold(bytes.len() as u64, mix)
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Digester).map(Self)
    }
}

struct Digester;

impl<'de> Visitor<'de> for Digester {
    type Value = u64;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a saved value")
    }

    fn visit_unit<E: Error>(self) -> Result<u64, E> {
        Ok(mix(1, 0))
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<u64, E> {
        Ok(mix(2, value.into()))
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<u64, E> {
        self.visit_u64(value as u64)
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<u64, E> {
        Ok(mix(3, value))
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<u64, E> {
        Ok(mix(4, value.to_bits()))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<u64, E> {
        self.visit_bytes(text.as_bytes())
    }

    fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<u64, E> {
        Ok(mix(5, of_bytes(bytes)))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<u64, A::Error> {
        let mut sum = 0_u64;
        while let Some(Digest(item)) = items.next_element()? {
            sum = sum.wrapping_add(item);
        }
        Ok(mix(6, sum))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<u64, A::Error> {
        let mut sum = 0_u64;
        while let Some((Digest(key), Digest(value))) = entries.next_entry()? {
            sum = sum.wrapping_add(mix(key, value));
        }
        Ok(mix(7, sum))
    }
}
