//! Writes payloads and results as JSON, and refuses those that would not be read back as they are.

use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde::ser::{self, Error as _};
use serde::{Serialize, Serializer};

use super::limits;
use crate::{Error, ErrorKind};

/// `what` is "payload" or "result".
pub(super) fn encode<T: Serialize + DeserializeOwned>(
    kind: &str,
    what: &str,
    value: &T,
) -> Result<String, Error> {
    let refuse = |problem: String| {
        Error::new(ErrorKind::Invalid, format!("the {what} of a {kind:?} job {problem}"))
    };
    let unwritable = |error| refuse(format!("cannot be written as JSON: {error}"));
    let mut json = serde_json::to_string(value).map_err(unwritable)?;
    if json.len() > limits::JSON {
        return Err(refuse(format!(
            "has {} bytes, and the limit is {}; keep the data elsewhere and store its address",
            json.len(),
            limits::JSON
        )));
    }
    // A buffer grows by doubling, and a large one would be kept at up to twice its size.
    if json.len() > 4096 {
        json.shrink_to_fit();
    }
    // What JSON cannot say is written as `null`.
    if json.contains("null") {
        value.serialize(NullCheck { is_in_some: false }).map_err(unwritable)?;
    }
    match serde_json::from_str::<T>(&json) {
        Ok(_) => Ok(json),
        Err(error) => {
            Err(refuse(format!("could not be read back from its JSON: {}", unquoted(&error))))
        }
    }
}

/// The decoder's words, up to where they quote a value, which may be private.
fn unquoted(error: &serde_json::Error) -> String {
    let words = error.to_string();
    match words.split_once(['"', '`']) {
        Some((start, _)) if !start.starts_with("missing field") => {
            format!("{start}at column {}", error.column())
        }
        _ => words,
    }
}

type Checked<T = ()> = Result<T, serde_json::Error>;

/// Walks a value, and fails at any part that would become `null` and is not nothing.
#[derive(Clone, Copy)]
struct NullCheck {
    /// The part is all that a `Some` holds, so `null` would be read back as `None`.
    is_in_some: bool,
}

impl NullCheck {
    fn null(self) -> Checked {
        if self.is_in_some {
            let problem = "it has a `Some` of nothing, which would be read back as `None`";
            return Err(serde_json::Error::custom(problem));
        }
        Ok(())
    }

    fn part<T: Serialize + ?Sized>(part: &T) -> Checked {
        part.serialize(Self { is_in_some: false })
    }
}

/// Methods for values that are always written as they are.
macro_rules! accept {
    ($($method:ident($($argument:ty),*);)*) => {$(
        fn $method(self, $(_: $argument),*) -> Checked {
            Ok(())
        }
    )*};
}

/// Methods that begin a value with parts.
macro_rules! enter {
    ($($method:ident($($argument:ty),*);)*) => {$(
        fn $method(self, $(_: $argument),*) -> Checked<Self> {
            Ok(self)
        }
    )*};
}

impl Serializer for NullCheck {
    type Ok = ();
    type Error = serde_json::Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    accept! {
        serialize_bool(bool); serialize_char(char); serialize_str(&str); serialize_bytes(&[u8]);
        serialize_i8(i8); serialize_i16(i16); serialize_i32(i32); serialize_i64(i64);
        serialize_u8(u8); serialize_u16(u16); serialize_u32(u32); serialize_u64(u64);
        serialize_i128(i128); serialize_u128(u128);
        serialize_unit_variant(&'static str, u32, &'static str);
    }

    enter! {
        serialize_seq(Option<usize>);
        serialize_tuple(usize);
        serialize_tuple_struct(&'static str, usize);
        serialize_tuple_variant(&'static str, u32, &'static str, usize);
        serialize_map(Option<usize>);
        serialize_struct(&'static str, usize);
        serialize_struct_variant(&'static str, u32, &'static str, usize);
    }

    fn serialize_f32(self, number: f32) -> Checked {
        self.serialize_f64(number.into())
    }

    fn serialize_f64(self, number: f64) -> Checked {
        if number.is_finite() {
            return Ok(());
        }
        Err(serde_json::Error::custom(format!("it has the number {number}")))
    }

    fn serialize_none(self) -> Checked {
        self.null()
    }

    fn serialize_unit(self) -> Checked {
        self.null()
    }

    fn serialize_unit_struct(self, _: &'static str) -> Checked {
        self.null()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Checked {
        value.serialize(Self { is_in_some: true })
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> Checked {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        value: &T,
    ) -> Checked {
        Self::part(value)
    }

    fn collect_str<T: Display + ?Sized>(self, _: &T) -> Checked {
        Ok(())
    }
}

/// Implements the trait of a value with parts, whose methods each take one.
macro_rules! check_parts {
    ($($compound:ident { $($method:ident($($name:ty)?);)* })*) => {$(
        impl ser::$compound for NullCheck {
            type Ok = ();
            type Error = serde_json::Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? part: &T) -> Checked {
                Self::part(part)
            })*

            fn end(self) -> Checked {
                Ok(())
            }
        }
    )*};
}

check_parts! {
    SerializeSeq { serialize_element(); }
    SerializeTuple { serialize_element(); }
    SerializeTupleStruct { serialize_field(); }
    SerializeTupleVariant { serialize_field(); }
    SerializeMap { serialize_key(); serialize_value(); }
    SerializeStruct { serialize_field(&'static str); }
    SerializeStructVariant { serialize_field(&'static str); }
}
