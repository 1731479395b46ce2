//! A hash of all that a value tells serde, which is more than MessagePack keeps.
//!
//! `Some(None)` and `None` have the same bytes and different fingerprints. The order of a list's or a map's items does
//! not count, since two equal hash sets give theirs in different orders.

use std::fmt::Display;
use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;
use serde::ser::{self, Serialize, Serializer};

use super::MAX_DEPTH;

/// Each struct field's name and fingerprint, with inner fields before the field that holds them.
pub(super) type Fields = Vec<(&'static str, u64)>;

pub(super) fn fingerprint<T: Serialize + ?Sized>(value: &T) -> Result<u64, String> {
    let mut hasher = Hasher { depth: 0, fields: None };
    value.serialize(&mut hasher).map_err(|error| *error.0)
}

pub(super) fn fields<T: Serialize + ?Sized>(value: &T) -> Fields {
    let mut hasher = Hasher { depth: 0, fields: Some(Vec::new()) };
    _ = value.serialize(&mut hasher);
    hasher.fields.unwrap_or_default()
}

#[inline(always)]
pub(super) fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// Boxed, so that a result fits in two registers.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
#[expect(clippy::box_collection, reason = "the size of the result matters")]
struct Error(Box<String>);

impl ser::Error for Error {
    #[cold]
    fn custom<T: Display>(cause: T) -> Self {
        Self(Box::new(cause.to_string()))
    }
}

struct Hasher {
    /// How many MessagePack lists and maps are open.
    depth: usize,
    fields: Option<Fields>,
}

impl Hasher {
    #[inline(always)]
    fn open(&mut self, levels: usize, hash: u64) -> Result<Compound<'_>, Error> {
        self.depth += levels;
        if self.depth >= MAX_DEPTH {
            return Err(ser::Error::custom(format_args!("it nests {MAX_DEPTH} deep or more")));
        }
        Ok(Compound { hasher: self, levels, hash, key: 0 })
    }
}

struct Compound<'a> {
    hasher: &'a mut Hasher,
    levels: usize,
    hash: u64,
    /// The key whose value comes next.
    key: u64,
}

impl Compound<'_> {
    #[inline(always)]
    fn add_in_order<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.hash = hash((self.hash, value.serialize(&mut *self.hasher)?));
        Ok(())
    }

    #[inline(always)]
    fn add_in_any_order<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        let item = hash((self.key, value.serialize(&mut *self.hasher)?));
        self.hash = self.hash.wrapping_add(item);
        Ok(())
    }

    #[inline(always)]
    fn add_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<(), Error> {
        let field = value.serialize(&mut *self.hasher)?;
        if let Some(fields) = &mut self.hasher.fields {
            fields.push((name, field));
        }
        self.hash = hash((self.hash, hash(name), field));
        Ok(())
    }

    #[inline(always)]
    fn close(self) -> Result<u64, Error> {
        self.hasher.depth -= self.levels;
        Ok(self.hash)
    }
}

macro_rules! scalars {
    ($($method:ident: $type:ty,)*) => {$(
        #[inline(always)]
        fn $method(self, value: $type) -> Result<u64, Error> {
            Ok(hash((hash(stringify!($type)), value)))
        }
    )*};
}

impl<'a> Serializer for &'a mut Hasher {
    type Ok = u64;
    type Error = Error;
    type SerializeSeq = Compound<'a>;
    type SerializeTuple = Compound<'a>;
    type SerializeTupleStruct = Compound<'a>;
    type SerializeTupleVariant = Compound<'a>;
    type SerializeMap = Compound<'a>;
    type SerializeStruct = Compound<'a>;
    type SerializeStructVariant = Compound<'a>;

    scalars! {
        serialize_bool: bool,
        serialize_i8: i8,
        serialize_i16: i16,
        serialize_i32: i32,
        serialize_i64: i64,
        serialize_i128: i128,
        serialize_u8: u8,
        serialize_u16: u16,
        serialize_u32: u32,
        serialize_u64: u64,
        serialize_u128: u128,
        serialize_char: char,
        serialize_str: &str,
        serialize_bytes: &[u8],
    }

