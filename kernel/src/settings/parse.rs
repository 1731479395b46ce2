//! Reads one section out of the whole file, so that an error has its true line.

use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;

use serde::Deserializer;
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, Visitor};

use super::{Section, Settings};
use crate::files::{FileError, invalid, options};

/// The section `T`, if the file has it.
pub(super) fn section<T: Section>(file: &Settings, known: &[&str]) -> Result<Option<T>, FileError> {
    let (result, unknown) = attempt::<T>(&file.text, known);
    let Some(key) = unknown else { return result.map_err(|error| invalid(&file.path, &error)) };
    // serde passes over an unknown key without saying where. It is on the first line whose loss would hide it.
    let line_ends: Vec<_> = file.text.match_indices('\n').map(|(end, _)| end).collect();
    let line = line_ends.partition_point(|&end| attempt::<T>(&file.text[..end], known).1.is_none());
    let column = file.text.lines().nth(line).map_or(0, |text| text.chars().take_while(|c| c.is_whitespace()).count());
    let cause = format!("the section `{}` has no key `{key}`; correct it or remove it", T::NAME);
    Err(FileError::Invalid { path: file.path.clone(), line: line + 1, column: column + 1, cause })
}

/// Parses `text`, and also gives the first key that `T` does not have.
fn attempt<T: Section>(text: &str, known: &[&str]) -> (ron::error::SpannedResult<Option<T>>, Option<String>) {
    let unknown = RefCell::new(None);
    let result = options().from_str_seed(text, File { known, body: Body(&unknown, PhantomData) });
    (result, unknown.into_inner())
}

struct File<'a, T> {
    known: &'a [&'a str],
    body: Body<'a, T>,
}

impl<'de, T: Section> DeserializeSeed<'de> for File<'_, T> {
    type Value = Option<T>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Option<T>, D::Error> {
        deserializer.deserialize_struct("Settings", &[], self)
    }
}

impl<'de, T: Section> Visitor<'de> for File<'_, T> {
    type Value = Option<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("sections in brackets, such as `(kernel: (tick_rate: 30))`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut sections: A) -> Result<Option<T>, A::Error> {
        let mut found = None;
        while let Some(name) = sections.next_key::<String>()? {
            if !self.known.contains(&&*name) {
                return Err(Error::custom(format!(
                    "no service has a section `{name}`; there are: {}",
                    self.known.join(", ")
                )));
            }
            if name != T::NAME {
                sections.next_value::<IgnoredAny>()?;
            } else if found.is_some() {
                return Err(Error::custom(format!("the section `{name}` comes twice; join the two")));
            } else {
                found = Some(sections.next_value_seed(&self.body)?);
            }
        }
        Ok(found)
    }
}

struct Body<'a, T>(&'a RefCell<Option<String>>, PhantomData<T>);

impl<'de, T: Section> DeserializeSeed<'de> for &Body<'_, T> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        serde_ignored::deserialize(deserializer, |key| {
            self.0.borrow_mut().get_or_insert_with(|| key.to_string());
        })
    }
}
