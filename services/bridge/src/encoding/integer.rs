//! A 128-bit integer in MessagePack: an ordinary integer if it fits 64 bits, and otherwise an extension.

use std::fmt;

use serde::de::{self, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The extension types. Each has 16 bytes, high byte first.
const UNSIGNED: i8 = 1;
const SIGNED: i8 = 2;

#[derive(Clone, Copy)]
pub(super) enum Integer {
    Unsigned(u128),
    Negative(i128),
    /// As `rmp-serde` writes either kind by itself, and so as older Rust peers do.
    Plain([u8; 16]),
}

impl From<i128> for Integer {
    fn from(number: i128) -> Self {
        u128::try_from(number).map_or(Self::Negative(number), Self::Unsigned)
    }
}

impl Integer {
    pub(super) fn to_u128<E: de::Error>(self) -> Result<u128, E> {
        match self {
            Self::Unsigned(number) => Ok(number),
            Self::Negative(number) => Err(E::custom(format_args!("{number} does not fit a u128"))),
            Self::Plain(bytes) => Ok(u128::from_be_bytes(bytes)),
        }
    }

    pub(super) fn to_i128<E: de::Error>(self) -> Result<i128, E> {
        match self {
            Self::Unsigned(number) => {
                i128::try_from(number).map_err(|_| E::custom(format_args!("{number} does not fit an i128")))
            }
            Self::Negative(number) => Ok(number),
            Self::Plain(bytes) => Ok(i128::from_be_bytes(bytes)),
        }
    }
}

impl Serialize for Integer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let extension = match *self {
            Self::Unsigned(number) => match u64::try_from(number) {
                Ok(small) => return serializer.serialize_u64(small),
                Err(_) => (UNSIGNED, Bytes(number.to_be_bytes())),
            },
            Self::Negative(number) => match i64::try_from(number) {
                Ok(small) => return serializer.serialize_i64(small),
                Err(_) => (SIGNED, Bytes(number.to_be_bytes())),
            },
            Self::Plain(bytes) => return serializer.serialize_bytes(&bytes),
        };
        serializer.serialize_newtype_struct(rmp_serde::MSGPACK_EXT_STRUCT_NAME, &extension)
    }
}

/// An array by itself would be written as a list of numbers.
struct Bytes([u8; 16]);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Integer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(IntegerVisitor)
    }
}

struct IntegerVisitor;

impl<'de> Visitor<'de> for IntegerVisitor {
    type Value = Integer;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an integer of up to 128 bits")
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Integer, E> {
        Ok(Integer::Unsigned(number.into()))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Integer, E> {
        Ok(i128::from(number).into())
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Integer, E> {
        bytes.try_into().map(Integer::Plain).map_err(|_| E::invalid_length(bytes.len(), &self))
    }

    /// `rmp-serde` shows an extension as a newtype of its type and its bytes.
    fn visit_newtype_struct<D: Deserializer<'de>>(self, extension: D) -> Result<Integer, D::Error> {
        let (kind, bytes) = <(i8, &[u8])>::deserialize(extension)?;
        match (kind, bytes.try_into()) {
            (UNSIGNED, Ok(bytes)) => Ok(Integer::Unsigned(u128::from_be_bytes(bytes))),
            (SIGNED, Ok(bytes)) => Ok(i128::from_be_bytes(bytes).into()),
            _ => Err(de::Error::invalid_type(Unexpected::Other("another extension"), &self)),
        }
    }
}