    #[inline]
    fn is_human_readable(&self) -> bool {
        false
    }

    #[inline]
    fn serialize_f32(self, value: f32) -> Result<u64, Error> {
        Ok(hash((hash("f32"), value.to_bits())))
    }

    #[inline]
    fn serialize_f64(self, value: f64) -> Result<u64, Error> {
        Ok(hash((hash("f64"), value.to_bits())))
    }

    #[inline]
    fn serialize_none(self) -> Result<u64, Error> {
        Ok(hash("none"))
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<u64, Error> {
        Ok(hash((hash("some"), value.serialize(self)?)))
    }

    #[inline]
    fn serialize_unit(self) -> Result<u64, Error> {
        Ok(hash("unit"))
    }

    #[inline]
    fn serialize_unit_struct(self, name: &'static str) -> Result<u64, Error> {
        Ok(hash(name))
    }

    #[inline]
    fn serialize_unit_variant(self, name: &'static str, index: u32, _: &'static str) -> Result<u64, Error> {
        Ok(hash((hash(name), index)))
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &'static str, value: &T) -> Result<u64, Error> {
        Ok(hash((hash(name), value.serialize(self)?)))
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        index: u32,
        _: &'static str,
        value: &T,
    ) -> Result<u64, Error> {
        let mut variant = self.open(1, hash((hash(name), index)))?;
        variant.add_in_order(value)?;
        variant.close()
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Result<Compound<'a>, Error> {
        self.open(1, hash("list"))
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Result<Compound<'a>, Error> {
        self.open(1, hash("tuple"))
    }

    #[inline]
    fn serialize_tuple_struct(self, name: &'static str, _: usize) -> Result<Compound<'a>, Error> {
        self.open(1, hash(name))
    }

    #[inline]
    fn serialize_tuple_variant(
        self,
        name: &'static str,
        index: u32,
        _: &'static str,
        _: usize,
    ) -> Result<Compound<'a>, Error> {
        self.open(2, hash((hash(name), index)))
    }

    #[inline]
    fn serialize_map(self, _: Option<usize>) -> Result<Compound<'a>, Error> {
        self.open(1, hash("map"))
    }

    #[inline]
    fn serialize_struct(self, name: &'static str, _: usize) -> Result<Compound<'a>, Error> {
        self.open(1, hash(name))
    }

    #[inline]
    fn serialize_struct_variant(
        self,
        name: &'static str,
        index: u32,
        _: &'static str,
        _: usize,
    ) -> Result<Compound<'a>, Error> {
        self.open(2, hash((hash(name), index)))
    }
}

macro_rules! compounds {
    ($($trait:ident::$method:ident($($name:ident)?) => $add:ident,)*) => {$(
        impl ser::$trait for Compound<'_> {
            type Ok = u64;
            type Error = Error;

            #[inline(always)]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Result<(), Error> {
                self.$add($($name,)? value)
            }

            #[inline(always)]
            fn end(self) -> Result<u64, Error> {
                self.close()
            }
        }
    )*};
}

compounds! {
    SerializeSeq::serialize_element() => add_in_any_order,
    SerializeTuple::serialize_element() => add_in_order,
    SerializeTupleStruct::serialize_field() => add_in_order,
    SerializeTupleVariant::serialize_field() => add_in_order,
    SerializeStruct::serialize_field(name) => add_field,
    SerializeStructVariant::serialize_field(name) => add_field,
}

impl ser::SerializeMap for Compound<'_> {
    type Ok = u64;
    type Error = Error;

    #[inline]
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        self.key = key.serialize(&mut *self.hasher)?;
        Ok(())
    }

    #[inline]
    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.add_in_any_order(value)
    }

    #[inline]
    fn end(self) -> Result<u64, Error> {
        self.close()
    }
}
