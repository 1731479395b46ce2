//! Stands between a value and its serializer, so that no number is written as something else.
//!
//! `serde_json` writes NaN and infinity as `null`, which is an error here. `rmp-serde` writes a 128-bit integer as
//! plain bytes, which no client can tell from bytes, so here it is an [`Integer`].

use std::fmt::Display;

use serde::ser::{self, Serialize, Serializer};

use super::integer::Integer;

/// Wraps a value, its serializer, and each part of either. If `IS_JSON` is false, the format is MessagePack.
pub(super) struct Exact<T, const IS_JSON: bool>(pub(super) T);

impl<T: Serialize + ?Sized, const IS_JSON: bool> Serialize for Exact<&T, IS_JSON> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(Exact::<S, IS_JSON>(serializer))
    }
}

#[cold]
fn not_finite<E: ser::Error>(number: f64) -> E {
    E::custom(format_args!("JSON has no {number}, so send a finite number, or an `Option`"))
}

macro_rules! pass_on {
    ($($method:ident($($name:ident: $type:ty),*))*) => {$(
        #[inline]
        fn $method(self, $($name: $type),*) -> Result<S::Ok, S::Error> {
            self.0.$method($($name),*)
        }
    )*};
}

macro_rules! wrap_value {
    ($($method:ident($($name:ident: $type:ty),*))*) => {$(
        #[inline]
        fn $method<T: Serialize + ?Sized>(self, $($name: $type,)* value: &T) -> Result<S::Ok, S::Error> {
            self.0.$method($($name,)* &Exact::<&T, IS_JSON>(value))
        }
    )*};
}

macro_rules! wrap_compound {
    ($($method:ident($($name:ident: $type:ty),*) -> $kind:ident)*) => {$(
        type $kind = Exact<S::$kind, IS_JSON>;

        #[inline]
        fn $method(self, $($name: $type),*) -> Result<Self::$kind, S::Error> {
            self.0.$method($($name),*).map(Exact)
        }
    )*};
}

impl<S: Serializer, const IS_JSON: bool> Serializer for Exact<S, IS_JSON> {
    type Ok = S::Ok;
    type Error = S::Error;

    #[inline]
    fn serialize_f32(self, number: f32) -> Result<S::Ok, S::Error> {
        if IS_JSON && !number.is_finite() {
            return Err(not_finite(number.into()));
        }
        self.0.serialize_f32(number)
    }

    #[inline]
    fn serialize_f64(self, number: f64) -> Result<S::Ok, S::Error> {
        if IS_JSON && !number.is_finite() {
            return Err(not_finite(number));
        }
        self.0.serialize_f64(number)
    }

    fn serialize_u128(self, number: u128) -> Result<S::Ok, S::Error> {
        if IS_JSON { self.0.serialize_u128(number) } else { Integer::Unsigned(number).serialize(self.0) }
    }

    fn serialize_i128(self, number: i128) -> Result<S::Ok, S::Error> {
        if IS_JSON { self.0.serialize_i128(number) } else { Integer::from(number).serialize(self.0) }
    }

    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Result<S::Ok, S::Error> {
        self.0.collect_str(value)
    }

    fn is_human_readable(&self) -> bool {
        self.0.is_human_readable()
    }

    pass_on! {
        serialize_bool(value: bool) serialize_char(value: char)
        serialize_str(value: &str) serialize_bytes(value: &[u8])
        serialize_i8(value: i8) serialize_i16(value: i16) serialize_i32(value: i32) serialize_i64(value: i64)
        serialize_u8(value: u8) serialize_u16(value: u16) serialize_u32(value: u32) serialize_u64(value: u64)
        serialize_none() serialize_unit() serialize_unit_struct(name: &'static str)
        serialize_unit_variant(name: &'static str, index: u32, variant: &'static str)
    }
    wrap_value! {
        serialize_some()
        serialize_newtype_struct(name: &'static str)
        serialize_newtype_variant(name: &'static str, index: u32, variant: &'static str)
    }
    wrap_compound! {
        serialize_seq(length: Option<usize>) -> SerializeSeq
        serialize_tuple(length: usize) -> SerializeTuple
        serialize_map(length: Option<usize>) -> SerializeMap
        serialize_tuple_struct(name: &'static str, length: usize) -> SerializeTupleStruct
        serialize_struct(name: &'static str, length: usize) -> SerializeStruct
        serialize_tuple_variant(name: &'static str, index: u32, variant: &'static str, length: usize)
            -> SerializeTupleVariant
        serialize_struct_variant(name: &'static str, index: u32, variant: &'static str, length: usize)
            -> SerializeStructVariant
    }
}

macro_rules! compound {
    ($($kind:ident { $($method:ident($($key:ident)?))* })*) => {$(
        impl<S: ser::$kind, const IS_JSON: bool> ser::$kind for Exact<S, IS_JSON> {
            type Ok = S::Ok;
            type Error = S::Error;

            $(
                #[inline]
                fn $method<T: Serialize + ?Sized>(
                    &mut self,
                    $($key: &'static str,)?
                    value: &T,
                ) -> Result<(), S::Error> {
                    self.0.$method($($key,)? &Exact::<&T, IS_JSON>(value))
                }
            )*

            pass_on!(end());
        }
    )*};
}

compound! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key() serialize_value() }
    SerializeStruct { serialize_field(key) }
    SerializeStructVariant { serialize_field(key) }
}
