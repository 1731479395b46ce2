//! Finds NaN and infinity in a client's command. They pass every comparison that guards a price or a position.

use serde::ser::{self, Serialize, Serializer};

/// Walks a value as if to encode it, and writes nothing.
#[derive(Clone, Copy)]
pub(crate) struct Finite;

#[derive(Debug, thiserror::Error)]
#[error("a number is NaN or infinite")]
pub(crate) struct NotFinite;

impl ser::Error for NotFinite {
    fn custom<T>(_: T) -> Self {
        Self
    }
}

type Checked<T = ()> = Result<T, NotFinite>;

macro_rules! accept {
    ($output:ty = $value:expr; $($method:ident($($argument:ty),*))*) => {
        $(fn $method(self, $(_: $argument),*) -> Checked<$output> { Ok($value) })*
    };
}

macro_rules! look_inside {
    ($($method:ident($($argument:ty),*))*) => {
        $(fn $method<T: Serialize + ?Sized>(self, $(_: $argument,)* value: &T) -> Checked { value.serialize(self) })*
    };
}

macro_rules! compound {
    ($($kind:ident { $($method:ident($($key:ty)?))* })*) => {$(
        impl ser::$kind for Finite {
            type Ok = ();
            type Error = NotFinite;
            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $key,)? value: &T) -> Checked { value.serialize(*self) })*
            accept!(() = (); end());
        }
    )*};
}

compound! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key() serialize_value() }
    SerializeStruct { serialize_field(&str) }
    SerializeStructVariant { serialize_field(&str) }
}

impl Serializer for Finite {
    type Ok = ();
    type Error = NotFinite;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    fn serialize_f32(self, number: f32) -> Checked {
        self.serialize_f64(number.into())
    }

    fn serialize_f64(self, number: f64) -> Checked {
        if number.is_finite() { Ok(()) } else { Err(NotFinite) }
    }

    accept! { () = ();
        serialize_bool(bool) serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_none() serialize_unit() serialize_unit_struct(&str) serialize_unit_variant(&str, u32, &str)
    }
    accept! { Self = Finite;
        serialize_seq(Option<usize>) serialize_tuple(usize) serialize_map(Option<usize>)
        serialize_tuple_struct(&str, usize) serialize_tuple_variant(&str, u32, &str, usize)
        serialize_struct(&str, usize) serialize_struct_variant(&str, u32, &str, usize)
    }
    look_inside! { serialize_some() serialize_newtype_struct(&str) serialize_newtype_variant(&str, u32, &str) }
}
