//! Writing migrations, and testing them.
//!
//! The helpers of [`Migrate`] change one thing and leave the rest alone. [`part`] and [`letter`] load an old value as a
//! server would, with no kernel.

use playkernel::ServiceResult;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::codec::{self, Rounding};
use crate::part::open;
use crate::{Letter, LoadError, Migration, Part, Record, Value};

/// Why a helper of [`Migrate`] could not do its work.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MigrationError {
    /// The struct lacks a field.
    #[error("there is no field `{field}`, only [{}]; if some values lack it, check `has` first", found.join(", "))]
    NoSuchField {
        /// The field that was asked for.
        field: String,
        /// Those that there are.
        found: Vec<String>,
    },
    /// The struct already has a field, which would be overwritten.
    #[error("there is already a field `{0}`; `remove` it first, or `convert` it")]
    FieldExists(String),
    /// The value is not of the sort that the helper works on.
    #[error("expected {expected}, but found {found}")]
    WrongShape {
        /// What the helper works on.
        expected: &'static str,
        /// What was there.
        found: &'static str,
    },
    /// A value does not fit the type that was named for it.
    #[error("the value cannot be converted: {0}")]
    Unconvertible(String),
}

/// The helpers of a [`Migration`].
///
/// ```
/// use playkernel_data::prelude::*;
///
/// const SECOND_VERSION: Migration = |hero| {
///     hero.rename("gold", "silver")?;
///     hero.field("silver")?.convert(|gold: u64| gold * 100)?;
///     hero.field("bag")?.for_each(|item| item.add("wear", 0))
/// };
/// ```
pub trait Migrate {
    /// Whether this is a struct with that field, or an enum's variant of that name. For a tagged enum, ask the tag.
    fn has(&self, field: &str) -> bool;

    /// A field of a struct, or the data of an enum's variant, to change.
    fn field(&mut self, field: &str) -> ServiceResult<&mut Value>;

    /// Gives a struct a new field.
    fn add(&mut self, field: &str, value: impl Serialize) -> ServiceResult;

    /// Drops a field of a struct.
    fn remove(&mut self, field: &str) -> ServiceResult;

    /// Gives a field of a struct, or a key of a map, a new name.
    fn rename(&mut self, from: &str, to: &str) -> ServiceResult;

    /// Gives an enum's variant a new name, and leaves other variants alone. For a tagged enum, call it on the tag.
    fn rename_variant(&mut self, from: &str, to: &str) -> ServiceResult;

    /// Reads this value as an `Old`, and replaces it with what `change` makes of that.
    fn convert<Old: Serialize + DeserializeOwned, New: Serialize>(
        &mut self,
        change: impl FnOnce(Old) -> New,
    ) -> ServiceResult;

    /// Runs `step` on each item of a list or a set, or on each value of a map. A `None` has no items.
    fn for_each(&mut self, step: impl FnMut(&mut Value) -> ServiceResult) -> ServiceResult;
}

impl Migrate for Value {
    fn has(&self, field: &str) -> bool {
        self.as_str() == Some(field) || self.as_map().is_some_and(|entries| position(entries, field).is_ok())
    }

    fn field(&mut self, field: &str) -> ServiceResult<&mut Value> {
        let entries = entries(self)?;
        let index = position(entries, field)?;
        Ok(&mut entries[index].1)
    }

    fn add(&mut self, field: &str, value: impl Serialize) -> ServiceResult {
        if self.has(field) {
            return Err(MigrationError::FieldExists(field.to_owned()).into());
        }
        entries(self)?.push((field.into(), to_tree(&value)?));
        Ok(())
    }

    fn remove(&mut self, field: &str) -> ServiceResult {
        let entries = entries(self)?;
        let index = position(entries, field)?;
        entries.remove(index);
        Ok(())
    }

    fn rename(&mut self, from: &str, to: &str) -> ServiceResult {
        if self.has(to) {
            return Err(MigrationError::FieldExists(to.to_owned()).into());
        }
        let entries = entries(self)?;
        let index = position(entries, from)?;
        entries[index].0 = to.into();
        Ok(())
    }

