//! Walks a value as if to encode it, to look for something. It writes nothing.

use serde::ser::{self, Serialize, Serializer};

/// What a walk looks for.
pub(crate) trait Search: Copy {
    /// Whether it looks inside lists, arrays, tuples and maps.
    const ENTERS_LISTS: bool = true;

    /// Looks at a field or an element.
    fn visit<T: Serialize + ?Sized>(self, value: &T) -> Walked;

    /// Looks at what the newtype with this name holds.
    fn visit_newtype<T: Serialize + ?Sized>(self, _name: &str, value: &T) -> Walked {
        self.visit(value)
    }

    /// Looks at a float.
    fn visit_float(self, _number: f64) -> Walked {
        Ok(())
    }
}

/// Shows a search each thing that is directly inside a value.
#[derive(Clone, Copy)]
pub(crate) struct Walk<S>(pub(crate) S);

/// Why a walk ended early.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Stop {
    #[error("it was found")]
    Found,
    #[error("it is not here")]
    Elsewhere,
    #[error("the value cannot be encoded")]
    Unencodable,
}

impl ser::Error for Stop {
    fn custom<T>(_: T) -> Self {
        Self::Unencodable
    }
}

pub(crate) type Walked<T = ()> = Result<T, Stop>;

/// Refuses NaN and infinity at any depth. They pass every comparison that guards a price or a position.
pub(crate) fn check_finite(value: &impl Serialize) -> Result<(), &'static str> {
    #[derive(Clone, Copy)]
    struct NotFinite;

    impl Search for NotFinite {
        fn visit<T: Serialize + ?Sized>(self, value: &T) -> Walked {
            value.serialize(Walk(self))
        }

        fn visit_float(self, number: f64) -> Walked {
            if number.is_finite() { Ok(()) } else { Err(Stop::Found) }
        }
    }

    match NotFinite.visit(value) {
        Ok(()) => Ok(()),
        Err(Stop::Found) => Err("a number is NaN or infinite"),
        Err(Stop::Elsewhere | Stop::Unencodable) => Err("the server could not check this"),
    }
}

macro_rules! accept {
    ($($method:ident($($argument:ty),*))*) => {
        $(fn $method(self, $(_: $argument),*) -> Walked { Ok(()) })*
    };
}

macro_rules! open {
    ($($method:ident($($argument:ty),*))*) => {
        $(fn $method(self, $(_: $argument),*) -> Walked<Self> { Ok(self) })*
    };
}

macro_rules! compound {
    ($($kind:ident { $($method:ident($($key:ty)?))* })*) => {$(
        impl<S: Search> ser::$kind for Walk<S> {
            type Ok = ();
            type Error = Stop;
            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $key,)? value: &T) -> Walked { self.0.visit(value) })*
            accept!(end());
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

impl<S: Search> Serializer for Walk<S> {
    type Ok = ();
    type Error = Stop;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    fn serialize_f32(self, number: f32) -> Walked {
        self.serialize_f64(number.into())
    }

    fn serialize_f64(self, number: f64) -> Walked {
        self.0.visit_float(number)
    }

    accept! {
        serialize_bool(bool) serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_none() serialize_unit() serialize_unit_struct(&str) serialize_unit_variant(&str, u32, &str)
    }
    open! {
        serialize_tuple_struct(&str, usize) serialize_tuple_variant(&str, u32, &str, usize)
        serialize_struct(&str, usize) serialize_struct_variant(&str, u32, &str, usize)
    }

    fn serialize_seq(self, _: Option<usize>) -> Walked<Self> {
        if S::ENTERS_LISTS { Ok(self) } else { Err(Stop::Elsewhere) }
    }

    fn serialize_tuple(self, _: usize) -> Walked<Self> {
        self.serialize_seq(None)
    }

    fn serialize_map(self, _: Option<usize>) -> Walked<Self> {
        self.serialize_seq(None)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Walked {
        self.0.visit(value)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &str, value: &T) -> Walked {
        self.0.visit_newtype(name, value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, _: &str, _: u32, _: &str, value: &T) -> Walked {
        self.0.visit(value)
    }
}
