//! A 64-bit digest of all that a value tells serde. It is the same on every platform, and is not cryptographic.
//!
//! The order of a map's entries does not count, so a fact may hold a `HashMap`. Neither does a secret,
//! which a recording masks.

use std::fmt::{self, Write};

use playkernel_bus::secrets::{is_secret, masked};
use playkernel_bus::{Fault, Payload, Topic, catch};
use serde::ser::{self, Serialize, Serializer};

use crate::{Overload, ServiceRegistered};

#[derive(Default)]
pub(super) struct Digest {
    state: u64,
    /// The name of the struct's field that is being read.
    field: &'static str,
}

/// The digest of a fact, or `None` for one that may rightly differ in a replay.
pub(super) fn of_fact(topic: &str, payload: &dyn Payload) -> Option<u64> {
    // A replay may add or leave out an onlooker.
    if topic == ServiceRegistered::NAME {
        return None;
    }
    let mut digest = Digest::default();
    digest.add_bytes(topic.as_bytes());
    // A value that cannot be serialized counts as far as it got.
    _ = catch(|| match payload.downcast_ref::<Fault>() {
        // Without its line, which any edit of the source may move, or its message, which may hold a line.
        Some(fault) => (fault.kind, fault.service, &fault.topic).serialize(&mut digest),
        // It may name an onlooker.
        None if topic == Overload::NAME => Ok(()),
        None => payload.serialize(&mut digest),
    });
    Some(digest.state)
}

pub(super) fn of_value(value: &impl Serialize) -> u64 {
    let mut digest = Digest::default();
    // A value that cannot be serialized counts as far as it got.
    _ = catch(|| value.serialize(&mut digest));
    digest.state
}

impl Digest {
    pub(super) fn of_bytes(bytes: &[u8]) -> u64 {
        let mut digest = Self::default();
        digest.add_bytes(bytes);
        digest.state
    }

    pub(super) fn get(&self) -> u64 {
        self.state
    }

    #[inline]
    pub(super) fn add(&mut self, word: u64) {
        let product = u128::from(self.state ^ word ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
        self.state = product as u64 ^ (product >> 64) as u64;
    }

    fn add_bytes(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        for &word in words {
            self.add(u64::from_le_bytes(word));
        }
        self.add(rest.iter().fold(rest.len() as u64, |word, &byte| word << 8 | u64::from(byte)));
    }

    fn add_value(&mut self, value: &(impl Serialize + ?Sized)) -> Done {
        value.serialize(self)
    }

    fn add_field(&mut self, name: &'static str, value: &(impl Serialize + ?Sized)) -> Done {
        self.field = name;
        let outcome = self.add_value(value);
        self.field = "";
        outcome
    }

    fn add_variant(&mut self, name: &str) -> Result<&mut Self, fmt::Error> {
        self.add_bytes(name.as_bytes());
        Ok(self)
    }
}

impl Write for Digest {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.add_bytes(text.as_bytes());
        Ok(())
    }
}

type Done = fmt::Result;
type Name = &'static str;

macro_rules! words {
    ($($method:ident($type:ty))*) => {$(
        fn $method(self, value: $type) -> Done {
            self.add(value as u64);
            Ok(())
        }
    )*};
}

impl<'a> Serializer for &'a mut Digest {
    type Ok = ();
    type Error = fmt::Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Entries<'a>;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    words! {
        serialize_bool(bool) serialize_char(char)
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
    }

    fn serialize_i128(self, value: i128) -> Done {
        self.serialize_bytes(&value.to_le_bytes())
    }

    fn serialize_u128(self, value: u128) -> Done {
        self.serialize_bytes(&value.to_le_bytes())
    }

    fn serialize_f32(self, value: f32) -> Done {
        self.serialize_f64(value.into())
    }

    fn serialize_f64(self, value: f64) -> Done {
        // Processors disagree on the bits of a NaN.
        self.serialize_u64(if value.is_nan() { u64::MAX } else { value.to_bits() })
    }

    fn serialize_str(self, text: &str) -> Done {
        if is_secret(self.field.as_bytes(), text.len()) {
            return self.serialize_unit();
        }
        self.write_str(&masked(text))
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Done {
        if is_secret(self.field.as_bytes(), bytes.len()) {
            return self.serialize_unit();
        }
        if let Ok(text) = str::from_utf8(bytes) {
            return self.serialize_str(text);
        }
        self.add_bytes(bytes);
        Ok(())
    }

    fn serialize_none(self) -> Done {
        self.serialize_unit()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        self.add(1);
        self.add_value(value)
    }

    fn serialize_unit(self) -> Done {
        self.serialize_u64(0)
    }

    fn serialize_unit_struct(self, _: Name) -> Done {
        self.serialize_unit()
    }

    fn serialize_unit_variant(self, _: Name, _: u32, variant: Name) -> Done {
        self.write_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> Done {
        self.add_value(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, _: Name, _: u32, variant: Name, value: &T) -> Done {
        self.add_variant(variant)?.add_value(value)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Self, fmt::Error> {
        Ok(self)
    }

    fn serialize_tuple(self, _: usize) -> Result<Self, fmt::Error> {
        Ok(self)
    }

    fn serialize_tuple_struct(self, _: Name, _: usize) -> Result<Self, fmt::Error> {
        Ok(self)
    }

    fn serialize_tuple_variant(self, _: Name, _: u32, variant: Name, _: usize) -> Result<Self, fmt::Error> {
        self.add_variant(variant)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Entries<'a>, fmt::Error> {
        Ok(Entries { whole: self, entry: Digest::default(), sum: 0 })
    }

    fn serialize_struct(self, _: Name, _: usize) -> Result<Self, fmt::Error> {
        Ok(self)
    }

    fn serialize_struct_variant(self, _: Name, _: u32, variant: Name, _: usize) -> Result<Self, fmt::Error> {
        self.add_variant(variant)
    }
}

macro_rules! compounds {
    ($($trait:ident::$method:ident($($name:ident)?) => $add:ident;)*) => {$(
        impl ser::$trait for &mut Digest {
            type Ok = ();
            type Error = fmt::Error;

            fn $method<T: Serialize + ?Sized>(&mut self, $($name: Name,)? value: &T) -> Done {
                self.$add($($name,)? value)
            }

            fn end(self) -> Done {
                self.serialize_u64(u64::MAX)
            }
        }
    )*};
}

compounds! {
    SerializeSeq::serialize_element() => add_value;
    SerializeTuple::serialize_element() => add_value;
    SerializeTupleStruct::serialize_field() => add_value;
    SerializeTupleVariant::serialize_field() => add_value;
    SerializeStruct::serialize_field(name) => add_field;
    SerializeStructVariant::serialize_field(name) => add_field;
}

/// A map. Its entries' digests are summed, so their order is lost.
pub(super) struct Entries<'a> {
    whole: &'a mut Digest,
    entry: Digest,
    sum: u64,
}

impl ser::SerializeMap for Entries<'_> {
    type Ok = ();
    type Error = fmt::Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Done {
        self.entry = Digest::default();
        self.entry.add_value(key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        self.entry.add_value(value)?;
        self.sum = self.sum.wrapping_add(self.entry.state);
        Ok(())
    }

    fn end(self) -> Done {
        self.whole.serialize_u64(self.sum)
    }
}