    fn rename_variant(&mut self, from: &str, to: &str) -> ServiceResult {
        let name = match self {
            Value::Nil => return Ok(()),
            Value::String(_) => self,
            Value::Map(entries) if entries.len() == 1 => &mut entries[0].0,
            other => {
                return Err(
                    wrong_shape("an enum, or a tagged enum's tag (for a map's key, use `rename`)", other).into()
                );
            }
        };
        if name.as_str() == Some(from) {
            *name = to.into();
        }
        Ok(())
    }

    fn convert<Old: Serialize + DeserializeOwned, New: Serialize>(
        &mut self,
        change: impl FnOnce(Old) -> New,
    ) -> ServiceResult {
        let old = codec::load(&codec::from_tree(self), Rounding::Allowed).map_err(MigrationError::Unconvertible)?;
        *self = to_tree(&change(old))?;
        Ok(())
    }

    fn for_each(&mut self, mut step: impl FnMut(&mut Value) -> ServiceResult) -> ServiceResult {
        match self {
            Value::Nil => {}
            Value::Array(items) => {
                for item in items {
                    step(item)?;
                }
            }
            Value::Map(entries) => {
                for (_, value) in entries {
                    step(value)?;
                }
            }
            other => return Err(wrong_shape("a list or a map", other).into()),
        }
        Ok(())
    }
}

/// Loads `old` as a server would load the part `P` stored with that `version`. It is for testing migrations.
///
/// `old` is a value of the old type, or anything with its shape, such as `serde_json::json!({"gold": 5})`.
pub fn part<P: Part>(version: u32, old: &impl Serialize) -> Result<P, LoadError> {
    load(P::NAME, P::MIGRATIONS, version, old)
}

/// Loads `old` as a server would load the letter `L` sent with that `version`. It is for testing migrations.
pub fn letter<L: Letter>(version: u32, old: &impl Serialize) -> Result<L, LoadError> {
    load(L::NAME, L::MIGRATIONS, version, old)
}

/// Loads `old` as a server would load the record `R` stored with that `version`. It is for testing migrations.
pub fn record<R: Record>(version: u32, old: &impl Serialize) -> Result<R, LoadError> {
    load(R::NAME, R::MIGRATIONS, version, old)
}

fn load<T: Serialize + DeserializeOwned>(
    name: &'static str,
    migrations: &[Migration],
    version: u32,
    old: &impl Serialize,
) -> Result<T, LoadError> {
    let bytes = codec::encode(old, 0).map_err(|cause| LoadError::Unreadable { part: name, cause })?;
    open(name, migrations, version, &bytes)
}

fn to_tree(value: &impl Serialize) -> Result<Value, MigrationError> {
    let bytes = codec::encode(value, 0).map_err(MigrationError::Unconvertible)?;
    codec::to_tree(&bytes).map_err(MigrationError::Unconvertible)
}

fn entries(value: &mut Value) -> Result<&mut Vec<(Value, Value)>, MigrationError> {
    match value {
        Value::Map(entries) => Ok(entries),
        other => Err(wrong_shape("a struct with named fields", other)),
    }
}

fn position(entries: &[(Value, Value)], field: &str) -> Result<usize, MigrationError> {
    entries.iter().position(|(key, _)| key.as_str() == Some(field)).ok_or_else(|| {
        let names = entries.iter().filter_map(|(key, _)| key.as_str()).take(20);
        MigrationError::NoSuchField { field: field.to_owned(), found: names.map(str::to_owned).collect() }
    })
}

fn wrong_shape(expected: &'static str, value: &Value) -> MigrationError {
    let found = match value {
        Value::Nil => "`None`",
        Value::Boolean(_) => "a boolean",
        Value::Integer(_) | Value::F32(_) | Value::F64(_) => "a number",
        Value::String(_) => "text, or a variant with no data",
        Value::Binary(_) | Value::Ext(..) => "bytes",
        Value::Array(_) => "a list or a tuple",
        Value::Map(_) => "a struct or a map",
    };
    MigrationError::WrongShape { expected, found }
}
