//! Lays the keys that the file names over a section given in code.
//!
//! A section need not be `Serialize`, so the only way to its fields is serde's `deserialize_in_place`. The derive's
//! version writes each field as its key comes, and at the end resets those that did not come. So a pass is stopped with
//! an error just before the end of a struct. Nested structs take a pass each, and a pass skips what is already done.

use std::collections::HashSet;
use std::fmt;

use serde::Deserializer;
use serde::de::value::StrDeserializer;
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, Visitor};

use super::{Section, Settings, SettingsError};
use crate::files::options;

/// Keys, from the section's name down.
type Path = Vec<String>;

#[derive(Default)]
struct Progress {
    done: HashSet<Path>,
    /// Whether this pass's error is our own.
    has_stopped: bool,
}

/// The file has the section, and is known to parse.
pub(super) fn merge<T: Section>(file: &Settings, section: &mut T) -> Result<(), SettingsError> {
    let mut progress = Progress::default();
    let whole = vec![T::NAME.to_owned()];
    while !progress.done.contains(&whole) {
        progress.has_stopped = false;
        _ = options().from_str_seed(&file.text, File { section, progress: &mut progress });
        if !progress.has_stopped {
            return Err(SettingsError::Unmergeable(T::NAME));
        }
    }
    Ok(())
}

/// Finds the section in the file.
struct File<'a, T> {
    section: &'a mut T,
    progress: &'a mut Progress,
}

impl<'de, T: Section> DeserializeSeed<'de> for File<'_, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_struct("Settings", &[], self)
    }
}

impl<'de, T: Section> Visitor<'de> for File<'_, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("sections")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut sections: A) -> Result<(), A::Error> {
        while let Some(name) = sections.next_key::<String>()? {
            if name == T::NAME {
                let seed = Merging { inner: InPlace(self.section), path: vec![name], progress: self.progress };
                return sections.next_value_seed(seed);
            }
            sections.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}

struct InPlace<'a, T>(&'a mut T);

impl<'de, T: Section> DeserializeSeed<'de> for InPlace<'_, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        T::deserialize_in_place(deserializer, self.0)
    }
}

/// Wraps the seed, the deserializer and then the visitor of the value at `path`, to get at its keys.
struct Merging<'a, I> {
    inner: I,
    path: Path,
    progress: &'a mut Progress,
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Merging<'_, S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<S::Value, D::Error> {
        self.inner.deserialize(Merging { inner: deserializer, path: self.path, progress: self.progress })
    }
}

macro_rules! forward {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value, D::Error> {
            self.inner.$method($($argument,)* visitor)
        }
    )*};
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Merging<'_, D> {
    type Error = D::Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        // A visitor that writes in place gives nothing back. Any other builds a value that replaces the old one whole.
        if size_of::<V::Value>() > 0 {
            return self.inner.deserialize_struct(name, fields, visitor);
        }
        let visitor = Merging { inner: visitor, path: self.path, progress: self.progress };
        self.inner.deserialize_struct(name, fields, visitor)
    }

    forward! {
        deserialize_any() deserialize_bool() deserialize_char() deserialize_f32() deserialize_f64()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_str() deserialize_string() deserialize_bytes() deserialize_byte_buf()
        deserialize_option() deserialize_unit() deserialize_seq() deserialize_map()
        deserialize_identifier() deserialize_ignored_any()
        deserialize_unit_struct(name: &'static str)
        deserialize_newtype_struct(name: &'static str)
        deserialize_tuple(length: usize)
        deserialize_tuple_struct(name: &'static str, length: usize)
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Merging<'_, V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.expecting(f)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<V::Value, A::Error> {
        self.inner.visit_map(Keys { map, path: self.path, key: Path::new(), progress: self.progress })
    }
}

/// The keys of the struct at `path` that are not done, and then an error in place of their end.
struct Keys<'a, A> {
    map: A,
    path: Path,
    /// The path of the latest key.
    key: Path,
    progress: &'a mut Progress,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Keys<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        while let Some(name) = self.map.next_key::<String>()? {
            self.key.clone_from(&self.path);
            self.key.push(name.clone());
            if !self.progress.done.contains(&self.key) {
                return seed.deserialize(StrDeserializer::new(&name)).map(Some);
            }
            self.map.next_value::<IgnoredAny>()?;
        }
        self.progress.has_stopped = self.progress.done.insert(self.path.clone());
        Err(Error::custom("this pass is over"))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.map.next_value_seed(Merging { inner: seed, path: self.key.clone(), progress: self.progress })
    }
}
